//! The `fabdoctor` command: arguments in, one report and an exit status out.

mod cli;
mod commands;
mod gpu_query;
mod json;
mod nccl_xml;
mod output;
mod status;
mod subject;
mod table;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};
use status::Status;

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Topo(args) => commands::topo::run(&args),
        Command::Gdr(args) => commands::gdr::run(&args),
        Command::Gids(args) => commands::gids::run(&args),
        Command::Env(args) => commands::env::run(&args),
        Command::Capture(args) => commands::capture::run(&args),
        Command::GpuQuery { cuda } => gpu_query::answer(cuda),
    };
    let status = outcome.unwrap_or_else(|error| {
        output::tell("error", &format!("{error:#}"));
        Status::NoVerdict
    });
    ExitCode::from(status as u8)
}
