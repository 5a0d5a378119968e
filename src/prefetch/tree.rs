//! The directories seen so far. Watching, predicting and fetching all name them by [`Id`].

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::{Index, IndexMut};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// A directory, as an index into its [`Tree`].
pub type Id = usize;
pub const ROOT: Id = 0;

/// Opening and listing a directory costs about as much as this many entries.
const DIRECTORY_WEIGHT: usize = 4;
/// The entries that a directory is taken to hold until it has been listed.
const GUESSED_ENTRIES: usize = 16;
/// Past this many directories the tree is forgotten, which bounds memory.
const MOST_DIRECTORIES: usize = 100_000;

/// An order among the entries of one directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Listing,
    Name,
    /// Close to most locales: without regard to case or punctuation.
    Dictionary,
    Inode,
    /// That of a walker that keeps a stack.
    Backwards,
}

/// What an [`Order`] compares.
#[derive(Clone, Debug, Default)]
pub struct Key {
    pub name: Box<OsStr>,
    pub inode: u64,
    /// Its place in the listing.
    pub position: usize,
}

impl Order {
    pub fn compare(self, a: &Key, b: &Key) -> Ordering {
        match self {
            Self::Listing => a.position.cmp(&b.position),
            Self::Name => a.name.cmp(&b.name),
            Self::Dictionary => letters(&a.name).cmp(letters(&b.name)),
            Self::Inode => a.inode.cmp(&b.inode),
            Self::Backwards => b.position.cmp(&a.position),
        }
    }
}

fn letters(name: &OsStr) -> impl Iterator<Item = u8> {
    name.as_bytes().iter().filter(|byte| !byte.is_ascii_punctuation()).map(u8::to_ascii_lowercase)
}

#[derive(Default)]
pub struct Node {
    pub key: Key,
    pub parent: Option<Id>,
    children: Vec<Id>,
    /// The order that `children` are in.
    sorted: Option<Order>,
    /// Its index among its parent's `children`.
    pub rank: usize,
    /// The subdirectory that the command entered last.
    pub last_child: Option<Id>,
    /// The pass over the tree in which the command last entered it; 0 for none.
    pub pass: u32,
    /// The command has listed it since we asked about it, which on FUSE voids its attributes.
    pub is_touched: bool,
    /// How many entries it holds, as far as it has been listed.
    pub entries: Option<usize>,
    /// How many of them we have fetched.
    pub entries_fetched: usize,
    /// When we finished fetching it.
    pub fetched: Option<Instant>,
    /// A file that we fetched, to test later whether the cache still holds it.
    pub last_file: Option<Box<OsStr>>,
    /// A walk starts here.
    pub is_start: bool,
    /// The command has had it open, so it has probably listed it.
    pub was_opened: bool,
    /// The last of its subdirectories that we listed had none of its own.
    pub holds_leaves: bool,
    /// When it was put on the shelf, if the command has not entered it since.
    pub shelved: Option<Instant>,
    /// Requests made to list it, and for its entries' attributes, that are not known to be of use.
    pub unused_listing: f64,
    pub unused_attributes: f64,
}

impl Node {
    /// Its share of the lead.
    pub fn weight(&self) -> usize {
        DIRECTORY_WEIGHT + self.entries.unwrap_or(GUESSED_ENTRIES)
    }

    /// Going by the entries whose attributes have been fetched.
    pub fn holds_mostly_directories(&self) -> bool {
        (1..2 * self.children.len()).contains(&self.entries_fetched)
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }
}

pub struct Tree {
    nodes: Vec<Node>,
    by_name: HashMap<(Id, Box<OsStr>), Id>,
    /// The most subdirectories of one directory, which forgetting would only list again.
    widest: usize,
}

impl Tree {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], by_name: HashMap::new(), widest: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.nodes.len() > MOST_DIRECTORIES.max(2 * self.widest)
    }

    /// The subdirectory `name`, added if it is new.
    pub fn child(&mut self, parent: Id, name: &OsStr) -> Id {
        *self.by_name.entry((parent, name.into())).or_insert_with(|| {
            let id = self.nodes.len();
            let key = Key { name: name.into(), ..Key::default() };
            self.nodes.push(Node { key, parent: Some(parent), ..Node::default() });
            self.nodes[parent].children.push(id);
            self.nodes[parent].sorted = None;
            id
        })
    }

    /// Adds a subdirectory that a listing showed.
    pub fn add_listed(&mut self, parent: Id, key: &Key) {
        let id = self.child(parent, &key.name);
        (self[id].key.inode, self[id].key.position) = (key.inode, key.position);
        self[parent].sorted = None;
        self.widest = self.widest.max(self[parent].children.len());
    }

    /// The directory at `path` from the root, added if it is new.
    pub fn insert(&mut self, path: &Path) -> Id {
        path.iter().fold(ROOT, |parent, name| self.child(parent, name))
    }

    pub fn find(&self, path: &Path) -> Option<Id> {
        path.iter().try_fold(ROOT, |parent, name| self.find_child(parent, name))
    }

    pub fn find_child(&self, parent: Id, name: &OsStr) -> Option<Id> {
        self.by_name.get(&(parent, name.into())).copied()
    }

    /// From the root; empty for the root itself.
    pub fn path(&self, id: Id) -> PathBuf {
        let names: Vec<_> = self.upwards(id).map(|id| &*self[id].key.name).collect();
        names.into_iter().rev().skip(1).collect()
    }

    /// `id`, its parent, and so on to the root.
    pub fn upwards(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// The subdirectories of `id`, each with its `rank` set.
    pub fn sort(&mut self, id: Id, order: Order) -> &[Id] {
        if self[id].sorted.replace(order) != Some(order) {
            let mut children = std::mem::take(&mut self[id].children);
            children.sort_by(|a, b| order.compare(&self[*a].key, &self[*b].key));
            children.iter().enumerate().for_each(|(rank, child)| self[*child].rank = rank);
            self[id].children = children;
        }
        &self[id].children
    }
}

impl Index<Id> for Tree {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<Id> for Tree {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id]
    }
}
