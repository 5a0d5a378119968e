//! What `fswhy mdtest` prints, saves and refuses.

use std::fs;
use std::process::Command;

use crate::support::{FSWHY, Run, fswhy};
use crate::{column, in_memory, mdtest, phase, tree};

fn figures(line: &str) -> Vec<f64> {
    line[25..].split_whitespace().map(|word| word.parse().unwrap()).collect()
}

#[test]
fn the_table_is_mdtests_and_holds_the_documents_rates() {
    let place = in_memory();
    let ran = mdtest("-F -C -T -n 50 -i 3 --json run.json", place.path())
        .current_dir(&place)
        .run()
        .exits(0);
    assert!(ran.stdout.starts_with("-- started at ") && ran.stdout.contains("\n-- finished at "));
    assert!(ran.stdout.contains(" was launched with 1 total task(s) on 1 node(s)\n"));
    assert!(ran.stdout.contains("\n1 tasks, 50 files\n"));
    let table: Vec<_> =
        ran.stdout.lines().skip_while(|it| !it.starts_with("SUMMARY")).take(9).collect();
    assert_eq!(table[0], "SUMMARY rate: (of 3 iterations)");
    assert_eq!(
        table[1],
        "   Operation                     Max            Min           Mean        Std Dev"
    );
    let labels: Vec<_> = table[3..].iter().map(|row| row[..25].trim()).collect();
    assert_eq!(
        labels,
        [
            "File creation",
            "File stat",
            "File read",
            "File removal",
            "Tree creation",
            "Tree removal"
        ]
    );
    assert_eq!(table[5], format!("   {:<22}{}", "File read", "          0.000".repeat(4)));

    let document =
        serde_json::from_slice(&fs::read(place.path().join("run.json")).unwrap()).unwrap();
    let samples = phase(&document, "file-stat")["samples"].as_array().unwrap();
    let rates = || samples.iter().map(|it| 50.0 / it["seconds"].as_f64().unwrap());
    let expected =
        [rates().fold(0.0, f64::max), rates().fold(f64::MAX, f64::min), rates().sum::<f64>() / 3.0];
    for (printed, expected) in figures(table[4]).into_iter().zip(expected) {
        assert!((printed - expected).abs() < 0.001, "{printed} {expected}");
    }
}

#[test]
fn a_sweep_has_a_summary_for_each_count() {
    let place = in_memory();
    let ran = mdtest("-n 5 -D -P --workers 3 -f 1 -l 3 -s 2", place.path()).run().exits(0);
    let marks =
        ran.stdout.lines().filter(|it| it.starts_with("SUMMARY") || it.contains(" tasks, "));
    let (rates, times) = ("SUMMARY rate: (of 1 iterations)", "SUMMARY time: (of 1 iterations)");
    let expected =
        ["1 tasks, 5 directories", rates, times, "3 tasks, 15 directories", rates, times];
    assert_eq!(marks.collect::<Vec<_>>(), expected);
    assert!(!ran.stdout.contains("File "));
}

#[test]
fn the_printed_and_the_saved_result_are_the_same_measurements() {
    let place = in_memory();
    let words = "-n 26 -z 2 -b 3 -u -w 1k -e 1k --workers 2 -l 2 --showRankStatistics -v \
                 --print-all-procs --json new.json --html new.html";
    let ran = mdtest(words, &place.path().join("out")).current_dir(&place).run().exits(0);
    fs::write(place.path().join("old.txt"), ran.stdout).unwrap();
    let read = |name| fswhy("report --json -").arg(place.path().join(name)).run().exits(0).json();
    let (mut old, mut new) = (column(&read("old.txt"), "id"), column(&read("new.json"), "id"));
    [&mut old, &mut new].into_iter().for_each(|ids| ids.sort_by_key(ToString::to_string));
    assert_eq!((old.len(), &old), (20, &new));
    assert!(fs::read_to_string(place.path().join("new.html")).unwrap().contains("file-create"));
}

#[test]
fn each_operation_can_be_saved() {
    let place = in_memory();
    let words =
        "-n 7 --workers 2 --savePerOpDataCSV=ops --saveRankPerformanceDetails ranks.csv -i 2";
    mdtest(words, &place.path().join("out")).current_dir(&place).run().exits(0);
    assert_eq!(tree(place.path()).len(), 9);
    let saved = |name| fs::read_to_string(place.path().join(name)).unwrap();
    let operations = saved("ops-File stat-00001.csv");
    assert!(operations.starts_with("time,runtime,tp\n") && operations.lines().count() == 8);
    let ranks = saved("ranks.csv");
    let rows: Vec<Vec<_>> = ranks.lines().map(|line| line.split(',').collect()).collect();
    assert!(rows.iter().all(|row| row.len() == 24));
    let starts: Vec<_> = rows.iter().map(|row| row[..2].join(",")).collect();
    assert_eq!(starts, ["rank,items", "all,14", "0,7", "0,7", "1,7", "1,7"]);
}

#[test]
fn a_link_takes_the_flags_and_a_switch_takes_a_number() {
    let place = in_memory();
    std::os::unix::fs::symlink(FSWHY, place.path().join("mdtest")).unwrap();
    let mut command = Command::new(place.path().join("mdtest"));
    let ran =
        command.args(["-n2", "-F", "-F=0", "-D=1", "-vvv"]).current_dir(&place).run().exits(0);
    assert!(ran.stdout.contains("1 tasks, 2 directories\n"));
    assert_eq!(tree(place.path()), ["mdtest"]);
}

#[test]
fn help_lists_the_flags_however_it_is_asked_for() {
    for (words, flag) in [
        ("mdtest -h", "--posix.odirect"),
        ("help mdtest", "--posix.odirect"),
        ("help bonnie++", "-Z <FILE>"),
    ] {
        assert!(fswhy(words).run().exits(0).stdout.contains(flag), "{words}");
    }
}

#[test]
fn a_status_file_is_read_as_editors_save_it() {
    let place = in_memory();
    mdtest("-F -C -n 9", place.path()).run().exits(0);
    let stat = |bytes: &[u8]| {
        fs::write(place.path().join("wall"), bytes).unwrap();
        mdtest("-F -T -n 9 -x wall --json -", place.path()).current_dir(&place).run()
    };
    for bytes in [&b"4"[..], b"4\r\n", b"\xef\xbb\xbf4\n", b"\xff\xfe4\0\r\0\n\0"] {
        assert_eq!(stat(bytes).exits(0).json()["measurements"][0]["ops"], 4);
    }
    stat(b"").exits(2).says("one whole number");
    stat(b"10").exits(2).says("counts 10 items");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let place = in_memory();
    for (words, named) in [
        ("-g", "-g is not supported"),
        ("-a MPIIO", "-a MPIIO"),
        ("-B 1", "-B is not supported"),
        ("--gpuDirect", "--gpuDirect is not supported"),
        ("--posix.lustre.stripecount=4", "--posix.lustre.stripecount is not"),
        ("--frobnicate", "--frobnicate"),
        ("stray", "stray"),
        ("-c -S", "-c does not go with -S"),
        ("-u -S", "-u does not go with -S"),
        ("-u -I 2", "not both"),
        ("-I 3", "multiple of -I"),
        ("-k -w 1", "-k"),
        ("-W 1 -b 2", "-W"),
        ("-X", "add -e"),
        ("-w 1 -e 2", "-e is more"),
        ("-z -1", "-z"),
        ("-z 1 -b 0", "-b must"),
        ("-z 900", "longer than"),
        ("-z 100 -b 2", "over 2^30"),
        ("-f 2 -l 1", "-f from 1"),
        ("-l 2", "-l 2 is more"),
        ("-n 9p", "-n"),
        ("-n 100g", "no room"),
        ("-T", "does not exist"),
        ("--warningAsErrors", "-e is 0"),
        ("-C -x /no/such/place", "cannot write -x"),
    ] {
        mdtest(&format!("-n 4 {words}"), &place.path().join("out")).run().exits(2).says(named);
        assert_eq!(tree(place.path()), [""; 0], "{words}");
    }
}
