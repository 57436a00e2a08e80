//! Selects [`Op::Pick`] and [`Op::Put`], whose index is the same in all lanes, as moves of indexed registers.

use wavelift_isa::{Bank, Op as IsaOp};
use wavelift_lir::{Flags, Op, Value};
use wavelift_mir::virt::{Opcode, Operand};

use super::Selector;
use super::operand::Source;

impl Selector<'_> {
    pub(super) fn indexed(&mut self, value: Value) {
        let operands = self.lir.operands(value);
        let (tuple, element) = (operands[0], operands.get(2).copied());
        let last = u64::from(self.dwords(tuple) - self.dwords(element.unwrap_or(value)));
        let (variable, offset) = self.without_offset(operands[1]).filter(|it| it.1 <= last).unwrap_or((operands[1], 0));
        let mut index = self.source(variable);
        index = self.in_bank(index, Bank::Scalar, 1).into();
        // An index beyond the end spoils only the result, and must not reach other registers.
        if self.lir.possible_bits(variable) > last - offset {
            index = self.temporary(IsaOp::S_MIN_U32, &[index, Source::Const(last - offset)]);
        }
        let uses = [self.tuple_in_vgprs(tuple), self.in_bank(index, Bank::Scalar, 1)];
        let def = self.def(value);
        let inst = match element.map(|element| self.value_in(element, Bank::Vector)) {
            Some(element) => self.push(Opcode::WriteIndexed, &[def], &[uses[0], uses[1], element]),
            None => self.push(Opcode::ReadIndexed, &[def], &uses),
        };
        inst.mods.imm = offset as i32;
    }

    /// Scalars go straight to the VGPRs, unless others read their tuple too and the SGPRs have room for it.
    fn tuple_in_vgprs(&mut self, tuple: Value) -> Operand {
        let dwords = self.dwords(tuple);
        let is_shared = !self.uses.is_single(tuple) && 2 * u16::from(dwords) + 16 < self.lir.context.budget.sgprs;
        if is_shared || !self.is_scalar(tuple) || !self.lir[tuple].is(Op::Collect) {
            return self.value_in(tuple, Bank::Vector);
        }
        let (sources, def) = (self.pieces_of(&[tuple]), self.mir.new_vreg(Bank::Vector, dwords));
        self.push(Opcode::Collect, &[def], &sources);
        def
    }

    /// `index` as a sum of a variable and a constant that does not wrap.
    fn without_offset(&self, index: Value) -> Option<(Value, u64)> {
        let (variable, offset) = self.lir.with_constant(index)?;
        let is_exact = match self.lir[index].op {
            Op::Add => self.lir[index].flags.contains(Flags::NUW),
            Op::Or => self.lir.possible_bits(variable) & offset == 0,
            _ => false,
        };
        is_exact.then_some((variable, offset))
    }
}
