//! Named registers, and the addresses of a frame and of its return.

use super::{Launch, PROCESSORS, assert_refused, compile, expect_per_lane, per_lane};

#[test]
fn the_return_address_survives_calls() {
    // The caller's program counter is read just before its call, so the two are a few instructions apart.
    let others = "define void @other() noinline norecurse { ret void }
        define i64 @callee() noinline norecurse {
          call void @other()
          %own = call ptr @llvm.returnaddress(i32 0)
          %bits = ptrtoint ptr %own to i64
          ret i64 %bits
        }";
    let body = "%here = call i64 @llvm.amdgcn.s.getpc()
        %first = call i64 @callee()
        %second = call i64 @callee()
        %to.first = sub i64 %first, %here
        %to.second = sub i64 %second, %first
        %both = or i64 %to.first, %to.second
        %are.near = icmp ult i64 %both, 256
        %differ = icmp ne i64 %first, %second
        %holds = and i1 %are.near, %differ
        %result = zext i1 %holds to i32";
    expect_per_lane(others, body, |_| 1);
}

#[test]
fn kernels_and_outer_frames_have_no_return_address() {
    let others = "define i64 @outer() noinline norecurse {
          %address = call ptr @llvm.returnaddress(i32 1)
          %frame = call ptr @llvm.frameaddress(i32 2)
          %both = icmp ne ptr %address, %frame
          %bits = ptrtoint ptr %address to i64
          %result = select i1 %both, i64 1, i64 %bits
          ret i64 %result
        }";
    let body = "%own = call ptr @llvm.returnaddress(i32 0)
        %bits = ptrtoint ptr %own to i64
        %outer = call i64 @outer()
        %any = or i64 %bits, %outer
        %is.set = icmp ne i64 %any, 0
        %result = zext i1 %is.set to i32";
    expect_per_lane(others, body, |_| 0);
}

#[test]
fn a_frame_starts_at_its_stack_arguments() {
    let others = "define i32 @callee(<31 x i32> %in.registers, i32 %on.stack) noinline norecurse {
          %aligned = alloca i32, align 64, addrspace(5)
          store volatile i32 0, ptr addrspace(5) %aligned
          %private = call ptr addrspace(5) @llvm.sponentry()
          %flat = call ptr @llvm.frameaddress(i32 0)
          %once = load volatile i32, ptr addrspace(5) %private
          %twice = load volatile i32, ptr %flat
          %sum = add i32 %once, %twice
          ret i32 %sum
        }";
    let body = "%own = alloca [9 x i32], addrspace(5)
        store volatile i32 0, ptr addrspace(5) %own
        %start = call ptr addrspace(5) @llvm.frameaddress(i32 0)
        %zero = ptrtoint ptr addrspace(5) %start to i32
        %sum = call i32 @callee(<31 x i32> poison, i32 %id)
        %result = add i32 %sum, %zero";
    expect_per_lane(others, body, |id| 2 * id);
}

#[test]
fn m0_holds_what_was_written() {
    let body = r#"call void @llvm.write_register(metadata !{!"m0"}, i32 40)
        %first = call i32 @llvm.read_register(metadata !{!"m0"})
        call void @llvm.write_volatile_register(metadata !{!"m0"}, i32 2)
        %second = call i32 @llvm.read_volatile_register(metadata !{!"m0"})
        %result = add i32 %first, %second"#;
    expect_per_lane("", body, |_| 42);
}

#[test]
fn exec_is_read_where_it_stands_and_can_be_narrowed() {
    let ir = r#"define amdgpu_kernel void @main(ptr addrspace(1) %out) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %is.odd = trunc i32 %id to i1
          br i1 %is.odd, label %odd, label %done
        odd:
          %mask = call i64 @llvm.read_register.i64(metadata !{!"exec"})
          %low = trunc i64 %mask to i32
          store i32 %low, ptr addrspace(1) %place
          call void @llvm.write_register.i32(metadata !{!"exec_lo"}, i32 8)
          %narrowed = call i32 @llvm.read_register.i32(metadata !{!"exec_lo"})
          store i32 %narrowed, ptr addrspace(1) %place
          call void @llvm.write_register.i64(metadata !{!"exec"}, i64 %mask)
          br label %done
        done:
          ret void
        }"#;
    Launch::of("6").expect(ir, &[!0, 0b10_1010, !0, 8, !0, 0b10_1010]);
}

#[test]
fn the_flat_scratch_base_is_that_of_the_wave() {
    let ir = per_lane(
        r#"%cell = alloca i32, addrspace(5)
        %flat = addrspacecast ptr addrspace(5) %cell to ptr
        store volatile i32 0, ptr %flat
        %base = call i64 @llvm.read_register.i64(metadata !{!"flat_scratch"})
        %low = call i32 @llvm.read_register.i32(metadata !{!"flat_scratch_lo"})
        %high = call i32 @llvm.read_register.i32(metadata !{!"flat_scratch_hi"})
        %halves = bitcast i64 %base to <2 x i32>
        %with.low = insertelement <2 x i32> %halves, i32 %low, i32 0
        %with.both = insertelement <2 x i32> %with.low, i32 %high, i32 1
        %again = bitcast <2 x i32> %with.both to i64
        %agree = icmp eq i64 %base, %again
        %is.set = icmp ne i64 %base, 0
        %holds = and i1 %agree, %is.set
        %result = zext i1 %holds to i32"#,
    );
    for processor in PROCESSORS {
        assert_eq!(Launch::of("2").try_run(&compile(&ir, processor).bytes, 2), Ok(vec![1, 1]), "{processor}");
    }
}

#[test]
fn other_names_and_sizes_are_refused() {
    for (ty, name, words) in [("i32", "s32", &["\"s32\"", "exec_lo"]), ("i32", "exec", &["exec", "i64"])] {
        let ir = format!(
            r#"define {ty} @f() {{ %r = call {ty} @llvm.read_register(metadata !{{!"{name}"}}) ret {ty} %r }}"#
        );
        assert_refused(&ir, "gfx942", words);
    }
}
