use std::process::Command;

use super::options::bare;
use super::*;

#[track_caller]
fn assert_all(expected: Keep, lines: &str) {
    assert_all_by(Keep::for_command, expected, lines);
}

#[track_caller]
fn assert_all_by(review: fn(&[OsString]) -> Keep, expected: Keep, lines: &str) {
    for line in lines.lines().map(str::trim) {
        let words: Vec<_> = shlex::split(line).unwrap().into_iter().map(OsString::from).collect();
        assert_eq!(review(&words), expected, "{line}");
    }
}

#[test]
fn a_list_clears_unknown_programs_but_none_that_may_be_asked_for_access_times() {
    let cleared = "./train.py
        xargs -0 wc -l
        cat a b
        tar -cf out.tar -T list
        rsync -a --files-from=list a b
        du --files0-from=list";
    assert_all_by(Keep::for_command_with_a_list, Keep::Nothing, cleared);
    let suspect = "find . -atime +30
        nice ls -lu
        sh -c 'cd a; cp -a b c'
        rsync -aU --files-from=list a b";
    assert_all_by(Keep::for_command_with_a_list, Keep::All, suspect);
}

#[test]
fn everyday_commands_are_cleared() {
    assert_all(
        Keep::Nothing,
        r#"du -sh --time --exclude --time=atime x
        du --time=c x
        ls -lRtc --color x --time=birth --time-s=iso
        ls -Iu -I -u -- -u
        find -L x -name -atime -newermt today -printf '%%a %Ta %-5s\n' -ls
        find x -type f -exec grep -l a {} + -exec chmod 600 {} ;
        cp -rSp --preserve=mode,own a b
        rsync -aHAX --delete --exclude -U -e 'ssh -p 2' a/ b/
        tar cfH out.tar ustar x
        tar -czf posix --exclude=a -Igzip x
        grep -ru a x
        env LC_ALL=C nice -n 5 timeout -k1 9 nohup /bin/ls -l
        sh -c 'cd x && du -a ./* 2>&1 | sort -n >"a b"; sleep 1'"#,
    );
}

#[test]
fn every_spelling_that_reads_the_time_is_caught() {
    assert_all(
        Keep::All,
        r#"du --time=atime
        du x --time=u
        ls -ltu
        ls x --time access
        ls -I x -u
        find x -atime +30
        find x -amin 1
        find x -anewer y
        find x -used 1
        find x -neweram y
        find x -newerma y
        find x -printf %a
        find x -printf '%%%-20A@'
        find x -fprintf out %AY
        find x -exec ls -lu {} +
        find x -exec echo + ; -atime 1
        find x -execdir stat {} ;
        cp -a a b
        cp -rp a b
        cp a b --arch
        cp --pres a b
        cp --preserve=mode,t a b
        cp --preserve=all a b
        rsync -aU a b
        rsync a b --atimes
        rsync -a --open-noatime a b
        rsync -a -M-U a b
        rsync -a -e mine a b:
        tar cfH out.tar pax x
        tar -cHposix x
        tar -c --form posix x
        tar -c --pos x
        tar -c --xattrs x
        tar -c --acls x
        tar -c --atime x
        tar -c --checkpoint-action=exec=y x
        tar -c -I 'ls -u' x
        tar -cG --no-recursion x
        tar rf out.tar x"#,
    );
}

#[test]
fn what_is_unknown_is_not_cleared() {
    assert_all(
        Keep::All,
        r#"stat du
        sleep 1
        ./du
        ls --new-option
        nice stat ls
        env -S 'ls -u'
        env PATH=/x du
        env TAR_OPTIONS=--posix tar -c x
        git mine
        git grep -nOstat a
        sh script du
        sh -c 'du; ls -u'
        sh -c 'ls >x -u'
        sh -c 'ls -"u"'
        bash -c 'ls &>x du -u'
        sh -c 'ls $1' - -u
        sh -c 'du "`stat x`"'
        sh -c 'ls *'
        sh -c 'du | xargs ls'"#,
    );
    assert_all(Keep::All, &format!("{}du", "nice ".repeat(10_000)));
}

#[test]
fn an_incremental_archive_holds_the_times_of_files() {
    assert_all(Keep::Files, "tar -g state -cf out x\ntar cGf out x\ntar -c --listed=state x");
}

/// An option that is left out must not pass for the abbreviation of one that is listed, and one
/// that takes no value must not swallow the next word.
#[test]
fn the_tables_agree_with_each_programs_help() {
    use programs::{CP, DU, LS, RSYNC};
    let option = regex::bytes::Regex::new(r"(?m-u)^ {0,6}(?:-., )?--([a-z0-9-]+)(=?)").unwrap();
    for (name, syntax) in [("ls", LS), ("du", DU), ("cp", CP), ("rsync", RSYNC), ("tar", tar::TAR)]
    {
        let help = Command::new(name).arg("--help").env("LC_ALL", "C").output().unwrap().stdout;
        let mut checked = 0;
        for found in option.captures_iter(&help) {
            let long = std::str::from_utf8(&found[1]).unwrap();
            let Some(entry) = syntax.entry(long).filter(|_| !long.ends_with('-')) else { continue };
            assert_eq!(bare(entry), long, "{name}");
            let takes_value = !found[2].is_empty();
            assert!(entry.ends_with('?') || entry.ends_with('=') == takes_value, "{name} {entry}");
            checked += 1;
        }
        assert!(checked > 15, "{name}");
    }
}
