use std::fs;

use crate::support::{Run, fswhy};

#[test]
fn mistakes_are_refused_before_the_command_runs() {
    let home = tempfile::tempdir().unwrap();
    let files =
        [("list", "a\n"), ("record", "# fswhy record 1\n"), ("later", "# fswhy record 2\n")];
    files.iter().for_each(|(name, text)| fs::write(home.path().join(name), text).unwrap());
    for (flags, cause) in [
        ("--files-from missing", "cannot read --files-from missing"),
        ("--files-from .", "directory"),
        ("--files-from record", "give it to --replay"),
        ("--replay list", "not a record"),
        ("--replay later", "later fswhy"),
        ("--replay missing --record other", "cannot read --replay missing"),
        ("--record list", "would overwrite"),
        ("--record -", "belongs to the command"),
        ("--record no/such/place", "cannot write --record"),
        ("--record out --json out", "two outputs"),
        ("--replay record --files-from list", "cannot be used with"),
        ("-0", "--files-from"),
    ] {
        let ran =
            fswhy(&format!("boost {flags} . -- echo ran")).current_dir(&home).run().says(cause);
        assert!(ran.stdout.is_empty() && ran.code != Some(0), "{flags}");
    }
    assert_eq!(fs::read_dir(&home).unwrap().count(), files.len());
    assert_eq!(fs::read(home.path().join("list")).unwrap(), b"a\n");
}
