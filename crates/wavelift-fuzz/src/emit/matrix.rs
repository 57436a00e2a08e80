//! Matrix multiplications whose result does not depend on the register layout.
//!
//! All of the first factor is one number, and each column of the second is one number. In every layout a lane holds a
//! single column of both the second factor and the result, so each of its results grows by the same amount. The
//! first factor is scaled to make that amount the same for every instruction. All numbers are small integers.

use wavelift_isa::Op;

use super::{Value, Writer, define, line};
use crate::program::Scalar::{BFloat, Double, Float, Half, Int};
use crate::program::{Matrix, Operation, Scalar, Ty};

/// What a round adds, if the factors' numbers are one. It is a multiple of every instruction's depth.
const GAIN: u32 = 64;
/// Selects the first two of every four elements of a sparse factor.
const SPARSE_TAIL: &str = ", i32 1145324612, i32 0, i32 0";
const DENSE_TAIL: &str = ", i32 0, i32 0, i32 0";

#[derive(Clone, Copy)]
struct Instruction {
    name: &'static str,
    /// The elements of the factors.
    element: Scalar,
    /// The types that the intrinsic takes the factors as.
    factors: [Ty; 2],
    result: Ty,
    /// How many products each result sums.
    depth: u32,
    /// What stands before each factor, and after the accumulator.
    prefix: &'static str,
    /// What stands before the accumulator.
    infix: &'static str,
    tail: &'static str,
}

const fn of(lanes: u32, scalar: Scalar) -> Ty {
    Ty { scalar, lanes }
}

const fn dense(name: &'static str, element: Scalar, factor: Ty, result: Ty, depth: u32) -> Instruction {
    Instruction { name, element, factors: [factor; 2], result, depth, prefix: "", infix: "", tail: DENSE_TAIL }
}

const fn sparse(name: &'static str, element: Scalar, first: Ty, result: Ty, depth: u32) -> Instruction {
    let factors = [first, of(2 * first.lanes, first.scalar)];
    Instruction { name, element, factors, result, depth, prefix: "", infix: "", tail: SPARSE_TAIL }
}

const I8: Scalar = Int(8);
const I32: Scalar = Int(32);

#[rustfmt::skip]
const MFMA: [(Op, Instruction); 19] = [
    (Op::V_MFMA_I32_4X4X4I8, dense("mfma.i32.4x4x4i8", I8, Ty::I32, of(4, I32), 4)),
    (Op::V_MFMA_I32_16X16X4I8, dense("mfma.i32.16x16x4i8", I8, Ty::I32, of(16, I32), 4)),
    (Op::V_MFMA_I32_16X16X16I8, dense("mfma.i32.16x16x16i8", I8, Ty::I32, of(4, I32), 16)),
    (Op::V_MFMA_I32_32X32X8I8, dense("mfma.i32.32x32x8i8", I8, Ty::I32, of(16, I32), 8)),
    (Op::V_MFMA_I32_16X16X32I8, dense("mfma.i32.16x16x32.i8", I8, Ty::int(64), of(4, I32), 32)),
    (Op::V_MFMA_I32_32X32X16I8, dense("mfma.i32.32x32x16.i8", I8, Ty::int(64), of(16, I32), 16)),
    (Op::V_MFMA_I32_16X16X64_I8, dense("mfma.i32.16x16x64.i8", I8, of(4, I32), of(4, I32), 64)),
    (Op::V_SMFMAC_I32_16X16X64_I8, sparse("smfmac.i32.16x16x64.i8", I8, of(2, I32), of(4, I32), 32)),
    (Op::V_SMFMAC_I32_32X32X64_I8, sparse("smfmac.i32.32x32x64.i8", I8, of(4, I32), of(16, I32), 32)),
    (Op::V_MFMA_F32_4X4X1F32, dense("mfma.f32.4x4x1f32", Float, of(1, Float), of(4, Float), 1)),
    (Op::V_MFMA_F32_16X16X4F32, dense("mfma.f32.16x16x4f32", Float, of(1, Float), of(4, Float), 4)),
    (Op::V_MFMA_F32_32X32X2F32, dense("mfma.f32.32x32x2f32", Float, of(1, Float), of(16, Float), 2)),
    (Op::V_MFMA_F32_16X16X16F16, dense("mfma.f32.16x16x16f16", Half, of(4, Half), of(4, Float), 16)),
    (Op::V_MFMA_F32_32X32X8F16, dense("mfma.f32.32x32x8f16", Half, of(4, Half), of(16, Float), 8)),
    (Op::V_MFMA_F32_16X16X32_F16, dense("mfma.f32.16x16x32.f16", Half, of(8, Half), of(4, Float), 32)),
    (Op::V_MFMA_F32_16X16X16BF16_1K, dense("mfma.f32.16x16x16bf16.1k", BFloat, of(4, Int(16)), of(4, Float), 16)),
    (Op::V_MFMA_F64_16X16X4F64, dense("mfma.f64.16x16x4f64", Double, of(1, Double), of(4, Double), 4)),
    (Op::V_SMFMAC_F32_16X16X32_F16, sparse("smfmac.f32.16x16x32.f16", Half, of(4, Half), of(4, Float), 16)),
    (Op::V_SMFMAC_F32_16X16X64_F16, sparse("smfmac.f32.16x16x64.f16", Half, of(8, Half), of(4, Float), 32)),
];

const fn deep(name: &'static str, element: Scalar, lanes: u32) -> Instruction {
    let product = dense(name, element, of(lanes, element), of(8, Float), 2 * lanes);
    Instruction { prefix: "i1 0, ", infix: "i16 0, ", tail: ", i1 0, i1 0", ..product }
}

/// CDNA 5's.
const DEEP_WMMA: [Instruction; 4] = [
    deep("wmma.f32.16x16x4.f32", Float, 2),
    deep("wmma.f32.16x16x32.f16", Half, 16),
    deep("wmma.f32.16x16x32.bf16", BFloat, 16),
    Instruction {
        prefix: "i1 1, ",
        tail: ", i1 0, i1 0, i1 0",
        ..dense("wmma.i32.16x16x64.iu8", I8, of(8, I32), of(8, I32), 64)
    },
];

impl Writer<'_> {
    fn matrix_instructions(&self) -> Vec<Instruction> {
        if self.has(Op::V_WMMA_F32_16X16X32_F16) {
            return DEEP_WMMA.to_vec();
        }
        if !self.has(Op::V_WMMA_F32_16X16X16_F16) {
            return MFMA.iter().filter(|row| self.has(row.0)).map(|row| row.1).collect();
        }
        // RDNA 4 spreads a factor over the whole wave, as it does the result. RDNA 3 repeats it every 16 lanes.
        let results = 16 * 16 / self.wave_size();
        let count = if self.has(Op::V_SWMMAC_F32_16X16X32_F16) { results } else { 16 };
        let wmma = |name, element, factor, result| Instruction {
            tail: "",
            ..dense(name, element, factor, of(results, result), 16)
        };
        vec![
            Instruction {
                prefix: "i1 1, ",
                tail: ", i1 0",
                ..wmma("wmma.i32.16x16x16.iu8", I8, of(count / 4, I32), I32)
            },
            wmma("wmma.f32.16x16x16.f16", Half, of(count, Half), Float),
            wmma("wmma.f32.16x16x16.bf16", BFloat, of(count, Int(16)), Float),
        ]
    }

    /// Matrix instructions need every lane. Unless the wave is known to be whole, a branch on a ballot makes sure.
    pub(super) fn matrix(&mut self, matrix: Matrix, accumulator: &Value) -> String {
        let ty = accumulator.ty;
        let mut start = accumulator.clone();
        if matrix.is_float {
            start.text = define!(self, "ashr {}, {}", self.typed(accumulator), self.number(ty, 12));
        }
        let is_first_group = define!(self, "icmp eq i32 %group, 0");
        let first = define!(self, "select i1 {is_first_group}, i32 -1, i32 1");
        let column = define!(self, "and i32 %tid, 15");
        let numbers = [first, define!(self, "sub i32 {column}, 6")];

        let mut candidates = self.matrix_instructions();
        candidates.retain(|instruction| instruction.result.is_float() == matrix.is_float);
        if candidates.is_empty() {
            return self.plain_matrix(matrix, &numbers, &start);
        }
        let instruction = candidates[matrix.choice as usize % candidates.len()];
        if self.is_wave_whole {
            return self.native_matrix(instruction, matrix, &numbers, &start);
        }
        let [whole, partial, done] = ["whole", "partial", "multiplied"].map(|stem| self.fresh_name(stem));
        let size = self.wave_size();
        let active = define!(self, "call i{size} @llvm.amdgcn.ballot.i{size}(i1 true)");
        let is_whole = define!(self, "icmp eq i{size} {active}, -1");
        line!(self, "br i1 {is_whole}, label %{whole}, label %{partial}");
        self.start_part(&whole);
        let (native, whole) = (self.native_matrix(instruction, matrix, &numbers, &start), self.label.clone());
        line!(self, "br label %{done}");
        self.start_part(&partial);
        let plain = self.plain_matrix(matrix, &numbers, &start);
        line!(self, "br label %{done}");
        self.start_part(&done);
        define!(self, "phi {ty} [ {native}, %{whole} ], [ {plain}, %{partial} ]")
    }

    fn splat(&mut self, element: &str, ty: Ty) -> String {
        if ty.lanes == 1 {
            return element.to_owned();
        }
        let first = define!(self, "insertelement {ty} poison, {} {element}, i32 0", ty.element());
        define!(self, "shufflevector {ty} {first}, {ty} poison, {} zeroinitializer", ty.with(I32))
    }

    fn plain_matrix(&mut self, matrix: Matrix, [first, second]: &[String; 2], start: &Value) -> String {
        let product = define!(self, "mul i32 {first}, {second}");
        let total = define!(self, "mul i32 {product}, {}", GAIN * matrix.rounds);
        let totals = self.splat(&total, start.ty);
        define!(self, "add {}, {totals}", self.typed(start))
    }

    fn native_matrix(
        &mut self,
        instruction: Instruction,
        matrix: Matrix,
        numbers: &[String; 2],
        start: &Value,
    ) -> String {
        let Instruction { name, element, factors, result, depth, prefix, infix, tail } = instruction;
        let scaled = define!(self, "mul i32 {}, {}", numbers[0], GAIN / depth);
        let [a, b] = [(&scaled, factors[0]), (&numbers[1], factors[1])].map(|(number, ty)| {
            let number = self.convert(&Value { text: number.clone(), ty: Ty::I32 }, of(1, element), true);
            let elements = of(ty.bits() / element.bits(), element);
            let all = self.splat(&number, elements);
            format!("{prefix}{ty} {}", define!(self, "bitcast {elements} {all} to {ty}"))
        });
        let multiply = |writer: &mut Self, sum: &str| {
            define!(writer, "call {result} @llvm.amdgcn.{name}({a}, {b}, {infix}{result} {sum}{tail})")
        };
        // The accumulator is cut or repeated to the instruction's length.
        let (lanes, mut merged) = (start.ty.lanes, start.clone());
        for offset in (0..lanes).step_by(result.lanes as usize) {
            let piece = self.shuffle([start, start], (0..result.lanes).map(|lane| (offset + lane) % lanes).collect());
            let mut sum = self.convert(&piece, result, true);
            if matrix.is_loop {
                let (before, [again, done]) =
                    (self.label.clone(), ["round", "rounded"].map(|stem| self.fresh_name(stem)));
                line!(self, "br label %{again}");
                self.start_part(&again);
                let carried = define!(self, "phi {result} [ {sum}, %{before} ], [ %{again}.sum, %{again} ]");
                let count = define!(self, "phi i32 [ %zero, %{before} ], [ %{again}.next, %{again} ]");
                sum = multiply(self, &carried);
                line!(self, "%{again}.sum = bitcast {result} {sum} to {result}");
                line!(self, "%{again}.next = add i32 {count}, 1");
                let has_more = define!(self, "icmp ult i32 %{again}.next, {}", matrix.rounds);
                line!(self, "br i1 {has_more}, label %{again}, label %{done}");
                self.start_part(&done);
            } else {
                (0..matrix.rounds).for_each(|_| sum = multiply(self, &sum));
            }
            if matrix.is_float {
                sum = define!(self, "fptosi {result} {sum} to {}", piece.ty);
            }
            let sum = Value { text: sum, ty: piece.ty };
            let spread = self.shuffle([&sum, &sum], (0..lanes).map(|lane| lane % result.lanes).collect());
            let mask = (0..lanes).map(|lane| if lane < offset { lane } else { lanes + lane }).collect();
            merged = self.shuffle([&merged, &spread], mask);
        }
        merged.text
    }

    fn shuffle(&mut self, sources: [&Value; 2], mask: Vec<u32>) -> Value {
        let ty = of(mask.len() as u32, sources[0].ty.scalar);
        Value { text: self.operation(&Operation::Shuffle(mask), &sources.map(Value::clone), ty), ty }
    }
}
