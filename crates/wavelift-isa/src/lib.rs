//! AMD GPU instructions: tables, encoding, decoding and assembly syntax.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod constant;
mod cost;
mod counters;
mod decode;
mod encodable;
mod encode;
mod error;
mod info;
mod inst;
mod isa;
mod layout;
mod meaning;
mod msbs;
mod op;
mod rules;
pub mod syntax;
mod table;

pub use cost::{Cost, Unit};
pub use counters::{DelayAlu, Depctr, Waitcnt};
pub use error::Error;
pub use info::{Accepts, Class, Format, Immediate, OpInfo, Slot, Traits, Type};
pub use inst::{Bank, Control, Decoded, Flags, Form, Inst, Modifiers, Operand, Reg, WmmaControl};
pub use isa::Isa;
pub use layout::sdwa::{DWORD as SDWA_DWORD, WORD_0 as SDWA_WORD_0};
pub use meaning::{
    Atomic, Comparison, Conversion, Element, MatrixPipeline, MatrixShape, MfmaTiming, Outcomes, Predicate,
};
pub use msbs::VgprMsbs;
pub use op::Op;

/// The distance in dwords that a branch cannot have with [`OFFSET_3F_BUG`](wavelift_target::Features::OFFSET_3F_BUG).
pub const FAULTY_BRANCH_OFFSET: i16 = 0x3f;
