//! A hash table of instructions, for finding one that computes the same value.

use std::mem::discriminant;

use crate::{Function, Inst, Op, Type, Value};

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

const LEAST_ENTRIES: usize = 64;
const VACANT: Entry = Entry { hash: 0, value: Value::NONE };

/// Where a key is or would be.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    index: usize,
    hash: u32,
}

/// A number that tells most operations on the same operands apart.
#[inline(always)]
fn digest(op: Op) -> u64 {
    match op {
        Op::Const([low, high]) => u64::from(low) | u64::from(high) << 32,
        Op::Machine(op, mods) => op as u64 | u64::from(mods.0) << 16,
        Op::Extract(index) | Op::Result(index) => index.into(),
        Op::Input(reg) => reg.0.into(),
        Op::SlotAddress(slot) => slot.0.into(),
        Op::SymbolAddress(symbol) | Op::GotAddress(symbol) => symbol.0.into(),
        _ => 0,
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(never)]
fn mix_all(hash: u64, operands: &[Value]) -> u64 {
    operands.iter().fold(hash, |hash, operand| mix(hash, operand.0.into()))
}

impl ValueTable {
    pub(crate) fn with_capacity(values: usize) -> Self {
        Self { entries: vec![VACANT; (2 * values).max(LEAST_ENTRIES).next_power_of_two()], used: 0 }
    }

    /// Forgets all values, in time that does not depend on how many there once were.
    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.used) > 0 {
            self.entries.truncate(LEAST_ENTRIES);
            self.entries.fill(VACANT);
        }
    }

    #[inline(always)]
    pub(crate) fn find(&self, function: &Function, op: Op, ty: Type, operands: &[Value]) -> (Place, Option<Value>) {
        let hash = match *operands {
            [] => mix(0, digest(op)),
            [only] => mix(mix(0, digest(op)), only.0.into()),
            [first, second] => mix(mix(0, digest(op)), u64::from(first.0) << 32 | u64::from(second.0)),
            _ => mix_all(mix(0, digest(op)), operands),
        };
        self.probe(function, hash, |inst| inst.is(op) && inst.ty == ty, operands)
    }

    /// [`ValueTable::find`] for an operation that has no fields.
    #[inline(always)]
    pub(crate) fn find_binary(
        &self,
        function: &Function,
        op: Op,
        ty: Type,
        pair: [Value; 2],
    ) -> (Place, Option<Value>) {
        let hash = mix(0, u64::from(pair[0].0) << 32 | u64::from(pair[1].0));
        self.probe(function, hash, |inst| discriminant(&inst.op) == discriminant(&op) && inst.ty == ty, &pair)
    }

    #[inline(always)]
    fn probe(
        &self,
        function: &Function,
        hash: u64,
        has_operation: impl Fn(&Inst) -> bool,
        operands: &[Value],
    ) -> (Place, Option<Value>) {
        let hash = (hash >> 32) as u32;
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let Entry { hash: entry_hash, value } = self.entries[index];
            if value == Value::NONE {
                return (Place { index, hash }, None);
            }
            if entry_hash == hash && has_operation(&function[value]) && function.operands(value).iter().eq(operands) {
                return (Place { index, hash }, Some(value));
            }
            index = (index + 1) & mask;
        }
    }

    /// Puts `value` at a place that the last [`ValueTable::find`] gave.
    #[inline(always)]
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
