//! Straight-line code.

use super::{Features, Generator};
use crate::program::{DWORD_TALLIES, Operand, Operation, Scalar, TALLIES, Ty, Variable};

const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];

pub(super) type Expression = (Operation, Vec<Operand>);

impl Generator<'_> {
    /// A run of statements, often empty: blocks without code are where control flow lowering takes shortcuts.
    pub(super) fn statements(&mut self) {
        for _ in 0..self.rng.u32(..=self.style.run_length) {
            match self.rng.u32(..20) {
                0 | 1 => self.store(),
                2 if self.has(Features::PRIVATE) || self.has(Features::LDS) => self.store(),
                3 if self.has(Features::UPDATES) && self.rng.bool() => self.atomic(),
                3 if self.has(Features::ATOMICS) => {
                    let is_uniform = self.rng.bool();
                    let count = if self.has(Features::UPDATES) { TALLIES.len() as u32 } else { DWORD_TALLIES };
                    let (counter, value) = (self.rng.u32(..count), self.operand(Ty::I32, is_uniform));
                    self.push(None, Operation::Tally(counter), vec![value]);
                }
                4 if !self.callees.is_empty() && self.flow.loop_depth() < 3 => self.call(),
                10 if self.has(Features::TRANSFERS) && self.chance(40) => self.transfer(),
                11 if self.has(Features::TREES) => self.tree(),
                19 if self.has(Features::ALIASES) && self.chance(30) => self.restricted_copy(),
                18 if self.has(Features::ALIASES) && self.chance(30) => self.neighbours(),
                17 if self.has(Features::STAGING) && self.chance(25) => self.staging(),
                12 if self.has(Features::TILES) && self.chance(60) => self.tile(),
                12..=14 if self.has(Features::LIFETIMES) && self.has(Features::PRIVATE) && self.rng.bool() => {
                    self.use_array()
                }
                15 if self.has(Features::TREES) => self.idiom(),
                9 if self.chance(30) => self.neighbours(),
                5..=8 if self.style.run_length < 8 || self.chance(25) => self.record_path(),
                _ => self.assignment(),
            }
        }
    }

    /// Mixes a number that stands for this block into the first assignable variable, which is always observed.
    pub(super) fn record_path(&mut self) {
        let is_trace =
            |&variable: &Variable| self.roles[variable].is_assignable && variable >= self.function.param_count;
        let Some(trace) = (0..self.roles.len()).find(is_trace) else { return };
        let (value, mark) = (Operand::Variable(trace), Operand::number(Ty::I32, self.current as u128 + 1));
        self.push(Some(trace), Operation::Binary("mul"), vec![value.clone(), Operand::number(Ty::I32, 33)]);
        self.push(Some(trace), Operation::Binary("add"), vec![value, mark]);
    }

    fn assignment(&mut self) {
        let mixes = self.chance(self.style.mixing);
        let keeps_uniform = self.flow.is_divergent() && self.chance(60);
        let fits = |&variable: &Variable| {
            self.roles[variable].is_assignable && !(keeps_uniform && self.roles[variable].is_uniform)
        };
        let candidates: Vec<Variable> = (0..self.roles.len()).filter(fits).collect();
        match self.rng.choice(candidates).filter(|_| self.chance(70)) {
            Some(variable) => self.assign(variable, self.roles[variable].is_uniform != mixes),
            None => {
                let (ty, is_uniform) = (self.any_type(), self.chance(40));
                let (operation, operands) = self.expression(ty, is_uniform);
                let temporary = self.temporary(ty, is_uniform, operation, operands);
                if self.first_callee == 1 && self.chance(60) {
                    self.function.results.push(temporary);
                }
            }
        }
    }

    pub(super) fn assign(&mut self, variable: Variable, is_uniform: bool) {
        let ty = self.function.variables[variable];
        let (operation, mut operands) = self.expression(ty, is_uniform);
        // Updating a variable keeps its earlier values observable.
        if matches!(operation, Operation::Binary(_)) && self.chance(60) {
            operands[0] = Operand::Variable(variable);
        }
        self.push(Some(variable), operation, operands);
    }

    /// Makes `target` depend on `source`.
    pub(super) fn fold_into(&mut self, target: Variable, source: Variable) {
        let (ty, from) = (self.function.variables[target], self.function.variables[source]);
        let mut value = Operand::Variable(source);
        if from.lanes > 1 {
            let lane = Operand::number(Ty::I32, self.rng.u32(..from.lanes).into());
            value = self.compute(from.element(), false, Operation::Extract, vec![value, lane]);
        }
        if from.is_float() && !ty.is_float() {
            // A numeric conversion would turn most floats into zero.
            value = self.compute(from.element().as_int(), false, Operation::Bitcast, vec![value]);
        }
        value = self.compute(ty.element(), false, Operation::Convert { is_signed: true }, vec![value]);
        if ty.lanes > 1 {
            let operands = vec![Operand::number(ty, 0), value, Operand::number(Ty::I32, 0)];
            value = self.compute(ty, false, Operation::Insert, operands);
        }
        let name = if ty.is_float() { "fadd" } else { "xor" };
        self.push(Some(target), Operation::Binary(name), vec![Operand::Variable(target), value]);
    }

    pub(super) fn operands(&mut self, ty: Ty, is_uniform: bool, count: usize) -> Vec<Operand> {
        let operand = |index| {
            // A uniform operand of a divergent operation exercises the limits on scalar sources.
            let is_uniform = is_uniform || (index > 0 && self.chance(25));
            if index == 0 && self.chance(90) {
                self.varying_operand(ty, is_uniform)
            } else {
                self.operand(ty, is_uniform)
            }
        };
        (0..count).map(operand).collect()
    }

    fn expression(&mut self, ty: Ty, is_uniform: bool) -> Expression {
        let special = match self.rng.u32(..20) {
            0 | 1 => Some((Operation::Copy, vec![self.operand(ty, is_uniform)])),
            2 if ty == Ty::BOOL => Some((Operation::Copy, vec![self.constant(ty)])),
            3 | 4 => {
                let mask = if self.rng.bool() { Ty::BOOL } else { ty.with(Scalar::Int(1)) };
                let is_uniform_mask = is_uniform || self.chance(30);
                let mut operands = vec![self.varying_operand(mask, is_uniform_mask)];
                operands.extend([self.operand(ty, is_uniform), self.operand(ty, is_uniform)]);
                Some((Operation::Select, operands))
            }
            5 | 6 => self
                .find_variable(is_uniform, |from| from != ty && from.lanes == ty.lanes)
                .map(|from| (Operation::Convert { is_signed: self.rng.bool() }, vec![Operand::Variable(from)])),
            7 => self
                .find_variable(is_uniform, |from| from != ty && from.bits() == ty.bits())
                .map(|from| (Operation::Bitcast, vec![Operand::Variable(from)])),
            8 | 9 if ty.is_storable() => Some(self.load(ty, is_uniform)),
            10..=12 if self.has(Features::VECTORS) => self.vector_expression(ty, is_uniform),
            13 if self.has(Features::LANES) && !is_uniform && (ty == Ty::BOOL || ty == Ty::I32) => {
                let operation = if ty == Ty::BOOL { Operation::OwnBallotBit } else { Operation::Waterfall };
                Some((operation, self.operands(ty, false, 1)))
            }
            14..=19 if self.style.features.intersects(Features::EXCHANGES | Features::PACKED | Features::MATRICES) => {
                self.special_expression(ty, is_uniform)
            }
            _ => None,
        };
        special.unwrap_or_else(|| match ty.scalar {
            Scalar::Int(1) if self.chance(60) => self.comparison(ty, is_uniform),
            Scalar::Int(1) => (Operation::Binary(self.pick(&["and", "or", "xor"])), self.operands(ty, is_uniform, 2)),
            Scalar::Int(bits) => self.int_expression(ty, bits, is_uniform),
            _ => self.float_expression(ty, is_uniform),
        })
    }

    pub(super) fn comparison(&mut self, mask: Ty, is_uniform: bool) -> Expression {
        let scalar = self.any_type().scalar;
        let ty = mask.with(if mask.lanes == 1 || scalar.bits().is_power_of_two() && scalar.bits() >= 8 {
            scalar
        } else {
            Scalar::Int(32)
        });
        let ty = if ty.bits() > 256 { mask.with(Scalar::Int(8)) } else { ty };
        let operation = if ty.is_float() {
            Operation::Compare(self.pick(&FLOAT_PREDICATES))
        } else if self.has(Features::INTEGERS) && ty.lanes == 1 && (2..=64).contains(&ty.bits()) && self.chance(20) {
            Operation::Overflows(self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]))
        } else {
            Operation::Compare(self.pick(&INT_PREDICATES))
        };
        (operation, self.operands(ty, is_uniform, 2))
    }

    fn int_expression(&mut self, ty: Ty, bits: u32, is_uniform: bool) -> Expression {
        const UNARY: [&str; 5] = ["abs", "ctpop", "ctlz", "cttz", "bitreverse"];
        const BINARY: [&str; 8] = ["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"];
        let (operation, count) = match self.rng.u32(..if self.has(Features::INTEGERS) { 20 } else { 10 }) {
            0..=6 => (Operation::Binary(self.pick(&["add", "add", "add", "sub", "xor", "xor", "mul", "and", "or"])), 2),
            7..=10 => (Operation::Binary(self.pick(&["add", "xor", "shl", "lshr", "ashr"])), 2),
            11 | 12 => (Operation::Binary(self.pick(&["udiv", "sdiv", "urem", "srem"])), 2),
            13 | 14 if bits >= 8 => {
                (Operation::NoWrap(self.pick(&["add", "mul", "shl"]), self.rng.u32(1..bits / 2)), 2)
            }
            15 => (Operation::Intrinsic(self.pick(&UNARY)), 1),
            16 if bits.is_multiple_of(16) && self.rng.bool() => (Operation::Intrinsic("bswap"), 1),
            16 | 17 => (Operation::Intrinsic(self.pick(&["fshl", "fshr"])), 3),
            _ => (Operation::Intrinsic(self.pick(&BINARY)), 2),
        };
        (operation, self.operands(ty, is_uniform, count))
    }

    /// Only operations that IEEE 754 defines exactly.
    fn float_expression(&mut self, ty: Ty, is_uniform: bool) -> Expression {
        const UNARY: [&str; 10] = ["fneg", "fneg", "fabs", "fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"];
        let (operation, count) = match self.rng.u32(..10) {
            0 | 1 => (Operation::Intrinsic(self.pick(&UNARY)), 1),
            2 => (Operation::Intrinsic(self.pick(&["minnum", "maxnum", "minimum", "maximum", "copysign"])), 2),
            // A host rounds a 16-bit fused multiply-add twice.
            3 if ty.scalar.bits() > 16 => (Operation::Intrinsic("fma"), 3),
            _ => (Operation::Binary(self.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv"])), 2),
        };
        (operation, self.operands(ty, is_uniform, count))
    }

    fn vector_expression(&mut self, ty: Ty, is_uniform: bool) -> Option<Expression> {
        let index = if self.chance(65) { self.constant(Ty::I32) } else { self.varying_operand(Ty::I32, is_uniform) };
        if ty.lanes > 1 && self.rng.bool() {
            let operands = vec![self.operand(ty, is_uniform), self.operand(ty.element(), is_uniform), index];
            return Some((Operation::Insert, operands));
        }
        let vector = self.find_variable(is_uniform, |from| from.lanes > 1 && from.scalar == ty.scalar)?;
        let (from, vector) = (self.function.variables[vector], Operand::Variable(vector));
        Some(if ty.lanes > 1 {
            let mask = (0..ty.lanes).map(|_| self.rng.u32(..2 * from.lanes)).collect();
            (Operation::Shuffle(mask), vec![vector, self.operand(from, is_uniform)])
        } else if !ty.is_float() && self.chance(25) {
            (Operation::Reduce(self.pick(&["add", "mul", "and", "or", "xor", "smin", "umax"])), vec![vector])
        } else {
            (Operation::Extract, vec![vector, index])
        })
    }

    /// Makes one of the function's results depend on `variable`.
    pub(super) fn observe(&mut self, variable: Variable) {
        let target = self.pick(&self.function.results.clone());
        self.fold_into(target, variable);
    }

    fn call(&mut self) {
        let index = self.rng.usize(..self.callees.len());
        let signature = |function: &crate::program::Function| {
            (function.variables[..function.param_count].to_vec(), function.variables[function.results[0]])
        };
        let (params, ty) = signature(&self.callees[index]);
        let twin = self.callees.get(index + 1).filter(|twin| signature(twin) == (params.clone(), ty));
        let other = twin.filter(|_| self.rng.bool()).map(|_| self.first_callee + index + 1);
        let is_uniform = self.chance(30);
        let mut operands = vec![self.varying_operand(Ty::BOOL, is_uniform)];
        operands.extend(params.into_iter().map(|param| self.operand(param, false)));
        let result = self.temporary(ty, false, Operation::Call(self.first_callee + index, other), operands);
        self.observe(result);
    }
}
