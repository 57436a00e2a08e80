//! Extracting, inserting and shuffling elements. A variable index numbers registers, or becomes selects.

use wavelift_ir::{self as ir, Op};
use wavelift_isa::Op::V_BFI_B32;
use wavelift_lir::{Predicate, Type, Value};

use crate::emit::machine;
use crate::lowering::{Lowering, Parts};
use crate::parts::Byte;
use crate::shape::Shape;

impl Lowering<'_> {
    fn element_index(&mut self, index: ir::Value) -> Value {
        let index = self.int(index);
        self.dword_of(&index, false)
    }

    /// The element at a constant index, which is in range.
    fn element(&mut self, vector: ir::Value, lane: u32) -> Parts {
        let shape = self.shape_of(vector);
        let stride = shape.element().parts;
        let mut parts = self.some_parts(vector, (lane / shape.per_dword * stride) as usize, stride as usize);
        if shape.is_packed() {
            parts[0] = self.packed_lane(shape, &parts, lane % shape.per_dword);
        }
        parts
    }

    pub fn extract_element(&mut self, vector: ir::Value, index: ir::Value) -> Parts {
        let shape = self.shape_of(vector);
        if let Some(lane) = self.module.int_value(index) {
            return self.element(vector, lane.min(u64::from(shape.lanes) - 1) as u32);
        }
        let (parts, index) = (self.parts(vector), self.element_index(index));
        if shape.is_packed() {
            let offset = self.mul(index, shape.bits / 8);
            return Parts::from_slice(&[self.read_at_offset(&parts, offset)]);
        }
        if let Some((dwords, first, width)) = self.indexable(shape, &parts, index) {
            let element = self.b.pick(&dwords, first, width);
            return self.regrouped(shape, &element);
        }
        let stride = shape.element().parts as usize;
        let column = |first: usize| {
            let choices: Parts = parts[first..].iter().step_by(stride).copied().collect();
            self.b.choose(&choices, index, 0)
        };
        (0..stride).map(column).collect()
    }

    pub fn insert_element(&mut self, inst: ir::Inst, vector: ir::Value, element: ir::Value, index: ir::Value) {
        let (shape, mut element) = (self.shape_of(vector), self.parts(element));
        if let Some(lane) = self.module.int_value(index) {
            let lane = lane.min(u64::from(shape.lanes) - 1) as u32;
            let start = (lane / shape.per_dword) as usize * element.len();
            if shape.is_packed() {
                let (mut dword, bytes) = (self.some_parts(vector, start, 1), shape.bits / 8);
                let offset = self.b.b32(lane % shape.per_dword * bytes);
                self.write_at_offset(&mut dword, offset, element[0], bytes);
                element = dword;
            }
            return self.define_changed(inst, vector, start, &element);
        }
        let (mut parts, index) = (self.parts(vector), self.element_index(index));
        if shape.is_packed() {
            let offset = self.mul(index, shape.bits / 8);
            self.write_at_offset(&mut parts, offset, element[0], shape.bits / 8);
        } else if let Some((mut dwords, first, _)) = self.indexable(shape, &parts, index) {
            let element: Parts = element.iter().flat_map(|&part| self.split(part)).collect();
            self.b.put(&mut dwords, first, &element);
            parts = self.regrouped(shape, &dwords);
        } else {
            for (lane, old) in (0_u32..).zip(parts.chunks_mut(element.len())) {
                let is_here = self.compare(Predicate::Eq, index, lane);
                for (old, &new) in old.iter_mut().zip(&element) {
                    *old = self.b.select(is_here, new, *old);
                }
            }
        }
        self.define(inst, &parts);
    }

    /// The vector whose elements are those of the two operands that `mask` names.
    pub fn shuffle(&mut self, operands: [ir::Value; 2], mask: &[u32]) -> Parts {
        let source = self.shape_of(operands[0]);
        let (shape, stride) = (source.with_lanes(mask.len() as u32), source.element().parts as usize);
        let operands = [self.parts(operands[0]), self.parts(operands[1])];
        let locate = |index: u32| (&operands[(index / source.lanes) as usize], index % source.lanes);
        let mut parts = Parts::new();
        if source.has_part_for_each_lane() && !shape.is_packed() {
            for &index in mask {
                parts.push(match (index != Op::POISON_LANE).then(|| locate(index)) {
                    None => self.b.undef(shape.part_type()),
                    Some((from, lane)) => from[lane as usize],
                });
            }
            return parts;
        }
        for group in mask.chunks(shape.per_dword as usize) {
            if source.is_packed() && group[0] != Op::POISON_LANE {
                let (from, first) = locate(group[0]);
                let is_run =
                    (0..).zip(group).all(|(step, &index)| index == group[0] + step && first + step < source.lanes);
                if is_run && first.is_multiple_of(source.per_dword) {
                    parts.push(from[(first / source.per_dword) as usize]);
                    continue;
                }
            }
            let mut lanes = Parts::new();
            for &index in group {
                match (index != Op::POISON_LANE).then(|| locate(index)) {
                    None => lanes.extend(std::iter::repeat_n(self.b.undef(shape.part_type()), stride)),
                    Some((from, lane)) if source.is_packed() => lanes.push(self.packed_lane(source, from, lane)),
                    Some((from, lane)) => lanes.extend_from_slice(&from[lane as usize * stride..][..stride]),
                }
            }
            parts.extend_from_slice(&self.pack(shape, lanes));
        }
        parts
    }

    /// The dwords of a vector, the first of them in the element at `index`, and how many an element has, if that is
    /// better indexed than chosen.
    fn indexable(&mut self, shape: Shape, parts: &[Value], index: Value) -> Option<(Parts, Value, usize)> {
        let width = shape.bits.div_ceil(32);
        let index_bits = self.upper_bound(index) << width.ilog2();
        let is_worth = self.b.is_worth_indexing((shape.lanes * width) as usize, width as usize, index_bits);
        (is_worth && shape.bits > 1 && width.is_power_of_two()).then(|| {
            let dwords = parts.iter().flat_map(|&part| self.split(part)).collect();
            (dwords, self.mul(index, width), width as usize)
        })
    }

    /// Parts of the type that `shape` has, from their dwords.
    fn regrouped(&mut self, shape: Shape, dwords: &[Value]) -> Parts {
        dwords.chunks(shape.part_type().dwords().into()).map(|part| self.join(part)).collect()
    }

    /// The number of the dword that has the byte at `offset`, if `width` of so many `dwords` are better indexed than
    /// chosen.
    pub fn dword_index(&mut self, dwords: usize, width: usize, offset: Value) -> Option<Value> {
        let is_variable = self.b.constant(offset).is_none();
        (is_variable && self.b.is_worth_indexing(dwords, width, self.upper_bound(offset) >> 2))
            .then(|| self.lshr(offset, 2))
    }

    /// The one of `dwords` that has the byte at a variable `offset`.
    fn dword_at(&mut self, dwords: &[Value], offset: Value) -> Value {
        match self.dword_index(dwords.len(), 1, offset) {
            Some(index) => self.b.pick(dwords, index, 1)[0],
            None => self.b.choose(dwords, offset, 2),
        }
    }

    /// A value whose low bytes are those of `dwords` from byte `offset` to the end of its dword.
    pub fn read_at_offset(&mut self, dwords: &[Value], offset: Value) -> Value {
        let dword = match self.b.constant(offset) {
            Some(offset) => dwords.get(offset as usize / 4).copied().unwrap_or_else(|| self.b.undef(Type::B32)),
            None => self.dword_at(dwords, offset),
        };
        let shift = self.byte_shift(offset);
        if self.b.constant(shift) == Some(0) { dword } else { self.lshr(dword, shift) }
    }

    fn byte_shift(&mut self, offset: Value) -> Value {
        let byte = self.and(offset, 3);
        self.shl(byte, 3)
    }

    /// Puts the low `bytes` of `value` at byte `offset` of `dwords`, where they must lie within one dword.
    pub fn write_at_offset(&mut self, dwords: &mut [Value], offset: Value, value: Value, bytes: u32) {
        if let Some(offset) = self.b.constant(offset) {
            let (Some(dword), first) = (dwords.get_mut(offset as usize / 4), offset as u32 % 4) else { return };
            *dword = match (bytes, first) {
                (4, _) => value,
                (2, 0 | 2) => {
                    let mut halves = [self.half_of(*dword, 1 - first / 2); 2];
                    halves[first as usize / 2] = value;
                    self.pack_dword(16, &halves)
                }
                _ => {
                    let byte = |at: u32| -> Byte {
                        let is_new = (first..first + bytes).contains(&at);
                        if is_new { self.byte_of(value, at - first) } else { self.byte_of(*dword, at) }
                    };
                    self.gather_bytes([0, 1, 2, 3].map(byte))
                }
            };
            return;
        }
        let mut new = value;
        if bytes < 4 {
            let (shift, mask) = (self.byte_shift(offset), self.b.b32((1 << (8 * bytes)) - 1));
            let old = self.dword_at(dwords, offset);
            new = machine!(self, V_BFI_B32, self.shl(mask, shift), self.shl(value, shift), old);
        }
        if let Some(index) = self.dword_index(dwords.len(), 1, offset) {
            return self.b.put(dwords, index, &[new]);
        }
        let start = self.and(offset, !3);
        let possible = self.upper_bound(start);
        for (at, dword) in (0_u64..).step_by(4).zip(dwords).filter(|(at, _)| at & !possible == 0) {
            let is_here = self.compare(Predicate::Eq, start, at);
            *dword = self.b.select(is_here, new, *dword);
        }
    }
}
