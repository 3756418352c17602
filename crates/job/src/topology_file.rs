//! The topology file that NCCL would load.

use fabdoctor_topology::{Source, TopologyFile, Unknown, XmlError};

pub const DEFAULT_PATH: &str = "/var/run/nvidia-topologyd/virtualTopology.xml";
/// Where vendors' images keep such files. A capture takes them, for a what-if that names one.
const USUAL_DIRECTORIES: [&str; 7] = [
    "/etc",
    "/etc/nccl",
    "/etc/topology",
    "/opt",
    "/opt/microsoft",
    "/opt/nccl",
    "/var/run/nvidia-topologyd",
];

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TopologyFileState {
    Loaded(TopologyFile),
    /// NCCL goes on without it.
    Empty,
    /// NCCL goes on without it.
    Unreadable(Unknown),
    /// NCCL fails.
    Invalid(XmlError),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TopologySetting {
    pub path: String,
    pub state: TopologyFileState,
}

impl TopologySetting {
    /// Whether it is the file that NCCL loads when no variable names one.
    pub fn is_default(&self) -> bool {
        self.path == DEFAULT_PATH
    }
}

pub fn load(source: &Source, path: &str) -> TopologyFileState {
    match source.read_filtered(path, only_if_topology) {
        Err(why) => TopologyFileState::Unreadable(why),
        Ok(content) => parse(&content),
    }
}

pub fn parse(content: &[u8]) -> TopologyFileState {
    if content.trim_ascii().is_empty() {
        return TopologyFileState::Empty;
    }
    TopologyFile::parse(content).map_or_else(TopologyFileState::Invalid, TopologyFileState::Loaded)
}

/// The variable can name any file, and a capture must not carry that away.
fn only_if_topology(content: &[u8]) -> Vec<u8> {
    let is_ours =
        String::from_utf8_lossy(content).contains("<system") || content.trim_ascii().is_empty();
    if is_ours { content.to_vec() } else { b"(not a topology file; left out)\n".to_vec() }
}

/// The topology files that lie in the usual places, whether or not a setting names them.
pub fn lying_around(source: &Source) -> Vec<TopologySetting> {
    let looks_like_one =
        |name: &String| name.ends_with(".xml") && name.to_lowercase().contains("topo");
    let in_directory = |directory: &'static str| {
        let names = source.list(directory).unwrap_or_default().into_iter();
        names.filter(looks_like_one).map(move |name| format!("{directory}/{name}"))
    };
    let paths = USUAL_DIRECTORIES.into_iter().flat_map(in_directory);
    paths.map(|path| TopologySetting { state: load(source, &path), path }).collect()
}
