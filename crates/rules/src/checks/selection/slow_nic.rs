use crate::checks::prelude::*;

pub const RULE: Rule = Rule {
    id: "slow-nic",
    scope: Scope::Job,
    summary: "A GPU uses a storage or management NIC that is slower than the rails.",
    why: "NCCL takes every active RDMA port, whatever it is wired to. A collective runs at the \
          pace of its slowest link, and such a port may not reach the other nodes' rails at all. \
          One that no GPU picks is not reported.",
    fix: "Leave it out, as in `NCCL_IB_HCA=^=mlx5_3`. `fabdoctor advise` gives the value.",
    echoes: &["hca-missing", "port-down", "port-no-sm", "port-rate", "uverbs-missing"],
    judge,
};

fn judge(case: &Case) -> Judged {
    let plan = case.rdma_plan()?;
    let rails = case.rails.iter().flat_map(|(_, hca)| Lane::all(hca));
    let fastest = rails.chain(case.ports_in_use().into_iter().map(|(lane, _)| lane));
    let fastest = fastest.filter_map(Lane::active_rate).fold(0.0, f64::max);
    let mut slow = Vec::new();
    for gpu in &plan.gpus {
        let ports =
            gpu.picked.iter().filter_map(|index| plan.net(*index)).flat_map(|net| &net.ports);
        let lanes = ports.filter_map(|port| case.lane(&port.device, port.port));

        let is_slow = |lane: &Lane| lane.active_rate().is_some_and(|own| own < fastest);
        slow.extend(lanes.filter(is_slow).map(|lane| (gpu.bus_id, lane)));
    }
    let gpus = slow.iter().map(|(gpu, _)| *gpu).collect_vec();
    let rated =
        |lane: Lane| format!("{} ({} Gb/s)", lane.name(), lane.active_rate().unwrap_or_default());
    let message = format!(
        "Traffic of {} goes through {}, where the rails run at {fastest} Gb/s.",
        case.gpu_names(&gpus),
        list(slow.iter().map(|(_, lane)| rated(*lane)))
    );
    let finding = Finding::new(Warning, User, Predicted, message);
    let finding = slow.iter().fold(finding, |finding, (gpu, lane)| {
        finding.about_one([lane.hca.name.clone(), gpu.to_string()])
    });
    Ok(finding
        .evidence(case.setting_line("NCCL_IB_HCA"))
        .fix("Leave the slow devices out of NCCL_IB_HCA; for the value: fabdoctor advise")
        .when(!slow.is_empty()))
}
