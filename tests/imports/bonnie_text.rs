//! The text report of bonnie++, without its CSV line.

use std::process::Command;

use serde_json::json;

use crate::support::{Run, fswhy, needs};
use crate::{MIB, assert_near, document, documents, each, find, phase, report, with_files};

const DATA: &str = "------Sequential Output------ --Sequential Input- --Random-
                    -Per Chr- --Block-- -Rewrite- -Per Chr- --Block-- --Seeks--
Machine        Size K/sec %CP K/sec %CP K/sec %CP K/sec %CP K/sec %CP  /sec %CP";
const FILES: &str = "------Sequential Create------ --------Random Create--------
storage-node-seven  -Create-- --Read--- -Delete-- -Create-- --Read--- -Delete--
files:max:min        /sec %CP  /sec %CP  /sec %CP  /sec %CP  /sec %CP  /sec %CP
        8:4096:10/4  2048  30 +++++ +++  4000  41  1900  29  9100  12  3500  44
Latency               210ms     310us   12000us     220ms      45us       101s";
const LATENCIES: &str =
    "Latency             11000us     150ms     320ms    9000us   70000us    1200ms";
const WHOLE: &str =
    "storage-node-se 16G   610  98 204800  21 81920   9  2500  97 307200  14 410.5   6";
const SCALED: &str =
    "storage-node-se 16G  610k  98  200m  21 80.0m   9 2500k  97  1.5g  14 410.5   6";

fn text(version: &str, row: &str) -> String {
    format!("Version {version:>5}       {DATA}\n{row}\nVersion {version:>5}       {FILES}\n")
}

#[test]
fn both_tables_are_one_result() {
    let document = document(text("1.97", &format!("{WHOLE}\n{LATENCIES}")));
    assert_eq!(document["measurements"].as_array().unwrap().len(), 11);
    let write = phase(&document, "write");
    assert_near(&write["bytes_per_second"], 200.0 * MIB);
    assert_eq!((&write["bytes"], &write["cpu_percent"]), (&json!(16u64 << 30), &json!(21.0)));
    assert_eq!(write["max_latency_ns"], 150_000_000);
    assert_near(&phase(&document, "seek")["ops_per_second"], 410.5);
    let delete = phase(&document, "random-delete");
    assert_near(&delete["ops_per_second"], 3500.0);
    assert_eq!(delete["max_latency_ns"], 101_000_000_000u64);
    let settings = json!({"files": 8192, "max_size": 4096, "min_size": 10, "directories": 4});
    assert_eq!(delete["params"], settings);
}

#[test]
fn rates_that_bonnie_prints_wrong_are_left_out_and_rounded_ones_are_called_so() {
    for wrong in ["8192", "-2144273672"] {
        let document = document(text("2.00a", SCALED).replace("2048", wrong));
        assert_near(&phase(&document, "putc")["bytes_per_second"], 610.0 * 1024.0);
        assert_near(&phase(&document, "rewrite")["bytes_per_second"], 80.0 * MIB);
        assert_near(&phase(&document, "read")["bytes_per_second"], 1536.0 * MIB);
        assert_eq!(each(&document["measurements"], "workload"), ["data"; 6]);
        let skipped = find(&document["skipped"], "what", "bonnie-files seq-create");
        assert!(skipped["reason"].as_str().unwrap().contains("wrong rate"));
        find(&document["warnings"], "id", "rates-rounded");
    }
}

#[test]
fn wrapped_rows_and_closed_up_spaces_read_the_same() {
    let fast = "nfs    4G:4k::65536           51200  21 20480   9           61440  14 410.5   6
Latency                         150ms     320ms             70000us    1200ms";
    for clean in [text("1.97", &format!("{WHOLE}\n{LATENCIES}")), text("1.97", fast)] {
        let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
        let closed_up: String = clean.lines().map(words).collect();
        let wrapped = clean.replace(" 410.5", "\n410.5").replace("  3500", "\n3500");
        for variant in [closed_up, wrapped] {
            assert_eq!(documents(&variant), documents(&clean), "{variant}");
        }
    }
    let document = &documents(text("1.97", fast))[0];
    assert_eq!(each(&document["measurements"], "phase"), ["write", "rewrite", "read", "seek"]);
    assert_eq!(phase(document, "read")["max_latency_ns"], 70_000_000);
    let seek = &phase(document, "seek")["params"];
    assert_eq!((&seek["block_size"], &seek["seeks"]), (&json!(4096), &json!(65536)));
}

#[test]
fn a_row_that_was_cut_is_not_taken_for_a_run_without_characters() {
    let whole = text("1.97", WHOLE);
    for cut in ["204800", "307200", "410.5", "1900"] {
        report(&whole[..whole.find(cut).unwrap()], "").exits(1).says("truncated");
    }
}

#[test]
fn the_text_of_real_runs_agrees_with_their_csv() {
    needs!("bonnie++");
    let directory = tempfile::tempdir().unwrap();
    let user = rustix::process::geteuid().is_root().then_some(["-u", "root"]);
    let mut compared = 0;
    // The real program's file tests call the machine-wide `sync`, so it must not run them.
    for (mut bonnie, files) in [(Command::new("bonnie++"), "-n0"), (fswhy("bonnie++"), "-n1")] {
        bonnie
            .arg(files)
            .args("-s 8:4096:1000 -r 0 -f1 -m real -d".split(' '))
            .arg(directory.path());
        let printed = bonnie.args(user.into_iter().flatten()).run().exits(0).stdout;
        let (tables, _) = printed.trim_end().rsplit_once('\n').unwrap();
        let (from_text, from_csv) = (document(tables), document(&printed));
        for ours in from_text["measurements"].as_array().unwrap() {
            let exact = find(&from_csv["measurements"], "id", ours["id"].as_str().unwrap());
            let rate = |it: &serde_json::Value| it["ops_per_second"].as_f64().unwrap();
            assert!((rate(ours) / rate(exact) - 1.0).abs() < 0.06, "{printed}");
            assert_eq!(ours["max_latency_ns"], exact["max_latency_ns"], "{printed}");
            compared += 1;
        }
    }
    assert!(compared >= 12);
}

#[test]
fn the_rows_of_version_1_03_belong_to_their_names() {
    let files = FILES.replace("storage-node-seven", "").replace("\n  ", "\n\t");
    let (heading, _) = files.split_once("8:4096").unwrap();
    let cells = " 469  98  1476  98 16855  89   459  98  7132  99   688  25";
    let data = |name: &str| WHOLE.replace("storage-node-se", name) + "\n";
    let alone = document(format!("Version  1.03 {DATA}\n{}{heading}16 {cells}\n", data("a")));
    assert_eq!(alone["measurements"].as_array().unwrap().len(), 12);
    let names = ["raid 5", "3ware", "2.6.20"];
    let rows = names.map(|name| format!("{name} 16 {cells}\n")).concat();
    let text = format!("Version  1.03 {DATA}\n{}{heading}\n{rows}", names.map(data).concat());
    report(text.replacen(" 81920   9  2500  97 307200  14 410.5   6", "", 1), "")
        .exits(1)
        .says("raid 5");
    report(&text[..text.len() - 20], "").exits(1).says("2.6.20");
    let all = documents(text);
    assert_eq!(Vec::from_iter(all.iter().map(|it| &it["run"]["label"])), names);
    for create in all.iter().map(|it| phase(it, "seq-create")) {
        assert_eq!((&create["ops"], &create["cpu_percent"]), (&json!(16384), &json!(98.0)));
    }
}

#[test]
fn runs_of_different_sizes_are_set_against_each_other() {
    let old = text("1.97", WHOLE);
    let new = old.replace("16G", "64G").replace("307200", "30720");
    let files = [("old", old.as_bytes()), ("new", new.as_bytes())];
    let screen = with_files("report old new", &files).exits(0).stdout;
    assert!(screen.contains("64 GiB") && !screen.contains("Left out"), "{screen}");
    let screen = with_files("compare old new", &files).exits(3).stdout;
    assert!(!screen.contains("too unlike"), "{screen}");
}
