//! Prometheus's text format, for node_exporter's textfile collector. Every metric is a gauge.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::results::{
    Activity, Document, Finding, Latency, Measurement, Profile, Recurrence, Status, Watch, grouped,
    printable,
};

/// Every file starts with this metric.
pub const FIRST_LINE: &str = "# HELP fswhy_run_complete ";

type Labels = Vec<(&'static str, String)>;

/// A metric's name and help, and its value for each set of labels.
type Family = (&'static str, &'static str, BTreeMap<String, f64>);

#[derive(Default)]
pub struct Metrics(Vec<Family>);

pub fn render(documents: &[Document]) -> String {
    let mut metrics = Metrics::default();
    for document in documents {
        let mut run = vec![("command", document.run.command.clone())];
        run.extend(document.run.label.clone().map(|label| ("label", label)));
        metrics.of_run(document, &run);
        document.findings.iter().for_each(|finding| metrics.of_finding(finding, &run));
        document.measurements.iter().for_each(|it| metrics.of_measurement(it, &run));
        document.watch.iter().for_each(|watch| metrics.of_watch(watch, &run));
        match (&document.activity, document.profiles.first()) {
            (Some(activity), _) => metrics.of_activity(activity, &run),
            (None, Some(profile)) => metrics.of_profile(profile, &run),
            (None, None) => {}
        }
    }
    let mut text = String::new();
    for (name, help, series) in metrics.0 {
        _ = writeln!(text, "# HELP fswhy_{name} {help}\n# TYPE fswhy_{name} gauge");
        series
            .iter()
            .for_each(|(labels, value)| _ = writeln!(text, "fswhy_{name}{{{labels}}} {value}"));
    }
    text
}

fn with<const N: usize>(run: &Labels, more: [(&'static str, String); N]) -> Labels {
    run.iter().cloned().chain(more).collect()
}

impl Metrics {
    /// What was not measured gets no series.
    fn set(&mut self, name: &'static str, help: &'static str, labels: &Labels, value: Option<f64>) {
        let Some(value) = value else { return };
        let quoted = |text: &str| printable(text).replace('\\', r"\\").replace('"', r#"\""#);
        let labels = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", quoted(value)));
        let index = self.0.iter().position(|family| family.0 == name).unwrap_or_else(|| {
            self.0.push((name, help, BTreeMap::new()));
            self.0.len() - 1
        });
        self.0[index].2.insert(labels.collect::<Vec<_>>().join(","), value);
    }

    fn of_run(&mut self, document: &Document, run: &Labels) {
        let is_complete = Some(f64::from(document.status == Status::Complete));
        self.set("run_complete", "1 if the run finished.", run, is_complete);
        let started = document.run.started.parse().ok();
        let started = started.map(|it: jiff::Timestamp| it.as_second() as f64);
        self.set("run_start_timestamp_seconds", "When the run began.", run, started);
        self.set("run_duration_seconds", "How long the run took.", run, document.run.seconds);
        for severity in ["slow", "warning", "note"] {
            let of_it = document.findings.iter().filter(|it| word(it.severity) == severity);
            let labels = with(run, [("severity", severity.into())]);
            self.set(
                "findings",
                "The findings of a severity.",
                &labels,
                Some(of_it.count() as f64),
            );
        }
    }

    fn of_finding(&mut self, finding: &Finding, run: &Labels) {
        let mut labels =
            with(run, [("id", finding.id.clone()), ("severity", word(finding.severity))]);
        labels.extend(finding.target.as_ref().map(|path| ("path", path.to_string())));
        self.set("finding", "1 for each finding of the run.", &labels, Some(1.0));
    }

    fn of_measurement(&mut self, it: &Measurement, run: &Labels) {
        let labels = with(
            run,
            [
                ("path", it.target.name()),
                ("workload", it.workload.clone()),
                ("phase", it.phase.clone()),
                ("params", it.id.splitn(3, '/').nth(2).unwrap_or_default().into()),
            ],
        );
        let rate = Some(it.ops_per_second);
        self.set("operations_per_second", "A phase's rate, in its median repeat.", &labels, rate);
        self.set("bytes_per_second", "A phase's throughput.", &labels, it.bytes_per_second);
        let Some(latency) = it.latency_ns else { return };
        for (name, help, nanoseconds) in [
            ("latency_p50_seconds", "A phase's median latency.", latency.p50),
            ("latency_p99_seconds", "A phase's 99th percentile of latency.", latency.p99),
            ("latency_max_seconds", "A phase's slowest operation.", latency.max),
        ] {
            self.set(name, help, &labels, Some(nanoseconds as f64 / 1e9));
        }
    }

    fn of_activity(&mut self, activity: &Activity, run: &Labels) {
        let hung = Some(activity.hung.len() as f64);
        self.set("hung_calls", "Calls that have not returned for a second or more.", run, hung);
        let rate = |count: u64| count as f64 / activity.seconds;
        for mount in &activity.mounts {
            let labels =
                with(run, [("mount", mount.path.to_string()), ("fs_type", mount.fs_type.clone())]);
            let (calls, requests) = (mount.calls, mount.requests);
            let round_trip = requests.and_then(|it| it.seconds_per_call());
            for (name, help, value) in [
                ("mount_calls_per_second", "Calls on a mount.", calls.count.map(rate)),
                ("mount_call_latency_seconds", "Their mean time.", calls.seconds_each()),
                (
                    "mount_requests_per_second",
                    "Requests to its server or disk.",
                    requests.map(|it| rate(it.calls)),
                ),
                ("mount_request_latency_seconds", "Their mean time.", round_trip),
            ] {
                self.set(name, help, &labels, value);
            }
            for (program, processes) in grouped(&mount.processes, |it| &it.program) {
                let seconds: f64 = processes.iter().filter_map(|it| it.calls.seconds).sum();
                let labels = with(&labels, [("program", program.to_string())]);
                let help = "A program's threads that are in a call on a mount, on average.";
                self.set(
                    "program_waiting_threads",
                    help,
                    &labels,
                    Some(seconds / activity.seconds),
                );
            }
        }
    }

    fn of_watch(&mut self, watch: &Watch, run: &Labels) {
        self.of_stalls(&watch.pauses, run);
        for directory in &watch.directories {
            let labels = with(run, [("path", directory.path.to_string())]);
            // The sum of no floats is a negative zero.
            let total =
                |of: fn(&Recurrence) -> f64| 0.0 + directory.stalls.iter().map(of).sum::<f64>();
            for (name, help, value) in [
                ("stalls", "The stalls so far.", total(|it| it.count as f64)),
                ("stall_seconds", "Their length in all.", total(|it| it.seconds)),
                (
                    "stalled_for_seconds",
                    "The length so far of a stall that is on, or 0.",
                    directory.stalled_for_seconds.unwrap_or(0.0),
                ),
            ] {
                self.set(name, help, &labels, Some(value));
            }
            self.of_stalls(&directory.stalls, &labels);
            for probe in &directory.probes {
                let labels = with(&labels, [("probe", probe.name.clone())]);
                let seconds = |of: fn(Latency) -> u64| Some(of(probe.latency_ns?) as f64 / 1e9);
                let spent = probe.histogram.total_ns as f64 / 1e9;
                for (name, help, value) in [
                    ("probes", "The probes that were answered.", Some(probe.answered as f64)),
                    ("probe_seconds", "The time that they took in all.", Some(spent)),
                    ("probe_errors", "The probes that failed.", Some(probe.failed as f64)),
                    ("probe_p50_seconds", "A probe's median latency.", seconds(|it| it.p50)),
                    ("probe_p99_seconds", "Its 99th percentile.", seconds(|it| it.p99)),
                    ("probe_max_seconds", "Its longest.", seconds(|it| it.max)),
                ] {
                    self.set(name, help, &labels, value);
                }
            }
        }
    }

    fn of_stalls(&mut self, by_cause: &[Recurrence], place: &Labels) {
        for stalls in by_cause {
            let labels = with(place, [("cause", word(stalls.cause))]);
            for (name, help, value) in [
                ("cause_stalls", "The stalls that have one cause.", Some(stalls.count as f64)),
                ("cause_longest_seconds", "The longest of them.", Some(stalls.longest.seconds)),
                ("cause_period_seconds", "The time from one to the next.", stalls.period_seconds),
            ] {
                self.set(name, help, &labels, value);
            }
        }
    }

    fn of_profile(&mut self, profile: &Profile, run: &Labels) {
        for mount in &profile.mounts {
            let (place, fs_type) = (&mount.place, mount.fs_type.clone());
            let labels = with(run, [("mount", place.path.to_string()), ("fs_type", fs_type)]);
            self.set(
                "mount_calls",
                "Calls on a mount in the run.",
                &labels,
                Some(place.calls as f64),
            );
            self.set(
                "mount_call_seconds",
                "The time in those calls.",
                &labels,
                Some(place.seconds),
            );
        }
        // By program, since a series for each process id would grow without end.
        let mut programs = BTreeMap::new();
        for process in &profile.processes {
            *programs.entry(&process.program).or_insert(0.0) += process.filesystem_seconds;
        }
        for (program, seconds) in programs {
            let labels = with(run, [("program", program.to_string())]);
            let help = "A program's time in filesystem calls.";
            self.set("program_filesystem_seconds", help, &labels, Some(seconds));
        }
    }
}

/// A value of an enumeration, as JSON has it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
