//! `fswhy boost --open-ahead` on real servers, and on an older kernel than the host's.

use serde_json::Value;

use crate::support::guest::{Guest, Kind, MOUNTED, needs_guest};
use crate::support::{Ran, Run};

const FILES: usize = 120;
/// Reads the first names with no process of its own, since a start is slow under emulation.
const READ: &str =
    r#"show() { for ((n = 1; n <= $1; n++)); do read -r line <tree/f$n; echo "$line"; done; }"#;

fn with_tree(kind: Kind) -> Guest {
    let guest = Guest::take();
    let script = format!(
        "cd /srv/share; mkdir tree
         for name in tree/f{{1..{FILES}}}; do echo $name >$name; echo $name; done >/tmp/listed"
    );
    guest.sh(&script).run().exits(0);
    guest.share(kind).round_trip_ms(10).mount();
    guest
}

/// A script that boosts `command`, and then prints the result on a line of its own.
fn boosted(command: &str) -> String {
    format!(
        "cd {MOUNTED}; result=$(mktemp)
         fswhy boost --open-ahead --files-from /tmp/listed --json $result . -- \
             bash -c '{READ}; {command}' || exit
         cd /; tr -d '\\n' <$result; rm $result"
    )
}

/// The lines of a command that ended well, and was handed some of its files.
#[track_caller]
fn served(ran: Ran) -> Vec<String> {
    let ran = ran.exits(0);
    let (output, result) = ran.stdout.rsplit_once('\n').unwrap();
    let result: Value = serde_json::from_str(result).unwrap();
    let counts = &result["boost"]["fetched"]["opened_ahead"];
    assert!(counts["handed_over"].as_u64() > Some(0), "{counts}: {}", ran.stderr);
    output.lines().map(Into::into).collect()
}

fn is_removed_with_nothing_left_behind(kind: Kind) {
    let guest = with_tree(kind);
    // An unmount fails while anything of ours is still closing its files.
    let checks = format!("test ! -e /srv/share/tree && umount {MOUNTED}");
    served(guest.sh(&format!("{}; {checks}", boosted("show 80; rm -r tree"))).run());
}

#[test]
fn nfs4_makes_no_silly_renames() {
    needs_guest!();
    is_removed_with_nothing_left_behind(Kind::Nfs4);
}

#[test]
fn smb_has_no_open_file_in_the_way_of_a_removal() {
    needs_guest!();
    is_removed_with_nothing_left_behind(Kind::Smb);
}

/// The reader is a grandchild of fswhy, whose memory Yama hides from the prefetcher.
#[test]
fn an_ordinary_user_is_served_under_yama_and_outlives_a_killed_fswhy() {
    needs_guest!();
    let guest = with_tree(Kind::Nfs4);
    let set_scope = |scope| {
        guest.sh(&format!("echo {scope} >/proc/sys/kernel/yama/ptrace_scope")).run().exits(0)
    };
    set_scope(1);
    let ran = guest.sh(&boosted(&format!("(show {FILES}); true"))).unprivileged().run();
    set_scope(0);
    let expected: Vec<_> = (1..=FILES).map(|index| format!("tree/f{index}")).collect();
    assert_eq!(served(ran), expected);

    let script = format!(
        "({}) | cat; while pgrep -r RS boost-guardian >/dev/null; do sleep 0.1; done",
        boosted("kill -9 $PPID; show 20")
    );
    let ran = guest.sh(&script).unprivileged().timeout_seconds(60).run().exits(0);
    assert_eq!(ran.stdout.lines().collect::<Vec<_>>(), expected[..20]);
}

#[test]
fn a_change_on_an_nfs3_server_is_seen_after_a_second() {
    needs_guest!();
    let guest = with_tree(Kind::Nfs3);
    let command = "show 80; echo changed on the server >/srv/share/tree/f82; sleep 1; cat tree/f82";
    assert_eq!(served(guest.sh(&boosted(command)).run())[80], "changed on the server");
}
