//! The check-up that writes nothing: what it leaves alone, when it is chosen, and what it finds.

use std::fs::{self, File, FileTimes};
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use fswhy::jobs::{CheckPlan, check};
use fswhy::results::{Cache, Document, Status};
use rustix::mount::{MountFlags, mount_remount};

use crate::support::mock::{Answer, Mock, Op, Settings, models};
use crate::support::mounts::Mounts;
use crate::support::steady::{on_one_processor, timing};
use crate::support::{OrdinaryUser, Run, fswhy, needs};
use crate::verdicts::{self, MIB, Verdicts, elements, gain, in_lab, millis, run};

/// A quick mount needs a fraction of this, and the rest is for a loaded machine.
const READ_ONLY: &str = "check --read-only --budget 20s --repeat 1";
const USUAL: &str = "check --budget 20s --repeat 1";
const BRIEF: &str = "check --read-only --budget 4s --repeat 1";
const LONG: Duration = Duration::from_secs(600);
const DEEP: &str = "a/b/c/d/e/f/g";

fn noise(bytes: u64) -> Vec<u8> {
    let mut data = vec![0; bytes as usize];
    fastrand::Rng::with_seed(1).fill(&mut data);
    data
}

/// Enough for every experiment.
fn plant(root: &Path) {
    fs::create_dir_all(root.join(DEEP)).unwrap();
    fs::write(root.join(DEEP).join("file"), "deep").unwrap();
    fs::create_dir(root.join("many")).unwrap();
    (0..60).for_each(|index| fs::write(root.join(format!("many/{index}")), "small").unwrap());
    fs::write(root.join("many/large"), noise(2 * MIB)).unwrap();
}

/// Names alone, which the kernel has never seen.
fn mock_tree(settings: Settings) -> Mock {
    let mock = Mock::with(settings);
    mock.add_files("many", 100, 10);
    mock.add_files(DEEP, 1, 10);
    mock
}

#[track_caller]
fn assert_all_was_measured(verdicts: &Verdicts) {
    let of_names = ["lookups/stat-missing", "paths/stat-again", "paths/fstat", "paths/open"];
    let others = ["paths/stat-path/depth=8", "order/list/", "order/list-and-stat", "data/read"];
    for id in of_names.into_iter().chain(others).chain(["data/seek"]) {
        assert!(verdicts.measurement(id).ops >= 10, "{id}");
    }
    assert_eq!(verdicts.document.run.written_bytes, Some(0));
}

#[track_caller]
fn why_skipped<'a>(verdicts: &'a Verdicts, what: &str) -> &'a str {
    &verdicts.document.skipped.iter().find(|it| it.what == what).expect(what).reason
}

#[track_caller]
fn why_read_only(document: &Document) -> &str {
    &document.warnings.iter().find(|it| it.id == "read-only").expect("no warning").message
}

fn has_data(verdicts: &Verdicts) -> bool {
    verdicts.document.measurements.iter().any(|it| it.workload == "data")
}

#[test]
fn no_request_that_writes_is_sent() {
    needs!(root);
    let (mock, flags) = (Mock::new(), Arc::new(AtomicU64::new(0)));
    plant(mock.path());
    let seen = flags.clone();
    mock.hook(move |it| {
        seen.fetch_or(if it.op == Op::Open { it.flags as u64 } else { 0 }, Relaxed);
        Answer::Proceed
    });
    mock.reset_counts();
    let verdicts = run(READ_ONLY, mock.path());
    assert_all_was_measured(&verdicts);
    assert!(verdicts.document.warnings.iter().all(|it| it.id != "read-only"));
    assert!(why_skipped(&verdicts, "writes, flushes, creates and deletes").contains("only reads"));

    let of_files = [Op::Lookup, Op::Getattr, Op::Open, Op::Read, Op::Flush, Op::Release];
    let others = [Op::Opendir, Op::Readdir, Op::Releasedir, Op::Statfs];
    for op in mock.counts().into_keys() {
        assert!(of_files.contains(&op) || others.contains(&op), "{op:?}");
    }
    assert_eq!(flags.load(Relaxed) as i32 & (libc::O_ACCMODE | libc::O_TRUNC), libc::O_RDONLY);
}

#[test]
fn no_time_changes() {
    needs!(root);
    let mounts = Mounts::new();
    let disk = mounts.disk("ext4").mount();
    plant(disk.path());
    let listed = Command::new("find").arg(disk.path()).run().exits(0).stdout;
    let paths: Vec<PathBuf> = listed.lines().map(Into::into).collect();
    let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH + LONG);
    paths.iter().for_each(|path| File::open(path).unwrap().set_times(long_ago).unwrap());
    let times = || -> Vec<_> {
        let times = |it: fs::Metadata| {
            (it.accessed().unwrap(), it.modified().unwrap(), it.ctime(), it.ctime_nsec())
        };
        paths.iter().map(|path| (path, times(path.metadata().unwrap()))).collect()
    };
    let before = times();
    let verdicts = run(READ_ONLY, disk.path());
    assert_all_was_measured(&verdicts);
    assert_eq!(verdicts.measurement("data/read").cache, Cache::Cold);
    assert_eq!(times(), before);
    fs::read(disk.path().join("many/large")).unwrap();
    assert_ne!(times(), before, "this mount keeps no access times");
}

#[test]
fn special_files_symlinks_and_other_mounts_are_left_alone() {
    needs!(root);
    let (mounts, outside) = (Mounts::new(), mock_tree(Settings::uncached()));
    let root = mounts.tmpfs("");
    (0..40).for_each(|index| fs::write(root.join(index.to_string()), "small").unwrap());
    symlink(outside.path(), root.join("to-a-directory")).unwrap();
    symlink(outside.path().join("many/f0"), root.join("to-a-file")).unwrap();
    let inside = Mock::at(&root.join("mounted"), Settings::uncached());
    inside.add_files("", 100, MIB);
    mounts.bind(&outside.path().join("many/f1"), &root.join("0"));
    let _socket = std::os::unix::net::UnixListener::bind(root.join("socket")).unwrap();
    Command::new("mkfifo").arg(root.join("fifo")).run().exits(0);
    Command::new("mknod").arg(root.join("null")).args(["c", "1", "3"]).run().exits(0);
    let opens = rustix::fs::inotify::init(rustix::fs::inotify::CreateFlags::NONBLOCK).unwrap();
    for name in ["fifo", "null"] {
        let events = rustix::fs::inotify::WatchFlags::OPEN;
        rustix::fs::inotify::add_watch(&opens, root.join(name), events).unwrap();
    }
    outside.reset_counts();
    inside.reset_counts();

    let verdicts = run(READ_ONLY, &root);
    assert_eq!(verdicts.measurement("order/list-and-stat").ops, 44);
    assert_eq!((outside.total(), inside.total()), (0, 0));
    assert_eq!(rustix::io::read(&opens, &mut [0; 256]), Err(rustix::io::Errno::AGAIN));
}

#[test]
fn a_read_only_bind_mount_gets_it_from_the_command_and_the_library() {
    needs!(root);
    let mounts = Mounts::new();
    let (source, view) = (mounts.tmpfs(""), mounts.directory());
    plant(&source);
    mounts.bind(&source, &view);
    mount_remount(&view, MountFlags::BIND | MountFlags::RDONLY, "").unwrap();
    let verdicts = run(USUAL, &view);
    assert_all_was_measured(&verdicts);
    assert!(why_read_only(&verdicts.document).contains("Read-only file system"));
    assert!(fswhy("--dry-run").arg(&view).run().exits(0).stdout.contains("write nothing"));
    assert!(fswhy("--dry-run").arg(&source).run().exits(0).stdout.contains("write at most"));

    let mut plan = CheckPlan::new(&view);
    plan.repeat = 1;
    let document = check(&plan).unwrap();
    assert_eq!(document.status, Status::Complete);
    assert!(why_read_only(&document).contains("Read-only file system"));

    // Beside it, a writable directory is only read too, or the two would not compare.
    let changed = source.metadata().unwrap().modified().unwrap();
    let both = fswhy("check --budget 20s --repeat 1 --json -").args([&source, &view]).run().json();
    let differences = elements(&both["comparison"]["differences"]);
    assert!(differences.iter().any(|it| it.to_string().contains("data/read")), "{differences:?}");
    assert_eq!(source.metadata().unwrap().modified().unwrap(), changed);
}

#[test]
fn an_ordinary_user_gets_it_in_roots_directory() {
    needs!(root);
    let mounts = Mounts::new();
    let root = mounts.tmpfs("mode=755");
    plant(&root);
    fs::create_dir(root.join("private")).unwrap();
    fs::write(root.join("lock"), "").unwrap();
    fs::write(root.join("secret"), noise(4 * MIB)).unwrap();
    Command::new("chmod").current_dir(&root).args(["go=", "private", "lock", "secret"]).run();
    let verdicts = verdicts::of(OrdinaryUser::new().fswhy(USUAL).arg(&root));
    assert_all_was_measured(&verdicts);
    assert!(why_read_only(&verdicts.document).contains("Permission denied"));
    OrdinaryUser::new().fswhy(USUAL).arg(root.join("private")).run().exits(1).says("may not enter");
}

#[test]
fn a_server_that_refuses_only_when_we_try() {
    needs!(root);
    let mock = mock_tree(Settings::default());
    for errno in [libc::EROFS, libc::EACCES, libc::EPERM, libc::ENOSYS] {
        mock.hook(models::lacking(&[Op::Mkdir], errno));
        let verdicts = run(USUAL, mock.path());
        assert!(why_read_only(&verdicts.document).contains(&format!("os error {errno}")));
        verdicts.measurement("paths/open");
    }
    mock.hook(models::lacking(&[Op::Mkdir], libc::EIO));
    fswhy(USUAL).arg(mock.path()).run().exits(1).says("cannot make a scratch directory");
}

#[test]
fn squashfuse_is_neither_full_nor_fast_by_its_holes() {
    needs!(root);
    needs!("squashfuse", "mksquashfs");
    let mounts = Mounts::new();
    let source = mounts.directory();
    plant(&source);
    File::create(source.join("sparse")).unwrap().set_len(64 * MIB).unwrap();
    let verdicts = run(USUAL, &mounts.squashfuse(&source));
    assert_all_was_measured(&verdicts);
    why_read_only(&verdicts.document);
    let read = verdicts.measurement("data/read");
    assert!(read.bytes <= 2 * MIB && read.cache != Cache::Cold);
    assert!(!verdicts.has("nearly-full") && !verdicts.clears("streaming"));
}

#[test]
fn holes_are_not_read() {
    needs!(root);
    let mounts = Mounts::new();
    let disk = mounts.disk("ext4").mount();
    let sparse = File::create(disk.path().join("sparse")).unwrap();
    sparse.set_len(1 << 36).unwrap();
    let unwritten = File::create(disk.path().join("unwritten")).unwrap();
    rustix::fs::fallocate(unwritten, rustix::fs::FallocateFlags::empty(), 0, 16 * MIB).unwrap();
    let verdicts = run(READ_ONLY, disk.path());
    assert!(!has_data(&verdicts) && why_skipped(&verdicts, "streaming").contains("holes"));

    sparse.write_all_at(&noise(MIB), 1 << 30).unwrap();
    sparse.sync_all().unwrap();
    let verdicts = run(READ_ONLY, disk.path());
    let read = verdicts.measurement("data/read");
    assert_eq!((read.bytes, read.cache), (MIB, Cache::Cold));
}

#[test]
fn zeros_are_not_timed_where_a_server_may_hide_holes() {
    needs!(root);
    let mock = Mock::new();
    mock.add_file("file", 4 * MIB);
    let verdicts = run(READ_ONLY, mock.path());
    assert!(!has_data(&verdicts) && why_skipped(&verdicts, "streaming").contains("holes"));

    let file = File::options().write(true).open(mock.path().join("file")).unwrap();
    (0..4).for_each(|index| file.write_all_at(&noise(MIB / 4), index * MIB).unwrap());
    let verdicts = run(READ_ONLY, mock.path());
    assert!(!has_data(&verdicts) && why_skipped(&verdicts, "data read").contains("holes"));
}

#[test]
fn without_direct_io_it_evicts_only_what_it_reads() {
    needs!(root);
    let mock = Mock::with(Settings { keep_cache: true, ..Settings::cached_for(LONG) });
    let (path, fetched) = (mock.path().join("file"), Arc::new(AtomicU64::new(0)));
    fs::write(&path, noise(MIB).repeat(128)).unwrap();
    fs::read(&path).unwrap();
    let counted = fetched.clone();
    mock.hook(move |it| {
        counted.fetch_add(if it.op == Op::Read { it.size } else { 0 }, Relaxed);
        if it.op == Op::Open && it.is_direct() {
            Answer::Fail(libc::EINVAL)
        } else {
            Answer::Proceed
        }
    });
    let verdicts = run(BRIEF, mock.path());
    let read = verdicts.measurement("data/read");
    assert!(read.id.contains("direct=false") && fetched.swap(0, Relaxed) >= read.bytes / 2);
    fs::read(&path).unwrap();
    assert!(fetched.load(Relaxed) <= 66 * MIB, "{fetched:?}");
}

#[test]
fn an_empty_or_tiny_tree_lists_what_it_lacks() {
    let directory = tempfile::tempdir().unwrap();
    let verdicts = run(READ_ONLY, directory.path());
    verdicts.measurement("lookups/stat-missing");
    for what in ["attribute caching", "opens", "long paths", "listings", "streaming", "seeks"] {
        assert_eq!(why_skipped(&verdicts, what), "the directory is empty");
        assert!(!verdicts.clears(what));
    }
    let odd_name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"-\xff\n");
    fs::write(directory.path().join(odd_name), "").unwrap();
    let verdicts = run(READ_ONLY, directory.path());
    verdicts.measurement("paths/open");
    assert!(why_skipped(&verdicts, "long paths").contains("no subdirectory"));
    assert!(why_skipped(&verdicts, "listings").contains("10 entries"));
    assert!(why_skipped(&verdicts, "streaming").contains("too little"));
}

#[test]
fn the_kernels_own_files_are_refused() {
    for words in ["--read-only /proc", "--read-only --dry-run /sys"] {
        fswhy(words).run().exits(2).says("stores no files");
    }
}

#[test]
fn a_huge_slow_tree_is_only_sampled() {
    needs!(root);
    on_one_processor(|| {
        let mock = Mock::new();
        mock.add_files("", 100_000, 10);
        mock.rewrite_entries(|entry| entry.kind = libc::DT_UNKNOWN);
        mock.latency(millis(10));
        let verdicts = run("check --read-only --budget 5s", mock.path());
        assert!(mock.count(Op::Lookup) < 10_000 && mock.count(Op::Readdir) < 200);
        assert!(why_skipped(&verdicts, "streaming").contains("part of the tree"));
        verdicts.finding("slow-metadata");
        timing!(verdicts.document.run.seconds.unwrap() <= 5.5);
    });
}

#[test]
fn a_file_that_goes_away_costs_only_its_phases() {
    needs!(root);
    let (mock, opens) = (Mock::new(), Mutex::new(0));
    plant(mock.path());
    mock.hook(move |it| {
        let mut opens = opens.lock().unwrap();
        *opens += u32::from(it.op == Op::Open && it.path().ends_with("large"));
        let is_gone = it.op == Op::Open && it.path().ends_with("large") && *opens > 1;
        if is_gone { Answer::Fail(libc::ENOENT) } else { Answer::Proceed }
    });
    let verdicts = run(READ_ONLY, mock.path());
    assert!(why_skipped(&verdicts, "data read").contains("changed"));
    verdicts.measurement("paths/open");
}

#[test]
fn a_lab_with_latency_has_the_same_first_finding_as_when_written_to() {
    needs!(root);
    on_one_processor(|| {
        let mounts = Mounts::new();
        let over = mounts.directory();
        plant(&over);
        let verdicts = in_lab("--latency 5ms", Some(&over), BRIEF);
        let slow = verdicts.first_among("slow-metadata", &["names-only-listing"]);
        timing!(gain(slow) > 3.0 && verdicts.has("names-only-listing"));
        assert_eq!(verdicts.measurement("data/read").cache, Cache::Cold);

        let verdicts = in_lab("--latency 5ms --readdirplus", Some(&over), BRIEF);
        verdicts.first_is("slow-metadata");
    });
}

#[test]
fn causes_in_a_server_are_found_by_reading() {
    needs!(root);
    let cached = Settings::cached_for(LONG);
    let cases: [(_, _, &[Op]); 4] = [
        ("no-attribute-cache", Settings::uncached(), &[Op::Lookup, Op::Getattr]),
        ("path-walk", Settings { entry_timeout: Duration::ZERO, ..cached }, &[Op::Lookup]),
        ("serial-lookups", Settings { parallel_dirops: false, ..cached }, &[Op::Lookup]),
        ("slow-open", cached, &[Op::Open]),
    ];
    for (id, settings, slow) in cases {
        on_one_processor(|| {
            let mock = mock_tree(settings);
            mock.hook(models::slow(slow, millis(3)));
            run(BRIEF, mock.path()).first_among(id, &["slow-metadata", "names-only-listing"]);
        });
    }
}
