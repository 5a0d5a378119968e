//! `fswhy [check] DIR [OTHER]`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::compare::{GateFlags, exit_status};
use super::measuring::{RunFlags, conclude, with_progress};
use super::output::{OutputFlags, Screen, print};
use super::status::FailOn;
use crate::compare::compare_paired;
use crate::host::mounts;
use crate::jobs::check::{Program, check_all, limits, read_only};
use crate::jobs::lab::try_options;
use crate::jobs::session::Settings;
use crate::results::units::{self, parse_positive_duration};
use crate::results::{Document, Status, Target, printable, refuse};
use crate::workloads::existing;

/// The main job: a check-up within a time budget, findings first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy /mnt/projects
  fswhy /mnt/projects --budget 2m --html report.html
  fswhy check --read-only /mnt/data    from the files there, writing nothing
  fswhy check --for etcd /var/lib      whether the disk is fit for etcd
  fswhy check /mnt/old /mnt/new        the two interleaved, and compared")]
pub struct Args {
    /// A directory on the filesystem to examine
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// A second one, to compare with the first
    #[arg(value_name = "OTHER")]
    other: Option<PathBuf>,
    /// The most time to take, cleaning up included
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "30s")]
    budget: Duration,
    /// Rounds, as far as the budget allows [default: 3; with two directories, 6]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    repeat: Option<u64>,
    /// Run only this program's own pattern, and answer in its terms
    #[arg(long = "for", value_name = "PROGRAM", ignore_case = true,
          conflicts_with_all = ["read_only", "try_mount_options"])]
    program: Option<Program>,
    /// Measure on the files already there, and write nothing; the default where we may not write
    #[arg(long)]
    read_only: bool,
    /// As root: afterwards, try the mount options that findings advise, on a private second mount
    #[arg(long, conflicts_with = "dry_run")]
    try_mount_options: bool,
    /// Show the caps on time, bytes and files, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.try_mount_options {
        try_options::require_root()?;
    }
    let outputs = args.output.prepare()?;
    let repeat = args.repeat.unwrap_or(if args.other.is_some() { 6 } else { 3 });
    let directories: Vec<_> = [args.directory].into_iter().chain(args.other).collect();
    if args.dry_run {
        if outputs.has_any() {
            refuse!(
                "--dry-run measures nothing, so it has no result to save; leave out the output flags"
            );
        }
        return show_limits(&directories, args.budget, repeat, args.program, args.read_only);
    }
    let job = |settings| check_all(directories, args.budget, repeat, args.program, settings);
    let settings = Settings { is_read_only: args.read_only, ..args.run.settings() };
    let mut document = with_progress(&outputs, settings, job)?;
    compare_targets(&mut document, args.gate.fail_over);
    if args.try_mount_options {
        try_options::prove(&mut document, &|step| {
            if !outputs.quiet() {
                super::status::say(step);
            }
        });
    }
    let status = conclude(&outputs, &mut document, Screen::Stdout)?;
    let status = match &document.comparison {
        Some(comparison) if status == ExitCode::SUCCESS => exit_status(comparison),
        _ => status,
    };
    Ok(args.fail_on.judge(&document, status))
}

fn compare_targets(document: &mut Document, fail_over: f64) {
    let ([first, second], Status::Complete) = (&document.targets[..], document.status) else {
        return;
    };
    let of = |target: &Target| {
        document.measurements.iter().filter(|it| it.target == *target).cloned().collect::<Vec<_>>()
    };
    let names = [first, second].map(|it| it.label.clone().map_or(it.path.clone(), Into::into));
    let (comparison, warnings) = compare_paired(names, [&of(first), &of(second)], fail_over);
    document.comparison = Some(comparison);
    document.warnings.extend(warnings);
}

fn show_limits(
    directories: &[PathBuf],
    budget: Duration,
    repeat: u64,
    program: Option<Program>,
    is_read_only: bool,
) -> Result<ExitCode> {
    let targets = directories.iter().map(|it| mounts::describe(it)).collect::<Result<Vec<_>>>()?;
    let is_read_only = is_read_only
        || program.is_none() && targets.iter().any(|it| read_only::refusal(it).is_some());
    let (limits, bytes) =
        (limits(budget, repeat, program), |count: u64| units::bytes(count as f64));
    let (place, caps) = if is_read_only {
        targets.iter().try_for_each(read_only::require_files)?;
        let caps =
            format!("read at most   {}\n  write nothing", bytes(existing::most_read(repeat)));
        ("read-only, on the files already there", caps)
    } else {
        let caps = format!(
            "write at most  {}\n  hold at most   {} and {} files at one time",
            bytes(limits.written_bytes),
            bytes(limits.held_bytes),
            units::count(limits.held_files),
        );
        ("in a scratch directory, which it removes", caps)
    };
    let mut text = String::new();
    for target in &targets {
        text += &format!(
            "{} ({}): {place}, a check-up would\n  take at most   {}\n  {caps}\n",
            target.path,
            printable(&target.fs_type),
            units::seconds(limits.seconds),
        );
    }
    print(text.as_bytes()).map(|()| ExitCode::SUCCESS)
}
