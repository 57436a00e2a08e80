//! Selects loads, stores and atomics, and their addressing modes.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Class, Flags as IsaFlags, Modifiers, Op as IsaOp, Reg, Traits};
use wavelift_lir::pair_stride;
use wavelift_lir::{Flags, Memory, Op, Type, Value};
use wavelift_mir::context::SCRATCH_RESOURCE;
use wavelift_mir::virt::{Opcode, Operand};
use wavelift_mir::{AccessFlags, Space};
use wavelift_target::Features;

use super::Selector;
use super::fuse::HalfLoad;
use super::operand::Source;

/// By kind of instruction (flat, global, DS, scratch, buffer): an unsigned and a signed byte, an unsigned and a signed
/// short, and one to four dwords.
#[rustfmt::skip]
const LOADS: [[IsaOp; 8]; 5] = {
    use IsaOp::*;
    [
        [FLAT_LOAD_UBYTE, FLAT_LOAD_SBYTE, FLAT_LOAD_USHORT, FLAT_LOAD_SSHORT,
         FLAT_LOAD_DWORD, FLAT_LOAD_DWORDX2, FLAT_LOAD_DWORDX3, FLAT_LOAD_DWORDX4],
        [GLOBAL_LOAD_UBYTE, GLOBAL_LOAD_SBYTE, GLOBAL_LOAD_USHORT, GLOBAL_LOAD_SSHORT,
         GLOBAL_LOAD_DWORD, GLOBAL_LOAD_DWORDX2, GLOBAL_LOAD_DWORDX3, GLOBAL_LOAD_DWORDX4],
        [DS_READ_U8, DS_READ_I8, DS_READ_U16, DS_READ_I16, DS_READ_B32, DS_READ_B64, DS_READ_B96, DS_READ_B128],
        [SCRATCH_LOAD_UBYTE, SCRATCH_LOAD_SBYTE, SCRATCH_LOAD_USHORT, SCRATCH_LOAD_SSHORT,
         SCRATCH_LOAD_DWORD, SCRATCH_LOAD_DWORDX2, SCRATCH_LOAD_DWORDX3, SCRATCH_LOAD_DWORDX4],
        [BUFFER_LOAD_UBYTE, BUFFER_LOAD_SBYTE, BUFFER_LOAD_USHORT, BUFFER_LOAD_SSHORT,
         BUFFER_LOAD_DWORD, BUFFER_LOAD_DWORDX2, BUFFER_LOAD_DWORDX3, BUFFER_LOAD_DWORDX4],
    ]
};

/// The same for stores, where the byte and the short come from the low or the high half of a register.
#[rustfmt::skip]
const STORES: [[IsaOp; 8]; 5] = {
    use IsaOp::*;
    [
        [FLAT_STORE_BYTE, FLAT_STORE_BYTE_D16_HI, FLAT_STORE_SHORT, FLAT_STORE_SHORT_D16_HI,
         FLAT_STORE_DWORD, FLAT_STORE_DWORDX2, FLAT_STORE_DWORDX3, FLAT_STORE_DWORDX4],
        [GLOBAL_STORE_BYTE, GLOBAL_STORE_BYTE_D16_HI, GLOBAL_STORE_SHORT, GLOBAL_STORE_SHORT_D16_HI,
         GLOBAL_STORE_DWORD, GLOBAL_STORE_DWORDX2, GLOBAL_STORE_DWORDX3, GLOBAL_STORE_DWORDX4],
        [DS_WRITE_B8, DS_WRITE_B8_D16_HI, DS_WRITE_B16, DS_WRITE_B16_D16_HI,
         DS_WRITE_B32, DS_WRITE_B64, DS_WRITE_B96, DS_WRITE_B128],
        [SCRATCH_STORE_BYTE, SCRATCH_STORE_BYTE_D16_HI, SCRATCH_STORE_SHORT, SCRATCH_STORE_SHORT_D16_HI,
         SCRATCH_STORE_DWORD, SCRATCH_STORE_DWORDX2, SCRATCH_STORE_DWORDX3, SCRATCH_STORE_DWORDX4],
        [BUFFER_STORE_BYTE, BUFFER_STORE_BYTE_D16_HI, BUFFER_STORE_SHORT, BUFFER_STORE_SHORT_D16_HI,
         BUFFER_STORE_DWORD, BUFFER_STORE_DWORDX2, BUFFER_STORE_DWORDX3, BUFFER_STORE_DWORDX4],
    ]
};

/// The parts of a vector memory instruction's address.
struct Address {
    vector: Operand,
    scalar: Operand,
    offset: i32,
}

impl Selector<'_> {
    fn operation(&self, table: &[[IsaOp; 8]; 5], memory: Memory, is_variant: bool) -> IsaOp {
        let row = match memory.access.space {
            Space::Flat => 0,
            Space::Global => 1,
            Space::Local => 2,
            Space::Private if self.isa.subtarget().has(Features::ARCHITECTED_FLAT_SCRATCH) => 3,
            Space::Private => 4,
        };
        let bytes = usize::from(memory.bytes);
        table[row][if bytes < 4 { 2 * (bytes - 1) + usize::from(is_variant) } else { 3 + bytes / 4 }]
    }

    pub(super) fn load(&mut self, value: Value, memory: Memory) {
        if self.is_scalar(value) {
            return self.scalar_load(value, memory);
        }
        let op = self.operation(&LOADS, memory, memory.access.flags.contains(AccessFlags::SIGNED));
        self.vector_access(value, op, memory, &[]);
    }

    /// Loads 16 bits of LDS into half of a register.
    pub(super) fn load_half(&mut self, value: Value, memory: Memory, half: HalfLoad) {
        let op = if half.is_high { IsaOp::DS_READ_U16_D16_HI } else { IsaOp::DS_READ_U16_D16 };
        let split = self.split_offset(op, self.lir.operands(value)[0]);
        let Address { vector, offset, .. } = self.vector_address(split);
        let uses = [vector, Operand::None, Operand::None, Operand::None, self.kept_half(half.other)];
        let inst = self.push(Opcode::Machine(op), &[half.def], &uses);
        (inst.mods.imm, inst.access) = (offset, memory.access);
    }

    pub(super) fn store(&mut self, value: Value, memory: Memory) {
        let data = self.lir.operands(value)[1];
        let whole = self.lir.high_half_of(data).filter(|_| memory.bytes < 4);
        let was_read_whole = self.demands[data.index()].is_read_whole;
        self.vector_access(value, self.operation(&STORES, memory, whole.is_some()), memory, &[whole.unwrap_or(data)]);
        // The data may also be a part of the address.
        if memory.bytes <= 2 && self.uses.is_single(data) && whole.is_none() {
            self.demands[data.index()].is_read_whole = was_read_whole;
        }
    }

    pub(super) fn addressed(&mut self, value: Value, op: IsaOp, memory: Memory) {
        let info = self.isa.info(op);
        let operands = &self.lir.operands(value)[1..];
        let data_slots = if info.class == Class::Ds { &info.src[1..3] } else { &info.src[1..2] };
        let (data, extra) =
            operands.split_at(data_slots.iter().filter(|slot| slot.exists()).count().min(operands.len()));
        self.set_m0(extra);
        self.vector_access(value, op, memory, data);
    }

    fn vector_access(&mut self, value: Value, op: IsaOp, memory: Memory, data: &[Value]) {
        let class = self.isa.info(op).class;
        let pointer = self.lir.operands(value)[0];
        let mut flags = IsaFlags::empty();
        let Address { vector, scalar, offset } = match class {
            // The offset of a load into LDS would move both addresses.
            _ if op.info().is(Traits::LDS_DMA) => self.vector_address((pointer, 0)),
            Class::Global => self.global_address(op, pointer, &mut flags),
            Class::Scratch | Class::Buffer => self.private_address(op, pointer),
            Class::Ds => {
                let split = self.split_offset(op, pointer);
                self.vector_address(split)
            }
            _ if self.isa.subtarget().has(Features::FLAT_SEGMENT_OFFSET_BUG) => self.vector_address((pointer, 0)),
            // The aperture is decided before the offset is added, so both must point into the same object.
            _ if self.lir[pointer].flags.contains(Flags::IN_BOUNDS) => {
                let split = self.split_offset(op, pointer);
                self.vector_address(split)
            }
            _ => self.vector_address((pointer, 0)),
        };
        let mut mods = Modifiers { imm: offset, cache: memory.cache, flags, ..Modifiers::default() };
        let mut uses = SmallVec::<[Operand; 4]>::from_slice(&[vector]);
        uses.extend(data.iter().map(|&data| self.value_in(data, Bank::Vector)));
        if class != Class::Ds {
            uses.resize(2, Operand::None);
        }
        match class {
            Class::Global | Class::Scratch => uses.push(scalar),
            Class::Buffer => {
                mods.flags.set(IsaFlags::OFFEN, vector != Operand::None);
                uses.push(Operand::Physical(SCRATCH_RESOURCE, 4));
                uses.push(if scalar == Operand::None { Operand::Inline(128) } else { scalar });
            }
            _ => {}
        }
        self.push_access(value, op, &uses, mods, memory);
    }

    fn push_access(&mut self, value: Value, op: IsaOp, uses: &[Operand], mods: Modifiers, memory: Memory) {
        let def = (self.lir[value].ty != Type::VOID).then(|| self.def(value));
        let inst = self.push(Opcode::Machine(op), def.as_slice(), uses);
        (inst.mods, inst.access) = (mods, memory.access);
    }

    /// [`wavelift_lir::Function::base_and_offset`], if `op` can encode the offset.
    fn split_offset(&self, op: IsaOp, pointer: Value) -> (Value, i32) {
        let (base, offset) = self.lir.base_and_offset(pointer);
        let offset = i32::try_from(offset).ok().filter(|offset| self.isa.offset_range(op).contains(offset));
        offset.map_or((pointer, 0), |offset| (base, offset))
    }

    fn vector_address(&mut self, (base, offset): (Value, i32)) -> Address {
        let vector = match base {
            Value::NONE => self.in_bank(Source::Const(0), Bank::Vector, 1),
            _ => self.value_in(base, Bank::Vector),
        };
        Address { vector, scalar: Operand::None, offset }
    }

    /// A scalar base and an offset of 32 bits that add up to `address`.
    fn scalar_base(&self, address: Value) -> Option<(Value, Value)> {
        let (Op::Add, &[left, right]) = (self.lir[address].op, self.lir.operands(address)) else { return None };
        let is_split =
            |&(base, offset): &(Value, Value)| self.is_scalar(base) && self.lir.possible_bits(offset) >> 32 == 0;
        [(left, right), (right, left)].into_iter().find(is_split)
    }

    /// The same where the offset is signed. It may count elements of `bytes`, which is then added to `flags`.
    fn signed_scalar_base(&self, address: Value, bytes: Option<u8>, flags: &mut IsaFlags) -> Option<(Value, Value)> {
        let (Op::Add, &[left, right]) = (self.lir[address].op, self.lir.operands(address)) else { return None };
        let fits = |offset: Value| self.lir.possible_bits(offset) >> 31 == 0 || self.lir.sign_bits(offset) > 32;
        let (base, offset) = [(left, right), (right, left)].into_iter().find(|&(base, _)| self.is_scalar(base))?;
        if let (Op::Shl, Some((index, amount @ ..8))) = (self.lir[offset].op, self.lir.with_constant(offset))
            && bytes == Some(1 << amount)
            && fits(index)
        {
            flags.insert(IsaFlags::SCALE_OFFSET);
            return Some((base, index));
        }
        fits(offset).then_some((base, offset))
    }

    fn global_address(&mut self, op: IsaOp, pointer: Value, flags: &mut IsaFlags) -> Address {
        let (info, subtarget) = (self.isa.info(op), self.isa.subtarget());
        // The offset of an asynchronous transfer would move its address in LDS too.
        let (base, offset) = if info.is(Traits::ASYNC) { (pointer, 0) } else { self.split_offset(op, pointer) };
        let split = match subtarget.has(Features::SIGNED_GVS_OFFSET) {
            true => self.signed_scalar_base(base, subtarget.has(Features::SCALE_OFFSET).then_some(info.bytes), flags),
            false => self.scalar_base(base),
        };
        let (base, vector) = match split {
            Some((base, index)) => (base, self.dword(index, 0)),
            None if self.is_scalar(base) => (base, Source::Const(0)),
            None => return self.vector_address((base, offset)),
        };
        Address { vector: self.in_bank(vector, Bank::Vector, 1), scalar: self.value_in(base, Bank::Scalar), offset }
    }

    fn private_address(&mut self, op: IsaOp, pointer: Value) -> Address {
        let is_signed = self.isa.subtarget().architecture().scratch.has_signed_parts;
        let is_unsigned_sum = |sum: Value, part: Value| {
            is_signed || self.lir.is_non_negative(part) || self.lir[sum].flags.contains(Flags::NUW)
        };
        let slot_of = |value: Value| match self.lir[value].op {
            Op::SlotAddress(slot) => Some(slot),
            _ => None,
        };
        let (base, offset) = self.lir.base_and_offset(pointer);
        if let (Some(slot), Ok(offset @ 0..)) = (slot_of(base), i32::try_from(offset)) {
            return Address { vector: Operand::None, scalar: Operand::Slot(slot), offset };
        }
        let is_in_bounds = |sum: Value| self.lir[sum].flags.contains(Flags::IN_BOUNDS);
        let (base, offset) = match self.split_offset(op, pointer) {
            (base, offset @ 0..) if base == Value::NONE || is_in_bounds(pointer) || is_unsigned_sum(pointer, base) => {
                (base, offset)
            }
            _ => (pointer, 0),
        };
        let is_buffer = self.isa.info(op).class == Class::Buffer;
        if let (Op::Add, &[left, right]) = (self.lir[base].op, self.lir.operands(base))
            && let Some((slot, index)) = slot_of(left).map(|slot| (slot, right)).or(slot_of(right).map(|slot| (slot, left)))
            && (is_buffer || !self.is_scalar(index))
            && (is_in_bounds(base) || is_unsigned_sum(base, index))
            // GFX11 swizzles wrongly if adding the two registers carries out of the low two bits.
            && (self.lir.possible_bits(index) & 3 == 0 || self.lir.context.frame.slots[slot].align >= 4 && offset % 4 == 0)
        {
            return Address { vector: self.value_in(index, Bank::Vector), scalar: Operand::Slot(slot), offset };
        }
        if base != Value::NONE && self.is_scalar(base) && !is_buffer {
            return Address { vector: Operand::None, scalar: self.value_in(base, Bank::Scalar), offset };
        }
        self.vector_address((base, offset))
    }

    fn scalar_load(&mut self, value: Value, memory: Memory) {
        use IsaOp::*;
        let is_signed = memory.access.flags.contains(AccessFlags::SIGNED);
        let narrow =
            if memory.bytes == 1 { [S_LOAD_U8, S_LOAD_I8] } else { [S_LOAD_U16, S_LOAD_I16] }[usize::from(is_signed)];
        let bytes = u32::from(memory.bytes);
        match bytes {
            1 | 2 if self.isa.has(narrow) => {
                let def = self.def(value);
                self.scalar_access(value, narrow, def, 0, memory);
            }
            // An aligned dword is on the same page as its first byte.
            1 | 2 => {
                let (whole, def) = (self.mir.new_vreg(Bank::Scalar, 1), self.def(value));
                self.scalar_access(value, S_LOAD_DWORD, whole, 0, memory);
                let field = Source::Const((8 * u64::from(bytes)) << 16);
                self.alu(if is_signed { S_BFE_I32 } else { S_BFE_U32 }, def, &[whole.into(), field]);
            }
            12 if !self.isa.has(S_LOAD_DWORDX3) => {
                let (parts, def) = ([2, 1].map(|dwords| self.mir.new_vreg(Bank::Scalar, dwords)), self.def(value));
                self.scalar_access(value, S_LOAD_DWORDX2, parts[0], 0, memory);
                self.scalar_access(value, S_LOAD_DWORD, parts[1], 8, memory);
                self.push(Opcode::Collect, &[def], &parts);
            }
            _ => {
                let by_size = [S_LOAD_DWORD, S_LOAD_DWORDX2, S_LOAD_DWORDX4, S_LOAD_DWORDX8, S_LOAD_DWORDX16];
                let op = if bytes == 12 { S_LOAD_DWORDX3 } else { by_size[(bytes / 4).ilog2() as usize] };
                let def = self.def(value);
                self.scalar_access(value, op, def, 0, memory);
            }
        }
    }

    /// Loads `def` from `skip` bytes past the address of the load `value`.
    fn scalar_access(&mut self, value: Value, op: IsaOp, def: Operand, skip: i32, memory: Memory) {
        // The hardware drops the low two bits of each part of the address, and a negative sum of offsets is illegal.
        let alignment = i64::from(memory.bytes.min(4));
        let most = i64::from(*self.isa.offset_range(op).end() - skip);
        let (mut base, mut offset) = (self.lir.operands(value)[0], 0);
        while let (inner, more @ 1..) = self.lir.base_and_offset(base)
            && more <= most - offset
            && more % alignment == 0
        {
            (base, offset) = (inner, offset + more);
        }
        let is_aligned = |&(_, index): &(Value, Value)| self.lir.possible_bits(index) & (alignment as u64 - 1) == 0;
        let (base, index) = match self.scalar_base(base).filter(is_aligned) {
            Some((base, index)) => {
                let index = self.dword(index, 0);
                (base, self.in_bank(index, Bank::Scalar, 1))
            }
            None if self.isa.encoding().has_null => (base, Operand::Physical(Reg::NULL, 1)),
            None => (base, Operand::None),
        };
        let uses = [self.value_in(base, Bank::Scalar), index];
        let inst = self.push(Opcode::Machine(op), &[def], &uses);
        (inst.mods.imm, inst.access) = (offset as i32 + skip, memory.access);
    }

    /// `ds_read2` and `ds_write2`, whose two offsets count elements, or 64 elements, in eight bits each.
    pub(super) fn lds_pair(&mut self, value: Value, memory: Memory, distance: u16) {
        use IsaOp::*;
        let operands = self.lir.operands(value);
        let (size, distance) = (i64::from(memory.bytes), i64::from(distance));
        let (base, offset, stride) = [self.lir.base_and_offset(operands[0]), (operands[0], 0)]
            .into_iter()
            .find_map(|(base, offset)| Some((base, offset, pair_stride(size, offset, distance)?)))
            .expect("a pair's distance fits its instruction");
        let first = offset / (size * stride);
        let by_kind = match operands.len() {
            1 => [[DS_READ2_B32, DS_READ2ST64_B32], [DS_READ2_B64, DS_READ2ST64_B64]],
            _ => [[DS_WRITE2_B32, DS_WRITE2ST64_B32], [DS_WRITE2_B64, DS_WRITE2ST64_B64]],
        };
        let op = by_kind[usize::from(size == 8)][usize::from(stride == 64)];
        let mut uses = SmallVec::<[Operand; 3]>::from_slice(&[self.vector_address((base, 0)).vector]);
        uses.extend(operands[1..].iter().map(|&data| self.value_in(data, Bank::Vector)));
        let imm = (first | (first + distance / stride) << 8) as i32;
        self.push_access(value, op, &uses, Modifiers { imm, ..Modifiers::default() }, memory);
    }
}
