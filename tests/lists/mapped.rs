use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::server::{LONG, Server, is_prefetcher};
use crate::support::mock::{Answer, Op, Settings};
use crate::support::{Run, needs};
use crate::{PYTHON, Scene};

/// Touches pages of a mapped file at random. Returns how often the command waited for one, and the
/// bytes that were read in all.
fn touch(flags: &str, megabytes: u64, touches: usize) -> (u64, u64) {
    let (faults, bytes) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let (own, all) = (Arc::clone(&faults), Arc::clone(&bytes));
    // Each open drops the file's pages here, as on most FUSE mounts.
    let server = Server::answering(Settings::cached_for(LONG), move |request| {
        if request.op != Op::Read {
            return Answer::Proceed;
        }
        all.fetch_add(request.size, Relaxed);
        own.fetch_add(u64::from(request.size == 4096 && !is_prefetcher(request.thread)), Relaxed);
        Answer::Delay(Duration::from_millis(5))
    });
    server.mock.add_file("weights", megabytes << 20);
    let scene = Scene { server, home: tempfile::tempdir().unwrap() };
    let program = format!(
        "import mmap, random, time
file = open('weights', 'rb'); pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
pages.madvise(mmap.MADV_RANDOM); random.seed(1)
print(sum(pages[random.randrange(len(pages))] for _ in range({touches}))); time.sleep(0.3)"
    );
    let ran = scene.boost(flags, &format!("{PYTHON} -Ic \"{program}\"")).run().exits(0);
    assert_eq!(ran.stdout, "0\n");
    (faults.load(Relaxed), bytes.load(Relaxed))
}

#[test]
fn a_mapped_file_is_read_once_while_the_command_faults_on_it() {
    needs!(root);
    needs!("/usr/bin/python3");
    for flags in ["--data", "--open-ahead"] {
        let (faults, bytes) = touch(flags, 48, 2000);
        assert!(faults < 700 && bytes < 60 << 20, "{flags}: {faults} faults, {bytes} bytes");
    }
}

#[test]
fn little_is_read_of_a_huge_file_that_is_hardly_touched_and_nothing_without_data() {
    needs!(root);
    needs!("/usr/bin/python3");
    let (_, bytes) = touch("--data", 100_000, 10);
    assert!((1 << 20..25 << 20).contains(&bytes), "{bytes}");
    assert_eq!(touch("--ignore-atime", 100_000, 10), (10, 10 * 4096));
}
