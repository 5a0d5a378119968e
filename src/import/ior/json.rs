//! The output of `ior -O summaryFormat=JSON`.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Fields, Launch, Test};
use crate::import::limits;
use crate::results::{Document, ReadError, param_text};

/// The keys that the text has other names for, in a row and among the settings.
const TITLES: [(&str, &str); 14] = [
    ("operation", "Operation"),
    ("bwMiB", "bw(MiB/s)"),
    ("blockKiB", "block(KiB)"),
    ("xferKiB", "xfer(KiB)"),
    ("bwMaxMIB", "Max(MiB)"),
    ("bwMinMIB", "Min(MiB)"),
    ("bwMeanMIB", "Mean(MiB)"),
    ("repetitions", "reps"),
    ("filePerProc", "fPP"),
    ("segmentCount", "segcnt"),
    ("blockSize", "blksiz"),
    ("transferSize", "xsize"),
    ("xsizeMiB", "aggs(MiB)"),
    ("deadlineForStonewall", "stonewallingTime"),
];

pub fn read(json: &str) -> Result<Document> {
    limits::check_rows(json.matches("\"bwMiB\"").count() + json.matches("\"TestID\"").count())?;
    let output: Value = serde_json::from_str(json).map_err(ReadError::of_json)?;
    let text = |key: &str| output[key].as_str().map(String::from);
    let mut launch = Launch {
        version: text("Version").unwrap_or_default(),
        command: text("Command line"),
        machine: text("Machine"),
        ..Launch::default()
    };
    let mut positions = HashMap::new();
    for test in objects(&output["tests"]) {
        positions.insert(test["TestID"].as_u64(), launch.tests.len());
        let mut options = fields(&test["Parameters"]);
        options.0.extend(fields(&test["Options"]).0);
        let repeats = objects(&test["Results"]).into_iter().map(fields).collect();
        launch.tests.push(Test { options, repeats, ..Test::default() });
    }
    for summary in objects(&output["summary"]) {
        let position = *positions.entry(summary["TestID"].as_u64()).or_insert_with(|| {
            launch.tests.push(Test::default());
            launch.tests.len() - 1
        });
        launch.tests[position].summaries.push(fields(summary));
    }
    launch.finish()
}

/// Version 3 puts each repeat in a list of its own.
fn objects(list: &Value) -> Vec<&Value> {
    match list {
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        Value::Object(_) => vec![list],
        _ => Vec::new(),
    }
}

fn fields(object: &Value) -> Fields {
    let field = |(key, value): (&String, &Value)| {
        let title = TITLES.iter().find(|(own, _)| own == key).map_or(&**key, |(_, title)| title);
        (title.into(), param_text(value))
    };
    Fields(object.as_object().into_iter().flatten().map(field).collect())
}
