use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Run, Unpacked, column, fabdoctor, json, repository, run, shape};

fn class(report: &Value, gpu: &str, hca: &str) -> Value {
    let all = report["distances"].as_array().unwrap();
    all.iter().find(|pair| pair["gpu"] == gpu && pair["hca"] == hca).unwrap()["class"].clone()
}

#[test]
fn every_class_of_distance_on_a_real_kernels_tree() {
    let report = json(repository("fixtures/real-kernel/two-socket.tar.gz"), "topo");
    assert_eq!(report["schema_version"], 1);
    assert_eq!(class(&report, "0000:23:00.0", "rxe0"), "PIX");
    assert_eq!(class(&report, "0000:89:00.0", "rxe2"), "PXB");
    assert_eq!(class(&report, "0000:25:00.0", "rxe1"), "PHB");
    assert_eq!(class(&report, "0000:23:00.0", "rxe3"), "SYS");
}

#[test]
fn this_machine_gets_an_answer_whatever_it_has() {
    let report = Run::of(&mut fabdoctor("topo --json"));
    assert_eq!(report.status, 0);
    assert!(report.json()["gpus"].is_array());
}

#[test]
fn without_nvml_gpus_come_from_the_bus_and_a_bmc_is_none() {
    let node = Unpacked::shape("hgx-h100-ib");
    let with_nvml = json(&node, "topo");
    node.remove("nvml.json");
    for (file, value) in [("class", "0x030000"), ("vendor", "0x1a03"), ("device", "0x2000")] {
        node.write(&format!("sys/bus/pci/devices/0000:fe:00.0/{file}"), value);
    }
    let report = json(&node, "topo");
    for field in ["bus_id", "name", "uuid"] {
        assert_eq!(column(&report["gpus"], field), column(&with_nvml["gpus"], field));
    }
    run(&node, "gdr")
        .says("on for all 8 GPUs")
        .says("NVML gave no answer")
        .says("DMA-BUF is taken to work");
}

#[test]
fn one_unreadable_attribute_costs_only_that_fact() {
    let node = Unpacked::shape("hgx-h100-ib");
    let mut expected = json(&node, "topo");
    let rate = "sys/class/infiniband/mlx5_1/ports/1/rate";
    node.remove(rate);
    fs::create_dir(node.path(rate)).unwrap();
    let report = json(&node, "topo");
    assert!(report["unreadable"][0]["path"].as_str().unwrap().ends_with("mlx5_1/ports/1/rate"));
    expected["hcas"][1]["ports"][0]["gbit_per_s"] = Value::Null;
    expected["unreadable"] = report["unreadable"].clone();
    assert_eq!(report, expected);
    run(&node, "gdr").says("on for all 8 GPUs").says("The rate of mlx5_1 is unknown");
}

#[test]
fn the_kernels_index_orders_devices_where_it_was_recorded() {
    let node = Unpacked::shape("v100-pcie");
    let order = || column(&json(&node, "gdr --nccl-version 2.27")["nets"], "name");
    assert_eq!(order(), ["mlx5_0", "mlx5_1"]);
    node.write("host.json", json!({ "rdma_indexes": { "mlx5_0": 7, "mlx5_1": 2 } }).to_string());
    assert_eq!(order(), ["mlx5_1", "mlx5_0"]);
}

#[test]
fn links_resolve_inside_the_node() {
    let node = Unpacked::shape("v100-pcie");
    let outside = tempfile::NamedTempFile::new().unwrap();
    fs::write(&outside, "secret").unwrap();
    node.remove("proc/sys/kernel/hostname").remove("proc/sys/kernel/osrelease");
    symlink(outside.path(), node.path("proc/sys/kernel/hostname")).unwrap();
    symlink("osrelease", node.path("proc/sys/kernel/osrelease")).unwrap();
    let report = json(&node, "topo");
    assert_eq!([&report["host"], &report["kernel"]], [&Value::Null; 2]);
}

#[test]
fn text_from_a_node_cannot_drive_the_terminal() {
    let node = Unpacked::shape("v100-pcie");
    node.write("proc/sys/kernel/hostname", "gpu\x1b]0;owned\x07");
    let report = Run::of(fabdoctor("topo --from").arg(&node).env("CLICOLOR_FORCE", "1"));
    assert!(
        report.out.contains("\x1b[1m") && report.out.contains("gpu\\u{1b}]0;owned\\u{7}"),
        "{}",
        report.out
    );
}

#[test]
fn alike_devices_fold_unless_asked() {
    let rows = |flags| {
        run(shape("aws-p5-efa"), flags).out.lines().filter(|line| line.contains("EFA 100")).count()
    };
    assert_eq!([rows("topo"), rows("topo --all")], [8, 32]);
}

const SKELETON: &str = r#"<system version="1">
  <cpu numaid="0" affinity="000000ff">
    <pci busid="ffff:ff:01.0" class="0x060400" link_speed="16 GT/s" link_width="16">
      <pci busid="0001:00:00.0" class="0x030200"/>
      <pci busid="0101:00:00.0" class="0x020700"/>
    </pci>
  </cpu>
  <cpu numaid="1" affinity="0000ff00">
    <pci busid="0002:00:00.0" class="0x030200"><gpu dev="1" sm="80" rank="1" gdr="1"/></pci>
    <nic><net name="eth0" dev="0" speed="10000" port="0"/></nic>
  </cpu>
</system>
"#;

#[test]
fn a_topology_file_stands_for_a_node() {
    let from = |arguments: &str, xml: &str| Run::of(fabdoctor(arguments).write_stdin(xml)).json();
    let report = from("topo --json --from -", SKELETON);
    assert_eq!(column(&report["gpus"], "numa_node"), [0, 1]);
    assert_eq!(column(&report["distances"], "class"), ["PIX", "SYS"]);
    assert_eq!(column(&from("gdr --json --from -", SKELETON)["gpus"], "gdr"), [true, false]);
    let saved_on_windows = format!("\u{feff}{}", SKELETON.replace('\n', "\r\n"));
    assert_eq!(from("topo --json --from -", &saved_on_windows), report);
}
