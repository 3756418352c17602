//! Tar archives, read into memory and written from it. Nothing is ever unpacked to disk.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::memory::{Entry, Tree};
use super::open::Cause;

const MAX_ENTRIES: usize = 2_000_000;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_KEPT_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 64;

pub(super) fn read(input: impl Read) -> Result<Tree, Cause> {
    let mut archive = tar::Archive::new(input.take(MAX_UNPACKED_BYTES));
    let mut tree = Tree::default();
    let read = read_entries(&mut archive, &mut tree);
    let mut rest = archive.into_inner();
    // The checksum comes last, so damage shows only at the very end.
    let read = read.and_then(|()| io::copy(&mut rest, &mut io::sink()).map_err(damaged));
    if rest.limit() == 0 {
        return Err(Cause::PastLimit("2 GiB unpacked"));
    }
    read.map(|_| tree)
}

fn read_entries(archive: &mut tar::Archive<impl Read>, tree: &mut Tree) -> Result<(), Cause> {
    let mut kept_bytes = 0_u64;
    let mut keep = |bytes: u64| {
        kept_bytes = kept_bytes.saturating_add(bytes);
        if kept_bytes > MAX_KEPT_BYTES { Err(Cause::PastLimit("512 MiB of files")) } else { Ok(()) }
    };
    for (count, entry) in archive.entries().map_err(damaged)?.enumerate() {
        if count == MAX_ENTRIES {
            return Err(Cause::PastLimit("2,000,000 entries"));
        }
        let mut entry = entry.map_err(damaged)?;
        let path = inner_path(&entry.path_bytes())?;
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        keep(entry.size().saturating_add(target.len() as u64))?;
        match entry.header().entry_type() {
            EntryType::Directory => tree.insert_new(&path, Entry::directory()),
            EntryType::Symlink => {
                tree.insert(&path, Entry::link(&String::from_utf8_lossy(&target)))
            }
            EntryType::Link => {
                if let Some(Entry::File(content)) = tree.get(&inner_path(&target)?) {
                    keep(content.len() as u64)?;
                    tree.insert(&path, Entry::File(content.clone()));
                }
            }
            EntryType::XGlobalHeader => {}
            _ => {
                let mut content = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut content).map_err(damaged)?;
                tree.insert(&path, Entry::File(content.into()));
            }
        }
    }
    Ok(())
}

fn inner_path(name: &[u8]) -> Result<String, Cause> {
    let name = String::from_utf8_lossy(name);
    let steps: Vec<&str> = name.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    if steps.contains(&"..") {
        return Err(Cause::Escapes(name.into_owned()));
    }
    if steps.len() > MAX_DEPTH {
        return Err(Cause::PastLimit("64 levels of directories"));
    }
    Ok(steps.join("/"))
}

pub(super) fn damaged(error: io::Error) -> Cause {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Cause::CutShort,
        _ => Cause::Damaged,
    }
}

pub fn write(tree: &Tree, modified: u64, out: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    for (path, entry) in tree.entries() {
        let (kind, mode, content): (_, _, &[u8]) = match entry {
            Entry::Directory(_) => (EntryType::Directory, 0o755, &[]),
            Entry::File(content) => (EntryType::Regular, 0o644, content),
            Entry::Link(_) => (EntryType::Symlink, 0o777, &[]),
        };
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(modified);
        header.set_size(content.len() as u64);
        match entry {
            Entry::Link(target) => archive.append_link(&mut header, &path, &**target)?,
            _ => archive.append_data(&mut header, &path, content)?,
        }
    }
    archive.into_inner()?.finish()?.flush()
}
