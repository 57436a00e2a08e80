//! LLVM IR as bitcode.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|input: &[u8]| -> Corpus {
    // Anything else is read as text. The second is the magic number of the wrapper.
    if !input.starts_with(b"BC\xc0\xde") && !input.starts_with(b"\xde\xc0\x17\x0b") {
        return Corpus::Reject;
    }
    wavelift_reader_fuzz::read_ir(input);
    Corpus::Keep
});
