//! Running loops over lanes with the host's widest common vector instructions.

/// Defines a function whose body is compiled twice on x86-64: for AVX2 with FMA, and for the baseline.
/// A closure in the body is compiled alike, so one that is returned needs no further test of the host.
/// Rust fixes the result of every operation that the bodies use, so the choice changes only the speed.
macro_rules! vectorized {
    (
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident[$($generics:tt)*]($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    ) => {
        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name<$($generics)*>($($parameter: $type),*) $(-> $result)? {
            #[inline(never)]
            fn baseline<$($generics)*>($($parameter: $type),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                #[target_feature(enable = "avx2,fma")]
                #[inline(never)]
                fn wide<$($generics)*>($($parameter: $type),*) $(-> $result)? $body

                // SAFETY: the host has the two features that `wide` is compiled for.
                #[allow(unsafe_code, reason = "calling a `target_feature` function has no safe form")]
                return unsafe { wide($($parameter),*) };
            }
            baseline($($parameter),*)
        }
    };
}

pub(crate) use vectorized;

/// Has the host start to load a small value that will soon be read.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    // A value of no size has an unmapped address, which the host would search its page tables for.
    let start = if size_of_val(value) == 0 { BITS.as_ptr().cast() } else { std::ptr::from_ref(value).cast::<i8>() };
    let last = size_of_val(value).saturating_sub(1);
    for place in [start, start.wrapping_add(last / 2), start.wrapping_add(last)] {
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code, reason = "the hint has no safe form")]
        // SAFETY: a prefetch has no effect on the program, and every x86-64 host has it.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = place;
    }
}

/// Visits the lanes of a wave in a form that shows the optimizer that each is below 64, and that they come in 32s.
#[inline(always)]
pub fn each_lane(lanes: usize, mut visit: impl FnMut(usize)) {
    for half in 0..lanes / 32 {
        for index in 0..32 {
            visit(half % 2 * 32 + index);
        }
    }
}

const BITS: [u32; 32] = {
    let (mut bits, mut index) = ([0; 32], 0);
    while index < 32 {
        bits[index] = 1 << index;
        index += 1;
    }
    bits
};

/// Calls `visit` with each lane and a word that is all ones if `mask` has its bit, else zero.
#[inline(always)]
pub fn expand_mask(mask: u64, lanes: usize, mut visit: impl FnMut(usize, u32)) {
    for half in 0..lanes / 32 {
        let word = (mask >> (half % 2 * 32)) as u32;
        for (index, bit) in BITS.iter().enumerate() {
            visit(half % 2 * 32 + index, if word & bit != 0 { u32::MAX } else { 0 });
        }
    }
}

/// Sets each of `words` to its bit of `mask`, eight at a time.
#[inline(always)]
pub fn spread_mask(mask: u64, words: &mut [u32]) {
    static SPREAD: [[u32; 8]; 256] = {
        let (mut spread, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            spread[index / 8][index % 8] = ((index / 8) >> (index % 8)) as u32 & 1;
            index += 1;
        }
        spread
    };
    for (eight, byte) in words.as_chunks_mut().0.iter_mut().zip(mask.to_le_bytes()) {
        *eight = SPREAD[usize::from(byte)];
    }
}

/// The inverse of [`expand_mask`].
#[inline(always)]
pub fn gather_mask(words: &[u32; 64], lanes: usize) -> u64 {
    let mut mask = 0;
    for (half, words) in words.as_chunks::<32>().0.iter().enumerate().take(lanes / 32) {
        let mut word = 0;
        for index in 0..32 {
            word |= words[index] & BITS[index];
        }
        mask |= u64::from(word) << (32 * half);
    }
    mask
}
