//! The layout of the source: data flows one way.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

/// A layer imports only from those before it.
const LAYERS: [&str; 19] = [
    "results",
    "sys",
    "host",
    "scratch",
    "walk",
    "shard",
    "prefetch",
    "measure",
    "calls",
    "trace",
    "workloads",
    "lab",
    "import",
    "compare",
    "diagnose",
    "report",
    "jobs",
    "compat",
    "cli",
];
/// These touch nothing outside the program, and import only from `results`.
const PURE: [&str; 5] = ["calls", "import", "compare", "diagnose", "report"];

fn source_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file below `directory`, without its comments and unit tests.
fn sources(directory: &Path) -> Vec<(PathBuf, String)> {
    let of_entry = |path: PathBuf| match path.extension() {
        // Unit tests that read recorded results.
        None if path.ends_with("diagnose/recorded") => Vec::new(),
        None if path.is_dir() => sources(&path),
        Some(ending) if ending == "rs" => {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.lines().take_while(|line| *line != "mod tests {");
            let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>();
            vec![(path, code.join("\n"))]
        }
        _ => Vec::new(),
    };
    fs::read_dir(directory).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

/// The files of `layer` in which `pattern` occurs.
fn using(layer: &str, pattern: &str) -> Vec<PathBuf> {
    let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
    let files = sources(&source_root().join(layer));
    assert!(!files.is_empty());
    files
        .into_iter()
        .filter(|(_, code)| pattern.is_match(code.as_bytes()))
        .map(|(path, _)| path)
        .collect()
}

/// The module that a source file holds, as a path such as `jobs/scan/format`.
fn module_of(file: &Path) -> PathBuf {
    let module = file.strip_prefix(source_root()).unwrap().with_extension("");
    if module.ends_with("mod") { module.parent().unwrap().into() } else { module }
}

/// Each module, with each item that it names through `crate::` or `super::`.
fn imports() -> Vec<(PathBuf, PathBuf)> {
    let pattern = Regex::new(r"(?-u)\b((?:crate|super)(?:::\w+)*)(?:::\{([^;]*)\})?").unwrap();
    let mut imports = Vec::new();
    for (file, code) in sources(&source_root()) {
        let module = module_of(&file);
        for found in pattern.captures_iter(code.as_bytes()) {
            let part = |index| found.get(index).map_or("", |part| &code[part.range()]);
            for member in part(2).split(',') {
                let mut item = module.clone();
                for step in part(1).split("::").chain(member.trim().split("::")) {
                    match step {
                        "crate" => item.clear(),
                        "super" => _ = item.pop(),
                        name => item.push(name),
                    }
                }
                imports.push((module.clone(), item));
            }
        }
    }
    imports
}

#[test]
fn every_folder_is_a_layer() {
    for entry in fs::read_dir(source_root()).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        assert!(
            LAYERS.contains(&name.as_str()) || ["lib.rs", "main.rs"].contains(&name.as_str()),
            "{name}"
        );
    }
}

#[test]
fn a_layer_imports_only_from_those_above_it() {
    let layer = |path: &Path| LAYERS.iter().position(|layer| path.starts_with(layer));
    let is_allowed = |(module, item): &(PathBuf, PathBuf)| match layer(module).zip(layer(item)) {
        // An strace log feeds the same aggregate as a live trace.
        Some((from, to)) if [LAYERS[from], LAYERS[to]] == ["import", "calls"] => true,
        Some((from, to)) if [LAYERS[from], LAYERS[to]] == ["report", "compare"] => true,
        Some((from, to)) if [LAYERS[from], LAYERS[to]] == ["report", "diagnose"] => true,
        Some((from, to)) if PURE.contains(&LAYERS[from]) => to == from || LAYERS[to] == "results",
        Some((from, to)) => to <= from,
        None => true,
    };
    let imports = imports();
    assert!(imports.iter().any(|(from, to)| from.starts_with("cli") && to.starts_with("jobs")));
    let offenders: Vec<_> = imports.iter().filter(|import| !is_allowed(import)).collect();
    assert!(offenders.is_empty(), "{offenders:#?}");
}

#[test]
fn no_two_folders_import_each_other() {
    // An import counts for the two folders at which the paths of its ends part.
    let siblings = |(module, item): (PathBuf, PathBuf)| {
        let shared = module.iter().zip(&item).take_while(|(one, other)| one == other).count();
        let folders = [module, item].map(|path| path.iter().take(shared + 1).collect::<PathBuf>());
        let is_folder = |path: &PathBuf| source_root().join(path).is_dir();
        folders.iter().all(|it| it.iter().count() > shared && is_folder(it)).then_some(folders)
    };
    let edges: BTreeSet<_> = imports().into_iter().filter_map(siblings).collect();
    assert!(edges.contains(&["jobs/tools".into(), "jobs/session".into()]));
    let mutual = edges.iter().filter(|[from, to]| edges.contains(&[to.clone(), from.clone()]));
    let offenders: Vec<_> = mutual.collect();
    assert!(offenders.is_empty(), "{offenders:#?}");
}

#[test]
fn no_rule_imports_another() {
    let files = using("diagnose", r"\b(fn judge|(const|static) RULE)\b");
    let files = files.iter().filter(|file| !file.ends_with("mod.rs"));
    let rules: Vec<_> = files.map(|file| module_of(file)).collect();
    assert!(rules.len() > 30, "{rules:#?}");
    let is_between_rules = |(module, item): &(PathBuf, PathBuf)| {
        rules.contains(module) && rules.iter().any(|rule| rule != module && item.starts_with(rule))
    };
    let offenders: Vec<_> = imports().into_iter().filter(is_between_rules).collect();
    assert!(offenders.is_empty(), "{offenders:#?}");
}

#[test]
fn the_pure_layers_touch_nothing() {
    for layer in PURE {
        assert_eq!(
            using(layer, r"\b(std::(fs|process|env)|rustix|Instant|SystemTime::now)\b"),
            [""; 0].map(PathBuf::from)
        );
    }
}

#[test]
fn only_scratch_both_lists_and_removes_directories() {
    let deleting = |layer| {
        let listing = using(layer, r"\b(read_dir|RawDir|Dir::read_from)\b");
        let removing = using(layer, r"\b(REMOVEDIR|rmdir\()");
        removing.into_iter().filter(move |file| listing.contains(file))
    };
    // What a workload deletes is the work that it times.
    let is_workload = |file: &PathBuf| module_of(file).to_string_lossy().contains("workload");
    let files = LAYERS.into_iter().flat_map(deleting).filter(|file| !is_workload(file));
    assert_eq!(files.collect::<Vec<_>>(), [source_root().join("scratch/remove.rs")]);
}

#[test]
fn dangerous_things_have_one_home() {
    for (pattern, home) in [
        (r"\bunsafe(_code| (\{|fn|impl|extern))", "sys"),
        // A `TempDir` deletes all that is in it, through any mount, when it is dropped.
        (r"\b(remove_dir_all|TempDir|tempdir(_in)?)\b", "scratch"),
        ("vm/drop_caches", "measure"),
    ] {
        for layer in LAYERS.into_iter().filter(|layer| *layer != home) {
            let offenders = using(layer, pattern);
            assert!(offenders.is_empty(), "{offenders:?} use {pattern}");
        }
    }
    for layer in LAYERS {
        assert!(
            using(layer, r"\b(fs|libc)::sync\(").is_empty(),
            "{layer} calls a machine-wide sync"
        );
    }
}
