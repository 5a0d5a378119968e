//! `fswhy boost`.

mod lists;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use self::lists::ListFlags;
use super::output::{OutputFlags, Screen};
use super::status::say;
use crate::jobs::boost::{self, Plan};
use crate::prefetch::{Intercept, Keep, Options};
use crate::report::sections;
use crate::results::{refuse, units};

const MOST_JOBS: u64 = 500;
const LONGEST_LEAD: u64 = 1_000_000;

const EXAMPLES: &str = "\
Examples:
  fswhy boost /mnt/nfs -- du -sh /mnt/nfs/projects
  fswhy boost . -- find . -user alice
  fswhy boost /mnt/mail -- rsync -a /mnt/mail/ /backup/mail/
  fswhy boost --data /mnt/mail -- tar -cf /backup/mail.tar /mnt/mail
  fswhy boost --open-ahead /mnt/nfs -- grep -r TODO /mnt/nfs/src
  fswhy boost --open-ahead --files-from epoch.txt /mnt/set -- ./train.py
  fswhy boost --open-ahead --record r --replay r /mnt/env -- ./start.py
  fswhy boost --ignore-atime /mnt/nfs -- ./index.py /mnt/nfs";

/// Run an unmodified command with directories and attributes fetched just ahead of it
///
/// Without --open-ahead the command is only watched: its output, exit status and signals stay its own. Fetching backs
/// off where it does not help, and stops with the command.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "fswhy boost [OPTIONS] <DIR> -- <CMD>...")]
#[command(group = clap::ArgGroup::new("reads").multiple(true))]
pub struct Args {
    /// Fetch only under this directory, and only on its mount
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The command and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
    /// Also read ahead small files, as for a full tar, and large ones that the command maps
    #[arg(long, group = "reads")]
    data: bool,
    /// The largest file that --data reads [default: 256k]
    #[arg(long, value_name = "SIZE", requires = "reads", value_parser = units::parse_positive_size)]
    data_limit: Option<u64>,
    /// Open and read files ahead, and hand them to the command when it asks; implies --data
    ///
    /// This saves the round trip of each open on NFS, SMB and FUSE. The command may miss a change
    /// that another machine made up to one second before its open. Unless you are root, setuid
    /// programs such as sudo fail inside it. A signal whose handler lacks SA_RESTART can make an
    /// open fail with EINTR. Needs Linux 5.19.
    #[arg(long, group = "reads")]
    open_ahead: bool,
    /// The most calls in flight; fewer are used if the filesystem gains nothing from more
    #[arg(long, short, value_name = "N", default_value_t = Options::USUAL.jobs as u64)]
    #[arg(value_parser = units::parse_positive_count)]
    jobs: u64,
    /// The most entries to be ahead of the command
    #[arg(long, value_name = "N", default_value_t = Options::USUAL.lead as u64)]
    #[arg(value_parser = units::parse_positive_count)]
    lead: u64,
    /// Fetch ahead even where that changes access times which the command might read
    ///
    /// Without it, network and FUSE mounts and other users' directories are fetched only for
    /// programs known not to read those times, such as du, ls, find, rsync, tar, cp, grep and git.
    #[arg(long)]
    ignore_atime: bool,
    #[command(flatten)]
    lists: ListFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.jobs > MOST_JOBS {
        refuse!("--jobs {} is too many; the most is {MOST_JOBS}", args.jobs);
    }
    if args.lead > LONGEST_LEAD {
        refuse!("--lead {} is too far; the most is {}", args.lead, units::count(LONGEST_LEAD));
    }
    let outputs = args.output.prepare()?;
    if outputs.takes_stdout() {
        refuse!("standard output belongs to the command; give the result a file of its own");
    }
    let (lists, record_file) = args.lists.prepare(&outputs)?;
    let data = (args.data || args.open_ahead || lists.source.is_some())
        .then(|| args.data_limit.unwrap_or(Options::SMALL_FILE_BYTES));
    let keep = if args.ignore_atime { Keep::Nothing } else { Keep::All };
    let intercept = Intercept { open_ahead: args.open_ahead, ..Intercept::NOTHING };
    let (jobs, lead) = (args.jobs as usize, args.lead as usize);
    let options = Options { jobs, lead, data, keep, intercept, ..Options::USUAL };
    let tell = |warning: &str| {
        if !outputs.quiet() {
            say(warning);
        }
    };
    let plan = Plan { directory: args.directory, command: args.command, options };
    let (mut document, record) = boost::run(&plan, lists, tell)?;
    if !outputs.quiet() {
        sections::boost::line(&document).into_iter().for_each(say);
    }
    let exit_code = document.boost.as_ref().map_or(1, |boost| boost.exit_code);
    let saved = record_file.map_or(Ok(()), |file| lists::save(&file, record, exit_code));
    outputs.deliver(&mut document, Screen::None).and(saved)?;
    Ok(exit_code.into())
}
