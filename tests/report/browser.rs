//! The page in real Chromium.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::page::CHECK_UP;
use crate::support::{Run, is_root, needs};
use crate::{escaping, one_a_line, report, saved};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --allow-file-access-from-files";

/// What `probe.html` finds in the page at a phone's width, light and dark, and at a desktop's.
fn inspected(results: &str) -> Vec<Value> {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("page.html"), report(results, "--html -").exits(0).stdout).unwrap();
    fs::write(path("probe.html"), include_str!("probe.html")).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(FLAGS.split_whitespace()).args(is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", path("profile").display()));
    let dom = chromium.arg("--dump-dom").arg(path("probe.html")).run().exits(0).stdout;
    let found = dom.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0;
    serde_json::from_str(found).unwrap()
}

#[test]
fn the_page_has_every_part_and_fits_every_screen() {
    needs!("chromium");
    let sections = [
        "Who wins at what",
        "Where the time went",
        "Processes and paths",
        "Findings",
        "Side by side",
        "Behind the findings",
        "Cost against directory size",
        "Speed-up against workers",
        "Listing call by call",
        "Latency distributions",
        "Throughput over time",
        "Worker by worker",
        "System calls",
        "Flame graph",
        "Figures",
        "Machine and method",
    ];
    let views = inspected(&one_a_line(&saved()));
    for view in &views {
        assert_eq!(view["sections"], json!(sections));
        assert_eq!((&view["overflow"], &view["clipped"]), (&json!(0), &json!([])));
        assert_eq!((&view["foreignElements"], &view["deadLinks"]), (&json!(0), &json!([])));
        assert!(view["smallestText"].as_f64().unwrap() >= 10.0, "{view}");
        assert!(view["leastContrast"].as_f64().unwrap() >= 4.5, "{view}");
    }
    assert_eq!((&views[0]["dark"], &views[1]["dark"]), (&json!(false), &json!(true)));
}

#[test]
fn the_first_screen_of_a_check_up_has_the_answer_and_no_probe() {
    needs!("chromium");
    let desktop = &inspected(CHECK_UP)[2];
    let seen = desktop["firstScreen"].as_str().unwrap();
    for words in [
        "Slow: each call on a name waits for a round trip",
        "10,000 empty files take 25.6 s to create",
        "Overlap the calls",
        "After: 16 lookups at once 7.40k/s",
    ] {
        assert!(seen.contains(words), "no {words} in {seen}");
    }
    assert_eq!(desktop["chartsUnfolded"], 1);
}

#[test]
fn hostile_names_become_no_elements_and_break_no_layout() {
    needs!("chromium");
    for view in inspected(&escaping::hostile_results()) {
        assert_eq!((&view["foreignElements"], &view["overflow"]), (&json!(0), &json!(0)));
    }
}
