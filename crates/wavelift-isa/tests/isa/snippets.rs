//! Inline assembly.

use crate::isa;

fn lines(snippet: &str) -> Vec<String> {
    let isa = isa("gfx942");
    isa.parse_snippet(snippet).unwrap().into_iter().map(|inst| isa.display(&[inst]).to_string()).collect()
}

#[test]
fn labels_comments_and_constants_are_resolved() {
    let snippet = "n = 2 * 50 ; a count\r\n1: s_sub_u32 s0, s0, n // step\n\t/* two\nlines */ s_cbranch_scc1 out\n\
                   s_branch 1b\nout: s_mov_b32 s[n - 99], out - 1b";
    assert_eq!(
        lines(snippet),
        ["s_sub_u32 s0, s0, 0x64", "s_cbranch_scc1 1", "s_branch 65532", "s_mov_b32 s1, lit(0x10)"]
    );
    assert_eq!(lines("; nothing\n"), [""; 0]);
}

#[test]
fn data_becomes_instructions() {
    assert_eq!(
        lines(".fill 2, 4, 0xbf800001\n.long 0xbe8000ff\n.short 0x1234, 0"),
        ["s_nop 1", "s_nop 1", "s_mov_b32 s0, 0x1234"]
    );
}

#[test]
fn a_fault_has_its_offset_in_the_snippet() {
    for (snippet, position, expected) in [
        ("s_nop 0\n s_mov_b32 s0, s200", 23, "there is no register s200"),
        ("s_nop 0\ns_branch away", 8, "'away' is not defined"),
        ("a:\na:", 3, "'a' is already defined"),
        (".text", 0, ".text is not supported in inline assembly"),
        ("s_nop 0\n.byte 1", 8, "the code ends within it"),
        (".fill 0x1000000, 4, 0", 0, "up to 16777216 bytes"),
    ] {
        let error = isa("gfx942").parse_snippet(snippet).unwrap_err();
        assert!(error.position == position && error.message.contains(expected), "{snippet} gave {error:?}");
    }
}
