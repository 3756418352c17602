use fabdoctor_topology::{BusId, Distance, Gpu, Hca, Link, Node, PciDevice, Port, Source};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Document, text};

/// Not a `Value`: a node with a thousand VFs has many thousands of these.
#[derive(Serialize)]
struct DistanceRow<'a> {
    gpu: BusId,
    hca: &'a str,
    class: Option<Distance>,
}

#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    machine: Value,
    gpus: Vec<Value>,
    unlisted_gpus: &'a [BusId],
    hcas: Vec<Value>,
    adapters_without_rdma: Vec<BusId>,
    distances: Vec<DistanceRow<'a>>,
    pci: Vec<Value>,
    assumptions: &'a [String],
}

pub fn document<'a>(
    source: &Source,
    node: &'a Node,
    assumptions: &'a [String],
) -> Document<Body<'a>> {
    let distances = node.gpus.iter().flat_map(|gpu| {
        node.hcas.iter().map(|hca| DistanceRow {
            gpu: gpu.bus_id,
            hca: &hca.name,
            class: hca.bus_id.and_then(|id| node.distance(gpu.bus_id, id)),
        })
    });
    let numa_nodes = node
        .numa_nodes
        .iter()
        .map(|numa| json!({ "id": numa.id, "cpus": text(numa.cpus.as_ref().ok()) }));
    let physical = node.pci.values().filter(|device| device.physfn.is_none());
    let body = Body {
        machine: json!({
            "product": node.product.as_ref().ok(),
            "kernel": node.kernel.as_ref().ok(),
            "cpu": node.cpu.name,
            "gpu_driver": node.driver.version,
            "numa_nodes": numa_nodes.collect::<Value>(),
        }),
        gpus: node.gpus.iter().map(|one| gpu(node, one)).collect(),
        unlisted_gpus: &node.unlisted_gpus,
        hcas: node.hcas.iter().map(|one| hca(node, one)).collect(),
        adapters_without_rdma: node.adapters_without_rdma().map(|device| device.bus_id).collect(),
        distances: distances.collect(),
        pci: physical.map(function).collect(),
        assumptions,
    };
    Document::new(source, body)
}

fn gpu(node: &Node, gpu: &Gpu) -> Value {
    let active = |links: &Vec<_>| {
        links.iter().filter(|link: &&fabdoctor_topology::NvLink| link.active).count()
    };
    json!({
        "index": gpu.index,
        "bus_id": gpu.bus_id,
        "vendor": gpu.vendor,
        "name": gpu.name,
        "uuid": gpu.uuid,
        "numa_node": node.numa_node_of(gpu.bus_id),
        "cpus": text(node.cpus_near(gpu.bus_id)),
        "compute_capability": gpu.compute_capability,
        "memory_bytes": gpu.memory_bytes,
        "bar1_bytes": gpu.bar1_bytes,
        "nvlinks": gpu.nvlinks.as_ref().map(Vec::len),
        "nvlinks_active": gpu.nvlinks.as_ref().map(active),
        "c2c": gpu.c2c,
    })
}

fn hca(node: &Node, hca: &Hca) -> Value {
    let function = node.function_of(hca);
    json!({
        "name": hca.name,
        "bus_id": hca.bus_id,
        "numa_node": hca.bus_id.and_then(|id| node.numa_node_of(id)),
        "model": function.and_then(PciDevice::model),
        "firmware": hca.firmware.as_ref().ok(),
        "physfn": function.and_then(|function| function.physfn),
        "parent_interface": hca.parent_interface,
        "uverbs": hca.uverbs,
        "usable": hca.access.is_usable(),
        "kernel_order": hca.kernel_order,
        "ports": hca.ports.iter().map(port).collect::<Value>(),
    })
}

fn port(port: &Port) -> Value {
    json!({
        "port": port.number,
        "state": text(port.state.ok()),
        "physical_state": port.physical_state.as_ref().ok(),
        "link_layer": port.link_layer.ok(),
        "gbit_per_s": port.rate.as_ref().ok().map(|rate| rate.gbit_per_s),
        "netdev": port.interface,
    })
}

fn function(device: &PciDevice) -> Value {
    let link = |link: Link| json!({ "gt_per_s": link.speed.ok(), "width": link.lanes() });
    let id = |id: fabdoctor_topology::Fact<u16>| id.ok().map(|id| format!("{id:04x}"));
    json!({
        "bus_id": device.bus_id,
        "parent": device.parent,
        "class": device.class.ok().map(|class| format!("{class:06x}")),
        "vendor": id(device.vendor),
        "device": id(device.device),
        "link": link(device.link),
        "max_link": link(device.max_link),
    })
}
