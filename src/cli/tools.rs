//! `fswhy bench tools`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;

use super::measuring::{RunFlags, conclude, with_progress};
use super::output::{OutputFlags, Screen};
use crate::jobs::tools::{self, Plan};
use crate::results::units::parse_positive_count;

const EXAMPLES: &str = "\
Examples:
  fswhy bench tools /mnt/mail
  fswhy bench tools /mnt/mail --files 543k --only rsync,tar --repeat 1
  fswhy bench tools /mnt/mail --only ls,rm --calls
  fswhy lab --fs ext4 -- fswhy bench tools {}        every run cold";

/// Everyday programs on a mail tree: the time of each, its top calls, and its time under boost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tree is made in a scratch directory here, and removed
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Messages in the tree
    #[arg(long, value_name = "N", default_value = "20k", value_parser = parse_positive_count)]
    files: u64,
    /// Run just these, by name or by program
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(tools::names()))]
    only: Vec<String>,
    /// Time each program this many times alone and under boost, and report the medians
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// Also print each program's table of calls: share, total, time per call and count
    #[arg(long)]
    calls: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let outputs = args.output.prepare()?;
    let Args { directory, files, only, repeat: repeats, calls, .. } = args;
    let job = |settings| tools::run(Plan { directory, files, repeats, only, calls }, settings);
    let mut document = with_progress(&outputs, args.run.settings(), job)?;
    conclude(&outputs, &mut document, Screen::Stdout)
}
