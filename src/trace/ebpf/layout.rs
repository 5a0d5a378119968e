//! The structures of `bpf/maps.h`, as the 64-bit words that they are made of.

use crate::results::{CallClass, Tally};
use crate::trace::ledger::{BUCKETS, Key, Outcome, Row};
use crate::trace::seconds;
use crate::trace::shapes::{self, NUMBERS};

const CLASSES: [CallClass; 3] = [CallClass::Filesystem, CallClass::Waiting, CallClass::Other];
const CLASS_SHIFT: u32 = 30;
/// The row of the calls that measure our own cost.
pub const CALIBRATION: u32 = 1 << 29;
/// How many functions can be counted.
pub const COUNTERS: u32 = 8;

#[derive(Clone, Copy)]
pub enum Control {
    /// When the profile ended; 0 until then.
    Stopped,
    /// The thread whose next child is to be marked.
    Launcher,
    LaunchRole,
    /// The process to adopt.
    Target,
    /// When the command's exec began.
    Started,
}

#[derive(Clone, Copy)]
pub enum Role {
    BeforeExec = 1,
    Calibrating = 3,
}

pub fn shape_table() -> Vec<[u8; 8]> {
    let class = |class| CLASSES.iter().position(|known| *known == class).unwrap_or(0) as u8;
    let position = |argument: Option<usize>| argument.map_or(u8::MAX, |at| at as u8);
    let pack = |shape: shapes::Shape| {
        let (descriptor, path) = (position(shape.descriptor), position(shape.path));
        let (on_file, on_stream) = (class(shape.class), class(shape.stream_class));
        let (flags, source) = (position(shape.flags), position(shape.source));
        [on_file, on_stream, shape.special as u8, descriptor, path, flags, source, 0]
    };
    (0..NUMBERS).map(shapes::of).map(pack).collect()
}

pub fn key(packed: u32) -> Key {
    let class = CLASSES.get((packed >> CLASS_SHIFT) as usize).copied().unwrap_or_default();
    (packed & ((1 << CLASS_SHIFT) - 1), class)
}

pub type RowWords = [u64; 9 + BUCKETS / 2];

pub fn row(words: &RowWords) -> Row {
    let [calls, errors, ns, max_ns, bytes, tiny, tiny_ns, missing, missing_ns, ref pairs @ ..] =
        *words;
    let mut row = Row {
        all: Tally { calls, errors, seconds: seconds(ns) },
        tiny: Tally { calls: tiny, errors: 0, seconds: seconds(tiny_ns) },
        missing: Tally { calls: missing, errors: missing, seconds: seconds(missing_ns) },
        bytes,
        max_ns,
        ..Row::default()
    };
    let counts = pairs.iter().flat_map(|pair| [pair & u64::from(u32::MAX), pair >> 32]);
    row.buckets.0.iter_mut().zip(counts).for_each(|(bucket, count)| *bucket = count);
    row
}

pub type TotalsWords = [u64; 9];

#[derive(Default)]
pub struct Totals {
    pub lost: u64,
    pub born: u64,
    pub ended: u64,
    pub thread_ns: u64,
    pub last_exit_ns: u64,
    pub entries: u64,
    /// Time spent on paths and on counting entries.
    pub extra_ns: u64,
}

impl Totals {
    pub fn over(processors: &[TotalsWords]) -> Self {
        let column = |index: usize| processors.iter().map(move |words| words[index]);
        Self {
            lost: column(0).sum(),
            born: column(1).sum(),
            ended: column(2).sum(),
            thread_ns: column(3).sum(),
            last_exit_ns: column(4).max().unwrap_or(0),
            entries: column(5).sum(),
            extra_ns: column(6).sum(),
        }
    }
}

/// One call with its path.
pub struct Event<'a> {
    pub key: Key,
    pub started_ns: u64,
    pub ns: u64,
    pub outcome: Outcome,
    pub weight: u64,
    pub thread: i32,
    pub mount_namespace: u64,
    pub open_flags: u64,
    /// The name that was passed or, if that could not be read, its address.
    pub name: Result<&'a [u8], u64>,
    /// The components of what it is relative to, innermost first, each ending in a zero byte.
    pub base: Option<&'a [u8]>,
}

impl<'a> Event<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, text) = bytes.split_first_chunk::<88>()?;
        let word = |index: usize| u64::from_ne_bytes(header.as_chunks().0[index]);
        let [unfinished, base_known, name_known] = [1, 2, 4].map(|flag| word(7) & flag != 0);
        let (name, base) = text.split_at_checked(word(10) as usize)?;
        Some(Self {
            key: key(word(0) as u32),
            started_ns: word(1),
            ns: word(2),
            outcome: if unfinished { Outcome::Unfinished } else { Outcome::Returned(word(3) as _) },
            weight: word(4),
            thread: word(5) as i32,
            mount_namespace: word(6),
            open_flags: word(8),
            name: name_known.then(|| name.strip_suffix(b"\0").unwrap_or(name)).ok_or(word(9)),
            base: base_known.then_some(base),
        })
    }
}
