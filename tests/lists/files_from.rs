use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use crate::support::mock::Op;
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{Ran, Run, fswhy, needs};
use crate::{MODES, Scene};

const FILES: usize = 200;
const LOADER: &str = r#"xargs cat <"$1/list" | wc -c"#;

#[test]
fn a_shuffled_list_is_fetched_ahead_with_no_directory_listed() {
    needs!(root);
    for mode in MODES {
        let scene = Scene::new();
        scene.save("list", &scene.add_samples(FILES));
        let ran = scene.boost(&format!("{mode} --files-from list"), LOADER).run().exits(0);
        assert_eq!(ran.stdout, format!("{}\n", FILES * 100));
        assert!(!ran.says(" files (").stderr.contains("entries"));
        scene.assert_gained(mode, FILES);
        assert_eq!(scene.server.mock.count(Op::Readdir), 0);
    }
}

#[test]
fn files_that_expire_while_the_command_starts_are_opened_again() {
    needs!(root);
    unless_disturbed(|| {
        let scene = Scene::new();
        scene.save("list", &scene.add_samples(24));
        let late = format!("sleep 1.5; {LOADER}");
        scene.boost("--open-ahead --files-from list", &late).run().exits(0);
        timing!(scene.waited(Op::Open) < 16, "{}", scene.waited(Op::Open));
    });
}

#[test]
fn a_command_that_asks_for_access_times_has_no_listed_file_read() {
    needs!(root);
    let scene = Scene::new();
    scene.save("list", &scene.add_samples(FILES));
    let mut boost = fswhy("boost --files-from list");
    let mount = scene.server.mock.path();
    boost.arg(mount).args(["--", "find"]).arg(mount).args(["-atime", "+30"]);
    boost.current_dir(&scene.home).run().exits(0).says("--ignore-atime");
    assert_eq!(scene.server.mock.count(Op::Read), 0);
}

#[test]
fn a_list_on_standard_input_reaches_the_command_too() {
    needs!(root);
    for (mode, is_piped) in MODES.into_iter().zip([true, false]) {
        let scene = Scene::new();
        let mut names = scene.add_samples(FILES);
        names.push("new\nline".into());
        scene.server.mock.add_file("new\nline", 7);
        let list = names.join("\0");
        fs::write(scene.at("list"), &list).unwrap();
        let mut boost = scene.boost(&format!("{mode} -0 --files-from -"), "xargs -0 cat | wc -c");
        let input =
            if is_piped { Stdio::piped() } else { File::open(scene.at("list")).unwrap().into() };
        let mut child = boost.stdin(input).stdout(Stdio::piped()).spawn().unwrap();
        child
            .stdin
            .take()
            .into_iter()
            .for_each(|mut pipe| pipe.write_all(list.as_bytes()).unwrap());
        let ran = Ran::from(child.wait_with_output().unwrap()).exits(0);
        assert_eq!(ran.stdout, format!("{}\n", FILES * 100 + 7));
        scene.assert_gained(mode, FILES);
    }
}

#[test]
fn a_long_piped_list_is_passed_on_whole_and_an_endless_one_holds_nothing_up() {
    let directory = tempfile::tempdir().unwrap();
    let shell = |line: &str| {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", line, crate::support::FSWHY])
            .current_dir(&directory)
            .run()
            .exits(0)
            .stdout
    };
    assert_eq!(
        shell(r#"seq 900000 | "$0" boost --files-from - . -- cksum"#),
        shell("seq 900000 | cksum")
    );
    assert_eq!(shell(r#"yes | "$0" boost --files-from /dev/stdin . -- echo done"#), "done\n");
}

#[test]
fn the_command_may_write_its_own_list_to_a_named_pipe() {
    needs!(root);
    let scene = Scene::new();
    scene.save("list", &scene.add_samples(FILES));
    std::process::Command::new("mkfifo").arg(scene.at("pipe")).run().exits(0);
    let script = format!(r#"sleep 0.2; cat "$1/list" >"$1/pipe"; {LOADER}"#);
    scene.boost("--files-from pipe", &script).run().exits(0);
    scene.assert_gained("", FILES);
}

#[test]
fn several_workers_and_a_late_start_are_followed() {
    needs!(root);
    for mode in MODES {
        let scene = Scene::new();
        scene.save("list", &scene.add_samples(1000));
        let script = r#"tail -n 400 "$1/list" | xargs -P2 -n200 cat | wc -c"#;
        scene.boost(&format!("{mode} --files-from list"), script).run().exits(0);
        scene.assert_gained(mode, 400);
    }
}

#[test]
fn a_list_that_goes_unused_costs_little_and_is_reported() {
    needs!(root);
    for mode in MODES {
        let scene = Scene::new();
        scene.save("list", &scene.add_samples(3000));
        let ran = scene.boost(&format!("{mode} --files-from list"), "sleep 1.5").run().exits(0);
        ran.says("not seen to use any path");
        assert!(scene.fetched() <= 200, "{mode}: {}", scene.fetched());
    }
}

#[test]
fn a_command_that_only_asks_for_attributes_has_few_files_read() {
    needs!(root);
    unless_disturbed(|| {
        let scene = Scene::new();
        scene.save("list", &scene.add_samples(1000));
        scene.boost("--files-from list", r#"xargs stat -c %s <"$1/list""#).run().exits(0);
        assert!(scene.server.mock.count(Op::Open) < 100, "{:?}", scene.server.mock.counts());
        timing!(scene.waited(Op::Lookup) < 400, "{}", scene.waited(Op::Lookup));
    });
}

#[test]
fn what_is_no_file_under_the_directory_is_left_alone() {
    let (top, quiet) = (tempfile::tempdir().unwrap(), Stdio::null);
    let script = "mkdir dir; mkfifo dir/pipe; ln -s pipe dir/link; ln -s loop dir/loop
        printf 'dir/%s\\n' pipe link loop missing . >list; echo /dev/zero >outside";
    std::process::Command::new("sh").args(["-c", script]).current_dir(&top).run().exits(0);
    // Any open of the pipe for reading would let the writer through.
    let mut writer = fswhy("boost --files-from list dir -- timeout 0.5 tee dir/pipe");
    writer.stdin(quiet()).current_dir(&top).run().exits(124);
    let mut outside = fswhy("boost --files-from outside dir -- sleep 0.5");
    outside.current_dir(&top).run().exits(0).says("No path in the list is under DIR");
}

#[test]
fn a_piped_list_stays_whole_for_a_command_that_outlives_fswhy() {
    let directory = tempfile::tempdir().unwrap();
    let count = "until [ -e ended ]; do sleep 0.05; done; wc -l >count; mv count counted";
    for command in [format!("({count}) <&0 &"), format!("kill -9 $PPID; {count}")] {
        let script = r#""$0" boost --files-from - . -- bash -c "$1" < <(seq -f dir/file%g 200000)
            touch ended; until [ -e counted ]; do sleep 0.05; done; cat counted; rm ended counted"#;
        let mut shell = std::process::Command::new("timeout");
        shell.args(["60", "bash", "-c", script, crate::support::FSWHY, &command]);
        assert_eq!(shell.current_dir(&directory).run().exits(0).stdout, "200000\n", "{command}");
    }
}

#[test]
fn a_command_that_takes_every_fourth_name_gains_too() {
    needs!(root);
    let scene = Scene::new();
    let names = scene.add_samples(8 * FILES);
    scene.save("list", &names);
    scene.save("own", &Vec::from_iter(names.into_iter().skip(1).step_by(4)));
    scene.boost("--open-ahead --files-from list", "xargs cat <$1/own").run().exits(0);
    scene.assert_gained("--open-ahead", 2 * FILES);
}
