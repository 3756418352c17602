use serde_json::{Value, json};

use crate::support::{Unpacked, column, json, run, shape};

pub const PORT: &str = "sys/class/infiniband/mlx5_1/ports/1";

/// As after the address was removed and added again: slots 2 and 3 move to 4 and 5.
pub fn shift_gids(node: &Unpacked) {
    for (from, to) in [(2, 4), (3, 5)] {
        for table in ["gids", "gid_attrs/types", "gid_attrs/ndevs"] {
            node.write(
                &format!("{PORT}/{table}/{to}"),
                node.read(&format!("{PORT}/{table}/{from}")),
            );
            node.remove(&format!("{PORT}/{table}/{from}"));
        }
    }
}

#[test]
fn tables_are_decoded_past_their_holes() {
    let report = json(shape("sriov-pod"), "gids");
    let port = &report["ports"][13];
    assert_eq!([&port["device"], &port["selected"]], [&json!("mlx5_13"), &json!(5)]);
    assert_eq!(column(&port["gids"], "index"), [0, 1, 4, 5]);
    let expected = json!({
        "index": 5, "gid": "0000:0000:0000:0000:0000:ffff:0a65:0001", "type": "RoCE v2",
        "family": "IPv4", "address": "10.101.0.1", "netdev": "net1",
    });
    assert_eq!(port["gids"][3], expected);
    assert_eq!(report["ports"][0]["selected"], Value::Null);
}

#[test]
fn a_shifted_table_leaves_no_index_for_all() {
    let node = Unpacked::shape("pcie-l40s-roce");
    assert_eq!(json(&node, "gids")["index_for_all"], 3);
    shift_gids(&node);
    let report = json(&node, "gids");
    assert_eq!(
        (column(&report["ports"], "selected"), &report["index_for_all"]),
        ([3, 5, 3, 3].map(Value::from).to_vec(), &Value::Null)
    );
    run(&node, "gids --env NCCL_IB_GID_INDEX=3")
        .says("1 port cannot connect")
        .says("mlx5_1: GID slot 3 is empty");
}

#[test]
fn another_namespaces_gid_stops_only_the_older_releases() {
    let node = Unpacked::shape("pcie-l40s-roce");
    shift_gids(&node);
    node.write(&format!("{PORT}/gids/2"), "0000:0000:0000:0000:0000:ffff:0a65:0063");
    assert_eq!(json(&node, "gdr --nccl-version 2.25")["status"], "error");
    assert_eq!(json(&node, "gids --nccl-version 2.26")["ports"][1]["selected"], 5);
}

#[test]
fn the_verdict_says_what_an_unroutable_slot_is() {
    let node = Unpacked::shape("pcie-l40s-roce");
    run(&node, "gids --nccl-version 2.20").says("slot 0 on 4 RoCE ports: RoCE v1 (not routable).");
    run(&node, "gids --env NCCL_IB_GID_INDEX=1").says("ports: link-local RoCE v2 (not routable).");
    node.write(&format!("{PORT}/gid_attrs/types/3"), "IB/RoCE v1");
    run(&node, "gids --env NCCL_IB_GID_INDEX=3").says("On 1 that is RoCE v1 (not routable).");
}
