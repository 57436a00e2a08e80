//! What Triton makes of tensors, which the optimizer and the pairing of floats look for.

use super::{Features, Generator};
use crate::program::{Operand, Operation, Scalar, Ty, Variable};

const FLOAT: Ty = Ty { scalar: Scalar::Float, lanes: 1 };

impl Generator<'_> {
    pub(super) fn tile(&mut self) {
        match self.rng.u32(..5) {
            0 => self.tile_bounds(),
            1 if self.has(Features::INTEGERS) => self.wide_offset(),
            2 if self.has(Features::VECTORS) => self.rebuilt_vector(),
            _ => self.elementwise(),
        }
    }

    /// The same few operations on each element of a tensor, one operation or one element at a time. They start from
    /// integers of at most 4, so that nothing is rounded.
    fn elementwise(&mut self) {
        let count = self.pick(&[2, 3, 4, 8]);
        let mut tensors: Vec<Vec<Operand>> = (0..3).map(|_| self.small_tensor(count)).collect();
        let mut steps = Vec::new();
        // After three products the numbers are below 2^17, and sums keep them far below 2^24.
        let mut products = 0;
        for step in 0..self.rng.usize(1..=5) {
            let name = self.pick(&["fadd", "fsub", "fmul", "fmul", "fneg", "fabs"]);
            products += u32::from(name == "fmul");
            let other = self.rng.usize(..if name == "fmul" { 3 } else { 3 + step });
            let mut sources = [2 + step, other];
            self.rng.shuffle(&mut sources);
            steps.push((if products > 3 && name == "fmul" { "fadd" } else { name }, sources));
            tensors.push(Vec::new());
        }
        let mut order: Vec<_> = (0..steps.len()).flat_map(|step| (0..count).map(move |lane| (step, lane))).collect();
        if self.rng.bool() {
            order.sort_by_key(|&(_, lane)| lane);
        }
        for (step, lane) in order {
            let (name, sources) = steps[step];
            let mut operands = sources.map(|tensor| tensors[tensor][lane as usize].clone()).to_vec();
            let is_unary = matches!(name, "fneg" | "fabs");
            operands.truncate(if is_unary { 1 } else { 2 });
            let operation = if is_unary { Operation::Intrinsic(name) } else { Operation::Exact(name) };
            let element = self.compute(FLOAT, false, operation, operands);
            tensors[3 + step].push(element);
        }
        let mut results = tensors.pop().unwrap_or_default();
        if self.rng.bool() {
            self.shuffle_sometimes(&mut results);
            results = vec![self.vector_of(Ty { lanes: count, ..FLOAT }, results)];
        }
        results.into_iter().for_each(|result| self.observe_operand(result));
    }

    /// One value throughout, separate values, or the elements of a vector.
    fn small_tensor(&mut self, count: u32) -> Vec<Operand> {
        let (ty, is_uniform) = (Ty { lanes: count, ..FLOAT }, self.chance(20));
        match self.rng.u32(..5) {
            0 => vec![self.small_float(FLOAT, is_uniform); count as usize],
            1 => vec![Operand::number(FLOAT, self.pick(&[2.0_f32, 3.0, -4.0]).to_bits().into()); count as usize],
            2 => (0..count).map(|_| self.small_float(FLOAT, is_uniform)).collect(),
            _ => {
                let parts = [(); 2].map(|()| self.small_float(ty, is_uniform));
                let vector = self.compute(ty, is_uniform, Operation::Exact("minnum"), parts.to_vec());
                let product = self.compute(ty, is_uniform, Operation::Exact("fmul"), vec![vector, unit(ty)]);
                let mut elements = self.elements_of(&product, ty);
                self.shuffle_sometimes(&mut elements);
                elements
            }
        }
    }

    /// A vector that is put together from the elements of two others.
    fn rebuilt_vector(&mut self) {
        let ty = Ty { lanes: self.pick(&[2, 4, 8]), scalar: Scalar::Int(self.pick(&[8, 16, 32])) };
        let vectors = [(); 2].map(|()| self.varying_operand(ty, false));
        let mut elements: Vec<Operand> = vectors.iter().flat_map(|vector| self.elements_of(vector, ty)).collect();
        self.shuffle_sometimes(&mut elements);
        let lanes = self.pick(&[2, ty.lanes]);
        let mut elements: Vec<Operand> = elements.split_off(self.rng.usize(..=ty.lanes as usize));
        elements.truncate(lanes as usize);
        if self.chance(30) {
            let (condition, other) = (self.varying_operand(Ty::BOOL, false), self.constant(ty.element()));
            let mask =
                |it| self.compute(ty.element(), false, Operation::Select, vec![condition.clone(), it, other.clone()]);
            elements = elements.into_iter().map(mask).collect();
        }
        let vector = self.vector_of(Ty { lanes, ..ty }, elements);
        self.observe_operand(vector);
    }

    fn shuffle_sometimes(&mut self, elements: &mut [Operand]) {
        if self.chance(30) {
            self.rng.shuffle(elements);
        }
    }

    fn elements_of(&mut self, vector: &Operand, ty: Ty) -> Vec<Operand> {
        let operands = |lane: u32| vec![vector.clone(), Operand::number(Ty::I32, lane.into())];
        (0..ty.lanes).map(|lane| self.compute(ty.element(), false, Operation::Extract, operands(lane))).collect()
    }

    fn vector_of(&mut self, ty: Ty, elements: Vec<Operand>) -> Operand {
        (0..).zip(elements).fold(Operand::number(ty, 0), |vector, (lane, element)| {
            self.compute(ty, false, Operation::Insert, vec![vector, element, Operand::number(Ty::I32, lane)])
        })
    }

    /// Arithmetic in 64 bits whose result is cut to 32.
    fn wide_offset(&mut self) {
        let (wide, narrow) = (Ty::int(64), self.varying_operand(Ty::I32, false));
        let leaves = [
            self.compute(wide, false, Operation::Convert { is_signed: true }, vec![narrow]),
            self.varying_operand(wide, false),
        ];
        let offset = self.int_tree(wide, &["add", "sub", "mul", "shl", "or", "xor", "sdiv", "srem"], &leaves, 3);
        let offset = self.compute(Ty::I32, false, Operation::Convert { is_signed: true }, vec![offset]);
        self.observe_operand(offset);
    }

    /// The difference and the order of two multiples of one number, each plus a constant.
    fn tile_bounds(&mut self) {
        let (tile, size) = (self.varying_operand(Ty::I32, false), self.pick(&[1, 3, 128, 1 << 31]));
        let bounds = [(); 2].map(|()| {
            let (tiles, back) = (self.rng.u32(..3), self.rng.u32(..3).wrapping_mul(size).wrapping_neg());
            [("add", tiles), ("mul", size), ("add", back)].into_iter().fold(tile.clone(), |value, (name, number)| {
                let operands = vec![value, Operand::number(Ty::I32, number.into())];
                self.compute(Ty::I32, false, Operation::Binary(name), operands)
            })
        });
        let predicate = self.pick(&["eq", "ne", "slt", "sge", "ult"]);
        for (ty, operation) in [(Ty::BOOL, Operation::Compare(predicate)), (Ty::I32, Operation::Binary("sub"))] {
            let result = self.compute(ty, false, operation, bounds.to_vec());
            self.observe_operand(result);
        }
    }

    /// The index into a ring of buffers, before its loop.
    pub(super) fn start_ring(&mut self) -> Variable {
        let start = Operand::number(Ty::I32, self.rng.u128(..2));
        self.temporary(Ty::I32, true, Operation::Copy, vec![start])
    }

    pub(super) fn advance_ring(&mut self, index: Variable) {
        let [zero, one, buffers] = [0, 1, self.rng.u128(1..3)].map(|number| Operand::number(Ty::I32, number));
        self.observe(index);
        let next = self.compute(Ty::I32, true, Operation::Binary("add"), vec![Operand::Variable(index), one]);
        let fits = self.compute(Ty::BOOL, true, Operation::Compare("slt"), vec![next.clone(), buffers]);
        self.push(Some(index), Operation::Select, vec![fits, next, zero]);
    }

    fn observe_operand(&mut self, operand: Operand) {
        if let Operand::Variable(variable) = operand {
            self.observe(variable);
        }
    }
}

fn unit(ty: Ty) -> Operand {
    Operand::number(ty, 1.0_f32.to_bits().into())
}
