//! Whatever the command does, boost adds a quarter to its requests at most, plus 200.

use std::process::Command;

use crate::server::{LONG, Server, boost, fetched};
use crate::support::mock::{Answer, Op, Settings};
use crate::support::{Run, fswhy, needs};

/// Runs `script` alone and then under boost, each on a new server that `fill` has filled. Returns
/// the second server.
#[track_caller]
fn assert_within_bounds(
    flags: &str,
    script: &str,
    settings: Settings,
    fill: fn(&Server),
) -> Server {
    let [alone, boosted] = [(); 2].map(|()| Server::near(settings));
    [&alone, &boosted].into_iter().for_each(fill);
    let plain =
        Command::new("sh").args(["-c", script]).current_dir(alone.mock.path()).run().exits(0);
    let (ran, document) = boosted.boost(flags, &format!("cd $0; {script}"));
    assert_eq!(ran.stdout, plain.stdout);
    let (own, all) = (alone.requests(), boosted.requests());
    assert!(all <= own + own / 4 + 200, "{all} requests for {own}: {script}: {document}");
    boosted
}

fn cached() -> Settings {
    Settings { cache_listings: true, keep_cache: true, ..Settings::cached_for(LONG) }
}

fn mail(server: &Server) {
    server.add_tree("mail", 100, 100);
}

fn flat(server: &Server) {
    server.mock.add_files("flat", 10_000, 100);
}

#[test]
fn scattered_stats_earn_no_lead() {
    needs!(root);
    let in_folders = "for n in $(seq 200); do d=$((n * 37 % 100));
        printf 'mail/user%d/folder%02d/f%d\\n' $((d % 3)) $d $((n * 53 % 97)); done | xargs stat -c %s";
    assert_within_bounds("", in_folders, cached(), mail);
    let in_one =
        "for n in $(seq 200); do echo flat/f$((n * n * 613 % 9973)); done | xargs stat -c %s";
    assert_within_bounds("", in_one, cached(), flat);
    assert_within_bounds("--open-ahead", &in_one.replace("stat -c %s", "cksum"), cached(), flat);
}

#[test]
fn a_command_that_only_lists_gets_no_attributes() {
    needs!(root);
    for cache_listings in [true, false] {
        let settings = Settings { cache_listings, ..cached() };
        assert_within_bounds("", "ls -f flat | wc -l", settings, flat);
        assert_within_bounds("--data", "find mail -name none", settings, mail);
    }
}

#[test]
fn a_command_that_skips_most_or_stops_early_costs_little() {
    needs!(root);
    // A limit stops du at the same line in both runs. With `head`, a faster du would get further.
    let stops = "out=$(mktemp); (ulimit -c 0; ulimit -f 16; du -a mail >$out) 2>&-
        wc -l <$out; rm $out";
    for script in ["find mail -name 'f*77' -size +0 | wc -l", stops] {
        assert_within_bounds("", script, cached(), mail);
    }
    assert_within_bounds(
        "--open-ahead",
        "grep -rc --include='f*77' x mail | wc -l",
        cached(),
        mail,
    );
}

#[test]
fn data_that_an_open_drops_is_not_read_twice() {
    needs!(root);
    needs!("tar");
    let settings = Settings { keep_cache: false, ..cached() };
    let fill = |server: &Server| server.add_tree("mail", 4, 75);
    let server = assert_within_bounds("--data", "tar -c mail | wc -c", settings, fill);
    assert!(server.seen(true, &[Op::Read]).len() < 50, "{:?}", server.seen(true, &[Op::Read]));
}

#[test]
fn an_order_within_a_directory_is_learnt() {
    needs!(root);
    let server = Server::slow(Settings { hashed_order: true, ..cached() });
    server.mock.add_files("flat", 1500, 0);
    server.boost("", "cd $0/flat; LC_ALL=C; stat -c %s *");
    assert!(server.file_stats(false) < 500, "{}", server.file_stats(false));
}

#[test]
fn files_are_opened_ahead_in_each_tools_own_order() {
    needs!(root);
    needs!("tar");
    let copy = tempfile::tempdir().unwrap();
    let cp = format!("cp -r $0/mail {}", copy.path().display());
    for script in ["tar -c $0/mail | wc -c", "grep -rc x $0/mail; true", &cp, "cat $0/mail/*/*/*"] {
        let server = Server::slow(Settings { hashed_order: true, ..cached() });
        server.add_tree("mail", 3, 60);
        server.mock.add_files("mail/user0", if script.starts_with("cat") { 0 } else { 40 }, 100);
        server.boost("--open-ahead", script);
        let (own, ahead) = (server.seen(false, &[Op::Open]), server.seen(true, &[Op::Open]));
        assert!(own.len() < 60 && ahead.len() < 300, "{script}: {} and {}", own.len(), ahead.len());
    }
}

#[test]
fn extended_attributes_that_no_cache_keeps_are_left_alone() {
    needs!(root);
    let server = Server::answering(cached(), |request| match request.op {
        Op::Getxattr | Op::Listxattr => Answer::Delay(crate::server::LATENCY),
        _ => Answer::Proceed,
    });
    server.mock.add_files("", 50, 0);
    server.boost("", "ls -l $0");
    let asked = |by_us| server.seen(by_us, &[Op::Getxattr, Op::Listxattr]).len();
    assert!(asked(false) >= 50 && asked(true) <= 9, "{} and {}", asked(false), asked(true));
}

#[test]
fn the_command_can_unmount() {
    needs!(root);
    let mounts = crate::support::mounts::Mounts::new();
    for work in ["true", "du $0 >/dev/null; sleep 0.3"] {
        let tree = mounts.directory();
        Command::new("mount").args(["-t", "tmpfs", "none"]).arg(&tree).run().exits(0);
        (0..50).for_each(|n| std::fs::create_dir_all(tree.join(format!("{n}/inner"))).unwrap());
        let script = format!("{work}; umount $0").replace("$0", tree.to_str().unwrap());
        boost(&mut fswhy("boost --data"), &tree, &script);
        assert_eq!(std::fs::read_dir(&tree).unwrap().count(), 0);
    }
}

#[test]
fn nothing_is_held_open_while_the_command_rests_in_a_large_directory() {
    needs!(root);
    let server = Server::slow(cached());
    flat(&server);
    let held = "for p in $(cat /proc/$PPID/task/*/children); do
        grep -qx fswhy-prefetch /proc/$p/comm && ls -l /proc/$p/fd; done; true";
    let (ran, document) = server.boost("", &format!(": $0/flat; sleep 2; {held}"));
    assert!(fetched(&document, "directories") > 0 && ran.stdout.contains("socket:"), "{document}");
    assert!(!ran.stdout.contains(server.mock.path().to_str().unwrap()), "{}", ran.stdout);
}

#[test]
fn most_of_a_small_quota_of_watches_stays_free() {
    needs!(root);
    let server = Server::slow(cached());
    (0..60).for_each(|n| server.mock.add_files(format!("{n}/inner"), 5, 0));
    let mut limited = Command::new("unshare");
    let script = r#"echo 80 >/proc/sys/user/max_inotify_watches && exec "$@""#;
    limited.args(["-Ur", "sh", "-c", script, "sh", crate::support::FSWHY, "boost"]);
    let du = format!("du {}", server.mock.path().display());
    let (_, document) = boost(&mut limited, server.mock.path(), &du);
    assert!((1..=10).contains(&fetched(&document, "most_watches")), "{document}");
}
