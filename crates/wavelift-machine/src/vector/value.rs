//! The types that one lane reads and produces.

use crate::float::Half;
use crate::operand::Type;

/// A value that one lane reads.
pub trait Value: Copy + 'static {
    const TYPE: Type;
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

/// The bits of a bfloat16.
#[derive(Clone, Copy)]
pub struct Bf16(pub u16);

/// Two f16 in a register.
#[derive(Clone, Copy)]
pub struct F16Pair(pub u32);

/// Two bfloat16 in a register.
#[derive(Clone, Copy)]
pub struct Bf16Pair(pub u32);

macro_rules! values {
    ($($type:ty: $kind:ident, |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Value for $type {
            const TYPE: Type = Type::$kind;

            #[inline(always)]
            fn from_bits($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_bits(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

values! {
    (): Unused, |_| {}, |()| 0;
    bool: Mask, |bits| bits as u32 != 0, |value| value.into();
    u16: Bits16, |bits| bits as u16, |value| value.into();
    i16: Bits16, |bits| bits as i16, |value| (value as u16).into();
    u32: Bits32, |bits| bits as u32, |value| value.into();
    i32: Bits32, |bits| bits as i32, |value| (value as u32).into();
    u64: Bits64, |bits| bits, |value| value;
    i64: Signed64, |bits| bits as i64, |value| value as u64;
    Half: F16, |bits| Half(bits as u16), |value| value.0.into();
    Bf16: Bf16, |bits| Bf16(bits as u16), |value| value.0.into();
    f32: F32, |bits| f32::from_bits(bits as u32), |value| f32::to_bits(value).into();
    f64: F64, |bits| f64::from_bits(bits), |value| f64::to_bits(value);
    F16Pair: F16Pair, |bits| F16Pair(bits as u32), |value| value.0.into();
    Bf16Pair: Bf16Pair, |bits| Bf16Pair(bits as u32), |value| value.0.into();
}

/// What one lane produces: a value, a bit of a lane mask, or both.
pub trait Output: 'static {
    type Value: Value;
    const HAS_FLAG: bool;
    fn split(self) -> (Self::Value, bool);

    /// Whether it is the operation's result.
    #[inline(always)]
    fn holds(&self) -> bool {
        true
    }
}

/// What a short cut gives, and whether that is right for the sources.
pub struct Provided<D>(pub D, pub bool);

impl<D: Output> Output for Provided<D> {
    type Value = D::Value;
    const HAS_FLAG: bool = D::HAS_FLAG;

    #[inline(always)]
    fn split(self) -> (D::Value, bool) {
        self.0.split()
    }

    #[inline(always)]
    fn holds(&self) -> bool {
        self.1
    }
}

/// The result of a comparison.
pub struct Flag(pub bool);

impl<V: Value> Output for V {
    type Value = V;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn split(self) -> (V, bool) {
        (self, false)
    }
}

impl<V: Value> Output for (V, bool) {
    type Value = V;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (V, bool) {
        self
    }
}

impl Output for Flag {
    type Value = ();
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> ((), bool) {
        ((), self.0)
    }
}

#[inline(always)]
pub fn is_nan<V: Value>(value: V) -> bool {
    match V::TYPE {
        Type::F16 => value.to_bits() as u32 & 0x7fff > 0x7c00,
        Type::F32 => f32::from_bits(value.to_bits() as u32).is_nan(),
        Type::F64 => f64::from_bits(value.to_bits()).is_nan(),
        _ => false,
    }
}
