use fabdoctor_topology::{Gid, Source};
use serde_json::{Value, json};

use super::{Document, text};
use crate::commands::gids::{PortReport, Report};

pub fn document(source: &Source, report: &Report) -> Document<Value> {
    let body = json!({
        "nccl": report.scenario.version,
        "nccl_source": report.scenario.why_release,
        "index_for_all": report.index_for_all,
        "ports": report.ports.iter().map(port).collect::<Value>(),
    });
    Document::new(source, body)
}

fn port(report: &PortReport) -> Value {
    let gid = |gid: &Gid| {
        json!({
            "index": gid.index,
            "gid": gid.to_string(),
            "type": report.kind(gid),
            "family": report.family(gid),
            "address": report.is_roce().then(|| gid.address()),
            "netdev": gid.interface,
        })
    };
    let (choice, table) = (report.choice.as_ref(), report.port.gids.as_ref().ok());
    json!({
        "device": report.hca.name,
        "port": report.port.number,
        "link_layer": report.port.link_layer.ok(),
        "taken": choice.is_ok(),
        "selected": choice.ok().and_then(|choice| choice.index),
        "reason": choice.map_or_else(ToString::to_string, |choice| choice.reason.to_string()),
        "error": text(choice.ok().and_then(|choice| choice.failure.as_ref())),
        "slots": table.map(|table| table.slots),
        "gids": table.map(|table| table.entries.iter().map(gid).collect::<Value>()),
    })
}
