//! Turns the shared flags into what a command looks at: a node's files, a job and a release.

use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use fabdoctor_job::{Job, Settings, Version};
use fabdoctor_rules::list;
use fabdoctor_rules::nccl::{Model, Release};
use fabdoctor_topology::{Host, Node, Source};

use crate::cli::{JobArgs, NodeArgs};
use crate::{gpu_query, output};

const DEMO: &[u8] = include_bytes!("../fixtures/simulated/pcie-l40s-roce.tar.gz");

/// How much of the GPU driver a command needs. Starting CUDA takes seconds on a large node.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    None,
    Nvml,
    NvmlAndCuda,
}

pub fn open(args: &NodeArgs, driver: Driver) -> Result<Source> {
    Ok(match &args.from {
        Some(path) if path == Path::new("-") => {
            Source::from_reader("standard input", io::stdin().lock())?
        }
        Some(path) => Source::open(path)?,
        None if args.demo => {
            let mut source = Source::from_reader("the demo", DEMO)?;
            source.mark_demo();
            source
        }
        None => {
            let mut source = Source::live()?;
            Host::query_into(&mut source);
            if driver != Driver::None {
                gpu_query::ask(driver == Driver::NvmlAndCuda, args.gpu_timeout).add_to(&mut source);
            }
            source
        }
    })
}

pub fn job(args: &JobArgs, source: &Source) -> Result<Job> {
    let mut job = if source.is_live() { Job::of_this_process() } else { Job::stored_in(source) };
    if !source.is_live() {
        note_unused_variables();
    }
    args.variables.0.iter().for_each(|assignment| job.assign(assignment.clone()));
    Ok(job)
}

fn note_unused_variables() {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut own: Vec<String> = names.filter(|name| name.starts_with("NCCL_")).collect();
    own.sort();
    if !own.is_empty() {
        let own = list(own);
        output::tell(
            "note",
            &format!(
                "this shell sets {own}, which another node's job does not inherit; pass --env to apply it"
            ),
        );
    }
}

/// A job under one NCCL release.
pub struct Scenario {
    /// The job's own release, which may be one that the model does not list.
    pub version: Version,
    pub release: Release,
    pub settings: Settings,
    /// Why this release is the one modelled.
    pub why_release: String,
}

impl Scenario {
    pub fn new(source: &Source, job: &Job, asked: Option<Version>) -> Result<Self> {
        let (version, mut why_release) = match asked {
            Some(version) => (version, "from --nccl-version".to_owned()),
            None => (Release::newest().version, "the newest modelled".to_owned()),
        };
        let Some(release) = Release::of(version) else {
            bail!(
                "NCCL {version} ({why_release}) is older than the oldest that is modelled, {}",
                Release::oldest_version()
            );
        };
        if version > release.version {
            why_release +=
                &format!("; newer than the model, so taken to behave as {}", release.version);
        }
        let settings = job.settings(source, release.version, release.conf_rules());
        Ok(Self { version, release, settings, why_release })
    }

    /// For the commands that model one release only.
    pub fn only(source: &Source, job: &Job, args: &JobArgs) -> Result<Self> {
        if args.nccl_version.len() > 1 {
            bail!("only gdr compares releases: give --nccl-version once");
        }
        Self::new(source, job, args.nccl_version.first().copied())
    }

    pub fn model<'a>(&'a self, node: &'a Node) -> Model<'a> {
        Model::new(node, &self.settings, &self.release)
    }

    /// Reads the GID tables that a plan depends on: those of the devices that NCCL takes.
    pub fn read_gids(&self, source: &Source, node: &mut Node) {
        let taken = self.model(node).ports_taken();
        node.read_gids(source, |hca| taken.iter().any(|(name, _)| *name == hca.name));
    }
}
