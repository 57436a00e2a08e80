//! Address arithmetic in the shape that memory instructions want: a variable part, plus a constant.
//!
//! Accesses at `p + (i + 1) * 4` and `p + (i + 2) * 4` then share `p + i * 4`, and differ in an offset field.

use super::Builder;
use crate::function::known::sign_extend;
use crate::{Flags, Op, Type, Value};

/// How many operations deep a constant is looked for.
const SEARCH_DEPTH: u32 = 4;

/// How a dword becomes part of a 64-bit sum.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    None,
    Zero,
    Sign,
}

/// `extension(variable + addend) * scale + constant`, modulo the width of the whole.
#[derive(Clone, Copy)]
struct Linear {
    variable: Value,
    /// With the promises of that sum.
    addend: Option<(Value, Flags)>,
    extension: Extension,
    scale: u64,
    constant: u64,
}

impl Builder {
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
        let index = self.linear(index, Extension::None, SEARCH_DEPTH);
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
        let sum = linear
            .addend
            .map_or(linear.variable, |(addend, flags)| self.binary(Op::Add, linear.variable, addend, flags));
        let variable = match linear.extension {
            Extension::None => sum,
            extension => self.widen(sum, extension == Extension::Sign),
        };
        self.binary_imm(Op::Mul, variable, linear.scale)
    }

    /// Takes `extension(value)` apart as far as that uncovers a constant.
    fn linear(&self, value: Value, extension: Extension, depth: u32) -> Linear {
        let whole = Linear { variable: value, addend: None, extension, scale: 1, constant: 0 };
        let Some(depth) = depth.checked_sub(1) else { return whole };
        let inst = &self[value];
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
                let Some(extension) = self.distributed(value, rest, constant, extension) else { return whole };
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
            (Op::Add, &[left, right], None) if extension != Extension::None => {
                let split = |(addend, term)| {
                    let (variable, constant) = self.constant_within(inst.flags, term, extension)?;
                    Some(Linear { variable, addend: Some((addend, inst.flags)), constant, ..whole })
                };
                [(left, right), (right, left)].into_iter().find_map(split).unwrap_or(whole)
            }
            _ => whole,
        };
        if parts.constant == 0 { whole } else { parts }
    }

    /// A term of an extended sum as a variable and a positive constant, if the sum without that constant keeps its
    /// promises, `flags`, and so wraps no more than the whole does.
    fn constant_within(&self, flags: Flags, term: Value, extension: Extension) -> Option<(Value, u64)> {
        let (rest, constant) = self.with_constant(term).filter(|&(_, constant)| constant >> 31 == 0)?;
        let is_exact = match self[term].op {
            Op::Add => self[term].flags.contains(Flags::NUW | Flags::NSW),
            op => op == Op::Or && self.possible_bits(rest) & constant == 0,
        };
        // Only two negative terms could fall below the least signed number, and those wrap as unsigned ones.
        let stays_above = flags.contains(Flags::NUW) || self.is_non_negative(rest);
        let needed = if extension == Extension::Sign { Flags::NSW } else { Flags::NUW };
        (is_exact && stays_above && flags.contains(needed)).then_some((rest, constant))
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
