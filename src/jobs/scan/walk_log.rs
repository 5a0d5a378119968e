//! What a scan or an inspection notes beside its figures: errors, stalls and the time taken.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use anyhow::Result;

use super::locked;
use crate::host::stall_monitor::{StallMonitor, Watch};
use crate::measure::settle_stalls;
use crate::results::{Document, Status, units};
use crate::sys::signals;
use crate::walk::Error;

/// A document keeps this many messages; standard error gets them all.
const MOST_KEPT: usize = 10;

pub struct WalkLog {
    complain: fn(&str),
    started: Instant,
    record: Mutex<Record>,
    monitor: OnceLock<StallMonitor>,
}

#[derive(Default)]
struct Record {
    failures: u64,
    messages: Vec<(&'static str, String)>,
    end: Option<String>,
}

impl WalkLog {
    /// `complain` hears of each failure as it happens.
    pub fn new(complain: fn(&str)) -> Self {
        Self {
            complain,
            started: Instant::now(),
            record: Mutex::default(),
            monitor: OnceLock::new(),
        }
    }

    pub fn watch_for_stalls(&self) -> Result<()> {
        let _ = self.monitor.set(StallMonitor::new()?);
        Ok(())
    }

    /// Has the calling thread watched, if any is.
    pub fn watch_thread(&self) -> Option<Watch> {
        Some(self.monitor.get()?.watch(|| None))
    }

    pub fn error(&self, error: &Error) {
        if error.is_mount_loop() {
            self.warn("filesystem-loop", error.to_string());
        } else {
            self.fail(&error.to_string());
        }
    }

    /// Something is missing from the result.
    pub fn fail(&self, message: &str) {
        locked(&self.record).failures += 1;
        self.warn("unreadable", message.into());
    }

    pub fn warn(&self, id: &'static str, message: String) {
        (self.complain)(&message);
        let messages = &mut locked(&self.record).messages;
        if messages.len() < MOST_KEPT {
            messages.push((id, message));
        }
    }

    /// The run as a whole has failed.
    pub fn end(&self, cause: String) {
        locked(&self.record).end.get_or_insert(cause);
    }

    /// Sets the document's status, warnings, stalls and time, and returns the number of failures.
    pub fn record_in(&self, document: &mut Document) -> u64 {
        let record = locked(&self.record);
        record.messages.iter().for_each(|(id, message)| document.warn(id, message));
        if let Some(cause) = signals::cause_of_stop() {
            document.end_early(Status::Partial, cause);
        }
        if let Some(cause) = &record.end {
            document.end_early(Status::Failed, cause);
        }
        if record.failures > 0 {
            let paths = if record.failures == 1 { "path" } else { "paths" };
            let count = units::count(record.failures);
            let cause = format!("{count} {paths} could not be read, so the result is partial");
            document.end_early(Status::Partial, cause);
        }
        document.run.seconds = Some(self.started.elapsed().as_secs_f64());
        self.monitor.get().into_iter().for_each(|monitor| settle_stalls(document, monitor));
        record.failures
    }
}
