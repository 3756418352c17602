//! The formats that other programs read.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{ERROR, PLUGIN_NODE, WARNING, check, node_with_only_a_name};
use crate::support::{Run, column, fabdoctor, fixtures, run, shape};

/// A value that `setting-ignored` quotes in its message.
fn with_odd_value(format: &str) -> Run {
    let value = format!("NCCL_NET_GDR_LEVEL=<a>&\"|\x1b[2J\n\u{ffff}{}", "é".repeat(60));
    let mut command = fabdoctor(&format!("check --fail-on warning --format {format} --from"));
    Run::of(command.arg(shape("hgx-h100-ib")).arg("--env").arg(value))
}

#[test]
fn oneline_starts_with_the_rule_and_what_it_blames() {
    assert!(check("--format oneline").out.starts_with("ok: "));
    let both = check(&format!("{WARNING} {ERROR} --format oneline"));
    assert!(both.out.starts_with("socket-fallback NCCL_IB_DISABLE: "), "{}", both.out);
    assert!(both.status == 1 && both.out.ends_with(" more)\n"), "{}", both.out);
    let required = format!("{WARNING} {ERROR} --fail-on never --require setting-ignored");
    assert!(check(&format!("{required} --format oneline")).out.starts_with("setting-ignored"));
    let unmet = run(shape(PLUGIN_NODE), "check --require gdr-off --format oneline");
    assert!(unmet.out.starts_with("gdr-off not checked: "), "{}", unmet.out);
}

#[test]
fn oneline_is_one_line_of_at_most_80_bytes() {
    let reports = fixtures().into_iter().map(|(_, path)| run(path, "check --format oneline"));
    for report in reports.chain([with_odd_value("oneline")]) {
        let line = report.out.strip_suffix('\n').unwrap();
        assert!(line.len() <= 80 && !line.contains(char::is_control), "{line}");
    }
}

#[test]
fn nagios_has_its_own_statuses() {
    let cases = [
        ("", 0, "OK"),
        (WARNING, 1, "WARNING"),
        (ERROR, 2, "CRITICAL"),
        (&format!("{WARNING} --fail-on warning"), 2, "CRITICAL"),
        ("--scope node --require gdr-off", 3, "UNKNOWN"),
        ("--config /nonexistent.toml", 3, "UNKNOWN"),
        ("--require no-such-rule", 3, "UNKNOWN"),
        ("--no-such-flag", 3, "UNKNOWN"),
    ];
    for (flags, status, word) in cases {
        let report = check(&format!("{flags} --format nagios"));
        assert_eq!(report.status, status, "{flags}");
        assert!(report.out.starts_with(&format!("FABDOCTOR {word} - ")), "{}", report.out);
    }
    assert_eq!(run(node_with_only_a_name(), "check --format=nagios").status, 3);
}

#[test]
fn nagios_finds_one_bar_before_the_performance_data() {
    let report = with_odd_value("nagios").out;
    assert_eq!((report.matches('|').count(), report.lines().count()), (1, 2), "{report}");
    assert!(report.contains(" | errors=0;;;0 warnings=1;;;0 "), "{report}");
}

#[test]
fn prometheus_has_zeros_for_passes_and_none_for_the_unchecked() {
    let findings = "fabdoctor_findings{rule=\"socket-fallback\",severity=\"error\"}";
    check("--format prometheus").says(&format!("{findings} 0")).says("fabdoctor_check_status 0");
    let failed = check(&format!("{ERROR} --format prometheus"));
    assert_eq!(failed.says(&format!("{findings} 1")).says("fabdoctor_check_status 1").status, 1);

    let blind = run(shape(PLUGIN_NODE), "check --format prometheus");
    blind.says("fabdoctor_unchecked{rule=\"gdr-off\"} 1");
    assert!(!blind.out.contains("fabdoctor_findings{rule=\"gdr-off\""));
}

#[test]
fn prometheus_has_the_time_and_no_free_text() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (before, report, after) = (now(), with_odd_value("prometheus").out, now());
    let time =
        report.lines().find_map(|it| it.strip_prefix("fabdoctor_last_run_timestamp_seconds "));
    assert!((before..=after).contains(&time.unwrap().parse().unwrap()));
    let mut labels = report.split('"').skip(1).step_by(2);
    let is_fixed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    assert!(labels.all(|label| label.chars().all(is_fixed)), "{report}");
}

/// Each test case's name, with the name of the element inside it.
fn cases(report: &Run) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(&report.out).unwrap();
    let all = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let suite = all("testsuite").next().unwrap();
    let totals = [
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ];
    for (total, element) in totals {
        assert_eq!(suite.attribute(total).unwrap(), all(element).count().to_string());
    }
    let case = |case: roxmltree::Node| {
        let inside = case.first_element_child().map_or("", |child| child.tag_name().name());
        (case.attribute("name").unwrap().to_owned(), inside.to_owned())
    };
    all("testcase").map(case).collect()
}

fn has_case(report: &Run, name: &str, inside: &str) -> bool {
    cases(report).contains(&(name.to_owned(), inside.to_owned()))
}

#[test]
fn junit_has_the_same_cases_whatever_is_found() {
    let rules = column(&check("--json").json()["rules"], "rule");
    for flags in ["", ERROR] {
        let cases = cases(&check(&format!("{flags} --format junit")));
        assert_eq!(rules, cases.into_iter().map(|(name, _)| name).collect::<Vec<_>>());
    }
}

#[test]
fn junit_fails_as_the_gate_does_and_skips_the_unchecked() {
    let junit =
        |node: &str, flags: &str| run(shape(node), &format!("check --format junit {flags}"));
    assert!(has_case(&junit("hgx-h100-ib", ""), "socket-fallback", ""));
    assert!(has_case(&junit("hgx-h100-ib", ERROR), "socket-fallback", "failure"));
    assert!(has_case(&junit("hgx-h100-ib", WARNING), "setting-ignored", "system-out"));
    assert!(has_case(&junit(PLUGIN_NODE, ""), "gdr-off", "skipped"));
    assert!(has_case(&junit(PLUGIN_NODE, "--require gdr-off"), "gdr-off", "error"));
    assert!(has_case(&junit(PLUGIN_NODE, "--require gdr-off --scope node"), "gdr-off", "error"));
    assert!(has_case(&run(node_with_only_a_name(), "check --format junit"), "verdict", "error"));
}

#[test]
fn text_stays_text_in_junit_and_the_table() {
    let junit = with_odd_value("junit");
    assert!(has_case(&junit, "setting-ignored", "failure"));
    assert!(junit.out.contains("&lt;a&gt;&amp;"), "{}", junit.out);
    assert!(!with_odd_value("table").says("\\u{1b}[2J\\n").out.contains('\x1b'));
}
