//! Division, remainder and square root: correctly rounded, unless fast-math flags or `!fpmath` allow less.

use wavelift_ir::{Flags, FloatPredicate};
use wavelift_isa::Op::{
    V_ADD_F32, V_CVT_F16_F32, V_CVT_F32_F16, V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64, V_DIV_FMAS_F32,
    V_DIV_FMAS_F64, V_DIV_SCALE_F32, V_DIV_SCALE_F64, V_LDEXP_F32, V_LDEXP_F64, V_MUL_F32, V_MUL_F64, V_RCP_F32,
    V_RSQ_F16, V_RSQ_F32, V_RSQ_F64, V_SQRT_F16, V_SQRT_F32,
};
use wavelift_lir::{Edge, Predicate, Type, Value};

use super::Format::{self, Double, Half, Single};
use super::{ADD, FMA, LDEXP, MUL, Math, RCP, RINT, TRUNC, plain};
use crate::emit::machine;
use crate::lowering::Lowering;

/// The classes of the zeros and of positive infinity, which are their own square roots.
const OWN_ROOTS: u32 = 0x260;

impl Lowering<'_> {
    pub(super) fn float_divide(&mut self, format: Format, x: Value, y: Value, math: Math) -> Value {
        if let Some(factor) = self.constant_reciprocal(format, y, math) {
            return self.contractible(format.pick(MUL), x, factor, math);
        }
        let unit = self.float_value(format, x).filter(|x| x.abs() == 1.0);
        let is_approximate = math.has(Flags::AFN) || format == Half && math.has(Flags::ARCP);
        let by_reciprocal = format == Single && math.ulps >= 1.0 && (unit.is_some() || math.has(Flags::ARCP));
        if format != Double && (is_approximate || by_reciprocal) {
            let y = if unit == Some(-1.0) { self.fneg(format, y) } else { y };
            let may_contract = math.has(Flags::CONTRACT) && self.varying_fields.is_empty();
            let reciprocal = match self.radicands.get(&y).filter(|_| may_contract) {
                Some(&radicand) if is_approximate => self.inverse_root(format, radicand, y),
                _ if is_approximate || !self.keeps_denormals() => machine!(self, format.pick(RCP), y),
                _ => {
                    let [mantissa, exponent] = self.frexp(Single, y);
                    machine!(self, V_LDEXP_F32, machine!(self, V_RCP_F32, mantissa), self.sub_from(0, exponent))
                }
            };
            return if unit.is_some() { reciprocal } else { self.contractible(format.pick(MUL), x, reciprocal, math) };
        }
        match format {
            Half => self.divide_halves(x, y),
            Double if is_approximate => {
                let reciprocal = self.refined_reciprocal(Double, y, 2);
                let quotient = machine!(self, V_MUL_F64, x, reciprocal);
                self.refined_quotient(Double, x, y, reciprocal, quotient)
            }
            Double => self.divide_scaled(Double, x, y),
            _ if math.ulps >= 2.5 || !self.keeps_denormals() => self.divide_mantissas(x, y, math),
            _ if self.denormals(Single) == Some(3) => self.divide_scaled(Single, x, y),
            _ => {
                let [x, y] = [x, y].map(|value| self.convert_float(value, Single, Double));
                let quotient = self.divide_scaled(Double, x, y);
                self.convert_float(quotient, Double, Single)
            }
        }
    }

    /// `1 / sqrt(x)` to an ulp. It takes denormals as `root`, the square root of `x`, does.
    fn inverse_root(&mut self, format: Format, x: Value, root: Value) -> Value {
        if format == Half || self.b[root].op == plain(V_SQRT_F32) || !self.keeps_denormals() {
            return machine!(self, if format == Half { V_RSQ_F16 } else { V_RSQ_F32 }, x);
        }
        let is_small = self.compare_float_imm(FloatPredicate::Olt, Single, x, f32::MIN_POSITIVE.into());
        let scaled = machine!(self, V_LDEXP_F32, x, self.select32(is_small, 32, 0));
        let [up, one] = [65536.0, 1.0].map(|factor| self.float_constant(Single, factor));
        machine!(self, V_MUL_F32, machine!(self, V_RSQ_F32, scaled), self.select(is_small, up, one))
    }

    /// The reciprocal of a constant, if multiplying by it is exact or allowed.
    fn constant_reciprocal(&mut self, format: Format, y: Value, math: Math) -> Option<Value> {
        let divisor = self.float_value(format, y)?;
        let least = [half::f16::MIN_POSITIVE.to_f64(), f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE][format as usize];
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        let is_allowed = is_power_of_two || math.has(Flags::ARCP) || format == Single && math.ulps >= 2.5;
        (is_allowed && (least..=1.0 / least).contains(&divisor.abs()))
            .then(|| self.float_constant(format, 1.0 / divisor))
    }

    /// The hardware's reciprocal, after some steps of Newton's method.
    fn refined_reciprocal(&mut self, format: Format, y: Value, steps: u32) -> Value {
        let one = self.float_constant(format, 1.0);
        (0..steps).fold(machine!(self, format.pick(RCP), y), |reciprocal, _| {
            let error = self.fma_negated(format, y, reciprocal, one);
            machine!(self, format.pick(FMA), error, reciprocal, reciprocal)
        })
    }

    fn refined_quotient(&mut self, format: Format, x: Value, y: Value, reciprocal: Value, quotient: Value) -> Value {
        let residual = self.fma_negated(format, y, quotient, x);
        machine!(self, format.pick(FMA), residual, reciprocal, quotient)
    }

    /// The ISA's division macro. Its residuals may be denormal, so the mode must keep those.
    fn divide_scaled(&mut self, format: Format, x: Value, y: Value) -> Value {
        let (scale, finish, fix_up) = match format {
            Double => (V_DIV_SCALE_F64, V_DIV_FMAS_F64, V_DIV_FIXUP_F64),
            _ => (V_DIV_SCALE_F32, V_DIV_FMAS_F32, V_DIV_FIXUP_F32),
        };
        let divisor = machine!(self, scale, y, y, x);
        let reciprocal = self.refined_reciprocal(format, divisor, if format == Double { 2 } else { 1 });
        let dividend = machine!(self, scale, x, y, x);
        let is_scaled = self.carry_of(dividend);
        let mut quotient = machine!(self, format.pick(MUL), dividend, reciprocal);
        if format == Single {
            quotient = self.refined_quotient(format, dividend, divisor, reciprocal, quotient);
        }
        let residual = self.fma_negated(format, divisor, quotient, dividend);
        let quotient = machine!(self, finish, residual, reciprocal, quotient, is_scaled);
        machine!(self, fix_up, quotient, y, x)
    }

    /// Divides the mantissas, where nothing is denormal, and scales the result: correctly rounded if that is normal.
    fn divide_mantissas(&mut self, x: Value, y: Value, math: Math) -> Value {
        let ([dividend, x_exponent], [divisor, y_exponent]) = (self.frexp(Single, x), self.frexp(Single, y));
        let is_exact = math.ulps < 2.5;
        let reciprocal = self.refined_reciprocal(Single, divisor, is_exact.into());
        let mut quotient = machine!(self, V_MUL_F32, dividend, reciprocal);
        for _ in 0..if is_exact { 2 } else { 0 } {
            quotient = self.refined_quotient(Single, dividend, divisor, reciprocal, quotient);
        }
        let scaled = machine!(self, V_LDEXP_F32, quotient, self.sub(x_exponent, y_exponent));
        if is_exact { machine!(self, V_DIV_FIXUP_F32, scaled, y, x) } else { scaled }
    }

    /// Divides in single precision. The last correction keeps only its sign and exponent, as in LLVM's code.
    fn divide_halves(&mut self, x: Value, y: Value) -> Value {
        let [dividend, divisor] = [x, y].map(|half| machine!(self, V_CVT_F32_F16, half));
        let reciprocal = machine!(self, V_RCP_F32, divisor);
        let quotient = machine!(self, V_MUL_F32, dividend, reciprocal);
        let quotient = self.refined_quotient(Single, dividend, divisor, reciprocal, quotient);
        let correction = machine!(self, V_MUL_F32, self.fma_negated(Single, divisor, quotient, dividend), reciprocal);
        let quotient = machine!(self, V_ADD_F32, self.and(correction, 0xff80_0000_u32), quotient);
        machine!(self, V_DIV_FIXUP_F16, machine!(self, V_CVT_F16_F32, quotient), y, x)
    }

    /// `frem`, by long division of the mantissas. Each round takes so few bits that the rounded quotient is within one
    /// of the true one, which makes the remainder exact.
    pub(super) fn float_remainder(&mut self, format: Format, x: Value, y: Value, math: Math) -> Value {
        if math.has(Flags::AFN) {
            let quotient = machine!(self, format.pick(TRUNC), self.float_divide(format, x, y, math));
            return self.fma_negated(format, quotient, y, x);
        }
        let [x_size, y_size] = [x, y].map(|value| self.fabs(format, value));
        let ([dividend, x_exponent], [divisor, y_exponent]) = (self.frexp(format, x_size), self.frexp(format, y_size));
        let reciprocal = self.refined_reciprocal(format, divisor, (format == Double).into());
        let distance = self.sub(x_exponent, y_exponent);
        let [round, done] = [(); 2].map(|()| self.b.new_block());
        self.b.jump(round, &[dividend, distance]);
        self.b.switch_to(round);
        let [rest, distance] = [self.b[x].ty, Type::B32].map(|ty| self.b.add_param(round, ty));
        let step = self.smin(distance, if format == Double { 38 } else { 18 });
        let rest = machine!(self, format.pick(LDEXP), rest, step);
        let quotient = machine!(self, format.pick(RINT), machine!(self, format.pick(MUL), rest, reciprocal));
        let rest = self.fma_negated(format, quotient, divisor, rest);
        let is_negative = self.compare_float_imm(FloatPredicate::Olt, format, rest, 0.0);
        let raised = machine!(self, format.pick(ADD), rest, divisor);
        let (rest, distance) = (self.select(is_negative, raised, rest), self.sub(distance, step));
        let repeats = self.compare(Predicate::Ne, distance, 0);
        self.b.branch(repeats, Edge { target: round, args: [rest, distance][..].into() }, done);
        self.b.switch_to(done);
        // An infinite dividend, a zero divisor or a NaN has made the rest a NaN.
        let size = machine!(self, format.pick(LDEXP), rest, y_exponent);
        let remainder = self.copy_sign(format, size, x);
        let is_smaller = self.compare_floats(FloatPredicate::Olt, format, x_size, y_size);
        self.select(is_smaller, x, remainder)
    }

    pub(super) fn square_root(&mut self, format: Format, x: Value, math: Math) -> Value {
        match format {
            Half => return machine!(self, V_SQRT_F16, x),
            Double => return self.double_square_root(x),
            _ if math.has(Flags::AFN) || math.ulps >= 1.0 && !self.keeps_denormals() => {
                return machine!(self, V_SQRT_F32, x);
            }
            _ => {}
        }
        // `v_sqrt_f32` flushes denormals, and the residuals below must not underflow.
        let is_small = self.compare_float_imm(FloatPredicate::Olt, Single, x, 2_f64.powi(-64));
        let x = machine!(self, V_LDEXP_F32, x, self.select32(is_small, 64, 0));
        let estimate = machine!(self, V_SQRT_F32, x);
        let mut root = estimate;
        if math.ulps < 1.0 {
            // The estimate is within an ulp. Its product with a neighbour is on the same side of `x` as the square of
            // their midpoint. For zeros, infinities and NaNs both tests fail.
            for (step, predicate) in [(-1, FloatPredicate::Ole), (1, FloatPredicate::Ogt)] {
                let neighbour = self.add(estimate, step);
                let residual = self.fma_negated(Single, neighbour, estimate, x);
                let is_nearer = self.compare_float_imm(predicate, Single, residual, 0.0);
                root = self.select(is_nearer, neighbour, root);
            }
        }
        machine!(self, V_LDEXP_F32, root, self.select32(is_small, -32, 0))
    }

    /// Goldschmidt's iteration on the root and half its reciprocal, then two corrections by the residual.
    fn double_square_root(&mut self, x: Value) -> Value {
        let is_small = self.compare_float_imm(FloatPredicate::Olt, Double, x, 2_f64.powi(-767));
        let x = machine!(self, V_LDEXP_F64, x, self.select32(is_small, 256, 0));
        let (inverse, half) = (machine!(self, V_RSQ_F64, x), self.float_constant(Double, 0.5));
        let estimates = [x, half].map(|factor| machine!(self, V_MUL_F64, factor, inverse));
        let error = self.fma_negated(Double, estimates[1], estimates[0], half);
        let [mut root, half_inverse] = estimates.map(|estimate| self.fma(Double, estimate, error, estimate));
        for _ in 0..2 {
            root = self.refined_quotient(Double, x, root, half_inverse, root);
        }
        let root = machine!(self, V_LDEXP_F64, root, self.select32(is_small, -128, 0));
        let classes = self.b.b32(OWN_ROOTS);
        let is_own_root = self.is_class(Double, x, classes);
        self.select(is_own_root, x, root)
    }
}
