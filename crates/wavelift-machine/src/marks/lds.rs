//! The marks of a workgroup's LDS.

use super::origin::Origin;

#[derive(Default)]
pub struct LdsMarks {
    /// The marked bits of each byte.
    pub bits: Vec<u8>,
    /// One for every two bytes. It is empty until a marked value is stored.
    origins: Vec<Origin>,
}

impl LdsMarks {
    pub fn reset(&mut self, bytes: usize) {
        self.bits.clear();
        self.bits.resize(bytes, u8::MAX);
        self.origins.clear();
    }

    pub fn origin(&self, address: usize) -> Origin {
        self.origins.get(address / 2).copied().unwrap_or_default()
    }

    pub fn set_origin(&mut self, address: usize, origin: Origin) {
        if self.origins.is_empty() {
            self.origins.resize(self.bits.len().div_ceil(2), Origin::default());
        }
        self.origins[address / 2] = origin;
    }
}
