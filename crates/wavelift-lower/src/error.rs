//! Why valid IR cannot be compiled.

use wavelift_ir::{Global, Inst};

/// Valid IR that cannot be compiled, and where it is.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The function or variable at fault.
    pub global: Global,
    /// The instruction at fault, if it is one.
    pub inst: Option<Inst>,
    /// What is missing.
    pub message: String,
}

/// The cause of an [`Error`] whose place is not yet attached.
#[derive(Clone, Debug)]
pub(crate) struct Unsupported(pub Box<str>);

pub(crate) type Result<T = (), E = Unsupported> = std::result::Result<T, E>;

impl Unsupported {
    pub fn at(self, global: Global, inst: Option<Inst>) -> Error {
        Error { global, inst, message: self.0.into() }
    }
}

/// An `Err` of [`Unsupported`] with a formatted message.
macro_rules! unsupported {
    ($($message:tt)*) => {
        Err($crate::error::Unsupported(format!($($message)*).into()))
    };
}

pub(crate) use unsupported;
