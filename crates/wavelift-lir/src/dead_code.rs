//! Removes the values that nothing needs.
//!
//! Needs and keeps a normalized function. Guarantees: a count of the uses of each value. Cost: linear.

use cranelift_entity::EntityRef;

use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::{Function, Op, Value};

/// How often each value is used.
#[derive(Clone)]
pub struct Uses(Vec<u32>);

impl Uses {
    /// Whether it is used exactly once.
    pub fn is_single(&self, value: Value) -> bool {
        self.count(value) == 1
    }

    /// Zero for a value that was made after the count.
    pub fn count(&self, value: Value) -> u32 {
        self.0.get(value.index()).copied().unwrap_or(0)
    }
}

/// Removes the instructions and parameters that no effect, branch or result depends on, and counts the uses of the rest.
pub(crate) fn remove_dead_code(function: &mut Function, cfg: &Cfg) -> Uses {
    let mut counts = vec![0_u32; function.insts.len()];
    // Where a parameter stands among its block's.
    let mut indices = Vec::new();
    for block in function.blocks.values().filter(|block| !block.params.is_empty()) {
        indices.resize(counts.len(), 0);
        block.params.iter().enumerate().for_each(|(index, param)| indices[param.index()] = index as u32);
    }
    let (mut stack, mut may_have_dead_code) = (Vec::new(), vec![false; function.blocks.len()]);
    // Uses come after definitions, so one sweep from the end finds all but what a back edge makes needed.
    for (block, data) in function.blocks.iter().rev() {
        data.exit.operands().iter().for_each(|value| counts[value.index()] += 1);
        for &value in data.insts.iter().rev() {
            if function.effects(value) == Effects::Ordered {
                counts[value.index()] += 1;
            } else if counts[value.index()] == 0 {
                may_have_dead_code[block.index()] = true;
                continue;
            }
            match *function.operands(value) {
                [left, right] => {
                    counts[left.index()] += 1;
                    counts[right.index()] += 1;
                }
                ref operands => operands.iter().for_each(|operand| counts[operand.index()] += 1),
            }
        }
        stack.extend(data.params.iter().filter(|param| counts[param.index()] > 0));
        while let Some(value) = stack.pop() {
            let mut add_use = |operand: Value| {
                counts[operand.index()] += 1;
                if counts[operand.index()] == 1 && function[operand].block >= block {
                    stack.push(operand);
                }
            };
            function.operands(value).iter().for_each(|&operand| add_use(operand));
            if function[value].is(Op::Param) {
                for &pred in &cfg.blocks[function[value].block].preds {
                    add_use(function.blocks[pred].exit.edges()[0].args[indices[value.index()] as usize]);
                }
            }
        }
    }

    let is_live = |value: &Value| counts[value.index()] > 0;
    for block in function.blocks.keys() {
        if may_have_dead_code[block.index()] {
            function.blocks[block].insts.retain(is_live);
        }
        if !function.blocks[block].params.iter().all(is_live) {
            let params = std::mem::take(&mut function.blocks[block].params);
            for &pred in &cfg.blocks[block].preds {
                let mut params = params.iter();
                function.blocks[pred].exit.edges_mut()[0].args.retain(|_| params.next().is_some_and(is_live));
            }
            function.blocks[block].params = params.into_iter().filter(is_live).collect();
        }
    }
    Uses(counts)
}
