//! Bytes and text. The bytes in `encodings.txt` are those that llvm-mc 22 gives.

use crate::{PROCESSORS, assemble, isa, unhex};

#[test]
fn modifiers_and_special_operands_have_llvms_bytes_and_text() {
    for line in include_str!("encodings.txt").lines() {
        let [processor, code, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let isa = isa(processor);
        assert_eq!(assemble(isa, text).as_deref(), Ok(code), "{line}");
        assert_eq!(isa.display(&isa.decode(&unhex(code)).unwrap().insts()).to_string(), text);
    }
}

#[test]
fn other_spellings_mean_the_same() {
    for (processor, written, canonical) in [
        ("gfx942", "V_MOV_B32 v[1], 0x3f800000", "v_mov_b32_e32 v1, 1.0"),
        ("gfx942", "v_add_f32 v0, v1, s2", "v_add_f32_e64 v0, v1, s2"),
        ("gfx942", "v_add_f32 v0, neg(abs(v1)), v2", "v_add_f32_e64 v0, -|v1|, v2"),
        ("gfx942", "v_cndmask_b32 v0, v1, v2", "v_cndmask_b32_e32 v0, v1, v2, vcc"),
        ("gfx942", "s_mov_b64 [s2, s3], -1", "s_mov_b64 s[2:3], -1"),
        ("gfx942", "s_mov_b32 s0, -17", "s_mov_b32 s0, 0xffffffef"),
        ("gfx942", "v_add_u16 v0, 0xffff, v1", "v_add_u16_e32 v0, -1, v1"),
        ("gfx942", "v_add_f16 v0, 3.5, v1", "v_add_f16_e32 v0, 0x4300, v1"),
        ("gfx942", "v_sqrt_f64 v[0:1], 1.5e1", "v_sqrt_f64_e32 v[0:1], 0x402e0000"),
        ("gfx942", "v_accvgpr_read v0, acc1", "v_accvgpr_read_b32 v0, a1"),
        ("gfx942", "s_waitcnt lgkmcnt(0) & vmcnt_sat(99)", "s_waitcnt lgkmcnt(0)"),
        (
            "gfx942",
            "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0",
            "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1",
        ),
        ("gfx1100", "global_load_dwordx2 v[1:2], v0, s[0:1]", "global_load_b64 v[1:2], v0, s[0:1]"),
        ("gfx1100", "v_add_f16 v200.l, v1.l, v2.l", "v_add_f16_e64 v200.l, v1.l, v2.l"),
        ("gfx1100", "v_pk_fmac_f16_e32 v0, 0.5, v1", "v_pk_fmac_f16 v0, 0.5, v1"),
        ("gfx1100", "s_wait_event { dont_wait_export_ready: 1 }", "s_wait_event 0x1"),
        ("gfx1201", "s_wait_event { export_ready: 1 }", "s_wait_event 0x2"),
        ("gfx1201", "v_max_f32 v0, v1, v2", "v_max_num_f32_e32 v0, v1, v2"),
    ] {
        let isa = isa(processor);
        assert_eq!(isa.display(&isa.parse(written).unwrap().insts()).to_string(), canonical);
    }
}

#[test]
fn short_or_unknown_bytes_are_errors() {
    let message = |code| isa("gfx942").decode(&unhex(code)).unwrap_err().message;
    assert_eq!(message("ff0080be"), "0xbe8000ff is not a gfx942 instruction: the code ends within it");
    assert!(message("ffffffff").contains("no compute instruction has this opcode"));
    assert!(message("d10080be").contains("reserved"));
    assert!(message("").contains("ends within it"));
}

#[test]
fn whatever_decodes_encodes_to_the_same_instruction() {
    let mut random = fastrand::Rng::with_seed(1);
    for isa in PROCESSORS.map(isa) {
        let mut count = 0;
        for _ in 0..10_000 {
            let mut bytes: Vec<_> = (0..16).map(|_| random.u8(..) & random.u8(..)).collect();
            bytes[3] = random.u8(..) | random.u8(..) & 0xc0;
            let Ok(decoded) = isa.decode(&bytes) else { continue };
            let mut again = Vec::new();
            isa.encode(&decoded.insts(), &mut again).unwrap();
            assert_eq!(isa.decode(&again), Ok(decoded), "{}", isa.display(&decoded.insts()));
            count += 1;
        }
        assert!(count > 2000);
    }
}

#[test]
fn damaged_lines_never_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let lines: Vec<_> =
        include_str!("encodings.txt").lines().map(|line| line.splitn(3, ' ').collect::<Vec<_>>()).collect();
    let words = |line: &[&'static str]| line[2].split_inclusive([' ', ':', '(', '[', ',']).collect::<Vec<_>>();
    let mut pool: Vec<_> = lines.iter().flat_map(|line| words(line)).collect();
    pool.extend(
        ["é", "\"", "'", "-", "|", "1e", "-0x8000000000000000 ", "v[255:255], ", "[", "off, ", "x, ", "lit("].repeat(5),
    );
    let mut accepted = 0;
    for _ in 0..10_000 {
        let line = &lines[random.usize(..lines.len())];
        let mut words = words(line);
        let at = random.usize(1..words.len());
        words[at] = pool[random.usize(..pool.len())];
        accepted += usize::from(assemble(isa(line[0]), &words.concat()).is_ok());
    }
    assert!((100..5000).contains(&accepted), "{accepted}");
}
