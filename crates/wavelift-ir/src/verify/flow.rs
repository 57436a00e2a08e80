//! The shape of blocks, phis against predecessors, and dominance.

use cranelift_entity::EntityRef;
use wavelift_graph::{Dominators, Predecessors};

use crate::typing::Checked;
use crate::{Block, Body, Inst, List, Op, Value, ValueKind};

#[derive(Default)]
pub(super) struct Flow {
    predecessors: Predecessors,
    block_of: Vec<Block>,
    /// While a phi is checked: for each block, the edges that have no entry yet and the value of those that have.
    edges: Vec<(u32, Option<Value>)>,
    dominators: Dominators,
}

type Fault = (Inst, String);

/// Checks that the blocks divide the instructions, and that every block named by a terminator exists.
pub(super) fn check_layout(body: &Body) -> Checked<()> {
    if body.block_count() == 0 || body.block_insts(Block::ENTRY).next() != Some(Inst::new(0)) {
        return Err("the body must start with a block".into());
    }
    for block in body.blocks() {
        if !body.block_insts(block).next_back().is_some_and(|last| body[last].op.is_terminator()) {
            return Err(format!("block {} does not end in a terminator", block.index()));
        }
        if body.successors(block).iter().any(|successor| successor.index() >= body.block_count()) {
            return Err(format!("block {} branches to a block that does not exist", block.index()));
        }
    }
    Ok(())
}

impl Flow {
    pub(super) fn check(&mut self, body: &Body) -> Result<(), Fault> {
        self.analyze(body);
        if let Some(&predecessor) = self.predecessors.of(Block::ENTRY.index()).first() {
            return Err((
                body.terminator(Block::from_u32(predecessor)),
                "nothing may branch to the entry block".into(),
            ));
        }
        for block in body.blocks() {
            let terminator = body.terminator(block);
            let mut insts = body.block_insts(block).peekable();
            let first = insts.peek().copied().unwrap_or(terminator);
            while let Some(&inst) = insts.peek()
                && let Op::Phi { values, blocks } = body[inst].op
            {
                self.check_phi(body, block, values, blocks).map_err(|cause| (inst, cause))?;
                insts.next();
            }
            for inst in insts {
                let mut is_sound = true;
                body.for_each_operand(
                    inst,
                    #[inline(always)]
                    |operand| match operand.kind() {
                        ValueKind::Inst(definition) if (first..inst).contains(&definition) => {}
                        ValueKind::Const(_) => {}
                        _ => is_sound &= self.is_available(body, operand, block, inst),
                    },
                );
                let op = &body[inst].op;
                if !is_sound {
                    return Err((inst, self.explain_operands(body, block, inst)));
                } else if matches!(op, Op::Phi { .. }) {
                    return Err((inst, "a phi must come before the other instructions of its block".into()));
                } else if op.is_terminator() && inst != terminator {
                    return Err((inst, "a terminator must be the last instruction of its block".into()));
                }
            }
        }
        Ok(())
    }

    fn analyze(&mut self, body: &Body) {
        self.block_of.clear();
        self.block_of.reserve(body.inst_count());
        body.blocks().for_each(|block| self.block_of.resize(body.terminator(block).index() + 1, block));
        self.edges.clear();
        self.edges.resize(body.block_count(), (0, None));
        self.predecessors.compute(body);
        self.dominators.compute(body, &self.predecessors);
    }

    fn check_phi(&mut self, body: &Body, block: Block, values: List<Value>, blocks: List<Block>) -> Checked<()> {
        let predecessors = self.predecessors.of(block.index());
        let count = predecessors.len();
        if values.len() != count || blocks.len() != count {
            return Err(format!(
                "the phi needs one entry for each of the {count} edges into its block, but has {}",
                values.len()
            ));
        }
        for &predecessor in predecessors {
            let edge = &mut self.edges[predecessor as usize];
            *edge = (edge.0 + 1, None);
        }
        for (position, (&value, &source)) in (1..).zip(body[values].iter().zip(&body[blocks])) {
            let Some((remaining @ 1.., earlier)) = self.edges.get_mut(source.index()) else {
                return Err(format!("entry {position} of the phi names a block that has no such edge to this one"));
            };
            *remaining -= 1;
            if *earlier.get_or_insert(value) != value {
                return Err(format!("entry {position} of the phi differs from an earlier one for the same block"));
            }
            if !self.is_available(body, value, source, body.terminator(source)) {
                return Err(format!("entry {position} of the phi: {}", explain(body, value)));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn is_available(&self, body: &Body, value: Value, block: Block, user: Inst) -> bool {
        match value.kind() {
            ValueKind::Inst(definition) => self.block_of.get(definition.index()).is_some_and(|&home| {
                !self.dominators.is_reachable(block.index())
                    || if home == block {
                        definition < user
                    } else {
                        self.dominators.dominates(home.index(), block.index())
                    }
            }),
            ValueKind::Arg(index) => (index as usize) < body.params().len(),
            ValueKind::Const(_) => true,
        }
    }

    #[cold]
    fn explain_operands(&self, body: &Body, block: Block, inst: Inst) -> String {
        let mut cause = None;
        body.for_each_operand(inst, |operand| {
            if cause.is_none() && !self.is_available(body, operand, block, inst) {
                cause = Some(explain(body, operand));
            }
        });
        cause.unwrap_or_default()
    }
}

fn explain(body: &Body, value: Value) -> String {
    match value.as_inst().filter(|inst| inst.index() < body.inst_count()).map(|inst| body[inst].line) {
        None => "an operand does not exist".into(),
        Some(0) => "the definition of an operand does not dominate this use".into(),
        Some(line) => format!("the definition on line {line} does not dominate this use: a path gets here without it"),
    }
}
