//! Multiply-adds and three-way bounds.
//!
//! A fused multiply-add rounds once where the two instructions round twice, so both must allow contraction. Signs move
//! onto the new instruction's modifiers: `c - a * b` becomes `fma(-a, b, c)`, and `a * b - c` becomes `fma(a, b, -c)`.

use wavelift_isa::{Format, Modifiers, Op as IsaOp};
use wavelift_lir::{Flags, Float, Op, Value};

use crate::Selector;

/// An operation, its three sources and its modifiers.
type Fused = (IsaOp, [Value; 3], Modifiers);

/// The bits of a multiply-add's sources in a mask of modifiers.
const FIRST_FACTOR: u8 = 0b001;
const FACTORS: u8 = 0b011;
const ADDEND: u8 = 0b100;

/// An addition or subtraction, one of whose terms may be a product.
#[derive(Clone, Copy)]
struct Sum {
    mods: Modifiers,
    subtracts: bool,
    /// It works on two halves. Its `neg` then negates the low half of a source, and its `abs` the high half.
    is_packed: bool,
    /// Which term is taken for the product. The other is the addend.
    product: usize,
}

impl Sum {
    fn product_has(self, mask: u8) -> bool {
        mask >> self.product & 1 != 0
    }

    fn addend_has(self, mask: u8) -> bool {
        mask >> (1 - self.product) & 1 != 0
    }

    /// Whether it reads the product as it is but for its sign, which is all that can move to a factor.
    fn reads_whole_product(self) -> bool {
        let Modifiers { abs, op_sel, op_sel_hi, .. } = self.mods;
        !self.product_has(op_sel) && if self.is_packed { self.product_has(op_sel_hi) } else { !self.product_has(abs) }
    }

    /// The multiply-add's modifiers, from those of the `multiply` and whether its result `is_negated` on the way.
    fn fused_modifiers(self, multiply: Modifiers, is_negated: bool) -> Modifiers {
        let bit_if = |condition: bool, bit: u8| if condition { bit } else { 0 };
        // Each source keeps what it had.
        let merge = |of_multiply: u8, of_sum: u8| of_multiply & FACTORS | bit_if(self.addend_has(of_sum), ADDEND);
        let mut fused = Modifiers {
            neg: merge(multiply.neg, self.mods.neg),
            abs: merge(multiply.abs, self.mods.abs),
            op_sel: merge(multiply.op_sel, self.mods.op_sel),
            op_sel_hi: merge(multiply.op_sel_hi, self.mods.op_sel_hi),
            ..Modifiers::default()
        };
        // The product's sign goes to its first factor.
        fused.neg ^= bit_if(self.product_has(self.mods.neg) != is_negated, FIRST_FACTOR);
        if self.is_packed {
            fused.abs ^= bit_if(self.product_has(self.mods.abs) != is_negated, FIRST_FACTOR);
        }
        // A subtraction negates its second term.
        fused.neg ^= bit_if(self.subtracts, if self.product == 1 { FIRST_FACTOR } else { ADDEND });
        fused
    }
}

/// Whether the modifiers touch only signs and halves of sources. A clamp or scale of a result has nowhere to go.
fn is_plain(mods: Modifiers) -> bool {
    mods.control.is_none() && mods.omod == 0 && mods.flags.is_empty()
}

impl Selector<'_> {
    /// Whether no change of the floating-point mode parts `operand` from its `user`, which is being selected.
    fn shares_mode(&self, operand: Value, user: Value) -> bool {
        self.lir.is_in_mode_of(operand, self.block, user)
    }

    fn may_contract(&self, value: Value) -> bool {
        self.lir[value].flags.contains(Flags::CONTRACT)
    }

    /// The fused multiply-add that an addition and the multiplication that feeds it may become.
    pub(crate) fn contraction(&self, value: Value, op: IsaOp, mods: Modifiers) -> Option<Fused> {
        use IsaOp::*;
        let (multiply, fused, float) = match op {
            V_ADD_F32 | V_SUB_F32 => (V_MUL_F32, V_FMA_F32, Float::F32),
            V_ADD_F16 | V_SUB_F16 => (V_MUL_F16, V_FMA_F16, Float::F16),
            V_ADD_F64 => (V_MUL_F64, V_FMA_F64, Float::F64),
            V_PK_ADD_F16 => (V_PK_MUL_F16, V_PK_FMA_F16, Float::F16x2),
            V_PK_ADD_F32 => (V_PK_MUL_F32, V_PK_FMA_F32, Float::F32),
            _ => return None,
        };
        if !self.may_contract(value) || !is_plain(mods) {
            return None;
        }
        let (subtracts, is_packed) = (matches!(op, V_SUB_F32 | V_SUB_F16), op.info().format == Format::Vop3p);
        let terms = self.lir.operands(value);
        (0..2).find_map(|index| {
            let sum = Sum { mods, subtracts, is_packed, product: index };
            let product = self.signed(terms[index], float);
            let ([left, right], multiply_mods) = self.factors(product.value, multiply, value)?;
            if product.abs || !sum.reads_whole_product() {
                return None;
            }
            Some((fused, [left, right, terms[1 - index]], sum.fused_modifiers(multiply_mods, product.neg)))
        })
    }

    /// The operands and modifiers of `product`, if it is a `multiply` that may be contracted into `sum`.
    fn factors(&self, product: Value, multiply: IsaOp, sum: Value) -> Option<([Value; 2], Modifiers)> {
        let Op::Machine(_, id) = self.lir[product].op else { return None };
        let factors = self.vector_operation(product, Op::Machine(multiply, id))?;
        let mods = self.lir.modifiers(multiply, id);
        (self.may_contract(product) && self.shares_mode(product, sum) && is_plain(mods)).then_some((factors, mods))
    }

    /// The factors and the addend of `s_fmac_f32`, if the scalar `op` that computes `value` may become one.
    pub(crate) fn scalar_contraction(&self, value: Value, op: IsaOp) -> Option<[Value; 3]> {
        if op != IsaOp::S_ADD_F32 || !self.may_contract(value) {
            return None;
        }
        let terms = self.lir.operands(value);
        (0..2).find_map(|index| {
            let (product, addend) = (terms[index], terms[1 - index]);
            // LIR names the vector operation, whichever unit does it.
            let [left, right] = self.absorbable(product, Op::Machine(IsaOp::V_MUL_F32, Default::default()))?;
            let is_scalar = self.is_scalar(left) && self.is_scalar(right);
            let may_join = self.may_contract(product) && self.shares_mode(product, value);
            (is_scalar && may_join).then_some([left, right, addend])
        })
    }

    /// Two minima, or two maxima, of floats as one. Nothing is rounded, so this needs no permission.
    pub(crate) fn three_way_bound(&self, value: Value, op: IsaOp, mods: Modifiers) -> Option<Fused> {
        let fused = match op {
            IsaOp::V_MIN_F32 if mods.are_default() => IsaOp::V_MIN3_F32,
            IsaOp::V_MAX_F32 if mods.are_default() => IsaOp::V_MAX3_F32,
            _ => return None,
        };
        let terms = self.lir.operands(value);
        (0..2).find_map(|index| {
            let (inner, third) = (terms[index], terms[1 - index]);
            let [first, second] = self.vector_operation(inner, Op::Machine(op, Default::default()))?;
            self.shares_mode(inner, value).then_some((fused, [first, second, third], mods))
        })
    }
}
