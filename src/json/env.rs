use fabdoctor_job::{Assignment, Setting};
use fabdoctor_rules::nccl::{Interpretation, Standing};
use fabdoctor_topology::Source;
use serde_json::{Value, json};

use super::Document;
use crate::subject::Scenario;

pub fn document(
    source: &Source,
    scenario: &Scenario,
    read: &[(&Setting, Interpretation)],
) -> Document<Value> {
    let entry = |(setting, reading): &(&Setting, Interpretation)| {
        let mut entry = assignment(&setting.winner);
        entry["standing"] = json!(reading.standing);
        entry["integer"] = json!(reading.integer);
        entry["meaning"] = json!(Some(&reading.meaning).filter(|meaning| !meaning.is_empty()));
        entry["shadows"] = setting.shadowed.iter().map(assignment).collect();
        entry
    };
    let those = |unset: bool| {
        read.iter()
            .filter(|(_, reading)| (reading.standing == Standing::Unset) == unset)
            .map(entry)
            .collect::<Value>()
    };
    let body = json!({
        "nccl": scenario.version,
        "nccl_source": scenario.why_release,
        "nccl_copies": scenario.settings.libraries.as_ref().map(|libraries| &libraries.nccl),
        "settings": those(false),
        "unset": those(true),
    });
    Document::new(source, body)
}

fn assignment(assignment: &Assignment) -> Value {
    let unresolved = match &assignment.value {
        fabdoctor_job::Value::Unresolved(written) => Some(written),
        _ => None,
    };
    json!({ "name": assignment.name, "value": assignment.text(), "unresolved": unresolved, "origin": assignment.origin.to_string() })
}
