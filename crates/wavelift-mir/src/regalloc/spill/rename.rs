//! Gives each stay of a spilled value in registers a name of its own if it starts and ends in one block, so that the
//! plan need not find one home for all of them.

use cranelift_entity::EntityRef;

use crate::regalloc::graph::Graph;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::rules::part;
use crate::virt::{Function, Operand};

pub(super) fn rename_local_stays(function: &mut Function, liveness: &Liveness) {
    let redefined = crate::regalloc::verify::redefined(function);
    // For each register, its live dwords, and the operands of its stay if that started in this block.
    let mut stays: Vec<(u32, Option<Vec<usize>>)> = vec![(0, None); function.vregs.len()];
    for (block, data) in function.blocks.iter().filter(|(_, data)| !data.insts.is_empty()) {
        for live in Graph::BOTH.into_iter().flat_map(|graph| liveness.live_in(block, graph)) {
            stays[live.reg.index()].0 = live.mask;
        }
        for inst in &data.insts {
            let sources = if inst.opcode == crate::virt::Opcode::Phi { 0..0 } else { inst.use_range() };
            for (positions, are_results) in [(sources, false), (inst.def_range(), true)] {
                let mut ended = Vec::new();
                for position in positions {
                    let Some((reg, mask)) = part(function.operands[position]) else { continue };
                    if redefined[reg.index()] {
                        let (live, operands) = &mut stays[reg.index()];
                        if are_results && *live == 0 {
                            *operands = Some(Vec::new());
                        }
                        operands.iter_mut().for_each(|operands| operands.push(position));
                        *live = (*live | if are_results { mask } else { 0 }) & !liveness.dead[position];
                        ended.extend((*live == 0).then_some(reg));
                    }
                }
                for reg in ended {
                    let Some(operands) = stays[reg.index()].1.take() else { continue };
                    let name = function.vregs.push(function.vregs[reg]);
                    for position in operands {
                        if let Operand::Virtual { reg, .. } = &mut function.operands[position] {
                            *reg = name;
                        }
                    }
                }
            }
        }
        for live in Graph::BOTH.into_iter().flat_map(|graph| liveness.live_out(block, graph)) {
            stays[live.reg.index()] = (0, None);
        }
    }
}
