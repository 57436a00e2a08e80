//! The intrinsics that read a wave's own state, stop it, or make it meet others.

use super::{Launch, PROCESSORS, assembly_of, compile, expect_per_lane, per_lane};

#[test]
fn a_callee_sees_the_kernels_dispatch_state() {
    let reads = [
        "%it = call i64 @llvm.amdgcn.dispatch.id()",
        "%queue = call ptr addrspace(4) @llvm.amdgcn.queue.ptr()\n%it = ptrtoint ptr addrspace(4) %queue to i64",
    ];
    for read in reads {
        let callee = format!("define internal i64 @callee() norecurse {{\n{read}\nret i64 %it }}");
        let body = format!(
            "{read}\n%seen = call i64 @callee()\n%same = icmp eq i64 %it, %seen\n%result = zext i1 %same to i32"
        );
        expect_per_lane(&callee, &body, |_| 1);
    }
}

#[test]
fn the_program_counter_lies_just_after_the_functions_start() {
    let callee = "define internal i32 @here() norecurse {
        %counter = call i64 @llvm.amdgcn.s.getpc()
        %distance = sub i64 %counter, ptrtoint (ptr @here to i64)
        %is.near = icmp ult i64 %distance, 256
        %answer = zext i1 %is.near to i32
        ret i32 %answer
    }";
    expect_per_lane(callee, "%result = call i32 @here()", |_| 1);
}

#[test]
fn a_wave_that_ends_in_a_callee_stores_nothing_more() {
    let callee = "define internal void @quit() norecurse {\ncall void @llvm.amdgcn.endpgm()\nunreachable }";
    let body = "%wave = lshr i32 %id, 6\n%is.late = trunc i32 %wave to i1\nbr i1 %is.late, label %stop, label %on
        stop:\ncall void @quit()\nbr label %on
        on:\n%result = add i32 %id, 1";
    expect_per_lane(callee, body, |id| if id < 64 { id + 1 } else { u32::MAX });
}

#[test]
fn a_sanitizers_trap_stops_the_dispatch_and_a_debuggers_does_not() {
    let body = |call| format!("call void {call}\n%result = add i32 %id, 1");
    expect_per_lane("", &body("@llvm.debugtrap()"), |id| id + 1);
    for processor in PROCESSORS {
        let object = compile(&per_lane(&body("@llvm.ubsantrap(i8 3)")), processor).bytes;
        assert!(Launch::of("1").try_run(&object, 1).unwrap_err().contains("trap"), "{processor}");
    }
}

#[test]
fn a_message_takes_its_payload_in_m0() {
    for (call, mnemonic) in
        [("@llvm.amdgcn.s.sendmsg(", "s_sendmsg "), ("@llvm.amdgcn.s.sendmsghalt(", "s_sendmsghalt ")]
    {
        for processor in PROCESSORS {
            let text =
                assembly_of(&per_lane(&format!("call void {call}i32 1, i32 37)\n%result = add i32 %id, 1")), processor);
            let (before, after) = text.split_once(mnemonic).unwrap();
            assert!(before.contains("m0, 37") && after.starts_with("sendmsg(MSG_INTERRUPT)"), "{text}");
        }
    }
}

#[test]
fn a_split_barrier_orders_waves_and_one_of_them_is_first() {
    let globals = "@shared = internal addrspace(3) global [128 x i32] poison";
    let body = "%own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
        %is.first = call i1 @llvm.amdgcn.s.barrier.signal.isfirst(i32 -1)
        call void @llvm.amdgcn.s.barrier.wait(i16 -1)
        %flag = zext i1 %is.first to i32
        store i32 %flag, ptr addrspace(3) %own
        fence syncscope(\"workgroup\") release
        call void @llvm.amdgcn.s.barrier.signal(i32 -1)
        call void @llvm.amdgcn.s.barrier.wait(i16 -1)
        fence syncscope(\"workgroup\") acquire
        %flags = load <128 x i32>, ptr addrspace(3) @shared, align 4
        %result = call i32 @llvm.vector.reduce.add(<128 x i32> %flags)";
    let object = compile(&(per_lane(body) + globals), "gfx1201").bytes;
    assert_eq!(Launch { rest: &["--races"], ..Launch::of("128") }.try_run(&object, 128), Ok(vec![32; 128]));
}

#[test]
fn kernels_that_share_a_function_with_lds_have_different_numbers() {
    let kernel = |name, size| {
        format!(
            "@{name}.own = internal addrspace(3) global [{size} x i32] poison, align 64
            define amdgpu_kernel void @{name}(ptr addrspace(1) %out) {{
              store volatile i32 0, ptr addrspace(3) @{name}.own
              %number = call i32 @{name}.number()
              store i32 %number, ptr addrspace(1) %out
              ret void
            }}
            define internal i32 @{name}.number() norecurse {{
              %number = call i32 @number()
              ret i32 %number
            }}\n"
        )
    };
    let shared = "@common = external addrspace(3) global [0 x i32]
        define internal i32 @number() norecurse {
          %number = call i32 @llvm.amdgcn.lds.kernel.id()
          %place = ptrtoint ptr addrspace(3) @common to i32
          %both = add i32 %place, %number
          ret i32 %both
        }\n";
    let object = compile(&(kernel("first", 16) + &kernel("second", 32) + shared), "gfx942").bytes;
    let results =
        ["first", "second"].map(|kernel| Launch { kernel, ..Launch::of("1") }.try_run(&object, 1).unwrap()[0]);
    assert_eq!(results, [64, 129]);
}
