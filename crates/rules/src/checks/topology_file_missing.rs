use fabdoctor_job::TopologyFileState;
use fabdoctor_topology::Unknown;

use super::setting_line;
use crate::nccl::{Model, Plan};
use crate::{Basis, Finding, Owner, Severity};

pub fn judge(model: Model, _: &Plan) -> Vec<Finding> {
    let Some(file) = &model.settings.topology else { return Vec::new() };
    let why = match file.state {
        TopologyFileState::Unreadable(why) if why != Unknown::NotRecorded => why.to_string(),
        TopologyFileState::Empty => "it is empty".to_owned(),
        _ => return Vec::new(),
    };
    let message = format!("NCCL goes on without the topology file {} ({why}).", file.path);
    let finding = Finding::new(Severity::Warning, Owner::User, Basis::Observed, message);
    let finding = finding.about(["NCCL_TOPO_FILE"]).evidence(setting_line(model, "NCCL_TOPO_FILE"));
    vec![finding.fix("Put the file there on every node, or unset NCCL_TOPO_FILE.")]
}
