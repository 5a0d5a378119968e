//! The command runs as it would without us.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{FSWHY, OrdinaryUser, Ran, Run, fswhy, needs, wait_until};
use crate::{Profiled, profiler, workspace};

with_both_backends!(
    streams_and_status_pass_through,
    a_command_that_cannot_run_exits_as_under_env,
    a_signal_to_us_reaches_the_command,
    a_stopped_command_stays_stopped_until_continued,
    a_daemon_outlives_the_profile_and_works,
    the_command_outlives_our_death_and_works,
    coloured_ls_sees_its_terminal,
);

fn shell(backend: &str, script: &str) -> Command {
    let mut command = fswhy(&format!("profile --backend {backend} -- sh -c"));
    command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Starts a script that prints its id, and returns once it has.
fn started(backend: &str, directory: &Path, rest: &str) -> (Child, Pid) {
    let script = format!("trap 'exit 42' TERM; echo $$; {rest}");
    let mut child = shell(backend, &script).current_dir(directory).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, Pid::from_raw(line.trim().parse().unwrap()).unwrap())
}

fn finished(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

fn streams_and_status_pass_through(backend: &str) {
    let mut child = shell(backend, "cat; echo own >&2; exit 7").spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"given").unwrap();
    let ran = finished(child).exits(7).says("Filesystem calls");
    assert_eq!(ran.stdout, "given");
    assert!(ran.stderr.starts_with("own\n"));
    assert!(ran.stderr.lines().all(|line| line.chars().count() <= 80), "{}", ran.stderr);
    shell(backend, "kill -KILL $$").run().exits(137);

    let ran = profiler(backend).args(["echo", "chatter"]).run().says("chatter");
    assert_eq!(Profiled::from(ran).profile()["backend"], backend);
}

fn a_command_that_cannot_run_exits_as_under_env(backend: &str) {
    profiler(backend).arg("no-such-program").run().exits(127).says("no-such-program");
    profiler(backend).arg("/etc/passwd").run().exits(126);
}

fn a_signal_to_us_reaches_the_command(backend: &str) {
    let (child, _) = started(backend, Path::new("/"), "while sleep 0.05; do :; done");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    finished(child).exits(42).says("Filesystem calls");
}

fn a_stopped_command_stays_stopped_until_continued(backend: &str) {
    let (_guard, directory) = workspace();
    let (mut child, shell) = started(backend, &directory, "kill -STOP $$; : > continued");
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(!directory.join("continued").exists());
    wait_until("it goes on", || {
        let _ = kill_process(shell, Signal::CONT);
        child.try_wait().unwrap().is_some()
    });
    assert!(directory.join("continued").exists());
}

/// Waits for a file `go`, then copies it. Gives up when the test's directory goes.
const SURVIVOR: &str = "until [ -e go ] || [ ! -d \"$PWD\" ]; do sleep 0.05; done; cp go done";

fn survivor_works(directory: &Path) {
    fs::write(directory.join("go"), "alive").unwrap();
    wait_until("it copies", || fs::read(directory.join("done")).is_ok_and(|it| it == b"alive"));
}

fn a_daemon_outlives_the_profile_and_works(backend: &str) {
    let (_guard, directory) = workspace();
    let script = format!("({SURVIVOR}) >/dev/null 2>&1 & sleep 0.2");
    shell(backend, &script).current_dir(&directory).run().exits(0);
    survivor_works(&directory);
}

fn the_command_outlives_our_death_and_works(backend: &str) {
    let (_guard, directory) = workspace();
    let (mut child, _) = started(backend, &directory, SURVIVOR);
    child.kill().unwrap();
    child.wait().unwrap();
    survivor_works(&directory);
}

fn coloured_ls_sees_its_terminal(backend: &str) {
    needs!("script");
    let (_guard, directory) = workspace();
    (0..40).for_each(|index| fs::create_dir(directory.join(format!("d{index}"))).unwrap());
    let line = format!("'{FSWHY}' profile --backend {backend} -- ls --color=auto");
    let mut script = Command::new("script");
    script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").env_remove("LS_COLORS");
    let screen = script.current_dir(&directory).run().exits(0).stdout;
    assert!(screen.contains("\x1b[01;34md7"), "{screen}");
    let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("entries listed: 40,") && words.contains("calls per entry"), "{screen}");
}

#[test]
fn an_ordinary_user_gets_ptrace_and_is_told_what_is_missing() {
    let user = OrdinaryUser::new();
    let ran = user.fswhy("profile --json - -- ls").run().says("ptrace adds").says("CAP_BPF");
    assert_eq!(Profiled::from(ran).profile()["backend"], "ptrace");
    user.fswhy("profile --backend ebpf -- touch ran").run().exits(125).says("CAP_BPF");
    assert!(!user.home().join("ran").exists());
}

#[test]
fn a_command_that_already_has_a_tracer_is_not_run() {
    needs!("strace");
    let (_guard, directory) = workspace();
    let mut strace = Command::new("strace");
    strace.args(["-f", "-o", "/dev/null", FSWHY, "profile", "--backend", "ptrace", "touch", "ran"]);
    strace.current_dir(&directory).run().exits(125).says("no other tracer");
    assert!(!directory.join("ran").exists());
}

#[test]
fn wrong_usage_runs_nothing() {
    let (_guard, directory) = workspace();
    let refused = |words| fswhy(words).current_dir(&directory).run();
    refused("profile").exits(2);
    refused("profile --duration 1s -- touch ran").exits(2);
    refused("profile -p 0").exits(2);
    refused("profile --json nowhere/out.json -- touch ran").exits(125).says("nowhere/out.json");
    refused("profile --folded nowhere/out -- touch ran").exits(125).says("--folded");
    refused("profile --backend ptrace --count-calls -- touch ran").exits(125).says("needs eBPF");
    assert!(!directory.join("ran").exists());
}
