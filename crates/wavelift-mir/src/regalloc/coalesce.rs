//! Lets the sources of a collect end there, by reading them from its result from then on.
//!
//! A source that outlives a collect has to be copied into it. Typically the halves of an address are read both as a
//! pair and, for the next address, one by one:
//!
//! ```text
//! %pair = collect %low, %high            %pair = collect %low, %high
//! load %pair                      ->     load %pair
//! %next = add %low, 16                   %next = add %pair[0], 16
//! ```
//!
//! Now `%low` dies at the collect, so it can join the pair's [web](super::webs) and be computed in place. This pass
//! removes no copy itself. Needs SSA form, and does nothing without it. Takes two passes.

use cranelift_entity::EntityRef;
use wavelift_isa::{Isa, Traits};

use super::file::{Content, Dword, DwordMap};
use super::rules::alignment;
use crate::Block;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// Rewrites sources so that fewer copies are needed.
pub fn coalesce(function: &mut Function) {
    if function.vregs.len() > Dword::MOST_VREGS {
        return;
    }
    let Some(facts) = survey(function) else { return };
    let mut operands = std::mem::take(&mut function.operands);
    let mut heirs =
        Heirs { function, facts, of_dword: DwordMap::new(function, None), has_any: vec![false; function.vregs.len()] };
    for (block, data) in function.blocks.iter() {
        for inst in data.insts.iter().filter(|inst| inst.opcode != Opcode::Phi) {
            heirs.redirect(&mut operands[inst.use_range()]);
            if let (Opcode::Collect, &[Operand::Virtual { reg, .. }]) = (inst.opcode, &operands[inst.def_range()]) {
                heirs.note_collect(block, reg, &operands[inst.use_range()]);
            }
        }
    }
    // A phi reads at the end of a predecessor, which for a loop's header comes later in the layout.
    for data in function.blocks.values() {
        for phi in data.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi) {
            heirs.redirect(&mut operands[phi.use_range()]);
        }
    }
    function.operands = operands;
}

/// A dword's heir is its copy in a collect's result, from which it is read after that collect.
struct Heirs<'a> {
    /// Without its operands, which are being rewritten.
    function: &'a Function,
    facts: Vec<Facts>,
    of_dword: DwordMap<Option<Dword>>,
    /// For each register, whether a dword of it has an heir. Few do, and this is quicker to ask.
    has_any: Vec<bool>,
}

impl Heirs<'_> {
    /// Makes a collect's result the heir of those sources that have none yet.
    fn note_collect(&mut self, block: Block, result: VReg, sources: &[Operand]) {
        if self.facts[result.index()].is_consumed {
            return;
        }
        let vregs = &self.function.vregs;
        for (content, index) in Content::joined(sources).zip(0..) {
            let Content::Virtual(source) = content else { continue };
            // Being in the block of its source's definition, the collect dominates all later uses of that.
            let dominates_uses = self.facts[source.reg().index()].block == block.0;
            if dominates_uses && vregs[source.reg()].bank == vregs[result].bank && self.of_dword[source].is_none() {
                self.of_dword[source] = Some(Dword::new(result, index));
                self.has_any[source.reg().index()] = true;
            }
        }
    }

    #[inline(always)]
    fn redirect(&self, sources: &mut [Operand]) {
        for source in sources {
            if let Operand::Virtual { reg, first, dwords } = *source
                && self.has_any[reg.index()]
                && let Some(heir) = self.of_tuple(reg, first.into(), dwords.into())
            {
                *source = Operand::Virtual { reg: heir.reg(), first: heir.index() as u8, dwords };
            }
        }
    }

    /// The heir of a tuple's first dword, if the heirs of all make one operand: side by side, and aligned.
    fn of_tuple(&self, reg: VReg, first: u32, dwords: u32) -> Option<Dword> {
        let heir = self.of_dword[Dword::new(reg, first)]?;
        let align = alignment(self.function.context.subtarget, self.function.vregs[reg].bank, dwords);
        let follows = |offset| {
            let next = self.of_dword[Dword::new(reg, first + offset)];
            next.is_some_and(|next| next.reg() == heir.reg() && next.index() == heir.index() + offset)
        };
        (heir.index().is_multiple_of(align) && (1..dwords).all(follows)).then_some(heir)
    }
}

#[derive(Clone, Copy)]
struct Facts {
    /// The block that defines it.
    block: u32,
    /// Something wants to take over its registers, which would need a copy of all of it if a part lived on.
    is_consumed: bool,
}

/// The facts of each register, or `None` if one is defined twice.
fn survey(function: &Function) -> Option<Vec<Facts>> {
    let isa = Isa::new(function.context.subtarget);
    let mut facts = vec![Facts { block: u32::MAX, is_consumed: false }; function.vregs.len()];
    for (block, data) in function.blocks.iter() {
        for inst in &data.insts {
            for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                if std::mem::replace(&mut facts[reg.index()].block, block.0) != u32::MAX {
                    return None;
                }
            }
            for reg in consumed_sources(function, isa, inst).iter().filter_map(|source| source.vreg()) {
                facts[reg.index()].is_consumed = true;
            }
        }
    }
    Some(facts)
}

/// The sources whose registers an instruction wants for its result, or wants to be certain ones.
#[inline]
fn consumed_sources<'a>(function: &'a Function, isa: Isa, inst: &Inst) -> &'a [Operand] {
    const ACCUMULATOR: u8 = 2;
    let sources = function.uses(inst);
    match inst.opcode {
        Opcode::Machine(op) => {
            let info = isa.info(op);
            let overwritten = info.tied.or(info.is(Traits::MFMA | Traits::WMMA).then_some(ACCUMULATOR));
            overwritten.map(usize::from).and_then(|index| sources.get(index..=index)).unwrap_or_default()
        }
        Opcode::Collect => &[],
        // Phis, calls, returns and the like.
        _ => sources,
    }
}
