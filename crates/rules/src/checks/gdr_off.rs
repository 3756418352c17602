use itertools::Itertools;

use crate::nccl::{Model, Plan, Remedy};
use crate::{Basis, Finding, Owner, Severity, numbered};

pub fn judge(model: Model, plan: &Plan) -> Vec<Finding> {
    let remedies = model.remedies(plan);
    let finding = |remedy: &Remedy| {
        let gpus =
            || plan.gpus.iter().filter(|gpu| remedies.contains(&(gpu.bus_id, remedy.clone())));
        let refused = || gpus().flat_map(|gpu| gpu.picked_pairs()).filter(|pair| !pair.has_gdr());
        let message = format!(
            "Traffic of {} goes through host memory.",
            numbered("GPU", gpus().map(|gpu| gpu.index))
        );
        Finding::new(Severity::Warning, Owner::User, Basis::Predicted, message)
            .about(gpus().map(|gpu| gpu.bus_id))
            .evidence(
                refused().map(|pair| format!("{} to {}: {}", pair.gpu, pair.net, pair.reason())),
            )
            .fix(remedy.to_string())
    };
    remedies.iter().map(|(_, remedy)| remedy).unique().map(finding).collect()
}
