//! Where in the code and in memory something went wrong. The names of the fields are the keys of the JSON.

use std::fmt;

use serde::Serialize;

/// A place in the program's source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Source {
    /// The file's path, as the compiler saw it.
    pub file: String,
    /// Counted from 1.
    pub line: u64,
    /// Counted from 1.
    pub column: Option<u64>,
}

/// An instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Place {
    /// Its address in the code object, which a disassembler shows; on the device if no code object has it.
    pub address: u64,
    /// The function that holds it, demangled.
    pub function: Option<String>,
    /// Its distance from the start of that function.
    pub offset: Option<u64>,
    /// As a disassembler writes it.
    pub instruction: Option<String>,
    /// Its line, which for inlined code is the innermost.
    pub source: Option<Source>,
    /// The calls that were inlined, the innermost first.
    pub inlined_at: Vec<Source>,
}

/// A call that has not returned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Call {
    /// The calling instruction.
    #[serde(flatten)]
    pub place: Place,
    /// How often it repeats, in a recursion.
    pub count: usize,
}

/// A byte in an allocation, or one that was reached from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Allocation {
    /// What the allocation is called, or `LDS` or `scratch`.
    pub name: String,
    /// The byte's distance from its start.
    pub offset: i64,
    /// Its bytes.
    pub size: u64,
}

impl Allocation {
    /// A byte of a workgroup's `size` bytes of LDS.
    pub(crate) fn lds(address: u64, size: usize) -> Self {
        Self { name: "LDS".to_owned(), offset: address as i64, size: size as u64 }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

impl fmt::Display for Place {
    /// Such as `softmax.py:12:5, softmax+0x1c (0x181c): s_endpgm`, and a further line for each inlined call.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.iter().try_for_each(|source| write!(f, "{source}, "))?;
        match (&self.function, self.offset) {
            (Some(function), Some(offset)) => write!(f, "{function}+{offset:#x} ({:#x})", self.address)?,
            _ => write!(f, "{:#x}", self.address)?,
        }
        self.instruction.iter().try_for_each(|text| write!(f, ": {text}"))?;
        self.inlined_at.iter().try_for_each(|source| write!(f, "\n    inlined at {source}"))
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of {}, which has {} bytes", self.offset, self.name, self.size)
    }
}
