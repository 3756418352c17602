//! What is left to a network plugin, and what NCCL still decides around it.

use fabdoctor_topology::{Hca, PciDevice};

use super::assemble::assemble;
use super::context::Context;
use super::devices::Device;
use super::name_list::NameList;
use super::plan::{PlannedGpu, PluginPart};
use super::predict::route;
use super::ranks::Rank;

/// The names of the transports that the common plugins offer, in lower case.
const PLUGIN_TRANSPORTS: [&str; 9] = [
    "aws libfabric",
    "fastrak",
    "gib",
    "gpudirecttcpx",
    "ibext",
    "libfabric",
    "ofi",
    "spcx",
    "ucx",
];

pub(crate) fn part(context: &Context, ranks: &[Rank]) -> Option<PluginPart> {
    let settings = context.settings;
    let library = settings.text("NCCL_NET_PLUGIN");
    let transport = settings.text("NCCL_NET").map(str::to_ascii_lowercase);
    let switched_off = library.is_some_and(|name| name.eq_ignore_ascii_case("none"));
    if switched_off || transport.as_deref() == Some("socket") {
        return None;
    }
    let library = library.filter(|name| !name.is_empty());
    let foreign_transport = transport.as_deref().is_some_and(|name| {
        name != "ib"
            && (library.is_some() || PLUGIN_TRANSPORTS.iter().any(|known| name.starts_with(known)))
    });
    let is_efa = |hca: &&Hca| context.node.function_of(hca).is_some_and(PciDevice::is_efa);
    let efa: Vec<&Hca> = context.node.hcas.iter().filter(is_efa).collect();

    let evidence = match (settings.text("NCCL_NET"), library) {
        (Some(name), _) if foreign_transport => format!("NCCL_NET={name}"),
        (_, Some(name)) => format!("NCCL_NET_PLUGIN={name}"),
        _ if !efa.is_empty() => "EFA needs aws-ofi-nccl".to_owned(),
        _ => {
            context.assume("Libraries were not recorded: libibverbs is taken to be installed, and no network plugin.");
            return None;
        }
    };
    if foreign_transport {
        context.assume(format!("The plugin that {evidence} asks for is taken to load."));
    } else {
        context.assume(format!(
            "Whether a network plugin is installed could not be seen ({evidence}): the transport is stock NCCL's answer."
        ));
    }
    Some(PluginPart {
        evidence,
        takes_over: foreign_transport,
        gpus: rate_devices(context, ranks, &efa),
    })
}

/// Runs the devices through NCCL's topology one by one, as if the plugin grouped none.
fn rate_devices(context: &Context, ranks: &[Rank], hcas: &[&Hca]) -> Vec<PlannedGpu> {
    let everything = NameList::filter("", 0, context.behaviour);
    let usable = hcas.iter().filter(|hca| hca.access.is_usable() != Some(false));
    let device = |hca: &&'_ Hca| {
        let hca = context.node.hca(&hca.name)?;
        let port = hca.ports.iter().find(|port| port.is_active() || port.state.is_err())?;
        // The address is edited by the IB transport, not by a plugin.
        Some(Device { place: hca.bus_id, ..Device::new(context, hca, port, &everything) })
    };
    let devices: Vec<Device> = usable.filter_map(device).collect();
    let routed = assemble(context, ranks, &devices, false)
        .and_then(|all| route(context, ranks, &devices, &all));
    routed.ok().filter(|_| !devices.is_empty()).unwrap_or_default()
}
