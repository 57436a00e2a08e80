//! Loads and stores of any type, split into the accesses that the processor has.

mod address;
mod asynchronous;
mod buffer;
mod lifetimes;
mod promote;
mod share;
mod transfer;

pub(crate) use asynchronous::Asynchronous;
pub(crate) use buffer::{Buffer, BufferIntrinsic};
pub(crate) use transfer::Transfer;

use wavelift_ir::{self as ir, address_space};
use wavelift_lir::{Flags, Memory, Op, Type, Value};
use wavelift_mir::{Access, AccessFlags, Space, WaitFor};
use wavelift_target::Features;

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// An address and how to access it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// The address, or the offset in `buffer`.
    pub address: Value,
    pub buffer: Option<Buffer>,
    pub access: Access,
    /// The address is a multiple of two to this power.
    pub align_log2: u8,
    /// The cache policy bits.
    pub cache: u8,
}

impl Place {
    pub fn new(address: Value, access: Access, align_log2: u8) -> Self {
        Self { address, buffer: None, access, align_log2, cache: 0 }
    }

    /// The description of one access of `bytes` here.
    pub fn memory(self, bytes: u32) -> Memory {
        Memory { access: self.access, bytes: bytes as u8, align_log2: self.align_log2, cache: self.cache }
    }
}

impl Lowering<'_> {
    /// The place that a pointer operand names.
    pub fn place(&mut self, pointer: ir::Value, align: ir::Align) -> Result<Place> {
        let space = self.module.types.address_space(self.type_of(pointer)).unwrap_or(address_space::FLAT);
        let parts = self.parts(pointer);
        let mut place = self.place_at(&parts, space, align)?;
        place.access.object = self.object_of(pointer);
        Ok(place)
    }

    /// A `load` that is not atomic.
    pub fn lower_load(&mut self, inst: ir::Inst, pointer: ir::Value, align: ir::Align) -> Result {
        let instruction = &self.body[inst];
        if self.preloaded_load(inst)? {
            return Ok(());
        }
        let (mut place, wait_after) = self.plain_place(inst, pointer, align, false)?;
        let is_marked = self.module.metadata.attachment(instruction.attachments, ir::MdKind::InvariantLoad).is_some();
        if is_marked && !self.may_be_shared(place.access) || self.analysis.is_invariant(place.access.object) {
            place.access = place.access.without_aliases();
            place.access.flags |= AccessFlags::INVARIANT;
        }
        if place.access.flags.contains(AccessFlags::ORDERED) {
            place.access.flags -= AccessFlags::INVARIANT;
        }
        self.choose_extension(inst, &mut place);
        let first_new = self.b.next_value();
        let parts = self.load_value(instruction.ty, place);
        self.wait(wait_after);
        // An earlier load that stands for this one also serves where this one does not run.
        if parts.first().is_some_and(|&part| part >= first_new) {
            self.assume_range(inst, &parts);
        }
        self.define(inst, &parts);
        Ok(())
    }

    /// Makes a load of a byte or two extend the sign if a user will.
    fn choose_extension(&self, inst: ir::Inst, place: &mut Place) {
        let shape = self.shape(self.body[inst].ty);
        let is_narrow = shape.lanes == 1 && matches!(shape.bits, 8 | 16);
        if is_narrow && self.uses(inst).signed != 0 && self.access_size(*place, shape.bits / 8) == shape.bits / 8 {
            place.access.flags |= AccessFlags::SIGNED;
        }
    }

    /// A `store` that is not atomic.
    pub fn lower_store(&mut self, inst: ir::Inst, pointer: ir::Value, value: ir::Value, align: ir::Align) -> Result {
        let parts = self.parts(value);
        let (place, wait_after) = self.plain_place(inst, pointer, align, true)?;
        self.store_value(self.type_of(value), &parts, place);
        self.wait(wait_after);
        Ok(())
    }

    /// The place of a load or store with its cache policy, after any wait that must precede it, and the wait after it.
    fn plain_place(
        &mut self,
        inst: ir::Inst,
        pointer: ir::Value,
        align: ir::Align,
        is_store: bool,
    ) -> Result<(Place, WaitFor)> {
        let mut place = self.place(pointer, align)?;
        let is_volatile = self.body[inst].flags.contains(ir::Flags::VOLATILE);
        if !is_volatile && self.body[inst].attachments == ir::Attachments::NONE {
            return Ok((place, WaitFor::empty()));
        }
        let (cache, wait_after) = self.plain_policy(inst, place.access.space, is_store);
        (place.access, place.cache) = (self.with_promises(place.access, inst), cache);
        place.access.flags.set(AccessFlags::ORDERED, is_volatile);
        Ok((place, wait_after))
    }

    pub fn wait(&mut self, kinds: WaitFor) {
        if !kinds.is_empty() {
            self.b.emit(Op::Wait(kinds), Type::VOID, &[]);
        }
    }

    /// Tells the builder of the high bits that the `!range` of a load leaves zero. Without `!noundef` they may be set,
    /// which only makes poison.
    fn assume_range(&mut self, inst: ir::Inst, parts: &[Value]) {
        let metadata = &self.module.metadata;
        if let Some(range) = metadata.attachment(self.body[inst].attachments, ir::MdKind::Range)
            && metadata.attachment(self.body[inst].attachments, ir::MdKind::NoUndef).is_some()
            && let (&[low, high], &[value]) = (metadata.operands(range), parts)
            && let (Some(low), Some(high)) = (self.module.metadata_int(low), self.module.metadata_int(high))
            && let Op::Load(memory) = self.b[value].op
            && low < high
            && self.shape(self.body[inst].ty).bits == 8 * u32::from(memory.bytes)
            && !memory.access.flags.contains(AccessFlags::SIGNED)
        {
            self.b.assume_zeros(value, !(u64::MAX >> ((high - 1) | 1).leading_zeros()));
        }
    }

    /// The place at the parts of a pointer into `space`.
    pub fn place_at(&mut self, pointer: &[Value], space: u32, align: ir::Align) -> Result<Place> {
        let mut place = Place::new(pointer[0], Access::default(), align.log2());
        place.access.space = match space {
            address_space::FLAT => Space::Flat,
            address_space::LOCAL => Space::Local,
            address_space::PRIVATE => Space::Private,
            address_space::REGION => return unsupported!("the global data share (address space 2) is not supported"),
            address_space::BUFFER_RESOURCE | address_space::BUFFER_STRIDED_POINTER => {
                return unsupported!("memory cannot be accessed through a pointer into address space {space}");
            }
            _ => Space::Global,
        };
        match space {
            // The layout of LDS aligns variables better than they ask for.
            address_space::LOCAL => {
                place.align_log2 =
                    place.align_log2.max((self.b.possible_bits(place.address) | 16).trailing_zeros() as u8);
            }
            address_space::CONSTANT => place.access.flags |= AccessFlags::INVARIANT,
            address_space::CONSTANT_32BIT => {
                place.access.flags |= AccessFlags::INVARIANT;
                place.address = self.cast_address(place.address, space, address_space::CONSTANT, true)?;
            }
            address_space::BUFFER_FAT_POINTER => {
                place.buffer =
                    Some(Buffer { resource: self.b.collect(&pointer[1..]), index: None, scalar_offset: self.b.b32(0) });
            }
            _ => {}
        }
        Ok(place)
    }

    /// The place `bytes` further on in the same object.
    pub fn advance(&mut self, place: Place, bytes: u64) -> Place {
        if bytes == 0 {
            return place;
        }
        let address = self.binary(Op::Add, place.address, bytes, Flags::NUW | Flags::IN_BOUNDS);
        Place { address, align_log2: place.align_log2.min(bytes.trailing_zeros() as u8), ..place }
    }

    /// Loads a value of any type.
    pub fn load_value(&mut self, ty: ir::Type, place: Place) -> Parts {
        let shape = self.shape(ty);
        if shape.lanes == 0 {
            let mut parts = Parts::new();
            for (leaf, offset) in self.leaves(ty) {
                let place = self.advance(place, offset);
                parts.extend(self.load_value(leaf, place));
            }
            return parts;
        }
        let bytes = shape.total_bits().div_ceil(8);
        if self.access_size(place, bytes) == bytes {
            let whole = self.load_once(place, bytes);
            return self.parts_from_whole(shape, whole);
        }
        let dwords = self.load_bytes(place, bytes);
        self.parts_from_dwords(shape, &dwords)
    }

    /// Stores a value of any type.
    pub fn store_value(&mut self, ty: ir::Type, mut parts: &[Value], place: Place) {
        let shape = self.shape(ty);
        if shape.lanes == 0 {
            for (leaf, offset) in self.leaves(ty) {
                let (member, rest) = parts.split_at(self.shape(leaf).parts as usize);
                let place = self.advance(place, offset);
                self.store_value(leaf, member, place);
                parts = rest;
            }
            return;
        }
        let bits = shape.total_bits();
        let mut dwords = self.dwords_from_parts(shape, parts);
        // LLVM's loads count on zeros in the rest of the last byte.
        if let Some(last) = dwords.last_mut().filter(|_| !bits.is_multiple_of(8)) {
            *last = self.extend(*last, bits % 32, false);
        }
        self.store_bytes(place, &dwords, bits.div_ceil(8));
    }

    /// Loads `bytes` into dwords. The rest of the last dword is zero.
    pub fn load_bytes(&mut self, start: Place, bytes: u32) -> Parts {
        let mut dwords = Parts::new();
        let mut done = 0;
        while done < bytes {
            let place = self.advance(start, done.into());
            let size = self.piece_size(place, done, bytes);
            let piece = self.load_once(place, size);
            match dwords.last_mut() {
                Some(last) if done % 4 != 0 => {
                    let piece = self.shl(piece, done % 4 * 8);
                    *last = self.or(*last, piece);
                }
                _ => dwords.extend(self.split(piece)),
            }
            done += size;
        }
        dwords
    }

    /// Stores the first `bytes` of `dwords`.
    pub fn store_bytes(&mut self, start: Place, dwords: &[Value], bytes: u32) {
        let mut done = 0;
        while done < bytes {
            let place = self.advance(start, done.into());
            let size = self.piece_size(place, done, bytes);
            let rest = &dwords[done as usize / 4..];
            let piece = if size < 4 { self.lshr(rest[0], done % 4 * 8) } else { self.join(&rest[..size as usize / 4]) };
            self.store_once(place, piece, size);
            done += size;
        }
    }

    /// The size of the next piece of a value of `bytes`, at `place`. One that starts within a dword of the value stays
    /// within it, however well the address is aligned there.
    fn piece_size(&self, place: Place, done: u32, bytes: u32) -> u32 {
        let room = if done.is_multiple_of(4) { u32::MAX } else { 4 - done % 4 };
        self.access_size(place, room.min(bytes - done))
    }

    /// The most of `bytes` that one instruction should access at `place`.
    pub fn access_size(&self, place: Place, bytes: u32) -> u32 {
        let align = 1 << place.align_log2.min(4);
        let limit = match place.access.space {
            Space::Private if self.is_promoted(place.access.object) => self.variable_access_limit(place),
            // A wide LDS access at dword alignment is slower than a two-address access of the halves.
            Space::Local if align >= 4 => align,
            Space::Local | Space::Flat if self.b.context.subtarget.needs_aligned_lds() => {
                if self.has(Features::UNALIGNED_ACCESS_MODE) { align.max(4) } else { align }
            }
            // Behind a buffer resource, scratch interleaves the lanes dword by dword.
            Space::Private if !self.has(Features::ARCHITECTED_FLAT_SCRATCH) => align.min(4),
            _ if self.has(Features::UNALIGNED_ACCESS_MODE) => 16,
            // Without that mode, memory needs a dword's alignment, and LDS that of the whole access.
            Space::Global | Space::Private if align >= 4 => 16,
            _ => align,
        };
        match bytes.min(limit) {
            3 => 2,
            size @ 0..3 => size,
            size => size & !3,
        }
    }

    fn load_once(&mut self, place: Place, bytes: u32) -> Value {
        match place.buffer {
            Some(_) => self.load_from_buffer(place, bytes),
            None if self.is_promoted(place.access.object) => self.read_variable(place, bytes),
            None => {
                self.load_within_dwords(place, bytes).unwrap_or_else(|| self.b.load(place.memory(bytes), place.address))
            }
        }
    }

    /// Up to a dword of the kernel arguments or the dispatch packet, out of the aligned dwords that scalar loads fetch.
    fn load_within_dwords(&mut self, place: Place, bytes: u32) -> Option<Value> {
        if bytes > 4 || place.align_log2 >= 2 || !place.access.flags.contains(AccessFlags::INVARIANT) {
            return None;
        }
        let (base, offset) = self.b.base_and_offset(place.address);
        if !matches!(self.b[base].op, Op::Input(_)) || self.b.known_zeros(base) & 3 != 3 {
            return None;
        }
        let (skipped, is_signed) = (offset as u32 % 4, place.access.flags.contains(AccessFlags::SIGNED));
        let mut aligned = Place { address: self.add(base, offset as u64 & !3), align_log2: 2, ..place };
        aligned.access.flags -= AccessFlags::SIGNED;
        let dwords = self.load_bytes(aligned, (skipped + bytes).next_multiple_of(4));
        let field = self.bit_field(&dwords, 8 * skipped, 8 * bytes);
        Some(self.b.extend_low(field, 8 * bytes, is_signed))
    }

    fn store_once(&mut self, place: Place, data: Value, bytes: u32) {
        match place.buffer {
            Some(_) => self.store_to_buffer(place, data, bytes),
            None if self.is_promoted(place.access.object) => self.write_variable(place, data, bytes),
            None => self.b.store(place.memory(bytes), place.address, data),
        }
    }
}
