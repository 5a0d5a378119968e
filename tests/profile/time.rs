//! Wall time, and whose it is.

use std::path::Path;
use std::time::Duration;

use crate::support::mock::{Answer, Mock, Op, Settings};
use crate::support::needs;
use crate::{number, profile, python, workspace};

with_both_backends!(
    slow_stats_are_the_filesystems_and_a_sleep_is_not,
    a_read_of_a_pipe_is_waiting,
    opening_a_fifo_and_waiting_for_a_lock_are_waiting,
    a_thread_killed_in_a_call_leaves_it_unfinished,
);

fn slow_stats_are_the_filesystems_and_a_sleep_is_not(backend: &str) {
    needs!(root);
    needs!("python3");
    let mock = Mock::with(Settings::cached_for(Duration::from_secs(60)));
    mock.add_files("", 100, 0);
    mock.hook(|request| match request.op {
        Op::Lookup => Answer::Delay(Duration::from_millis(10)),
        _ => Answer::Proceed,
    });
    // `time.sleep` fixes its deadline before the call, which can then last less than was asked.
    let script = "import ctypes\nfor index in range(100): os.stat(f'f{index}')\n\
        ctypes.CDLL(None).sleep(2)";
    let profiled = profile(backend, mock.path(), &python(script));
    let stats = &profiled.place("mounts", mock.path())["by_kind"]["stat"];
    assert_eq!(stats["calls"], 100);
    assert!((1.0..2.9).contains(&number(&stats["seconds"])), "{stats}");
    assert_eq!(profiled.syscall("clock_nanosleep")["class"], "waiting");
    assert!(profiled.seconds_in("waiting") >= 2.0);

    let profile = profiled.profile();
    let parts = ["user_seconds", "kernel_seconds", "waiting_seconds"];
    let [user, kernel, waiting] = parts.map(|part| number(&profile["time"][part]));
    assert!(waiting > 2.9 && user > 0.0);
    assert!((user + kernel + waiting - number(&profile["wall_seconds"])).abs() < 0.01);
    assert!(number(&profile["slowest"][0]["seconds"]) >= 0.01);
    assert!(number(&profiled.syscall("newfstatat")["p99_ns"]) > 9e6);
}

fn a_read_of_a_pipe_is_waiting(backend: &str) {
    needs!("python3");
    let script = "out, into = os.pipe()\n\
        if os.fork() == 0:\n  time.sleep(1); os.write(into, b'x'); os._exit(0)\n\
        os.read(out, 1); os.wait()";
    let profiled = profile(backend, Path::new("/"), &python(script));
    let piped = &profiled.syscall("read")["by_class"]["waiting"];
    assert_eq!(piped["calls"], 1);
    assert!(number(&piped["seconds"]) > 0.5);
}

fn opening_a_fifo_and_waiting_for_a_lock_are_waiting(backend: &str) {
    needs!("python3");
    let (_guard, directory) = workspace();
    let script = "import fcntl\nos.mkfifo('fifo'); os.open('fifo', os.O_RDWR)\n\
        fcntl.lockf(os.open('lock', os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)";
    let profiled = profile(backend, &directory, &python(script));
    assert_eq!(profiled.syscall("openat")["by_class"]["waiting"]["calls"], 1);
    assert_eq!(profiled.syscall("fcntl")["by_class"]["waiting"]["calls"], 1);
}

fn a_thread_killed_in_a_call_leaves_it_unfinished(backend: &str) {
    needs!("python3");
    let script = "import signal, threading\n\
        thread = threading.Thread(target=signal.sigwait, args=([signal.SIGUSR1],))\n\
        thread.start()\n\
        while 'sigtimedwait' not in open(f'/proc/self/task/{thread.native_id}/wchan').read():\n  \
          time.sleep(0.01)\n\
        time.sleep(0.3); os._exit(0)";
    let profiled = profile(backend, Path::new("/"), &python(script));
    let wait = profiled.syscall("rt_sigtimedwait");
    assert_eq!((&wait["calls"], &wait["unfinished"]), (&0.into(), &1.into()));
    assert!(number(&wait["seconds"]) >= 0.3);
}
