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
fn operands_in_stack_registers_leave_the_stack_alone() {
    let statements = r#"%aligned = alloca i32, align 64, addrspace(5)
        store volatile i32 %id, ptr addrspace(5) %aligned
        %made = call <4 x i32> asm sideeffect "s_mov_b32 s32, 1\0As_mov_b32 s33, 2\0As_mov_b64 s[34:35], 4", "={s[32:35]}"()
        %tied = call i32 asm sideeffect "s_lshl_b32 $0, $1, 4", "={s32},0"(i32 3)
        %sum = call i32 asm sideeffect "s_add_u32 s1, s32, s33\0As_add_u32 s1, s1, s34\0As_add_u32 $0, s1, $2",
                   "={s1},{s[32:35]},{s2}"(<4 x i32> %made, i32 %tied)
        call void @leaf()
        %kept = load volatile i32, ptr addrspace(5) %aligned
        %own = add i32 %sum, %kept"#;
    let others = format!(
        "define void @leaf() noinline norecurse {{
           %cell = alloca i32, addrspace(5)
           store volatile i32 -1, ptr addrspace(5) %cell
           ret void
         }}
         define i32 @callee(i32 %id) noinline norecurse {{
           {statements}
           ret i32 %own
         }}"
    );
    let body = format!("{statements}\n%other = call i32 @callee(i32 %id)\n%result = add i32 %own, %other");
    expect_per_lane(&others, &body, |id| 2 * (id + 1 + 2 + 4 + 48));
}

#[test]
fn an_output_goes_through_a_pointer() {
    let body = r#"%cell = alloca i32, addrspace(5)
        %direct = call i32 asm "v_or_b32 $0, 0x100, $2\0Av_mov_b32 $1, 7", "=*&v,=v,v"(
                      ptr addrspace(5) elementtype(i32) %cell, i32 %id)
        %stored = load i32, ptr addrspace(5) %cell
        %result = add i32 %stored, %direct"#;
    expect_per_lane("", body, |id| 0x107 + id);
}

#[test]
fn operands_in_half_a_register() {
    let ir = per_lane(
        r#"%narrow = trunc i32 %id to i16
        %sum = call i16 asm "v_add_nc_u16 $0, $1, $2", "={v5.h},{v6.h},{v7.l}"(i16 %narrow, i16 100)
        %twice = call i16 asm "v_add_nc_u16 $0, $1, $1", "={v9.h},0"(i16 %sum)
        %result = zext i16 %twice to i32"#,
    );
    for processor in ["gfx1100", "gfx1201"] {
        assert_eq!(Launch::of("3").try_run(&compile(&ir, processor).bytes, 3), Ok(vec![200, 202, 204]));
    }
    assert_refused(&ir, "gfx942", &["no register", "v5.h"]);
}

#[test]
fn inputs_that_no_instruction_reads_may_overlap() {
    let body = r#"call void asm sideeffect "; $0 and $1", "{v[2:3]},{v3}"(i64 5, i32 %id)
        %result = add i32 %id, 1"#;
    expect_per_lane("", body, |id| id + 1);
}

#[test]
fn trap_temporaries_capitals_and_any_operand() {
    // On gfx12, ttmp9 holds the workgroup's ID.
    let ir = r#"define amdgpu_kernel void @main(ptr addrspace(1) %out) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 asm sideeffect "", "={ttmp9}"()
          %sum = call i32 asm "v_add3_u32 $0, $1, $2, $3", "={V4},X,X,{S7}"(i32 %id, i32 20, i32 %group)
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %group
          store i32 %sum, ptr addrspace(1) %place
          ret void
        }"#;
    let launch = Launch { rest: &["--grid", "3"], ..Launch::of("1") };
    assert_eq!(launch.try_run(&compile(ir, "gfx1201").bytes, 3), Ok(vec![20, 21, 22]));
}

#[test]
fn a_stack_register_that_is_not_needed_takes_no_room_to_set_aside() {
    let body = r#"%scalar = call i32 asm sideeffect "s_mov_b32 $0, 9", "={s0},~{s[1:101]}"()
        %result = add i32 %scalar, %id"#;
    assert_eq!(Launch::of("2").try_run(&compile(&per_lane(body), "gfx90a").bytes, 2), Ok(vec![9, 10]));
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
        (r#"call void asm "s_nop 0", "{s[32:33]},{s33}"(i64 0, i32 %x)"#, &["two values", "s33"]),
        (r#"call i32 asm sideeffect "", "={v3},{v3},{v3}"(i32 0, i32 %x)"#, &["two values", "v3"]),
    ] {
        assert_refused(&format!("define void @f(i32 %x) {{\n {call}\n ret void }}"), "gfx942", words);
    }
}
