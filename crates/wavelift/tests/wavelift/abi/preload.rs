//! Kernel arguments that arrive in SGPRs.

use wavelift::Output;
use wavelift_object::read::CodeObject;

use super::{Launch, compile, compile_with};

const MIXED: &str = "
    define amdgpu_kernel void @main(ptr addrspace(1) %out, i8 %a, i16 %b, i64 %c) {
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %size.place = getelementptr i8, ptr addrspace(4) %hidden, i64 12
      %size = load i16, ptr addrspace(4) %size.place
      %a32 = sext i8 %a to i32
      %b32 = zext i16 %b to i32
      %size32 = zext i16 %size to i32
      %high = lshr i64 %c, 32
      %c32 = trunc i64 %high to i32
      %v0 = insertelement <4 x i32> poison, i32 %a32, i32 0
      %v1 = insertelement <4 x i32> %v0, i32 %b32, i32 1
      %v2 = insertelement <4 x i32> %v1, i32 %c32, i32 2
      %v3 = insertelement <4 x i32> %v2, i32 %size32, i32 3
      store <4 x i32> %v3, ptr addrspace(1) %out
      ret void
    }";
const MIXED_RESULT: [u32; 4] = [-2_i32 as u32, 40000, 7, 3];

fn run_mixed(code_object: &[u8], firmware: &str) -> Result<Vec<u32>, String> {
    let rest = ["i8:-2", "hex:409c", "hex:0100000007000000", "--firmware", firmware];
    Launch { rest: &rest, ..Launch::of("3") }.try_run(code_object, 4)
}

fn preloading(ir: &str, processor: &str, count: u32) -> Output {
    compile_with(ir, processor, |options| options.preload_kernargs = count)
}

fn places(output: &Output) -> Vec<(&str, u32, u32)> {
    output.kernels[0].preloaded.iter().map(|it| (it.name.as_deref().unwrap(), it.sgprs.start, it.sgprs.end)).collect()
}

#[test]
fn every_length_of_run_works_on_both_firmwares() {
    for processor in ["gfx90a", "gfx942", "gfx950", "gfx1100"] {
        for count in [0, 1, 2, 3, u32::MAX] {
            let output = preloading(MIXED, processor, count);
            assert_eq!(places(&output).is_empty(), count == 0 || processor == "gfx1100");
            for firmware in ["current", "legacy"] {
                assert_eq!(run_mixed(&output.bytes, firmware).unwrap(), MIXED_RESULT, "{processor} {count} {firmware}");
            }
        }
    }
}

#[test]
fn the_report_shows_packing_gaps_and_hidden_arguments() {
    let explicit = [("out", 2, 4), ("a", 4, 5), ("b", 4, 5), ("c", 6, 8)];
    let counts = [("hidden_block_count_x", 8, 9), ("hidden_block_count_y", 9, 10), ("hidden_block_count_z", 10, 11)];
    let expected = [&explicit[..], &counts, &[("hidden_group_size_x", 11, 12)]].concat();
    assert_eq!(places(&preloading(MIXED, "gfx942", u32::MAX)), expected);
}

#[test]
fn the_run_ends_at_the_first_argument_that_cannot_join_it() {
    for second in ["i32", "{ i32 } inreg", "ptr addrspace(4) byref(i32)", "<16 x i32> inreg"] {
        let ir = format!("define amdgpu_kernel void @main(i32 inreg %a, {second} %b, i32 inreg %c) {{ ret void }}");
        assert_eq!(places(&compile(&ir, "gfx942")), [("a", 2, 3)], "{second}");
    }
}

#[test]
fn the_two_firmwares_enter_at_different_addresses() {
    const S_ENDPGM: [u8; 4] = 0xbf81_0000_u32.to_le_bytes();
    let mut bytes = preloading(MIXED, "gfx942", u32::MAX).bytes;
    let object = CodeObject::parse(&bytes).unwrap();
    let kernel = &object.kernels().unwrap()[0];
    let section = &object.sections[kernel.entry_section.unwrap()];
    let entry = (section.offset + kernel.entry - section.address) as usize;
    bytes[entry..entry + 4].copy_from_slice(&S_ENDPGM);
    assert_eq!(run_mixed(&bytes, "current").unwrap(), MIXED_RESULT);
    assert_eq!(run_mixed(&bytes, "legacy").unwrap(), [u32::MAX; 4]);
}
