//! Reads and writes a list of dwords at a variable index: by [`Op::Pick`] and [`Op::Put`], or else by selects.

use smallvec::SmallVec;

use super::Builder;
use crate::{Op, Predicate, Type, Value};

/// Fewer selects than this cost no more than indexing registers does, and need no tuple.
const LEAST_SELECTS: usize = 8;
/// The VGPRs to leave free beside a tuple and a copy of it.
const SPARE_VGPRS: usize = 16;

/// The dwords of one element.
pub type Element = SmallVec<[Value; 4]>;

impl Builder {
    /// The choice numbered by the bits of `index` from `first_bit` on, with one test for each bit.
    pub fn choose(&mut self, choices: &[Value], index: Value, first_bit: u32) -> Value {
        let mut choices = SmallVec::<[Value; 16]>::from_slice(choices);
        let mut bit = 1 << first_bit;
        while choices.len() > 1 {
            let masked = self.binary_imm(Op::And, index, bit);
            let is_set = self.compare_imm(Predicate::Ne, masked, 0);
            choices = choices.chunks(2).map(|pair| self.select(is_set, pair[pair.len() - 1], pair[0])).collect();
            bit <<= 1;
        }
        choices[0]
    }

    /// Whether to index registers for `width` of so many `dwords`, if the index has at most these bits and is uniform.
    pub fn is_worth_indexing(&self, dwords: usize, width: usize, index_bits: u64) -> bool {
        let places = || places(dwords + 1 - width, index_bits).count();
        (width..=32).contains(&dwords)
            && 2 * dwords + SPARE_VGPRS <= self.context.budget.vgprs.into()
            && places() > 2
            && places() * width >= LEAST_SELECTS
    }

    /// [`Op::Pick`] of `width` dwords.
    pub fn pick(&mut self, dwords: &[Value], index: Value, width: usize) -> Element {
        self.function.may_have.indexing = true;
        let tuple = self.collect(dwords);
        let element = self.emit(Op::Pick, Type::of_dwords(width as u8), &[tuple, index]);
        self.dwords_of(element)
    }

    /// [`Op::Put`].
    pub fn put(&mut self, dwords: &mut [Value], index: Value, element: &[Value]) {
        self.function.may_have.indexing = true;
        let (tuple, element) = (self.collect(dwords), self.collect(element));
        let changed = self.emit(Op::Put, self[tuple].ty, &[tuple, index, element]);
        dwords.copy_from_slice(&self.dwords_of(changed));
    }

    /// What `value`, an [`Op::Pick`] or [`Op::Put`], gives for these operands, by selects.
    pub(crate) fn index_by_selects(&mut self, value: Value, operands: &[Value]) -> Value {
        let (mut dwords, index) = (self.dwords_of(operands[0]), operands[1]);
        let Some(&element) = operands.get(2) else {
            let firsts = 0..usize::from(self[value].ty.dwords());
            let element: Element = firsts.map(|first| self.choose(&dwords[first..], index, 0)).collect();
            return self.collect(&element);
        };
        let element = self.dwords_of(element);
        for place in places(dwords.len() + 1 - element.len(), self.possible_bits(index)) {
            let is_here = self.compare_imm(Predicate::Eq, index, place as u64);
            for (old, &new) in dwords[place..].iter_mut().zip(&element) {
                *old = self.select(is_here, new, *old);
            }
        }
        self.collect(&dwords)
    }

    fn dwords_of(&mut self, value: Value) -> Element {
        (0..self[value].ty.dwords()).map(|index| self.extract(value, index, Type::B32)).collect()
    }
}

/// The numbers below `end` that have no other bits than these.
fn places(end: usize, bits: u64) -> impl Iterator<Item = usize> {
    (0..end).filter(move |&place| place as u64 & !bits == 0)
}
