//! Which dword of which virtual register each physical register holds, at one point.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Reg, Type};

use super::copies::Source;
use super::rules::width;
use crate::regset::{Banks, RegTable, bits, reg_in};
use crate::virt::{Function, Operand, VReg};

/// One dword of a virtual register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Dword(u32);

impl Dword {
    /// The most virtual registers that this can tell apart.
    pub(super) const MOST_VREGS: usize = (1 << 27) - 1;
    /// What a free register holds in a snapshot.
    pub(super) const NONE: Self = Self(u32::MAX);

    #[inline]
    pub(super) fn new(reg: VReg, index: u32) -> Self {
        Self(reg.0 << 5 | index)
    }

    /// The dwords of `reg` that `mask` selects.
    #[inline]
    pub(super) fn all(reg: VReg, mask: u32) -> impl Iterator<Item = Self> {
        bits(mask).map(move |index| Self::new(reg, index))
    }

    #[inline]
    pub(super) fn reg(self) -> VReg {
        VReg(self.0 >> 5)
    }

    #[inline]
    pub(super) fn index(self) -> u32 {
        self.0 & 31
    }
}

/// A value for each dword of a function.
pub(super) struct DwordMap<T> {
    firsts: Vec<u32>,
    values: Vec<T>,
}

impl<T: Clone> DwordMap<T> {
    pub(super) fn new(function: &Function, value: T) -> Self {
        let mut count = 0;
        let firsts = function.vregs.values().map(|class| {
            count += u32::from(class.dwords);
            count - u32::from(class.dwords)
        });
        Self { firsts: firsts.collect(), values: vec![value; count as usize] }
    }
}

impl<T> DwordMap<T> {
    #[inline]
    fn run(&self, reg: VReg, first: u8, dwords: u8) -> &[T] {
        let start = self.firsts[reg.index()] as usize + usize::from(first);
        &self.values[start..start + usize::from(dwords)]
    }
}

impl<T> std::ops::Index<Dword> for DwordMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, dword: Dword) -> &T {
        &self.values[(self.firsts[dword.reg().index()] + dword.index()) as usize]
    }
}

impl<T> std::ops::IndexMut<Dword> for DwordMap<T> {
    #[inline]
    fn index_mut(&mut self, dword: Dword) -> &mut T {
        &mut self.values[(self.firsts[dword.reg().index()] + dword.index()) as usize]
    }
}

/// One dword of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Content {
    Virtual(Dword),
    Physical(Reg),
    Constant(u32),
    Undefined,
}

impl Content {
    /// Dword `index` of a source. A literal's sign fills those after its first.
    #[inline]
    pub(super) fn of(operand: Operand, index: u32) -> Self {
        let extended = |value: u32| Self::Constant(if index == 0 { value } else { (value as i32 >> 31) as u32 });
        match operand {
            Operand::Virtual { reg, first, .. } => Self::Virtual(Dword::new(reg, u32::from(first) + index)),
            Operand::Physical(reg, _) => Self::Physical(reg.plus(index as u16)),
            Operand::Literal(value) => extended(value),
            Operand::Inline(code) => wavelift_isa::Operand::Inline(code)
                .value(0, Type::B32)
                .map_or(Self::Undefined, |bits| extended(bits as u32)),
            Operand::None | Operand::Undef(_) | Operand::Slot(_) => Self::Undefined,
        }
    }

    /// The dwords of some sources, side by side.
    pub(super) fn joined(sources: &[Operand]) -> impl Iterator<Item = Self> {
        sources.iter().flat_map(|&source| (0..width(source)).map(move |index| Self::of(source, index)))
    }
}

/// The register files. The dwords of a tuple need not be side by side until an instruction reads them together.
pub(super) struct File<const W: usize> {
    /// Meaningful for the registers in `used`.
    holders: RegTable<Dword>,
    pub(super) used: Banks<W>,
    /// Where each dword is, or was last.
    pub(super) places: DwordMap<Reg>,
}

impl<const W: usize> File<W> {
    pub(super) fn new(function: &Function) -> Self {
        Self { holders: RegTable::default(), used: Banks::default(), places: DwordMap::new(function, Reg(0)) }
    }

    #[inline]
    pub(super) fn holder(&self, reg: Reg) -> Dword {
        self.holders.get(reg)
    }

    /// Those of a bank's first registers, of which the last is used.
    pub(super) fn holders_below(&self, bank: Bank, end: u32) -> &[Dword] {
        let first = usize::from(reg_in(bank, 0).0);
        &self.holders.written()[first..first + end as usize]
    }

    #[inline]
    pub(super) fn put(&mut self, dword: Dword, reg: Reg) {
        *self.holders.entry(reg) = dword;
        self.places[dword] = reg;
        self.used.insert(reg);
    }

    /// Puts a result in the registers from `base` on.
    #[inline]
    pub(super) fn define(&mut self, result: Operand, base: Reg) {
        if let Operand::Virtual { reg, first, dwords } = result {
            let numbers = usize::from(base.0)..usize::from(base.0) + usize::from(dwords);
            for (holder, index) in self.holders.span_mut(numbers).iter_mut().zip(0..) {
                *holder = Dword::new(reg, u32::from(first) + index);
                self.places[*holder] = base.plus(index as u16);
            }
            self.used[base.bank()].insert_run(base.index().into(), dwords.into());
        }
    }

    /// Frees the registers of those dwords of an operand that `dead` selects.
    #[inline]
    pub(super) fn release(&mut self, operand: Operand, dead: u32) {
        if let Operand::Virtual { reg, .. } = operand {
            Dword::all(reg, dead).for_each(|dword| self.used.remove(self.places[dword]));
        }
    }

    /// The register of the first of some dwords, if the others follow it.
    #[inline]
    pub(super) fn run(&self, reg: VReg, first: u8, dwords: u8) -> Option<Reg> {
        let (&base, rest) = self.places.run(reg, first, dwords).split_first()?;
        rest.iter().zip(1..).all(|(&place, index)| place == base.plus(index)).then_some(base)
    }

    #[inline]
    pub(super) fn source(&self, content: Content) -> Source {
        match content {
            Content::Virtual(dword) => Source::Reg(self.places[dword]),
            Content::Physical(reg) => Source::Reg(reg),
            Content::Constant(value) => Source::Constant(value),
            Content::Undefined => Source::Undefined,
        }
    }
}
