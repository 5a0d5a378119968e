//! What fswhy says of the option. The round trip is long, since this kernel is slow.

use serde_json::Value;

use crate::support::guest::{Kind, MOUNTED};
use crate::{TMPFS, patched};

fn contention(document: &Value) -> Option<&Value> {
    document["findings"].as_array().unwrap().iter().find(|it| it["id"] == "dir-contention")
}

const DIROPS: &str = "--workers 8 --iterations 2 --repeat 1 --json -";

#[test]
fn it_is_advised_on_nfs_and_ends_the_contention() {
    let Some(kernel) = patched() else { return };
    let bench = |options, layouts| {
        kernel.guest.share(Kind::Nfs3).options(options).round_trip_ms(100).mount();
        kernel.run(&format!("fswhy bench dirops {MOUNTED} --layout {layouts} {DIROPS}")).json()
    };
    let without = bench("rw", "shared,private");
    assert_eq!(without["targets"][0]["pdirops"], false);
    let finding = contention(&without).unwrap();
    assert!(finding["fix"].as_str().unwrap().starts_with("Mount with pdirops"), "{finding}");
    assert_eq!(finding["options_to_try"]["mount_options"], "pdirops");

    let with = bench("pdirops", "shared");
    assert_eq!(with["targets"][0]["pdirops"], true);
    let rate = |document: &Value| document["measurements"][0]["ops_per_second"].as_f64().unwrap();
    assert!(rate(&with) > 2.0 * rate(&without), "{} {}", rate(&with), rate(&without));
}

#[test]
fn a_variant_proves_it_on_nfs4_and_runs_on_tmpfs() {
    let Some(kernel) = patched() else { return };
    kernel.guest.share(Kind::Nfs4).round_trip_ms(60).mount();
    let compare = |ground: &str| {
        let bench = "dirops --layout shared --workers 8 --duration 200ms";
        let script = format!("fswhy lab {ground} --variant pdirops --bench '{bench}' --json -");
        let variant = kernel.run(&script).json()["variants"][0].clone();
        assert_eq!(variant["trade_offs"].as_array().map_or(0, Vec::len), 0, "{variant}");
        variant["comparison"]["differences"][0].clone()
    };
    let on_nfs = compare(&format!("--like {MOUNTED}"));
    // Three short repeats on this kernel vary too much for a verdict.
    assert!(on_nfs["ratio"].as_f64() > Some(1.5), "{on_nfs}");
    assert_eq!(compare("--fs tmpfs")["phase"], "create-unlink");
}

#[test]
fn it_is_recorded_only_where_it_is_offered() {
    let Some(kernel) = patched() else { return };
    kernel.guest.share(Kind::Ext4).mount();
    kernel.mount_tmpfs("pdirops");
    let target = |directory: &str| {
        let flags = "--layout shared --workers 1 --iterations 2 --json -";
        kernel.run(&format!("fswhy bench dirops {directory} {flags}")).json()["targets"][0].clone()
    };
    let (tmpfs, ext4) = (target(TMPFS), target(MOUNTED));
    assert_eq!(tmpfs["pdirops"], true);
    assert!(tmpfs["mount_options"].as_str().unwrap().contains(",pdirops"));
    assert!(ext4["pdirops"].is_null(), "{ext4}");
}
