//! Finds a register that is read on a path that does not define it.
//!
//! In SSA form that takes a dominator tree of each graph and O(n log n), however many values are live. After spilling it
//! takes live sets, which are then small.

use cranelift_entity::EntityRef;
use wavelift_graph::{Dominators, Predecessors, from_fn};

use super::graph::{Graph, phi_sources, pred_indices};
use super::liveness::Liveness;
use crate::Block;
use crate::virt::{Function, Opcode, Operand, VReg};

/// Needs a function whose edges and operands are valid.
pub(super) fn undefined_read(function: &Function) -> Option<VReg> {
    if is_in_ssa_form(function) {
        return undominated_read(function);
    }
    let liveness = Liveness::new(function);
    Graph::BOTH.into_iter().find_map(|graph| liveness.live_in(Block(0), graph).first()).map(|live| live.reg)
}

fn is_in_ssa_form(function: &Function) -> bool {
    let mut is_defined = vec![false; function.vregs.len()];
    let mut results = function.blocks.values().flat_map(|block| &block.insts).flat_map(|inst| function.defs(inst));
    results.all(|&result| match result {
        Operand::Virtual { reg, dwords, .. } => {
            dwords == function.vregs[reg].dwords && !std::mem::replace(&mut is_defined[reg.index()], true)
        }
        _ => true,
    })
}

/// The dominators along the forward edges. A block that has none into it counts as a successor of the entry.
fn forward_dominators(function: &Function, graph: Graph) -> Dominators {
    let predecessors = from_fn(function.blocks.len(), |block| {
        let preds = graph.preds(&function.blocks[Block::new(block)]).iter().map(|pred| pred.index());
        let earlier = preds.filter(move |&pred| pred < block);
        let is_cut_off = block > 0 && earlier.clone().next().is_none();
        earlier.chain(is_cut_off.then_some(0))
    });
    Dominators::new(&Predecessors::new(&predecessors), &predecessors)
}

fn undominated_read(function: &Function) -> Option<VReg> {
    let dominators = Graph::BOTH.map(|graph| forward_dominators(function, graph));
    let pred_indices = pred_indices(function);
    let mut homes = vec![None; function.vregs.len()];
    for (block, data) in function.blocks.iter() {
        let undominated = |homes: &[Option<u32>], source: Operand| {
            source.vreg().filter(|&reg| {
                let tree = &dominators[Graph::of(function.vregs[reg].bank) as usize];
                !homes[reg.index()].is_some_and(|home| tree.dominates(home as usize, block.index()))
            })
        };
        for inst in &data.insts {
            let sources = if inst.opcode == Opcode::Phi { &[] } else { function.uses(inst) };
            if let Some(reg) = sources.iter().find_map(|&source| undominated(&homes, source)) {
                return Some(reg);
            }
            function.defs(inst).iter().filter_map(|def| def.vreg()).for_each(|reg| homes[reg.index()] = Some(block.0));
        }
        let mut at_end = phi_sources(function, block, &pred_indices);
        if let Some(reg) = at_end.find_map(|position| undominated(&homes, function.operands[position])) {
            return Some(reg);
        }
    }
    None
}
