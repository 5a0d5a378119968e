//! What `fswhy bonnie++` prints and refuses.

use std::fs::{self, File};
use std::process::Command;

use crate::support::{FSWHY, Run, fswhy, needs};
use crate::{bonnie, column, in_memory, phase, tree};

fn fields(row: &str) -> Vec<&str> {
    row.trim_end().split(',').collect()
}

#[test]
fn the_real_converters_take_the_csv() {
    needs!("bon_csv2html", "bon_csv2txt");
    let place = in_memory();
    let words = "-q -s 2:4k:100:2 -f1 -n 1:300:100:4 -m box -z 42 --json new.json";
    let ran = bonnie(words, place.path()).current_dir(&place).run().exits(0);
    let row = fields(&ran.stdout);
    assert_eq!(
        (row.len(), row[0], &row[2..9]),
        (50, "1.98", &["box", "1", "42", "2M", "4k", "100", "2"][..])
    );
    assert_eq!(row[21..26], ["1", "300", "100", "4", ""]);
    assert!(row[9..21].iter().chain(&row[26..38]).all(|it| it.parse::<f64>().is_ok()), "{row:?}");
    assert!(row[38..].iter().all(|it| it.ends_with('s')), "{row:?}");

    let csv = place.path().join("old.csv");
    fs::write(&csv, &ran.stdout).unwrap();
    let convert = |program| Command::new(program).stdin(File::open(&csv).unwrap()).run().exits(0);
    let (page, text) = (convert("bon_csv2html"), convert("bon_csv2txt"));
    assert_eq!((page.stderr.as_str(), text.stderr.as_str()), ("", ""));
    assert!(page.stdout.contains(">box<") && page.stdout.contains(&format!(">{}<", row[26])));
    // All but the versions and the rates, which it rounds in its own way.
    let plain = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|it| it.starts_with([' ', 'V', 'N', 'L']));
        lines.map(|it| it[20..].trim_start().into()).collect()
    };
    assert_eq!(plain(&ran.stderr), plain(&text.stdout));

    let read = |name| fswhy("report --json -").arg(place.path().join(name)).run().exits(0).json();
    let (old, new) = (read("old.csv"), read("new.json"));
    assert_eq!((column(&old, "id").len(), column(&old, "id")), (12, column(&new, "id")));
    for (old, new) in column(&old, "ops_per_second").iter().zip(column(&new, "ops_per_second")) {
        assert!((old.as_f64().unwrap() / new.as_f64().unwrap() - 1.0).abs() < 0.05, "{old} {new}");
    }
    assert_eq!(phase(&new, "write")["bytes"], 2 << 20);
}

#[test]
fn the_report_has_the_shape_of_the_real_one() {
    needs!("bonnie++");
    let place = in_memory();
    let user = rustix::process::getuid().as_raw();
    // Its file tests would flush every filesystem of the machine.
    let words = format!("-n 0 -s 4 -r 0 -f -m box -u {user}");
    let theirs = Command::new("bonnie++").args(words.split(' ')).arg("-d").arg(place.path()).run();
    let (theirs, ours) =
        (theirs.exits(0).stdout, bonnie(&words, place.path()).run().exits(0).stdout);
    let (theirs, ours): (Vec<_>, Vec<_>) = (theirs.lines().collect(), ours.lines().collect());
    assert_eq!(
        (ours.len(), &ours[1..3], &ours[0][20..]),
        (theirs.len(), &theirs[1..3], &theirs[0][20..])
    );
    let filled = |row| fields(row).into_iter().map(str::is_empty).collect::<Vec<_>>();
    assert_eq!(filled(ours[6]), filled(theirs[6]));
    assert_eq!(fields(ours[6])[5..9], fields(theirs[6])[5..9]);
    assert!(!ours[6].contains('+'));
}

#[test]
fn several_runs_are_a_header_and_rows() {
    let place = in_memory();
    let ran = bonnie("-s 0 -n 1:-2 -x 3", place.path())
        .run()
        .exits(0)
        .says("Stat files in random order...done\n");
    let rows: Vec<_> = ran.stdout.lines().map(fields).collect();
    assert_eq!(
        (rows.len(), rows[0][0], rows[0][22], rows[3][22]),
        (4, "format_version", "max_size", "symlink")
    );
    assert!(rows.iter().all(|row| row.len() == 50) && rows[1][5..21].concat().is_empty());
    assert_eq!(tree(place.path()), [""; 0]);
}

#[test]
fn a_link_by_debians_short_name_is_bonnie_plus_plus() {
    let place = in_memory();
    std::os::unix::fs::symlink(FSWHY, place.path().join("bonnie")).unwrap();
    let mut command = Command::new(place.path().join("bonnie"));
    let ran = command.args(["-d", ".", "-s", "1"]).current_dir(&place).run().exits(0);
    assert_eq!(
        fields(ran.stdout.lines().last().unwrap()).iter().filter(|it| it.is_empty()).count(),
        5
    );
    assert_eq!(tree(place.path()), ["bonnie"]);
}

#[test]
fn mistakes_are_refused_by_name() {
    let place = in_memory();
    for (words, named) in [
        ("-s 0 -n 0", "nothing to test"),
        ("-s 1:300", "power of two"),
        ("-s 1:2m", "from 256"),
        ("-s lots", "whole number"),
        ("-s 900t", "no room"),
        ("-n 1:10:20", "smallest size"),
        ("-n 1:0:0:2000", "directories"),
        ("-p 2 -y s", "-y"),
        ("-c 201", "-c"),
        ("-m a,b", "no quoting"),
        ("-u no-such-user", "no user"),
        ("-Z /dev/null", "no number"),
        ("-k", "-k"),
        ("stray", "stray"),
    ] {
        bonnie(&format!("-s 1 {words}"), place.path()).run().exits(2).says(named);
    }
    assert_eq!(tree(place.path()), [""; 0]);
}
