//! Grouping that keeps the order in which things were measured.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

/// The items that share a key, in the order that the keys first appear. No group is empty.
pub fn grouped<T, K: Clone + Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    let mut positions = HashMap::new();
    for item in items {
        let position = *positions.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[position].1.push(item);
    }
    groups
}

/// The first of each value.
pub fn unique<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The deepest directory that is or holds each of `paths`.
pub fn common_ancestor<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Option<&'a Path> {
    let mut paths = paths.into_iter();
    let first = paths.next()?;
    paths.try_fold(first, |common, path| common.ancestors().find(|it| path.starts_with(it)))
}
