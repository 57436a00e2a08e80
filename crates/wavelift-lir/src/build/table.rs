//! A hash table of instructions, for finding one that computes the same value.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::{Function, Op, Type, Value};

/// Open addressing over values, whose keys are their instructions. It holds the latest value for each key.
pub(crate) struct ValueTable {
    entries: Vec<Entry>,
    used: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    value: Value,
}

const VACANT: Entry = Entry { hash: 0, value: Value::NONE };

/// Where a key is or would be.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    index: usize,
    hash: u32,
}

impl ValueTable {
    pub(crate) fn with_capacity(values: usize) -> Self {
        Self { entries: vec![VACANT; values.max(32).next_power_of_two() * 2], used: 0 }
    }

    #[inline]
    pub(crate) fn find(&self, function: &Function, op: Op, ty: Type, operands: &[Value]) -> (Place, Option<Value>) {
        let mut hasher = FxHasher::default();
        (op, ty).hash(&mut hasher);
        operands.iter().for_each(|operand| hasher.write_u32(operand.0));
        let hash = hasher.finish() as u32;
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let Entry { hash: entry_hash, value } = self.entries[index];
            if value == Value::NONE {
                return (Place { index, hash }, None);
            }
            if entry_hash == hash
                && (function[value].op, function[value].ty) == (op, ty)
                && function.operands(value) == operands
            {
                return (Place { index, hash }, Some(value));
            }
            index = (index + 1) & mask;
        }
    }

    /// Puts `value` at a place that the last [`ValueTable::find`] gave.
    #[inline]
    pub(crate) fn insert(&mut self, place: Place, value: Value) {
        self.used += usize::from(self.entries[place.index].value == Value::NONE);
        self.entries[place.index] = Entry { hash: place.hash, value };
        if 3 * self.used > 2 * self.entries.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut entries = vec![VACANT; self.entries.len() * 4];
        let mask = entries.len() - 1;
        for entry in self.entries.iter().filter(|entry| entry.value != Value::NONE) {
            let mut index = entry.hash as usize & mask;
            while entries[index].value != Value::NONE {
                index = (index + 1) & mask;
            }
            entries[index] = *entry;
        }
        self.entries = entries;
    }
}
