//! The PCIe tree: switches and the devices below them, without the ports between.

use fabdoctor_rules::count;
use fabdoctor_topology::{BusId, Node, NumaNode, PciDevice};
use itertools::Itertools;

use super::folding;
use super::page::{Cell, DOUBTFUL, FAINT, NORMAL, Page, STRONG};
use super::topo::gpu_name;

struct Line {
    branch: String,
    name: Cell,
    model: String,
    link: Cell,
}

struct Drawing<'a> {
    node: &'a Node,
    fold: bool,
    /// Each device shown, with the switch above it.
    shown: Vec<(&'a PciDevice, Option<BusId>)>,
    lines: Vec<Line>,
}

pub fn draw(page: &mut Page, node: &Node, fold: bool) {
    let hidden_vf =
        |device: &PciDevice| fold && device.physfn.is_some_and(|id| node.pci.contains_key(&id));
    let has_children =
        |device: &PciDevice| node.pci.values().any(|other| other.parent == Some(device.bus_id));
    let is_chipset = |device: &PciDevice| {
        node.described_by.is_none()
            && !device.is_nvswitch()
            && device.class.is_ok_and(|class| class >> 16 == 0x06)
    };
    let leaves = node
        .pci
        .values()
        .filter(|device| !hidden_vf(device) && !is_chipset(device) && !has_children(device));
    let with_switches = leaves.flat_map(|leaf| {
        let chain = std::iter::once(leaf).chain(node.switches_above(leaf.bus_id)).collect_vec();
        let above =
            chain.iter().skip(1).map(|switch| Some(switch.bus_id)).chain([None]).collect_vec();
        chain.into_iter().zip(above)
    });
    let shown = with_switches
        .unique_by(|(device, _)| device.bus_id)
        .sorted_by_key(|(device, _)| device.bus_id);
    let mut drawing = Drawing { node, fold, shown: shown.collect(), lines: Vec::new() };

    let tops =
        drawing.below(None).into_iter().into_group_map_by(|top| node.numa_node_of(top.bus_id));
    let mut sections = Vec::new();
    for (numa, tops) in tops.into_iter().sorted_by_key(|(numa, _)| (numa.is_none(), *numa)) {
        let cpus =
            node.cpus_near(tops[0].bus_id).map_or(String::new(), |cpus| format!(", CPUs {cpus:#}"));
        let title =
            numa.map_or("No NUMA node".to_owned(), |numa| format!("NUMA node {numa}{cpus}"));
        drawing.add_all(&tops, "");
        sections.push((title, std::mem::take(&mut drawing.lines)));
    }
    if sections.is_empty() {
        let cpus =
            |numa: &NumaNode| numa.cpus.as_ref().ok().filter(|cpus| !cpus.is_empty()).cloned();
        let titles = node
            .numa_nodes
            .iter()
            .filter_map(|numa| Some(format!("NUMA node {}, CPUs {:#}", numa.id, cpus(numa)?)));
        sections.extend(titles.map(|title| (title, Vec::new())));
    }
    print(page, sections);
}

impl<'a> Drawing<'a> {
    fn below(&self, switch: Option<BusId>) -> Vec<&'a PciDevice> {
        self.shown.iter().filter(|(_, above)| *above == switch).map(|(device, _)| *device).collect()
    }

    fn add_all(&mut self, devices: &[&'a PciDevice], indent: &str) {
        for (position, device) in devices.iter().enumerate() {
            let is_last = position + 1 == devices.len();
            let below = self.below(Some(device.bus_id));
            let (name, model) = self.describe(device, !below.is_empty());
            let branch = format!("{indent}{}- {} ", if is_last { '`' } else { '|' }, device.bus_id);
            self.lines.push(Line { branch, name, model, link: self.link(device) });
            let indent = format!("{indent}{}  ", if is_last { ' ' } else { '|' });
            self.add_all(&below, &indent);
            self.add_vfs(device, &indent);
        }
    }

    fn add_vfs(&mut self, physical: &PciDevice, indent: &str) {
        let is_own = |device: &PciDevice| device.physfn == Some(physical.bus_id);
        let total = self.node.pci.values().filter(|device| is_own(device)).count();
        if self.fold && total > 0 {
            let hcas =
                self.node.hcas.iter().filter(|hca| self.node.function_of(hca).is_some_and(is_own));
            let model = folding::names(hcas.map(|hca| hca.name.as_str()));
            self.lines.push(Line {
                branch: format!("{indent}`- "),
                name: count(total, "VF").into(),
                model,
                link: Cell::default(),
            });
        }
    }

    fn describe(&self, device: &PciDevice, is_switch: bool) -> (Cell, String) {
        let model = device.model().unwrap_or_default().to_owned();
        let hcas = self.node.hcas.iter().filter(|hca| hca.bus_id == Some(device.bus_id));
        let names = hcas
            .map(|hca| hca.name.as_str())
            .filter(|name| name.parse::<BusId>().is_err())
            .collect_vec();
        if let Some(gpu) = self.node.gpus.iter().find(|gpu| gpu.bus_id == device.bus_id) {
            return (Cell::styled(format!("GPU {}", gpu.index), STRONG), gpu_name(gpu).to_owned());
        }
        let kind = match device.class.map(|class| class >> 16) {
            _ if !names.is_empty() => return (Cell::styled(folding::names(names), STRONG), model),
            _ if is_switch => "switch",
            _ if self.node.unlisted_gpus.contains(&device.bus_id) => "GPU, not in NVML",
            _ if device.is_nvswitch() => "NVSwitch",
            Ok(0x02) => "NIC",
            Ok(0x03) => "display",
            _ => "device",
        };
        (kind.into(), model)
    }

    /// The link as it is, and what both its ends could do if that is more.
    fn link(&self, device: &PciDevice) -> Cell {
        if device.physfn.is_some() {
            return "VF".into();
        }
        let now = if device.link.speed.is_ok() { device.link } else { device.max_link };
        let port = self
            .node
            .bridges_above(device.bus_id)
            .next()
            .filter(|_| self.node.described_by.is_none());
        let both = |of: fn(fabdoctor_topology::Link) -> Option<u16>| {
            Some(of(device.max_link)?.min(of(port?.max_link)?))
        };
        let generation = both(|link| link.generation().map(u16::from))
            .filter(|best| now.generation().is_some_and(|now| u16::from(now) < *best));
        let lanes =
            both(|link| link.lanes()).filter(|best| now.lanes().is_some_and(|now| now < *best));
        let better = generation
            .map(|best| format!("Gen{best}"))
            .into_iter()
            .chain(lanes.map(|best| format!("x{best}")))
            .join(" ");
        match better.as_str() {
            "" => now.to_string().into(),
            _ => Cell::styled(format!("{now} of {better}"), DOUBTFUL),
        }
    }
}

/// Links line up on the right, and a model's name is cut where it would push them off the page.
fn print(page: &mut Page, sections: Vec<(String, Vec<Line>)>) {
    let lines = || sections.iter().flat_map(|(_, lines)| lines);
    let lead = |line: &Line| line.branch.len() + line.name.width() + 1;
    let room =
        page.width.saturating_sub(lines().map(|line| line.link.width()).max().unwrap_or(0) + 2);
    let column = lines().map(|line| lead(line) + line.model.len()).max().unwrap_or(0).min(room);
    for (title, lines) in &sections {
        page.gap();
        page.paragraph(STRONG, title);
        for line in lines {
            let space = column.saturating_sub(lead(line));
            let model = match line.model.chars().count() {
                length if length <= space => line.model.clone(),
                _ if space < 6 => String::new(),
                _ => line.model.chars().take(space - 3).chain("...".chars()).collect(),
            };
            let tail = match line.link.width() {
                0 => format!(" {model}").trim_end().to_owned(),
                _ => format!(" {model:<space$}  "),
            };
            let branch = Cell::styled(&line.branch, NORMAL);
            page.line([branch, line.name.clone(), Cell::styled(tail, FAINT), line.link.clone()]);
        }
    }
}
