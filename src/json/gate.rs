//! Waivers and required rules, for each command that has a gate.

use serde_json::{Value, json};

use crate::config::Waiver;
use crate::gate::{Unmet, Waived};

/// Each is a finding, with its `waivers` added.
pub fn waived(waived: &[Waived]) -> Value {
    let entry = |waived: &Waived| {
        let mut finding = json!(waived.finding);
        finding["waivers"] = waivers(&waived.by);
        finding
    };
    waived.iter().map(entry).collect()
}

pub fn waivers(waivers: &[Waiver]) -> Value {
    let entry = |waiver: &Waiver| {
        json!({
            "rule": waiver.rule.id,
            "devices": waiver.devices,
            "reason": waiver.reason,
            "expires": waiver.expires,
            "origin": waiver.place,
        })
    };
    waivers.iter().map(entry).collect()
}

pub fn unmet(unmet: &[Unmet]) -> Value {
    unmet.iter().map(|unmet| json!({ "rule": unmet.rule, "reason": unmet.reason })).collect()
}
