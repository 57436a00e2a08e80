//! The wait counters, and the instructions that wait for them.

use wavelift_isa::{Inst, Isa, Op, Operand, Reg, Waitcnt};
use wavelift_target::architecture::WaitCounters;

use crate::late::operands::control;
use crate::{Origin, phys};

/// A count of instructions that have been issued and have not completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    /// `vmcnt` or `loadcnt`. Before GFX10 it counts stores too.
    Load,
    /// `lgkmcnt` or `dscnt`. Before GFX12 it counts scalar memory and messages too.
    Lds,
    /// `kmcnt`.
    Scalar,
    /// `vscnt` or `storecnt`.
    Store,
    /// `expcnt`. Of compute instructions only those on GDS count here.
    Export,
    /// `samplecnt` and `bvhcnt` count only what another compiler's caller may have left.
    Sample,
    Bvh,
}

impl Counter {
    pub const ALL: [Self; 7] =
        [Self::Load, Self::Lds, Self::Scalar, Self::Store, Self::Export, Self::Sample, Self::Bvh];

    /// The value of its field that does not wait.
    pub fn limit(self, isa: Isa) -> u8 {
        match self {
            Self::Load | Self::Store | Self::Sample => 63,
            Self::Lds => isa.waitcnt_limits().lgkm,
            Self::Scalar => 31,
            Self::Export | Self::Bvh => 7,
        }
    }
}

/// GFX12's instructions that wait for one counter.
const SINGLE_WAITS: [(Counter, Op); 7] = [
    (Counter::Load, Op::S_WAIT_LOADCNT),
    (Counter::Lds, Op::S_WAIT_DSCNT),
    (Counter::Export, Op::S_WAIT_EXPCNT),
    (Counter::Store, Op::S_WAIT_STORECNT),
    (Counter::Sample, Op::S_WAIT_SAMPLECNT),
    (Counter::Bvh, Op::S_WAIT_BVHCNT),
    (Counter::Scalar, Op::S_WAIT_KMCNT),
];
/// Those that wait for one counter, in bits 13 to 8, and for `dscnt`, in bits 5 to 0.
const DOUBLE_WAITS: [(Counter, Op); 2] =
    [(Counter::Load, Op::S_WAIT_LOADCNT_DSCNT), (Counter::Store, Op::S_WAIT_STORECNT_DSCNT)];

/// For each counter, how many instructions may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counts([u8; 8]);

impl Counts {
    const ANY: u8 = u8::MAX;
    pub const NO_WAIT: Self = Self([Self::ANY; 8]);

    /// The wait that the calling convention asks for at a function's start.
    pub fn all_but_stores() -> Self {
        let mut counts = Self::NO_WAIT;
        for counter in Counter::ALL.into_iter().filter(|&counter| counter != Counter::Store) {
            counts.require(counter, 0);
        }
        counts
    }

    pub fn get(self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != Self::ANY)
    }

    /// Makes the wait at least this strict.
    #[inline]
    pub fn require(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = self.0[counter as usize].min(count);
    }

    fn take(&mut self, counter: Counter) -> Option<u16> {
        let count = self.get(counter)?;
        self.0[counter as usize] = Self::ANY;
        Some(count.into())
    }

    /// If `inst` is a wait for counters, adds what it waits for and returns true.
    pub fn absorb(&mut self, isa: Isa, inst: &Inst) -> bool {
        let imm = inst.mods.imm as u16;
        let mut require = |counter: Counter, count: u16| {
            if count < counter.limit(isa).into() {
                self.require(counter, count as u8);
            }
        };
        let counter_of = |waits: &[(Counter, Op)]| waits.iter().find(|wait| wait.1 == inst.op).map(|wait| wait.0);
        if inst.op == Op::S_WAITCNT {
            let Waitcnt { vm, exp, lgkm } = isa.unpack_waitcnt(imm);
            require(Counter::Load, vm.into());
            require(Counter::Export, exp.into());
            require(Counter::Lds, lgkm.into());
            match isa.subtarget().architecture().counters {
                WaitCounters::Combined => {}
                // These take any `s_waitcnt` as a wait for everything.
                WaitCounters::Split => Counter::ALL.into_iter().for_each(|counter| require(counter, 0)),
            }
        } else if inst.op == Op::S_WAITCNT_VSCNT && inst.src[0] == Operand::Reg(Reg::NULL, 1) {
            require(Counter::Store, imm & 63);
        } else if let Some(counter) = counter_of(&SINGLE_WAITS) {
            require(counter, imm & u16::from(counter.limit(isa)));
        } else if let Some(counter) = counter_of(&DOUBLE_WAITS) {
            require(counter, imm >> 8 & 63);
            require(Counter::Lds, imm & 63);
        } else {
            return false;
        }
        true
    }

    /// The fewest instructions that wait for these counts.
    pub fn emit(self, isa: Isa, origin: Origin, emit: impl FnMut(phys::Inst)) {
        match isa.subtarget().architecture().counters {
            WaitCounters::Combined => self.emit_combined(isa, origin, emit),
            WaitCounters::Split => self.emit_split(isa, origin, emit),
        }
    }

    fn emit_split(mut self, isa: Isa, origin: Origin, mut emit: impl FnMut(phys::Inst)) {
        for (counter, op) in DOUBLE_WAITS {
            if self.get(counter).is_some()
                && let Some(lds) = self.take(Counter::Lds)
                && let Some(count) = self.take(counter)
            {
                emit(control(op, count << 8 | lds, origin));
            }
        }
        for (counter, op) in SINGLE_WAITS {
            if let Some(count) = self.take(counter).filter(|_| isa.has(op)) {
                emit(control(op, count, origin));
            }
        }
    }

    fn emit_combined(mut self, isa: Isa, origin: Origin, mut emit: impl FnMut(phys::Inst)) {
        let [vm, exp, lgkm] = [Counter::Load, Counter::Export, Counter::Lds].map(|counter| self.0[counter as usize]);
        if [vm, exp, lgkm] != [Self::ANY; 3] {
            emit(control(Op::S_WAITCNT, isa.pack_waitcnt(Waitcnt { vm, exp, lgkm }), origin));
        }
        if let Some(count) = self.take(Counter::Store) {
            let mut wait = control(Op::S_WAITCNT_VSCNT, count, origin);
            wait.inst.src[0] = Operand::Reg(Reg::NULL, 1);
            emit(wait);
        }
    }
}
