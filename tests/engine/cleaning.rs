//! `fswhy clean` removes a dead run's space and nothing else.

use std::path::PathBuf;

use rustix::process::Signal;

use crate::support::mounts::Mounts;
use crate::support::{needs, wait_until};
use crate::*;

const ENDLESS: &str = "dirops --iterations 1G --workers 1 --layout private";

/// The scratch directory of a run that was killed.
fn litter(directory: &Path) -> PathBuf {
    let run = start(&mut bench("meta --files 1M --duration 50s", directory));
    wait_for_files(directory, 20);
    let measurer = children(run.id())[0];
    send(run.id(), Signal::KILL);
    finish(run);
    wait_until("the run is gone", || !is_alive(measurer));
    directory.join(&entries(directory)[0])
}

#[test]
fn only_the_dead_runs_scratch_goes() {
    let directory = tempfile::tempdir().unwrap();
    let dead = litter(directory.path());
    let look_alike = directory.path().join(".fswhy-scratch-0123456789abcdef");
    fs::create_dir(&look_alike).unwrap();
    fs::copy(dead.join("fswhy-marker.json"), look_alike.join("fswhy-marker.json")).unwrap();
    std::os::unix::fs::symlink(&look_alike, directory.path().join(".fswhy-scratch-link")).unwrap();
    let live = start(&mut bench(ENDLESS, directory.path()));
    wait_until("the live run works", || {
        let new = entries(directory.path()).into_iter().map(|name| directory.path().join(name));
        new.filter(|path| *path != dead).any(|path| entries(&path).len() == 2)
    });

    let dry = fswhy("clean --dry-run").arg(directory.path()).run().exits(0);
    assert!(dry.stdout.contains(&format!("would remove {}", dead.display())) && dead.exists());
    let cleaned = fswhy("clean").arg(directory.path()).run().exits(0);
    assert!(cleaned.stdout.contains("a live run"), "{}", cleaned.stdout);
    assert_eq!((dead.exists(), entries(directory.path()).len()), (false, 3));

    send(live.id(), Signal::INT);
    finish(live).exits(130);
    assert_eq!(entries(&look_alike), ["fswhy-marker.json"]);
}

#[test]
fn another_machines_scratch_is_kept_unless_the_user_vouches() {
    let directory = tempfile::tempdir().unwrap();
    let marker = litter(directory.path()).join("fswhy-marker.json");
    let mut fields: Value = serde_json::from_slice(&fs::read(&marker).unwrap()).unwrap();
    (fields["host"], fields["boot_id"]) = ("node7".into(), "another".into());
    fs::write(&marker, fields.to_string()).unwrap();
    fswhy("clean").arg(directory.path()).run().exits(1).says("node7");
    assert!(marker.exists());
    fswhy("clean --other-hosts").arg(directory.path()).run().exits(0);
    assert!(entries(directory.path()).is_empty());
}

#[test]
fn deleting_follows_no_symlink_and_crosses_no_mount() {
    needs!(root);
    let mounts = Mounts::new();
    let filesystem = mounts.tmpfs("size=64m");
    let (target, precious) = (filesystem.join("target"), filesystem.join("precious"));
    for directory in [&target, &precious] {
        fs::create_dir(directory).unwrap();
    }
    fs::write(precious.join("canary"), "alive").unwrap();
    let dead = litter(&target);
    std::os::unix::fs::symlink(&precious, dead.join("link")).unwrap();
    fs::create_dir(dead.join("bound")).unwrap();
    mounts.bind(&precious, &dead.join("bound"));

    fswhy("clean").arg(&target).run().exits(1).says("mounted inside");
    assert_eq!(fs::read(precious.join("canary")).unwrap(), b"alive");
    assert_eq!(entries(&dead), ["bound", "fswhy-marker.json"]);
}
