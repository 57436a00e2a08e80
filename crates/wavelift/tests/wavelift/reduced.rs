//! Cases reduced from random programs.

use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{compile, options, strict_launch};

/// The first dwords of `%out` after two workgroups of two work-items have run `body`.
#[track_caller]
fn check(body: &str, expected: &[u32]) {
    let ir = format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\nret void\n}}");
    for target in ["gfx942", "gfx1100"] {
        let mut device = Device::default();
        device.load(&compile(&ir, &options(target, Format::CodeObject)).unwrap().bytes).unwrap();
        let out = device.allocate("out", &[], 4 * expected.len() as u64).unwrap();
        let mut launch = strict_launch("k", &[4], &[2]);
        launch.arguments = vec![Argument::Buffer(out)];
        device.run(&launch).unwrap();
        let bytes: Vec<u8> = expected.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        assert_eq!(device.read(out).unwrap(), bytes, "{target}");
    }
}

#[test]
fn an_id_may_first_be_read_after_a_reduced_atomic() {
    let body = "%old = atomicrmw add ptr addrspace(1) %out, i32 5 syncscope(\"agent\") monotonic
        %group = call i32 @llvm.amdgcn.workgroup.id.x()
        %index = add i32 %group, 1
        %at = getelementptr i32, ptr addrspace(1) %out, i32 %index
        store i32 %index, ptr addrspace(1) %at";
    check(body, &[20, 1, 2]);
}

#[test]
fn a_misaligned_access_to_a_promoted_array_straddles_its_dwords() {
    let body = "%array = alloca [4 x i32], align 16, addrspace(5)
        store <4 x i32> zeroinitializer, ptr addrspace(5) %array
        %at = getelementptr inbounds i8, ptr addrspace(5) %array, i32 6
        store i64 u0x0807060504030201, ptr addrspace(5) %at, align 1
        %whole = load <4 x i32>, ptr addrspace(5) %array
        store <4 x i32> %whole, ptr addrspace(1) %out
        %from = getelementptr inbounds i8, ptr addrspace(5) %array, i32 7
        %part = load i64, ptr addrspace(5) %from, align 1
        %rest = getelementptr i8, ptr addrspace(1) %out, i32 16
        store i64 %part, ptr addrspace(1) %rest";
    check(body, &[0, 0x0201_0000, 0x0605_0403, 0x0807, 0x0504_0302, 0x0008_0706]);
}

#[test]
fn a_write_to_the_high_half_of_vcc_leaves_the_low_half_pending_on_gfx12() {
    let ir = r#"define amdgpu_kernel void @k() {
  call void asm sideeffect "v_cndmask_b32 v1, 0, v0, vcc_lo
    v_cmp_le_u32 vcc_lo, 1, v0
    s_mov_b32 vcc_hi, 0
    v_lshrrev_b64 v[1:2], v0, vcc", "~{v0},~{v1},~{v2},~{vcc}"()
  ret void
}"#;
    let assembly = String::from_utf8(compile(ir, &options("gfx1201", Format::Assembly)).unwrap().bytes).unwrap();
    let before_shift = assembly.split("v_lshrrev_b64").next().unwrap();
    assert!(before_shift.contains("depctr_va_vcc(0)"), "{assembly}");
}

#[test]
fn a_division_by_a_constant_names_it_the_same_way_twice() {
    let ir = "define double @f(double %x) {\n %q = fdiv double %x, 63.0\n ret double %q }";
    let assembly = String::from_utf8(compile(ir, &options("gfx942", Format::Assembly)).unwrap().bytes).unwrap();
    let scalings: Vec<Vec<&str>> =
        assembly.lines().filter(|line| line.contains("v_div_scale")).map(|line| line.split(", ").collect()).collect();
    assert_eq!(scalings.len(), 2);
    assert!(scalings.iter().all(|operands| operands[3..].contains(&operands[2])), "{assembly}");
}

#[test]
fn a_trap_temporary_waits_for_s0_on_gfx12_as_in_llvm() {
    let ir = r#"define amdgpu_kernel void @k() {
  call void asm sideeffect "v_mov_b32 v1, s0
    s_mov_b32 s0, 0
    s_mov_b32 s4, ttmp9", "~{v1},~{s0},~{s4}"()
  ret void
}"#;
    let assembly = String::from_utf8(compile(ir, &options("gfx1201", Format::Assembly)).unwrap().bytes).unwrap();
    assert!(assembly.split("ttmp9").next().unwrap().contains("depctr_sa_sdst(0)"), "{assembly}");
}

/// LLVM lays the argument out as a resource and then an offset, aligned to 16 bytes.
#[test]
fn a_fat_pointer_argument_has_its_resource_first() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(7) %fat) {
        %bits = ptrtoint ptr addrspace(7) %fat to i160
        store i160 %bits, ptr addrspace(1) %out
        ret void
    }";
    let bytes = |dwords: &[u32]| dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<u8>>();
    let mut device = Device::default();
    device.load(&compile(ir, &options("gfx942", Format::CodeObject)).unwrap().bytes).unwrap();
    let out = device.allocate("out", &[], 20).unwrap();
    let mut launch = strict_launch("k", &[1], &[1]);
    launch.arguments = vec![Argument::Buffer(out), Argument::Value(bytes(&[1, 2, 3, 4, 5, 0, 0, 0]))];
    device.run(&launch).unwrap();
    assert_eq!(device.read(out).unwrap(), bytes(&[5, 1, 2, 3, 4]));
}

/// `%kept` is scalar, and the wave does not compute it on its way from `%latch` to `%shared`.
#[test]
fn the_blocks_after_a_loop_stay_with_the_block_inside_that_dominates_them() {
    for inverted in 0..16 {
        let branch = |index: u32, comparison: &str, [yes, no]: [&str; 2]| match inverted >> index & 1 {
            0 => format!("%test{index} = icmp eq i32 {comparison}\nbr i1 %test{index}, label %{yes}, label %{no}"),
            _ => format!("%test{index} = icmp ne i32 {comparison}\nbr i1 %test{index}, label %{no}, label %{yes}"),
        };
        let body = format!(
            "%lane = call i32 @llvm.amdgcn.workitem.id.x()
            %group = call i32 @llvm.amdgcn.workgroup.id.x()
            %index = call i32 @llvm.fshl.i32(i32 %group, i32 0, i32 1)
            %row = getelementptr i32, ptr addrspace(1) %out, i32 %index
            %at = getelementptr i32, ptr addrspace(1) %row, i32 %lane
            br label %head
        head:
            %round = phi i32 [0, %0], [%next, %latch]
            {}
        inner:
            %kept = add i32 %round, 7
            {}
        more:
            {}
        latch:
            %next = add i32 %round, 1
            %again = icmp ult i32 %next, 3
            br i1 %again, label %head, label %shared
        split:
            {}
        own:
            store i32 %kept, ptr addrspace(1) %at
            ret void
        shared:
            store volatile i32 5, ptr addrspace(1) %at",
            branch(0, "%group, 1", ["inner", "latch"]),
            branch(1, "%round, 0", ["split", "more"]),
            branch(2, "%round, 1", ["latch", "own"]),
            branch(3, "%lane, 0", ["shared", "own"]),
        );
        check(&body, &[5, 5, 5, 7]);
    }
}

#[test]
fn lanes_that_return_store_before_the_others_pass_a_barrier() {
    for branch in ["br i1 %is_first, label %stay, label %leave", "br i1 %is_second, label %leave, label %stay"] {
        let body = format!(
            "%id = call i32 @llvm.amdgcn.workitem.id.x()
            %group = call i32 @llvm.amdgcn.workgroup.id.x()
            %slot = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %group
            %is_first = icmp ult i32 %id, 1
            %is_second = icmp ugt i32 %id, 0
            {branch}
            leave:
            store i32 7, ptr addrspace(1) %slot
            ret void
            stay:
            fence syncscope(\"workgroup\") release
            call void @llvm.amdgcn.s.barrier()
            fence syncscope(\"workgroup\") acquire
            %stored = load i32, ptr addrspace(1) %slot
            %copy = getelementptr i32, ptr addrspace(1) %slot, i32 1
            store i32 %stored, ptr addrspace(1) %copy"
        );
        check(&body, &[7; 4]);
    }
}
