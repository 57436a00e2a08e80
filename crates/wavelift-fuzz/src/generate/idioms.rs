//! Runs of operations that production kernels have, which the compiler treats as one, and chance would hardly make.

use super::{Features, Generator};
use crate::program::{Operand, Operation, Region, Scalar, Strided, Ty};

const I16: Ty = Ty::int(16);

impl Generator<'_> {
    pub(super) fn idiom(&mut self) {
        let result = match self.rng.u32(..7) {
            0 if self.has(Features::VECTORS) => self.indexed_vector(),
            1 | 2 if self.has(Features::VECTORS) => self.pair_of_halves(),
            3 if self.has(Features::FLOATS) => self.mixed_precision(),
            4 => self.swizzled_loads(),
            5 => self.strided_loads(),
            _ => self.sum_and_carry(),
        };
        if let Operand::Variable(result) = result {
            self.observe(result);
        }
    }

    fn binary(&mut self, ty: Ty, name: &'static str, left: Operand, right: Operand) -> Operand {
        self.compute(ty, false, Operation::Binary(name), vec![left, right])
    }

    fn convert(&mut self, ty: Ty, value: Operand) -> Operand {
        self.compute(ty, false, Operation::Convert { is_signed: false }, vec![value])
    }

    /// Insertions into a long vector and an extraction, mostly at uniform indices.
    fn indexed_vector(&mut self) -> Operand {
        let (bits, lanes) = self.pick(&[(32, 8), (32, 13), (32, 16), (32, 32), (64, 4), (64, 16), (16, 32), (8, 32)]);
        let (ty, is_uniform) = (Ty { scalar: Scalar::Int(bits), lanes }, self.chance(20));
        let seeds = self.operands(Ty { lanes: 2, ..ty }, is_uniform, 2);
        let mask = (0..lanes).map(|_| self.rng.u32(..4)).collect();
        let mut vector = self.compute(ty, false, Operation::Shuffle(mask), seeds);
        let index = |this: &mut Self| {
            let is_uniform = this.chance(80);
            let (index, offset) = (this.varying_operand(Ty::I32, is_uniform), this.rng.u128(..4));
            this.compute(
                Ty::I32,
                is_uniform,
                Operation::NoWrap("add", 3),
                vec![index, Operand::number(Ty::I32, offset)],
            )
        };
        for _ in 0..self.rng.u32(..4) {
            let operands = vec![vector, self.operand(ty.element(), false), index(self)];
            vector = self.compute(ty, false, Operation::Insert, operands);
        }
        let operands = vec![vector, index(self)];
        self.compute(ty.element(), false, Operation::Extract, operands)
    }

    /// Two halves that are made for one dword, in either order.
    fn pair_of_halves(&mut self) -> Operand {
        let (ty, kind) = (Ty { lanes: 2, ..I16 }, self.rng.u32(..4));
        let mut halves = [(); 2].map(|()| {
            let kind = if self.chance(20) { self.rng.u32(..4) } else { kind };
            self.half(kind)
        });
        self.rng.shuffle(&mut halves);
        let mut pair = Operand::number(ty, 0);
        for (half, lane) in halves.into_iter().zip(0..) {
            pair = self.compute(ty, false, Operation::Insert, vec![pair, half, Operand::number(Ty::I32, lane)]);
        }
        self.compute(Ty::I32, false, Operation::Bitcast, vec![pair])
    }

    fn half(&mut self, kind: u32) -> Operand {
        match kind {
            0 if self.has(Features::LDS) => {
                let (address, index) = (self.address(I16, Region::Table), self.varying_operand(Ty::I32, false));
                self.compute(I16, false, Operation::Load(address), vec![index])
            }
            1 => {
                let mut operands = vec![self.varying_operand(Ty::BOOL, false)];
                for _ in 0..2 {
                    let is_uniform = self.chance(20);
                    let (whole, shift) = (self.operand(Ty::I32, is_uniform), self.pick(&[0, 16, 16]));
                    let shifted = self.binary(Ty::I32, "lshr", whole, Operand::number(Ty::I32, shift));
                    operands.push(self.convert(I16, shifted));
                }
                self.compute(I16, false, Operation::Select, operands)
            }
            _ => {
                let (name, operands) =
                    (self.pick(&["smin", "umax", "uadd.sat", "ssub.sat"]), self.operands(I16, false, 2));
                self.compute(I16, false, Operation::Intrinsic(name), operands)
            }
        }
    }

    /// Arithmetic in single precision on halves, whose results may become halves again.
    fn mixed_precision(&mut self) -> Operand {
        let ty = Ty { scalar: Scalar::Float, lanes: if self.has(Features::VECTORS) { self.rng.u32(1..3) } else { 1 } };
        let [left, right] = [(); 2].map(|()| {
            let from = ty.with(self.pick(&[Scalar::Half, Scalar::Half, Scalar::Float]));
            let mut value = self.operand(from, false);
            for ty in [from, ty] {
                value = self.convert(ty, value);
                if self.chance(25) {
                    let name = self.pick(&["fneg", "fabs"]);
                    value = self.compute(ty, false, Operation::Intrinsic(name), vec![value]);
                }
            }
            value
        });
        let name = self.pick(&["fadd", "fsub", "fmul"]);
        let result = self.binary(ty, name, left, right);
        if self.rng.bool() { self.convert(ty.with(Scalar::Half), result) } else { result }
    }

    /// Loads at indices that differ from one another by an exclusive or, a sum, or a disjoint or.
    fn swizzled_loads(&mut self) -> Operand {
        let region = if self.has(Features::LDS) { Region::Table } else { Region::Input };
        let (address, seed, mask) =
            (self.address(Ty::I32, region), self.varying_operand(Ty::I32, false), self.rng.u128(..64));
        let (lane, uniform) =
            (self.binary(Ty::I32, "and", seed, Operand::number(Ty::I32, mask)), self.operand(Ty::I32, true));
        let (name, adds) = (self.pick(&["xor", "xor", "or", "add"]), self.rng.bool());
        let mut hash = Operand::number(Ty::I32, 0);
        for _ in 0..self.rng.u32(2..6) {
            let step = Operand::number(Ty::I32, self.rng.u128(..128));
            let mut index = self.binary(Ty::I32, name, lane.clone(), step);
            if adds {
                index = self.binary(Ty::I32, "add", index, uniform.clone());
            }
            let loaded = self.compute(Ty::I32, false, Operation::Load(address), vec![index]);
            hash = self.binary(Ty::I32, "sub", loaded, hash);
        }
        hash
    }

    fn strided_loads(&mut self) -> Operand {
        let is_dense = self.chance(30);
        let mut steps: Vec<u32> = (0..8).collect();
        self.rng.shuffle(&mut steps);
        steps.truncate(if is_dense { 8 } else { self.rng.usize(2..6) });
        let promises = self.chance(if is_dense { 30 } else { 75 });
        let strided = Strided { steps, is_signed: self.rng.bool(), promises, is_wide: self.chance(30), is_dense };
        let operands = [30, 80, 50].map(|percent| {
            let is_uniform = self.chance(percent);
            self.varying_operand(Ty::I32, is_uniform)
        });
        self.compute(Ty::I32, false, Operation::Strided(strided), operands.into())
    }

    /// A sum, perhaps of a full product, mixed with whether it is less than a term.
    fn sum_and_carry(&mut self) -> Operand {
        let ty = if self.has(Features::INTEGERS) && self.rng.bool() { Ty::int(64) } else { Ty::I32 };
        let mut terms = self.operands(ty, false, 2);
        if self.rng.bool() {
            let [a, b] = [(); 2].map(|()| {
                let factor = self.operand(Ty::I32, false);
                self.convert(ty, factor)
            });
            terms[1] = self.binary(ty, "mul", a, b);
        }
        let sum = self.compute(ty, false, Operation::Binary("add"), terms.clone());
        let mut sides = vec![sum.clone(), terms.swap_remove(self.rng.usize(..2))];
        self.rng.shuffle(&mut sides);
        let predicate = self.pick(&["ult", "ugt"]);
        let carry = self.compute(Ty::BOOL, false, Operation::Compare(predicate), sides);
        let carry = self.convert(ty, carry);
        self.binary(ty, "xor", sum, carry)
    }
}
