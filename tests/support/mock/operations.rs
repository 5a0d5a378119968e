//! Carries out requests on the tree, and words the replies.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};

use fuser::FopenFlags;

use super::tree::{FIRST_COOKIE, PAGE, Tree, now};
use super::wire::{self, Message, pack};
use super::{Answer, Attributes, Entry, Op, Request, Settings, Space};

type Outcome = Result<Vec<u8>, i32>;
const ENTRY_BYTES: usize = 128;
/// As the quickest storage takes. A fast machine's bare round trip is so short that fswhy would
/// rightly call the flush fake.
const FLUSH_TIME: Duration = Duration::from_micros(10);

/// A request that no longer borrows the tree, as the hook's answer has altered it.
pub struct Order {
    op: Op,
    inode: u64,
    name: OsString,
    destination: Option<(u64, OsString)>,
    offset: u64,
    size: u64,
    flags: i32,
    data: Vec<u8>,
    answer: Answer,
}

impl Order {
    pub fn new(request: &Request, answer: Answer) -> Self {
        let Request { op, inode, offset, mut size, flags, .. } = *request;
        let mut data = request.data.to_vec();
        match answer {
            Answer::Short(most) => size = size.min(most as u64),
            Answer::Corrupt => corrupt(&mut data),
            _ => {}
        }
        let destination = request.destination.map(|(parent, name)| (parent, name.to_owned()));
        Self {
            op,
            inode,
            name: request.name.to_owned(),
            destination,
            offset,
            size,
            flags,
            data,
            answer,
        }
    }
}

fn corrupt(data: &mut [u8]) {
    data.iter_mut().take(1).for_each(|byte| *byte = !*byte);
}

pub struct Filesystem {
    pub tree: Tree,
    pub settings: Settings,
    pub rewrite_entry: Box<dyn FnMut(&mut Entry) + Send>,
    pub rewrite_attributes: Box<dyn FnMut(&mut Attributes) + Send>,
    pub rewrite_space: Box<dyn FnMut(&mut Space) + Send>,
    bytes_ever_written: u64,
    has_extended_attributes: bool,
}

impl Filesystem {
    pub fn new(settings: Settings) -> Self {
        Self {
            tree: Tree::new(settings.hashed_order),
            settings,
            rewrite_entry: Box::new(|_| {}),
            rewrite_attributes: Box::new(|_| {}),
            rewrite_space: Box::new(|_| {}),
            bytes_ever_written: 0,
            has_extended_attributes: false,
        }
    }

    pub fn carry_out(&mut self, order: &Order, message: Message) -> Outcome {
        let (inode, name, body) = (order.inode, &*order.name, message.body());
        let nothing = |()| Vec::new();
        if let Answer::Fail(errno) | Answer::FailAfter(_, errno) = order.answer {
            return Err(errno);
        }
        match order.op {
            Op::Getxattr | Op::Setxattr | Op::Listxattr | Op::Removexattr => {
                self.extended(order, body)
            }
            Op::Write => Ok(self.write(order)),
            _ if order.answer == Answer::Pretend => Ok(Vec::new()),
            Op::Lookup | Op::Opendir | Op::Readdir | Op::Create | Op::Mkdir
                if self.settings.loses_empty_directories && self.tree.node(inode).links == 0 =>
            {
                Err(libc::ENOENT)
            }
            Op::Unlink if self.settings.loses_empty_directories => {
                self.tree.remove(inode, name)?;
                self.tree.remove_upwards(inode);
                Ok(Vec::new())
            }
            Op::Lookup => self.look_up(inode, name),
            Op::Getattr => Ok(self.attributes_reply(inode)),
            Op::Setattr => Ok(self.set_attributes(inode, body)),
            Op::Readlink => Ok(self.tree.node(inode).read(0, PAGE)),
            Op::Symlink | Op::Mknod | Op::Mkdir | Op::Create => self.make(order, message),
            Op::Unlink | Op::Rmdir => self.tree.remove(inode, name).map(nothing),
            Op::Rename => {
                let (parent, new_name) = order.destination.as_ref().unwrap();
                self.tree
                    .rename((inode, name), (*parent, new_name), order.flags as u32)
                    .map(nothing)
            }
            Op::Link => {
                self.tree.attach(inode, name, body.u64(0));
                Ok(self.entry_reply(body.u64(0)))
            }
            Op::Open | Op::Opendir => Ok(self.open(inode)),
            Op::Release | Op::Releasedir => {
                self.tree.node_mut(inode).opens -= 1;
                self.tree.free_if_unused(inode);
                Ok(Vec::new())
            }
            Op::Read => Ok(self.read(order)),
            Op::Fallocate => Ok(self.allocate(order, body.u32(24) as i32)),
            Op::Readdir => Ok(self.list(order, message.opcode() == wire::READDIRPLUS)),
            Op::Statfs => Ok(self.space()),
            Op::Fsync | Op::Fsyncdir => {
                let start = Instant::now();
                while start.elapsed() < FLUSH_TIME {}
                Ok(Vec::new())
            }
            Op::Flush | Op::Access | Op::Lock => Ok(Vec::new()),
        }
    }

    fn look_up(&mut self, parent: u64, name: &OsStr) -> Outcome {
        let timeout = self.settings.negative_timeout;
        match self.tree.find(parent, name) {
            Err(libc::ENOENT) if !timeout.is_zero() => {
                let mut absent = pack(&[0, 0, timeout.as_secs(), 0], &[timeout.subsec_nanos()]);
                absent.resize(ENTRY_BYTES, 0);
                Ok(absent)
            }
            found => Ok(self.entry_reply(found?)),
        }
    }

    /// The packed attributes, with the entry's timeout and their own.
    fn attributes(&mut self, inode: u64) -> (Vec<u8>, Duration, Duration) {
        let node = self.tree.node(inode);
        let mut shown = Attributes {
            name: node.name.as_deref().unwrap_or_default(),
            inode,
            mode: node.mode,
            links: node.links,
            user: node.user,
            group: node.group,
            size: node.size,
            blocks: node.size.next_multiple_of(PAGE) / 512,
            modified: node.modified,
            entry_timeout: self.settings.entry_timeout,
            attribute_timeout: self.settings.attribute_timeout,
        };
        (self.rewrite_attributes)(&mut shown);
        let times = [node.accessed, shown.modified, node.changed];
        let bytes = [
            pack(&[shown.inode, shown.size, shown.blocks], &[]),
            pack(&times.map(|time| time.as_secs()), &times.map(|time| time.subsec_nanos())),
            pack(
                &[],
                &[shown.mode, shown.links, shown.user, shown.group, node.device, PAGE as u32, 0],
            ),
        ];
        (bytes.concat(), shown.entry_timeout, shown.attribute_timeout)
    }

    fn entry_reply(&mut self, inode: u64) -> Vec<u8> {
        let (attributes, entry, own) = self.attributes(inode);
        let head = pack(
            &[inode, 0, entry.as_secs(), own.as_secs()],
            &[entry.subsec_nanos(), own.subsec_nanos()],
        );
        [head, attributes].concat()
    }

    fn attributes_reply(&mut self, inode: u64) -> Vec<u8> {
        let (attributes, _, timeout) = self.attributes(inode);
        [pack(&[timeout.as_secs()], &[timeout.subsec_nanos(), 0]), attributes].concat()
    }

    fn set_attributes(&mut self, inode: u64, body: Message) -> Vec<u8> {
        let given = |bit: u32| body.u32(0) & 1 << bit != 0;
        if given(3) {
            self.tree.resize(inode, body.u64(16));
            self.tree.node_mut(inode).touch();
        }
        let node = self.tree.node_mut(inode);
        for (bit, at, field) in
            [(0, 68, &mut node.mode), (1, 76, &mut node.user), (2, 80, &mut node.group)]
        {
            if given(bit) {
                *field = body.u32(at);
            }
        }
        for (bit, seconds, nanoseconds, field) in
            [(4, 32, 56, &mut node.accessed), (5, 40, 60, &mut node.modified)]
        {
            if given(bit) {
                *field = Duration::new(body.u64(seconds), body.u32(nanoseconds));
            }
        }
        node.changed = now();
        self.attributes_reply(inode)
    }

    fn make(&mut self, order: &Order, message: Message) -> Outcome {
        let body = message.body();
        let (mode, device) = match order.op {
            Op::Symlink => (libc::S_IFLNK | 0o777, 0),
            Op::Mkdir => (libc::S_IFDIR | body.u32(0), 0),
            Op::Mknod => (body.u32(0), body.u32(4)),
            _ => (body.u32(4), 0),
        };
        let inode = self.tree.make(order.inode, &order.name, mode)?;
        self.tree.resize(inode, order.data.len() as u64);
        let node = self.tree.node_mut(inode);
        ((node.user, node.group), node.device) = (message.owner(), device);
        node.store(0, &order.data);
        let opened = if order.op == Op::Create { self.open(inode) } else { Vec::new() };
        Ok([self.entry_reply(inode), opened].concat())
    }

    fn open(&mut self, inode: u64) -> Vec<u8> {
        let node = self.tree.node_mut(inode);
        node.opens += 1;
        let mut flags = FopenFlags::empty();
        if node.is_directory() {
            flags.set(
                FopenFlags::FOPEN_CACHE_DIR | FopenFlags::FOPEN_KEEP_CACHE,
                self.settings.cache_listings,
            );
        } else {
            flags.set(FopenFlags::FOPEN_DIRECT_IO, self.settings.direct_io);
            flags.set(FopenFlags::FOPEN_KEEP_CACHE, self.settings.keep_cache);
        }
        pack(&[0], &[flags.bits(), 0])
    }

    fn read(&self, order: &Order) -> Vec<u8> {
        let mut data = self.tree.node(order.inode).read(order.offset, order.size);
        if order.answer == Answer::Corrupt {
            corrupt(&mut data);
        }
        data
    }

    fn write(&mut self, order: &Order) -> Vec<u8> {
        self.extend(order);
        self.bytes_ever_written += order.size;
        if !self.settings.discard_data && order.answer != Answer::Pretend {
            self.tree.node_mut(order.inode).store(order.offset, &order.data[..order.size as usize]);
        }
        pack(&[], &[order.size as u32, 0])
    }

    fn allocate(&mut self, order: &Order, mode: i32) -> Vec<u8> {
        if mode & (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_ZERO_RANGE) != 0 {
            self.tree.node_mut(order.inode).punch(order.offset, order.offset + order.size);
        }
        if mode & libc::FALLOC_FL_KEEP_SIZE == 0 {
            self.extend(order);
        }
        Vec::new()
    }

    fn extend(&mut self, order: &Order) {
        let size = self.tree.node(order.inode).size.max(order.offset + order.size);
        self.tree.resize(order.inode, size);
        self.tree.node_mut(order.inode).touch();
    }

    fn list(&mut self, order: &Order, plus: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (inode, entry) in self.entries_after(order, if plus { ENTRY_BYTES } else { 0 }) {
            if plus {
                bytes.extend_from_slice(&self.entry_reply(inode));
            }
            bytes.extend_from_slice(&entry);
        }
        bytes
    }

    /// As many packed entries as fit, with `extra` bytes each, and their true inodes.
    fn entries_after(&mut self, order: &Order, extra: usize) -> Vec<(u64, Vec<u8>)> {
        let (tree, directory) = (&self.tree, self.tree.node(order.inode));
        let dots = [(1, ".", order.inode), (2, "..", directory.parent)]
            .into_iter()
            .skip(order.offset.min(2) as usize);
        let dots = dots.map(|(cookie, name, inode)| {
            (inode, wire::directory_entry(inode, cookie, libc::DT_DIR, name.as_ref()))
        });
        let (first, positional) =
            (FIRST_COOKIE.max(order.offset + 1), self.settings.skip_after_unlink);
        let (start, skipped) = if positional { (0, first - FIRST_COOKIE) } else { (first, 0) };
        let links = directory.listing.range(start..).skip(skipped as usize).zip(first..);
        let named = links.filter_map(|((&cookie, link), position)| {
            let (name, index, inode) = (&*link.name, link.index, link.inode);
            let kind = (tree.node(inode).mode >> 12) as u8;
            let mut entry =
                Entry { directory: order.inode, name, index, inode, kind, hidden: false };
            (self.rewrite_entry)(&mut entry);
            let cookie = if positional { position } else { cookie };
            (!entry.hidden).then(|| {
                (inode, wire::directory_entry(entry.inode, cookie, entry.kind, entry.name))
            })
        });
        let mut used = 0;
        let fits = |(_, entry): &(u64, Vec<u8>)| {
            used += entry.len() + extra;
            used as u64 <= order.size
        };
        dots.chain(named).take_while(fits).collect()
    }

    fn space(&mut self) -> Vec<u8> {
        let (total_bytes, total_inodes) = (1_u64 << 40, 1 << 32);
        let mut space = Space {
            total_bytes,
            free_bytes: total_bytes.saturating_sub(self.tree.bytes_in_use),
            total_inodes,
            free_inodes: total_inodes - self.tree.inodes_in_use,
            longest_name: 255,
            bytes_ever_written: self.bytes_ever_written,
        };
        (self.rewrite_space)(&mut space);
        let (free, block) = (space.free_bytes / PAGE, PAGE as u32);
        let counts = [space.total_bytes / PAGE, free, free, space.total_inodes, space.free_inodes];
        pack(&counts, &[block, space.longest_name, block, 0, 0, 0, 0, 0, 0, 0])
    }

    fn extended(&mut self, order: &Order, body: Message) -> Outcome {
        self.has_extended_attributes |= order.answer != Answer::Proceed;
        let (stored, name) = (&mut self.tree.node_mut(order.inode).extended, &order.data);
        let value = match order.op {
            _ if !self.has_extended_attributes => return Err(libc::ENOSYS),
            Op::Getxattr => stored.get(name).ok_or(libc::ENODATA)?.clone(),
            Op::Listxattr => stored.keys().flat_map(|name| [name, &b"\0"[..]].concat()).collect(),
            Op::Removexattr => return stored.remove(name).map(|_| Vec::new()).ok_or(libc::ENODATA),
            _ => {
                stored.insert(name.clone(), body.0[8 + name.len() + 1..].to_vec());
                return Ok(Vec::new());
            }
        };
        match body.u32(0) as usize {
            0 => Ok(pack(&[], &[value.len() as u32, 0])),
            room if room < value.len() => Err(libc::ERANGE),
            _ => Ok(value),
        }
    }
}
