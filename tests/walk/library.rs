use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fswhy::walk::{Fields, Flow, Walk};

use crate::support::mock::{Mock, Settings};
use crate::support::needs;
use crate::trees::{assorted, fill};

#[test]
fn only_the_fields_asked_for_are_present() {
    let (tree, seen) = (assorted(), AtomicUsize::new(0));
    Walk::new(tree.path()).fields(Fields::SIZE | Fields::MODIFIED).for_each(|entry| {
        let entry = entry.unwrap();
        let metadata = fs::symlink_metadata(entry.path()).unwrap();
        assert_eq!(
            (entry.size(), entry.modified()),
            (Some(metadata.size()), metadata.modified().ok())
        );
        assert_eq!((entry.uid(), entry.inode(), entry.allocated()), (None, None, None));
        seen.fetch_add(1, Relaxed);
        Flow::Continue
    });
    assert_eq!(seen.into_inner(), 30);
}

#[test]
fn a_visitor_can_prune_and_stop() {
    let tree = tempfile::tempdir().unwrap();
    fill(&tree.path().join("large"), 2000, 1);
    let count = |flow: fn(usize) -> Flow| {
        let seen = AtomicUsize::new(0);
        Walk::new(tree.path()).jobs(4).for_each(|entry| {
            seen.fetch_add(1, Relaxed);
            flow(entry.unwrap().depth())
        });
        seen.into_inner()
    };
    assert_eq!(count(|depth| if depth == 1 { Flow::Prune } else { Flow::Continue }), 2);
    assert!((3..=6).contains(&count(|depth| if depth == 2 { Flow::Stop } else { Flow::Continue })));
}

#[test]
fn a_panic_in_a_visitor_reaches_the_caller() {
    let tree = tempfile::tempdir().unwrap();
    fill(tree.path(), 2000, 1);
    let walk = Walk::new(tree.path()).jobs(8);
    let fails_once = || {
        walk.for_each(|entry| {
            assert_ne!(entry.unwrap().name(), "1234");
            Flow::Continue
        });
    };
    assert!(std::panic::catch_unwind(fails_once).is_err());
}

#[test]
fn a_missing_root_is_an_error() {
    let errors = Mutex::new(Vec::new());
    for root in ["/no/such/root", "nul\0inside", ""] {
        Walk::new(root).for_each(|found| {
            errors.lock().unwrap().push(found.unwrap_err().has_vanished());
            Flow::Continue
        });
    }
    assert_eq!(errors.into_inner().unwrap(), [true, false, true]);
}

/// The names take more than a walk may hold, so the listing has to pause and resume.
#[test]
fn a_huge_directory_gives_each_entry_once() {
    needs!(root);
    let mock = Mock::with(Settings::default());
    (0..70_000).for_each(|index| _ = mock.add_file(format!("{index:0250}"), 0));
    let names = Mutex::new(HashSet::new());
    Walk::new(mock.path()).jobs(1).for_each(|entry| {
        assert!(names.lock().unwrap().insert(entry.unwrap().name().to_owned()));
        Flow::Continue
    });
    assert_eq!(names.into_inner().unwrap().len(), 70_001);
}
