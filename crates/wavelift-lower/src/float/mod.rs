//! Floating-point arithmetic on scalars and vectors.
//!
//! No processor computes in bfloat, so that goes through single precision, whose 24 bits make rounding twice harmless
//! for the basic operations, but not for a fused one.

mod compare;
mod convert;
mod directed;
mod divide;
mod elementary;
mod environment;
mod packed;
mod quad;

use wavelift_ir::{self as ir, FloatPredicate};
use wavelift_isa::Op::{self as Isa, V_BFI_B32, V_CVT_F32_F16, V_FMA_MIX_F32};
use wavelift_lir::{Flags, Float, ModsId, Op, Predicate, Value};

pub(crate) use self::environment::EnvironmentAccess;
use crate::emit::machine;
use crate::error::Result;
use crate::format::{Format, RCP, by_format};
use crate::lowering::{Lowering, Parts};

const ADD: [Isa; 3] = by_format!(V_ADD_F16 V_ADD_F32 V_ADD_F64);
const MUL: [Isa; 3] = by_format!(V_MUL_F16 V_MUL_F32 V_MUL_F64);
const FMA: [Isa; 3] = by_format!(V_FMA_F16 V_FMA_F32 V_FMA_F64);
const TRUNC: [Isa; 3] = by_format!(V_TRUNC_F16 V_TRUNC_F32 V_TRUNC_F64);
const RINT: [Isa; 3] = by_format!(V_RNDNE_F16 V_RNDNE_F32 V_RNDNE_F64);
pub(crate) const LDEXP: [Isa; 3] = by_format!(V_LDEXP_F16 V_LDEXP_F32 V_LDEXP_F64);
pub(crate) const MANTISSA: [Isa; 3] = by_format!(V_FREXP_MANT_F16 V_FREXP_MANT_F32 V_FREXP_MANT_F64);
pub(crate) const EXPONENT: [Isa; 3] = by_format!(V_FREXP_EXP_I16_F16 V_FREXP_EXP_I32_F32 V_FREXP_EXP_I32_F64);

/// An operation whose operands and result have one floating-point type, named after its instruction or intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Neg,
    Abs,
    CopySign,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    MinNum,
    MaxNum,
    MinimumNum,
    MaximumNum,
    Minimum,
    Maximum,
    Canonicalize,
    Floor,
    Ceil,
    Trunc,
    Rint,
    RoundEven,
    Round,
    Sqrt,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Pow,
    Sin,
    Cos,
}

/// How exact an operation has to be.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Math {
    pub flags: ir::Flags,
    /// The error that `!fpmath` allows.
    pub ulps: f32,
}

impl Math {
    fn has(self, flags: ir::Flags) -> bool {
        self.flags.contains(flags)
    }

    /// Whether a quotient or root must be correctly rounded.
    fn is_exact(self) -> bool {
        self.ulps < 1.0 && !self.flags.intersects(ir::Flags::AFN)
    }

    fn contraction(self) -> Flags {
        if self.has(ir::Flags::CONTRACT) { Flags::CONTRACT } else { Flags::empty() }
    }
}

impl Lowering<'_> {
    /// The format of a floating-point type or of its elements, other than `fp128`.
    pub fn format(&self, ty: ir::Type) -> Format {
        match self.module.types.scalar(ty) {
            ir::Type::HALF => Format::Half,
            ir::Type::BFLOAT => Format::BFloat,
            ir::Type::DOUBLE => Format::Double,
            _ => Format::Single,
        }
    }

    pub fn math(&self, instruction: &ir::Instruction) -> Math {
        if instruction.attachments == ir::Attachments::NONE {
            return Math { flags: instruction.flags, ulps: 0.0 };
        }
        let metadata = &self.module.metadata;
        let ulps = metadata.attachment(instruction.attachments, ir::MdKind::FpMath).and_then(|node| {
            match self.module.constants[metadata.value(*metadata.operands(node).first()?)?] {
                ir::Constant::Float(bits) => Some(f32::from_bits(bits as u32)),
                _ => None,
            }
        });
        Math { flags: instruction.flags, ulps: ulps.unwrap_or(0.0) }
    }

    /// The constant nearest to `value`.
    pub fn float_constant(&mut self, format: Format, value: f64) -> Value {
        match format {
            Format::Half => self.b.b32(half::f16::from_f64(value).to_bits().into()),
            Format::BFloat => self.b.b32(half::bf16::from_f64(value).to_bits().into()),
            Format::Single => self.b.b32((value as f32).to_bits()),
            Format::Double => self.b.b64(value.to_bits()),
        }
    }

    /// The value of a constant.
    pub fn float_value(&self, format: Format, value: Value) -> Option<f64> {
        self.b.constant(value).map(|bits| float_of_bits(format, bits))
    }

    /// An instruction or intrinsic that is a [`FloatOp`].
    pub fn lower_float(&mut self, inst: ir::Inst, op: FloatOp, operands: &[ir::Value]) -> Result {
        let instruction = &self.body[inst];
        let math = self.math(instruction);
        if self.shape(instruction.ty).lanes == 1 {
            let mut values = [Value::NONE; 3];
            for index in 0..operands.len() {
                values[index] = self.scalar(operands[index]);
            }
            let result = self.float_scalar(op, self.format(instruction.ty), &values[..operands.len()], math)?;
            self.define_scalar(inst, result);
        } else {
            let mut parts = [Parts::new(), Parts::new(), Parts::new()];
            parts.iter_mut().zip(operands).for_each(|(parts, &operand)| *parts = self.parts(operand));
            let slices = [&parts[0][..], &parts[1], &parts[2]];
            let result = self.float_parts(op, instruction.ty, &slices[..operands.len()], math)?;
            self.define(inst, &result);
        }
        Ok(())
    }

    /// An exact sum, difference, minimum or maximum of the parts of two scalars or vectors.
    pub fn float_binary(&mut self, op: FloatOp, ty: ir::Type, left: &[Value], right: &[Value]) -> Parts {
        self.float_parts(op, ty, &[left, right], Math::default()).expect("every format has the basic operations")
    }

    fn float_parts(&mut self, op: FloatOp, ty: ir::Type, operands: &[&[Value]], math: Math) -> Result<Parts> {
        let (shape, format) = (self.shape(ty), self.format(ty));
        let mut results = Parts::new();
        for first in (0..shape.lanes).step_by(2) {
            if first + 1 < shape.lanes && self.float_pair(op, format, operands, first as usize, math, &mut results) {
                continue;
            }
            let mut lanes = Parts::new();
            for lane in first..shape.lanes.min(first + 2) {
                let mut elements = [Value::NONE; 3];
                for (element, parts) in elements.iter_mut().zip(operands) {
                    *element =
                        if shape.is_packed() { self.packed_lane(shape, parts, lane) } else { parts[lane as usize] };
                }
                lanes.push(self.float_scalar(op, format, &elements[..operands.len()], math)?);
            }
            self.pack(shape, lanes).iter().for_each(|&part| results.push(part));
        }
        Ok(results)
    }

    pub fn float_scalar(&mut self, op: FloatOp, format: Format, operands: &[Value], math: Math) -> Result<Value> {
        use FloatOp::*;
        let (x, y) = (operands[0], operands[operands.len().min(2) - 1]);
        Ok(match op {
            Neg => self.fneg(format, x),
            Abs => self.fabs(format, x),
            CopySign => self.copy_sign(format, x, y),
            Fma if format == Format::BFloat => self.bfloat_fma([x, y, operands[2]]),
            _ if format == Format::BFloat => return self.in_single_precision(op, format, operands, math),
            Add => self.contractible(format.pick(ADD), x, y, math),
            Sub if format == Format::Double => {
                let negated = self.fneg(format, y);
                self.contractible(Isa::V_ADD_F64, x, negated, math)
            }
            Sub => self.contractible(if format == Format::Half { Isa::V_SUB_F16 } else { Isa::V_SUB_F32 }, x, y, math),
            Mul => self.contractible(format.pick(MUL), x, y, math),
            Div if !self.rounds_to_nearest() && math.is_exact() => self.directed_quotient(format, x, y, math),
            Div => self.float_divide(format, x, y, math),
            Rem if format == Format::Half => return self.in_single_precision(op, format, operands, math),
            Rem => self.rounding_to_nearest(|this| this.float_remainder(format, x, y, math)),
            Fma => self.fma(format, x, y, operands[2]),
            MinNum | MaxNum | MinimumNum | MaximumNum | Minimum | Maximum => self.float_extreme(op, format, x, y, math),
            Canonicalize => self.canonicalize(format, x),
            Floor => machine!(self, format.pick(by_format!(V_FLOOR_F16 V_FLOOR_F32 V_FLOOR_F64)), x),
            Ceil => machine!(self, format.pick(by_format!(V_CEIL_F16 V_CEIL_F32 V_CEIL_F64)), x),
            Trunc => machine!(self, format.pick(TRUNC), x),
            Rint if !self.rounds_to_nearest() => return self.directed_integer(format, x),
            Rint | RoundEven => machine!(self, format.pick(RINT), x),
            Round => self.rounding_to_nearest(|this| this.round_half_away(format, x)),
            Sqrt if !self.rounds_to_nearest() && math.is_exact() => self.directed_root(format, x, math),
            Sqrt => {
                let root = self.square_root(format, x, math);
                self.radicands.insert(root, x);
                root
            }
            Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Sin | Cos => {
                return self.rounding_to_nearest(|this| this.elementary(op, format, x, y, math));
            }
        })
    }

    fn in_single_precision(&mut self, op: FloatOp, format: Format, operands: &[Value], math: Math) -> Result<Value> {
        let operands: Parts = operands.iter().map(|&x| self.convert_float(x, format, Format::Single)).collect();
        let result = self.float_scalar(op, Format::Single, &operands, math)?;
        Ok(self.convert_float(result, Format::Single, format))
    }

    fn contractible(&mut self, op: Isa, x: Value, y: Value, math: Math) -> Value {
        self.b.emit_with(Op::Machine(op, ModsId::default()), self.b[x].ty, &[x, y], math.contraction())
    }

    pub fn fneg(&mut self, format: Format, x: Value) -> Value {
        self.b.emit(Op::FNeg(format.sign()), self.b[x].ty, &[x])
    }

    pub fn fabs(&mut self, format: Format, x: Value) -> Value {
        self.b.emit(Op::FAbs(format.sign()), self.b[x].ty, &[x])
    }

    fn copy_sign(&mut self, format: Format, magnitude: Value, sign: Value) -> Value {
        if format == Format::Double {
            let ([low, high], [_, sign]) = (self.b.halves(magnitude), self.b.halves(sign));
            let high = self.copy_sign(Format::Single, high, sign);
            return self.b.collect(&[low, high]);
        }
        machine!(self, V_BFI_B32, u32::MAX >> (33 - format.bits()), magnitude, sign)
    }

    /// `x * y + z`. `v_fma_mix` reads halves without their conversions.
    fn fma(&mut self, format: Format, x: Value, y: Value, z: Value) -> Value {
        let mut operands = [x, y, z];
        let (mut halves, mut high, mut negated) = (0, 0, 0);
        let may_mix = format == Format::Single && self.isa.has(V_FMA_MIX_F32);
        for (at, operand) in operands.iter_mut().enumerate().filter(|_| may_mix) {
            let negation = self.operand_of(*operand, Op::FNeg(Float::F32));
            if let Some(half) = self.operand_of(negation.unwrap_or(*operand), plain(V_CVT_F32_F16)) {
                let (dword, index) = self.source_half(half);
                *operand = dword;
                halves |= 1 << at;
                high |= index << at;
                negated |= u8::from(negation.is_some()) << at;
            }
        }
        if halves == 0 {
            return self.machine(format.pick(FMA), &operands);
        }
        self.machine_with(V_FMA_MIX_F32, &operands, |mods| {
            (mods.op_sel_hi, mods.op_sel, mods.neg) = (halves, high, negated);
        })
    }

    /// Rounds to odd in single precision, so that the second rounding is the only one that counts. The sum can be an
    /// inexact tie only if the addend is tiny, and then the product less the sum is exact. Elsewhere, rounding that
    /// difference can hide an error but not reverse it.
    fn bfloat_fma(&mut self, operands: [Value; 3]) -> Value {
        use Format::{BFloat, Single};
        let [x, y, z] = operands.map(|operand| self.convert_float(operand, BFloat, Single));
        let sum = self.fma(Single, x, y, z);
        let excess = self.fma_negated(Single, x, y, sum);
        let [is_high, is_low] =
            [FloatPredicate::Ogt, FloatPredicate::Olt].map(|it| self.compare_floats(it, Single, excess, z));
        let is_negative = self.compare(Predicate::Slt, sum, 0);
        let (went_outward, is_inexact) = (self.select(is_negative, is_low, is_high), self.or(is_high, is_low));
        let odd = self.odd_neighbour(sum, went_outward, is_inexact);
        self.convert_float(odd, Single, BFloat)
    }

    /// `z - x * y`.
    fn fma_negated(&mut self, format: Format, x: Value, y: Value, z: Value) -> Value {
        let negated = self.fneg(format, x);
        self.fma(format, negated, y, z)
    }

    /// The first operand of `value`, if `op` would compute it here.
    #[inline(always)]
    pub fn operand_of(&self, value: Value, op: Op) -> Option<Value> {
        (self.b[value].is(op) && self.b.is_in_current_mode(value)).then(|| self.b.operands(value)[0])
    }

    fn round_half_away(&mut self, format: Format, x: Value) -> Value {
        // The greatest number below one half carries into the next integer exactly when the fraction is a half or more.
        let half = self.float_constant(format, 0.5);
        let below_half = self.sub(half, 1);
        let bias = self.copy_sign(format, below_half, x);
        machine!(self, format.pick(TRUNC), machine!(self, format.pick(ADD), x, bias))
    }

    /// `x * 2^exponent`, for an exponent of a dword.
    pub fn ldexp(&mut self, format: Format, x: Value, mut exponent: Value) -> Value {
        if matches!(format, Format::Single | Format::Double) {
            return machine!(self, format.pick(LDEXP), x, exponent);
        }
        if format == Format::Half && !self.rounds_to_nearest() {
            // Single precision has a direction of its own, so it must not overflow or underflow.
            let raised = self.smax(exponent, -64);
            exponent = self.smin(raised, 64);
        }
        let wide = self.convert_float(x, format, Format::Single);
        let scaled = machine!(self, Isa::V_LDEXP_F32, wide, exponent);
        self.convert_float(scaled, Format::Single, format)
    }

    /// The mantissa, and the exponent as a dword.
    pub fn frexp(&mut self, format: Format, x: Value) -> [Value; 2] {
        if format == Format::BFloat {
            let wide = self.convert_float(x, format, Format::Single);
            let [mantissa, exponent] = self.frexp(Format::Single, wide);
            return [self.lshr(mantissa, 16), exponent];
        }
        let exponent = machine!(self, format.pick(EXPONENT), x);
        [machine!(self, format.pick(MANTISSA), x), self.extend(exponent, format.bits().min(32), true)]
    }
}

fn float_of_bits(format: Format, bits: u64) -> f64 {
    match format {
        Format::Half => half::f16::from_bits(bits as u16).to_f64(),
        Format::BFloat => half::bf16::from_bits(bits as u16).to_f64(),
        Format::Single => f32::from_bits(bits as u32).into(),
        Format::Double => f64::from_bits(bits),
    }
}

/// A machine instruction without modifiers.
pub(crate) fn plain(op: Isa) -> Op {
    Op::Machine(op, ModsId::default())
}
