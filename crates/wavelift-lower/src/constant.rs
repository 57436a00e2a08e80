//! Constants and constant expressions as operands.

use wavelift_ir::{self as ir, Constant};

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

impl Lowering<'_> {
    /// The parts of a constant. If it cannot be lowered, they are undefined and [`Lowering::operand_fault`] says why.
    pub fn constant_parts(&mut self, constant: ir::Const) -> Parts {
        self.lower_constant(constant).unwrap_or_else(|fault| {
            self.operand_fault.get_or_insert(fault);
            self.undefined(self.module.constants.ty(constant))
        })
    }

    fn lower_constant(&mut self, constant: ir::Const) -> Result<Parts> {
        let ty = self.module.constants.ty(constant);
        let shape = self.shape(ty);
        Ok(match &self.module.constants[constant] {
            &(Constant::Int(bits) | Constant::Float(bits)) => Parts::from_slice(&[self.b.int(shape.part_type(), bits)]),
            Constant::Undef | Constant::Poison => self.undefined(ty),
            &Constant::Global(global) => Parts::from_slice(&[self.global_address(global)?]),
            _ => return unsupported!("this constant is not supported"),
        })
    }
}
