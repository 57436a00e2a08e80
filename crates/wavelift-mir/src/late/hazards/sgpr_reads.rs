//! Works around the stale copies of SGPRs that the vector ALU can keep after reading them.

use wavelift_isa::{Class, Depctr, Isa, Op, Operand, Reg, Traits, Type};

use super::{drains, insert_drain};
use crate::late::flow::{self, State};
use crate::late::operands::{EXEC, M0, SCC, Scalars, Span, VCC, issued, leaves_function, scalar_reads, scalar_writes};
use crate::phys::{Function, Note};

/// The registers that neither erratum affects.
const IMMUNE: Scalars = EXEC | M0 | SCC;
/// The call itself writes s[30:31], so only the callee can wait for that.
const RETURN_ADDRESS: Scalars = 3 << 30;
const TRAP_TEMPORARIES: Scalars = 0xffff << Reg::TTMP0.0;

/// Once the vector ALU has read either SGPR of an aligned pair, a later write to the pair must complete before
/// it is read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Writes {
    /// The pairs that the vector ALU may have read.
    exposed: Scalars,
    /// Their registers that the scalar ALU may still be writing.
    by_scalar: Scalars,
    /// Those that the vector ALU may still be writing.
    by_vector: Scalars,
}

impl State for Writes {
    fn merge(&mut self, other: &Self) -> bool {
        let old = *self;
        self.exposed |= other.exposed;
        self.by_scalar |= other.by_scalar;
        self.by_vector |= other.by_vector;
        *self != old
    }
}

impl Writes {
    const COUNTERS: [Depctr; 3] = [Depctr::SaSdst, Depctr::VaSdst, Depctr::VaVcc];

    /// The writes that `counter` counts.
    fn counted(self, counter: Depctr) -> Scalars {
        match counter {
            Depctr::SaSdst => self.by_scalar,
            Depctr::VaVcc => self.by_vector & VCC,
            _ => self.by_vector & !VCC,
        }
    }

    fn complete(&mut self, counter: Depctr) {
        match counter {
            Depctr::SaSdst => self.by_scalar = 0,
            _ => self.by_vector &= !self.counted(counter),
        }
    }
}

/// `set`, with the other register of each aligned pair.
fn whole_pairs(set: Scalars) -> Scalars {
    const EVEN: Scalars = Scalars::MAX / 3;
    ((set | set >> 1) & EVEN) * 3
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let wave = isa.subtarget().wave;
    let called = Writes { exposed: !IMMUNE, by_scalar: RETURN_ADDRESS, by_vector: 0 };
    let entry = if function.context.is_kernel { Writes::default() } else { called };
    flow::rewrite(function, entry, |function, block, writes, edits| {
        let insts = &function.blocks[block].insts;
        for (at, group) in issued(insts) {
            let (first, info) = (&group[0], isa.info(group[0].inst.op));
            match info.class {
                // These wait for all earlier writes of SGPRs themselves.
                Class::Smem | Class::Buffer => (writes.by_scalar, writes.by_vector) = (0, 0),
                Class::Sopp if first.inst.op == Op::S_WAITCNT_DEPCTR => {
                    Writes::COUNTERS
                        .into_iter()
                        .filter(|&each| drains(first, each))
                        .for_each(|each| writes.complete(each));
                }
                Class::Salu | Class::Sopp | Class::Valu => {
                    let is_vector = info.class == Class::Valu;
                    let read_by = |inst: &wavelift_isa::Inst| scalar_reads(inst, isa.info(inst.op), wave);
                    let mut read = group.iter().fold(0, |read, inst| read | read_by(&inst.inst)) & !IMMUNE;
                    if read & VCC != 0 {
                        read |= VCC;
                    }
                    if leaves_function(&first.inst) {
                        // The other function does not know.
                        read = !IMMUNE;
                    } else if !is_vector {
                        // The scalar ALU waits for the vector ALU's writes itself, and they complete in order.
                        for counter in [Depctr::VaSdst, Depctr::VaVcc] {
                            if writes.counted(counter) & read != 0 {
                                writes.complete(counter);
                            }
                        }
                    }
                    // LLVM numbers every trap temporary as s0. Waiting where it does keeps its pass usable as a check.
                    read |= Scalars::from(read & TRAP_TEMPORARIES != 0);
                    if read & (writes.by_scalar | writes.by_vector) != 0 {
                        let before = *writes;
                        let needed =
                            Writes::COUNTERS.into_iter().filter(|&counter| before.counted(counter) & read != 0);
                        needed.clone().for_each(|counter| writes.complete(counter));
                        insert_drain(insts, at, needed, edits);
                    }
                    if is_vector || leaves_function(&first.inst) {
                        writes.exposed |= whole_pairs(read);
                    }
                    let written = scalar_writes(&first.inst, info, wave) & writes.exposed & !IMMUNE;
                    // A write to one half of VCC replaces what is pending for that half alone.
                    writes.by_scalar &= !(written & VCC);
                    writes.by_vector &= !(written & VCC);
                    *if is_vector { &mut writes.by_vector } else { &mut writes.by_scalar } |= written;
                }
                _ => {}
            }
        }
    });
}

/// The SGPRs that the vector ALU may have read as a lane mask since they were last written.
#[derive(Clone, Copy, Default)]
struct Masks(Scalars);

impl State for Masks {
    fn merge(&mut self, other: &Self) -> bool {
        let news = other.0 & !self.0;
        self.0 |= news;
        news != 0
    }
}

/// In wave64, an ALU's write to an SGPR that was last read as a lane mask must complete before it is read.
pub(super) fn fix_mask_writes(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let wave = isa.subtarget().wave;
    // Another function may have read any SGPR as a mask.
    let is_called = !function.context.is_kernel;
    flow::rewrite(function, Masks(if is_called { !IMMUNE } else { 0 }), |function, block, masks, edits| {
        let insts = &function.blocks[block].insts;
        if is_called && block.0 == 0 && !insts.is_empty() && !drains(&insts[0], Depctr::SaSdst) {
            // For the return address.
            insert_drain(insts, 0, [Depctr::SaSdst], edits);
        }
        for (at, inst) in insts.iter().enumerate() {
            let info = isa.info(inst.inst.op);
            let written = scalar_writes(&inst.inst, info, wave) & !IMMUNE;
            let counter = match info.class {
                Class::Valu if written & VCC != 0 => Some(Depctr::VaVcc),
                Class::Valu => Some(Depctr::VaSdst),
                // A call has gone before a wait could follow it. An address waits within its own sequence.
                Class::Salu if !matches!(inst.note, Note::Call(_)) => Some(Depctr::SaSdst),
                _ => None,
            };
            if let Some(counter) = counter.filter(|_| written & masks.0 != 0)
                && !insts.get(at + 1).is_some_and(|next| drains(next, counter))
            {
                insert_drain(insts, at + 1, [counter], edits);
            }
            masks.0 = if matches!(inst.note, Note::Call(_)) { !IMMUNE } else { masks.0 & !written };
            if info.class == Class::Valu {
                let mask: Operand = if info.src[2].ty == Type::Mask { inst.inst.src[2] } else { Operand::None };
                masks.0 |= Span::of(mask).scalars() | if info.is(Traits::READS_VCC) { VCC } else { 0 };
            }
        }
    });
}
