//! Each erratum of RDNA 1 is found there and not on RDNA 2, and each remedy is accepted.

use wavelift_runtime::Check::{self, *};

use crate::hazards::findings;
use crate::kernel::Kernel;

fn found(target: &str, body: &str) -> Vec<Check> {
    findings(&Kernel::new(target, body).with("group_segment_fixed_size", 1024))
}

/// `remedies` and `others` each stand between `first` and `second`.
#[track_caller]
fn check(check: Check, [first, second]: [&str; 2], remedies: &[&str], others: &[&str]) {
    for (betweens, expected) in [(remedies, vec![]), (others, vec![check])] {
        for between in betweens {
            let body = format!("{first}|{between}|{second}");
            assert_eq!((found("gfx1010", &body), found("gfx1030", &body)), (expected.clone(), vec![]), "{body}");
        }
    }
}

const LOAD: &str = "global_load_dword v2, v31, s[20:21]";

#[test]
fn registers_are_not_written_while_another_unit_may_read_them() {
    let remedies = ["v_nop", "s_waitcnt 0", "s_waitcnt_depctr 0xffe3"];
    check(ScalarWriteAfterVmem, [LOAD, "s_mov_b32 s21, s21"], &remedies, &["", "s_nop 7", "s_waitcnt_depctr 0xfffe"]);
    check(ScalarWriteAfterVmem, ["ds_write_b32 v31, v0", "s_mov_b32 exec_lo, -1"], &remedies, &[""]);
    check(
        VectorWriteAfterSmem,
        ["s_mov_b64 s[4:5], s[20:21]|s_load_dword s6, s[4:5], 0", "v_readfirstlane_b32 s4, v0"],
        &["s_mov_b32 null, 0", "s_waitcnt lgkmcnt(0)"],
        &["", "s_nop 7", "s_waitcnt_vscnt null, 0"],
    );
    check(
        CmpxAfterExecRead,
        ["s_mov_b32 s4, exec_lo", "v_cmpx_eq_u32 v0, v0"],
        &["v_cmp_eq_u32 vcc_lo, v0, v0", "s_waitcnt_depctr 0xfffe"],
        &["", "v_mov_b32 v2, 0"],
    );
}

#[test]
fn lds_and_vector_memory_wait_for_each_other_across_a_branch() {
    let (branch, wait) = ("s_cbranch_execz 0", "s_waitcnt_vscnt null, 0");
    for pair in [["ds_write_b32 v31, v0", LOAD], [LOAD, "ds_write_b32 v31, v0"]] {
        let remedies = ["", &format!("{branch}|{wait}"), &format!("{wait}|{branch}")];
        check(LdsBranchVmem, pair, &remedies, &[branch, &format!("{branch}|s_waitcnt 0")]);
    }
}

#[test]
fn single_instructions_that_go_wrong_are_found() {
    let address = "v_mov_b32 v2, s20|v_mov_b32 v3, s21";
    check(FlatOffset, [address, ""], &["flat_load_dword v4, v[2:3]"], &["flat_load_dword v4, v[2:3] offset:4"]);
    check(InstructionPrefetch, ["", ""], &[], &["s_inst_prefetch 1"]);
    check(BranchOffset, ["", ""], &["s_cbranch_execz 62", "s_cbranch_execz 64"], &["s_cbranch_execz 63"]);
    let aligned = ["ds_write_b64 v2, v[4:5] offset:8", "ds_write2_b32 v2, v4, v5 offset0:1 offset1:2"];
    let misaligned = ["ds_write_b64 v2, v[4:5] offset:4", "ds_write_b96 v2, v[4:6] offset:8"];
    check(MisalignedLds, ["v_mov_b32 v2, 0", ""], &aligned, &misaligned);
    let flat = "s_mov_b64 s[4:5], src_shared_base|v_mov_b32 v3, s5|v_mov_b32 v2, 4";
    check(MisalignedLds, [flat, ""], &["flat_store_dword v[2:3], v4"], &["flat_store_dwordx2 v[2:3], v[4:5]"]);
    let in_one_unit = Kernel::new("gfx1010", "v_mov_b32 v2, 4|ds_write_b64 v2, v[4:5]");
    assert_eq!(findings(&in_one_unit.with("group_segment_fixed_size", 16).with("workgroup_processor_mode", 0)), []);
}

#[test]
fn negative_scratch_offsets_are_found_where_they_go_wrong() {
    for (target, address, expected) in [
        ("gfx1010", "v0, off offset:-3", &[ScratchOffset][..]),
        ("gfx1010", "v0, off offset:-4", &[]),
        ("gfx1030", "v0, off offset:-3", &[]),
        ("gfx900", "off, s4 offset:-4", &[ScratchOffset]),
        ("gfx900", "v0, off offset:-4", &[]),
    ] {
        let exec = if target == "gfx900" { "s_mov_b64 exec, 0" } else { "s_mov_b32 exec_lo, 0" };
        let body = format!("s_mov_b32 s4, 8|{exec}|scratch_load_dword v2, {address}");
        assert_eq!(found(target, &body), expected, "{target}: {address}");
    }
}

#[test]
fn a_vector_clause_that_overwrites_its_address_is_a_warning() {
    let with = |between| {
        format!("v_mov_b32 v2, 0|{LOAD}|{between}|global_load_dword v31, v31, s[20:21]|s_waitcnt 0|v_mov_b32 v31, 0")
    };
    assert_eq!(
        (found("gfx1010:xnack+", &with("")), found("gfx1010:xnack+", &with("s_nop 0"))),
        (vec![UnguardedXnackClause], vec![])
    );
}

#[test]
fn a_wait_that_counts_on_the_order_of_flat_accesses_is_a_warning() {
    let with = |wait: &str| {
        let body = format!(
            "s_mov_b64 s[4:5], src_shared_base|v_mov_b32 v3, s5|v_mov_b32 v2, 4|v_mov_b32 v4, s20|v_mov_b32 v5, s21|\
             ds_write_b32 v2, v0|s_waitcnt 0|flat_load_dword v6, v[2:3]|flat_store_dword v[4:5], v0|{wait}|v_mov_b32 v7, v6"
        );
        found("gfx1030", &body)
    };
    assert_eq!(with("s_waitcnt lgkmcnt(2)"), [PendingLoad]);
    assert_eq!(with("s_waitcnt lgkmcnt(1)"), [FlatOrder]);
    assert_eq!(with("s_waitcnt lgkmcnt(0)"), []);
}
