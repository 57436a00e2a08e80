//! The layouts of the immediates of `s_waitcnt`, `s_waitcnt_depctr` and `s_delay_alu`.

use crate::Isa;
use crate::layout::details;

/// The counts that `s_waitcnt` waits for. A count at its [limit](Isa::waitcnt_limits) does not wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    /// `vmcnt`.
    pub vm: u8,
    /// `expcnt`.
    pub exp: u8,
    /// `lgkmcnt`.
    pub lgkm: u8,
}

impl Isa {
    /// The greatest value of each field of `s_waitcnt`.
    pub fn waitcnt_limits(self) -> Waitcnt {
        Waitcnt { vm: 63, exp: 7, lgkm: details(self.family).lgkm_limit }
    }

    /// The immediate of `s_waitcnt`. A count beyond its limit becomes the limit.
    pub fn pack_waitcnt(self, counts: Waitcnt) -> u16 {
        let limits = self.waitcnt_limits();
        let [vm, exp, lgkm] =
            [counts.vm.min(limits.vm), counts.exp.min(limits.exp), counts.lgkm.min(limits.lgkm)].map(u16::from);
        if details(self.family).splits_vmcnt {
            vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14
        } else {
            exp | lgkm << 4 | vm << 10
        }
    }

    /// The counts in the immediate of `s_waitcnt`.
    pub fn unpack_waitcnt(self, imm: u16) -> Waitcnt {
        let [vm, exp, lgkm] = if details(self.family).splits_vmcnt {
            [imm & 15 | imm >> 14 << 4, imm >> 4, imm >> 8]
        } else {
            [imm >> 10, imm, imm >> 4]
        };
        let limits = self.waitcnt_limits();
        Waitcnt { vm: vm as u8 & limits.vm, exp: exp as u8 & limits.exp, lgkm: lgkm as u8 & limits.lgkm }
    }
}

/// A field of the immediate of `s_waitcnt_depctr`, which RDNA 4 spells `s_wait_alu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the ISA's")]
pub enum Depctr {
    HoldCnt,
    SaSdst,
    VaVdst,
    VaSdst,
    VaSsrc,
    VaVcc,
    VmVsrc,
}

impl Depctr {
    /// Every field, in the order that assembly lists them.
    pub const ALL: [Self; 7] =
        [Self::HoldCnt, Self::SaSdst, Self::VaVdst, Self::VaSdst, Self::VaSsrc, Self::VaVcc, Self::VmVsrc];

    /// The immediate that waits for nothing: every field at its limit, and the two bits of no field clear.
    pub const NO_WAIT: u16 = 0xff9f;

    const fn shift_and_limit(self) -> (u16, u16) {
        match self {
            Self::SaSdst => (0, 1),
            Self::VaVcc => (1, 1),
            Self::VmVsrc => (2, 7),
            Self::HoldCnt => (7, 1),
            Self::VaSsrc => (8, 1),
            Self::VaSdst => (9, 7),
            Self::VaVdst => (12, 15),
        }
    }

    /// The value that does not wait.
    pub const fn limit(self) -> u16 {
        self.shift_and_limit().1
    }

    /// This field of `imm`.
    pub const fn get(self, imm: u16) -> u16 {
        imm >> self.shift_and_limit().0 & self.limit()
    }

    /// `imm` with this field set to `count`, or to its limit if that is less.
    pub fn set(self, imm: u16, count: u16) -> u16 {
        let (shift, limit) = self.shift_and_limit();
        imm & !(limit << shift) | count.min(limit) << shift
    }
}

/// The immediate of `s_delay_alu`.
///
/// A dependency is 0 for none, 1 to 4 for `VALU_DEP_n`, 5 to 7 for `TRANS32_DEP_n`, 8 for `FMA_ACCUM_CYCLE_1` and 9 to
/// 11 for `SALU_CYCLE_n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DelayAlu {
    /// The dependency of the next instruction.
    pub first: u8,
    /// How many instructions further on the second dependency applies, up to 5.
    pub skip: u8,
    /// The second dependency.
    pub second: u8,
}

impl DelayAlu {
    /// The immediate.
    pub const fn pack(self) -> u16 {
        self.first as u16 | (self.skip as u16) << 4 | (self.second as u16) << 7
    }

    /// The fields of `imm`.
    pub const fn unpack(imm: u16) -> Self {
        Self { first: imm as u8 & 15, skip: (imm >> 4) as u8 & 7, second: (imm >> 7) as u8 & 15 }
    }
}
