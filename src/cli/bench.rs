//! `fswhy bench`: the flags that all experiments share.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args as _, FromArgMatches, Subcommand};

use super::measuring::{RunFlags, conclude, with_progress};
use super::output::{OutputFlags, Screen};
use super::report::refuse_to_lose;
use super::{Policy, tools};
use crate::jobs::bench::{BenchPlan, bench};
use crate::measure::{Trial, Workload, cluster};
use crate::results::names;
use crate::results::units::parse_positive_duration;
use crate::workloads::{Any, Experiment};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Shared {
    /// A writable directory on the filesystem to measure
    #[arg(value_name = "DIR", required = true)]
    directory: Option<PathBuf>,
    /// Numbers of workers to try; under MPI, on each rank [default: 1; for dirops, up to the CPUs]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1024))]
    workers: Vec<u32>,
    /// Make the workers processes instead of threads
    #[arg(long)]
    processes: bool,
    /// End each phase after this long
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration)]
    duration: Option<Duration>,
    /// Stop making files or data after this long; slower workers then catch up, still timed
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration)]
    stonewall: Option<Duration>,
    /// Read the files of the worker N further on [default: 0; under MPI, on the next machine]
    #[arg(long, value_name = "N", alias = "neighbor")]
    neighbour: Option<u32>,
    /// Run everything this many times, and report the median
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=1000))]
    repeat: u64,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    output: OutputFlags,
}

/// Gives `fswhy bench` a subcommand for each registered experiment.
pub fn with_experiments(bench: clap::Command) -> clap::Command {
    let experiments = Experiment::augment_subcommands(bench);
    let with_shared = |experiment: clap::Command| {
        let about = experiment.get_about().cloned().unwrap_or_default();
        Shared::augment_args(experiment).about(about)
    };
    experiments
        .mut_subcommands(with_shared)
        .mut_subcommand(names::load::NAME, adapt_to_load)
        .subcommand(tools::Args::augment_args(clap::Command::new("tools")))
        .about("Run one experiment in depth")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .disable_help_subcommand(true)
}

fn adapt_to_load(load: clap::Command) -> clap::Command {
    let refused = |_: &str| Err::<u32, _>("a steady load has no use for it");
    load.mut_arg("directory", |it| it.required(false).required_unless_present("file"))
        .mut_arg("duration", |it| it.help("Keep up each load for this long [default: 5s]"))
        .mut_arg("stonewall", |it| {
            it.hide(true).value_parser(move |text: &str| refused(text).map(|_| Duration::ZERO))
        })
        .mut_arg("neighbour", |it| it.hide(true).value_parser(refused))
}

pub fn policy(matches: &clap::ArgMatches) -> Policy {
    let can_be_a_rank = matches!(matches.subcommand_name(), Some("meta" | "dirops" | "data"));
    Policy::Measures { can_be_a_rank }
}

pub fn run(matches: &clap::ArgMatches) -> Result<ExitCode> {
    let shared = match matches.subcommand() {
        Some(("tools", flags)) => return tools::run(tools::Args::from_arg_matches(flags)?),
        other => Shared::from_arg_matches(other.map_or(matches, |(_, flags)| flags))?,
    };
    let experiment = Experiment::from_arg_matches(matches)?;
    let trials = trials(&experiment, &shared)?;
    let directory = match experiment.sweep().file() {
        // The figures are of the filesystem that holds the file, whatever DIR is.
        Some(file) => {
            refuse_to_lose(&[file.into()], &shared.output)?;
            file.parent().unwrap_or(file).into()
        }
        None => shared.directory.unwrap_or_default(),
    };
    let outputs = shared.output.prepare()?;
    let Shared { repeat, neighbour, .. } = shared;
    let plan = BenchPlan { directory, trials, repeat, neighbour };
    let mut document =
        with_progress(&outputs, shared.run.settings(), |settings| bench(plan, settings))?;
    conclude(&outputs, &mut document, Screen::Stdout)
}

fn trials(experiment: &Experiment, shared: &Shared) -> Result<Vec<Trial<Any>>> {
    let sweep = experiment.sweep();
    let counts = match &shared.workers[..] {
        // Ranks may differ in their CPUs, and must not in their plans.
        [] if cluster::size() > 1 => vec![1],
        [] => sweep.usual_workers(),
        given => given.to_vec(),
    };
    let mut trials = Vec::new();
    for workload in sweep.workloads()? {
        trials.extend(counts.iter().map(|&workers| Trial {
            workers,
            processes: shared.processes || (workers > 1 && workload.has_helpers()),
            duration: shared.duration.or(sweep.usual_duration()),
            stonewall: shared.stonewall,
            ..Trial::of(workload.clone())
        }));
    }
    Ok(trials)
}
