//! Where fetching ahead cannot help, it costs little and says so.

use std::time::Duration;

use crate::server::{LATENCY, LONG, Server, boost, fetched, paused_for};
use crate::support::mock::{Answer, Op, Request, Settings, models};
use crate::support::steady::{timing, unless_disturbed};
use crate::support::{fswhy, needs};

#[test]
fn a_seeking_disk_is_left_to_the_command_and_the_delay_is_reported() {
    needs!(root);
    unless_disturbed(|| {
        let disk = models::seeking_disk(600, Duration::from_millis(15));
        let server =
            Server::answering(Settings { hashed_order: true, ..Settings::cached_for(LONG) }, disk);
        server.mock.add_files("", 600, 0);
        let (ran, document) = server.boost("", "du $0");
        timing!(paused_for(&document, "no-gain"), "{document}");
        ran.says("may have slowed the command by up to");
        timing!(server.file_stats(true) < 400, "{}", server.file_stats(true));
        // The disk serves one request at a time, so each of ours took that time from the command.
        let competed = document["boost"]["fetched"]["competed_seconds"].as_f64().unwrap();
        let taken = 0.003 * server.file_stats(true) as f64;
        assert!(competed >= taken, "{competed} s stated, {taken} s taken at least");
    });
}

#[test]
fn a_mount_that_caches_nothing_is_not_asked_twice_for_everything() {
    needs!(root);
    let server = Server::answering(Settings::uncached(), models::slow(&[Op::Lookup], LATENCY));
    server.mock.add_files("", 200, 0);
    let (ran, document) = server.boost("", "du $0");
    ran.says("did not keep attributes");
    assert!(paused_for(&document, "not-kept"), "{document}");
    // The first credit is for 96, and a few are asked about twice.
    assert!(server.file_stats(true) < 110, "{}", server.file_stats(true));
}

#[test]
fn a_cache_smaller_than_the_tree_costs_the_command_no_extra_misses() {
    needs!(root);
    unless_disturbed(|| {
        let cache = models::attribute_cache(4096, Duration::from_micros(500));
        let server = Server::answering(Settings::uncached(), cache);
        server.add_tree("mail", 100, 200);
        server.boost("", "sleep 1; du $0");
        // Alone, it would miss once for each file, and so it would if all were fetched in the pause.
        timing!(server.file_stats(false) < 20_000, "{}", server.file_stats(false));
    });
}

#[test]
fn a_cache_smaller_than_one_directory_is_filled_once() {
    needs!(root);
    unless_disturbed(|| {
        let cache = models::attribute_cache(4096, Duration::from_millis(1));
        let server = Server::answering(Settings::uncached(), cache);
        server.mock.add_files("", 20_000, 0);
        let (_, document) = server.boost("", "du $0");
        let (own, ahead) = (server.file_stats(false), server.file_stats(true));
        timing!(own < 20_000 && own + ahead < 24_000, "it made {own} and we {ahead}: {document}");
    });
}

#[test]
fn an_idle_command_costs_the_first_credit_and_then_nothing() {
    needs!(root);
    unless_disturbed(|| {
        let server = Server::slow(Settings::cached_for(Duration::from_millis(500)));
        server.add_tree("mail", 300, 100);
        let (ran, document) = server.boost("--lead 500", "sleep 2");
        let made =
            server.seen(true, &[Op::Lookup, Op::Getattr, Op::Opendir, Op::Readdir]).len() as u64;
        assert!(made <= 200, "{made}");
        timing!(made >= 50, "only {made} in two seconds");
        assert_eq!(fetched(&document, "directories_again"), 0);
        let reported = fetched(&document, "waits");
        assert!(reported.abs_diff(made) < made / 3, "{reported} reported, {made} made");
        ran.says(" requests");
    });
}

#[test]
fn an_idle_command_does_not_cost_all_of_a_huge_directory() {
    needs!(root);
    let server = Server::slow(Settings::cached_for(LONG));
    server.mock.add_files("", 50_000, 0);
    server.boost("", "exec 3<$0; sleep 2");
    assert!((1..=200).contains(&server.file_stats(true)), "{}", server.file_stats(true));
}

#[test]
fn fetching_stops_with_the_command() {
    needs!(root);
    let server = Server::slow(Settings::cached_for(LONG));
    server.add_tree("mail", 100, 10_000);
    let (ran, _) = server.boost("", "true");
    let asked = || server.seen(true, &[Op::Lookup, Op::Opendir, Op::Readdir]).len();
    let at_exit = asked();
    std::thread::sleep(10 * LATENCY);
    assert!(asked() == at_exit && at_exit < 5000, "{at_exit}, then {}", asked());
    ran.says(" request");
}

#[test]
fn attributes_are_left_out_for_a_command_that_only_lists() {
    needs!(root);
    unless_disturbed(|| {
        let lookups = |request: &Request| match request.op {
            Op::Lookup | Op::Opendir => Answer::Delay(LATENCY),
            _ => Answer::Proceed,
        };
        let server = Server::answering(Settings::cached_for(LONG), lookups);
        server.add_tree("mail", 60, 1000);
        let (_, document) = server.boost("--jobs 16", "find $0 -name none");
        timing!(document["boost"]["fetched"]["names_only"] == true, "{document}");
    });
}

#[test]
fn a_warm_tree_is_sampled_and_then_left_alone() {
    unless_disturbed(|| {
        let tree = tempfile::tempdir().unwrap();
        for index in 0..3000 {
            std::fs::write(tree.path().join(index.to_string()), "").unwrap();
        }
        let (_, document) = boost(&mut fswhy("boost"), tree.path(), "sleep 1");
        timing!(paused_for(&document, "cached"), "{document}");
    });
}
