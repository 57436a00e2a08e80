//! Constant distances between pointers.

use wavelift_ir::{Constant, Op, TypeKind, Value, address_space};

use crate::function::Function;

/// How many `getelementptr`s are looked through.
const MAX_STEPS: usize = 8;

impl Function<'_> {
    /// The base and the offset of a scalar `getelementptr` whose indices are constants.
    pub fn constant_step(&self, pointer: Value) -> Option<(Value, i64)> {
        let (base, offset) = match (self.op(pointer), self.constant(pointer)) {
            (Some(Op::Gep { source, base, indices }), _) => {
                (base, self.module.gep_offset(source, self.code[indices].iter().copied(), |_, _| None)?)
            }
            (_, Some(Constant::Gep { source, operands, .. })) => (
                operands[0].into(),
                self.module.gep_offset(*source, operands[1..].iter().map(|&it| it.into()), |_, _| None)?,
            ),
            _ => return None,
        };
        matches!(self.module.types[self.type_of(pointer)], TypeKind::Pointer(_)).then_some((base, offset))
    }

    /// A pointer as another one plus a number of bytes.
    pub fn base_and_offset(&self, pointer: Value) -> (Value, i64) {
        let (mut base, mut offset) = (pointer, 0_i64);
        for _ in 0..MAX_STEPS {
            let Some((inner, step)) = self.constant_step(base) else { break };
            (base, offset) = (inner, offset.wrapping_add(step));
        }
        // Offsets wrap at the width of the index.
        let is_narrow = self.space_of(pointer).is_some_and(|space| address_space::pointer_bits(space) != 64);
        (base, if is_narrow { i64::from(offset as i32) } else { offset })
    }
}
