//! How the values of each IR type are held as a list of LIR values, its *parts*.
//!
//! | type | parts |
//! | --- | --- |
//! | `i1` | one boolean |
//! | up to 32 bits | one dword, whose other bits are unspecified |
//! | up to 64 bits | one 64-bit value, likewise |
//! | wider | dwords, lowest first, likewise |
//! | vector of 8-bit or 16-bit elements | dwords packed as in memory; padding is unspecified |
//! | other vector, array, struct | the parts of its members, in order |

use cranelift_entity::EntityRef;
use wavelift_ir::{self as ir, TypeKind};
use wavelift_lir::Type;

/// The most parts that one value may have. A wave has 512 vector registers at best.
pub(crate) const MAX_PARTS: u32 = 1 << 14;

/// The parts of one type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    /// How many there are. It saturates.
    pub parts: u32,
    /// The length of a vector, 1 for a scalar and 0 for anything else.
    pub lanes: u32,
    /// The width of a scalar or of a vector's elements.
    pub bits: u32,
    /// How many elements share a dword: 1, 2 or 4.
    pub per_dword: u32,
}

impl Shape {
    fn of_scalar(bits: u32) -> Self {
        Self { parts: if bits <= 64 { 1 } else { bits.div_ceil(32) }, lanes: 1, bits, per_dword: 1 }
    }

    /// The shape of one element.
    pub fn element(self) -> Self {
        Self::of_scalar(self.bits)
    }

    /// A vector of `lanes` such elements.
    pub fn with_lanes(self, lanes: u32) -> Self {
        let per_dword = if lanes > 1 && matches!(self.bits, 8 | 16) { 32 / self.bits } else { 1 };
        Self { parts: lanes.div_ceil(per_dword).saturating_mul(self.element().parts), lanes, per_dword, ..self }
    }

    /// The type of each part of a scalar or vector.
    pub fn part_type(self) -> Type {
        match self.bits {
            1 => Type::BOOL,
            33..=64 => Type::B64,
            _ => Type::B32,
        }
    }

    /// Whether several elements share a dword.
    pub fn is_packed(self) -> bool {
        self.per_dword > 1
    }

    /// Whether it is a scalar of 2 to 64 bits, which is one part and no boolean.
    #[inline(always)]
    pub fn is_plain_scalar(self) -> bool {
        self.lanes == 1 && (2..=64).contains(&self.bits)
    }

    /// Whether each element of a scalar or vector is one part.
    #[inline(always)]
    pub fn has_part_for_each_lane(self) -> bool {
        self.parts == self.lanes && self.per_dword == 1
    }

    /// The width of a whole scalar or vector.
    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes
    }
}

/// The shape of every type of a module. Index it with a type.
#[derive(Debug)]
pub(crate) struct Shapes {
    shapes: Vec<Shape>,
    most_parts: u32,
    /// Some type is `fp128`.
    pub has_quads: bool,
}

impl Shapes {
    pub fn new(types: &ir::Types) -> Self {
        let mut shapes: Vec<Shape> = Vec::with_capacity(types.count());
        for ty in (0..types.count()).map(ir::Type::new) {
            let aggregate = |parts| Shape { parts, ..Shape::default() };
            shapes.push(match &types[ty] {
                TypeKind::Vector { element, len } => shapes[element.index()].with_lanes(*len),
                TypeKind::Array { element, len } => {
                    aggregate(shapes[element.index()].parts.saturating_mul(u32::try_from(*len).unwrap_or(u32::MAX)))
                }
                TypeKind::Struct { fields, .. } => {
                    aggregate(fields.iter().fold(0, |sum, field| shapes[field.index()].parts.saturating_add(sum)))
                }
                _ if types.bits(ty) != 0 => Shape::of_scalar(types.bits(ty)),
                _ => Shape::default(),
            });
        }
        let has_quads = (0..types.count()).any(|index| matches!(types[ir::Type::new(index)], TypeKind::Fp128));
        Self { most_parts: shapes.iter().map(|shape| shape.parts).max().unwrap_or(0), has_quads, shapes }
    }

    /// Calls `visit` with each scalar or vector within `ty` and its byte offset, in the order of the parts. `ty` must
    /// have at most [`MAX_PARTS`].
    pub fn for_each_leaf(&self, types: &ir::Types, ty: ir::Type, offset: u64, visit: &mut impl FnMut(ir::Type, u64)) {
        match &types[ty] {
            _ if self[ty].parts == 0 => {}
            &TypeKind::Array { element, len } => (0..len)
                .for_each(|index| self.for_each_leaf(types, element, offset + index * types.size(element), visit)),
            TypeKind::Struct { fields, .. } => (fields.iter().zip(types.field_offsets(ty)))
                .for_each(|(&field, at)| self.for_each_leaf(types, field, offset + at, visit)),
            _ => visit(ty, offset),
        }
    }

    /// The most parts that any type has.
    pub fn most_parts(&self) -> u32 {
        self.most_parts
    }

    /// The first part of the member of `ty` at a path of indices.
    pub fn member_start(&self, types: &ir::Types, mut ty: ir::Type, path: &[u32]) -> usize {
        let mut start = 0;
        for &index in path {
            match &types[ty] {
                &TypeKind::Array { element, .. } => {
                    start += index * self[element].parts;
                    ty = element;
                }
                TypeKind::Struct { fields, .. } => {
                    start += fields[..index as usize].iter().map(|&field| self[field].parts).sum::<u32>();
                    ty = fields[index as usize];
                }
                _ => break,
            }
        }
        start as usize
    }
}

impl std::ops::Index<ir::Type> for Shapes {
    type Output = Shape;

    #[inline(always)]
    fn index(&self, ty: ir::Type) -> &Shape {
        &self.shapes[ty.index()]
    }
}
