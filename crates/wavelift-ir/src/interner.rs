//! A table that stores each distinct item once and numbers items densely.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    items: Vec<T>,
    indices: HashTable<u32>,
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
        let hash = FxBuildHasher.hash_one(&item);
        if let Some(&index) = self.indices.find(hash, |&index| self.items[index as usize] == item) {
            return index;
        }
        let index = self.items.len() as u32;
        self.items.push(item);
        self.indices.insert_unique(hash, index, |&index| FxBuildHasher.hash_one(&self.items[index as usize]));
        index
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        &self.items[index as usize]
    }

    #[inline]
    pub(crate) fn try_get(&self, index: u32) -> Option<&T> {
        self.items.get(index as usize)
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }
}
