//! Constants and constant expressions as operands.

use wavelift_ir::{self as ir, Constant};

use crate::error::{Result, unsupported};
use crate::lowering::{Descent, Lowering, Parts, one_part};

/// The most operations in one operand. Bitcode can share subexpressions, and so describe a tree of any size.
const MAX_OPERATIONS: u32 = 1 << 16;
/// How deeply they may nest.
const MAX_DEPTH: u32 = 128;

impl Lowering<'_> {
    /// The parts of a constant. If it cannot be lowered, they are undefined and [`Lowering::operand_fault`] says why.
    pub fn constant_parts(&mut self, constant: ir::Const) -> Parts {
        let Descent { depth, operations } = self.descent;
        self.descent = Descent { depth: depth + 1, operations: if depth == 0 { 0 } else { operations + 1 } };
        let result = if depth > MAX_DEPTH || self.descent.operations > MAX_OPERATIONS {
            unsupported!("a constant expression may have {MAX_OPERATIONS} operations, nested {MAX_DEPTH} deep")
        } else {
            self.lower_constant(constant)
        };
        self.descent.depth = depth;
        result.unwrap_or_else(|fault| {
            self.operand_fault.get_or_insert(fault);
            self.undefined(self.module.constants.ty(constant))
        })
    }

    fn lower_constant(&mut self, constant: ir::Const) -> Result<Parts> {
        let ty = self.module.constants.ty(constant);
        let shape = self.shape(ty);
        Ok(match &self.module.constants[constant] {
            &(Constant::Int(bits) | Constant::Float(bits)) => one_part(self.b.int(shape.part_type(), bits)),
            Constant::WideInt(words) => {
                (0..shape.parts as usize).map(|at| self.b.b32((words[at / 2] >> (at % 2 * 32)) as u32)).collect()
            }
            Constant::Zero => self.repeated(ty, |b, part| b.int(part, 0)),
            Constant::Undef | Constant::Poison => self.undefined(ty),
            Constant::Aggregate(members) => {
                let lanes = members.iter().flat_map(|&member| self.constant_parts(member)).collect();
                self.pack(shape, lanes)
            }
            Constant::Bytes(bytes) => bytes.iter().map(|&byte| self.b.b32(byte.into())).collect(),
            Constant::Table(numbers) => {
                let part_type = self.shape(self.module.types.member(ty, 0).unwrap_or(ty)).part_type();
                numbers.iter().map(|&number| self.b.int(part_type, number)).collect()
            }
            &Constant::Global(global) => one_part(self.global_address(global)?),
            &Constant::Cast { op, value } => {
                self.check_size(self.module.constants.ty(value))?;
                self.cast(op, value.into(), ty)?
            }
            &Constant::Binary { op, lhs, rhs } if !op.is_float() => {
                self.integer_binary(op, [lhs.into(), rhs.into()], ir::Flags::empty())?
            }
            Constant::Gep { source, flags, operands } => {
                let indices: Vec<ir::Value> = operands[1..].iter().map(|&index| index.into()).collect();
                self.element_pointer(ty, *source, operands[0].into(), &indices, *flags)?
            }
            Constant::Metadata(_) => Parts::new(),
            Constant::Binary { .. } | Constant::Operation { .. } | Constant::InlineAsm(_) => {
                return unsupported!("this constant cannot be an operand");
            }
        })
    }
}
