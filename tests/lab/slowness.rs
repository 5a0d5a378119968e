//! Delays are charged, overlap, and are spared by the caches. The margins are wide on purpose.

use std::fs;

use crate::bench::Bench;
use crate::support::{Run, needs};

/// The milliseconds that each `timed` line of `script` took.
fn all_timings(bench: &Bench, flags: &str, script: &str) -> Vec<u64> {
    let timed = r#"timed() { s=${EPOCHREALTIME/./}; "$@" >/dev/null; echo $(((${EPOCHREALTIME/./} - s) / 1000)); }"#;
    let output = bench.output(flags, &format!("{timed}\n{script}"));
    output.lines().map(|line| line.parse().unwrap()).collect()
}

fn timings<const N: usize>(bench: &Bench, flags: &str, script: &str) -> [u64; N] {
    all_timings(bench, flags, script).try_into().unwrap()
}

fn with_files(count: usize) -> Bench {
    let bench = Bench::new();
    (0..count).for_each(|index| fs::write(bench.data.join(index.to_string()), "").unwrap());
    bench
}

#[test]
fn lookups_in_one_directory_overlap_unless_serial() {
    needs!(root);
    let script = "all() { for i in $(seq 0 $2); do [ -e $1/$i ] & done; wait; }; timed all $1";
    let bench = with_files(64);
    let [parallel] = timings(&bench, "--over DATA --latency 200ms", &format!("{script} 63"));
    assert!((200..64 * 200 / 3).contains(&parallel), "{parallel}");
    let [serial] =
        timings(&bench, "--over DATA --latency 50ms --serial-lookups", &format!("{script} 9"));
    assert!(serial >= 500, "{serial}");
}

#[test]
fn extended_attributes_cost_a_trip_only_with_their_flag() {
    needs!(root);
    needs!("getfattr");
    let script = "timed getfattr -d $(yes $1/0 | head -40)";
    let [free] = timings(&with_files(1), "--over DATA --attr-timeout 1h --latency 100ms", script);
    let [paid] = timings(&with_files(1), "--over DATA --latency 10ms --xattrs", script);
    assert!(free < 40 * 100 / 2 && paid >= 40 * 10, "{free} {paid}");
}

#[test]
fn readdirplus_spares_the_trip_for_each_name() {
    needs!(root);
    let bench = with_files(100);
    let [plain] = timings(&bench, "--over DATA --latency 5ms", "timed du $1");
    let [plus] = timings(&bench, "--over DATA --latency 50ms --readdirplus", "timed du $1");
    assert!(plain >= 100 * 5 && plus < 100 * 50 / 2, "{plain} {plus}");
}

#[test]
fn caches_hide_changes_until_they_expire_or_go_cold() {
    needs!(root);
    let script = "look() { echo $(ls $1) $(stat -c %s $1/0) $(test -e $1/new && echo found); }
        ls $1 >/dev/null; look $1 >/dev/null
        echo 123 > $DATA/0; touch $DATA/new; look $1; $FSWHY lab --remount; look $1";
    let seen = |flags: &str| with_files(1).output(&format!("--over DATA {flags}"), script);
    assert_eq!(seen("--attr-timeout 1h"), "0 0\n0 new 4 found\n");
    assert_eq!(seen("--attr-timeout 1h --no-listing-cache"), "0 new 0 found\n0 new 4 found\n");
    assert_eq!(seen("--attr-timeout 0"), "0 new 4 found\n0 new 4 found\n");
}

#[test]
fn flushes_and_transfers_pay_on_a_server_and_on_a_disk() {
    needs!(root);
    let script = "timed dd if=/dev/zero of=$1/small bs=1 count=1 conv=fsync status=none
        timed dd if=/dev/zero of=$1/big bs=1M count=4 oflag=direct status=none
        $FSWHY lab --remount; timed cat $1/big";
    for ground in ["--over DATA", "--fs ext4 --size 64m"] {
        let flags = format!("{ground} --flush-latency 100ms --bandwidth 16M/s");
        let [flush, write, read] = timings(&Bench::new(), &flags, script);
        assert!(flush >= 100 && write >= 250 && read >= 250, "{ground}: {flush} {write} {read}");
    }
}

#[test]
fn stalls_come_on_time_on_a_server_and_on_a_disk() {
    needs!(root);
    let script = "while ((SECONDS < 4)); do
        timed dd if=/dev/zero of=$1/f bs=4k count=1 conv=fsync,notrunc status=none; done";
    for ground in ["--over DATA", "--fs ext4 --size 64m"] {
        let flags = format!("{ground} --stall 700ms --stall-every 1500ms");
        let times = all_timings(&Bench::new(), &flags, script);
        let stalled = times.iter().filter(|it| **it >= 500).count();
        assert!(stalled >= 1 && times.len() > 4 * stalled, "{ground}: {times:?}");
    }
}

#[test]
fn jitter_is_paid_on_a_server_and_on_a_disk() {
    needs!(root);
    let script = "dd if=/dev/zero of=$1/f bs=4k count=1 oflag=direct status=none
        timed dd if=/dev/zero of=$1/f bs=4k count=40 oflag=direct conv=notrunc status=none";
    for ground in ["--over DATA", "--fs ext4 --size 64m"] {
        let [time] = timings(&Bench::new(), &format!("{ground} --jitter 30ms"), script);
        assert!(time >= 40 * 30 / 4, "{ground}: {time}");
    }
}

#[test]
fn a_spinning_disk_has_one_head_and_a_track_buffer() {
    needs!(root);
    let script = "dd if=/dev/zero of=$1/f bs=1M count=20 oflag=direct status=none
        one() { dd if=$1/f bs=4k skip=$2 count=1 iflag=direct status=none; }
        all() { for i in $(seq 0 9); do one $1 $((i * $2)) & done; wait; }
        timed all $1 512; timed all $1 2";
    let [apart, near] = timings(&Bench::new(), "--size 64m --seek-time 120ms", script);
    assert!(apart >= 10 * 60 && near < apart / 2, "{apart} {near}");
}

#[test]
fn delays_that_make_no_sense_are_refused() {
    needs!(root);
    let bench = Bench::new();
    for (flags, cause) in [
        ("--over DATA --stall 2s", "--stall-every"),
        ("--over DATA --stall-every 2s", "--stall <TIME>"),
        ("--over DATA --stall 2s --stall-every 2s", "would never end"),
        ("--over DATA --seek-time 8ms", "cannot be used with"),
        ("--fs tmpfs --jitter 1ms", "no disk to slow down"),
    ] {
        let ran = bench.script(flags, "true").run();
        assert!(ran.stderr.contains(cause), "{flags}: {}", ran.stderr);
        assert!(matches!(ran.code, Some(2 | 125)), "{flags}");
    }
}

#[test]
fn a_slow_disk_serves_many_reads_at_once() {
    needs!(root);
    let script = "dd if=/dev/zero of=$1/f bs=1M count=1 oflag=direct status=none
        one() { dd if=$1/f bs=4k skip=$(($2 * 2)) count=1 iflag=direct status=none; }
        all() { for i in $(seq 100); do one $1 $i & done; wait; }
        timed one $1 0; timed all $1";
    let [one, all] = timings(&Bench::new(), "--size 64m --disk-latency 100ms", script);
    assert!(one >= 100 && all < 100 * 100 / 2, "{one} {all}");
}
