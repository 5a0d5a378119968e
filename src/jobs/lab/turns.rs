//! Filesystems side by side, and variants of mount options against the same one without them.
//!
//! They take turns, one mounted at a time, so each turn starts with an empty cache.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::{Ground, Outcome, Plan, Work, describe, fresh_volumes, measure, run_command, wind_up};
use crate::compare::compare_paired;
use crate::diagnose::diagnose;
use crate::host::mounts;
use crate::lab::like::{Export, Like};
use crate::lab::variant::{Change, Dialect, Settings};
use crate::lab::{Mounted, Site, Volume};
use crate::results::names::lab;
use crate::results::{
    ByteString, Document, Measurement, Params, Sample, Status, Variant, refuse, units,
};
use crate::sys::signals;

/// A filesystem with one set of options.
struct Side {
    label: String,
    /// Its mount point's name. A label need not be safe in a shell.
    name: String,
    volume: Box<dyn Volume>,
    /// A baseline has none. Its variants follow it.
    change: Option<Change>,
    /// What its turns have measured.
    document: Document,
}

pub struct Sides {
    sides: Vec<Side>,
    export: Option<Arc<Export>>,
}

impl Sides {
    /// Call it before entering the lab's namespace.
    pub fn make(plan: &Plan, export: Option<Export>, document: &mut Document) -> Result<Self> {
        let mut made = Self { sides: Vec::new(), export: export.map(Arc::new) };
        if let (Ground::Like { variants, .. }, Some(export)) = (&plan.ground, made.export.clone()) {
            for change in changes(export.dialect, variants)? {
                let volume = Box::new(Like::new(&export, change.as_ref())?);
                made.add(
                    change.as_ref().map_or("current".into(), Change::to_string),
                    volume,
                    change,
                );
            }
        }
        if let Ground::Fresh { filesystems, .. } = &plan.ground {
            for filesystem in filesystems {
                let (name, base) = (&filesystem.name, &filesystem.mount_options);
                for change in changes(Dialect::Fresh, &filesystem.variants)? {
                    let (mut own, mut label) = (filesystem.clone(), name.clone());
                    if let Some(change) = &change {
                        let changed = Settings::parse(Dialect::Fresh, base).changed(change);
                        (own.mount_options, label) =
                            (changed.to_string(), format!("{name}:{change}"));
                    }
                    made.add(label, fresh_volumes(plan, &[own], document)?.remove(0), change);
                }
            }
        }
        Ok(made)
    }

    fn add(&mut self, label: String, volume: Box<dyn Volume>, change: Option<Change>) {
        let name = match change {
            Some(_) => format!("{}-{}", volume.label(), self.sides.len()),
            None => volume.label().into(),
        };
        self.sides.push(Side { label, name, volume, change, document: Document::default() });
    }

    pub fn take_turns(
        mut self,
        site: &Site,
        plan: &Plan,
        outcome: &mut Outcome,
        say: &dyn Fn(&str),
    ) -> Result<()> {
        let covered = self.directory_to_cover(site, &plan.work)?;
        if plan.has_variants() {
            self.keep_those_in_effect(site, &mut outcome.document)?;
        }
        let results = site.make_results_directory()?;
        let count = self.sides.len();
        let forth_and_back = (0..count).chain((0..count).rev()).cycle();
        for (turn, index) in forth_and_back.take(count * plan.rounds as usize).enumerate() {
            let side = &mut self.sides[index];
            if signals::received().is_some() || side.document.status != Status::Complete {
                continue;
            }
            say(&format!("round {} of {}: {}", turn / count + 1, plan.rounds, side.label));
            let mut mounted = match Mounted::named(site, &mut *side.volume, &side.name) {
                Ok(mounted) => mounted.for_one_turn(),
                // The others' figures are still worth having.
                Err(error) => {
                    side.document.end_early(Status::Failed, format!("{error:#}"));
                    continue;
                }
            };
            let measured = match &plan.work {
                Work::Command(words) => {
                    covered.as_ref().map(|directory| mounted.cover(directory)).transpose()?;
                    let results = results.join(&side.name);
                    time(&mut mounted, words, &side.label, results, outcome)?
                }
                Work::Measure { words, flags } => {
                    let measured = measure(site, &mut mounted, words, flags, &outcome.document);
                    measured.unwrap_or_else(|error| failed(format!("{error:#}")))
                }
            };
            outcome.document.run.seed =
                outcome.document.run.seed.take().or(measured.run.seed.clone());
            add_turn(&mut side.document, measured);
            wind_up(mounted, &side.label, plan, outcome, say);
            // At once, since there is room for only one full image.
            if signals::received().is_none()
                && let Err(error) = side.volume.renew()
            {
                side.document.end_early(Status::Partial, format!("{error:#}"));
            }
        }
        outcome.document.run.rounds = Some(plan.rounds);
        self.conclude(&plan.work, &mut outcome.document);
        Ok(())
    }

    /// A command that is not told the lab's path gets the variant at the directory's own.
    fn directory_to_cover(&self, site: &Site, work: &Work) -> Result<Option<PathBuf>> {
        let (Some(export), Work::Command(words)) = (&self.export, work) else { return Ok(None) };
        if words.iter().any(|word| word.to_string_lossy().contains("{}")) {
            return Ok(None);
        }
        let directory = &export.directory;
        let mut points = mounts::table()?.into_iter().map(|mount| mount.point);
        if let Some(below) = points.find(|it| it.starts_with(directory) && it != directory) {
            let what = if below == site.directory() { "TMPDIR" } else { "another mount" };
            refuse!(
                "a variant at {} would hide {what} below it; write {{}} in the command for the \
                 variant's own path",
                ByteString::from(directory)
            );
        }
        Ok(Some(directory.clone()))
    }

    /// Mounts each once to see what the kernel made of its options, before anything is measured.
    fn keep_those_in_effect(&mut self, site: &Site, document: &mut Document) -> Result<()> {
        let dialect = self.export.as_ref().map_or(Dialect::Fresh, |export| export.dialect);
        let (mut baseline, mut baseline_label) = (Settings::parse(dialect, ""), String::new());
        for mut side in std::mem::take(&mut self.sides) {
            let shown = Mounted::named(site, &mut *side.volume, &side.name).map(|it| {
                Settings::parse(dialect, &describe(&it.for_one_turn(), "").mount_options)
            });
            let Some(change) = &side.change else {
                baseline = shown.context("the filesystem cannot be mounted as it is")?;
                baseline_label.clone_from(&side.label);
                self.warn_if_unlike(&baseline, document);
                self.sides.push(side);
                continue;
            };
            let mut variant = Variant {
                label: side.label.clone(),
                baseline: baseline_label.clone(),
                mount_options: change.to_string(),
                ..Variant::default()
            };
            let granted = shown.and_then(|shown| {
                let label = side.label.replace(
                    &variant.mount_options,
                    &change.in_effect(&shown, &baseline)?.to_string(),
                );
                if self.sides.iter().any(|earlier| earlier.label == label) {
                    bail!("it comes to {label}, which is measured already");
                }
                Ok((label, shown))
            });
            match granted {
                Ok((label, shown)) => {
                    variant.trade_offs = shown.trade_offs(&baseline);
                    variant.label.clone_from(&label);
                    warn_about(&variant, &side.label, document);
                    self.sides.push(Side { label, ..side });
                }
                Err(reason) => variant.not_measured = Some(format!("{reason:#}")),
            }
            document.variants.push(variant);
        }
        if self.sides.iter().all(|side| side.change.is_none()) {
            let reason =
                |it: &Variant| Some(format!("{}: {}", it.label, it.not_measured.as_ref()?));
            let reasons: Vec<_> = document.variants.iter().filter_map(reason).collect();
            document
                .end_early(Status::Failed, format!("nothing to compare; {}", reasons.join("; ")));
            self.sides.clear();
        }
        Ok(())
    }

    fn warn_if_unlike(&self, baseline: &Settings, document: &mut Document) {
        let Some(own) = self.export.as_ref().map(|export| &export.settings) else { return };
        if !own.is_like(baseline) {
            let message = format!(
                "Mounted again as it is, the export has [{}] where your mount has [{}].",
                baseline.beyond(own),
                own.beyond(baseline)
            );
            document.warn("lab-baseline-differs", message);
        }
    }

    fn conclude(self, work: &Work, document: &mut Document) {
        let finished = |label: &str| {
            let side = self.sides.iter().find(|side| side.label == label)?;
            let is_whole = side.document.status == Status::Complete && side.document.has_figures();
            is_whole.then_some(&side.document.measurements)
        };
        for variant in document.variants.iter_mut().filter(|it| it.not_measured.is_none()) {
            let sides = finished(&variant.baseline).zip(finished(&variant.label));
            variant.comparison = sides.map(|(old, new)| {
                let names = [&variant.baseline, &variant.label].map(|it| it.clone().into());
                // A lab is no gate, so nothing counts as a regression.
                let mut comparison = compare_paired(names, [old, new], 0.0).0;
                comparison.differences.iter_mut().for_each(|it| it.regression = false);
                comparison
            });
        }
        for Side { label, document: mut measured, .. } in self.sides {
            if matches!(work, Work::Measure { .. }) {
                measured.derive_speedups();
                diagnose(&mut measured);
            }
            // What is left on a throwaway filesystem goes with it.
            measured.run.left_behind.retain(|_| self.export.is_some());
            document.absorb(measured, &label);
        }
    }
}

/// The baseline, then each variant.
fn changes(dialect: Dialect, variants: &[String]) -> Result<Vec<Option<Change>>> {
    let variants = variants.iter().map(|text| Change::parse(dialect, text).map(Some));
    [Ok(None)].into_iter().chain(variants).collect()
}

fn warn_about(variant: &Variant, asked: &str, document: &mut Document) {
    let label = &variant.label;
    if label != asked {
        document.warn("variant-clamped", format!("For {asked}, the server granted {label}."));
    }
    if !variant.trade_offs.is_empty() {
        let risks = variant.trade_offs.join("; ");
        let message = format!("{label} trades consistency or safety for speed: {risks}.");
        document.warn("variant-trade-off", message);
    }
}

/// The time includes a flush, or an option that only puts writes off would look like a gain.
fn time(
    mounted: &mut Mounted,
    words: &[OsString],
    label: &str,
    results: PathBuf,
    outcome: &mut Outcome,
) -> Result<Document> {
    let (target, began) = (describe(mounted, label), Instant::now());
    let status = run_command(mounted, words, label, Some(results), outcome)?;
    let mut timed = Document { targets: vec![target.clone()], ..Document::default() };
    let ran = began.elapsed();
    if status != 0 || signals::received().is_some() {
        timed.end_early(Status::Failed, "the command did not finish");
    } else if let Err(error) = mounted.flush() {
        let cause =
            format!("the flush failed after {}: {error:#}", units::seconds(ran.as_secs_f64()));
        timed.end_early(Status::Failed, cause);
    } else {
        let took = began.elapsed();
        let mut measurement = Measurement::of(lab::COMMAND, Params::new(), target);
        measurement.includes_flush = Some(true);
        measurement.add(Sample {
            ops: 1,
            seconds: took.as_secs_f64(),
            flush_seconds: Some((took - ran).as_secs_f64()),
            ..Sample::default()
        });
        timed.measurements.push(measurement);
    }
    Ok(timed)
}

fn failed(cause: String) -> Document {
    Document { status: Status::Failed, error: Some(cause), ..Document::default() }
}

/// Makes one document of a side's turns, as if they were the repeats of one run.
fn add_turn(all: &mut Document, turn: Document) {
    if all.targets.is_empty() {
        *all = Document { cleared: Vec::new(), ..turn };
        return;
    }
    for measurement in turn.measurements {
        match all.measurements.iter_mut().find(|known| known.id == measurement.id) {
            Some(known) => measurement.samples.into_iter().for_each(|sample| known.add(sample)),
            None => {
                let target = all.targets[0].clone();
                all.measurements.push(Measurement { target, ..measurement });
            }
        }
    }
    all.skipped.retain(|skipped| turn.skipped.contains(skipped));
    all.stalls.extend(turn.stalls);
    turn.warnings.into_iter().for_each(|warning| all.warn(&warning.id, warning.message));
    if turn.status != Status::Complete {
        all.end_early(turn.status, turn.error.unwrap_or_default());
    }
    all.run.written_bytes =
        all.run.written_bytes.map(|it| it + turn.run.written_bytes.unwrap_or(0));
    if let Some((limits, more)) = all.run.limits.as_mut().zip(turn.run.limits) {
        limits.seconds += more.seconds;
        limits.written_bytes += more.written_bytes;
    }
    all.run.left_behind.extend(turn.run.left_behind);
}
