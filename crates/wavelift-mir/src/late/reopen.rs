//! Readies stored code, which may be final already, for the passes that insert waits and work around errata.
//!
//! Needs a verified function. Afterwards it has no hint that counts instructions, since an insertion would break those,
//! and no dual pair that an erratum affects. Waits and padding stay. Linear.

use wavelift_isa::{Form, Isa, Op};

use super::operands::Span;
use super::pair_vopd::is_reliable;
use crate::Error;
use crate::phys::{Function, Inst, Note};

/// Fails for a dual pair that is unreliable and cannot be done as two instructions.
pub fn reopen(function: &mut Function) -> Result<(), Error> {
    let isa = Isa::new(function.context.subtarget);
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| !matches!((inst.inst.op, inst.note), (Op::S_CLAUSE | Op::S_DELAY_ALU, Note::None)));
        for at in 1..block.insts.len() {
            if let [x, y] = &mut block.insts[at - 1..=at]
                && (x.inst.form, x.note) == (Form::DualX, Note::None)
                && !is_reliable(isa, &x.inst, &y.inst)
            {
                separate(isa, x, y)?;
            }
        }
    }
    Ok(())
}

/// Both halves read before either writes, so the one that overwrites a source of the other comes second.
fn separate(isa: Isa, first: &mut Inst, second: &mut Inst) -> Result<(), Error> {
    let overwrites = |writer: &Inst, reader: &Inst| Span::of(writer.inst.dst[0]).is_in(&reader.inst.src);
    if overwrites(first, second) {
        std::mem::swap(first, second);
    }
    (first.inst.form, second.inst.form) = (Form::Short, Form::Short);
    if overwrites(first, second) || !isa.is_valid(&first.inst) || !isa.is_valid(&second.inst) {
        let (x, y) = (first.inst.op.name(), second.inst.op.name());
        let message = format!("the dual pair of {x} and {y} is unreliable on this processor, and cannot be separated");
        return Err(Error { origin: first.origin, message });
    }
    Ok(())
}
