//! Why an instruction could not be read, written or accepted.

/// A fault in an instruction, in its bytes or in its text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause.
    pub message: String,
    /// For text, the offset in bytes of the fault within it.
    pub position: usize,
}

impl Error {
    /// A fault at `position` in some text.
    #[cold]
    pub fn at(position: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), position }
    }
}

/// A broken rule. It costs nothing to make, since trying a shorter form fails often.
pub(crate) type Fault = &'static str;

#[inline]
pub(crate) fn require(condition: bool, fault: Fault) -> Result<(), Fault> {
    if condition { Ok(()) } else { Err(fault) }
}
