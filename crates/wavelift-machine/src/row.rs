//! A value for each lane, and masks of lanes.

use std::ops::{Deref, DerefMut};

/// One vector register. A wave of 32 uses the first half.
#[derive(Clone, Copy, PartialEq)]
#[repr(align(64))]
pub struct Row(pub [u32; 64]);

impl Default for Row {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Deref for Row {
    type Target = [u32; 64];

    #[inline(always)]
    fn deref(&self) -> &[u32; 64] {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u32; 64] {
        &mut self.0
    }
}

impl Row {
    /// Copies the first 32 lanes or all 64. A length that is known needs no call.
    #[inline(always)]
    pub fn copy_lanes(&mut self, source: &Self, lanes: usize) {
        self[..32].copy_from_slice(&source[..32]);
        if lanes > 32 {
            self[32..].copy_from_slice(&source[32..]);
        }
    }

    /// What undefined storage holds: bits that differ from place to place and are the same on every run.
    #[inline(always)]
    pub fn garbage(seed: u32) -> Self {
        let mut row = Self::default();
        let mut word = (seed ^ 0x5bd1_e995).wrapping_mul(0x9e37_79b1);
        for lane in &mut row.0 {
            word = word.wrapping_add(0x6d2b_79f5);
            *lane = word ^ word >> 15;
        }
        row
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
