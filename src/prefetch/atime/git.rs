//! Git reads no access time, but its aliases, hooks and helpers can be any program.

use super::options::Syntax;
use super::{ask, require};

const GIT: Syntax = Syntax {
    short: "C:c:P",
    long: "git-dir= work-tree= no-pager no-optional-locks literal-pathspecs no-replace-objects",
};
/// Built in, so that no alias can take their names. They run no hook but [`INDEX_HOOK`].
const LOOKING: [&str; 9] =
    ["status", "diff", "add", "ls-files", "grep", "clean", "log", "fsck", "count-objects"];
const CHANGING: [&str; 6] = ["checkout", "switch", "restore", "reset", "stash", "commit"];
const INDEX_HOOK: &str = "post-index-change";

pub fn review(program: &str, arguments: &[&str]) -> Option<()> {
    let (_, rest) = GIT.parse_leading(arguments)?;
    let (subcommand, own) = rest.split_first()?;
    let only_looks = LOOKING.contains(subcommand);
    require(only_looks || CHANGING.contains(subcommand))?;
    require(*subcommand != "grep" || !own.iter().any(|word| opens_files_in_a_program(word)))?;
    require(std::env::var_os("GIT_EXTERNAL_DIFF").is_none())?;

    let general = &arguments[..arguments.len() - rest.len()];
    let ask = |question: &[&str]| ask(program, &[general, question].concat());
    // On a server each takes many round trips, and the command waits for both.
    let (settings, hooks) = std::thread::scope(|scope| {
        let settings = scope.spawn(|| ask(&["config", "--list", "--null"]));
        let hooks = ask(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"]);
        settings.join().ok()?.zip(hooks)
    })?;
    require(!settings.split('\0').any(names_a_program))?;
    let hooks = std::path::Path::new(hooks.strip_suffix('\n')?);
    require(hooks.is_absolute() && !hooks.to_str()?.contains(char::REPLACEMENT_CHARACTER))?;
    if only_looks || !hooks.try_exists().ok()? {
        return require(!hooks.join(INDEX_HOOK).try_exists().ok()?);
    }
    let is_sample =
        |hook: std::fs::DirEntry| hook.path().extension().is_some_and(|e| e == "sample");
    require(hooks.read_dir().ok()?.all(|hook| hook.is_ok_and(is_sample)))
}

/// `-O`, or `--open-files-in-pager`.
fn opens_files_in_a_program(word: &str) -> bool {
    word.starts_with("--op")
        || word.starts_with('-') && !word.starts_with("--") && word.contains('O')
}

fn names_a_program(setting: &str) -> bool {
    let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
    let (section, name) = (key.split('.').next(), key.rsplit('.').next());
    match section.zip(name).unwrap_or_default() {
        ("core", "fsmonitor") => !matches!(value, "true" | "false"),
        ("filter", "clean" | "smudge" | "process") => !value.starts_with("git-lfs "),
        ("diff", "external" | "command" | "textconv") | ("merge", "driver") | ("hook", _) => true,
        // It has hooks and settings of its own.
        ("submodule", "url") => true,
        _ => false,
    }
}
