//! Raises the alignment of loads and stores to what their addresses are known to have, so that more can be merged.
//!
//! One sweep counts the low zero bits of pointers and integers. A phi of a cycle has none. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Align, BinaryOp, CastOp, Constant, Inst, Op, Value, ValueKind, address_space};

use crate::function::Function;

/// No access gains from more than 16 bytes.
const MAX_ZEROS: u32 = 4;

struct Zeros(SecondaryMap<Inst, u8>);

pub(crate) fn raise_alignment(f: &mut Function<'_>) -> bool {
    let (mut zeros, mut has_changed) = (Zeros(f.table(0)), false);
    for inst in f.insts().collect::<Vec<_>>() {
        zeros.0[inst] = zeros.derive(f, inst).unwrap_or(0).min(MAX_ZEROS) as u8;
        let (Op::Load { pointer, .. } | Op::Store { pointer, .. }) = f[inst].op else { continue };
        let known = Align::from_bytes(1 << zeros.of(f, pointer)).unwrap_or(Align::ONE);
        if let Op::Load { access, .. } | Op::Store { access, .. } = &mut f[inst].op {
            has_changed |= known > access.align;
            access.align = access.align.max(known);
        }
    }
    has_changed
}

impl Zeros {
    fn of(&self, f: &Function<'_>, value: Value) -> u32 {
        let log2 = |align: Option<Align>| align.map_or(0, |align| align.log2().into());
        let zeros = match value.kind() {
            ValueKind::Inst(inst) => self.0[inst].into(),
            ValueKind::Arg(index) => log2(f.module.attributes.param(f.attribute_list(), index as usize).align),
            ValueKind::Const(_) => match (f.unsigned(value), f.base_and_offset(value)) {
                (Some(number), _) => number.trailing_zeros(),
                (None, (base, offset)) => match f.constant(base) {
                    Some(&Constant::Global(global)) if f.module[global].variable().is_some() => {
                        log2(f.module[global].align).min(offset.trailing_zeros())
                    }
                    _ => 0,
                },
            },
        };
        zeros.min(MAX_ZEROS)
    }

    fn derive(&self, f: &Function<'_>, inst: Inst) -> Option<u32> {
        use BinaryOp::*;
        let of = |value| self.of(f, value);
        Some(match f[inst].op {
            Op::Alloca { align, .. } => align.log2().into(),
            Op::Binary { op: Add | Sub | Or | Xor, lhs, rhs } | Op::Select { if_true: lhs, if_false: rhs, .. } => {
                of(lhs).min(of(rhs))
            }
            Op::Binary { op: And, lhs, rhs } => of(lhs).max(of(rhs)),
            Op::Binary { op: Mul, lhs, rhs } => of(lhs) + of(rhs),
            Op::Binary { op: Shl, lhs, rhs } => of(lhs) + f.unsigned(rhs).unwrap_or(0).min(64) as u32,
            Op::Cast { op: CastOp::SExt | CastOp::ZExt | CastOp::Trunc, value } => of(value),
            // Null has other bits in the spaces of 32-bit pointers.
            Op::Cast { op: CastOp::AddrSpaceCast, value }
                if f.module.types.address_space(f[inst].ty) == Some(address_space::GLOBAL) =>
            {
                of(value)
            }
            Op::Phi { values, .. } => f.code[values].iter().map(|&value| of(value)).min()?,
            Op::Gep { source, base, indices } => {
                let mut zeros = of(base);
                let offset = f.module.gep_offset(source, f.code[indices].iter().copied(), |index, scale| {
                    zeros = zeros.min(of(index) + scale.trailing_zeros());
                    Some(())
                })?;
                zeros.min(offset.trailing_zeros())
            }
            _ => 0,
        })
    }
}
