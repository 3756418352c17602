use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use tempfile::TempDir;

use crate::support::{Run, Unpacked, fabdoctor, fixtures, json, run, shape};

const REPORTS: [&str; 6] = [
    "gids --json",
    "topo --json",
    "topo --tree",
    "gdr --json",
    "gdr --json --nccl-version 2.21 --level SYS --env NCCL_IB_MERGE_VFS=0 --env NCCL_IB_ADDR_FAMILY=AF_INET6",
    "gdr --pairs --nccl-version 2.27 --env NCCL_IB_GID_INDEX=15",
];

pub fn capture(node: impl AsRef<std::ffi::OsStr>, flags: &str) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.tar.gz");
    let done = run(node, &format!("capture {flags} -o {}", file.display()));
    assert_eq!(done.status, 0, "{}", done.err);
    (directory, file)
}

fn contents(archive: &Path) -> Vec<u8> {
    let mut tar = Vec::new();
    GzDecoder::new(fs::File::open(archive).unwrap()).read_to_end(&mut tar).unwrap();
    tar
}

fn text_of(archive: &Path) -> String {
    String::from_utf8_lossy(&contents(archive)).into_owned()
}

#[test]
fn a_replay_gives_the_nodes_own_reports_and_what_ifs() {
    for (name, original) in fixtures() {
        let (_directory, copy) = capture(&original, "");
        for report in REPORTS {
            assert_eq!(run(&copy, report).out, run(&original, report).out, "{name}: {report}");
        }
    }
}

#[test]
fn the_jobs_settings_do_not_narrow_what_is_captured() {
    let (_directory, copy) = capture(shape("pcie-l40s-roce"), "--env NCCL_IB_HCA==mlx5_0");
    assert_eq!(json(&copy, "gdr")["nets"].as_array().unwrap().len(), 1);
    assert_eq!(json(&copy, "gdr --unset NCCL_IB_HCA"), json(shape("pcie-l40s-roce"), "gdr"));
    let (_directory, copy) = capture(shape("azure-ndv5-vm"), "");
    run(&copy, "gdr --env NCCL_TOPO_FILE=/opt/topo.xml").says("on for all 8");
    run(&copy, "gdr --env NCCL_TOPO_FILE=/srv/other.xml").says("is not in this capture");
}

#[test]
fn failed_reads_keep_their_reasons() {
    let node = Unpacked::shape("v100-pcie");
    let rate = "sys/class/infiniband/mlx5_1/ports/1/rate";
    node.remove(rate);
    fs::create_dir(node.path(rate)).unwrap();
    let (_directory, copy) = capture(&node, "");
    assert_eq!(json(&copy, "topo")["unreadable"][0]["reason"], "failed");
    assert_eq!(json(&copy, "topo"), json(&node, "topo"));
    assert_eq!(json(Unpacked::archive(&copy), "topo"), json(&node, "topo"));
}

#[test]
fn this_machine_replays_and_no_token_goes_in() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("live.tar.gz");
    let secret = directory.path().join("secret");
    fs::write(&secret, "hunter2").unwrap();
    let mut command = fabdoctor("capture -o");
    command
        .arg(&file)
        .env("NCCL_IB_TC", "106")
        .env("NCCL_TOPO_FILE", &secret)
        .env("NCCL_CONF_FILE", &secret);
    command
        .env("HF_TOKEN", "hunter2")
        .env("NCCL_API_TOKEN", "hunter2")
        .args(["--env", "OTHER=hunter2"]);
    assert_eq!(Run::of(&mut command).status, 0);
    let text = text_of(&file);
    assert!(text.contains("NCCL_IB_TC") && !text.contains("hunter2"));
    assert_eq!(run(&file, "topo --json").out, Run::of(&mut fabdoctor("topo --json")).out);
}

#[test]
fn it_never_overwrites_unasked_and_leaves_nothing_behind() {
    let (directory, file) = capture(shape("aws-p5-small"), "");
    fs::write(&file, "precious").unwrap();
    let again =
        |flags| run(shape("aws-p5-small"), &format!("capture {flags} -o {}", file.display()));
    again("").is_refused(&["node.tar.gz", "--force"]);
    assert_eq!(fs::read(&file).unwrap(), b"precious");
    assert_eq!(again("--force").status, 0);
    run(&file, &format!("topo -o {}", file.display())).is_refused(&["also an input"]);
    assert_eq!(run(&file, "topo").status, 0);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn it_streams_and_the_demo_stays_labelled() {
    let stream = fabdoctor("capture --demo -o -").output().unwrap().stdout;
    Run::of(fabdoctor("gdr --from -").write_stdin(stream))
        .says("simulated demo node")
        .says("4 of 8");
}

#[test]
fn redaction_leaves_no_identifier_and_changes_no_verdict() {
    let node = Unpacked::shape("hgx-h200-roce");
    let hca = "sys/class/infiniband/mlx5_1";
    let uuid = json(&node, "topo")["gpus"][1]["uuid"].as_str().unwrap().to_owned();
    let guid = node.read(&format!("{hca}/node_guid")).trim().to_owned();
    let interface = node.read(&format!("{hca}/ports/1/gid_attrs/ndevs/0"));
    let mut config = vec![0; 0x100];
    config.extend([3, 0, 1, 0].iter().chain(b"SERIAL64"));
    node.write("proc/sys/kernel/hostname", "gpu17.corp.example")
        .write(&format!("{hca}/device/config"), config)
        .write(&format!("{hca}/device/vpd"), b"\x82\x02\0CX\x90\x0f\0SN\x0cMT2318XZ0042\x78")
        .write("sys/devices/virtual/dmi/id/product_serial", "S900123")
        .write(
            "etc/nccl.conf",
            "NCCL_COMM_ID=login3.corp.example:1234\nNCCL_DEBUG_FILE=/logs/gpu17/nccl.log\n",
        );
    let identifiers = [
        "gpu17",
        "corp.example",
        "login3",
        "10.101.0.0",
        "MT2318XZ0042",
        "S900123",
        "SERIAL64",
        &uuid[4..12],
        &guid,
        &node.read(&format!("{hca}/ports/1/gids/0")),
        &node.read(&format!("{hca}/ports/1/gids/3")),
        &node.read(&format!("sys/class/net/{}/address", interface.trim())),
    ];

    let job = format!(
        "--env NCCL_IB_ADDR_RANGE=10.101.0.0/16 --env CUDA_VISIBLE_DEVICES={}",
        &uuid[..12]
    );
    let ((_a, open), (_b, redacted)) =
        (capture(&node, &job), capture(&node, &format!("--redact {job}")));
    let (open_text, redacted_text) = (text_of(&open), text_of(&redacted));
    for identifier in identifiers {
        assert!(
            open_text.contains(identifier) && !redacted_text.contains(identifier),
            "{identifier}"
        );
    }
    let (before, after) = (json(&open, "gdr"), json(&redacted, "gdr"));
    assert_eq!(before["nets"][1]["ports"][0]["gid_index"], 3);
    for field in ["status", "nets", "pairs", "picked_nets"] {
        assert_eq!(before[field], after[field], "{field}");
    }
}

#[test]
fn one_key_gives_one_set_of_pseudonyms() {
    let host_of = |flags| {
        let (_directory, file) = capture(shape("azure-ndv5-vm"), flags);
        let report = json(file, "topo");
        assert_eq!(report["distances"], json(shape("azure-ndv5-vm"), "topo")["distances"]);
        report["host"].clone()
    };
    assert_eq!(host_of("--redact-key one"), host_of("--redact --redact-key one"));
    assert_ne!(host_of("--redact"), host_of("--redact"));
}
