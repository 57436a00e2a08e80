//! HSA code objects: ELF, kernel descriptors and metadata.
//!
//! [`read::CodeObject`] reads any producer's file. [`write::Object`] describes one, to be linked or written as a
//! relocatable. Both share the [`metadata`] model and the [`KernelDescriptor`].
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod descriptor;
mod elf;
mod input;
pub mod kernarg;
mod legacy;
pub mod metadata;
pub mod read;
pub mod write;

pub use descriptor::{DirectiveError, Field, KernelDescriptor, KernelDirectives};
pub use elf::{Binding, CodeObjectVersion, RelocationKind, SymbolKind, Visibility, code_padding, symbol_directives};
