//! The walk over a function's blocks, and its control flow.
//!
//! Needs a verified body whose arguments are defined. Lowers each reachable block once, in reverse postorder, so that
//! every operand but a phi's is lowered before its use. Phis become block parameters. Linear in the size of the code.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wavelift_ir::{self as ir, Op};
use wavelift_lir::{Block, Edge, Exit};
use wavelift_mir::Origin;

use crate::error::{Result, Unsupported};
use crate::lowering::{Lowering, one_part};

/// A phi with more incoming values than this has them in a hash table.
const SEARCHED_INCOMING: usize = 8;

/// Where the blocks of the IR start in LIR.
pub(crate) struct Flow {
    starts: Vec<Block>,
    incoming: FxHashMap<(ir::Inst, ir::Block), ir::Value>,
    /// The greatest value that gets to each `switch` behind a range check, by its block.
    pub switch_limits: FxHashMap<ir::Block, u64>,
}

impl<'m> Lowering<'m> {
    /// Lowers the body, starting in the current block. An error comes with its instruction.
    pub fn lower_body(&mut self) -> Result<(), (ir::Inst, Unsupported)> {
        let order: Vec<_> = wavelift_graph::reverse_postorder(self.body).into_iter().map(ir::Block::new).collect();
        self.analyze(&order)?;
        self.choose_promotions(&order);
        self.share_slots(&order);
        let flow = self.create_blocks(&order);
        self.plan_whole_wave(&order)?;
        for &block in &order {
            self.b.switch_to(flow.starts[block.index()]);
            self.enter_with_variables(block);
            for inst in self.body.block_insts(block) {
                self.b.set_origin(Origin(inst.as_u32()));
                let result = match self.body[inst].op {
                    Op::Br { .. } | Op::CondBr { .. } | Op::Switch { .. } => {
                        self.lower_branch(&flow, block, inst);
                        Ok(())
                    }
                    _ if self.abi.whole_wave.is_used() => self.lower_among_units(inst),
                    _ => self.lower_instruction(inst),
                };
                if result.is_err() || self.operand_fault.is_some() {
                    self.operand_fault.take().map_or(result, Err).map_err(|cause| (inst, cause))?;
                }
                self.check_total_size().map_err(|cause| (inst, cause))?;
            }
        }
        Ok(())
    }

    fn phis(&self, block: ir::Block) -> impl Iterator<Item = (ir::Inst, &'m [ir::Value], &'m [ir::Block])> + use<'m> {
        let body = self.body;
        body.block_insts(block).map_while(move |inst| match body[inst].op {
            Op::Phi { values, blocks } => Some((inst, &body[values], &body[blocks])),
            _ => None,
        })
    }

    fn create_blocks(&mut self, order: &[ir::Block]) -> Flow {
        let starts = vec![self.b.current_block(); self.body.block_count()];
        let mut flow = Flow { starts, incoming: FxHashMap::default(), switch_limits: self.switch_limits(order) };
        for &block in &order[1..] {
            let start = self.b.new_block();
            flow.starts[block.index()] = start;
            for (phi, values, blocks) in self.phis(block) {
                let params = match self.shape(self.body[phi].ty) {
                    shape if shape.is_plain_scalar() => one_part(self.b.add_param(start, shape.part_type())),
                    _ => self.part_types(self.body[phi].ty).iter().map(|&ty| self.b.add_param(start, ty)).collect(),
                };
                self.define(phi, &params);
                if self.counts_up(phi, values) {
                    self.b.promise_natural(params[0]);
                }
                if values.len() > SEARCHED_INCOMING {
                    flow.incoming.extend(blocks.iter().zip(values).map(|(&from, &value)| ((phi, from), value)));
                }
            }
        }
        flow
    }

    /// Whether a phi is an `i32` that starts at zero or above and only grows, without wrapping.
    fn counts_up(&self, phi: ir::Inst, values: &[ir::Value]) -> bool {
        let is_natural = |value| self.module.int_value(value).is_some_and(|number| number >> 31 == 0);
        let is_step = |inst: ir::Inst| match self.body[inst].op {
            Op::Binary { op: ir::BinaryOp::Add, lhs, rhs } => {
                lhs == phi.into() && is_natural(rhs) && self.body[inst].flags.contains(ir::Flags::NSW)
            }
            _ => false,
        };
        self.body[phi].ty == ir::Type::I32
            && values.iter().all(|&it| is_natural(it) || it.as_inst().is_some_and(is_step))
    }

    /// The edge from the end of one block to the start of another.
    pub fn edge(&mut self, flow: &Flow, from: ir::Block, to: ir::Block) -> Edge {
        let mut edge = Edge::from(flow.starts[to.index()]);
        for (phi, values, blocks) in self.phis(to) {
            let value = match values.len() {
                ..=SEARCHED_INCOMING => {
                    values[blocks.iter().position(|&block| block == from).expect("a phi names every predecessor")]
                }
                _ => flow.incoming[&(phi, from)],
            };
            match self.shape(self.body[phi].ty) {
                shape if shape.is_plain_scalar() => edge.args.push(self.scalar(value)),
                _ => edge.args.extend_from_slice(&self.parts(value)),
            }
        }
        self.pass_variables(edge, to)
    }

    fn lower_branch(&mut self, flow: &Flow, block: ir::Block, inst: ir::Inst) {
        match self.body[inst].op {
            Op::CondBr { condition, targets } if targets[0] != targets[1] => {
                let condition = self.scalar(condition);
                let [if_true, if_false] = targets.map(|target| self.edge(flow, block, target));
                self.b.branch(condition, if_true, if_false);
            }
            Op::Switch { value, cases, targets } => {
                self.lower_switch(flow, block, value, &self.body[cases], &self.body[targets]);
            }
            _ => {
                let edge = self.edge(flow, block, self.body.successors(block)[0]);
                self.b.exit(Exit::Jump(edge));
            }
        }
    }
}
