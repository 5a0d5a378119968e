//! Runs mount options as a remedy, from a job that is not itself a lab.
//!
//! The lab is a process of its own, since it leaves our mount namespace for good.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};

use crate::host::{machine, mounts};
use crate::lab::memory;
use crate::results::names::{data, dirops, long_listing, meta, order, paths, writes};
use crate::results::{
    Change, ComparedRate, Document, Finding, OptionsToTry, Proof, ProofSide, Status, Variant,
    refuse,
};
use crate::sys::child::{self, Supervised};
use crate::sys::signals;

/// Short forms of the experiments, with one measurement for each phase.
const EXPERIMENTS: [(&str, &str); 7] = [
    (paths::NAME, "--depth 4 --duration 1s"),
    (data::NAME, "--size 16m --phases write,read --duration 2s"),
    (writes::NAME, "--block-size 4k --duration 1s"),
    (meta::NAME, "--files 100 --duration 1s"),
    (order::NAME, "--files 200 --duration 1s"),
    (dirops::NAME, "--layout shared --workers 16 --duration 500ms"),
    (long_listing::NAME, "--files 30 --duration 1s"),
];
/// Where none of those will do, each mount gets a check-up.
const CHECK_UP_BUDGET: &str = "--budget=15s";

/// Refuses what would fail only after the check-up.
pub fn require_root() -> Result<()> {
    if !machine::is_root() {
        refuse!("--try-mount-options mounts the export again, which needs root; use sudo");
    }
    Ok(())
}

/// Gives a proof to each finding whose remedy is a mount option, or says why it has none.
pub fn prove(document: &mut Document, say: &dyn Fn(&str)) {
    let mut findings = std::mem::take(&mut document.findings);
    if findings.iter().all(|finding| finding.options_to_try.is_none()) {
        document.skip("other mount options", "no finding calls for any", None);
    }
    for finding in &mut findings {
        let Some(wanted) = finding.options_to_try.clone() else { continue };
        let tried = if document.status != Status::Complete || signals::received().is_some() {
            Err(anyhow::anyhow!("the run ended early"))
        } else {
            say(&format!("trying {} on a private mount", wanted.mount_options));
            try_for(finding, &wanted, document)
        };
        if let Err(reason) = tried {
            let what = format!("mounting with {}", wanted.mount_options);
            document.skip(&what, &format!("{reason:#}"), finding.target.as_ref());
        }
    }
    document.findings = findings;
    if let Some(cause) = signals::cause_of_stop() {
        document.end_early(Status::Partial, cause);
    }
}

fn try_for(finding: &mut Finding, wanted: &OptionsToTry, document: &mut Document) -> Result<()> {
    let OptionsToTry { mount_options, workload, phase } = wanted;
    let directory = finding.target.as_ref().context("the finding names no directory")?;
    let only_reads = document.run.limits.is_some_and(|limits| limits.held_files == 0);
    let work: Vec<OsString> = match EXPERIMENTS.iter().find(|(name, _)| name == workload) {
        _ if only_reads => vec!["--read-only".into(), CHECK_UP_BUDGET.into()],
        Some((_, flags)) => vec![format!("--bench={workload} {flags}").into()],
        None => vec![CHECK_UP_BUDGET.into()],
    };
    let lab = under_variant(directory.as_path(), mount_options, &work)?;
    document.run.seconds = document.run.seconds.map(|it| it + lab.run.seconds.unwrap_or(0.0));
    document.run.written_bytes =
        document.run.written_bytes.map(|it| it + lab.run.written_bytes.unwrap_or(0));
    let litter = lab.run.left_behind.iter().filter_map(|path| path.as_path().file_name());
    document.run.left_behind.extend(litter.map(|name| directory.as_path().join(name).into()));
    let variant = lab.variants.into_iter().next().context("the lab tried nothing")?;
    let proof = proof(&variant, workload, phase).map_err(|error| {
        match (&variant.not_measured, lab.error) {
            (None, Some(cause)) => anyhow::anyhow!(cause),
            _ => error,
        }
    });
    document.variants.push(variant);
    finding.proof = Some(proof?);
    let cautions = lab.warnings.into_iter().filter(|it| it.id.starts_with("variant-"));
    cautions.for_each(|it| document.warn(&it.id, it.message));
    Ok(())
}

/// Mounts the export under `directory` as it is and with `options`, and compares the two. `work`
/// is the lab's further flags, such as `--` and a command, which then sees each at `directory`.
pub fn under_variant(directory: &Path, options: &str, work: &[OsString]) -> Result<Document> {
    let (saved, mut said) = (tempfile::NamedTempFile::new()?, tempfile::tempfile()?);
    let mut command = child::ourselves();
    command.args(["lab", "--quiet", "--variant", options]);
    // A tmpfs cannot be mounted twice, but for our own experiments one is as good as another.
    if !work.contains(&"--".into()) && mounts::describe(directory)?.fs_type == memory::TYPE {
        command.args(["--fs", memory::TYPE]);
    } else {
        command.arg("--like").arg(directory);
    }
    command
        .arg("--json")
        .arg(saved.path())
        .args(work)
        .stdout(Stdio::null())
        .stderr(said.try_clone()?);
    Supervised::spawn(child::dies_with_us(&mut command))?.wait()?;
    let Some(result) = std::fs::read(&saved).ok().filter(|it| !it.is_empty()) else {
        std::io::Seek::rewind(&mut said)?;
        let said = std::io::read_to_string(said).unwrap_or_default();
        bail!("{}", said.lines().last().unwrap_or("the lab ended").trim_start_matches("fswhy: "));
    };
    Ok(serde_json::from_slice(&result)?)
}

/// What `variant` gained in `phase`. A gain that may be noise is no proof.
pub fn proof(variant: &Variant, workload: &str, phase: &str) -> Result<Proof> {
    if let Some(reason) = &variant.not_measured {
        bail!("{reason}");
    }
    let mut differences = variant.comparison.iter().flat_map(|it| &it.differences);
    let found = differences.rfind(|it| it.workload == workload && it.phase == phase);
    let found = found.context("it was not measured on both mounts")?;
    let side = |rate: Option<ComparedRate>| {
        let per_second = rate.context("a side did no work")?.ops_per_second;
        anyhow::Ok(ProofSide { measurement: found.id.clone(), per_second })
    };
    let (before, after) = (side(found.old)?, side(found.new)?);
    let speedup = after.per_second / before.per_second;
    if found.verdict != Change::Faster && speedup >= 1.1 {
        bail!("it ran, but its repeats differ too much to show a gain");
    }
    Ok(Proof { remedy: format!("mounting with {}", variant.label), before, after, speedup })
}
