//! Races in LDS and skipped barriers, which are looked for by default, and races in global memory.

use wavelift_runtime::{Allocation, Check, Checks};

use crate::kernel::Kernel;

/// Two waves. Each has its number in s10, zero in v10 and one in v11, and LDS is all zeros.
fn pair(body: &str) -> Kernel {
    let start = "v_readfirstlane_b32 s10, v0|s_lshr_b32 s10, s10, 6|v_mov_b32 v10, 0|v_mov_b32 v11, 1|v_mov_b32 v1, 0|\
                 ds_write_b32 v31, v10|ds_write_b32 v31, v10 offset:512|s_waitcnt 0|s_barrier";
    Kernel::new("gfx942", &format!("{start}|{body}")).grid(128, 128).with("group_segment_fixed_size", 1024)
}

/// The wave numbered `first` does one thing, and the other another.
fn split(first: u32, one: &str, other: &str) -> Kernel {
    pair(&format!("s_cmp_eq_u32 s10, {first}|s_cbranch_scc0 other|{one}|s_branch done|other:|{other}|done:"))
}

#[track_caller]
fn found(kernel: &Kernel) -> Vec<Check> {
    let (outcome, warnings) = kernel.under(&Checks::default());
    let fault = match outcome {
        Err(wavelift_runtime::Error::Fault(fault)) => Some(fault.check.unwrap_or_else(|| panic!("{fault}"))),
        other => other.map(|_| None).unwrap(),
    };
    warnings.iter().map(|warning| warning.check).chain(fault).collect()
}

/// Whichever wave runs first.
#[track_caller]
fn assert_finds(one: &str, other: &str, checks: &[Check]) {
    for first in [0, 1] {
        assert_eq!(found(&split(first, one, other)), checks, "wave {first}: {one}, against {other}");
    }
}

#[test]
fn a_race_in_lds_is_found_by_default_in_either_order() {
    let (store, load, add) =
        ("ds_write_b32 v10, v11 offset:8", "ds_read_b32 v1, v10 offset:8", "ds_add_u32 v10, v11 offset:8");
    let others = [
        load,
        add,
        "v_mov_b32 v2, 7|ds_write_b32 v10, v2 offset:8",
        "ds_read_u8 v1, v10 offset:11",
        "ds_read_b128 v[4:7], v10|s_waitcnt 0|v_mov_b32 v1, v6",
    ];
    for other in others {
        assert_finds(store, other, &[Check::LdsRace]);
        assert_finds(&format!("{store}|s_waitcnt 0|s_barrier"), &format!("s_barrier|{other}"), &[]);
        assert_finds(&format!("{store}|s_barrier"), &format!("s_barrier|{other}"), &[Check::LdsRace]);
    }
    assert_finds(add, load, &[Check::LdsRace]);
    assert_finds(store, "ds_add_rtn_u32 v1, v10, v11 offset:8", &[Check::LdsRace]);
    let fault = split(1, store, load).fault("this store at offset 8 of LDS meets the load of wave 0");
    assert_eq!(fault.allocation, Some(Allocation { name: "LDS".to_owned(), offset: 8, size: 1024 }));
}

#[test]
fn what_cannot_change_a_result_is_no_race() {
    let (store, load) = ("ds_write_b32 v10, v11", "ds_read_b32 v1, v10");
    assert_finds(&format!("{store}|{load}"), &format!("{store}|{load}"), &[]);
    assert_finds("ds_write_b32 v10, v10", load, &[]);
    assert_finds("ds_add_u32 v10, v11", "ds_add_rtn_u32 v1, v10, v11", &[]);
    assert_finds("ds_write_b8 v10, v11 offset:1", "ds_write_b8 v10, v11|ds_read_u16 v1, v10 offset:2", &[]);
}

#[test]
fn a_racy_value_that_is_not_used_is_no_finding() {
    let store = |offset| format!("ds_write_b32 v10, v11 offset:{offset}");
    let widened = "ds_read_b128 v[2:5], v10|s_waitcnt 0|v_add3_u32 v1, v2, v3, v4|v_mov_b32 v5, 0|v_add_u32 v1, v1, v5";
    assert_finds(&store(12), widened, &[]);
    assert_finds(&store(8), widened, &[Check::LdsRace]);
    assert_finds("v_mov_b32 v12, 1|ds_write2_b32 v10, v11, v12 offset0:3 offset1:2", widened, &[Check::LdsRace]);
    // Only some lanes overwrite the last register.
    assert_finds(
        &store(12),
        &widened.replace("v_mov_b32 v5, 0", "s_mov_b64 exec, 1|v_mov_b32 v5, 0|s_mov_b64 exec, -1"),
        &[Check::LdsRace],
    );

    let speculated =
        |mask| format!("ds_read_b32 v2, v10|s_mov_b64 vcc, {mask}|s_waitcnt 0|v_cndmask_b32 v1, 0, v2, vcc");
    assert_eq!(found(&split(0, &store(0), &speculated(0))), []);
    let fault = split(0, &store(0), &speculated(4)).fault("this load at offset 0 of LDS meets the store of wave 0");
    assert_eq!((fault.wave, fault.lane), (1, Some(2)));
    assert!(
        fault.place.to_string().contains("ds_read_b32") && fault.conflict.unwrap().to_string().contains("ds_write_b32")
    );
}

#[test]
fn a_flag_that_is_polled_orders_what_came_before_it() {
    let publish = "ds_write_b32 v10, v11 offset:64|s_waitcnt 0|ds_write_b32 v10, v11";
    let look = |flag| format!("v_mov_b32 v2, 0|ds_read_b32 {flag}, v2|s_waitcnt 0|v_cmp_eq_u32 vcc, 0, {flag}");
    let spin = format!("again:|{}|s_cbranch_vccnz again|ready:", look("v2"));
    let peeled = format!("{}|s_cbranch_vccz ready|{spin}", look("v3"));
    let (consume, reset) = ("ds_read_b32 v1, v10 offset:64", "ds_write_b32 v10, v10");
    for wait in [&spin, &peeled] {
        assert_finds(publish, &format!("{wait}|{consume}|{reset}"), &[]);
        let too_early = "ds_write_b32 v10, v11|ds_write_b32 v10, v11 offset:64";
        assert_finds(too_early, &format!("{wait}|{consume}"), &[Check::LdsRace]);
    }
    // A search is no poll.
    let search = "v_mov_b32 v2, 0|again:|ds_read_b32 v1, v2|v_add_u32 v2, 4, v2|s_waitcnt 0|v_cmp_ne_u32 vcc, 0, v1|s_cbranch_vccnz again";
    assert_finds("ds_write_b32 v10, v11", search, &[Check::LdsRace]);
}

#[test]
fn a_lock_orders_those_who_hold_it() {
    let count =
        "ds_read_b32 v1, v10 offset:64|s_sleep 1|s_waitcnt 0|v_add_u32 v1, 1, v1|ds_write_b32 v10, v1 offset:64";
    let locked = format!(
        "s_mov_b64 exec, 1|again:|ds_wrxchg_rtn_b32 v2, v10, v11|s_waitcnt 0|v_cmp_ne_u32 vcc, 0, v2|s_cbranch_vccnz again|\
         {count}|s_waitcnt 0|ds_write_b32 v10, v10"
    );
    assert_eq!(pair(&locked).run()[64], 2);
    assert_eq!(found(&pair(count)), [Check::LdsRace]);
}

#[test]
fn a_race_is_found_after_any_number_of_other_accesses() {
    let busy = |access| {
        format!("s_mov_b32 s4, 9000|again:|v_mov_b32 v2, s4|{access}|s_sub_u32 s4, s4, 1|s_cbranch_scc0 again")
    };
    let (load, store) = ("ds_read_b32 v1, v10", "ds_write_b32 v10, v11");
    for access in ["ds_read_b32 v3, v31 offset:512", "ds_write_b32 v31, v2 offset:512"] {
        assert_finds(load, &format!("{}|{store}", busy(access)), &[Check::LdsRace]);
        assert_finds(store, &format!("{}|{load}", busy(access)), &[Check::LdsRace]);
        assert_finds(load, &busy(access), &[]);
    }
}

#[test]
fn a_split_barrier_orders_only_what_precedes_the_signal_and_follows_the_wait() {
    let exchange = |order: [usize; 4]| {
        let lines =
            ["ds_store_b32 v31, v0|s_wait_dscnt 0", "s_barrier_signal -1", "s_barrier_wait -1", "ds_load_b32 v1, v2"];
        let body = format!("v_xor_b32 v2, 128, v31|{}", order.map(|line| lines[line]).join("|"));
        found(&Kernel::new("gfx1201", &body).grid(64, 64).with("group_segment_fixed_size", 256))
    };
    assert_eq!(exchange([0, 1, 2, 3]), []);
    assert!(exchange([1, 0, 2, 3]).contains(&Check::LdsRace));
    assert!(exchange([0, 1, 3, 2]).contains(&Check::LdsRace));
}

#[test]
fn waves_may_leave_early_and_meet_at_different_barriers() {
    assert_finds("s_barrier", "s_endpgm", &[]);
    assert_finds("s_barrier|s_barrier", "s_barrier|s_barrier", &[]);
    assert_finds("s_barrier|s_barrier", "s_barrier|s_endpgm", &[]);
    assert_finds("s_barrier", "global_store_dword v31, v11, s[20:21]|s_endpgm", &[]);
    // One wave runs a barrier ahead of the other, and then lets it catch up.
    let only = |wave| format!("s_cmp_eq_u32 s10, {wave}|s_cbranch_scc0 skip{wave}|s_barrier|skip{wave}:");
    assert_eq!(found(&pair(&format!("{}|s_barrier|s_barrier|{}", only(0), only(1)))), []);
}

#[test]
fn a_barrier_that_a_wave_goes_round_is_reported() {
    assert_finds("s_barrier", "", &[Check::DivergentBarrier]);
    let mut before_another = pair("s_cmp_eq_u32 s10, 0|s_cbranch_scc0 skip|s_barrier|skip:|s_barrier|s_endpgm");
    assert_eq!(found(&before_another), [Check::DivergentBarrier]);
    before_another.launch.grid = vec![64];
    assert_eq!(found(&before_another), []);
}

fn racing(target: &str, body: &str) -> Kernel {
    let mut kernel = Kernel::new(target, body).grid(128, 128).with("group_segment_fixed_size", 512);
    kernel.launch.finds_races = true;
    kernel
}

#[test]
fn lds_needs_a_wait_and_a_barrier() {
    let exchange = |between| {
        racing("gfx942", &format!("ds_write_b32 v31, v0|{between}|v_xor_b32 v2, 256, v31|ds_read_b32 v1, v2"))
    };
    assert!(exchange("s_waitcnt 0").fault("is not ordered with it").conflict.is_some());
    assert!(
        exchange("s_barrier")
            .fault("was still pending at the barrier")
            .conflict
            .unwrap()
            .to_string()
            .contains("ds_write_b32")
    );
    assert_eq!(exchange("s_waitcnt 0|s_barrier").run()[0], 64);
}

#[test]
fn global_stores_need_a_wait_only_across_compute_units() {
    let body = |wait| {
        format!(
            "global_store_dword v31, v31, s[20:21] offset:1024|{wait}|s_barrier|v_xor_b32 v2, 256, v31|global_load_dword v1, v2, s[20:21] offset:1024"
        )
    };
    racing("gfx1100", &body("")).fault("still pending");
    racing("gfx1100", &body("s_waitcnt_vscnt null, 0")).run();
    racing("gfx1100", &body("")).with("workgroup_processor_mode", 0).run();
}

#[test]
fn workgroups_are_ordered_by_a_release_and_an_acquire() {
    // Each workgroup stores a value and counts itself. The second to arrive reads the first's value.
    let handover = |release: &str, acquire: &str| {
        let body = format!(
            "v_mov_b32 v2, 1|v_mov_b32 v3, 0|v_lshlrev_b32 v4, 2, s15|global_store_dword v4, v2, s[20:21] offset:2048|{release}|\
             global_atomic_add v5, v3, v2, s[20:21] offset:4000 sc0|s_waitcnt 0|{acquire}|\
             global_load_dword v6, v3, s[20:21] offset:2048|v_mov_b32 v1, 0"
        );
        racing("gfx942", &body.replace("v_lshlrev_b32 v4", "v_lshlrev_b32_e64 v4")).grid(2, 1)
    };
    handover("s_waitcnt 0", "buffer_inv sc1").run();
    handover("s_nop 0", "buffer_inv sc1").fault("still pending");
    handover("s_waitcnt 0", "").fault("store of another workgroup");
}

#[test]
fn waves_may_store_the_same_value() {
    let store = |value| {
        racing("gfx942", &format!("v_mov_b32 v2, 0|v_mov_b32 v3, {value}|ds_write_b32 v2, v3|ds_read_b32 v1, v2"))
    };
    assert_eq!(store("5").run()[127], 5);
    store("v0").fault("race");
}

#[test]
fn a_plain_load_may_race_only_with_a_compare_and_swap() {
    let update = |atomic| {
        let body = format!(
            "v_mov_b32 v4, 0|global_load_dword v3, v4, s[20:21] offset:4000|s_waitcnt 0|{atomic}, s[20:21] offset:4000"
        );
        racing("gfx942", &body)
    };
    update("global_atomic_cmpswap v4, v[2:3]").run();
    update("global_atomic_add v4, v3").fault("meets the atomic of wave 0");
}

#[test]
fn any_number_of_waves_pass_through_counters() {
    // Each workgroup stores its number and takes two tickets. The last reads what the first stored, and resets the counter.
    let tickets = |fence: &str| {
        let body = format!(
            "v_mov_b32 v2, 1|v_mov_b32 v3, 0|s_cmp_eq_u32 s15, 0|s_cbranch_scc0 count|global_store_dword v3, v2, s[20:21] offset:8|\
             count:|s_waitcnt 0|global_atomic_add v5, v3, v2, s[20:21] sc0|s_nop 0|global_atomic_add v6, v3, v2, s[20:21] offset:4 sc0|\
             s_waitcnt 0|v_cmp_eq_u32 vcc, 19999, v5|s_cbranch_vccnz last|s_endpgm|\
             last:|{fence}|global_load_dword v1, v3, s[20:21] offset:8"
        );
        racing("gfx942", &body).grid(20_000, 1)
    };
    assert_eq!(tickets("buffer_inv sc1").run()[..3], [1, 20_000, 1]);
    let fault = tickets("").fault("load at offset 8 of the buffer meets the store of another workgroup, (0, 0, 0)");
    assert_eq!(fault.allocation.unwrap().size, 4096);
}

#[test]
fn workgroups_that_wait_for_each_other_are_searched_too() {
    // Each stores a value, waits until all have, and loads that of the next.
    let exchange = |wait: &str| {
        let body = format!(
            "v_mov_b32 v2, 1|v_mov_b32 v3, 0|v_lshlrev_b32_e64 v4, 2, s15|global_store_dword v4, v2, s[20:21] offset:2048|{wait}|\
             global_atomic_add v3, v2, s[20:21] offset:4000|s_nop 0|again:|global_load_dword v5, v3, s[20:21] offset:4000 sc1|s_waitcnt 0|\
             v_cmp_eq_u32 vcc, 40, v5|s_cbranch_vccz again|buffer_inv sc1|global_load_dword v1, v4, s[20:21] offset:2052|s_endpgm"
        );
        racing("gfx942", &body).grid(40, 1)
    };
    assert_eq!(exchange("s_waitcnt 0").run()[1000], 40);
    exchange("s_nop 0").fault("still pending");
}
