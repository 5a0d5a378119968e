//! The file given with `--file`. This is the only code that opens it, and it opens it to read.

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::host::mounts;
use crate::measure::{During, Outcome};
use crate::results::{ByteString, Warning, refuse, units};
use crate::workloads::files;

/// Beyond this many runs of data, the rest of a sparse file is left out.
const MOST_RUNS: usize = 1 << 16;

pub fn open(path: &ByteString, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let flags = flags | OFlags::RDONLY | OFlags::CLOEXEC;
    let open = |flags| rustix::fs::open(path.as_path(), flags, Mode::empty());
    match open(flags | OFlags::NOATIME) {
        Err(Errno::PERM) => open(flags),
        opened => opened,
    }
}

/// How many of the first `most` bytes it has, and what a reader should know of them.
pub fn examine(path: &ByteString, most: u64, block: u64) -> Outcome<(u64, Vec<Warning>)> {
    let file = open(path, OFlags::NONBLOCK).during("open").map_err(|it| it.within(path))?;
    let stat = rustix::fs::fstat(&file).during("fstat")?;
    let size = most.min(stat.st_size as u64);
    let in_words = |bytes| units::bytes(bytes as f64);
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile || size < block {
        refuse!(
            "there is only {} of {path} to read, and a block is {}; lower --block-size, or name a \
             larger file",
            in_words(size),
            in_words(block)
        );
    }
    let mut warnings = Vec::new();
    let mut warn = |id: &str, message| warnings.push(Warning { id: id.into(), message });
    let runs = files::data_runs(&file, size, block, MOST_RUNS);
    match runs.iter().map(|run| run.end - run.start).sum::<u64>() {
        0 => warn(
            "holes",
            "The file is nearly all holes, which are read without any storage.".into(),
        ),
        data if data + block <= size => warn(
            "holes",
            format!("The file has holes, so reads kept to {} of data in it.", in_words(data)),
        ),
        _ => {}
    }
    let directory = mounts::open_directory(path.as_path().parent().unwrap_or(path.as_path()))?;
    if mounts::mount_id(file.as_fd()).ok() != mounts::mount_id(directory.as_fd()).ok() {
        let message = "The file is a mount of its own, so the filesystem named here is only that \
                       of its directory.";
        warn("file-mounted", message.into());
    }
    Ok((size, warnings))
}

/// Where it has data, or all of it if it has none.
pub fn runs(path: &ByteString, size: u64, block: u64) -> Outcome<Vec<Range<u64>>> {
    let file = open(path, OFlags::empty()).during("open")?;
    let mut runs = files::data_runs(&file, size, block, MOST_RUNS);
    runs.extend(runs.is_empty().then_some(0..size));
    Ok(runs)
}
