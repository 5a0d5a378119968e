//! Workloads, phases and parameters in words for someone who has not read the manual.

use serde_json::Value;

use super::labels::{is_size, telling};
use crate::results::names::{
    Param, PhaseName, Word, bonnie_files, data, dirops, etcd, fio, flushes, idle, ior, lab, load,
    locks, long_listing, lookups, maildir, mdtest, meta, order, paths, postgres, prove, readdir,
    shards, small_files, timestamps, tools, writes, xattr,
};
use crate::results::{Measurement, Params, param_text, units};

/// What a check-up is mostly about, the most telling first.
const MAIN: [(PhaseName, &str); 12] = [
    (meta::CREATE, "creating files"),
    (data::WRITE, "writing a large file"),
    (data::READ, "reading a large file"),
    (flushes::APPEND, "appending and flushing"),
    (meta::STAT, "looking up files"),
    (meta::DELETE, "deleting files"),
    (data::SEEK, "random access"),
    (readdir::COLD, "listing from cold"),
    (meta::CREATE_DURABLE, "creating and flushing files"),
    (meta::STAT_MISSING, "looking up missing names"),
    (dirops::CREATE_UNLINK, "creating and deleting"),
    (data::REWRITE, "rewriting a large file"),
];

const OTHERS: &[(PhaseName, &str)] = &[
    (data::PUTC, "writing byte by byte"),
    (data::GETC, "reading byte by byte"),
    (meta::RECREATE, "overwriting files"),
    (meta::STAT_COLD, "looking up files from cold"),
    (dirops::RENAME, "renaming"),
    (dirops::RENAME_CROSS_SHARD, "renaming between subdirectories"),
    (readdir::WARM, "listing again"),
    (readdir::COLD_READAHEAD, "listing with read-ahead"),
    (readdir::COLD_REBUILT, "listing after a rebuild"),
    (readdir::READ_4K, "reading a cached block"),
    (paths::STAT_AGAIN, "looking up one file again"),
    (paths::FSTAT, "checking an open file"),
    (paths::OPEN, "opening a file"),
    (paths::STAT_PATH, "looking up a deep path"),
    (lookups::STAT_MISSING, "uncached lookups"),
    (lookups::STAT, "lookups of existing files"),
    (small_files::SAVE, "saving files"),
    (small_files::CLOSE, "closing written files"),
    (small_files::WRITE_RENAME, "replacing files safely"),
    (writes::APPEND, "appending"),
    (xattr::GET_MISSING, "asking for a missing attribute"),
    (xattr::SET, "setting an extended attribute"),
    (xattr::GET, "reading an extended attribute"),
    (xattr::LIST, "listing extended attributes"),
    (locks::LOCK_UNLOCK, "locking and unlocking"),
    (timestamps::SET_AND_STAT, "setting a file's time"),
    (shards::CREATE, "filling a directory"),
    (order::LIST, "listing names"),
    (order::LIST_AND_STAT, "listing with details"),
    (order::STAT, "visiting listed files"),
    (order::UNLINK, "deleting listed files"),
    (long_listing::LIST_AND_STAT, "listing changed files"),
    (idle::SLEEP, "sleeping for 10 ms"),
    (prove::COMMAND, "the command"),
    (lab::COMMAND, "the command and a flush"),
    (load::READ, "reads under load"),
    (load::WRITE, "writes under load"),
    (load::FLUSH, "flushes under load"),
    (etcd::WAL_FSYNC, "flushing etcd's log"),
    (postgres::FDATASYNC, "commits by fdatasync"),
    (postgres::FSYNC, "commits by fsync"),
    (postgres::OPEN_DATASYNC, "commits by open_datasync"),
    (postgres::OPEN_SYNC, "commits by open_sync"),
    (maildir::DELIVER, "delivering mail"),
    (bonnie_files::SEQ_CREATE, "creating files in order"),
    (bonnie_files::SEQ_STAT, "looking up files in order"),
    (bonnie_files::SEQ_DELETE, "deleting files in order"),
    (bonnie_files::RANDOM_CREATE, "creating files at random"),
    (bonnie_files::RANDOM_STAT, "looking up files at random"),
    (bonnie_files::RANDOM_DELETE, "deleting files at random"),
    (mdtest::DIRECTORY_CREATE, "making directories"),
    (mdtest::DIRECTORY_STAT, "looking up directories"),
    (mdtest::DIRECTORY_RENAME, "renaming directories"),
    (mdtest::DIRECTORY_REMOVE, "removing directories"),
    (mdtest::FILE_CREATE, "creating files"),
    (mdtest::FILE_STAT, "looking up files"),
    (mdtest::FILE_READ, "reading files"),
    (mdtest::FILE_REMOVE, "deleting files"),
    (mdtest::TREE_CREATE, "making a tree"),
    (mdtest::TREE_REMOVE, "removing a tree"),
    (fio::READ, "reading"),
    (fio::WRITE, "writing"),
    (fio::TRIM, "trimming"),
    (fio::MIXED, "reading and writing"),
    (fio::SYNC, "flushing"),
    (ior::WRITE, "writing"),
    (ior::READ, "reading"),
];

const WORKLOADS: [(&str, &str); 19] = [
    (data::NAME, "large files"),
    (meta::NAME, "files in one directory"),
    (dirops::NAME, "workers and directories"),
    (readdir::NAME, "listing a directory"),
    (paths::NAME, "one cached file"),
    (lookups::NAME, "looking up names"),
    (small_files::NAME, "small files"),
    (writes::NAME, "small writes"),
    (flushes::NAME, "flushes"),
    (xattr::NAME, "extended attributes"),
    (timestamps::NAME, "file times"),
    (shards::NAME, "one directory or many"),
    (order::NAME, "visiting a directory"),
    (long_listing::NAME, "long listings"),
    (idle::NAME, "the machine at rest"),
    (prove::NAME, "remedies"),
    (tools::NAME, "everyday programs"),
    (load::NAME, "a steady load"),
    (bonnie_files::NAME, "small files"),
];

const WORDS: [(Word, &str); 6] = [
    (Word::SHARED, "one directory"),
    (Word::FLAT, "one directory"),
    (Word::PRIVATE, "a directory each"),
    (Word::SHARDED, "subdirectories"),
    (Word::LISTING_ORDER, "as listed"),
    (Word::INODE_ORDER, "by inode"),
];

fn position(among: &[(PhaseName, &str)], workload: &str, phase: &str) -> Option<usize> {
    among.iter().position(|(it, _)| (it.workload, it.name) == (workload, phase))
}

/// Such as `creating files`.
pub fn activity(workload: &str, phase: &str) -> String {
    let within = |all: &[(PhaseName, &str)]| Some(all[position(all, workload, phase)?].1.into());
    let named =
        || if workload == tools::NAME { phase.into() } else { format!("{workload} {phase}") };
    within(&MAIN).or_else(|| within(OTHERS)).unwrap_or_else(named)
}

/// A main phase's place among them, from 0.
pub fn rank(workload: &str, phase: &str) -> Option<usize> {
    position(&MAIN, workload, phase)
}

/// Such as `large files`.
pub fn topic(workload: &str) -> &str {
    WORKLOADS.iter().find(|(name, _)| *name == workload).map_or(workload, |(_, words)| words)
}

/// Such as `creating files (200 files)`, with no more in brackets than tells them apart.
pub fn titles<'a>(all: impl IntoIterator<Item = &'a Measurement>) -> Vec<String> {
    distinct(all.into_iter().map(|it| (activity(&it.workload, &it.phase), &it.params)))
}

/// Each stem, and in brackets what tells it from others with the same stem.
pub fn distinct<'a>(items: impl IntoIterator<Item = (String, &'a Params)>) -> Vec<String> {
    let title = |(stem, shown): (String, Params)| match (stem.as_str(), settings(&shown)) {
        ("", settings) => settings,
        (_, settings) if settings.is_empty() => stem,
        (_, settings) => format!("{stem} ({settings})"),
    };
    telling(items).into_iter().map(title).collect()
}

/// Such as `4 KiB each, 16 workers`.
pub fn settings(params: &Params) -> String {
    params.iter().map(|(name, value)| setting(name, value)).collect::<Vec<_>>().join(", ")
}

fn setting(name: &str, value: &Value) -> String {
    let is = |params: &[Param]| params.iter().any(|param| param.name() == name);
    let (words, size) = (name.replace('_', " "), |bytes| units::bytes(bytes as f64));
    let is_meant = |word: &Word| word.param.name() == name && value == word.text;
    match (value, value.as_u64()) {
        (Value::String(text), _) => {
            WORDS.iter().find(|(word, _)| is_meant(word)).map_or(text.as_str(), |it| it.1).into()
        }
        (Value::Bool(true), _) => words,
        (Value::Bool(false), _) => format!("not {words}"),
        (_, Some(count)) if is(&[Param::WORKERS, Param::FILES, Param::SHARDS, Param::TASKS]) => {
            let noun = if count == 1 { words.trim_end_matches('s') } else { &words };
            format!("{} {noun}", units::count(count))
        }
        (_, Some(count)) if is(&[Param::BATCH]) => format!("{count} at a time"),
        (_, Some(bytes)) if is(&[Param::SIZE]) => size(bytes),
        (_, Some(bytes)) if is(&[Param::FILE_SIZE]) => format!("{} each", size(bytes)),
        (_, Some(bytes)) if is(&[Param::BLOCK_SIZE]) => format!("{} blocks", size(bytes)),
        (_, Some(bytes)) if is_size(name) => format!("{words} {}", size(bytes)),
        _ => format!("{words} {}", param_text(value)),
    }
}

/// `a, b and c`. Past `most`, the rest are counted.
pub fn listed(names: &[impl AsRef<str>], most: usize) -> String {
    let mut names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    let more = format!("{} more", names.len().saturating_sub(most));
    if names.len() > most.saturating_add(1) {
        names.truncate(most);
        names.push(&more);
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// Only for our own words: a name keeps its case.
pub fn capitalised(words: &str) -> String {
    let mut characters = words.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::names::params;

    #[test]
    fn a_title_has_only_what_tells_it_from_its_namesakes() {
        let [one, many] = [1, 16].map(|n| params! { WORKERS => n, LAYOUT => Word::SHARED });
        let stems = ["lookups", "lookups", "renaming"].map(String::from);
        assert_eq!(
            distinct(stems.into_iter().zip([&one, &many, &many])),
            ["lookups (1 worker)", "lookups (16 workers)", "renaming"]
        );
    }

    #[test]
    fn a_long_list_counts_its_rest() {
        assert_eq!(listed(&["a", "b", "c"], 2), "a, b and c");
        assert_eq!(listed(&["a", "b", "c", "d"], 2), "a, b and 2 more");
    }
}
