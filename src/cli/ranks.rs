//! Joining an MPI job, when a launcher started us.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::status;
use crate::measure::{Trouble, cluster};
use crate::results::refuse;
use crate::sys::signals;

/// Where Open MPI, MPICH and its kin, and `srun` put the number of tasks and our own. `mpirun`
/// comes first, as it may itself be started by `srun`. A batch script has none of these.
const LAUNCHERS: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];
/// A launcher ends the job at the first failure, so the task that explains must be first.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(1);

struct Launch {
    tasks: u32,
    task: u32,
}

fn launch() -> Option<Launch> {
    let number = |name: &str| env::var(name).ok()?.trim().parse().ok();
    // In the shell of `srun --pty`, a command is typed once whatever the number of tasks.
    let is_typed =
        |name: &str| name.starts_with("SLURM") && env::var_os("SLURM_PTY_PORT").is_some();
    let mut launchers = LAUNCHERS.into_iter().filter(|(tasks, _)| !is_typed(tasks));
    launchers
        .find_map(|(tasks, task)| {
            Some(Launch { tasks: number(tasks)?, task: number(task).unwrap_or(0) })
        })
        .filter(|launch| launch.tasks > 1)
}

/// Whether `mpirun` or `srun` started this process as one of several.
pub fn is_launched() -> bool {
    launch().is_some()
}

/// Runs the command in `words` as a rank of the job. Only rank 0 speaks.
pub fn run_as_rank(words: Vec<OsString>, run: fn(Vec<OsString>) -> Result<ExitCode>) -> ExitCode {
    let Launch { tasks, task } = launch().unwrap_or(Launch { tasks: 1, task: 0 });
    let joined = join(&words, tasks);
    if joined.is_err() && task > 0 {
        std::thread::sleep(TIME_TO_EXPLAIN);
        return cluster::leave(2).into();
    }
    let status = joined.and_then(|()| run(words)).unwrap_or_else(|error| {
        if cluster::is_leader() {
            return status::of_error(&error, false);
        }
        cluster::withdraw(Trouble::from(error));
        ExitCode::FAILURE
    });
    cluster::leave((0..=u8::MAX).find(|code| status == (*code).into()).unwrap_or(1)).into()
}

fn join(words: &[OsString], tasks: u32) -> Result<()> {
    let word = |index: usize| words.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    if !matches!((word(1), word(2)), ("mdtest", _) | ("bench", "meta" | "dirops" | "data")) {
        refuse!(
            "this command runs alone, but was started as {tasks} tasks; start one, or use \
             `bench meta`, `bench dirops`, `bench data` or `mdtest`, which run as MPI ranks"
        );
    }
    cluster::join(|trouble| status::say(trouble))?;
    if cluster::size() != tasks {
        refuse!(
            "the launcher started {tasks} tasks, but MPI sees {}; use the mpirun of the MPI that \
             fswhy was built with, or `srun --mpi=pmix`",
            cluster::size()
        );
    }
    Ok(signals::catch()?)
}
