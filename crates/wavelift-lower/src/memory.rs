//! Loads and stores of any type, split into the accesses that the processor has.

use wavelift_ir::{self as ir, address_space};
use wavelift_lir::{Flags, Memory, Op, Value};
use wavelift_mir::{Access, AccessFlags, Space};
use wavelift_target::Features;

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// An address and how to access it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// The address, or the offset in `resource`.
    pub address: Value,
    /// The buffer resource of a fat pointer.
    pub resource: Option<Value>,
    pub access: Access,
    /// The address is a multiple of two to this power.
    pub align_log2: u8,
    /// The cache policy bits.
    pub cache: u8,
}

impl Place {
    pub fn new(address: Value, access: Access, align_log2: u8) -> Self {
        Self { address, resource: None, access, align_log2, cache: 0 }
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
        self.place_at(&parts, space, align)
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
            address_space::CONSTANT => place.access.flags |= AccessFlags::INVARIANT,
            address_space::CONSTANT_32BIT => {
                place.access.flags |= AccessFlags::INVARIANT;
                place.address = self.cast_address(place.address, space, address_space::CONSTANT, true)?;
            }
            address_space::BUFFER_FAT_POINTER => place.resource = Some(self.b.collect(&pointer[1..])),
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
            let size = self.access_size(place, bytes - done);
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
            let size = self.access_size(place, bytes - done);
            let rest = &dwords[done as usize / 4..];
            let piece = if size < 4 { self.lshr(rest[0], done % 4 * 8) } else { self.join(&rest[..size as usize / 4]) };
            self.store_once(place, piece, size);
            done += size;
        }
    }

    /// The most of `bytes` that one instruction should access at `place`.
    pub fn access_size(&self, place: Place, bytes: u32) -> u32 {
        let align = 1 << place.align_log2.min(4);
        // HSA runs kernels in unaligned access mode, so alignment only matters in these cases.
        let limit = match place.access.space {
            // A wide LDS access at dword alignment is slower than a two-address access of the halves.
            Space::Local if align >= 4 => align,
            // Behind a buffer resource, scratch interleaves the lanes dword by dword.
            Space::Private if !self.has(Features::ARCHITECTED_FLAT_SCRATCH) => align.min(4),
            _ => 16,
        };
        match bytes.min(limit) {
            3 => 2,
            size @ 0..3 => size,
            size => size & !3,
        }
    }

    fn load_once(&mut self, place: Place, bytes: u32) -> Value {
        self.b.load(place.memory(bytes), place.address)
    }

    fn store_once(&mut self, place: Place, data: Value, bytes: u32) {
        self.b.store(place.memory(bytes), place.address, data);
    }
}
