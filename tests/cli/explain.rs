use serde_json::json;

use crate::support::{Run, column, fabdoctor, repository};

fn explain(arguments: &str) -> Run {
    Run::of(&mut fabdoctor(&format!("explain {arguments}")))
}

#[track_caller]
fn assert_fits(run: &Run) {
    assert_eq!((run.status, run.err.as_str()), (0, ""));
    for line in run.out.lines() {
        assert!(line.is_ascii() && line.len() <= 80, "{line}");
    }
}

#[test]
fn every_rule_is_listed_and_has_a_page() {
    let (list, all) = (explain(""), explain("--json").json());
    assert_fits(&list);
    assert!(all["rules"].as_array().unwrap().len() >= 5);
    for rule in all["rules"].as_array().unwrap() {
        let text = |field: &str| {
            rule[field].as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        list.says(&format!("{} {}", text("rule"), text("summary")));
        let page = explain(&text("rule"));
        assert_fits(page.says(&text("summary")).says(&text("why")).says(&text("fix")));
        assert!(!text("why").is_empty() && !text("fix").is_empty(), "{rule}");
    }
}

#[test]
fn a_variable_has_its_meaning_history_and_rules() {
    explain("NCCL_IB_TIMEOUT").says("4.096 microseconds").says("Default 18; from 2.23.4: 20");
    explain("NCCL_IB_TC").says("from 2.32.7: only decimal 0 to 255, -1 or AUTO");
    explain("NCCL_GIN_NCONTEXTS").says("NCCL, from 2.28.7 to 2.29.7 only");
    explain("FI_PROVIDER").says("Read by libfabric");

    let found = explain("NCCL_IB_DISABLE --json").json();
    assert_eq!((&found["schema_version"], &found["rules"]), (&json!(1), &json!([])));
    assert_eq!(found["variables"][0]["defaults"], json!([{ "since": null, "value": "0" }]));
    assert!(found["variables"][0]["rules"].as_array().unwrap().contains(&json!("socket-fallback")));
}

#[test]
fn a_rule_is_not_listed_for_a_variable_that_only_starts_alike() {
    // Its manual names NCCL_NET_GDR_LEVEL.
    assert!(explain("NCCL_NET_GDR_LEVEL").out.contains("gdr-off"));
    assert!(!explain("NCCL_NET").out.contains("gdr-off"));
}

#[test]
fn every_variable_is_listed() {
    let list = explain("--variables");
    assert_fits(&list);
    let names = column(&explain("--variables --json").json()["variables"], "name");
    let listed = list.out.lines().map(str::trim).collect::<Vec<_>>();
    assert!(names.len() > 300);
    assert_eq!(names.iter().find(|name| !listed.contains(&name.as_str().unwrap())), None);
}

#[test]
fn a_name_may_be_typed_loosely() {
    for typed in ["nccl_ib_hca", "IB_HCA", "NCCL_IB_HCA==mlx5_0"] {
        assert_eq!(explain(typed).out, explain("NCCL_IB_HCA").out);
    }
}

#[test]
fn a_near_miss_gets_the_likely_name() {
    explain("NCCL_IB_GID_IDNEX").is_refused(&["did you mean NCCL_IB_GID_INDEX?"]);
    explain("socket_fallback").is_refused(&["did you mean socket-fallback?"]);
    explain("SPLIT_DATA").is_refused(&["did you mean NCCL_IB_SPLIT_DATA_ON_QPS?"]);
    explain("zebra\x1b[2J").is_refused(&["zebra\\u{1b}[2J", "`fabdoctor explain` lists them"]);
}

#[test]
fn the_page_of_rules_is_current() {
    let (path, current) = (repository("docs/rules.md"), explain("--format markdown").out);
    assert!(current.contains("\n## socket-fallback\n"));
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(&path, &current).unwrap();
    }
    let written = std::fs::read_to_string(&path).unwrap();
    assert!(written == current, "docs/rules.md is stale: run this test with INSTA_UPDATE=always");
}
