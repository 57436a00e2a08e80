//! Exponentials, logarithms, powers, sines and cosines, on the hardware's base-2 and per-revolution instructions.
//!
//! Those are good to an ulp but flush single-precision denormals, so small arguments and results are scaled.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use wavelift_ir::{Flags, FloatPredicate};
use wavelift_isa::Op::{
    V_ADD_F32, V_COS_F16, V_COS_F32, V_CVT_I32_F32, V_EXP_F16, V_EXP_F32, V_FMA_F32, V_FRACT_F32, V_LDEXP_F32,
    V_LOG_F16, V_LOG_F32, V_MUL_F32, V_MUL_LEGACY_F32, V_RNDNE_F32, V_SIN_F16, V_SIN_F32, V_SUB_F32, V_TRUNC_F32,
};
use wavelift_lir::Value;

use super::Format::{self, Double, Half, Single};
use super::{FloatOp, MUL, Math};
use crate::emit::machine;
use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

impl Lowering<'_> {
    pub(super) fn elementary(&mut self, op: FloatOp, format: Format, x: Value, y: Value, math: Math) -> Result<Value> {
        use FloatOp::*;
        Ok(match (op, format) {
            (_, Double) => {
                return unsupported!("the hardware has this function only up to single precision; link a math library");
            }
            (Sin | Cos, _) => {
                let ops = if op == Sin { [V_SIN_F16, V_SIN_F32] } else { [V_COS_F16, V_COS_F32] };
                let turns = machine!(self, format.pick(MUL), x, self.float_constant(format, 1.0 / TAU));
                machine!(self, ops[format as usize], turns)
            }
            (Exp2, Half) => machine!(self, V_EXP_F16, x),
            (Log2, Half) => machine!(self, V_LOG_F16, x),
            (Exp | Exp10 | Log | Log10, Half) => {
                let x = self.convert_float(x, Half, Single);
                let result = match op {
                    Exp | Exp10 => machine!(self, V_EXP_F32, machine!(self, V_MUL_F32, x, base_factor(op) as f32)),
                    _ => machine!(self, V_MUL_F32, machine!(self, V_LOG_F32, x), base_factor(op) as f32),
                };
                self.convert_float(result, Single, Half)
            }
            (_, Half) => return self.in_single_precision(op, format, &[x, y], math),
            (Exp2, _) => self.exp2(x),
            (Exp, _) if math.has(Flags::AFN) => {
                let power = machine!(self, V_MUL_F32, x, LOG2_E as f32);
                self.exp2(power)
            }
            (Exp | Exp10, _) => self.exponential(x, base_factor(op), math),
            (Pow, _) => self.power(x, y),
            _ => self.logarithm(x, base_factor(op), math),
        })
    }

    fn exp2(&mut self, x: Value) -> Value {
        if !self.keeps_denormals() {
            return machine!(self, V_EXP_F32, x);
        }
        let is_small = self.compare_float_imm(FloatPredicate::Olt, Single, x, -126.0);
        let raised = machine!(self, V_ADD_F32, x, self.select32(is_small, 64.0_f32, 0));
        machine!(self, V_LDEXP_F32, machine!(self, V_EXP_F32, raised), self.select32(is_small, -64, 0))
    }

    /// `x * factor` as a float and the error of that float.
    fn extended_product(&mut self, x: Value, factor: f64) -> [Value; 2] {
        let head = factor as f32;
        let product = machine!(self, V_MUL_F32, x, head);
        let error = machine!(self, V_FMA_F32, x, head, self.fneg(Single, product));
        [product, machine!(self, V_FMA_F32, x, (factor - f64::from(head)) as f32, error)]
    }

    /// `2^(x * factor)`.
    fn exponential(&mut self, x: Value, factor: f64, math: Math) -> Value {
        let [power, error] = self.extended_product(x, factor);
        let whole = machine!(self, V_RNDNE_F32, power);
        let fraction = machine!(self, V_ADD_F32, machine!(self, V_SUB_F32, power, whole), error);
        let result =
            machine!(self, V_LDEXP_F32, machine!(self, V_EXP_F32, fraction), machine!(self, V_CVT_I32_F32, whole));
        // Far out of range, the error term is large or a NaN.
        let underflows = self.compare_float_imm(FloatPredicate::Olt, Single, x, -160.0 / factor);
        let result = self.select(underflows, 0, result);
        if math.has(Flags::NINF) {
            return result;
        }
        let overflows = self.compare_float_imm(FloatPredicate::Ogt, Single, x, 130.0 / factor);
        self.select(overflows, f32::INFINITY, result)
    }

    /// `log2(x) * factor`.
    fn logarithm(&mut self, mut x: Value, factor: f64, math: Math) -> Value {
        let is_small = self.keeps_denormals().then(|| {
            let is_small = self.compare_float_imm(FloatPredicate::Olt, Single, x, f32::MIN_POSITIVE.into());
            x = machine!(self, V_LDEXP_F32, x, self.select32(is_small, 32, 0));
            is_small
        });
        let log2 = machine!(self, V_LOG_F32, x);
        let result = if factor == 1.0 {
            log2
        } else if math.has(Flags::AFN) {
            machine!(self, V_MUL_F32, log2, factor as f32)
        } else {
            let terms = self.extended_product(log2, factor);
            let (sum, size) = (self.machine(V_ADD_F32, &terms), self.fabs(Single, log2));
            let is_finite = self.compare_float_imm(FloatPredicate::Olt, Single, size, f64::INFINITY);
            if math.has(Flags::NINF) { sum } else { self.select(is_finite, sum, log2) }
        };
        let Some(is_small) = is_small else { return result };
        machine!(self, V_SUB_F32, result, self.select32(is_small, 32.0 * factor as f32, 0))
    }

    /// `exp2(y * log2 |x|)`, with the sign that a negative base gives. The legacy product of zero and anything is zero,
    /// which makes `x^0` and `1^y` one.
    fn power(&mut self, x: Value, y: Value) -> Value {
        let size = self.fabs(Single, x);
        let exponent = machine!(self, V_MUL_LEGACY_F32, y, self.logarithm(size, 1.0, Math::default()));
        let magnitude = self.exp2(exponent);
        let parity = machine!(self, V_FRACT_F32, machine!(self, V_MUL_F32, y, 0.5_f32));
        let is_odd = self.compare_float_imm(FloatPredicate::Oeq, Single, parity, 0.5);
        let signed = self.copy_sign(Single, magnitude, x);
        let result = self.select(is_odd, signed, magnitude);
        let whole = machine!(self, V_TRUNC_F32, y);
        let is_fraction = self.compare_floats(FloatPredicate::Une, Single, whole, y);
        let negative_finite = self.b.b32(0x18);
        let is_negative = self.is_class(Single, x, negative_finite);
        let is_complex = self.and(is_fraction, is_negative);
        self.select(is_complex, f32::NAN, result)
    }

    /// `llvm.powi`, for an exponent of a dword.
    pub fn integer_power(&mut self, format: Format, x: Value, exponent: Value, math: Math) -> Result<Value> {
        let Some(exponent) = self.b.constant(exponent).map(|bits| bits as i32) else {
            let wide = if format == Double { Double } else { Single };
            let operands = [
                self.convert_float(x, format, wide),
                self.int_to_float(&crate::int::Int::new(32, exponent), true, wide),
            ];
            let result = self.float_scalar(FloatOp::Pow, wide, &operands, math)?;
            return Ok(self.convert_float(result, wide, format));
        };
        let one = self.float_constant(format, 1.0);
        let (mut result, mut square) = (one, x);
        for bit in 0..32 - exponent.unsigned_abs().leading_zeros() {
            if exponent.unsigned_abs() >> bit & 1 != 0 {
                result = if result == one {
                    square
                } else {
                    self.float_scalar(FloatOp::Mul, format, &[result, square], math)?
                };
            }
            square = self.float_scalar(FloatOp::Mul, format, &[square, square], math)?;
        }
        if exponent < 0 { self.float_scalar(FloatOp::Div, format, &[one, result], math) } else { Ok(result) }
    }
}

/// What takes an exponent to base 2, or a logarithm from it.
fn base_factor(op: FloatOp) -> f64 {
    match op {
        FloatOp::Exp => LOG2_E,
        FloatOp::Exp10 => LOG2_10,
        FloatOp::Log => LN_2,
        FloatOp::Log10 => LOG10_2,
        _ => 1.0,
    }
}
