//! `bench load` and `check --for`, on real filesystems and on the mock.

#[path = "../support/mod.rs"]
mod support;

mod existing_file;
mod fitness;
mod mix;
mod rate;
mod sweep;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use support::mock::{Mock, Settings};
use support::{Run, fswhy};

/// One short repeat on a small file, unless `words` say otherwise.
fn load(words: &str, directory: &Path) -> Command {
    let usual = ["--repeat 1", "--duration 300ms", "--size 1m"];
    let usual = usual.iter().filter(|flag| !words.contains(flag.split(' ').next().unwrap()));
    let mut command =
        fswhy(&format!("bench load {words} {}", Vec::from_iter(usual.copied()).join(" ")));
    command.arg(directory);
    command
}

#[track_caller]
fn document(command: &mut Command) -> Value {
    command.args(["--json", "-"]).run().exits(0).json()
}

/// It sees every read and write as it was made.
fn uncached_mock() -> Mock {
    Mock::with(Settings { direct_io: true, ..Settings::default() })
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn phases(document: &Value) -> Vec<&str> {
    elements(&document["measurements"]).iter().map(|it| it["phase"].as_str().unwrap()).collect()
}

#[track_caller]
fn phase<'d>(document: &'d Value, name: &str) -> &'d Value {
    let index = phases(document).iter().position(|it| *it == name);
    &document["measurements"][index.unwrap_or_else(|| panic!("no {name}: {}", document["skipped"]))]
}

#[track_caller]
fn ops(document: &Value, name: &str) -> u64 {
    phase(document, name)["ops"].as_u64().unwrap()
}

#[track_caller]
fn latency_ms(measurement: &Value, percentile: &str) -> f64 {
    measurement["latency_ns"][percentile].as_f64().unwrap() / 1e6
}

fn finding<'d>(document: &'d Value, id: &str) -> Option<&'d Value> {
    elements(&document["findings"]).iter().find(|it| it["id"] == id)
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The screen with its line breaks taken out.
fn unwrapped(screen: &str) -> String {
    screen.split_whitespace().collect::<Vec<_>>().join(" ")
}
