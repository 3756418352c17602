//! The rules, one file each.

mod gdr_off;
mod init_fails;
mod setting_ignored;
mod socket_fallback;
mod topology_file_missing;

use crate::Finding;
use crate::nccl::{Model, Plan};

type Judge = fn(Model, &Plan) -> Vec<Finding>;

const RULES: [(&str, Judge); 5] = [
    ("init-fails", init_fails::judge),
    ("socket-fallback", socket_fallback::judge),
    ("gdr-off", gdr_off::judge),
    ("topology-file-missing", topology_file_missing::judge),
    ("setting-ignored", setting_ignored::judge),
];

/// What is wrong with a plan, worst first.
pub fn judge_plan(model: Model, plan: &Plan) -> Vec<Finding> {
    let judge = |(rule, judge): (&'static str, Judge)| {
        judge(model, plan).into_iter().map(move |finding| Finding { rule, ..finding })
    };
    let mut findings: Vec<Finding> = RULES.into_iter().flat_map(judge).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// A variable's value and origin, as a line of evidence.
fn setting_line(model: Model, name: &str) -> Option<String> {
    let winner = &model.settings.get(name)?.winner;
    Some(format!("{name}={} ({})", winner.text()?, winner.origin))
}
