//! Buffer resources, and the special accesses: scalar buffer loads, transposing loads, loads straight to LDS, tables
//! of relative pointers, and the atomics that are intrinsics.

use wavelift_ir::{self as ir, address_space};
use wavelift_isa::{self as isa, Op as Isa};
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::{Access, AccessFlags, Space, WaitFor};
use wavelift_target::Features;

use super::Place;
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// The bit of an intrinsic's cache policy argument that makes the access volatile.
const VOLATILE: u64 = 1 << 31;

/// What a buffer instruction needs besides the offset in a [`Place`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub resource: Value,
    /// The number of the record, in a structured buffer.
    pub index: Option<Value>,
    /// An offset that is the same in all lanes.
    pub scalar_offset: Value,
}

/// `is_indexed` is for the `struct` intrinsics, which have an index after the resource.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BufferIntrinsic {
    MakeResource,
    Load {
        is_indexed: bool,
        is_atomic: bool,
    },
    Store {
        is_indexed: bool,
    },
    /// The instruction for 32 bits; its row names the one for 64.
    Atomic {
        is_indexed: bool,
        op: Isa,
    },
    LoadToLds {
        is_indexed: bool,
        is_async: bool,
    },
    ScalarLoad,
    PointerLoadToLds {
        is_async: bool,
    },
    Transposing(Isa),
    RelativeLoad,
    /// An atomic through a pointer: its instructions for single and for double precision.
    FloatAtomic([Isa; 2]),
}

impl BufferIntrinsic {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use BufferIntrinsic::*;
        use ir::Intrinsic::*;
        let is_indexed = intrinsic.is(ir::Properties::INDEXED);
        let atomic = |op| Atomic { is_indexed, op };
        Some(match intrinsic.base() {
            LOAD_RELATIVE => RelativeLoad,
            AMDGCN_MAKE_BUFFER_RSRC => MakeResource,
            AMDGCN_S_BUFFER_LOAD => ScalarLoad,
            AMDGCN_GLOBAL_LOAD_LDS | AMDGCN_LOAD_TO_LDS => PointerLoadToLds { is_async: false },
            AMDGCN_GLOBAL_LOAD_ASYNC_LDS | AMDGCN_LOAD_ASYNC_TO_LDS => PointerLoadToLds { is_async: true },
            AMDGCN_DS_READ_TR4_B64 => Transposing(Isa::DS_READ_B64_TR_B4),
            AMDGCN_DS_READ_TR6_B96 => Transposing(Isa::DS_READ_B96_TR_B6),
            AMDGCN_DS_READ_TR8_B64 => Transposing(Isa::DS_READ_B64_TR_B8),
            AMDGCN_DS_READ_TR16_B64 => Transposing(Isa::DS_READ_B64_TR_B16),
            AMDGCN_DS_LOAD_TR4_B64 => Transposing(Isa::DS_LOAD_TR4_B64),
            AMDGCN_DS_LOAD_TR6_B96 => Transposing(Isa::DS_LOAD_TR6_B96),
            AMDGCN_DS_LOAD_TR8_B64 => Transposing(Isa::DS_LOAD_TR8_B64),
            AMDGCN_DS_LOAD_TR16_B128 => Transposing(Isa::DS_LOAD_TR16_B128),
            AMDGCN_GLOBAL_LOAD_TR4_B64 => Transposing(Isa::GLOBAL_LOAD_TR4_B64),
            AMDGCN_GLOBAL_LOAD_TR6_B96 => Transposing(Isa::GLOBAL_LOAD_TR6_B96),
            AMDGCN_GLOBAL_LOAD_TR_B64 => Transposing(Isa::GLOBAL_LOAD_TR_B64),
            AMDGCN_GLOBAL_LOAD_TR_B128 => Transposing(Isa::GLOBAL_LOAD_TR_B128),
            AMDGCN_FLAT_ATOMIC_FMIN_NUM => FloatAtomic([Isa::FLAT_ATOMIC_FMIN, Isa::FLAT_ATOMIC_MIN_F64]),
            AMDGCN_FLAT_ATOMIC_FMAX_NUM => FloatAtomic([Isa::FLAT_ATOMIC_FMAX, Isa::FLAT_ATOMIC_MAX_F64]),
            AMDGCN_GLOBAL_ATOMIC_FMIN_NUM => FloatAtomic([Isa::GLOBAL_ATOMIC_FMIN, Isa::GLOBAL_ATOMIC_MIN_F64]),
            AMDGCN_GLOBAL_ATOMIC_FMAX_NUM => FloatAtomic([Isa::GLOBAL_ATOMIC_FMAX, Isa::GLOBAL_ATOMIC_MAX_F64]),
            AMDGCN_RAW_BUFFER_LOAD => Load { is_indexed, is_atomic: false },
            AMDGCN_RAW_ATOMIC_BUFFER_LOAD => Load { is_indexed, is_atomic: true },
            AMDGCN_RAW_BUFFER_STORE => Store { is_indexed },
            AMDGCN_RAW_BUFFER_LOAD_LDS => LoadToLds { is_indexed, is_async: false },
            AMDGCN_RAW_BUFFER_LOAD_ASYNC_LDS => LoadToLds { is_indexed, is_async: true },
            AMDGCN_RAW_BUFFER_ATOMIC_ADD => atomic(Isa::BUFFER_ATOMIC_ADD),
            AMDGCN_RAW_BUFFER_ATOMIC_AND => atomic(Isa::BUFFER_ATOMIC_AND),
            AMDGCN_RAW_BUFFER_ATOMIC_CMPSWAP => atomic(Isa::BUFFER_ATOMIC_CMPSWAP),
            AMDGCN_RAW_BUFFER_ATOMIC_COND_SUB_U32 => atomic(Isa::BUFFER_ATOMIC_COND_SUB_U32),
            AMDGCN_RAW_BUFFER_ATOMIC_DEC => atomic(Isa::BUFFER_ATOMIC_DEC),
            AMDGCN_RAW_BUFFER_ATOMIC_FADD => atomic(Isa::BUFFER_ATOMIC_ADD_F32),
            AMDGCN_RAW_BUFFER_ATOMIC_FMAX => atomic(Isa::BUFFER_ATOMIC_FMAX),
            AMDGCN_RAW_BUFFER_ATOMIC_FMIN => atomic(Isa::BUFFER_ATOMIC_FMIN),
            AMDGCN_RAW_BUFFER_ATOMIC_INC => atomic(Isa::BUFFER_ATOMIC_INC),
            AMDGCN_RAW_BUFFER_ATOMIC_OR => atomic(Isa::BUFFER_ATOMIC_OR),
            AMDGCN_RAW_BUFFER_ATOMIC_SMAX => atomic(Isa::BUFFER_ATOMIC_SMAX),
            AMDGCN_RAW_BUFFER_ATOMIC_SMIN => atomic(Isa::BUFFER_ATOMIC_SMIN),
            AMDGCN_RAW_BUFFER_ATOMIC_SUB => atomic(Isa::BUFFER_ATOMIC_SUB),
            AMDGCN_RAW_BUFFER_ATOMIC_SUB_CLAMP_U32 => atomic(Isa::BUFFER_ATOMIC_CSUB),
            AMDGCN_RAW_BUFFER_ATOMIC_SWAP => atomic(Isa::BUFFER_ATOMIC_SWAP),
            AMDGCN_RAW_BUFFER_ATOMIC_UMAX => atomic(Isa::BUFFER_ATOMIC_UMAX),
            AMDGCN_RAW_BUFFER_ATOMIC_UMIN => atomic(Isa::BUFFER_ATOMIC_UMIN),
            AMDGCN_RAW_BUFFER_ATOMIC_XOR => atomic(Isa::BUFFER_ATOMIC_XOR),
            _ => return None,
        })
    }
}

fn load_of(bytes: u32, is_signed: bool) -> Option<Isa> {
    Some(match (bytes, is_signed) {
        (1, false) => Isa::BUFFER_LOAD_UBYTE,
        (1, true) => Isa::BUFFER_LOAD_SBYTE,
        (2, false) => Isa::BUFFER_LOAD_USHORT,
        (2, true) => Isa::BUFFER_LOAD_SSHORT,
        (4, _) => Isa::BUFFER_LOAD_DWORD,
        (8, _) => Isa::BUFFER_LOAD_DWORDX2,
        (12, _) => Isa::BUFFER_LOAD_DWORDX3,
        (16, _) => Isa::BUFFER_LOAD_DWORDX4,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub fn lower_buffer(&mut self, inst: ir::Inst, intrinsic: BufferIntrinsic, args: &[ir::Value]) -> Result<Parts> {
        use BufferIntrinsic::*;
        let ty = self.body[inst].ty;
        if self.module.types.is_aggregate(ty) {
            return unsupported!("a buffer load that returns an aggregate, such as its status, is not supported");
        }
        match intrinsic {
            MakeResource => self.make_resource(ty, args),
            Load { is_indexed, is_atomic } => {
                let (mut place, wait_after) = self.buffer_place(inst, args[0], &args[1..], is_indexed, false);
                if is_atomic {
                    place.access.flags |= AccessFlags::ORDERED;
                }
                self.choose_extension(inst, &mut place);
                let parts = self.load_value(ty, place);
                self.wait(wait_after);
                Ok(parts)
            }
            Store { is_indexed } => {
                let parts = self.parts(args[0]);
                let (place, wait_after) = self.buffer_place(inst, args[1], &args[2..], is_indexed, true);
                self.store_value(self.type_of(args[0]), &parts, place);
                self.wait(wait_after);
                Ok(Parts::new())
            }
            Atomic { is_indexed, op } => self.lower_buffer_atomic(inst, op, is_indexed, args),
            LoadToLds { is_indexed, is_async } => {
                let (place, _) = self.buffer_place(inst, args[0], &args[3..], is_indexed, false);
                self.load_to_lds(inst, place, [args[1], args[2], args[args.len() - 2]], is_async)
            }
            PointerLoadToLds { is_async } => {
                let mut place = Place { cache: self.cache_bits(args[4]), ..self.place(args[0], ir::Align::ONE)? };
                place.access.flags.set(AccessFlags::ORDERED, self.immediate(args[4]) & VOLATILE != 0);
                self.load_to_lds(inst, place, [args[1], args[2], args[3]], is_async)
            }
            // A vector load gives the same result, also if the offset differs between lanes.
            ScalarLoad => {
                let buffer = Buffer { resource: self.whole(args[0]), index: None, scalar_offset: self.b.b32(0) };
                let place = Place::new(self.scalar(args[1]), Access::GLOBAL, 2);
                let cache = self.cache_bits(args[2]);
                Ok(self.load_value(ty, Place { buffer: Some(buffer), cache, ..place }))
            }
            RelativeLoad => self.load_relative(args[0], args[1]),
            FloatAtomic(ops) => self.lower_float_atomic(inst, ops, args[0], args[1]),
            Transposing(op) => {
                self.require(op)?;
                let (info, shape) = (self.isa.info(op), self.shape(ty));
                let dwords = info.dst[0].dwords(self.b.context.subtarget.wave);
                let mut place = self.place(args[0], ir::Align::ONE)?;
                place.access = self.with_promises(place.access, inst);
                if shape.total_bits() != 32 * u32::from(dwords) {
                    return unsupported!("{} returns {dwords} dwords in this wave size", op.name());
                }
                let load = Op::Addressed(op, place.memory(info.bytes.into()));
                let whole = self.b.emit(load, Type::of_dwords(dwords), &[place.address]);
                Ok(self.parts_from_whole(shape, whole))
            }
        }
    }

    /// `table` plus the signed dword that lies `offset` bytes into it.
    fn load_relative(&mut self, table: ir::Value, offset: ir::Value) -> Result<Parts> {
        let (table, offset) = (self.place(table, ir::Align::ONE)?, self.int(offset));
        let offset = self.resize(&offset, 64, true).value();
        let entry = Place { address: self.add(table.address, offset), align_log2: 2, ..table };
        let distance = self.load_value(ir::Type::I32, entry)[0];
        let distance = self.b.widen(distance, true);
        Ok(Parts::from_slice(&[self.add(table.address, distance)]))
    }

    /// The instruction itself, with no ordering and whatever memory it reaches.
    fn lower_float_atomic(
        &mut self,
        inst: ir::Inst,
        ops: [Isa; 2],
        pointer: ir::Value,
        data: ir::Value,
    ) -> Result<Parts> {
        let (ty, mut place) = (self.body[inst].ty, self.place(pointer, ir::Align::ONE)?);
        let space = if ops[0].info().class == isa::Class::Global { Space::Global } else { Space::Flat };
        let is_in_reach = place.access.space == space || place.access.space == Space::Global && space == Space::Flat;
        let op = match ty {
            _ if self.type_of(data) != ty || self.shape_of(pointer).total_bits() != 64 || !is_in_reach => None,
            ir::Type::FLOAT => Some(ops[0]),
            ir::Type::DOUBLE => Some(ops[1]),
            _ => None,
        };
        let Some(op) = op else {
            return unsupported!("this atomic takes a float or a double, and a pointer into its own address space");
        };
        self.require(op)?;
        let (data, returns) = (self.scalar(data), self.uses(inst).count != 0);
        place.access = Access { space, flags: AccessFlags::ORDERED, ..place.access };
        let atomic = Op::Addressed(op, place.memory(self.b[data].ty.bits() / 8));
        let result = if returns { self.b[data].ty } else { Type::VOID };
        let old = self.b.emit(atomic, result, &[place.address, data]);
        Ok(if returns { Parts::from_slice(&[old]) } else { self.undefined(ty) })
    }

    /// A resource is a 48-bit base, a 16-bit stride, the number of records, and flags.
    fn make_resource(&mut self, ty: ir::Type, args: &[ir::Value]) -> Result<Parts> {
        let space = self.module.types.address_space(ty);
        let is_fat = space == Some(address_space::BUFFER_FAT_POINTER);
        if self.shape_of(args[0]).total_bits() != 64 || !is_fat && space != Some(address_space::BUFFER_RESOURCE) {
            return unsupported!("a buffer resource is made of a 64-bit pointer, and is in address space 7 or 8");
        }
        let [base, stride, records, flags] = [0, 1, 2, 3].map(|at| self.scalar(args[at]));
        let [low, high] = self.b.halves(base);
        let [second, third, fourth] = match self.has(Features::WIDE_BUFFER_RESOURCE) {
            true => self.wide_resource(high, stride, records, flags),
            false => [self.b.pack16(high, stride), self.low_dword(records), flags],
        };
        let dwords = [self.b.b32(0), low, second, third, fourth];
        Ok(Parts::from_slice(&dwords[usize::from(!is_fat)..]))
    }

    /// The last three dwords of a resource with 57 bits of base, 45 of records, 14 of stride at bit 108, and 4 of flags.
    fn wide_resource(&mut self, high_base: Value, stride: Value, records: Value, flags: Value) -> [Value; 3] {
        let (base, stride, records) =
            (self.and(high_base, (1 << 25) - 1), self.and(stride, 0xffff), self.and(records, (1i64 << 45) - 1));
        let (low_records, rest) = (self.low_dword(records), self.lshr(records, 7));
        let [middle_records, high_records] = self.b.halves(rest);
        let [low_records, stride, flags] =
            [(low_records, 25), (stride, 12), (flags, 28)].map(|(field, at)| self.shl(field, at));
        let last = self.or(high_records, stride);
        [self.or(base, low_records), middle_records, self.or(last, flags)]
    }

    /// The bits of an intrinsic's cache policy that the processor's instructions have.
    pub(super) fn cache_bits(&self, policy: ir::Value) -> u8 {
        self.immediate(policy) as u8 & self.b.context.subtarget.architecture().caches.valid_bits
    }

    /// The place that `rest` names: perhaps an index, then the two offsets, and last the cache policy. With it comes
    /// the wait that must follow the access.
    fn buffer_place(
        &mut self,
        inst: ir::Inst,
        resource: ir::Value,
        rest: &[ir::Value],
        is_indexed: bool,
        is_store: bool,
    ) -> (Place, WaitFor) {
        let (offsets, policy) = (&rest[usize::from(is_indexed)..], rest[rest.len() - 1]);
        let index = is_indexed.then(|| self.scalar(rest[0]));
        let buffer = Buffer { resource: self.whole(resource), index, scalar_offset: self.scalar(offsets[1]) };
        let (object, is_volatile) = (self.object_of(resource), self.immediate(policy) & VOLATILE != 0);
        let mut access = self.with_promises(Access { object, ..Access::GLOBAL }, inst);
        access.flags.set(AccessFlags::ORDERED, is_volatile);
        let place = Place {
            buffer: Some(buffer),
            cache: self.cache_bits(policy),
            ..Place::new(self.scalar(offsets[0]), access, 0)
        };
        if !is_volatile {
            return (place, WaitFor::empty());
        }
        let (cache, wait_after) = self.policy(inst, Space::Global, is_store, true);
        (Place { cache: place.cache | cache, ..place }, wait_after)
    }

    fn lower_buffer_atomic(&mut self, inst: ir::Inst, op: Isa, is_indexed: bool, args: &[ir::Value]) -> Result<Parts> {
        use Isa::*;
        let ty = self.body[inst].ty;
        let (shape, element) = (self.shape(ty), self.module.types.scalar(ty));
        let sized = match (op, element, shape.total_bits()) {
            (BUFFER_ATOMIC_ADD_F32, ir::Type::HALF, 32) => Some(BUFFER_ATOMIC_PK_ADD_F16),
            (BUFFER_ATOMIC_ADD_F32, ir::Type::BFLOAT, 32) => Some(BUFFER_ATOMIC_PK_ADD_BF16),
            _ if shape.lanes != 1 && op != BUFFER_ATOMIC_SWAP => None,
            (_, _, 64) => op.wide_twin(),
            (_, _, bits) => (bits == 32).then_some(op),
        };
        let Some(op) = sized else {
            return unsupported!("there is no such buffer atomic on {}", self.module.display_type(ty));
        };
        let (data, rest) = args.split_at(args.len() - 4 - usize::from(is_indexed));
        let data: Parts = data.iter().map(|&value| self.whole(value)).collect();
        let (place, wait_after) = self.buffer_place(inst, rest[0], &rest[1..], is_indexed, true);
        let old = self.buffer_atomic(op, place, &data, self.uses(inst).count != 0)?;
        self.wait(wait_after);
        Ok(match old {
            Some(old) => self.parts_from_whole(shape, old),
            None => self.undefined(ty),
        })
    }

    /// A buffer atomic on one data operand, or on the new and the expected value. Gives the old value if it `returns`.
    pub fn buffer_atomic(&mut self, op: Isa, place: Place, data: &[Value], returns: bool) -> Result<Option<Value>> {
        self.require(op)?;
        if returns && !self.isa.info(op).dst[0].exists() {
            return self.refuse_for_target(&format!("has no {} that returns a value", op.name()));
        }
        let both = self.join(data);
        let ty = if returns { self.b[both].ty } else { Type::VOID };
        // The lowest bit asks for the old value, and follows from the result.
        let result = self.buffer_instruction(op, ty, Place { cache: place.cache & !1, ..place }, both);
        Ok(returns.then(|| self.b.extract(result, 0, self.b[data[0]].ty)))
    }

    pub(super) fn load_from_buffer(&mut self, place: Place, bytes: u32) -> Value {
        let is_signed = place.access.flags.contains(AccessFlags::SIGNED);
        let op = load_of(bytes, is_signed).expect("accesses are split into sizes that exist");
        let value = self.buffer_instruction(op, Type::of_dwords(bytes.div_ceil(4) as u8), place, Value::NONE);
        if bytes < 4 && !is_signed {
            self.b.assume_zeros(value, u64::MAX << (8 * bytes));
        }
        value
    }

    pub(super) fn store_to_buffer(&mut self, place: Place, data: Value, bytes: u32) {
        let (op, data) = match bytes {
            1 => (Isa::BUFFER_STORE_BYTE, self.b.low_bits(data, 8)),
            2 => (Isa::BUFFER_STORE_SHORT, self.b.low_bits(data, 16)),
            4 => (Isa::BUFFER_STORE_DWORD, data),
            8 => (Isa::BUFFER_STORE_DWORDX2, data),
            12 => (Isa::BUFFER_STORE_DWORDX3, data),
            _ => (Isa::BUFFER_STORE_DWORDX4, data),
        };
        self.buffer_instruction(op, Type::VOID, place, data);
    }

    fn buffer_instruction(&mut self, op: Isa, ty: Type, place: Place, data: Value) -> Value {
        // The range check sees the sum of the two offsets without wrapping, so the rest must not be negative.
        let (rest, constant) = self.b.split_offset(place.address);
        let field = constant & i64::from(*self.isa.offset_range(op).end());
        let (address, field) = match constant > 0 && field != 0 && self.is_exact_sum(place.address, rest) {
            true => (self.add(rest, constant - field), field as i32),
            false => (place.address, 0),
        };
        let (operands, mods) = self.buffer_operands(Place { address, ..place }, data, field);
        // Cache bits are how a producer asks for a coherent access.
        let is_plain_load =
            data == Value::NONE && place.cache == 0 && !place.access.flags.contains(AccessFlags::ORDERED);
        let op = self.b.memory_operation(op, mods, place.access);
        self.b.emit_with(op, ty, &operands, if is_plain_load { Flags::NO_EFFECTS } else { Flags::empty() })
    }

    /// Whether `sum` is `rest` plus a positive constant, without wrapping.
    fn is_exact_sum(&self, sum: Value, rest: Value) -> bool {
        self.significant_bits(rest) < 32
            || self.b.operands(sum).first() == Some(&rest)
                && (self.b[sum].is(Op::Or) || self.b[sum].flags.contains(Flags::NUW))
    }

    fn buffer_operands(&mut self, place: Place, data: Value, field: i32) -> (Parts, isa::Modifiers) {
        let buffer = place.buffer.expect("the place is in a buffer");
        let offset = (self.b.constant(place.address) != Some(0)).then_some(place.address);
        let mut mods = isa::Modifiers { imm: field, cache: place.cache, ..isa::Modifiers::default() };
        mods.flags.set(isa::Flags::IDXEN, buffer.index.is_some());
        mods.flags.set(isa::Flags::OFFEN, offset.is_some());
        let address: Parts = buffer.index.into_iter().chain(offset).collect();
        let address = if address.is_empty() { Value::NONE } else { self.join(&address) };
        (Parts::from_slice(&[address, data, buffer.resource, buffer.scalar_offset]), mods)
    }

    /// Each lane's data goes to the LDS address in M0, plus `offset`, plus the lane's share. `offset` also moves the
    /// source.
    fn load_to_lds(
        &mut self,
        inst: ir::Inst,
        place: Place,
        [target, size, offset]: [ir::Value; 3],
        is_async: bool,
    ) -> Result<Parts> {
        let (bytes, offset) = (self.immediate(size) as u32, self.immediate(offset) as i32);
        let op = match (place.buffer, place.access.space, bytes) {
            _ if !self.has(Features::VMEM_TO_LDS_LOAD_INSTS) => None,
            (Some(_), ..) => load_of(bytes, false).filter(|&op| self.isa.info(op).is(isa::Traits::LDS)),
            (None, Space::Global, 1) => self.first_of([Isa::GLOBAL_LOAD_LDS_UBYTE, Isa::GLOBAL_LOAD_UBYTE]),
            (None, Space::Global, 2) => self.first_of([Isa::GLOBAL_LOAD_LDS_USHORT, Isa::GLOBAL_LOAD_USHORT]),
            (None, Space::Global, 4) => self.first_of([Isa::GLOBAL_LOAD_LDS_DWORD, Isa::GLOBAL_LOAD_DWORD]),
            (None, Space::Global, 12) => self.first_of([Isa::GLOBAL_LOAD_LDS_DWORDX3]),
            (None, Space::Global, 16) => self.first_of([Isa::GLOBAL_LOAD_LDS_DWORDX4]),
            _ => None,
        };
        let Some(op) = op else {
            let processor = self.b.context.subtarget.processor.name;
            return unsupported!("{processor} cannot load {bytes} bytes from this address space straight to LDS");
        };
        let field = if self.isa.offset_range(op).contains(&offset) { offset } else { 0 };
        let written = Access { object: self.object_of(target), ..Access::to(Space::Local) };
        let mut written = self.with_promises(written, inst);
        written.flags |= place.access.flags & AccessFlags::ORDERED;
        written.flags.set(AccessFlags::ASYNC, is_async);
        let target = self.scalar(target);
        let (target, address) = (self.add(target, offset - field), self.add(place.address, offset - field));
        let (mut operands, mut mods) = match place.buffer {
            Some(_) => self.buffer_operands(Place { address, ..place }, Value::NONE, field),
            None => (
                Parts::from_slice(&[address, Value::NONE, Value::NONE]),
                isa::Modifiers { imm: field, cache: place.cache, ..isa::Modifiers::default() },
            ),
        };
        mods.flags.set(isa::Flags::LDS, !self.isa.info(op).is(isa::Traits::LDS_DMA));
        operands.push(self.b.emit(Op::FirstLane, Type::B32, &[target]));
        let load = self.b.memory_operation(op, mods, written);
        self.b.emit(load, Type::VOID, &operands);
        Ok(Parts::new())
    }

    fn first_of<const N: usize>(&self, ops: [Isa; N]) -> Option<Isa> {
        ops.into_iter().find(|&op| self.isa.has(op))
    }
}
