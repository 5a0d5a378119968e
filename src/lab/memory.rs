//! A tmpfs: the filesystem with nothing underneath, to compare the others with.

use std::path::Path;

use anyhow::Result;
use procfs::{Current, Meminfo};

use super::Volume;
use super::disk::DEFAULT_SIZE;
use super::options::MountOptions;
use crate::results::{refuse, units};
use crate::sys::lab::namespace::Authority;

pub const TYPE: &str = "tmpfs";

pub struct Memory {
    options: MountOptions,
}

impl Memory {
    pub fn new(size: Option<u64>, mount_options: &str) -> Result<Self> {
        let memory = Meminfo::current()?;
        let room = memory.mem_available.unwrap_or(memory.mem_free) / 2;
        let size = size.unwrap_or(DEFAULT_SIZE.min(room));
        if size > room {
            let [size, room] = [size, room].map(|bytes| units::bytes(bytes as f64));
            refuse!(
                "a tmpfs of {size} could take more than half of the free memory; give a --size of at most {room}"
            );
        }
        Ok(Self { options: MountOptions::parse(&format!("size={size},{mount_options}"))? })
    }
}

impl Volume for Memory {
    fn label(&self) -> &str {
        TYPE
    }

    fn mount(&mut self, path: &Path, _: Authority) -> Result<()> {
        self.options.mount(TYPE.as_ref(), path, TYPE)
    }

    fn can_remount(&self) -> bool {
        false
    }
}
