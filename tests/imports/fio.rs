//! fio's JSON and text.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, needs};
use crate::{assert_near, document, documents, each, find, fixture, phase, report};

fn fio(flags: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let mut fio = Command::new("fio");
    fio.args(["--bs=4k", "--size=1m", "--rate_iops=2000"]).args(flags.split(' '));
    fio.current_dir(&directory).run().exits(0).stdout
}

/// One run as text and as JSON.
fn both_ways(flags: &str) -> [Value; 2] {
    let printed = fio(&format!("--output-format=normal,json {flags}"));
    assert_eq!(documents(&printed).len(), 1, "{printed}");
    let (start, end) = (printed.find('{').unwrap(), printed.rfind('}').unwrap() + 1);
    [document([&printed[..start], &printed[end..]].concat()), document(&printed[start..end])]
}

fn job(options: Value) -> Value {
    let write = json!({"io_bytes": 1 << 20, "total_ios": 256, "runtime": 1000});
    json!({"jobname": "a", "groupid": 0, "job options": options, "write": write})
}

fn output(jobs: &[Value]) -> Value {
    json!({"fio version": "fio-3.39", "jobs": jobs})
}

#[test]
fn the_flushes_of_a_log_test_are_a_measurement() {
    let read = document(fixture("fio-fdatasync.json"));
    let (write, sync) = (phase(&read, "write"), phase(&read, "sync"));
    assert_eq!(
        (&write["latency_ns"]["p99"], &write["includes_flush"]),
        (&json!(39_680), &json!(true))
    );
    assert_eq!((&sync["latency_ns"]["p99"], &sync["ops"]), (&json!(5_472_256), &json!(455)));
}

#[test]
fn a_write_is_flushed_only_if_the_flush_came() {
    for name in ["fio-fsync-never-reached.json", "fio-sync-none.json"] {
        assert_eq!(phase(&document(fixture(name)), "write")["includes_flush"], false, "{name}");
    }
    let cases = [
        (json!({"sync": "dsync"}), json!(true)),
        (json!({"end_fsync": "1"}), json!(true)),
        (json!({"fsync": "32"}), json!(true)),
        (json!({"fdatasync": "150"}), json!(false)),
        (json!({"fsync": "0", "sync": "0"}), json!(false)),
        (json!({}), Value::Null),
    ];
    for (options, expected) in cases {
        let read = document(output(&[job(options.clone())]).to_string());
        assert_eq!(phase(&read, "write")["includes_flush"], expected, "{options}");
    }
}

#[test]
fn a_run_that_was_stopped_is_partial() {
    let read = document(fixture("fio-interrupted.json"));
    assert_eq!(read["status"], "partial");
    assert_eq!(read["error"], "signal 2 ended fio after 1.67 s of 60.0 s");
    let status = |options| document(output(&[job(options)]).to_string())["status"].clone();
    assert_eq!(status(json!({"runtime": "1m", "time_based": ""})), "partial");
    assert_eq!(status(json!({"runtime": "1m"})), "complete");
}

#[test]
fn each_server_has_its_own_global_options() {
    let on = |host: &str| {
        let mut job = job(json!({"rw": "write"}));
        (job["hostname"], job["port"]) = (host.into(), 8765.into());
        job
    };
    let global = |host, depth| json!({"hostname": host, "port": 8765, "iodepth": depth});
    let mut whole = output(&[on("a"), on("b"), on("c")]);
    whole["global options"] = json!([global("a", "4"), global("b", "16"), global("c", "4")]);
    let read = document(whole.to_string());
    let params = each(&read["measurements"], "params");
    let settings = params.iter().map(|it| json!([it["depth"], it["workers"]]));
    assert_eq!(Value::from_iter(settings), json!([[4, 2], [16, 1]]));
}

#[test]
fn a_group_of_different_jobs_claims_no_workers_that_it_cannot_know() {
    needs!("fio");
    let flags = "--group_reporting --name=a --rw=write --numjobs=2 --name=b --rw=read";
    for read in both_ways(flags) {
        find(&read["warnings"], "id", "jobs-differ");
        assert_eq!(
            (&phase(&read, "write")["ops"], &phase(&read, "read")["ops"]),
            (&json!(512), &json!(256))
        );
        for params in each(&read["measurements"], "params") {
            assert_eq!((&params["workers"], &params["pattern"]), (&Value::Null, &Value::Null));
        }
    }
    // A job file's sections have no `name`, and only the summed times tell.
    let mut two = job(json!({"rw": "write"}));
    two["job_runtime"] = 1998.into();
    assert_eq!(
        phase(&document(output(&[two]).to_string()), "write")["params"]["workers"],
        Value::Null
    );
}

#[test]
fn jobs_of_one_name_stay_apart_unless_they_are_clones() {
    let mut later = job(json!({"rw": "write"}));
    later["groupid"] = 1.into();
    let jobs = [job(json!({"rw": "write"})), job(json!({"rw": "write", "fsync": "1"})), later];
    let read = document(output(&jobs).to_string());
    let names: Vec<_> = each(&read["measurements"], "params").iter().map(|it| &it["job"]).collect();
    assert_eq!(names, ["a", "a #2", "a #3"]);
    assert_eq!(each(&read["measurements"], "includes_flush"), [false, true, false]);
}

#[test]
fn an_old_report_with_no_count_of_bytes_has_a_rate_alone() {
    let old = |read| json!({"jobs": [{"jobname": "a", "groupid": 0, "read": read}]}).to_string();
    let rated = document(old(json!({"bw": 2048, "iops": 512, "runtime": 2000})));
    assert_near(&phase(&rated, "read")["bytes_per_second"], 2048.0 * 1024.0);
    let bare = document(old(json!({"iops": 512, "runtime": 2000})));
    assert_eq!(phase(&bare, "read")["bytes_per_second"], Value::Null);
    for read in [phase(&rated, "read"), phase(&bare, "read")] {
        assert_eq!((&read["ops"], &read["bytes"]), (&json!(1024), &Value::Null));
    }
}

#[test]
fn the_text_gives_the_figures_of_the_json() {
    needs!("fio");
    let runs = [
        "--name=wal --rw=write --bs=2300 --size=200k --fdatasync=1",
        "--name=7 --rw=randrw --numjobs=2 --group_reporting --lat_percentiles=1",
        "--name=a --rw=write --numjobs=2 --name=b --stonewall --rw=read --bs=64k --rate_iops=200",
        "--name=a --rw=rw --unified_rw_reporting=mixed --kb_base=1000",
    ];
    for flags in runs {
        let [text, exact] =
            both_ways(flags).map(|it| it["measurements"].as_array().unwrap().clone());
        assert_eq!(text.len(), exact.len(), "{flags}");
        for (text, exact) in text.iter().zip(&exact) {
            for figure in ["/phase", "/ops", "/bytes", "/seconds", "/params/workers"] {
                assert_eq!(text.pointer(figure), exact.pointer(figure), "{flags}: {figure}");
            }
            let p99 = |it: &Value| it["latency_ns"]["p99"].as_f64();
            assert_eq!(p99(text).is_some(), p99(exact).is_some(), "{flags}");
            if let Some((text, exact)) = p99(text).zip(p99(exact)) {
                // The text rounds up to a whole unit, of which the smallest percentile has two.
                assert!((0.66..=1.5).contains(&(text / exact)), "{flags}: {text} and {exact}");
            }
        }
    }
}

#[test]
fn the_text_of_version_2_is_read_in_its_units() {
    let text = fixture("fio-2.txt");
    let old = document(&text);
    let (read, write) = (phase(&old, "read"), phase(&old, "write"));
    assert_eq!((&read["ops"], &read["bytes"]), (&json!(3000), &json!(12_000 << 10)));
    assert_eq!(
        (&read["latency_ns"]["p99"], &read["latency_ns"]["max"]),
        (&json!(15_000_000), &json!(21_000_000))
    );
    assert_eq!(
        (&write["latency_ns"], &write["max_latency_ns"]),
        (&Value::Null, &json!(44_000_000))
    );
    assert_eq!(write["includes_flush"], Value::Null);
    find(&document(&text[..text.find("  write").unwrap()])["warnings"], "id", "report-cut-short");
    report(&text[..text.find("runt").unwrap()], "").exits(1).says("truncated");
}

#[test]
fn an_amount_that_lost_its_carry_is_taken_from_the_rate() {
    let read = document("write: IOPS=1, BW=225KiB/s (230kB/s)(21.0MiB/100000msec)\n");
    assert_near(&phase(&read, "write")["bytes_per_second"], 230e3);
}

#[test]
fn flushes_pasted_alone_have_a_latency_and_no_rate() {
    let pasted = |unit| {
        format!(
            "fsync/fdatasync/sync_file_range:\n sync ({unit}): min=5, max=9.5k, avg=99\n\
                 sync percentiles ({unit}):\n | 50.00th=[ 80], 99.00th=[ 2300],\n"
        )
    };
    let read = document(pasted("usec"));
    let sync = phase(&read, "sync");
    assert_eq!(sync["latency_ns"], json!({"p50": 80_000, "p99": 2_300_000, "max": 9_500_000}));
    assert_eq!(
        [&sync["ops"], &sync["ops_per_second"], &sync["params"]["workers"]],
        [&Value::Null; 3]
    );
    find(&document(pasted("nsec"))["skipped"], "what", "fio sync");
}

#[test]
fn of_reports_on_the_way_the_last_counts() {
    needs!("fio");
    let flags = "--name=a --rw=write --rate_iops=200 --status-interval=500ms --output-format";
    for format in ["normal", "json"] {
        let printed = fio(&format!("{flags}={format}"));
        assert!(printed.matches("groupid").count() > 1, "{printed}");
        assert_eq!(phase(&document(printed), "write")["ops"], 256);
    }
}

/// A job of 1 MiB reads at 80 a second, with these lines of latencies.
fn reads(issued: u64, latencies: &str) -> Value {
    document(format!(
        "a: (g=0): rw=read, bs=(R) 1024KiB-1024KiB, (W) 1024KiB-1024KiB, ioengine=posixaio, iodepth=8
        a: (groupid=0, jobs=1): err= 0: pid=1: Fri Dec 12 19:55:22 2025
          read: IOPS=80, BW=80.5MiB/s (84.4MB/s)(8050MiB/100000msec)
          {latencies}
          issued rwts: total={issued},0,0,0 short=0,0,0,0 dropped=0,0,0,0
        Run status group 0 (all jobs):"
    ))
}

#[test]
fn requests_that_fio_issued_but_did_not_rate_are_not_counted() {
    for (issued, counted) in [(8051, 8051), (8300, 8050)] {
        let read = reads(issued, "");
        assert_eq!(phase(&read, "read")["ops"], counted);
        assert_near(&phase(&read, "read")["bytes_per_second"], counted as f64 * crate::MIB / 100.0);
    }
}

#[test]
fn a_percentile_is_given_only_where_it_is_true() {
    let with = |max: &str, percentiles: &str| {
        let spread = format!("clat (msec): min=1, max={max}, avg=5.00, stdev=1.00");
        reads(8050, &format!("{spread}\nclat percentiles (msec):\n| {percentiles}"))
    };
    let read = with("60,000", "50.00th=[ 10], 99.00th=[17113]");
    assert_eq!(phase(&read, "read")["latency_ns"], Value::Null);
    assert_eq!(phase(&read, "read")["max_latency_ns"], 60_000_000_000u64);
    assert_eq!(each(&read["warnings"], "id"), ["percentiles-off-scale"]);
    let read = with("60000", "50.00th=[ 10], 99.00th=[ 20], 99.90th=[17113]");
    let latency = &phase(&read, "read")["latency_ns"];
    assert_eq!((&latency["p99"], &latency["p999"]), (&json!(20_000_000), &Value::Null));
    let read = with("90", "99.00th=[ 23]");
    assert!(
        read["warnings"][0]["message"].to_string().contains("p99 of read is 23.0 ms"),
        "{read}"
    );
}

#[test]
fn a_run_that_died_without_figures_gives_its_cause() {
    let died = "fio-3.41\nfio: pid=7, err=28/file:io_u.c:1, func=io_u error, error=No space left\n";
    report(died, "").exits(1).says("No space left");
}

#[test]
fn the_sum_of_all_clients_is_read_if_it_is_alone() {
    let mut sum = job(json!({}));
    sum["jobname"] = json!("All clients");
    let read = document(output(&[sum]).to_string());
    let write = phase(&read, "write");
    assert_eq!((&write["ops"], &write["params"]["workers"]), (&json!(256), &Value::Null));
}
