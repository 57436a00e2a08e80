//! Workgroups that wait for each other, or for the host.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use wavelift_runtime::{Argument, Device, Error, Region, Watch};

use crate::kernel::Kernel;

const ARRIVE: &str = "v_mov_b32 v2, 0|v_mov_b32 v3, 1|global_atomic_add v2, v3, s[20:21] offset:1024";

/// Loops, with `extra` in each round, until the dword at offset 1024 reaches `count`.
fn spin(count: &str, extra: &str) -> String {
    format!(
        "v_mov_b32 v2, 0|again:|{extra}|global_load_dword v1, v2, s[20:21] offset:1024 sc1|s_waitcnt 0|\
         v_cmp_gt_u32 vcc, {count}, v1|s_nop 4|s_cbranch_vccnz again"
    )
}

fn on_threads(mut kernel: Kernel, threads: usize) -> Kernel {
    kernel.launch.threads = threads;
    kernel
}

#[test]
fn a_grid_barrier_passes_at_any_number_of_threads() {
    for threads in [1, 2, 7] {
        let kernel = Kernel::new("gfx942", &format!("{ARRIVE}|{}", spin("300", "s_sleep 1"))).grid(300, 1);
        assert_eq!(on_threads(kernel, threads).run()[0], 300);
    }
}

#[test]
fn a_wait_that_counts_its_tries_gives_way_too() {
    let body = format!("s_mov_b32 s4, 0|{ARRIVE}|{}", spin("3", "s_add_u32 s4, s4, 1"));
    assert_eq!(on_threads(Kernel::new("gfx942", &body).grid(3, 1), 1).run()[0], 3);
}

#[test]
fn a_wait_with_barriers_in_it_gives_way() {
    let body = format!("{ARRIVE}|{}", spin("512", "s_barrier"));
    assert_eq!(on_threads(Kernel::new("gfx942", &body).grid(512, 128), 1).run()[0], 512);
}

#[test]
fn each_workgroup_may_wait_for_the_next() {
    let body = format!("s_sub_u32 s4, 39, s15|{}|{ARRIVE}", spin("s4", ""));
    for threads in [1, 3] {
        assert_eq!(on_threads(Kernel::new("gfx942", &body).grid(40, 1), threads).run()[256], 40);
    }
}

#[test]
fn a_deadlock_is_named_and_blames_the_first_workgroup() {
    for threads in [1, 4] {
        let kernel = Kernel::new("gfx942", &format!("{ARRIVE}|{}", spin("201", ""))).grid(200, 1);
        let fault = on_threads(kernel, threads).fault("deadlock");
        assert!(fault.cause.contains("199 wait too and 0 have ended"), "{fault}");
        assert_eq!(fault.workgroup, [0; 3]);
    }
}

#[test]
fn a_loop_that_nothing_can_end_is_a_deadlock() {
    Kernel::new("gfx1100", "again:|s_branch again").grid(1 << 20, 32).fault("reads no global memory");
}

#[test]
fn waiting_for_the_clock_is_no_deadlock() {
    let body = "again:|s_memtime s[4:5]|s_waitcnt 0|s_lshr_b32 s4, s4, 19|s_cbranch_scc0 again|v_mov_b32 v1, s4";
    assert_eq!(Kernel::new("gfx942", body).run()[0], 1);
}

#[test]
fn a_fault_is_reported_and_not_the_wait_that_it_leaves() {
    let body = format!("s_cmp_eq_u32 s15, 2|s_cbranch_scc0 fine|s_trap 2|fine:|{ARRIVE}|{}", spin("4", ""));
    assert_eq!(Kernel::new("gfx942", &body).grid(4, 1).fault("trapped").workgroup, [2, 0, 0]);
}

/// Runs a kernel that waits for a flag in the host's memory, and calls `respond` once it does.
#[expect(unsafe_code)]
fn wait_for_host(is_patient: bool, respond: impl FnOnce(&AtomicU32, &Watch) + Send) -> Result<u32, Error> {
    let (mut kernel, mut device) = (Kernel::new("gfx942", &spin("5", "")), Device::default());
    let words = [const { AtomicU32::new(0) }; 257];
    device.load(&kernel.code_object())?;
    // SAFETY: `words` outlives the device's use of it, and is atomic.
    let region =
        unsafe { Region::of_host("words".to_owned(), NonNull::from(&words).cast(), size_of_val(&words), true) };
    kernel.launch.arguments = vec![Argument::Buffer(device.map(region)?)];
    kernel.launch.ask_host = if is_patient { Some(|_, standstill| standstill.polls_host) } else { None };
    let watch = Arc::clone(&device.watch);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while is_patient && !watch.is_waiting_for_host() {
                std::thread::yield_now();
            }
            respond(&words[256], &watch);
        });
        device.run(&kernel.launch, None)
    })?;
    Ok(words[0].load(Ordering::Relaxed))
}

#[test]
fn the_host_may_end_a_wait_or_interrupt_it() {
    assert_eq!(wait_for_host(true, |flag, _| flag.store(7, Ordering::Release)).unwrap(), 7);
    assert!(matches!(wait_for_host(true, |_, watch| watch.interrupt()), Err(Error::Interrupted)));
    assert!(wait_for_host(false, |_, _| {}).unwrap_err().to_string().contains("deadlock"));
}
