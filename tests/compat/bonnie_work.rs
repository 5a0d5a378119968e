//! What `fswhy bonnie++` does to the filesystem.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::support::mock::{Answer, Mock, Op, Request, Settings};
use crate::support::mounts::Mounts;
use crate::support::{FSWHY, NOBODY, Run, needs};
use crate::{bonnie, in_memory, phase, traced};

fn record<T: Send + 'static>(
    mock: &Mock,
    pick: impl Fn(&Request) -> Option<T> + Send + 'static,
) -> impl Fn() -> Vec<T> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    mock.hook(move |request| {
        log.lock().unwrap().extend(pick(request));
        Answer::Proceed
    });
    move || std::mem::take(&mut *seen.lock().unwrap())
}

#[test]
fn a_character_is_a_system_call() {
    needs!(root);
    let mock = Mock::with(Settings { direct_io: true, ..Settings::default() });
    let mut count = 0;
    // A mebibyte of round trips would take minutes, so the hundredth ends the run.
    mock.hook(move |request| {
        count += u32::from(request.op == Op::Write && request.data.len() == 1);
        if count == 100 && request.op == Op::Write {
            Answer::Fail(libc::EIO)
        } else {
            Answer::Proceed
        }
    });
    let ran = bonnie("-s 1 -n 0", mock.path()).run().exits(1).says("putc");
    assert_eq!((ran.stdout.as_str(), mock.inodes_in_use()), ("", 0));
}

#[test]
fn no_written_block_repeats() {
    needs!(root);
    let mock = Mock::with(Settings { direct_io: true, ..Settings::default() });
    let written =
        record(&mock, |it| (it.op == Op::Write && it.data.len() >= 4096).then(|| it.data.to_vec()));
    bonnie("-s 1:4k:600:3 -f -n 0 -x 2", mock.path()).run().exits(0);
    let blocks = written();
    assert_eq!(blocks.len(), 2 * (256 + 256 + 60));
    assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), blocks.len());
}

#[test]
fn files_have_bonnies_names_even_where_a_listing_skips() {
    needs!(root);
    let mock = Mock::with(Settings { skip_after_unlink: true, ..Settings::default() });
    let created =
        record(&mock, |it| (it.op == Op::Create).then(|| it.path().display().to_string()));
    let names = |words: &str| -> Vec<String> {
        bonnie(words, mock.path()).run().exits(0);
        let below =
            |path: String| Some(path.split_once("/Bonnie.")?.1.split_once('/')?.1.to_owned());
        created().into_iter().filter_map(below).collect()
    };
    let first = names("-s 0 -n 1:0:0:2 -z 5");
    assert_eq!(first.len(), 2048);
    for (index, (ordered, random)) in first[..1024].iter().zip(&first[1024..]).enumerate() {
        let (directory, digits) = (format!("{:05}/", index / 512), format!("{index:010x}"));
        assert!(
            ordered.starts_with(&(directory.clone() + &digits)) && ordered.len() <= 28,
            "{ordered}"
        );
        assert!(random.starts_with(&directory) && random.ends_with(&digits), "{random}");
    }
    assert_eq!(names("-s 0 -n 1:0:0:2 -z 5"), first);
    assert_eq!(mock.inodes_in_use(), 0);
}

#[test]
fn flushes_are_where_bonnie_has_them_but_never_of_the_whole_machine() {
    needs!("strace");
    let place = in_memory();
    let calls = |words| {
        let log = traced("sync,syncfs,fsync,linkat", &bonnie(words, place.path()));
        [" sync(", "syncfs(", "fsync(", " linkat("].map(|call| log.matches(call).count())
    };
    let [sync, syncfs, fsync, links] = calls("-s 0 -n 1:-1");
    assert_eq!((sync, syncfs, links), (0, 4, 2 * 1023));
    assert_eq!(calls("-s 0 -n 1 -b")[2], fsync + 2 * 3 * 1024);
}

#[test]
fn reads_of_a_small_file_come_from_the_disk() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").mount();
    for words in ["", "-D"] {
        let words = format!("-s 8:8k:50 -f -n 1:4k:4k --json - {words}");
        let document = bonnie(&words, disk.path()).run().exits(0).json();
        for name in ["rewrite", "read", "seek", "seq-stat"] {
            assert_eq!(phase(&document, name)["cache"], "cold", "{name} {words}");
        }
    }
    bonnie("-s 1:256 -f -n 0 -D", disk.path()).run().exits(1).says("-D needs");
}

#[test]
fn it_runs_as_the_user_named() {
    needs!(root);
    let place = in_memory();
    std::os::unix::fs::chown(&place, Some(NOBODY), None).unwrap();
    bonnie("-s 1 -f -n 1 -u nobody:12 --json run.json", place.path())
        .current_dir(&place)
        .run()
        .exits(0);
    let saved = fs::metadata(place.path().join("run.json")).unwrap();
    assert_eq!((saved.uid(), saved.gid()), (NOBODY, 12));
}

#[test]
fn runs_wait_for_each_other_at_the_semaphore() {
    needs!(root);
    let place = in_memory();
    let script = r#"set -e
        run() { timeout 60 "$0" bonnie++ -s 0 -n 1 -x 2 -q -y s; }
        if run; then exit 10; fi
        "$0" bonnie++ -p 2
        run > first & sleep 1
        test ! -s first
        run > second
        wait $!
        "$0" bonnie++ -p -1
        cat first second; tail -n +2 /proc/sysvipc/sem"#;
    let mut command = Command::new("unshare");
    command.args(["--ipc", "sh", "-c", script, FSWHY]).current_dir(&place);
    assert_eq!(command.run().exits(0).says("finds no semaphore").stdout.lines().count(), 6);
}

#[test]
fn each_phase_waits_for_enter() {
    let place = in_memory();
    let with_lines = |count| {
        fs::write(place.path().join("keys"), "\n".repeat(count)).unwrap();
        let keys = fs::File::open(place.path().join("keys")).unwrap();
        bonnie("-s 0 -n 1 -y p", place.path()).stdin(keys).run()
    };
    with_lines(6).exits(0);
    with_lines(5).exits(1).says("standard input has ended");
}
