use std::fs;

use crate::server::LONG;
use crate::support::mock::{Op, Settings};
use crate::support::{OrdinaryUser, Run, needs};
use crate::{MODES, PYTHON, Scene};

const MODULES: usize = 100;
/// As an import does: a miss, a look at the source, and the reading of another file.
const START_UP: &str = r#"while read -r name; do
    test -e "$name.so"; test -e "$name.py"; read -r line <"$name"; done <"$1/list"; echo started"#;

fn installed(scene: Scene) -> Scene {
    let names = scene.add_samples(MODULES);
    names.iter().for_each(|name| _ = scene.server.mock.add_file(format!("{name}.py"), 1));
    scene.save("list", &names);
    scene
}

fn record_of_start_up(mode: &str) -> String {
    let scene = installed(Scene::new());
    scene.boost(&format!("{mode} --record record"), START_UP).run().exits(0);
    fs::read_to_string(scene.at("record")).unwrap()
}

#[test]
fn an_ordinary_user_records_lookups_misses_opens_and_maps_in_order() {
    needs!("/usr/bin/python3");
    let user = OrdinaryUser::new();
    let program = r"import mmap, os
os.path.exists('tree/a'); os.path.exists('tree/gone'); os.path.exists('outside')
os.path.exists('tree/a'); file = open('tree/new\nline', 'rb')
mmap.mmap(file.fileno(), 4096, offset=8192, prot=mmap.PROT_READ); os.listdir('tree')";
    let plant = "mkdir tree; touch tree/a; head -c 20000 /dev/zero >'tree/new\nline'";
    user.command("sh").args(["-c", plant]).run().exits(0);
    user.fswhy("boost --record record tree --").args([PYTHON, "-Ic", program]).run().exits(0);
    assert_eq!(
        fs::read_to_string(user.home().join("record")).unwrap(),
        "# fswhy record 1\nlookup a\nmiss gone\nopen new\\x0aline\nmap 8192 4096 new\\x0aline\nopen .\n"
    );
}

#[test]
fn a_replay_saves_the_waits_of_a_run_that_follows_no_walk() {
    needs!(root);
    for mode in MODES {
        let record = record_of_start_up(mode);
        for word in ["\nmiss ", "\nlookup d", "\nopen "] {
            assert_eq!(record.matches(word).count(), MODULES, "{word:?} in {record}");
        }
        let scene = installed(Scene::new());
        fs::write(scene.at("record"), record).unwrap();
        let ran = scene.boost(&format!("{mode} --replay record"), START_UP).run().exits(0);
        assert_eq!(ran.stdout, "started\n");
        let waits = [Op::Lookup, Op::Read, Op::Open].map(|op| scene.waited(op));
        assert!(waits[0] < MODULES && waits[1] < MODULES / 3, "{mode}: {waits:?}");
        assert!(mode.is_empty() || waits[2] < MODULES / 3, "{waits:?}");
    }
}

#[test]
fn misses_are_not_replayed_where_the_mount_forgets_them() {
    needs!(root);
    let scene = Scene::with(Settings { keep_cache: true, ..Settings::cached_for(LONG) });
    let names = scene.add_samples(200);
    let lines = names.iter().map(|name| format!("miss {name}.so\nopen {name}"));
    scene.save("record", &["# fswhy record 1".into()].into_iter().chain(lines).collect::<Vec<_>>());
    scene.save("list", &names);
    scene.boost("--replay record", r#"xargs cat <"$1/list""#).run().exits(0);
    let looked_up = scene.server.seen(true, &[Op::Lookup]);
    let misses = looked_up.iter().filter(|path| path.extension().is_some()).count();
    assert!(misses < 60 && looked_up.len() > 150, "{misses} of {}", looked_up.len());
}

#[test]
fn a_stale_record_changes_no_result_and_costs_little() {
    needs!(root);
    for mode in MODES {
        let scene = Scene::new();
        let unused = scene.add_samples(2000).into_iter().map(|name| format!("open {name}"));
        for name in ["came", "changes", "now-a-directory/inner"] {
            scene.server.mock.add_file(name, 5);
        }
        let stale = "# fswhy record 1\nmiss came\nopen went\nopen changes\nopen now-a-directory
miss made\nmap 0 999999999 changes\nnonsense";
        scene.save("record", &[stale.into()].into_iter().chain(unused).collect::<Vec<_>>());
        let script =
            "sleep 0.5; wc -c came; test -e went || echo went; echo new >changes; cat changes
            ls now-a-directory; echo made >made; cat made; sleep 0.5";
        let ran = scene.boost(&format!("{mode} --replay record"), script).run().exits(0);
        assert_eq!(ran.stdout, "5 came\nwent\nnew\ninner\nmade\n");
        assert!(scene.fetched() <= 200, "{mode}: {}", scene.fetched());
    }
}

#[test]
fn one_file_is_replayed_and_kept_fresh_but_not_by_a_run_that_fails_early() {
    let user = OrdinaryUser::new();
    user.command("sh").args(["-c", "mkdir tree; touch tree/a tree/b"]).run().exits(0);
    let run = |script: &str, status| {
        user.fswhy("boost --record r --replay ./r tree -- sh -c").arg(script).run().exits(status);
        fs::read_to_string(user.home().join("r")).unwrap().replace('\n', ";")
    };
    assert_eq!(run("cat tree/a tree/b", 0), "# fswhy record 1;open a;open b;");
    assert_eq!(run("cat tree/a; exit 7", 7), "# fswhy record 1;open a;open b;");
    assert_eq!(run("cat tree/b", 0), "# fswhy record 1;open b;");
}
