//! Names for measurements and results that are short, and still tell them apart.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::plain::listed;
use crate::results::names::{Param, data, etcd, flushes, lab, load, maildir, postgres, readdir};
use crate::results::{
    ByteString, Document, Measurement, Params, Profile, Target, grouped, param_text, units,
};

/// One directory of one result, with what was measured on it.
pub struct Subject<'a> {
    pub name: String,
    pub document: &'a Document,
    pub target: Option<&'a Target>,
    pub measurements: Vec<&'a Measurement>,
}

/// Every directory that has measurements.
pub fn subjects(documents: &[Document]) -> Vec<Subject<'_>> {
    let mut subjects = Vec::new();
    for (document, title) in documents.iter().zip(titles(documents)) {
        let positions = document.target_positions();
        let position = |it: &Measurement| positions.get(&it.target.path).copied().unwrap_or(0);
        for (index, measurements) in grouped(&document.measurements, |m| position(m)) {
            let target = document.targets.get(index);
            let name = match target.filter(|_| document.targets.len() > 1) {
                Some(target) if documents.len() > 1 => format!("{title}: {}", target.name()),
                Some(target) => target.name(),
                None => title.clone(),
            };
            subjects.push(Subject { name, document, target, measurements });
        }
    }
    subjects
}

/// A title for each document, numbered where two would be the same.
pub fn titles(documents: &[Document]) -> Vec<String> {
    let titles: Vec<String> = documents.iter().map(title).collect();
    let all_differ = BTreeSet::from_iter(&titles).len() == titles.len();
    let numbered =
        |(index, title)| if all_differ { title } else { format!("{}. {title}", index + 1) };
    titles.into_iter().enumerate().map(numbered).collect()
}

/// A title for the whole report.
pub fn title_of_all(documents: &[Document]) -> String {
    compared(&titles(documents))
}

fn title(document: &Document) -> String {
    let targets: Vec<String> = document.targets.iter().map(Target::name).collect();
    let saved = document.comparison.as_ref().map(|it| match &it.history {
        Some(history) => format!("{} results, from {} to {}", history.labels.len(), it.old, it.new),
        None => format!("{} against {}", it.new, it.old),
    });
    let in_lab =
        targets.first().filter(|_| targets.len() == 1 && document.run.command == lab::NAME);
    let in_lab = in_lab.map(|name| format!("Lab: {name}"));
    let choices = [
        document.run.label.clone().unwrap_or_default(),
        in_lab.unwrap_or_default(),
        if document.measurements.is_empty() { listed(&targets, 2) } else { compared(&targets) },
        saved.unwrap_or_default(),
        document.profiles.first().and_then(profiled).unwrap_or_default(),
        document.run.command.clone(),
    ];
    choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or("result".into())
}

fn profiled(profile: &Profile) -> Option<String> {
    (!profile.command.is_empty()).then(|| format!("Profile of {}", short_command(&profile.command)))
}

/// A title for things that are set against each other.
pub fn compared(names: &[String]) -> String {
    const LONGEST: usize = 60;
    match (names, listed(names, usize::MAX)) {
        ([] | [_], name) => name,
        ([first, second], _) => format!("{first} against {second}"),
        (_, all) if all.len() <= LONGEST => format!("{all} compared"),
        _ => format!("{} setups compared", names.len()),
    }
}

/// A command for a title: all of it if it is short and needs no quotes, or else only its program.
/// Cut anywhere else, it could be pasted as a different command.
pub fn short_command(command: &[ByteString]) -> String {
    const LONGEST: usize = 44;
    let words: Vec<_> = command.iter().map(ByteString::shell_word).collect();
    let line = words.join(" ");
    if line.len() <= LONGEST && !line.contains('\'') {
        return line;
    }
    words.into_iter().next().unwrap_or_default()
}

/// Each stem, followed by the parameters that tell it from others with the same stem.
pub fn distinct<'a>(items: impl IntoIterator<Item = (String, &'a Params)>) -> Vec<String> {
    let name = |(stem, shown): (String, Params)| {
        let words = [stem].into_iter().chain(shown.iter().map(|(name, it)| setting(name, it)));
        words.collect::<Vec<_>>().join(" ").trim().into()
    };
    telling(items).into_iter().map(name).collect()
}

/// Each stem, with only those parameters.
pub fn telling<'a>(items: impl IntoIterator<Item = (String, &'a Params)>) -> Vec<(String, Params)> {
    let items: Vec<_> = items.into_iter().collect();
    let mut shown = vec![Params::new(); items.len()];
    for (_, alike) in grouped(items.iter().enumerate(), |(_, (stem, _))| stem) {
        let all: Vec<&Params> = alike.iter().map(|(_, (_, params))| *params).collect();
        let varying = distinguishing(&all);
        for (index, (_, params)) in alike {
            shown[index] = (*params).clone();
            shown[index].retain(|name, _| varying.contains(name));
        }
    }
    items.into_iter().map(|(stem, _)| stem).zip(shown).collect()
}

/// The parameters that tell `all` apart. One that merely comes with another's value, as `shards`
/// does with a layout, is left out where the rest are enough.
fn distinguishing<'a>(all: &[&'a Params]) -> BTreeSet<&'a String> {
    let known = grouped(all.iter().copied().flatten(), |(name, _)| *name);
    let varies = |given: &[(_, &Value)]| given.iter().any(|(_, value)| *value != given[0].1);
    let main = known.iter().filter(|(_, given)| varies(given));
    let main: BTreeSet<&String> = main.map(|(name, _)| *name).collect();
    let by_main = all.iter().map(|it| Vec::from_iter(it.iter().filter(|it| main.contains(it.0))));
    if HashSet::<_>::from_iter(by_main).len() == HashSet::<_>::from_iter(all).len() {
        return main;
    }
    let telling = known.iter().filter(|(_, given)| varies(given) || given.len() < all.len());
    telling.map(|(name, _)| *name).collect()
}

pub fn is_size(name: &str) -> bool {
    ["size", "block", "bytes", "buffer"].iter().any(|ending| name.ends_with(ending))
}

/// A word stands alone, and a number has its name.
fn setting(name: &str, value: &Value) -> String {
    match (value.as_str(), value.as_u64()) {
        (Some(word), _) => word.into(),
        (_, Some(workers)) if name == Param::WORKERS.name() => format!("x{workers}"),
        (_, Some(bytes)) if is_size(name) => {
            format!("{name}={}", units::bytes(bytes as f64).replace(' ', ""))
        }
        _ => format!("{name}={}", param_text(value)),
    }
}

/// Whether a phase is judged by its bytes. Seeks, listings and flushes move some, but count as operations.
pub fn streams(workload: &str, phase: &str) -> bool {
    let by_calls =
        [readdir::NAME, flushes::NAME, load::NAME, etcd::NAME, postgres::NAME, maildir::NAME];
    !by_calls.contains(&workload) && phase != data::SEEK.name
}

/// The byte rate of a phase that is judged by it.
pub fn byte_rate(measurement: &Measurement) -> Option<f64> {
    measurement.bytes_per_second.filter(|_| streams(&measurement.workload, &measurement.phase))
}
