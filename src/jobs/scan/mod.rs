//! `fswhy scan`: a walk, filtered, then printed, added up, or both.

mod collector;
mod exclusions;
pub mod filter;
pub mod format;
pub mod groups;
mod ncdu;
pub mod pattern;
pub mod permissions;
mod printer;
mod roots;
mod rows;
pub mod sorter;
mod totals;
pub(super) mod walk_log;

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use self::collector::Collector;
use self::exclusions::Exclusions;
use self::filter::Filter;
use self::format::Format;
use self::groups::Grouping;
use self::ncdu::Export;
use self::printer::Printer;
use self::sorter::SortKey;
use self::totals::Totals;
use self::walk_log::WalkLog;
use crate::diagnose::diagnose_stalls;
use crate::host::machine;
use crate::results::Document;
use crate::sys::signals;
use crate::walk::{Fields, Walk};

pub struct Plan {
    pub roots: Vec<PathBuf>,
    pub filter: Filter,
    /// Names, paths and patterns to neither show nor enter.
    pub excluded: Vec<PathBuf>,
    /// How to print entries, if at all.
    pub format: Option<Format>,
    pub sort: Option<SortKey>,
    /// Whether sizes are added up for a document.
    pub totals: bool,
    pub grouping: Grouping,
    /// Whether the tree is gathered for ncdu.
    pub exports: bool,
    pub jobs: Option<usize>,
    pub cached: bool,
    pub one_file_system: bool,
    /// How far down the walk goes.
    pub max_depth: Option<usize>,
    /// How far down directories get totals of their own.
    pub row_depth: Option<usize>,
    pub ignore_vanished: bool,
}

/// A scan. Another thread may ask for its figures while it runs, or hangs.
pub struct Scanner {
    plan: Plan,
    document: Mutex<Document>,
    totals: Mutex<Totals>,
    export: Mutex<Export>,
    printer: Mutex<Printer>,
    log: WalkLog,
}

impl Scanner {
    /// Entries go to `output`; `complain` hears of each failure as it happens.
    pub fn new(plan: Plan, output: Box<dyn Write + Send>, complain: fn(&str)) -> Self {
        let is_for_terminal = plan.format.as_ref().is_some_and(|format| format.is_for_terminal);
        let document =
            if plan.totals { machine::begin_document("scan") } else { Document::default() };
        Self {
            document: document.into(),
            totals: Totals::new(plan.row_depth).into(),
            export: Mutex::default(),
            printer: Printer::new(output, plan.sort.is_some(), is_for_terminal).into(),
            log: WalkLog::new(complain),
            plan,
        }
    }

    pub fn run(&self) -> Result<()> {
        let plan = &self.plan;
        if plan.totals {
            self.log.watch_for_stalls()?;
        }
        let _watched = self.log.watch_thread();
        let roots = roots::check(&plan.roots, plan.format.is_none(), &self.log)?;
        if plan.totals {
            let targets = roots::targets(&roots);
            locked(&self.document).targets = targets;
        }
        let (walk, exclusions) = (self.walk(), Exclusions::new(&plan.excluded, &roots));
        for root in roots.iter().take_while(|_| !self.is_over()).filter(|root| root.claim()) {
            locked(&self.totals).rows.start_root(root.path);
            walk.at(root.path).visit(|| Collector::new(self, root, &exclusions));
        }
        if let Err(error) = locked(&self.printer).finish() {
            self.log.end(format!("{error:#}"));
        }
        Ok(())
    }

    fn walk(&self) -> Walk {
        let plan = &self.plan;
        let mut fields = plan.filter.fields();
        fields |= plan.format.as_ref().map_or(Fields::NONE, Format::fields);
        fields |= plan.sort.map_or(Fields::NONE, SortKey::fields);
        fields |= if plan.totals { totals::fields() } else { Fields::NONE };
        fields |= plan.grouping.fields();
        fields |= if plan.exports { ncdu::fields() } else { Fields::NONE };
        let walk =
            Walk::new(".").fields(fields).cached(plan.cached).one_device(plan.one_file_system);
        let walk = plan.max_depth.into_iter().fold(walk, Walk::max_depth);
        plan.jobs.into_iter().fold(walk, Walk::jobs)
    }

    /// A reader that has gone away ends the scan, unless the totals are still wanted.
    fn is_over(&self) -> bool {
        signals::received().is_some() || (!self.plan.totals && locked(&self.printer).is_closed())
    }

    pub fn entries_so_far(&self) -> u64 {
        locked(&self.totals).counts.entries
    }

    /// The tree in ncdu's format; `None` if its root could not be entered.
    pub fn take_export(&self) -> Option<Vec<u8>> {
        std::mem::take(&mut *locked(&self.export)).into_text()
    }

    pub fn document(&self) -> Document {
        let mut document = locked(&self.document).clone();
        let mut scan = locked(&self.totals).scan();
        scan.errors = self.log.record_in(&mut document);
        document.scan = Some(scan);
        diagnose_stalls(&mut document);
        document
    }
}

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
