//! `fswhy clean`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use super::status::say;
use crate::results::ByteString;
use crate::scratch::{Verdict, clean};

/// Remove what a killed run left
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy clean /mnt/projects --dry-run
  fswhy clean /mnt/projects")]
pub struct Args {
    /// The directory that the run was given
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove what other machines left; you vouch that their runs have ended
    #[arg(long)]
    other_hosts: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let verdicts = clean(&args.directory, args.dry_run, args.other_hosts)?;
    let mut status = ExitCode::SUCCESS;
    let mut text = if verdicts.is_empty() { "nothing to clean\n".into() } else { String::new() };
    for (path, verdict) in verdicts {
        let path = ByteString::from(path);
        match verdict {
            Verdict::Dead if args.dry_run => text += &format!("would remove {path}\n"),
            Verdict::Dead => text += &format!("removed {path}\n"),
            Verdict::InUse => text += &format!("kept {path}: a live run is using it\n"),
            Verdict::Foreign => text += &format!("kept {path}: it has no marker of fswhy's\n"),
            Verdict::Kept(reason) => {
                say(format_args!("kept {path}: {reason}"));
                status = ExitCode::FAILURE;
            }
        }
    }
    print(text.as_bytes()).map(|()| status)
}
