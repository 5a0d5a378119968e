//! How busy the machine and a device are, and what our cgroup may take of them.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use procfs::process::Process;

use super::mounts;
use crate::results::{IoLimits, Target};

/// The block layer counts in these, whatever the device's own sector size.
pub(super) const SECTOR_BYTES: u64 = 512;

/// The processors that we may use, and the time for which they have been busy or stolen.
pub fn processors() -> Option<(u64, f64)> {
    let allowed = rustix::thread::sched_getaffinity(None).ok()?;
    let is_allowed = |number| number < rustix::thread::CpuSet::MAX_CPU && allowed.is_set(number);
    let (mut count, mut ticks) = (0, 0);
    for line in fs::read_to_string("/proc/stat").ok()?.lines() {
        let (name, rest) = line.split_once(' ').unwrap_or_default();
        if name.strip_prefix("cpu").and_then(|number| number.parse().ok()).is_some_and(is_allowed)
            && let [user, nice, system, _idle, _iowait, irq, softirq, steal, ..] = numbers(rest)[..]
        {
            count += 1;
            ticks += user + nice + system + irq + softirq + steal;
        }
    }
    (ticks > 0).then(|| (count, ticks as f64 / procfs::ticks_per_second() as f64))
}

/// Seconds in which some task has waited for `resource`: `cpu`, `io` or `memory`.
pub fn pressure(resource: &str) -> Option<f64> {
    let text = fs::read_to_string(Path::new("/proc/pressure").join(resource)).ok()?;
    Some(procfs::parse_pressure_record(text.lines().next()?).ok()?.total as f64 / 1e6)
}

/// Seconds for which a processor quota has held back our cgroup, or one above it.
pub fn throttled_seconds() -> Option<f64> {
    let of_group =
        |group: &PathBuf| throttled_in(&fs::read_to_string(group.join("cpu.stat")).ok()?);
    groups("cpu").iter().filter_map(of_group).reduce(f64::max)
}

fn throttled_in(statistics: &str) -> Option<f64> {
    let field = |name| statistics.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
    let second_version = field("throttled_usec ").map(|micros: f64| micros / 1e6);
    second_version.or_else(|| Some(field("throttled_time ")? / 1e9))
}

/// How many processors' time our cgroup may use, by its own quota and those above it.
pub fn cpu_quota() -> Option<f64> {
    groups("cpu").iter().filter_map(|group| quota_of(group)).reduce(f64::min)
}

/// No limit is `max` in the second version and -1 in the first, and neither parses.
fn quota_of(group: &Path) -> Option<f64> {
    let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
    let text: String = files.iter().flat_map(|it| fs::read_to_string(group.join(it))).collect();
    let [quota, period] = numbers(&text)[..] else { return None };
    Some(quota as f64 / period as f64)
}

/// The block device under a filesystem, as its directory in sysfs.
pub struct Device(PathBuf);

impl Device {
    pub fn under(target: &Target) -> Option<Self> {
        let source = target.device.as_ref().filter(|name| name.as_bytes().starts_with(b"/dev/"))?;
        // A container may lack the node, and btrfs gives a made-up number in the mount table.
        let node = fs::metadata(source.as_path()).ok();
        let (major, minor) = match node.filter(|node| node.file_type().is_block_device()) {
            Some(node) => (rustix::fs::major(node.rdev()), rustix::fs::minor(node.rdev())),
            None => mounts::device_number(target)?,
        };
        fs::canonicalize(format!("/sys/dev/block/{major}:{minor}")).ok().map(Self)
    }

    /// The bytes read and written so far, and the seconds with a request in flight.
    pub fn traffic(&self) -> Option<(u64, f64)> {
        let statistics = numbers(&fs::read_to_string(self.0.join("stat")).ok()?);
        let [_, _, read, _, _, _, written, _, _, busy_ms, ..] = statistics[..] else { return None };
        Some(((read + written) * SECTOR_BYTES, busy_ms as f64 / 1e3))
    }

    /// Whether it holds a filesystem of the ext4 driver that has no journal.
    pub fn holds_ext_without_journal(&self) -> bool {
        let facts = Path::new("/sys/fs/ext4").join(self.0.file_name().unwrap_or_default());
        fs::read_to_string(facts.join("journal_task")).is_ok_and(|task| task.trim() == "<none>")
    }

    /// The tightest limits of our cgroup and those above it; `None` if there are none.
    pub fn limits(&self) -> Option<IoLimits> {
        limits_in(&groups("blkio"), &self.stack())
    }

    /// The `MAJOR:MINOR` of its whole device, and of those that it is built on.
    pub fn stack(&self) -> Vec<String> {
        super::block_stack::numbers_under(&self.0)
    }
}

pub(super) fn limits_in(groups: &[PathBuf], devices: &[String]) -> Option<IoLimits> {
    let settings = |file: PathBuf, device: &str| {
        let text = fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| Some(line.strip_prefix(device)?.strip_prefix(' ')?.to_owned()))
    };
    let tightest = |key: &str, first_version: &str| {
        let of_group = |group: &PathBuf, device| match settings(group.join("io.max"), device) {
            Some(line) => value_after(&line, key),
            None => settings(group.join(format!("blkio.throttle.{first_version}_device")), device)?
                .parse()
                .ok(),
        };
        devices.iter().flat_map(|it| groups.iter().filter_map(|group| of_group(group, it))).min()
    };
    let limits = IoLimits {
        read_bytes_per_second: tightest("rbps=", "read_bps"),
        write_bytes_per_second: tightest("wbps=", "write_bps"),
        reads_per_second: tightest("riops=", "read_iops"),
        writes_per_second: tightest("wiops=", "write_iops"),
    };
    (limits != IoLimits::default()).then_some(limits)
}

/// The directory of our cgroup for a controller, by its name in cgroup v1, and those above it.
pub fn groups(controller: &str) -> Vec<PathBuf> {
    let all = Process::myself().and_then(|us| us.cgroups()).map_or(Vec::new(), |groups| groups.0);
    let own = all.iter().find(|group| group.controllers.iter().any(|name| name == controller));
    let root = Path::new("/sys/fs/cgroup").join(if own.is_some() { controller } else { "" });
    let group = own.or_else(|| all.iter().find(|group| group.hierarchy == 0));
    let levels =
        group.into_iter().flat_map(|it| Path::new(it.pathname.trim_start_matches('/')).ancestors());
    levels.map(|level| root.join(level)).collect()
}

pub(super) fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

pub(super) fn value_after(line: &str, key: &str) -> Option<u64> {
    line.split(' ').find_map(|word| word.strip_prefix(key)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttled_time_is_read_in_both_versions() {
        assert_eq!(throttled_in("nr_throttled 4\nthrottled_usec 1500000\n"), Some(1.5));
        assert_eq!(throttled_in("nr_throttled 4\nthrottled_time 250000000\n"), Some(0.25));
        assert_eq!(throttled_in("usage_usec 9\n"), None);
    }

    #[test]
    fn a_quota_is_read_in_both_versions() {
        let with = |files: &[(&str, &str)]| {
            let group = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| fs::write(group.path().join(name), text).unwrap());
            quota_of(group.path())
        };
        let period = ("cpu.cfs_period_us", "100000\n");
        assert_eq!(with(&[("cpu.max", "75000 50000\n")]), Some(1.5));
        assert_eq!(with(&[("cpu.cfs_quota_us", "50000\n"), period]), Some(0.5));
        assert_eq!(with(&[("cpu.max", "max 100000\n")]), None);
        assert_eq!(with(&[("cpu.cfs_quota_us", "-1\n"), period]), None);
    }

    #[test]
    fn the_tightest_limit_on_our_own_device_counts() {
        let groups = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let write =
            |level: usize, name, text| fs::write(groups[level].path().join(name), text).unwrap();
        write(
            0,
            "io.max",
            "8:16 rbps=1 wbps=1 riops=1 wiops=1\n8:1 rbps=max wbps=900 riops=max wiops=max\n",
        );
        write(1, "io.max", "8:1 rbps=max wbps=500 riops=70 wiops=max\n");
        write(2, "blkio.throttle.read_bps_device", "8:1 300\n");
        let groups: Vec<_> = groups.iter().map(|group| group.path().to_owned()).collect();
        let expected = IoLimits {
            read_bytes_per_second: Some(300),
            write_bytes_per_second: Some(500),
            reads_per_second: Some(70),
            writes_per_second: None,
        };
        assert_eq!(limits_in(&groups, &["9:0".into(), "8:1".into()]), Some(expected));
        assert_eq!(limits_in(&groups, &["9:0".into()]), None);
    }
}
