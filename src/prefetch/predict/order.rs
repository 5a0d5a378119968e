//! The order in which a command walks: first guessed from its words, then learnt from its moves.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Pattern;
use crate::prefetch::tree::{Key, Order};
use crate::results::ByteString;

const ORDERS: [Order; 5] =
    [Order::Listing, Order::Name, Order::Dictionary, Order::Inode, Order::Backwards];

const UNKNOWN: Pattern = Pattern {
    stat_order: Order::Listing,
    by_inode_above: None,
    read_order: Order::Listing,
    reads_files_first: false,
    stats_all: false,
};
const AS_LISTED: Pattern = Pattern { stats_all: true, ..UNKNOWN };
const RSYNC: Pattern = Pattern { read_order: Order::Name, reads_files_first: true, ..AS_LISTED };
const CP: Pattern = Pattern { stat_order: Order::Inode, read_order: Order::Inode, ..AS_LISTED };
/// Git, and tar when incremental: they sort a directory before they look at its entries.
const SORTING: Pattern = Pattern { stat_order: Order::Name, read_order: Order::Name, ..AS_LISTED };
/// The `fts` walker of GNU find, du, chown and rm sorts large directories by inode.
const FTS: Pattern = Pattern { by_inode_above: Some(10_000), ..UNKNOWN };

pub struct WalkOrder {
    /// The first guess at the orders within a directory.
    pub pattern: Pattern,
    /// The order in which it enters subdirectories.
    pub directories: Learnt,
}

/// The order that has agreed best with the command's moves from one entry to a later one.
pub struct Learnt {
    pub order: Order,
    /// For each of [`ORDERS`], the recent share of moves that agreed with it.
    agreement: [f32; ORDERS.len()],
}

impl WalkOrder {
    pub fn guess(words: &[PathBuf]) -> Self {
        let has_option = |letters: &[u8], long: &[&str]| {
            words.iter().any(|word| match word.as_os_str().as_bytes() {
                [b'-', b'-', name @ ..] => long.iter().any(|it| name.starts_with(it.as_bytes())),
                [b'-', short @ ..] => short.iter().any(|letter| letters.contains(letter)),
                _ => false,
            })
        };
        // Any word, so that `nice`, `env` and `sh -c` hide nothing.
        let known = words.iter().find_map(|word| match word.file_name()?.as_bytes() {
            b"ls" if has_option(b"lgnostS", &[]) => Some((Order::Name, AS_LISTED)),
            b"ls" => Some((Order::Name, UNKNOWN)),
            b"rsync" => Some((Order::Name, RSYNC)),
            b"git" => Some((Order::Name, Pattern { stats_all: false, ..SORTING })),
            b"tar" if has_option(b"g", &["listed", "sort=name"]) => Some((Order::Name, SORTING)),
            b"tar" => Some((Order::Listing, AS_LISTED)),
            b"cp" => Some((Order::Inode, CP)),
            b"du" | b"chown" | b"chgrp" | b"chmod" => {
                Some((Order::Listing, Pattern { stats_all: true, ..FTS }))
            }
            b"find" | b"rm" | b"grep" => Some((Order::Listing, FTS)),
            _ => None,
        });
        let (directories, pattern) = known.unwrap_or((Order::Listing, UNKNOWN));
        Self { pattern, directories: Learnt::new(directories) }
    }
}

impl Learnt {
    pub fn new(guess: Order) -> Self {
        Self { order: guess, agreement: ORDERS.map(|it| if it == guess { 0.6 } else { 0.5 }) }
    }

    /// The command went from one entry to another of the same directory.
    pub fn learn(&mut self, from: &Key, to: &Key) {
        for (order, share) in ORDERS.iter().zip(&mut self.agreement) {
            *share = 0.9 * *share + 0.1 * f32::from(order.compare(from, to).is_le());
        }
        let share = |order| self.agreement[order as usize];
        for order in ORDERS {
            // Moves at random agree with each order half of the time.
            if share(order) > (share(self.order) + 0.05).max(0.65) {
                self.order = order;
            }
        }
    }
}

/// The command's words, and the words within those that are scripts.
pub fn words(command: &[ByteString]) -> Vec<PathBuf> {
    let mut words = Vec::new();
    for word in command {
        words.push(word.as_path().to_owned());
        let inner = shlex::bytes::split(word.as_bytes()).filter(|inner| inner.len() > 1);
        words.extend(inner.iter().flatten().map(|inner| OsStr::from_bytes(inner).into()));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(command: &[&str]) -> WalkOrder {
        WalkOrder::guess(&words(&command.iter().map(ByteString::from).collect::<Vec<_>>()))
    }

    #[test]
    fn a_wrapper_hides_no_program() {
        assert_eq!(guess(&["nice", "/bin/ls", "-lR"]).directories.order, Order::Name);
        assert!(guess(&["sh", "-c", "du -s 'a b' >x"]).pattern.by_inode_above.is_some());
        assert_eq!(guess(&["tar", "-cg", "state", "."]).pattern.stat_order, Order::Name);
        assert_eq!(guess(&["tar", "-c", "--gzip", "."]).pattern.stat_order, Order::Listing);
    }

    #[test]
    fn every_order_is_learnt_within_a_few_moves() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key = |position| {
            let name: String = (0..4).map(|_| random.alphabetic()).collect();
            Key { name: OsStr::new(&name).into(), inode: random.u64(..), position }
        };
        let mut keys: Vec<Key> = (0..20).map(&mut key).collect();
        for order in ORDERS {
            let mut walk = guess(&["ls"]).directories;
            keys.sort_by(|a, b| order.compare(a, b));
            keys.windows(2).for_each(|pair| walk.learn(&pair[0], &pair[1]));
            assert_eq!(walk.order, order);
        }
    }
}
