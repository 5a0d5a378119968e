//! Flags to plan, progress, output files and exit status.

mod boost;
mod compare;
mod compat;
mod explain;
mod inspect;
mod lab;
mod output;
mod profile;
mod report;
mod scan;
mod status;
mod tools;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Why is this filesystem slow?
#[derive(Parser)]
#[command(name = "fswhy", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one experiment in depth
    #[command(subcommand)]
    Bench(Bench),
    Inspect(inspect::Args),
    Profile(profile::Args),
    Scan(scan::Args),
    Boost(boost::Args),
    Lab(lab::Args),
    Report(report::Args),
    Compare(compare::Args),
    Explain(explain::Args),
}

#[derive(Subcommand)]
enum Bench {
    Tools(tools::Args),
}

/// Runs the `fswhy` command.
pub fn main() -> ExitCode {
    let wraps_a_command = std::env::args_os()
        .nth(1)
        .is_some_and(|word| ["profile", "boost", "lab"].iter().any(|name| word == *name));
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => return status::of_parse_error(&error),
    };
    let outcome = match command {
        Command::Bench(Bench::Tools(args)) => tools::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Boost(args) => boost::run(args),
        Command::Lab(args) => lab::run(args),
        Command::Report(args) => report::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Explain(args) => explain::run(args),
    };
    outcome.unwrap_or_else(|error| status::of_error(&error, wraps_a_command))
}
