use super::setting_line;
use crate::nccl::{Failure, Model, Plan, Transport};
use crate::{Basis, Finding, Owner, Severity};

pub fn judge(model: Model, plan: &Plan) -> Vec<Finding> {
    let Some(failure) = &plan.failure else { return no_net(plan).into_iter().collect() };
    let (variable, fix) = match failure {
        Failure::NoBootstrapInterface => {
            ("NCCL_SOCKET_IFNAME", "Name an interface that has an address.")
        }
        Failure::NoSuchTransport(_) => {
            ("NCCL_NET", "Give that transport a device, or unset NCCL_NET.")
        }
        Failure::CrashWithoutMlx5 => ("NCCL_GIN_TYPE", "export NCCL_GIN_TYPE=2"),
        Failure::TopologyFile { .. }
        | Failure::MissingAttribute { .. }
        | Failure::UnlistedNumaNode(_) => {
            ("NCCL_TOPO_FILE", "Mend the file, or unset NCCL_TOPO_FILE.")
        }
        Failure::ForcedFusion { .. } => (
            "NCCL_NET_FORCE_MERGE",
            "Name only active ports of one link layer, or unset NCCL_NET_FORCE_MERGE.",
        ),
        Failure::Fusion { .. } => ("NCCL_NET_MERGE_LEVEL", "export NCCL_NET_MERGE_LEVEL=LOC"),
        Failure::UnevenNets => {
            ("NCCL_IB_HCA", "Use NCCL 2.18.5 or later, or export NCCL_PXN_DISABLE=1")
        }
        Failure::Connection { .. } => {
            ("NCCL_IB_GID_INDEX", "Set NCCL_IB_GID_INDEX to a slot that every port has filled.")
        }
    };
    let message = format!("The job will not start: {failure}.");
    let evidence = setting_line(model, variable);
    let finding = Finding::new(Severity::Error, Owner::User, Basis::Predicted, message);
    vec![finding.about(evidence.as_ref().map(|_| variable)).evidence(evidence).fix(fix)]
}

/// NCCL finishes its topology, and fails only when it looks for a net to connect through.
fn no_net(plan: &Plan) -> Option<Finding> {
    let message = "The job will not start: NCCL fuses every port into a net that has no place in its topology.";
    let finding = Finding::new(Severity::Error, Owner::User, Basis::Predicted, message);
    let fix = "unset NCCL_NET_FORCE_MERGE; export NCCL_NET_MERGE_LEVEL=LOC";
    (plan.transport == Some(Transport::Ib) && plan.nets.is_empty()).then(|| finding.fix(fix))
}
