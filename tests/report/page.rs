//! What each kind of report opens with, on the page, on the screen and in Markdown.

use std::fs;

use serde_json::{Value, json};

use crate::compare::{BASE, compare, result};
use crate::support::{Run, fswhy};
use crate::{one_a_line, report, saved, with_files};

pub const CHECK_UP: &str = include_str!("../project/fixtures/format-1/check.json");
const PROFILE: &str = include_str!("../project/fixtures/format-1/profile.json");
const DOUBLE: [f64; 3] = [1.98, 2.0, 2.02];

/// A result whose creates are always alike, and whose 1,000 stats take these times.
fn labelled(label: &str, seconds: &[f64]) -> Value {
    let mut document = result(seconds);
    document["run"]["label"] = label.into();
    document
}

fn shown(results: &[Value], flags: &str) -> String {
    report(one_a_line(results), flags).exits(0).stdout
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The screen, the page and Markdown, each on one line.
fn everywhere(results: &[Value]) -> [String; 3] {
    ["", "--html -", "--markdown"].map(|flags| squeezed(&shown(results, flags)))
}

fn screen(result: &str, variables: &[(&str, &str)]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, result).unwrap();
    fswhy("report").arg(file.path()).envs(variables.iter().copied()).run().exits(0).stdout
}

#[test]
fn a_comparison_names_the_winner_the_margin_and_the_noise() {
    for text in everywhere(&[labelled("nfs", &DOUBLE), labelled("ssd", &BASE)]) {
        let win = text.find("ssd is faster in 1 of 2 tests: 2.00x at looking up files.").unwrap();
        assert!(text.contains("difference in 1 of 2 tests: creating files."), "{text}");
        assert!(win < text.find("500/s").unwrap(), "{text}");
    }
}

#[test]
fn sides_within_the_noise_share_the_lead_and_memory_is_set_aside() {
    let mut memory = labelled("ram", &[0.099, 0.1, 0.101]);
    memory["targets"] = json!([{"path": "/dev/shm", "fs_type": "tmpfs"}]);
    let all =
        [labelled("a", &BASE), labelled("b", &DOUBLE), labelled("c", &[1.0, 1.01, 1.02]), memory];
    let text = squeezed(&shown(&all, ""));
    assert!(text.starts_with("a, b, c and ram compared WINS ram is fastest in 1 of 2"), "{text}");
    assert!(
        text.contains("not in memory, a and c share the lead in 1 of 2 tests: 2.00x"),
        "{text}"
    );
}

#[test]
fn one_sample_names_no_winner() {
    for text in everywhere(&[labelled("a", &[1.0]), labelled("b", &[2.0])]) {
        assert!(
            text.contains("Too few repeats to tell") && !text.contains("is faster in"),
            "{text}"
        );
    }
}

#[test]
fn unlike_sizes_share_no_row_and_the_smaller_cannot_win() {
    let mut cut_short = labelled("small", &BASE);
    cut_short["measurements"][1]["params"]["files"] = 30.into();
    let results = [labelled("large", &DOUBLE), cut_short];
    let text = shown(&results, "");
    assert!(
        squeezed(&text).contains("stat large 1,000 files 500/s can't tell small 30 files 1.00k/s"),
        "{text}"
    );
    assert!(
        !text.contains("WINS")
            && !text.lines().any(|it| it.contains("500/s") && it.contains("1.00k/s"))
    );
    assert_eq!(shown(&results, "--html -").matches(r#"<figure class="card">"#).count(), 1);
}

#[test]
fn results_of_different_plans_are_not_ranked() {
    let other = labelled("b", &DOUBLE).to_string().replace("files=1000", "files=10");
    let other = serde_json::from_str(&other.replace(r#""files":1000"#, r#""files":10"#)).unwrap();
    for text in everywhere(&[labelled("a", &BASE), other]) {
        assert!(text.contains("no measurement of the same kind and size"), "{text}");
    }
}

#[test]
fn a_warning_of_several_sides_is_shown_once() {
    let warned = |label| {
        let mut document = labelled(label, &BASE);
        document["warnings"] = json!([{"id": "clock", "message": "The clock is slow."}]);
        document
    };
    let compared = compare(&[warned("a")], &[warned("b")], "").exits(0).stdout;
    for text in everywhere(&[warned("a"), warned("b")]).into_iter().chain([compared]) {
        assert_eq!(text.matches("The clock is slow.").count(), 1, "{text}");
        assert!(text.contains("a and b: The clock"), "{text}");
    }
}

#[test]
fn flushes_are_compared_with_their_latencies() {
    let [screen, page, markdown] = everywhere(&saved()[1..3]);
    assert!(screen.contains("latency p50 6.21 ms 12.2 us latency p99 13.2 ms 27.8 us"), "{screen}");
    assert!(page.contains("latency: p50 6.21 ms, p99 13.2 ms"));
    assert!(markdown.contains("| latency p99 | 13.2 ms | 27.8 us |"));
}

#[test]
fn a_filesystem_named_for_its_kind_is_not_on_itself() {
    let mut document = labelled("run", &BASE);
    document["targets"] =
        json!([{"path": "/a", "label": "ext4", "fs_type": "ext4", "mount_options": "noatime"}]);
    for text in everywhere(&[document]) {
        assert!(
            text.contains("noatime")
                && !text.contains("ext4 on ext4")
                && !text.contains("ext4 ext4")
        );
    }
}

#[test]
fn markdown_for_a_pull_request_folds_all_that_did_not_change() {
    let unfolded = |seconds: &[f64], status| {
        let (old, new) = (labelled("main", &BASE), labelled("branch", seconds));
        let markdown = compare(&[old], &[new], "--markdown").exits(status).stdout;
        let (top, fold) = markdown.split_once("<details>").unwrap();
        assert!(fold.contains("| create |") && fold.ends_with("</details>\n"), "{fold}");
        top.trim_end().to_owned()
    };
    assert_eq!(
        unfolded(&BASE, 0),
        "## branch against main\n\n**No regression of over 10% is shown.** In all: 2 can't tell."
    );
    let slower = unfolded(&DOUBLE, 3);
    assert!(slower.contains("| meta | main | branch |") && slower.contains("| stat |"), "{slower}");
    assert!(!slower.contains("| create |"), "{slower}");
}

#[test]
fn markdown_of_a_comparison_replaces_its_own_kind_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a"), result(&BASE).to_string()).unwrap();
    let write = |command| fswhy(command).args(["--markdown", "out"]).current_dir(&directory).run();
    for command in ["compare a a", "report a a", "compare a a"] {
        write(command).exits(0);
    }
    let out = directory.path().join("out");
    fs::write(&out, fs::read_to_string(&out).unwrap() + "\n<details>Mine</details>\n").unwrap();
    write("compare a a").exits(2).says("would overwrite");
}

#[test]
fn a_profile_opens_with_a_bar_whose_parts_make_the_whole() {
    let page = report(PROFILE, "--html -").exits(0).stdout;
    let at = |words| page.find(words).unwrap();
    assert!(
        at("The 4.00 ms from start to end") < at("By directory") && at("By file") < at("<details>")
    );
    let parts = page.split_once(r#"<ul class="parts">"#).unwrap().1.split_once("</ul>").unwrap().0;
    assert!(parts.contains("<b>13%</b> the filesystem"), "{parts}");
    let share = |part: &str| part.split_once('%').unwrap().0.parse::<f64>().unwrap();
    assert!((parts.split("<b>").skip(1).map(share).sum::<f64>() - 100.0).abs() < 2.0, "{parts}");
}

#[test]
fn a_log_without_a_clock_has_no_time_outside_its_calls() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let calls = [r#"access("/a", F_OK)"#, "brk(NULL)", "pause()", r#"unlink("/b")"#];
        let log = calls.map(|call| format!("{call} = 0 <0.{:06}>\n", random.u32(1..999_999)));
        let page = with_files("report log --html -", &[("log", log.concat().as_bytes())]);
        let page = page.exits(0).stdout;
        assert!(page.contains("other system calls") && !page.contains("outside any call"));
    }
}

#[test]
fn charts_have_plain_names() {
    let page = report(CHECK_UP, "--html -").exits(0).stdout;
    let charts = page.split_once(r#"id="figures""#).unwrap().0;
    assert!(charts.contains("uncached lookups (16 workers)"));
    for internal in ["stat-missing", "file_size", "dirops", " x16"] {
        assert!(!charts.contains(internal), "{internal}");
    }
}

#[test]
fn the_screen_uses_the_width_that_it_has() {
    let widest = |result, columns| {
        screen(result, &[("COLUMNS", columns)])
            .lines()
            .map(|line| line.chars().count())
            .max()
            .unwrap()
    };
    for result in [CHECK_UP, PROFILE] {
        assert!(widest(result, "50") <= 50);
        assert!((100..=140).contains(&widest(result, "140")));
    }
    let path = format!("/{}file", "directory/".repeat(8));
    let profile = PROFILE.replace("/path-24", &path);
    assert!(screen(&profile, &[("COLUMNS", "140")]).contains(&path));
    assert!(!screen(&profile, &[]).contains(&path));
}

#[test]
fn the_screen_is_ascii_unless_the_locale_is_utf8() {
    let result = saved()[1].to_string().replace(r#""ext4""#, r#""café""#);
    let ascii = screen(&result, &[("LC_ALL", "C"), ("LANG", "en_US.UTF-8")]);
    assert!(
        ascii.is_ascii() && ascii.contains("+-2%") && ascii.contains(r"caf\xc3\xa9"),
        "{ascii}"
    );
    let utf8 = screen(&result, &[("LANG", "de_DE.utf8")]);
    assert!(utf8.contains("±2%") && utf8.contains("café"), "{utf8}");
}
