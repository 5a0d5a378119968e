//! The command lines of bonnie++ and mdtest.

use std::ffi::OsString;
use std::process::ExitCode;

/// `arguments` are those after the tool's name, untouched.
pub fn bonnie(_arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not written yet")
}

/// `arguments` are those after the tool's name, untouched.
pub fn mdtest(_arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not written yet")
}
