//! A figure that was meant to come from storage and may have come from memory.

use super::{Draft, Figure, Mount, Verdict};
use crate::results::names::{data, load, readdir};
use crate::results::{Cache, Measurement, Severity, unique};

pub fn judge<'d>(mount: &Mount<'d>) -> Option<Verdict> {
    let doubtful = mount.figures().filter(|it| it.cache != Cache::Cold);
    let doubtful: Vec<_> = doubtful.filter_map(|it| Some((it, why_not_cold(it)?))).collect();
    let cached_read = doubtful
        .iter()
        .find(|(it, _)| (it.is(data::READ) || it.is(load::READ)) && it.cache == Cache::Warm);
    let (first, why) = cached_read.or(doubtful.first())?;
    let name =
        |it: &'d Measurement| if it.workload == readdir::NAME { "listing" } else { &it.phase };
    let phases = unique(doubtful.iter().map(|(it, _)| name(it.0))).join(", ");
    let draft = match cached_read {
        _ if mount.target.is_in_memory() => Draft::new(
            Severity::Note,
            "This filesystem lives in memory: no figure is cold, and nothing is durable.".into(),
        ),
        Some(_) => Draft::warning(format!(
            "Reads came from memory, so their rates are not the storage's: {why}."
        )),
        None => Draft::new(
            Severity::Note,
            format!("Not proven cold, and so not judged healthy: {phases}."),
        ),
    };
    draft.cite(*first, format!("{}: {why}", first.title())).fix(if first.is(load::READ) {
        "Add `--direct`, or use a `--size` well above the memory: a steady load comes back to \
         blocks that it has cached."
    } else {
        "Use `fswhy bench data --direct`, or empty the caches with `--before-phase CMD`; a \
         remount is the surest way."
    })
}

/// `None` for a phase that was not meant to be cold.
fn why_not_cold<'d>(figure: Figure<'d>) -> Option<&'d str> {
    let evidence = figure.0.samples.iter().map(|sample| &sample.cache);
    evidence.filter(|it| it.state != Cache::Cold).find_map(|it| it.detail.as_deref())
}
