//! Shapes of code for which a slower sequence would be right too.

use std::fmt::Write;

use wavelift::Format;
use wavelift::emulator::{Argument, Buffer, Device};

use crate::support::{compile, options, strict_launch};

fn assembly(body: &str, target: &str) -> String {
    String::from_utf8(compile(&kernel(body), &options(target, Format::Assembly)).unwrap().bytes).unwrap()
}

fn kernel(body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %first, i32 %second) #0 {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
{body}
  ret void
}}
attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,128\" }}"
    )
}

/// The first dwords of `%data`, which start as `initial`, after five work-items have run `body`.
fn run(body: &str, target: &str, initial: &[u32], arguments: [i32; 2]) -> Vec<u32> {
    run_on(5, body, target, initial, arguments)
}

fn run_on(items: u32, body: &str, target: &str, initial: &[u32], arguments: [i32; 2]) -> Vec<u32> {
    let mut device = Device::default();
    device.load(&compile(&kernel(body), &options(target, Format::CodeObject)).unwrap().bytes).unwrap();
    let bytes: Vec<u8> = initial.iter().flat_map(|dword| dword.to_le_bytes()).collect();
    let data = device.allocate("data", &bytes, bytes.len() as u64).unwrap();
    let mut launch = strict_launch("k", &[items], &[items]);
    launch.arguments = vec![Argument::Buffer(data)];
    launch.arguments.extend(arguments.map(|value| Argument::Value(value.to_le_bytes().into())));
    device.run(&launch).unwrap();
    device.read(data).unwrap().as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

/// As Triton writes a tile's product: all factors are loaded first, and would not fit beside the accumulators.
#[test]
fn a_matrix_product_is_reordered_rather_than_spilled() {
    let mut body = "%tile = inttoptr i32 %lane to ptr addrspace(3)\n".to_owned();
    for index in 0..16 {
        _ = writeln!(body, "%at{index} = getelementptr <8 x float>, ptr addrspace(1) %data, i32 {index}");
        _ = writeln!(body, "%sum{index}.0 = load volatile <8 x float>, ptr addrspace(1) %at{index}");
    }
    for index in 0..32 {
        _ = writeln!(body, "%in{index} = getelementptr <16 x half>, ptr addrspace(3) %tile, i32 {index}");
        _ = writeln!(body, "%factor{index} = load <16 x half>, ptr addrspace(3) %in{index}");
    }
    for (index, step) in (0..64).map(|count| (count / 4, count % 4)) {
        let (row, column, next) = (index / 4 * 4 + step, 16 + index % 4 * 4 + step, step + 1);
        _ = writeln!(
            body,
            "%sum{index}.{next} = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(
                <16 x half> %factor{row}, <16 x half> %factor{column}, <8 x float> %sum{index}.{step})"
        );
    }
    body += "fence syncscope(\"workgroup\") release\n";
    for index in 0..16 {
        _ = writeln!(body, "store <8 x float> %sum{index}.4, ptr addrspace(1) %at{index}");
    }
    let output = compile(&kernel(&body), &options("gfx1100", Format::CodeObject)).unwrap();
    assert_eq!(output.kernels[0].scratch_bytes, 0);
}

#[test]
fn misaligned_halves_of_the_hidden_arguments_come_from_scalar_loads() {
    // The workgroup's sizes along x, y and z are at 12, 14 and 16.
    let body = "%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %at = getelementptr i8, ptr addrspace(4) %hidden, i64 14
        %sizes = load <2 x i16>, ptr addrspace(4) %at, align 2
        %before = getelementptr i8, ptr addrspace(4) %hidden, i64 11
        %mixed = load i16, ptr addrspace(4) %before, align 1
        %long = sext i16 %mixed to i32
        %next = getelementptr i32, ptr addrspace(1) %data, i32 1
        store <2 x i16> %sizes, ptr addrspace(1) %data
        store i32 %long, ptr addrspace(1) %next";
    assert!(!assembly(body, "gfx942").contains("global_load"));
    assert_eq!(run(body, "gfx942", &[0; 2], [0; 2]), [0x1_0001, 0x500]);
}

#[test]
fn a_constant_leaves_an_extended_sum_only_if_the_rest_cannot_wrap() {
    let body = |flags: &str| {
        format!(
            "%base = add i32 %first, %lane
        %odd = or disjoint i32 %second, 1
        %low = add {flags} i32 %base, %second
        %high = add {flags} i32 %base, %odd
        %low.at = getelementptr i32, ptr addrspace(1) %data, i32 %low
        %high.at = getelementptr i32, ptr addrspace(1) %data, i32 %high
        %a = load i32, ptr addrspace(1) %low.at
        %b = load i32, ptr addrspace(1) %high.at
        %sum = add i32 %a, %b
        %own = getelementptr i32, ptr addrspace(1) %data, i32 %lane
        store i32 %sum, ptr addrspace(1) %own"
        )
    };
    for (flags, loads) in [("nuw nsw", 1), ("nsw", 2), ("nuw", 2)] {
        assert_eq!(assembly(&body(flags), "gfx1100").matches("global_load").count(), loads, "{flags}");
        let initial: Vec<u32> = (0..12).collect();
        assert_eq!(run(&body(flags), "gfx1100", &initial, [2, 4])[..5], [13, 15, 17, 19, 21]);
    }
}

#[test]
fn one_lane_subtracts_for_the_wave_in_a_compare_and_swap_loop() {
    let body = "%old = atomicrmw sub ptr addrspace(1) %data, i32 %first syncscope(\"agent\") monotonic
        %index = add i32 %lane, 1
        %own = getelementptr i32, ptr addrspace(1) %data, i32 %index
        store i32 %old, ptr addrspace(1) %own";
    let code = assembly(body, "gfx1100");
    assert!(code.contains("cmpswap") && code.contains("v_mbcnt"), "{code}");
    assert_eq!(run(body, "gfx1100", &[100, 0, 0, 0, 0, 0], [3, 0]), [85, 100, 97, 94, 91, 88]);
}

#[test]
fn a_compare_and_swap_whose_result_is_unused_returns_none() {
    let body = "cmpxchg ptr addrspace(1) %data, i32 %first, i32 %second syncscope(\"agent\") monotonic monotonic";
    assert!(!assembly(body, "gfx1100").contains("glc"));
    assert_eq!([4, 5].map(|held| run(body, "gfx1100", &[held], [4, 9])[0]), [9, 5]);
}

/// The lines of the kernel's code that contain any of `words`, each as the first of them that it contains.
fn outline<'a>(code: &str, words: &[&'a str]) -> Vec<&'a str> {
    code.lines().filter_map(|line| words.iter().copied().find(|word| line.contains(word))).collect()
}

/// Sums `3 * data[8 + lane + step]` over four steps, where `guard` is above the step, and else 3 * 7.
fn guarded_loads(guard: &str) -> String {
    let mut body = "%own = getelementptr i32, ptr addrspace(1) %data, i32 %lane
        %sum0 = add i32 %lane, 0
        br label %join0
        join0:\n"
        .to_owned();
    for (step, next) in (0..4).zip(1..) {
        _ = writeln!(
            body,
            "%is_inside{step} = icmp ugt i32 {guard}, {step}
            br i1 %is_inside{step}, label %load{step}, label %join{next}
            load{step}:
            %at{step} = getelementptr i32, ptr addrspace(1) %own, i32 {}
            %loaded{step} = load i32, ptr addrspace(1) %at{step}
            br label %join{next}
            join{next}:
            %term{step} = phi i32 [%loaded{step}, %load{step}], [7, %join{step}]
            %scaled{step} = mul i32 %term{step}, 3
            %sum{next} = add i32 %sum{step}, %scaled{step}",
            8 + step
        );
    }
    body + "store i32 %sum4, ptr addrspace(1) %own"
}

#[test]
fn conditional_loads_in_a_row_are_waited_for_together() {
    let initial: Vec<u32> = (0..16).collect();
    for target in ["gfx942", "gfx1100"] {
        for (guard, sums) in [("%lane", [84, 91, 107, 132, 166]), ("%first", [93, 100, 107, 114, 121])] {
            let code = assembly(&guarded_loads(guard), target);
            assert_eq!(outline(&code, &["global_load", "vmcnt"])[..4], ["global_load"; 4], "{code}");
            assert!(!code.contains("s_branch"), "{code}");
            assert_eq!(run(&guarded_loads(guard), target, &initial, [2, 0])[..5], sums);
        }
    }
}

#[test]
fn arithmetic_between_conditional_loads_keeps_its_rounding_mode() {
    // The register is the two bits of MODE that round floats, and 1 is upward.
    let upward = "call void @llvm.amdgcn.s.setreg(i32 2049, i32 1)
        %float = uitofp i32 %term0 to float
        %above = fadd float %float, 0x3E10000000000000
        call void @llvm.amdgcn.s.setreg(i32 2049, i32 0)
        %bits = bitcast float %above to i32
        %scaled0 = and i32 %bits, 1";
    let body = guarded_loads("%first").replace("%scaled0 = mul i32 %term0, 3", upward);
    assert_eq!(run(&body, "gfx942", &[1; 16], [4, 0])[..5], [10, 11, 12, 13, 14]);
}

#[test]
fn neighbouring_bytes_are_one_load_at_any_alignment() {
    for index in ["%lane", "%first"] {
        let mut body = format!("%at = getelementptr i8, ptr addrspace(1) %data, i32 {index}\n%sum0 = add i32 0, 0\n");
        for (byte, next) in (0..8).zip(1..) {
            _ = writeln!(
                body,
                "%at{byte} = getelementptr i8, ptr addrspace(1) %at, i32 {byte}
                %byte{byte} = load i8, ptr addrspace(1) %at{byte}
                %wide{byte} = sext i8 %byte{byte} to i32
                %twice{byte} = shl i32 %sum{byte}, 1
                %sum{next} = add i32 %twice{byte}, %wide{byte}"
            );
        }
        body += "%own = getelementptr i32, ptr addrspace(1) %data, i32 %lane\nstore i32 %sum8, ptr addrspace(1) %own";
        assert_eq!(outline(&assembly(&body, "gfx1100"), &["global_load_b64", "global_load"]), ["global_load_b64"]);
        let initial = [0x8403_0201_u32, 0x08f7_0605, 0x0c0b_0a09, 0, 0];
        let bytes = initial.map(u32::to_le_bytes).concat();
        let sum = |start: usize| bytes[start..][..8].iter().fold(0, |sum, &byte| 2 * sum + i32::from(byte as i8));
        let expected = [0, 1, 2, 3, 4].map(|lane| sum(if index == "%lane" { lane } else { 3 }) as u32);
        for target in ["gfx942", "gfx1100", "gfx1201"] {
            assert_eq!(run(&body, target, &initial, [3, 0]), expected, "{target}");
        }
    }
}

#[test]
fn a_constant_vector_does_not_pass_through_sgprs() {
    let body = "store <4 x i32> splat (i32 77), ptr addrspace(1) %data";
    assert!(!assembly(body, "gfx1100").contains("s_mov"));
    assert_eq!(run(body, "gfx1100", &[0; 5], [0; 2]), [77, 77, 77, 77, 0]);
}

#[test]
fn the_scalar_unit_fuses_a_product_and_a_sum_only_if_both_allow_it() {
    // The exact square is 2^-24 above the rounded one, which the addend cancels.
    let arguments = [1.0 + 0.5_f32.powi(12), -1.0 - 0.5_f32.powi(11)].map(|float| float.to_bits() as i32);
    for (product, sum, result) in
        [("contract", "contract", 0.5_f32.powi(24)), ("", "contract", 0.0), ("contract", "", 0.0)]
    {
        let body = format!(
            "%factor = bitcast i32 %first to float
            %addend = bitcast i32 %second to float
            %square = fmul {product} float %factor, %factor
            %sum = fadd {sum} float %addend, %square
            store float %sum, ptr addrspace(1) %data"
        );
        assert_eq!(assembly(&body, "gfx1201").contains("s_fmac_f32"), result != 0.0);
        assert_eq!(run(&body, "gfx1201", &[1], arguments), [result.to_bits()]);
    }
}

/// These need a loop around compare-and-swap there, which one lane runs for all. Lane 0 takes no part.
#[test]
fn a_wave_combines_its_atomics_on_one_address() {
    let models = [i32::wrapping_sub, |a, b| a & b, |a, b| a | b, |a, b| a ^ b, i32::min, i32::max];
    for (op, model) in ["sub", "and", "or", "xor", "min", "max"].into_iter().zip(models) {
        for (operand, step) in [("%own", -7), ("%first", 0)] {
            let body = format!(
                "%takes_part = icmp ne i32 %lane, 0
                br i1 %takes_part, label %update, label %done
              update:
                %product = mul i32 %lane, {step}
                %own = add i32 %product, %first
                %old = atomicrmw {op} ptr addrspace(1) %data, i32 {operand} syncscope(\"agent\") monotonic
                %slot = getelementptr i32, ptr addrspace(1) %data, i32 %lane
                store i32 %old, ptr addrspace(1) %slot
                br label %done
              done:"
            );
            for (target, lanes) in [("gfx90a", 64), ("gfx1100", 32)] {
                let mut expected = vec![5; lanes];
                for lane in 1..lanes {
                    (expected[lane], expected[0]) = (expected[0], model(expected[0], step * lane as i32 + 300));
                }
                let found = run_on(lanes as u32, &body, target, &vec![5; lanes], [300, 0]);
                assert!(found.into_iter().map(u32::cast_signed).eq(expected), "{target} {op} {operand}");
            }
            let code = assembly(&body, "gfx1100");
            assert!(code.contains("v_readfirstlane") && code.contains("cmpswap"), "{code}");
        }
    }
}

#[test]
fn a_row_of_loads_is_merged_only_while_its_index_does_not_wrap() {
    let mut body = "br label %loop\nloop:\n%i = phi i32 [%first, %0], [%next, %loop]\n\
        %sum0 = phi i32 [0, %0], [%sum8, %loop]\n%own = add i32 %i, %lane\n"
        .to_owned();
    for step in 0..8 {
        _ = writeln!(
            body,
            "%index{step} = add i32 %own, {}
            %wide{step} = zext i32 %index{step} to i64
            %at{step} = getelementptr i8, ptr addrspace(1) %data, i64 %wide{step}
            %x{step} = load i32, ptr addrspace(1) %at{step}
            %sum{} = add i32 %sum{step}, %x{step}",
            4 * step,
            step + 1
        );
    }
    body += "%next = add i32 %i, 32\n%again = icmp ne i32 %next, %second\nbr i1 %again, label %loop, label %done\n\
        done:\nstore i32 %sum8, ptr addrspace(1) %data";
    assert_eq!(assembly(&body, "gfx942").matches("global_load_dwordx4").count(), 2);

    // The second of three rounds straddles the end of 4 GiB. Only the pages that are touched take memory.
    let mut device = Device::default();
    device.load(&compile(&kernel(&body), &options("gfx942", Format::CodeObject)).unwrap().bytes).unwrap();
    let data = device.allocate_unwritten("data", 1 << 32).unwrap();
    for (offset, dword) in [(0, 1_u32), ((1 << 32) - 48, 100)] {
        device.write(Buffer::at_address(data.address() + offset), &dword.to_le_bytes().repeat(12)).unwrap();
    }
    let mut launch = strict_launch("k", &[1], &[1]);
    launch.arguments = vec![Argument::Buffer(data)];
    launch.arguments.extend([-48, 48].map(|value: i32| Argument::Value(value.to_le_bytes().into())));
    device.run(&launch).unwrap();
    let mut sum = [0; 4];
    device.read_into(data, &mut sum).unwrap();
    assert_eq!(u32::from_le_bytes(sum), 1212);
}
