//! What is counted is what the filesystem was asked for.

use std::collections::HashSet;
use std::fs;
use std::sync::{Arc, Mutex};

use crate::support::mock::{Answer, Op, models};
use crate::support::mounts::Mounts;
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{OrdinaryUser, needs};
use crate::*;

type Written = (i32, Vec<u8>);

/// The flags and data of each write of 4 KiB, which the filling of the file does not make.
fn record_writes(mock: &Mock) -> Arc<Mutex<Vec<Written>>> {
    let writes = Arc::<Mutex<Vec<_>>>::default();
    let seen = writes.clone();
    mock.hook(move |request| {
        if request.op == Op::Write && request.size == 4096 && request.offset < request.file_size() {
            seen.lock().unwrap().push((request.flags, request.data.to_vec()));
        }
        Answer::Proceed
    });
    writes
}

#[test]
fn the_counts_are_the_filesystems_and_no_block_repeats() {
    needs!(root);
    for depth in [1, 8] {
        let mock = uncached_mock();
        let writes = record_writes(&mock);
        let document = document(&mut load(&format!("--queue-depth {depth}"), mock.path()));
        let writes = writes.lock().unwrap();
        assert_eq!(phases(&document), ["read", "write"]);
        assert_eq!(ops(&document, "read"), mock.count(Op::Read));
        assert_eq!(ops(&document, "write"), writes.len() as u64);
        assert_eq!(HashSet::<_>::from_iter(writes.iter().map(|it| &it.1)).len(), writes.len());
        assert_eq!(document["run"]["written_bytes"], (1 << 20) + 4096 * writes.len());
        assert_eq!(phase(&document, "write")["includes_flush"], false);
        assert_eq!(mock.inodes_in_use(), 0);
    }
}

#[test]
fn the_mix_is_as_asked_for_an_ordinary_user_with_several_workers() {
    let user = OrdinaryUser::new();
    let mut command =
        user.fswhy("bench load . --size 1m --duration 200ms --repeat 1 --read-percent 25");
    let document = document(command.args(["--workers", "3,2"]));
    for pair in elements(&document["measurements"]).chunks(2) {
        let [reads, writes] = [0, 1].map(|index| pair[index]["ops"].as_f64().unwrap());
        let error = (reads / (reads + writes) - 0.25).abs();
        assert!(error < 2.5 / (reads + writes).sqrt(), "{reads} {writes}");
    }
    assert_eq!(fs::read_dir(user.home()).unwrap().count(), 1);
}

#[test]
fn each_phase_has_its_own_latencies() {
    needs!(root);
    unless_disturbed(|| {
        let mock = uncached_mock();
        mock.hook(|request| match request.op {
            Op::Write if request.size == 4096 => Answer::Delay(millis(5)),
            Op::Fsync => Answer::Delay(millis(20)),
            _ => Answer::Proceed,
        });
        let document = document(&mut load("--flush-every 4 --duration 600ms", mock.path()));
        assert_eq!(ops(&document, "flush"), ops(&document, "write") / 4);
        for (name, planted) in [("read", 0.0..4.0), ("write", 4.9..15.0), ("flush", 19.9..40.0)] {
            let [p50, p99, p999, max] =
                ["p50", "p99", "p999", "max"].map(|it| latency_ms(phase(&document, name), it));
            assert!(p50 <= p99 && p99 <= p999 && p999 <= max);
            timing!(planted.contains(&p50), "{name} {p50}");
        }
    });
}

#[test]
fn flushes_reach_the_filesystem_from_a_queue_too() {
    needs!(root);
    for call in ["fsync", "fdatasync"] {
        let mock = uncached_mock();
        let words = format!("--flush {call} --flush-every 3 --queue-depth 4");
        let document = document(&mut load(&words, mock.path()));
        let flushes = ops(&document, "flush");
        assert_eq!(flushes, ops(&document, "write") / 3);
        // Filling the file and ending the load take one each.
        assert_eq!(mock.count(Op::Fsync), flushes + 2);
    }
}

#[test]
fn dsync_is_on_every_nth_write_and_is_not_sync() {
    needs!(root);
    let mock = uncached_mock();
    let writes = record_writes(&mock);
    let document = document(&mut load("--flush dsync --flush-every 2", mock.path()));
    let writes = writes.lock().unwrap();
    let durable = writes.iter().filter(|it| it.0 & libc::O_SYNC == libc::O_DSYNC).count();
    assert_eq!((durable as u64, durable), (ops(&document, "flush"), writes.len() / 2));
}

#[test]
fn the_warm_up_is_run_and_not_counted() {
    needs!(root);
    let mock = uncached_mock();
    let words = "--read-percent 100 --rate 100 --warm-up 200ms";
    let document = document(&mut load(words, mock.path()));
    assert_eq!(phases(&document), ["read"]);
    assert_eq!((ops(&document, "read"), mock.count(Op::Read)), (30, 50));
}

#[test]
fn only_direct_reads_of_a_small_file_are_cold() {
    needs!(root);
    let mounts = Mounts::new();
    let disk = mounts.disk("ext4").sector_size(4096).mount();
    let direct = document(&mut load("--direct --queue-depth 1,4", disk.path()));
    let reads = elements(&direct["measurements"]).iter().filter(|it| it["phase"] == "read");
    assert_eq!(Vec::from_iter(reads.map(|it| &it["cache"])), ["cold", "cold"]);

    let buffered = document(&mut load("--size 64k", disk.path()));
    assert_eq!(phase(&buffered, "read")["cache"], "warm");
    assert_eq!(finding(&buffered, "cached-result").unwrap()["severity"], "warning");
    load("--direct --block-size 4k,512", disk.path()).run().exits(2).says("aligned to 4096");
}

#[test]
fn a_failed_read_fails_the_run_and_leaves_nothing() {
    needs!(root);
    for depth in [1, 4] {
        let mock = uncached_mock();
        mock.hook(models::lacking(&[Op::Read], libc::EIO));
        let ran = load(&format!("--queue-depth {depth} --json -"), mock.path()).run().exits(1);
        assert_eq!((phases(&ran.json()).len(), mock.inodes_in_use()), (0, 0));
    }
}

#[test]
fn wrong_usage_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    for (words, cause) in [
        ("--read-percent 101", "0 to 100"),
        ("--read-percent 100 --flush-every 2", "nothing to flush"),
        ("--block-size 4k,2m", "less than a block"),
        ("--rate 0", "more than zero"),
        ("--flush sync", "fdatasync"),
        ("--stonewall 1s", "no use"),
    ] {
        load(words, directory.path()).run().exits(2).says(cause);
    }
    fswhy("bench load").run().exits(2).says("DIR");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}
