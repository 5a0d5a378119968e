//! Flags to plan, progress, output files and exit status.

mod bench;
mod boost;
mod check;
mod clean;
mod compare;
mod compat;
mod explain;
mod helpers;
mod inspect;
mod lab;
mod manual;
mod measuring;
mod output;
mod profile;
mod ranks;
mod report;
mod scan;
mod status;
mod supervisor;
mod tools;
mod top;
mod watch;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args as _, FromArgMatches, Subcommand};

use crate::sys::{group_signals, helper, signals};

const EXAMPLES: &str = "Examples:
  fswhy /mnt/projects                      what is slow here, and why
  fswhy profile -- git status              where a command's time goes
  fswhy boost ~/Mail -- du -s ~/Mail       the same command, with metadata fetched ahead
  fswhy lab --over . --latency 1ms -- make -C {}      your own work on a slow mount

A command name wins over a directory of that name; ./scan is the directory.";

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Watch(watch::Args),
    Bench,
    Inspect(inspect::Args),
    Profile(profile::Args),
    Top(top::Args),
    Scan(scan::Args),
    Boost(boost::Args),
    Lab(lab::Args),
    Report(report::Args),
    Compare(compare::Args),
    Explain(explain::Args),
    Clean(clean::Args),
    /// The flags and table of the original Bonnie
    #[command(name = "bonnie")]
    OriginalBonnie(compat::original_bonnie::Args),
    /// The flags, work and output of bonnie++
    #[command(name = "bonnie++")]
    Bonnie,
    /// The flags, work and output of mdtest
    Mdtest,
    Completions(manual::Completions),
    Man(manual::Man),
    /// Print the JSON Schema of the result document
    #[command(after_help = "Examples:\n  fswhy schema > result.schema.json")]
    Schema,
}

/// What a command needs of the process that it runs in.
#[derive(Clone, Copy)]
enum Policy {
    Plain,
    /// It runs under the [`supervisor`], or as an MPI rank if a launcher started it.
    Measures {
        can_be_a_rank: bool,
    },
    /// It passes on another command's exit status, and so fails with 125 to 127 itself.
    Wraps {
        starts_a_command: bool,
    },
}

/// A parsed command line, ready to run.
type Parsed = (Policy, Box<dyn FnOnce() -> Result<ExitCode>>);

impl Command {
    /// `flags` are the command's own. `unparsed` are for a tool with a grammar of its own.
    fn prepare(self, flags: clap::ArgMatches, unparsed: Vec<OsString>) -> Parsed {
        fn job<A: 'static>(policy: Policy, run: fn(A) -> Result<ExitCode>, args: A) -> Parsed {
            (policy, Box::new(move || run(args)))
        }
        use Policy::{Measures, Plain, Wraps};
        match self {
            Self::Check(args) => job(Measures { can_be_a_rank: false }, check::run, args),
            Self::Watch(args) => job(watch::POLICY, watch::run, args),
            Self::Bench => job(bench::policy(&flags), |flags| bench::run(&flags), flags),
            Self::Inspect(args) => job(Plain, inspect::run, args),
            Self::Profile(args) => job(profile::policy(&args), profile::run, args),
            Self::Top(args) => job(Plain, top::run, args),
            Self::Scan(args) => job(Plain, scan::run, args),
            Self::Boost(args) => job(Wraps { starts_a_command: true }, boost::run, args),
            Self::Lab(args) => job(lab::policy(&args), lab::run, args),
            Self::Report(args) => job(Plain, report::run, args),
            Self::Compare(args) => job(Plain, compare::run, args),
            Self::Explain(args) => job(Plain, explain::run, args),
            Self::Clean(args) => job(Plain, clean::run, args),
            Self::OriginalBonnie(args) => {
                job(Measures { can_be_a_rank: false }, compat::original_bonnie::run, args)
            }
            Self::Bonnie => job(Measures { can_be_a_rank: false }, compat::bonnie, unparsed),
            Self::Mdtest => job(Measures { can_be_a_rank: true }, compat::mdtest, unparsed),
            Self::Completions(args) => job(Plain, manual::completions, args),
            Self::Man(args) => job(Plain, manual::man, args),
            Self::Schema => job(Plain, |()| manual::schema(), ()),
        }
    }
}

fn bare_command() -> clap::Command {
    clap::Command::new("fswhy").version(env!("CARGO_PKG_VERSION")).max_term_width(100)
}

fn command() -> clap::Command {
    Command::augment_subcommands(bare_command())
        .mut_subcommand("bench", bench::with_experiments)
        .mut_subcommands(compat::with_their_flags)
        .about("Why is this filesystem slow? Measure it, explain it, prove the fix.")
        .override_usage("fswhy DIR [OPTIONS]\n       fswhy COMMAND [OPTIONS]")
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// `scan` and `boost` race plain programs, and describing every command would double their start.
fn command_starting_with(word: &OsString) -> Option<clap::Command> {
    let only = match word.to_str()? {
        "scan" => scan::Args::augment_args(clap::Command::new("scan")),
        "boost" => boost::Args::augment_args(clap::Command::new("boost")),
        _ => return None,
    };
    Some(bare_command().subcommand(only))
}

/// Runs the `fswhy` command.
pub fn main() -> ExitCode {
    signals::keep_child_statuses();
    let status = match helper::own_role() {
        None => run(std::env::args_os().collect(), false),
        Some((role, parent)) if role == supervisor::ROLE => {
            drop(parent);
            supervisor::stop_when_it_does();
            let status = run(helper::command_line(), true);
            supervisor::release_streams();
            status
        }
        Some((role, parent)) => {
            helpers::serve(&role, parent).unwrap_or_else(|error| status::of_error(&error, false))
        }
    };
    if status == ExitCode::from(128 + libc::SIGINT as u8) {
        signals::die_if_ctrl_c_was_typed();
    }
    status
}

fn run(words: Vec<OsString>, is_supervised: bool) -> ExitCode {
    let (policy, job) = match parse(words) {
        Ok(parsed) => parsed,
        Err(error) if ranks::should_explain() => return status::of_parse_error(&error),
        Err(error) => return ExitCode::from(error.exit_code() as u8),
    };
    let outcome = match policy {
        Policy::Measures { can_be_a_rank } if ranks::is_launched() => {
            Ok(ranks::run_as_rank(can_be_a_rank, job))
        }
        Policy::Measures { .. } if !is_supervised => supervisor::run_in_helper(),
        Policy::Wraps { starts_a_command: true } => {
            group_signals::start_sentinel();
            job()
        }
        _ => job(),
    };
    outcome.unwrap_or_else(|error| status::of_error(&error, matches!(policy, Policy::Wraps { .. })))
}

fn parse(words: Vec<OsString>) -> Result<Parsed, clap::Error> {
    let root = words::named_command(&words).and_then(command_starting_with).unwrap_or_else(command);
    let mut words = words::with_command_first(words, &root)?;
    let has_own_grammar = words.get(1).is_some_and(|word| word == "bonnie++" || word == "mdtest");
    let unparsed = if has_own_grammar { words.split_off(2) } else { Vec::new() };
    let mut matches = root.try_get_matches_from(words)?;
    let command = Command::from_arg_matches(&matches)?;
    let (_, flags) = matches.remove_subcommand().unwrap_or_default();
    Ok(command.prepare(flags, unparsed))
}
