//! The text format, for node_exporter's textfile collector. Labels hold only fixed words.

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use fabdoctor_rules::{Rule, Severity};
use itertools::Itertools;

use crate::verdict::{Standing, Verdict};

pub fn render(verdict: &Verdict, now: SystemTime) -> String {
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Vec<(String, u64)>| {
        let _ = writeln!(text, "# HELP fabdoctor_{name} {help}\n# TYPE fabdoctor_{name} gauge");
        for (labels, value) in samples {
            let _ = writeln!(text, "fabdoctor_{name}{labels} {value}");
        }
    };
    let single = |value: u64| vec![(String::new(), value)];
    let by_rule = |value: &dyn Fn(&Rule) -> usize| {
        let sample =
            |(rule, _): (&Rule, _)| (format!("{{rule=\"{}\"}}", rule.id), value(rule) as u64);
        verdict.rules().map(sample).collect()
    };
    gauge(
        "check_status",
        "The exit status: 0 passed, 1 failed, 2 no verdict.",
        single(verdict.status as u64),
    );
    gauge(
        "findings",
        "Findings that are not waived. A rule that could not be checked has no zeros.",
        findings(verdict),
    );
    gauge(
        "unchecked",
        "1 if the rule could not be checked, wholly or in part.",
        by_rule(&|rule| verdict.why_unchecked(rule).iter().count()),
    );
    gauge(
        "waived_findings",
        "Findings that a waiver covers.",
        by_rule(&|rule| verdict.waived_of(rule).count()),
    );
    gauge(
        "expired_waivers",
        "Waivers that no longer apply.",
        single(verdict.gate.expired.len() as u64),
    );
    gauge(
        "last_run_timestamp_seconds",
        "When the check ran, in Unix time.",
        single(now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()),
    );
    text
}

fn findings(verdict: &Verdict) -> Vec<(String, u64)> {
    let sample = |((rule, standing), severity): ((&Rule, Standing), Severity)| {
        let found = verdict.findings_of(rule).filter(|found| found.severity == severity).count();
        let labels = format!("{{rule=\"{}\",severity=\"{}\"}}", rule.id, severity.name());
        (found > 0 || standing != Standing::Unchecked).then_some((labels, found as u64))
    };
    let severities = [Severity::Error, Severity::Warning, Severity::Info];
    verdict.rules().cartesian_product(severities).filter_map(sample).collect()
}
