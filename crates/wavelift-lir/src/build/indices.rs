//! Takes the constants out of an index while an address is built, which leaves a variable part plus a constant.
//!
//! Accesses at `p + (i + 1) * 4` and `p + (i + 2) * 4` then share `p + i * 4`, and differ in an offset field. So do
//! those at `p[a + (i + 1)]` and `p[a + (i + 2)]`, which unrolling leaves. An index is extended to 64 bits, so it is taken
//! apart only through operations that cannot wrap, and what remains is added up in 32 bits only if that cannot
//! either.
//!
//! This is folding, and needs the promises that lowering has of an index. How the terms that remain are grouped is up to
//! the pass `regroup`, which knows their uniformity. Cost: bounded.

use super::Builder;
use crate::function::known::sign_extend;
use crate::{Flags, Op, Type, Value};

/// How many operations deep a constant is looked for.
const SEARCH_DEPTH: u32 = 4;
/// How many operations further that goes within a sum of variables.
const PEEL_DEPTH: u32 = 4;

const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

/// How a dword becomes part of a 64-bit sum.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    None,
    Zero,
    Sign,
}

/// `(extension(variable) + extension(addend)) * scale + constant`, modulo the width of the whole.
#[derive(Clone, Copy)]
struct Linear {
    variable: Value,
    addend: Option<Value>,
    extension: Extension,
    scale: u64,
    constant: u64,
}

/// A dword as `rest + constant`.
#[derive(Clone, Copy)]
struct Peeled {
    rest: Value,
    constant: u64,
    /// In which senses that sum is exact.
    exact: Flags,
}

impl Builder {
    /// Promises that a block parameter is not negative, unless it is poison. They must be given in order.
    pub fn promise_natural(&mut self, param: Value) {
        self.natural_params.push(param);
    }

    /// `pointer + index * scale`, with any constant part outermost. The index is as wide as the pointer, and `flags`
    /// hold for the addition.
    pub fn offset_pointer(&mut self, pointer: Value, index: Value, scale: u64, flags: Flags) -> Value {
        let ty = self[pointer].ty;
        if let Some(index) = self.constant(index) {
            let offset = self.int(ty, index.wrapping_mul(scale));
            return self.binary(Op::Add, pointer, offset, flags);
        }
        let (base, base_offset) = match (self[pointer].op, self.with_constant(pointer)) {
            (Op::Add, Some(sum)) => sum,
            _ => (pointer, 0),
        };
        let index = self.wrapping_linear(index, SEARCH_DEPTH);
        let offset = base_offset.wrapping_add(index.constant.wrapping_mul(scale)) & ty.mask();
        let scaled = self.variable_part(Linear { scale: index.scale.wrapping_mul(scale), ..index });
        // The promises were made for other sums than those that regrouping leaves.
        let flags = if base_offset == 0 && index.constant == 0 { flags } else { Flags::empty() };
        let sum = self.binary(Op::Add, base, scaled, flags);
        self.binary_imm(Op::Add, sum, offset)
    }

    /// A value and a constant whose wrapping sum is `value`.
    pub fn split_offset(&mut self, value: Value) -> (Value, i64) {
        let ty = self[value].ty;
        match self.constant(value) {
            Some(constant) => (self.int(ty, 0), sign_extend(constant, ty.bits())),
            None => {
                let linear = self.linear(value, Extension::None, SEARCH_DEPTH);
                let variable = if linear.constant == 0 { value } else { self.variable_part(linear) };
                (variable, sign_extend(linear.constant, ty.bits()))
            }
        }
    }

    fn variable_part(&mut self, linear: Linear) -> Value {
        let mut extended = |value| match linear.extension {
            Extension::None => value,
            extension => self.widen(value, extension == Extension::Sign),
        };
        let (variable, addend) = (extended(linear.variable), linear.addend.map(extended));
        let sum = addend.map_or(variable, |addend| self.add(variable, addend));
        self.binary_imm(Op::Mul, sum, linear.scale)
    }

    /// [`Builder::linear`] that also looks into both terms of a sum, for an index that may wrap.
    fn wrapping_linear(&mut self, value: Value, depth: u32) -> Linear {
        let mut linear = self.linear(value, Extension::None, depth);
        let (Extension::None, Some(depth)) = (linear.extension, depth.checked_sub(1)) else { return linear };
        let (op, &[left, right]) = (self[linear.variable].op, self.operands(linear.variable)) else { return linear };
        let (variable, constant) = match (op, self.constant(right)) {
            (Op::Add, None) => {
                let terms = [left, right].map(|term| self.wrapping_linear(term, depth));
                if terms.iter().all(|term| term.constant == 0) {
                    return linear;
                }
                let [left, right] = terms.map(|term| self.variable_part(term));
                (self.add(left, right), terms[0].constant.wrapping_add(terms[1].constant))
            }
            (Op::Shl | Op::Mul, Some(number)) => {
                let inner = self.wrapping_linear(left, depth);
                if inner.constant == 0 {
                    return linear;
                }
                let factor = if op == Op::Shl { 1 << number } else { number };
                let scaled = Linear { scale: inner.scale.wrapping_mul(factor), ..inner };
                (self.variable_part(scaled), inner.constant.wrapping_mul(factor))
            }
            // To flip a bit that is clear is to add it. The swizzled addresses of a tile then share a few registers.
            (Op::Xor, Some(bits)) if bits & !self.possible_bits(left) != 0 => {
                let flipped = bits & self.possible_bits(left);
                (self.binary_imm(Op::Xor, left, flipped), bits ^ flipped)
            }
            _ => return linear,
        };
        (linear.variable, linear.constant) =
            (variable, linear.constant.wrapping_add(constant.wrapping_mul(linear.scale)));
        linear
    }

    /// Takes `extension(value)` apart as far as that uncovers a constant.
    fn linear(&mut self, value: Value, extension: Extension, depth: u32) -> Linear {
        let whole = Linear { variable: value, addend: None, extension, scale: 1, constant: 0 };
        let Some(depth) = depth.checked_sub(1) else { return whole };
        let inst = self[value];
        let is_offset = matches!(inst.op, Op::Add | Op::Or) && self.with_constant(value).is_some();
        if extension != Extension::None
            && !is_offset
            && let Some(parts) = self.peel_extended(whole)
        {
            return parts;
        }
        let parts = match (inst.op, self.operands(value), self.with_constant(value)) {
            (Op::Collect, &[low, high], _) if inst.ty == Type::B64 => {
                if self.constant(high) == Some(0) {
                    self.linear(low, Extension::Zero, depth)
                } else if self[high].is(Op::AShr) && self.with_constant(high) == Some((low, 31)) {
                    self.linear(low, Extension::Sign, depth)
                } else {
                    whole
                }
            }
            (Op::Add | Op::Or | Op::Shl | Op::Mul, _, Some((rest, constant))) => {
                let Some(extension) = self.distributed(value, rest, constant, extension) else {
                    return self.without_low_bits(whole, rest, constant);
                };
                let extended = if extension == Extension::Sign { sign_extend(constant, 32) as u64 } else { constant };
                let inner = self.linear(rest, extension, depth);
                let factor = if inst.op == Op::Shl { 1 << constant } else { extended };
                match inst.op {
                    Op::Add | Op::Or => Linear { constant: inner.constant.wrapping_add(extended), ..inner },
                    _ => Linear {
                        scale: inner.scale.wrapping_mul(factor),
                        constant: inner.constant.wrapping_mul(factor),
                        ..inner
                    },
                }
            }
            _ => whole,
        };
        if parts.constant == 0 { whole } else { parts }
    }

    /// `whole`, which is `rest + constant` and may wrap, with the bits of the constant taken out that lie below all of
    /// `rest`. Those cannot carry, so `p[20 * i + 5]` is one element past `p[20 * i + 4]`.
    fn without_low_bits(&mut self, whole: Linear, rest: Value, constant: u64) -> Linear {
        let low = constant & ((1 << self.possible_bits(rest).trailing_zeros().min(31)) - 1);
        if low == 0 || !self[whole.variable].is(Op::Add) {
            return whole;
        }
        Linear { variable: self.binary_imm(Op::Add, rest, constant - low), constant: low, ..whole }
    }

    /// `whole` with the constants taken out of its variable, which is extended.
    fn peel_extended(&mut self, whole: Linear) -> Option<Linear> {
        let (value, needed) =
            (whole.variable, if whole.extension == Extension::Sign { Flags::NSW } else { Flags::NUW });
        if let Some(Peeled { rest, constant, .. }) = self.peel(value, needed, PEEL_DEPTH) {
            return Some(Linear { variable: rest, constant, ..whole });
        }
        // If the rest of a sum may overflow a dword, its terms are extended one by one.
        let (Op::Add, &[left, right]) = (self[value].op, self.operands(value)) else { return None };
        if !self[value].flags.contains(needed) {
            return None;
        }
        let [left, right] = [left, right].map(|term| self.peel_or_keep(term, needed, PEEL_DEPTH));
        let constant = left.constant + right.constant;
        (constant != 0).then_some(Linear { variable: left.rest, addend: Some(right.rest), constant, ..whole })
    }

    fn peel_or_keep(&mut self, value: Value, needed: Flags, depth: u32) -> Peeled {
        self.peel(value, needed, depth).unwrap_or(Peeled { rest: value, constant: 0, exact: NO_WRAP })
    }

    /// Builds a dword again without the positive constants that are added within it, if it has any and the result is
    /// exact in the sense of `needed`. It keeps its shape, so it is shared with a neighbour that never had them.
    fn peel(&mut self, value: Value, needed: Flags, depth: u32) -> Option<Peeled> {
        let (depth, op) = (depth.checked_sub(1)?, self[value].op);
        let (Op::Add | Op::Or | Op::Shl | Op::Mul, &[left, right]) = (op, self.operands(value)) else { return None };
        let number = self.constant(right);
        if op != Op::Add && number.is_none() {
            return None;
        }
        let exact = self.exactness(value, left, right).filter(|exact| exact.contains(needed))?;
        let [left, right] = [left, right].map(|term| self.peel_or_keep(term, needed, depth));
        let mut exact = exact & left.exact & right.exact;
        let constant = match (op, number) {
            (_, Some(number)) if number >> 31 != 0 => return None,
            (Op::Add | Op::Or, Some(number)) => {
                return Some(Peeled { rest: left.rest, constant: left.constant + number, exact });
            }
            (Op::Add, None) => left.constant + right.constant,
            (Op::Shl, Some(amount @ ..32)) => left.constant.checked_mul(1 << amount)?,
            (Op::Mul, Some(factor)) => left.constant.checked_mul(factor)?,
            _ => return None,
        };
        // What remains is less than the whole. It can fall below the least signed number only if its variables are all
        // negative, and then the whole wraps as an unsigned number.
        let is_bounded =
            self.is_natural(left.rest, PEEL_DEPTH) || op == Op::Add && self.is_natural(right.rest, PEEL_DEPTH);
        if !is_bounded && !exact.contains(Flags::NUW) {
            exact.remove(Flags::NSW);
        }
        let is_of_use = (1..1 << 31).contains(&constant) && exact.contains(needed);
        is_of_use.then(|| Peeled { rest: self.binary(op, left.rest, right.rest, exact), constant, exact })
    }

    /// The senses in which a sum or product does not wrap. `None` for an `or` that is no sum.
    fn exactness(&self, value: Value, left: Value, right: Value) -> Option<Flags> {
        match self[value].op {
            Op::Or => (self.possible_bits(left) & self.possible_bits(right) == 0).then_some(NO_WRAP),
            _ => Some(self[value].flags & NO_WRAP),
        }
    }

    /// Whether a dword is not negative, unless it is poison.
    fn is_natural(&self, value: Value, depth: u32) -> bool {
        match self[value].op {
            _ if self.is_non_negative(value) => true,
            Op::Param => self.natural_params.binary_search(&value).is_ok(),
            Op::Add | Op::Mul | Op::Shl if depth > 0 && self[value].flags.contains(Flags::NSW) => {
                self.operands(value).iter().all(|&operand| self.is_natural(operand, depth - 1))
            }
            _ => false,
        }
    }

    /// The extension of `rest` and `constant` whose exact sum or product is `extension(value)`, if there is one.
    fn distributed(&self, value: Value, rest: Value, constant: u64, extension: Extension) -> Option<Extension> {
        let (inst, most) = (&self[value], self.possible_bits(rest));
        if inst.op == Op::Or && most & constant != 0 {
            return None;
        }
        if inst.op == Op::Or || extension == Extension::None {
            return Some(extension);
        }
        let greatest = match inst.op {
            Op::Add => most + constant,
            Op::Shl => most << constant,
            _ => most * constant,
        };
        match extension {
            _ if greatest >> 31 == 0 => Some(Extension::Zero),
            Extension::Zero if greatest >> 32 == 0 || inst.flags.contains(Flags::NUW) => Some(extension),
            Extension::Sign if inst.flags.contains(Flags::NSW) => Some(extension),
            _ => None,
        }
    }
}
