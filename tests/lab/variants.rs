//! `--variant` on fresh filesystems, and what `--like` refuses. tests/servers has the rest.

use std::fs;

use serde_json::Value;

use crate::bench::Bench;
use crate::support::{Run, needs};

fn saved(bench: &Bench) -> Value {
    serde_json::from_slice(&fs::read(bench.data.join("lab.json")).unwrap()).unwrap()
}

#[test]
fn variants_take_turns_each_on_an_empty_filesystem() {
    needs!(root);
    let bench = Bench::new();
    let flags = "--variant ext4:data=journal --size 64m --repeat 3 --json DATA/lab.json";
    let script =
        "mkdir $1/new; findmnt -no OPTIONS $1 | grep -o journal || { echo plain; sleep 0.3; }";
    assert_eq!(bench.output(flags, script), "plain\njournal\njournal\nplain\nplain\njournal\n");
    let document = saved(&bench);
    let variant = &document["variants"][0];
    assert_eq!(
        (&variant["label"], &variant["baseline"]),
        (&"ext4:data=journal".into(), &"ext4".into())
    );
    assert!(variant["trade_offs"].is_null());
    assert!(document["measurements"][0]["seconds"].as_f64().unwrap() >= 0.3);
    assert_eq!(document["measurements"][1]["samples"].as_array().unwrap().len(), 3);
    assert!(variant["comparison"]["differences"][0]["ratio"].is_number());
}

#[test]
fn the_command_runs_once_and_a_risky_variant_says_so() {
    needs!(root);
    let bench = Bench::new();
    let flags = "--fs ext4 --size 64m --variant nobarrier --variant rw --json DATA/lab.json";
    let ran = bench.script(flags, "echo ran").run().exits(0);
    assert_eq!(ran.stdout, "ran\nran\n");
    ran.says("ext4:nobarrier trades consistency").says("Not measured: it changes nothing");
    let variants = &saved(&bench)["variants"];
    assert!(variants[0]["trade_offs"][0].as_str().unwrap().contains("corrupt"));
    assert!(variants[1]["comparison"].is_null());
}

#[test]
fn a_command_that_fails_gives_no_comparison() {
    needs!(root);
    let bench = Bench::new();
    let flags = "--variant tmpfs:ro --size 1m --repeat 2 --json DATA/lab.json";
    bench.script(flags, "touch $1/f || exit 7").run().exits(7).says("Not compared");
    assert!(saved(&bench)["variants"][0]["comparison"].is_null());
}

#[test]
fn without_a_command_the_check_up_compares_them() {
    needs!(root);
    let flags = "--variant tmpfs:noatime --size 256m --budget 4s --repeat 2 --json -";
    let document = Bench::new().lab(flags).run().exits(0).json();
    assert_eq!(document["targets"][1]["label"], "tmpfs:noatime");
    let comparison = &document["variants"][0]["comparison"];
    assert!(comparison["paired"] == true && comparison["differences"][0]["ratio"].is_number());
}

#[test]
fn what_cannot_be_tried_is_refused_before_the_command_runs() {
    needs!(root);
    let bench = Bench::new();
    for (flags, cause) in [
        ("--like /dev/shm --variant noatime", "cannot be mounted twice"),
        ("--like /proc --variant noatime", "only NFS, SMB and 9p"),
        ("--like DATA --variant nfs:ac", "mount options alone"),
        ("--variant noatime", "say what to try the options on"),
        ("--variant tmpfs:", "needs mount options"),
        ("--variant tmpfs:remount", "existing mount"),
        ("--variant ext4:journal_path=/dev/null", "another server or path"),
        ("--variant tmpfs:nonsense --size 1m", "nothing to compare"),
        ("--fs tmpfs --repeat 2", "only to compare"),
    ] {
        assert_eq!(bench.script(flags, "echo ran").run().exits(125).says(cause).stdout, "");
    }
    let inner = "$FSWHY lab --like $1 --variant noatime";
    bench.script("--over DATA", inner).run().exits(125).says("its daemon");
    assert!(bench.is_clean());
}
