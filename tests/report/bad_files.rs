//! Files that cannot be read get a message with the cause, and no file is lost.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Run, fswhy};
use crate::{each_leaf, fixture, fixture_text, one_a_line, report, saved, with_files};

const EVERY_OUTPUT: &str = "--json /dev/null --csv /dev/null --html /dev/null --markdown /dev/null";

#[test]
fn each_kind_of_bad_file_is_named() {
    let whole = saved()[0].to_string();
    let newer = whole.replace("\"format\":1", "\"format\":2");
    let damaged = whole.replace("\"status\":\"complete\"", "\"status\":7");
    let deep = format!("{{\"a\":{}", "[".repeat(100_000));
    let cases: [(&[u8], &str); 8] = [
        (b" \n", "empty"),
        (&whole.as_bytes()[..whole.len() / 2], "truncated"),
        (br#"{"name": "a package"}"#, "not a fswhy result"),
        (b"\x89PNG\r\n", "not a fswhy result"),
        (b"\x1f\x8b\x08", "compressed"),
        (newer.as_bytes(), "newer format 2"),
        (damaged.as_bytes(), "damaged"),
        (deep.as_bytes(), "nested too deeply"),
    ];
    for (content, cause) in cases {
        report(content, "").exits(1).says("given").says(cause);
        let files = [("good", whole.as_bytes()), ("bad", content)];
        with_files("compare good bad", &files).exits(1).says("bad").says(cause);
    }
    fswhy("report /absent.json").run().exits(1).says("No such file");
    fswhy("report /").run().exits(1).says("directory");
}

#[test]
fn huge_and_endless_files_are_refused_unread() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(8 << 30).unwrap();
    fswhy("report").arg(huge.path()).run().exits(1).says("too large").says("256 MiB");
    fswhy("report /dev/zero").run().exits(1).says("not a fswhy result");
}

#[test]
fn an_input_is_never_overwritten_nor_an_output_emptied() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::copy(fixture("bonnie.csv"), path("old.csv")).unwrap();
    let earlier = report(fixture_text("bonnie.csv"), "--html -").exits(0).stdout;
    fs::write(path("page.html"), &earlier).unwrap();
    let run = |words| fswhy(words).current_dir(&directory).run();
    run("report old.csv --csv ./old.csv").exits(2).says("also an input");
    let redirected = File::open(path("old.csv")).unwrap();
    fswhy("report - --csv old.csv").current_dir(&directory).stdin(redirected).run().exits(2);
    run("report old.csv absent --html page.html").exits(1);
    assert_eq!(fs::read_to_string(path("old.csv")).unwrap(), fixture_text("bonnie.csv"));
    assert_eq!(fs::read_to_string(path("page.html")).unwrap(), earlier);
}

#[test]
fn standard_input_is_read_once() {
    let input = File::open(fixture("mdtest-4.txt")).unwrap();
    assert_eq!(
        fswhy("report - --json -").stdin(input).run().exits(0).json()["run"]["command"],
        "mdtest"
    );
    fswhy("compare - -").run().exits(2).says("only once");
}

#[test]
fn absurd_figures_break_no_output() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..8 {
        let mut documents = saved();
        let mut spoil = |key: &str, leaf: &mut Value| {
            if ["format", "exit_code", "worker", "host", "pid", "thread"].contains(&key)
                || random.u8(..8) > round
            {
                return;
            }
            if leaf.is_f64() {
                *leaf = json!(random.choice([0.0, -1.0, 5e-324, 1e-300, 1.7e308, -1.7e308]));
            } else if leaf.is_u64() {
                *leaf = json!(random.choice([0, 1, u64::MAX]));
            }
        };
        documents.iter_mut().for_each(|document| each_leaf(document, &mut spoil));
        let (new, old) = (one_a_line(&documents), one_a_line(&saved()));
        report(&new, &format!("{EVERY_OUTPUT} --redact")).exits(0);
        let words = format!("compare old new {EVERY_OUTPUT}");
        let ran = with_files(&words, &[("old", old.as_bytes()), ("new", new.as_bytes())]);
        assert!(matches!(ran.code, Some(0 | 1 | 3)), "{}", ran.stderr);
    }
}

#[test]
fn mangled_text_of_other_tools_is_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    let scraps = ["", "\n", "é", "\"", "<", ",", " ", "(", "\\", "0", "99999999999999999999999"];
    for name in ["bonnie.csv", "mdtest-4.txt", "strace.log"].repeat(25) {
        let mut text = fixture_text(name).into_bytes();
        for _ in 0..4 {
            let at = random.usize(..text.len() - 8);
            text.splice(at..at + random.usize(..8), random.choice(scraps).unwrap().bytes());
        }
        assert!(matches!(report(text, EVERY_OUTPUT).code, Some(0 | 1)));
    }
}
