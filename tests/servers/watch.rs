//! `fswhy watch` on real servers, and the stalls that need a kernel of their own.

use serde_json::Value;

use crate::support::Run;
use crate::support::guest::{Guest, Kind, MOUNTED, needs_guest};

const OWN_GROUP: &str = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)";

/// Runs `plant` while `command` watches. In it, `says WORDS` waits for a line.
fn watching(guest: &Guest, command: &str, plant: &str) -> Value {
    let script = format!(
        r#"cd $(mktemp -d)
        says() {{ for _ in $(seq 150); do grep -q "$1" log && break; sleep 0.2; done; }}
        {command} {MOUNTED} --interval 500ms --json result >log 2>&1 &
        watch=$!
        until [ -e result ]; do sleep 0.2; done
        {plant}
        kill $watch; wait $watch; cat log >&2; cat result; rm -r $PWD"#
    );
    guest.sh(&script).timeout_seconds(120).run().exits(0).json()
}

/// Holds the mount from `hold` until a stall is a second old, and gives that stall.
fn stall_of(guest: &Guest, hold: &str, release: &str) -> Value {
    let plant = format!("{hold}; says 'stall began'; sleep 1; {release}; says 'stall ended'");
    longest(&watching(guest, "fswhy watch", &plant))
}

/// Its finding must come first.
fn longest(document: &Value) -> Value {
    let seconds = |stall: &&Value| (stall["seconds"].as_f64().unwrap() * 1e3) as u64;
    let stall = document["stalls"].as_array().unwrap().iter().max_by_key(seconds).unwrap();
    assert_eq!(document["findings"][0]["id"], "stalls");
    stall.clone()
}

#[track_caller]
fn assert_cause(stall: &Value, cause: &str) {
    assert_eq!(stall["cause"], cause, "{stall}");
}

#[test]
fn each_probe_reaches_a_healthy_nfs_server_and_nothing_is_raised() {
    needs_guest!();
    let guest = Guest::take();
    for kind in [Kind::Nfs3, Kind::Nfs4] {
        guest.share(kind).options("actimeo=600,nocto").round_trip_ms(10).mount();
        // Emulation on a busy host can hold up any call for half a second.
        let six_reads = "until share requests | grep -qE '^READ ([6-9]|..+)$'; do sleep 0.5; done";
        let document = watching(&guest, "fswhy watch --threshold 3s", six_reads);
        let requests = guest.requests();
        let probes = document["watch"]["directories"][0]["probes"].as_array().unwrap();
        for (probe, request) in probes.iter().zip(["LOOKUP", "READ", "WRITE"]) {
            let made = probe["answered"].as_u64().unwrap();
            assert!(made >= 2 && requests.of(request) >= made, "{probe}: {requests:?}");
        }
        assert_eq!(document["cleared"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn a_lost_link_is_told_from_a_silent_server() {
    needs_guest!();
    let guest = Guest::take();
    guest.share(Kind::Nfs4).mount();
    let lost = stall_of(&guest, "share network 0 100", "share network 0");
    assert_cause(&lost, "lost-link");
    let link = &lost["moment"]["server"];
    assert!(link["tcp_retransmissions"].as_u64() > Some(0) && link["nfs_retransmissions"].is_u64());
    // The server's own disk: to its clients it takes requests, and answers none.
    assert_cause(&stall_of(&guest, "fsfreeze -f /srv", "fsfreeze -u /srv"), "silent-server");
}

#[test]
fn a_frozen_filesystem_is_named() {
    needs_guest!();
    let guest = Guest::take();
    guest.share(Kind::Ext4).mount();
    let stall = stall_of(&guest, "fsfreeze -f /srv", "fsfreeze -u /srv");
    assert_cause(&stall, "frozen-filesystem");
    assert_eq!(stall["during"], "write");
    let moment = &stall["moment"];
    assert!(moment["io_pressure"].is_f64() && moment["frames"].is_array(), "{moment}");
}

#[test]
fn a_cgroup_that_is_out_of_io_or_processor_time_is_named() {
    needs_guest!();
    let guest = Guest::take();
    guest.share(Kind::Ext4).mount();
    let limit = |to: &str| format!("echo $(</sys/block/vda/dev) rbps={to} >{OWN_GROUP}/io.max");
    let stall = stall_of(&guest, &limit("1024"), &limit("max"));
    assert_cause(&stall, "throttled-cgroup");
    assert_eq!(stall["moment"]["io_throttle"]["limits"]["read_bytes_per_second"], 1024);

    let spin = format!(
        "quota={OWN_GROUP}/cpu.max; echo 200000 1000000 >$quota
        end=$((SECONDS + 4)); while ((SECONDS < end)); do :; done
        echo max >$quota; says itself"
    );
    let document = watching(&guest, "fswhy watch", &spin);
    let pauses = document["watch"]["pauses"].as_array().unwrap();
    assert!(pauses.iter().any(|it| it["cause"] == "throttled-cgroup"), "{pauses:?}");
}

#[test]
fn a_machine_that_does_not_run_us_is_not_blamed_on_the_mount() {
    needs_guest!();
    let guest = Guest::take();
    guest.share(Kind::Ext4).mount();
    let take_the_processor = "taskset 1 chrt -f 99 bash -c '
        end=$((SECONDS + 3)); while ((SECONDS < end)); do :; done'; says itself";
    let document = watching(&guest, "taskset 1 fswhy watch", take_the_processor);
    let pauses = &document["watch"]["pauses"][0];
    assert_cause(pauses, "paused-machine");
    assert!(pauses["longest"]["moment"]["was_stopped"].is_null());
    let findings = document["findings"].as_array().unwrap();
    assert!(findings.iter().all(|it| it["severity"] == "note"), "{findings:?}");
}
