//! CSV: a row for each measurement, in plain units. A figure that is absent is an empty cell.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::results::{Document, Measurement, Params, param_text, printable};

/// Column names and their cells.
type Row = Vec<(String, Value)>;

pub fn render(documents: &[Document]) -> String {
    let rows: Vec<Row> = documents.iter().flat_map(rows).collect();
    // With nothing to list, the header still tells a script what it would have found.
    let blank = [run_cells(&Document::default()), measurement_cells(&Measurement::default())];
    let blank = rows.is_empty().then(|| blank.concat());
    let mut columns: Vec<&str> = Vec::new();
    for (name, _) in rows.iter().chain(&blank).flatten() {
        if !columns.contains(&name.as_str()) {
            columns.push(name);
        }
    }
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
    let parts: [Vec<Row>; 7] = [
        document.measurements.iter().map(measurement_cells).collect(),
        document.comparison.iter().flat_map(|c| &c.differences).map(flattened).collect(),
        document.tools.iter().map(flattened).collect(),
        document.inspection.iter().flat_map(|part| listed(part, "directories")).collect(),
        document.boost.iter().map(flattened).collect(),
        document.profiles.iter().flat_map(|profile| listed(profile, "syscalls")).collect(),
        document.scan.iter().map(flattened).collect(),
    ];
    let rows = parts.into_iter().find(|rows| !rows.is_empty()).unwrap_or_default();
    let after_run = |row: Row| {
        let mut cells = run_cells(document);
        let taken = |name: &str| cells.iter().any(|(used, _)| used == name);
        let own = |(name, value): (String, Value)| {
            (if taken(&name) { format!("row_{name}") } else { name }, value)
        };
        let row: Row = row.into_iter().map(own).collect();
        cells.extend(row);
        cells
    };
    rows.into_iter().map(after_run).collect()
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
    let repeats = measurement.samples.len();
    let repeats_known = repeats > 1 || (repeats == 1 && spread.is_none());
    named([
        ("target", json!(target.path)),
        ("target_label", json!(target.label)),
        ("fs_type", json!(target.fs_type)),
        ("workload", json!(measurement.workload)),
        ("phase", json!(measurement.phase)),
        ("params", json!(params_text(&measurement.params))),
        ("files", json!(measurement.count("files"))),
        ("workers", json!(measurement.count("workers"))),
        ("repeats", json!(repeats_known.then_some(repeats))),
        ("ops", json!(counted.then_some(measurement.ops))),
        ("bytes", json!(counted.then_some(measurement.bytes))),
        ("seconds", json!(counted.then_some(measurement.seconds))),
        ("ops_per_second", json!(measurement.ops_per_second)),
        ("bytes_per_second", json!(measurement.bytes_per_second)),
        ("min_ops_per_second", json!(spread.map(|spread| spread.min_ops_per_second))),
        ("max_ops_per_second", json!(spread.map(|spread| spread.max_ops_per_second))),
        ("p50_ns", json!(latency_ns.map(|latency| latency.p50))),
        ("p99_ns", json!(latency_ns.map(|latency| latency.p99))),
        ("max_ns", json!(latency_ns.map(|latency| latency.max))),
        ("user_seconds", json!(cpu.map(|cpu| cpu.user_seconds))),
        ("system_seconds", json!(cpu.map(|cpu| cpu.system_seconds))),
        ("cpu_percent", json!(measurement.cpu_percent)),
        ("storage_read_bytes", json!(storage.map(|storage| storage.read_bytes))),
        ("storage_written_bytes", json!(storage.map(|storage| storage.written_bytes))),
        ("cache", json!(measurement.cache)),
        ("includes_flush", json!(measurement.includes_flush)),
        ("id", json!(measurement.id)),
    ])
}

fn named<const N: usize>(cells: [(&str, Value); N]) -> Row {
    cells.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn params_text(params: &Params) -> String {
    let settings = params.iter().map(|(name, value)| format!("{name}={}", param_text(value)));
    settings.collect::<Vec<_>>().join(" ")
}

/// A row for each item of the list `field`.
fn listed(part: &impl Serialize, field: &str) -> Vec<Row> {
    json!(part)[field].as_array().into_iter().flatten().map(flattened).collect()
}

/// Every single figure of `item`, under its JSON name. Lists are left to the JSON.
fn flattened(item: &impl Serialize) -> Row {
    fn gather(name: String, value: Value, row: &mut Row) {
        match value {
            Value::Array(_) => {}
            Value::Object(fields) => {
                let lead = if name.is_empty() { name } else { name + "_" };
                fields.into_iter().for_each(|(key, value)| gather(lead.clone() + &key, value, row));
            }
            figure => row.push((name, figure)),
        }
    }
    let mut row = Row::new();
    gather(String::new(), json!(item), &mut row);
    row.sort_by_key(|(_, value)| !value.is_string());
    row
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
