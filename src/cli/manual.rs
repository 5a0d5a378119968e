//! Shell completions and man pages, made from the flags themselves.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::output::print;
use crate::results::ByteString;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy completions bash > ~/.local/share/bash-completion/completions/fswhy
  fswhy completions fish > ~/.config/fish/completions/fswhy.fish")]
pub struct Completions {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

/// Write the man pages
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fswhy man | man -l -
  fswhy man ~/.local/share/man/man1")]
pub struct Man {
    /// Write a page for every command here, instead of printing the main one
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

pub fn completions(args: Completions) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "fswhy", &mut script);
    print(&script).map(|()| ExitCode::SUCCESS)
}

pub fn man(args: Man) -> Result<ExitCode> {
    if let Some(directory) = args.directory {
        std::fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(super::command(), &directory))
            .with_context(|| {
                format!("cannot write man pages to {}", ByteString::from(&directory))
            })?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(super::command()).render(&mut page)?;
        print(&page)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The JSON Schema of the result document.
pub fn schema() -> Result<ExitCode> {
    let schema = schemars::schema_for!(crate::results::Document);
    print((serde_json::to_string_pretty(&schema)? + "\n").as_bytes()).map(|()| ExitCode::SUCCESS)
}
