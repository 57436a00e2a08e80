//! LangRef's intrinsics on integers, and those on floats that mix types. All work element by element.

use wavelift_ir::{self as ir, BinaryOp, CastOp, FloatPredicate};
use wavelift_isa::Op as Isa;
use wavelift_lir::{Op, Predicate, Value};

use crate::error::{Result, unsupported};
use crate::float::{FloatOp, Math};
use crate::format::Format;
use crate::int::{Int, Ints};
use crate::lowering::{Lowering, Parts};

/// A `bool` says whether the integers are signed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Generic {
    /// Returns its first operand.
    Identity,
    ArithmeticFence,
    /// Returns this truth value.
    Truth(bool),
    ObjectSize,
    Abs,
    /// A minimum or maximum, by the order in which the result comes first.
    Extreme(Predicate),
    ThreeWayCompare(bool),
    Overflowing(BinaryOp, bool),
    Saturating(BinaryOp, bool),
    HighProduct(bool),
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBytes,
    ReverseBits,
    FunnelLeft,
    FunnelRight,
    PointerMask,
    IsClass,
    Ldexp,
    Frexp,
    IntegerPower,
    SineAndCosine,
    FractionAndWhole,
    /// Rounds, then converts to a signed integer.
    RoundToInt(FloatOp),
    SaturatingToInt(bool),
    FromHalfBits,
    ToHalfBits,
    Cast(CastOp),
    TruncateAsNamed,
    FloatCompare,
}

impl Generic {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use BinaryOp::{Add, Mul, Shl, Sub};
        use Generic::*;
        use ir::Intrinsic::*;
        Some(match intrinsic {
            EXPECT
            | EXPECT_WITH_PROBABILITY
            | ANNOTATION
            | PTR_ANNOTATION
            | SSA_COPY
            | LAUNDER_INVARIANT_GROUP
            | STRIP_INVARIANT_GROUP => Identity,
            ARITHMETIC_FENCE => ArithmeticFence,
            ALLOW_RUNTIME_CHECK | ALLOW_UBSAN_CHECK | EXPERIMENTAL_WIDENABLE_CONDITION => Truth(true),
            IS_CONSTANT => Truth(false),
            OBJECTSIZE => ObjectSize,
            ABS => Abs,
            SMIN => Extreme(Predicate::Slt),
            SMAX => Extreme(Predicate::Sgt),
            UMIN => Extreme(Predicate::Ult),
            UMAX => Extreme(Predicate::Ugt),
            SCMP => ThreeWayCompare(true),
            UCMP => ThreeWayCompare(false),
            SADD_WITH_OVERFLOW => Overflowing(Add, true),
            UADD_WITH_OVERFLOW => Overflowing(Add, false),
            SSUB_WITH_OVERFLOW => Overflowing(Sub, true),
            USUB_WITH_OVERFLOW => Overflowing(Sub, false),
            SMUL_WITH_OVERFLOW => Overflowing(Mul, true),
            UMUL_WITH_OVERFLOW => Overflowing(Mul, false),
            SADD_SAT => Saturating(Add, true),
            UADD_SAT => Saturating(Add, false),
            SSUB_SAT => Saturating(Sub, true),
            USUB_SAT => Saturating(Sub, false),
            SSHL_SAT => Saturating(Shl, true),
            USHL_SAT => Saturating(Shl, false),
            SMULH => HighProduct(true),
            UMULH => HighProduct(false),
            CTLZ => LeadingZeros,
            CTTZ => TrailingZeros,
            CTPOP => CountOnes,
            BSWAP => ReverseBytes,
            BITREVERSE => ReverseBits,
            FSHL => FunnelLeft,
            FSHR => FunnelRight,
            PTRMASK => PointerMask,
            IS_FPCLASS => IsClass,
            LDEXP => Ldexp,
            FREXP => Frexp,
            POWI => IntegerPower,
            SINCOS => SineAndCosine,
            MODF => FractionAndWhole,
            LRINT | LLRINT => RoundToInt(FloatOp::Rint),
            LROUND | LLROUND => RoundToInt(FloatOp::Round),
            FPTOSI_SAT => SaturatingToInt(true),
            FPTOUI_SAT => SaturatingToInt(false),
            CONVERT_FROM_FP16 => FromHalfBits,
            CONVERT_TO_FP16 => ToHalfBits,
            EXPERIMENTAL_CONSTRAINED_FPEXT => Cast(CastOp::FpExt),
            EXPERIMENTAL_CONSTRAINED_FPTRUNC => Cast(CastOp::FpTrunc),
            FPTRUNC_ROUND => TruncateAsNamed,
            EXPERIMENTAL_CONSTRAINED_FPTOSI => Cast(CastOp::FpToSi),
            EXPERIMENTAL_CONSTRAINED_FPTOUI => Cast(CastOp::FpToUi),
            EXPERIMENTAL_CONSTRAINED_SITOFP => Cast(CastOp::SiToFp),
            EXPERIMENTAL_CONSTRAINED_UITOFP => Cast(CastOp::UiToFp),
            EXPERIMENTAL_CONSTRAINED_FCMP | EXPERIMENTAL_CONSTRAINED_FCMPS => FloatCompare,
            _ => return None,
        })
    }

    /// The instruction on two 16-bit elements, and whether it clamps.
    fn packed(self) -> Option<(Isa, bool)> {
        Some(match self {
            Self::Extreme(Predicate::Slt) => (Isa::V_PK_MIN_I16, false),
            Self::Extreme(Predicate::Sgt) => (Isa::V_PK_MAX_I16, false),
            Self::Extreme(Predicate::Ult) => (Isa::V_PK_MIN_U16, false),
            Self::Extreme(_) => (Isa::V_PK_MAX_U16, false),
            Self::Saturating(BinaryOp::Add, signed) => {
                (if signed { Isa::V_PK_ADD_I16 } else { Isa::V_PK_ADD_U16 }, true)
            }
            Self::Saturating(BinaryOp::Sub, signed) => {
                (if signed { Isa::V_PK_SUB_I16 } else { Isa::V_PK_SUB_U16 }, true)
            }
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_generic(&mut self, inst: ir::Inst, generic: Generic, args: &[ir::Value]) -> Result<Parts> {
        use Generic::*;
        let ty = self.body[inst].ty;
        let bits = self.shape(ty).bits;
        if let Some((op, clamps)) = generic.packed().filter(|_| self.shape(ty).per_dword == 2) {
            return Ok(self.map_pairs(op, [args[0], args[1]], clamps));
        }
        match generic {
            Identity => Ok(self.parts(args[0])),
            ArithmeticFence => {
                let parts = self.parts(args[0]);
                Ok(parts.into_iter().map(|part| self.b.emit(Op::Opaque, self.b[part].ty, &[part])).collect())
            }
            Truth(truth) => Ok(Parts::from_slice(&[self.b.bool(truth)])),
            ObjectSize => {
                let unknown = self.int_constant(bits, self.immediate(args[1]) as i64 - 1);
                Ok(self.parts_of_ints(self.shape(ty), &[unknown]))
            }
            Abs => self.map_ints(ty, [args[0]], |this, [x]| Ok(this.int_abs(x))),
            Extreme(order) => self.map_ints(ty, [args[0], args[1]], |this, [x, y]| Ok(this.int_extreme(order, x, y))),
            ThreeWayCompare(signed) => self.map_ints(ty, [args[0], args[1]], |this, [x, y]| {
                let less = if signed { Predicate::Slt } else { Predicate::Ult };
                let (is_less, is_greater) = (this.int_compare(less, x, y), this.int_compare(less, y, x));
                let order = this.select32(is_greater, 1, 0);
                let order = Int::new(32, this.select(is_less, -1, order));
                Ok(this.resize(&order, bits, true))
            }),
            Overflowing(op, signed) => {
                let mut flags = Parts::new();
                let mut parts = self.map_ints(self.type_of(args[0]), [args[0], args[1]], |this, [x, y]| {
                    let (result, wrapped) = this.overflowing(op, signed, x, y)?;
                    flags.push(wrapped);
                    Ok(result)
                })?;
                parts.extend(flags);
                Ok(parts)
            }
            Saturating(op, signed) => {
                self.map_ints(ty, [args[0], args[1]], |this, [x, y]| this.saturating(op, signed, x, y))
            }
            HighProduct(signed) => {
                self.map_ints(ty, [args[0], args[1]], |this, [x, y]| this.high_half_of_product(signed, x, y))
            }
            LeadingZeros | TrailingZeros | CountOnes => self.map_ints(ty, [args[0]], |this, [x]| {
                let count = match generic {
                    LeadingZeros => this.leading_zeros(x, this.immediate(args[1]) == 0),
                    TrailingZeros => this.trailing_zeros(x, this.immediate(args[1]) == 0),
                    _ => this.count_ones(x),
                };
                Ok(this.resize(&Int::new(32, count), bits, false))
            }),
            ReverseBytes if !bits.is_multiple_of(16) => unsupported!("only an even number of bytes can be swapped"),
            ReverseBytes => self.map_ints(ty, [args[0]], |this, [x]| Ok(this.reverse_bytes(x))),
            ReverseBits => self.map_ints(ty, [args[0]], |this, [x]| Ok(this.reverse_bits(x))),
            FunnelLeft | FunnelRight => self.map_ints(ty, [args[0], args[1], args[2]], |this, operands| {
                this.funnel_shift(matches!(generic, FunnelLeft), operands)
            }),
            PointerMask if self.module.types.address_space(ty).is_none() => {
                unsupported!("only a pointer can be masked")
            }
            PointerMask => self.map_ints(ty, [args[0], args[1]], |this, [pointer, mask]| {
                // The bits of a fat pointer above its offset stay.
                let cleared = this.int_op_imm(BinaryOp::Xor, mask, -1);
                let cleared = this.resize(&cleared, bits, false);
                let kept = this.int_op_imm(BinaryOp::Xor, &cleared, -1);
                Ok(this.int_op(BinaryOp::And, pointer, &kept))
            }),
            Cast(op) => self.cast(op, args[0], ty),
            TruncateAsNamed => self.truncate_as_named(ty, args[0], args[1]),
            FloatCompare => {
                let predicate = self.named_predicate(args[2]);
                let Some(predicate) = predicate else { return unsupported!("the predicate is not one of fcmp's") };
                Ok(self.float_compare(predicate as u8, args[0], args[1]))
            }
            _ => self.lower_mixed(inst, generic, args),
        }
    }

    fn named_predicate(&self, operand: ir::Value) -> Option<FloatPredicate> {
        use FloatPredicate::*;
        let name = self.metadata_string(operand)?;
        [Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une].into_iter().find(|it| it.name() == name)
    }

    /// The intrinsics whose first operand or result is floating-point.
    fn lower_mixed(&mut self, inst: ir::Inst, generic: Generic, args: &[ir::Value]) -> Result<Parts> {
        use Generic::*;
        let (ty, source) = (self.body[inst].ty, self.type_of(args[0]));
        let (shape, format, math) = (self.shape(ty), self.format(source), self.math(&self.body[inst]));
        let exponents = if matches!(generic, Ldexp | IntegerPower) { self.ints(args[1]) } else { Ints::new() };
        let (mut floats, mut seconds, mut ints) = (Parts::new(), Parts::new(), Ints::new());
        for (lane, x) in self.lanes(args[0]).into_iter().enumerate() {
            match generic {
                IsClass => {
                    let mask = self.scalar(args[1]);
                    floats.push(self.is_class(format, x, mask));
                }
                Ldexp => {
                    let exponent = self.saturated_dword(&exponents[lane % exponents.len()]);
                    floats.push(self.ldexp(format, x, exponent));
                }
                IntegerPower => {
                    let exponent = self.saturated_dword(&exponents[0]);
                    floats.push(self.integer_power(format, x, exponent, math)?);
                }
                Frexp => {
                    let [mantissa, exponent] = self.frexp(format, x);
                    floats.push(mantissa);
                    ints.push(Int::new(32, exponent));
                }
                SineAndCosine => {
                    floats.push(self.float_scalar(FloatOp::Sin, format, &[x], math)?);
                    seconds.push(self.float_scalar(FloatOp::Cos, format, &[x], math)?);
                }
                FractionAndWhole => {
                    let [fraction, whole] = self.fraction_and_whole(format, x)?;
                    floats.push(fraction);
                    seconds.push(whole);
                }
                RoundToInt(op) => {
                    let rounded = self.float_scalar(op, format, &[x], math)?;
                    ints.push(self.float_to_int(rounded, format, shape.bits, true));
                }
                SaturatingToInt(signed) => ints.push(self.float_to_int_saturating(x, format, shape.bits, signed)),
                FromHalfBits => floats.push(self.convert_float(x, Format::Half, self.format(ty))),
                _ => floats.push(self.convert_float(x, format, Format::Half)),
            }
        }
        let Some(second) = self.module.types.member(ty, 1).filter(|_| shape.lanes == 0) else {
            return Ok(if ints.is_empty() { self.pack(shape, floats) } else { self.parts_of_ints(shape, &ints) });
        };
        let (mut parts, second) = (self.pack(self.shape(source), floats), self.shape(second));
        let ints: Ints = ints.iter().map(|int| self.resize(int, second.bits, true)).collect();
        parts.extend(if ints.is_empty() { self.pack(second, seconds) } else { self.parts_of_ints(second, &ints) });
        Ok(parts)
    }

    /// The dword nearest to a signed integer.
    fn saturated_dword(&mut self, int: &Int) -> Value {
        let mut int = int.clone();
        for (order, limit) in [(Predicate::Sgt, i32::MIN), (Predicate::Slt, i32::MAX)] {
            if int.bits > 32 {
                let limit = self.int_constant(int.bits, limit.into());
                int = self.int_extreme(order, &int, &limit);
            }
        }
        self.dword_of(&int, true)
    }

    fn fraction_and_whole(&mut self, format: Format, x: Value) -> Result<[Value; 2]> {
        let whole = self.float_scalar(FloatOp::Trunc, format, &[x], Math::default())?;
        let difference = self.float_scalar(FloatOp::Sub, format, &[x, whole], Math::default())?;
        let is_whole = self.compare_floats(FloatPredicate::Oeq, format, x, whole);
        let size = self.select(is_whole, 0, difference);
        Ok([self.float_scalar(FloatOp::CopySign, format, &[size, x], Math::default())?, whole])
    }
}
