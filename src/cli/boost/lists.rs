//! The flags that tell boost what comes next.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::output::{Format, Outputs, Sink};
use crate::cli::status::say;
use crate::prefetch::list::record::{FIRST_LINE, Heading};
use crate::prefetch::list::{Lists, Syntax, relay};
use crate::results::{ByteString, refuse};

#[derive(clap::Args)]
#[command(next_help_heading = "What comes next, if not a walk")]
pub struct ListFlags {
    /// Fetch and read these files, one a line, in the order in which the command will use them
    ///
    /// With -, the list is standard input, and the command gets a copy of it. A relative name starts
    /// here or, if that does not lead under DIR, in DIR.
    #[arg(long, value_name = "FILE", group = "reads")]
    files_from: Option<PathBuf>,
    /// The names in --files-from end with a NUL
    #[arg(long, short = '0', alias = "from0", requires = "files_from")]
    null: bool,
    /// Save what the command looks up, misses, opens and maps under DIR, for --replay
    ///
    /// The calls are intercepted as for --open-ahead, with the same limits.
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Fetch and read what a recorded run used; give --record the same FILE to keep it fresh
    #[arg(long, value_name = "FILE", group = "reads", conflicts_with = "files_from")]
    replay: Option<PathBuf>,
}

impl ListFlags {
    /// Opens the list, and checks where the record will go.
    pub fn prepare(&self, outputs: &Outputs) -> Result<(Lists, Option<Sink>)> {
        let record =
            self.record.as_ref().map(|it| outputs.reserve(Format::Record, it)).transpose()?;
        if record == Some(Sink::Stdout) {
            refuse!("standard output belongs to the command; give --record a file");
        }
        let mut lists = Lists { records: record.is_some(), ..Lists::default() };
        let (flag, path, syntax) = match (&self.files_from, &self.replay) {
            (Some(path), _) if self.null => ("--files-from", path, Syntax::NulTerminated),
            (Some(path), _) => ("--files-from", path, Syntax::Lines),
            (None, Some(path)) => ("--replay", path, Syntax::Record),
            (None, None) => return Ok((lists, record)),
        };
        let name = ByteString::from(path);
        let is_first_run = syntax == Syntax::Record
            && !path.exists()
            && record.is_some()
            && Sink::check(path).ok() == record;
        if is_first_run {
            return Ok((lists, record));
        }
        let (file, heading) = match open(path, &mut lists) {
            Ok(opened) => opened,
            Err(cause) => refuse!("cannot read {flag} {name}: {cause}"),
        };
        match (syntax, heading) {
            (Syntax::Record, Some(Heading::Other)) => refuse!(
                "{name} is not a record; make one with --record, or give a list of names to --files-from"
            ),
            (Syntax::Record, Some(Heading::LaterRecord)) => {
                refuse!("{name} was recorded by a later fswhy; make it again with --record")
            }
            (
                Syntax::Lines | Syntax::NulTerminated,
                Some(Heading::Record | Heading::LaterRecord),
            ) => {
                refuse!("{name} is a record, not a list of names; give it to --replay")
            }
            _ => lists.source = Some((file, syntax)),
        }
        Ok((lists, record))
    }
}

/// Only a regular file can be looked at beforehand.
fn open(path: &Path, lists: &mut Lists) -> io::Result<(File, Option<Heading>)> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let identity = |it: std::fs::Metadata| (it.dev(), it.ino());
    let is_input =
        path == Path::new("-") || identity(path.metadata()?) == identity(input.metadata()?);
    if is_input && input.is_terminal() {
        return Err(io::Error::other("standard input is a terminal; pipe the list in"));
    } else if is_input && !input.metadata()?.is_file() {
        let [list, copy] = relay::split_input()?;
        lists.input = Some(copy);
        return Ok((OwnedFd::from(list).into(), None));
    }
    // Opened anew, so that the command's place in it stays; and without waiting for a pipe's writer.
    let (path, start) = if path == Path::new("-") {
        (Path::new("/proc/self/fd/0"), input.stream_position()?)
    } else {
        (path, 0)
    };
    let mut file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    match file.metadata()? {
        it if it.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        it if it.is_file() => {
            file.seek(SeekFrom::Start(start))?;
            let heading = Heading::of(&file)?;
            file.seek(SeekFrom::Start(start))?;
            Ok((file, Some(heading)))
        }
        _ => Ok((file, None)),
    }
}

/// A run that fails early must not replace the record of a whole one.
pub fn save(sink: &Sink, record: Option<String>, exit_code: u8) -> Result<()> {
    let record =
        record.context("the command's calls could not be seen, so --record saves nothing")?;
    if exit_code != 0 && record.len() < sink.earlier()?.len() {
        say("the command failed and used less than before, so the earlier record is kept");
        return Ok(());
    } else if record.trim_end() == FIRST_LINE {
        say("the command used nothing under DIR, so the record is empty");
    }
    sink.write_bytes(Format::Record, record.into_bytes())
}
