//! Why valid IR cannot be compiled.

/// The cause of an error whose place is not yet attached.
#[derive(Clone, Debug)]
pub(crate) struct Unsupported(pub Box<str>);

pub(crate) type Result<T = (), E = Unsupported> = std::result::Result<T, E>;

/// An `Err` of [`Unsupported`] with a formatted message.
macro_rules! unsupported {
    ($($message:tt)*) => {
        Err($crate::error::Unsupported(format!($($message)*).into()))
    };
}

pub(crate) use unsupported;
