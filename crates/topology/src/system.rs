//! The processor, its NUMA nodes, and kernel modules.

use crate::{CpuSet, Fact, Source, Unknown};

/// The first processor's entry fits. Reading on makes the kernel ask every CPU for its clock.
const CPUINFO_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CpuArch {
    X86,
    Arm,
    Power,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cpu {
    pub arch: Option<CpuArch>,
    /// The CPUID vendor string, such as `GenuineIntel`.
    pub vendor: Option<String>,
    pub family: Option<u32>,
    pub model: Option<u32>,
    pub name: Option<String>,
    /// Whether it says that it runs under a hypervisor, which only x86 does.
    pub hypervisor: bool,
}

impl Cpu {
    pub(crate) fn read(source: &Source) -> Self {
        let bytes = source.root().head("proc/cpuinfo", CPUINFO_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let field = |name| field(&text, name);
        let power = field("cpu").filter(|name| name.starts_with("POWER"));
        let arch = (field("vendor_id").map(|_| CpuArch::X86))
            .or(field("CPU implementer").map(|_| CpuArch::Arm))
            .or(power.map(|_| CpuArch::Power));
        Self {
            arch,
            vendor: field("vendor_id").map(str::to_owned),
            family: field("cpu family").and_then(|number| number.parse().ok()),
            model: field("model").and_then(|number| number.parse().ok()),
            name: field("model name").or(power).map(str::to_owned),
            hypervisor: field("flags").is_some_and(|flags| flags.contains(" hypervisor")),
        }
    }
}

/// The value of the first `name: value` line.
pub(crate) fn field<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NumaNode {
    pub id: u32,
    /// Empty for a node that is only memory, such as a GPU's.
    pub cpus: Fact<CpuSet>,
}

impl NumaNode {
    pub(crate) fn read_all(source: &Source) -> Vec<Self> {
        let Ok(dir) = source.dir("sys/devices/system/node") else { return Vec::new() };
        let cpus = |id| {
            let node = dir.dir(&format!("node{id}"))?;
            let listed = node.parse_with("cpulist", CpuSet::from_list);
            listed.or_else(|_| node.parse_with("cpumap", CpuSet::from_mask))
        };
        let ids = dir.numbered("node").unwrap_or_default();
        ids.into_iter().map(|id| Self { id, cpus: cpus(id) }).collect()
    }
}

/// A file by which NCCL recognises a peer-memory module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PeerMemory {
    NvMem,
    NvMemNc,
    NvidiaPeermemClient,
    NvidiaPeermemModule,
}

impl PeerMemory {
    pub fn path(self) -> &'static str {
        match self {
            Self::NvMem => "/sys/kernel/mm/memory_peers/nv_mem/version",
            Self::NvMemNc => "/sys/kernel/mm/memory_peers/nv_mem_nc/version",
            Self::NvidiaPeermemClient => "/sys/kernel/mm/memory_peers/nvidia-peermem/version",
            Self::NvidiaPeermemModule => "/sys/module/nvidia_peermem/version",
        }
    }

    pub(crate) fn read_all(source: &Source) -> Fact<Vec<Self>> {
        let all =
            [Self::NvMem, Self::NvMemNc, Self::NvidiaPeermemClient, Self::NvidiaPeermemModule];
        let present: Vec<Self> =
            all.into_iter().filter(|marker| source.root().has(marker.path()) == Ok(true)).collect();
        // Every kernel has this directory, so a tree without it says nothing about modules.
        if present.is_empty() && source.dir("sys/module").is_err() {
            return Err(Unknown::NotRecorded);
        }
        Ok(present)
    }
}
