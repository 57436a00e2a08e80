//! A table from names and numbers to whatever they stand for.

use rustc_hash::FxHashMap;

use super::cursor::Name;

/// Numbers below a limit index an array, so the usual `%12` and `!12` are never hashed.
#[derive(Default)]
pub(super) struct NameTable<'a, T> {
    dense: Vec<T>,
    dense_limit: usize,
    sparse: FxHashMap<u32, T>,
    /// Names of up to seven bytes, each packed with its length.
    short: FxHashMap<u64, T>,
    long: FxHashMap<&'a [u8], T>,
    /// How many names to make room for when the first arrives.
    expected_names: usize,
}

impl<'a, T: Clone + Default> NameTable<'a, T> {
    /// Empties the table for a stretch of text `text_len` bytes long. Its size stays proportional to that.
    pub(super) fn reset(&mut self, text_len: usize) {
        self.dense.clear();
        self.dense_limit = 256 + text_len / 8;
        self.expected_names = text_len / 64;
        self.sparse = FxHashMap::default();
        if self.short.capacity().max(self.long.capacity()) > 64 + 4 * self.expected_names {
            (self.short, self.long) = Default::default();
        }
        self.short.clear();
        self.long.clear();
    }

    /// The entry for `name`, which starts as the default.
    #[inline(always)]
    pub(super) fn entry(&mut self, name: Name<'a>) -> &mut T {
        match name {
            Name::Number(number) if (number as usize) < self.dense.len() => &mut self.dense[number as usize],
            Name::Number(number) => self.new_number(number),
            Name::Text(text) => self.named_entry(text),
        }
    }

    #[inline(never)]
    fn named_entry(&mut self, text: &'a [u8]) -> &mut T {
        let len = text.len() as u64;
        // The two ends overlap, so a name takes two loads whatever its length.
        let key = match (text, text.first_chunk().zip(text.last_chunk())) {
            ([_, _, _, _, _, _, _, _, ..] | [], _) => return self.long_entry(text),
            (_, Some((&first, &last))) => {
                u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
            }
            _ => u64::from_le_bytes([text[0], text[text.len() / 2], text[text.len() - 1], 0, 0, 0, 0, 0]),
        };
        if self.short.is_empty() {
            self.short.reserve(self.expected_names);
        }
        self.short.entry(key | len << 56).or_default()
    }

    #[inline(never)]
    fn long_entry(&mut self, text: &'a [u8]) -> &mut T {
        self.long.entry(text).or_default()
    }

    #[cold]
    fn new_number(&mut self, number: u32) -> &mut T {
        if number as usize >= self.dense_limit {
            return self.sparse.entry(number).or_default();
        }
        self.dense.resize((number as usize + 64).min(self.dense_limit), T::default());
        &mut self.dense[number as usize]
    }
}
