//! The constraints of inline assembly.

use super::{Launch, assert_refused, compile, expect_per_lane, per_lane};

#[test]
fn banks_immediates_and_ties() {
    let body = r#"%scalar = call i32 asm "s_lshl_b32 $0, $1, $2", "=s,s,I"(i32 3, i32 8)
        %tied = call i32 asm "v_or_b32 $0, $2, $0", "=v,0,s"(i32 %id, i32 %scalar)
        %early = call i32 asm "v_mov_b32 $0, ${2}\0Av_xor_b32 $0, $0, $1", "=&v,v,i"(i32 %tied, i32 -1)
        %result = xor i32 %early, -1"#;
    expect_per_lane("", body, |id| id | 0x300);
}

#[test]
fn fixed_registers_clobbers_and_unused_outputs() {
    let body = r#"%wide = zext i32 %id to i64
        %pair = call { i64, <4 x i32>, i32 } asm "v_mov_b32 v0, 0\0As_mov_b64 $0, 0\0Av_or_b32 v9, 0x100, v20",
                    "=s,=v,={v9},{v[20:21]},~{v0},~{s[4:7]},~{vcc},~{scc},~{memory}"(i64 %wide)
        %fixed = extractvalue { i64, <4 x i32>, i32 } %pair, 2
        %result = add i32 %fixed, %id"#;
    expect_per_lane("", body, |id| 0x100 + 2 * id);
}

#[test]
fn special_registers_carry_operands() {
    let body = r#"%m0 = call i32 asm "s_add_u32 $0, $1, 1", "={m0},{m0}"(i32 40)
        %carry = call i32 asm "s_cmp_eq_u32 $1, 41", "={scc},s"(i32 %m0)
        %chosen = call i32 asm "s_cselect_b32 $0, $1, 0", "={vcc_lo},s,{scc}"(i32 %m0, i32 %carry)
        %result = add i32 %chosen, %id"#;
    expect_per_lane("", body, |id| 41 + id);
}

#[test]
fn accumulators_exist_only_on_cdna() {
    let ir = per_lane(r#"%result = call i32 asm "v_accvgpr_mov_b32 $0, $1", "=a,{a7}"(i32 %id)"#);
    assert_eq!(Launch::of("3").try_run(&compile(&ir, "gfx942").bytes, 3), Ok(vec![0, 1, 2]));
    assert_refused(&ir, "gfx1100", &["constraint", "gfx1100"]);
}

#[test]
fn impossible_constraints_are_named() {
    for (call, words) in [
        (r#"call void asm "", "I"(i32 65)"#, &["\"I\""][..]),
        (r#"call void asm "", "i"(i32 %x)"#, &["\"i\""]),
        (r#"call void asm "", "{v[0:3]}"(i32 %x)"#, &["v[0:3]", "size"]),
        (r#"call void asm "", "{v256}"(i32 %x)"#, &["v256"]),
        (r#"call void asm "", "{v255}"(i64 0)"#, &["v255"]),
        (r#"call void asm "", "v"(<33 x i32> poison)"#, &["32 dwords"]),
        (r#"call i64 asm "", "=v,0"(i32 %x)"#, &["tied"]),
    ] {
        assert_refused(&format!("define void @f(i32 %x) {{\n {call}\n ret void }}"), "gfx942", words);
    }
}
