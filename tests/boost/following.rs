//! The command finds its attributes cached, whichever way it walks.

use std::time::Duration;

use crate::server::{LONG, Server, fetched};
use crate::support::mock::{Op, Settings};
use crate::support::needs;

const FOLDERS: usize = 24;
const FILES_EACH: usize = 50;
const FILES: usize = FOLDERS * FILES_EACH;
/// A fraction of the tree, so that fetching must follow the command to cover it.
const SHORT_LEAD: &str = "--lead 300";

fn server(settings: Settings) -> Server {
    let server = Server::slow(Settings { cache_listings: true, ..settings });
    server.add_tree("mail", FOLDERS, FILES_EACH);
    server
}

#[track_caller]
fn assert_mostly_spared(server: &Server, files: usize) {
    let (own, ahead) = (server.file_stats(false), server.file_stats(true));
    assert!(own < files / 3 && own + ahead >= files, "it made {own} and we {ahead}, of {files}");
}

#[test]
fn everyday_tools_are_spared_their_round_trips() {
    needs!(root);
    needs!("tar");
    for (script, lines) in [
        ("ls -lR $0 | grep ' f[0-9]'", FILES),
        ("find $0 -type f -user root", FILES),
        ("cd $0/mail && du -a | grep '/f[0-9]'", FILES),
        ("tar -g /dev/null -cvf /dev/null $0 | grep '/f[0-9]'", FILES),
    ] {
        let server = server(Settings { hashed_order: true, ..Settings::cached_for(LONG) });
        let (ran, document) = server.boost(SHORT_LEAD, script);
        assert_eq!(ran.stdout.lines().count(), lines, "{script}");
        assert_mostly_spared(&server, FILES);
        assert!(fetched(&document, "moves_seen") >= FOLDERS as u64 / 2, "{document}");
        assert!(fetched(&document, "most_watches") <= 5, "leaves need no watch: {document}");
    }
}

#[test]
fn both_trees_of_an_rsync_are_fetched() {
    needs!(root);
    needs!("rsync");
    let server = server(Settings::cached_for(LONG));
    server.add_tree("copy", FOLDERS, FILES_EACH);
    server.boost(SHORT_LEAD, "rsync -rn --size-only $0/mail/ $0/copy/");
    assert_mostly_spared(&server, 2 * FILES);
}

#[test]
fn a_command_that_opens_no_directory_is_kept_up_with() {
    needs!(root);
    let server = server(Settings::cached_for(LONG));
    let mut paths: Vec<_> = (0..FOLDERS).map(|n| format!("user{}/folder{n:02}", n % 3)).collect();
    paths.sort();
    let (folders, last) = (paths.join(" "), FILES_EACH - 1);
    let list = format!("for d in {folders}; do seq -f $d/f%g 0 {last}; done");
    // The word `git` makes the order of names the first guess.
    server.boost(SHORT_LEAD, &format!(": git; cd $0/mail; {list} | xargs stat -c %s"));
    assert_mostly_spared(&server, FILES);
}

#[test]
fn entries_of_unknown_type_are_descended_into() {
    needs!(root);
    let server = server(Settings::cached_for(LONG));
    server.mock.rewrite_entries(|entry| entry.kind = libc::DT_UNKNOWN);
    server.boost("", "du $0");
    assert_mostly_spared(&server, FILES);
}

#[test]
fn what_expired_is_fetched_again_when_the_command_comes_back() {
    needs!(root);
    let server = server(Settings::cached_for(Duration::from_secs(2)));
    let (_, document) = server.boost("", "du $0; sleep 3; du $0");
    assert_mostly_spared(&server, 2 * FILES);
    assert!(fetched(&document, "directories_again") >= FOLDERS as u64 / 2, "{document}");
}

#[test]
fn a_command_that_starts_deep_down_is_found() {
    needs!(root);
    let server = Server::slow(Settings::cached_for(LONG));
    server.add_tree("decoy", FOLDERS, FILES_EACH);
    server.mock.add_files("z/y/x/w", FILES, 0);
    // Also a directory of several leads.
    server.boost(SHORT_LEAD, "d=z/y/x/w; du $0/$d");
    assert_mostly_spared(&server, FILES);
}

#[test]
fn data_is_read_ahead_only_when_asked_and_only_if_small() {
    needs!(root);
    needs!("tar");
    for (flags, reads_ahead) in [("--data --data-limit 8k", true), ("", false)] {
        let server = Server::slow(Settings { keep_cache: true, ..Settings::cached_for(LONG) });
        server.add_tree("mail", 3, 20);
        server.mock.add_file("mail/large", 9000);
        let (_, document) = server.boost(flags, "tar -cf - $0 | wc -c");
        let (own, ahead) = (server.seen(false, &[Op::Read]), server.seen(true, &[Op::Read]));
        assert_eq!(own.len() < 30, reads_ahead, "{own:?}");
        assert_eq!(fetched(&document, "bytes") > 0, reads_ahead);
        assert!(!ahead.iter().any(|path| path.ends_with("large")));
    }
}

#[test]
fn a_large_cold_ext4_directory_is_read_ahead() {
    needs!(root);
    let image_store = crate::support::mock::Mock::new();
    let plan = image_store.mounts().disk("ext4").mkfs_options("-b 4096 -N 12000");
    let disk = plan.image_in(image_store.path()).mount();
    let (directory, file) = (disk.path().join("large"), disk.path().join("file"));
    std::fs::create_dir(&directory).unwrap();
    std::fs::write(&file, "").unwrap();
    for index in 0..8000 {
        std::fs::hard_link(&file, directory.join(format!("{index:0100}"))).unwrap();
    }
    disk.remount();
    image_store.hook(crate::support::mock::models::slow(&[Op::Read], crate::server::LATENCY));
    image_store.reset_counts();
    let script = format!("ls -f {} | wc -l", directory.display());
    let (ran, _) = crate::server::boost(&mut crate::support::fswhy("boost"), disk.path(), &script);
    assert_eq!(ran.stdout.trim(), "8002");
    // One listing alone reads one block at a time.
    assert!(image_store.most_in_flight() >= 6, "{}", image_store.most_in_flight());
}
