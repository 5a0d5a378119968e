//! The public `ShardedDir`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fswhy::shard::{Key, Layout, ShardedDir};

use crate::*;

fn contents(directory: &ShardedDir, name: impl AsRef<std::ffi::OsStr>) -> Vec<u8> {
    let mut bytes = Vec::new();
    directory.open(name).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn it_behaves_as_one_flat_directory() {
    let place = tempfile::tempdir().unwrap();
    let directory = ShardedDir::init(&place, Layout::new(5, Key::WholeName)).unwrap();
    let odd = [&b"layout.json"[..], b"000", b"\xff\n", &[b'x'; 255]];
    let names: Vec<_> = odd
        .into_iter()
        .map(<[u8]>::to_vec)
        .chain((0..8).map(|n| vec![b'a' + n]))
        .map(OsString::from_vec)
        .collect();
    let (mut model, mut random) = (BTreeMap::new(), fastrand::Rng::with_seed(1));
    for step in 0..600u32 {
        let (name, other) = (random.choice(&names).unwrap(), random.choice(&names).unwrap());
        let existed = model.contains_key(name);
        match random.u8(..3) {
            0 => {
                let made =
                    directory.create(name).and_then(|mut file| file.write_all(&step.to_le_bytes()));
                assert_eq!(made.is_ok(), !existed);
                model.entry(name.clone()).or_insert(step);
            }
            1 => {
                assert_eq!(directory.rename(name, other).is_ok(), existed);
                model.remove(name).and_then(|value| model.insert(other.clone(), value));
            }
            _ => assert_eq!(directory.unlink(name).is_ok(), model.remove(name).is_some()),
        }
        let mut listed: Vec<_> = directory.list().map(Result::unwrap).collect();
        listed.sort();
        assert!(listed.iter().eq(model.keys()));
        for (name, value) in &model {
            assert_eq!(
                (contents(&directory, name), directory.stat(name).unwrap().len()),
                (value.to_le_bytes().into(), 4)
            );
        }
    }
}

#[test]
fn the_hash_is_fixed_for_ever() {
    // 64-bit FNV-1a of "foobar" is 0x85944171f73967e8.
    let expected = (0x8594_4171 ^ 0xf739_67e8u32) % 4096;
    for (key, name) in [
        (Key::WholeName, "foobar"),
        (Key::BeforeFirst(b'.'), "foobar.tmp.1"),
        (Key::BeforeFirst(b'.'), "foobar"),
        (Key::AfterLast(b'-'), "tmp-1-foobar"),
        (Key::Prefix(6), "foobarbaz"),
        (Key::Prefix(9), "foobar"),
    ] {
        assert_eq!(Layout::new(4096, key).shard_of(name), expected, "{key:?}");
    }
}

#[test]
fn a_name_cannot_lead_outside() {
    let place = tempfile::tempdir().unwrap();
    let directory = ShardedDir::init(place.path().join("spool"), Layout::default()).unwrap();
    for name in ["", ".", "..", "../../x", "a/b", "a\0b"] {
        assert_eq!(directory.create(name).unwrap_err().kind(), ErrorKind::InvalidInput, "{name:?}");
    }
    assert_eq!(directory.create("x".repeat(256)).unwrap_err().kind(), ErrorKind::InvalidFilename);
}

#[test]
fn set_up_refuses_another_layout_and_a_users_directory() {
    let place = tempfile::tempdir().unwrap();
    let spool = place.path().join("spool");
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| ShardedDir::init(&spool, Layout::default()).unwrap());
        }
    });
    assert_eq!(ShardedDir::attach(&spool).unwrap().layout(), Layout::default());
    assert!(ShardedDir::init(&spool, Layout::new(8, Key::WholeName)).is_err());
    assert!(ShardedDir::init(&place, Layout::default()).is_err());
    assert!(ShardedDir::init(place.path().join("none"), Layout::new(0, Key::WholeName)).is_err());
    assert_eq!(entries(place.path()), ["spool"]);
}

#[test]
fn a_reader_never_misses_a_name_that_is_being_replaced() {
    let place = tempfile::tempdir().unwrap();
    let writer = ShardedDir::init(&place, Layout::default()).unwrap();
    let replace = |round: u32| {
        let temporary = format!("tmp{round}");
        writer.create(&temporary).unwrap().write_all(b"whole").unwrap();
        writer.rename(&temporary, "current").unwrap();
    };
    replace(0);
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let reader = ShardedDir::attach(&place).unwrap();
            while !done.load(Relaxed) {
                assert_eq!(contents(&reader, "current"), b"whole");
            }
        });
        (1..300).for_each(replace);
        done.store(true, Relaxed);
    });
}
