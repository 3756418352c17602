//! Waivers and required rules, for each command that has a gate.

use fabdoctor_rules::list;
use itertools::Itertools;

use super::page::Page;
use crate::config::Waiver;
use crate::gate::{Gate, Unmet, Waived};

pub fn show(page: &mut Page, gate: &Gate, waived: &[Waived], unmet: &[Unmet]) {
    let unmet = unmet.iter().map(|unmet| format!("{}: {}", unmet.rule, unmet.reason));
    page.list("Required, but not checked", &unmet.collect_vec());
    let waived = waived.iter().map(|Waived { finding, by }| {
        let terms = by.iter().map(|waiver| format!("until {}: {}", waiver.expires, waiver.reason));
        format!("{}: {} Waived {}", finding.rule, finding.message, terms.unique().join("; "))
    });
    page.list("Waived", &waived.collect_vec());
    let expired = gate.expired.iter().map(expired);
    page.list("Expired waivers, which no longer apply", &expired.collect_vec());
}

fn expired(Waiver { rule, devices, reason, expires, place }: &Waiver) -> String {
    let devices =
        if devices.is_empty() { String::new() } else { format!(" for {}", list(devices)) };
    format!("{}{devices} ended on {expires} ({place}): {reason}", rule.id)
}
