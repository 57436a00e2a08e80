//! Assembly: assembled, written, and disassembled.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use wavelift_asm::{Options, assemble, assemble_raw, disassemble, disassemble_raw};
use wavelift_object::read::CodeObject;

/// One of each encoding, for a source that names no target.
const TARGETS: [&str; 9] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx900", "gfx908", "gfx1010"];
/// A line may rightly ask for much more, which only makes the fuzzer slow.
const MOST_BYTES: usize = 1 << 14;

fuzz_target!(|source: &[u8]| -> Corpus {
    let names_target = source.windows(14).any(|window| window == b".amdgcn_target");
    let target = TARGETS[source.len() % TARGETS.len()].parse().ok().filter(|_| !names_target);
    let options = Options { file_name: "input", target, wave: None };
    let Ok(object) = assemble(source, &options).map_err(|error| error.to_string()) else { return Corpus::Keep };
    if object.sections.iter().map(|section| section.data.len()).sum::<usize>() > MOST_BYTES {
        return Corpus::Reject;
    }
    for file in [object.to_linked(), object.to_relocatable()].into_iter().flatten() {
        CodeObject::parse(&file).expect("what is written can be read");
        // Disassembling costs several times all the rest, and has a target of its own.
        if file.len() < 4 * MOST_BYTES && source.len().is_multiple_of(7) {
            let _any_outcome = disassemble(&file, None, None, None);
        }
    }
    if let (Some(target), Ok(code)) = (target, assemble_raw(source, &options)) {
        let text = disassemble_raw(&code, target, None).expect("any bytes can be disassembled");
        assert_eq!(assemble_raw(text.as_bytes(), &options).unwrap_or_else(|error| panic!("{error}")), code);
    }
    Corpus::Keep
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    wavelift_reader_fuzz::words::mutate(data, size, most, seed)
});
