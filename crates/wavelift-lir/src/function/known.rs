//! What is known about the bits of a value, worked out once, from its operands, when it is made.

use wavelift_isa::Op as Isa;
use wavelift_mir::AccessFlags;

use crate::{Function, Inst, Op, Type, Value};

/// Facts about a value of at most 64 bits, packed to keep an instruction small.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub(crate) struct Known {
    /// The bits that may be set.
    possible: u64,
    /// How many of the top bits are equal, at least 1.
    sign_bits: u8,
}

/// No frame is larger than the 256 KiB for each lane that the largest scratch size field allows.
const SLOT_ADDRESS_BITS: u64 = (1 << 21) - 1;

/// Every bit up to the highest one of `value`.
fn up_to(value: u64) -> u64 {
    u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0)
}

/// The low `bits` of `value`, with their sign extended.
pub(crate) fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Known {
    #[inline(always)]
    fn new(possible: u64, sign_bits: u32, ty: Type) -> Self {
        let possible = possible & ty.mask();
        let bits = ty.bits().min(64);
        let leading_zeros = if ty.bits() > 64 { 0 } else { possible.leading_zeros() - (64 - bits) };
        let sign_bits = sign_bits.max(leading_zeros).min(bits).max(1) as u8;
        Self { possible, sign_bits }
    }

    pub(crate) fn possible(self) -> u64 {
        self.possible
    }

    pub(crate) fn sign_bits(self) -> u32 {
        self.sign_bits.into()
    }

    /// Takes each fact that is given in place of its own.
    pub(crate) fn replace(&mut self, possible: Option<u64>, sign_bits: Option<u32>, ty: Type) {
        if (1..=64).contains(&ty.bits()) {
            *self = Self::new(possible.unwrap_or(self.possible), sign_bits.unwrap_or(self.sign_bits()), ty);
        }
    }

    pub(crate) fn add_zeros(&mut self, zeros: u64, ty: Type) {
        if ty.bits() <= 64 {
            *self = Self::new(self.possible() & !zeros, self.sign_bits.into(), ty);
        }
    }

    /// What holds for both of two values.
    pub(crate) fn common(self, other: Self) -> Self {
        Self { possible: self.possible | other.possible, sign_bits: self.sign_bits.min(other.sign_bits) }
    }

    #[inline(always)]
    pub(crate) fn of(function: &Function, op: Op, ty: Type, operands: &[Value]) -> Self {
        let is_unknown = match op {
            Op::Machine(op, _) => !counts_bits(op) && !matches!(op, Isa::BUFFER_LOAD_UBYTE | Isa::BUFFER_LOAD_USHORT),
            Op::Extract(_) => function[operands[0]].ty != Type::B64,
            _ => matches!(op, Op::Param),
        };
        if is_unknown || ty == Type::VOID || ty.bits() > 64 {
            return Self { possible: ty.mask(), sign_bits: 1 };
        }
        Self::from_operands(function, op, ty, operands)
    }

    /// [`Known::of`] an operation of at most 64 bits that [is arithmetic](Op::is_arithmetic).
    #[inline(always)]
    pub(crate) fn of_arithmetic(function: &Function, op: Op, ty: Type, operands: [Value; 2]) -> Self {
        debug_assert!((1..=64).contains(&ty.bits()));
        let (possible, sign_bits) = transfer_arithmetic(op, ty.bits(), &function[operands[0]], &function[operands[1]]);
        Self::new(possible, sign_bits, ty)
    }

    #[inline(never)]
    fn from_operands(function: &Function, op: Op, ty: Type, operands: &[Value]) -> Self {
        let (possible, sign_bits) = transfer(function, op, ty, operands);
        Self::new(possible, sign_bits, ty)
    }
}

fn counts_bits(op: Isa) -> bool {
    matches!(op, Isa::V_BCNT_U32_B32 | Isa::V_MBCNT_LO_U32_B32 | Isa::V_MBCNT_HI_U32_B32)
}

/// The bits that the result may have set, and its sign bits.
fn transfer(function: &Function, op: Op, ty: Type, operands: &[Value]) -> (u64, u32) {
    let bits = ty.bits();
    let possible = |index: usize| function.possible_bits(operands[index]);
    let signs = |index: usize| function.sign_bits(operands[index]);
    match op {
        Op::Const([low, high]) => {
            let value = u64::from(low) | u64::from(high) << 32;
            let signed = sign_extend(value, bits);
            (value, (signed ^ signed >> 63).leading_zeros() - (64 - bits))
        }
        Op::PerLane | Op::FirstLane | Op::Freeze => (possible(0), signs(0)),
        Op::Collect if operands.len() == 2 => {
            let extends_sign = function[operands[1]].is(Op::AShr)
                && function.operands(operands[1])[0] == operands[0]
                && function.constant(function.operands(operands[1])[1]) == Some(31);
            (possible(0) | possible(1) << 32, if extends_sign { 32 + signs(0) } else { signs(1) })
        }
        Op::Extract(0) if function[operands[0]].ty == Type::B64 => (possible(0), signs(0).saturating_sub(32)),
        Op::Extract(1) if function[operands[0]].ty == Type::B64 => (possible(0) >> 32, signs(0)),
        _ if op.is_arithmetic() => transfer_arithmetic(op, bits, &function[operands[0]], &function[operands[1]]),
        Op::SignExtend(width) => (sign_extend(possible(0), width.into()) as u64, 33 - u32::from(width)),
        Op::Pack16 => (possible(0) & 0xffff | possible(1) << 16, 1),
        Op::Select => (possible(1) | possible(2), signs(1).min(signs(2))),
        Op::Load(memory) if memory.bytes < 4 && memory.access.flags.contains(AccessFlags::SIGNED) => {
            (u64::MAX, 33 - 8 * u32::from(memory.bytes))
        }
        Op::Load(memory) if memory.bytes < 4 => ((1 << (8 * memory.bytes)) - 1, 1),
        Op::SlotAddress(_) => (SLOT_ADDRESS_BITS, 1),
        Op::Machine(op, _) if counts_bits(op) => (up_to(possible(1) + 32), 1),
        Op::Machine(Isa::BUFFER_LOAD_UBYTE, _) => (0xff, 1),
        Op::Machine(Isa::BUFFER_LOAD_USHORT, _) => (0xffff, 1),
        _ => (u64::MAX, 1),
    }
}

#[inline(always)]
fn transfer_arithmetic(op: Op, bits: u32, left: &Inst, right: &Inst) -> (u64, u32) {
    let possible = |index: usize| [left, right][index].known.possible();
    let signs = |index: usize| [left, right][index].known.sign_bits();
    let amount = || if let Op::Const([amount, _]) = right.op { Some(amount & (bits - 1)) } else { None };
    match op {
        // A carry can reach a bit only if it does when every possible bit is set.
        Op::Add => (possible(0) | possible(1) | possible(0).wrapping_add(possible(1)), signs(0).min(signs(1)) - 1),
        Op::Sub => {
            let either = possible(0) | possible(1);
            (either | either.wrapping_neg(), signs(0).min(signs(1)) - 1)
        }
        Op::Mul => {
            let low = u64::MAX.checked_shl(possible(0).trailing_zeros() + possible(1).trailing_zeros()).unwrap_or(0);
            let high = possible(0).checked_mul(possible(1)).map_or(u64::MAX, up_to);
            (low & high, (signs(0) + signs(1)).saturating_sub(bits + 1))
        }
        Op::MulHiU => (up_to((possible(0) * possible(1)) >> 32), 1),
        Op::And => (possible(0) & possible(1), signs(0).min(signs(1))),
        Op::Or | Op::Xor | Op::UMax => {
            let either = possible(0) | possible(1);
            (either, signs(0).min(signs(1)))
        }
        Op::SMin | Op::SMax => {
            let sign = 1 << (bits - 1);
            let cannot_be_negative = op == Op::SMax && possible(0) & possible(1) & sign == 0;
            ((possible(0) | possible(1)) & !(u64::from(cannot_be_negative) * sign), signs(0).min(signs(1)))
        }
        Op::UMin => ((possible(0) | possible(1)) & up_to(possible(0).min(possible(1))), signs(0).min(signs(1))),
        Op::Shl => match amount() {
            Some(amount) => (possible(0) << amount, signs(0).saturating_sub(amount)),
            None => (possible(0) | possible(0).wrapping_neg(), 1),
        },
        Op::LShr => (amount().map_or(up_to(possible(0)), |amount| possible(0) >> amount), 1),
        Op::AShr => match amount() {
            Some(amount) => ((sign_extend(possible(0), bits) >> amount) as u64, signs(0) + amount),
            None => (up_to(possible(0)), signs(0)),
        },
        _ => (u64::MAX, 1),
    }
}

impl Function {
    /// The bits of a value of at most 64 bits that are always zero.
    pub fn known_zeros(&self, value: Value) -> u64 {
        !self.possible_bits(value) & self[value].ty.mask()
    }

    /// How many of the top bits of a value are always equal, at least 1.
    pub fn sign_bits(&self, value: Value) -> u32 {
        self[value].known.sign_bits()
    }

    /// A dword, no dearer than `value`, that has the same low `bits`.
    pub fn low_bits(&self, mut value: Value, bits: u32) -> Value {
        let needed = u64::MAX >> (64 - bits);
        for _ in 0..4 {
            value = match (self[value].op, self.operands(value)) {
                (Op::And, &[rest, mask]) if self.constant(mask).is_some_and(|mask| needed & !mask == 0) => rest,
                (Op::Or | Op::Xor | Op::Add, &[rest, other]) | (Op::Or | Op::Xor | Op::Add, &[other, rest])
                    if self.possible_bits(other) & needed == 0 =>
                {
                    rest
                }
                (Op::SignExtend(width), &[rest]) if u32::from(width) >= bits => rest,
                (Op::Pack16, &[low, _]) if bits <= 16 => low,
                _ => break,
            };
        }
        value
    }

    /// The bits that a value may have set, which is also the most that it can be.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self[value].known.possible()
    }

    /// Whether its sign bit is known to be clear.
    pub fn is_non_negative(&self, value: Value) -> bool {
        self.possible_bits(value) >> (self[value].ty.bits() - 1) == 0
    }
}
