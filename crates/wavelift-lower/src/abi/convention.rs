//! LLVM's C calling convention: how values become dwords, and where those go.
//!
//! Aggregates are flattened. Each scalar or vector element takes whole dwords of its own, except that 16-bit elements
//! go in pairs. Arguments fill v0 to v30 and then the stack; `inreg` ones first try those of s0 to s29 that hold no
//! dispatch state. A result fills v0 to v31, or else is stored through a pointer that comes as the first argument.

use wavelift_ir::{self as ir, Attr, Attributes, Module};
use wavelift_isa::Reg;
use wavelift_lir::Value;
use wavelift_mir::context::Constraint;
use wavelift_target::{Features, Subtarget};

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};
use crate::plan::FunctionPlan;
use crate::plan::Tables;
use crate::plan::inputs::{CALLEE_SGPRS, CALLEE_WORKITEM_IDS, Inputs};
use crate::shape::{MAX_PARTS, Shape};

const ARGUMENT_SGPRS: u32 = 30;
const RESULT_VGPRS: u32 = 32;
/// No processor gives a work-item this much scratch, and offsets below it cannot overflow.
const MAX_STACK_ARGUMENT_BYTES: u32 = 1 << 24;

/// Where one dword of an argument goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Location {
    Register(Reg),
    /// So many bytes above the caller's stack pointer.
    Stack(u32),
}

/// Hands out the locations of one call's arguments, in order.
pub(super) struct Assignment {
    free_sgprs: u32,
    next_vgpr: u16,
    pub stack_bytes: u32,
}

impl Assignment {
    /// For a callee that is known only by the inputs that it may receive.
    pub fn new(subtarget: &Subtarget, inputs: Inputs) -> Self {
        let mut free_sgprs = (1 << ARGUMENT_SGPRS) - 1;
        if !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH) {
            // The scratch resource.
            free_sgprs &= !0xf;
        }
        for (_, first, ty) in CALLEE_SGPRS.into_iter().filter(|entry| inputs.contains(entry.0)) {
            free_sgprs &= !(((1 << ty.dwords()) - 1) << first.index());
        }
        Self { free_sgprs, next_vgpr: 0, stack_bytes: 0 }
    }

    pub fn for_definition(callee: &FunctionPlan) -> Self {
        // A call through a pointer cannot know the callee's attributes.
        let absent = if callee.is_address_taken { Inputs::empty() } else { callee.absent_inputs - callee.inputs };
        Self::new(&callee.subtarget, Inputs::FOR_CALLEES - absent)
    }

    pub fn next(&mut self, prefers_sgpr: bool) -> Location {
        if prefers_sgpr && self.free_sgprs != 0 {
            let index = self.free_sgprs.trailing_zeros();
            self.free_sgprs &= self.free_sgprs - 1;
            return Location::Register(Reg::sgpr(index as u16));
        }
        if Reg::vgpr(self.next_vgpr) < CALLEE_WORKITEM_IDS {
            self.next_vgpr += 1;
            return Location::Register(Reg::vgpr(self.next_vgpr - 1));
        }
        let offset = self.stack_bytes;
        self.stack_bytes = offset.saturating_add(4);
        Location::Stack(offset)
    }

    /// The offset of a `byval` argument.
    pub fn stack_object(&mut self, size: u32, align: u32) -> Result<u32> {
        let offset = u64::from(self.stack_bytes).next_multiple_of(align.into());
        let end = offset + u64::from(size.max(1)).next_multiple_of(4);
        if end > MAX_STACK_ARGUMENT_BYTES.into() {
            return unsupported!(
                "the arguments take {end} bytes of stack, but the limit is {MAX_STACK_ARGUMENT_BYTES}"
            );
        }
        self.stack_bytes = end as u32;
        Ok(offset as u32)
    }
}

/// Whether the convention passes a scalar or vector as the dwords that hold it in memory.
fn travels_packed(shape: Shape) -> bool {
    shape.lanes == 1 || shape.bits == 16 || shape.bits.is_multiple_of(32)
}

fn leaf_registers(shape: Shape) -> u32 {
    if travels_packed(shape) { shape.total_bits().div_ceil(32) } else { shape.lanes * shape.bits.div_ceil(32) }
}

fn register_count(module: &Module, tables: &Tables, ty: ir::Type) -> u32 {
    let mut count = 0;
    tables.shapes.for_each_leaf(&module.types, ty, 0, &mut |leaf, _| count += leaf_registers(tables.shapes[leaf]));
    count
}

/// The registers of a result, or `None` if it is returned in memory.
pub(super) fn result_registers(module: &Module, tables: &Tables, ty: ir::Type) -> Result<Option<Vec<Constraint>>> {
    if tables.shapes[ty].parts > MAX_PARTS {
        return unsupported!("a result of more than {MAX_PARTS} elements is not supported");
    }
    let count = register_count(module, tables, ty);
    Ok((count <= RESULT_VGPRS).then(|| (0..count as u16).map(|index| Constraint::Fixed(Reg::vgpr(index))).collect()))
}

impl Lowering<'_> {
    /// How many dwords a value takes.
    pub(super) fn register_count(&self, ty: ir::Type) -> u32 {
        register_count(self.module, self.tables, ty)
    }

    /// The size and alignment of the copy that a `byval` pointer stands for.
    pub(super) fn by_value_layout(&self, pointee: ir::Type, attributes: &Attributes) -> Result<(u32, u32)> {
        let types = &self.module.types;
        let align = attributes.stack_align.or(attributes.align).unwrap_or(types.align(pointee)).bytes().max(4);
        match (u32::try_from(types.size(pointee)), u32::try_from(align)) {
            (Ok(size), Ok(align)) => Ok((size, align)),
            _ => unsupported!("a byval argument of 4 GiB or more is not supported"),
        }
    }

    /// The dwords in which a value is passed or returned.
    pub(super) fn registers_from_parts(&mut self, ty: ir::Type, mut parts: &[Value], attributes: &Attributes) -> Parts {
        let mut words = Parts::new();
        for (leaf, _) in self.leaves(ty) {
            let shape = self.shape(leaf);
            let own;
            (own, parts) = parts.split_at(shape.parts as usize);
            let (piece, pieces) = match travels_packed(shape) {
                true => (shape, Parts::from_slice(own)),
                false => (shape.element(), self.unpack(shape, Parts::from_slice(own))),
            };
            for piece_parts in pieces.chunks(piece.parts as usize) {
                words.extend(self.dwords_from_parts(piece, piece_parts));
                if let Some(last) = words.last_mut().filter(|_| piece.lanes == 1 && piece.bits % 32 != 0)
                    && attributes.flags.intersects(Attr::ZEROEXT | Attr::SIGNEXT)
                {
                    *last = self.extend(*last, piece.bits % 32, attributes.has(Attr::SIGNEXT));
                }
            }
        }
        words
    }

    /// The inverse of [`Lowering::registers_from_parts`].
    pub(super) fn parts_from_registers(&mut self, ty: ir::Type, mut words: &[Value], attributes: &Attributes) -> Parts {
        let shape = self.shape(ty);
        if attributes.has(Attr::ZEROEXT) && shape.lanes == 1 && shape.bits < 32 {
            self.b.assume_zeros(words[0], u64::from(u32::MAX << shape.bits));
        }
        let mut parts = Parts::new();
        for (leaf, _) in self.leaves(ty) {
            let shape = self.shape(leaf);
            let own;
            (own, words) = words.split_at(leaf_registers(shape) as usize);
            if travels_packed(shape) {
                parts.extend(self.parts_from_dwords(shape, own));
                continue;
            }
            let elements = own.chunks(shape.bits.div_ceil(32) as usize);
            let lanes = elements.flat_map(|element| self.parts_from_dwords(shape.element(), element)).collect();
            parts.extend(self.pack(shape, lanes));
        }
        parts
    }
}
