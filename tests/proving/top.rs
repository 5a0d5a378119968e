//! `fswhy top`.

use std::process::Command;
use std::time::Duration;

use support::mock::{Answer, Mock, Op, models};
use support::{NOBODY, OrdinaryUser, wait_until};

use crate::*;

/// Stats one file after another, for longer than it is watched.
const STATS: &str =
    r#"timeout 6 sh -c 'while :; do du -s "$0"; sleep 0.1; done' "$1/t" >/dev/null &"#;

fn process<'a>(list: &'a Value, program: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|it| it["program"] == program);
    found.unwrap_or_else(|| panic!("no {program} in {list}"))
}

#[test]
fn it_names_the_mount_the_process_its_path_and_the_cause() {
    needs!(root);
    needs!("promtool");
    let tree = SlowTree::new();
    let top = r#""$0" top "$1" --duration 3s --json r --prometheus m; promtool check metrics < m"#;
    let screen = tree.run(&format!("{STATS} {top}")).exits(0).stdout;
    assert_eq!(screen.lines().filter(|line| line.starts_with("The ")).count(), 3, "{screen}");
    assert!(screen.contains("/over/t/") && screen.contains("[stat-storm]"), "{screen}");
    let saved = tree.json("r");
    let du = process(&saved["profiles"][0]["processes"], "du");
    assert!(du["pid"].is_u64() && du["filesystem_seconds"].as_f64().unwrap() > 0.3, "{du}");
    let [mount] = &saved["activity"]["mounts"].as_array().unwrap()[..] else { panic!("{saved}") };
    assert_eq!(mount["fs_type"], "fuse.fswhy-lab");
    assert!(tree.read("m").contains(r#"program="du"}"#));
    let report = |flag| fswhy("report r").arg(flag).current_dir(&tree.local).run().exits(0).stdout;
    assert!(report("--markdown").contains("| du |") && !report("--redact").contains("/over"));
}

#[test]
fn without_root_it_samples_its_users_processes_and_says_what_is_missing() {
    needs!(root);
    let (tree, user) = (SlowTree::new(), OrdinaryUser::new());
    let top = format!(r#"{}/fswhy top "$1" --duration 4s --json -"#, user.home().display());
    fs::write(tree.local.join("script"), format!("{STATS} {top}")).unwrap();
    let as_user = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups");
    let ran = tree.run(&format!(r#"{as_user} sh -c "$(cat script)" sh "$1""#)).exits(0);
    let saved = ran.says("Calls are not counted").json();
    let du = process(&saved["profiles"][0]["processes"], "du");
    assert!(
        du["filesystem_seconds"].as_f64().unwrap() > 0.0 && du.get("filesystem_calls").is_none()
    );
}

#[test]
fn the_saved_profile_counts_more_processes_than_the_view_shows() {
    needs!(root);
    let mock = Mock::new();
    // Quick calls are only sampled.
    mock.hook(models::slow(&[Op::Lookup], Duration::from_millis(2)));
    let script = format!(
        r#"{FSWHY} top "$1" --duration 5s --interval 5s --json - &
           sleep 2; for n in $(seq 40); do stat "$1/$n" 2>/dev/null & done; wait"#
    );
    let saved =
        Command::new("sh").args(["-c", &script, "sh"]).arg(mock.path()).run().exits(0).json();
    assert_eq!(process(&saved["profiles"][0]["programs"], "stat")["processes"], 40);
}

#[test]
fn a_hung_call_is_shown_and_a_dead_mount_holds_nothing_up() {
    needs!(root);
    let mock = Mock::new();
    mock.hook(|request| if request.op == Op::Release { Answer::Proceed } else { Answer::Stall });
    let file = mock.path().join("ledger");
    let mut stuck = Command::new("cat").arg(&file).spawn().unwrap();
    let mut top = fswhy("top --duration 4s --json -");
    let saved = top.arg(mock.path().join("below")).run().exits(0).json();
    let hung = process(&saved["activity"]["hung"], "cat");
    assert_eq!((&hung["pid"], hung["path"].as_str()), (&stuck.id().into(), file.to_str()));
    assert_eq!(hung["call"], "openat");
    drop(mock);
    stuck.wait().unwrap();
}

#[test]
fn on_a_terminal_the_view_is_live_and_q_ends_it() {
    needs!(root);
    needs!("tmux");
    let directory = tempfile::tempdir().unwrap();
    let tmux = |words: &[&str]| {
        let mut command = Command::new("tmux");
        command.args(["-S", "socket"]).args(words).current_dir(&directory).run().stdout
    };
    let line = format!("{FSWHY} top . --duration 60s --json r; echo $? > status");
    tmux(&["new-session", "-d", "-x", "100", "-y", "30", &line]);
    wait_until("the view is drawn", || tmux(&["capture-pane", "-p"]).contains("round trip"));
    tmux(&["send-keys", "Down", "Tab", "Down", "Up", "q"]);
    let read = |name| fs::read_to_string(directory.path().join(name)).unwrap_or_default();
    wait_until("top has ended", || !read("status").is_empty());
    assert_eq!(read("status"), "0\n");
    assert!(read("r").contains(r#""activity""#));
}
