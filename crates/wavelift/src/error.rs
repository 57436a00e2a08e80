//! Why compiling failed.

use std::fmt;

/// The step that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call is wrong, as with an unknown target.
    Options,
    /// An input cannot be read: it is not valid IR, or it passes a limit of the reader.
    Input,
    /// The IR is valid, but it uses what wavelift does not support or does not fit the target.
    Compilation,
}

/// Why compiling failed. It displays as `file:line:column: cause`, followed by the line in question.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    detail: Detail,
}

#[derive(Clone, Debug)]
enum Detail {
    Message(String),
    Located(wavelift_ir::Error),
}

impl Error {
    pub(crate) fn in_options(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Options, detail: Detail::Message(message.to_string()) }
    }

    pub(crate) fn in_ir(kind: ErrorKind, error: wavelift_ir::Error) -> Self {
        Self { kind, detail: Detail::Located(error) }
    }

    /// The step that failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, without its place.
    pub fn message(&self) -> &str {
        match &self.detail {
            Detail::Message(message) => message,
            Detail::Located(error) => error.message(),
        }
    }

    /// The name of the input at fault, if one is.
    pub fn input(&self) -> Option<&str> {
        self.located().map(wavelift_ir::Error::file)
    }

    /// The line of that input, from 1.
    pub fn line(&self) -> Option<u32> {
        self.located()?.line()
    }

    /// The column in that line, in characters from 1.
    pub fn column(&self) -> Option<u32> {
        self.located()?.column()
    }

    fn located(&self) -> Option<&wavelift_ir::Error> {
        if let Detail::Located(error) = &self.detail { Some(error) } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Detail::Message(message) => f.write_str(message),
            Detail::Located(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
