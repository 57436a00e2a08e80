//! The 32-bit indices by which the tables of a module refer to each other.

use std::fmt;
use std::marker::PhantomData;

use cranelift_entity::entity_impl;

/// A variable, function or alias of a [`Module`](crate::Module).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Global(u32);
entity_impl!(Global, "global");

/// An interned constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Const(pub(crate) u32);
entity_impl!(Const, "const");

/// A metadata node. Nodes are not interned, and tuples may form cycles.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Md(u32);
entity_impl!(Md, "md");

impl Md {
    /// The node that is [`Metadata::Null`](crate::Metadata::Null) in every module.
    pub const NULL: Self = Self(0);
}

/// A basic block of a [`Body`](crate::Body), numbered in the order of the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(pub(crate) u32);
entity_impl!(Block, "b");

impl Block {
    /// The first block, which has no predecessors.
    pub const ENTRY: Self = Self(0);
}

/// An instruction of a [`Body`](crate::Body), numbered in the order of the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(pub(crate) u32);
entity_impl!(Inst, "v");

/// An operand: a packed [`ValueKind`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

/// Where a [`Value`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The result of an instruction.
    Inst(Inst),
    /// The function's argument at this position.
    Arg(u32),
    /// A constant of the module.
    Const(Const),
}

impl Value {
    /// The argument at position `index`.
    #[inline]
    pub fn arg(index: u32) -> Self {
        Self(index << 2 | 1)
    }

    /// The packed form, for keys of tables.
    #[inline]
    pub fn as_u32(self) -> u32 {
        self.0
    }

    /// Unpacks the value.
    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 & 3 {
            0 => ValueKind::Inst(Inst(self.0 >> 2)),
            1 => ValueKind::Arg(self.0 >> 2),
            _ => ValueKind::Const(Const::from_u32(self.0 >> 2)),
        }
    }

    /// The instruction, if this is the result of one.
    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        if let ValueKind::Inst(inst) = self.kind() { Some(inst) } else { None }
    }

    /// The constant, if this is one.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        if let ValueKind::Const(constant) = self.kind() { Some(constant) } else { None }
    }
}

impl From<Inst> for Value {
    #[inline]
    fn from(inst: Inst) -> Self {
        Self(inst.0 << 2)
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(constant.as_u32() << 2 | 2)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}

/// A list of values, blocks or numbers. Index the [`Body`](crate::Body) with it for the slice. No two instructions share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List<T> {
    pub(crate) start: u32,
    len: u32,
    item: PhantomData<T>,
}

impl<T: Copy> List<T> {
    /// The number of items.
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no items.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn append(pool: &mut Vec<T>, items: &[T]) -> Self {
        let start = pool.len() as u32;
        pool.extend_from_slice(items);
        Self { start, len: items.len() as u32, item: PhantomData }
    }
}
