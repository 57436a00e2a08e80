use wavelift_object::read::CodeObject;
use wavelift_object::write::{Object, Place, SymbolId};
use wavelift_object::{CodeObjectVersion, Field, RelocationKind, Visibility};

use crate::sample::{self, TEXT};

/// Checks that a linked form of the sample, by any linker, has the meaning that the sample describes.
pub fn check_linked_sample(bytes: &[u8]) {
    let file = CodeObject::parse(bytes).unwrap();
    let address = |name: &str| file.symbols.iter().find(|symbol| symbol.name == name).unwrap().value;
    let section = |name: &str| file.sections.iter().find(|section| section.name == name).unwrap().address;
    let word = |at: u64| {
        i32::from_le_bytes(*file.bytes_from(file.section_at(at).unwrap(), at).unwrap().first_chunk().unwrap())
    };
    let reached = |at: u64| at.wrapping_add_signed(word(at).into()) - 4;
    let loaded = |at: u64| {
        let relocation = file.relocations.iter().find(|relocation| relocation.offset == at).unwrap();
        (relocation.symbol.as_ref().map(|symbol| &*symbol.name), relocation.addend as u64)
    };

    assert!(file.is_linked && file.section_table_end == bytes.len() as u64);
    assert_eq!((file.version, file.target.to_string().as_str()), (CodeObjectVersion::V6, "gfx942:xnack-"));
    assert_eq!(file.segments[0].address, 0);
    assert!(
        file.segments.windows(2).all(|pair| (pair[0].address + pair[0].size) / 4096 < pair[1].address.div_ceil(4096))
    );
    for section in file.sections.iter().filter(|section| section.is_allocated && !section.data.is_empty()) {
        let segment = file.segments.iter().rfind(|segment| segment.address <= section.address).unwrap();
        assert!(segment.data[(section.address - segment.address) as usize..].starts_with(section.data));
    }
    let mut exported: Vec<_> = file.dynamic_symbols.iter().map(|symbol| &*symbol.name).collect();
    exported.sort_unstable();
    assert_eq!(exported, ["buffer", "outside", "pointers", "scale", "scale.kd"]);
    assert_eq!(address("buffer") % (1 << 14), 0);

    let [kernel] = &file.kernels().unwrap()[..] else { panic!("the sample has one kernel") };
    let entry = address("scale");
    assert_eq!((kernel.name(), kernel.entry, kernel.descriptor.get(Field::KernargSize)), ("scale", entry, 8));
    assert_eq!(file.metadata().unwrap(), Some(sample::metadata()));
    assert_eq!((reached(entry + 4), word(entry + 12)), (section(".rodata") + 8, -1));
    assert_eq!(loaded(reached(entry + 20)), (Some("pointers"), 0));
    assert_eq!(loaded(reached(entry + 28)), (None, section(".init_array")));
    assert_eq!(loaded(address("pointers")), (None, address("buffer") + 4));
    assert_eq!(loaded(address("pointers") + 8), (Some("outside"), 4));
    assert_eq!(loaded(section(".init_array")), (None, entry + 4));
    assert_eq!(loaded(section(".init_array") + 8), (None, address("helper") + 4));
    assert!(file.relocations.iter().all(|relocation| relocation.kind.is_loadable() && relocation.section.is_none()));
}

#[test]
fn linking_resolves_each_kind_of_reference() {
    let bytes = sample::object().to_linked().unwrap();
    check_linked_sample(&bytes);
    assert!(bytes.len() < 32 * 1024, "zeroed variables take no room in the file");
}

#[test]
fn a_relocatable_shows_its_kernel_and_entry() {
    let bytes = sample::object().to_relocatable().unwrap();
    let file = CodeObject::parse(&bytes).unwrap();
    let kernel = &file.kernels().unwrap()[0];
    assert!(!file.is_linked);
    assert_eq!((kernel.entry, &*file.sections[kernel.entry_section.unwrap()].name), (256, ".text"));
}

#[test]
fn an_empty_object_is_valid() {
    let object = Object::new("gfx1100".parse().unwrap(), CodeObjectVersion::V4);
    for bytes in [object.to_linked().unwrap(), object.to_relocatable().unwrap()] {
        let file = CodeObject::parse(&bytes).unwrap();
        assert_eq!((file.version, file.target, file.kernels().unwrap().len()), (object.version, object.target, 0));
    }
}

#[test]
fn what_cannot_be_linked_is_named() {
    let refusal = |spoil: fn(&mut Object)| {
        let mut object = sample::object();
        spoil(&mut object);
        object.to_linked().unwrap_err().to_string()
    };
    let missing = refusal(|object| {
        let symbol = sample::define(object, "missing", Some(Visibility::Default), Place::Undefined);
        sample::refer(object, (TEXT, 0), RelocationKind::Rel32Lo, symbol);
    });
    assert_eq!(missing, "undefined symbol \"missing\"");
    let outside = refusal(|object| sample::refer(object, (TEXT, 510), RelocationKind::Rel32Lo, SymbolId(0)));
    assert_eq!(outside, "R_AMDGPU_REL32_LO against \"helper\" lies outside its section's data");
    assert!(
        refusal(|object| sample::refer(object, (TEXT, 0), RelocationKind::Abs32, SymbolId(0))).contains("exported")
    );
    assert_eq!(refusal(|object| object.symbols[0].name = "scale".to_owned()), "symbol \"scale\" is defined twice");
    assert!(refusal(|object| object.symbols[0].name.push('\0')).contains("NUL"));
    assert!(refusal(|object| object.sections[1].zeroed_size = u64::MAX).contains("the limit is"));
    let generic =
        refusal(|object| (object.target, object.version) = ("gfx11-generic".parse().unwrap(), CodeObjectVersion::V5));
    assert_eq!(generic, "gfx11-generic needs code object v6 or later, not v5");
}

#[test]
fn every_truncation_is_an_error() {
    let bytes = sample::object().to_relocatable().unwrap();
    for length in 0..bytes.len() {
        assert!(CodeObject::parse(&bytes[..length]).is_err(), "{length}");
    }
    assert!(CodeObject::parse(&bytes[..100]).unwrap_err().to_string().contains("truncated"));
}

#[test]
fn corruption_is_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for sound in [sample::object().to_linked().unwrap(), sample::object().to_relocatable().unwrap()] {
        for _ in 0..2000 {
            let mut bytes = sound.clone();
            for _ in 0..4 {
                // The headers and tables lie at the two ends.
                let distance = random.usize(..1500);
                let at = if random.bool() { distance } else { bytes.len() - 1 - distance };
                bytes[at] = if random.bool() { 0xff } else { random.u8(..) };
            }
            refused += usize::from(CodeObject::parse(&bytes).and_then(|file| file.kernels()).is_err());
        }
    }
    assert!((500..3900).contains(&refused), "{refused}");
}
