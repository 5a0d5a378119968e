//! Filesystem time by process and program.

use std::process::Command;

use crate::support::{Run, fswhy, needs};
use crate::{Profiled, number, profile, python, workspace};

with_both_backends!(each_program_has_its_own_calls);

/// A child makes 5,000 stats in a second thread, and then becomes `cat`. That is past the start
/// of sampling, which must not touch these figures.
const SCRIPT: &str = "import threading
if child := os.fork():
    open('child', 'w').write(str(child))
    os.wait()
else:
    thread = threading.Thread(target=lambda: [os.stat('.') for _ in range(5000)])
    thread.start()
    thread.join()
    os.execvp('cat', ['cat', '/dev/null'])";

fn assert_split(profiled: &Profiled, child: &str) {
    let processes = profiled.profile()["processes"].as_array().unwrap();
    assert_eq!(processes.len(), 3, "{processes:#?}");
    let child: u64 = child.parse().unwrap();
    assert_eq!(profiled.entry("processes", "program", "cat")["pid"], child);
    assert_eq!(profiled.entry("programs", "program", "cat")["processes"], 1);
    let before_exec = processes.iter().find(|it| it["pid"] == child && it["program"] != "cat");
    let calls = number(&before_exec.unwrap()["filesystem_calls"]);
    assert!((5000.0..5100.0).contains(&calls), "{processes:#?}");
    let seconds: f64 = processes.iter().map(|it| number(&it["filesystem_seconds"])).sum();
    assert!((seconds - profiled.filesystem_seconds()).abs() < 1e-8, "{processes:#?}");
}

fn each_program_has_its_own_calls(backend: &str) {
    let (_guard, directory) = workspace();
    let profiled = profile(backend, &directory, &python(SCRIPT));
    assert_split(&profiled, &std::fs::read_to_string(directory.join("child")).unwrap());
}

#[test]
fn a_log_has_them_only_if_it_names_every_thread() {
    needs!("strace");
    let (_guard, directory) = workspace();
    let imported = |flags: &[&str]| {
        let mut strace = Command::new("strace");
        strace.args(flags).args(python(SCRIPT)).current_dir(&directory).run().exits(0);
        Profiled::from(fswhy("report log --quiet --json -").current_dir(&directory).run())
    };
    let followed = imported(&["-f", "-T", "-o", "log"]);
    assert_split(&followed, &std::fs::read_to_string(directory.join("child")).unwrap());
    assert!(imported(&["-T", "-o", "log"]).profile()["processes"].is_null());
}
