//! Rounding in a direction that is given, or known only at run time, for what is not one instruction.
//!
//! Each sequence finds the nearest result and on which side of it the exact one lies, and then takes at most one step.
//! A direction is a dword with the hardware's number for it. The builder folds away what a constant one does not need.

use wavelift_ir::{self as ir, FloatPredicate};
use wavelift_isa::Op::V_CVT_PKRTZ_F16_F32;
use wavelift_lir::{Predicate, Value};

use super::Format::{self, BFloat, Double, Half, Single};
use super::{FloatOp, Math};
use crate::emit::machine;
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

const TO_NEAREST: u32 = 0;
const UPWARD: u32 = 1;
const DOWNWARD: u32 = 2;
const TOWARD_ZERO: u32 = 3;

/// Whether the magnitude of a rounded number is below the exact one, and whether it is above.
#[derive(Clone, Copy)]
struct Error {
    is_short: Value,
    is_excessive: Value,
}

impl Lowering<'_> {
    /// `x / y` in the current mode.
    pub(super) fn directed_quotient(&mut self, format: Format, x: Value, y: Value, math: Math) -> Value {
        let quotient = self.rounding_to_nearest(|this| this.float_divide(format, x, y, math));
        // On the scale of the mantissas the residual cannot underflow. It is a NaN or zero for special operands.
        let (wide, [x_size, y_size, size]) = self.magnitudes(format, [x, y, quotient]);
        let ([dividend, x_exponent], [divisor, y_exponent]) = (self.frexp(wide, x_size), self.frexp(wide, y_size));
        let exponent = self.sub(y_exponent, x_exponent);
        let scaled = self.ldexp(wide, size, exponent);
        let residual = self.fma_negated(wide, scaled, divisor, dividend);
        self.corrected_by_residual(format, quotient, wide, residual)
    }

    /// The square root in the current mode.
    pub(super) fn directed_root(&mut self, format: Format, x: Value, math: Math) -> Value {
        let root = self.rounding_to_nearest(|this| this.square_root(format, x, math));
        let (wide, [x_size, size]) = self.magnitudes(format, [x, root]);
        let [_, exponent] = self.frexp(wide, x_size);
        let halved = self.ashr(exponent, 1);
        let once = self.sub_from(0, halved);
        let twice = self.shl(once, 1);
        let (radicand, scaled) = (self.ldexp(wide, x_size, twice), self.ldexp(wide, size, once));
        let residual = self.fma_negated(wide, scaled, scaled, radicand);
        self.corrected_by_residual(format, root, wide, residual)
    }

    /// Absolute values in at least single precision.
    fn magnitudes<const N: usize>(&mut self, format: Format, values: [Value; N]) -> (Format, [Value; N]) {
        let wide = if format == Double { Double } else { Single };
        let magnitude = |value| {
            let value = self.convert_float(value, format, wide);
            self.fabs(wide, value)
        };
        (wide, values.map(magnitude))
    }

    fn corrected_by_residual(&mut self, format: Format, nearest: Value, wide: Format, residual: Value) -> Value {
        let [is_short, is_excessive] =
            [FloatPredicate::Ogt, FloatPredicate::Olt].map(|side| self.compare_float_imm(side, wide, residual, 0.0));
        let direction = self.current_direction(format);
        self.corrected(format, nearest, Error { is_short, is_excessive }, direction)
    }

    /// Steps from a neighbour of the exact result to the one that `direction` asks for. To nearest, it stays.
    fn corrected(&mut self, format: Format, neighbour: Value, error: Error, direction: Value) -> Value {
        let is_outward = self.rounds_outward(format, neighbour, direction);
        let is_directed = self.compare(Predicate::Ne, direction, TO_NEAREST);
        let is_inward = self.xor(is_directed, is_outward);
        let (grows, shrinks) = (self.and(error.is_short, is_outward), self.and(error.is_excessive, is_inward));
        let growth = self.select32(grows, 1, 0);
        let step = self.select(shrinks, -1, growth);
        let step = if format == Double { self.b.widen(step, true) } else { step };
        let result = self.add(neighbour, step);
        self.flushed(format, result)
    }

    /// Whether `direction` leads away from zero, for a number with the sign of `x`.
    fn rounds_outward(&mut self, format: Format, x: Value, direction: Value) -> Value {
        let top = if format == Double { self.b.halves(x)[1] } else { self.shl(x, 32 - format.bits()) };
        let is_negative = self.compare(Predicate::Slt, top, 0);
        let [is_upward, is_downward] = [UPWARD, DOWNWARD].map(|each| self.compare(Predicate::Eq, direction, each));
        self.select(is_negative, is_downward, is_upward)
    }

    /// A number that integer arithmetic has made, flushed if the mode asks for that.
    pub(super) fn flushed(&mut self, format: Format, x: Value) -> Value {
        if self.denormals(format) == Some(3) { x } else { self.canonicalize(format, x) }
    }

    /// What to add to a float so that its high half is rounded in `direction`, given that for rounding to nearest.
    pub(super) fn bfloat_bias(&mut self, x: Value, direction: Value, for_nearest: Value) -> Value {
        let is_outward = self.rounds_outward(Single, x, direction);
        let (is_directed, bias) =
            (self.compare(Predicate::Ne, direction, TO_NEAREST), self.select32(is_outward, 0xffff, 0));
        self.select(is_directed, bias, for_nearest)
    }

    /// `llvm.rint`. `v_rndne` ignores the mode.
    pub(super) fn directed_integer(&mut self, format: Format, x: Value) -> Result<Value> {
        let direction = self.current_direction(format);
        let mut result = self.float_scalar(FloatOp::RoundEven, format, &[x], Math::default())?;
        for (each, op) in [(UPWARD, FloatOp::Ceil), (DOWNWARD, FloatOp::Floor), (TOWARD_ZERO, FloatOp::Trunc)] {
            let applies = self.compare(Predicate::Eq, direction, each);
            let rounded = self.float_scalar(op, format, &[x], Math::default())?;
            result = self.select(applies, rounded, result);
        }
        Ok(result)
    }

    /// `llvm.fptrunc.round`, with a result of type `ty`.
    pub fn truncate_as_named(&mut self, ty: ir::Type, value: ir::Value, rounding: ir::Value) -> Result<Parts> {
        let (from, to) = (self.format(self.type_of(value)), self.format(ty));
        if from.bits() <= to.bits() || self.shape_of(value).lanes != self.shape(ty).lanes {
            return unsupported!("the result must have as many elements as the operand, and narrower ones");
        }
        let (direction, breaks_ties_outward) = match self.metadata_string(rounding) {
            Some("round.tonearest") => (TO_NEAREST, false),
            Some("round.tonearestaway") => (TO_NEAREST, true),
            Some("round.upward") => (UPWARD, false),
            Some("round.downward") => (DOWNWARD, false),
            Some("round.towardzero") => (TOWARD_ZERO, false),
            _ => return unsupported!("llvm.fptrunc.round needs a fixed rounding mode"),
        };
        let lanes = self.lanes(value);
        let lanes = self.rounding_to_nearest(|this| {
            let truncate = |x| {
                let x = if breaks_ties_outward { this.beyond_tie(from, x) } else { x };
                this.truncate(x, from, to, direction)
            };
            lanes.into_iter().map(truncate).collect()
        });
        Ok(self.pack(self.shape(ty), lanes))
    }

    /// `x` with its last bit set, unless it is infinite. In a narrower format, that changes only how a tie is rounded.
    fn beyond_tie(&mut self, format: Format, x: Value) -> Value {
        let size = self.fabs(format, x);
        let is_finite = self.compare_float_imm(FloatPredicate::Olt, format, size, f64::INFINITY);
        let odd = self.or(x, 1);
        self.select(is_finite, odd, x)
    }

    fn truncate(&mut self, x: Value, from: Format, to: Format, direction: u32) -> Value {
        match (from, to, direction) {
            (.., TO_NEAREST) => self.convert_float(x, from, to),
            (Single, Half, TOWARD_ZERO) => machine!(self, V_CVT_PKRTZ_F16_F32, x, x),
            (_, BFloat, _) => {
                let direction = self.b.b32(direction);
                self.bfloat_in_direction(x, from, direction)
            }
            _ => {
                let nearest = self.convert_float(x, from, to);
                let back = self.convert_float(nearest, to, from);
                let [rounded, exact] = [back, x].map(|value| self.fabs(from, value));
                let [is_short, is_excessive] = [FloatPredicate::Olt, FloatPredicate::Ogt]
                    .map(|side| self.compare_floats(side, from, rounded, exact));
                let direction = self.b.b32(direction);
                self.corrected(to, nearest, Error { is_short, is_excessive }, direction)
            }
        }
    }
}
