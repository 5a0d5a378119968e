//! Prints each stall as it begins and ends, on a thread of its own, so that a slow reader stops no clock.

use std::io;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;

use crate::cli::output::Outputs;
use crate::cli::status::say;
use crate::jobs::watch::News;
use crate::report::redact::redact;
use crate::report::sections::watch::announcement;
use crate::results::{Document, Target};
use crate::sys::streams;

/// Beyond this, lines that nobody reads are dropped. The result still counts their stalls.
const MOST_WAITING: usize = 1024;

pub struct Printer {
    news: Sender<(News, Vec<Target>)>,
    thread: JoinHandle<()>,
}

impl Printer {
    pub fn start(outputs: &Outputs, is_redacted: bool) -> io::Result<Self> {
        let (news, waiting) = crossbeam_channel::bounded(MOST_WAITING);
        let (is_quiet, uses_stderr) = (outputs.quiet(), outputs.takes_stdout());
        let thread = std::thread::Builder::new().spawn(move || {
            for (news, targets) in waiting.iter().filter(|_| !is_quiet) {
                let printed = match if is_redacted { redacted(news, targets) } else { news } {
                    News::Remark(remark) => {
                        say(remark);
                        continue;
                    }
                    News::Stall(stall) if uses_stderr => {
                        streams::write_all(io::stderr(), announcement(&stall).as_bytes())
                    }
                    News::Stall(stall) => {
                        streams::write_all(io::stdout(), announcement(&stall).as_bytes())
                    }
                };
                if printed.is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { news, thread })
    }

    pub fn print<'t>(&self, news: News, targets: impl Iterator<Item = &'t Target>) {
        _ = self.news.try_send((news, targets.cloned().collect()));
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) {
        drop(self.news);
        _ = self.thread.join();
    }
}

/// The targets go first, so that each has the same alias in every line.
fn redacted(news: News, targets: Vec<Target>) -> News {
    let mut documents = [Document { targets, ..Document::default() }, Document::default()];
    match news {
        News::Stall(stall) => documents[1].stalls.push(*stall),
        News::Remark(remark) => documents[1].error = Some(remark),
    }
    redact(&mut documents);
    let [_, Document { mut stalls, error, .. }] = documents;
    stalls.pop().map_or(News::Remark(error.unwrap_or_default()), |it| News::Stall(it.into()))
}
