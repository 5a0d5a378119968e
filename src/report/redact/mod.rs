//! Hides paths and host names, in two passes over the JSON of the documents.
//!
//! The first replaces every name, which the schema marks as a `ByteString`, so a field that is
//! added later is covered without a change here. The second takes those names, and whatever else
//! looks like a path or an address, out of all other text.

mod aliases;
mod arguments;
mod fields;

use serde_json::{Value, json};

use crate::results::{ByteString, Document, Status, units};
use aliases::Aliases;
pub use arguments::withhold_arguments;
use fields::{Field, Schema};

/// Fields that hold our own vocabulary, which a directory called `data` must not change.
const VOCABULARY: [&str; 17] = [
    "architecture",
    "backend",
    "command",
    "cpu_model",
    "frames",
    "fs_type",
    "id",
    "kernel",
    "measurement",
    "mount_options",
    "name",
    "params",
    "phase",
    "seed",
    "started",
    "version",
    "workload",
];

/// Mount options whose values are words from a fixed list.
const HARMLESS_OPTIONS: [&str; 24] = [
    "access",
    "background_gc",
    "cache",
    "codepage",
    "commit",
    "compress",
    "compress-force",
    "data",
    "dax",
    "discard",
    "errors",
    "huge",
    "index",
    "iocharset",
    "local_lock",
    "lookupcache",
    "metacopy",
    "mountproto",
    "proto",
    "redirect_dir",
    "sec",
    "space_cache",
    "trans",
    "xino",
];

/// One name has one alias in all of the documents.
pub fn redact(documents: &mut [Document]) {
    let schema = Schema::of_document();
    let mut aliases = Aliases::default();
    documents.iter_mut().for_each(|document| hide_hosts(document, &mut aliases));
    let mut trees: Vec<Value> = documents.iter().map(|document| json!(document)).collect();
    for (tree, document) in trees.iter_mut().zip(&*documents) {
        schema.visit(tree, &mut |field, key, value| match (field, key) {
            (Field::Name, _) => hide_name(key, value, &mut aliases),
            (Field::Names, "arguments") => hide_words(value, Some(document), &mut aliases),
            (Field::Names, "command") => hide_words(value, None, &mut aliases),
            (Field::Names, _) => items(value).for_each(|name| hide_name(key, name, &mut aliases)),
            (Field::Text, "mount_options") => edit(value, |text| hide_options(text, &mut aliases)),
            (Field::Text, "fs_type") => aliases.spare(value.as_str().unwrap_or_default()),
            (Field::Text, _) => {}
        });
    }
    for (mut tree, document) in trees.into_iter().zip(documents) {
        schema.visit(&mut tree, &mut |field, key, value| {
            if field == Field::Text {
                edit(value, |text| aliases.scrub(text, !VOCABULARY.contains(&key)));
            }
        });
        *document = serde_json::from_value(tree).unwrap_or_else(|_| unredactable(document));
    }
}

/// Rather nothing than something that was meant to be hidden.
fn unredactable(document: &Document) -> Document {
    let mut empty = Document { format: document.format, ..Document::default() };
    empty.end_early(Status::Failed, "the result holds a figure that is not a number");
    empty
}

fn hide_hosts(document: &mut Document, aliases: &mut Aliases) {
    for host in document.hosts.iter_mut().filter(|host| !host.name.is_empty()) {
        host.name = aliases.host(&host.name);
    }
    // The label of a bonnie++ or Bonnie run is its `-m`, the machine's name.
    if ["bonnie++", "Bonnie"].contains(&document.run.command.as_str()) {
        document.run.label = document.run.label.as_deref().map(|name| aliases.host(name));
    }
}

fn hide_name(key: &str, value: &mut Value, aliases: &mut Aliases) {
    let name = name_in(value);
    *value = json!(if key == "device" { aliases.device(&name) } else { aliases.path(&name) });
}

/// Keeps a command's flags and numbers. `own` is the document, if the command is fswhy's.
fn hide_words(words: &mut Value, own: Option<&Document>, aliases: &mut Aliases) {
    for (index, value) in items(words).enumerate() {
        let word = name_in(value);
        let text = word.to_string();
        let is_plain = match own {
            Some(document) => document.run.command.split(' ').any(|part| part == text),
            None => index == 0 && !text.contains('/'),
        };
        if is_plain || is_flag(&text) || is_quantity(&text) {
            continue;
        }
        let (flag, rest) = match text.split_once('=').filter(|(flag, _)| is_flag(flag)) {
            Some((_, rest)) if is_quantity(rest) => continue,
            Some((flag, _)) => (format!("{flag}="), &word.as_bytes()[flag.len() + 1..]),
            None => (String::new(), word.as_bytes()),
        };
        // Our own arguments that are plain words, such as `ext4`, are fine in a sentence.
        let in_text = own.is_none() || text.contains(['/', '.']);
        *value = json!(flag + &aliases.argument(&ByteString::from_bytes(rest), in_text));
    }
}

/// A long option, or a short one that is too short to have a name attached.
fn is_flag(word: &str) -> bool {
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(long), _) => long.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'),
        (_, Some(short)) if short.get(1..).is_some_and(is_quantity) => true,
        (_, Some(short)) => short.len() <= 4 && short.bytes().all(|b| b.is_ascii_alphabetic()),
        _ => false,
    }
}

/// A number, size, time or percentage, or a list of them.
fn is_quantity(text: &str) -> bool {
    text.split(',').all(|part| {
        let part = part.trim_start_matches(['+', '-']).trim_end_matches('%');
        part.matches('.').count() < 2
            && (units::parse_size(part).is_ok() || units::parse_duration(part).is_ok())
    })
}

fn hide_options(options: &str, aliases: &mut Aliases) -> String {
    let is_word =
        |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    let hide = |option: &str| match option.split_once('=') {
        Some((name, value)) if HARMLESS_OPTIONS.contains(&name) || is_quantity(value) => {
            option.into()
        }
        Some((name, value)) if is_word(name) => format!("{name}={}", aliases.option(value)),
        None if is_word(option) => option.into(),
        _ => aliases.option(option),
    };
    options.split(',').map(hide).collect::<Vec<String>>().join(",")
}

fn name_in(value: &Value) -> ByteString {
    serde_json::from_value(value.clone()).unwrap_or_default()
}

fn items(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

fn edit(value: &mut Value, change: impl FnOnce(&str) -> String) {
    if let Value::String(text) = value {
        *text = change(text);
    }
}
