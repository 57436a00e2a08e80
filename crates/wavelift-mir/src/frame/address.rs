//! Replaces stack objects by addresses.
//!
//! An offset that is too far for its instruction goes through the second of the spare SGPRs, which allocation keeps
//! free, so this works however many registers are live. SCC is kept wherever it is.

use wavelift_isa::{Class, Isa, Op, Operand, Reg, Traits};
use wavelift_target::Subtarget;

use crate::Error;
use crate::code::{Arg, Code};
use crate::context::{Context, Slot};
use crate::convention::{has_buffer_scratch, spare_sgprs};
use crate::phys::{Inst, Note};

/// What a stack register counts for `bytes` in each lane.
pub(super) fn scaled(subtarget: Subtarget, bytes: i64) -> i64 {
    if has_buffer_scratch(subtarget) { bytes * i64::from(subtarget.wave.lanes()) } else { bytes }
}

/// For each instruction, whether SCC is live before it. It never is at the end of a block.
fn scc_liveness(insts: &[Inst], isa: Isa) -> Vec<bool> {
    let mut live = false;
    let before = insts.iter().rev().map(|inst| {
        let info = isa.info(inst.inst.op);
        let reads = info.is(Traits::READS_SCC) || inst.inst.src.contains(&Operand::Reg(Reg::SCC, 1));
        live = reads || live && !info.is(Traits::WRITES_SCC);
        live
    });
    let mut before: Vec<bool> = before.collect();
    before.reverse();
    before
}

/// The code of one block with each [`Note::Slot`] resolved against the register that `base` gives for it, or against 0.
pub(super) fn resolve(
    insts: &[Inst],
    context: &Context,
    base: impl Fn(Slot) -> Option<Reg>,
) -> Result<Vec<Inst>, Error> {
    let (subtarget, isa) = (context.subtarget, Isa::new(context.subtarget));
    let spare = spare_sgprs(context).plus(1);
    let mut code = Code::new(isa);
    code.insts.reserve(insts.len());
    // The far address that the spare register still holds.
    let mut held = None;
    for (inst, scc_is_live) in insts.iter().zip(scc_liveness(insts, isa)) {
        let Note::Slot(slot) = inst.note else {
            let writes = |operand: &Operand| matches!(*operand, Operand::Reg(reg, count) if (reg..reg.plus(count.into())).contains(&spare));
            held = held
                .filter(|_| (inst.note == Note::None || inst.note.is_for_waits()) && !inst.inst.dst.iter().any(writes));
            code.insts.push(*inst);
            continue;
        };
        code.origin = inst.origin;
        let (base, start) = (base(slot), context.frame.slots[slot].offset);
        let mut real = inst.inst;
        let class = isa.info(real.op).class;
        if let (Class::Salu, Operand::Reg(dst, _)) = (class, real.dst[0]) {
            address(&mut code, dst, base, start.wrapping_add(real.literal), scc_is_live.then_some(spare));
            held = held.filter(|_| !scc_is_live);
            continue;
        }
        let offset = i64::from(start) + i64::from(real.mods.imm);
        if offset < 0 && real.src[0] != Operand::None {
            let message = "an access to the stack has both a variable index and a negative offset".to_owned();
            return Err(Error { origin: inst.origin, message });
        }
        let near = offset.rem_euclid(i64::from(*isa.offset_range(real.op).end()) + 1);
        let far = scaled(subtarget, offset - near);
        if far != 0 && held.replace((base, far)) != Some((base, far)) {
            far_address(&mut code, spare, base, far, scc_is_live);
        }
        let register = if far == 0 { base } else { Some(spare) }.map(|reg| Operand::Reg(reg, 1));
        if class == Class::Buffer {
            real.src[3] = register.or(Operand::int(0)).unwrap_or_default();
        } else {
            real.src[2] = register.unwrap_or_default();
        }
        real.mods.imm = near as i32;
        code.insts.push(Inst { inst: real, note: Note::None, ..*inst });
    }
    Ok(code.insts)
}

/// Puts the private address `offset` bytes past `base` in `dst`. SCC is kept in `keep_scc` meanwhile, if given.
fn address(code: &mut Code, dst: Reg, base: Option<Reg>, offset: u32, keep_scc: Option<Reg>) {
    let subtarget = code.isa.subtarget();
    let Some(mut base) = base else { return code.constant(dst, offset, dst) };
    if offset == 0 && !has_buffer_scratch(subtarget) {
        return code.copy(dst, base);
    }
    keep_scc.inspect(|&kept| _ = code.op(Op::S_CSELECT_B32, &[kept.into()], &[Arg::Int(1), Arg::Int(0)]));
    if has_buffer_scratch(subtarget) {
        code.op(Op::S_LSHR_B32, &[dst.into()], &[base.into(), Arg::Int(subtarget.wave.lanes().ilog2().into())]);
        base = dst;
    }
    if offset != 0 {
        code.op(Op::S_ADD_I32, &[dst.into()], &[base.into(), Arg::Int((offset as i32).into())]);
    }
    keep_scc.inspect(|&kept| _ = code.op(Op::S_CMP_LG_U32, &[], &[kept.into(), Arg::Int(0)]));
}

fn far_address(code: &mut Code, dst: Reg, base: Option<Reg>, distance: i64, scc_is_live: bool) {
    let Some(base) = base else { return code.constant(dst, distance as u32, dst) };
    if scc_is_live {
        // Both terms are even, so the carry that comes in can be found again in the lowest bit of their sum.
        code.op(Op::S_ADDC_U32, &[dst.into()], &[base.into(), Arg::Int(distance)]);
        code.op(Op::S_BITCMP1_B32, &[], &[dst.into(), Arg::Int(0)]);
        code.op(Op::S_BITSET0_B32, &[dst.into()], &[Arg::Int(0), dst.into()]);
    } else {
        code.op(Op::S_ADD_I32, &[dst.into()], &[base.into(), Arg::Int(distance)]);
    }
}
