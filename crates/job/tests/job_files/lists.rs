use fabdoctor_job::JobFile;

use crate::{check, error, notes};

pub const ENV: &str = r#"# the fabric's settings
NCCL_SOCKET_IFNAME==bond0
  export NCCL_DEBUG = "INFO" # for now
NCCL_ALGO=allreduce:tree;broadcast:ring
NCCL_PROTO=LL, Simple
COMMAND=python train.py --steps 3
ROOT=/opt
NCCL_TOPO_FILE=${ROOT}/it's.xml
NCCL_IB_HCA='^mlx5_1|$x'
NCCL_DEBUG=
NCCL_NET=$(pick -n net)
"#;

pub const TOML: &str = r#"name = "a"
[job.env]
NCCL_IB_TC = 106
NCCL_BUFFSIZE = 4_194_304
"NCCL_IB_HCA" = 'mlx5_0'
NCCL_TOPO_FILE = "$HOME/t.xml"
"#;

pub const DOCKERFILE: &str = r#"FROM a AS build
ENV NCCL_DEBUG=TRACE
FROM b AS base
ARG NIC=eth0
ENV NCCL_SOCKET_IFNAME=$NIC \
    # why
    NCCL_PROTO="LL, Simple"
FROM base
ENV NCCL_IB_TC 41
"#;

#[test]
fn reads_a_list_as_a_person_does() {
    check(
        ENV,
        &[
            "2 NCCL_SOCKET_IFNAME==bond0",
            "3 NCCL_DEBUG=INFO",
            "4 NCCL_ALGO=allreduce:tree;broadcast:ring",
            "5 NCCL_PROTO=LL, Simple",
            "8 NCCL_TOPO_FILE=/opt/it's.xml",
            "9 NCCL_IB_HCA=^mlx5_1|$x",
            "10 NCCL_DEBUG=",
            "11 NCCL_NET?$(pick -n net)",
        ],
    );
}

#[test]
fn says_which_lines_it_skips() {
    let list = "NCCL_IB_TC=1\nNCCL_IB_SL 2\n";
    check(list, &["1 NCCL_IB_TC=1"]);
    assert_eq!(notes(list), ["job:2: skipped, because it is not NAME=value"]);
}

#[test]
fn keeps_secrets_out_of_values() {
    check(
        "HF_TOKEN=abc\nCOPY=$HF_TOKEN\nNCCL_A=$HF_TOKEN\nNCCL_B=$COPY\nNCCL_KEY=1\n",
        &["3 NCCL_A?$HF_TOKEN", "4 NCCL_B?$COPY"],
    );
}

#[test]
fn reads_toml_tables() {
    check(
        TOML,
        &[
            "3 NCCL_IB_TC=106",
            "4 NCCL_BUFFSIZE=4194304",
            "5 NCCL_IB_HCA=mlx5_0",
            "6 NCCL_TOPO_FILE?$HOME/t.xml",
        ],
    );
}

#[test]
fn reads_the_last_stage_of_a_dockerfile() {
    check(DOCKERFILE, &["5 NCCL_SOCKET_IFNAME=eth0", "7 NCCL_PROTO=LL, Simple", "9 NCCL_IB_TC=41"]);
}

#[test]
fn names_the_line_of_an_open_quote() {
    assert_eq!(error("NCCL_A=1\nNCCL_B=\"x\nNCCL_C=1\n"), "job:2: a quote is never closed");
    assert_eq!(error("NCCL_A=\"x\nNCCL_B=\"y\"\nNCCL_C=\"z\n"), "job:1: a quote is never closed");
}

#[test]
fn notes_the_lines_of_a_conf_file_that_nccl_reads_differently() {
    let notes = |path, text: &str| JobFile::parse(path, text.as_bytes()).unwrap().notes().to_vec();
    for (line, cause) in [
        ("NCCL_NET_GDR_LEVEL=\"PHB\"", "it keeps quotes"),
        ("export NCCL_A=1", "it takes `export` for part of the name"),
        ("NCCL_A = 1", "it keeps spaces in the name"),
        ("NCCL_NET=IB # it's fast", "it keeps a comment in the value"),
        ("NCCL_TOPO_FILE=$HOME/t.xml", "it trims and expands nothing"),
    ] {
        let content = format!("NCCL_B=1\n{line}\n");
        let expected = format!(
            "my.conf:2: installed as nccl.conf, NCCL itself would read this line differently: \
             {cause}. To see how, use --env NCCL_CONF_FILE=my.conf"
        );
        assert_eq!(notes("my.conf", &content), [expected]);
        assert!(notes("my.env", &content).is_empty());
    }
    let sound = "\u{feff}NCCL_IB_HCA==a,b\r\n# NCCL_A = 1\r\nOTHER=\"x\"\r\nNCCL_B=\r\n";
    assert!(notes("nccl.conf", sound).is_empty());
}

#[test]
fn notes_the_commands_of_a_dockerfile_that_set_variables() {
    let file = "FROM a\nCMD NCCL_A=1 x\nENTRYPOINT [\"env\", \"NCCL_B=1\"]\nCMD NCCL_C=1 x\n";
    assert_eq!(
        notes(file),
        [
            "job:3: ENTRYPOINT is not followed, so what it sets is missing: NCCL_B",
            "job:4: CMD is not followed, so what it sets is missing: NCCL_C",
        ]
    );
    assert!(notes(&format!("{file}FROM b\nCMD [\"python\", \"--steps=3\"]\n")).is_empty());
}
