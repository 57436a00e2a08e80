//! LIR: read, printed, read again, and compiled to a code object.

#![no_main]

use wavelift_pipeline::lir::resume;
use wavelift_pipeline::{Form, Goal, Options};
use wavelift_reader_fuzz::assert_fit_for_a_terminal;
use wavelift_text::lir::read;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut options = Options::default();
    if !input.windows(7).any(|word| word == b"target(") {
        options.lower.target = "gfx942".parse().ok();
    }
    let document = match read(input, "input", &options.lower) {
        Ok(document) => document,
        Err(error) => return assert_fit_for_a_terminal(&error.to_string()),
    };
    let printed = document.to_string();
    let again =
        read(printed.as_bytes(), "printed", &options.lower).unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(again.to_string(), printed);
    if let Err(error) = resume(document, "input", &options, None, &Goal::end_of(Form::Code)) {
        assert_fit_for_a_terminal(&error.to_string());
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    wavelift_reader_fuzz::words::mutate(data, size, most, seed)
});
