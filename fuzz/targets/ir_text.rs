//! LLVM IR as text.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| wavelift_reader_fuzz::read_ir(input));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    wavelift_reader_fuzz::words::mutate(data, size, most, seed)
});
