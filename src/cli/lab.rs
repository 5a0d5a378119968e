//! `fswhy lab`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ArgGroup;

use super::Policy;
use super::output::{OutputFlags, Screen};
use super::status::{self, say};
use crate::host::lab_link::{self, LabLink};
use crate::jobs::lab::{self, Filesystem, Ground, Plan, Work};
use crate::lab::over::Behaviour;
use crate::lab::{Delays, Stalls, memory};
use crate::results::{Status, refuse, unique, units};
use crate::sys::{child, signals};

/// A caller can't be killed while it waits for a reply, so no reply may take very long.
const LONGEST_DELAY: Duration = Duration::from_secs(60);
const LEAST_BANDWIDTH: u64 = 4096;
/// Those compared share a check-up's usual budget among its usual repeats.
const USUAL_BUDGET: Duration = Duration::from_secs(30);
const USUAL_ROUNDS: u64 = 3;

const FRESH: &str = "Fresh filesystems (root, except tmpfs)";
const OVER: &str = "A slow view of a directory (no root)";
const VARIANTS: &str = "Mount options to try (root, except tmpfs)";
const BOTH: &str = "Slow disk or slow view";
const CHECK: &str = "The check-up, without a command";

const EXAMPLES: &str = "\
Examples:
  fswhy lab --fs ext4,xfs,btrfs,tmpfs                 the check-up, side by side
  fswhy lab --fs ext4,ext4-linear --disk-latency 5ms -- fswhy bench readdir {}
  fswhy lab --over ~/src --latency 1ms -- du -s {}    as if it were on NFS
  fswhy lab --over data --flush-latency 20ms --bandwidth 10M -- ./import {}
  fswhy lab --fs ext4 --seek-time 8ms -- fswhy bench readdir {}
  fswhy lab --over data --stall 2s --stall-every 10s -- fswhy watch {}
  fswhy lab --like /mnt/nfs --variant actimeo=60 --variant nocto -- du -s {}
  fswhy lab --variant ext4:data=journal               the check-up, with and without
  fswhy lab --fs xfs -- sh -c 'cp -r src {} && fswhy lab --remount && du -s {}'";

/// Run a command on throwaway filesystems, a slow disk, a slow server or other mount options
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
#[command(override_usage = "fswhy lab --fs <TYPES> [OPTIONS] [-- <CMD>...]
       fswhy lab --over <DIR> [OPTIONS] [-- <CMD>...]
       fswhy lab --like <DIR> --variant <OPTIONS>... [OPTIONS] [-- <CMD>...]
       fswhy lab --remount")]
#[command(group(ArgGroup::new("fresh").multiple(true).conflicts_with("view")))]
#[command(group(ArgGroup::new("view").multiple(true).requires("over")))]
pub struct Args {
    /// From a command in a lab: unmount and mount its filesystem, to make it cold
    #[arg(long, exclusive = true)]
    remount: bool,
    /// The command, with {} for the filesystem's path; without one, the check-up
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,

    /// Make each: ext4, ext4-linear, xfs, btrfs, ext2, tmpfs, or any with a mkfs
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = parse_type, group = "fresh", help_heading = FRESH)]
    fs: Vec<String>,
    /// The size of each [default: 4GiB, or half of the room there is]
    #[arg(long, value_parser = units::parse_positive_size, group = "fresh", help_heading = FRESH)]
    size: Option<u64>,
    /// As for mount -o; TYPE:OPTIONS applies to one filesystem
    #[arg(long, value_name = "OPTIONS", group = "fresh", help_heading = FRESH)]
    mount_options: Vec<String>,
    /// Words for mkfs, in one argument; TYPE:OPTIONS applies to one filesystem
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, group = "fresh", help_heading = FRESH)]
    mkfs_options: Vec<String>,
    /// Delay each read and write of the disk underneath; requests overlap
    #[arg(long, value_name = "TIME", value_parser = parse_delay, group = "fresh", help_heading = FRESH)]
    disk_latency: Option<Duration>,
    /// Make the disk a spinning one, with one head that takes this long on average
    #[arg(long, value_name = "TIME", value_parser = parse_with_unit, group = "fresh", help_heading = FRESH)]
    seek_time: Option<Duration>,
    /// Where the images take their space [default: $TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR", group = "fresh", help_heading = FRESH)]
    images: Option<PathBuf>,

    /// Show DIR through a slow server. Writes are real: they change DIR
    #[arg(long, value_name = "DIR", group = "view", help_heading = OVER)]
    over: Option<PathBuf>,
    /// Delay each request; requests overlap
    #[arg(long, value_name = "TIME", value_parser = parse_delay, group = "view", help_heading = OVER)]
    latency: Option<Duration>,
    /// How long names and attributes stay cached
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = units::parse_duration, group = "view", help_heading = OVER)]
    attr_timeout: Duration,
    /// Cache no listings, link targets or missing names
    #[arg(long, group = "view", help_heading = OVER)]
    no_listing_cache: bool,
    /// Send attributes with each listing
    #[arg(long, group = "view", help_heading = OVER)]
    readdirplus: bool,
    /// Allow one lookup at a time in each directory, as many FUSE servers do
    #[arg(long, group = "view", help_heading = OVER)]
    serial_lookups: bool,
    /// Delay requests for extended attributes and ACLs too
    #[arg(long, group = "view", help_heading = OVER)]
    xattrs: bool,

    /// Mount DIR's NFS, SMB or 9p export again, privately. Writes are real: they change DIR
    #[arg(long, value_name = "DIR", requires = "variant", conflicts_with_all = ["fresh", "view", "flush_latency", "bandwidth", "jitter", "stall", "stall_every"], help_heading = VARIANTS)]
    like: Option<PathBuf>,
    /// Compare a mount with these options to one without; TYPE:OPTIONS for a fresh filesystem
    #[arg(long, value_name = "OPTIONS", conflicts_with = "view", help_heading = VARIANTS)]
    variant: Vec<String>,
    /// Compare by one experiment of `fswhy bench`, such as 'paths --calls 100'
    #[arg(long, value_name = "WORDS", conflicts_with_all = ["command", "budget"], help_heading = VARIANTS)]
    bench: Option<String>,

    /// Delay each flush by this much more
    #[arg(long, value_name = "TIME", value_parser = parse_delay, help_heading = BOTH)]
    flush_latency: Option<Duration>,
    /// Bytes a second for reads and writes together, such as 10M
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth, help_heading = BOTH)]
    bandwidth: Option<u64>,
    /// Delay each request by a random time up to this much more
    #[arg(long, value_name = "TIME", value_parser = parse_with_unit, help_heading = BOTH)]
    jitter: Option<Duration>,
    /// Now and then, answer nothing for this long
    #[arg(long, value_name = "TIME", value_parser = parse_delay, requires = "stall_every", help_heading = BOTH)]
    stall: Option<Duration>,
    /// From the start of the lab to the first stall, and from the start of each to the next
    #[arg(long, value_name = "TIME", value_parser = units::parse_positive_duration, requires = "stall", help_heading = BOTH)]
    stall_every: Option<Duration>,

    /// The time for each filesystem
    #[arg(long, value_name = "TIME", value_parser = units::parse_positive_duration, conflicts_with = "command", help_heading = CHECK)]
    budget: Option<Duration>,
    /// How many times to run each experiment; in a comparison, the command too
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000), help_heading = CHECK)]
    repeat: Option<u64>,
    /// Only read the files that are there, and write nothing
    #[arg(long, conflicts_with_all = ["command", "bench", "fresh"], help_heading = CHECK)]
    read_only: bool,
    /// The seed of names, offsets and data
    #[arg(long, value_name = "N", conflicts_with = "command", help_heading = CHECK)]
    seed: Option<u64>,

    #[command(flatten)]
    output: OutputFlags,
}

pub fn policy(args: &Args) -> Policy {
    Policy::Wraps { starts_a_command: !args.remount }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.remount {
        return remount().map(|()| ExitCode::SUCCESS);
    }
    let (plan, outputs) = (args.plan()?, args.output.prepare()?);
    let has_command = matches!(plan.work, Work::Command(_));
    if has_command && outputs.takes_stdout() {
        refuse!("standard output belongs to the command; name a file, or put the flag after --");
    }
    let tell = |message: &str| {
        if !outputs.quiet() {
            say(message);
        }
    };
    let lab::Outcome { mut document, command_status } = lab::run(&plan, &tell)?;
    if !has_command {
        outputs.deliver(&mut document, Screen::Stdout)?;
        return Ok(status::of_document(&document));
    }
    if plan.takes_turns() {
        outputs.deliver(&mut document, Screen::Stderr)?;
        let own_failure = if document.status == Status::Complete { 0 } else { child::OWN_FAILURE };
        return Ok(ExitCode::from(match (signals::received(), command_status) {
            (Some(signal), _) => 128 + signal as u8,
            (None, 0) => own_failure,
            (None, status) => status,
        }));
    }
    document.warnings.iter().for_each(|warning| tell(&warning.message));
    // Not `deliver`, which would comment on a failure that is the command's to explain.
    outputs.stamp(&mut document);
    let was_cut_short = document.targets.len() < args.fs.len().max(1);
    outputs.publish(&mut [document], Screen::None)?;
    let signal = signals::received().filter(|_| was_cut_short);
    Ok(ExitCode::from(signal.map_or(command_status, |signal| 128 + signal as u8)))
}

fn remount() -> Result<()> {
    match LabLink::around_us() {
        Some(lab) => lab.remount().context("cannot remount")?,
        None if std::env::var_os(lab_link::PATH_VARIABLE).is_some() => {
            say("tmpfs cannot go cold, and stays as it is")
        }
        None => refuse!("there is no lab to remount; call this from the command of `fswhy lab`"),
    }
    Ok(())
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        let delays = self.delays()?;
        let behaviour = Behaviour {
            attribute_timeout: self.attr_timeout,
            cache_listings: !self.no_listing_cache,
            readdirplus: self.readdirplus,
            parallel_lookups: !self.serial_lookups,
            extended_attributes: self.xattrs,
        };
        let ground = match (self.over.clone(), self.like.clone()) {
            (Some(directory), _) => Ground::Over { directory, behaviour },
            (_, Some(_)) if self.variant.iter().any(|it| split_type(it).is_some()) => {
                refuse!("with --like, a variant is mount options alone; leave out what ends in `:`")
            }
            (_, Some(directory)) => Ground::Like { directory, variants: self.variant.clone() },
            _ => self.fresh(delays != Delays::default())?,
        };
        let (work, rounds) = self.work()?;
        Ok(Plan { ground, delays, work, rounds, warn: |message| say(message) })
    }

    fn delays(&self) -> Result<Delays> {
        let stalls =
            self.stall.zip(self.stall_every).map(|(length, period)| Stalls { length, period });
        if stalls.is_some_and(|it| it.period <= it.length) {
            refuse!("such stalls would never end; make --stall-every longer than --stall");
        }
        Ok(Delays {
            latency: self.latency.or(self.disk_latency).unwrap_or_default(),
            flush_latency: self.flush_latency.unwrap_or_default(),
            bandwidth: self.bandwidth,
            jitter: self.jitter.unwrap_or_default(),
            stalls: stalls.filter(|it| !it.length.is_zero()),
            seek_time: self.seek_time.filter(|time| !time.is_zero()),
        })
    }

    /// Also gives the rounds in which filesystems or variants take turns.
    fn work(&self) -> Result<(Work, u64)> {
        let is_comparison = !self.variant.is_empty() || self.fs.len() > 1;
        if !is_comparison && self.bench.is_some() {
            refuse!(
                "--bench compares filesystems or variants; for one, write -- fswhy bench NAME {{}}"
            );
        }
        let measure =
            |words, budget, repeat| Work::Measure { words, flags: self.flags(budget, repeat) };
        if !self.command.is_empty() {
            if self.repeat.is_some() && !is_comparison {
                refuse!(
                    "--repeat runs a command again only to compare filesystems or variants; put the flag after --"
                );
            }
            return Ok((Work::Command(self.command.clone()), self.repeat.unwrap_or(1)));
        }
        if !is_comparison {
            return Ok((measure(vec!["check".into()], self.budget, self.repeat), 1));
        }
        if let Some(bench) = &self.bench {
            let Some(words) = shlex::split(bench).filter(|words| !words.is_empty()) else {
                refuse!(
                    "--bench needs an experiment and its flags, as in --bench 'paths --calls 100'"
                )
            };
            let words = ["bench".into()].into_iter().chain(words).map(Into::into).collect();
            return Ok((measure(words, None, Some(1)), self.repeat.unwrap_or(USUAL_ROUNDS)));
        }
        let budget = self.budget.unwrap_or(USUAL_BUDGET);
        let rounds = self.repeat.unwrap_or(USUAL_ROUNDS.min(budget.as_secs().max(1)));
        if budget.as_secs() < rounds {
            refuse!(
                "a check-up needs at least 1s for each round; raise --budget or lower --repeat"
            );
        }
        Ok((measure(vec!["check".into()], Some(budget / rounds as u32), Some(1)), rounds))
    }

    fn fresh(&self, is_slow: bool) -> Result<Ground> {
        let of_variants = unique(
            self.variant.iter().filter_map(|it| Some(split_type(it)?.0)).collect::<Vec<_>>(),
        );
        let names = match &self.fs[..] {
            [] if !of_variants.is_empty() => &of_variants[..],
            [] if !self.variant.is_empty() => refuse!(
                "say what to try the options on: --like DIR for your own mount, or a fresh \
                 filesystem, as in --variant ext4:noatime"
            ),
            [] if self.disk_latency.or(self.seek_time).is_some() => &["ext4".to_owned()],
            [] => refuse!("say what to run on: --fs ext4 for a fresh filesystem, or --over DIR"),
            [only] if only == memory::TYPE && (is_slow || !self.mkfs_options.is_empty()) => {
                refuse!("tmpfs has no disk to slow down or format; try --fs ext4, or --over DIR")
            }
            names => names,
        };
        let mut filesystems: Vec<Filesystem> = Vec::new();
        for name in names {
            if filesystems.iter().any(|earlier| earlier.name == *name) {
                refuse!("--fs names {name} twice; name each filesystem once");
            }
            filesystems.push(Filesystem {
                name: name.clone(),
                mkfs_options: options_for(name, names, &self.mkfs_options)?.join(" "),
                mount_options: options_for(name, names, &self.mount_options)?.join(","),
                variants: options_for(name, names, &self.variant)?
                    .into_iter()
                    .map(Into::into)
                    .collect(),
            });
        }
        // Not /tmp, which is often in memory.
        let usual =
            std::env::var_os("TMPDIR").filter(|path| !path.is_empty()).unwrap_or("/var/tmp".into());
        Ok(Ground::Fresh {
            filesystems,
            size: self.size,
            images: self.images.clone().unwrap_or(usual.into()),
        })
    }

    fn flags(&self, budget: Option<Duration>, repeat: Option<u64>) -> Vec<OsString> {
        let valued = [
            ("--budget", budget.map(|budget| format!("{}ms", budget.as_millis().max(1)))),
            ("--repeat", repeat.map(|repeat| repeat.to_string())),
            ("--seed", self.seed.map(|seed| seed.to_string())),
        ];
        let words =
            valued.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.into()]));
        let switches = [("--quiet", self.output.quiet), ("--read-only", self.read_only)];
        let given = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into());
        words.flatten().chain(given).collect()
    }
}

/// Those of `given` that are for all filesystems, or start with `name` and a colon.
fn options_for<'a>(name: &str, names: &[String], given: &'a [String]) -> Result<Vec<&'a str>> {
    let mut options = Vec::new();
    for text in given {
        match split_type(text) {
            Some((only, _)) if !names.contains(&only) => {
                refuse!("there are options for {only}, which --fs does not name; add it there")
            }
            Some((only, rest)) => options.extend((only == name).then_some(rest)),
            None => options.push(text),
        }
    }
    Ok(options)
}

/// The parts of `TYPE:OPTIONS`.
fn split_type(text: &str) -> Option<(String, &str)> {
    let (prefix, options) = text.split_once(':')?;
    Some((parse_type(prefix).ok()?, options))
}

fn parse_type(text: &str) -> Result<String, String> {
    let name = text.trim().to_ascii_lowercase();
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    if is_name { Ok(name) } else { Err("expected filesystem types, such as ext4,xfs".into()) }
}

fn parse_delay(text: &str) -> Result<Duration, String> {
    let delay = units::parse_duration(text)?;
    if delay > LONGEST_DELAY {
        Err("the longest delay is 60s; a millisecond is written 1ms".into())
    } else {
        Ok(delay)
    }
}

/// Whoever writes `8` for a seek means milliseconds, and would get seconds.
fn parse_with_unit(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(bare) if bare > 0.0 => Err(format!("give a unit, as in {bare}ms")),
        _ => parse_delay(text),
    }
}

fn parse_bandwidth(text: &str) -> Result<u64, String> {
    let rate = units::parse_size(text.trim().trim_end_matches("/s"))?;
    if rate < LEAST_BANDWIDTH {
        Err("the least is 4k a second; a mebibyte is written 1M".into())
    } else {
        Ok(rate)
    }
}
