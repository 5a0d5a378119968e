//! fuser's callbacks. Locks are left to the kernel, and a close costs nothing.

use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::path::Path;
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite,
    ReplyXattr, Request, TimeOrNow, WriteFlags,
};
use rustix::buffer::spare_capacity;
use rustix::fs::{self, Access, AtFlags, CWD, FallocateFlags, FileType, Mode, XattrFlags};
use rustix::io::{Errno, ReadWriteFlags};

use super::Server;
use crate::lab::delay::Cost;
use crate::lab::over::backing::{Backing, Changes, NO_FILE};
use crate::lab::path_of;

/// Data stays cached from one open to the next, until the file is seen to have changed.
const FILE_FLAGS: FopenFlags = FopenFlags::FOPEN_KEEP_CACHE;

// One line a signature keeps this a table of requests.
#[rustfmt::skip]
impl Filesystem for Server {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let mut wanted = InitFlags::FUSE_AUTO_INVAL_DATA | InitFlags::FUSE_ATOMIC_O_TRUNC;
        wanted.insert(InitFlags::FUSE_HANDLE_KILLPRIV);
        wanted.set(InitFlags::FUSE_PARALLEL_DIROPS, self.behaviour.parallel_lookups);
        wanted.set(InitFlags::FUSE_DO_READDIRPLUS, self.behaviour.readdirplus);
        wanted.set(InitFlags::FUSE_CACHE_SYMLINKS, self.behaviour.cache_listings);
        self.delays.negotiate(config, wanted);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve_entry(request, reply, |backing| match backing.look_up((parent.0, name)) {
            Err(Errno::NOENT) if self.behaviour.cache_listings => Ok((NO_FILE, Generation(0))),
            found => found,
        });
    }

    fn forget(&self, _: &Request, node: INodeNo, lookups: u64) {
        self.backing().nodes.forget(node.0, lookups);
    }

    fn getattr(&self, request: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let timeout = self.behaviour.attribute_timeout;
        let work = |backing: &mut Backing| backing.attributes(node);
        self.serve(request, reply, work, move |reply, now| reply.attr(&timeout, &now));
    }

    fn setattr(
        &self, request: &Request, node: INodeNo, mode: Option<u32>, user: Option<u32>,
        group: Option<u32>, size: Option<u64>, accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>, _: Option<SystemTime>, handle: Option<FileHandle>,
        _: Option<SystemTime>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        let timeout = self.behaviour.attribute_timeout;
        let changes = Changes { mode, user, group, size, accessed, modified, handle };
        let work = |backing: &mut Backing| backing.change(node, &changes);
        self.serve(request, reply, work, move |reply, now| reply.attr(&timeout, &now));
    }

    fn access(&self, request: &Request, node: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        self.serve_empty(request, reply, |backing| {
            let (file, wanted) = (backing.file(node)?, Access::from_bits_retain(mask.bits() as _));
            fs::accessat(CWD, path_of(&file), wanted, AtFlags::EACCESS)
        });
    }

    fn readlink(&self, request: &Request, node: INodeNo, reply: ReplyData) {
        let work = |backing: &mut Backing| fs::readlinkat(backing.file(node)?, c"", Vec::new());
        self.serve(request, reply, work, |reply, target| reply.data(target.as_bytes()));
    }

    fn mknod(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, device: u32,
        _: Owner, reply: ReplyEntry,
    ) {
        let (kind, mode) = (FileType::from_raw_mode(mode), Mode::from_raw_mode(mode));
        self.serve_entry(request, reply, |backing| {
            backing.make((parent.0, name), |at| fs::mknodat(at, name, kind, mode, device.into()))
        });
    }

    fn mkdir(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, _: Owner,
        reply: ReplyEntry,
    ) {
        self.serve_entry(request, reply, |backing| {
            backing.make((parent.0, name), |at| fs::mkdirat(at, name, Mode::from_raw_mode(mode)))
        });
    }

    fn symlink(
        &self, request: &Request, parent: INodeNo, name: &OsStr, target: &Path, _: Owner,
        reply: ReplyEntry,
    ) {
        self.serve_entry(request, reply, |backing| {
            backing.make((parent.0, name), |at| fs::symlinkat(target, at, name))
        });
    }

    fn link(
        &self, request: &Request, node: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry,
    ) {
        self.serve_entry(request, reply, |backing| backing.link(node, (parent.0, name)));
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let place = (parent.0, name);
        self.serve_empty(request, reply, |backing| backing.remove(place, AtFlags::empty()));
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let place = (parent.0, name);
        self.serve_empty(request, reply, |backing| backing.remove(place, AtFlags::REMOVEDIR));
    }

    fn rename(
        &self, request: &Request, parent: INodeNo, name: &OsStr, new_parent: INodeNo,
        new_name: &OsStr, flags: RenameFlags, _: Option<Owner>, reply: ReplyEmpty,
    ) {
        let (from, to) = ((parent.0, name), (new_parent.0, new_name));
        let flags = fs::RenameFlags::from_bits_retain(flags.bits());
        self.serve_empty(request, reply, |backing| backing.rename(from, to, flags));
    }

    fn create(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, flags: i32,
        _: bool, _: Owner, reply: ReplyCreate,
    ) {
        let timeout = self.behaviour.attribute_timeout;
        let work = |backing: &mut Backing| backing.create((parent.0, name), flags, mode);
        self.serve(request, reply, work, move |reply, ((attributes, generation), handle)| {
            reply.created(&timeout, &attributes, generation, handle, FILE_FLAGS);
        });
    }

    fn open(&self, request: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let work = |backing: &mut Backing| backing.open(node, flags.0);
        self.serve(request, reply, work, |reply, handle| reply.opened(handle, FILE_FLAGS));
    }

    fn read(
        &self, request: &Request, node: INodeNo, handle: FileHandle, offset: u64, size: u32,
        _: OpenFlags, _: Option<LockOwner>, reply: ReplyData,
    ) {
        let work = |backing: &mut Backing, _: &mut _| {
            let mut data = Vec::with_capacity(size as usize);
            rustix::io::pread(backing.handle(node, handle)?, spare_capacity(&mut data), offset)?;
            data.truncate(size as usize);
            let cost = self.sending(data.len());
            Ok((data, cost))
        };
        self.serve_priced(request, reply, work, |reply, data| reply.data(&data));
    }

    fn write(
        &self, request: &Request, node: INodeNo, handle: FileHandle, offset: u64, data: &[u8],
        origin: WriteFlags, flags: OpenFlags, _: Option<LockOwner>, reply: ReplyWrite,
    ) {
        // The kernel's idea of the end may be stale, and appending there would overwrite data.
        let appends = flags.0 & libc::O_APPEND != 0 && !origin.contains(WriteFlags::FUSE_WRITE_CACHE);
        let how = if appends { ReadWriteFlags::APPEND } else { ReadWriteFlags::empty() };
        let work = |backing: &mut Backing, _: &mut _| {
            let file = backing.handle(node, handle)?;
            let written = rustix::io::pwritev2(file, &[IoSlice::new(data)], offset, how)?;
            Ok((written as u32, Cost::Transfer(written)))
        };
        self.serve_priced(request, reply, work, ReplyWrite::written);
    }

    fn fallocate(
        &self, request: &Request, node: INodeNo, handle: FileHandle, offset: u64, length: u64,
        mode: i32, reply: ReplyEmpty,
    ) {
        let mode = FallocateFlags::from_bits_retain(mode as u32);
        self.serve_empty(request, reply, |backing| {
            fs::fallocate(backing.handle(node, handle)?, mode, offset, length)
        });
    }

    fn fsync(&self, _: &Request, node: INodeNo, handle: FileHandle, data: bool, reply: ReplyEmpty) {
        self.serve_flush(node, handle, data, reply);
    }

    fn release(
        &self, _: &Request, node: INodeNo, handle: FileHandle, _: OpenFlags, _: Option<LockOwner>,
        _: bool, reply: ReplyEmpty,
    ) {
        self.backing().release(node, handle);
        reply.ok();
    }

    fn opendir(&self, request: &Request, node: INodeNo, flags: OpenFlags, reply: ReplyOpen) {
        let mut caching = FopenFlags::empty();
        caching.set(FILE_FLAGS | FopenFlags::FOPEN_CACHE_DIR, self.behaviour.cache_listings);
        let work = |backing: &mut Backing| backing.open(node, flags.0);
        self.serve(request, reply, work, move |reply, handle| reply.opened(handle, caching));
    }

    fn readdir(
        &self, request: &Request, node: INodeNo, handle: FileHandle, offset: u64,
        reply: ReplyDirectory,
    ) {
        let work = |backing: &mut Backing, reply: &mut _| backing.list(node, handle, offset, reply);
        self.serve_listing(request, reply, work, ReplyDirectory::ok);
    }

    fn readdirplus(
        &self, request: &Request, node: INodeNo, handle: FileHandle, offset: u64,
        reply: ReplyDirectoryPlus,
    ) {
        let work = |backing: &mut Backing, reply: &mut _| {
            backing.list_plus(node, handle, offset, self.behaviour.attribute_timeout, reply)
        };
        self.serve_listing(request, reply, work, ReplyDirectoryPlus::ok);
    }

    fn fsyncdir(
        &self, _: &Request, node: INodeNo, handle: FileHandle, data: bool, reply: ReplyEmpty,
    ) {
        self.serve_flush(node, handle, data, reply);
    }

    fn releasedir(
        &self, _: &Request, node: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty,
    ) {
        self.backing().release(node, handle);
        reply.ok();
    }

    fn statfs(&self, request: &Request, node: INodeNo, reply: ReplyStatfs) {
        self.serve(request, reply, |backing| fs::fstatvfs(backing.file(node)?), |reply, space| {
            reply.statfs(
                space.f_blocks, space.f_bfree, space.f_bavail, space.f_files, space.f_ffree,
                space.f_bsize as u32, space.f_namemax as u32, space.f_frsize as u32,
            );
        });
    }

    fn getxattr(&self, request: &Request, node: INodeNo, name: &OsStr, size: u32, reply: ReplyXattr) {
        let read = |path: &Path, value: &mut [u8]| fs::getxattr(path, name, value);
        self.serve_extended_value(request, (node, size), reply, read);
    }

    fn listxattr(&self, request: &Request, node: INodeNo, size: u32, reply: ReplyXattr) {
        let read = |path: &Path, names: &mut [u8]| fs::listxattr(path, names);
        self.serve_extended_value(request, (node, size), reply, read);
    }

    fn setxattr(
        &self, request: &Request, node: INodeNo, name: &OsStr, value: &[u8], flags: i32, _: u32,
        reply: ReplyEmpty,
    ) {
        let flags = XattrFlags::from_bits_retain(flags as u32);
        let work = |path: &Path| fs::setxattr(path, name, value, flags);
        self.serve_extended(request, node, reply, work, |reply, ()| reply.ok());
    }

    fn removexattr(&self, request: &Request, node: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let work = |path: &Path| fs::removexattr(path, name);
        self.serve_extended(request, node, reply, work, |reply, ()| reply.ok());
    }
}
