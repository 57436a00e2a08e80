//! Selects calls and inline assembly, whose operands have constraints.

use wavelift_mir::context::{Constraint, Constraints, ConstraintsId};
use wavelift_mir::virt::{Opcode, Operand};

use super::Selector;
use crate::effects::Effects;
use crate::uniformity::bank_of;
use crate::{Exit, Flags, Op, Value};

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value, id: ConstraintsId) {
        let constraints = &self.lir.context.constraints[id];
        let defs: Vec<Operand> = (0..constraints.defs.len())
            .map(|index| match self.results.get(&(value, index as u8)) {
                Some(&result) => self.def(result),
                None => self.mir.new_vreg(bank_of(constraints.defs[index]), 1),
            })
            .collect();
        let uses = self.constrained_sources(id, self.lir.operands(value));
        self.push(if constraints.assembly.is_some() { Opcode::Assembly(id) } else { Opcode::Call(id) }, &defs, &uses);
    }

    /// Where the current block has a call that can be a jump: no lane waits elsewhere, and only the return follows.
    pub(super) fn tail_call_position(&self) -> Option<usize> {
        let data = &self.lir.blocks[self.block];
        let returns = match &data.exit {
            Exit::Jump(edge) => {
                let target = &self.lir.blocks[edge.target];
                matches!(target.exit, Exit::Return(_)) && target.insts.is_empty()
            }
            exit => matches!(exit, Exit::Return(_)),
        };
        if !returns || self.uniformity.flow.blocks[self.block].waiting.is_some() || self.lir.context.is_kernel {
            return None;
        }
        let position = data.insts.iter().rposition(|&value| self.lir.effects(value) == Effects::Ordered)?;
        let call = &self.lir[data.insts[position]];
        (matches!(call.op, Op::Call(_)) && call.flags.contains(Flags::TAIL)).then_some(position)
    }

    pub(super) fn tail_call(&mut self, value: Value) {
        let Op::Call(id) = self.lir[value].op else { unreachable!("only a call is a tail call") };
        self.origin = self.lir[value].origin;
        let uses = self.constrained_sources(id, self.lir.operands(value));
        let constraints = Constraints { defs: Vec::new(), ..self.lir.context.constraints[id].clone() };
        let id = self.mir.context.constraints.push(constraints);
        self.push(Opcode::TailCall(id), &[], &uses);
    }

    pub(super) fn constrained_sources(&mut self, id: ConstraintsId, values: &[Value]) -> Vec<Operand> {
        let constraints = &self.lir.context.constraints[id];
        let source = |(&value, &constraint): (&Value, &Constraint)| match constraint {
            Constraint::Immediate(_) => Operand::None,
            _ if self.lir[value].is(Op::Undef) && constraints.assembly.is_none() => Operand::Undef(self.dwords(value)),
            Constraint::Tied(result) => self.value_in(value, bank_of(constraints.defs[usize::from(result)])),
            _ => self.value_in(value, bank_of(constraint)),
        };
        values.iter().zip(&constraints.uses).map(source).collect()
    }
}
