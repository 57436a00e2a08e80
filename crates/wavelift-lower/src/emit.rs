//! Shorthand for emitting LIR, with constants written in place.

use wavelift_isa::{self as isa, Modifiers};
use wavelift_lir::{Builder, Flags, Op, Predicate, Type, Value};

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

/// A value, or a constant that becomes one.
pub(crate) trait Operand: Copy {
    /// The value. An integer constant takes the type `ty`.
    fn value(self, b: &mut Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Builder, _: Type) -> Value {
        self
    }
}

macro_rules! integer_operands {
    ($($int:ty),*) => {$(
        impl Operand for $int {
            fn value(self, b: &mut Builder, ty: Type) -> Value {
                b.int(ty, self as u64)
            }
        }
    )*};
}

integer_operands!(i32, u32, i64, u64);

impl Operand for f32 {
    fn value(self, b: &mut Builder, _: Type) -> Value {
        b.b32(self.to_bits())
    }
}

impl Operand for f64 {
    fn value(self, b: &mut Builder, _: Type) -> Value {
        b.b64(self.to_bits())
    }
}

/// Emits one machine instruction. Its operands are [`Operand`]s, in which integers are dwords, and may themselves emit.
macro_rules! machine {
    ($lowering:expr, $op:expr $(, $operand:expr)*) => {{
        let operands = [$({
            let operand = $operand;
            $crate::emit::Operand::value(operand, &mut $lowering.b, wavelift_lir::Type::B32)
        }),*];
        $lowering.machine($op, &operands)
    }};
}

pub(crate) use machine;

macro_rules! integer_operations {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&mut self, left: Value, right: impl Operand) -> Value {
            self.binary(Op::$op, left, right, Flags::empty())
        }
    )*};
}

impl Lowering<'_> {
    integer_operations!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);
    integer_operations!(mul_hi_u MulHiU, mul_hi_s MulHiS, smin SMin, smax SMax, umin UMin, umax UMax);

    pub fn binary(&mut self, op: Op, left: Value, right: impl Operand, flags: Flags) -> Value {
        let ty = if matches!(op, Op::Shl | Op::LShr | Op::AShr) { Type::B32 } else { self.b[left].ty };
        let right = right.value(&mut self.b, ty);
        self.b.binary(op, left, right, flags)
    }

    /// `left - right`, for a constant on the left.
    pub fn sub_from(&mut self, left: impl Operand, right: Value) -> Value {
        let left = self.like(right, left);
        self.b.sub(left, right)
    }

    /// `operand` as a value of the type of `model`.
    pub fn like(&mut self, model: Value, operand: impl Operand) -> Value {
        let ty = self.b[model].ty;
        operand.value(&mut self.b, ty)
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: impl Operand) -> Value {
        let right = self.like(left, right);
        self.b.compare(predicate, left, right)
    }

    /// A choice between two operands, of which the second gives the type.
    pub fn select(&mut self, condition: Value, if_true: impl Operand, if_false: Value) -> Value {
        let if_true = self.like(if_false, if_true);
        self.b.select(condition, if_true, if_false)
    }

    /// A choice between two dwords.
    pub fn select32(&mut self, condition: Value, if_true: impl Operand, if_false: impl Operand) -> Value {
        let if_false = if_false.value(&mut self.b, Type::B32);
        self.select(condition, if_true, if_false)
    }

    /// The low dword of a value.
    pub fn low_dword(&mut self, value: Value) -> Value {
        if self.b[value].ty == Type::B32 { value } else { self.b.extract(value, 0, Type::B32) }
    }

    /// The low `bits` of a dword or a 64-bit value, extended to all of it.
    pub fn extend(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        if bits == self.b[value].ty.bits() {
            value
        } else if self.b[value].ty == Type::B32 {
            self.b.extend_low(value, bits, signed)
        } else {
            let [low, high] = self.b.halves(value);
            if bits <= 32 {
                let low = self.extend(low, bits, signed);
                return self.b.widen(low, signed);
            }
            let high = self.b.extend_low(high, bits - 32, signed);
            self.b.collect(&[low, high])
        }
    }

    /// A machine instruction, whose result has the type that the instruction table gives it.
    pub fn machine(&mut self, op: isa::Op, operands: &[Value]) -> Value {
        let ty = self.result_type(op);
        self.b.machine(op, ty, operands)
    }

    /// [`Lowering::machine`], with the default modifiers as `change` leaves them.
    pub fn machine_with(&mut self, op: isa::Op, operands: &[Value], change: impl FnOnce(&mut Modifiers)) -> Value {
        let mut mods = isa::Inst::new(op).mods;
        change(&mut mods);
        let ty = self.result_type(op);
        self.b.machine_with(op, ty, operands, mods)
    }

    /// [`Lowering::machine`], saturating the result.
    pub fn machine_clamped(&mut self, op: isa::Op, operands: &[Value]) -> Value {
        self.machine_with(op, operands, |mods| mods.flags |= isa::Flags::CLAMP)
    }

    /// [`Lowering::machine`] with modifiers and promises.
    pub fn machine_promising(&mut self, op: isa::Op, operands: &[Value], mods: Modifiers, flags: Flags) -> Value {
        let (ty, id) = (self.result_type(op), self.b.modifiers_id(op, mods));
        self.b.emit_with(Op::Machine(op, id), ty, operands, flags)
    }

    /// The carry mask of a machine instruction.
    pub fn carry_of(&mut self, value: Value) -> Value {
        self.b.emit(Op::Result(1), Type::BOOL, &[value])
    }

    /// Refuses an instruction that the processor lacks.
    pub fn require(&self, op: isa::Op) -> Result {
        if self.isa.has(op) {
            return Ok(());
        }
        self.refuse_for_target(&format!("has no instruction {}", format!("{op:?}").to_ascii_lowercase()))
    }

    /// An error that `says` what the processor lacks, as far as the function may use it.
    pub fn refuse_for_target<T>(&self, says: &str) -> Result<T> {
        let subtarget = self.b.context.subtarget;
        let restriction = subtarget.restriction().map_or(String::new(), |with| format!(" ({with})"));
        unsupported!("{} {says}{restriction}", subtarget.processor.name)
    }

    fn result_type(&self, op: isa::Op) -> Type {
        debug_assert!(self.isa.has(op), "{op:?}");
        match self.isa.info(op).dst[0] {
            slot if slot.ty == isa::Type::Mask => Type::BOOL,
            slot => Type::of_dwords(slot.dwords(self.b.context.subtarget.wave)),
        }
    }
}
