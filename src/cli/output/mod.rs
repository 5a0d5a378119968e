//! Where results go. Paths are checked before the run, and a file is replaced only by a whole one.

mod file;
mod format;
mod lab_results;
mod sink;

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use format::Format;
pub use sink::Sink;

use super::status::say;
use crate::measure::cluster;
use crate::report;
use crate::report::redact::{redact, withhold_arguments};
use crate::results::{ByteString, Document, Status, refuse};
use crate::sys::{helper, streams};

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
    /// Save metrics for node_exporter's textfile collector; - is standard output
    #[arg(long, value_name = "FILE")]
    pub prometheus: Option<PathBuf>,
    /// Hide paths and host names in every output
    #[arg(long)]
    pub redact: bool,
    /// Save commands with their arguments, which may hold secrets
    #[arg(long)]
    pub with_arguments: bool,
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

/// Outputs whose paths have been checked.
#[derive(Clone)]
pub struct Outputs {
    flags: OutputFlags,
    sinks: Vec<(Format, Sink)>,
}

impl OutputFlags {
    /// Checks every output path. Call it before any work.
    pub fn prepare(&self) -> Result<Outputs> {
        let wanted = [
            (Format::Json, &self.json),
            (Format::Csv, &self.csv),
            (Format::Html, &self.html),
            (Format::Markdown, &self.markdown),
            (Format::Prometheus, &self.prometheus),
        ];
        let mut outputs = Outputs { flags: self.clone(), sinks: Vec::new() };
        for (format, path) in wanted {
            if let Some(path) = path.as_ref().filter(|_| cluster::is_leader()) {
                outputs.add(format, path)?;
            }
        }
        Ok(outputs)
    }
}

impl Outputs {
    /// Checks the path of one more output.
    pub fn add(&mut self, format: Format, path: &Path) -> Result<()> {
        let (flag, name) = (format.flag(), ByteString::from(path));
        let checked = Sink::check(path).and_then(|sink| Ok((sink.earlier()?, sink)));
        let (earlier, sink) = match checked {
            Ok(checked) => checked,
            Err(cause) => refuse!("cannot write {flag} {name}: {cause}; choose another path"),
        };
        if sink != Sink::Stream("/dev/null".into()) && self.sinks.iter().any(|(_, it)| *it == sink)
        {
            refuse!("two outputs go to {name}; give {flag} a file of its own");
        }
        if !earlier.is_empty() && !format.wrote(&earlier) {
            refuse!(
                "{flag} would overwrite {name}, which fswhy did not write in that format; name \
                 another file, or remove this one"
            );
        }
        self.sinks.push((format, sink));
        Ok(())
    }

    /// Checks the path of an output that the command draws and writes itself.
    pub fn reserve(&self, format: Format, path: &Path) -> Result<Sink> {
        let mut all = self.clone();
        all.add(format, path)?;
        Ok(all.sinks.swap_remove(self.sinks.len()).1)
    }

    /// For a command that measures nothing itself, and so could not bring a lost result back.
    pub fn refuse_to_replace_other_runs(&self, documents: &[Document]) -> Result<()> {
        for (_, sink) in self.sinks.iter().filter(|(format, _)| *format == Format::Json) {
            let earlier = Document::all_from_json(&String::from_utf8_lossy(&sink.earlier()?))
                .unwrap_or_default();
            let mut measured = earlier.iter().filter(|it| it.run.command != "compare");
            if let Sink::File(path) = sink
                && measured.any(|old| !documents.iter().any(|new| new.is_same_run(old)))
            {
                refuse!(
                    "--json would overwrite {}, which holds another run's result; name another \
                     file, or remove this one",
                    ByteString::from(path)
                );
            }
        }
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
        self.stamp(document);
        let published = self.send(std::slice::from_mut(document), screen, true);
        if let Some(cause) = document.error.as_ref().filter(|_| document.status != Status::Complete)
        {
            say(cause);
        }
        for path in &document.run.left_behind {
            say(format_args!("could not remove {path}; `fswhy clean` tries again"));
        }
        published
    }

    /// Writes the regular files ahead of [`Self::deliver`], in case we are killed before it.
    pub fn save_early(&self, document: &Document) {
        let mut files = self.clone();
        files.sinks.retain(|(_, sink)| matches!(sink, Sink::File(_)));
        if document.has_figures() {
            let mut documents = [document.clone()];
            self.stamp(&mut documents[0]);
            // The final write reports what fails.
            _ = files.send(&mut documents, Screen::None, true);
        }
    }

    /// Draws the screen ahead of [`Self::deliver`], which is then given none.
    pub fn show(&self, document: &Document, screen: Screen) -> Result<()> {
        let mut documents = [document.clone()];
        self.stamp(&mut documents[0]);
        self.conceal(&mut documents);
        self.draw(&documents, screen)
    }

    /// Rewrites the metrics file alone, for a command that runs on.
    pub fn refresh_metrics(&self, document: &Document) {
        let mut metrics = self.clone();
        metrics.sinks.retain(|(format, _)| *format == Format::Prometheus);
        if metrics.has_any() {
            metrics.save_early(document);
        }
    }

    pub fn stamp(&self, document: &mut Document) {
        document.run.arguments =
            helper::command_line().into_iter().skip(1).map(Into::into).collect();
        document.run.with_arguments = Some(true);
        document.run.label = self.flags.label.clone().or(document.run.label.take());
    }

    /// Draws the screen and writes every output. One that fails does not stop the rest.
    pub fn publish(&self, documents: &mut [Document], screen: Screen) -> Result<()> {
        self.send(documents, screen, false)
    }

    fn send(&self, documents: &mut [Document], screen: Screen, is_fresh: bool) -> Result<()> {
        let mut outcomes = Vec::new();
        let unredacted = self.conceal(documents);
        outcomes.push(self.draw(documents, screen));
        for (format, sink) in &self.sinks {
            let whole = unredacted.as_deref().unwrap_or(documents);
            outcomes.push(self.save(*format, sink, whole, is_fresh));
        }
        outcomes.into_iter().collect()
    }

    /// Makes `documents` fit for the screen. With `--redact`, gives them as they were before that.
    fn conceal(&self, documents: &mut [Document]) -> Option<Vec<Document>> {
        documents.iter_mut().for_each(Document::hide_credentials);
        let unredacted = self.flags.redact.then(|| documents.to_vec())?;
        self.withhold(documents, None);
        redact(documents);
        Some(unredacted)
    }

    fn save(&self, format: Format, sink: &Sink, whole: &[Document], is_fresh: bool) -> Result<()> {
        let gathered = match (sink, whole) {
            (Sink::File(path), [one]) if is_fresh => lab_results::gather(path, one)
                .context("cannot keep the results of the lab's other filesystems")?,
            _ => None,
        };
        let mut documents = gathered.unwrap_or_else(|| whole.to_vec());
        self.withhold(&mut documents, Some(format));
        if self.flags.redact {
            redact(&mut documents);
        }
        sink.write(format, documents)
    }

    fn withhold(&self, documents: &mut [Document], format: Option<Format>) {
        for document in documents.iter_mut().filter(|_| !self.flags.with_arguments) {
            // A copy of a result that was stored without the choice stays whole.
            let is_copy = format == Some(Format::Json) && !self.flags.redact;
            if !(is_copy && document.run.with_arguments.is_none()) {
                withhold_arguments(document);
            }
        }
    }

    fn draw(&self, documents: &[Document], screen: Screen) -> Result<()> {
        let text = |look| report::terminal::render_all(documents, look);
        match screen {
            _ if self.flags.quiet => {}
            Screen::Stdout if self.takes_stdout() => {
                report::sections::verdict::cautions(documents).iter().for_each(say);
            }
            Screen::Stdout => return print(text(look_of(io::stdout())).as_bytes()),
            Screen::Stderr => {
                drop(streams::write_all(io::stderr(), text(look_of(io::stderr())).as_bytes()))
            }
            Screen::None => {}
        }
        Ok(())
    }
}

/// What `stream` can show. `COLUMNS` overrides a terminal's own width.
pub fn look_of(stream: impl IsTerminal + AsFd) -> report::terminal::Look {
    let variable = |name| std::env::var(name).ok().filter(|value: &String| !value.is_empty());
    let asked = variable("COLUMNS").and_then(|columns| columns.parse().ok());
    let own = rustix::termios::tcgetwinsize(&stream).ok().map(|size| usize::from(size.ws_col));
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    report::terminal::Look {
        colour: wants_colour(stream.is_terminal()),
        width: asked.into_iter().chain(own).find(|columns| *columns > 0),
        is_utf8: locale.to_lowercase().replace('-', "").contains("utf8"),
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
    match streams::write_all(io::stdout(), bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
