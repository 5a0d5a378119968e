//! One stall, in every output.

use std::fs::File;
use std::process::Command;

use crate::running::{Running, hang, number, until_it_has_probed};
use crate::support::mock::{Mock, Settings};
use crate::support::mounts::Mounts;
use crate::support::{Run, needs};

fn with_a_stall(flags: &str) -> Running {
    let mock = Mock::at(&Mounts::new().directory().join("<b>Secret\x1b"), Settings::default());
    let mut watch = Running::start(flags, &[mock.path()]);
    until_it_has_probed(&mock);
    hang(&mock);
    watch.until_it_says("stall began");
    mock.recover();
    watch.until_it_says("stall ended");
    watch.interrupted();
    watch
}

#[test]
fn the_page_the_table_and_the_metrics_show_it() {
    needs!(root);
    needs!("promtool");
    let watch = with_a_stall("--html page --csv table --prometheus metrics");
    let page = watch.text("page");
    // Three probes, at a phone's width and at a page's.
    assert!(page.contains("<rect class=\"band\"") && page.matches("<polyline").count() == 2 * 3);
    assert!(!page.contains("<b>Secret") && !watch.text("screen").contains('\x1b'));

    let mut table = csv::Reader::from_path(watch.file("table")).unwrap();
    let column = table.headers().unwrap().iter().position(|it| it == "stalled_seconds").unwrap();
    let stalled = table.records().map(|row| row.unwrap()[column].parse::<f64>().unwrap());
    let total =
        number(&watch.result()["watch"]["directories"][0]["stalls"][0]["longest"]["seconds"]);
    assert!((stalled.sum::<f64>() - total).abs() < 1e-6);

    let metrics = watch.text("metrics");
    assert!(metrics.lines().any(|it| it.starts_with("fswhy_stalls{") && it.ends_with("} 1")));
    let file = File::open(watch.file("metrics")).unwrap();
    Command::new("promtool").args(["check", "metrics"]).stdin(file).run().exits(0);
}

#[test]
fn redaction_covers_the_lines_printed_on_the_way() {
    needs!(root);
    let watch = with_a_stall("--redact --html page");
    for name in ["screen", "result.json", "page"] {
        assert!(!watch.text(name).contains("Secret"), "{}", watch.text(name));
    }
}
