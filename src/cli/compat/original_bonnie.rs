//! `fswhy bonnie`.

use std::process::ExitCode;

use anyhow::Result;

use super::{ExtraFlags, print_unless_taken};
use crate::cli::measuring::{conclude, saving_early};
use crate::cli::output::Screen;
use crate::compat::original_bonnie::{self, Flags};
use crate::sys::signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    extra: ExtraFlags,
}

pub fn run(Args { flags, extra }: Args) -> Result<ExitCode> {
    let outputs = extra.output.prepare()?;
    signals::catch()?;
    let mut document = original_bonnie::run(&flags, saving_early(&outputs, extra.settings()))?;
    let table = original_bonnie::table(&flags, &extra.warn_and_redact(&document));
    let printed = print_unless_taken(&outputs, &table);
    printed.and(conclude(&outputs, &mut document, Screen::None))
}
