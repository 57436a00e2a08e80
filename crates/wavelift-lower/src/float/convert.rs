//! Conversions between floating-point formats, and to and from integers. Each rounds once, in the current mode.

use wavelift_ir::{BinaryOp, FloatPredicate};
use wavelift_isa::Op::{
    self as Isa, V_BFI_B32, V_CVT_F16_F32, V_CVT_F16_I16, V_CVT_F16_U16, V_CVT_F32_F16, V_CVT_F32_F64, V_CVT_F32_I32,
    V_CVT_F32_U32, V_CVT_F64_F32, V_CVT_F64_I32, V_CVT_F64_U32, V_CVT_I16_F16, V_CVT_I32_F32, V_CVT_I32_F64,
    V_CVT_PK_BF16_F32, V_CVT_PK_F16_F32, V_CVT_U16_F16, V_CVT_U32_F32, V_CVT_U32_F64, V_FFBH_U32, V_FLOOR_F32,
    V_FLOOR_F64, V_FMA_F32, V_FMA_F64, V_LDEXP_F32, V_LDEXP_F64, V_MUL_F32, V_MUL_F64, V_TRUNC_F64,
};
use wavelift_lir::{Op, Predicate, Value};
use wavelift_target::Features;

use super::Format::{self, BFloat, Double, Half, Single};
use super::plain;
use crate::emit::machine;
use crate::int::Int;
use crate::lowering::Lowering;
use crate::parts::Byte;

const TWO_TO_32: f64 = (1_u64 << 32) as f64;
const FROM_BYTE: [Isa; 4] =
    [Isa::V_CVT_F32_UBYTE0, Isa::V_CVT_F32_UBYTE1, Isa::V_CVT_F32_UBYTE2, Isa::V_CVT_F32_UBYTE3];

impl Lowering<'_> {
    pub fn convert_float(&mut self, x: Value, from: Format, to: Format) -> Value {
        match (from, to) {
            _ if from == to => x,
            (Half, Single) => machine!(self, V_CVT_F32_F16, x),
            (BFloat, Single) => match self.source_half(x) {
                (dword, 0) => self.shl(dword, 16),
                (dword, _) => self.and(dword, 0xffff_0000_u32),
            },
            (Single, Half) => machine!(self, V_CVT_F16_F32, x),
            (Single | Double, BFloat) if !self.rounds_to_nearest() => {
                let direction = self.current_direction(BFloat);
                self.bfloat_in_direction(x, from, direction)
            }
            (Single, BFloat) => self.round_to_bfloat(x),
            (Single, Double) => machine!(self, V_CVT_F64_F32, x),
            (Double, Single) => machine!(self, V_CVT_F32_F64, x),
            (Double, Half) => {
                // With the low dword reduced to a sticky bit, every double in half's range is exactly a float.
                let [low, high] = self.b.halves(x);
                let high = if self.rounds_to_nearest() { high } else { self.high_dword_near_halves(x) };
                let sticky = self.umin(low, 1);
                let sticky = self.shl(sticky, 31);
                machine!(self, V_CVT_F16_F32, machine!(self, V_CVT_F32_F64, self.b.collect(&[sticky, high])))
            }
            (Double, BFloat) => {
                let odd = self.round_to_odd(x);
                self.round_to_bfloat(odd)
            }
            _ => {
                let single = self.convert_float(x, from, Single);
                self.convert_float(single, Single, to)
            }
        }
    }

    /// The high dword of a double that rounds to the same half as `x` in any direction, and lies well within the range
    /// of single precision, which has a direction of its own.
    fn high_dword_near_halves(&mut self, x: Value) -> Value {
        let [least, most] = [-30, 20].map(|exponent| (2_f64.powi(exponent).to_bits() >> 32) as u32);
        let (high, size) = (self.b.halves(x)[1], self.fabs(Double, x));
        let is_nonzero = self.compare_float_imm(FloatPredicate::Ogt, Double, size, 0.0);
        let is_finite = self.compare_float_imm(FloatPredicate::Olt, Double, size, f64::INFINITY);
        let (least, most) = (self.select32(is_nonzero, least, 0), self.select32(is_finite, most, -1));
        let magnitude = self.and(high, i32::MAX);
        let raised = self.umax(magnitude, least);
        machine!(self, V_BFI_B32, i32::MAX, self.umin(raised, most), high)
    }

    /// The float next to a double whose last bit is set, unless one is equal.
    fn round_to_odd(&mut self, x: Value) -> Value {
        let nearest = machine!(self, V_CVT_F32_F64, x);
        let back = machine!(self, V_CVT_F64_F32, nearest);
        let [exact, rounded] = [x, back].map(|value| self.fabs(Double, value));
        let went_up = self.compare_floats(FloatPredicate::Ogt, Double, rounded, exact);
        let is_inexact = self.compare_floats(FloatPredicate::One, Double, rounded, exact);
        self.odd_neighbour(nearest, went_up, is_inexact)
    }

    /// Of the floats around a result, one of which is `rounded`, that whose last bit is set. An exact one stays.
    pub(super) fn odd_neighbour(&mut self, rounded: Value, went_outward: Value, is_inexact: Value) -> Value {
        let [excess, sticky] = [went_outward, is_inexact].map(|condition| self.select32(condition, 1, 0));
        let truncated = self.sub(rounded, excess);
        self.or(truncated, sticky)
    }

    fn round_to_bfloat(&mut self, x: Value) -> Value {
        if self.isa.has(V_CVT_PK_BF16_F32) {
            return machine!(self, V_CVT_PK_BF16_F32, x, x);
        }
        let kept = self.lshr(x, 16);
        let last_bit = self.and(kept, 1);
        let biased = self.add(x, last_bit);
        let rounded = self.add(biased, 0x7fff);
        self.high_half_or_nan(x, rounded)
    }

    /// A float or double as a bfloat. `v_cvt_pk_bf16_f32` only rounds to nearest.
    pub(super) fn bfloat_in_direction(&mut self, mut x: Value, from: Format, direction: Value) -> Value {
        if from == Double {
            let odd = self.round_to_odd(x);
            x = self.flushed(Single, odd);
        }
        let kept = self.lshr(x, 16);
        let last_bit = self.and(kept, 1);
        let for_nearest = self.add(last_bit, 0x7fff);
        let bias = self.bfloat_bias(x, direction, for_nearest);
        let rounded = self.add(x, bias);
        self.high_half_or_nan(x, rounded)
    }

    /// The high half of `rounded`, or a NaN if `x` is one.
    fn high_half_or_nan(&mut self, x: Value, rounded: Value) -> Value {
        let is_nan = self.compare_floats(FloatPredicate::Uno, Single, x, x);
        let quiet = self.or(x, 0x40_0000);
        let result = self.select(is_nan, quiet, rounded);
        self.lshr(result, 16)
    }

    /// Two conversions to 16 bits as one packed instruction, where there is such. Those only round to nearest.
    pub fn fuse_conversions(&mut self, low: Value, high: Value) -> Option<Value> {
        let Op::Machine(op, _) = self.b[low].op else { return None };
        let packed = match op {
            V_CVT_F16_F32 => V_CVT_PK_F16_F32,
            V_CVT_PK_BF16_F32 => op,
            _ => return None,
        };
        let operands = [self.operand_of(low, plain(op))?, self.operand_of(high, plain(op))?];
        (self.isa.has(packed) && self.rounds_to_nearest()).then(|| self.machine(packed, &operands))
    }

    /// The double nearest to a 64-bit integer.
    pub fn double_from_long(&mut self, long: Value, signed: bool) -> Value {
        let [low, high] = self.b.halves(long);
        let high = machine!(self, if signed { V_CVT_F64_I32 } else { V_CVT_F64_U32 }, high);
        machine!(self, V_FMA_F64, high, TWO_TO_32, machine!(self, V_CVT_F64_U32, low))
    }

    /// The integer part of a double, which must be in range.
    pub fn long_from_double(&mut self, x: Value, signed: bool) -> Value {
        let whole = machine!(self, V_TRUNC_F64, x);
        let high = machine!(self, V_FLOOR_F64, machine!(self, V_MUL_F64, whole, 1.0 / TWO_TO_32));
        let low = machine!(self, V_CVT_U32_F64, machine!(self, V_FMA_F64, high, -TWO_TO_32, whole));
        let high = machine!(self, if signed { V_CVT_I32_F64 } else { V_CVT_U32_F64 }, high);
        self.b.collect(&[low, high])
    }

    pub fn int_to_float(&mut self, int: &Int, signed: bool, format: Format) -> Value {
        if int.bits == 16 && format == Half {
            return machine!(self, if signed { V_CVT_F16_I16 } else { V_CVT_F16_U16 }, int.value());
        }
        let mut filled = self.filled(int, signed);
        let signed = signed && (int.is_wide() || self.significant_bits(filled.value()) == filled.bits);
        let bits = match signed {
            _ if int.is_wide() => int.bits,
            true => filled.bits + 1 - self.b.sign_bits(filled.value()),
            false => self.significant_bits(filled.value()),
        };
        if bits <= 32 {
            filled = self.resize(&filled, 32, signed);
        }
        let value = filled.value();
        let single = match format {
            Double if bits <= 32 => return machine!(self, if signed { V_CVT_F64_I32 } else { V_CVT_F64_U32 }, value),
            Double if bits <= 64 => return self.double_from_long(value, signed),
            Half if bits <= 16 => return machine!(self, if signed { V_CVT_F16_I16 } else { V_CVT_F16_U16 }, value),
            _ if bits <= 8 && !signed => match self.byte_of(value, 0) {
                Byte::Of(dword, index) => machine!(self, FROM_BYTE[index as usize], dword),
                _ => machine!(self, FROM_BYTE[0], value),
            },
            // Whatever single precision rounds is beyond the range of a half.
            _ if bits <= if format == BFloat { 24 } else { 32 } => {
                machine!(self, if signed { V_CVT_F32_I32 } else { V_CVT_F32_U32 }, value)
            }
            _ => return self.long_to_float(&filled, signed, format),
        };
        self.convert_float(single, Single, format)
    }

    /// Converts the leading bits of the magnitude, with a sticky bit for the rest, and scales the result.
    fn long_to_float(&mut self, int: &Int, signed: bool, format: Format) -> Value {
        let magnitude = if signed { self.int_abs(int) } else { int.clone() };
        let zeros = if int.bits == 64 && format != BFloat {
            let zeros = machine!(self, V_FFBH_U32, self.b.halves(magnitude.value())[1]);
            self.umin(zeros, 32)
        } else {
            self.leading_zeros(&magnitude, false)
        };
        let amount = self.resize(&Int::new(32, zeros), int.bits, false);
        let normalized = self.int_op(BinaryOp::Shl, &magnitude, &amount);
        let mut limbs = self.limbs(&normalized);
        let first_kept = limbs.len() - if format == Double { 2 } else { 1 };
        let mut rest = self.b.b32(0);
        if format == BFloat {
            rest = self.and(limbs[first_kept], 0xff);
            limbs[first_kept] = self.lshr(limbs[first_kept], 8);
        }
        let rest = limbs[..first_kept].iter().fold(rest, |rest, &limb| self.or(rest, limb));
        let sticky = self.umin(rest, 1);
        limbs[first_kept] = self.or(limbs[first_kept], sticky);
        let leading = self.join(&limbs[first_kept..]);
        let exponent = self.sub_from(32 * first_kept as u32 + if format == BFloat { 8 } else { 0 }, zeros);
        if !self.rounds_to_nearest() {
            let sign = if signed { self.sign_mask(int) } else { self.b.b32(0) };
            return self.directed_product(leading, exponent, sign, format);
        }
        let scaled = match format {
            Double => machine!(self, V_LDEXP_F64, self.double_from_long(leading, false), exponent),
            _ => machine!(self, V_LDEXP_F32, machine!(self, V_CVT_F32_U32, leading), exponent),
        };
        let mut dwords = self.split(scaled);
        if let Some(high) = dwords.last_mut().filter(|_| signed) {
            *high = machine!(self, V_BFI_B32, i32::MAX, *high, self.sign_mask(int));
        }
        let result = self.join(&dwords);
        if format == Double { result } else { self.convert_float(result, Single, format) }
    }

    /// `leading * 2^exponent` with the sign of the dword `sign`, which a directed rounding must see. The sum of the two
    /// exact halves of `leading` rounds once.
    fn directed_product(&mut self, leading: Value, exponent: Value, sign: Value, format: Format) -> Value {
        let (wide, convert, halves) = match format {
            Double => (Double, V_CVT_F64_U32, self.b.halves(leading)),
            _ => (Single, V_CVT_F32_U32, [self.and(leading, 0xffff), self.lshr(leading, 16)]),
        };
        let sign = if wide == Double { self.b.collect(&[sign; 2]) } else { sign };
        let [low, high] = halves.map(|half| {
            let magnitude = machine!(self, convert, half);
            self.copy_sign(wide, magnitude, sign)
        });
        let weight = self.float_constant(wide, 2_f64.powi(wide.bits() as i32 / 2));
        let sum = self.fma(wide, high, weight, low);
        // A half must overflow in its own direction, and not in that of single precision.
        let exponent = if format == Half { self.smin(exponent, 32) } else { exponent };
        let scaled = self.ldexp(wide, sum, exponent);
        self.convert_float(scaled, wide, format)
    }

    /// The integer part of `x`. Out of range it is unspecified, except that a dword saturates and makes NaN zero.
    pub fn float_to_int(&mut self, x: Value, format: Format, bits: u32, signed: bool) -> Int {
        if format == Half && bits <= 16 {
            return Int::new(bits, machine!(self, if signed { V_CVT_I16_F16 } else { V_CVT_U16_F16 }, x));
        }
        if bits <= 32 || format == Half {
            let dword = match format {
                Double => machine!(self, if signed { V_CVT_I32_F64 } else { V_CVT_U32_F64 }, x),
                _ => {
                    let single = self.convert_float(x, format, Single);
                    machine!(self, if signed { V_CVT_I32_F32 } else { V_CVT_U32_F32 }, single)
                }
            };
            return self.resize(&Int::new(32, dword), bits, signed);
        }
        if bits <= 64 && format != Double && !self.has(Features::FULL_RATE_64_OPS) {
            let single = self.convert_float(x, format, Single);
            let magnitude = self.fabs(Single, single);
            let high = machine!(self, V_FLOOR_F32, machine!(self, V_MUL_F32, magnitude, 1.0 / TWO_TO_32 as f32));
            let low = machine!(self, V_FMA_F32, high, -TWO_TO_32 as f32, magnitude);
            let limbs = [low, high].map(|limb| machine!(self, V_CVT_U32_F32, limb));
            let (magnitude, sign) = (self.int_of_limbs(bits, &limbs), self.ashr(single, 31));
            return if signed { self.negate_by_mask(&magnitude, sign) } else { magnitude };
        }
        let double = self.convert_float(x, format, Double);
        if bits <= 64 {
            return Int::new(bits, self.long_from_double(double, signed));
        }
        let [_, exponent] = self.frexp(Double, double);
        let excess = self.sub(exponent, 64);
        let excess = self.smax(excess, 0);
        let leading = machine!(self, V_LDEXP_F64, self.fabs(Double, double), self.sub_from(0, excess));
        let leading = Int::new(64, self.long_from_double(leading, false));
        let [leading, amount] = [leading, Int::new(32, excess)].map(|int| self.resize(&int, bits, false));
        let magnitude = self.int_op(BinaryOp::Shl, &leading, &amount);
        let sign = self.sign_mask(&Int::new(64, double));
        if signed { self.negate_by_mask(&magnitude, sign) } else { magnitude }
    }

    /// `llvm.fptosi.sat` and `llvm.fptoui.sat`.
    pub fn float_to_int_saturating(&mut self, x: Value, format: Format, bits: u32, signed: bool) -> Int {
        let limits = [false, true].map(|greatest| match signed {
            true => self.signed_limit(bits, greatest),
            false => self.int_constant(bits, -i64::from(greatest)),
        });
        if bits <= 32 {
            let dword = self.float_to_int(x, format, 32, signed);
            let [least, greatest] = limits.map(|limit| self.resize(&limit, 32, signed));
            let raised = if signed && bits < 32 { self.int_extreme(Predicate::Sgt, &dword, &least) } else { dword };
            let below = if signed { Predicate::Slt } else { Predicate::Ult };
            let clamped = if bits < 32 { self.int_extreme(below, &raised, &greatest) } else { raised };
            return Int::new(bits, clamped.value());
        }
        let wide = if format == Double { Double } else { Single };
        let x = self.convert_float(x, format, wide);
        let bound = 2_f64.powi((bits - u32::from(signed)) as i32);
        let mut result = self.float_to_int(x, wide, bits, signed);
        let zero = self.int_constant(bits, 0);
        let cases = [
            (FloatPredicate::Ole, if signed { -bound } else { 0.0 }, &limits[0]),
            (FloatPredicate::Oge, bound, &limits[1]),
            (FloatPredicate::Uno, 0.0, &zero),
        ];
        for (predicate, bound, value) in cases {
            let applies = self.compare_float_imm(predicate, wide, x, bound);
            result = self.int_select(applies, value, &result);
        }
        result
    }
}
