//! Help, completions, man pages and the docs' links.

use std::collections::BTreeSet;
use std::process::Command;

use regex::bytes::Regex;

use crate::support::{Run, fswhy, needs};
use crate::*;

/// Each command below `words`, itself included, with its help.
fn helps(words: &str) -> Vec<(String, String)> {
    let help = fswhy(words).arg("--help").run().exits(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let below: Vec<_> = names
        .filter(|name| *name != "help")
        .flat_map(|name| helps(&format!("{words} {name}")))
        .collect();
    [(format!("fswhy{words}"), help)].into_iter().chain(below).collect()
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
    pattern
        .captures_iter(text.as_bytes())
        .map(|found| String::from_utf8_lossy(&found[1]).into())
        .collect()
}

#[test]
fn every_command_has_examples() {
    for (command, help) in helps("") {
        assert!(help.contains("Examples:") || command == "fswhy bench", "{command}");
    }
}

/// The list only grows: a script may use any line of it.
#[test]
fn every_released_flag_is_still_there() {
    let flags = |(command, help): (String, String)| {
        let long = matches(r"(?m)^ {2,6}(?:-\w(?: \w+)?, )?(--[\w.-]+)", &help);
        let short = matches(r"(?m)^ {2,6}(-\w)\b", &help);
        long.into_iter().chain(short).map(move |flag| format!("{command} {flag}\n"))
    };
    let now: BTreeSet<String> = helps("").into_iter().flat_map(flags).collect();
    let path = in_checkout("tests/project/fixtures/flags.txt");
    for line in fs::read_to_string(&path).unwrap().split_inclusive('\n') {
        assert!(now.contains(line), "this is gone: {line}");
    }
    assert_snapshot(&path, &now.into_iter().collect::<String>());
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = fswhy("completions bash").run().exits(0).stdout;
    let ask = "\nCOMP_WORDS=(fswhy bench data --queue); COMP_CWORD=3; _fswhy fswhy --queue data; echo $COMPREPLY";
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, script + ask).unwrap();
    assert_eq!(Command::new("bash").arg(file.path()).run().exits(0).stdout, "--queue-depth\n");
    for shell in ["zsh", "fish"] {
        assert!(fswhy("completions").arg(shell).run().exits(0).stdout.contains("queue-depth"));
    }
}

#[test]
fn man_reads_the_pages() {
    needs!("man");
    let directory = tempfile::tempdir().unwrap();
    fswhy("man").arg(directory.path()).run().exits(0);
    for (page, words) in [
        ("fswhy.1", "profile"),
        ("fswhy-bench-data.1", "io_uring"),
        ("fswhy-mdtest.1", "--workers"),
    ] {
        let shown =
            Command::new("man").arg("-l").arg(directory.path().join(page)).run().exits(0).stdout;
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn links_in_the_docs_lead_somewhere_and_the_readme_lists_every_page() {
    let pages = files_in("docs", "md");
    let readme = fs::read_to_string(in_checkout("README.md")).unwrap();
    for page in &pages {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(readme.contains(&format!("(docs/{name})")), "{name}");
    }
    for page in
        pages.into_iter().chain(files_in("docs/findings", "md")).chain([in_checkout("README.md")])
    {
        for link in matches(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", &fs::read_to_string(&page).unwrap()) {
            assert!(page.parent().unwrap().join(&link).exists(), "{link} in {}", page.display());
        }
    }
}
