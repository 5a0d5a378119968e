//! `fswhy inspect`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::output::{OutputFlags, Screen};
use super::scan::{self, watch};
use crate::jobs::inspect::{Inspector, Plan};
use crate::results::units;
use crate::walk;

const EXAMPLES: &str = "\
Examples:
  fswhy inspect /var/spool               large, fragmented and bloated directories
  fswhy inspect /var/spool/mail --calls  one directory's listing, call by call
  fswhy inspect /home --top 50 --csv directories.csv";

/// Find the large, fragmented and bloated directories in a tree; only reads
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The top of the tree
    #[arg(value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Show this many directories in each table
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    top: u16,
    /// Look at DIR alone, and show each call of its listing
    #[arg(long)]
    calls: bool,
    /// Ask for this much in each timed call; 32k is what most programs do
    #[arg(long, value_name = "SIZE", default_value = "32k", value_parser = parse_buffer)]
    buffer: usize,
    /// Enter other mounts too
    #[arg(long)]
    cross_mounts: bool,
    /// Keep this many requests in flight [default: adapts, from 1 to 256]
    #[arg(long, short, value_name = "N", value_parser = scan::parse_jobs)]
    jobs: Option<usize>,
    #[command(flatten)]
    output: OutputFlags,
}

fn parse_buffer(text: &str) -> Result<usize, String> {
    match units::parse_size(text)? {
        bytes @ 1024..=0x400_0000 => Ok(bytes as usize),
        _ => Err("must be from 1k to 64M".into()),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outputs = args.output.prepare()?;
    let plan = Plan {
        root: args.root,
        top: args.top.into(),
        calls: args.calls,
        buffer_bytes: args.buffer,
        cross_mounts: args.cross_mounts,
        jobs: args.jobs,
    };
    walk::make_room_for_descriptors();
    let inspector = Arc::new(Inspector::new(plan, watch::complain));
    let (shared, progress) = (Arc::clone(&inspector), || inspector.entries_so_far());
    watch::watch(move || shared.run(), (!outputs.quiet()).then_some(&progress))?;
    scan::deliver(&outputs, inspector.document(), Screen::Stdout)
}
