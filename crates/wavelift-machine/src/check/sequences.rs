//! Errata of rare instructions that depend on the code around them. They are checked once, on decoding, so that they
//! cost nothing as waves run.

use std::ops::Range;

use wavelift_isa::{Atomic, Class, Inst, Isa, Op};
use wavelift_target::Features;

use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::trap::{Result, Trap};

const ABORT_TRAP: i32 = 2;
const DEALLOC_VGPRS: i32 = 3;
/// Longer than any compiler's stand-in for the trap handler.
const LOOKAHEAD: usize = 64;

/// Checks `inst`, which is at `place` in `code`.
pub fn check_sequence(
    machine: &Machine,
    inst: &Inst,
    code: &[u8],
    place: Range<usize>,
    findings: &mut Findings,
) -> Result {
    let (isa, imm) = (machine.isa(), inst.mods.imm);
    let following = path_from(isa, code, place.end).take(LOOKAHEAD);
    let (check, message) = match inst.op {
        Op::S_TRAP if imm == ABORT_TRAP && machine.has(Features::PRIV_ENABLED_TRAP2_NOP_BUG) => {
            // A halted wave may be resumed, so only a loop holds it.
            if following.filter(|next| next.op == Op::S_SETHALT).nth(1).is_some() {
                return Ok(());
            }
            (Check::TrapFallsThrough, "s_trap 2 may do nothing here, and no loop of s_sethalt follows it")
        }
        Op::S_SENDMSG if imm == DEALLOC_VGPRS && machine.architecture().control.release_needs_nop => {
            let previous = place.start.checked_sub(4).and_then(|at| isa.decode(&code[at..]).ok());
            if previous.is_some_and(|previous| previous.first.op == Op::S_NOP) {
                return Ok(());
            }
            (Check::ReleaseWithoutNop, "the message that frees the VGPRs needs an s_nop before it")
        }
        _ if machine.has(Features::FP_ATOMIC_TO_DENORM_MODE_HAZARD) && is_vector_float_atomic(isa, inst.op) => {
            if !sets_denormal_mode_at_once(isa, following) {
                return Ok(());
            }
            (Check::ModeAfterAtomic, "s_denorm_mode follows within 3 wait states, and may affect this atomic")
        }
        _ => return Ok(()),
    };
    findings.report(check, || Trap::new(format!("erratum: {message}")))
}

/// The instructions from `offset` on, taking each jump and no conditional branch.
fn path_from(isa: Isa, code: &[u8], offset: usize) -> impl Iterator<Item = Inst> {
    let mut next = Some(offset);
    std::iter::from_fn(move || {
        let at = next?;
        let decoded = isa.decode(code.get(at..)?).ok()?;
        next = match decoded.first.op {
            Op::S_BRANCH => (at + decoded.size).checked_add_signed(4 * isize::from(decoded.first.mods.imm as i16)),
            Op::S_ENDPGM | Op::S_SETPC_B64 | Op::S_SWAPPC_B64 => None,
            _ => Some(at + decoded.size),
        };
        Some(decoded.first)
    })
}

fn is_vector_float_atomic(isa: Isa, op: Op) -> bool {
    op.atomic().is_some_and(Atomic::is_float)
        && matches!(isa.info(op).class, Class::Flat | Class::Global | Class::Buffer)
}

/// A VALU instruction or a wait ends the hazard too.
fn sets_denormal_mode_at_once(isa: Isa, following: impl Iterator<Item = Inst>) -> bool {
    use Op::*;
    let mut wait_states = 0;
    for next in following {
        wait_states += match next.op {
            S_DENORM_MODE => return wait_states < 3,
            S_WAITCNT | S_WAITCNT_VSCNT | S_WAITCNT_VMCNT | S_WAITCNT_EXPCNT | S_WAITCNT_LGKMCNT | S_WAIT_IDLE => break,
            op if isa.info(op).class == Class::Valu => break,
            S_NOP => 1 + (next.mods.imm & 15),
            _ => 1,
        };
    }
    false
}
