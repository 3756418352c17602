use crate::nccl::{Model, Plan, Skip, SocketCause};
use crate::{Basis, Finding, Owner, Severity, list};

pub fn judge(model: Model, plan: &Plan) -> Vec<Finding> {
    let ports: Vec<_> =
        plan.skipped.iter().filter(|port| port.reason != Skip::OtherLinkLayer).collect();
    let cause = match &plan.socket_cause {
        _ if ports.is_empty() && model.ports_taken().is_empty() => return Vec::new(),
        Some(SocketCause::Asked(variable)) => format!("{variable} says so"),
        Some(SocketCause::GidBeyondTable(device)) => {
            format!("NCCL_IB_GID_INDEX is beyond the table of {device}")
        }
        Some(_) => list(ports.iter().map(|port| &port.reason)),
        None => return Vec::new(),
    };
    let message = format!("NCCL will use TCP sockets beside RDMA hardware: {cause}.");
    let finding = Finding::new(Severity::Error, Owner::User, Basis::Predicted, message);
    vec![
        finding
            .about(ports.iter().map(|port| &port.device))
            .fix("Let NCCL take at least one active RDMA port."),
    ]
}
