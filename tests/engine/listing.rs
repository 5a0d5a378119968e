//! `bench readdir`, and going cold on metadata.

use crate::support::mounts::Mounts;
use crate::support::{OrdinaryUser, needs};
use crate::*;

fn listing<'d>(document: &'d Value, name: &str, directory: &str) -> &'d Value {
    let is_it = |it: &&Value| it["phase"] == name && it["params"]["directory"] == directory;
    measurements(document).iter().find(is_it).unwrap()
}

fn assert_every_cold_phase_is_proven(document: &Value, method: &str) {
    let cold: Vec<_> = measurements(document)
        .iter()
        .filter(|it| it["phase"].as_str().unwrap().starts_with("cold"))
        .collect();
    assert_eq!(cold.len(), 5, "{}", document["skipped"]);
    for it in cold {
        let evidence = &it["samples"][0]["cache"];
        assert_eq!(it["cache"], "cold", "{}: {evidence}", it["id"]);
        assert!(evidence["method"].as_str().unwrap().contains(method), "{evidence}");
        // Each repeat has other names, and so a directory of its own size.
        for sample in it["samples"].as_array().unwrap() {
            let size = number(&sample["listing"]["directory_bytes"]);
            assert!(number(&sample["storage"]["read_bytes"]) >= size, "{}", sample["cache"]);
        }
    }
}

#[test]
fn root_on_ext4_gets_a_proven_cold_listing_call_by_call() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").size(256 << 20).mkfs_options("-b 4096").mount();
    let document = measure("readdir --files 3000 --repeat 2", disk.path());
    assert_every_cold_phase_is_proven(&document, "device's cache");

    let warm = listing(&document, "warm", "fragmented");
    assert_eq!((&warm["cache"], &warm["storage"]["read_bytes"]), (&"warm".into(), &0.into()));
    let calls = warm["samples"][0]["listing"]["calls"].as_array().unwrap();
    assert_eq!(calls.iter().map(|call| number(&call["entries"])).sum::<f64>(), 3002.0);
    assert!(calls.iter().all(|call| number(&call["bytes"]) <= 4096.0));
    assert_eq!(calls.last().unwrap()["entries"], 0);
    assert_eq!(phase(&document, "read-4k")["bytes"], 4096 * 1000);

    let extents = |name, directory| {
        number(&listing(&document, name, directory)["samples"][0]["listing"]["extents"])
    };
    let (scattered, whole) = (extents("cold", "fragmented"), extents("cold", "contiguous"));
    assert!(
        scattered > 3.0 * whole.max(extents("cold-rebuilt", "fragmented")),
        "{scattered} and {whole}"
    );
}

#[test]
fn without_the_device_our_own_cgroup_serves() {
    needs!(root);
    needs!(Path::new("/sys/fs/cgroup/memory/tasks").exists() => "needs a version 1 memory cgroup");
    let mounts = Mounts::new();
    let disk = mounts.disk("ext4").size(128 << 20).mount();
    let null = Path::new("/dev/null");
    mounts.bind(null, disk.device());
    assert_every_cold_phase_is_proven(&measure("readdir", disk.path()), "cgroup");
    assert_eq!(
        phase(&measure("meta --files 5000 --cold", disk.path()), "stat-cold")["cache"],
        "cold"
    );
}

/// Threads that keep waking interrupt the journal while it lets go of written blocks.
#[test]
fn a_busy_machine_goes_cold_too() {
    needs!(root);
    needs!(Path::new("/sys/fs/cgroup/memory/tasks").exists() => "needs a version 1 memory cgroup");
    let release = procfs::KernelVersion::current().unwrap();
    needs!(release >= procfs::KernelVersion::new(6, 5, 0) => "needs cachestat, of Linux 6.5");
    let mounts = Mounts::new();
    let disks =
        [(); 2].map(|()| mounts.disk("ext4").size(256 << 20).mkfs_options("-b 4096").mount());
    mounts.bind(Path::new("/dev/null"), disks[1].device());
    let running = std::sync::Arc::new(());
    for _ in 0..4 * std::thread::available_parallelism().unwrap().get() {
        let running = std::sync::Arc::downgrade(&running);
        std::thread::spawn(move || {
            while running.strong_count() > 0 {
                std::thread::sleep(std::time::Duration::from_micros(20));
            }
        });
    }
    for (disk, method) in disks.iter().zip(["device's cache", "cgroup"]) {
        let document = measure("readdir --files 3000 --repeat 8", disk.path());
        assert_every_cold_phase_is_proven(&document, method);
    }
}

#[test]
fn a_lab_remounts_for_every_cold_phase() {
    needs!(root);
    let _one_lab_at_a_time = Mounts::new();
    for filesystem in ["xfs", "ext4-linear"] {
        let mut lab = fswhy(&format!("lab --fs {filesystem} --"));
        let ran = lab
            .arg(support::FSWHY)
            .args("bench readdir {} --repeat 1 --json -".split(' '))
            .run()
            .exits(0);
        assert_every_cold_phase_is_proven(&ran.json(), "unmount and mount");
    }
}

#[test]
fn the_users_own_command_may_unmount() {
    needs!(root);
    let disk = Mounts::new().disk("xfs").size(320 << 20).mount();
    let (device, path) = (disk.device().display(), disk.path().display());
    let mut command = bench("readdir", disk.path());
    command
        .arg("--before-phase")
        .arg(format!("umount {path} && mount {device} {path} && echo done"));
    assert_every_cold_phase_is_proven(&command.run().exits(0).json(), "--before-phase");
}

#[test]
fn a_command_that_empties_nothing_earns_no_cold() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").size(64 << 20).mount();
    let document = measure("readdir --files 500 --before-phase true", disk.path());
    assert_eq!(phase(&document, "cold")["cache"], "warm");
    bench("readdir --before-phase false", disk.path()).run().exits(1).says("between phases failed");
}

#[test]
fn an_ordinary_user_is_told_how_to_get_cold() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").size(64 << 20).mount();
    std::os::unix::fs::chown(disk.path(), Some(support::NOBODY), None).unwrap();
    let user = OrdinaryUser::new();
    let document =
        user.fswhy("bench readdir --files 200 --json -").arg(disk.path()).run().exits(0).json();
    assert_eq!(phases(&document), ["warm", "warm", "read-4k"]);
    assert!(document["skipped"][0]["reason"].as_str().unwrap().contains("needs root"));
    user.fswhy("bench readdir --drop-caches").arg(disk.path()).run().exits(2).says("needs root");
}

#[test]
fn blocks_smaller_than_a_page_are_evicted_too() {
    needs!(root);
    let disk = Mounts::new().disk("ext4").size(128 << 20).mkfs_options("-b 1024").mount();
    assert_every_cold_phase_is_proven(&measure("readdir", disk.path()), "device's cache");
}
