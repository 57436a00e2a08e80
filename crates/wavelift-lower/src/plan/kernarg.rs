//! Where a kernel's arguments lie in the kernel argument segment, and how many of them are preloaded.

use smallvec::SmallVec;
use wavelift_ir::{Attr, Attributes, Body, Flags, Inst, Module, Op, Ordering, Type, TypeKind, address_space};
use wavelift_object::kernarg::{HIDDEN_ALIGN, Layout};

/// The hidden arguments that LLVM preloads are the workgroup counts, sizes and remainders, which end here.
const PRELOADABLE_HIDDEN_BYTES: u32 = 24;
/// The most `getelementptr`s between the hidden arguments' address and a load that is still recognized.
const MAX_ADDRESS_STEPS: usize = 4;

/// One parameter's place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter {
    pub offset: u32,
    /// The type in the segment: for a `byref` parameter, that of the pointee.
    pub ty: Type,
    pub is_by_reference: bool,
    /// It stands for a hidden argument, having been added by LLVM to preload one.
    pub is_hidden: bool,
}

/// A kernel's argument segment.
#[derive(Clone, Debug)]
pub(crate) struct KernargLayout {
    pub parameters: SmallVec<[Parameter; 8]>,
    /// Where the explicit arguments end.
    pub explicit_bytes: u32,
    /// Where the hidden arguments start, or would.
    pub hidden_offset: u32,
    pub hidden_bytes: u32,
    pub size: u32,
    pub align: u32,
}

pub(crate) fn is_fat_pointer(module: &Module, ty: Type) -> bool {
    matches!(module.types[ty], TypeKind::Pointer(address_space::BUFFER_FAT_POINTER))
}

impl KernargLayout {
    /// `None` if the segment would pass 4 GiB.
    pub(super) fn new<'m>(
        module: &'m Module,
        types: &[Type],
        attributes_of: impl Fn(usize) -> &'m Attributes,
        hidden_bytes: u32,
    ) -> Option<Self> {
        let (mut explicit, mut hidden) = (Layout::default(), Layout::default());
        let mut parameters = SmallVec::<[Parameter; 8]>::with_capacity(types.len());
        for (index, &ty) in types.iter().enumerate() {
            let attributes = attributes_of(index);
            let (ty, is_by_reference) = (attributes.byref.unwrap_or(ty), attributes.byref.is_some());
            let align = match attributes.align.filter(|_| is_by_reference) {
                Some(align) => align.bytes(),
                // LLVM passes a fat pointer as a structure of its resource and its offset.
                None if !is_by_reference && is_fat_pointer(module, ty) => 16,
                None => module.types.align(ty).bytes(),
            };
            let is_hidden = attributes.string("amdgpu-hidden-argument").is_some();
            let block = if is_hidden { &mut hidden } else { &mut explicit };
            let offset = block.push(module.types.size(ty).try_into().ok()?, align.try_into().ok()?)?;
            parameters.push(Parameter { offset, ty, is_by_reference, is_hidden });
        }
        let explicit_bytes = explicit.end();
        let hidden_offset = explicit_bytes.checked_next_multiple_of(HIDDEN_ALIGN)?;
        let hidden_bytes = hidden_bytes.max(hidden.end());
        if hidden_bytes > 0 {
            explicit.push(hidden_bytes, HIDDEN_ALIGN)?;
        }
        parameters.iter_mut().filter(|it| it.is_hidden).for_each(|it| it.offset += hidden_offset);
        Some(Self {
            parameters,
            explicit_bytes,
            hidden_offset,
            hidden_bytes,
            size: explicit.size(),
            align: explicit.align(),
        })
    }

    /// Where the leading run of preloaded parameters ends, if `room` bytes fit, and whether it holds them all.
    pub(super) fn preloaded_parameters<'m>(
        &self,
        module: &Module,
        attributes_of: impl Fn(usize) -> &'m Attributes,
        requested: u32,
        room: u32,
    ) -> (u32, bool) {
        let mut end = 0;
        for (index, parameter) in self.parameters.iter().enumerate() {
            let is_wanted = index < requested as usize || attributes_of(index).has(Attr::INREG);
            let own_end = parameter.offset + module.types.store_size(parameter.ty) as u32;
            if !is_wanted || parameter.is_by_reference || module.types.is_aggregate(parameter.ty) || own_end > room {
                return (end, false);
            }
            // The padding of a vector of three comes along if it fits, as in LLVM.
            end = end.max(room.min(parameter.offset + module.types.size(parameter.ty) as u32));
        }
        (end, true)
    }

    /// Where the last hidden argument ends that `body` loads and that fits in `room` bytes, or 0.
    pub(super) fn preloaded_hidden(&self, module: &Module, body: &Body, room: u32) -> u32 {
        let limit = room.saturating_sub(self.hidden_offset).min(self.hidden_bytes).min(PRELOADABLE_HIDDEN_BYTES);
        let ends =
            body.insts().filter_map(|inst| hidden_load(module, body, inst)).map(|(offset, bytes)| offset + bytes);
        ends.filter(|&end| end <= limit).max().map_or(0, |end| self.hidden_offset + end)
    }
}

/// If `inst` is a plain load of a scalar or vector among the first hidden arguments, its offset in them and its size.
pub(crate) fn hidden_load(module: &Module, body: &Body, inst: Inst) -> Option<(u32, u32)> {
    let load = &body[inst];
    let Op::Load { mut pointer, access } = load.op else { return None };
    if access.ordering != Ordering::NotAtomic
        || load.flags.contains(Flags::VOLATILE)
        || module.types.is_aggregate(load.ty)
    {
        return None;
    }
    let mut offset = 0_u64;
    for _ in 0..=MAX_ADDRESS_STEPS {
        match body[pointer.as_inst()?].op {
            Op::Gep { source, base, indices } => {
                offset =
                    offset.wrapping_add_signed(module.gep_offset(source, body[indices].iter().copied(), |_, _| None)?);
                pointer = base;
            }
            Op::Call { callee, .. } if module.intrinsic(callee)? == wavelift_ir::Intrinsic::AMDGCN_IMPLICITARG_PTR => {
                let bytes = module.types.store_size(load.ty);
                let is_inside = offset.checked_add(bytes)? <= PRELOADABLE_HIDDEN_BYTES.into();
                return is_inside.then_some((offset as u32, bytes as u32));
            }
            _ => return None,
        }
    }
    None
}
