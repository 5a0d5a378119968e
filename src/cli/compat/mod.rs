//! `fswhy bonnie`, `fswhy bonnie++` and `fswhy mdtest`: their output files and exit status.

mod bonnie;
mod mdtest;
pub mod original_bonnie;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, Args as _, Command, FromArgMatches};

pub use bonnie::run as bonnie;
pub use mdtest::run as mdtest;

use super::output::{OutputFlags, Outputs};
use super::status::{self, say};
use crate::compat;
use crate::jobs::session::Settings;
use crate::report::redact::redact;
use crate::results::Document;
use crate::results::units::parse_positive_duration;

/// The flags that fswhy adds to each tool.
#[derive(clap::Args)]
struct ExtraFlags {
    /// Give up on a call that has not returned in this long
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration, default_value = "60s")]
    stuck_after: Duration,
    #[command(flatten)]
    output: OutputFlags,
}

impl ExtraFlags {
    fn settings(&self) -> Settings {
        Settings { stuck_after: self.stuck_after, ..Settings::default() }
    }

    /// Says what the tool's own format has no place for, and gives the document that it may show.
    fn warn_and_redact(&self, document: &Document) -> Document {
        let mut shown = document.clone();
        if self.output.redact {
            redact(std::slice::from_mut(&mut shown));
        }
        shown.warnings.iter().for_each(|warning| say(&warning.message));
        for skipped in &shown.skipped {
            say(format_args!("{} was not measured: {}", skipped.what, skipped.reason));
        }
        shown
    }
}

/// Fills in the two commands, and leaves any other as it is.
pub fn with_their_flags(command: Command) -> Command {
    let with_extra_flags = |tool: Command| {
        let about = tool.get_about().cloned().unwrap_or_default();
        ExtraFlags::augment_args(tool).about(about)
    };
    let quiet =
        "No progress, and the text report on standard error, so that standard output is CSV";
    match command.get_name() {
        "bonnie++" => with_extra_flags(compat::bonnie::flags::Flags::augment_args(command))
            .mut_arg("quiet", |flag| flag.help(quiet)),
        "mdtest" => with_extra_flags(compat::mdtest::flags::Flags::augment_args(command)),
        _ => command,
    }
}

/// The flags, also as they were typed, or the status after help or a mistake.
fn parse<Flags: FromArgMatches>(
    command: Command,
    arguments: Vec<OsString>,
) -> Result<(Flags, ExtraFlags, ArgMatches), ExitCode> {
    let parsed = command.no_binary_name(true).try_get_matches_from(arguments).and_then(|matches| {
        Ok((Flags::from_arg_matches(&matches)?, ExtraFlags::from_arg_matches(&matches)?, matches))
    });
    parsed.map_err(|error| status::of_parse_error(&error))
}

/// Prints the tool's own format, unless another has taken standard output.
fn print_unless_taken(outputs: &Outputs, text: &str) -> anyhow::Result<()> {
    if outputs.takes_stdout() { Ok(()) } else { super::output::print(text.as_bytes()) }
}
