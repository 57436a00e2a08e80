//! Instructions that work on two elements at once.

use smallvec::SmallVec;
use wavelift_isa::{self as isa, Op as Isa};
use wavelift_lir::{Flags, Float, Op, Type, Value};

use super::{FloatOp, Format, Math};
use crate::emit::machine;
use crate::lowering::{Lowering, Parts};
use crate::parts::Byte;

type Operands = SmallVec<[Value; 3]>;

impl Lowering<'_> {
    /// Appends the parts of elements `first` and `first + 1` of the result, if an instruction computes both.
    pub(super) fn float_pair(
        &mut self,
        op: FloatOp,
        format: Format,
        operands: &[&[Value]],
        first: usize,
        math: Math,
        results: &mut Parts,
    ) -> bool {
        match format {
            Format::Single => {
                let Some(pair) = self.single_pair(op, operands, first, math) else { return false };
                self.b.halves(pair).into_iter().for_each(|half| results.push(half));
                true
            }
            Format::Double => false,
            _ => {
                let dwords = operands.iter().map(|parts| parts[first / 2]).collect();
                self.half_pair(op, format, dwords, math).map(|dword| results.push(dword)).is_some()
            }
        }
    }

    fn half_pair(&mut self, op: FloatOp, format: Format, mut operands: Operands, math: Math) -> Option<Value> {
        use FloatOp::*;
        let instruction = match op {
            Neg => return Some(self.b.emit(Op::FNeg(Float::F16x2), Type::B32, &operands)),
            Abs => return Some(self.b.emit(Op::FAbs(Float::F16x2), Type::B32, &operands)),
            CopySign => return Some(machine!(self, Isa::V_BFI_B32, 0x7fff_7fff, operands[0], operands[1])),
            _ if format == Format::BFloat => return None,
            Add => Isa::V_PK_ADD_F16,
            Sub => {
                operands[1] = self.b.emit(Op::FNeg(Float::F16x2), Type::B32, &operands[1..]);
                Isa::V_PK_ADD_F16
            }
            Mul => Isa::V_PK_MUL_F16,
            Fma => Isa::V_PK_FMA_F16,
            MinNum | MaxNum | MinimumNum | MaximumNum => {
                if self.must_quiet(op, math) {
                    for x in &mut operands {
                        if !self.is_quiet(isa::Type::PackedF16, *x) {
                            *x = machine!(self, Isa::V_PK_MAX_F16, *x, *x);
                        }
                    }
                }
                if matches!(op, MinNum | MinimumNum) { Isa::V_PK_MIN_F16 } else { Isa::V_PK_MAX_F16 }
            }
            Canonicalize => {
                operands.push(operands[0]);
                Isa::V_PK_MAX_F16
            }
            Minimum => Isa::V_PK_MINIMUM_F16,
            Maximum => Isa::V_PK_MAXIMUM_F16,
            _ => return None,
        };
        let flags = if matches!(op, Add | Sub | Mul) { math.contraction() } else { Flags::empty() };
        self.isa.has(instruction).then(|| self.packed_16(instruction, &operands, false, flags))
    }

    /// A packed instruction on 16-bit elements, which takes the halves of one dword in any order for free.
    pub fn packed_16(&mut self, op: Isa, operands: &[Value], clamp: bool, flags: Flags) -> Value {
        let mut mods = isa::Inst::new(op).mods;
        mods.flags.set(isa::Flags::CLAMP, clamp);
        let mut operands = Operands::from_slice(operands);
        for (at, operand) in operands.iter_mut().enumerate() {
            if let (Op::Pack16, &[low, high]) = (self.b[*operand].op, self.b.operands(*operand))
                && let [(source, low), (other, high)] = [low, high].map(|half| self.source_half(half))
                && source == other
            {
                *operand = source;
                mods.op_sel |= low << at;
                mods.op_sel_hi &= !((1 - high) << at);
            }
        }
        self.machine_promising(op, &operands, mods, flags)
    }

    /// The dword, and which half of it, that the low 16 bits of `value` come from.
    pub fn source_half(&self, value: Value) -> (Value, u8) {
        match [0, 1].map(|index| self.byte_of(value, index)) {
            [Byte::Of(dword, index @ (0 | 2)), next] if next == Byte::Of(dword, index + 1) => (dword, index as u8 / 2),
            _ => (value, 0),
        }
    }

    fn single_pair(&mut self, op: FloatOp, operands: &[&[Value]], first: usize, math: Math) -> Option<Value> {
        let instruction = match op {
            FloatOp::Add | FloatOp::Sub => Isa::V_PK_ADD_F32,
            FloatOp::Mul => Isa::V_PK_MUL_F32,
            FloatOp::Fma => Isa::V_PK_FMA_F32,
            _ => return None,
        };
        if !self.isa.has(instruction) {
            return None;
        }
        let mut sources = [[Value::NONE; 2]; 3];
        sources.iter_mut().zip(operands).for_each(|(source, parts)| *source = [parts[first], parts[first + 1]]);
        let flags = if op == FloatOp::Fma { Flags::empty() } else { math.contraction() };
        Some(self.b.float_pair(instruction, &sources[..operands.len()], u8::from(op == FloatOp::Sub) << 1, flags))
    }
}
