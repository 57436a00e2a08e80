//! LLVM IR for AMD GPUs: data structures, readers, verifier, linker and printer.
//!
//! A [`Module`] owns dense tables behind 32-bit indices. Types, constants, attributes and attachment lists are
//! interned, so two indices are equal exactly when their contents are. A function's [`Body`] is one array of
//! instructions that its blocks divide into ranges. A pass rewrites a function by building a new body.

mod align;
mod attributes;
mod bitcode;
mod body;
mod constants;
mod error;
pub mod evaluate;
mod expand;
mod float_mode;
mod fork;
mod handles;
mod instruction;
mod interner;
mod intrinsic;
mod keyword;
mod limits;
mod link;
mod metadata;
mod module;
pub mod parallel;
mod print;
mod read;
mod renumber;
mod text;
mod types;
mod typing;
mod upgrade;
mod verify;

pub use align::Align;
pub use attributes::{Attr, AttrList, AttrListData, AttrSet, AttributeTable, Attributes, MemoryEffects};
pub use body::Body;
pub use constants::{Constant, Constants, InlineAsm, Operator};
pub use error::{Error, without_byte_order_mark};
pub use float_mode::{FloatFields, VaryingFloatFields};
pub use fork::Fork;
pub use handles::{Block, Const, Global, Inst, List, Md, Value, ValueKind};
pub use instruction::{
    Access, AtomicOp, BinaryOp, CallingConv, CastOp, Flags, FloatPredicate, Instruction, IntPredicate, Op, Ordering,
    Scope, SyncScope,
};
pub use intrinsic::{Intrinsic, Properties};
pub use link::link;
pub use metadata::{Attachments, Location, MdKind, Metadata, MetadataTable};
pub use module::{Function, GlobalData, GlobalKind, Linkage, Module, Variable, Visibility};
pub use parallel::Sharing;
pub use print::quoted;
pub use read::{Library, read, read_shared};
pub use types::{Type, TypeKind, Types, address_space};
pub use verify::{verify, verify_global};
