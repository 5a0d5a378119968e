//! One target directory: its scratch space, and whether there is room in it.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::run_state::RunState;
use crate::host::mounts;
use crate::measure::{During, Failure, Kind, Outcome, Trial, Workload, cluster};
use crate::results::names::Param;
use crate::results::{ByteString, Target, units};
use crate::scratch::{Needs, Refused, Room, Scratch};

/// XFS, btrfs and many servers give space back a moment after the delete.
const SETTLING: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(20), Duration::from_millis(200), Duration::from_secs(1)];
const WORTH_REPORTING_BYTES: u64 = 4 << 20;

pub struct Place {
    pub target: Target,
    /// On the leader.
    scratch: OnceLock<Scratch>,
    written_bytes: AtomicU64,
    /// What `written_bytes` was when we last deleted files.
    deleted_bytes: AtomicU64,
    /// Free space gained by deleting our files.
    returned_bytes: AtomicU64,
}

impl Place {
    pub(super) fn describe(directory: &Path) -> Outcome<Self> {
        let target = cluster::agree(mounts::describe(directory).map_err(Into::into))?;
        Ok(Self {
            target,
            scratch: OnceLock::new(),
            written_bytes: 0.into(),
            deleted_bytes: 0.into(),
            returned_bytes: 0.into(),
        })
    }

    pub(super) fn make_scratch(&self, run_state: &RunState) -> Outcome<()> {
        cluster::from_leader(|| {
            let room = self.room()?;
            if let Some(resource) = room.exhausted() {
                let path = &self.target.path;
                let message = match self.target.has_option("ro") {
                    true => {
                        format!("{path} is on a read-only filesystem; name a writable directory")
                    }
                    false => format!(
                        "{path} is full: nothing but the reserve is left of its {resource}; free some"
                    ),
                };
                return Err(Failure::new(Kind::NoSpace, message));
            }
            let scratch = Scratch::create(&self.target).map_err(|error| {
                let errno = error.downcast_ref::<Refused>().and_then(|it| it.errno);
                Failure { errno, ..error.into() }
            })?;
            run_state.document(|document| document.run.left_behind.push(scratch.path().into()));
            if let Some(message) = room.warning(&self.target) {
                run_state.document(|document| document.warn("space-unknown", message));
            }
            if let Some((id, message)) = scratch.quirks.warning(&self.target) {
                run_state.document(|document| document.warn(id, message));
            }
            let _ = self.scratch.set(scratch);
            Ok(())
        })
    }

    pub fn scratch(&self) -> Outcome<&Scratch> {
        self.scratch
            .get()
            .ok_or_else(|| Failure::new(Kind::Failed, "there is no scratch directory"))
    }

    /// An empty directory in the scratch space, which stays until it is removed or the job ends.
    pub fn make_area(&self) -> Outcome<ByteString> {
        cluster::from_leader(|| Ok(self.scratch()?.make_area().during("mkdir")?.into()))
    }

    pub fn room(&self) -> Outcome<Room> {
        self.room_for(Needs::default())
    }

    /// On a distant server, a recent reading stands while it is far from short of `needs`.
    fn room_for(&self, needs: Needs) -> Outcome<Room> {
        match self.scratch.get() {
            Some(scratch) => scratch.room_for(needs).during("statfs"),
            None => Ok(Room::at(&self.target)?),
        }
    }

    /// Refuses a trial that cannot fit, and gives its cap on files. Under a time limit a count
    /// of files is only an upper bound, so it is cut to fit.
    pub fn admit(&self, trial: &Trial<impl Workload>) -> Outcome<Option<u64>> {
        let needs = trial.workload.needs(trial.all_workers());
        let room = self.room_for(needs)?;
        let Some(shortage) = room.shortage(needs) else { return Ok(trial.most_files) };
        let asked =
            trial.workload.params().get(Param::FILES.name()).and_then(|files| files.as_u64());
        if let Some(asked) = asked.filter(|_| trial.duration.or(trial.stonewall).is_some()) {
            let fit = (asked as f64 * 0.8 * room.files_that_fit(needs) as f64 / needs.files as f64)
                as u64;
            if fit > 0 {
                return Ok(Some(fit.min(trial.most_files.unwrap_or(u64::MAX))));
            }
        }
        let (name, path) = (trial.workload.name(), &self.target.path);
        let message =
            format!("no room for `{name}` on {path}: {shortage}; ask for less, or free some");
        Err(Failure::new(Kind::Usage, message))
    }

    /// [`admit`](Self::admit) again, just before a repeat.
    pub(super) fn make_room_for(
        &self,
        trial: &Trial<impl Workload>,
        has_begun: bool,
    ) -> Outcome<Option<u64>> {
        let admitted = match has_begun {
            true => self.once_settled(|| self.admit(trial)),
            false => return self.admit(trial),
        };
        admitted.map_err(|failure| match failure.kind {
            Kind::Usage => Failure { kind: Kind::NoSpace, ..failure },
            _ => failure,
        })
    }

    pub(super) fn remove_area(&self, area: &Path) -> Outcome<std::io::Result<()>> {
        Ok(self.freeing(self.scratch()?, |scratch| scratch.remove_area(area)))
    }

    pub(super) fn clear(&self) -> Outcome<std::io::Result<()>> {
        Ok(self.freeing(self.scratch()?, Scratch::clear))
    }

    /// Counts the space that `delete` gives back. A distant server is asked only if that can
    /// change what we say.
    fn freeing<T>(&self, scratch: &Scratch, delete: impl FnOnce(&Scratch) -> T) -> T {
        let written = self.written_bytes.load(Relaxed);
        let has_written = self.deleted_bytes.swap(written, Relaxed) < written;
        if scratch.gauge().is_remote() && !(has_written && self.may_have_kept_space()) {
            return delete(scratch);
        }
        let free = || Room::at(&self.target).ok().and_then(|room| room.bytes);
        let (before, outcome) = (free(), delete(scratch));
        let returned = free().zip(before).map_or(0, |(now, before)| now.saturating_sub(before));
        self.returned_bytes.fetch_add(returned, Relaxed);
        outcome
    }

    pub(super) fn count_written(&self, bytes: u64) {
        self.written_bytes.fetch_add(bytes, Relaxed);
        self.scratch.get().inspect(|scratch| scratch.gauge().count_written(bytes));
    }

    /// Removes the scratch directory, and says so if the space does not come back.
    pub(super) fn leave(&self, run_state: &RunState) {
        let Some(scratch) = self.scratch.get() else { return };
        run_state.doing("cleaning up".into());
        let path = scratch.path().into();
        if let Err(error) = self.freeing(scratch, Scratch::remove) {
            return run_state.document(|it| {
                it.warn("left-behind", format!("Could not remove {path}: {error}."))
            });
        }
        run_state.document(|document| document.run.left_behind.retain(|left| *left != path));
        if let Err(lost) = self.once_settled(|| self.unreturned_bytes().map_or(Ok(()), Err)) {
            let message = format!(
                "Our files are deleted, but {} has {} less free space than before. Snapshots, a \
                 trash folder or another writer may hold it.",
                self.target.path,
                units::bytes(lost as f64)
            );
            run_state.document(|document| document.warn("space-not-returned", message));
        }
    }

    fn unreturned_bytes(&self) -> Option<u64> {
        let free = |target: &Target| target.space?.available_bytes();
        if !self.may_have_kept_space() {
            return None;
        }
        let now = mounts::describe(self.target.path.as_path()).ok()?;
        let lost = free(&self.target)?.saturating_sub(free(&now)?);
        (lost >= WORTH_REPORTING_BYTES.max(self.written_bytes.load(Relaxed) / 4)).then_some(lost)
    }

    /// If deleting gave space back, what is missing went to somebody else.
    fn may_have_kept_space(&self) -> bool {
        let written = self.written_bytes.load(Relaxed);
        written >= WORTH_REPORTING_BYTES && self.returned_bytes.load(Relaxed) < written / 20
    }

    fn once_settled<T, E>(&self, mut test: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        let mut verdict = test();
        for pause in SETTLING {
            if verdict.is_ok() || Failure::from_signal().is_some() {
                break;
            }
            // A commit of this one directory's filesystem transaction releases pinned blocks.
            let _ = std::fs::File::open(self.target.path.as_path()).and_then(|it| it.sync_all());
            std::thread::sleep(pause);
            verdict = test();
        }
        verdict
    }
}
