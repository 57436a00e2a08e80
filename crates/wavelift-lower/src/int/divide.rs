//! Division of integers of up to 64 bits, which the hardware lacks. Operands come extended to their whole LIR type.

use wavelift_isa::Op::{
    V_ADD_F32, V_BFI_B32, V_CVT_F32_I32, V_CVT_F32_U32, V_CVT_I32_F32, V_CVT_U32_F32, V_FMA_F32, V_FMA_F64, V_MUL_F32,
    V_MUL_F64, V_RCP_IFLAG_F32,
};
use wavelift_lir::{Predicate, Type, Value};
use wavelift_target::Features;

use super::{Int, magic};
use crate::emit::machine;
use crate::format::{Format, RCP};
use crate::lowering::Lowering;

/// The widest dividend for [`Lowering::short_quotient`].
const SHORT_BITS: u32 = 21;

/// Which result of a division is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Quotient,
    Remainder,
}

impl Lowering<'_> {
    pub(super) fn quotient(&mut self, dividend: Value, divisor: Value, signed: bool, exact: bool) -> Value {
        match self.b.constant(divisor) {
            Some(constant) if exact && constant != 0 => {
                let zeros = constant.trailing_zeros();
                let [shifted, odd] = [dividend, divisor].map(|value| match signed {
                    true => self.ashr(value, zeros),
                    false => self.lshr(value, zeros),
                });
                self.mul(shifted, magic::inverse(self.b.constant(odd).expect("the builder folds constants")))
            }
            _ => self.divide(dividend, divisor, signed, Want::Quotient),
        }
    }

    pub(super) fn remainder(&mut self, dividend: Value, divisor: Value, signed: bool) -> Value {
        self.divide(dividend, divisor, signed, Want::Remainder)
    }

    fn divide(&mut self, dividend: Value, divisor: Value, signed: bool, want: Want) -> Value {
        let width = self.b[dividend].ty.bits();
        let unsigned_bits = self.significant_bits(dividend).max(self.significant_bits(divisor));
        let signed = signed && unsigned_bits == width;
        let signed_bits = |this: &Self, value| width + 1 - this.b.sign_bits(value);
        // The quotient of the least dword and -1 needs 33 bits.
        let fits_dword = match signed {
            true => signed_bits(self, dividend) < 32 && signed_bits(self, divisor) <= 32,
            false => unsigned_bits <= 32,
        };
        if width == 64 && fits_dword {
            let [dividend, divisor] = [dividend, divisor].map(|value| self.low_dword(value));
            let result = self.divide(dividend, divisor, signed, want);
            return self.b.widen(result, signed);
        }
        let dividend_bits = if signed { signed_bits(self, dividend) } else { self.significant_bits(dividend) };
        let quotient = match self.b.constant(divisor) {
            Some(0) => return self.like(dividend, 0),
            Some(constant) if signed => self.signed_quotient_by(dividend, constant),
            Some(constant) if constant.is_power_of_two() && want == Want::Remainder => {
                return self.and(dividend, constant - 1);
            }
            Some(constant) => self.unsigned_quotient_by(dividend, constant),
            // The bounds on the error of each estimate hold only when rounding to nearest.
            None if !self.rounds_to_nearest() => {
                return self.rounding_to_nearest(|this| this.divide(dividend, divisor, signed, want));
            }
            None if width == 32 && dividend_bits <= SHORT_BITS => self.short_quotient(dividend, divisor, signed),
            None if width == 64 => return self.divide_longs(dividend, divisor, signed, want),
            None if signed => return self.divide_magnitudes(dividend, divisor, want),
            None => return self.divide_dwords(dividend, divisor, want),
        };
        if want == Want::Quotient {
            return quotient;
        }
        let multiple = self.mul(quotient, divisor);
        let remainder = self.sub(dividend, multiple);
        if signed { remainder } else { self.at_most(remainder, self.upper_bound(divisor)) }
    }

    /// Tells the builder that `value` is at most `bound`.
    fn at_most(&mut self, value: Value, bound: u64) -> Value {
        if self.b.constant(value).is_none() {
            self.b.assume_zeros(value, !(u64::MAX >> (bound | 1).leading_zeros()));
        }
        value
    }

    fn unsigned_quotient_by(&mut self, dividend: Value, divisor: u64) -> Value {
        let (width, greatest) = (self.b[dividend].ty.bits(), self.upper_bound(dividend));
        if divisor.is_power_of_two() {
            return self.lshr(dividend, divisor.ilog2());
        }
        if greatest / divisor <= 1 {
            let fits = self.compare(Predicate::Uge, dividend, divisor);
            let zero = self.like(dividend, 0);
            return self.select(fits, 1, zero);
        }
        if let Some(magic) = magic::search(divisor, greatest, 24, 0)
            && u128::from(magic.factor) * u128::from(greatest) < 1 << width
        {
            let product = self.mul(dividend, magic.factor);
            return self.lshr(product, magic.shift);
        }
        let quotient = if let Some(magic) = magic::search(divisor, greatest, width, width) {
            let high = self.high_product(dividend, magic.factor);
            self.lshr(high, magic.shift - width)
        } else if divisor.is_multiple_of(2) {
            let shifted = self.lshr(dividend, divisor.trailing_zeros());
            self.unsigned_quotient_by(shifted, divisor >> divisor.trailing_zeros())
        } else {
            // Adds the dividend to the product and halves the sum, without overflow.
            let magic = magic::with_implied_bit(divisor, width);
            let high = self.high_product(dividend, magic.factor);
            let difference = self.sub(dividend, high);
            let half = self.lshr(difference, 1);
            let mean = self.add(half, high);
            self.lshr(mean, magic.shift - width - 1)
        };
        self.at_most(quotient, greatest / divisor)
    }

    fn signed_quotient_by(&mut self, dividend: Value, divisor: u64) -> Value {
        let ty = self.b[dividend].ty;
        let width = ty.bits();
        let is_negative = divisor >> (width - 1) != 0;
        let magnitude = if is_negative { divisor.wrapping_neg() & ty.mask() } else { divisor };
        let sign = self.ashr(dividend, width - 1);
        let quotient = if magnitude == 1 {
            dividend
        } else if magnitude.is_power_of_two() {
            let bias = self.lshr(if magnitude == 2 { dividend } else { sign }, width - magnitude.ilog2());
            let biased = self.add(dividend, bias);
            self.ashr(biased, magnitude.ilog2())
        } else {
            let magic = magic::search(magnitude, 1 << (width - 1), width, width)
                .expect("a dividend with one bit to spare always has a multiplier");
            let high = if ty == Type::B32 {
                let high = self.mul_hi_s(dividend, magic.factor);
                if magic.factor >> 31 == 0 { high } else { self.add(high, dividend) }
            } else {
                let high = self.high_product(dividend, magic.factor);
                let excess = self.and(sign, magic.factor);
                self.sub(high, excess)
            };
            let floor = self.ashr(high, magic.shift - width);
            self.sub(floor, sign)
        };
        if is_negative { self.sub_from(0, quotient) } else { quotient }
    }

    /// The high half of an unsigned product.
    fn high_product(&mut self, value: Value, factor: u64) -> Value {
        if self.b[value].ty == Type::B32 {
            return self.mul_hi_u(value, factor);
        }
        let [low, high] = self.b.halves(value);
        let [factor_low, factor_high] = [factor, factor >> 32].map(|half| self.b.b32(half as u32));
        let carry = self.mul_hi_u(low, factor_low);
        let [middle, first_carry] = self.multiply_add(high, factor_low, &[carry]);
        let [_, second_carry] = self.multiply_add(low, factor_high, &[middle]);
        let top = self.multiply_add(high, factor_high, &[first_carry, second_carry]);
        self.b.collect(&top)
    }

    /// Divides in single precision. Half a unit more keeps the exact quotient `0.5 / divisor` away from any integer,
    /// which for a short dividend is more than the 1.5 ulps that the reciprocal and the product lose.
    fn short_quotient(&mut self, dividend: Value, divisor: Value, signed: bool) -> Value {
        let (to_float, to_int) = if signed { (V_CVT_F32_I32, V_CVT_I32_F32) } else { (V_CVT_F32_U32, V_CVT_U32_F32) };
        let half =
            if signed { machine!(self, V_BFI_B32, i32::MAX, 0.5_f32, dividend) } else { self.b.b32(0x3f00_0000) };
        let biased = machine!(self, V_ADD_F32, machine!(self, to_float, dividend), half);
        let reciprocal = machine!(self, V_RCP_IFLAG_F32, machine!(self, to_float, divisor));
        machine!(self, to_int, machine!(self, V_MUL_F32, biased, reciprocal))
    }

    fn divide_magnitudes(&mut self, dividend: Value, divisor: Value, want: Want) -> Value {
        let width = self.b[dividend].ty.bits();
        let operands = [dividend, divisor].map(|value| Int::new(width, value));
        let [dividend, divisor] = operands.each_ref().map(|int| self.int_abs(int).value());
        let result = self.divide_unsigned(dividend, divisor, want);
        let signs = if want == Want::Remainder {
            operands[0].value()
        } else {
            self.xor(operands[0].value(), operands[1].value())
        };
        let sign = self.sign_mask(&Int::new(width, signs));
        self.negate_by_mask(&Int::new(width, result), sign).value()
    }

    fn divide_unsigned(&mut self, dividend: Value, divisor: Value, want: Want) -> Value {
        if self.b[dividend].ty == Type::B32 {
            self.divide_dwords(dividend, divisor, want)
        } else {
            self.divide_by_estimates(dividend, divisor, want)
        }
    }

    /// Branches to a division of dwords if that is enough, since most 64-bit operands are small indices.
    fn divide_longs(&mut self, dividend: Value, divisor: Value, signed: bool, want: Want) -> Value {
        let [[dividend_low, dividend_high], [divisor_low, divisor_high]] =
            [dividend, divisor].map(|x| self.b.halves(x));
        let high = self.or(dividend_high, divisor_high);
        let is_short = self.compare(Predicate::Eq, high, 0);
        if !signed && self.b.constant(dividend_high) == Some(0) {
            let result = self.divide_dwords(dividend_low, divisor_low, want);
            let if_smaller = if want == Want::Quotient { self.b.b32(0) } else { dividend_low };
            let result = self.select(is_short, result, if_smaller);
            return self.b.widen(result, false);
        }
        let [short, long, done] = [(); 3].map(|()| self.b.new_block());
        self.b.branch(is_short, short, long);
        self.b.switch_to(short);
        let result = self.divide_dwords(dividend_low, divisor_low, want);
        let result = self.b.widen(result, false);
        self.b.jump(done, &[result]);
        self.b.switch_to(long);
        let divide = if signed { Self::divide_magnitudes } else { Self::divide_by_estimates };
        let result = divide(self, dividend, divisor, want);
        self.b.jump(done, &[result]);
        self.b.switch_to(done);
        self.b.add_param(done, Type::B64)
    }

    /// Rodeheffer's "Software Integer Division": one Newton step on a low estimate of `2^32 / divisor` leaves the
    /// quotient at most two short.
    fn divide_dwords(&mut self, dividend: Value, divisor: Value, want: Want) -> Value {
        let reciprocal = machine!(self, V_RCP_IFLAG_F32, machine!(self, V_CVT_F32_U32, divisor));
        let estimate = machine!(self, V_CVT_U32_F32, machine!(self, V_MUL_F32, reciprocal, 4_294_966_784.0_f32));
        let negated = self.sub_from(0, divisor);
        let error = self.mul(negated, estimate);
        let step = self.mul_hi_u(estimate, error);
        let inverse = self.add(estimate, step);
        let quotient = self.mul_hi_u(dividend, inverse);
        let multiple = self.mul(quotient, divisor);
        let remainder = self.sub(dividend, multiple);
        let results = self.correct([quotient, remainder], divisor);
        self.correct(results, divisor)[want as usize]
    }

    /// Divides what remains, again and again, by a reciprocal that is so low that rounding cannot make a quotient high.
    /// Each round settles as many bits of the quotient as the reciprocal has right, and the last leaves it one short at
    /// most. Doubles take fewer rounds, but are too slow on most processors.
    fn divide_by_estimates(&mut self, dividend: Value, divisor: Value, want: Want) -> Value {
        let (format, right_bits, multiply) = match self.has(Features::FULL_RATE_64_OPS) {
            true => (Format::Double, 40, V_MUL_F64),
            false => (Format::Single, 19, V_MUL_F32),
        };
        let float = self.estimate_of(divisor, format);
        let estimate = machine!(self, format.pick(RCP), float);
        let reciprocal = if format == Format::Double {
            // Newton's step errs low. The four roundings on the way to a quotient add at most two epsilons.
            let error = machine!(self, V_FMA_F64, self.fneg(format, float), estimate, 1.0 - 8.0 * f64::EPSILON);
            machine!(self, V_FMA_F64, error, estimate, estimate)
        } else {
            // Two conversions and the reciprocal may each add an epsilon, and two products half of one.
            machine!(self, V_MUL_F32, estimate, 1.0 - 6.0 * f32::EPSILON)
        };
        let mut results = [self.b.b64(0), dividend];
        for open_bits in (1..=self.significant_bits(dividend)).rev().step_by(right_bits) {
            let step = machine!(self, multiply, self.estimate_of(results[1], format), reciprocal);
            let step = self.float_to_int(step, format, if open_bits < 32 { 32 } else { 64 }, false);
            let step = self.resize(&step, 64, false).value();
            let multiple = self.mul(step, divisor);
            results = [self.add(results[0], step), self.sub(results[1], multiple)];
        }
        self.correct(results, divisor)[want as usize]
    }

    /// An unsigned 64-bit integer, to within an epsilon.
    fn estimate_of(&mut self, long: Value, format: Format) -> Value {
        if format == Format::Double {
            return self.double_from_long(long, false);
        }
        let [low, high] = self.b.halves(long).map(|half| machine!(self, V_CVT_F32_U32, half));
        machine!(self, V_FMA_F32, high, 2_f32.powi(32), low)
    }

    /// Moves the divisor from the remainder to the quotient if it fits.
    fn correct(&mut self, [quotient, remainder]: [Value; 2], divisor: Value) -> [Value; 2] {
        let fits = self.compare(Predicate::Uge, remainder, divisor);
        let (more, less) = (self.add(quotient, 1), self.sub(remainder, divisor));
        [self.select(fits, more, quotient), self.select(fits, less, remainder)]
    }
}
