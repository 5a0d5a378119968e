//! `fswhy scan`.

mod filters;
mod moment;
pub mod watch;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::filters::FilterFlags;
use super::output::{self, OutputFlags, Outputs, Screen, Sink};
use super::status;
use crate::jobs::scan::format::{Column, Format, LONG, Style};
use crate::jobs::scan::groups::{By, Grouping};
use crate::jobs::scan::sorter::SortKey;
use crate::jobs::scan::{Plan, Scanner};
use crate::results::{ByteString, Document, refuse, units};
use crate::sys::signals;
use crate::walk;

const EXAMPLES: &str = "\
Examples:
  fswhy scan /mnt/projects --summary              totals, like du
  fswhy scan /home --summary --max-depth 1        the largest directories
  fswhy scan /home --by user,age                  who holds the space, and since when
  fswhy scan /home --ncdu - | ncdu -f -           browse it
  fswhy scan /mnt/mail --long --sort              like ls -lR
  fswhy scan . --type f --user ann --older 1year  like find
  fswhy scan . --fields size,path --sort=size | head
  fswhy scan . --name '*.log' -0 | xargs -0 gzip";

const LIST_FLAGS: [&str; 5] = ["long", "fields", "json_lines", "null", "sort"];

/// List a tree with its attributes, many requests at a time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to start
    #[arg(value_name = "DIR", default_value = ".")]
    roots: Vec<PathBuf>,
    /// Print totals like du's in place of the entries
    #[arg(long, short, conflicts_with_all = LIST_FLAGS)]
    summary: bool,
    /// Print the totals of each user, group, age or extension
    #[arg(long, value_name = "KEY", value_delimiter = ',', ignore_case = true, conflicts_with_all = LIST_FLAGS)]
    by: Vec<By>,
    /// Save the tree for `ncdu -f FILE`, and print the totals; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = LIST_FLAGS)]
    #[arg(conflicts_with = "redact")]
    ncdu: Option<PathBuf>,
    /// Print mode, links, owner, size and time before each path
    #[arg(long, short, conflicts_with = "fields")]
    long: bool,
    /// Print these, separated by tabs; only they are fetched
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    fields: Vec<Column>,
    /// Print one JSON object for each entry, with --fields or else those of --long
    #[arg(long, conflicts_with = "null")]
    json_lines: bool,
    /// End each entry with a NUL instead of a newline
    #[arg(long, short = '0', alias = "print0")]
    null: bool,
    /// Sort by path, or by KEY; nothing prints until the walk has ended
    #[arg(long, value_name = "KEY", num_args = 0..=1, require_equals = true, default_missing_value = "path", ignore_case = true)]
    sort: Option<SortKey>,
    /// Enter no other filesystem
    #[arg(long, short = 'x')]
    one_file_system: bool,
    /// List at most this many levels below DIR; with --summary, total each directory down to there
    #[arg(long, short = 'd', value_name = "N")]
    max_depth: Option<usize>,
    /// Accept cached attributes, however stale, without asking a server
    #[arg(long)]
    cached: bool,
    /// Keep this many requests in flight [default: adapts, from 1 to 256]
    #[arg(long, short, value_name = "N", value_parser = parse_jobs)]
    jobs: Option<usize>,
    /// Do not count an entry that is deleted during the scan as an error
    #[arg(long)]
    ignore_vanished: bool,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn parse_jobs(text: &str) -> Result<usize, String> {
    match units::parse_positive_count(text)? {
        jobs if jobs <= walk::MOST_JOBS as u64 => Ok(jobs as usize),
        _ => Err(format!("more than the limit of {}", units::count(walk::MOST_JOBS as u64))),
    }
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.summary |= !args.by.is_empty() || args.ncdu.is_some();
    let outputs = args.output.prepare()?;
    let export = args.export(&outputs)?;
    let has_screen = args.summary && export != Some(Sink::Stdout);
    let screen = if has_screen { Screen::Stdout } else { Screen::None };
    let plan = args.plan(&outputs)?;
    let (has_document, lists) = (plan.totals, plan.format.is_some());
    walk::make_room_for_descriptors();
    // Unbuffered: the standard library would search each block for its last newline.
    let stdout = io::stdout().as_fd().try_clone_to_owned().context("cannot use standard output")?;
    let scanner = Arc::new(Scanner::new(plan, Box::new(File::from(stdout)), watch::complain));
    if has_document {
        let (shared, progress) = (Arc::clone(&scanner), || scanner.entries_so_far());
        watch::watch(move || shared.run(), (!lists && !outputs.quiet()).then_some(&progress))?;
    } else {
        // With nothing to save, a signal may end us at once, as it does find.
        scanner.run()?;
    }
    let status = deliver(&outputs, scanner.document(), screen);
    // Nothing in the file could say that the scan was cut short.
    if let Some(sink) = export.filter(|_| signals::received().is_none()) {
        let text = scanner.take_export().context("nothing was scanned, so --ncdu saves nothing")?;
        sink.write_bytes(output::Format::Ncdu, text)?;
    }
    status
}

/// Delivers a document whose warnings have already been said.
pub fn deliver(outputs: &Outputs, mut document: Document, screen: Screen) -> Result<ExitCode> {
    let screen = if outputs.takes_stdout() { Screen::None } else { screen };
    outputs.deliver(&mut document, screen)?;
    Ok(status::of_document(&document))
}

impl Args {
    fn export(&self, outputs: &Outputs) -> Result<Option<Sink>> {
        let Some(file) = &self.ncdu else { return Ok(None) };
        let [root] = &self.roots[..] else { refuse!("an ncdu file holds one tree; give one DIR") };
        if root.symlink_metadata().is_ok_and(|it| !it.is_dir()) {
            let (leads_to_one, root) = (root.is_dir(), ByteString::from(root));
            let advice = if leads_to_one { format!("write {root}/") } else { "give one".into() };
            refuse!("--ncdu needs a directory, and {root} is none; {advice}");
        }
        outputs.reserve(output::Format::Ncdu, file).map(Some)
    }

    fn plan(self, outputs: &Outputs) -> Result<Plan> {
        let format = self.format(outputs)?;
        let is_key = |root: &&PathBuf| {
            root.to_str().is_some_and(|word| SortKey::from_str(word, true).is_ok())
        };
        if let Some(key) =
            self.roots.iter().filter(is_key).find(|root| self.sort.is_some() && !root.exists())
        {
            refuse!("{0} does not exist; to sort by it, write --sort={0}", key.display());
        }
        let totals = self.summary || outputs.has_any();
        // The depth means what it does to find for a list, and to du for totals alone.
        let (max_depth, row_depth) = if totals && format.is_none() {
            (None, self.max_depth)
        } else {
            (self.max_depth, None)
        };
        if self.filters.min_depth.zip(max_depth).is_some_and(|(least, most)| least > most) {
            refuse!("--min-depth is above --max-depth, so nothing could match; swap them");
        }
        let excluded = self.filters.exclude.iter().map(PathBuf::from).collect();
        let filter = self.filters.filter(self.by.contains(&By::Age))?;
        Ok(Plan {
            totals,
            excluded,
            roots: self.roots,
            grouping: Grouping::new(self.by, filter.time),
            exports: self.ncdu.is_some(),
            filter,
            format,
            sort: self.sort,
            jobs: self.jobs,
            cached: self.cached,
            one_file_system: self.one_file_system,
            max_depth,
            row_depth,
            ignore_vanished: self.ignore_vanished,
        })
    }

    fn format(&self, outputs: &Outputs) -> Result<Option<Format>> {
        let is_shaped = self.long
            || self.json_lines
            || self.null
            || self.sort.is_some()
            || !self.fields.is_empty();
        if outputs.takes_stdout() && is_shaped {
            refuse!(
                "the entries and the totals cannot share standard output; save the totals in a file"
            );
        }
        if self.summary || outputs.quiet() || outputs.takes_stdout() {
            return Ok(None);
        }
        if self.output.redact {
            refuse!("--redact cannot hide the paths in a list of paths; add --summary");
        }
        let style = match (self.json_lines, self.long) {
            (true, _) => Style::Json,
            (_, true) => Style::Long,
            _ => Style::Plain,
        };
        let columns = match &self.fields[..] {
            [] if style == Style::Plain => &[Column::Path][..],
            [] => &LONG,
            chosen => chosen,
        };
        let terminator = if self.null { 0 } else { b'\n' };
        Ok(Some(Format::new(style, columns, terminator, io::stdout().is_terminal())))
    }
}
