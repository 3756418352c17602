use fabdoctor_rules::advice::{Advice, Change, GpuOutcome, Outcome, UsedPort};
use fabdoctor_topology::Source;
use serde_json::{Map, Value, json};

use super::{Document, text};
use crate::subject::Scenario;

pub fn document(source: &Source, scenario: &Scenario, advice: &Advice) -> Document<Value> {
    let changes = || advice.changes.iter();
    let names = |wanted: fn(&&Change) -> bool| {
        changes().filter(wanted).map(|change| change.name.clone()).collect::<Value>()
    };
    let set = changes().filter_map(|one| Some((one.name.clone(), one.value.clone()?.into())));
    let body = json!({
        "nccl": scenario.version,
        "nccl_source": scenario.why_release,
        "set": set.collect::<Map<_, _>>(),
        "unset": names(|change| change.value.is_none()),
        "measure": names(|change| change.trade_off.is_some()),
        "changes": changes().map(change).collect::<Value>(),
        "before": outcome(&advice.before),
        "after": outcome(&advice.after),
        "beyond_settings": advice.beyond_settings,
        "notes": advice.notes,
        "assumptions": advice.assumptions,
    });
    Document::new(source, body)
}

fn change(change: &Change) -> Value {
    let (old, trade_off) = (change.replaces.first(), change.trade_off.as_ref());
    json!({
        "name": change.name,
        "value": change.value,
        "was": old.and_then(|old| old.text()),
        "origin": text(old.map(|old| &old.origin)),
        "reason": change.reason,
        "improves_plan": change.improves_plan,
        "measure": trade_off.is_some(),
        "risk": trade_off.map(|trade_off| &trade_off.risk),
        "better_cure": trade_off.map(|trade_off| &trade_off.better_cure),
    })
}

fn outcome(outcome: &Outcome) -> Value {
    let gpu = |gpu: &GpuOutcome| {
        json!({
            "index": gpu.index,
            "bus_id": gpu.bus_id,
            "nets": gpu.nets,
            "path": gpu.path,
            "gdr_send": outcome.transport.map(|_| gpu.gdr_send),
            "gdr_recv": outcome.transport.map(|_| gpu.gdr_receive),
        })
    };
    let port = |port: &UsedPort| {
        json!({
            "device": port.device,
            "port": port.port,
            "link_layer": port.link_layer,
            "gid_index": port.gid_index,
            "address": port.address,
            "gbit_per_s": port.gbit_per_s,
        })
    };
    json!({
        "status": if outcome.failure.is_some() { "error" } else { "ok" },
        "error": outcome.failure,
        "transport": outcome.transport,
        "bootstrap": outcome.bootstrap,
        "gpus_with_gdr": outcome.transport.map(|_| outcome.gpus_with_gdr()),
        "gpus": outcome.gpus.iter().map(gpu).collect::<Value>(),
        "ports": outcome.ports.iter().map(port).collect::<Value>(),
    })
}
