//! Machine IR and the passes from scheduling to final instructions.
//!
//! A function is [`virt`]ual, in SSA form, until registers are allocated, and [`phys`]ical afterwards.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

pub mod context;
pub mod encoded;
pub mod frame;
pub mod hint;
pub mod late;
pub mod migrate;
pub mod phys;
pub mod regalloc;
pub mod schedule;
pub mod virt;

mod access;
mod code;
mod convention;
mod regset;

pub use access::{Access, AccessFlags, Aliases, Space, WaitFor};
pub use context::Context;

/// Declares a 32-bit index type.
#[macro_export]
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);
        cranelift_entity::entity_impl!($name, $prefix);
    };
}

index_type!(
    /// A basic block, numbered by its place in the layout.
    Block,
    "bb."
);
index_type!(
    /// A function or variable of the module.
    Symbol,
    "@"
);

/// The index of the LLVM IR instruction that an instruction came from, for messages and line tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(pub u32);

impl Origin {
    /// Code that the compiler added.
    pub const NONE: Self = Self(u32::MAX);
}

/// A function in either form.
#[derive(Clone, Debug)]
pub enum Code {
    /// Before register allocation.
    Virtual(virt::Function),
    /// After it.
    Physical(phys::Function),
}

impl Code {
    /// All about the function but its instructions.
    pub fn context(&self) -> &Context {
        match self {
            Self::Virtual(function) => &function.context,
            Self::Physical(function) => &function.context,
        }
    }
}

/// A function that cannot be compiled, such as one whose constraints cannot be met.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The instruction at fault.
    pub origin: Origin,
    /// The cause, with the need and the limit where there are such.
    pub message: String,
}
