use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::mock::{Answer, Mock, Op};
use crate::support::{Run, fswhy, needs};
use crate::trees::{Deep, assorted};

/// What ncdu itself exports, as a sorted line for each entry.
fn through_ncdu(flags: &str, last: &Path) -> Vec<String> {
    fn flatten(item: &Value, above: &str, lines: &mut Vec<String>) {
        let own = item.get(0).unwrap_or(item);
        let path = format!("{above}/{}", own["name"].as_str().unwrap());
        // ncdu writes a device only where it changes, and no sizes for what it left out.
        let facts = match own.get("excluded") {
            Some(why) => why.to_string(),
            None => format!("{} {own}", item.is_array()),
        };
        lines.push(format!("{path} {facts}"));
        item.as_array().into_iter().flatten().skip(1).for_each(|it| flatten(it, &path, lines));
    }
    let mut ncdu = Command::new("ncdu");
    let ran = ncdu.args(["-0", "-e", "-o", "-"]).args(flags.split(' ')).arg(last).run().exits(0);
    let as_latin_1: String = ran.raw.stdout.iter().map(|byte| char::from(*byte)).collect();
    let mut lines = Vec::new();
    flatten(&serde_json::from_str::<Value>(&as_latin_1).unwrap()[3], "", &mut lines);
    lines.sort();
    lines
}

fn exported(tree: &Path, flags: &str, status: i32) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fswhy(&format!("scan {flags} --ncdu")).args([file.path(), tree]).run().exits(status);
    through_ncdu("-f", file.path())
}

#[test]
fn ncdu_reads_the_tree_that_it_would_have_scanned() {
    needs!("ncdu");
    let tree = assorted();
    for flags in ["-x", "--exclude deep --exclude *.c"] {
        assert_eq!(exported(tree.path(), flags, 0), through_ncdu(flags, tree.path()), "{flags}");
    }
    let left_out = |lines: Vec<String>| lines.into_iter().find(|it| it.starts_with("//dev/shm "));
    let dev = Path::new("/dev");
    assert_eq!(left_out(exported(dev, "-x", 0)), left_out(through_ncdu("-x", dev)));
}

#[test]
fn filters_keep_the_directories_above_what_they_match() {
    needs!("ncdu");
    let tree = assorted();
    let lines = exported(tree.path(), "--name *.c", 0);
    let sized: Vec<_> = lines.iter().filter(|line| line.contains("asize")).collect();
    assert!(matches!(sized[..], [one] if one.contains("/src/a.c false")), "{lines:?}");
}

#[test]
fn a_directory_that_cannot_be_read_is_marked() {
    needs!(root);
    needs!("ncdu");
    let mock = Mock::new();
    mock.add_files("", 1, 1);
    mock.hook(|it| if it.op == Op::Readdir { Answer::Fail(libc::EIO) } else { Answer::Proceed });
    assert!(exported(mock.path(), "", 1)[0].contains(r#""read_error":true"#));
}

#[test]
fn standard_output_holds_the_export_alone_at_any_depth() {
    let tree = Deep::new(3000, &[]);
    let text = fswhy("scan --ncdu -").arg(tree.0.path()).run().exits(0).stdout;
    assert!(text.starts_with("[1,2,") && text.ends_with(&format!("}}{}\n", "]".repeat(3002))));
}

#[test]
fn only_an_earlier_export_is_replaced() {
    let (tree, file) = (assorted(), tempfile::NamedTempFile::new().unwrap());
    let export = || fswhy("scan --ncdu").args([file.path(), tree.path()]).run();
    assert!(export().exits(0).stdout.contains("bytes allocated"));
    export().exits(0);
    fs::write(&file, "my thesis").unwrap();
    export().exits(2).says("would overwrite");
    assert_eq!(fs::read(&file).unwrap(), b"my thesis");
}
