//! Where a marked value came from.

use rustc_hash::FxHashMap;
use wavelift_isa::Reg;

use crate::memory::AccessKind;

/// The bits of each half of a dword. Marks are kept for each bit, and origins for each half.
pub const HALVES: [u32; 2] = [0xffff, 0xffff_0000];

/// The marks of a dword.
#[derive(Clone, Copy, Default)]
pub struct Word {
    pub bits: u32,
    pub origins: [Origin; 2],
}

impl Word {
    /// The high half, moved down.
    pub fn high_half(self) -> Self {
        Self { bits: self.bits >> 16, origins: [self.origins[1]; 2] }
    }
}

/// From the lowest bit: the low half of an offset or a register's number, the number of a [`Site`], and four flags.
///
/// The default stands for memory that has held no marked value but its first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin(u64);

impl Origin {
    /// The value is the result of arithmetic on a marked one, and not a mere copy of its bits.
    pub const COMPUTED: Self = Self(1 << 63);
    /// The marks may overstate what the value depends on, or the origin may be that of another source.
    pub const INEXACT: Self = Self(1 << 62);
    pub const PAST_END: Self = Self(1 << 61);
    pub const RACED: Self = Self(1 << 60);
    const REGISTER_SITE: u32 = 1;
    const FIRST_SITE: u32 = 2;

    fn new(site: u32, place: u32) -> Self {
        Self(u64::from(site) << 32 | u64::from(place))
    }

    pub fn of_register(reg: Reg) -> Self {
        Self::new(Self::REGISTER_SITE, reg.0.into())
    }

    #[inline(always)]
    pub fn with(self, flags: Self) -> Self {
        Self(self.0 | flags.0)
    }

    #[inline(always)]
    pub fn with_if(self, condition: bool, flags: Self) -> Self {
        if condition { self.with(flags) } else { self }
    }

    #[inline(always)]
    pub fn is(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    fn site(self) -> u32 {
        (self.0 << 4 >> 36) as u32
    }

    pub fn register(self) -> Option<Reg> {
        (self.site() == Self::REGISTER_SITE).then_some(Reg(self.0 as u16))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Memory {
    Global { base: u64 },
    Lds { size: u32 },
    Scratch { size: u32 },
    RacedLds(Rival),
}

/// Another wave's store or atomic, with which a load raced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rival {
    pub instruction: u64,
    pub wave: u8,
    pub kind: AccessKind,
    pub was_pending: bool,
}

/// An instruction that has loaded marked bytes, and the memory that they were in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub instruction: u64,
    pub memory: Memory,
    high_offset: u32,
}

/// The sites that a workgroup's origins name by number.
#[derive(Default)]
pub struct Sites {
    list: Vec<Site>,
    numbers: FxHashMap<Site, u32>,
    /// The lanes of a load nearly always share one.
    latest: Option<(Site, u32)>,
}

impl Sites {
    pub fn clear(&mut self) {
        self.list.clear();
        self.numbers.clear();
        self.latest = None;
    }

    #[inline]
    pub fn origin(&mut self, instruction: u64, memory: Memory, offset: u64) -> Origin {
        let site = Site { instruction, memory, high_offset: (offset >> 32) as u32 };
        let number = match self.latest {
            Some((latest, number)) if latest == site => number,
            _ => self.number(site),
        };
        Origin::new(number, offset as u32)
    }

    #[inline(never)]
    fn number(&mut self, site: Site) -> u32 {
        let number = *self.numbers.entry(site).or_insert_with(|| {
            self.list.push(site);
            Origin::FIRST_SITE + self.list.len() as u32 - 1
        });
        self.latest = Some((site, number));
        number
    }

    /// The load and the offset, if the value came from memory.
    pub fn load_of(&self, origin: Origin) -> Option<(Site, u64)> {
        let site = *self.list.get(origin.site().checked_sub(Origin::FIRST_SITE)? as usize)?;
        Some((site, u64::from(site.high_offset) << 32 | u64::from(origin.0 as u32)))
    }

    /// Bits that look random, and are the same for all loads of one place.
    pub fn fingerprint(&self, origin: Origin) -> u32 {
        let region = match self.load_of(origin) {
            Some((Site { memory: Memory::Global { base }, .. }, _)) => base,
            _ => 0,
        };
        let mixed = (region ^ u64::from(origin.0 as u32) ^ 0x5bd1_e995).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
    }
}
