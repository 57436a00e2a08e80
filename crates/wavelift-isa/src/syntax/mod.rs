//! LLVM's assembly syntax. The public items are the parts that a whole-file assembler shares.

mod cursor;
mod expr;
mod immediate;
mod modifiers;
mod names;
mod operand;
mod order;
mod parse;
mod print;
mod snippet;

pub use cursor::{Comments, Cursor, Name};
pub use expr::{Expr, Location, Scope, Specifier, Term, Value};
pub use names::SPECIAL_REGISTERS;
pub use parse::{Parsed, Pending};
pub use snippet::LocalLabels;
