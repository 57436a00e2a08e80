//! A set of numbers whose least member is found in a few steps, however many there are.

/// Bits in words, with a second level that has a bit for each word that is not empty.
#[derive(Default)]
pub(super) struct Ready {
    words: Vec<u64>,
    summary: Vec<u64>,
    /// The least member, or `u32::MAX`.
    least: u32,
}

impl Ready {
    /// Empties it, for numbers below `count`.
    pub fn reset(&mut self, count: usize) {
        // One that has been emptied has only zeros.
        if self.least != u32::MAX {
            self.words.clear();
            self.summary.clear();
        }
        self.words.resize(count.div_ceil(64), 0);
        self.summary.resize(count.div_ceil(64 * 64), 0);
        self.least = u32::MAX;
    }

    #[inline]
    pub fn insert(&mut self, number: u32) {
        let word = number as usize / 64;
        self.words[word] |= 1 << (number % 64);
        self.summary[word / 64] |= 1 << (word % 64);
        self.least = self.least.min(number);
    }

    #[inline]
    pub fn remove(&mut self, number: u32) {
        let word = number as usize / 64;
        self.words[word] &= !(1 << (number % 64));
        if self.words[word] == 0 {
            self.summary[word / 64] &= !(1 << (word % 64));
        }
        if number == self.least {
            let group = (word / 64..self.summary.len()).find(|&group| self.summary[group] != 0);
            self.least = group.map_or(u32::MAX, |group| {
                let word = 64 * group as u32 + self.summary[group].trailing_zeros();
                64 * word + self.words[word as usize].trailing_zeros()
            });
        }
    }

    #[inline]
    pub fn least(&self) -> Option<u32> {
        (self.least != u32::MAX).then_some(self.least)
    }
}
