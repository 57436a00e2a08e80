//! Selects the operations that stay 64 bits wide in LIR: sums, products, shifts and changes of sign.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Modifiers, Op as IsaOp};
use wavelift_lir::{Op, Value};
use wavelift_mir::virt::{Opcode, Operand};
use wavelift_target::Features;

use super::Selector;
use super::emit::inline;
use super::integer::plain;
use super::operand::Source;

/// The greatest shift of `v_lshl_add_u64`.
const MAX_FUSED_SHIFT: u64 = 4;

impl Selector<'_> {
    pub(super) fn wide(&mut self, value: Value) {
        let (op, operands) = (self.lir[value].op, self.lir.operands(value));
        let unit = usize::from(!self.is_scalar(value));
        match (op, operands) {
            (Op::FNeg(_) | Op::FAbs(_), &[source]) => {
                let (op, mask) = if matches!(op, Op::FNeg(_)) { (Op::Xor, 1 << 31) } else { (Op::And, (1 << 31) - 1) };
                let [low, high] = self.halves(source);
                let high = self.temporary(plain(op)[unit], &[high, Source::Const(mask)]);
                let def = self.def(value);
                self.push(Opcode::Collect, &[def], &[low.pieces(1)[0], high.pieces(1)[0]]);
            }
            (Op::Add | Op::Sub | Op::Mul, &[left, right]) if self.demands[value.index()].is_low_dword_only() => {
                let sources = [self.dword(left, 0), self.dword(right, 0)];
                self.define_halves(value, |this, [low, _]| this.alu(plain(op)[unit], low, &sources));
            }
            (Op::Add, &[base, offset])
                if matches!(self.lir[base].op, Op::SymbolAddress(_))
                    && self.uses.is_single(base)
                    && let Some(Ok(offset)) = self.lir.constant(offset).map(|offset| i32::try_from(offset as i64)) =>
            {
                self.address_of(value, base, offset);
            }
            (Op::Add, &[left, right]) if unit == 1 && self.fused_sum(value, left, right) => {}
            (Op::Add | Op::Sub, &[left, right])
                if self.isa.has(IsaOp::V_ADD_NC_U64) && self.is_at_hand(left) && self.is_at_hand(right) =>
            {
                let ops = if op == Op::Add {
                    [IsaOp::S_ADD_U64, IsaOp::V_ADD_NC_U64]
                } else {
                    [IsaOp::S_SUB_U64, IsaOp::V_SUB_NC_U64]
                };
                let (sources, def) = ([self.source(left), self.source(right)], self.def(value));
                self.alu(ops[unit], def, &sources);
            }
            (Op::Add | Op::Sub, &[left, right]) => self.sum(value, op == Op::Add, [left, right], None),
            (Op::Mul, &[left, right]) if unit == 0 => self.scalar_product(value, left, right),
            (Op::Mul, &[left, right]) => self.vector_product(value, [left, right], Source::Const(0)),
            (_, &[source, amount]) => self.shift(value, op, source, amount),
            _ => unreachable!("{op:?} is not a 64-bit operation"),
        }
    }

    /// Whether an instruction can take all 64 bits of `term` with no move.
    fn is_at_hand(&self, term: Value) -> bool {
        match self.lir.constant(term) {
            Some(bits) => bits >> 31 == 0 || inline(bits, wavelift_isa::Type::B64).is_some(),
            None => self.moves_to_pair(term) < 1.0,
        }
    }

    fn halves(&mut self, value: Value) -> [Source; 2] {
        [0, 1].map(|index| self.dword(value, index))
    }

    pub(super) fn is_zero_extended(&self, value: Value) -> bool {
        self.lir.possible_bits(value) >> 32 == 0
    }

    fn is_sign_extended(&self, value: Value) -> bool {
        self.lir.sign_bits(value) > 32
    }

    /// A sum or difference by halves. A vector one leaves its carry in `carry_out`, if given.
    pub(super) fn sum(&mut self, value: Value, adds: bool, terms: [Value; 2], carry_out: Option<Operand>) {
        use IsaOp::*;
        let is_scalar = self.is_scalar(value);
        let [left, right] = terms.map(|term| match self.is_zero_extended(term) {
            true => [self.dword(term, 0), Source::Const(0)],
            false => self.halves(term),
        });
        self.define_halves(value, |this, [low, high]| {
            if is_scalar {
                this.alu(if adds { S_ADD_U32 } else { S_SUB_U32 }, low, &[left[0], right[0]]);
                this.alu(if adds { S_ADDC_U32 } else { S_SUBB_U32 }, high, &[left[1], right[1]]);
            } else {
                let (carry, mods) = (this.new_mask(), Modifiers::default());
                let carry_out = carry_out.unwrap_or_else(|| this.discarded_mask());
                this.emit(if adds { V_ADD_CO_U32 } else { V_SUB_CO_U32 }, &[low, carry], &[left[0], right[0]], mods);
                this.emit(
                    if adds { V_ADDC_U32 } else { V_SUBB_U32 },
                    &[high, carry_out],
                    &[left[1], right[1], carry.into()],
                    mods,
                );
            }
        });
    }

    /// A vector sum in one instruction, which may also scale a term. Returns whether there is one.
    fn fused_sum(&mut self, value: Value, left: Value, right: Value) -> bool {
        let has_lshl_add = self.isa.subtarget().has(Features::LSHL_ADD_U64_INST);
        for (term, other) in [(right, left), (left, right)] {
            if let Some(factors) = self.vector_operation(term, Op::Mul) {
                let addend = self.source(other);
                self.vector_product(value, factors, addend);
                return true;
            }
            let (Op::Shl, Some((index, amount))) = (self.lir[term].op, self.lir.with_constant(term)) else { continue };
            if self.is_scalar(term) {
                continue;
            }
            let is_extended = self.is_zero_extended(index) || self.is_sign_extended(index);
            // A multiplication reads just the low dword, which saves extending it.
            let is_cheaper = match has_lshl_add {
                true => self.lir[index].is(Op::Collect) || amount > MAX_FUSED_SHIFT,
                false => self.uses.count(term) <= 2 && self.is_in_same_loop(term),
            };
            if is_extended && amount < 31 && is_cheaper {
                let sources = [self.dword(index, 0), Source::Const(1 << amount), self.source(other)];
                let def = self.def(value);
                self.multiply_add(def, !self.is_zero_extended(index), sources);
                return true;
            }
            if has_lshl_add && amount <= MAX_FUSED_SHIFT {
                let sources = [self.source(index), Source::Const(amount), self.source(other)];
                let def = self.def(value);
                self.alu(IsaOp::V_LSHL_ADD_U64, def, &sources);
                return true;
            }
        }
        // Two instructions on halves are no worse than one that first has to put halves together.
        let is_whole = |term: Value| match self.lir.constant(term) {
            Some(bits) => inline(bits, wavelift_isa::Type::B64).is_some() || self.cfg.loop_depth(self.block) > 0,
            None => self.moves_to_pair(term) < 1.0 || !self.is_in_same_loop(term),
        };
        if has_lshl_add && (is_whole(left) && is_whole(right) || self.is_scalar(left) || self.is_scalar(right)) {
            let sources = [self.source(left), Source::Const(0), self.source(right)];
            let def = self.def(value);
            self.alu(IsaOp::V_LSHL_ADD_U64, def, &sources);
            return true;
        }
        false
    }

    fn multiply_add(&mut self, def: Operand, signed: bool, sources: [Source; 3]) {
        let op = if signed { IsaOp::V_MAD_I64_I32 } else { IsaOp::V_MAD_U64_U32 };
        let unused = self.discarded_mask();
        self.emit(op, &[def, unused], &sources, Modifiers::default());
    }

    /// Whether the product of the low dwords must be signed, and the products that its high dword then still lacks.
    fn cross_terms(&mut self, [left, right]: [Value; 2]) -> (bool, Vec<[Source; 2]>) {
        let both = |test: fn(&Self, Value) -> bool| test(self, left) && test(self, right);
        if !both(Self::is_zero_extended) && both(Self::is_sign_extended) {
            return (true, Vec::new());
        }
        let wide: Vec<_> =
            [(left, right), (right, left)].into_iter().filter(|pair| !self.is_zero_extended(pair.0)).collect();
        (false, wide.into_iter().map(|(wide, other)| [self.dword(wide, 1), self.dword(other, 0)]).collect())
    }

    fn scalar_product(&mut self, value: Value, left: Value, right: Value) {
        let lows = [self.dword(left, 0), self.dword(right, 0)];
        let (signed, crosses) = self.cross_terms([left, right]);
        self.define_halves(value, |this, [low, high]| {
            this.alu(IsaOp::S_MUL_I32, low, &lows);
            let mut step = (if signed { IsaOp::S_MUL_HI_I32 } else { IsaOp::S_MUL_HI_U32 }, lows);
            for cross in crosses {
                step = (IsaOp::S_ADD_I32, [this.temporary(step.0, &step.1), this.temporary(IsaOp::S_MUL_I32, &cross)]);
            }
            this.alu(step.0, high, &step.1);
        });
    }

    fn vector_product(&mut self, value: Value, factors: [Value; 2], addend: Source) {
        let sources = [self.dword(factors[0], 0), self.dword(factors[1], 0), addend];
        let (signed, crosses) = self.cross_terms(factors);
        let def = self.def(value);
        if crosses.is_empty() {
            return self.multiply_add(def, signed, sources);
        }
        let partial = self.mir.new_vreg(Bank::Vector, 2);
        self.multiply_add(partial, signed, sources);
        let reg = partial.vreg().expect("a result is virtual");
        let [low, high] = [0, 1].map(|first| Operand::Virtual { reg, first, dwords: 1 });
        let mut terms = vec![high.into()];
        terms.extend(crosses.iter().map(|cross| self.temporary(IsaOp::V_MUL_LO_U32, cross)));
        let high = self.temporary(if terms.len() == 3 { IsaOp::V_ADD3_U32 } else { IsaOp::V_ADD_U32 }, &terms);
        self.push(Opcode::Collect, &[def], &[low, high.pieces(1)[0]]);
    }

    fn shift(&mut self, value: Value, op: Op, source: Value, amount: Value) {
        use IsaOp::*;
        let is_scalar = self.is_scalar(value);
        let is_short = self.lir.constant(amount).is_some_and(|amount| amount < 32);
        let amount = self.source(amount);
        if is_short && self.demands[value.index()].is_low_dword_only() && (op == Op::Shl || !is_scalar) {
            let low = self.dword(source, 0);
            let (machine, sources): (_, &[Source]) = match op {
                Op::Shl if is_scalar => (S_LSHL_B32, &[low, amount]),
                Op::Shl => (V_LSHLREV_B32, &[amount, low]),
                _ => (V_ALIGNBIT_B32, &[self.dword(source, 1), low, amount]),
            };
            return self.define_halves(value, |this, [low, _]| this.alu(machine, low, sources));
        }
        let [scalar, vector] = match op {
            Op::Shl => [S_LSHL_B64, V_LSHLREV_B64],
            Op::LShr => [S_LSHR_B64, V_LSHRREV_B64],
            _ => [S_ASHR_I64, V_ASHRREV_I64],
        };
        let (def, source) = (self.def(value), self.source(source));
        if is_scalar { self.alu(scalar, def, &[source, amount]) } else { self.alu(vector, def, &[amount, source]) }
    }
}
