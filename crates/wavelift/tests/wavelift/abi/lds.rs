//! The layout of LDS.

use super::{Launch, PROCESSORS, assert_refused, compile};

/// Three variables, each reached through a function, and a kernel for each pair: no single layout is tight for all.
fn pairs(dwords: u32) -> String {
    let mut ir = "@dynamic = external addrspace(3) global [0 x i32], align 64
        define internal i32 @dynamic_address() norecurse { ret i32 ptrtoint (ptr addrspace(3) @dynamic to i32) }\n"
        .to_owned();
    for name in ["a", "b", "c"] {
        ir += &format!(
            "@{name} = internal addrspace(3) global [{dwords} x i32] poison
             define internal void @fill_{name}(i32 %value) norecurse {{
               store i32 %value, ptr addrspace(3) @{name}
               ret void
             }}\n"
        );
    }
    for (first, second) in [("a", "b"), ("b", "c"), ("a", "c")] {
        ir += &format!(
            "define amdgpu_kernel void @{first}{second}(ptr addrspace(1) %out) \"amdgpu-no-lds-kernel-id\" {{
               call void @fill_{first}(i32 1)
               call void @fill_{second}(i32 2)
               %first = load i32, ptr addrspace(3) @{first}
               %second = load i32, ptr addrspace(3) @{second}
               %dynamic = call i32 @dynamic_address()
               %v0 = insertelement <3 x i32> poison, i32 %first, i32 0
               %v1 = insertelement <3 x i32> %v0, i32 %second, i32 1
               %v2 = insertelement <3 x i32> %v1, i32 %dynamic, i32 2
               store <3 x i32> %v2, ptr addrspace(1) %out
               ret void
             }}\n"
        );
    }
    ir
}

#[test]
fn each_kernel_holds_only_what_it_reaches() {
    for processor in PROCESSORS {
        let output = compile(&pairs(7001), processor);
        for kernel in &output.kernels {
            // Two variables of 28,004 bytes, and then dynamic LDS at a multiple of 64.
            assert_eq!(kernel.lds_bytes, 56064);
            let result = Launch { kernel: &kernel.name, ..Launch::of("1") }.try_run(&output.bytes, 3);
            assert_eq!(result, Ok(vec![1, 2, 56064]), "{processor} {}", kernel.name);
        }
    }
}

#[test]
fn too_much_gives_the_need_and_the_limit() {
    assert_refused(&pairs(9600), "gfx942", &["@ab", "76800", "65536"]);
    assert_eq!(compile(&pairs(9600), "gfx950").kernels[0].lds_bytes, 76800);
}

#[test]
fn alignment_gives_way_to_fit() {
    let ir = "@big = internal addrspace(3) global [65519 x i8] poison
        @small = internal addrspace(3) global [17 x i8] poison
        define amdgpu_kernel void @main() {
          store volatile i8 1, ptr addrspace(3) @big
          store volatile i8 1, ptr addrspace(3) @small
          ret void
        }";
    assert_eq!(compile(ir, "gfx1100").kernels[0].lds_bytes, 65536);
}

#[test]
fn an_initial_value_is_refused() {
    let ir = "@x = addrspace(3) global i32 1\n define amdgpu_kernel void @k() {\n store i32 2, ptr addrspace(3) @x\n ret void }";
    assert_refused(ir, "gfx942", &["@x", "initial value"]);
}

#[test]
fn a_barrier_lets_waves_exchange_values() {
    let body = "%own = getelementptr i32, ptr addrspace(3) @cells, i32 %id
        store i32 %id, ptr addrspace(3) %own
        fence syncscope(\"workgroup\") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope(\"workgroup\") acquire
        %mirror = sub i32 69, %id
        %other = getelementptr i32, ptr addrspace(3) @cells, i32 %mirror
        %result = load i32, ptr addrspace(3) %other";
    super::expect_per_lane("@cells = internal addrspace(3) global [70 x i32] poison", body, |id| 69 - id);
}

#[test]
fn append_counts_the_active_lanes() {
    let body = "store i32 100, ptr addrspace(3) @counter
        %before = call i32 @llvm.amdgcn.ds.append(ptr addrspace(3) @counter, i1 false)
        %after = call i32 @llvm.amdgcn.ds.consume(ptr addrspace(3) @counter, i1 false)
        %result = add i32 %before, %after";
    Launch::of("3").expect(&(super::per_lane(body) + "@counter = addrspace(3) global i32 poison"), &[203; 3]);
}
