//! A command, or the check-up, on each filesystem of a lab.

pub mod try_options;
mod turns;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::host::{lab_link, machine, mounts};
use crate::lab::disk::{Disk, Images, Recipe};
use crate::lab::like::Export;
use crate::lab::memory::{self, Memory};
use crate::lab::over::{Behaviour, Over};
use crate::lab::{Delays, Mounted, Site, Volume};
use crate::results::{ByteString, Document, Status, Target};
use crate::sys::{child, signals};
use turns::Sides;

pub struct Plan {
    pub ground: Ground,
    pub delays: Delays,
    pub work: Work,
    /// Where filesystems or variants take turns, how many each has.
    pub rounds: u64,
    /// Told at once why the lab waits, or has refused a request.
    pub warn: fn(&str),
}

/// What the lab is made of.
pub enum Ground {
    Fresh { filesystems: Vec<Filesystem>, size: Option<u64>, images: PathBuf },
    Over { directory: PathBuf, behaviour: Behaviour },
    Like { directory: PathBuf, variants: Vec<String> },
}

#[derive(Clone)]
pub struct Filesystem {
    pub name: String,
    pub mkfs_options: String,
    pub mount_options: String,
    pub variants: Vec<String>,
}

pub enum Work {
    /// The user's command, in which `{}` stands for the path.
    Command(Vec<OsString>),
    /// One of our own commands, such as `check`: its words come before the path.
    Measure { words: Vec<OsString>, flags: Vec<OsString> },
}

pub struct Outcome {
    pub document: Document,
    /// That of the first command that failed or whose processes were cut short, or 0.
    pub command_status: u8,
}

/// Runs the plan, and tells `say` what a watcher should know. This process stays in the lab's
/// namespace, and must have only one thread when it comes here.
pub fn run(plan: &Plan, say: &dyn Fn(&str)) -> Result<Outcome> {
    // While Ctrl-C still ends a wait for the user's mount.
    let export = match &plan.ground {
        Ground::Like { directory, .. } => Some(Export::of(directory)?),
        _ => None,
    };
    signals::catch()?;
    let started = Instant::now();
    let mut outcome = Outcome { document: machine::begin_document("lab"), command_status: 0 };
    if plan.takes_turns() {
        let sides = Sides::make(plan, export, &mut outcome.document)?;
        sides.take_turns(&Site::enter()?, plan, &mut outcome, say)?;
    } else {
        visit_each(plan, &mut outcome, say)?;
    }
    let document = &mut outcome.document;
    if let Some(cause) = signals::cause_of_stop() {
        document.end_early(Status::Partial, cause);
    }
    if document.status == Status::Partial && document.measurements.is_empty() {
        document.status = Status::Failed;
    }
    document.run.seconds = Some(started.elapsed().as_secs_f64());
    Ok(outcome)
}

impl Plan {
    /// Whether there are figures to compare. A command that runs once on each is not timed.
    pub fn takes_turns(&self) -> bool {
        let has_several =
            matches!(&self.ground, Ground::Fresh { filesystems, .. } if filesystems.len() > 1);
        let is_timed = matches!(self.work, Work::Measure { .. }) || self.rounds > 1;
        self.has_variants() || (has_several && is_timed)
    }

    fn has_variants(&self) -> bool {
        match &self.ground {
            Ground::Fresh { filesystems, .. } => {
                filesystems.iter().any(|it| !it.variants.is_empty())
            }
            Ground::Over { .. } => false,
            Ground::Like { .. } => true,
        }
    }
}

fn visit_each(plan: &Plan, outcome: &mut Outcome, say: &dyn Fn(&str)) -> Result<()> {
    // All are made first, so that a mistake in the last shows before anything has run.
    let volumes: Vec<Box<dyn Volume>> = match &plan.ground {
        Ground::Over { directory, behaviour } => {
            vec![Box::new(Over::open(directory, *behaviour, plan.delays, plan.warn)?)]
        }
        Ground::Fresh { filesystems, .. } => {
            fresh_volumes(plan, filesystems, &mut outcome.document)?
        }
        Ground::Like { .. } => Vec::new(),
    };
    let site = Site::enter()?;
    let count = volumes.len();
    let results = (count > 1).then(|| site.make_results_directory()).transpose()?;
    for (index, volume) in
        volumes.into_iter().enumerate().take_while(|_| signals::received().is_none())
    {
        if count > 1 {
            say(&format!("lab {} of {count}: {}", index + 1, volume.label()));
        }
        visit(&site, volume, plan, results.as_deref(), outcome, say)?;
    }
    Ok(())
}

fn fresh_volumes(
    plan: &Plan,
    filesystems: &[Filesystem],
    document: &mut Document,
) -> Result<Vec<Box<dyn Volume>>> {
    let Ground::Fresh { size, ref images, .. } = plan.ground else { return Ok(Vec::new()) };
    let is_slow = plan.delays != Delays::default();
    let mut volumes: Vec<Box<dyn Volume>> = Vec::new();
    for Filesystem { name, mkfs_options, mount_options, .. } in filesystems {
        if name == memory::TYPE {
            volumes.push(Box::new(Memory::new(size, mount_options)?));
            if is_slow {
                document
                    .warn("lab-tmpfs-not-slowed", "tmpfs has no disk, so it runs with no delay");
            }
            continue;
        }
        let (recipe, room) =
            (Recipe::new(name, mkfs_options, mount_options)?, Images::new(images, size)?);
        if room.in_memory && !is_slow {
            let place = ByteString::from(images);
            let message = format!(
                "{place} is in memory, so even cold reads reach no disk; name a directory on one with --images"
            );
            document.warn("lab-image-in-memory", message);
        }
        volumes.push(Box::new(Disk::make(recipe, &room, plan.delays)?));
    }
    Ok(volumes)
}

fn visit(
    site: &Site,
    mut volume: Box<dyn Volume>,
    plan: &Plan,
    results: Option<&Path>,
    outcome: &mut Outcome,
    say: &dyn Fn(&str),
) -> Result<()> {
    let label = volume.label().to_owned();
    let mut mounted = Mounted::named(site, &mut *volume, &label)?;
    match &plan.work {
        Work::Command(words) => {
            outcome.document.targets.push(describe(&mounted, &label));
            run_command(&mut mounted, words, &label, results.map(|it| it.join(&label)), outcome)?;
        }
        Work::Measure { words, flags } => {
            let mut measured = measure(site, &mut mounted, words, flags, &outcome.document)?;
            // What is left on a throwaway filesystem goes with it, but under --over it stays.
            measured.run.left_behind.retain(|_| label == Over::LABEL);
            outcome.document.absorb(measured, &label);
        }
    }
    wind_up(mounted, &label, plan, outcome, say);
    Ok(())
}

/// Gives the command's status.
fn run_command(
    mounted: &mut Mounted,
    words: &[OsString],
    label: &str,
    results: Option<PathBuf>,
    outcome: &mut Outcome,
) -> Result<u8> {
    let words: Vec<_> = words.iter().map(|word| substitute(word, mounted.path())).collect();
    let mut command = child::command(&words);
    command.envs(results.map(|it| (lab_link::RESULTS_VARIABLE, it)));
    let status = child::exit_code(mounted.run(&mut command)?);
    if status != 0 && outcome.command_status == 0 {
        outcome.command_status = status;
        let cause = format!("the command ended with status {status} on {label}");
        outcome.document.end_early(Status::Failed, cause);
    }
    Ok(status)
}

/// Waits for what the command left running, and unmounts.
fn wind_up(
    mut mounted: Mounted,
    label: &str,
    plan: &Plan,
    outcome: &mut Outcome,
    say: &dyn Fn(&str),
) {
    let have_finished = mounted.wait_for_users(plan.warn);
    let ended = mounted.tear_down();
    if (!have_finished || ended > 0) && outcome.command_status == 0 {
        let signal = signals::received();
        outcome.command_status = signal.map_or(child::OWN_FAILURE, |signal| 128 + signal as u8);
        let cause = format!("processes that the command left on {label} were cut short");
        outcome.document.end_early(Status::Partial, cause);
    }
    match ended {
        0 => {}
        1 => say("ended 1 process that the command left in the lab"),
        ended => say(&format!("ended {ended} processes that the command left in the lab")),
    }
}

/// From the mount table alone: a request from this process to its own server could hang it.
fn describe(mounted: &Mounted, label: &str) -> Target {
    let (path, point) = (mounted.path(), mounted.point());
    let mut target = Target { path: path.into(), label: Some(label.into()), ..Target::default() };
    if let Some(mount) = mounts::table().into_iter().flatten().find(|mount| mount.point == point) {
        (target.fs_type, target.mount_options) = (mount.fs_type, mount.options);
    }
    target
}

fn substitute(word: &OsString, path: &Path) -> OsString {
    let (mut rest, mut replaced) = (word.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"{}") {
        replaced.extend([&rest[..at], path.as_os_str().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&replaced, rest].concat())
}

/// In a process of its own, since going cold unmounts what it works on.
fn measure(
    site: &Site,
    mounted: &mut Mounted,
    words: &[OsString],
    flags: &[OsString],
    so_far: &Document,
) -> Result<Document> {
    let saved = site.directory().join("result.json");
    _ = std::fs::remove_file(&saved);
    let mut command = child::ourselves();
    command.args(words).arg(mounted.path());
    command.args(flags).arg("--json").arg(&saved).stdout(Stdio::null());
    if let Some(seed) = so_far.run.seed.as_ref().filter(|_| !flags.contains(&"--seed".into())) {
        command.args(["--seed", seed]);
    }
    let status = child::exit_code(mounted.run(&mut command)?);
    let failure =
        || format!("the run on {} ended with status {status} and no result", mounted.label());
    serde_json::from_slice(&std::fs::read(&saved).ok().with_context(failure)?).with_context(failure)
}
