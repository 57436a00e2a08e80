//! What the runtime does around kernels: constructors, destructors and OpenCL's `printf`.

use wavelift::emulator::{Argument, Checks, Device, Launch};
use wavelift::{Format, Input};

use super::{PROCESSORS, compile, llc, lld};
use crate::support::strict_launch;

/// Takes room from the buffer, which starts with the bytes used and the bytes available.
const ALLOCATOR: &str = r#"
    declare i32 @printf(ptr addrspace(4), ...)
    define hidden ptr addrspace(1) @__printf_alloc(i32 %size) {
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %field = getelementptr i8, ptr addrspace(4) %hidden, i32 72
      %buffer = load ptr addrspace(1), ptr addrspace(4) %field
      %used = atomicrmw add ptr addrspace(1) %buffer, i32 %size syncscope("agent") monotonic
      %records = getelementptr i8, ptr addrspace(1) %buffer, i32 8
      %record = getelementptr i8, ptr addrspace(1) %records, i32 %used
      ret ptr addrspace(1) %record
    }"#;

const PRINTING: &str = r#"
    @line = private addrspace(4) constant [26 x i8] c"%d: %s %.2f %ld %v2hlx%c\0A\00"
    @word = private addrspace(4) constant [4 x i8] c"odd\00"
    define amdgpu_kernel void @main() {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %is.odd = trunc i32 %id to i1
      br i1 %is.odd, label %print, label %done
    print:
      %real = uitofp i32 %id to double
      %quarter = fmul double %real, 0.25
      %pair = insertelement <2 x i32> <i32 255, i32 0>, i32 %id, i32 1
      call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @line, i32 %id, ptr addrspace(4) @word,
          double %quarter, i64 -5000000000, <2 x i32> %pair, i32 33)
      br label %done
    done:
      ret void
    }"#;

/// Each constructor and destructor appends its digit to the number in the buffer that `main` was given last.
const LIFETIME: &str = r#"
    @first = internal addrspace(1) global i32 0
    @log = internal addrspace(1) global ptr addrspace(1) @first
    @llvm.global_ctors = appending addrspace(1) global [2 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 200, ptr @two, ptr null }, { i32, ptr, ptr } { i32 100, ptr @one, ptr null }]
    @llvm.global_dtors = appending addrspace(1) global [2 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 100, ptr @one, ptr null }, { i32, ptr, ptr } { i32 200, ptr @two, ptr null }]
    define internal void @append(i32 %digit) {
      %log = load ptr addrspace(1), ptr addrspace(1) @log
      %old = load i32, ptr addrspace(1) %log
      %shifted = mul i32 %old, 10
      %new = add i32 %shifted, %digit
      store i32 %new, ptr addrspace(1) %log
      ret void
    }
    define internal void @one() {
      call void @append(i32 1)
      ret void
    }
    define internal void @two() {
      call void @append(i32 2)
      ret void
    }
    define amdgpu_kernel void @main(ptr addrspace(1) %out) {
      %so.far = load i32, ptr addrspace(1) @first
      store i32 %so.far, ptr addrspace(1) %out
      store ptr addrspace(1) %out, ptr addrspace(1) @log
      ret void
    }"#;

fn check_printing(checks: Checks, compile: impl Fn(&str, &str) -> Vec<u8>) {
    for processor in PROCESSORS {
        let mut device = Device::default();
        device.load(&compile(&[PRINTING, ALLOCATOR].concat(), processor)).unwrap();
        let mut launch = Launch::new("main", &[5], &[5]);
        launch.checks = checks.clone();
        device.run(&launch).unwrap();
        let printed = String::from_utf8(device.take_printed()).unwrap();
        let mut lines: Vec<&str> = printed.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, ["1: odd 0.25 -5000000000 ff,1!", "3: odd 0.75 -5000000000 ff,3!"], "{processor}");
    }
}

fn check_lifetime(checks: Checks, compile: impl Fn(&str, &str) -> Vec<u8>) {
    for processor in PROCESSORS {
        let mut device = Device::default();
        device.load(&compile(LIFETIME, processor)).unwrap();
        let (out, mut launch) = (device.allocate("out", &[], 4).unwrap(), Launch::new("main", &[1], &[1]));
        (launch.arguments, launch.checks) = (vec![Argument::Buffer(out)], checks.clone());
        device.run(&launch).unwrap();
        assert_eq!(device.read(out).unwrap(), 12_u32.to_le_bytes(), "{processor}");
        device.finish().unwrap();
        assert_eq!(device.read(out).unwrap(), 1221_u32.to_le_bytes(), "{processor}");
    }
}

#[test]
fn a_full_printf_buffer_is_an_error() {
    // This allocator takes a little more than a quarter of the buffer for each record.
    let allocator = ALLOCATOR.replace("i32 %size syncscope", "i32 17000000 syncscope");
    let mut device = Device::default();
    device.load(&compile(&format!("{allocator}{PRINTING}"), "gfx942").bytes).unwrap();
    device.run(&strict_launch("main", &[6], &[6])).unwrap();
    let error = device.run(&strict_launch("main", &[8], &[8])).unwrap_err();
    assert!(error.to_string().contains("what was printed is incomplete"), "{error}");
}

#[test]
fn printf_prints_a_line_for_each_lane_that_calls_it() {
    check_printing(Checks::strict(), |ir, processor| compile(ir, processor).bytes);
}

#[test]
fn printf_prints_though_the_library_defines_one_that_does_not() {
    let placeholder = "define linkonce_odr i32 @printf(ptr addrspace(4) %format, ...) {
      %room = call ptr addrspace(1) @__printf_alloc(i32 0)
      ret i32 -1
    }\n";
    let declaration = "declare i32 @printf(ptr addrspace(4), ...)";
    let library = ALLOCATOR.replace(declaration, placeholder);
    let (own, linked) = ([PRINTING, declaration].concat(), [PRINTING, &library].concat());
    let inputs = [Input::new("own.ll", &own), Input::library("opencl.ll", &library), Input::new("all.ll", &linked)];
    for (is_linked, optimize) in [(false, false), (false, true), (true, false), (true, true)] {
        check_printing(Checks::strict(), |_, processor| {
            let mut options = crate::support::options(processor, Format::CodeObject);
            options.optimize = optimize;
            wavelift::compile(if is_linked { &inputs[2..] } else { &inputs[..2] }, &options).unwrap().bytes
        });
    }
}

#[test]
fn constructors_run_on_loading_and_destructors_at_the_end() {
    check_lifetime(Checks::strict(), |ir, processor| compile(ir, processor).bytes);
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvms_code_prints_and_constructs_the_same() {
    let compile = |ir: &str, processor: &str| lld(&[&llc(ir, processor, "-filetype=obj")]);
    check_printing(Checks::default(), compile);
    check_lifetime(Checks::default(), compile);
}
