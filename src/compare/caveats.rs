//! Ways in which the two sides may not be alike.

use std::collections::{BTreeSet, HashMap};

use super::Side;
use super::matching::Match;
use crate::results::{
    Change, Comparison, Document, Host, Measurement, Profile, Status, Target, Warning, param_text,
    unique, units,
};

type Fact<T> = (&'static str, fn(&T) -> Option<String>);

const HOST_FACTS: [Fact<Host>; 6] = [
    ("host", |host| Some(host.name.clone())),
    ("kernel", |host| Some(host.kernel.clone())),
    ("architecture", |host| Some(host.architecture.clone())),
    ("processor", |host| host.cpu_model.clone()),
    ("processors", |host| host.cpus.map(units::count)),
    ("memory", |host| host.memory_bytes.map(|bytes| units::bytes(bytes as f64))),
];

const TARGET_FACTS: [Fact<Target>; 2] = [
    ("type", |target| Some(target.fs_type.clone())),
    ("options", |target| Some(target.mount_options.clone())),
];

const RUN_FACTS: [Fact<Document>; 2] = [
    ("command", |document| Some(document.run.command.clone())),
    ("version", |document| Some(document.run.version.clone())),
];

const PROFILE_FACTS: [Fact<Profile>; 2] = [
    ("only counts are judged, with tracer", |profile| Some(profile.backend.clone())),
    ("exit status", |profile| profile.exit_code.map(|code| code.to_string())),
];

pub fn about_sides(old: &Side, new: &Side) -> Vec<Warning> {
    let sides = [old, new];
    let hosts = unlike(sides, &HOST_FACTS, |run| &run.hosts);
    let targets = unlike(sides, &TARGET_FACTS, |run| &run.targets);
    let programs = unlike(sides, &RUN_FACTS, std::slice::from_ref);
    let tracers = unlike(sides, &PROFILE_FACTS, |run| &run.profiles);
    let mut warnings: Vec<_> = sides.into_iter().flat_map(about_one_side).collect();
    warnings.extend(listing("machines-differ", "The machines differ", hosts, 6));
    warnings.extend(listing("filesystems-differ", "The filesystems differ", targets, 2));
    warnings.extend(listing("programs-differ", "Different programs measured", programs, 2));
    warnings.extend(listing("profiles-differ", "The profiles differ", tracers, 2));
    warnings
}

fn about_one_side(side: &Side) -> Vec<Warning> {
    let name = &side.name;
    let unfinished = side.runs.iter().find(|run| run.status != Status::Complete).map(|run| {
        let cause = run.error.as_deref().unwrap_or("no cause is recorded");
        let message = format!("{name} did not finish ({cause}), so nothing is judged.");
        Warning { id: "run-unfinished".into(), message }
    });
    let labels: BTreeSet<_> = side.runs.iter().filter_map(|run| run.run.label.clone()).collect();
    let lead = format!("{name} mixes runs with different labels, and all are taken as one setup");
    let mixed = listing("runs-mixed", &lead, Vec::from_iter(labels.clone()), 3);
    let mut seen = BTreeSet::new();
    let own = side.runs.iter().flat_map(|run| &run.warnings).filter(|it| seen.insert(&it.id));
    let own =
        own.map(|it| Warning { id: it.id.clone(), message: format!("{name}: {}", it.message) });
    unfinished.into_iter().chain(mixed.filter(|_| labels.len() > 1)).chain(own).collect()
}

/// The facts that both sides state, and state differently.
fn unlike<T>(sides: [&Side; 2], facts: &[Fact<T>], items: fn(&Document) -> &[T]) -> Vec<String> {
    let differing = facts.iter().filter_map(|(name, fact)| {
        let [old, new] = sides.map(|side| {
            let values = side.runs.iter().flat_map(items).filter_map(fact);
            let values: BTreeSet<_> = values.filter(|value| !value.is_empty()).collect();
            Vec::from_iter(values).join(" and ")
        });
        (old != new && !old.is_empty() && !new.is_empty())
            .then(|| format!("{name} {old} against {new}"))
    });
    differing.collect()
}

pub fn about_measurements(
    matches: &[Match],
    comparison: &Comparison,
    sides: &[Side],
) -> Vec<Warning> {
    let both =
        || matches.iter().filter_map(|m| Some((*m.old_runs().first()?, *m.new_runs().first()?)));
    let reached = both().filter_map(|(old, new)| unlike_params(old, new));
    let caches = both().filter(|(old, new)| old.cache != new.cache).map(|(old, new)| {
        format!("{} ({} against {})", old.title(), old.cache.word(), new.cache.word())
    });
    let flushes = both().filter(|(old, new)| {
        old.includes_flush.zip(new.includes_flush).is_some_and(|(old, new)| old != new)
    });
    let unrepeated = comparison.differences.iter().filter(|difference| {
        difference.verdict == Change::Inconclusive && difference.ratio_low.is_none()
    });
    let one_sample =
        format!("A side has one sample, so these are inconclusive; {}", more_samples(sides));
    let found: [(&str, &str, Vec<String>); 5] = [
        ("params-differ", "The planned parameters differ, so these are not compared", {
            unlike_plans(matches)
        }),
        ("params-differ", "The parameters really reached differ", reached.collect()),
        ("cache-differs", "The cache state differs", caches.collect()),
        ("flush-differs", "Only one side includes the flush", {
            flushes.map(|(old, _)| old.title()).collect()
        }),
        ("one-sample", &one_sample, {
            unrepeated.map(|d| format!("{} {}", d.workload, d.phase)).collect()
        }),
    ];
    found.into_iter().filter_map(|(id, lead, items)| listing(id, lead, items, 3)).collect()
}

/// How to get enough samples, in the terms of whatever measured.
pub fn more_samples(sides: &[Side]) -> &'static str {
    let mut runs = sides.iter().flat_map(|side| &side.runs).map(|it| &it.run);
    match runs.find(|run| run.imported).map(|run| run.command.as_str()) {
        None => "use --repeat 3 or more",
        Some("mdtest" | "ior" | "IOR") => "run that tool with -i 3 or more",
        Some("bonnie++") => "run bonnie++ with -x 3 or more",
        Some(_) => "put three or more runs in each file",
    }
}

/// Phases that both sides ran, but never with the same plan.
fn unlike_plans(matches: &[Match]) -> Vec<String> {
    let added = matches.iter().filter(|found| found.old_runs().is_empty()).map(Match::any);
    let added: HashMap<_, _> = added.rev().map(|new| (new.title(), new)).collect();
    let missing = matches.iter().filter(|found| found.new_runs().is_empty()).map(Match::any);
    missing.filter_map(|old| unlike_params(old, added.get(&old.title())?)).collect()
}

fn unlike_params(old: &Measurement, new: &Measurement) -> Option<String> {
    let names: BTreeSet<_> = old.params.keys().chain(new.params.keys()).collect();
    let unlike = names.into_iter().filter(|name| old.params.get(*name) != new.params.get(*name));
    let value = |side: &Measurement, name| side.params.get(name).map_or("unset".into(), param_text);
    let words: Vec<_> = unlike
        .map(|name| format!("{name} {} against {}", value(old, name), value(new, name)))
        .collect();
    (!words.is_empty()).then(|| format!("{} ({})", old.title(), words.join(", ")))
}

/// A warning that names the first few items; `None` if there are none.
pub fn listing(id: &str, lead: &str, items: Vec<String>, shown: usize) -> Option<Warning> {
    let mut items = unique(items);
    if items.len() > shown {
        let rest = items.split_off(shown).len();
        items.push(format!("and {rest} more"));
    }
    let message = format!("{lead}: {}.", items.join("; "));
    (!items.is_empty()).then(|| Warning { id: id.into(), message })
}
