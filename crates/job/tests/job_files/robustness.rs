use fabdoctor_job::JobFile;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{check, error, lists, manifests, scripts, try_read};

const SAMPLES: &[&str] = &[
    lists::ENV,
    lists::TOML,
    lists::DOCKERFILE,
    scripts::BATCH,
    manifests::MPI_JOB,
    manifests::POD,
];
const SYNTAX: &[&str] = &[
    "'", "\"", "`", "\\", "\n", " ", "\t", "$", "$(", "$((", "${", "$[", "(", ")", "{", "}", "[",
    "]", "{{", "}}", "<<", "<<-", "''", "EOF", "=", "+=", ";", "&&", "|", "#", ": ", "- ", "&a ",
    "*a", "é", "NCCL_A", "export ", "case ", "sh -c ",
];

#[test]
fn reads_a_file_however_it_was_saved() {
    for sample in SAMPLES {
        let each_line = |change: fn(&str) -> String| sample.lines().map(change).collect::<String>();
        let utf16 = format!("\u{feff}{sample}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants = [
            sample.replace('\n', "\r\n"),
            format!("\u{feff}{sample}"),
            sample.trim_end().to_owned(),
            each_line(|line| format!("\t  {line}  \n")),
            each_line(|line| format!("\x1b[32m{line}\x1b[0m\n")),
        ];
        let clean = try_read("job", sample.as_bytes(), None).unwrap();
        for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(try_read("job", &variant, None).as_ref(), Ok(&clean));
        }
    }
}

#[test]
fn reads_a_paste_with_its_code_fence() {
    check("```bash\nexport NCCL_A=1\nsrun x\n```\n", &["2 NCCL_A=1"]);
}

#[test]
fn is_quick_on_nested_subscripts() {
    check(&format!("#!/bin/sh\na[{}1{}]=1", "${a[".repeat(30), "]}".repeat(30)), &[]);
}

#[test]
fn refuses_what_is_no_job_file() {
    assert_eq!(error(" \n"), "job: the file is empty");
    assert_eq!(error("\x7fELF\0\0"), "job: a binary file, not a job file");
    for foreign in [
        "Dear all,\nthe cluster is down. It isn't NCCL.\n",
        "Note: this is prose\n",
        "node:1:1 [0] NCCL INFO NCCL_IB_TC set by environment to 41.\n",
        "# Usage\n```\nexport NCCL_A=1\n```\n",
        "{\"version\": 1}",
    ] {
        assert!(error(foreign).starts_with("job: not a job file"), "{foreign}");
    }
}

#[test]
fn refuses_what_is_past_its_limits() {
    let script = |body: String| format!("#!/bin/sh\n{body}");
    let aliases = (0..40).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    let calls = (0..30).map(|n| format!("f{}() {{ f{n}; f{n}; }}\n", n + 1));
    for (content, cause) in [
        ("#".repeat(JobFile::MAX_BYTES + 1), "too large"),
        (format!("env: &a0 x\n{}", aliases.collect::<String>()), "expands"),
        (format!("env:\n{}", "- ".repeat(100_000)), "nested"),
        (format!("A=x\n{}", "A=$A$A\n".repeat(64)), "expands"),
        (script(calls.collect()), "expands"),
        (script("( ".repeat(10_000)), "nested"),
        (script("case a in a) ".repeat(1000)), "nested"),
        (script("$(".repeat(100_000)), "substitutions"),
        (script("A='eval $A NCCL_A=1'; eval $A".to_owned()), "nested"),
    ] {
        let error = error(&content);
        assert!(error.contains(cause), "{error}");
    }
}

fn survives(path: &str, content: &[u8]) {
    if let Err(error) = try_read(path, content, None) {
        assert!(error.starts_with(path) && !error.contains('\n'), "{error}");
        assert!(!error.contains("the shell parser cannot"), "it panicked");
    }
}

fn paths() -> impl Strategy<Value = &'static str> {
    select(&["job", "job.sh", "job.env", "job.yaml", "job.toml"][..])
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn survives_any_bytes(path in paths(), content in any::<Vec<u8>>()) {
        survives(path, &content);
    }

    #[test]
    fn survives_any_syntax(path in paths(), parts in prop::collection::vec(select(SYNTAX), 0..20)) {
        survives(path, parts.concat().as_bytes());
    }

    #[test]
    fn survives_damaged_files(
        sample in select(SAMPLES),
        edits in prop::collection::vec((any::<Index>(), 0..8_usize, select(SYNTAX)), 1..6),
    ) {
        let mut content = sample.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(content.len());
            content.splice(start..content.len().min(start + removed), inserted.bytes());
        }
        survives("job", &content);
    }
}
