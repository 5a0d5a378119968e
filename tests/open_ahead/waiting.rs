//! A call waits for its own file alone, and signals meet it as they would.

use std::time::Duration;

use crate::scene::Scene;
use crate::support::mock::{Answer, Op};
use crate::support::needs;

/// The first open of `a`, which is ours, gets this answer.
pub fn with_first_open(answer: Answer) -> Scene {
    let (scene, mut answer) = (Scene::new(), Some(answer));
    scene.mock.hook(move |request| match request.op {
        Op::Open if request.path().as_os_str() == "a" => answer.take().unwrap_or(Answer::Proceed),
        _ => Answer::Proceed,
    });
    scene
}

#[test]
fn a_slow_opening_holds_up_only_the_thread_that_wants_it() {
    needs!(root);
    let script = "
        import threading
        ready('b')
        slow = threading.Thread(target=show, args=['a'])
        slow.start()
        time.sleep(0.02)
        show('b'); show('c')
        slow.join()";
    let scene = with_first_open(Answer::Delay(Duration::from_millis(800)));
    scene.run("b a", script).prints("b c a").handed_over(2);
    assert_eq!(scene.mock.count(Op::Open), 3);
}

#[test]
fn an_opening_that_hangs_or_fails_gives_way_to_the_commands_own() {
    needs!(root);
    for answer in [Answer::Stall, Answer::Fail(libc::EIO)] {
        let script = "ready('b'); time.sleep(0.05); show('a')";
        with_first_open(answer).run("b a", script).prints("a").handed_over(0);
    }
}

#[test]
fn a_signal_does_not_interrupt_the_wait_for_an_opening() {
    needs!(root);
    // Python sets its handlers without SA_RESTART, and the C library does not try again.
    let script = "
        import signal
        ready('b')
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.001)
        it = libc.open(b'a', 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(text(it))";
    let scene = with_first_open(Answer::Delay(Duration::from_millis(800)));
    scene.run("b a", script).prints("a").handed_over(1);
}

#[test]
fn a_fast_timer_loses_no_call_and_leaks_no_descriptor() {
    needs!(root);
    for (interrupts, allowed) in [("False", "{0}"), ("True", "{0, errno.EINTR}")] {
        let script = format!(
            "
            import signal
            ready('a')
            before, errors = os.listdir('/proc/self/fd'), set()
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.siginterrupt(signal.SIGALRM, {interrupts})
            signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
            for name in ['a', 'b', 'c'] * 300:
                it = libc.open(name.encode(), 0)
                errors.add(ctypes.get_errno() if it < 0 else 0)
                assert it < 0 or text(it) == name
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert 0 in errors and errors <= {allowed}, errors
            assert os.listdir('/proc/self/fd') == before"
        );
        Scene::new().run("a b c", &script);
    }
}
