//! The command lines of bonnie++ and mdtest.

mod bonnie;
mod mdtest;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args as _;

pub use bonnie::run as bonnie;
pub use mdtest::run as mdtest;

use super::output::{OutputFlags, Outputs};
use super::status::{self, say};
use crate::jobs::session::Settings;
use crate::report::redact::redact;
use crate::results::Document;
use crate::results::units::parse_positive_duration;

/// What fswhy adds to both tools.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Ours {
    /// Give up on a call that has not returned in this long
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "60s")]
    stuck_after: Duration,
    #[command(flatten)]
    output: OutputFlags,
}

impl Ours {
    fn settings(&self) -> Settings {
        Settings { stuck_after: self.stuck_after, ..Settings::default() }
    }

    /// The document as the tool's own format may show it.
    fn shown(&self, document: &Document) -> Document {
        let mut shown = [document.clone()];
        if self.output.redact {
            redact(&mut shown);
        }
        let [shown] = shown;
        shown
    }
}

/// Fills in the two commands for `fswhy help`, the man pages and the completions.
pub fn with_their_flags(command: clap::Command) -> clap::Command {
    match command.get_name() {
        "bonnie++" => bonnie::Flags::augment_args(command),
        "mdtest" => mdtest::Flags::augment_args(command),
        _ => command,
    }
}

/// The flags, or the status after help or a mistake.
fn parse<Flags: clap::Parser>(arguments: Vec<OsString>) -> Result<Flags, ExitCode> {
    let words = std::iter::once(OsString::new()).chain(arguments);
    Flags::try_parse_from(words).map_err(|error| status::of_parse_error(&error))
}

/// Says what the tool's own format has no place for.
fn say_doubts(document: &Document) {
    document.warnings.iter().for_each(|warning| say(&warning.message));
    for skipped in &document.skipped {
        say(format_args!("{} was not measured: {}", skipped.what, skipped.reason));
    }
}

/// Prints the tool's own format, unless another has taken standard output.
fn print_unless_taken(outputs: &Outputs, text: &str) -> anyhow::Result<()> {
    if outputs.takes_stdout() { Ok(()) } else { super::output::print(text.as_bytes()) }
}

/// A whole number, times the power of 1024 that one of `suffixes` stands for: the first, 1024.
fn scaled(text: &str, suffixes: &str) -> Result<i64, String> {
    let text = text.trim().to_ascii_lowercase();
    let suffixed = |(suffix, power)| Some((text.strip_suffix(suffix)?, power));
    let (digits, power) = suffixes.chars().zip(1..).find_map(suffixed).unwrap_or((&text, 0));
    let number: i64 = digits.parse().map_err(|_| match suffixes {
        "" => format!("`{text}` is not a whole number"),
        _ => format!("`{text}` is not a whole number, alone or before one letter of `{suffixes}`"),
    })?;
    number.checked_mul(1 << (10 * power)).ok_or_else(|| format!("`{text}` is too large"))
}

fn within(number: i64, range: std::ops::RangeInclusive<u64>, what: &str) -> Result<u64, String> {
    let fitting = u64::try_from(number).ok().filter(|number| range.contains(number));
    fitting.ok_or_else(|| format!("{what} must be from {} to {}", range.start(), range.end()))
}
