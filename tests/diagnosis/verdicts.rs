//! Runs fswhy and reads its verdicts.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fswhy::results::{Document, Finding, Measurement, Severity, Status};

use crate::support::{Run, fswhy};

/// Far shorter than the default, which gives the rules less to go on than users' runs do.
pub const CHECK: &str = "check --budget 7s --repeat 2";
pub const MIB: u64 = 1 << 20;

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub struct Verdicts(pub Document);

pub fn check(directory: &Path) -> Verdicts {
    run(CHECK, directory)
}

pub fn run(words: &str, directory: &Path) -> Verdicts {
    of(fswhy(words).arg(directory))
}

/// `words` inside `fswhy lab`, whose view is of `over` if that is given.
pub fn in_lab(flags: &str, over: Option<&Path>, words: &str) -> Verdicts {
    let mut lab = fswhy("lab");
    lab.args(flags.split(' ')).args(over.iter().flat_map(|over| [Path::new("--over"), over]));
    of(lab.args(["--", crate::support::FSWHY]).args(words.split(' ')).arg("{}"))
}

pub fn of(command: &mut Command) -> Verdicts {
    let ran = command.args(["--json", "-"]).run().exits(0);
    let verdicts = Verdicts(Document::from_json(ran.stdout.as_bytes()).unwrap());
    assert_eq!(verdicts.0.status, Status::Complete);
    verdicts.0.findings.iter().for_each(|finding| verdicts.assert_is_backed(finding));
    println!("{verdicts}");
    verdicts
}

impl Verdicts {
    #[track_caller]
    pub fn first_is(&self, id: &str) -> &Finding {
        let is_excused = |it: &&Finding| it.id != id && self.is_from_load(it);
        let first = self.0.findings.iter().find(|it| !is_excused(it)).expect("there is no finding");
        assert_eq!(first.id, id);
        assert_ne!(first.severity, Severity::Note);
        first
    }

    /// Busy processors starve the threads behind a loop device or a mock, and what waits for
    /// those is then truly slow. On a quiet machine nothing is excused.
    pub fn is_from_load(&self, finding: &Finding) -> bool {
        let symptoms = [
            "busy-machine",
            "memory-pressure",
            "slow-flush",
            "throttled-device",
            "seek-thrash",
            "slow-cold-listing",
            "dir-contention",
        ];
        self.has("busy-machine") && symptoms.contains(&&*finding.id)
    }

    #[track_caller]
    pub fn finding(&self, id: &str) -> &Finding {
        self.0.findings.iter().find(|it| it.id == id).expect(id)
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.findings.iter().any(|it| it.id == id)
    }

    pub fn clears(&self, what: &str) -> bool {
        self.0.cleared.iter().any(|it| it.what == what)
    }

    /// By the start of its id.
    #[track_caller]
    pub fn measurement(&self, id: &str) -> &Measurement {
        self.0.measurements.iter().find(|it| it.id.starts_with(id)).expect(id)
    }

    #[track_caller]
    pub fn median_ms(&self, id: &str) -> f64 {
        self.measurement(id).latency_ns.unwrap().p50 as f64 / 1e6
    }

    /// Evidence and proof name real measurements, and the gain is theirs.
    fn assert_is_backed(&self, finding: &Finding) {
        assert!(!finding.evidence.is_empty() && !finding.fix.is_empty(), "{finding:?}");
        let cited = |id: &str| {
            let here = |it: &&Measurement| Some(&it.target.path) == finding.target.as_ref();
            self.0.measurements.iter().filter(here).find(|it| it.id == id).expect(id)
        };
        for id in finding.evidence.iter().filter_map(|it| it.measurement.as_ref()) {
            cited(id);
        }
        let Some(proof) = &finding.proof else { return };
        for side in [&proof.before, &proof.after] {
            let it = cited(&side.measurement);
            assert!(
                [Some(it.ops_per_second), it.bytes_per_second].contains(&Some(side.per_second))
            );
        }
        assert_eq!(proof.speedup, proof.after.per_second / proof.before.per_second);
    }
}

#[track_caller]
pub fn gain(finding: &Finding) -> f64 {
    finding.proof.as_ref().expect("no remedy was tried").speedup
}

/// What a failed test shows.
impl std::fmt::Display for Verdicts {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for it in &self.0.measurements {
            let (median, repeats) = (it.latency_ns.map(|it| it.p50), it.samples.len());
            let (rate, cache) = (it.ops_per_second, it.cache);
            writeln!(
                out,
                "  | {} {repeats}x{} {rate:.0}/s {median:?} ns {cache:?}",
                it.id, it.ops
            )?;
        }
        for it in &self.0.findings {
            let proof = it.proof.as_ref().map(|proof| (&proof.remedy, proof.speedup));
            writeln!(out, "{:?} {}: {} {proof:?}", it.severity, it.id, it.summary)?;
        }
        self.0.skipped.iter().try_for_each(|it| writeln!(out, "? {}: {}", it.what, it.reason))
    }
}
