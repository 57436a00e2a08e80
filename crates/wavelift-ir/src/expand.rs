//! The instructions of LLVM 24 that readers turn into several older ones.

use crate::typing::Checked;
use crate::{Access, BinaryOp, Body, CastOp, Constant, Instruction, Module, Op, Type, TypeKind, Value, limits};

/// Adds instructions to the block that is being read. The last one, which gives the result, is returned instead.
pub(crate) struct Expander<'a> {
    pub(crate) module: &'a mut Module,
    pub(crate) body: &'a mut Body,
    pub(crate) line: u32,
}

type Typed = (Value, Type);

impl Expander<'_> {
    fn push(&mut self, instruction: Instruction) -> Value {
        self.body.push(Instruction { line: self.line, ..instruction }).into()
    }

    fn emit(&mut self, op: Op, ty: Type) -> Value {
        self.push(Instruction::new(op, ty))
    }

    fn resize(&mut self, (value, from): Typed, to: Type) -> Value {
        let is_narrower = self.module.types.bits(to) < self.module.types.bits(from);
        let op = if is_narrower { CastOp::Trunc } else { CastOp::ZExt };
        if from == to { value } else { self.emit(Op::Cast { op, value }, to) }
    }

    /// The integer type as wide as `field`, if that fits in `whole`.
    fn field_bits(&mut self, who: &str, field: Type, whole: Type) -> Checked<Type> {
        let types = &mut self.module.types;
        let TypeKind::Int(room) = types[whole] else { return Err(self.module.needs(who, "a byte type", whole)) };
        match types.bits(field) {
            bits if (1..=room).contains(&bits) => Ok(types.int(bits)),
            _ => Err(self.module.needs(who, &format!("a field of at most {room} bits"), field)),
        }
    }

    /// `bitextract`: the field of type `ty` that starts so many bits above the lowest.
    pub(crate) fn bit_extract(&mut self, ty: Type, (source, whole): Typed, offset: Typed) -> Checked<Instruction> {
        let bits = self.field_bits("bitextract", ty, whole)?;
        let offset = self.resize(offset, whole);
        let shifted = self.emit(Op::Binary { op: BinaryOp::LShr, lhs: source, rhs: offset }, whole);
        let value = self.resize((shifted, whole), bits);
        Ok(Instruction::new(Op::Cast { op: CastOp::Bitcast, value }, ty))
    }

    /// `bitinsert`, which replaces such a field.
    pub(crate) fn bit_insert(&mut self, (base, whole): Typed, field: Typed, offset: Typed) -> Checked<Instruction> {
        let bits = self.field_bits("bitinsert", field.1, whole)?;
        let offset = self.resize(offset, whole);
        let ones = self.module.constants.int(&self.module.types, bits, -1).into();
        let field = self.emit(Op::Cast { op: CastOp::Bitcast, value: field.0 }, bits);
        let [field, mask] = [field, ones].map(|value| {
            let lhs = self.resize((value, bits), whole);
            self.emit(Op::Binary { op: BinaryOp::Shl, lhs, rhs: offset }, whole)
        });
        // The bits of a byte type are poison one by one, and those of an integer all together.
        let base = self.emit(Op::Freeze { value: base }, whole);
        let filled = self.emit(Op::Binary { op: BinaryOp::Or, lhs: base, rhs: mask }, whole);
        let cleared = self.emit(Op::Binary { op: BinaryOp::Xor, lhs: filled, rhs: mask }, whole);
        Ok(Instruction::new(Op::Binary { op: BinaryOp::Or, lhs: cleared, rhs: field }, whole))
    }

    /// An `elementwise` atomic access to a vector of type `ty`, as one access for each element.
    pub(crate) fn elementwise(&mut self, whole: Instruction, pointer_type: Type, ty: Type) -> Checked<Instruction> {
        let (Op::Load { pointer, access } | Op::Store { pointer, access, .. } | Op::AtomicRmw { pointer, access, .. }) =
            whole.op
        else {
            return Ok(whole);
        };
        let TypeKind::Vector { element, len: len @ ..=limits::ELEMENTWISE_LEN } = self.module.types[ty] else {
            let what = format!("a vector of at most {} elements", limits::ELEMENTWISE_LEN);
            return Err(self.module.needs("an elementwise access", &what, ty));
        };
        // Instructions update an aligned pair of 16-bit floats at once.
        if self.module.types.is_float(ty) && self.module.types.bits(ty) == 32 && access.align.bytes() >= 4 {
            return Ok(whole);
        }
        let access = Access { align: access.align.min(self.module.types.atomic_align(element)), ..access };
        let mut result = self.module.constants.intern(ty, Constant::Poison).into();
        let mut last = whole;
        for lane in 0..len {
            if lane > 0 {
                result = self.push(last);
            }
            let index = self.module.constants.intern(Type::I32, Constant::Int(lane.into())).into();
            let indices = self.body.add_values(&[index]);
            let pointer = self.emit(Op::Gep { source: element, base: pointer, indices }, pointer_type);
            let mut part = |vector| self.emit(Op::ExtractElement { vector, index }, element);
            let op = match whole.op {
                Op::Store { value, .. } => Op::Store { pointer, value: part(value), access },
                Op::AtomicRmw { op, value, .. } => Op::AtomicRmw { op, pointer, value: part(value), access },
                _ => Op::Load { pointer, access },
            };
            last = Instruction { op, ..whole };
            if whole.ty != Type::VOID {
                let element = self.push(Instruction { ty: element, ..last });
                last = Instruction::new(Op::InsertElement { vector: result, element, index }, ty);
            }
        }
        Ok(last)
    }
}
