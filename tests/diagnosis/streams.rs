//! Causes planted in the way that data moves.

use crate::support::mock::{Answer, Mock, Op, Settings, models};
use crate::support::mounts::Mounts;
use crate::support::needs;
use crate::support::steady::{on_one_processor, timing};
use crate::verdicts::{CHECK, MIB, gain, in_lab, millis, run};

#[test]
fn a_capped_link() {
    needs!(root);
    on_one_processor(|| {
        // Over memory, a flush with no delay is rightly called fake on a fast machine.
        let (mounts, lab) = (Mounts::new(), "--bandwidth 5M --flush-latency 20us");
        let verdicts = in_lab(lab, Some(&mounts.directory()), "check --budget 10s --repeat 1");
        timing!(gain(verdicts.first_is("throttled-device")) < 1.5);
        assert!(!verdicts.clears("streaming"));
    });
}

#[test]
fn a_slow_flush_on_a_server() {
    needs!(root);
    on_one_processor(|| {
        let mounts = Mounts::new();
        let verdicts = in_lab("--flush-latency 20ms", Some(&mounts.directory()), CHECK);
        timing!(gain(verdicts.first_is("slow-flush")) > 4.0);
        assert!(verdicts.samples("flushes/append/batch=32")[0]["incidental"] == true);
        assert!(verdicts.samples("flushes/append/batch=1,")[0]["incidental"] != true);
        assert!(!verdicts.clears("flushes"));
    });
}

#[test]
fn burst_credits_give_both_plateaus_and_the_bytes_before_the_drop() {
    needs!(root);
    on_one_processor(|| {
        let mock = Mock::with(Settings { discard_data: true, ..Settings::default() });
        mock.hook(models::token_bucket(16 * MIB, 400 * MIB, 4 * MIB));
        let verdicts =
            run("bench data --size 24m --block-size 256k --phases write --repeat 1", mock.path());
        let summary = &verdicts.first_is("burst-credits").summary;
        let figures: Vec<f64> = summary.split(' ').filter_map(|word| word.parse().ok()).collect();
        let [fast, bytes_before, slow] = figures[..] else { panic!("{summary}") };
        timing!(fast > 12.0 && (14.0..18.0).contains(&bytes_before) && (2.5..4.6).contains(&slow));

        mock.hook(models::bandwidth(8 * MIB));
        let steady =
            run("bench data --size 8m --block-size 256k --phases write --repeat 1", mock.path());
        timing!(!steady.has("burst-credits"));
    });
}

#[test]
fn streams_that_make_a_disk_seek() {
    needs!(root);
    on_one_processor(|| {
        let mock = Mock::new();
        let (mut queue, mut head) = (models::Queue::default(), 0);
        mock.hook(move |it| match it.op {
            Op::Write => {
                let seek = if std::mem::replace(&mut head, it.inode) == it.inode { 0 } else { 150 };
                queue.serve(millis(seek + 100 * it.size / MIB))
            }
            _ => Answer::Proceed,
        });
        let verdicts = run(
            "bench data --size 8m --block-size 256k --phases write --workers 1,4 --repeat 1",
            mock.path(),
        );
        timing!(gain(verdicts.first_is("seek-thrash")) > 1.5);
    });
}
