//! What the assembler says about sources that are wrong.

use crate::{KERNEL, options, try_raw};

fn message(source: &str, target: &str) -> String {
    wavelift_asm::assemble(source.as_bytes(), &options(target)).unwrap_err().to_string()
}

#[test]
fn a_message_shows_the_place_and_the_line() {
    assert_eq!(
        message("s_nop 0\n\tv_mov_b32 v0, v256\n", "gfx942"),
        "k.s:2:16: there is no register v256\n v_mov_b32 v0, v256\n               ^"
    );
    assert_eq!(
        message(".macro m r\n  s_mov_b32 \\r, 0\n.endm\nm v0", "gfx942"),
        "k.s:2:3: s_mov_b32: an operand cannot be a VGPR\n  s_mov_b32 \\r, 0\n  ^\nin the expansion at k.s:4"
    );
}

#[test]
fn each_fault_is_named() {
    let kernel = |directive: &str| format!("k:\n.rodata\n.amdhsa_kernel k\n{directive}\n.end_amdhsa_kernel");
    for (source, expected) in [
        ("s_branch nowhere", "k.s:1:1: 'nowhere' is not defined"),
        ("s_branch 1f", "there is no label 1: in that direction"),
        ("s_branch far\n.zero 0x20000\nfar:", "a branch reaches 128 KiB"),
        (".data\nd:\n.text\ns_branch d", "in the same section"),
        ("a:\na:", "k.s:2:1: 'a' is already defined, on line 1"),
        ("a = b\nb = a", "in terms of itself"),
        (".long 1 / 0", "division by zero"),
        (".byte 256", "256 does not fit in 8 bits"),
        (".byte b - a\na: .zero 300\nb:", "300 does not fit in 8 bits"),
        (".quad .Lmissing", "'.Lmissing' is not defined"),
        (".byte 1\ns_nop 0", "multiple of 4 bytes"),
        (".bss\n.byte 1", ".bss can hold only zeros"),
        (".rept later\n.endr\nlater = 1", "'later' is not defined"),
        (".include \"other.s\"", "the directive .include is not supported"),
        (".if 1", "has no .endif"),
        (".else", "has no .if"),
        (".macro m", ".endm is missing"),
        (".macro m a:req\n.endm\nm", "the argument a is required"),
        (".macro m\n.endm\nm 1", "too many arguments"),
        ("/* open", "a comment does not end"),
        (".error \"stop here\"", "stop here"),
        ("s_nop 0\0", "k.s:1:8: assembly must be UTF-8 text"),
        (".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"", "the source is for gfx1100, but the target is gfx942"),
        (".amdhsa_kernel k", "has no .end_amdhsa_kernel"),
        (
            &kernel(".amdhsa_wavefront_size32 1"),
            "k.s:4:1: .amdhsa_wavefront_size32 is not a kernel directive on gfx942",
        ),
        (&kernel(".amdhsa_ieee_mode 2"), "k.s:4:1: .amdhsa_ieee_mode is 2"),
        (&kernel(".amdhsa_ieee_mode 1\n.amdhsa_ieee_mode 1"), "given twice"),
        (&kernel(""), ".amdhsa_next_free_vgpr is required"),
        (&KERNEL.replace(".p2align 8", ""), "add .p2align 8"),
        (&KERNEL.replace("[1, 2]", "[1, 2"), "k.s:6"),
        (&KERNEL.replace("    .symbol: sum.kd\n", ""), ".symbol"),
    ] {
        let message = message(source, "gfx942");
        assert!(message.contains(expected), "{source}\ngave {message}");
    }
    assert_eq!(message("s_nop 0", ""), "k.s: there is no .amdgcn_target, so give --target");
    assert!(message("s_nop 0", "gfx803").contains("gfx803"));
    assert!(message("s_branch end\n.fill 63, 4, 0\nend:", "gfx1010").contains("exactly 63 dwords"));
    assert!(try_raw(".data\n.byte 1").unwrap_err().message.contains(".data is not empty"));
}

#[test]
fn sources_past_a_limit_are_refused() {
    for (source, expected) in [
        (".macro m\nm\n.endm\nm", "nest more than 100 deep"),
        (".rept 1 << 60\n.endr", "more than 128 MiB"),
        (".macro m a\nm \\a\\a\\a\\a\n.endm\nm x", "more than 128 MiB"),
        (".fill 1 << 40, 8, 1", "would pass 1024 MiB"),
        (".bss\n.zero 1 << 62", "a section has at most"),
        (&format!(".long {}1", "(".repeat(10_000)), "nests more than 100 deep"),
    ] {
        let message = message(source, "gfx942");
        assert!(message.contains(expected) && message.len() < 500, "{message}");
    }
}

#[test]
fn damaged_sources_never_panic() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(7), 0);
    let words: Vec<_> = KERNEL.split_inclusive([' ', '\t', '\n', ',', '@', '[']).collect();
    let extras =
        ["\"", "\\", "é", "/*", "-", "(", ":", ".", "=", "'", "\n.if 0\n", "\n.rept 2\n", "0x7fffffffffffffff"];
    for _ in 0..1000 {
        let mut damaged = words.clone();
        for _ in 0..random.usize(1..3) {
            let pool = if random.bool() { &extras[..] } else { &words };
            damaged[random.usize(..words.len())] = pool[random.usize(..pool.len())];
        }
        let object = wavelift_asm::assemble(damaged.concat().as_bytes(), &options(""));
        refused += usize::from(!object.is_ok_and(|object| object.to_linked().is_ok()));
    }
    assert!((100..1000).contains(&refused), "{refused}");
}
