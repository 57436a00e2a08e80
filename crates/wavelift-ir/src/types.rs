//! Interned types and their layout in memory on amdgcn.

use std::ops::Index;

use cranelift_entity::entity_impl;

use crate::Align;
use crate::interner::Interner;

/// The address spaces of amdgcn, as AMDGPUUsage numbers them.
pub mod address_space {
    /// Generic addresses, which reach global, local and private memory.
    pub const FLAT: u32 = 0;
    /// Device memory.
    pub const GLOBAL: u32 = 1;
    /// The global data share.
    pub const REGION: u32 = 2;
    /// The local data share (LDS) of a workgroup.
    pub const LOCAL: u32 = 3;
    /// Device memory that does not change during a dispatch.
    pub const CONSTANT: u32 = 4;
    /// The scratch memory of one work-item.
    pub const PRIVATE: u32 = 5;
    /// Constant memory behind a 32-bit address.
    pub const CONSTANT_32BIT: u32 = 6;
    /// A buffer descriptor and a 32-bit offset.
    pub const BUFFER_FAT_POINTER: u32 = 7;
    /// A buffer descriptor.
    pub const BUFFER_RESOURCE: u32 = 8;
    /// A buffer descriptor, a 32-bit index and a 32-bit offset.
    pub const BUFFER_STRIDED_POINTER: u32 = 9;

    /// The last that LLVM allows. Nothing is in it: it marks the type of named barriers.
    pub(crate) const LAST: u32 = (1 << 24) - 1;

    /// The width of a pointer into `space`.
    pub const fn pointer_bits(space: u32) -> u32 {
        match space {
            REGION | LOCAL | PRIVATE | CONSTANT_32BIT => 32,
            BUFFER_FAT_POINTER => 160,
            BUFFER_RESOURCE => 128,
            BUFFER_STRIDED_POINTER => 192,
            _ => 64,
        }
    }
}

/// An interned type. Types are structural: a named struct is the same type as its body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u32);
entity_impl!(Type, "type");

macro_rules! predefined_types {
    ($($index:literal $name:ident $text:literal = $kind:expr;)*) => {
        impl Type {
            $(#[doc = concat!("`", $text, "`, in every module.")] pub const $name: Type = Type($index);)*
        }
        const PREDEFINED: &[TypeKind] = &[$($kind),*];
    };
}

predefined_types! {
    0 VOID "void" = TypeKind::Void;
    1 I1 "i1" = TypeKind::Int(1);
    2 I8 "i8" = TypeKind::Int(8);
    3 I16 "i16" = TypeKind::Int(16);
    4 I32 "i32" = TypeKind::Int(32);
    5 I64 "i64" = TypeKind::Int(64);
    6 HALF "half" = TypeKind::Half;
    7 BFLOAT "bfloat" = TypeKind::BFloat;
    8 FLOAT "float" = TypeKind::Float;
    9 DOUBLE "double" = TypeKind::Double;
    10 METADATA "metadata" = TypeKind::Metadata;
    11 TOKEN "token" = TypeKind::Token;
    12 OPAQUE "opaque" = TypeKind::Opaque;
    13 PTR "ptr" = TypeKind::Pointer(0);
    14 PTR_GLOBAL "ptr addrspace(1)" = TypeKind::Pointer(1);
    15 PTR_REGION "ptr addrspace(2)" = TypeKind::Pointer(2);
    16 PTR_LOCAL "ptr addrspace(3)" = TypeKind::Pointer(3);
    17 PTR_CONSTANT "ptr addrspace(4)" = TypeKind::Pointer(4);
    18 PTR_PRIVATE "ptr addrspace(5)" = TypeKind::Pointer(5);
    19 PTR_CONSTANT_32BIT "ptr addrspace(6)" = TypeKind::Pointer(6);
    20 PTR_BUFFER "ptr addrspace(7)" = TypeKind::Pointer(7);
    21 PTR_RESOURCE "ptr addrspace(8)" = TypeKind::Pointer(8);
    22 PTR_STRIDED "ptr addrspace(9)" = TypeKind::Pointer(9);
}

/// What a type is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TypeKind {
    Void,
    /// An integer of this many bits.
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Fp128,
    /// A pointer into this address space.
    Pointer(u32),
    /// A vector of at least one integer, float or pointer.
    Vector {
        element: Type,
        len: u32,
    },
    Array {
        element: Type,
        len: u64,
    },
    Struct {
        fields: Box<[Type]>,
        packed: bool,
    },
    Function {
        result: Type,
        params: Box<[Type]>,
        variadic: bool,
    },
    Metadata,
    Token,
    /// A struct without a body, or a type that amdgcn has no values of. It has no size.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    /// Saturates, so that the verifier can refuse oversized types.
    size: u64,
    bits: u32,
    first_offset: u32,
    parts: u32,
    depth: u16,
    align: Align,
    is_sized: bool,
}

/// The types of a module. Index it with a [`Type`] for the [`TypeKind`].
#[derive(Clone, Debug)]
pub struct Types {
    kinds: Interner<TypeKind>,
    layouts: Vec<Layout>,
    field_offsets: Vec<u64>,
    /// Vector types that were asked for lately, by a cheap hash. Finding one here saves most of the cost of interning.
    recent_vectors: [Type; 32],
}

impl Default for Types {
    fn default() -> Self {
        let mut kinds = Interner::starting_with([]);
        kinds.reserve(2 * PREDEFINED.len());
        let mut types = Self {
            kinds,
            layouts: Vec::with_capacity(2 * PREDEFINED.len()),
            field_offsets: Vec::new(),
            recent_vectors: [Type::VOID; 32],
        };
        for kind in PREDEFINED {
            types.intern(kind.clone());
        }
        types
    }
}

impl Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        self.kinds.get(ty.0)
    }
}

impl Types {
    /// The type of this kind. A type's index is always greater than those of its parts.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        let ty = Type(self.kinds.intern(kind));
        if ty.0 as usize == self.layouts.len() {
            let layout = self.lay_out(ty);
            self.layouts.push(layout);
        }
        ty
    }

    /// The number of types, for tables indexed by [`Type`].
    pub fn count(&self) -> usize {
        self.layouts.len()
    }

    /// The integer type of `bits` bits.
    #[inline]
    pub fn int(&mut self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.intern(TypeKind::Int(bits)),
        }
    }

    /// The type of pointers into `space`.
    #[inline]
    pub fn pointer(&mut self, space: u32) -> Type {
        if space <= address_space::BUFFER_STRIDED_POINTER {
            Type(Type::PTR.0 + space)
        } else {
            self.intern(TypeKind::Pointer(space))
        }
    }

    /// `target("amdgcn.named.barrier", 0)`. To all that need only its 16 bytes, it is an array that no program has.
    pub(crate) fn named_barrier(&mut self) -> Type {
        let element = self.pointer(address_space::LAST);
        self.intern(TypeKind::Array { element, len: 2 })
    }

    /// Whether `ty` is that of a named barrier.
    pub fn is_named_barrier(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Array { element, len: 2 } if self[element] == TypeKind::Pointer(address_space::LAST))
    }

    /// The type of vectors of `len` elements.
    #[inline]
    pub fn vector(&mut self, element: Type, len: u32) -> Type {
        let slot = element.0.wrapping_mul(7).wrapping_add(len) as usize % self.recent_vectors.len();
        let recent = self.recent_vectors[slot];
        if self.scalar(recent) != element || self.vector_len(recent) != Some(len) {
            self.recent_vectors[slot] = self.intern(TypeKind::Vector { element, len });
        }
        self.recent_vectors[slot]
    }

    /// The signature `void (...)`.
    pub(crate) fn any_arguments(&mut self) -> Type {
        self.intern(TypeKind::Function { result: Type::VOID, params: Box::default(), variadic: true })
    }

    /// `scalar`, or a vector of it as long as `shape` if that is a vector.
    #[inline]
    pub fn shaped_like(&mut self, scalar: Type, shape: Type) -> Type {
        match self.vector_len(shape) {
            Some(len) => self.vector(scalar, len),
            None => scalar,
        }
    }

    /// The element type of a vector, else `ty` itself.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        if let TypeKind::Vector { element, .. } = self[ty] { element } else { ty }
    }

    /// The length of a vector.
    #[inline]
    pub fn vector_len(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Vector { len, .. } = self[ty] { Some(len) } else { None }
    }

    /// Whether `ty` is an integer or a vector of integers.
    #[inline]
    pub fn is_int(&self, ty: Type) -> bool {
        matches!(self[self.scalar(ty)], TypeKind::Int(_))
    }

    /// Whether `ty` is a floating-point type or a vector of one.
    #[inline]
    pub fn is_float(&self, ty: Type) -> bool {
        let scalar = self.scalar(ty);
        (Type::HALF..=Type::DOUBLE).contains(&scalar) || matches!(self[scalar], TypeKind::Fp128)
    }

    /// The address space of a pointer or a vector of pointers.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Pointer(space) = self[self.scalar(ty)] { Some(space) } else { None }
    }

    /// Whether `ty` is an array or a struct.
    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Array { .. } | TypeKind::Struct { .. })
    }

    /// The number of elements or fields of a vector, array or struct; 0 for any other type.
    pub fn member_count(&self, ty: Type) -> u64 {
        match &self[ty] {
            TypeKind::Vector { len, .. } => u64::from(*len),
            TypeKind::Array { len, .. } => *len,
            TypeKind::Struct { fields, .. } => fields.len() as u64,
            _ => 0,
        }
    }

    /// The type of an element or field, if `ty` has one at `index`.
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match &self[ty] {
            TypeKind::Vector { element, len } => (index < u64::from(*len)).then_some(*element),
            TypeKind::Array { element, len } => (index < *len).then_some(*element),
            TypeKind::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }

    /// The result type of a function type; `void` for any other type.
    pub fn result(&self, function: Type) -> Type {
        if let TypeKind::Function { result, .. } = self[function] { result } else { Type::VOID }
    }

    /// The parameter types of a function type; empty for any other type.
    pub fn params(&self, function: Type) -> &[Type] {
        if let TypeKind::Function { params, .. } = &self[function] { params } else { &[] }
    }

    /// Whether `ty` is a function type that ends in `...`.
    pub fn is_variadic(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Function { variadic: true, .. })
    }

    /// The width of a scalar or a whole vector; 0 for any other type.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        self.layouts[ty.0 as usize].bits
    }

    /// Whether values of `ty` can be in memory.
    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.layouts[ty.0 as usize].is_sized
    }

    /// The bytes from one array element to the next, padding included: LLVM's "alloc size".
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.layouts[ty.0 as usize].size
    }

    /// The bytes that a store may write: 12 for `<3 x i32>`, whose [`size`](Self::size) is 16.
    pub fn store_size(&self, ty: Type) -> u64 {
        match self.bits(ty) {
            0 => self.size(ty),
            bits => u64::from(bits.div_ceil(8)),
        }
    }

    /// The ABI alignment.
    #[inline]
    pub fn align(&self, ty: Type) -> Align {
        self.layouts[ty.0 as usize].align
    }

    /// The byte offset of each field of a struct; empty for any other type.
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        let TypeKind::Struct { fields, .. } = &self[ty] else { return &[] };
        &self.field_offsets[self.layouts[ty.0 as usize].first_offset as usize..][..fields.len()]
    }

    /// How deeply types nest inside `ty`: 0 for a scalar.
    pub(crate) fn depth(&self, ty: Type) -> u16 {
        self.layouts[ty.0 as usize].depth
    }

    /// About how many elements and fields `ty` has at every level, saturating.
    #[inline]
    pub(crate) fn parts(&self, ty: Type) -> u32 {
        self.layouts[ty.0 as usize].parts
    }

    fn lay_out(&mut self, ty: Type) -> Layout {
        let empty =
            Layout { size: 0, bits: 0, first_offset: 0, parts: 1, depth: 0, align: Align::ONE, is_sized: false };
        let round_up = |size: u64, align: Align| size.checked_next_multiple_of(align.bytes()).unwrap_or(u64::MAX);
        let primitive = |bits: u32, max_align: u64| {
            let bytes = u64::from(bits.div_ceil(8));
            let align = Align::from_bytes(bytes.next_power_of_two().min(max_align)).unwrap_or(Align::ONE);
            Layout { size: round_up(bytes, align), bits, align, is_sized: true, ..empty }
        };
        let layout = |part: &Type| self.layouts[part.0 as usize];
        let depth_above = |parts: &[Type]| parts.iter().map(|part| layout(part).depth).max().unwrap_or(0) + 1;
        match self.kinds.get(ty.0) {
            // The data layout names no integer above i64, and LangRef gives wider ones the largest named alignment.
            TypeKind::Int(bits) => primitive(*bits, 8),
            TypeKind::Half | TypeKind::BFloat => primitive(16, 2),
            TypeKind::Float => primitive(32, 4),
            TypeKind::Double => primitive(64, 8),
            TypeKind::Fp128 => primitive(128, 16),
            TypeKind::Pointer(space) => primitive(address_space::pointer_bits(*space), u64::MAX),
            TypeKind::Vector { element, len } => {
                Layout { depth: 1, parts: *len, ..primitive(layout(element).bits.saturating_mul(*len), u64::MAX) }
            }
            TypeKind::Array { element, len } => {
                let element = layout(element);
                let parts = element.parts.saturating_mul(u32::try_from(*len).unwrap_or(u32::MAX)).max(1);
                Layout { size: element.size.saturating_mul(*len), bits: 0, parts, depth: element.depth + 1, ..element }
            }
            TypeKind::Struct { fields, packed } => {
                let first_offset = self.field_offsets.len() as u32;
                let mut whole = Layout { first_offset, depth: depth_above(fields), is_sized: true, ..empty };
                for field in fields.iter().map(layout) {
                    let align = if *packed { Align::ONE } else { field.align };
                    let offset = round_up(whole.size, align);
                    self.field_offsets.push(offset);
                    whole.size = offset.saturating_add(field.size);
                    whole.align = whole.align.max(align);
                    whole.parts = whole.parts.saturating_add(field.parts);
                    whole.is_sized &= field.is_sized;
                }
                Layout { size: round_up(whole.size, whole.align), ..whole }
            }
            TypeKind::Function { result, params, .. } => {
                Layout { depth: depth_above(params).max(layout(result).depth + 1), ..empty }
            }
            TypeKind::Void | TypeKind::Metadata | TypeKind::Token | TypeKind::Opaque => empty,
        }
    }
}
