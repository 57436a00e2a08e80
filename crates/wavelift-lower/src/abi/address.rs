//! The addresses of globals, and casts between address spaces.

use wavelift_ir::{self as ir, GlobalKind, address_space};
use wavelift_isa::Reg;
use wavelift_lir::{Op, Predicate, Type, Value};
use wavelift_mir::{Access, AccessFlags};
use wavelift_target::Features;

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;
use crate::memory::Place;
use crate::plan::inputs::Inputs;
use crate::plan::{LdsAddress, base_and_offset, is_addressed_directly, is_compiler_list, null_pointer, symbol_of};

// In the high dword of a flat address of globally addressable scratch: where the lane is, and the bits below the tag.
const SCRATCH_LANE_SHIFT: u32 = 20;
const SCRATCH_APERTURE_BITS: u32 = 26;

/// A place in memory that is there from the start of the dispatch and never changes.
pub(super) fn constant_place(address: Value, align_log2: u8) -> Place {
    let flags = AccessFlags::INVARIANT | AccessFlags::DEREFERENCEABLE;
    Place::new(address, Access { flags, ..Access::GLOBAL }, align_log2)
}

/// Whether 64-bit pointers into `space` are flat addresses as they stand.
fn is_flat_compatible(space: u32) -> bool {
    address_space::pointer_bits(space) == 64
}

impl Lowering<'_> {
    pub fn global_address(&mut self, global: ir::Global) -> Result<Value> {
        let data = &self.module[global];
        let name = data.name.escape_debug();
        match data.address_space {
            _ if is_compiler_list(data) || data.function().is_some_and(|function| function.intrinsic.is_some()) => {
                unsupported!("@{name} has no address")
            }
            address_space::LOCAL => self.lds_address(global),
            address_space::CONSTANT_32BIT => {
                let address = self.symbol_address(global);
                Ok(self.low_dword(address))
            }
            space if is_flat_compatible(space) => Ok(self.symbol_address(global)),
            space => unsupported!("@{name} is in address space {space}, where variables are not supported"),
        }
    }

    /// The address of a function, or of a variable in global memory.
    pub(super) fn symbol_address(&mut self, global: ir::Global) -> Value {
        if is_addressed_directly(&self.module[global]) {
            return self.b.emit(Op::SymbolAddress(symbol_of(global)), Type::B64, &[]);
        }
        let entry = self.b.emit(Op::GotAddress(symbol_of(global)), Type::B64, &[]);
        self.b.load(constant_place(entry, 3).memory(8), entry)
    }

    fn lds_address(&mut self, global: ir::Global) -> Result<Value> {
        let (variable, offset) = match self.module[global].kind {
            GlobalKind::Alias(target) => match base_and_offset(self.module, target) {
                Some(place) => place,
                None => return unsupported!("an alias in LDS must be for a place in a variable"),
            },
            _ => (global, 0),
        };
        if let Some(&address) = self.abi.plan.barriers.addresses.get(&variable) {
            let start = self.b.b32(address);
            return Ok(self.add(start, offset));
        }
        let layout = &self.abi.plan.lds;
        let start = match (layout.address(self.global, variable), layout.table) {
            (Some(LdsAddress::Fixed(address)), _) => self.b.b32(address),
            (Some(LdsAddress::Column(column)), Some((table, columns))) => {
                let row = self.read_input(Inputs::LDS_KERNEL_ID);
                let row_start = self.mul(row, 4 * columns);
                let row_start = self.b.widen(row_start, false);
                let table = self.symbol_address(table);
                let row_address = self.add(table, row_start);
                let entry = self.advance(constant_place(row_address, 2), (4 * column).into());
                self.b.load(entry.memory(4), entry.address)
            }
            // No kernel of this module calls the function, and one of another has not set the memory aside.
            _ => {
                let block = self.b.current_block();
                if self.unallocated_in.replace(block) != Some(block) {
                    self.trap();
                }
                self.b.undef(Type::B32)
            }
        };
        Ok(self.add(start, offset))
    }

    /// The high half of the flat addresses of LDS or scratch.
    fn aperture(&mut self, space: u32) -> Value {
        let register = if space == address_space::LOCAL { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
        // Read as one dword, these registers give the low half, which is zero.
        let base = self.b.emit(Op::Special(register), Type::B64, &[]);
        self.b.extract(base, 1, Type::B32)
    }

    /// Whether `space` is scratch, and its flat addresses say whose it is.
    fn is_addressed_globally(&self, space: u32) -> bool {
        space == address_space::PRIVATE && self.has(Features::GLOBALLY_ADDRESSABLE_SCRATCH)
    }

    /// A dword of the flat address of the wave's scratch. A 64-bit scalar operation must not read the high one.
    fn scratch_base(&mut self, dword: u16) -> Value {
        self.b.emit(Op::Special(Reg::FLAT_SCRATCH_BASE_LO.plus(dword)), Type::B32, &[])
    }

    /// The flat address of a place in LDS or in this lane's scratch.
    fn flat_address(&mut self, pointer: Value, space: u32) -> Value {
        if !self.is_addressed_globally(space) {
            let high = self.aperture(space);
            return self.b.collect(&[pointer, high]);
        }
        let (all, zero) = (self.b.b32(u32::MAX), self.b.b32(0));
        let lane = self.machine(wavelift_isa::Op::V_MBCNT_LO_U32_B32, &[all, zero]);
        let lane = self.shl(lane, SCRATCH_LANE_SHIFT);
        let base = [0, 1].map(|dword| self.scratch_base(dword));
        let (base, offset) = (self.b.collect(&base), self.b.collect(&[pointer, lane]));
        self.add(base, offset)
    }

    /// The place in LDS or scratch that a flat address stands for.
    pub fn address_within(&mut self, address: Value, space: u32) -> Value {
        let low = self.low_dword(address);
        if !self.is_addressed_globally(space) {
            return low;
        }
        let base = self.scratch_base(0);
        self.sub(low, base)
    }

    /// Whether a flat address lies in LDS or in scratch, as `space` says.
    pub fn is_in_aperture(&mut self, address: Value, space: u32) -> Value {
        if self.is_addressed_globally(space) {
            let (high, base) = (self.b.extract(address, 1, Type::B32), self.scratch_base(1));
            let difference = self.xor(high, base);
            return self.compare(Predicate::Ult, difference, 1u32 << SCRATCH_APERTURE_BITS);
        }
        let (high, aperture) = (self.b.extract(address, 1, Type::B32), self.aperture(space));
        self.b.compare(Predicate::Eq, high, aperture)
    }

    /// `addrspacecast` of one pointer of at most 64 bits.
    pub fn cast_address(&mut self, pointer: Value, from: u32, to: u32, non_null: bool) -> Result<Value> {
        use address_space::{CONSTANT_32BIT, FLAT, LOCAL, PRIVATE};
        let converted = match (from, to) {
            _ if from == to && to <= CONSTANT_32BIT || is_flat_compatible(from) && is_flat_compatible(to) => {
                return Ok(pointer);
            }
            (CONSTANT_32BIT, _) if is_flat_compatible(to) => {
                let high = self.b.b32(self.abi.own.high_address_bits);
                return Ok(self.b.collect(&[pointer, high]));
            }
            (_, CONSTANT_32BIT) if is_flat_compatible(from) => return Ok(self.low_dword(pointer)),
            (LOCAL | PRIVATE, FLAT) => self.flat_address(pointer, from),
            (FLAT, LOCAL | PRIVATE) => self.address_within(pointer, to),
            // No address is in both spaces, so LangRef makes the result poison.
            _ if from.max(to) <= CONSTANT_32BIT => {
                return Ok(self.b.undef(Type::of_dwords((address_space::pointer_bits(to) / 32) as u8)));
            }
            _ => return unsupported!("a cast from address space {from} to {to} is not supported"),
        };
        if non_null || matches!(self.b[pointer].op, Op::SlotAddress(_)) {
            return Ok(converted);
        }
        let is_null = self.compare(Predicate::Eq, pointer, null_pointer(from));
        Ok(self.select(is_null, null_pointer(to), converted))
    }
}
