//! Joining an MPI job, when a launcher started us.

use std::process::ExitCode;

use anyhow::Result;

/// Whether `mpirun` or `srun` started this process as one of several.
pub fn is_launched() -> bool {
    false
}

/// Runs `command` as a rank of the job.
pub fn run_as_rank(command: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    command()
}
