//! What LLVM's calling convention asks of registers and frames, and the registers that inserted code keeps for itself.

use wavelift_isa::{Bank, Reg};
use wavelift_target::{Features, Subtarget};

use crate::context::{Constraints, Context, Footprint, RETURN_ADDRESS, SlotKind};
use crate::regset::{RegSet, Regs};

/// The stack pointer is a multiple of this many bytes for each lane.
pub(crate) const STACK_ALIGN: u32 = 16;

/// The registers that a function must leave as it found them, as `llc-22` has them: mostly every other eight, and no
/// VGPR past the first 256. Of vector registers these are the ones whose enabled lanes are kept; the other lanes of all
/// are.
pub(crate) const CALLEE_SAVED: Regs = {
    let (mut saved, mut reg) = (Regs::EMPTY, Reg(0));
    while (reg.0 as usize) < Reg::COUNT {
        let is_saved = match (reg.bank(), reg.index()) {
            (Bank::Scalar, index @ 32..96) => index % 16 < 8,
            (Bank::Vector, index @ 40..256) => index % 16 >= 8,
            (Bank::Scalar, 96..106) | (Bank::Accumulator, 32..) => true,
            _ => false,
        };
        if is_saved {
            saved = saved.with(reg);
        }
        reg = reg.plus(1);
    }
    saved
};

/// Those of them that are kept on `subtarget`. AGPRs in a file of their own never are.
pub(crate) fn callee_saved(subtarget: &Subtarget) -> Regs {
    if subtarget.has_separate_agprs() {
        Regs(CALLEE_SAVED.0 & RegSet::below(Reg::agpr(0).0.into()))
    } else {
        CALLEE_SAVED
    }
}

impl Constraints {
    /// The registers that a call with these constraints leaves changed, besides its results.
    pub(crate) fn destroyed_by_call(&self, subtarget: &Subtarget) -> Regs {
        let between = |first: Reg, end: Reg| RegSet::below(end.0.into()) - RegSet::below(first.0.into());
        let touched = match self.footprint {
            _ if self.never_returns => RegSet::EMPTY,
            None => !RegSet::EMPTY,
            Some(Footprint([sgprs, vgprs, agprs])) => {
                // The call itself writes the return address. VCC, M0 and the like are not counted, so they are lost.
                let sgprs = sgprs.max(RETURN_ADDRESS.0 + 2);
                between(Reg::sgpr(0), Reg::sgpr(sgprs))
                    | between(Reg::VCC_LO, Reg::vgpr(0).plus(vgprs))
                    | between(Reg::in_bank(Bank::Accumulator, 0), Reg::in_bank(Bank::Accumulator, 0).plus(agprs))
            }
        };
        Regs(touched - callee_saved(subtarget).0)
    }

    /// Those registers of `within` that survive a call with these constraints.
    pub fn kept_by_call(&self, subtarget: &Subtarget, within: Footprint) -> impl Iterator<Item = Reg> + use<> {
        let destroyed = self.destroyed_by_call(subtarget);
        let registers = move |bank: Bank| (0..within.0[bank as usize]).map(move |index| Reg::in_bank(bank, index));
        crate::regset::BANKS.into_iter().flat_map(registers).filter(move |&reg| !destroyed.contains(reg))
    }
}

/// Whether scratch is reached through a buffer resource, with stack registers that count bytes for the whole wave.
pub(crate) fn has_buffer_scratch(subtarget: Subtarget) -> bool {
    !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)
}

/// Whether a function has objects that need more alignment than the stack pointer has.
pub(crate) fn realigns_frame(context: &Context) -> bool {
    !context.is_kernel
        && context.frame.slots.values().any(|slot| slot.align > STACK_ALIGN && slot.kind != SlotKind::Argument)
}

/// Two aligned SGPRs that hold nothing between instructions, for exchanging registers and forming far addresses.
pub(crate) fn spare_sgprs(context: &Context) -> Reg {
    let after_inputs = context.kernel_entry.initialized_sgprs.max(4).next_multiple_of(2);
    // The lowest pair that is neither an argument nor callee-saved.
    Reg::sgpr(if context.is_kernel && after_inputs < RETURN_ADDRESS.0 { after_inputs } else { 40 })
}
