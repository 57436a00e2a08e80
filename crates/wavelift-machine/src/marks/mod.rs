//! Marks on the bits that nothing wrote, or that came from past a buffer's end or a race, and the reports of their use.
//!
//! This is the state. `load_store` moves marks through memory, and `unwritten` through the ALUs.

mod lds;
mod origin;
mod registers;
mod scratch;
mod uses;

pub use lds::LdsMarks;
pub use origin::{HALVES, Memory, Origin, Rival, Site, Sites, Word};
pub use registers::{Cell, RegisterMarks, SCC_SLOT, lanes_with};
pub use scratch::ScratchOrigins;
pub use uses::Use;
