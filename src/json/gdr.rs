use fabdoctor_rules::nccl::{Net, Pair, PlannedGpu, PluginPart};
use fabdoctor_topology::Source;
use serde_json::{Value, json};

use super::{Document, gate, text};
use crate::commands::gdr::Answer;
use crate::gate::Gate;

pub fn document(source: &Source, answers: &[Answer], gate: &Gate) -> Document<Value> {
    let mut first = answer(&answers[0]);
    first["expired_waivers"] = gate::waivers(&gate.expired);
    if answers.len() > 1 {
        first["alternatives"] = answers[1..].iter().map(answer).collect();
    }
    Document::new(source, first)
}

fn answer(answer: &Answer) -> Value {
    let plan = &answer.plan;
    let level_set_by =
        answer.scenario.settings.get("NCCL_NET_GDR_LEVEL").map(|setting| &setting.winner.origin);
    let gpu = |gpu: &PlannedGpu| {
        let remedy =
            answer.remedies.iter().find(|(id, _)| *id == gpu.bus_id).map(|(_, remedy)| remedy);
        let gdr = plan.transport.map(|_| gpu.has_gdr());
        json!({ "index": gpu.index, "bus_id": gpu.bus_id, "gdr": gdr, "remedy": text(remedy) })
    };
    json!({
        "nccl": answer.scenario.version,
        "nccl_source": answer.scenario.why_release,
        "status": if plan.failure.is_some() { "error" } else { "ok" },
        "error": text(plan.failure.as_ref()),
        "transport": plan.transport,
        "level": plan.level.name,
        "level_number": plan.level.number,
        "level_origin": text(level_set_by.filter(|_| !plan.level_is_default)),
        "what_if": answer.what_if,
        "bootstrap": plan.bootstrap,
        "gpus": plan.gpus.iter().map(gpu).collect::<Value>(),
        "nets": plan.nets.iter().map(net).collect::<Value>(),
        "skipped_ports": plan.skipped,
        "pairs": pairs(&plan.gpus),
        "local_nets": nets_by_gpu(&plan.gpus, |gpu| gpu.local.as_ref()),
        "picked_nets": nets_by_gpu(&plan.gpus, |gpu| Some(&gpu.picked)),
        "plugin": plan.plugin.as_ref().map(plugin),
        "assumptions": plan.assumptions,
        "findings": answer.findings,
        "waived": gate::waived(&answer.waived),
        "required_unchecked": gate::unmet(&answer.unmet),
    })
}

fn net(net: &Net) -> Value {
    let ports = net.ports.iter().map(|port| {
        json!({ "device": port.device, "port": port.port, "link_layer": port.link_layer, "gid_index": port.gid.index })
    });
    json!({
        "index": net.index,
        "name": net.name,
        "ports": ports.collect::<Value>(),
        "speed_mbps": net.speed_mbps,
        "error": net.error(),
        "may_use_data_direct": net.may_use_data_direct,
    })
}

fn pairs(gpus: &[PlannedGpu]) -> Value {
    let pair = |pair: &Pair| {
        json!({
            "gpu": pair.gpu,
            "net": pair.net,
            "net_index": pair.net_index,
            "distance": pair.distance,
            "path": pair.path,
            "pxn_via": pair.pxn_via,
            "gdr_send": pair.send.is_on(),
            "gdr_recv": pair.receive.is_on(),
            "reason": pair.reason().to_string(),
        })
    };
    gpus.iter().flat_map(|gpu| &gpu.pairs).map(pair).collect()
}

/// Null if the release has no such list.
fn nets_by_gpu(
    gpus: &[PlannedGpu],
    list: impl Fn(&PlannedGpu) -> Option<&Vec<usize>>,
) -> Option<Value> {
    let entry = |gpu: &PlannedGpu| {
        let name = |index: &usize| {
            gpu.pairs.iter().find(|pair| pair.net_index == *index).map(|pair| pair.net.clone())
        };
        Some((gpu.bus_id.to_string(), list(gpu)?.iter().filter_map(name).collect::<Value>()))
    };
    gpus.iter().map(entry).collect()
}

fn plugin(plugin: &PluginPart) -> Value {
    json!({
        "evidence": plugin.evidence,
        "takes_over": plugin.takes_over,
        "nearest_devices": nets_by_gpu(&plugin.gpus, |gpu| gpu.local.as_ref().or(Some(&gpu.picked))),
    })
}
