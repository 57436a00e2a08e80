//! Stack objects that calls need, dynamic allocas, the addresses of a frame, and variable argument lists.
//!
//! The arguments after a variadic function's named ones lie in the caller's frame, each at the next multiple of four
//! bytes, and their flat address is passed as one more argument. A `va_list` is the address of the next one.

use wavelift_ir::{self as ir, Attributes, address_space};
use wavelift_isa::Op::{V_FFBL_B32, V_READLANE_B32};
use wavelift_lir::{Edge, Op, Predicate, Type, Value};
use wavelift_mir::context::{RETURN_ADDRESS, SlotData, SlotKind};
use wavelift_mir::{Access, Space};

use crate::emit::machine;
use crate::error::{Result, unsupported};
use crate::lowering::Lowering;
use crate::memory::Place;
use crate::plan::null_pointer;

/// The alignment of the stack pointer.
pub(super) const STACK_ALIGN: u32 = 16;
const VARIADIC_ALIGN: u64 = 4;

pub(super) fn private_place(address: Value, align: u32) -> Place {
    Place::new(address, Access { space: Space::Private, ..Access::default() }, align.trailing_zeros() as u8)
}

/// What a call keeps in its caller's frame. No call needs another's, so each kind has one slot.
#[derive(Clone, Copy)]
pub(super) enum CallArea {
    UnnamedArguments,
    Result,
}

impl<'m> Lowering<'m> {
    pub(super) fn call_area(&mut self, area: CallArea, size: u32, align: u32) -> Place {
        let slots = &mut self.b.context_mut().frame.slots;
        let empty = SlotData { kind: SlotKind::Variable, size: 1, align, offset: 0 };
        let slot = *self.variables.call_areas[area as usize].get_or_insert_with(|| slots.push(empty));
        (slots[slot].size, slots[slot].align) = (slots[slot].size.max(size), slots[slot].align.max(align));
        private_place(self.b.emit(Op::SlotAddress(slot), Type::B32, &[]), align)
    }

    pub(super) fn new_slot(&mut self, kind: SlotKind, size: u32, align: u32, offset: u32) -> Place {
        let slot = self.b.context_mut().frame.slots.push(SlotData { kind, size, align, offset });
        private_place(self.b.emit(Op::SlotAddress(slot), Type::B32, &[]), align)
    }

    pub fn lower_dynamic_alloca(&mut self, inst: ir::Inst) -> Result {
        let ir::Op::Alloca { allocated, count, align } = self.body[inst].op else {
            return unsupported!("this is not an alloca");
        };
        let (Ok(element_size), ir::Type::PTR_PRIVATE) =
            (u32::try_from(self.module.types.size(allocated)), self.body[inst].ty)
        else {
            return unsupported!("an alloca must be in address space 5 and smaller than 4 GiB");
        };
        let (shape, parts) = (self.shape_of(count), self.parts(count));
        let low = self.dwords_from_parts(shape, &parts)[0];
        let count = self.extend(low, shape.bits.min(32), false);
        // Lanes share the stack pointer, so each gets as much as the one that needs most.
        let count = self.wave_maximum(count);
        let size = self.mul(count, element_size);
        let stack = self.b.emit(Op::ReadStackPointer, Type::B32, &[]);
        let start = if align.bytes() > STACK_ALIGN.into() { self.round_up(stack, align.bytes()) } else { stack };
        let size = self.round_up(size, STACK_ALIGN.into());
        let end = self.add(start, size);
        self.b.emit(Op::WriteStackPointer, Type::VOID, &[end]);
        self.define(inst, &[start]);
        Ok(())
    }

    fn round_up(&mut self, value: Value, align: u64) -> Value {
        let beyond = self.add(value, align - 1);
        self.and(beyond, align.wrapping_neg())
    }

    /// The greatest unsigned value among the active lanes: that of the first, raised until no lane has more.
    fn wave_maximum(&mut self, value: Value) -> Value {
        if self.b.constant(value).is_some() {
            return value;
        }
        let first = self.b.emit(Op::FirstLane, Type::B32, &[value]);
        let [test, raise, done] = [(); 3].map(|()| self.b.new_block());
        self.b.jump(test, &[first]);
        self.b.switch_to(test);
        let maximum = self.b.add_param(test, Type::B32);
        let is_greater = self.b.compare(Predicate::Ugt, value, maximum);
        let greater_lanes = self.b.emit(Op::Ballot, self.mask_type(), &[is_greater]);
        let has_greater = self.compare(Predicate::Ne, greater_lanes, 0);
        self.b.branch(has_greater, Edge::from(raise), done);

        self.b.switch_to(raise);
        let halves = self.split(greater_lanes);
        // The search of a half without a set bit gives all ones.
        let mut lane = machine!(self, V_FFBL_B32, halves[0]);
        if let Some(&high) = halves.get(1) {
            let in_high = machine!(self, V_FFBL_B32, high);
            let in_high = self.or(in_high, 32);
            lane = self.umin(lane, in_high);
        }
        let greater = machine!(self, V_READLANE_B32, value, lane);
        self.b.jump(test, &[greater]);
        self.b.switch_to(done);
        maximum
    }

    pub(super) fn save_stack(&mut self) -> Value {
        match self.b.context.frame.has_dynamic_allocas {
            true => self.b.emit(Op::ReadStackPointer, Type::B32, &[]),
            false => self.b.b32(0),
        }
    }

    pub(super) fn restore_stack(&mut self, saved: Value) {
        if self.b.context.frame.has_dynamic_allocas {
            // Lanes that saved at different times keep all that any of them still uses.
            let saved = self.low_dword(saved);
            let highest = self.wave_maximum(saved);
            self.b.emit(Op::WriteStackPointer, Type::VOID, &[highest]);
        }
    }

    /// As in LLVM, it is null in a kernel and for the frames of callers, which nothing links together.
    pub(super) fn return_address(&mut self, ty: ir::Type, depth: u64) -> Result<Value> {
        if self.shape(ty).total_bits() != 64 {
            return unsupported!("a return address must have 64 bits");
        }
        Ok(if self.b.context.is_kernel || depth > 0 { self.b.b64(0) } else { self.b.input(RETURN_ADDRESS, Type::B64) })
    }

    /// A frame starts at the stack pointer that its function is entered with. That of a caller is not known.
    pub(super) fn frame_address(&mut self, ty: ir::Type, depth: u64) -> Result<Value> {
        let space = self.module.types.address_space(ty).filter(|_| self.shape(ty).lanes == 1);
        let Some(space @ (address_space::FLAT | address_space::PRIVATE)) = space else {
            return unsupported!("the address of a frame must be a pointer into address space 0 or 5");
        };
        if depth > 0 {
            return Ok(self.b.int(self.shape(ty).part_type(), null_pointer(space)));
        }
        let start = match self.b.context.is_kernel {
            true => self.b.b32(0),
            false => self.new_slot(SlotKind::Argument, 4, STACK_ALIGN, 0).address,
        };
        self.cast_address(start, address_space::PRIVATE, space, true)
    }

    /// Stores the unnamed arguments of a call in the frame, and gives its flat address.
    pub(super) fn pack_variadic(
        &mut self,
        args: &[ir::Value],
        passing: impl Fn(usize) -> &'m Attributes,
    ) -> Result<Value> {
        let types = &self.module.types;
        let stored_type = |this: &Self, index: usize| passing(index).byval.unwrap_or(this.type_of(args[index]));
        let padded_size = |ty| types.size(ty).checked_next_multiple_of(VARIADIC_ALIGN).unwrap_or(u64::MAX);
        let size = (0..args.len()).map(|index| padded_size(stored_type(self, index))).fold(0, u64::saturating_add);
        let Ok(size) = u32::try_from(size) else { return unsupported!("the arguments take 4 GiB or more") };
        let area = self.call_area(CallArea::UnnamedArguments, size, VARIADIC_ALIGN as u32);
        let mut offset = 0;
        for (index, &argument) in args.iter().enumerate() {
            let (ty, place) = (stored_type(self, index), self.advance(area, offset));
            if passing(index).byval.is_some() {
                let source = self.place(argument, passing(index).align.unwrap_or(ir::Align::ONE))?;
                self.copy_memory(place, source, types.size(ty));
            } else {
                self.check_size(ty)?;
                let parts = self.parts(argument);
                self.store_value(ty, &parts, place);
            }
            offset += padded_size(ty);
        }
        self.cast_address(area.address, address_space::PRIVATE, address_space::FLAT, true)
    }

    fn list_place(&mut self, list: ir::Value) -> Result<Place> {
        self.place(list, ir::Align::from_bytes(VARIADIC_ALIGN).unwrap_or(ir::Align::ONE))
    }

    pub(super) fn start_list(&mut self, list: ir::Value) -> Result {
        let Some(area) = self.abi.variadic_area else { return unsupported!("this function is not variadic") };
        let place = self.list_place(list)?;
        self.store_value(ir::Type::PTR, &[area], place);
        Ok(())
    }

    pub(super) fn copy_list(&mut self, to: ir::Value, from: ir::Value) -> Result {
        let (to, from) = (self.list_place(to)?, self.list_place(from)?);
        let next = self.load_value(ir::Type::PTR, from);
        self.store_value(ir::Type::PTR, &next, to);
        Ok(())
    }

    pub fn lower_va_arg(&mut self, inst: ir::Inst) -> Result {
        let ir::Op::VaArg { list } = self.body[inst].op else { return unsupported!("this is not va_arg") };
        let (ty, list) = (self.body[inst].ty, self.list_place(list)?);
        let next = self.load_value(ir::Type::PTR, list)[0];
        let parts = self.load_value(ty, Place::new(next, Access::default(), VARIADIC_ALIGN.trailing_zeros() as u8));
        let after = self.add(next, self.module.types.size(ty).next_multiple_of(VARIADIC_ALIGN));
        self.store_value(ir::Type::PTR, &[after], list);
        self.define(inst, &parts);
        Ok(())
    }
}
