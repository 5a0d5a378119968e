//! Reads the logs and tables of strace. Each run is one document.
//!
//! `line` parses one line, `calls` joins the pieces of each call, `processes` follows descriptors
//! to paths, and `totals` feeds the aggregate of calls. `table` reads `-c`.

mod arguments;
mod calls;
mod descriptors;
mod line;
mod lives;
mod processes;
mod table;
mod totals;

use std::collections::BTreeMap;
use std::io::BufRead;

use anyhow::{Result, ensure};

pub(super) use self::arguments::unescaped;
use self::calls::Log;
use self::line::Line;
use self::table::Table;
use super::saved::Cleaner;
use super::{imported, limits};
use crate::results::{CallClass, Document, Profile, Syscall, UNKNOWN_DESCRIPTORS, units};

const TABLE_DOUBT: &str = "Unless strace ran with -w, these are processor times, which leave out \
    all waiting for disks and servers; the table does not say which. Use `strace -c -w`, \
    `strace -T` or `fswhy profile` for wall time.";
const LOG_DOUBT: &str = "strace stops the program at every call, which adds tens of microseconds \
    to each, so quick calls look slower than they are.";
const NO_TIMES: &str = "The log has no times, so it shows what was done and not what that cost. \
    Record it with `strace -f -T -tt -y`, or use `fswhy profile`.";

/// The share of the lines that are calls. A table counts for a few.
pub fn share_of_lines(text: &str) -> f64 {
    let (mut calls, mut all) = (0, 0);
    for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        all += 1;
        calls += u32::from(table::is_header(line) || Line::parse(line).is_whole_call());
    }
    f64::from(calls) / f64::from(all.max(1))
}

pub fn read(mut output: impl BufRead, cleaner: Cleaner) -> Result<Vec<Document>> {
    // Each rank of a job has a strace of its own.
    let mut runs = BTreeMap::<String, Run>::new();
    let (mut documents, mut bytes) = (Vec::new(), Vec::new());
    while next_line(&mut output, &mut bytes)? {
        cleaner.clean(&String::from_utf8_lossy(&bytes), |tag, text| {
            let text = text.trim_end();
            if !runs.contains_key(tag) {
                if !table::is_header(text) && !Line::parse(text).is_piece() {
                    return Ok(());
                }
                runs.insert(tag.into(), Run::new());
            }
            let run = runs.get_mut(tag).expect("the tag was just entered");
            run.take(text, &mut documents)?;
            limits::check_results(documents.len() + runs.len())
        })?;
    }
    runs.into_values().try_for_each(|run| run.finish(&mut documents))?;
    ensure!(!documents.is_empty(), "the strace log holds no whole call");
    Ok(documents)
}

/// Reads up to a `\n` or a `\r`. False at the end.
fn next_line(output: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool> {
    line.clear();
    loop {
        let ready = output.fill_buf()?;
        if ready.is_empty() {
            return Ok(!line.is_empty());
        }
        let end = ready.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let length = end.unwrap_or(ready.len());
        line.extend(&ready[..length]);
        limits::check_line(line.len())?;
        output.consume(end.map_or(length, |end| end + 1));
        if end.is_some() {
            return Ok(true);
        }
    }
}

/// A log, a table, or with `-C` one and then the other.
struct Run {
    log: Log,
    table: Table,
    /// The last line, which waits in case mail has moved its time to the next.
    held: Option<String>,
}

impl Run {
    fn new() -> Self {
        Self { log: Log::new(), table: Table::default(), held: None }
    }

    fn take(&mut self, text: &str, documents: &mut Vec<Document>) -> Result<()> {
        if let Some(held) = self.held.as_mut().filter(|held| line::is_wrapped_end(held, text)) {
            held.extend([" ", text]);
        } else {
            self.release(documents)?;
            self.held = Some(text.into());
        }
        Ok(())
    }

    fn release(&mut self, documents: &mut Vec<Document>) -> Result<()> {
        self.held.take().map_or(Ok(()), |held| self.take_whole(&held, documents))
    }

    fn take_whole(&mut self, text: &str, documents: &mut Vec<Document>) -> Result<()> {
        let line = Line::parse(text);
        if self.table.is_over_at(text, &line) || self.log.is_over_at(&line) {
            std::mem::replace(self, Self::new()).finish(documents)?;
        }
        if !self.table.take(text)? {
            self.log.take(text, &line);
        }
        Ok(())
    }

    fn finish(mut self, documents: &mut Vec<Document>) -> Result<()> {
        self.release(documents)?;
        let calls = |syscalls: &[Syscall]| syscalls.iter().map(|it| it.calls as f64).sum::<f64>();
        let mut table = self.table.finish()?;
        let (mut document, unread) = (imported("strace", ""), self.log.unread_lines);
        if let Some(profile) = self.log.finish(&mut document) {
            // The table of a timed log's own calls adds nothing.
            let logged = calls(&profile.syscalls);
            table.take_if(|table| !profile.untimed && (calls(table) / logged - 1.0).abs() < 0.1);
            match profile.untimed {
                true => document.warn("strace-untimed", NO_TIMES),
                false => document.warn("strace-times", LOG_DOUBT),
            }
            if unread > 0 {
                let lines = units::count(unread);
                let note =
                    format!("Lines left out, as the program's own output or cut short: {lines}.");
                document.warn("lines-unread", note);
            }
            documents.push(with_profile(document, profile));
        }
        documents.extend(table.map(of_table));
        Ok(())
    }
}

fn of_table(syscalls: Vec<Syscall>) -> Document {
    let mut document = imported("strace", "");
    document.warn("strace-times", TABLE_DOUBT);
    let unsure = syscalls.iter().filter(|it| CallClass::may_be_on_stream(&it.name));
    if let Some(seconds) = unsure.map(|it| it.seconds).reduce(|sum, more| sum + more) {
        let note = format!(
            "A table cannot tell a file from a pipe, a socket or a terminal, so reads and writes \
             ({}) count as other calls, and not as the filesystem's. A log can: `strace -f -T -y`.",
            units::seconds(seconds)
        );
        document.warn(UNKNOWN_DESCRIPTORS, note);
    }
    with_profile(document, Profile { syscalls, ..Profile::default() })
}

fn with_profile(mut document: Document, profile: Profile) -> Document {
    document.profiles.push(Profile { backend: "strace".into(), ..profile });
    document
}
