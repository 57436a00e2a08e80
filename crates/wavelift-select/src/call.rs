//! Selects calls and inline assembly, whose operands have constraints.

use wavelift_lir::effects::Effects;
use wavelift_lir::flow::Flow;
use wavelift_lir::uniformity::bank_of;
use wavelift_lir::{Block, Exit, Flags, Function, Op, Value};
use wavelift_mir::Error;
use wavelift_mir::context::{Constraint, Constraints, ConstraintsId};
use wavelift_mir::virt::{Opcode, Operand};

use super::Selector;

/// Where `block` has a call that can be a jump: no lane waits elsewhere, and only the return follows.
pub(super) fn tail_call_position(lir: &Function, flow: &Flow, block: Block) -> Option<usize> {
    let data = &lir.blocks[block];
    let returns = match &data.exit {
        Exit::Jump(edge) => {
            let target = &lir.blocks[edge.target];
            matches!(target.exit, Exit::Return(_)) && target.insts.is_empty()
        }
        exit => matches!(exit, Exit::Return(_)),
    };
    if !returns || flow.blocks[block].waiting.is_some() || lir.context.is_kernel {
        return None;
    }
    let position = data.insts.iter().rposition(|&value| lir.effects(value) == Effects::Ordered)?;
    let call = &lir[data.insts[position]];
    (matches!(call.op, Op::Call(_)) && call.flags.contains(Flags::TAIL)).then_some(position)
}

/// Refuses a call with [`Flags::MUST_JUMP`] that cannot be a jump. Its frames would pile up and overflow unnoticed.
pub(crate) fn check_required_jumps(lir: &Function, flow: &Flow) -> Result<(), Error> {
    for (block, data) in lir.blocks.iter().filter(|_| !lir.context.is_kernel) {
        let Some(position) = data.insts.iter().position(|&value| lir[value].flags.contains(Flags::MUST_JUMP)) else {
            continue;
        };
        if tail_call_position(lir, flow, block) != Some(position) {
            let message = "this musttail call may recurse and cannot be a jump, because it needs the stack or only some \
                lanes may make it; use a loop or an ordinary call";
            return Err(Error { origin: lir[data.insts[position]].origin, message: message.to_owned() });
        }
    }
    Ok(())
}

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
