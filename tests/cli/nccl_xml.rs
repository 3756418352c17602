//! By the model. `tests/lab/conformance/confirm xml` asks real NCCL the same.

use crate::support::{fixtures, json, run, shape};

fn with_written_file(node: &std::path::Path, flags: &str) -> serde_json::Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        run(node, &format!("topo --format nccl-xml {flags} -o {}", file.path().display())).status,
        0
    );
    json(node, &format!("gdr --env NCCL_TOPO_FILE={}", file.path().display()))
}

#[test]
fn the_written_file_changes_no_decision() {
    for (name, node) in fixtures() {
        let (with, without) = (with_written_file(&node, ""), json(&node, "gdr"));
        for field in ["status", "nets", "pairs", "picked_nets"] {
            assert_eq!(with[field], without[field], "{name}: {field}");
        }
    }
}

#[test]
fn pairing_in_order_cures_a_flat_vm_as_its_vendors_file_does() {
    let node = shape("azure-ndv5-vm");
    let (ours, vendors) = (
        with_written_file(&node, "--pair-in-order"),
        json(&node, "gdr --env NCCL_TOPO_FILE=/opt/topo.xml"),
    );
    assert_eq!(ours["gpus"][7]["gdr"], true);
    assert_eq!(
        [&ours["pairs"], &ours["picked_nets"]],
        [&vendors["pairs"], &vendors["picked_nets"]]
    );
    assert!(run(&node, "topo --format nccl-xml").err.contains("--pair-in-order"));
}
