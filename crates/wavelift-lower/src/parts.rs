//! Conversions between a value's parts, its elements, and the dwords that hold it in memory.

use wavelift_ir as ir;
use wavelift_isa::Op::{V_ALIGNBIT_B32, V_PERM_B32};
use wavelift_lir::{Op, Predicate, Type, Value};

use crate::emit::machine;
use crate::lowering::{Lowering, Parts, one_part};
use crate::shape::Shape;

/// The `v_perm_b32` selector of a byte that is zero.
const PERM_ZERO: u32 = 12;

/// Where a byte comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Byte {
    Undefined,
    Constant(u8),
    /// The byte at this index of a dword.
    Of(Value, u32),
}

impl Lowering<'_> {
    /// The parts of each element of an operand, in order: one for each, unless they are wider than 64 bits.
    pub fn lanes(&mut self, value: ir::Value) -> Parts {
        let parts = self.parts(value);
        self.unpack(self.shape_of(value), parts)
    }

    /// From parts to [`Lowering::lanes`].
    pub fn unpack(&mut self, shape: Shape, parts: Parts) -> Parts {
        if !shape.is_packed() {
            return parts;
        }
        (0..shape.lanes).map(|lane| self.packed_lane(shape, &parts, lane)).collect()
    }

    /// From [`Lowering::lanes`] to parts.
    pub fn pack(&mut self, shape: Shape, lanes: Parts) -> Parts {
        if !shape.is_packed() {
            return lanes;
        }
        let mut parts = Parts::new();
        lanes.chunks(shape.per_dword as usize).for_each(|lanes| parts.push(self.pack_dword(shape.bits, lanes)));
        parts
    }

    /// One element of a packed vector.
    pub fn packed_lane(&mut self, shape: Shape, parts: &[Value], lane: u32) -> Value {
        let (dword, index) = (parts[(lane / shape.per_dword) as usize], lane % shape.per_dword);
        if shape.bits == 16 {
            return self.half_of(dword, index);
        }
        match self.byte_of(dword, index) {
            Byte::Undefined => self.b.undef(Type::B32),
            Byte::Constant(byte) => self.b.b32(byte.into()),
            Byte::Of(source, index) => self.lshr(source, 8 * index),
        }
    }

    /// A value whose low 16 bits are the low or high half of a dword.
    pub fn half_of(&mut self, dword: Value, index: u32) -> Value {
        match self.b[dword].op {
            Op::Pack16 => self.b.operands(dword)[index as usize],
            Op::Undef => dword,
            _ if index == 0 => dword,
            _ => self.lshr(dword, 16),
        }
    }

    /// The dword that holds up to two 16-bit or four 8-bit elements.
    pub fn pack_dword(&mut self, bits: u32, lanes: &[Value]) -> Value {
        if bits == 8 {
            let byte = |index| lanes.get(index).map_or(Byte::Undefined, |&lane| self.byte_of(lane, 0));
            return self.gather_bytes([0, 1, 2, 3].map(byte));
        }
        match *lanes {
            [low, high] if !self.b[high].is(Op::Undef) => {
                self.fuse_conversions(low, high).unwrap_or_else(|| self.b.pack16(low, high))
            }
            _ => lanes[0],
        }
    }

    /// Traces a byte of a dword back through the operations that only move bytes.
    pub fn byte_of(&self, mut dword: Value, mut index: u32) -> Byte {
        // The bound keeps a long chain of such operations linear.
        for _ in 0..6 {
            let operands = self.b.operands(dword);
            let last = operands.last().and_then(|&last| self.b.constant(last)).map(|bits| bits as u32);
            let byte_at = |bits: u32| bits >> (8 * index) & 0xff;
            (dword, index) = match (self.b[dword].op, last) {
                (Op::Undef, _) => return Byte::Undefined,
                (Op::Const([bits, _]), _) => return Byte::Constant(byte_at(bits) as u8),
                (Op::Pack16, _) => (operands[index as usize / 2], index % 2),
                (Op::LShr | Op::AShr, Some(by @ (8 | 16 | 24))) if index + by / 8 < 4 => (operands[0], index + by / 8),
                (Op::And, Some(mask)) if byte_at(mask) == 0xff => (operands[0], index),
                (Op::SignExtend(bits), _) if 8 * index + 8 <= bits.into() => (operands[0], index),
                (Op::Machine(V_PERM_B32, _), Some(selectors)) => match byte_at(selectors) {
                    selector @ 0..8 => (operands[1 - selector as usize / 4], selector % 4),
                    PERM_ZERO => return Byte::Constant(0),
                    _ => break,
                },
                _ => break,
            };
        }
        Byte::Of(dword, index)
    }

    /// The dword of these bytes, with one `v_perm_b32` for each source after the first.
    pub fn gather_bytes(&mut self, bytes: [Byte; 4]) -> Value {
        let mut constant = 0;
        let mut sources = Parts::new();
        for (at, byte) in bytes.into_iter().enumerate() {
            match byte {
                Byte::Constant(byte) => constant |= u32::from(byte) << (8 * at),
                Byte::Of(source, _) if !sources.contains(&source) => sources.push(source),
                _ => {}
            }
        }
        let Some(&first) = sources.first() else {
            return if bytes == [Byte::Undefined; 4] { self.b.undef(Type::B32) } else { self.b.b32(constant) };
        };
        let is_shifted_by =
            |by: u32| (0..).zip(bytes).all(|(at, byte)| byte == Byte::Undefined || byte == Byte::Of(first, at + by));
        if let Some(by) = (0..4).find(|&by| is_shifted_by(by)) {
            return self.lshr(first, 8 * by);
        }
        let mut gathered = first;
        for step in 1..sources.len().max(2) {
            let next = sources.get(step).copied().unwrap_or(first);
            let selectors = (0..).zip(bytes).fold(0, |selectors, (at, byte): (u32, _)| {
                let selector = match byte {
                    Byte::Constant(_) => PERM_ZERO,
                    Byte::Of(source, index) if source == next => 4 + index,
                    Byte::Of(source, index) if source == first && step == 1 => index,
                    _ => at,
                };
                selectors | selector << (8 * at)
            });
            gathered = machine!(self, V_PERM_B32, next, gathered, selectors);
        }
        self.or(gathered, constant)
    }

    /// The dwords of a value of any size.
    pub fn split(&mut self, value: Value) -> Parts {
        match self.b[value].ty.dwords() {
            1 => one_part(value),
            dwords => {
                let mut parts = Parts::from_elem(value, dwords.into());
                (0..).zip(&mut parts).for_each(|(index, part)| *part = self.b.extract(value, index, Type::B32));
                parts
            }
        }
    }

    /// One value of at most 32 dwords, from its pieces.
    pub fn join(&mut self, pieces: &[Value]) -> Value {
        if let [only] = *pieces { only } else { self.b.collect(pieces) }
    }

    /// The bits of a scalar or vector, packed into dwords as in memory. The bits after the last are unspecified.
    pub fn dwords_from_parts(&mut self, shape: Shape, parts: &[Value]) -> Parts {
        if shape.bits == 32 || shape.is_packed() {
            return Parts::from_slice(parts);
        }
        let mut dwords = Parts::new();
        if shape.bits == 1 {
            for bools in parts.chunks(32) {
                let zero = self.b.b32(0);
                dwords.push((0..).zip(bools).fold(zero, |dword, (at, &bit): (u32, _)| {
                    let bit = self.select(bit, 1_u32 << at, zero);
                    self.or(dword, bit)
                }));
            }
            return dwords;
        }
        for &part in parts {
            dwords.extend(self.split(part));
        }
        if shape.lanes == 1 || shape.bits.is_multiple_of(32) {
            return dwords;
        }
        let mut packed = Parts::from_elem(self.b.b32(0), shape.total_bits().div_ceil(32) as usize);
        for (&dword, (at, bits)) in dwords.iter().zip(fields(shape)) {
            let (index, shift) = (at as usize / 32, at % 32);
            let field = self.extend(dword, bits, false);
            let low = self.shl(field, shift);
            packed[index] = self.or(packed[index], low);
            if shift + bits > 32 {
                packed[index + 1] = self.lshr(field, 32 - shift);
            }
        }
        packed
    }

    /// The inverse of [`Lowering::dwords_from_parts`].
    pub fn parts_from_dwords(&mut self, shape: Shape, dwords: &[Value]) -> Parts {
        if shape.bits == 1 {
            let bit = |lane: u32| {
                let bit = self.and(dwords[lane as usize / 32], 1_u32 << (lane % 32));
                self.compare(Predicate::Ne, bit, 0)
            };
            return (0..shape.lanes).map(bit).collect();
        }
        let dwords: Parts = if shape.lanes == 1 || shape.is_packed() || shape.bits.is_multiple_of(32) {
            Parts::from_slice(&dwords[..shape.total_bits().div_ceil(32) as usize])
        } else {
            fields(shape).map(|(at, bits)| self.bit_field(dwords, at, bits)).collect()
        };
        if shape.part_type() == Type::B64 {
            dwords.chunks(2).map(|pair| self.b.collect(pair)).collect()
        } else {
            dwords
        }
    }

    /// A dword whose low `bits` are those of `dwords` from bit `at` on.
    pub fn bit_field(&mut self, dwords: &[Value], at: u32, bits: u32) -> Value {
        let (index, shift) = (at as usize / 32, at % 32);
        if shift + bits <= 32 {
            self.lshr(dwords[index], shift)
        } else {
            machine!(self, V_ALIGNBIT_B32, dwords[index + 1], dwords[index], shift)
        }
    }

    /// A scalar or vector operand of at most 32 dwords as one value, packed as in memory.
    pub fn whole(&mut self, value: ir::Value) -> Value {
        let (shape, parts) = (self.shape_of(value), self.parts(value));
        if shape.bits > 1 && shape.parts == 1 {
            return parts[0];
        }
        let dwords = self.dwords_from_parts(shape, &parts);
        self.join(&dwords)
    }

    /// The inverse of [`Lowering::whole`].
    pub fn parts_from_whole(&mut self, shape: Shape, whole: Value) -> Parts {
        if shape.parts == 1 && shape.part_type() == self.b[whole].ty {
            return one_part(whole);
        }
        let dwords = self.split(whole);
        if shape.bits == 32 && dwords.len() == shape.parts as usize {
            return dwords;
        }
        self.parts_from_dwords(shape, &dwords)
    }

    /// Gives an instruction the value of which `whole` is the [`Lowering::whole`].
    pub fn define_whole(&mut self, inst: ir::Inst, whole: Value) {
        let parts = self.parts_from_whole(self.shape(self.body[inst].ty), whole);
        self.define(inst, &parts);
    }
}

/// The position and width, in a vector's bits, of each dword of each of its elements.
fn fields(shape: Shape) -> impl Iterator<Item = (u32, u32)> {
    (0..shape.lanes).flat_map(move |lane| {
        (0..shape.bits).step_by(32).map(move |at| (lane * shape.bits + at, (shape.bits - at).min(32)))
    })
}
