use anyhow::{Result, anyhow, bail};
use fabdoctor_job::{Assignment, Origin, Value};
use fabdoctor_rules::nccl::{NoGpu, Plan, Remedy};
use fabdoctor_rules::{Finding, count, judge_plan};
use fabdoctor_topology::{BusId, Node};
use itertools::Itertools;

use crate::cli::{self, Format, GateArgs, JobArgs, NodeArgs, OutputArgs};
use crate::output::{Destination, Existing};
use crate::status::Status;
use crate::subject::{self, Driver, Scenario};
use crate::{json, table};

const LEVEL: &str = "NCCL_NET_GDR_LEVEL";
const MAX_COMPARED: usize = 64;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fabdoctor gdr
  fabdoctor gdr --level PIX --level SYS
  fabdoctor gdr --nccl-version 2.21 --nccl-version 2.27 --from gpu07.tar.gz")]
pub struct Args {
    /// What if NCCL_NET_GDR_LEVEL were this? Repeat it to compare
    #[arg(long, allow_hyphen_values = true)]
    level: Vec<String>,
    /// Show every GPU with every net, not only the nets that it picks
    #[arg(long, visible_alias = "all")]
    pairs: bool,
    /// Fail unless every GPU has GPUDirect RDMA both ways
    #[arg(long)]
    require_gdr: bool,
    #[command(flatten)]
    node: NodeArgs,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    gate: GateArgs,
}

/// The prediction for one release and one level.
pub struct Answer {
    pub scenario: Scenario,
    /// The `--level` that was typed.
    pub asked_level: Option<String>,
    /// Whether that is not what the job itself would have.
    pub what_if: bool,
    pub plan: Plan,
    pub remedies: Vec<(BusId, Remedy)>,
    pub findings: Vec<Finding>,
}

pub fn run(args: &Args) -> Result<Status> {
    let destination = Destination::new(
        args.output.output.as_deref(),
        Existing::Replace,
        cli::inputs(&args.node, &args.job),
    )?;
    let source = subject::open(&args.node, Driver::NvmlAndCuda)?;
    let job = subject::job(&args.node, &args.job, &source)?;
    let mut node = Node::read(&source);
    node.read_interfaces(&source);

    let variants = or_default(&args.job.nccl_version)
        .into_iter()
        .cartesian_product(or_default(&args.level))
        .collect_vec();
    if variants.len() > MAX_COMPARED {
        bail!("at most {MAX_COMPARED} combinations of level and release can be compared");
    }
    let mut answers = Vec::new();
    for (version, level) in variants {
        let scenario = Scenario::new(&source, &job, version)?;
        scenario.read_gids(&source, &mut node);
        answers.push(
            answer(&node, scenario, level).map_err(|why| no_gpu(&node, why, source.is_live()))?,
        );
    }
    match args.output.format() {
        Format::Json => destination.json(&json::gdr::document(&source, &answers))?,
        Format::Table => {
            destination.text(&table::gdr::render(&source, &node, &answers, args.pairs))?
        }
    }

    let first = &answers[0];
    let plugin_decides = first.plan.plugin.as_ref().is_some_and(|plugin| plugin.takes_over);
    Ok(match args.require_gdr {
        true if plugin_decides && first.plan.failure.is_none() => Status::NoVerdict,
        true if !first.plan.has_gdr_everywhere() => Status::Failed,
        _ => args.gate.fail_on.status(&first.findings),
    })
}

/// The values that were given, or one `None` for "the job's own".
fn or_default<T: Clone>(given: &[T]) -> Vec<Option<T>> {
    if given.is_empty() { vec![None] } else { given.iter().cloned().map(Some).collect() }
}

fn answer(
    node: &Node,
    mut scenario: Scenario,
    asked_level: Option<String>,
) -> Result<Answer, NoGpu> {
    let mut plan = scenario.model(node).predict()?;
    let own_level = plan.level;
    if let Some(level) = &asked_level {
        let flag =
            Assignment::new(LEVEL, Value::Text(level.clone()), Origin::Flag("--level".into()));
        scenario.settings = scenario.settings.with(flag);
        plan = scenario.model(node).predict()?;
    }
    let model = scenario.model(node);
    let (remedies, findings) = (model.remedies(&plan), judge_plan(model, &plan));
    Ok(Answer { what_if: plan.level != own_level, scenario, asked_level, plan, remedies, findings })
}

fn no_gpu(node: &Node, why: NoGpu, is_live: bool) -> anyhow::Error {
    let place = if is_live { "this machine" } else { "that node" };
    let hint = "read a GPU node's capture with --from FILE, or try --demo";
    match why {
        NoGpu::OnlyAmd => {
            anyhow!("{place} has only AMD GPUs, which `fabdoctor topo` lists; RCCL is not modelled")
        }
        NoGpu::NoneInNvml(found) => {
            anyhow!("NVML lists none of the {} on the bus of {place}; {hint}", count(found, "GPU"))
        }
        NoGpu::NoneVisible(list) => {
            anyhow!(
                "CUDA_VISIBLE_DEVICES={list} leaves the job none of {}",
                count(node.gpus.len(), "GPU")
            )
        }
        _ if why == NoGpu::NoneFound && node.described_by.is_some() => {
            anyhow!(
                "that topology file marks no device as a GPU; use it on its node, with --env NCCL_TOPO_FILE=FILE"
            )
        }
        NoGpu::Mig => anyhow!("CUDA_VISIBLE_DEVICES names a MIG instance, which is not modelled"),
        _ => anyhow!("no NVIDIA GPU on {place}; {hint}"),
    }
}
