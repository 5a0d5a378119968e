//! `--redact`, on what each command really writes.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, fswhy};
use crate::{each_leaf, fixture_text, report, saved};

fn numbers(mut document: Value) -> Vec<Value> {
    let mut numbers = Vec::new();
    each_leaf(&mut document, &mut |_, leaf| numbers.extend(leaf.is_number().then(|| leaf.clone())));
    numbers
}

/// Checks that `document` has every secret, and that no output has any once it is redacted.
fn redacted(document: &str, secrets: &[&str]) -> Value {
    for flag in ["", "--json -", "--csv -", "--html -", "--markdown"] {
        let ran = report(document, &format!("--redact {flag}")).exits(0);
        for secret in secrets {
            assert!(document.contains(secret), "{secret} was never there");
            let mut lines = ran.stdout.lines().chain(ran.stderr.lines());
            assert_eq!(lines.find(|line| line.contains(secret)), None, "{secret} with {flag}");
        }
    }
    report(document, "--redact --json -").json()
}

#[test]
fn no_command_leaks_a_path_or_the_host() {
    let directory = tempfile::Builder::new().prefix("merger plans").tempdir().unwrap();
    let inner = directory.path().join("payroll");
    fs::create_dir(&inner).unwrap();
    (0..50).for_each(|n| fs::write(inner.join(format!("salary-{n}")), "x").unwrap());
    let commands = [
        "check DIR --budget 3s",
        "inspect DIR",
        "scan DIR",
        "profile --backend ptrace -- ls -l DIR payroll/salary-1",
        "boost DIR -- ls -l payroll",
    ];
    let output = tempfile::NamedTempFile::new().unwrap();
    for words in commands {
        let mut words =
            words.split(' ').map(|word| if word == "DIR" { inner.to_str().unwrap() } else { word });
        let mut command = fswhy(words.next().unwrap());
        command.arg("--json").arg(output.path()).args(words).current_dir(&directory).run().exits(0);
        let mut document: Value = serde_json::from_slice(&fs::read(&output).unwrap()).unwrap();
        let host = document["hosts"][0]["name"].as_str().unwrap().to_owned();
        each_leaf(&mut document, &mut |_, leaf| {
            if *leaf == host {
                *leaf = json!("vault-7");
            }
        });
        let hidden = redacted(&document.to_string(), &["merger", "plans", "payroll", "vault-7"]);
        assert!(!hidden.to_string().contains("salary"));
        assert_eq!(numbers(hidden), numbers(document));
    }
}

#[test]
fn servers_and_addresses_go_from_options_and_sentences() {
    let mut document = saved().swap_remove(0);
    let options = "rw,vers=4.2,rsize=65536,proto=tcp,addr=10.9.8.7,\
        clientaddr=fd00::17,username=jdoe,lowerdir=/img/base";
    document["targets"][0]["mount_options"] = json!(options);
    document["targets"][0]["device"] = json!("filer9.corp.example:/vol/legal");
    document["status"] = json!("failed");
    document["error"] = json!("cannot create /net/Case Files/smith v jones: Stale file handle");
    document["warnings"] = json!([{"id": "a", "message": "filer9 (10.9.8.7) refused jdoe"}]);
    document["run"]["arguments"] =
        json!(["--before-phase=ssh bastion flush", "--repeat", "3", "-Iclient"]);
    let secrets = [
        "10.9.8.7", "fd00", "jdoe", "img/base", "filer9", "legal", "Case", "jones", "bastion",
        "Iclient",
    ];
    let hidden = redacted(&document.to_string(), &secrets);
    let kept = hidden["targets"][0]["mount_options"].as_str().unwrap();
    assert!(kept.starts_with("rw,vers=4.2,rsize=65536,proto=tcp,addr=hidden"), "{kept}");
    assert!(hidden["error"].as_str().unwrap().ends_with(": Stale file handle"));
    assert_eq!(hidden["run"]["arguments"][2], "3");
}

#[test]
fn a_directory_named_like_our_own_words_changes_none_of_them() {
    let mut document = saved().swap_remove(0);
    document["hosts"][0]["name"] = json!("warm");
    each_leaf(&mut document, &mut |key, leaf| {
        if key == "path" || key == "target" {
            *leaf = json!("data");
        }
    });
    let hidden = redacted(&document.to_string(), &[]);
    let ids = |document: &Value| {
        Vec::from_iter(
            document["measurements"]
                .as_array()
                .unwrap()
                .iter()
                .map(|m| (m["id"].clone(), m["cache"].clone())),
        )
    };
    assert_eq!(ids(&hidden), ids(&document));
    assert_eq!(hidden["measurements"][0]["target"]["path"], hidden["targets"][0]["path"]);
}

#[test]
fn imported_results_are_redacted_too() {
    redacted(&fixture_text("mdtest-4.txt"), &["/scratch"]);
    redacted(&fixture_text("strace.log"), &["/mnt/far", "gone"]);
    redacted(fixture_text("bonnie.csv").lines().next().unwrap(), &["alpha"]);
}

#[test]
fn the_machine_name_given_to_bonnie_is_hidden() {
    let directory = tempfile::tempdir().unwrap();
    let mut bonnie = fswhy("bonnie++ -s 1 -r 0 -n 0 -f -m vault-7 --redact --json run.json");
    bonnie.args(crate::support::is_root().then_some("-uroot")).current_dir(&directory);
    let ran = bonnie.run().exits(0);
    let all =
        ran.stdout + &ran.stderr + &fs::read_to_string(directory.path().join("run.json")).unwrap();
    assert!(all.contains("1.98,") && !all.contains("vault"), "{all}");
}
