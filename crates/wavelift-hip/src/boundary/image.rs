//! Code that a program passes without its size, which the headers of the format then give.

use super::host_memory::HostRange;
use super::loaded;
use crate::abi::{Address, Array};

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const SHT_NOBITS: u64 = 8;

/// A code object or an offload bundle in the program's memory.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Image(Array<u8>);

impl Image {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    fn address(self) -> Address {
        self.0.address()
    }

    /// It reads no further than the first byte that differs.
    fn starts_with(self, magic: &[u8]) -> bool {
        magic.iter().zip(0..).all(|(&byte, index)| self.0.at(index) == Ok(byte))
    }

    fn number(self, offset: u64, size: u64) -> Option<u64> {
        (0..size).rev().try_fold(0, |number, index| Some(number << 8 | u64::from(self.0.at(offset + index).ok()?)))
    }

    fn size(self) -> Option<u64> {
        if self.starts_with(b"\x7fELF\x02\x01") {
            let (table, entry_size, count) = (self.number(0x28, 8)?, self.number(0x3a, 2)?, self.number(0x3c, 2)?);
            let table_end = table.checked_add(entry_size * count)?;
            (0..count).map(|index| table + index * entry_size).try_fold(table_end.max(64), |end, section| {
                let size = if self.number(section + 4, 4)? == SHT_NOBITS { 0 } else { self.number(section + 0x20, 8)? };
                Some(end.max(self.number(section + 0x18, 8)?.checked_add(size)?))
            })
        } else if self.starts_with(BUNDLE_MAGIC) {
            let count = self.number(24, 8).filter(|&count| count <= wavelift_inspect::bundle::MAX_ENTRIES)?;
            let (mut entry, mut end) = (32, 0);
            for _ in 0..count {
                end = self.number(entry, 8)?.checked_add(self.number(entry + 8, 8)?)?.max(end);
                let id_size = self.number(entry + 16, 8)?;
                entry +=
                    24 + Some(id_size).filter(|&size| size <= wavelift_inspect::bundle::TABLE_SIZE_LIMIT as u64)?;
            }
            Some(end.max(entry))
        } else if self.starts_with(b"CCOB") {
            match self.number(4, 2)? {
                // This version does not give its size, but only compilers write it, and into a program's file.
                1 => loaded::end_of_segment(self.address()).map(|end| end - self.address()),
                2 => self.number(8, 4),
                _ => self.number(8, 8),
            }
        } else {
            None
        }
    }

    /// Gives `reader` its bytes, if it is of a known format.
    pub fn read<R>(self, reader: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let size = self.size().filter(|&size| size < 1 << 40)?;
        Some(HostRange { address: self.address(), size }.read(reader))
    }
}
