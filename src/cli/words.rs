//! Puts the command's name first on the command line, where clap expects it.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ErrorKind, Result};
use clap::{Arg, Command};

/// Moves a command's name ahead of the flags before it. If there is none, this supplies the
/// implied one: a link's own name, or else `check`.
pub fn with_command_first(mut words: Vec<OsString>, root: &Command) -> Result<Vec<OsString>> {
    let [program, arguments @ ..] = &mut words[..] else { return Ok(words) };
    let asks_for_help =
        |word: &OsString| ["help", "-h", "--help", "-V", "--version"].iter().any(|it| word == it);
    let implied = match implied_by_link(program) {
        Some(name) => name,
        _ if arguments.first().is_none_or(asks_for_help) || move_name_first(arguments, root)? => {
            return Ok(words);
        }
        _ => "check",
    };
    words.insert(1, implied.into());
    Ok(words)
}

/// The first argument, unless the program's own name is the command.
pub fn named_command(words: &[OsString]) -> Option<&OsString> {
    words.get(1).filter(|_| implied_by_link(&words[0]).is_none())
}

fn implied_by_link(program: &OsString) -> Option<&'static str> {
    match Path::new(program).file_name()?.to_str()? {
        // Debian installs bonnie++ under the lower-case name too.
        "bonnie++" | "bonnie" => Some("bonnie++"),
        "Bonnie" => Some("bonnie"),
        "mdtest" => Some("mdtest"),
        _ => None,
    }
}

/// Whether `words` name a subcommand of `parent`, with only flags and their values before it.
fn move_name_first(words: &mut [OsString], parent: &Command) -> Result<bool> {
    for at in 0..words.len() {
        let Some(command) = parent.find_subcommand(&words[at]) else { continue };
        // Where two commands have a flag of one name, the named command's meaning wins.
        let owners = [command].into_iter().chain(command.get_subcommands());
        let flags: Vec<_> =
            owners.chain(parent.get_subcommands()).flat_map(Command::get_arguments).collect();
        let mut awaiting = None;
        for word in words[..at].iter().map(|word| word.to_string_lossy()) {
            let is_flag = word.starts_with('-') && word != "-";
            awaiting = match awaiting {
                _ if word == "--" => return Ok(false),
                None if !is_flag => return Ok(false),
                Some(flag) if !is_flag || Arg::is_allow_hyphen_values_set(flag) => None,
                _ => awaiting_a_value(&word, &flags),
            };
        }
        match awaiting {
            None => {
                words[..=at].rotate_right(1);
                return move_name_first(&mut words[1..], command).map(|_| true);
            }
            Some(flag) if flag.get_num_args().is_some_and(|count| count.min_values() == 0) => {
                let (flag, name) = (words[at - 1].to_string_lossy(), command.get_name());
                let message = format!(
                    "{name} could be a command or the value of {flag}; put {flag} after the \
                     command, or write {flag}={name}\n"
                );
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
            }
            Some(_) => {}
        }
    }
    Ok(false)
}

/// The flag in `word`, such as `--json` or `-qj`, that takes the next word as its value.
fn awaiting_a_value<'a>(word: &str, flags: &[&'a Arg]) -> Option<&'a Arg> {
    let takes_value =
        |flag: &&Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
    let mut flags = flags.iter().copied();
    if let Some(long) = word.strip_prefix("--") {
        let names =
            |flag: &'a Arg| flag.get_all_aliases().into_iter().flatten().chain(flag.get_long());
        return flags.find(|flag| names(flag).any(|name| name == long)).filter(takes_value);
    }
    let mut letters = word.chars().skip(1);
    let of_letter = |letter| flags.clone().find(|flag| flag.get_short() == Some(letter));
    let first = letters.by_ref().filter_map(of_letter).find(takes_value);
    // Letters after it are its value.
    first.filter(|_| letters.next().is_none())
}
