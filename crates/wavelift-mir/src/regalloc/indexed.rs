//! The code of [`Opcode::ReadIndexed`] and [`Opcode::WriteIndexed`].

use wavelift_isa::{Form, Op, Reg};

use super::rules::width;
use crate::code::{Arg, Code};
use crate::phys::Note;
use crate::virt::{Function, Inst, Opcode};

/// The bits of `s_set_gpr_idx_on` that index a move's source and its destination.
const INDEX_SOURCE: i32 = 1;
const INDEX_DESTINATION: i32 = 8;

/// `places` has the first register of each of the function's operands.
pub(super) fn emit(code: &mut Code, function: &Function, inst: &Inst, places: &[Reg], has_relative_moves: bool) {
    let (result, source) = (inst.def_range().start, inst.use_range().start);
    let writes = inst.opcode == Opcode::WriteIndexed;
    let (tuple, element) = if writes { (result, source + 2) } else { (source, result) };
    let index = Arg::from(places[source + 1]);
    let op = if has_relative_moves {
        code.op(Op::S_MOV_B32, &[Reg::M0.into()], &[index]);
        if writes { Op::V_MOVRELD_B32 } else { Op::V_MOVRELS_B32 }
    } else {
        code.op(Op::S_SET_GPR_IDX_ON, &[], &[index]).inst.mods.imm =
            if writes { INDEX_DESTINATION } else { INDEX_SOURCE };
        Op::V_MOV_B32
    };
    for dword in 0..width(function.operands[element]) as u16 {
        let (indexed, plain) = (places[tuple].plus(inst.mods.imm as u16 + dword), places[element].plus(dword));
        let (to, from) = if writes { (indexed, plain) } else { (plain, indexed) };
        let real = code.op(op, &[to.into()], &[from.into()]);
        (real.inst.form, real.note) =
            (Form::Short, Note::Indexed(places[tuple], width(function.operands[tuple]) as u8));
    }
    if !has_relative_moves {
        code.op(Op::S_SET_GPR_IDX_OFF, &[], &[]);
    }
}
