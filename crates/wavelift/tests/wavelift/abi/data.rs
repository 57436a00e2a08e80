//! Global variables, aliases, constructors, `printf` and casts between address spaces.

use wavelift_object::read::CodeObject;

use super::{Launch, assert_refused, compile, expect_per_lane, per_lane};

#[test]
fn initial_values_keep_their_layout() {
    let globals = "@table = addrspace(4) constant { i8, i32, <3 x i16>, <10 x i3>, [2 x half], i72, [4 x i8], ptr addrspace(3) }
        { i8 1, i32 -2, <3 x i16> <i16 3, i16 4, i16 5>, <10 x i3> splat (i3 1), [2 x half] [half 1.0, half -2.0],
          i72 18446744073709551622, [4 x i8] c\"abc\\00\", ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)) }";
    let body =
        "%from = getelementptr i32, ptr addrspace(4) @table, i32 %id\n %result = load i32, ptr addrspace(4) %from";
    let expected = [1, -2_i32 as u32, 0x4_0003, 5, 0o11_1111_1111, 0xc000_3c00, 6, 0, 1, 0, 0x63_6261, u32::MAX];
    Launch::of("12").expect(&(per_lane(body) + globals), &expected);
}

#[test]
fn pointers_in_data_and_aliases_reach_their_targets() {
    let globals = "
        @numbers = internal addrspace(1) global [3 x i32] [i32 10, i32 20, i32 30]
        @last = alias i32, getelementptr (i32, ptr addrspace(1) @numbers, i64 2)
        @pointers = addrspace(1) global [2 x ptr] [
            ptr addrspacecast (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @numbers, i64 4) to ptr),
            ptr addrspacecast (ptr addrspace(1) @last to ptr)]";
    let body = "%odd = and i32 %id, 1
        %entry = getelementptr ptr, ptr addrspace(1) @pointers, i32 %odd
        %pointer = load ptr, ptr addrspace(1) %entry
        %first = load i32, ptr %pointer
        %second = load i32, ptr addrspace(1) @last
        %result = add i32 %first, %second";
    expect_per_lane(globals, body, |id| 50 + 10 * (id % 2));
}

#[test]
fn initial_values_that_the_loader_cannot_give_are_refused() {
    let pointer = "@lds = addrspace(3) global i32 poison
        @p = addrspace(1) global ptr addrspacecast (ptr addrspace(3) @lds to ptr)";
    assert_refused(pointer, "gfx942", &["@p", "initial value"]);
    let huge = "@g = addrspace(1) global { [8000000000 x i8], i8 } { [8000000000 x i8] zeroinitializer, i8 1 }";
    assert_refused(huge, "gfx942", &["@g", "limit"]);
}

#[test]
fn null_stays_null_across_address_spaces() {
    let body = "%cell = alloca i32, addrspace(5)
        %is.odd = trunc i32 %id to i1
        %flat.cell = addrspacecast ptr addrspace(5) %cell to ptr
        %flat = select i1 %is.odd, ptr %flat.cell, ptr null
        %private = addrspacecast ptr %flat to ptr addrspace(5)
        %again = addrspacecast ptr addrspace(5) %private to ptr
        %number = ptrtoint ptr addrspace(5) %private to i32
        %is.minus.one = icmp eq i32 %number, -1
        %is.null = icmp eq ptr %again, null
        %is.private = call i1 @llvm.amdgcn.is.private(ptr %again)
        %is.shared = call i1 @llvm.amdgcn.is.shared(ptr %again)
        %b0 = insertelement <4 x i1> poison, i1 %is.minus.one, i32 0
        %b1 = insertelement <4 x i1> %b0, i1 %is.null, i32 1
        %b2 = insertelement <4 x i1> %b1, i1 %is.private, i32 2
        %b3 = insertelement <4 x i1> %b2, i1 %is.shared, i32 3
        %bits = bitcast <4 x i1> %b3 to i4
        %result = zext i4 %bits to i32";
    expect_per_lane("", body, |id| if id % 2 == 1 { 0b0100 } else { 0b0011 });
}

#[test]
fn constructors_run_by_priority_and_destructors_in_reverse() {
    // Each function appends a digit to the log, which a trap checks at the end.
    let append = |digit, trap_unless| {
        format!(
            "define internal void @append{digit}() {{
               %old = load i32, ptr addrspace(1) @log
               %shifted = mul i32 %old, 10
               %new = add i32 %shifted, {digit}
               store i32 %new, ptr addrspace(1) @log
               %is.done = icmp eq i32 %new, {trap_unless}
               br i1 %is.done, label %done, label %more
             done:
               call void @llvm.trap()
               unreachable
             more:
               ret void
             }}\n"
        )
    };
    for (list, kernel, order) in [("ctors", "amdgcn.device.init", 213), ("dtors", "amdgcn.device.fini", 312)] {
        let entries = [(200, 1), (100, 2), (65535, 3)]
            .map(|(priority, digit)| format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @append{digit}, ptr null }}"));
        let ir = format!(
            "@log = internal addrspace(1) global i32 0
             @llvm.global_{list} = appending addrspace(1) global [3 x {{ i32, ptr, ptr }}] [{}]\n{}",
            entries.join(", "),
            [1, 2, 3].map(|digit| append(digit, order)).concat()
        );
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("code");
        std::fs::write(&path, compile(&ir, "gfx942").bytes).unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_wavelift"));
        let output = command
            .arg("run")
            .arg(path)
            .args(["--strict", "--kernel", kernel, "--grid", "1", "--workgroup", "1"])
            .output();
        let message = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(message.contains("trap"), "{list}: {message}");
    }
}

#[test]
fn a_trap_stops_the_dispatch_only_if_a_lane_reaches_it() {
    let body = |lane| {
        format!(
            "%is.it = icmp eq i32 %id, {lane}\n br i1 %is.it, label %stop, label %on
             stop:\n call void @llvm.trap()\n unreachable
             on:\n %result = add i32 %id, 1"
        )
    };
    expect_per_lane("", &body(70), |id| id + 1);
    for processor in super::PROCESSORS {
        let message = Launch::of("70").try_run(&compile(&per_lane(&body(69)), processor).bytes, 70).unwrap_err();
        assert!(message.contains("trap"), "{message}");
    }
}

const PRINTF: &str = r#"
    @format = private addrspace(4) constant [25 x i8] c"%d:%s 100%% %hhx %v2hd\0A\00\00"
    @word = private addrspace(4) constant [5 x i8] c"four\00"
    @buffer = internal addrspace(1) global ptr addrspace(1) null
    declare i32 @printf(ptr addrspace(4), ...)
    define ptr addrspace(1) @__printf_alloc(i32 %size) {
      %buffer = load ptr addrspace(1), ptr addrspace(1) @buffer
      store i32 %size, ptr addrspace(1) %buffer
      %record = getelementptr i32, ptr addrspace(1) %buffer, i32 2
      ret ptr addrspace(1) %record
    }
    define amdgpu_kernel void @main(ptr addrspace(1) %out) {
      store ptr addrspace(1) %out, ptr addrspace(1) @buffer
      %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 -5, ptr addrspace(4) @word,
                                                         i8 -1, <2 x i16> <i16 1, i16 2>)
      %second = getelementptr i32, ptr addrspace(1) %out, i32 1
      store i32 %status, ptr addrspace(1) %second
      ret void
    }"#;

#[test]
fn printf_writes_a_record_that_the_metadata_describes() {
    Launch::of("1").expect(PRINTF, &[24, 0, 1, -5_i32 as u32, u32::from_le_bytes(*b"four"), 0, 0xff, 0x2_0001]);
    let metadata = CodeObject::parse(&compile(PRINTF, "gfx942").bytes).unwrap().metadata().unwrap().unwrap();
    assert_eq!(metadata.printf.unwrap(), ["1:4:4:8:4:4:%d\\72%s 100%% %hhx %v2hd\\n"]);
}
