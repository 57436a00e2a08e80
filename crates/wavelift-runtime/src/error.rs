//! Why loading or running fails.

use wavelift_machine::{Failure, Fault, MemoryError};

/// Why loading or running failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device cannot be emulated, or the runtime would refuse the code object.
    #[error("{0}")]
    Load(String),
    /// The kernel does not exist, or the launch does not suit it.
    #[error("{0}")]
    Launch(String),
    /// An allocation is too large, or the host used memory that the device does not have.
    #[error("{0}")]
    Memory(String),
    /// The kernel did something wrong.
    #[error("{0}")]
    Fault(Box<Fault>),
    /// The caller stopped the kernel.
    #[error("the kernel was interrupted")]
    Interrupted,
    /// The trace could not be written.
    #[error("cannot write the trace: {0}")]
    Trace(std::io::Error),
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        Self::Memory(error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Fault(fault) => Self::Fault(fault),
            Failure::Trace(error) => Self::Trace(error),
        }
    }
}
