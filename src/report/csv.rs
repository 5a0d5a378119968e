//! CSV: a row for each measurement, in plain units. A figure that is absent is an empty cell.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::results::names::{Param, load};
use crate::results::{Document, Measurement, Profile, params_text, printable, unique};

/// Column names and their cells.
type Row = Vec<(String, Value)>;

/// The columns that say which measurement a row is of.
const IDENTITY: &str = "target target_label fs_type workload phase params workers id";

// The columns of documents that hold no measurements, as paths into their JSON.
const DIFFERENCE: &str = "workload phase target_index old/ops_per_second new/ops_per_second \
    old/bytes_per_second new/bytes_per_second ratio ratio_low ratio_high verdict regression id";
const TOOL: &str = "name files seconds boosted_seconds speedup cache failure";
const DIRECTORY: &str = "path entries layout bytes needed_bytes extents";
const BOOST: &str = "exit_code seconds fetched/directories fetched/entries fetched/files \
    fetched/bytes fetched/waits";
const SYSCALL: &str = "name class calls errors seconds p99_ns max_ns bytes unfinished";
const PROCESS: &str = "pid program filesystem_calls filesystem_seconds";
const NFS: &str = "requests retransmissions round_trip_seconds queue_seconds";
const WATCH_STRETCH: &str =
    "path at_seconds seconds lookup_seconds read_seconds write_seconds stalled_seconds";
const SCAN_GROUP: &str = "by name class entries apparent_bytes allocated_bytes";
const SCAN_ROOT: &str = "path entries apparent_bytes allocated_bytes";

pub fn render(documents: &[Document]) -> String {
    let rows: Vec<Row> = documents.iter().flat_map(rows).collect();
    // With nothing to list, the header still tells a script what it would have found.
    let blank = [run_cells(&Document::default()), measurement_cells(&Measurement::default())];
    let blank = rows.is_empty().then(|| blank.concat());
    let columns = unique(rows.iter().chain(&blank).flatten().map(|(name, _)| name.as_str()));
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |cells: Vec<String>| {
        writer.write_record(cells).expect("rows of one length can be written to memory");
    };
    write(columns.iter().map(|name| text(name)).collect());
    for row in &rows {
        let cells: HashMap<&str, &Value> = row.iter().map(|(n, v)| (n.as_str(), v)).collect();
        write(columns.iter().map(|name| cells.get(name).map_or(String::new(), cell)).collect());
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// The rows of the first part that the document has, since a CSV file holds one table.
fn rows(document: &Document) -> Vec<Row> {
    let parts = [
        measurement_rows(document),
        picked(document.comparison.iter().flat_map(|part| &part.differences), DIFFERENCE),
        picked(&document.tools, TOOL),
        picked(document.inspection.iter().flat_map(|part| &part.directories), DIRECTORY),
        picked(&document.boost, BOOST),
        document.profiles.iter().flat_map(profile_rows).collect(),
        picked(document.watch.iter().flat_map(|part| part.rows()), WATCH_STRETCH),
        picked(document.scan.iter().flat_map(|part| &part.groups), SCAN_GROUP),
        picked(document.scan.iter().flat_map(|part| part.rows()), SCAN_ROOT),
    ];
    let rows = parts.into_iter().find(|rows| !rows.is_empty()).unwrap_or_default();
    rows.into_iter().map(|row| [run_cells(document), row].concat()).collect()
}

/// The summaries, and then the time series of a steady load.
fn measurement_rows(document: &Document) -> Vec<Row> {
    let loads = document.measurements.iter().filter(|it| it.workload == load::NAME);
    document.measurements.iter().map(measurement_cells).chain(loads.flat_map(slice_rows)).collect()
}

/// Slices have columns of their own, so that a column's sum counts nothing twice.
fn slice_rows(measurement: &Measurement) -> Vec<Row> {
    let mut identity = measurement_cells(measurement);
    identity.retain(|(name, _)| IDENTITY.split_whitespace().any(|it| it == name));
    let mut rows = Vec::new();
    for (sample, repeat) in measurement.samples.iter().zip(1..) {
        let mut from = 0.0;
        for slice in &sample.timeline {
            let per_second = |amount: u64| amount as f64 / (slice.until - from);
            let figures = named([
                ("repeat", json!(repeat)),
                ("slice_from_seconds", json!(from)),
                ("slice_until_seconds", json!(slice.until)),
                ("slice_ops", json!(slice.ops)),
                ("slice_bytes", json!(slice.bytes)),
                ("slice_ops_per_second", json!(per_second(slice.ops))),
                ("slice_bytes_per_second", json!(per_second(slice.bytes))),
                ("slice_mean_ns", json!(slice.mean_ns)),
                ("slice_max_ns", json!(slice.max_ns)),
            ]);
            rows.push([identity.clone(), figures].concat());
            from = slice.until;
        }
    }
    rows
}

/// Processes have columns of their own, so that a column's sum counts nothing twice.
fn profile_rows(profile: &Profile) -> Vec<Row> {
    let calls = picked(profile.syscalls.iter().chain(&profile.faults_as_call()), SYSCALL);
    let processes = profile.processes.iter().filter(|_| profile.processes.len() > 1);
    let mut rows = [calls, picked(processes, PROCESS), nfs_rows(profile)].concat();
    for (name, cell) in rows.iter_mut().flatten() {
        if profile.untimed && matches!(name.as_str(), "seconds" | "filesystem_seconds") {
            *cell = Value::Null;
        }
    }
    rows
}

/// Snapshots of mountstats have requests in place of calls.
fn nfs_rows(profile: &Profile) -> Vec<Row> {
    let mut rows = Vec::new();
    for mount in profile.mounts.iter().filter(|_| profile.is_of_snapshots()) {
        for (operation, figures) in mount.nfs.keys().zip(picked(mount.nfs.values(), NFS)) {
            let what = named([("mount", json!(mount.place.path)), ("operation", json!(operation))]);
            rows.push([what, figures].concat());
        }
    }
    rows
}

fn run_cells(document: &Document) -> Row {
    named([
        ("label", json!(document.run.label)),
        ("started", json!(document.run.started)),
        ("host", json!(document.hosts.first().map(|host| &host.name))),
        ("status", json!(document.status)),
    ])
}

fn measurement_cells(measurement: &Measurement) -> Row {
    let Measurement { target, spread, latency_ns, cpu, storage, .. } = measurement;
    // Some imported results give a rate and nothing that it was worked out from.
    let counted = measurement.seconds > 0.0;
    let is_uncounted = measurement.ops == 0
        && (measurement.ops_per_second > 0.0 || measurement.bytes_per_second.is_some());
    let stated = |figure: Value| {
        if is_uncounted && figure.as_f64() == Some(0.0) { Value::Null } else { figure }
    };
    let repeats = measurement.samples.len();
    let repeats_known = repeats > 1 || (repeats == 1 && spread.is_none());
    named([
        ("target", json!(target.path)),
        ("target_label", json!(target.label)),
        ("fs_type", json!(target.fs_type)),
        ("workload", json!(measurement.workload)),
        ("phase", json!(measurement.phase)),
        ("params", json!(params_text(&measurement.params, " "))),
        ("files", json!(measurement.count(Param::FILES))),
        ("workers", json!(measurement.count(Param::WORKERS))),
        ("repeats", json!(repeats_known.then_some(repeats))),
        ("ops", stated(json!(counted.then_some(measurement.ops)))),
        ("bytes", stated(json!(counted.then_some(measurement.bytes)))),
        ("seconds", json!(counted.then_some(measurement.seconds))),
        ("ops_per_second", stated(json!(measurement.ops_per_second))),
        ("bytes_per_second", json!(measurement.bytes_per_second)),
        ("min_ops_per_second", json!(spread.map(|spread| spread.min_ops_per_second))),
        ("max_ops_per_second", json!(spread.map(|spread| spread.max_ops_per_second))),
        ("p50_ns", json!(latency_ns.map(|latency| latency.p50))),
        ("p99_ns", json!(latency_ns.map(|latency| latency.p99))),
        ("max_ns", json!(latency_ns.map(|latency| latency.max).or(measurement.max_latency_ns))),
        ("user_seconds", json!(cpu.map(|cpu| cpu.user_seconds))),
        ("system_seconds", json!(cpu.map(|cpu| cpu.system_seconds))),
        ("cpu_percent", json!(measurement.cpu_percent)),
        ("storage_read_bytes", json!(storage.map(|storage| storage.read_bytes))),
        ("storage_written_bytes", json!(storage.map(|storage| storage.written_bytes))),
        ("cache", json!(measurement.cache)),
        ("includes_flush", json!(measurement.includes_flush)),
        ("id", json!(measurement.id)),
        ("p999_ns", json!(latency_ns.and_then(|latency| latency.p999))),
    ])
}

fn named<const N: usize>(cells: [(&str, Value); N]) -> Row {
    cells.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// A row for each item, of the `fields` of its JSON.
fn picked(items: impl IntoIterator<Item = impl Serialize>, fields: &str) -> Vec<Row> {
    let row = |item: Value| {
        let cell = |field: &str| item.pointer(&format!("/{field}")).cloned().unwrap_or_default();
        fields.split_whitespace().map(|field| (field.replace('/', "_"), cell(field))).collect()
    };
    items.into_iter().map(|item| row(json!(item))).collect()
}

fn cell(value: &&Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => text(words),
        figure => figure.to_string(),
    }
}

/// A spreadsheet would run a cell that starts like a formula; a leading quote keeps it text.
fn text(words: &str) -> String {
    let is_formula = words.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(words))
}
