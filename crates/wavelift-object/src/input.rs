//! What the readers of ELF, of metadata and of old formats share.

use std::borrow::Cow;

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct ReadError {
    /// The offset in the file.
    pub offset: u64,
    /// What is wrong there.
    pub cause: String,
}

impl ReadError {
    /// An error at `offset`.
    pub fn new(offset: u64, cause: impl ToString) -> Self {
        Self { offset, cause: cause.to_string() }
    }
}

/// A note.
#[derive(Clone, Copy, Debug)]
pub struct Note<'a> {
    /// Who defines its type, such as `AMDGPU`.
    pub owner: &'a [u8],
    /// Its type.
    pub kind: u32,
    /// Its contents.
    pub data: &'a [u8],
    /// The offset of its section in the file.
    pub offset: u64,
}

/// The same as [`String::from_utf8_lossy`], which checks valid text several times more slowly.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
