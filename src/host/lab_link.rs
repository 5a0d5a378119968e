//! How a fswhy that runs inside `fswhy lab` asks that lab to go cold.

use std::io;
use std::path::Path;

/// The lab that holds a directory.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct LabLink {}

impl LabLink {
    /// The lab that we run in, if `directory` is on its filesystem.
    pub fn holding(_directory: &Path) -> Option<Self> {
        None
    }

    /// Unmounts the filesystem and mounts it again. Nothing on it may be open.
    pub fn remount(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// For a lab that is a server, the bytes of data and listings that it has served so far.
    pub fn served_bytes(&self) -> io::Result<Option<u64>> {
        Ok(None)
    }
}
