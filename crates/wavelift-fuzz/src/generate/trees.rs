//! Small expression trees of related operations. Each inner value has one use, so instruction selection may fuse them.

use super::{Features, Generator};
use crate::program::{Operand, Operation, Scalar, Ty};

const INT_THEMES: [&[&str]; 6] = [
    &["smin", "smax"],
    &["umin", "umax"],
    &["and", "or", "xor"],
    &["add", "sub", "mul", "shl"],
    &["and", "or", "shl", "lshr", "ashr"],
    &["add", "xor", "or", "and", "shl"],
];
const FLOAT_THEMES: [&[&str]; 4] =
    [&["fadd", "fsub", "fmul", "fmul"], &["fadd", "fmul"], &["minnum", "maxnum"], &["fadd", "fmul", "maxnum"]];

/// A `bfloat` holds every integer up to this.
const MOST_EXACT: u32 = 256;

impl Generator<'_> {
    pub(super) fn tree(&mut self) {
        let (ty, is_uniform) = (self.any_type(), self.chance(25));
        let root = if ty.is_float() {
            let theme = self.pick(&FLOAT_THEMES);
            self.exact_tree(ty, is_uniform, theme, 3).0
        } else {
            let ty = if ty.scalar.bits() == 1 { Ty::I32 } else { ty };
            let (theme, leaves) = (self.pick(&INT_THEMES), self.operands(ty, is_uniform, 3));
            self.int_tree(ty, theme, &leaves, 3)
        };
        if let Operand::Variable(root) = root {
            self.observe(root);
        }
    }

    pub(super) fn int_tree(&mut self, ty: Ty, theme: &[&'static str], leaves: &[Operand], depth: u32) -> Operand {
        if depth == 0 || depth < 3 && self.chance(25) {
            return leaves[self.rng.usize(..leaves.len())].clone();
        }
        let (name, left) = (self.pick(theme), self.int_tree(ty, theme, leaves, depth - 1));
        let right = match self.rng.u32(..10) {
            0..=3 => self.constant(ty),
            4 | 5 if name == "xor" => Operand::number(ty, u128::MAX),
            _ => self.int_tree(ty, theme, leaves, depth - 1),
        };
        let is_bound = matches!(name, "smin" | "smax" | "umin" | "umax");
        let operation = if is_bound { Operation::Intrinsic } else { Operation::Binary };
        self.compute(ty, false, operation(name), vec![left, right])
    }

    /// Floats that are small integers throughout, so that contraction changes nothing, and a bound on the result.
    fn exact_tree(&mut self, ty: Ty, is_uniform: bool, theme: &[&'static str], depth: u32) -> (Operand, u32) {
        let (mut value, bound) = if depth == 0 || depth < 3 && self.chance(30) {
            (self.small_float(ty, is_uniform), 4)
        } else {
            let [(left, a), (right, b)] = [(); 2].map(|()| self.exact_tree(ty, is_uniform, theme, depth - 1));
            let name = self.pick(theme);
            match if name == "fmul" { a * b } else { a + b } {
                bound @ ..=MOST_EXACT => {
                    (self.compute(ty, is_uniform, Operation::Exact(name), vec![left, right]), bound)
                }
                _ => (left, a),
            }
        };
        while self.chance(25) {
            let (operation, count) = match self.rng.u32(..if ty.lanes > 1 { 5 } else { 3 }) {
                0 | 1 => (Operation::Intrinsic("fneg"), 1),
                2 => (Operation::Intrinsic("fabs"), 1),
                _ => (Operation::Shuffle((0..ty.lanes).map(|_| self.rng.u32(..ty.lanes)).collect()), 2),
            };
            value = self.compute(ty, is_uniform, operation, vec![value; count]);
        }
        (value, bound)
    }

    /// An integer from -4 to 3 in each lane. It may be widened from a half, which some instructions do themselves.
    pub(super) fn small_float(&mut self, ty: Ty, is_uniform: bool) -> Operand {
        let (words, is_uniform) =
            (ty.with(Scalar::Int(if ty.lanes > 8 { 8 } else { 32 })), is_uniform || self.chance(20));
        let (word, shift) = (self.operand(words, is_uniform), Operand::number(words, (words.scalar.bits() - 3).into()));
        let mut value = self.compute(words, is_uniform, Operation::Binary("ashr"), vec![word, shift]);
        let is_widened = ty.scalar == Scalar::Float && self.has(Features::PACKED) && self.rng.bool();
        for ty in is_widened.then(|| ty.with(Scalar::Half)).into_iter().chain([ty]) {
            value = self.compute(ty, is_uniform, Operation::Convert { is_signed: true }, vec![value]);
        }
        value
    }
}
