//! Comparisons, classes, minima and maxima.

use wavelift_ir::{self as ir, FloatFields, FloatPredicate};
use wavelift_isa::{self as isa, Class, Op as Isa};
use wavelift_lir::{Op, Value};
use wavelift_target::Features;

use super::{FloatOp, Format, Math, by_format, float_of_bits, plain};
use crate::emit::machine;
use crate::lowering::{Lowering, Parts};

/// The instructions of each [`FloatPredicate`] but the two constant ones.
const COMPARES: [[Isa; 3]; 14] = [
    by_format!(V_CMP_EQ_F16 V_CMP_EQ_F32 V_CMP_EQ_F64),
    by_format!(V_CMP_GT_F16 V_CMP_GT_F32 V_CMP_GT_F64),
    by_format!(V_CMP_GE_F16 V_CMP_GE_F32 V_CMP_GE_F64),
    by_format!(V_CMP_LT_F16 V_CMP_LT_F32 V_CMP_LT_F64),
    by_format!(V_CMP_LE_F16 V_CMP_LE_F32 V_CMP_LE_F64),
    by_format!(V_CMP_LG_F16 V_CMP_LG_F32 V_CMP_LG_F64),
    by_format!(V_CMP_O_F16 V_CMP_O_F32 V_CMP_O_F64),
    by_format!(V_CMP_U_F16 V_CMP_U_F32 V_CMP_U_F64),
    by_format!(V_CMP_NLG_F16 V_CMP_NLG_F32 V_CMP_NLG_F64),
    by_format!(V_CMP_NLE_F16 V_CMP_NLE_F32 V_CMP_NLE_F64),
    by_format!(V_CMP_NLT_F16 V_CMP_NLT_F32 V_CMP_NLT_F64),
    by_format!(V_CMP_NGE_F16 V_CMP_NGE_F32 V_CMP_NGE_F64),
    by_format!(V_CMP_NGT_F16 V_CMP_NGT_F32 V_CMP_NGT_F64),
    by_format!(V_CMP_NEQ_F16 V_CMP_NEQ_F32 V_CMP_NEQ_F64),
];
const MIN: [Isa; 3] = by_format!(V_MIN_F16 V_MIN_F32 V_MIN_F64);
const MAX: [Isa; 3] = by_format!(V_MAX_F16 V_MAX_F32 V_MAX_F64);

impl Lowering<'_> {
    /// `fcmp`, with the predicate as LLVM numbers it.
    pub fn float_compare(&mut self, code: u8, lhs: ir::Value, rhs: ir::Value) -> Parts {
        let format = self.format(self.type_of(lhs));
        let (left, right) = (self.lanes(lhs), self.lanes(rhs));
        left.into_iter().zip(right).map(|(x, y)| self.compare_coded(code, format, x, y)).collect()
    }

    /// The complement of `value` as one comparison, if it is an `fcmp`.
    pub fn inverted_float_compare(&mut self, value: ir::Value) -> Option<Parts> {
        let ir::Op::FCmp { predicate, lhs, rhs } = self.definition(value)?.op else { return None };
        Some(self.float_compare(predicate as u8 ^ 15, lhs, rhs))
    }

    pub fn compare_floats(&mut self, predicate: FloatPredicate, format: Format, x: Value, y: Value) -> Value {
        self.compare_coded(predicate as u8, format, x, y)
    }

    pub fn compare_float_imm(&mut self, predicate: FloatPredicate, format: Format, x: Value, y: f64) -> Value {
        let y = self.float_constant(format, y);
        self.compare_floats(predicate, format, x, y)
    }

    fn compare_coded(&mut self, code: u8, format: Format, x: Value, y: Value) -> Value {
        let Some(&ops) = COMPARES.get(usize::from(code).wrapping_sub(1)) else { return self.b.bool(code != 0) };
        if format == Format::BFloat {
            let [x, y] = [x, y].map(|value| self.convert_float(value, format, Format::Single));
            return machine!(self, Format::Single.pick(ops), x, y);
        }
        machine!(self, format.pick(ops), x, y)
    }

    /// Whether `x` is in one of the classes of `mask`, whose bits LLVM and the hardware number alike.
    pub fn is_class(&mut self, format: Format, x: Value, mask: Value) -> Value {
        if format == Format::BFloat {
            return machine!(self, Isa::V_CMP_CLASS_F32, self.shl(x, 16), mask);
        }
        machine!(self, format.pick(by_format!(V_CMP_CLASS_F16 V_CMP_CLASS_F32 V_CMP_CLASS_F64)), x, mask)
    }

    pub(super) fn canonicalize(&mut self, format: Format, x: Value) -> Value {
        machine!(self, format.pick(MAX), x, x)
    }

    /// Whether the operands of `op` need quieting. Before GFX12, IEEE mode makes `v_min` and `v_max` of a signalling
    /// NaN a NaN, which LangRef allows `minnum` but not `minimumnum`.
    pub(super) fn must_quiet(&self, op: FloatOp, math: Math) -> bool {
        matches!(op, FloatOp::MinimumNum | FloatOp::MaximumNum)
            && !math.has(ir::Flags::NNAN)
            && (self.b.context.mode.ieee || self.varying_fields.contains(FloatFields::SPECIAL_VALUES))
            && !self.has(Features::IEEE_MINIMUM_MAXIMUM_INSTS)
    }

    /// Whether `x`, which is of the instruction table's type `ty`, cannot be a signalling NaN.
    pub(super) fn is_quiet(&self, ty: isa::Type, x: Value) -> bool {
        let is_number = |format, bits| float_of_bits(format, bits).is_finite();
        match (self.b[x].op, self.b.constant(x), ty) {
            (_, Some(bits), isa::Type::PackedF16) => {
                is_number(Format::Half, bits) && is_number(Format::Half, bits >> 16)
            }
            (_, Some(bits), isa::Type::F16) => is_number(Format::Half, bits),
            (_, Some(bits), isa::Type::F32) => is_number(Format::Single, bits),
            (_, Some(bits), _) => is_number(Format::Double, bits),
            (Op::Machine(Isa::V_MED3_F16 | Isa::V_MED3_F32, _), ..) => false,
            _ if !self.b.is_in_current_mode(x) => false,
            (Op::Machine(op, _), ..) => op.info().class == Class::Valu && op.info().dst[0].ty == ty,
            _ => false,
        }
    }

    fn quieted(&mut self, format: Format, x: Value) -> Value {
        if self.is_quiet(format.pick(MAX).info().dst[0].ty, x) { x } else { self.canonicalize(format, x) }
    }

    pub(super) fn float_extreme(&mut self, op: FloatOp, format: Format, x: Value, y: Value, math: Math) -> Value {
        use FloatOp::*;
        let is_min = matches!(op, MinNum | MinimumNum | Minimum);
        let instruction = format.pick(if is_min { MIN } else { MAX });
        if !matches!(op, Minimum | Maximum) || math.has(ir::Flags::NNAN) {
            let [x, y] = if self.must_quiet(op, math) { [x, y].map(|x| self.quieted(format, x)) } else { [x, y] };
            let clamped = if is_min { self.clamp_between(format, x, y) } else { None };
            return clamped.unwrap_or_else(|| machine!(self, instruction, x, y));
        }
        let (exact, of_three) = match is_min {
            true => (by_format!(V_MINIMUM_F16 V_MINIMUM_F32 V_MINIMUM_F64), Isa::V_MINIMUM3_F32),
            false => (by_format!(V_MAXIMUM_F16 V_MAXIMUM_F32 V_MAXIMUM_F64), Isa::V_MAXIMUM3_F32),
        };
        if self.isa.has(format.pick(exact)) {
            return machine!(self, format.pick(exact), x, y);
        }
        if format == Format::Single && self.isa.has(of_three) {
            return machine!(self, of_three, x, y, y);
        }
        let (number, nan) = (machine!(self, instruction, x, y), self.float_constant(format, f64::NAN));
        let is_ordered = self.compare_floats(FloatPredicate::Ord, format, x, y);
        self.b.select(is_ordered, number, nan)
    }

    /// `min(max(x, low), high)` with constant bounds as one instruction. Like it, `v_med3` turns a NaN into `low`.
    fn clamp_between(&mut self, format: Format, maximum: Value, high: Value) -> Option<Value> {
        let x = self.operand_of(maximum, plain(format.pick(MAX)))?;
        let low = self.b.operands(maximum)[1];
        let bounds = (self.float_value(format, low)?, self.float_value(format, high)?);
        let clamps_nans = self.b.context.mode.dx10_clamp && !self.varying_fields.contains(FloatFields::SPECIAL_VALUES);
        if (bounds.0.to_bits(), bounds.1) == (0, 1.0) && clamps_nans {
            return Some(self.machine_clamped(format.pick(MAX), &[x, x]));
        }
        let median = if format == Format::Half { Isa::V_MED3_F16 } else { Isa::V_MED3_F32 };
        (format != Format::Double && bounds.0 < bounds.1).then(|| machine!(self, median, x, low, high))
    }

    /// The minimum or maximum that a `select` is, where the two agree on NaNs, zeros and denormals or need not.
    pub fn extreme_of_select(&mut self, select: &ir::Instruction) -> Option<FloatOp> {
        let ir::Op::Select { condition, if_true, if_false } = select.op else { return None };
        let compare = self.definition(condition)?;
        let ir::Op::FCmp { predicate, lhs, rhs } = compare.op else { return None };
        let [is_equal, is_greater, is_less, is_unordered] = [1, 2, 4, 8].map(|bit| predicate as u8 & bit != 0);
        let format = self.format(select.ty);
        let is_direct = (lhs, rhs) == (if_true, if_false);
        let is_choice = is_less != is_greater && (is_direct || (rhs, lhs) == (if_true, if_false));
        if !is_choice
            || !self.varying_fields.is_empty()
            || self.denormals(format) != Some(3)
            || format == Format::BFloat
        {
            return None;
        }
        let (is_min, ignores_zeros) = (is_less == is_direct, select.flags.contains(ir::Flags::NSZ));
        if ignores_zeros && compare.flags.contains(ir::Flags::NNAN) {
            return Some(if is_min { FloatOp::MinNum } else { FloatOp::MaxNum });
        }
        // A NaN must give way to a constant, and between two zeros the tie must go as the instruction would decide it.
        let wins_ties = is_equal != is_direct;
        let is_bound = |bound: f64| {
            !bound.is_nan() && (bound != 0.0 || ignores_zeros || wins_ties == (bound.is_sign_negative() == is_min))
        };
        rhs.as_const().filter(|_| is_unordered != is_direct)?;
        let is_bounded = self.lanes(rhs).iter().all(|&lane| self.float_value(format, lane).is_some_and(is_bound));
        is_bounded.then_some(if is_min { FloatOp::MinimumNum } else { FloatOp::MaximumNum })
    }
}
