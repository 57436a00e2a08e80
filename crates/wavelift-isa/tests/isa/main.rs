//! Tests of the instruction table through the crate's interface.

mod constants;
mod costs;
mod encodings;
mod llvm24;
mod rules;
mod shared;
mod snippets;
mod table;

use wavelift_isa::{Error, Isa};
use wavelift_target::Subtarget;

/// One processor of each family.
const PROCESSORS: [&str; 10] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx900", "gfx908", "gfx1010", "gfx1250"];

fn isa(processor: &str) -> Isa {
    Isa::new(Subtarget::new(processor.parse().unwrap()))
}

/// The bytes of one line, in hexadecimal.
fn assemble(isa: Isa, line: &str) -> Result<String, Error> {
    let mut bytes = Vec::new();
    isa.encode(&isa.parse(line)?.insts(), &mut bytes)?;
    Ok(hex(&bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}
