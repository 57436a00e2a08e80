//! `fp128`, which is held as an `i128` is. Its data can be moved, and what needs no rounding can be done to it.

use wavelift_ir::{self as ir, CastOp, FloatPredicate, Op, TypeKind};
use wavelift_lir::{Predicate, Value};

use super::Format::Double;
use crate::error::{Result, unsupported};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

const SIGN: u32 = 1 << 31;
/// The exponent's field in the top dword, and its value for a number from 0.5 up to 1.
const EXPONENT: u32 = 0x7fff_0000;
const EXPONENT_OF_HALF: u32 = 16382;
const QUIET: u32 = 0x8000;

fn no_arithmetic<T>() -> Result<T> {
    unsupported!("amdgcn has no arithmetic on fp128 (long double); use double")
}

impl Lowering<'_> {
    /// Whether `ty` is `fp128` or a vector of it.
    pub fn is_quad(&self, ty: ir::Type) -> bool {
        self.module.types[self.module.types.scalar(ty)] == TypeKind::Fp128
    }

    /// The result of a floating-point instruction or intrinsic on `fp128`. `None` for any other instruction.
    pub fn lower_quad(&mut self, inst: ir::Inst) -> Result<Option<Parts>> {
        let (body, ty) = (self.body, self.body[inst].ty);
        match body[inst].op {
            Op::Binary { lhs, .. } | Op::FCmp { lhs, .. } if self.is_quad(self.type_of(lhs)) => no_arithmetic(),
            Op::FNeg { value } if self.is_quad(ty) => {
                Ok(Some(self.with_top_dwords(value, |this, top, _| this.xor(top, SIGN))))
            }
            Op::Call { callee, args, .. } => match self.module.intrinsic(callee) {
                Some(intrinsic)
                    if self.is_quad(ty) || body[args].iter().any(|&arg| self.is_quad(self.type_of(arg))) =>
                {
                    self.quad_intrinsic(intrinsic, &body[args])
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn quad_intrinsic(&mut self, intrinsic: ir::Intrinsic, args: &[ir::Value]) -> Result<Option<Parts>> {
        use ir::Intrinsic::*;
        Ok(Some(match intrinsic {
            FABS => self.with_top_dwords(args[0], |this, top, _| this.and(top, !SIGN)),
            COPYSIGN => {
                let signs = self.parts(args[1]);
                self.with_top_dwords(args[0], |this, top, at| this.copy_sign(super::Format::Single, top, signs[at]))
            }
            IS_FPCLASS => {
                let mask = self.immediate(args[1]) as u32;
                self.ints(args[0]).iter().map(|bits| self.is_quad_class(bits, mask)).collect()
            }
            EXPERIMENTAL_CONSTRAINED_FPEXT => return Ok(None),
            _ if intrinsic.is(ir::Properties::MOVES_BITS) => return Ok(None),
            _ => return no_arithmetic(),
        }))
    }

    /// The parts of `value`, with the one that holds each sign changed. `change` also gets its index.
    fn with_top_dwords(&mut self, value: ir::Value, change: impl Fn(&mut Self, Value, usize) -> Value) -> Parts {
        let mut parts = self.parts(value);
        for at in (3..parts.len()).step_by(4) {
            parts[at] = change(self, parts[at], at);
        }
        parts
    }

    fn is_quad_class(&mut self, bits: &Int, mask: u32) -> Value {
        let rest = bits.parts[..3].iter().fold(self.b.b32(0), |rest, &limb| self.or(rest, limb));
        let (sticky, high) = (self.umin(rest, 1), self.and(bits.parts[3], !SIGN));
        let size = self.or(high, sticky);
        // The bit of the class for a positive number, by the least size that it has. A negative one's is its mirror.
        let mut positive = self.b.b32(6);
        for (least, class) in [(1, 7), (0x1_0000, 8), (EXPONENT, 9)] {
            let reaches = self.compare(Predicate::Uge, size, least);
            positive = self.select(reaches, class, positive);
        }
        let (is_negative, negative) = (self.compare(Predicate::Slt, bits.parts[3], 0), self.sub_from(11, positive));
        let mut class = self.select(is_negative, negative, positive);
        for (least, nan) in [(EXPONENT + 1, 0), (EXPONENT | QUIET, 1)] {
            let reaches = self.compare(Predicate::Uge, size, least);
            class = self.select(reaches, nan, class);
        }
        let mask = self.b.b32(mask);
        let shifted = self.lshr(mask, class);
        let bit = self.and(shifted, 1);
        self.compare(Predicate::Ne, bit, 0)
    }

    /// A conversion to or from `fp128`, other than a bitcast. Only what a double holds exactly can be converted.
    pub fn quad_cast(&mut self, op: CastOp, value: ir::Value) -> Result<Parts> {
        let doubles: Parts = match op {
            CastOp::FpExt => {
                let from = self.format(self.type_of(value));
                self.lanes(value).into_iter().map(|x| self.convert_float(x, from, Double)).collect()
            }
            CastOp::SiToFp | CastOp::UiToFp if self.shape_of(value).bits <= 32 => {
                self.ints(value).iter().map(|int| self.int_to_float(int, op == CastOp::SiToFp, Double)).collect()
            }
            _ => return no_arithmetic(),
        };
        Ok(doubles.into_iter().flat_map(|double| self.quad_from_double(double)).collect())
    }

    fn quad_from_double(&mut self, x: Value) -> [Value; 4] {
        let [mantissa, exponent] = self.frexp(Double, x);
        let size = self.fabs(Double, mantissa);
        let is_zero = self.compare_float_imm(FloatPredicate::Oeq, Double, size, 0.0);
        let is_special = self.compare_float_imm(FloatPredicate::Uge, Double, size, 1.0);
        let biased = self.add(exponent, EXPONENT_OF_HALF);
        let field = self.shl(biased, 16);
        let field = self.select(is_zero, 0, field);
        let field = self.select(is_special, EXPONENT, field);

        // The 52 bits of the fraction move up by 60.
        let [low, high] = self.b.halves(mantissa);
        let four = self.b.b32(4);
        let (leading, sign) = (self.lshr(high, 4), self.and(high, SIGN));
        let leading = self.and(leading, 0xffff);
        let unsigned = self.or(field, leading);
        [self.b.b32(0), self.shl(low, 28), self.funnel_right(high, low, four), self.or(unsigned, sign)]
    }
}
