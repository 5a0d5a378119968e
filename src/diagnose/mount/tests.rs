//! Rules on made-up documents, for what no test mount can produce.

use super::{Experiment, wanted};
use crate::diagnose::diagnose;
use crate::results::{
    ContextSwitches, Cpu, Document, Histogram, Load, Measurement, NfsRequests, Sample, Severity,
    Slice, Stall, Target, TcpTraffic,
};

const MIB: u64 = 1 << 20;

/// `ops` calls of `seconds` each, which all slept.
fn sample(ops: u64, seconds: f64) -> Sample {
    let nanoseconds = (seconds * 1e9) as u64;
    Sample {
        ops,
        seconds: ops as f64 * seconds,
        histogram: Some(Histogram {
            buckets: vec![(nanoseconds, ops)],
            max_ns: nanoseconds,
            total_ns: ops * nanoseconds,
        }),
        cpu: Some(Cpu::default()),
        context_switches: Some(ContextSwitches { voluntary: ops, involuntary: 0 }),
        ..Sample::default()
    }
}

/// Each phase is `workload phase` and its parameters as JSON.
fn diagnosed(phases: Vec<(&str, &str, Vec<Sample>)>) -> Document {
    let target = Target { path: "/mnt".into(), fs_type: "nfs4".into(), ..Target::default() };
    let mut document = Document { targets: vec![target.clone()], ..Document::default() };
    for (name, params, samples) in phases {
        let (workload, phase) = name.split_once(' ').unwrap();
        let params = serde_json::from_str(params).unwrap();
        let mut measurement = Measurement::new(workload, phase, params, target.clone());
        samples.into_iter().for_each(|sample| measurement.add(sample));
        document.measurements.push(measurement);
    }
    diagnose(&mut document);
    document
}

fn ids(document: &Document) -> Vec<&str> {
    document.findings.iter().map(|finding| finding.id.as_str()).collect()
}

fn lookups(sample: Sample) -> Document {
    diagnosed(vec![("meta stat-missing", r#"{"files": 200, "workers": 1}"#, vec![sample])])
}

#[test]
fn no_figures_give_no_verdict() {
    let document = diagnosed(Vec::new());
    assert!(document.findings.is_empty() && document.cleared.is_empty());
    assert!(ids(&lookups(Sample { context_switches: None, ..sample(200, 1e-3) })).is_empty());
}

#[test]
fn a_slow_lookup_asks_for_its_remedy_and_claims_no_gain_until_it_has_run() {
    let document = lookups(sample(200, 1e-3));
    assert_eq!(ids(&document), ["slow-metadata"]);
    assert_eq!(document.findings[0].proof, None);
    assert_eq!(wanted(&document), [Experiment::LookupsInOneDirectory]);
}

#[test]
fn a_worker_that_never_slept_or_one_slow_call_blames_no_filesystem() {
    let pushed_aside = Some(ContextSwitches { voluntary: 0, involuntary: 200 });
    for sample in [Sample { context_switches: pushed_aside, ..sample(200, 1e-3) }, sample(1, 1e-3)]
    {
        let document = lookups(sample);
        assert!(document.findings.is_empty() && document.cleared.is_empty());
    }
}

#[test]
fn a_slow_moment_is_no_round_trip_if_a_larger_directory_was_quick() {
    let with = |in_the_larger| {
        diagnosed(vec![
            ("meta stat", r#"{"files": 200, "workers": 1}"#, vec![sample(200, 386e-6)]),
            ("meta stat", r#"{"files": 1165, "workers": 1}"#, vec![sample(1165, in_the_larger)]),
        ])
    };
    assert_eq!(ids(&with(386e-6)), ["slow-metadata"]);
    let doubtful = with(71e-6);
    assert!(doubtful.findings.is_empty() && doubtful.cleared.is_empty());
}

#[test]
fn a_stall_of_the_lone_worker_does_not_hide_a_queue() {
    let took = |seconds, sample: Sample| vec![Sample { seconds, ..sample }];
    let with = |seconds_together| {
        let phase = |params, samples| ("lookups stat-missing", params, samples);
        let together = || took(seconds_together, sample(80, seconds_together / 10.0));
        diagnosed(vec![
            phase(r#"{"layout": "shared", "workers": 1}"#, took(0.08, sample(10, 5e-3))),
            phase(r#"{"layout": "shared", "workers": 8}"#, together()),
            phase(r#"{"layout": "private", "workers": 8}"#, together()),
        ])
    };
    assert_eq!(ids(&with(0.4)), ["serial-lookups", "slow-metadata"]);
    assert_eq!(ids(&with(0.05)), ["slow-metadata"]);
}

#[test]
fn writers_that_queue_for_slow_flushes_make_no_disk_seek() {
    let seeks = |flush_seconds| {
        let write = |params, each| {
            ("data write", params, vec![Sample { bytes: 16 * MIB, ..sample(16, each) }; 2])
        };
        let document = diagnosed(vec![
            write(r#"{"workers": 1}"#, 5e-3),
            write(r#"{"workers": 4}"#, 9e-3),
            ("flushes append", r#"{"batch": 1, "workers": 1}"#, vec![sample(10, flush_seconds)]),
        ]);
        ids(&document).contains(&"seek-thrash")
    };
    assert!(seeks(1e-3) && !seeks(20e-3));
}

/// `sample` with one more call, which hung for `seconds`.
fn stalled(sample: Sample, seconds: f64, paused_seconds: f64) -> Sample {
    let began = "2026-01-02T03:04:05.000+01:00".into();
    Sample {
        seconds: sample.seconds + seconds,
        stalls: vec![Stall { began, seconds, paused_seconds, ..Stall::default() }],
        workers: vec![Default::default()],
        ..sample
    }
}

#[test]
fn a_stall_comes_before_a_steady_slowness_and_does_not_hide_it() {
    let document = lookups(stalled(sample(200, 1e-3), 2.0, 0.0));
    assert_eq!(ids(&document), ["stalls", "slow-metadata"]);
    assert!(document.findings[0].summary.contains("2.00 s at 03:04:05"));
}

#[test]
fn a_pause_or_a_brief_stall_is_a_note() {
    for (seconds, paused, words) in [(2.0, 1.95, "not to blame"), (0.6, 0.0, "did not answer")] {
        let document = lookups(stalled(sample(200, 1e-6), seconds, paused));
        assert_eq!(
            (ids(&document), document.findings[0].severity),
            (vec!["stalls"], Severity::Note)
        );
        assert!(document.findings[0].summary.contains(words));
    }
}

#[test]
fn other_rules_do_not_take_a_stall_for_the_usual() {
    let batched = Sample { histogram: None, ..sample(200, 1e-6) };
    for few_or_batched in [sample(1, 2.0), Sample { seconds: 2.0, ..batched }] {
        let only_the_stall = Sample { seconds: 2.0, ..stalled(few_or_batched, 2.0, 0.0) };
        let document = lookups(only_the_stall);
        assert_eq!(ids(&document), ["stalls"]);
        assert_eq!(wanted(&document), []);
    }
}

#[test]
fn retransmissions_come_before_the_slowness_that_they_cause() {
    let with = |retransmissions| {
        let requests = NfsRequests {
            requests: 200,
            retransmissions,
            round_trip_seconds: 0.18,
            queue_seconds: 0.0,
        };
        lookups(Sample { nfs: [("LOOKUP".into(), requests)].into(), ..sample(200, 1e-3) })
    };
    assert_eq!(ids(&with(5)), ["retransmissions", "slow-metadata"]);
    let evidence = &with(0).findings[0].evidence[0].text;
    assert!(
        evidence.ends_with("1.00 NFS requests for each, with round trips of 900 us"),
        "{evidence}"
    );
}

#[test]
fn contention_is_a_note_until_it_costs_time_and_nothing_within_the_noise() {
    let severity = |shared: [f64; 3], private: [f64; 3]| {
        let repeats = |times: [f64; 3]| times.map(|seconds| sample(100, seconds)).into();
        let document = diagnosed(vec![
            ("dirops create-unlink", r#"{"layout": "shared", "workers": 4}"#, repeats(shared)),
            ("dirops create-unlink", r#"{"layout": "private", "workers": 4}"#, repeats(private)),
        ]);
        document.findings.first().map(|finding| finding.severity)
    };
    assert_eq!(severity([8e-6, 9e-6, 8e-6], [2e-6, 3e-6, 2e-6]), Some(Severity::Note));
    assert_eq!(severity([8e-3, 9e-3, 8e-3], [2e-3, 3e-3, 2e-3]), Some(Severity::Slow));
    assert_eq!(severity([8e-3, 2e-3, 5e-3], [2e-3, 3e-3, 9e-3]), None);
}

#[test]
fn memory_pressure_is_judged_by_its_share_of_the_time() {
    let with = |stalled| {
        let load = Load { seconds: 2.0, memory_pressure_seconds: Some(stalled), ..Load::default() };
        lookups(Sample { load: Some(load), ..sample(200, 1e-5) })
    };
    assert_eq!(ids(&with(0.5)), ["memory-pressure"]);
    assert!(ids(&with(0.05)).is_empty());
}

fn stream(mebibytes_each_second: &[u64], flush_seconds: f64) -> Sample {
    let slice = |(until, size): (u32, &u64)| Slice {
        until: until.into(),
        ops: *size,
        bytes: size * MIB,
        ..Slice::default()
    };
    let ops: u64 = mebibytes_each_second.iter().sum();
    Sample {
        bytes: ops * MIB,
        timeline: (1..).zip(mebibytes_each_second).map(slice).collect(),
        flush_seconds: Some(flush_seconds),
        ..sample(ops, (mebibytes_each_second.len() as f64 + flush_seconds) / ops as f64)
    }
}

#[test]
fn a_step_is_the_page_cache_if_the_flush_is_long_and_a_stall_is_no_step() {
    let written = |mebibytes_each_second: &[u64], flush_seconds| {
        let sample = stream(mebibytes_each_second, flush_seconds);
        diagnosed(vec![("data write", r#"{"workers": 1}"#, vec![sample])])
    };
    let step = [900, 900, 100, 100, 100, 100];
    assert_eq!(ids(&written(&step, 0.1)), ["burst-credits"]);
    assert_eq!(ids(&written(&step, 15.0)), ["dirty-throttling"]);
    assert!(ids(&written(&[900, 900, 0, 0, 0, 900], 0.1)).is_empty());
}

#[test]
fn nothing_is_found_or_cleared_on_under_ten_operations() {
    let with = |repeats: &[u64], seconds| {
        let samples = || repeats.iter().map(|ops| sample(*ops, seconds)).collect();
        let params = r#"{"files": 200, "file_size": 0, "workers": 1}"#;
        let document = diagnosed(vec![
            ("meta stat-missing", params, samples()),
            ("meta stat", params, samples()),
        ]);
        document.findings.len() + document.cleared.len()
    };
    for seconds in [20e-3, 1e-6] {
        assert_eq!([with(&[9], seconds), with(&[3, 3, 3], seconds)], [0, 0]);
        assert_eq!([with(&[10], seconds), with(&[5, 5], seconds)], [1, 1]);
    }
}

#[test]
fn late_packets_one_outage_and_our_own_streams_blame_no_network() {
    let blames_with = |duplicates, phases: [(u64, u64); 3]| {
        let samples = phases.map(|(bytes, retransmissions)| Sample {
            bytes,
            tcp: Some(TcpTraffic {
                packets: 200,
                retransmissions,
                duplicates,
                ..TcpTraffic::default()
            }),
            ..sample(200, 1e-3)
        });
        let document = diagnosed(vec![("lookups stat-missing", "{}", samples.into())]);
        assert!(document.cleared.is_empty());
        ids(&document)[0] == "retransmissions"
    };
    assert!(!blames_with(1, [(0, 2), (0, 1), (0, 1)]));
    assert!(blames_with(4, [(0, 4), (0, 4), (0, 4)]));
    let blames = |phases| blames_with(0, phases);
    assert!(blames([(0, 2), (0, 1), (MIB, 0)]));
    assert!(!blames([(0, 6), (0, 0), (0, 0)]));
    assert!(!blames([(0, 0), (MIB, 9), (MIB, 9)]));
}

/// Counts of calls, each with their milliseconds, in rising order.
fn flushes(calls: &[(u64, f64)]) -> Sample {
    let mut all = sample(0, 0.0);
    for &(count, milliseconds) in calls {
        let more = sample(count, milliseconds / 1e3);
        all.histogram.as_mut().unwrap().merge(&more.histogram.unwrap());
        (all.ops, all.seconds) = (all.ops + count, all.seconds + more.seconds);
    }
    Sample { context_switches: sample(all.ops, 0.0).context_switches, ..all }
}

fn probe(sample: Sample) -> (&'static str, &'static str, Vec<Sample>) {
    ("flushes append", r#"{"batch": 1, "workers": 1}"#, vec![sample])
}

#[test]
fn flushes_are_judged_by_their_tail_as_well_as_their_median() {
    let judged = |calls| diagnosed(vec![probe(flushes(calls))]);
    let is_normal = |it: &Document| it.cleared.iter().any(|it| it.what == "flushes");
    for calls in [&[(600, 6.0)][..], &[(597, 1.0), (3, 50.0)]] {
        assert!(is_normal(&judged(calls)) && ids(&judged(calls)).is_empty());
    }
    for calls in [&[(588, 1.0), (12, 11.6)][..], &[(20, 11.0)]] {
        assert_eq!(ids(&judged(calls)), ["slow-flush"]);
        assert_eq!(judged(calls).findings[0].severity, Severity::Slow);
    }
    let open = judged(&[(60, 1.0), (1, 11.6)]);
    assert!(!is_normal(&open) && ids(&open).is_empty());
    assert_eq!(wanted(&open), [Experiment::MoreFlushes]);
}

#[test]
fn etcd_is_held_to_its_own_limits_over_all_repeats() {
    let verdict = |repeats: &[Sample]| {
        let wal = ("etcd wal-fsync", r#"{"workers": 1}"#, repeats.to_vec());
        let findings = diagnosed(vec![wal, probe(sample(32, 6e-3))]).findings;
        let [only] = &findings[..] else { panic!("{findings:?}") };
        (only.id.clone(), only.severity)
    };
    let (steady, unfit) = (flushes(&[(300, 6.0)]), ("unfit".into(), Severity::Slow));
    assert_eq!(verdict(std::slice::from_ref(&steady)), ("fitness".into(), Severity::Note));
    assert_eq!(
        verdict(&[steady.clone(), flushes(&[(280, 6.0), (20, 11.6)]), steady.clone()]),
        unfit
    );
    let stalls = vec![crate::results::Stall { seconds: 1.5, ..Default::default() }];
    let hung = ("etcd wal-fsync", r#"{"workers": 1}"#, vec![Sample { stalls, ..steady.clone() }]);
    assert!(ids(&diagnosed(vec![hung, probe(sample(32, 6e-3))])).contains(&"unfit"));
    // On a `sync` mount the write takes the time, and leaves nothing to flush.
    assert_eq!(verdict(&[Sample { seconds: 9.0, ..steady }]), unfit);
    assert_eq!(verdict(&[flushes(&[(3, 900.0)])]), unfit);
    assert_eq!(verdict(&[flushes(&[(60, 6.0)])]), ("fitness".into(), Severity::Warning));
}

/// `sample`, for `share` of which a CPU quota had stopped the run.
fn throttled(sample: Sample, share: f64) -> Sample {
    let (seconds, cpus) = (sample.seconds, 2);
    let throttled_seconds = Some(share * seconds);
    Sample { load: Some(Load { seconds, cpus, throttled_seconds, ..Load::default() }), ..sample }
}

fn slow_ids(document: &Document) -> Vec<&str> {
    let slow = document.findings.iter().filter(|it| it.severity == Severity::Slow);
    slow.map(|it| it.id.as_str()).collect()
}

#[test]
fn a_quota_is_not_taken_for_the_storage_and_a_light_one_hides_nothing() {
    let (one, four) = (r#"{"workers": 1}"#, r#"{"workers": 4}"#);
    let write = |params, each| {
        ("data write", params, vec![Sample { bytes: 64 * MIB, ..sample(64, each) }; 2])
    };
    let changes = |params, each| ("dirops create-unlink", params, vec![sample(100, each); 2]);
    let tail = || flushes(&[(290, 0.2), (10, 90.0)]);
    let cases = [
        ("burst-credits", vec![("data write", one, vec![stream(&[900, 100, 100, 100], 0.1)])]),
        ("throttled-device", vec![write(one, 25e-3), write(four, 25e-3)]),
        ("seek-thrash", vec![write(one, 6e-3), write(four, 15e-3)]),
        ("slow-flush", vec![probe(tail())]),
        ("unfit", vec![("etcd wal-fsync", one, vec![tail()]), probe(sample(32, 2e-4))]),
        (
            "dir-contention",
            vec![
                changes(r#"{"layout": "shared", "workers": 4}"#, 8e-3),
                changes(r#"{"layout": "private", "workers": 4}"#, 2e-3),
            ],
        ),
    ];
    for (id, phases) in cases {
        let with = |share| {
            let mut phases = phases.clone();
            for sample in phases.iter_mut().flat_map(|it| &mut it.2) {
                *sample = throttled(sample.clone(), share);
            }
            diagnosed(phases)
        };
        assert_eq!(slow_ids(&with(0.05)), [id]);
        let stopped = with(0.85);
        assert!(slow_ids(&stopped).is_empty(), "{id}: {:?}", stopped.findings);
        assert!(ids(&stopped).contains(&"cpu-quota"), "{id}");
    }
}
