//! The prologue of a kernel, as `llc-22` has it.

use wavelift_isa::{Op, Reg};
use wavelift_target::architecture::ScratchBase;

use super::address::scaled;
use super::layout::Layout;
use crate::code::{Arg, Code};
use crate::context::{Context, SCRATCH_RESOURCE, STACK_POINTER};
use crate::convention::has_buffer_scratch;
use crate::{Error, Origin};

/// In a `hwreg` operand, all 32 bits of the register.
const WHOLE_REGISTER: i32 = 31 << 11;

/// Sets up scratch and the stack pointer, if the kernel needs them. Returns whether it sets the flat scratch base.
pub(super) fn prologue(code: &mut Code, context: &Context, layout: &Layout, has_calls: bool) -> Result<bool, Error> {
    let has_stack = has_calls || context.frame.has_dynamic_allocas;
    let entry = &context.kernel_entry;
    let sets_up_scratch = has_buffer_scratch(context.subtarget) && (has_stack || layout.bytes > 0);
    if sets_up_scratch {
        let (Some(SCRATCH_RESOURCE), Some(wave_offset)) =
            (entry.private_segment_buffer, entry.private_segment_wave_offset)
        else {
            let message = "it needs scratch, but is not handed the scratch resource and the wave's offset".to_owned();
            return Err(Error { origin: Origin::NONE, message });
        };
        let add_wave_offset = |code: &mut Code, dst: Reg, src: Reg| {
            code.op(Op::S_ADD_U32, &[dst.into()], &[src.into(), wave_offset.into()]);
            code.op(Op::S_ADDC_U32, &[dst.plus(1).into()], &[src.plus(1).into(), Arg::Int(0)]);
        };
        match (entry.flat_scratch_init, context.subtarget.architecture().scratch.base) {
            (Some(init), ScratchBase::HardwareRegisters(numbers)) => {
                add_wave_offset(code, init, init);
                for (number, half) in numbers.into_iter().zip(0..) {
                    code.op(Op::S_SETREG_B32, &[], &[init.plus(half).into()]).inst.mods.imm =
                        WHOLE_REGISTER | i32::from(number);
                }
            }
            (Some(init), ScratchBase::SgprPair) => add_wave_offset(code, Reg::FLAT_SCRATCH_LO, init),
            (None, _) => {}
        }
        add_wave_offset(code, SCRATCH_RESOURCE, SCRATCH_RESOURCE);
    }
    if has_stack {
        code.constant(STACK_POINTER, scaled(context.subtarget, layout.stride.into()) as u32, STACK_POINTER);
    }
    Ok(sets_up_scratch && entry.flat_scratch_init.is_some())
}
