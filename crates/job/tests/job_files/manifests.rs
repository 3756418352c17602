use crate::{check, error, notes, try_read};

pub const MPI_JOB: &str = r#"kind: MPIJob
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: main
            env: [{name: NCCL_IB_SL, value: 010}]
            command: [sh, -c]
            args:
            - >

              mpirun -x NCCL_IB_SL
              -x NCCL_DEBUG=INFO ./run
    Worker:
      template:
        spec:
          initContainers:
          - {name: check, env: [{name: NCCL_NET, value: Socket}]}
          containers:
          - name: logs
          - name: main
            env:
            - {name: NCCL_DEBUG, value: WARN}
"#;

const ROLES: &str = "kind: PyTorchJob
spec:
  pytorchReplicaSpecs:
    Master: {template: {spec: {containers: [{name: torch, env: [{name: NCCL_A, value: 1}]}]}}}
    Worker: {template: {spec: {containers: [{name: torch, env: [{name: NCCL_A, value: 2}]}]}}}
";

pub const POD: &str = r#"kind: ConfigMap
metadata: {name: fabric}
data:
  NCCL_IB_TC: "41"
---
kind: Pod
spec:
  containers:
  - name: train
    envFrom:
    - configMapRef: {name: fabric}
    - secretRef: {name: tokens}
    env:
    - {name: NIC, value: eth0}
    - name: NCCL_SOCKET_IFNAME
      value: =$(NIC)
    - {name: NCCL_IB_HCA, value: $(HCA)}
    - {name: NCCL_NET, valueFrom: {fieldRef: {fieldPath: x}}}
    - {name: NCCL_ALGO}
    command: [bash, -c]
    args:
    - | # NCCL_PROTO
      cd /work

      export NCCL_PROTO=$NIC
"#;

fn pick(content: &str, container: &str) -> Result<Vec<String>, String> {
    try_read("job", content.as_bytes(), Some(container))
}

#[test]
fn puts_the_launchers_values_over_the_workers() {
    check(MPI_JOB, &["25 NCCL_DEBUG=WARN", "9 NCCL_IB_SL=010", "15 NCCL_DEBUG=INFO"]);
    assert_eq!(pick(MPI_JOB, "check").unwrap(), ["20 NCCL_NET=Socket"]);
    assert_eq!(pick(MPI_JOB, "Worker"), try_read("job", MPI_JOB.as_bytes(), None));
}

#[test]
fn asks_which_container_only_where_they_differ() {
    check(&ROLES.replace("value: 2", "value: 1"), &["4 NCCL_A=1"]);
    assert_eq!(
        error(ROLES),
        "job: the containers Master/torch, Worker/torch differ in NCCL_A; pick one with --container NAME"
    );
    for name in ["Worker/torch", "worker"] {
        assert_eq!(pick(ROLES, name).unwrap(), ["5 NCCL_A=2"]);
    }
    assert_eq!(
        pick(ROLES, "x").unwrap_err(),
        "job: no container is named x; the choices are Master/torch, Worker/torch"
    );
}

#[test]
fn reads_a_pod_as_kubernetes_does() {
    check(
        POD,
        &[
            "4 NCCL_IB_TC=41",
            "15 NCCL_SOCKET_IFNAME==eth0",
            "17 NCCL_IB_HCA?$(HCA)",
            "18 NCCL_NET?valueFrom fieldRef",
            "19 NCCL_ALGO=",
            "25 NCCL_PROTO=eth0",
        ],
    );
    assert_eq!(
        notes(POD),
        ["job:10: envFrom is not followed, so any variables it sets are missing"]
    );
}

#[test]
fn finds_variables_in_each_shape() {
    for yaml in [
        "env:\n  NCCL_A: true",
        "#\nNCCL_A: true",
        "---\n- {name: NCCL_A, value: true}",
        "worker:\n  extraEnv: [{name: NCCL_A, value: true}]",
        "services:\n  a: {environment: [NCCL_A=true]}",
        "envs: {V: true}\nrun: NCCL_A=$V ./run",
        "x-base: &base\n  NCCL_A: true\nenv: {<<: *base}",
        "containers:\n- command: [mpirun, -x, NCCL_A=true]",
        "kind: ConfigMap\ndata: {nccl.conf: NCCL_A=true}",
        "{\"kind\": \"List\", \"items\": [{\"containers\": [{\"env\":\n\t[{\"name\": \"NCCL_A\", \"value\":\"true\"}]}]}]}",
    ] {
        check(yaml, &["2 NCCL_A=true"]);
    }
    check("kind: Pod\nspec: {containers: [{name: a}]}", &[]);
}

#[test]
fn leaves_templates_unresolved() {
    let chart = "env:\n{{- if .a }}\n  NCCL_A: 1\n{{- else }}\n  NCCL_A: 2\n{{- end }}\n  NCCL_B: {{ .b | quote }}";
    check(
        chart,
        &["3 NCCL_A=1", "5 NCCL_A?1 or 2, depending on a condition", "7 NCCL_B?{{ .b | quote }}"],
    );
}

#[test]
fn names_the_line_that_is_broken() {
    assert!(error("env:\n  NCCL_A: 1\n NCCL_B: 2\n").starts_with("job:3: bad YAML"));
    assert_eq!(error("run: |\n  cd x\n  export NCCL_A='1\n"), "job:3: a quote is never closed");
}

#[test]
fn notes_the_env_file_of_a_compose_service() {
    for rest in ["a.env", "[a.env]\n    environment: [NCCL_A=1]"] {
        assert_eq!(
            notes(&format!("services:\n  a:\n    image: b\n    env_file: {rest}")),
            ["job:4: env_file is not followed, so any variables it sets are missing"]
        );
    }
}

#[test]
fn reads_the_surrogate_pairs_of_json() {
    check(
        r#"{"note":"\ud83d\ude00 \ud83d","env":{"NCCL_A":"\uD83D\uDE00\u00e9\\ud83d"}}"#,
        &["1 NCCL_A=\u{1f600}\u{e9}\\ud83d"],
    );
}
