//! One thread's part of a scan.

use std::os::unix::ffi::OsStrExt;

use super::exclusions::Exclusions;
use super::format::Owners;
use super::ncdu::Export;
use super::roots::Root;
use super::totals::Subtotal;
use super::{Scanner, locked, rows, sorter};
use crate::host::stall_monitor::Watch;
use crate::results::{ByteString, ScanMount};
use crate::sys::signals;
use crate::walk::{Entry, Error, Flow, Kind, Selection, Visitor};

pub struct Collector<'a> {
    scanner: &'a Scanner,
    root: &'a Root<'a>,
    exclusions: &'a Exclusions,
    subtotal: Subtotal,
    export: Export,
    /// Lines, or records for the sorter.
    text: Vec<u8>,
    owners: Owners,
    _watched: Option<Watch>,
}

impl<'a> Collector<'a> {
    pub fn new(scanner: &'a Scanner, root: &'a Root<'a>, exclusions: &'a Exclusions) -> Self {
        Self {
            scanner,
            root,
            exclusions,
            subtotal: Subtotal::default(),
            export: Export::default(),
            text: Vec::new(),
            owners: Owners::default(),
            _watched: scanner.log.watch_thread(),
        }
    }

    fn accepts(&self, entry: &Entry<'_>) -> bool {
        let Scanner { plan, log, .. } = self.scanner;
        // For an export, `select` takes every directory.
        if plan.exports && plan.filter.select(entry) != Selection::Take {
            return false;
        }
        plan.filter.accepts(entry).unwrap_or_else(|error| {
            // Where the walk goes on into the directory, it meets the error itself.
            let has_vanished = error.kind() == std::io::ErrorKind::NotFound;
            if entry.number().is_none() && !(plan.ignore_vanished && has_vanished) {
                log.fail(&format!("cannot list {}: {error}", ByteString::from(entry.path())));
            }
            false
        })
    }
}

impl Visitor for Collector<'_> {
    fn select(&mut self, entry: &Entry<'_>) -> Selection {
        let plan = &self.scanner.plan;
        if self.exclusions.cover(entry, self.root) || !self.root.claim_inner(entry) {
            if plan.exports {
                self.export.add_left_out(entry, "pattern");
            }
            return Selection::Prune;
        }
        let has_row = (1..=plan.row_depth.unwrap_or(0)).contains(&entry.depth());
        let may_be_directory = matches!(entry.kind(), Kind::Directory | Kind::Unknown);
        if has_row && may_be_directory {
            locked(&self.scanner.totals).rows.open(entry, self.root.path);
        }
        if plan.exports && may_be_directory { Selection::Take } else { plan.filter.select(entry) }
    }

    fn entry(&mut self, entry: &Entry<'_>) -> Flow {
        let Scanner { plan, log, .. } = self.scanner;
        let is_accepted = self.accepts(entry);
        if plan.exports {
            let name =
                if entry.depth() == 0 { self.root.real_path().as_os_str() } else { entry.name() };
            self.export.add(entry, name.as_bytes(), is_accepted);
        }
        if !is_accepted {
            return Flow::Continue;
        }
        // Given several roots, du counts a directory once however often it is mounted.
        let each_once = plan.format.is_none() && plan.roots.len() > 1;
        if each_once
            && entry.kind() == Kind::Directory
            && !entry.is_boundary()
            && locked(&self.scanner.totals).was_counted_elsewhere(entry)
        {
            return Flow::Prune;
        }
        let row = rows::path_for(entry, self.root.path, plan.row_depth.unwrap_or(0));
        self.subtotal.add(entry, row);
        self.subtotal.groups.add(entry, &plan.grouping);
        let Some(format) = &plan.format else { return Flow::Continue };
        let mut write = |text: &mut Vec<u8>| format.write(entry, &mut self.owners, text);
        let written = match plan.sort {
            Some(key) => sorter::write_record(key, entry, &mut self.text, write),
            None => write(&mut self.text),
        };
        if let Err(error) = written {
            log.fail(&format!("cannot read link {}: {error}", ByteString::from(entry.path())));
        }
        Flow::Continue
    }

    fn boundary(&mut self, entry: &Entry<'_>) {
        self.root.release_inner(entry);
        let mount = ScanMount { path: entry.path().into() };
        locked(&self.scanner.totals).counts.mounts_left_out.push(mount);
    }

    fn error(&mut self, error: Error) -> Flow {
        if !(self.scanner.plan.ignore_vanished && error.has_vanished()) {
            self.scanner.log.error(&error);
            if self.scanner.plan.exports && !error.is_mount_loop() {
                self.export.mark_error(error.directory_number());
            }
        }
        Flow::Continue
    }

    fn flush(&mut self) -> Flow {
        let scanner = self.scanner;
        if !self.subtotal.is_empty() {
            locked(&scanner.totals).absorb(&mut self.subtotal);
        }
        if !self.export.is_empty() {
            locked(&scanner.export).absorb(&mut self.export);
        }
        let is_closed = !self.text.is_empty() && !locked(&scanner.printer).print(&self.text);
        self.text.clear();
        let stops = signals::received().is_some() || (is_closed && scanner.is_over());
        if stops { Flow::Stop } else { Flow::Continue }
    }
}
