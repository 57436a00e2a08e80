//! A set of nodes whose last member is found in a few steps, however many there are.

/// Bits in words, with a second level that has a bit for each word that is not empty.
#[derive(Default)]
pub(super) struct Ready {
    words: Vec<u64>,
    summary: Vec<u64>,
}

impl Ready {
    /// Empties it, for nodes below `count`.
    pub fn reset(&mut self, count: usize) {
        self.words.clear();
        self.words.resize(count.div_ceil(64), 0);
        self.summary.clear();
    }

    #[inline]
    pub fn insert(&mut self, node: u32) {
        let word = node as usize / 64;
        self.words[word] |= 1 << (node % 64);
        if self.summary.len() <= word / 64 {
            self.summary.resize(word / 64 + 1, 0);
        }
        self.summary[word / 64] |= 1 << (word % 64);
    }

    #[inline]
    pub fn remove(&mut self, node: u32) {
        let word = node as usize / 64;
        self.words[word] &= !(1 << (node % 64));
        if let (0, Some(summary)) = (self.words[word], self.summary.get_mut(word / 64)) {
            *summary &= !(1 << (word % 64));
        }
    }

    #[inline]
    pub fn last(&mut self) -> Option<u32> {
        while self.summary.pop_if(|summary| *summary == 0).is_some() {}
        let word = 64 * (self.summary.len().checked_sub(1)?) as u32 + self.summary.last()?.ilog2();
        Some(64 * word + self.words[word as usize].ilog2())
    }
}
