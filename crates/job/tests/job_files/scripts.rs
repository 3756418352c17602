use crate::{check, error, notes, try_read};

pub const BATCH: &str = r#"#!/bin/bash
#SBATCH --export=ALL,NCCL_IB_SL=1
NIC=ib0 # it's the fast one
export NCCL_SOCKET_IFNAME="=${NIC}" \
	NCCL_IB_TC=$((4 * 8))
NCCL_ALGO=Tree
NCCL_PROTO=LL
export NCCL_ALGO
declare -x NCCL_DEBUG=${LEVEL:-WARN}
unset NCCL_IB_SL
source site.sh
echo "export NCCL_NET=Socket"
bash <<EOF > "${LOG}"
time NCCL_IB_TIMEOUT=20 mpirun -np 2 \
  -x NCCL_IB_HCA==mlx5_0,\
mlx5_1 \
  -x NCCL_OOB_NET_IFNAME=$NIC ./test -x 1
EOF
"#;

#[test]
fn follows_a_batch_script() {
    check(
        BATCH,
        &[
            "2 NCCL_IB_SL=1",
            "4 NCCL_SOCKET_IFNAME==ib0",
            "5 NCCL_IB_TC?$((4 * 8))",
            "6 NCCL_ALGO=Tree",
            "9 NCCL_DEBUG?${LEVEL:-WARN}",
            "10 NCCL_IB_SL unset",
            "14 NCCL_IB_TIMEOUT=20",
            "15 NCCL_IB_HCA==mlx5_0,mlx5_1",
            "17 NCCL_OOB_NET_IFNAME=ib0",
        ],
    );
    assert_eq!(
        notes(BATCH),
        [
            "job:7: NCCL_PROTO is left out: nothing here exports it or passes it on",
            "job:11: source site.sh is not followed, so any variables it sets are missing",
        ]
    );
}

#[test]
fn finds_the_variable_behind_each_launcher() {
    for line in [
        "NCCL_A=1 python train.py",
        "NCCL_A=1 OTHER=2",
        "export NCCL_A=1;",
        "sudo -u me NCCL_A=1 ./run",
        "exec /usr/bin/env -i NCCL_A=1 ./run NCCL_B=2",
        "mpiexec -genv NCCL_A 1 ./run",
        "mpiexec --env NCCL_A=1 ./run",
        "$MPIRUN -x NCCL_A=1 -x NCCL_B ./run",
        "mpirun --mca mca_base_env_list 'X=2;NCCL_A=1' ./run",
        "NCCL_A=1; mpirun -x NCCL_A ./run",
        "set -ea; NCCL_A=1; set +a; NCCL_B=1; ./run",
        "srun --export ALL,NCCL_A=1 ./run",
        "sbatch --wrap='NCCL_A=1 ./run'",
        "docker run -e V=1 image bash -lc 'export NCCL_A=$V; ./run'",
        "podman run --env=NCCL_A=1 image",
        "apptainer exec --env X=2,NCCL_A=1 image ./run",
        "export APPTAINERENV_NCCL_A=1",
        "ssh node 'NCCL_A=1 ./run'",
        "args=(-x 'NCCL_A=1'); args+=(-np 2); mpirun \"${args[@]}\" ./run",
        "ARGS='-np 2'; test -d x && ARGS+=' -x NCCL_A=1'; mpirun $ARGS ./run",
        "CMD=\"NCCL_A=1 ./run\"; eval $CMD",
        "run() { mpirun -x NCCL_A=$V ./run; run; }; V=1; run",
        "V=1; export NCCL_A=${V:-2}",
    ] {
        check(line, &["1 NCCL_A=1"]);
    }
    check("env -u NCCL_A ./run", &["1 NCCL_A unset"]);
    check("cat <<'END' | sbatch\n#SBATCH --export=NCCL_A=1\nsrun x\nEND", &["2 NCCL_A=1"]);
}

#[test]
fn reads_an_array_over_several_lines() {
    let script = "A=(\n  -x NCCL_A=1 # it's one\n  -x NCCL_B=2\n)\ndeclare -a B=(-x NCCL_C=3)\nmpirun \"${A[@]}\" ${B[@]} x";
    check(script, &["2 NCCL_A=1", "3 NCCL_B=2", "5 NCCL_C=3"]);
}

#[test]
fn notes_spaces_that_break_an_export() {
    assert_eq!(notes("#!/bin/sh\nexport NCCL_A = 1"), ["job:2: a shell takes no space before ="]);
}

#[test]
fn slurm_cuts_values_at_commas() {
    check("srun --export=ALL,NCCL_IB_HCA=mlx5_0,mlx5_1 x", &["1 NCCL_IB_HCA=mlx5_0"]);
    assert_eq!(notes("srun --export=ALL,NCCL_IB_HCA=mlx5_0,mlx5_1 x").len(), 1);
    check("srun --export=\"NCCL_IB_HCA='a,b'\" x", &["1 NCCL_IB_HCA=a,b"]);
}

#[test]
fn does_not_choose_between_branches() {
    check("if x; then\nexport NCCL_A=1\nfi", &["2 NCCL_A=1"]);
    check(
        "case $1 in\na) export NCCL_A=1;;\n*) export NCCL_A=2;;\nesac\nexport NCCL_A=3",
        &["2 NCCL_A=1", "3 NCCL_A?1 or 2, depending on a condition", "5 NCCL_A=3"],
    );
    check(
        "export NCCL_A=1\nx || unset NCCL_A",
        &["1 NCCL_A=1", "2 NCCL_A?1 or unset, depending on a condition"],
    );
    check("V=1\nif x; then V=2; fi\nexport NCCL_A=$V", &["3 NCCL_A?$V"]);
    check("select V in a b; do export NCCL_A=$V; done", &["1 NCCL_A?$V"]);
    check("V=1\nfor V in a b; do\nexport NCCL_A=$V\ndone", &["3 NCCL_A?$V"]);
}

#[test]
fn keeps_what_it_cannot_resolve_as_written() {
    check(
        "A=/a\nexport LD_LIBRARY_PATH=$A:$B\nmpirun -x NCCL_A=$A/`b` x",
        &["2 LD_LIBRARY_PATH?$A:$B", "3 NCCL_A?$A/`b`"],
    );
    check("V=1\nbash -c 'export NCCL_A=$V'", &["2 NCCL_A?$V"]);
    check("export NCCL_A={{ a b }} NCCL_B=~/x", &["1 NCCL_A?{{ a b }}", "1 NCCL_B?~/x"]);
}

#[test]
fn names_the_line_that_is_broken() {
    assert_eq!(error("#!/bin/sh\nexport NCCL_A='1\nsrun x\n"), "job:2: a quote is never closed");
    assert_eq!(error("#!/bin/sh\nA=$(b\nsrun x\n"), "job:2: a substitution is never closed");
    assert_eq!(error("#!/bin/sh\nif a; then\nsrun x\n"), "job:2: `fi` is missing");
    assert_eq!(error("#!/bin/sh\nsh <<E\nsrun x\n"), "job:2: a here-document never ends");
    assert_eq!(error("#!/bin/sh\nsrun x\nfi\nsrun y\n"), "job:3: shell syntax error");
}

#[test]
fn refuses_csh_and_fish_without_their_first_line() {
    let refusal = "not a job file: only sh and bash scripts are read";
    for line in ["setenv NCCL_A 1", "set -x NCCL_A 1", "set -g --export NCCL_A 1"] {
        assert_eq!(error(&format!("#SBATCH -N 2\n{line}\nsrun x")), format!("job:2: {refusal}"));
    }
    assert_eq!(try_read("d.fish", b"source a.fish", None), Err(format!("d.fish:1: {refusal}")));
    check("set -eux\nset -x NCCL_A=2\nexport NCCL_A=1", &["3 NCCL_A=1"]);
}

#[test]
fn notes_the_exports_that_stay_outside_a_container() {
    let exports = "export NCCL_A=1 NCCL_B=2 OTHER=3\n";
    assert_eq!(
        notes(&format!("{exports}NCCL_C=3 sudo docker run -e NCCL_B image")),
        [
            "job:2: docker run has no -e for NCCL_A, NCCL_C: counted here, but not passed to the container"
        ]
    );
    for command in [
        "docker run -e NCCL_A --env NCCL_B=$NCCL_B image",
        "podman run --env-host image",
        "docker pull image",
        "apptainer run image",
    ] {
        assert!(notes(&format!("{exports}{command}")).is_empty(), "{command}");
    }
}
