//! The flags and table of the original Bonnie, from the phases of `fswhy bench data`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::name_as_imported;
use crate::diagnose::diagnose;
use crate::import::original_bonnie::{COMMAND, PHASES, SEEKERS, params};
use crate::jobs::session::{Settings, run_session};
use crate::measure::Trial;
use crate::results::names::{Param, data};
use crate::results::units::parse_positive_size;
use crate::results::{Document, Measurement, Status, printable};
use crate::workloads::Any;
use crate::workloads::data::{Data, DataPhase};

const CHUNK: u64 = 16 * 1024;
const SEEKS: u64 = 4000;

const HEADER: &str = concat!(
    "              -------Sequential Output-------- ---Sequential Input-- --Random--\n",
    "              -Per Char- --Block--- -Rewrite-- -Per Char- --Block--- --Seeks---\n",
    "Machine    MB K/sec %CPU K/sec %CPU K/sec %CPU K/sec %CPU K/sec %CPU  /sec %CPU\n",
);

/// The flags and table of the original Bonnie
#[derive(clap::Args, Clone)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  fswhy bonnie -d /mnt/data -s 1000 -m filer
  fswhy bonnie -d /mnt/data --json bonnie.json"
)]
pub struct Flags {
    /// The directory to test in
    #[arg(short, value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// The size of the file, in MiB
    #[arg(short, value_name = "MB", default_value = "100", value_parser = parse_mebibytes)]
    size: u64,
    /// The name at the start of the row
    #[arg(short, value_name = "NAME")]
    machine: Option<String>,
}

/// In bytes. A unit may be given too, as in `2g`.
fn parse_mebibytes(text: &str) -> Result<u64, String> {
    let unit = if text.trim_end().ends_with(|it: char| it.is_ascii_digit()) { "m" } else { "" };
    let bytes = parse_positive_size(&format!("{}{unit}", text.trim_end()))?;
    Some(bytes).filter(|it| it % (1 << 20) == 0).ok_or("write a whole number of MiB".into())
}

pub fn run(flags: &Flags, settings: Settings) -> Result<Document> {
    use DataPhase::{Getc, Putc, Read, Rewrite, Seek, Write};
    let usual =
        Data { block_size: CHUNK, seek_size: CHUNK, seeks: SEEKS, ..Data::of_size(flags.size) };
    let of = |phases| Trial::<Any>::of(Data { phases, ..usual.clone() });
    let mut trials = [
        of(vec![Putc, Write, Rewrite, Getc, Read]),
        Trial { workers: SEEKERS, ..of(vec![Write, Seek]) },
    ];
    let (directory, for_early) = (flags.directory.clone(), flags.clone());
    let settings = settings.finishing_with(move |document| finish(document, &for_early));
    let mut document = run_session(COMMAND, settings, move |session| {
        let place = session.enter(&directory)?;
        trials.iter_mut().try_for_each(|trial| session.vet(&place, trial).map(drop))?;
        session.expect(&trials, 1, None);
        trials.iter().try_for_each(|trial| session.run(&place, trial))
    })?;
    finish(&mut document, flags);
    diagnose(&mut document);
    Ok(document)
}

fn finish(document: &mut Document, flags: &Flags) {
    document.run.label.clone_from(&flags.machine);
    // The seekers had to write their files first, and that is no column.
    document.measurements.retain(|it| it.is(data::SEEK) || it.count(Param::WORKERS) == Some(1));
    name_as_imported(document, |it| {
        let phase = PHASES.into_iter().find(|phase| it.is(*phase));
        phase.map(|phase| params(phase, flags.size)).unwrap_or_default()
    });
}

/// A run that did not finish has no table.
pub fn table(flags: &Flags, document: &Document) -> String {
    if document.status != Status::Complete {
        return String::new();
    }
    let name = printable(document.run.label.as_deref().unwrap_or_default());
    let mut text = format!("{HEADER}{name:<8.8} {:4}", flags.size >> 20);
    for phase in PHASES {
        let measured = document.measurements.iter().find(|it| it.is(phase));
        let rate = |it: &Measurement| match it.bytes_per_second {
            Some(bytes) if phase != data::SEEK => format!("{:.0}", (bytes / 1024.0).floor()),
            _ => format!("{:.1}", it.ops_per_second),
        };
        let cpu = measured.and_then(|it| it.cpu_percent).map(|percent| format!("{percent:.1}"));
        let [rate, cpu] = [measured.map(rate), cpu].map(|it| it.unwrap_or("-".into()));
        let _ = write!(text, " {rate:>5} {cpu:>4}");
    }
    text + "\n"
}
