//! Disassembly that assembles again.

use wavelift_asm::{disassemble, disassemble_raw};
use wavelift_object::read::CodeObject;

use crate::{KERNEL, linked, listing, object, options};

fn loaded(file: &[u8]) -> Vec<Vec<u8>> {
    let sections = CodeObject::parse(file).unwrap().sections;
    let is_content = |name: &str| [".text", ".rodata", ".data", ".note"].contains(&name);
    sections.iter().filter(|section| is_content(&section.name)).map(|section| section.data.to_vec()).collect()
}

#[test]
fn linked_and_relocatable_objects_read_back() {
    let file = linked(KERNEL);
    let text = listing(&file);
    for line in [
        "s_add_u32 s4, s4, steps@rel32@lo+4",
        "s_addc_u32 s7, s7, pointers@gotpcrel32@hi+12",
        "s_cbranch_scc0 .L0",
        ".quad steps+4",
        ".quad elsewhere",
        ".amdhsa_uses_dynamic_stack 1",
        ".zero 4096",
    ] {
        assert!(text.lines().any(|written| written.trim() == line), "{line} is not in\n{text}");
    }

    assert_eq!(listing(&linked(&text)), text);
    assert_eq!(loaded(&linked(&text)), loaded(&file));
    assert_eq!(loaded(&linked(&listing(&object(KERNEL).to_relocatable().unwrap()))), loaded(&file));
}

#[test]
fn an_edit_of_the_disassembly_is_an_edit_of_the_source() {
    let edit = |text: &str| {
        text.replace("\ts_setpc", "\ts_sleep 1\n\ts_setpc").replace("\ts_sub_u32", "\ts_nop 3\n\ts_sub_u32")
    };
    let edited = linked(&edit(&listing(&linked(KERNEL))));
    assert_eq!(loaded(&edited), loaded(&linked(&edit(KERNEL))));
    assert_ne!(loaded(&edited), loaded(&linked(KERNEL)));
}

#[test]
fn names_from_the_file_stay_names() {
    for name in [r#""a b\n.err;\033""#, "\"v0\"", "\"größe\""] {
        let file = linked(&KERNEL.replace("\\symbol", "twice").replace("steps", name));
        let text = listing(&file);
        assert!(!text.contains('\x1b') && text.contains(&format!(".quad {}", &name[..3])), "{text}");
        assert_eq!(loaded(&linked(&text)), loaded(&file));
    }
}

#[test]
fn a_descriptor_that_no_directives_give_is_written_as_data() {
    let mut object = object(KERNEL);
    let rodata = object.sections.iter_mut().find(|section| section.name == ".rodata").unwrap();
    *rodata.data.last_mut().unwrap() = 1;
    let file = object.to_linked().unwrap();
    let text = listing(&file);
    assert!(text.contains(".quad sum@rel64+16") && !text.contains(".amdhsa_kernel"));
    assert_eq!(loaded(&linked(&text)), loaded(&file));
}

#[test]
fn one_kernel_can_be_chosen() {
    let file = linked(KERNEL);
    let text = disassemble(&file, None, None, Some("sum")).unwrap();
    assert!(text.contains("s_endpgm") && text.contains(".amdhsa_kernel sum") && !text.contains("s_setpc_b64"));
    assert_eq!(disassemble(&file, None, None, Some("other")).unwrap_err().to_string(), "there is no kernel \"other\"");
    let error = disassemble(&file, "gfx1100".parse().ok(), None, None).unwrap_err();
    assert_eq!(error.to_string(), "the code object is for gfx942, not gfx1100");
}

#[test]
fn any_bytes_read_back_as_raw_code() {
    let mut random = fastrand::Rng::with_seed(3);
    for target in ["gfx900", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1201"] {
        let bytes: Vec<_> = (0..8003).map(|_| random.u8(..) & random.u8(..) | random.u8(..) & 0xc0).collect();
        let text = disassemble_raw(&bytes, target.parse().unwrap(), None).unwrap();
        assert_eq!(wavelift_asm::assemble_raw(text.as_bytes(), &options(target)).unwrap(), bytes);
    }
}

#[test]
fn what_llvm_writes_in_ignored_bits_does_not_hide_an_instruction() {
    let listing = |words: &[u32]| {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        disassemble_raw(&bytes, "gfx1100".parse().unwrap(), None).unwrap().trim().to_owned()
    };
    assert_eq!(listing(&[0xd581_0001, 0x0201_0102]), "v_mov_b32_e64 v1, v2");
    assert_eq!(listing(&[0xd764_0000, 0x0202_00ff, 0xffff_8000]), "v_xor_b16 v0.l, 0x8000, v0.l");
    assert!(listing(&[0xd581_0001, 0x0205_0102]).starts_with(".long"));
    assert!(listing(&[0xd764_0000, 0x0202_00ff, 0x1234_8000]).starts_with(".long"));
}

#[test]
fn damaged_objects_never_panic() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(5), 0);
    for file in [linked(KERNEL), object(KERNEL).to_relocatable().unwrap()] {
        for _ in 0..750 {
            let mut damaged = file.clone();
            for _ in 0..random.usize(1..6) {
                let (at, width) = (random.usize(..file.len() / 8) * 8, [1, 2, 8][random.usize(..3)]);
                damaged[at..at + width].fill([0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)]);
            }
            refused += usize::from(disassemble(&damaged, None, None, random.bool().then_some("sum")).is_err());
        }
    }
    assert!((50..1500).contains(&refused), "{refused}");
}
