//! What LLVM's calling convention asks of registers and frames, and the registers that inserted code keeps for itself.

use wavelift_isa::{Bank, Reg};
use wavelift_target::{Features, Subtarget};

use crate::context::{Context, RETURN_ADDRESS, SlotKind};
use crate::regset::Regs;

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
