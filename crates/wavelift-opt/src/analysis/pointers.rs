//! Constant distances between pointers.

use wavelift_ir::{Constant, Op, Type, TypeKind, Value, address_space};

use crate::function::Function;

/// How many `getelementptr`s are looked through.
const MAX_STEPS: usize = 8;

impl Function<'_> {
    /// Calls `term` on each index of a `getelementptr` that is not a constant, with its scale in bytes, and gives the
    /// wrapping sum of the others. `None` if `term` gives up or an index is a vector.
    pub fn gep_terms(
        &self,
        source: Type,
        indices: impl IntoIterator<Item = Value>,
        mut term: impl FnMut(Value, u64) -> Option<()>,
    ) -> Option<i64> {
        let (types, mut current, mut offset) = (&self.module.types, source, 0_i64);
        for (step, index) in indices.into_iter().enumerate() {
            match &types[current] {
                _ if step == 0 => {}
                TypeKind::Struct { fields, .. } => {
                    let field = self.unsigned(index)? as usize;
                    offset = offset.wrapping_add(types.field_offsets(current)[field] as i64);
                    current = fields[field];
                    continue;
                }
                &(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) => current = element,
                _ => return None,
            }
            match self.signed(index) {
                Some(index) => offset = offset.wrapping_add(index.wrapping_mul(types.size(current) as i64)),
                None if types.vector_len(self.type_of(index)).is_some() => return None,
                None => term(index, types.size(current))?,
            }
        }
        Some(offset)
    }

    /// The base and the offset of a scalar `getelementptr` whose indices are constants.
    pub fn constant_step(&self, pointer: Value) -> Option<(Value, i64)> {
        let (base, offset) = match (self.op(pointer), self.constant(pointer)) {
            (Some(Op::Gep { source, base, indices }), _) => {
                (base, self.gep_terms(source, self.code[indices].iter().copied(), |_, _| None)?)
            }
            (_, Some(Constant::Gep { source, operands, .. })) => {
                (operands[0].into(), self.gep_terms(*source, operands[1..].iter().map(|&it| it.into()), |_, _| None)?)
            }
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
