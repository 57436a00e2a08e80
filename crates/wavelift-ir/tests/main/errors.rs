use crate::refusal;

/// Each line of `cases` is some IR, `=>`, and part of the message. `|` in the IR starts a new line, and `^` marks
/// where the error must point.
fn check(cases: &str, wrap: impl Fn(&str) -> String) {
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let (code, cause) = case.split_once(" => ").unwrap();
        let text = wrap(code).replace('|', "\n");
        let before = text.split_once('^').unwrap().0;
        let position =
            (before.split('\n').count() as u32, before.rsplit('\n').next().unwrap().chars().count() as u32 + 1);
        let error = refusal(text.replace('^', ""));
        assert!(error.message().contains(cause), "{case}\n{error}");
        assert_eq!(error.line().zip(error.column()), Some(position), "{case}\n{error}");
    }
}

#[test]
fn a_fault_in_a_body_is_named_and_located() {
    let cases = r#"
        %v = ^ad i32 1, 2|ret void => expected an instruction, found `ad`
        %v = add ^int 1, 2|ret void => expected a type, found `int`
        %é = add i32 1 ^2|ret void => expected `,`, found `2`
        %v = add i32 ^%x, 2|ret void => %x has type float, but i32 is expected
        %v = add i32 ^%w, 2|ret void => %w is not defined in this function
        %v = add i32 ^1.5, 2|ret void => expected a value of type i32
        %v = fadd float %x, ^1|ret void => needs a decimal point
        ^%n = add i32 1, 2|ret void => %n is defined twice
        %5 = add i32 1, 2|^%4 = add i32 1, 2|ret void => out of order
        ^%v = store i32 1, ptr %p|ret void => has no result
        %v = add i32 1, 2|^} => needs a terminator
        %v = add i32 1, 2|^next:|ret void => needs a terminator
        br label ^%nowhere => %nowhere is not defined
        br label ^%n => is a value, not a label
        call void @f()|^strore i32 1, ptr %p|ret void => expected an instruction
        call void ^@missing()|ret void => @missing is neither defined nor declared
        store i32 1, ptr %p, align ^3|ret void => power of two
        fence syncscope(^"galaxy") acquire|ret void => no syncscope "galaxy"
        store i32 1, ptr %p, !nontemporal ^!7|ret void => !7 is never defined
        %v = extractvalue { i8 } poison^, 1|ret void => has no field 1
        ^indirectbr ptr %p, [] => indirectbr is not supported
        call void @f() [ ^"deopt"() ]|ret void => bundle "deopt" is not supported
        ^%v = add float %x, %x|ret void => add needs integer operands, not float
        ^%v = add fp128 poison, poison|ret void => add needs integer operands, not fp128
        ^%v = zext i32 %n to i16|ret void => zext cannot convert i32 to i16
        ^%v = bitcast ptr %p to i32|ret void => bitcast cannot convert
        ^%v = load i32, i32 %n|ret void => load needs a pointer
        ^%v = load atomic i32, ptr %p release, align 4|ret void => load cannot be release
        ^%v = load atomic i24, ptr %p monotonic, align 4|ret void => power of two bytes
        ^%v = load [9999999 x i8], ptr %p|ret void => more than 262144 elements
        ^%v = load i32, ptr %p, !range !{i8 0, i8 1}|ret void => !range must hold pairs
        ^%v = select i32 %n, i32 1, i32 2|ret void => select needs an i1
        ^%v = getelementptr { i8 }, ptr %p, i32 0, i32 %n|ret void => must be a constant that names a field
        ^%v = shufflevector <2 x i8> poison, <2 x i8> poison, <1 x i32> <i32 4>|ret void => selects lane 4
        ^%v = alloca i32, addrspace(3)|ret void => ptr addrspace(5)
        ^ret i32 0 => the returned value has type i32, but void is expected
        ^switch i32 %n, label %a [ i32 1, label %a i32 1, label %a ]|a:|ret void => i32 1 appears twice
        entry:|^br label %entry => nothing may branch to the entry block
        ^%v = add i32 %v, 1|ret void => does not dominate
        br i1 true, label %a, label %b|a:|%v = add i32 1, 2|br label %b|b:|^%w = add i32 %v, 1|ret void => line 4 does not dominate
        e:|br i1 true, label %a, label %a|a:|^%v = phi i32 [ 1, %e ]|ret void => each of the 2 edges
        e:|br i1 true, label %a, label %a|a:|^%v = phi i32 [ 1, %e ], [ 2, %e ]|ret void => differs from an earlier one
        e:|br label %a|a:|^%v = phi i32 [ 1, %a ]|ret void => has no such edge
        ^call void (i32) @f()|ret void => has 0 arguments, but its signature takes 1
        ^call amdgpu_kernel void @f()|ret void => a kernel cannot be called
        ^call void @llvm.amdgcn.teleport()|ret void => @llvm.amdgcn.teleport is unknown
        ^%v = call i32 @llvm.sqrt.i32(i32 1)|ret void => the intrinsic llvm.sqrt is (same0) -> (float)
        ^call void @llvm.amdgcn.s.sleep(i32 %n)|ret void => argument 1 of llvm.amdgcn.s.sleep must be a number
        ^%v = call i32 asm "", "=v,v"()|ret void => 1 outputs and 1 inputs
    "#;
    check(cases, |body| format!("define void @f(i32 %n, float %x, ptr %p) {{|{body}|}}"));
}

#[test]
fn a_fault_outside_a_body_is_named_and_located() {
    let cases = r#"
        ^int main() {} => expected a definition or a declaration, found `int`
        target triple = ^"x86_64-linux-gnu" => not for amdgcn-amd-amdhsa
        @g = global i8 0|^@g = global i8 1 => already defined on line 1
        @p = global ptr ^@g|@g = addrspace(1) global i8 0 => @g has type ptr addrspace(1), but ptr is expected
        @g = global [2 x i8] ^c"abc" => 3 bytes is not a [2 x i8]
        @g = global [2 x i8] ^[i8 1] => 1 values do not make
        @g = global [1 x i8] c^"a => no closing quote
        @g = global ^i0 0 => from 1 to 16384 bits
        @g = external global ^[4611686018427387904 x i64] => 2^48 bytes
        @g = global ^%t poison => no type %t is defined
        %t = type { %t }|@g = global %t ^poison => no constants of type
        @g = ^thread_local global i8 0 => no thread-local
        ^@a = alias i8, ptr @b|@b = alias i8, ptr @a => leads back to itself
        target datalayout = ^"e-p1:64:64-po3:32:32" => null must be 0
        define ^amdgpu_ps void @f() { ret void } => amdgpu_ps is not supported
        ^define amdgpu_kernel i32 @f() { ret i32 0 } => a kernel must return void
        define void @f() {|  ret void^ => the file ends here
        !0 = !^{!"a" => never closed
    "#;
    check(cases, str::to_owned);
}

#[test]
fn a_message_shows_the_line_and_no_control_characters() {
    let error = refusal("define void @f() {\r\n\t%v = add i32 1, \u{1b}[31m\r\n}");
    let expected = "test.ll:2:18: expected a value of type i32, found the character U+001B\n   %v = add i32 1, \u{fffd}[31m\n                   ^";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn other_kinds_of_file_are_named() {
    assert!(refusal(b"\xff\xfed\0e\0f\0").message().contains("UTF-16"));
    assert!(refusal(b"\x7fELF\x02").message().contains("ELF"));
}
