//! Every kind of file, as people save it.

use serde_json::Value;

use crate::{documents, each, fixture, report};

const KINDS: [&str; 13] = [
    "saved.jsonl",
    "bonnie.csv",
    "fio-fdatasync.json",
    "fio-2.txt",
    "io500.txt",
    "ior.json",
    "ior.txt",
    "mdtest-4.txt",
    "mountstats-after.txt",
    "strace.log",
    "strace-no-times.log",
    "strace-pipe-wait.txt",
    "fio-interrupted.json",
];
const BANNER: &str = "srun: job 42 has been allocated resources\n{\"level\": \"info\", \"format\": \"text\"}\n\
                      Loading modules {\"gcc/12\"\n======\n";

fn framed(text: &str, before: &str, after: &str) -> String {
    text.lines().map(|line| format!("{before}{line}{after}\n")).collect()
}

fn commands(content: impl AsRef<[u8]>) -> Vec<Value> {
    documents(content).iter().map(|it| it["run"]["command"].clone()).collect()
}

#[test]
fn what_was_added_to_the_lines_changes_nothing() {
    let frames = [
        ("  0: ", ""),
        ("[1,0]<stdout>:", ""),
        ("[prterun-a-7@1,0]<stdout>: ", ""),
        ("[0] ", ""),
        ("> > ", "\r"),
        ("\x1b[1;32m", "\x1b[0m"),
        ("node-7: ", ""),
        ("2026-01-02T03:04:05.678Z > 0: ", "  "),
    ];
    for name in KINDS {
        let (text, clean) = (fixture(name), documents(fixture(name)));
        for (before, after) in frames {
            assert_eq!(documents(framed(&text, before, after)), clean, "{name} after {before:?}");
        }
        if !name.contains(".json") {
            assert_eq!(documents(text.replace(' ', "\u{a0}")), clean, "{name}");
        }
        assert_eq!(documents(format!("{BANNER}```\n{text}```\nJob ended\n")), clean, "{name}");
    }
}

#[test]
fn appended_runs_are_separate_results() {
    // The rows of bonnie++ are repeats, and snapshots are two ends of one result.
    for name in KINDS.iter().filter(|name| !name.starts_with(['b']) && !name.contains("stats")) {
        let once = documents(fixture(name));
        assert_eq!(documents(fixture(name).repeat(2)), [&once[..], &once].concat(), "{name}");
    }
}

#[test]
fn ranks_that_ran_side_by_side_are_separate_results() {
    for name in ["fio-fdatasync.json", "ior.txt", "mdtest-4.txt", "strace.log"] {
        let mixed: String =
            fixture(name).lines().map(|line| format!("0: {line}\n1: {line}\n")).collect();
        let once = documents(fixture(name));
        assert_eq!(documents(mixed), [&once[..], &once].concat(), "{name}");
    }
}

#[test]
fn a_long_line_that_srun_cut_in_pieces_is_joined() {
    let line = fixture("saved.jsonl").lines().max_by_key(|line| line.len()).unwrap().to_owned();
    let pieces = line.as_bytes().chunks(1024).flat_map(|piece| [b"0: ", piece, b"\n"].concat());
    assert!(line.len() > 1024);
    assert_eq!(documents(pieces.collect::<Vec<_>>()), documents(line));
}

#[test]
fn one_job_may_have_run_several_tools() {
    let names = ["fio-fdatasync.json", "fio-2.txt", "mdtest-4.txt", "ior.txt", "io500.txt"];
    let all = names.map(fixture).concat();
    assert_eq!(commands(&all), ["fio", "fio", "mdtest", "ior", "io500"]);
    let alone = names.map(|name| documents(fixture(name))).concat();
    assert_eq!(documents(all), alone);
}

#[test]
fn a_result_that_broke_off_does_not_hide_the_next() {
    let whole = fixture("fio-fdatasync.json");
    for cut in ["\"jobs\"", "\"write\": {", "\"sync\": {"] {
        let read = documents(format!("{}\n{whole}", whole[..whole.find(cut).unwrap()].trim_end()));
        assert_eq!(
            (read.len(), each(&read[0]["warnings"], "id")[0].as_str()),
            (1, Some("runs-left-out"))
        );
    }
}

#[test]
fn mangled_files_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(3);
    let scraps = [
        "",
        "\n",
        "é",
        "\"",
        "{",
        "}",
        ":",
        ",",
        " ",
        "(",
        "0",
        "99999999999999999999",
        "18446744073709551615",
    ];
    for name in KINDS[2..].repeat(8) {
        let mut text = fixture(name).into_bytes();
        for _ in 0..3 {
            let at = random.usize(..text.len() - 8);
            text.splice(at..at + random.usize(..8), random.choice(scraps).unwrap().bytes());
        }
        assert!(matches!(report(text, "--json /dev/null --html /dev/null").code, Some(0 | 1)));
    }
}
