//! Real NFS, SMB and 9p servers in an emulated guest; see rig/README.md. Needs no root.
//!
//! ```ignore
//! needs_guest!();
//! let guest = Guest::take(); // ours alone, with an empty share, until dropped
//! guest.sh(&format!("touch {SERVED}/file")).run().exits(0); // behind the server's back
//! guest.share(Kind::Nfs4).options("actimeo=0").round_trip_ms(20).mount();
//! let document = guest.sh(&format!("fswhy check {MOUNTED} --json -")).run().exits(0).json();
//! guest.sh("id").unprivileged().cpu_max("50000 100000").timeout_seconds(10).run();
//! let lookups = guest.requests().of("LOOKUP");
//! ```
//!
//! A test binary boots one guest, which ends with it. With `FSWHY_GUEST` set, it uses that one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{FSWHY, Ran, Run, has};

/// Where the guest's servers keep the share, unless it is [`Kind::Virtio9p`].
pub const SERVED: &str = "/srv/share";
/// Where the guest mounts it. Anyone may write there.
pub const MOUNTED: &str = "/mnt/share";
/// The status of a command that was killed at its time limit.
pub const TIMED_OUT: i32 = 124;

const LAUNCHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rig/guest.py");

/// Why no guest can run here.
pub fn obstacle() -> Option<String> {
    let tools = ["qemu-system-x86_64", "busybox", "cpio", "apt-get", "python3", "ss"];
    let servers = ["depmod", "dmsetup", "rpc.nfsd", "mount.nfs", "smbd", "mount.cifs", "diod"];
    if !cfg!(target_arch = "x86_64") {
        return Some("the guest needs an x86-64 host".to_owned());
    }
    let is_missing = |name: &&str| !has(name) && !Path::new("/usr/sbin").join(name).exists();
    let missing = tools.into_iter().chain(servers).find(is_missing)?;
    Some(format!("needs {missing}; see rig/README.md"))
}

macro_rules! needs_guest {
    () => {
        if let Some(obstacle) = $crate::support::guest::obstacle() {
            return $crate::support::skip(&obstacle);
        }
    };
}
pub(crate) use needs_guest;

/// rig/guest.py, for the guest that lives in `home`.
pub fn launcher(home: &Path) -> Command {
    let mut command = Command::new(LAUNCHER);
    command.env("FSWHY_GUEST", home).env("FSWHY", FSWHY);
    command
}

/// Boots a guest that lives until the child's standard input is closed, as our exit does.
pub fn boot(home: &Path) -> Child {
    boot_with(home, &[])
}

fn boot_with(home: &Path, flags: &[&str]) -> Child {
    let mut start = launcher(home);
    start.args(["start", "--until-eof"]).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut starter = start.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(starter.stdout.take().unwrap()).read_line(&mut line).unwrap();
    if line != "ready\n" {
        panic!("the guest did not boot: {}", starter.wait().unwrap());
    }
    starter
}

/// A running guest, which tests use in turn.
pub struct Machine {
    home: PathBuf,
    _starter: Option<Child>,
}

impl Machine {
    /// The guest whose home the environment's `variable` names, or else a new one. `flags` are for
    /// `guest.py start`.
    pub fn find_or_boot(variable: &str, flags: &[&str]) -> Self {
        if let Some(home) = std::env::var_os(variable) {
            return Self { home: home.into(), _starter: None };
        }
        let home =
            tempfile::Builder::new().prefix("guest-").tempdir_in(env!("CARGO_TARGET_TMPDIR"));
        let home = home.unwrap().keep();
        Self { _starter: Some(boot_with(&home, flags)), home }
    }

    /// Waits for its turn, then undoes what the last user left: mount, files and processes.
    pub fn take(&'static self) -> Guest {
        let home = &self.home;
        let turn = File::open(home).unwrap_or_else(|error| panic!("{}: {error}", home.display()));
        turn.lock().unwrap();
        let guest = Guest { home, _turn: turn };
        guest.control("reset");
        guest
    }
}

static SHARED: LazyLock<Machine> = LazyLock::new(|| Machine::find_or_boot("FSWHY_GUEST", &[]));

/// Sole use of the guest.
pub struct Guest {
    home: &'static Path,
    _turn: File,
}

impl Guest {
    /// A turn on the guest that runs Debian's kernel.
    pub fn take() -> Self {
        SHARED.take()
    }

    /// A bash script, run as root. `fswhy` is on its PATH, and the host's files are readable.
    pub fn sh(&self, script: &str) -> Script<'_> {
        Script { guest: self, text: script.to_owned(), flags: Vec::new() }
    }

    /// A fresh mount, and so a cold client. It replaces the last one; the files stay.
    pub fn share(&self, kind: Kind) -> Share<'_> {
        Share { guest: self, words: format!("mount {}", kind.name()) }
    }

    /// Changes the network under the live mount.
    pub fn network(&self, round_trip_ms: u32, loss_percent: u32) {
        self.control(&format!("network {round_trip_ms} {loss_percent}"));
    }

    /// Returns with the server up and in its grace period, which is 10 seconds at least.
    pub fn restart_nfs(&self, grace_seconds: u32) {
        self.control(&format!("restart-nfs {grace_seconds}"));
    }

    /// What the client has sent since the mount.
    pub fn requests(&self) -> Requests {
        let count = |line: &str| {
            let (name, count) = line.split_once(' ').unwrap();
            (name.to_owned(), count.parse().unwrap())
        };
        Requests(self.control("requests").stdout.lines().map(count).collect())
    }

    fn control(&self, words: &str) -> Ran {
        self.sh(&format!("share {words}")).run().exits(0)
    }
}

#[must_use]
pub struct Script<'a> {
    guest: &'a Guest,
    text: String,
    flags: Vec<String>,
}

impl Script<'_> {
    /// As `nobody`.
    pub fn unprivileged(self) -> Self {
        self.flag("--user".to_owned())
    }

    /// As in the cgroup file: `100000 100000` is one of the guest's two processors.
    pub fn cpu_max(self, limit: &str) -> Self {
        self.flag(format!("--cpu-max={limit}"))
    }

    /// In place of five minutes. Past it, all that the script started is killed.
    pub fn timeout_seconds(self, seconds: u32) -> Self {
        self.flag(format!("--timeout={seconds}"))
    }

    fn flag(mut self, flag: String) -> Self {
        self.flags.push(flag);
        self
    }
}

impl Run for Script<'_> {
    fn run(&mut self) -> Ran {
        let mut command = launcher(self.guest.home);
        command.args(["run", "--has-turn"]).args(&self.flags).args(["--", &self.text]).run()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Nfs3,
    /// Version 4.2.
    Nfs4,
    Smb,
    /// QEMU's server, as virtual machines have it. It crosses no network.
    Virtio9p,
    /// diod, over TCP.
    Tcp9p,
    /// The servers' own disk.
    Ext4,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Nfs3 => "nfs3",
            Self::Nfs4 => "nfs4",
            Self::Smb => "smb",
            Self::Virtio9p => "9p",
            Self::Tcp9p => "9p-tcp",
            Self::Ext4 => "ext4",
        }
    }
}

#[must_use]
pub struct Share<'a> {
    guest: &'a Guest,
    words: String,
}

impl Share<'_> {
    /// As for mount(8).
    pub fn options(self, options: &str) -> Self {
        self.with("options", options)
    }

    pub fn round_trip_ms(self, milliseconds: u32) -> Self {
        self.with("rtt", milliseconds)
    }

    /// Of the packets in each direction.
    pub fn loss_percent(self, percent: u32) -> Self {
        self.with("loss", percent)
    }

    /// As in exports(5). Without `sync`, the export is `async`.
    pub fn export(self, options: &str) -> Self {
        self.with("export", options)
    }

    /// How long each flush of the server's disk takes.
    pub fn flush_ms(self, milliseconds: u32) -> Self {
        self.with("flush", milliseconds)
    }

    /// Mounts it at [`MOUNTED`].
    pub fn mount(self) {
        self.guest.control(&self.words);
    }

    fn with(mut self, flag: &str, value: impl ToString) -> Self {
        self.words += &format!(" --{flag} {}", shlex::try_quote(&value.to_string()).unwrap());
        self
    }
}

/// Counts by the protocol's own names: `GETATTR` (NFS), `Creates` (SMB), `Twalk` (9p).
#[derive(Debug)]
pub struct Requests(pub BTreeMap<String, u64>);

impl Requests {
    pub fn of(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}
