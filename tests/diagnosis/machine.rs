//! Causes planted around the filesystem: neighbours and limits.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::disks::quick_disk;
use crate::support::mounts::Mounts;
use crate::support::steady::unless_disturbed;
use crate::support::{FSWHY, needs};
use crate::verdicts::{self, CHECK, MIB, Verdicts, run};

/// A cgroup of the first version, below our own, for one command.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new(controller: &str) -> Option<Self> {
        let groups = procfs::process::Process::myself().ok()?.cgroups().ok()?.0;
        let own = groups.iter().find(|it| it.controllers.iter().any(|name| name == controller))?;
        let name = format!("fswhy-test-{}", std::process::id());
        let path = PathBuf::from(format!("/sys/fs/cgroup/{controller}{}/{name}", own.pathname));
        fs::create_dir(&path).ok().map(|()| Self(path))
    }

    fn run(&self, words: &str, directory: &Path) -> Verdicts {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#]).arg(&self.0);
        verdicts::of(command.arg(FSWHY).args(words.split(' ')).arg(directory))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        crate::support::wait_until("the cgroup is gone", || fs::remove_dir(&self.0).is_ok());
    }
}

/// Stops the neighbours even if the run fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn neighbours_take_the_processors() {
    needs!(root);
    unless_disturbed(|| {
        let (mounts, stopped) = (Mounts::new(), AtomicBool::new(false));
        let verdicts = std::thread::scope(|scope| {
            let _stop = Stop(&stopped);
            for _ in 0..rustix::thread::sched_getaffinity(None).unwrap().count() {
                scope.spawn(|| {
                    while !stopped.load(Relaxed) {
                        std::hint::spin_loop()
                    }
                });
            }
            run("check --budget 7s --repeat 1", &mounts.tmpfs(""))
        });
        assert!(verdicts.first_is("busy-machine").summary.contains("of the processors"));
    });
}

#[test]
fn a_neighbour_keeps_the_device_busy() {
    needs!(root);
    unless_disturbed(|| {
        let (disk, stopped) = (quick_disk(&Mounts::new(), "ext4").mount(), AtomicBool::new(false));
        let (file, block) = (fs::File::create(disk.path().join("log")).unwrap(), vec![1; 8 << 20]);
        let verdicts = std::thread::scope(|scope| {
            let _stop = Stop(&stopped);
            scope.spawn(|| {
                while !stopped.load(Relaxed) {
                    file.write_all_at(&block, 0).and_then(|()| file.sync_data()).unwrap();
                }
            });
            run("bench idle --naps 40", disk.path())
        });
        assert!(verdicts.first_is("busy-machine").summary.contains("on this device"));
    });
}

#[test]
fn a_processor_quota() {
    needs!(root);
    unless_disturbed(|| {
        let (mounts, group) = (Mounts::new(), Cgroup::new("cpu"));
        needs!(group.is_some() => "needs the cpu controller of cgroups v1");
        let group = group.unwrap();
        fs::write(group.0.join("cpu.cfs_quota_us"), "10000").unwrap();
        group.run("check --budget 7s --repeat 1", &mounts.tmpfs("")).first_is("cpu-quota");
        let disk = quick_disk(&mounts, "ext4").mount();
        group.run("check --budget 7s --repeat 1", disk.path()).first_is("cpu-quota");
    });
}

#[test]
fn a_cgroup_limit_on_the_device() {
    needs!(root);
    unless_disturbed(|| {
        let disk = quick_disk(&Mounts::new(), "ext4").mount();
        let group = Cgroup::new("blkio");
        needs!(group.is_some() => "needs the blkio controller of cgroups v1");
        let (group, device) = (group.unwrap(), disk.path().metadata().unwrap().dev());
        let limit =
            format!("{}:{} {}", rustix::fs::major(device), rustix::fs::minor(device), 20 * MIB);
        fs::write(group.0.join("blkio.throttle.read_bps_device"), limit).unwrap();
        let verdicts = group.run(CHECK, disk.path());
        assert!(verdicts.first_is("throttled-device").summary.contains("read at most 20 MiB/s"));
    });
}
