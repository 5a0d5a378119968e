//! `fswhy bonnie`, and the rows that the original printed.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{FSWHY, Run, fswhy};
use crate::{in_memory, phase, tree};

const HEADER: &str =
    "Machine    MB K/sec %CPU K/sec %CPU K/sec %CPU K/sec %CPU K/sec %CPU  /sec %CPU";

fn read(text: &str) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let json = fswhy("report --json -").arg(file.path()).run().exits(0).stdout;
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}

#[test]
fn a_link_named_bonnie_prints_the_table_of_what_it_measured() {
    let (home, directory) = (in_memory(), in_memory());
    let (link, json) = (home.path().join("Bonnie"), home.path().join("run.json"));
    std::os::unix::fs::symlink(FSWHY, &link).unwrap();
    let mut bonnie = Command::new(link);
    bonnie
        .args(["-s", "2", "-m", "a-long-name", "--json"])
        .arg(&json)
        .arg("-d")
        .arg(directory.path());
    let table = bonnie.run().exits(0).stdout;
    let lines: Vec<_> = table.lines().collect();
    assert_eq!((lines.len(), lines[2]), (4, HEADER));
    assert!(lines[3].starts_with("a-long-n    2 "), "{table}");
    assert!(tree(directory.path()).is_empty());

    let (saved, imported) =
        (serde_json::from_slice(&fs::read(json).unwrap()).unwrap(), read(&table));
    for name in ["putc", "write", "rewrite", "getc", "read"] {
        let [ours, row] = [&saved, &imported[0]].map(|it| phase(it, name));
        assert_eq!((&ours["id"], &ours["bytes"]), (&row["id"], &(2 << 20).into()));
        let [ours, row] = [ours, row].map(|it| it["bytes_per_second"].as_f64().unwrap());
        assert!((0.0..1024.0).contains(&(ours - row)), "{name}: {ours} against {row}");
    }
    assert_eq!(phase(&saved, "seek")["samples"][0]["workers"].as_array().unwrap().len(), 3);

    fs::write(home.path().join("row"), &table).unwrap();
    let compared = fswhy("compare row run.json --json -").current_dir(&home).run().stdout;
    let compared: Value = serde_json::from_str(&compared).unwrap();
    let differences = compared["comparison"]["differences"].as_array().unwrap();
    assert_eq!(differences.len(), 6);
    assert!(differences.iter().all(|it| (it["ratio"].as_f64().unwrap() - 1.0).abs() < 0.01));
}

#[test]
fn rows_are_read_bare_wrapped_and_from_later_versions() {
    let rows = [
        "2.4.10    256  3000 99.2 11000 16.0  5000 10.8  2000 88.8 18000 17.8 185.4  2.9",
        "          256  3000 99.2 11000 16.0  5000 10.8  2000 88.8 18000\n17.8 185.4  2.9",
        "        2*128  3000 99.2 11000 16.0  5000 10.8  2000 88.8 18000 17.8  185.4  2.9",
    ];
    for text in rows.iter().flat_map(|row| [format!("{row}\n"), format!("{HEADER}\n{row}")]) {
        let [document] = &read(&text)[..] else { panic!("{text}") };
        assert_eq!(phase(document, "write")["bytes_per_second"], 11000.0 * 1024.0, "{text}");
        assert_eq!(phase(document, "write")["params"]["size"], 256 << 20);
        assert_eq!(phase(document, "read")["cpu_percent"], 17.8);
        assert_eq!(phase(document, "seek")["ops_per_second"], 185.4);
    }
    assert_eq!(read(&format!("{HEADER}\n{}\n{}\n", rows[0], rows[2])).len(), 2);
}

#[test]
fn a_size_that_makes_no_sense_is_refused() {
    let directory = in_memory();
    for size in ["0", "1.5", "lots"] {
        fswhy("bonnie -s").arg(size).current_dir(&directory).run().exits(2);
    }
}
