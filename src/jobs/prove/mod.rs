//! `fswhy profile --prove`: the command under each remedy, in turns with the plain command.

mod caches;

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::lab::try_options;
use crate::diagnose::profile::{How, Remedy, remedies};
use crate::results::names::{params, prove};
use crate::results::{
    ByteString, CallClass, Document, Measurement, Profile, Proof, ProofSide, Sample, Status,
    TriedRemedy, refuse, units,
};
use crate::sys::child::{self, Supervised};
use crate::sys::signals;
use caches::Caches;

/// A plain run that takes less than this share of the profiled one did not do the same work.
const LEAST_SHARE_REPEATED: f64 = 0.25;

pub struct Plan {
    pub command: Vec<OsString>,
    /// A shell line that puts the files back as the command expects them.
    pub prepare: Option<OsString>,
    pub rounds: u64,
    pub input: Input,
}

/// Standard input, if it is a file, and where in it each run begins.
pub struct Input(Option<(File, u64)>);

impl Input {
    pub fn take() -> Result<Self> {
        let mut input = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        if input.metadata()?.is_file() {
            let start = input.stream_position()?;
            return Ok(Self(Some((input, start))));
        }
        // Whatever feeds a pipe may only just have started.
        let mut ready = [rustix::event::PollFd::new(&input, rustix::event::PollFlags::IN)];
        let moment = rustix::event::Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
        _ = rustix::event::poll(&mut ready, Some(&moment));
        if rustix::io::ioctl_fionread(&input).is_ok_and(|bytes| bytes > 0) {
            refuse!("--prove cannot give piped input to each run; save it, and use `< FILE`");
        }
        Ok(Self(None))
    }

    pub fn rewound(&self) -> Result<Stdio> {
        let Some((file, start)) = &self.0 else { return Ok(Stdio::null()) };
        let mut file = file.try_clone()?;
        file.seek(SeekFrom::Start(*start))?;
        Ok(file.into())
    }
}

/// The plain command, or the command under one remedy.
struct Side {
    how: Option<How>,
    tried: TriedRemedy,
    times: Measurement,
}

impl Plan {
    pub fn run_prepare(&self) -> Result<()> {
        let Some(script) = &self.prepare else { return Ok(()) };
        let status = Supervised::spawn(&mut child::script(script))?.wait()?;
        ensure!(status.success(), "the --prepare command failed ({status})");
        Ok(())
    }

    /// Adds to `document`, which holds the command's profile, what each remedy gained.
    pub fn prove(&self, document: &mut Document, say: &dyn Fn(&str)) {
        if let Err(error) = self.try_remedies(document, say) {
            document.end_early(Status::Partial, format!("{error:#}"));
        }
    }

    fn try_remedies(&self, document: &mut Document, say: &dyn Fn(&str)) -> Result<()> {
        let profile = document.profiles.first().context("there is no profile")?.clone();
        let (remedies, status) = (remedies(document), profile.exit_code.unwrap_or(0));
        let caches = Caches::of(&profile).filter(|_| !remedies.is_empty() && status < 128);
        let Some(mut caches) = caches else {
            let reason = match status {
                ..128 => "no finding has a remedy that leaves the program as it is",
                _ => "a signal ended the command",
            };
            document.skip("remedies", reason, None);
            return Ok(());
        };
        let needs_a_mount = |it: &Remedy| matches!(it.how, How::MountOptions { .. });
        let (mounted, in_place): (Vec<_>, Vec<_>) = remedies.into_iter().partition(needs_a_mount);
        if !in_place.is_empty() {
            let sides = [None].into_iter().chain(in_place.into_iter().map(Some));
            let mut sides: Vec<_> = sides.map(|remedy| Side::new(remedy, &caches)).collect();
            self.take_turns(&mut sides, &mut caches, &profile, say)?;
            record(document, sides);
        }
        for remedy in mounted.into_iter().take_while(|_| signals::received().is_none()) {
            say(&format!("{} rounds on private mounts: {}", self.rounds, remedy.description));
            let mut sides = [None, Some(remedy)].map(|remedy| Side::new(remedy, &caches));
            if let Err(error) = self.time_on_new_mounts(&mut sides) {
                sides[1].tried.failure = Some(format!("{error:#}"));
            }
            record(document, sides.into());
        }
        Ok(())
    }

    /// The plain side gets a new mount too, so that both start cold.
    fn time_on_new_mounts(&self, sides: &mut [Side; 2]) -> Result<()> {
        let Some(How::MountOptions { mount_point, options }) = sides[1].how.clone() else {
            return Ok(());
        };
        let has_braces = self.command.iter().any(|it| it.to_string_lossy().contains("{}"));
        ensure!(
            self.prepare.is_none() && self.input.0.is_none() && !has_braces,
            "a private mount cannot be given --prepare, input, or a command with {{}} in it"
        );
        let flags = ["--repeat".into(), self.rounds.to_string().into(), "--".into()];
        let work = [&flags[..], &self.command].concat();
        let lab = try_options::under_variant(mount_point.as_path(), &options, &work)?;
        let failure = lab.variants.into_iter().find_map(|it| it.not_measured).or(lab.error);
        failure.map_or(Ok(()), |cause| Err(anyhow::anyhow!(cause)))?;
        let plain = params! { REMEDY => format!("{}, on a new mount", TriedRemedy::NONE) };
        sides[0].times = Measurement::of(prove::COMMAND, plain, sides[0].times.target.clone());
        for (side, target) in sides.iter_mut().zip(&lab.targets) {
            let runs = lab.measurements.iter().filter(|it| it.target.label == target.label);
            runs.flat_map(|it| &it.samples).for_each(|run| side.times.add(run.clone()));
        }
        Ok(())
    }

    /// The first of `sides` is the plain command.
    fn take_turns(
        &self,
        sides: &mut [Side],
        caches: &mut Caches,
        profile: &Profile,
        say: &dyn Fn(&str),
    ) -> Result<()> {
        if !caches.known_wait().is_zero() {
            let wait = units::seconds(caches.known_wait().as_secs_f64());
            say(&format!("each run first waits {wait} for this mount's cache to expire"));
        }
        for round in 0..self.rounds as usize {
            // Each round starts with another, so that none gains from its place.
            for index in
                (0..sides.len()).map(|turn| (turn + round) % sides.len()).collect::<Vec<_>>()
            {
                let side = &mut sides[index];
                if side.tried.failure.is_some() {
                    continue;
                }
                say(&format!("round {} of {}: {}", round + 1, self.rounds, side.name()));
                self.run_prepare()?;
                let timed = self.time(side, caches, profile.exit_code.unwrap_or(0));
                if let Some(cause) = signals::cause_of_stop() {
                    anyhow::bail!(cause);
                }
                match timed {
                    Ok(sample) => side.times.add(sample),
                    Err(error) if index > 0 => side.tried.failure = Some(format!("{error:#}")),
                    Err(error) => return Err(not_repeatable(error)),
                }
            }
            let filesystem = profile.total(CallClass::Filesystem).seconds;
            let first = filesystem.min(profile.wall_seconds.unwrap_or(0.0));
            if sides[0].times.seconds < LEAST_SHARE_REPEATED * first {
                let (again, first) =
                    (units::seconds(sides[0].times.seconds), units::seconds(first));
                let cause = anyhow::anyhow!("it took {again}, and at first {first}");
                return Err(not_repeatable(cause));
            }
        }
        Ok(())
    }

    fn time(&self, side: &Side, caches: &mut Caches, expected: u8) -> Result<Sample> {
        let mut command = side.command(&self.command)?;
        command.stdin(self.input.rewound()?).stdout(Stdio::null()).stderr(Stdio::null());
        let mut sample = Sample { ops: 1, ..Sample::default() };
        sample.cache.method = Some(caches.empty().into());
        ensure!(signals::received().is_none());
        let began = Instant::now();
        let status = child::exit_code(Supervised::spawn(&mut command)?.wait()?);
        sample.seconds = began.elapsed().as_secs_f64();
        ensure!(status == expected, "it ended with status {status}, and at first with {expected}");
        Ok(sample)
    }
}

fn not_repeatable(cause: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "the command did not do the same again ({cause:#}), so nothing is proven; give --prepare \
         a command that puts its files back, or empties the caches"
    )
}

impl Side {
    fn new(remedy: Option<Remedy>, caches: &Caches) -> Self {
        let mut tried = TriedRemedy { description: TriedRemedy::NONE.into(), ..Default::default() };
        let how = remedy.map(|Remedy { finding, description, risk, how }| {
            tried = TriedRemedy { finding, description, risk, ..TriedRemedy::default() };
            how
        });
        match &how {
            Some(How::Boost { directory, flags }) => {
                let words = ["fswhy", "boost"].iter().chain(flags).map(ByteString::from);
                tried.prefix = words.chain([directory.clone(), "--".into()]).collect();
            }
            Some(How::Environment(variables)) => {
                let set = variables.iter().map(after_the_users_own).map(ByteString::from);
                tried.prefix = ["env".into()].into_iter().chain(set).collect();
            }
            Some(How::MountOptions { options, .. }) => tried.mount_options = Some(options.clone()),
            None => {}
        }
        let params = params! { REMEDY => tried.description };
        Self { how, tried, times: Measurement::of(prove::COMMAND, params, caches.target.clone()) }
    }

    fn name(&self) -> &str {
        if self.how.is_none() { "the plain command" } else { &self.tried.description }
    }

    /// Exactly the line that the user will paste, so that its own cost is in the time.
    fn command(&self, words: &[OsString]) -> Result<Command> {
        let prefix = self.tried.prefix.iter().map(|word| word.as_path().as_os_str().to_owned());
        let line: Vec<_> = prefix.chain(words.iter().cloned()).collect();
        Ok(match self.how {
            Some(How::Boost { .. }) => {
                let mut boost = child::ourselves();
                boost.args(&line[1..]);
                boost
            }
            _ => child::command(&line),
        })
    }
}

/// An assignment for `env`. Git's settings are numbered, and the user may have some already.
fn after_the_users_own((name, value): &(String, String)) -> String {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    let theirs: u32 = std::env::var(COUNT).ok().and_then(|it| it.parse().ok()).unwrap_or(0);
    let shifted = |number: &str| Some(number.parse::<u32>().ok()?.saturating_add(theirs));
    let numbered = name.rsplit_once('_').filter(|_| name.starts_with("GIT_CONFIG_"));
    match (numbered.and_then(|(stem, number)| Some((stem, shifted(number)?))), shifted(value)) {
        (Some((stem, number)), _) => format!("{stem}_{number}={value}"),
        (None, Some(count)) if name == COUNT => format!("{name}={count}"),
        _ => format!("{name}={value}"),
    }
}

fn record(document: &mut Document, mut sides: Vec<Side>) {
    let plain = sides.remove(0).times;
    let is_known = document.measurements.iter().any(|it| it.id == plain.id);
    document.measurements.extend((!is_known && plain.ops > 0).then(|| plain.clone()));
    for Side { tried, times, .. } in sides.iter_mut().filter(|it| it.tried.failure.is_none()) {
        tried.speedup = Some(plain.seconds / times.seconds);
        if let Some((without, with)) = plain.spread.zip(times.spread) {
            tried.least_speedup = Some(with.min_ops_per_second / without.max_ops_per_second);
            tried.most_speedup = Some(with.max_ops_per_second / without.min_ops_per_second);
        }
        document.measurements.push(times.clone());
    }
    let of =
        |it: &Measurement| ProofSide { measurement: it.id.clone(), per_second: it.ops_per_second };
    for finding in &mut document.findings {
        let own = sides.iter().map(|side| &side.tried).filter(|it| it.finding == finding.id);
        let so_far = finding.proof.as_ref().map(|proof| proof.speedup);
        let Some(best) = TriedRemedy::best(own).filter(|it| it.speedup > so_far) else { continue };
        finding.proof = sides.iter().find(|side| side.tried == *best).map(|side| Proof {
            remedy: side.tried.description.clone(),
            before: of(&plain),
            after: of(&side.times),
            speedup: plain.seconds / side.times.seconds,
        });
    }
    document.remedies.extend(sides.into_iter().map(|side| side.tried));
}
