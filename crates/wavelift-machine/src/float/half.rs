//! Half precision, converted without branches so that loops over lanes vectorize.

/// The bits of an f16.
#[derive(Clone, Copy, Debug)]
pub struct Half(pub u16);

impl Half {
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        Self::low_to_f32(self.0.into())
    }

    /// The value of a register's low half. A loop that has no narrower type than the register's vectorizes best.
    #[inline(always)]
    pub fn low_to_f32(word: u32) -> f32 {
        let magnitude = word & 0x7fff;
        let bits = if magnitude < 0x400 {
            (magnitude as i32 as f32 / 16_777_216.0).to_bits()
        } else if magnitude < 0x7c00 {
            (magnitude << 13) + ((127 - 15) << 23)
        } else {
            magnitude << 13 | 0x7f80_0000
        };
        f32::from_bits(bits | (word & 0x8000) << 16)
    }

    /// Rounds to nearest, ties to even.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        let magnitude = value.to_bits() & 0x7fff_ffff;
        let bits = if magnitude < (127 - 14) << 23 {
            // The last place of 0.5 is the smallest denormal half, so the host's addition does the rounding.
            (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits())
        } else if magnitude <= 0x7f80_0000 {
            ((magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00)
        } else {
            0x7e00 | magnitude >> 13 & 0x3ff
        };
        Self((bits | value.to_bits() >> 16 & 0x8000) as u16)
    }

    /// Rounds once: the step through f32 rounds to odd, which keeps ties apart from their neighbours.
    #[inline(always)]
    pub fn from_f64(value: f64) -> Self {
        const DROPPED: u64 = (1 << 29) - 1;
        let bits = value.to_bits();
        Self::from_f32(f64::from_bits((bits | ((bits & DROPPED) + DROPPED)) & !DROPPED) as f32)
    }
}

/// Rounds a number that is not NaN to bf16, to nearest with ties to even.
#[inline(always)]
pub fn nearest_bf16(value: f32) -> u16 {
    (value.to_bits().wrapping_add(0x7fff + (value.to_bits() >> 16 & 1)) >> 16) as u16
}
