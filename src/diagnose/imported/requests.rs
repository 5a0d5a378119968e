//! What the requests of an NFS mount show, with no experiment to back them.
//!
//! The causes and their fixes are those of the check-up.

use crate::diagnose::mount::{nfs_fix, uncached_attributes_option};
use crate::results::units::{bytes, count, percent, seconds};
use crate::results::{
    Evidence, Finding, MountTime, NfsRequests, Profile, Severity, Target, name_in_prose,
};

/// Fewer requests give no mean to rely on.
const FEWEST_REQUESTS: u64 = 20;
/// Of the time that all the mount's requests took.
const WORTHWHILE_SHARE: f64 = 0.15;
/// Of the time between the snapshots. Below it, the mount was all but idle.
const COSTLY_SHARE: f64 = 0.05;

const ATTRIBUTES: &[&str] = &["GETATTR", "ACCESS"];
const QUESTIONS: &[&str] = &["GETATTR", "ACCESS", "LOOKUP"];
const CHANGES: &[&str] =
    &["CREATE", "MKDIR", "REMOVE", "RMDIR", "RENAME", "SETATTR", "LINK", "SYMLINK"];
const OPENS: &[&str] =
    &["OPEN", "OPEN_NOATTR", "CLOSE", "DELEGRETURN", "READDIR", "READDIRPLUS", "READLINK"];
const LOCKS: &[&str] = &["LOCK", "LOCKT", "LOCKU"];
const READS: &[&str] = &["READ", "READ_PLUS"];

type Cause = fn(&Mount) -> Option<Found>;

const CAUSES: [(&str, Cause); 7] = [
    ("retransmissions", retransmissions),
    ("no-attribute-cache", no_attribute_cache),
    ("sync-mount", sync_mount),
    ("path-walk", path_walk),
    ("small-transfers", small_transfers),
    ("server-flushes", server_flushes),
    ("slow-locks", slow_locks),
];

struct Mount<'a> {
    counted: &'a MountTime,
    target: Target,
    /// Between the snapshots.
    seconds: Option<f64>,
}

/// The requests of some operations.
struct Part {
    /// Such as `GETATTR`: those that were sent.
    names: Vec<String>,
    sum: NfsRequests,
}

struct Found {
    summary: String,
    part: Part,
    is_costly: bool,
}

pub fn findings(profile: &Profile) -> Vec<Finding> {
    let of_mount = |counted: &MountTime| {
        let (fs_type, mount_options) = (counted.fs_type.clone(), counted.mount_options.clone());
        let target = Target { fs_type, mount_options, ..Target::default() };
        let mount = Mount { counted, target, seconds: profile.wall_seconds };
        let fixed = |id, found| mount.finding(id, found, nfs_fix(id, &mount.target));
        let mut all: Vec<_> =
            CAUSES.iter().filter_map(|(id, cause)| Some(fixed(id, cause(&mount)?))).collect();
        if all.iter().all(|finding| finding.severity != Severity::Slow) {
            let metadata = slow_metadata(&mount).map(|found| fixed("slow-metadata", found));
            all.extend(metadata.or_else(|| unexplained(&mount)));
        } else if mount.is_mostly_queued() {
            // The causes are judged by round trips, and so know nothing of this wait.
            all.extend(unexplained(&mount));
        }
        all
    };
    profile.mounts.iter().flat_map(of_mount).collect()
}

impl Part {
    fn round_trip(&self) -> f64 {
        self.sum.round_trip_seconds / self.sum.requests.max(1) as f64
    }

    /// Such as `1,824 GETATTR requests at 14.4 ms each`.
    fn in_words(&self) -> String {
        let names = if let [only] = &self.names[..] { format!("{only} ") } else { String::new() };
        format!(
            "{} {names}requests at {} each",
            count(self.sum.requests),
            seconds(self.round_trip())
        )
    }
}

impl Mount<'_> {
    fn part(&self, is_wanted: impl Fn(&str) -> bool) -> Part {
        let mut part = Part { names: Vec::new(), sum: NfsRequests::default() };
        for (name, it) in self.counted.nfs.iter().filter(|(name, _)| is_wanted(name)) {
            part.names.push(name.clone());
            part.sum.requests = part.sum.requests.saturating_add(it.requests);
            part.sum.retransmissions = part.sum.retransmissions.saturating_add(it.retransmissions);
            part.sum.round_trip_seconds += it.round_trip_seconds;
            part.sum.queue_seconds += it.queue_seconds;
        }
        part
    }

    fn named(&self, names: &[&str]) -> Part {
        self.part(|name| names.contains(&name))
    }

    fn share(&self, part: &Part) -> f64 {
        part.sum.round_trip_seconds / self.part(|_| true).sum.round_trip_seconds
    }

    fn is_mostly_queued(&self) -> bool {
        let all = self.part(|_| true).sum;
        all.queue_seconds > all.round_trip_seconds
    }

    /// Those requests, if they were many and took a good part of the time.
    fn weighty(&self, names: &[&str]) -> Option<Part> {
        let part = self.named(names);
        (part.sum.requests >= FEWEST_REQUESTS && self.share(&part) >= WORTHWHILE_SHARE)
            .then_some(part)
    }

    fn found(&self, part: Part, summary: String) -> Option<Found> {
        let is_costly =
            self.seconds.is_some_and(|all| part.sum.round_trip_seconds >= COSTLY_SHARE * all);
        Some(Found { summary, part, is_costly })
    }

    fn finding(&self, id: &str, found: Found, fix: String) -> Finding {
        let Found { summary, part, is_costly } = found;
        let within =
            self.seconds.map(|all| format!(" within {}", seconds(all))).unwrap_or_default();
        let (total, share) =
            (seconds(part.sum.round_trip_seconds), percent(self.share(&part).min(1.0)));
        let mut operations: Vec<_> = part.names.iter().map(|name| self.named(&[name])).collect();
        operations.sort_by(|a, b| b.sum.round_trip_seconds.total_cmp(&a.sum.round_trip_seconds));
        let each = operations.iter().take(3).filter(|_| operations.len() > 1).map(Part::in_words);
        let point = name_in_prose(&self.counted.place.path);
        let whole =
            format!("their round trips took {total}{within}, {share} of all those to {point}");
        Finding {
            id: id.into(),
            severity: if is_costly { Severity::Slow } else { Severity::Note },
            summary,
            evidence: each
                .chain([whole])
                .map(|text| Evidence { text, ..Evidence::default() })
                .collect(),
            fix,
            target: Some(self.counted.place.path.clone()),
            ..Finding::default()
        }
    }
}

fn retransmissions(mount: &Mount) -> Option<Found> {
    // One or two can come from a reconnection after an idle spell.
    const FEWEST: u64 = 3;
    let part = Some(mount.part(|_| true)).filter(|all| all.sum.retransmissions >= FEWEST)?;
    let NfsRequests { requests, retransmissions, .. } = part.sum;
    let summary = format!(
        "Of {} requests, {} had to be sent again: the network or the server drops them.",
        count(requests),
        count(retransmissions)
    );
    Some(Found { summary, part, is_costly: retransmissions >= requests / 1000 })
}

fn no_attribute_cache(mount: &Mount) -> Option<Found> {
    let option = uncached_attributes_option(&mount.target)?;
    let (part, stats) = (mount.weighty(ATTRIBUTES)?, mount.named(&["GETATTR"]));
    let main = if stats.sum.requests >= part.sum.requests / 2 { &stats } else { &part };
    // The file shows the four timeouts that `actimeo` sets.
    let shown =
        if option == "actimeo=0" { " (`acregmin=0,acregmax=0,acdirmin=0,acdirmax=0`)" } else { "" };
    let summary =
        format!("With `{option}`{shown}, every stat goes to the server: {}.", main.in_words());
    mount.found(part, summary)
}

fn sync_mount(mount: &Mount) -> Option<Found> {
    let option = ["noac", "sync"].into_iter().find(|it| mount.target.has_option(it))?;
    let part = mount.weighty(&["WRITE"])?;
    let summary = format!(
        "The mount option `{option}` makes writes wait for the server: {}.",
        part.in_words()
    );
    mount.found(part, summary)
}

fn path_walk(mount: &Mount) -> Option<Found> {
    let is_uncached = mount.target.option_value("lookupcache") == Some("none");
    let part = mount.weighty(&["LOOKUP"]).filter(|_| is_uncached)?;
    let summary = format!(
        "With `lookupcache=none`, every name in a path goes to the server: {}.",
        part.in_words()
    );
    mount.found(part, summary)
}

fn small_transfers(mount: &Mount) -> Option<Found> {
    const SMALL_BYTES: u64 = 32 << 10;
    let place = &mount.counted.place;
    let ways = [("rsize", READS, place.bytes_read), ("wsize", &["WRITE"], place.bytes_written)];
    ways.into_iter().find_map(|(option, names, moved)| {
        let limit: u64 = mount.target.option_value(option)?.parse().ok()?;
        let part = mount.weighty(names)?;
        // Requests well below the limit are small for the program's own reasons.
        let each = Some(moved? / part.sum.requests)
            .filter(|each| limit <= SMALL_BYTES && *each > limit / 2)?;
        let (each, requests) = (bytes(each as f64), part.in_words());
        mount.found(
            part,
            format!("With `{option}={limit}`, data moves {each} at a time: {requests}."),
        )
    })
}

fn server_flushes(mount: &Mount) -> Option<Found> {
    // Flash flushes sooner.
    const SLOW_SECONDS: f64 = 5e-3;
    let (changes, questions) = (mount.weighty(CHANGES)?, mount.named(QUESTIONS));
    // Both kinds cross the same network, and only one changes anything.
    let (changing, asking) = (changes.round_trip(), questions.round_trip());
    let waits = questions.sum.requests >= FEWEST_REQUESTS
        && changing - asking >= SLOW_SECONDS.max(asking / 2.0);
    let summary = format!(
        "The server takes {} to answer a change and {} to answer a question, as when a `sync` \
         export waits for its disk.",
        seconds(changing),
        seconds(asking)
    );
    mount.found(changes, summary).filter(|_| waits)
}

fn slow_locks(mount: &Mount) -> Option<Found> {
    let part = mount.weighty(LOCKS)?;
    let summary = format!("Each lock is taken and released on the server: {}.", part.in_words());
    mount.found(part, summary).filter(|found| found.is_costly)
}

fn slow_metadata(mount: &Mount) -> Option<Found> {
    let part =
        mount.weighty(&[QUESTIONS, CHANGES, OPENS].concat()).filter(|it| mount.share(it) >= 0.5)?;
    let summary = format!(
        "Most of the time goes to names and attributes, and not to data: {}.",
        part.in_words()
    );
    mount.found(part, summary).filter(|found| found.is_costly)
}

/// The busiest operation, if its requests are slow, and on which side they wait.
fn unexplained(mount: &Mount) -> Option<Finding> {
    // About what a disk behind a local network takes.
    const SLOW_SECONDS: f64 = 0.02;
    let spent = |it: &NfsRequests| it.round_trip_seconds + it.queue_seconds;
    let (name, busiest) =
        mount.counted.nfs.iter().max_by(|a, b| spent(a.1).total_cmp(&spent(b.1)))?;
    let (part, queued) = (mount.named(&[name]), busiest.queue_seconds / busiest.requests as f64);
    let is_slow = busiest.requests >= FEWEST_REQUESTS && part.round_trip() + queued >= SLOW_SECONDS;
    let summary = format!(
        "The mount waits most for {}, after {} in this machine's queue.",
        part.in_words(),
        seconds(queued)
    );
    let fix = match queued > part.round_trip() {
        true => {
            "Requests come faster than the connection takes them. Look at the link's speed, and \
             try `nconnect=4`."
        }
        false => {
            "The time is the server's or the network's. Compare it with a `ping` of the server, \
             and look at the server's disks and threads."
        }
    };
    let is_costly = mount.seconds.is_some_and(|all| spent(busiest) >= COSTLY_SHARE * all);
    let found = Found { summary, part, is_costly };
    (is_slow && is_costly).then(|| mount.finding("filesystem-bound", found, fix.into()))
}
