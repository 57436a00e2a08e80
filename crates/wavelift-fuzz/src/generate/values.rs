//! Types, constants and operands.

use fastrand::Rng;

use super::{Features, Generator, pick};
use crate::program::{Operand, Operation, Region, Scalar, Ty, Variable};

pub(super) fn palette(rng: &mut Rng, features: Features) -> Vec<Ty> {
    let mut scalars = Vec::new();
    if features.contains(Features::INTEGERS) {
        let odd = rng.u32(2..128);
        scalars.extend((0..2).map(|_| Scalar::Int(pick(rng, &[8, 8, 16, 16, 64, 64, 64, 128, 24, 48, odd]))));
    }
    if features.contains(Features::FLOATS) {
        let floats = [Scalar::Float, Scalar::Float, Scalar::Half, Scalar::Half, Scalar::Double, Scalar::BFloat];
        scalars.extend((0..2).map(|_| pick(rng, &floats)));
    }
    scalars.extend([Scalar::Int(32), Scalar::Int(32), Scalar::Int(1)]);
    let mut types: Vec<Ty> = scalars.iter().map(|&scalar| Ty { scalar, lanes: 1 }).collect();
    if features.contains(Features::VECTORS) {
        let lanes = [0; 2].map(|_| pick(rng, &[2, 2, 3, 4, 4, 5, 8, 16]));
        for _ in 0..4 {
            // Hosts disagree with themselves about the layout of vectors of odd integers.
            let scalar = Some(pick(rng, &scalars)).filter(|scalar| matches!(scalar.bits(), 1 | 8 | 16 | 32 | 64));
            let ty = Ty { scalar: scalar.unwrap_or(Scalar::Int(32)), lanes: pick(rng, &lanes) };
            types.push(if ty.bits() > 256 { Ty { lanes: 2, ..ty } } else { ty });
        }
    }
    if features.contains(Features::PACKED | Features::VECTORS) {
        types.push(Ty { scalar: pick(rng, &[Scalar::Int(16), Scalar::Half, Scalar::BFloat, Scalar::Float]), lanes: 2 });
    }
    if features.contains(Features::MATRICES) {
        types.push(Ty { lanes: pick(rng, &[4, 4, 8, 8, 16]), ..Ty::I32 });
    }
    types
}

/// The bits of a number, most often one at the edge of an encoding or a range.
pub(super) fn number(rng: &mut Rng, scalar: Scalar) -> u128 {
    let bits = scalar.bits();
    let fraction_bits = match scalar {
        Scalar::Int(_) => {
            let power = 1u128 << rng.u32(..bits);
            let edges = [power, power - 1, power.wrapping_neg(), 1 << (bits - 1), u128::MAX >> (129 - bits).min(127)];
            return match rng.u32(..10) {
                0..=3 => rng.u128(..8),
                4 => rng.i128(-17..=65) as u128,
                5 => rng.u128(..1000),
                6 | 7 => pick(rng, &edges),
                _ => rng.u128(..),
            };
        }
        Scalar::Half => 10,
        Scalar::BFloat => 7,
        Scalar::Float => 23,
        Scalar::Double => 52,
    };
    let top_exponent = (1u128 << (bits - 1 - fraction_bits)) - 1;
    let (near_one, fraction) = (top_exponent / 2 + rng.u128(..5) - 2, rng.u128(..1 << fraction_bits));
    let (exponent, fraction) = match rng.u32(..20) {
        0..=6 => (near_one, 0),
        7..=14 => (near_one, fraction),
        15 | 16 => (0, 0),
        17 => (0, fraction),
        18 => (rng.u128(..top_exponent), fraction),
        _ => (top_exponent, pick(rng, &[0, 1 << (fraction_bits - 1)])),
    };
    u128::from(rng.u32(..3) == 0) << (bits - 1) | exponent << fraction_bits | fraction
}

impl Generator<'_> {
    pub(super) fn constant(&mut self, ty: Ty) -> Operand {
        let count = if self.rng.bool() { 1 } else { ty.lanes };
        Operand::Constant(ty, (0..count).map(|_| number(self.rng, ty.scalar)).collect())
    }

    /// A variable that `fits`, with a bias towards those that are assigned often or were made last.
    pub(super) fn find_variable(&mut self, is_uniform: bool, fits: impl Fn(Ty) -> bool) -> Option<Variable> {
        let wants_divergent = !is_uniform && self.chance(70);
        let (wants_assignable, allows_stale) = (self.chance(55), self.chance(12));
        let is_candidate = |&variable: &Variable| {
            fits(self.function.variables[variable]) && (self.roles[variable].is_uniform || !is_uniform)
        };
        let mut candidates: Vec<Variable> = (0..self.roles.len()).filter(is_candidate).collect();
        let mut prefer = |is_preferred: &dyn Fn(&Variable) -> bool| {
            if candidates.iter().any(is_preferred) {
                candidates.retain(is_preferred);
            }
        };
        prefer(&|variable| allows_stale || !self.stale.iter().any(|range| range.contains(variable)));
        prefer(&|&variable| !wants_divergent || !self.roles[variable].is_uniform);
        prefer(&|&variable| !wants_assignable || self.roles[variable].is_assignable);
        let oldest = if !wants_assignable && self.rng.bool() { candidates.len().saturating_sub(3) } else { 0 };
        self.rng.choice(&candidates[oldest..]).copied()
    }

    pub(super) fn operand(&mut self, ty: Ty, is_uniform: bool) -> Operand {
        if self.chance(25) { self.constant(ty) } else { self.varying_operand(ty, is_uniform) }
    }

    /// An operand that is rarely a constant.
    pub(super) fn varying_operand(&mut self, ty: Ty, is_uniform: bool) -> Operand {
        match self.find_variable(is_uniform, |found| found == ty) {
            Some(variable) => Operand::Variable(variable),
            None => self.fresh_value(ty, is_uniform),
        }
    }

    /// A value that depends on no assignable variable: from the input buffer, the ids or the arguments.
    pub(super) fn fresh_value(&mut self, ty: Ty, is_uniform: bool) -> Operand {
        if self.chance(12) {
            return self.constant(ty);
        }
        if ty == Ty::BOOL {
            let value = self.fresh_value(Ty::I32, is_uniform);
            return self.test_bits(value, is_uniform);
        }
        let seed = self.seed_value(is_uniform);
        if ty == Ty::I32 && self.rng.bool() {
            let factor = Operand::number(ty, (self.rng.u32(..) | 1).into());
            return self.compute(ty, is_uniform, Operation::Binary("mul"), vec![seed, factor]);
        }
        let wider = if ty.lanes == 1 { Ty::int(ty.bits().next_power_of_two().max(8)) } else { ty.with(Scalar::Int(8)) };
        let loaded = if ty.is_storable() { ty } else { wider };
        let address = self.address(loaded, Region::Input);
        let value = self.compute(loaded, is_uniform, Operation::Load(address), vec![seed]);
        self.compute(ty, is_uniform, Operation::Convert { is_signed: false }, vec![value])
    }

    /// An id or a kernel argument.
    pub(super) fn seed_value(&mut self, is_uniform: bool) -> Operand {
        let is_kernel = self.first_callee == 1;
        Operand::Variable(match is_uniform {
            false => self.work_item,
            true if is_kernel && self.chance(85) => self.rng.usize(..3),
            true => self.work_item + 1,
        })
    }

    /// A condition on a few bits of an `i32`, which holds for a fair share of values.
    pub(super) fn test_bits(&mut self, value: Operand, is_uniform: bool) -> Operand {
        let mask = self.pick(&[1u128, 1, 1, 3, 5, 7]) << self.pick(&[0, 0, 1, 2, 3, 4, 5]);
        let bits =
            self.compute(Ty::I32, is_uniform, Operation::Binary("and"), vec![value, Operand::number(Ty::I32, mask)]);
        let (predicate, wanted) = (self.pick(&["eq", "eq", "ne"]), self.rng.u128(..) & mask);
        self.compute(Ty::BOOL, is_uniform, Operation::Compare(predicate), vec![bits, Operand::number(Ty::I32, wanted)])
    }
}
