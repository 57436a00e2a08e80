//! Fixed-point products and quotients, and the carry-less product. All work element by element.

use wavelift_ir::{self as ir, BinaryOp};
use wavelift_lir::Predicate;

use crate::error::{Result, unsupported};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

/// The widest operands. Their code grows with the square of twice the width.
const MAX_BITS: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Product {
    /// The exact result, rounded down as LLVM's code does.
    Fixed {
        divides: bool,
        signed: bool,
        saturates: bool,
    },
    CarryLess,
}

impl Product {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            SMUL_FIX => Self::Fixed { divides: false, signed: true, saturates: false },
            SMUL_FIX_SAT => Self::Fixed { divides: false, signed: true, saturates: true },
            UMUL_FIX => Self::Fixed { divides: false, signed: false, saturates: false },
            UMUL_FIX_SAT => Self::Fixed { divides: false, signed: false, saturates: true },
            SDIV_FIX => Self::Fixed { divides: true, signed: true, saturates: false },
            SDIV_FIX_SAT => Self::Fixed { divides: true, signed: true, saturates: true },
            UDIV_FIX => Self::Fixed { divides: true, signed: false, saturates: false },
            UDIV_FIX_SAT => Self::Fixed { divides: true, signed: false, saturates: true },
            CLMUL => Self::CarryLess,
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_product(&mut self, ty: ir::Type, product: Product, args: &[ir::Value]) -> Result<Parts> {
        let (bits, scale) = (self.shape(ty).bits, args.get(2).map_or(0, |&scale| self.immediate(scale)));
        if bits > MAX_BITS {
            return unsupported!("this operation is not supported on integers of more than {MAX_BITS} bits");
        } else if scale > bits.into() {
            return unsupported!("a scale of {scale} is more than the {bits} bits of the operands");
        }
        self.map_ints(ty, [args[0], args[1]], |this, [x, y]| {
            let Product::Fixed { divides, signed, saturates } = product else { return Ok(this.carry_less(x, y)) };
            let exact = match divides {
                true => this.scaled_quotient([x, y], scale as u32, signed),
                false => this.scaled_product([x, y], scale as u32, signed),
            };
            let result = if saturates { this.clamped(&exact, bits, signed) } else { exact };
            Ok(this.resize(&result, bits, signed))
        })
    }

    fn scaled_product(&mut self, factors: [&Int; 2], scale: u32, signed: bool) -> Int {
        let [x, y] = factors.map(|int| self.resize(int, 2 * int.bits, signed));
        let product = self.int_op(BinaryOp::Mul, &x, &y);
        self.int_op_imm(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, &product, scale)
    }

    fn scaled_quotient(&mut self, operands: [&Int; 2], scale: u32, signed: bool) -> Int {
        use BinaryOp::*;
        // The extra bit holds the quotient of the least number and -1.
        let bits = (operands[0].bits + scale + u32::from(signed)).max(2);
        let [dividend, divisor] = operands.map(|int| self.resize(int, bits, signed));
        let dividend = self.int_op_imm(Shl, &dividend, scale);
        let quotient = self.int_op(if signed { SDiv } else { UDiv }, &dividend, &divisor);
        if !signed {
            return quotient;
        }
        let (multiple, signs) = (self.int_op(Mul, &quotient, &divisor), self.int_op(Xor, &dividend, &divisor));
        let is_inexact = self.int_compare(Predicate::Ne, &multiple, &dividend);
        let is_negative = self.int_compare_imm(Predicate::Slt, &signs, 0);
        let (was_rounded_up, lower) = (self.and(is_inexact, is_negative), self.int_op_imm(Sub, &quotient, 1));
        self.int_select(was_rounded_up, &lower, &quotient)
    }

    /// The nearest number that fits in `bits`, at the width of `int`.
    fn clamped(&mut self, int: &Int, bits: u32, signed: bool) -> Int {
        let limits = match signed {
            true => {
                vec![(Predicate::Slt, self.signed_limit(bits, true)), (Predicate::Sgt, self.signed_limit(bits, false))]
            }
            false => vec![(Predicate::Ult, self.int_constant(bits, -1))],
        };
        limits.into_iter().fold(int.clone(), |int, (order, limit)| {
            let limit = self.resize(&limit, int.bits, signed);
            self.int_extreme(order, &int, &limit)
        })
    }

    fn carry_less(&mut self, x: &Int, y: &Int) -> Int {
        let bits = x.bits;
        let [x, y] = [x, y].map(|int| self.resize(int, bits.max(32), false));
        let (limbs, mut product) = (self.limbs(&y), self.int_constant(x.bits, 0));
        for bit in 0..bits {
            let chosen = self.and(limbs[bit as usize / 32], 1_u32 << (bit % 32));
            let is_set = self.compare(Predicate::Ne, chosen, 0);
            let term = self.int_op_imm(BinaryOp::Shl, &x, bit);
            let sum = self.int_op(BinaryOp::Xor, &product, &term);
            product = self.int_select(is_set, &sum, &product);
        }
        self.resize(&product, bits, false)
    }
}
