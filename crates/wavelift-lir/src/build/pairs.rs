//! Instructions on two floats, which read each source from an aligned pair of registers.

use smallvec::SmallVec;
use wavelift_isa::{Inst, Op as Isa};

use super::Builder;
use crate::{Flags, Float, Op, Type, Value};

impl Builder {
    /// A packed instruction on the low and the high float of each source. `negated` has a bit for each source.
    pub fn float_pair(&mut self, op: Isa, sources: &[[Value; 2]], negated: u8, flags: Flags) -> Value {
        let mut mods = Inst::new(op).mods;
        (mods.neg, mods.abs) = (negated, negated);
        let mut pairs = SmallVec::<[Value; 3]>::new();
        for (at, halves) in sources.iter().enumerate() {
            let [(low, negates_low), (high, negates_high)] = halves.map(|half| self.without_negation(half));
            // A packed instruction has the signs of its high halves where others have `abs`.
            mods.neg ^= u8::from(negates_low) << at;
            mods.abs ^= u8::from(negates_high) << at;
            let (pair, [low, high]) = self.source_pair(low, high);
            mods.op_sel |= low << at;
            mods.op_sel_hi &= !((1 - high) << at);
            pairs.push(pair);
        }
        let id = self.modifiers_id(op, mods);
        self.emit_with(Op::Machine(op, id), Type::B64, &pairs, flags)
    }

    /// A float without the negation that it ends in, and whether it had one.
    pub(crate) fn without_negation(&self, value: Value) -> (Value, bool) {
        if self[value].is(Op::FNeg(Float::F32)) { (self.operands(value)[0], true) } else { (value, false) }
    }

    /// An aligned pair of dwords that holds both values, and where in it each one is.
    fn source_pair(&mut self, low: Value, high: Value) -> (Value, [u8; 2]) {
        if let (Op::Extract(first), Op::Extract(second)) = (self[low].op, self[high].op)
            && let whole = self.operands(low)[0]
            && whole == self.operands(high)[0]
            && first / 2 == second / 2
            && first | 1 < self[whole].ty.dwords()
        {
            return (self.extract(whole, first & !1, Type::B64), [first % 2, second % 2]);
        }
        if low != high {
            return (self.collect(&[low, high]), [0, 1]);
        }
        let unread = if self.constant(low).is_some() { self.b32(0) } else { self.undef(Type::B32) };
        (self.collect(&[low, unread]), [0, 0])
    }
}
