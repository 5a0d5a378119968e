//! IOR's text, CSV and JSON.

use serde_json::{Value, json};

use crate::{MIB, assert_near, document, documents, each, find, fixture, phase, report};

#[test]
fn text_and_json_give_the_means_of_their_summaries() {
    for (name, write, read) in
        [("ior.txt", 1294.66, 26_598.91), ("ior.json", 1391.0565, 24_922.592_1)]
    {
        let all = document(fixture(name));
        assert_near(&phase(&all, "write")["bytes_per_second"], write * MIB);
        assert_near(&phase(&all, "read")["bytes_per_second"], read * MIB);
        assert_eq!(each(&all["measurements"], "includes_flush"), [&json!(true), &Value::Null]);
        let read = phase(&all, "read");
        let settings = json!({"workers": 2, "size": 32 << 20, "block_size": 1 << 20, "layout": "private", "engine": "POSIX"});
        assert_eq!((&read["params"], &read["cache"]), (&settings, &json!("unverified")));
        assert_eq!(each(&read["samples"], "ops"), [32, 32]);
    }
}

#[test]
fn a_write_is_flushed_if_the_command_line_says_so() {
    for (flags, expected) in [
        ("-Fe", json!(true)),
        ("-F", json!(false)),
        ("-F -o e", json!(false)),
        ("-f script", Value::Null),
    ] {
        let read = document(fixture("ior.txt").replace("-F -e", flags));
        assert_eq!(phase(&read, "write")["includes_flush"], expected, "{flags}");
    }
}

#[test]
fn older_layouts_and_parts_of_the_output_are_read() {
    let version_2 = "IOR-2.10.3: MPI Coordinated Test of Parallel I/O\n\
        Summary:\n\tapi = POSIX\n\tclients = 4 (2 per node)\n\txfersize = 262144 bytes\n\
        \taggregate filesize = 4 MiB\n\
        Operation  Max (MiB)  Min (MiB)  Mean (MiB)   Std Dev  Max (OPs)  Min (OPs)  Mean (OPs)   Std Dev  Mean (s)\n\
        write 110.00 90.00 100.00 10.00 440.00 360.00 400.00 40.00 0.04000   EXCEL\n";
    let version_3 = "Summary of all tests:\n\
        Operation Max(MiB) Min(MiB) Mean(MiB) StdDev Mean(s) Test# #Tasks tPN reps fPP reord reordoff reordrand seed segcnt blksiz xsize aggsize API RefNum\n\
        write 110.00 90.00 100.00 10.00 0.04 0 4 2 2 0 0 1 0 0 1 1048576 262144 4194304 POSIX 0\n";
    let csv = "access,bw(MiB/s),IOPS,Latency,block(KiB),xfer(KiB),open(s),wr/rd(s),close(s),total(s),numTasks,iter\n\
        write,110.0,440.0,0.1,1024.0,256.0,0.1,0.1,0.1,0.1,4,0\n\
        write,90.0,360.0,0.1,1024.0,256.0,0.1,0.1,0.1,0.1,4,1\n";
    for text in [version_2, version_3, csv] {
        for read in documents(text.repeat(2)) {
            let write = phase(&read, "write");
            assert_near(&write["bytes_per_second"], 100.0 * MIB);
            assert_near(&write["spread"]["min_ops_per_second"], 360.0);
            assert_eq!(
                (&write["params"]["workers"], &read["status"]),
                (&json!(4), &json!("complete"))
            );
        }
        assert_eq!(documents(text.repeat(2)).len(), 2, "{text}");
    }
}

#[test]
fn a_stonewall_claims_only_the_size_that_was_reached() {
    let read = document(fixture("ior.txt").replace("32.0 POSIX", "20.0 POSIX"));
    let write = phase(&read, "write");
    assert_eq!((&write["params"]["size"], &write["bytes"]), (&json!(20 << 20), &Value::Null));
    assert_near(&write["bytes_per_second"], 1294.66 * MIB);
}

#[test]
fn a_run_that_was_killed_is_partial_and_a_cut_row_is_refused() {
    let whole = fixture("ior.txt");
    let killed = document(&whole[..whole.find("write     1323").unwrap()]);
    assert_eq!(killed["status"], "partial");
    assert_near(&phase(&killed, "write")["bytes_per_second"], 1265.97 * MIB);
    for cut in ["Results", "23253", "4.66"] {
        report(&whole[..whole.find(cut).unwrap()], "").exits(1).says("truncated");
    }
}

#[test]
fn messages_within_the_json_are_passed_over() {
    let clean = fixture("ior.json");
    let noisy = clean
        .replace("\"Results\": [\n", "\"Results\": [\nWARNING: The file \"f\" exists {already}\n")
        .replace("24350.0958", "inf");
    assert_eq!(document(noisy), document(&clean));
    let dry = document(clean.replace("\"dryRun\": 0", "\"dryRun\": 1"));
    find(&dry["skipped"], "what", "ior write");
}

#[test]
fn a_phase_of_io500_is_whole_without_a_summary() {
    let run = |flags: &str, repetitions: u32| {
        document(format!(
            "IOR-4.0.0: MPI Coordinated Test of Parallel I/O
            Command line : ./ior {flags} -D 300
            TestID : 0
            repetitions : {repetitions}
            aggregate filesize : 100 GiB
            access bw(MiB/s) IOPS block(KiB) xfer(KiB) total(s) iter
            WARNING: Using actual aggregate bytes moved = 3145728000.
            write 10 5 1024 2048 300 0
            "
        ))
    };
    let whole = run("-w", 1);
    assert_eq!(phase(&whole, "write")["params"]["size"], 3_145_728_000u64);
    let statuses = [whole, run("-w", 2), run("-w -r", 1)].map(|it| it["status"].clone());
    assert_eq!(statuses, ["complete", "partial", "partial"]);
}
