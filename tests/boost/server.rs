//! A slow mock that knows whether the command or the prefetcher made each request.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::support::mock::{Answer, Mock, Op, Request, Settings};
use crate::support::{Ran, Run, fswhy};

/// Long enough that a debug build on a busy machine still gains from overlapping calls.
pub const LATENCY: Duration = Duration::from_millis(10);
pub const LONG: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Seen {
    pub op: Op,
    pub path: PathBuf,
    pub by_prefetcher: bool,
}

pub struct Server {
    pub mock: Mock,
    waited_for: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub fn slow(settings: Settings) -> Self {
        Self::delayed(settings, LATENCY)
    }

    /// For tests that only count requests.
    pub fn near(settings: Settings) -> Self {
        Self::delayed(settings, LATENCY / 5)
    }

    fn delayed(settings: Settings, latency: Duration) -> Self {
        Self::answering(settings, move |request| match request.op {
            Op::Release | Op::Releasedir | Op::Flush | Op::Getxattr => Answer::Proceed,
            _ => Answer::Delay(latency),
        })
    }

    pub fn answering(
        settings: Settings,
        mut answer: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        let (mock, waited_for) = (Mock::with(settings), Arc::<Mutex<Vec<Seen>>>::default());
        let (log, mut threads) = (Arc::clone(&waited_for), HashMap::new());
        mock.hook(move |request| {
            let answer = answer(request);
            if answer != Answer::Proceed {
                let thread = request.thread;
                let by_prefetcher = *threads.entry(thread).or_insert_with(|| is_prefetcher(thread));
                let seen = Seen { op: request.op, path: request.path(), by_prefetcher };
                log.lock().unwrap().push(seen);
            }
            answer
        });
        Self { mock, waited_for }
    }

    /// `folders` directories of `files` each under `top`, listed in no order of name.
    pub fn add_tree(&self, top: &str, folders: usize, files: usize) {
        for folder in (0..folders).map(|index| index * 7 % folders) {
            let path = Path::new(top).join(format!("user{}/folder{folder:02}", folder % 3));
            self.mock.add_files(path, files, 100);
        }
    }

    /// Those that were not free, whoever made them.
    pub fn requests(&self) -> usize {
        self.waited_for.lock().unwrap().len()
    }

    pub fn seen(&self, by_prefetcher: bool, ops: &[Op]) -> Vec<PathBuf> {
        let all = self.waited_for.lock().unwrap();
        let wanted = |seen: &&Seen| seen.by_prefetcher == by_prefetcher && ops.contains(&seen.op);
        all.iter().filter(wanted).map(|seen| seen.path.clone()).collect()
    }

    /// The requests for a file's attributes that the command, or the prefetcher, had to make.
    pub fn file_stats(&self, by_prefetcher: bool) -> usize {
        let is_file = |path: &&PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.strip_prefix('f').is_some_and(|number| number.parse::<u32>().is_ok())
        };
        self.seen(by_prefetcher, &[Op::Lookup, Op::Getattr]).iter().filter(is_file).count()
    }

    /// Runs a shell script under boost, with the mock's root as `$0`. The mock keeps no access times.
    pub fn boost(&self, flags: &str, script: &str) -> (Ran, Value) {
        let script = script.replace("$0", self.mock.path().to_str().unwrap());
        boost(
            fswhy("boost --ignore-atime").args(flags.split_whitespace()),
            self.mock.path(),
            &script,
        )
    }
}

/// Runs a shell script that must succeed under `boost`, and returns the result document too.
pub fn boost(boost: &mut Command, directory: &Path, script: &str) -> (Ran, Value) {
    let saved = tempfile::NamedTempFile::new().unwrap();
    boost.arg("--json").arg(saved.path()).arg(directory).args(["--", "sh", "-c", script]);
    let ran = boost.run().exits(0);
    (ran, serde_json::from_slice(&std::fs::read(saved.path()).unwrap()).unwrap())
}

pub fn fetched(document: &Value, count: &str) -> u64 {
    document["boost"]["fetched"][count].as_u64().unwrap_or_else(|| panic!("{count}: {document}"))
}

pub fn paused_for(document: &Value, reason: &str) -> bool {
    let pauses = document["boost"]["fetched"]["pauses"].as_array().unwrap();
    pauses.iter().any(|pause| pause["reason"] == reason)
}

pub fn is_prefetcher(thread: u32) -> bool {
    std::fs::read(format!("/proc/{thread}/comm")).is_ok_and(|name| name == b"fswhy-prefetch\n")
}
