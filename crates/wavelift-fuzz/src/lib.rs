//! Differential testing with random kernels.
//!
//! A seed gives a [`Program`], which terminates and has no undefined behaviour. It is written out twice: as a kernel,
//! which wavelift compiles and emulates, and as a host function, which `lli-22` runs once for each work-item. The two
//! must leave the same bytes in the output buffer.

mod emit;
mod generate;
mod gpu;
pub mod host;
mod machine_passes;
mod program;
mod reduce;
mod target;

pub use generate::Features;
pub use gpu::{Compiler, Failure, STACK_BYTES};
pub use machine_passes::check_mir;
pub use program::Program;
pub use reduce::reduce;
pub use target::Target;
