//! What only a baseline shows.

use super::changes::*;
use super::{H100, check, outcome};
use crate::support::Unpacked;

/// The rule's outcome without a baseline, and with the undamaged node as one.
fn outcomes(shape: &str, rule: &str, damage: impl Fn(&Unpacked)) -> [String; 2] {
    let (good, node) = (recorded(shape), recorded(shape));
    damage(&node);
    let baseline = format!("--baseline {}", good.path("").display());
    ["", &baseline].map(|arguments| outcome(&check(&node, arguments), rule).to_owned())
}

#[test]
fn a_baseline_shows_what_symmetry_cannot() {
    let all_slow = |node: &Unpacked| {
        (0..10).for_each(|n| port(node, &format!("mlx5_{n}"), "rate", "200 Gb/sec (4X HDR)"))
    };
    assert_eq!(outcomes(H100, "port-rate", all_slow), ["pass", "warning"]);
    assert_eq!(
        outcomes("v100-pcie", "hca-missing", |node| pull_card(node, "mlx5_1")),
        ["pass", "warning"]
    );
    assert_eq!(
        outcomes(H100, "port-down", |node| port(node, "mlx5_3", "state", "1: DOWN")),
        ["pass", "warning"]
    );
    let off_the_bus = |node: &Unpacked| {
        node.edit_nvml(|nvml| _ = nvml["gpus"].as_array_mut().unwrap().pop());
        node.remove("sys/bus/pci/devices/0000:db:00.0")
            .remove("proc/driver/nvidia/gpus/0000:db:00.0");
    };
    assert_eq!(outcomes(H100, "gpu-missing", off_the_bus), ["pass", "error"]);
}

#[test]
fn counters_are_compared_only_with_the_same_card() {
    let flaps = |node: &Unpacked| port(node, "mlx5_1", "counters/link_downed", "7");
    assert_eq!(outcomes(H100, "link-errors", flaps), ["info", "warning"]);
    let another_card = |node: &Unpacked| {
        flaps(node.write("sys/class/infiniband/mlx5_1/sys_image_guid", "0000:0000:0000:0001"))
    };
    assert_eq!(outcomes(H100, "link-errors", another_card), ["info", "info"]);
}
