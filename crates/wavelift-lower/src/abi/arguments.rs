//! A function's parameters and its result, as seen from inside.

use wavelift_ir::{self as ir, Attr};
use wavelift_lir::{Exit, Flags, Op, Type, Value};
use wavelift_mir::context::SlotKind;

use super::address::constant_place;
use super::convention::{Assignment, Location, result_registers};
use super::stack::STACK_ALIGN;
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};
use crate::plan::inputs::Inputs;
use crate::plan::{KernelPlan, hidden_load, is_fat_pointer};

/// The runtime aligns the kernel argument segment to at least 16 bytes.
const KERNARG_ALIGN_LOG2: u8 = 4;

impl Lowering<'_> {
    /// Defines each parameter, in the entry block.
    pub(super) fn bind_arguments(&mut self) -> Result {
        match &self.abi.own.kernel {
            Some(kernel) => self.bind_kernel_arguments(kernel),
            None => self.bind_function_arguments(),
        }
    }

    fn bind_kernel_arguments(&mut self, kernel: &KernelPlan) -> Result {
        for (index, parameter) in (0..).zip(&kernel.kernarg.parameters) {
            let ty = self.body.params()[index as usize];
            self.check_size(ty)?;
            let mut parts = Parts::new();
            if parameter.is_by_reference {
                let (address, space) = (self.kernarg_address(parameter.offset), self.module.types.address_space(ty));
                let constant = ir::address_space::CONSTANT;
                parts.push(self.cast_address(address, constant, space.unwrap_or(constant), true)?);
            } else if is_fat_pointer(self.module, ty) {
                // Its offset comes last here, but first in memory.
                let dwords = [4, 0, 1, 2, 3].map(|at| self.kernarg_dword(parameter.offset / 4 + at));
                parts = self.parts_from_dwords(self.shape(ty), &dwords);
            } else {
                for (leaf, offset) in self.leaves(ty) {
                    if self.module.types.address_space(leaf) == Some(ir::address_space::BUFFER_FAT_POINTER) {
                        return unsupported!(
                            "buffer fat pointers within a kernel's vector or aggregate argument are not supported"
                        );
                    }
                    parts.extend(self.kernarg_value(leaf, parameter.offset + offset as u32));
                }
            }
            self.define(ir::Value::arg(index), &parts);
        }
        Ok(())
    }

    /// The address of a byte of the kernel argument segment.
    pub(super) fn kernarg_address(&mut self, offset: u32) -> Value {
        let segment = self.read_input(Inputs::KERNARG_PTR);
        self.binary(Op::Add, segment, offset, Flags::NUW | Flags::IN_BOUNDS)
    }

    fn kernarg_dword(&mut self, index: u32) -> Value {
        if let Some((first, _)) = self.b.context.kernel_entry.preloaded.filter(|&(_, count)| index < count.into()) {
            return self.b.input(first.plus(index as u16), Type::B32);
        }
        let align_log2 = KERNARG_ALIGN_LOG2.min((4 * index).trailing_zeros() as u8);
        let place = constant_place(self.kernarg_address(4 * index), align_log2);
        self.b.load(place.memory(4), place.address)
    }

    /// The scalar or vector at an offset in the kernel argument segment. Scalar loads fetch whole dwords only.
    fn kernarg_value(&mut self, ty: ir::Type, offset: u32) -> Parts {
        let shape = self.shape(ty);
        let (skipped, bits) = (offset % 4 * 8, shape.total_bits());
        let mut dwords: Parts =
            (0..(skipped + bits).div_ceil(32)).map(|at| self.kernarg_dword(offset / 4 + at)).collect();
        if skipped > 0 {
            dwords =
                (0..bits).step_by(32).map(|at| self.bit_field(&dwords, skipped + at, (bits - at).min(32))).collect();
        }
        self.parts_from_dwords(shape, &dwords)
    }

    /// Defines a load of a hidden argument that is preloaded, and says whether `inst` is one.
    pub fn preloaded_load(&mut self, inst: ir::Inst) -> Result<bool> {
        let Some(kernel) = &self.abi.own.kernel else { return Ok(false) };
        let Some((_, dwords)) = kernel.entry.preloaded else { return Ok(false) };
        let Some((offset, bytes)) = hidden_load(self.module, self.body, inst) else { return Ok(false) };
        let offset = kernel.kernarg.hidden_offset + offset;
        if offset + bytes > 4 * u32::from(dwords) {
            return Ok(false);
        }
        let parts = self.kernarg_value(self.body[inst].ty, offset);
        self.define(inst, &parts);
        Ok(true)
    }

    fn bind_function_arguments(&mut self) -> Result {
        let (module, signature) = (self.module, self.module[self.global].ty);
        let mut assignment = Assignment::for_definition(self.abi.own);
        if result_registers(module, self.tables, module.types.result(signature))?.is_none() {
            self.abi.result_address = Some(self.receive(assignment.next(false)));
        }
        for (index, &ty) in self.body.params().iter().enumerate() {
            self.check_size(ty)?;
            let attributes = module.attributes.param(self.function.attributes, index);
            let parts = match attributes.byval {
                Some(pointee) => Parts::from_slice(&[self.receive_by_value(&mut assignment, pointee, attributes)?]),
                None => {
                    let count = self.register_count(ty);
                    let words: Parts =
                        (0..count).map(|_| self.receive(assignment.next(attributes.has(Attr::INREG)))).collect();
                    self.parts_from_registers(ty, &words, attributes)
                }
            };
            self.define(ir::Value::arg(index as u32), &parts);
        }
        if module.types.is_variadic(signature) {
            let halves = [(); 2].map(|()| self.receive(assignment.next(false)));
            self.abi.variadic_area = Some(self.b.collect(&halves));
        }
        Ok(())
    }

    fn receive(&mut self, location: Location) -> Value {
        match location {
            Location::Register(register) => self.b.input(register, Type::B32),
            Location::Stack(offset) => {
                let place = self.new_slot(SlotKind::Argument, 4, 4, offset);
                self.b.load(place.memory(4), place.address)
            }
        }
    }

    fn receive_by_value(
        &mut self,
        assignment: &mut Assignment,
        pointee: ir::Type,
        attributes: &ir::Attributes,
    ) -> Result<Value> {
        let (size, align) = self.by_value_layout(pointee, attributes)?;
        let offset = assignment.stack_object(size, align)?;
        let passed = self.new_slot(SlotKind::Argument, size, align.min(STACK_ALIGN), offset);
        if align <= STACK_ALIGN {
            return Ok(passed.address);
        }
        // The caller aligns it only relative to its stack pointer.
        let copy = self.new_slot(SlotKind::Variable, size, align, 0);
        self.copy_memory(copy, passed, size.into());
        Ok(copy.address)
    }

    pub fn lower_return(&mut self, value: Option<ir::Value>) -> Result {
        let mut words = Vec::new();
        if let Some(value) = value {
            let (ty, parts) = (self.type_of(value), self.parts(value));
            match self.abi.result_address {
                Some(address) => self.store_value(ty, &parts, super::stack::private_place(address, 4)),
                None => {
                    let attributes = self.module.attributes.result(self.function.attributes);
                    words = self.registers_from_parts(ty, &parts, attributes).into_vec();
                }
            }
        }
        self.b.exit(Exit::Return(words));
        Ok(())
    }
}
