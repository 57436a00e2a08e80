//! The loader, and the state that a dispatch starts from.

use wavelift_runtime::{Argument, Device, Error, Firmware};

use crate::kernel::{Kernel, PROCESSORS};

fn device(target: &str) -> Device {
    Device::new(target.parse().unwrap()).unwrap()
}

fn refusal(device: &mut Device, target: &str) -> Option<String> {
    match device.load(&Kernel::new(target, "").code_object()) {
        Err(Error::Load(message)) => Some(message),
        other => other.map(|_| None).unwrap(),
    }
}

#[test]
fn every_pair_of_code_and_device_settings() {
    let suffix = |name, setting: &str| if setting.is_empty() { String::new() } else { format!(":{name}{setting}") };
    let id = |sramecc, xnack| format!("gfx942{}{}", suffix("sramecc", sramecc), suffix("xnack", xnack));
    let pairs = || ["", "+", "-"].into_iter().flat_map(|code| ["+", "-"].map(|device| (code, device)));
    for ((code_sramecc, device_sramecc), (code_xnack, device_xnack)) in
        pairs().flat_map(|a| pairs().map(move |b| (a, b)))
    {
        let at_fault = [("sramecc", code_sramecc, device_sramecc), ("xnack", code_xnack, device_xnack)]
            .into_iter()
            .find(|(_, code, device)| !code.is_empty() && code != device);
        let refusal = refusal(&mut device(&id(device_sramecc, device_xnack)), &id(code_sramecc, code_xnack));
        match (at_fault, refusal) {
            (Some((feature, ..)), Some(message)) => assert!(message.contains(&format!("needs {feature}")), "{message}"),
            (at_fault, refusal) => assert!(at_fault.is_none() && refusal.is_none(), "{at_fault:?} {refusal:?}"),
        }
    }
}

#[test]
fn processors_and_loaded_objects_must_agree() {
    assert!(refusal(&mut device("gfx1100"), "gfx1101").unwrap().contains("the code is for processor gfx1101"));
    assert_eq!(refusal(&mut device("gfx1151"), "gfx11-generic"), None);
    let mut open = Device::default();
    assert_eq!((refusal(&mut open, "gfx90a"), refusal(&mut open, "gfx90a:xnack+")), (None, None));
    let message = refusal(&mut open, "gfx90a:xnack-").unwrap();
    assert!(message.contains("conflicts with one already loaded: the code needs xnack off"), "{message}");
}

#[test]
fn the_two_firmwares_enter_at_different_addresses() {
    let run = |firmware| {
        let mut kernel = Kernel::new("gfx942", "v_mov_b32 v1, s4").with("user_sgpr_kernarg_preload_length", 1);
        kernel.entry = "s_mov_b32 s2, 77|s_branch common|.p2align 8|common:|s_mov_b32 s4, s2".to_owned();
        (kernel.arguments, kernel.launch.arguments) =
            (vec![(8, 4, "by_value")], vec![Argument::Value(vec![5, 0, 0, 0])]);
        kernel.launch.firmware = firmware;
        let mut trace = Vec::new();
        let (buffer, _) =
            kernel.with("user_sgpr_kernarg_preload_offset", 2).try_on(Device::default(), Some(&mut trace)).unwrap();
        (String::from_utf8(trace).unwrap().split(' ').nth(2).unwrap().to_owned(), buffer[0])
    };
    assert_eq!(run(Firmware::Current), ("k+0x100".to_owned(), 5));
    assert_eq!(run(Firmware::Legacy), ("k+0x0".to_owned(), 77));
}

/// The dwords of the kernel arguments, from the one after the buffer's address.
fn arguments(version: u8, listed: &[(u32, u32, &'static str)], given: Vec<Argument>) -> Vec<u32> {
    let mut kernel = Kernel::new("gfx942", "global_load_dword v1, v31, s[0:1] offset:8")
        .grid(70, 8)
        .with("group_segment_fixed_size", 5);
    (kernel.version, kernel.launch.arguments, kernel.launch.dynamic_lds) = (version, given, 12);
    kernel.arguments = [listed, &[(56, 8, "hidden_none")]].concat();
    kernel.run()[..8].to_vec()
}

#[test]
fn hidden_arguments_are_filled_only_if_they_are_listed() {
    const UNFILLED: u32 = 0xa5a5_a5a5;
    let before_v5 = [(8, 8, "hidden_global_offset_x"), (16, 8, "hidden_none"), (24, 8, "hidden_default_queue")];
    assert_eq!(arguments(4, &before_v5, Vec::new()), [0, 0, UNFILLED, UNFILLED, 0, 0, UNFILLED, UNFILLED]);
    let from_v5 = [
        (8, 4, "hidden_block_count_x"),
        (12, 4, "hidden_block_count_y"),
        (20, 2, "hidden_group_size_x"),
        (22, 2, "hidden_remainder_x"),
        (24, 4, "hidden_dynamic_lds_size"),
    ];
    assert_eq!(arguments(5, &from_v5, Vec::new())[..6], [8, 1, UNFILLED, 6 << 16 | 8, 12, UNFILLED]);
}

#[test]
fn local_pointers_follow_the_static_lds() {
    let locals = [
        (8, 4, "dynamic_shared_pointer"),
        (12, 4, "dynamic_shared_pointer, .pointee_align: 16"),
        (16, 4, "dynamic_shared_pointer"),
    ];
    assert_eq!(
        arguments(6, &locals, vec![Argument::Local(20), Argument::Local(1), Argument::Null])[..3],
        [5, 32, u32::MAX]
    );
}

#[test]
fn work_items_of_a_partial_workgroup_are_packed_into_the_first_lanes() {
    let body =
        "v_mbcnt_lo_u32_b32 v31, -1, 0|v_lshl_add_u32 v31, s15, 4, v31|v_lshlrev_b32 v31, 2, v31|v_mov_b32 v1, v0";
    let mut kernel = Kernel::new("gfx942", body).with("system_vgpr_workitem_id", 1).holding([9; 32]);
    (kernel.launch.grid, kernel.launch.workgroup) = (vec![5, 2], vec![3, 2]);
    let buffer = kernel.run();
    assert_eq!((&buffer[..7], &buffer[16..21]), (&[0, 1, 2, 1024, 1025, 1026, 9][..], &[0, 1, 1024, 1025, 9][..]));
}

#[test]
fn each_workgroup_knows_its_id() {
    for processor in PROCESSORS {
        let id = if processor == "gfx1201" { "ttmp9" } else { "s15" };
        let kernel = Kernel::new(processor, &format!("v_mov_b32 v1, {id}|v_lshlrev_b32 v31, 2, v1")).grid(4, 1);
        assert_eq!(kernel.run()[..5], [0, 1, 2, 3, 0], "{processor}");
    }
}

#[test]
fn relocations_reach_variables_of_objects_loaded_before() {
    let mut library = Kernel::new("gfx942", "");
    library.rest = ".data|.globl answer|.type answer,@object|answer:|.long 42".to_owned();
    let user = Kernel::new(
        "gfx942",
        "s_getpc_b64 s[4:5]|s_add_u32 s4, s4, answer@gotpcrel32@lo+4|s_addc_u32 s5, s5, answer@gotpcrel32@hi+12|\
         s_load_dwordx2 s[4:5], s[4:5], 0|s_waitcnt 0|s_load_dword s4, s[4:5], 0|s_waitcnt 0|v_mov_b32 v1, s4",
    );
    assert!(user.try_run().unwrap_err().to_string().contains("undefined symbol \"answer\""));
    let mut device = Device::default();
    device.load(&library.code_object()).unwrap();
    assert_eq!(user.try_on(device, None).unwrap().0[0], 42);
}

#[test]
fn a_damaged_code_object_is_an_error_or_runs() {
    let kernel = Kernel::new("gfx1100", "v_mov_b32 v1, 1");
    let (original, mut rng) = (kernel.code_object(), fastrand::Rng::with_seed(3));
    let (mut launch, mut refused) = (kernel.launch, 0);
    launch.instruction_limit = 1000;
    for _ in 0..1000 {
        let mut bytes = original.clone();
        (0..4).for_each(|_| bytes[rng.usize(..original.len())] = rng.u8(..));
        let mut device = Device::default();
        launch.arguments = vec![Argument::Buffer(device.allocate("the buffer", &[], 128).unwrap())];
        refused += usize::from(device.load(&bytes).and_then(|_| device.run(&launch, None)).is_err());
    }
    assert!((100..900).contains(&refused), "{refused}");
}
