//! Checks the model against what released NCCL libraries decided on the stored shapes.
//! `tests/lab/conformance` does the same for random nodes too.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Run, fabdoctor, repository, shape};

fn facts(report: &Value, with_local_nets: bool) -> Value {
    if report["status"] != "ok" {
        return report["status"].clone();
    }
    let each = |array: &Value, keep: &dyn Fn(&Value) -> Value| {
        array.as_array().unwrap().iter().map(keep).collect::<Value>()
    };
    let net = |net: &Value| {
        let port = |port: &Value| {
            let gid = (port["link_layer"] == "Ethernet" && net["error"].is_null())
                .then(|| &port["gid_index"]);
            json!([port["device"], port["port"], port["link_layer"], gid])
        };
        json!([net["index"], net["name"], net["speed_mbps"], each(&net["ports"], &port)])
    };
    let fields = ["gpu", "net", "net_index", "distance", "path", "pxn_via", "gdr_send", "gdr_recv"];
    json!({
        "transport": report["transport"],
        "nets": each(&report["nets"], &net),
        "pairs": each(&report["pairs"], &|pair| fields.map(|field| pair[field].clone()).into()),
        "local_nets": with_local_nets.then(|| &report["local_nets"]),
        "picked_nets": report["picked_nets"],
    })
}

#[test]
fn the_model_agrees_with_nccl_on_the_stored_shapes() {
    let answers = File::open(repository("tests/lab/conformance/answers.jsonl.gz")).unwrap();
    let mut checked = 0;
    for line in BufReader::new(GzDecoder::new(answers)).lines() {
        let entry: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (case, answer) = (&entry["case"], &entry["answer"]);
        let [name] = case["node"].as_array().unwrap().as_slice() else { continue };
        let mut command =
            fabdoctor(&format!("gdr --json --nccl-version {}", case["nccl"].as_str().unwrap()));
        command.arg("--from").arg(shape(name.as_str().unwrap()));
        for (variable, value) in case["env"].as_object().unwrap() {
            command.args(["--env", &format!("{variable}={}", value.as_str().unwrap())]);
        }
        let with_local_nets = !answer["local_nets"].is_null();
        assert_eq!(
            facts(&Run::of(&mut command).json(), with_local_nets),
            facts(answer, with_local_nets),
            "{case}"
        );
        checked += 1;
    }
    assert!(checked > 200, "only {checked} cases");
}
