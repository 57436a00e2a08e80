//! Clang offload bundles: a table of entries by target, then their bytes, perhaps all compressed.

mod build;
mod compress;
pub(crate) mod group;

use std::borrow::Cow;

use wavelift_object::read::ReadError;

use crate::{Entry, Group};

pub(crate) use build::mixed_feature;
pub use build::{BuildError, Builder};
pub use compress::{Compression, MAX_DECOMPRESSED_BYTES};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// An entry's offset, size and ID length.
const ENTRY_HEADER_SIZE: u64 = 24;
/// The most entries in a bundle. Real ones have one for each of a few dozen targets.
pub const MAX_ENTRIES: u64 = 1024;
/// Newer HIP runtimes read no more of a bundle than this to find its entries.
pub const TABLE_SIZE_LIMIT: usize = 4096;

pub(crate) fn starts_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || compress::starts_header(bytes)
}

/// The offset of the first bundle in `bytes`.
pub(crate) fn find(bytes: &[u8]) -> Option<usize> {
    let plain = memchr::memmem::find(bytes, MAGIC);
    let mut candidates = memchr::memmem::find_iter(&bytes[..plain.unwrap_or(bytes.len())], compress::MAGIC);
    candidates.find(|&at| compress::starts_header(&bytes[at..])).or(plain)
}

/// Reads the little-endian fields of a header.
struct Fields<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    fn take(&mut self, size: u64) -> Result<&'a [u8], ReadError> {
        let field = usize::try_from(size).ok().and_then(|size| self.bytes.get(self.at..)?.get(..size));
        let field =
            field.ok_or_else(|| ReadError::new(self.at as u64, "the bundle's header is truncated or corrupt"))?;
        self.at += field.len();
        Ok(field)
    }

    fn number(&mut self, size: u64) -> Result<u64, ReadError> {
        Ok(self.take(size)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

/// Reads the bundle at the start of `bytes`, which lie at `offset` in their file.
pub(crate) fn read(bytes: &[u8], offset: u64) -> Result<Group<'_>, ReadError> {
    let in_file = |error: ReadError| ReadError::new(offset + error.offset, error.cause);
    if !bytes.starts_with(compress::MAGIC) {
        let (entries, table_size) = read_table(bytes).map_err(in_file)?;
        // An entry that ends past the file is an error of its own, and must not hide the bundles that follow.
        let ends = entries.iter().map(|entry| entry.range.end).filter(|&end| end <= bytes.len() as u64);
        let mut size = ends.fold(table_size as u64, u64::max);
        if entries.iter().any(|entry| entry.range.end > bytes.len() as u64) {
            size += find(&bytes[size as usize..]).unwrap_or(bytes.len() - size as usize) as u64;
        }
        let bytes = Cow::Borrowed(&bytes[..size as usize]);
        return Ok(Group { index: None, offset, end: offset + size, compression: None, table_size, entries, bytes });
    }
    let (compression, plain, size) = compress::decompress(bytes).map_err(in_file)?;
    let (entries, table_size) = read_table(&plain).map_err(|error| {
        ReadError::new(offset, format!("at {:#x} of the decompressed bundle: {}", error.offset, error.cause))
    })?;
    let (end, compression) = (offset + size as u64, Some(compression));
    Ok(Group { index: None, offset, end, compression, table_size, entries, bytes: Cow::Owned(plain) })
}

fn read_table(bytes: &[u8]) -> Result<(Vec<Entry>, usize), ReadError> {
    if !bytes.starts_with(MAGIC) {
        return Err(ReadError::new(0, "an offload bundle should start here, but its magic number is missing"));
    }
    let mut fields = Fields { bytes, at: MAGIC.len() };
    let count = fields.number(8)?;
    if count > MAX_ENTRIES {
        let cause = format!("the bundle claims {count} entries, and the limit is {MAX_ENTRIES}");
        return Err(ReadError::new(MAGIC.len() as u64, cause));
    }
    let mut entries = Vec::new();
    for _ in 0..count {
        let (start, size, id_size) = (fields.number(8)?, fields.number(8)?, fields.number(8)?);
        if id_size > TABLE_SIZE_LIMIT as u64 {
            return Err(ReadError::new(fields.at as u64 - 8, format!("an entry's ID claims {id_size} bytes")));
        }
        let id = String::from_utf8_lossy(fields.take(id_size)?).into_owned();
        entries.push(Entry { id: Some(id), range: start..start.saturating_add(size) });
    }
    Ok((entries, fields.at))
}
