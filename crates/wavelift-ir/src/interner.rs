//! A table that stores each distinct item once and numbers items densely.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    items: Vec<T>,
    /// Each item's index, and its hash, which saves working that out again when the table grows.
    indices: HashTable<(u32, u32)>,
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T: Hash + Eq> Interner<T> {
    /// An interner whose first indices belong to `items`, which must be distinct.
    pub(crate) fn starting_with(items: impl IntoIterator<Item = T>) -> Self {
        let mut interner = Self { items: Vec::with_capacity(28), indices: HashTable::with_capacity(28) };
        for item in items {
            interner.intern(item);
        }
        interner
    }

    #[inline]
    pub(crate) fn intern(&mut self, item: T) -> u32 {
        let hash = FxBuildHasher.hash_one(&item) as u32;
        let is_same = |&(index, other): &(u32, u32)| other == hash && self.items[index as usize] == item;
        if let Some(&(index, _)) = self.indices.find(widened(hash), is_same) {
            return index;
        }
        let index = self.items.len() as u32;
        self.items.push(item);
        self.indices.insert_unique(widened(hash), (index, hash), |&(_, hash)| widened(hash));
        index
    }

    /// Makes room for so many more items.
    pub(crate) fn reserve(&mut self, count: usize) {
        self.items.reserve(count);
        self.indices.reserve(count, |&(_, hash)| widened(hash));
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        &self.items[index as usize]
    }

    #[inline]
    pub(crate) fn try_get(&self, index: u32) -> Option<&T> {
        self.items.get(index as usize)
    }

    /// Every item, by index.
    pub(crate) fn items(&self) -> &[T] {
        &self.items
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }
}
