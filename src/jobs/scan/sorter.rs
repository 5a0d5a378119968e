//! Sorting a scan's lines in little memory, with no temporary file.
//!
//! A *record* is a key, then the line to print. Records are sorted a few megabytes at a time
//! into *runs*, which leave out what each record shares with the one before; at the end the runs
//! are merged. Sorted paths share most of their bytes, and a line's copy of its path is not kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};

use super::format::nanoseconds_since_epoch;
use crate::results::units;
use crate::walk::{Entry, Fields};

const RUN_BYTES: usize = 4 << 20;
const MOST_BYTES: usize = 2 << 30;
/// The length of a record, in front of it.
const HEADER_BYTES: usize = size_of::<u32>();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SortKey {
    /// By the bytes of the path
    Path,
    /// Longest first
    Size,
    /// Newest first
    Mtime,
}

impl SortKey {
    pub fn fields(self) -> Fields {
        match self {
            Self::Path => Fields::NONE,
            Self::Size => Fields::SIZE,
            Self::Mtime => Fields::MODIFIED,
        }
    }
}

/// Appends a record: its length, the rank's length, the rank, the path, a NUL, and then either 1,
/// for a line that starts with the path and goes on with what follows, or 0 and the whole line.
pub fn write_record<T>(
    key: SortKey,
    entry: &Entry<'_>,
    records: &mut Vec<u8>,
    write_line: impl FnOnce(&mut Vec<u8>) -> T,
) -> T {
    let (start, path) = (records.len(), entry.path().as_os_str().as_bytes());
    let falling: &[u8] = match key {
        SortKey::Path => &[],
        SortKey::Size => &(!entry.size().unwrap_or(0)).to_be_bytes(),
        SortKey::Mtime => {
            let time = entry.modified().map_or(i128::MIN, nanoseconds_since_epoch);
            &i128::MAX.abs_diff(time).to_be_bytes()
        }
    };
    for part in [&[0; HEADER_BYTES][..], &[falling.len() as u8], falling, path, &[0, 0]] {
        records.extend_from_slice(part);
    }
    let line_start = records.len();
    let written = write_line(records);
    if records[line_start..].starts_with(path) {
        records.drain(line_start..line_start + path.len());
        records[line_start - 1] = 1;
    }
    let length = (records.len() - start - HEADER_BYTES) as u32;
    records[start..start + HEADER_BYTES].copy_from_slice(&length.to_ne_bytes());
    written
}

fn write_line(record: &[u8], output: &mut impl Write) -> io::Result<()> {
    let after_rank = &record[1 + usize::from(record[0])..];
    let path_length = after_rank.iter().take_while(|byte| **byte != 0).count();
    if after_rank[path_length + 1] == 1 {
        output.write_all(&after_rank[..path_length])?;
    }
    output.write_all(&after_rank[path_length + 2..])
}

#[derive(Default)]
pub struct Sorter {
    unsorted: Vec<u8>,
    runs: Vec<Box<[u8]>>,
}

impl Sorter {
    pub fn add(&mut self, records: &[u8]) -> Result<()> {
        self.unsorted.extend_from_slice(records);
        if self.unsorted.len() >= RUN_BYTES {
            self.end_run();
            if self.runs.iter().map(|run| run.len()).sum::<usize>() > MOST_BYTES {
                let limit = units::bytes(MOST_BYTES as f64);
                bail!("--sort holds at most {limit}; leave it out, and pipe the lines to sort(1)");
            }
        }
        Ok(())
    }

    fn end_run(&mut self) {
        let mut rest = &self.unsorted[..];
        let mut records: Vec<&[u8]> = std::iter::from_fn(|| {
            let (length, tail) = rest.split_first_chunk()?;
            rest = tail;
            rest.split_off(..u32::from_ne_bytes(*length) as usize)
        })
        .collect();
        records.sort_unstable();
        let (mut run, mut previous) = (Vec::new(), &[][..]);
        for record in records {
            let shared = record.iter().zip(previous).take_while(|(a, b)| a == b).count();
            push_number(&mut run, shared);
            push_number(&mut run, record.len() - shared);
            run.extend_from_slice(&record[shared..]);
            previous = record;
        }
        self.runs.push(run.into());
        self.unsorted.clear();
    }

    pub fn write_to(mut self, output: &mut impl Write) -> io::Result<()> {
        self.end_run();
        let first = |run| Some(Reverse(next_record(Vec::new(), run)?));
        let mut heads: BinaryHeap<_> =
            self.runs.iter().map(|run| &run[..]).filter_map(first).collect();
        while let Some(Reverse((record, rest))) = heads.pop() {
            write_line(&record, output)?;
            heads.extend(next_record(record, rest).map(Reverse));
        }
        Ok(())
    }
}

/// Turns a run's record into the next, and gives the rest of the run with it.
fn next_record(mut record: Vec<u8>, mut run: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    record.truncate(take_number(&mut run)?);
    let own_bytes = take_number(&mut run)?;
    record.extend_from_slice(run.split_off(..own_bytes)?);
    Some((record, run))
}

/// One byte if the number is small, as nearly all are.
fn push_number(run: &mut Vec<u8>, number: usize) {
    run.extend(std::iter::repeat_n(u8::MAX, number / 255).chain([(number % 255) as u8]));
}

fn take_number(run: &mut &[u8]) -> Option<usize> {
    let length = run.iter().position(|byte| *byte != u8::MAX)? + 1;
    Some(run.split_off(..length)?.iter().map(|byte| usize::from(*byte)).sum())
}
