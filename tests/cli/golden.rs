//! The reports for every node under `fixtures/`. `INSTA_UPDATE=always cargo test` records them.

use crate::support::{Run, fabdoctor, fixtures, run};

fn check(name: &str, report: &Run) {
    assert_eq!(report.err, "", "{name}");
    for line in report.out.lines() {
        assert!(line.is_ascii() && line.len() <= 80 && !line.contains('\x1b'), "{name}: {line}");
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, format!("{}[exit {}]", report.out, report.status));
    });
}

#[test]
fn topo() {
    for (name, path) in fixtures() {
        check(&format!("{name}-topo"), &run(&path, "topo"));
        check(&format!("{name}-tree"), &run(&path, "topo --tree"));
    }
}

#[test]
fn gdr() {
    for (name, path) in fixtures() {
        check(&format!("{name}-gdr"), &run(&path, "gdr --nccl-version 2.27.7"));
    }
}

#[test]
fn gids() {
    for (name, path) in
        fixtures().into_iter().filter(|(_, path)| path.extension().is_some_and(|kind| kind == "gz"))
    {
        check(&format!("{name}-gids"), &run(&path, "gids --nccl-version 2.27.7"));
    }
}

#[test]
fn comparisons() {
    check("demo-levels", &Run::of(&mut fabdoctor("gdr --demo --level PIX --level SYS")));
    check(
        "demo-releases",
        &Run::of(&mut fabdoctor("gdr --demo --nccl-version 2.20 --nccl-version 2.27")),
    );
}
