//! Where results go. Paths are checked before the run, and a file is replaced only by a whole one.

use std::fs::{self, OpenOptions};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Access;
use tempfile::NamedTempFile;

use super::status::say;
use crate::measure::cluster;
use crate::report;
use crate::results::{ByteString, Document, Status, refuse};

/// The flags that every command with a result shares.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Save the result document; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Save the figures as CSV; - is standard output
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Save a self-contained page with charts; - is standard output
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Save Markdown for a ticket or pull request; without FILE, standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub markdown: Option<PathBuf>,
    /// Hide paths and host names in every output
    #[arg(long)]
    pub redact: bool,
    /// Name this run in reports
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Show no progress and no screen of results; errors still print
    #[arg(long, short)]
    pub quiet: bool,
}

/// Where the screen of results is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Screen {
    Stdout,
    /// Standard output belongs to the user's command.
    Stderr,
    /// The command prints its own.
    None,
}

type Render = fn(&[Document]) -> String;

/// Outputs whose paths have been checked.
#[derive(Clone)]
pub struct Outputs {
    flags: OutputFlags,
    sinks: Vec<(Render, Sink)>,
}

#[derive(Clone, PartialEq)]
enum Sink {
    Stdout,
    Stderr,
    /// A regular file, replaced atomically.
    Replace(PathBuf),
    /// A pipe, a terminal, or a file in a directory where we may not make another.
    InPlace(PathBuf),
}

impl OutputFlags {
    /// Checks every output path. Call it before any work.
    pub fn prepare(&self) -> Result<Outputs> {
        let json: Render = |documents| documents.iter().map(Document::to_json).collect();
        let wanted: [(&str, &Option<PathBuf>, Render); 4] = [
            ("--json", &self.json, json),
            ("--csv", &self.csv, report::csv::render),
            ("--html", &self.html, report::html::render),
            ("--markdown", &self.markdown, report::markdown::render),
        ];
        let mut outputs = Outputs { flags: self.clone(), sinks: Vec::new() };
        for (flag, path, render) in wanted {
            if let Some(path) = path.as_ref().filter(|_| cluster::is_leader()) {
                outputs.add(flag, path, render)?;
            }
        }
        Ok(outputs)
    }
}

impl Outputs {
    /// Checks the path of one more output.
    pub fn add(&mut self, flag: &str, path: &Path, render: Render) -> Result<()> {
        let name = ByteString::from(path);
        let sink = match Sink::check(path) {
            Ok(sink) => sink,
            Err(cause) => refuse!("cannot write {flag} {name}: {cause}; choose another path"),
        };
        if sink != Sink::InPlace("/dev/null".into()) && self.sinks.iter().any(|(_, it)| *it == sink)
        {
            refuse!("two outputs go to {name}; give {flag} a file of its own");
        }
        if let Sink::Replace(path) | Sink::InPlace(path) = &sink
            && holds_something_else(flag, path)
        {
            refuse!(
                "{flag} would overwrite {name}, which holds something else; name another file, \
                 or - for standard output"
            );
        }
        self.sinks.push((render, sink));
        Ok(())
    }

    /// Whether a format has taken standard output for itself.
    pub fn takes_stdout(&self) -> bool {
        self.sinks.iter().any(|(_, sink)| *sink == Sink::Stdout)
    }

    pub fn has_any(&self) -> bool {
        !self.sinks.is_empty()
    }

    pub fn quiet(&self) -> bool {
        self.flags.quiet
    }

    /// Stamps a fresh result with the command line and label, then publishes it.
    pub fn deliver(&self, document: &mut Document, screen: Screen) -> Result<()> {
        document.run.arguments = std::env::args_os().skip(1).map(Into::into).collect();
        document.run.label = self.flags.label.clone().or(document.run.label.take());
        let published = self.publish(std::slice::from_mut(document), screen);
        if let Some(cause) = document.error.as_ref().filter(|_| document.status != Status::Complete)
        {
            say(cause);
        }
        for path in &document.run.left_behind {
            say(format_args!("could not remove {path}; `fswhy clean` tries again"));
        }
        published
    }

    /// Draws the screen and writes every output. One that fails does not stop the rest.
    pub fn publish(&self, documents: &mut [Document], screen: Screen) -> Result<()> {
        if self.flags.redact {
            report::redact::redact(documents);
        }
        let mut outcomes = vec![self.draw(documents, screen)];
        for (render, sink) in &self.sinks {
            outcomes.push(sink.write(render(documents).as_bytes()));
        }
        outcomes.into_iter().collect()
    }

    fn draw(&self, documents: &[Document], screen: Screen) -> Result<()> {
        let text = |is_terminal| {
            let screens =
                documents.iter().map(|d| report::terminal::render(d, wants_colour(is_terminal)));
            screens.collect::<Vec<_>>().join("\n")
        };
        match screen {
            _ if self.flags.quiet => {}
            Screen::Stdout if self.takes_stdout() => {
                documents
                    .iter()
                    .flat_map(|d| &d.warnings)
                    .for_each(|warning| say(&warning.message));
            }
            Screen::Stdout => return print(text(io::stdout().is_terminal()).as_bytes()),
            Screen::Stderr => {
                drop(io::stderr().write_all(text(io::stderr().is_terminal()).as_bytes()))
            }
            Screen::None => {}
        }
        Ok(())
    }
}

/// Catches an input that was taken for the output, as in `report --markdown *.json`.
fn holds_something_else(flag: &str, path: &Path) -> bool {
    let ends_in = |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let mut first = [0];
    let has_content =
        path.is_file() && fs::File::open(path).and_then(|mut it| it.read_exact(&mut first)).is_ok();
    has_content
        && match flag {
            "--json" => false,
            "--markdown" => !ends_in("md") && first != *b"#",
            _ => ends_in("json"),
        }
}

/// Colour on a terminal, unless `NO_COLOR` or a dumb terminal says otherwise.
pub fn wants_colour(is_terminal: bool) -> bool {
    is_terminal
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}

/// Writes to standard output. A reader that has gone away, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

impl Sink {
    fn check(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if let Ok(link) = fs::read_link(path) {
                    return Self::check(&directory_of(path).join(link));
                }
                let name = path
                    .file_name()
                    .filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
                let path = fs::canonicalize(directory_of(path))?.join(name.ok_or(error)?);
                return sibling(&path).map(|_| Self::Replace(path));
            }
            found => found?,
        };
        if existing.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if existing.file_type().is_block_device() {
            return Err(io::Error::other("it is a block device"));
        }
        // A stream that is redirected to a file may have been opened to append.
        for (stream, sink) in
            [(rustix::stdio::stdout(), Self::Stdout), (rustix::stdio::stderr(), Self::Stderr)]
        {
            let is_it = |stat: rustix::fs::Stat| {
                (stat.st_dev, stat.st_ino) == (existing.dev(), existing.ino())
            };
            if rustix::fs::fstat(stream).is_ok_and(is_it) && path != Path::new("/dev/null") {
                return Ok(sink);
            }
        }
        rustix::fs::access(path, Access::WRITE_OK)?;
        Ok(match fs::canonicalize(path) {
            Ok(real) if existing.is_file() && sibling(&real).is_ok() => Self::Replace(real),
            _ => Self::InPlace(path.into()),
        })
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        let (path, written) = match self {
            Self::Stdout => return print(bytes),
            Self::Stderr => {
                return io::stderr().write_all(bytes).context("cannot write to standard error");
            }
            Self::Replace(path) => (path, replace(path, bytes)),
            Self::InPlace(path) => {
                let file = OpenOptions::new().write(true).truncate(true).open(path);
                (path, file.and_then(|mut file| file.write_all(bytes)))
            }
        };
        written.with_context(|| format!("cannot write {}", ByteString::from(path)))
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = sibling(path)?;
    if let Ok(earlier) = fs::metadata(path) {
        // Best effort: some filesystems have no owners or modes.
        let _ = std::os::unix::fs::fchown(&file, Some(earlier.uid()), Some(earlier.gid()));
        let _ = file.as_file().set_permissions(earlier.permissions());
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A temporary file beside `path`, removed when dropped.
fn sibling(path: &Path) -> io::Result<NamedTempFile> {
    let create = |name: &Path| OpenOptions::new().write(true).create_new(true).open(name);
    tempfile::Builder::new().prefix(".fswhy-output-").make_in(directory_of(path), create)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
