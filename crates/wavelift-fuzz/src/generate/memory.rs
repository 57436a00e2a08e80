//! Addresses, and the statements that access memory.

use super::statements::Expression;
use super::{Features, Generator};
use crate::program::{Address, Detour, INPUT_BYTES, Operation, REGION_BYTES, Region, Scalar, Staging, Transfer, Ty};

fn region_bytes(region: Region) -> u32 {
    if matches!(region, Region::Input | Region::Table) { INPUT_BYTES } else { REGION_BYTES }
}

impl Generator<'_> {
    pub(super) fn writable_region(&mut self) -> Region {
        let mut regions = vec![Region::Output];
        regions.extend((0..self.function.arrays.len()).flat_map(|array| [Region::Private(array); 2]));
        regions.extend(if self.has(Features::LDS) { &[Region::Local; 2][..] } else { &[] });
        self.pick(&regions)
    }

    pub(super) fn address(&mut self, ty: Ty, region: Region) -> Address {
        let size = ty.bits() / 8;
        let natural = size.next_power_of_two();
        let is_misaligned = ty != Ty::I32 && self.chance(15);
        let stride = if is_misaligned { natural >> self.rng.u32(..=natural.ilog2()) } else { natural };
        let positions = (region_bytes(region) - size) / stride + 1;
        let count = if self.chance(25) { 1 } else { 1 << positions.ilog2().saturating_sub(self.rng.u32(..2)) };
        let offset = stride * self.rng.u32(..=positions - count);
        let buffer = if stride == natural { self.buffer(region) } else { None };
        let detour = (self.has(Features::DETOURS) && self.rng.bool()).then(|| self.detour());
        Address { region, alternative: None, offset, stride, count, is_volatile: false, buffer, detour }
    }

    /// An access to one of the work-item's own regions.
    pub(super) fn own_address(&mut self, ty: Ty, region: Region) -> Address {
        let address = self.address(ty, region);
        let is_flat = self.has(Features::FLAT) && address.buffer.is_none() && self.chance(40);
        Address { alternative: is_flat.then(|| self.writable_region()), is_volatile: self.chance(4), ..address }
    }

    pub(super) fn load(&mut self, ty: Ty, is_uniform: bool) -> Expression {
        let address = if is_uniform || self.chance(25) {
            let region = if self.has(Features::LDS) && self.rng.bool() { Region::Table } else { Region::Input };
            self.address(ty, region)
        } else {
            let region = self.writable_region();
            self.own_address(ty, region)
        };
        let has_uniform_index = is_uniform || self.chance(25);
        (Operation::Load(address), vec![self.varying_operand(Ty::I32, has_uniform_index)])
    }

    pub(super) fn store(&mut self) {
        let region = self.writable_region();
        let ty = match region {
            Region::Private(array) if self.chance(85) => self.function.arrays[array],
            _ => self.storable_type(),
        };
        let (address, has_uniform_index, is_uniform) = (self.own_address(ty, region), self.chance(30), self.chance(30));
        let operands = vec![self.varying_operand(Ty::I32, has_uniform_index), self.operand(ty, is_uniform)];
        self.push(None, Operation::Store(address), operands);
    }

    /// Stores to a private array or observes it, and may end the lifetimes of some.
    pub(super) fn use_array(&mut self) {
        let array = self.rng.usize(..self.function.arrays.len());
        let ty = self.function.arrays[array];
        // Few places, so that a load finds what a store left.
        let address = Address { offset: 0, ..self.own_address(ty, Region::Private(array)) };
        let (address, index) =
            (Address { count: address.count.min(2), ..address }, self.varying_operand(Ty::I32, false));
        if self.rng.bool() {
            let value = self.operand(ty, false);
            self.push(None, Operation::Store(address), vec![index, value]);
        } else {
            let loaded = self.temporary(ty, false, Operation::Load(address), vec![index]);
            self.observe(loaded);
        }
        let some = self.rng.u32(..32);
        let ended = self.pick(&[0, 0, some, !(1 << array), u32::MAX]);
        if ended != 0 {
            self.push(None, Operation::EndArrays(ended), Vec::new());
        }
    }

    /// Loads and stores side by side, in any order, which the compiler may merge. Other stores come between them.
    pub(super) fn neighbours(&mut self) {
        let (ty, region) = (self.storable_type(), self.writable_region());
        let (is_uniform, store_percent) = (self.chance(25), self.pick(&[0, 0, 50, 100]));
        let mut first = match store_percent {
            0 if self.rng.bool() => self.address(ty, Region::Input),
            _ => self.own_address(ty, region),
        };
        let stores_constants = self.chance(25);
        first.count = first.count.min(2);
        let (index, size) = (self.varying_operand(Ty::I32, is_uniform), ty.bits() / 8);
        let last_offset = region_bytes(first.region) - size - (first.count - 1) * first.stride;
        let step = size.next_multiple_of(first.stride) as usize;
        let mut offsets: Vec<u32> = (first.offset..=last_offset).step_by(step).take(self.rng.usize(2..10)).collect();
        offsets.extend(self.rng.choice(offsets.clone()).filter(|_| self.rng.bool()));
        self.rng.shuffle(&mut offsets);
        for address in offsets.into_iter().map(|offset| Address { offset, ..first }) {
            if self.chance(store_percent) {
                let value = if stores_constants { self.constant(ty) } else { self.operand(ty, false) };
                self.push(None, Operation::Store(address), vec![index.clone(), value]);
            } else {
                let loaded = self.temporary(ty, false, Operation::Load(address), vec![index.clone()]);
                self.observe(loaded);
            }
            if self.chance(10) {
                self.store();
            }
        }
    }

    pub(super) fn restricted_copy(&mut self) {
        self.observe_on_two_dwords(Operation::RestrictedCopy);
    }

    pub(super) fn staging(&mut self) {
        let staging = Staging { depth: self.rng.u32(..4), is_async: self.chance(75), marks: self.pick(&[1, 1, 2, 12]) };
        self.observe_on_two_dwords(Operation::Staging(staging));
    }

    fn observe_on_two_dwords(&mut self, operation: Operation) {
        let operands = [self.rng.bool(), self.rng.bool()].map(|is_uniform| self.varying_operand(Ty::I32, is_uniform));
        let result = self.temporary(Ty::I32, false, operation, operands.into());
        self.observe(result);
    }

    pub(super) fn storable_type(&mut self) -> Ty {
        Some(self.any_type()).filter(|ty| ty.is_storable()).unwrap_or(Ty::I32)
    }

    /// A `memcpy`, `memmove` or `memset` of any length and alignment. Only a move's two sides may overlap.
    pub(super) fn transfer(&mut self) {
        let (name, bytes) = (self.pick(&["memcpy", "memmove", "memmove", "memset"]), self.rng.u32(1..=REGION_BYTES));
        let [to, from] = [false, name == "memcpy"].map(|is_input| {
            let (ty, region) = (Ty { scalar: Scalar::Int(8), lanes: bytes }, self.writable_region());
            let address = if is_input { self.address(ty, Region::Input) } else { self.own_address(ty, region) };
            let stride = address.stride.min(self.pick(&[1, 1, 2, 4, 16]));
            let last_offset = region_bytes(address.region) - bytes - (address.count - 1) * stride;
            Address { stride, offset: stride * self.rng.u32(..=last_offset / stride), buffer: None, ..address }
        });
        let operands = [(); 3].map(|()| {
            let is_uniform = self.chance(30);
            self.varying_operand(Ty::I32, is_uniform)
        });
        let transfer = Transfer { name, to, from, bytes, has_variable_length: self.chance(40) };
        self.push(None, Operation::Transfer(transfer), operands.into());
    }

    fn detour(&mut self) -> Detour {
        // Around the ends of the offset fields, which have from 8 to 24 bits.
        let size = if self.rng.bool() { self.rng.i32(1..8) } else { (1 << self.rng.u32(4..24)) - self.rng.i32(0..2) };
        let is_negative = self.rng.bool();
        Detour {
            bias: if is_negative { -size } else { size },
            is_opaque: self.rng.bool(),
            flags: self.pick(if is_negative { &["", "nsw"] } else { &["", "nsw", "nuw", "nuw nsw"] }),
            extension: self.pick(if is_negative { &[None, Some("sext")] } else { &[None, Some("sext"), Some("zext")] }),
            is_constant_first: self.chance(30),
        }
    }
}
