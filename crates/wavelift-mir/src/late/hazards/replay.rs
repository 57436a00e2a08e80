//! Keeps runs of memory instructions safe to replay.
//!
//! With xnack, a page fault in a run of scalar memory instructions, or of vector memory ones, issues the whole run
//! again. So none of a run of two or more may overwrite what one of them reads, and a store may not follow a load,
//! which would then see it. Any other instruction ends a run. Where there is `xcnt`, that takes care of vector memory.

use wavelift_isa::{Class, Isa, Op, Traits};
use wavelift_target::Features;

use crate::late::flow::Edits;
use crate::late::operands::{control, is_lds_dma, is_vector_memory};
use crate::phys::Function;
use crate::regset::Regs;

/// A run of memory instructions.
#[derive(Default)]
struct Run {
    is_scalar: bool,
    reads: Regs,
    writes: Regs,
}

impl Run {
    fn add(&mut self, inst: &wavelift_isa::Inst) {
        self.reads.insert_operands(&inst.src);
        self.writes.insert_operands(&inst.dst);
    }
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let mut edits = Edits::default();
    // A run goes on into the next block, but not past a branch, which is another instruction.
    let mut current: Option<Run> = None;
    for block in function.blocks.values_mut() {
        for (at, inst) in block.insts.iter().enumerate() {
            let info = isa.info(inst.inst.op);
            let is_scalar = info.class == Class::Smem;
            if !is_scalar && (!is_vector_memory(info) || isa.subtarget().has(Features::WAIT_XCNT)) {
                current = None;
                continue;
            }
            if let Some(run) = current.as_mut().filter(|run| run.is_scalar == is_scalar) {
                let has_loaded = !run.writes.0.is_empty();
                run.add(&inst.inst);
                let stores = !info.is(Traits::LOAD) || info.is(Traits::ATOMIC) || is_lds_dma(&inst.inst, info);
                if !(has_loaded && (stores || run.reads.intersects(&run.writes))) {
                    continue;
                }
                edits.insert(at, control(Op::S_NOP, 0, inst.origin));
            }
            current.insert(Run { is_scalar, ..Run::default() }).add(&inst.inst);
        }
        edits.apply(&mut block.insts);
    }
}
