//! Each name in a path is a request of its own.

use super::{Draft, Mount, ROUND_TRIP_SECONDS, Verdict};
use crate::results::names::{Param, paths};
use crate::results::{Filesystem, units};

const RISK: &str = "if others' changes may show a little late";

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let option = mount.uncached_names_option();
    let draft = measured(mount).or_else(|| {
        let lookup = mount.lookup()?;
        let summary = format!(
            "With `{}`, each name in a path is a round trip of {}, every time.",
            option?,
            units::seconds(lookup.round_trip())
        );
        let draft = Draft::slow_if(lookup.waits_over(ROUND_TRIP_SECONDS), summary);
        Some(draft.time("an uncached lookup", lookup))
    })?;
    match option {
        Some(_) => draft.option(option).try_options("lookupcache=all", paths::STAT_PATH),
        None => draft,
    }
    .fix(fix(mount))
}

pub fn fix(mount: &Mount) -> String {
    if let Some(option) = mount.uncached_names_option() {
        return format!(
            "Mount without `{option}`, {RISK}. With `lookupcache=pos`, their new files still show \
             at once."
        );
    }
    let remedy = match mount.kind() {
        Filesystem::Nfs => "Mount with a longer `acdirmin`",
        Filesystem::Smb => "Mount with a longer `actimeo`",
        _ => "Have the client cache names",
    };
    format!("{remedy}, {RISK}, or change to the directory and use short paths.")
}

fn measured(mount: &Mount) -> Option<Draft> {
    let relative = mount.alone(paths::STAT_AGAIN)?;
    let deep = mount.sweep(paths::STAT_PATH, Param::DEPTH).pop()?;
    // Where attributes are not cached either, that finding states the cost of depth.
    let attributes_are_cached =
        mount.uncached_attributes_option().is_none() && !mount.alone(paths::FSTAT)?.waits();
    if !attributes_are_cached || !deep.waits() || !deep.is_slower(relative, 2.0) {
        return None;
    }
    let depth = deep.count(Param::DEPTH).filter(|depth| *depth > 1)?;
    let each_name = (deep.each() - relative.each()) / (depth - 1) as f64;
    let each =
        mount.uncached_names_option().map_or("Each".into(), |it| format!("With `{it}`, each"));
    let draft = Draft::slow_if(
        each_name >= ROUND_TRIP_SECONDS,
        format!(
            "{each} name in a path is a round trip of {}: a stat takes {} by a path of {depth} \
             names, and {} from the open directory.",
            units::seconds(each_name),
            deep.time(),
            relative.time()
        ),
    )
    .time(&format!("the same stat by a path of {depth} names"), deep)
    .time("the same stat, relative to its directory", relative)
    .tried(Some((deep, relative)), |_| "stat relative to the open directory".into());
    Some(draft)
}
