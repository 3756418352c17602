//! `check -- COMMAND`.

use super::{ERROR, PLUGIN_NODE, check, node_with_only_a_name};
use crate::support::{Run, Unpacked, fabdoctor, run, shape};

fn around_shell(flags: &str, script: &str) -> assert_cmd::Command {
    let mut command = fabdoctor(&format!("check {flags} --from"));
    command.arg(shape("hgx-h100-ib")).args(["--", "/bin/sh", "-c", script]);
    command
}

#[test]
fn the_command_has_the_input_the_output_and_the_status() {
    let run = Run::of(around_shell("", "read word; echo $word; exit 7").write_stdin("hello\n"));
    assert_eq!((run.status, run.out.as_str()), (7, "hello\n"));
    assert!(run.err.starts_with("No fault found."), "{}", run.err);
}

#[test]
fn it_runs_only_after_a_pass() {
    let echo = "-- /bin/echo ran";
    let failed = check(&format!("{ERROR} {echo}"));
    assert_eq!((failed.status, failed.out.as_str()), (1, ""));
    assert!(failed.err.contains("socket-fallback") && failed.err.contains("was not started"));
    for unknown in [
        run(node_with_only_a_name(), &format!("check {echo}")),
        run(shape(PLUGIN_NODE), &format!("check --require gdr-off {echo}")),
    ] {
        assert_eq!((unknown.status, unknown.out.as_str()), (2, ""));
    }
    assert_eq!(check(&format!("{ERROR} --fail-on never {echo}")).out, "ran\n");
}

#[test]
fn the_report_may_go_to_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let run = check(&format!("--json -o {} -- /bin/echo ran", file.display()));
    assert_eq!((run.out.as_str(), run.err.as_str()), ("ran\n", ""));
    assert!(std::fs::read_to_string(&file).unwrap().contains("\"verdict\": \"pass\""));
}

#[test]
fn a_command_that_cannot_start_is_named() {
    let run = check("-- /nonexistent/torchrun");
    assert_eq!(run.status, 2);
    assert!(run.err.contains("/nonexistent/torchrun cannot start: No such file"), "{}", run.err);
}

#[test]
fn it_gets_the_variables_that_were_checked() {
    let flags = "--env NCCL_DEBUG=WARN --env NCCL_DEBUG=INFO --env OWN=1 --unset NCCL_IB_DISABLE";
    let mut command = around_shell(flags, "echo $NCCL_DEBUG $OWN $KEPT ${NCCL_IB_DISABLE-unset}");
    let run = Run::of(command.env("NCCL_IB_DISABLE", "1").env("KEPT", "kept"));
    assert_eq!(run.out, "INFO 1 kept unset\n");
}

#[test]
fn it_gets_those_of_a_file_and_none_of_a_capture() {
    let files = Unpacked::shape("no-rdma");
    let file = files.write("job.env", "NCCL_DEBUG=INFO\n").path("job.env");
    let flags = format!("--env-file {}", file.display());
    assert_eq!(Run::of(&mut around_shell(&flags, "echo $NCCL_DEBUG")).out, "INFO\n");

    let capture = files.path("node.tar.gz");
    let flags = format!("capture {flags} --env NCCL_ALGO=Ring -o {}", capture.display());
    assert_eq!(run(shape("hgx-h100-ib"), &flags).status, 0);
    run(&capture, "env").says("NCCL_DEBUG=INFO");
    let replayed = run(&capture, "check -- /usr/bin/env");
    assert_eq!((replayed.status, replayed.out.as_str()), (0, ""));
}

#[test]
fn the_job_of_another_process_does_not_vouch_for_it() {
    let run = Run::of(&mut fabdoctor(&format!("check --pid {} -- /bin/echo", std::process::id())));
    assert_eq!((run.status, run.out.as_str()), (2, ""));
    assert!(run.err.contains("cannot be used with"), "{}", run.err);
}

#[test]
fn a_variable_of_nccl_conf_cannot_be_unset_for_it() {
    let node = Unpacked::shape("no-rdma");
    node.write("etc/nccl.conf", "NCCL_IB_DISABLE=1\n");
    run(&node, "check --unset NCCL_IB_DISABLE -- /bin/echo ran")
        .is_refused(&["NCCL_IB_DISABLE", "/etc/nccl.conf:1"]);
}
