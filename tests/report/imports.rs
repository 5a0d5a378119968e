//! The results of bonnie++, mdtest and fio.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, fswhy, needs};
use crate::{assert_near, documents, find, fixture_text, report, with_files};

fn phase<'a>(document: &'a Value, name: &str) -> &'a Value {
    find(&document["measurements"], "phase", name)
}

#[test]
fn bonnie_rows_of_one_name_are_repeats() {
    let alpha = &documents(fixture_text("bonnie.csv"))[0];
    let write = phase(alpha, "write");
    assert_near(&write["bytes_per_second"], 204_800.0 * 1024.0);
    assert_eq!(write["samples"].as_array().unwrap().len(), 3);
    assert_eq!((&write["bytes"], &write["cpu_percent"]), (&json!(4u64 << 30), &json!(20.0)));
    assert_near(&write["samples"][0]["details"]["max_ns"], 133e6);
    assert_near(&phase(alpha, "seek")["ops_per_second"], 1024.5);
    assert_near(&phase(alpha, "putc")["bytes_per_second"], 600.0 * 1024.0);
    let create = phase(alpha, "seq-create");
    assert_eq!((&create["ops"], &create["seconds"]), (&json!(16384), &json!(2.0)));
}

#[test]
fn plus_signs_are_absent_with_their_reason() {
    let alpha = &documents(fixture_text("bonnie.csv"))[0];
    assert_eq!(alpha["measurements"].as_array().unwrap().len(), 10);
    let skipped = find(&alpha["skipped"], "what", "bonnie-files seq-stat");
    assert!(skipped["reason"].as_str().unwrap().contains("+++++"));
}

#[test]
fn older_bonnie_formats_line_up_with_the_newest() {
    let [alpha, beta, gamma] = &documents(fixture_text("bonnie.csv"))[..] else { panic!() };
    assert_eq!(phase(alpha, "seek")["id"], phase(beta, "seek")["id"]);
    assert_near(&phase(beta, "seek")["ops_per_second"], 250.3);
    assert_near(&phase(beta, "random-delete")["ops_per_second"], 7000.0);
    assert_near(&phase(gamma, "read")["bytes_per_second"], 61440.0 * 1024.0);
    let settings = json!({"files": 16384, "max_size": 4096, "directories": 10});
    assert_eq!(phase(gamma, "seq-create")["params"], settings);
}

#[test]
fn a_bonnie_file_from_a_spreadsheet_reads_the_same() {
    let clean = fixture_text("bonnie.csv");
    let padded: String = clean
        .lines()
        .map(|line| line.to_owned() + &",".repeat(51 - line.split(',').count()) + "\n")
        .collect();
    let european = clean.replace(',', ";").replace('.', ",").replace("2,00a", "2.00a");
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for variant in [clean.replace(',', "\t"), padded, european, marked] {
        assert_eq!(documents(&variant), documents(&clean), "{variant}");
    }
}

#[test]
fn a_damaged_bonnie_row_is_named() {
    let clean = fixture_text("bonnie.csv");
    report(&clean[..100], "").exits(1).says("line 1").says("truncated");
    report(clean.replacen("1.98", "1.99", 1), "").exits(1).says("line 1").says("format is `1.99`");
    report(clean.replace("beta", "be,ta"), "").exits(1).says("line 4").says("comma");
    report(clean.replace("209920", "\"209,920\""), "").exits(1).says("line 2").says("209,920");
}

#[test]
fn what_real_bonnie_prints_is_read() {
    needs!("bonnie++");
    let directory = tempfile::tempdir().unwrap();
    let user = rustix::process::geteuid().is_root().then_some(["-u", "root"]);
    let mut bonnie = Command::new("bonnie++");
    bonnie.args("-s 8 -r 0 -n 0 -f1 -m real -d".split(' ')).arg(directory.path());
    let printed = bonnie.args(user.into_iter().flatten()).run().exits(0).stdout;
    let document = &documents(&printed)[0];
    let fields: Vec<&str> = printed.lines().last().unwrap().split(',').collect();
    for (name, index) in [("putc", 9), ("write", 11), ("rewrite", 13), ("getc", 15), ("read", 17)] {
        match fields[index].parse::<f64>() {
            Ok(rate) => assert_near(&phase(document, name)["bytes_per_second"], rate * 1024.0),
            Err(_) => drop(find(&document["skipped"], "what", &format!("data {name}"))),
        }
    }
}

#[test]
fn mdtest_rates_are_its_means_and_a_phase_not_run_is_absent() {
    let document = &documents(fixture_text("mdtest-4.txt"))[0];
    assert_eq!(document["measurements"].as_array().unwrap().len(), 9);
    let create = phase(document, "file-create");
    assert_eq!(create["params"], json!({"files": 4000, "workers": 4, "layout": "private"}));
    assert_eq!((&create["ops_per_second"], &create["seconds"]), (&json!(8000.0), &json!(0.5)));
    assert_eq!(create["spread"]["min_ops_per_second"], 7920.0);
    assert_eq!(create["target"]["path"], "/scratch/run");
}

#[test]
fn every_mdtest_layout_gives_the_same_rates() {
    let both = fixture_text("mdtest-4.txt");
    let (rates, times) = both.split_once("SUMMARY time").unwrap();
    let (banner, table) = rates.split_at(rates.find("SUMMARY").unwrap());
    let layouts = [
        both.replace("rate:", "rate (in ops/sec):").replace("time:", "time (in ms/op):"),
        rates.replace("SUMMARY rate:", "SUMMARY:"),
        rates.replace("File creation   ", "File creation  9.000  1.000  2.000"),
        format!("{banner}SUMMARY time{times}"),
        table.into(),
        both.replace('\n', "  \r"),
    ];
    for layout in layouts {
        assert_near(&phase(&documents(&layout)[0], "file-create")["ops_per_second"], 8000.0);
    }
}

#[test]
fn a_stonewalled_run_claims_no_count() {
    let csv = report(fixture_text("mdtest-3.txt"), "--csv -").exits(0).stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let row: std::collections::HashMap<String, String> =
        reader.deserialize().next().unwrap().unwrap();
    assert_eq!([&row["ops"], &row["seconds"], &row["ops_per_second"]], ["", "", "2950.0"]);
    assert!(row["params"].contains("write_bytes=3901"));
    assert_eq!(row["files"], "90000");
}

#[test]
fn mdtest_launches_are_separate_and_a_cut_one_is_refused() {
    let whole = fixture_text("mdtest-4.txt");
    assert_eq!(documents(whole.clone() + &fixture_text("mdtest-3.txt")).len(), 2);
    for cut in ["Nodemap", "File stat", "39600"] {
        report(&whole[..whole.find(cut).unwrap()], "").exits(1).says("truncated");
    }
}

#[test]
fn other_tools_results_can_be_compared() {
    let old = fixture_text("mdtest-4.txt");
    let new = old.replace("8080.000       7920.000       8000.000", "4040.000 3960.000 4000.000");
    let files = [("old", old.as_bytes()), ("new", new.as_bytes())];
    with_files("compare old new", &files).exits(3);
    with_files("compare new old", &files).exits(0);
    let rows = fixture_text("bonnie.csv");
    let old = &rows[..rows.find("1.97").unwrap()];
    let new = old
        .replace(",102400,", ",51200,")
        .replace(",103400,", ",51700,")
        .replace(",101400,", ",50700,");
    with_files("compare old new", &[("old", old.as_bytes()), ("new", new.as_bytes())]).exits(3);
}

fn fio(flags: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let mut fio = Command::new("fio");
    fio.args("--name=job --bs=4k --size=1m --rate_iops=2000".split(' ')).args(flags.split(' '));
    fio.current_dir(&directory).run().exits(0).stdout
}

#[test]
fn real_fio_json_keeps_its_figures() {
    needs!("fio");
    let printed = fio("--rw=randrw --output-format=json");
    let job = &serde_json::from_str::<Value>(&printed).unwrap()["jobs"][0];
    let document = &documents(format!("note: a warning comes first\n{printed}"))[0];
    for direction in ["read", "write"] {
        let (ours, theirs) = (phase(document, direction), &job[direction]);
        assert_near(&ours["ops_per_second"], theirs["iops"].as_f64().unwrap());
        assert_eq!((&ours["ops"], &ours["bytes"]), (&theirs["total_ios"], &theirs["io_bytes"]));
        assert_eq!(ours["latency_ns"]["p50"], theirs["clat_ns"]["percentile"]["50.000000"]);
    }
    report(&printed[..printed.len() / 2], "").exits(1).says("truncated");
    let failed = printed.replace("\"error\" : 0", "\"error\" : 28");
    assert_eq!(documents(failed)[0]["status"], "failed");
}

#[test]
fn fio_clones_are_the_workers_of_one_measurement() {
    needs!("fio");
    let [apart, grouped] = ["", " --group_reporting"].map(|more| {
        documents(fio(&format!("--rw=write --numjobs=2 --output-format=normal,json+{more}")))
    });
    for write in [phase(&apart[0], "write"), phase(&grouped[0], "write")] {
        assert_eq!((&write["ops"], &write["params"]["workers"]), (&json!(512), &json!(2)));
        let buckets = write["samples"][0]["histogram"]["buckets"].as_array().unwrap();
        assert_eq!(buckets.iter().map(|bucket| bucket[1].as_u64().unwrap()).sum::<u64>(), 512);
    }
    report(fio("--rw=write --minimal"), "").exits(1).says("--output-format=json");
}

#[test]
fn fio_2_counts_in_kibibytes_and_microseconds() {
    let clat = json!({"max": 900, "percentile": {"50.000000": 100, "99.000000": 500}});
    let read = json!({"io_bytes": 4096, "iops": 512.0, "runtime": 2000, "clat": clat});
    let old = json!({"fio version": "fio-2.2.10", "jobs": [{"jobname": "a", "read": read}]});
    let read = &documents(old.to_string())[0]["measurements"][0];
    assert_eq!((&read["bytes"], &read["ops"]), (&json!(4 << 20), &json!(1024)));
    assert_eq!(read["latency_ns"], json!({"p50": 100_000, "p99": 500_000, "max": 900_000}));
}

#[test]
fn an_mdtest_time_too_coarse_for_a_rate_is_not_tested() {
    let both = fixture_text("mdtest-4.txt")
        .replace("0.101          0.099          0.100", "0.002 0.002 0.002");
    let times =
        [&both[..both.find("SUMMARY").unwrap()], &both[both.find("SUMMARY time").unwrap()..]];
    let document = &documents(times.concat())[0];
    assert_eq!(document["measurements"].as_array().unwrap().len(), 6);
    for what in ["mdtest file-stat", "mdtest file-read"] {
        assert!(find(&document["skipped"], "what", what)["reason"].to_string().contains("0.05 s"));
    }
}

#[test]
fn our_own_mdtest_text_equals_its_json_with_grouped_flags_and_redacted() {
    let directory = tempfile::tempdir().unwrap();
    let run = |words: &str| fswhy(words).current_dir(&directory).run().exits(0);
    let text = run("mdtest -n 20 -i 2 -Fuw 100 -e100 -d payroll --redact --json m.json").stdout;
    assert!(text.contains("'-Fuw' '100' '-e100'") && !text.contains("payroll"), "{text}");
    std::fs::write(directory.path().join("m.txt"), text).unwrap();
    let compared =
        run("compare m.txt m.json --json -").says("m.txt: Rates are mdtest's means").json();
    for row in compared["comparison"]["differences"].as_array().unwrap() {
        assert!((row["ratio"].as_f64().unwrap() - 1.0).abs() < 0.01, "{row}");
    }
}

#[test]
fn fio_options_label_only_the_work_that_they_made() {
    needs!("fio");
    let first = "--output-format=json --rw=write";
    let twins = &documents(fio(&format!(
        "{first} --name=job --rw=write --bs=8k --size=1m --rate_iops=2000"
    )))[0];
    let sizes: Vec<_> = twins["measurements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|m| &m["params"]["block_size"])
        .collect();
    assert_eq!(sizes, [4096, 8192]);
    let second = "--name=other --rw=read --bs=16k --size=1m --rate_iops=2000";
    let group =
        &documents(fio(&format!("{first} --group_reporting {second} --group_reporting")))[0];
    for (direction, block) in [("write", 4096), ("read", 16384)] {
        let params = &phase(group, direction)["params"];
        let label = (&params["block_size"], &params["pattern"]);
        let own = (&json!(block), &json!(direction));
        assert!(label == own || label == (&Value::Null, &Value::Null), "{direction}: {params}");
    }
}
