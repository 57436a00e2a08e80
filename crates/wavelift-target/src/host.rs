//! The floating-point mode of the host's own processor.
//!
//! Constant folding and the emulator compute with the host's arithmetic, and rely on IEEE's defaults. A program that
//! embeds wavelift may have changed them: `-ffast-math` and `torch.set_flush_denormal` both flush denormals.

#![allow(unsafe_code, reason = "the standard library does not reach the control register")]

/// Does `work` with rounding to nearest, denormals and no traps. Threads that it starts inherit that, or start so.
pub fn with_ieee_arithmetic<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(u64);

    impl Drop for Restore {
        fn drop(&mut self) {
            exchange_mode(self.0);
        }
    }

    /// No arithmetic can be moved out of a call.
    #[inline(never)]
    fn call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    let _restore = Restore(exchange_mode(DEFAULT_MODE));
    call(work)
}

/// MXCSR has every exception masked, and FPCR is all zeros.
const DEFAULT_MODE: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

#[cfg(target_arch = "x86_64")]
fn exchange_mode(new: u64) -> u64 {
    let mut old = 0_u32;
    // SAFETY: both pointers are to dwords, and the mode is the one that Rust assumes or else the caller's own.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &(new as u32), options(nostack))
    };
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn exchange_mode(new: u64) -> u64 {
    let old;
    // SAFETY: the mode is the one that Rust assumes, or else the caller's own.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new, options(nostack)) };
    old
}

/// Other hosts must keep their defaults themselves.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn exchange_mode(new: u64) -> u64 {
    new
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn denormals_are_kept_inside_and_flushed_again_afterwards() {
        let halve = || (black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits();
        let flush_to_zero = if cfg!(target_arch = "x86_64") { 1 << 15 } else { 1 << 24 };
        exchange_mode(DEFAULT_MODE | flush_to_zero);
        let results = [with_ieee_arithmetic(halve), halve()];
        exchange_mode(DEFAULT_MODE);
        assert_eq!(results, [0x40_0000, 0]);
    }
}
