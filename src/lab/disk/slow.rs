//! A slow disk: the image as a one-file FUSE filesystem, for a loop device to use with
//! asynchronous direct I/O, so that its requests overlap.

use std::fs::File;
use std::io::{self};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use fuser::{
    Config, FileAttr, FileHandle, Filesystem, INodeNo, InitFlags, KernelConfig, LockOwner,
    OpenFlags, ReplyAttr, ReplyData, ReplyEmpty, ReplyWrite, Request, Session, SessionACL,
    WriteFlags,
};
use rustix::fs::FallocateFlags;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_string, fsmount,
    fsopen,
};

use super::head::{Direction, Head};
use crate::lab::delay::{Cost, Delays, Timer};
use crate::lab::{open_fuse_device, path_of};
use crate::sys::helper::{Channel, Helper};

pub const ROLE: &str = "disk";
const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// The process that serves the image, until the loop device lets go of it.
///
/// It is a process of its own, outside the lab's namespace, because the last one to leave a
/// namespace unmounts its filesystems. A dying server would then wait for itself, unkillably.
pub struct Server(Helper);

impl Server {
    /// Also returns the slow file.
    pub fn start(image: &File, delays: Delays) -> Result<(Self, File)> {
        let device = open_fuse_device()?;
        let mount = mount_nowhere(&device)?;
        let image = image.try_clone()?;
        // This closes our copy of the device, so that the server's death fails every request.
        let server = Self(Helper::start(ROLE, &delays, |command| {
            command.stdin(device).stdout(image).current_dir("/").process_group(0)
        })?);
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_DIRECT)
            .open(path_of(&mount))?;
        // Until it is asked for, the size is zero, and Linux 6.1 gives the loop device that.
        file.metadata()?;
        Ok((server, file))
    }

    pub fn stop_delaying(&mut self) {
        self.0.channel.close();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.stop(EXIT_PATIENCE);
    }
}

/// A mount that is in no namespace, and whose root is a regular file.
fn mount_nowhere(device: &File) -> io::Result<OwnedFd> {
    let context = fsopen("fuse", FsOpenFlags::FSOPEN_CLOEXEC)?;
    let (device, group) =
        (device.as_raw_fd().to_string(), rustix::process::getgid().as_raw().to_string());
    for (key, value) in
        [("fd", &*device), ("rootmode", "100000"), ("user_id", "0"), ("group_id", &group)]
    {
        fsconfig_set_string(&context, key, value)?;
    }
    rustix::mount::fsconfig_set_flag(&context, "allow_other")?;
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?)
}

/// Standard input is the device, and standard output the image. Delays end with the channel.
pub fn serve(mut parent: Channel) -> Result<()> {
    let delays: Delays = parent.receive()?;
    // Otherwise the lab's dirty pages could hold up the very writes that clean them.
    _ = rustix::process::configure_io_flusher_behavior(true);
    let device = io::stdin().as_fd().try_clone_to_owned()?;
    let image = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let timer = Timer::start(delays, Instant::now())?;
    let stopping = timer.clone();
    std::thread::Builder::new().spawn(move || {
        parent.wait_until_closed();
        stopping.stop();
    })?;
    let attributes =
        FileAttr { ino: INodeNo::ROOT, nlink: 1, ..FileAttr::try_from(&image.metadata()?)? };
    let head = delays.seek_time.map(|time| Mutex::new(Head::new(time, attributes.size)));
    let disk = SlowFile { image, attributes, delays, timer, head };
    Ok(Session::from_fd(disk, device, SessionACL::All, Config::default())?.run()?)
}

struct SlowFile {
    image: File,
    attributes: FileAttr,
    delays: Delays,
    timer: Arc<Timer>,
    head: Option<Mutex<Head>>,
}

impl SlowFile {
    fn cost(&self, direction: Direction, offset: u64, bytes: usize) -> Cost {
        let Some(head) = &self.head else { return Cost::Transfer(bytes) };
        let mut head = head.lock().unwrap_or_else(PoisonError::into_inner);
        Cost::SeekAndTransfer(head.seek(direction, offset, bytes), bytes)
    }
}

impl Filesystem for SlowFile {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        self.delays.negotiate(config, InitFlags::empty());
        Ok(())
    }

    fn getattr(&self, _: &Request, _: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&FOR_EVER, &self.attributes);
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let (arrived, mut data) = (Instant::now(), vec![0; size as usize]);
        match self.image.read_exact_at(&mut data, offset) {
            Ok(()) => {
                let cost = self.cost(Direction::Read, offset, data.len());
                self.timer.after(arrived, cost, move || reply.data(&data))
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let (arrived, size) = (Instant::now(), data.len());
        match self.image.write_all_at(data, offset) {
            Ok(()) => {
                let cost = self.cost(Direction::Write, offset, size);
                self.timer.after(arrived, cost, move || reply.written(size as u32))
            }
            Err(error) => reply.error(error.into()),
        }
    }

    /// The image is thrown away, so a flush costs its delay and no more.
    fn fsync(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.timer.after(Instant::now(), Cost::Flush, move || reply.ok());
    }

    /// Discards, which the loop device sends one at a time.
    fn fallocate(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        length: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let arrived = Instant::now();
        match rustix::fs::fallocate(
            &self.image,
            FallocateFlags::from_bits_retain(mode as u32),
            offset,
            length,
        ) {
            Ok(()) => self.timer.after(arrived, Cost::RoundTrip, move || reply.ok()),
            Err(error) => reply.error(io::Error::from(error).into()),
        }
    }
}
