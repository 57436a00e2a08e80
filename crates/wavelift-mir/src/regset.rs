//! Sets and tables of physical registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Not, Range, Sub, SubAssign};

use wavelift_isa::{Bank, Operand, Reg};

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

/// The words of a [`RegSet`] for a file of up to 256 registers, and for one of up to 1,024. Assignment copies sets all
/// the time, so it is compiled for both.
pub(crate) const NARROW: usize = 4;
pub(crate) const WIDE: usize = 16;

/// A set of positions below `64 * WORDS`, mostly within one register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegSet<const WORDS: usize>([u64; WORDS]);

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

impl<const WORDS: usize> Default for RegSet<WORDS> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const WORDS: usize> RegSet<WORDS> {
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

    /// Adds the `count` registers from `base` on.
    #[inline]
    pub(crate) fn insert_run(&mut self, base: u32, count: u32) {
        if count <= 32 && base % 64 + count <= 64 {
            self.0[base as usize / 64] |= u64::from(span_mask(0, count)) << (base % 64);
        } else {
            (base..base + count).for_each(|index| self.insert(index));
        }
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

impl<const WORDS: usize> BitOr for RegSet<WORDS> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        words!(index => self.0[index] | other.0[index])
    }
}

impl<const WORDS: usize> BitAnd for RegSet<WORDS> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        words!(index => self.0[index] & other.0[index])
    }
}

impl<const WORDS: usize> Not for RegSet<WORDS> {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        words!(index => !self.0[index])
    }
}

impl<const WORDS: usize> Sub for RegSet<WORDS> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self & !other
    }
}

impl<const WORDS: usize> BitOrAssign for RegSet<WORDS> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const WORDS: usize> SubAssign for RegSet<WORDS> {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// A set of registers of any bank, by their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Regs(pub(crate) RegSet<{ Reg::COUNT / 64 }>);

impl Regs {
    pub(crate) const EMPTY: Self = Self(RegSet::EMPTY);

    /// This set, and `reg`.
    pub(crate) const fn with(mut self, reg: Reg) -> Self {
        self.0.0[reg.0 as usize / 64] |= 1 << (reg.0 % 64);
        self
    }

    #[inline]
    pub(crate) fn contains(&self, reg: Reg) -> bool {
        self.0.contains(reg.0.into())
    }

    #[inline]
    pub(crate) fn insert(&mut self, reg: Reg) {
        self.insert_run(reg, 1);
    }

    #[inline]
    pub(crate) fn insert_run(&mut self, reg: Reg, count: u8) {
        self.0.insert_run(reg.0.into(), count.into());
    }

    /// Adds the registers that `operands` name. `null` is none.
    #[inline]
    pub(crate) fn insert_operands(&mut self, operands: &[Operand]) {
        for &operand in operands {
            match operand {
                Operand::Reg(reg, count) if reg != Reg::NULL => self.insert_run(reg, count),
                _ => {}
            }
        }
    }

    pub(crate) fn remove(&mut self, reg: Reg) {
        self.0.remove(reg.0.into());
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        !(self.0 & other.0).is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Reg> + use<> {
        self.0.iter().map(|number| Reg(number as u16))
    }

    #[inline]
    fn words_of(&self, bank: Bank) -> &[u64] {
        &self.0.0[usize::from(reg_in(bank, 0).0) / 64..][..if bank == Bank::Vector { WIDE } else { NARROW }]
    }

    /// Its positions in one bank, as far as the set reaches.
    #[inline]
    pub(crate) fn in_bank<const WORDS: usize>(&self, bank: Bank) -> RegSet<WORDS> {
        let words = self.words_of(bank);
        RegSet(std::array::from_fn(|index| words.get(index).copied().unwrap_or(0)))
    }

    /// How many of the first `end` registers of a bank it has.
    pub(crate) fn count_below(&self, bank: Bank, end: u32) -> u32 {
        let words = self.words_of(bank).iter().zip((0..end).step_by(64));
        words.map(|(word, start)| (word << 64_u32.saturating_sub(end - start)).count_ones()).sum()
    }
}

impl BitOr for Regs {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A set of registers with each bank apart, for searches within one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Banks<const WORDS: usize>(pub(crate) [RegSet<WORDS>; 3]);

impl<const WORDS: usize> Banks<WORDS> {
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
}

impl<const WORDS: usize> Index<Bank> for Banks<WORDS> {
    type Output = RegSet<WORDS>;

    #[inline]
    fn index(&self, bank: Bank) -> &RegSet<WORDS> {
        &self.0[bank as usize]
    }
}

impl<const WORDS: usize> IndexMut<Bank> for Banks<WORDS> {
    #[inline]
    fn index_mut(&mut self, bank: Bank) -> &mut RegSet<WORDS> {
        &mut self.0[bank as usize]
    }
}

/// A value for each register number, at first the default. Most functions touch few registers, so only the entries up
/// to the highest that was written exist.
#[derive(Default)]
pub(crate) struct RegTable<T>(Vec<T>);

impl<T: Copy + Default> RegTable<T> {
    /// Entries exist this far past a written one. No operand is wider, so one that reaches past them all is unwritten.
    const MARGIN: usize = 32;

    #[inline]
    pub(crate) fn get(&self, reg: Reg) -> T {
        self.0.get(usize::from(reg.0)).copied().unwrap_or_default()
    }

    /// The entries up to the highest that was written, at least.
    pub(crate) fn written(&self) -> &[T] {
        &self.0
    }

    /// The entries of an operand's registers, or none if they all have the default.
    #[inline]
    pub(crate) fn span(&self, numbers: Range<usize>) -> &[T] {
        debug_assert!(numbers.len() <= Self::MARGIN);
        self.0.get(numbers).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn span_mut(&mut self, numbers: Range<usize>) -> &mut [T] {
        if self.0.len() < numbers.end + Self::MARGIN {
            self.grow(numbers.end);
        }
        &mut self.0[numbers]
    }

    #[inline]
    pub(crate) fn entry(&mut self, reg: Reg) -> &mut T {
        let number = usize::from(reg.0);
        &mut self.span_mut(number..number + 1)[0]
    }

    #[cold]
    fn grow(&mut self, end: usize) {
        // Nearly every function goes on from SGPRs to the first VGPRs.
        self.0.resize(end.max(Reg::vgpr(0).0.into()) + 2 * Self::MARGIN, T::default());
    }
}

#[cfg(test)]
mod tests {
    use wavelift_isa::{Bank, Reg};

    use super::{NARROW, RegSet, RegTable, Regs, WIDE};

    #[test]
    fn a_wide_set_reaches_1024() {
        let set = RegSet::<WIDE>::run(252, 8) | !RegSet::below(1016);
        assert_eq!(set.starts(8).iter().collect::<Vec<_>>(), [252, 1016]);
        assert!(set.contains_run(1016, 8) && !set.contains_run(1016, 9) && !set.contains(504));
        assert_eq!(((!set).len(), set.end()), (1008, 1024));
    }

    #[test]
    fn runs_are_found_across_words() {
        let set = RegSet::<NARROW>::run(60, 8) | RegSet::run(126, 7) | RegSet::run(250, 6);
        assert_eq!(set.starts(7).iter().collect::<Vec<_>>(), [60, 61, 126]);
        assert_eq!((set.starts(6) & RegSet::aligned(4, 2)).iter().collect::<Vec<_>>(), [62, 126, 250]);
        assert!(set.contains_run(250, 6) && !set.contains_run(250, 7));
        assert_eq!((set.len(), set.end()), (21, 256));
    }

    #[test]
    fn banks_stay_apart() {
        let mut regs = Regs::EMPTY.with(Reg::SCC).with(Reg::vgpr(0)).with(Reg::agpr(0));
        regs.insert_run(Reg::vgpr(1020), 4);
        let positions = |bank| regs.in_bank::<WIDE>(bank).iter().collect::<Vec<_>>();
        assert_eq!(super::BANKS.map(positions), [vec![253], vec![0, 1020, 1021, 1022, 1023], vec![0]]);
        assert_eq!([0, 1, 64, 1021, 2000].map(|end| regs.count_below(Bank::Vector, end)), [0, 1, 1, 2, 5]);
    }

    #[test]
    fn a_table_shows_a_written_entry_to_every_operand_that_covers_it() {
        let mut table = RegTable::<u16>::default();
        for number in 256..1280 {
            *table.entry(Reg(number)) = number;
            assert_eq!(table.span(number.into()..usize::from(number) + 32).first(), Some(&number));
            assert_eq!(table.get(Reg(number + 200)), 0);
        }
    }
}
