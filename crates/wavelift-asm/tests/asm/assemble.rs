//! What sources mean.

use wavelift_asm::Options;
use wavelift_object::read::CodeObject;
use wavelift_object::{Field, RelocationKind, Visibility};
use wavelift_target::WaveSize;

use crate::{KERNEL, linked, object, options, raw};

#[test]
fn a_kernel_gets_its_descriptor_symbols_and_metadata() {
    let file = linked(KERNEL);
    let object = CodeObject::parse(&file).unwrap();
    let [kernel] = &object.kernels().unwrap()[..] else { panic!("there is one kernel") };
    let symbol = |name: &str| object.symbols.iter().find(|symbol| symbol.name == name).unwrap();
    assert_eq!((kernel.name(), kernel.entry, kernel.entry % 256), ("sum", symbol("sum").value, 0));
    assert_eq!((symbol("sum").size, symbol("sum").visibility), (84, Visibility::Protected));
    assert_eq!(kernel.metadata.as_ref().unwrap().symbol, "sum.kd");
    assert_eq!(object.version.number(), 5);
    for (field, value) in [
        (Field::UsesDynamicStack, 1),
        (Field::KernargPreloadLength, 1),
        (Field::KernargPreloadOffset, 1),
        (Field::UserSgprCount, 3),
        // s0 to s31, and the six extra registers.
        (Field::SgprBlocks, 4),
    ] {
        assert_eq!(kernel.descriptor.get(field), value, "{field:?}");
    }
    let code = object.bytes_from(kernel.entry_section.unwrap(), kernel.entry).unwrap();
    let distance = i32::from_le_bytes(code[8..12].try_into().unwrap());
    assert_eq!((kernel.entry + 4).wrapping_add_signed(distance.into()), symbol("steps").value);
    let relative = object.relocations.iter().filter(|relocation| relocation.kind == RelocationKind::Relative64);
    assert!(relative.map(|relocation| relocation.addend as u64).any(|address| address == symbol("steps").value + 4));
}

#[test]
fn only_a_relocatable_may_lack_a_kernels_code() {
    let object = object(&KERNEL.replace("sum:", "other:").replace(".size sum, .-sum", ""));
    assert!(object.to_relocatable().is_ok());
    assert_eq!(object.to_linked().unwrap_err().to_string(), "undefined symbol \"sum\"");
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let saved = format!("\u{feff}{}", KERNEL.trim_end().replace('\n', "\r\n"));
    assert_eq!(linked(&saved), linked(KERNEL));
}

#[test]
fn expressions_have_the_gnu_precedence() {
    for (expression, value) in [
        ("1 + 2 * 3", 7),
        ("1 + 2 << 3", 17),
        ("6 & 3 + 1", 3),
        ("10 - 3 - 2", 5),
        ("-7 / 2", -3),
        ("-1 >> 60", 15),
        ("(2 > 1) + (2 == 1)", -1),
        ("2 && 3 || 0", 1),
        ("0b101 + 017 + 0x10 + 0ffh + 'a'", 388),
        ("~0 ^ !5", -1),
        ("max(3, 9, 4) + alignto(5, 4) + or(1, 4)", 22),
        ("totalnumvgprs(3, 5)", 11),
        ("extrasgprs(1, 0, 0)", 6),
        (
            ".amdgcn.gfx_generation_number * 100 + .amdgcn.gfx_generation_minor * 10 + .amdgcn.gfx_generation_stepping",
            942,
        ),
    ] {
        assert_eq!(raw(&format!(".quad {expression}")), i64::to_le_bytes(value), "{expression}");
    }
}

#[test]
fn a_variable_has_the_value_that_it_had_where_it_is_used() {
    assert_eq!(raw(".byte n\nn = 1\n.byte n\n.set n, n + 1\n.byte n\n.equ n, end - .\n.byte n\nend:"), [1, 1, 2, 1]);
}

#[test]
fn a_specifier_takes_half_of_a_constant_that_comes_later() {
    assert_eq!(raw(".byte n@abs32@lo, n@abs32@hi\nn = 0x500000003"), [3, 5]);
}

#[test]
fn a_long_chain_of_variables_needs_no_stack() {
    let chain: String = (0..30_000).map(|link| format!(".set n{link}, n{} + 1\n", link + 1)).collect();
    assert_eq!(raw(&format!(".long n0\n{chain}n30000 = 0")), 30_000_u32.to_le_bytes());
}

#[test]
fn data_directives_make_their_bytes() {
    let cases: [(&str, &[u8]); 9] = [
        (".byte 1, -1\n.short 0x102", &[1, 255, 2, 1]),
        (r#".ascii "a\n\101\x42\"" ; comment"#, b"a\nAB\""),
        (".asciz \"/* ; //\", \"\"", b"/* ; //\0\0"),
        (".fill 3, 2, 0x0708", &[8, 7, 8, 7, 8, 7]),
        (".float 1.5, -2", &[0, 0, 0xc0, 0x3f, 0, 0, 0, 0xc0]),
        (".uleb128 300\n.sleb128 -65", &[0xac, 2, 0xbf, 0x7f]),
        (".byte 9\n.p2align 3", &[9, 0, 0, 0, 0, 0, 0x80, 0xbf]),
        (".byte 9\n.balign 4, 7\n.p2align 4,,2", &[9, 7, 7, 7]),
        (".byte /* one\ntwo */\n.org 2, 5\n# three\n.skip 1, 6", &[5, 5, 6]),
    ];
    for (source, bytes) in cases {
        assert_eq!(raw(source), bytes, "{source}");
    }
}

#[test]
fn macros_repetitions_and_conditionals_expand() {
    let cases: [(&str, &[u8]); 9] = [
        (
            ".macro m a, b=7, c:vararg\n.byte \\a, \\b\n.byte \\c\n.endm\nm 1\nm 1 + 1 3, 4, 5\nm b=8, a=9",
            &[1, 7, 2, 3, 4, 5, 9, 8],
        ),
        (".macro m n\n.if \\n > 0\n.byte \\n\nm \\n-1\n.endif\n.endm\nm 3", &[3, 2, 1]),
        (".macro m\nl\\@: .byte \\@\n.exitm\n.byte 9\n.endm\nm\nm", &[0, 1]),
        (
            ".macro outer a\n.macro inner b\n.byte \\a\\()\\b\n.endm\n.endm\nouter 1\ninner 2\n.purgem inner\nouter 3\ninner 4",
            &[12, 34],
        ),
        ("i = 0\n.rept 2\n.rept 2\n.byte i\ni = i + 1\n.endr\n.endr\n.rept 0\n.err\n.endr", &[0, 1, 2, 3]),
        (".irp n, 4, 5\n.byte \\n\n.endr\n.irpc n, 67\n.byte \\n\n.endr", &[4, 5, 6, 7]),
        (".if 0\n.if nonsense\n.else\n.err\n.endif\n.elseif 1\n.byte 1\n.else\n.err\n.endif", &[1]),
        (
            "a:\n.ifdef a\n.byte 1\n.endif\n.ifndef b\n.byte 2\n.endif\n.ifb\n.byte 3\n.endif\n.ifc x, x\n.byte 4\n.endif",
            &[1, 2, 3, 4],
        ),
        (".macro m a\n.ifnb \\a\n.byte 1\n.else\n.byte 2\n.endif\n.endm\nm v[0:1]\nm", &[1, 2]),
    ];
    for (source, bytes) in cases {
        assert_eq!(raw(source), bytes, "{source}");
    }
}

#[test]
fn branches_and_distances_reach_their_labels() {
    let labelled =
        "1: s_branch 1f\n1: s_branch 1b\ns_add_u32 s0, s0, (far - .) & 0xff\ns_mov_b32 s1, far@rel32@lo\nfar:";
    assert_eq!(raw(labelled), raw("s_branch 0\ns_branch -1\ns_add_u32 s0, s0, lit(16)\ns_mov_b32 s1, lit(4)"));
}

#[test]
fn sections_are_saved_and_restored_and_debug_information_is_left_out() {
    let object = object(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"\n.pushsection .rodata.a,\"a\"\n.byte 1\n.data\n.byte 2\n.previous\n\
         .byte 3\n.section .debug_info\n.long missing\n.popsection\n.loc 1 2\ns_endpgm\n.comm room, 24, 8",
    );
    let sections: Vec<_> = object.sections.iter().map(|section| (&*section.name, section.size())).collect();
    assert_eq!(sections, [(".text", 4), (".rodata.a", 2), (".data", 1), (".bss", 24)]);
    assert_eq!(object.symbols.iter().map(|symbol| &symbol.name).collect::<Vec<_>>(), ["room"]);
}

#[test]
fn the_wave_size_comes_from_the_kernels_or_the_options() {
    let kernel = |name: &str, mask: &str, wave32: u8| {
        format!(
            ".text\n.p2align 8\n{name}: v_cmp_eq_u32 {mask}, v0, v1\n.rodata\n.amdhsa_kernel {name}\n\
             .amdhsa_wavefront_size32 {wave32}\n.amdhsa_next_free_vgpr 2\n.amdhsa_next_free_sgpr 2\n.end_amdhsa_kernel\n"
        )
    };
    let assembles =
        |source: &str, wave| wavelift_asm::assemble(source.as_bytes(), &Options { wave, ..options("gfx1100") }).is_ok();
    assert!(assembles(&kernel("k", "vcc", 0), None));
    assert!(!assembles(&kernel("k", "vcc", 1), None));
    assert!(assembles(&(kernel("k", "vcc", 0) + &kernel("l", "vcc_lo", 1)), None));
    assert!(assembles("v_cmp_eq_u32 vcc, v0, v1", Some(WaveSize::Wave64)));
}
