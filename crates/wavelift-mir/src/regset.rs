//! Sets of the registers of one bank.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range, Sub, SubAssign};

use wavelift_isa::{Bank, Reg};

/// The banks, in the order of their numbers.
pub(crate) const BANKS: [Bank; 3] = [Bank::Scalar, Bank::Vector, Bank::Accumulator];

/// Register `index` of `bank`.
pub(crate) const fn reg_in(bank: Bank, index: u32) -> Reg {
    Reg::in_bank(bank, index as u16)
}

/// The positions of the ones in `mask`, lowest first.
pub(crate) fn bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// The runs of ones in `mask`, each as its first position and its length.
pub(crate) fn runs(mut mask: u32) -> impl Iterator<Item = (u32, u32)> {
    std::iter::from_fn(move || {
        let first = (mask != 0).then(|| mask.trailing_zeros())?;
        let length = (mask >> first).trailing_ones();
        mask &= !span_mask(first, length);
        Some((first, length))
    })
}

/// `length` ones, from position `first` on.
pub(crate) const fn span_mask(first: u32, length: u32) -> u32 {
    (((1_u64 << length) - 1) << first) as u32
}

/// Positions within one register file. Allocation copies these all the time, so they are no wider than the largest file
/// of a supported processor.
pub(crate) type RegSet = Positions<4>;

/// A set of numbers below `64 * WORDS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Positions<const WORDS: usize>([u64; WORDS]);

/// The set whose word at each `$index` is `$word`. A closure would make unoptimized builds several times slower here.
macro_rules! words {
    ($index:ident => $word:expr) => {{
        let (mut words, mut $index) = ([0; WORDS], 0);
        while $index < WORDS {
            words[$index] = $word;
            $index += 1;
        }
        Self(words)
    }};
}

impl<const WORDS: usize> Default for Positions<WORDS> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const WORDS: usize> Positions<WORDS> {
    pub(crate) const EMPTY: Self = Self([0; WORDS]);
    /// One more than the greatest position.
    pub(crate) const CAPACITY: u32 = 64 * WORDS as u32;

    /// The set whose every 64 registers are `word`.
    pub(crate) const fn repeating(word: u64) -> Self {
        Self([word; WORDS])
    }

    /// The registers below `end`.
    pub(crate) fn below(end: u32) -> Self {
        words!(index => match end.saturating_sub(64 * index as u32) {
            64.. => u64::MAX,
            count => (1 << count) - 1,
        })
    }

    pub(crate) fn range(range: Range<u32>) -> Self {
        Self::below(range.end) - Self::below(range.start)
    }

    /// The registers `base + n` for each bit `n` of `mask`.
    #[inline]
    pub(crate) fn at(base: u32, mask: u32) -> Self {
        let wide = u128::from(mask) << (base % 64);
        let word = base as usize / 64;
        words!(index => match index {
            _ if index == word => wide as u64,
            _ if index == word + 1 => (wide >> 64) as u64,
            _ => 0,
        })
    }

    /// `count` registers, at most 32, from `base` on.
    #[inline]
    pub(crate) fn run(base: u32, count: u32) -> Self {
        Self::at(base, span_mask(0, count))
    }

    /// The multiples of `align`, which is 1, 2 or 4, plus `phase`.
    #[inline]
    pub(crate) fn aligned(align: u32, phase: u32) -> Self {
        let word: u64 = match align {
            1 => u64::MAX,
            2 => 0x5555_5555_5555_5555,
            _ => 0x1111_1111_1111_1111,
        };
        Self::repeating(word << phase)
    }

    #[inline]
    pub(crate) fn contains(&self, index: u32) -> bool {
        index < Self::CAPACITY && self.0[index as usize / 64] >> (index % 64) & 1 != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, index: u32) {
        self.0[index as usize / 64 % WORDS] |= 1 << (index % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: u32) {
        self.0[index as usize / 64 % WORDS] &= !(1 << (index % 64));
    }

    /// Whether it has the `count` registers from `base` on.
    #[inline]
    pub(crate) fn contains_run(&self, base: u32, count: u32) -> bool {
        if base < Self::CAPACITY && base % 64 + count <= 64 {
            !(self.0[base as usize / 64] >> (base % 64)) as u32 & span_mask(0, count) == 0
        } else {
            base + count <= Self::CAPACITY && (Self::run(base, count) - *self).is_empty()
        }
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub(crate) fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub(crate) fn first(self) -> Option<u32> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word as u32 * 64 + self.0[word].trailing_zeros())
    }

    /// One more than the highest member, or 0.
    pub(crate) fn end(self) -> u32 {
        self.0
            .iter()
            .rposition(|&word| word != 0)
            .map_or(0, |word| word as u32 * 64 + 64 - self.0[word].leading_zeros())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = u32> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let bit = word.trailing_zeros();
            word &= word - 1;
            Some(64 * index as u32 + bit)
        })
    }

    /// The members that are also in `preferred`, or all of them if there are none.
    #[inline]
    pub(crate) fn prefer(self, preferred: Self) -> Self {
        if (self & preferred).is_empty() { self } else { self & preferred }
    }

    /// Each member less `count`, which is below 64.
    #[inline]
    pub(crate) fn lowered(self, count: u32) -> Self {
        let join = |low: u64, high: u64| ((u128::from(high) << 64 | u128::from(low)) >> (count % 64)) as u64;
        words!(index => join(self.0[index], if index + 1 < WORDS { self.0[index + 1] } else { 0 }))
    }

    /// The members at which `length` consecutive members start.
    #[inline]
    pub(crate) fn starts(mut self, length: u32) -> Self {
        let mut covered = 1;
        while covered < length {
            let step = covered.min(length - covered);
            self = self & self.lowered(step);
            covered += step;
        }
        self
    }
}

impl<const WORDS: usize> BitOr for Positions<WORDS> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        words!(index => self.0[index] | other.0[index])
    }
}

impl<const WORDS: usize> BitAnd for Positions<WORDS> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        words!(index => self.0[index] & other.0[index])
    }
}

impl<const WORDS: usize> Not for Positions<WORDS> {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        words!(index => !self.0[index])
    }
}

impl<const WORDS: usize> Sub for Positions<WORDS> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self & !other
    }
}

impl<const WORDS: usize> BitOrAssign for Positions<WORDS> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const WORDS: usize> SubAssign for Positions<WORDS> {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// A set of registers of any bank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Regs(pub(crate) [RegSet; 3]);

impl Regs {
    #[inline]
    pub(crate) fn contains(&self, reg: Reg) -> bool {
        self[reg.bank()].contains(reg.index().into())
    }

    #[inline]
    pub(crate) fn insert(&mut self, reg: Reg) {
        self[reg.bank()].insert(reg.index().into());
    }

    #[inline]
    pub(crate) fn remove(&mut self, reg: Reg) {
        self[reg.bank()].remove(reg.index().into());
    }

    #[inline]
    pub(crate) fn insert_run(&mut self, reg: Reg, count: u8) {
        let (index, count) = (u32::from(reg.index()), u32::from(count));
        if count <= 32 && index % 64 + count <= 64 {
            self[reg.bank()].0[index as usize / 64] |= u64::from(span_mask(0, count)) << (index % 64);
        } else {
            (0..count).for_each(|index| self.insert(reg.plus(index as u16)));
        }
    }
}

impl std::ops::Index<Bank> for Regs {
    type Output = RegSet;

    #[inline]
    fn index(&self, bank: Bank) -> &RegSet {
        &self.0[bank as usize]
    }
}

impl std::ops::IndexMut<Bank> for Regs {
    #[inline]
    fn index_mut(&mut self, bank: Bank) -> &mut RegSet {
        &mut self.0[bank as usize]
    }
}

#[cfg(test)]
mod tests {
    use wavelift_target::Processor;

    use super::{Positions, RegSet};

    #[test]
    fn a_set_holds_the_vgprs_of_every_supported_processor() {
        for processor in Processor::supported() {
            assert!(processor.platform.vgprs.addressable <= RegSet::CAPACITY, "{processor}");
        }
    }

    #[test]
    fn a_wide_set_reaches_1024() {
        type Wide = Positions<16>;
        let set = Wide::run(252, 8) | Wide::range(1016..1024);
        assert_eq!(set.starts(8).iter().collect::<Vec<_>>(), [252, 1016]);
        assert!(set.contains_run(1016, 8) && !set.contains_run(1016, 9) && !set.contains(504));
        assert_eq!(((!set).len(), set.end()), (1008, 1024));
    }

    #[test]
    fn runs_are_found_across_words() {
        let set = RegSet::run(60, 8) | RegSet::run(126, 7) | RegSet::run(250, 6);
        assert_eq!(set.starts(7).iter().collect::<Vec<_>>(), [60, 61, 126]);
        assert_eq!((set.starts(6) & RegSet::aligned(4, 2)).iter().collect::<Vec<_>>(), [62, 126, 250]);
        assert!(set.contains_run(250, 6) && !set.contains_run(250, 7));
        assert_eq!((set.len(), set.end()), (21, 256));
    }
}
