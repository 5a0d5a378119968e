//! A command under `boost` or `profile` meets signals as it would under `env`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{FSWHY, needs};
use crate::*;

/// Runs `script` once for each wrapper, with its words in `wrapper`, and expects one output.
fn as_under_env(script: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let plain = directory.path().join("no-interpreter-line");
    fs::write(&plain, "echo ran").unwrap();
    fs::set_permissions(&plain, fs::Permissions::from_mode(0o755)).unwrap();
    let program =
        format!("import os, pty, signal, subprocess, sys, time\nwrapper = sys.argv[1:]\n{script}");
    let under = |words: Vec<&str>| {
        let mut python = Command::new("python3");
        python.args(["-c", &program]).args(words).current_dir(&directory).run().exits(0).stdout
    };
    let expected = under(vec!["env"]);
    for words in ["boost . -q --", "profile -q --", "profile -q --backend ptrace --"] {
        assert_eq!(
            under([FSWHY].into_iter().chain(words.split(' ')).collect()),
            expected,
            "{words}"
        );
    }
    expected
}

#[test]
fn ignored_signals_stay_ignored_and_the_status_still_arrives() {
    needs!("python3");
    // The first 28 signals: the C library has uses of its own for later ones.
    let shown = as_under_env(
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.execvp(wrapper[0], wrapper + ['grep', '-oP', 'SigIgn.*\\\\K.{7}$', '/proc/self/status'])",
    );
    let mask = u64::from_str_radix(shown.trim(), 16).unwrap();
    assert!([libc::SIGCHLD, libc::SIGPIPE].iter().all(|signal| mask >> (signal - 1) & 1 == 1));
}

#[test]
fn a_script_needs_no_interpreter_line() {
    needs!("python3");
    assert_eq!(as_under_env("subprocess.run(wrapper + ['./no-interpreter-line'])"), "ran\n");
}

#[test]
fn a_signal_to_the_group_or_to_fswhy_arrives_once() {
    needs!("python3");
    let shown = as_under_env(
        r#"counter = '''
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
for _ in range(2):
    print(flush=True)
    signal.sigwait([signal.SIGUSR1])
    print(signal.sigtimedwait([signal.SIGUSR1], 0.7), flush=True)
'''
run = subprocess.Popen(wrapper + [sys.executable, '-c', counter], stdout=subprocess.PIPE, start_new_session=True)
for send in os.killpg, os.kill:
    run.stdout.readline()
    send(run.pid, signal.SIGUSR1)
    print(run.stdout.readline().decode().strip())
run.wait()"#,
    );
    assert_eq!(shown, "None\nNone\n");
}

#[test]
fn ctrl_c_stops_the_script_and_a_hangup_the_command() {
    needs!("python3");
    let shown = as_under_env(
        r#"def on_a_terminal(words, act):
    child, terminal = pty.fork()
    if child == 0:
        os.execvp(words[0], words + ['sh', '-c', 'echo ready; exec sleep 30'])
    os.read(terminal, 100)
    time.sleep(0.2)
    act(terminal)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(128 - code if code < 0 else code)
on_a_terminal(['bash', '-c', '"$@"; exit 9', '-'] + wrapper, lambda it: os.write(it, b'\3'))
on_a_terminal(wrapper, os.close)"#,
    );
    assert_eq!(shown, "130\n129\n");
}
