//! What neither middle end may share, fold or move across: a change of the floating-point mode, a fence or a freeze.

use wavelift::Format;

use super::run;
use crate::support::{compile, options};

/// `1 + 1e-9`, rounded upward.
const ABOVE_ONE: f32 = 1.000_000_1;

/// Runs `body`, which has `%a = 1`, `%b = 1e-9` and `%n = 4` and ends in a block that has not returned, with and without
/// the optimizer. `@put` stores a result at an index.
#[track_caller]
fn expect(functions: &str, body: &str, expected: &[f32]) {
    let ir = format!(
        "{functions}
        define internal void @put(ptr addrspace(1) %out, i32 %index, float %value) {{
            %at = getelementptr float, ptr addrspace(1) %out, i32 %index\nstore float %value, ptr addrspace(1) %at\nret void
        }}
        define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
        entry:
            %both = load <4 x float>, ptr addrspace(1) %in\n%lane = call i32 @llvm.amdgcn.workitem.id.x()
            %a = extractelement <4 x float> %both, i32 0\n%b = extractelement <4 x float> %both, i32 1
            %count = extractelement <4 x float> %both, i32 2\n%n = fptoui float %count to i32
            {body}
            ret void
        }}"
    );
    let input = [1.0_f32, 1e-9, 4.0, 0.0].map(f32::to_le_bytes);
    for optimize in [false, true] {
        let output = run(&ir, optimize, 1, input.as_flattened(), 4 * expected.len());
        let found: Vec<f32> = output.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        assert_eq!(found, expected, "with optimize = {optimize}:\n{ir}");
    }
}

fn put(index: u32, value: &str) -> String {
    format!(
        "%at{index} = getelementptr float, ptr addrspace(1) %out, i32 {index}\nstore float {value}, ptr addrspace(1) %at{index}\n"
    )
}

/// Ways to make floats round upward.
const CHANGES: [&str; 6] = [
    "call void @llvm.amdgcn.s.setreg(i32 2049, i32 1)",
    "call void @llvm.set.rounding(i32 2)",
    r#"call void asm sideeffect "S_ROUND_MODE 1", ""()"#,
    r#"call void asm sideeffect ".long 0xbf910001", ""()"#,
    "call void @outer()",
    "%target = select i1 true, ptr @outer, ptr null\ncall void %target()",
];

/// Makes `@outer` change the mode, two calls deep, only for a `change` that needs it.
fn callees(change: &str) -> &'static str {
    let functions = "define internal void @inner() noinline { call void @llvm.set.rounding(i32 2)\nret void }
        define internal void @outer() { call void @inner()\nret void }";
    if change.contains("@outer") { functions } else { "" }
}

#[test]
fn arithmetic_is_not_shared_or_folded_across_a_change() {
    for change in CHANGES {
        let body = format!(
            "%before = fadd float %a, %b\n{change}\n%after = fadd float %a, %b
            %constant = fadd float 1.0, 0x3E10000000000000\n%converted = uitofp i32 16777217 to float\n"
        );
        let stores = put(0, "%before") + &put(1, "%after") + &put(2, "%constant") + &put(3, "%converted");
        expect(callees(change), &(body + &stores), &[1.0, ABOVE_ONE, ABOVE_ONE, 16_777_218.0]);
    }
}

#[test]
fn arithmetic_does_not_sink_past_a_change() {
    for change in CHANGES {
        let body = format!(
            "%sum = fadd float %a, %b\n{change}\n%is_many = icmp ugt i32 %n, 1\nbr i1 %is_many, label %many, label %done
            many:\n{}br label %done\ndone:",
            put(0, "%sum")
        );
        expect(callees(change), &body, &[1.0]);
    }
}

#[test]
fn arithmetic_stays_in_the_loop_that_changes_the_mode() {
    let body = "br label %loop\nloop:\n%i = phi i32 [0, %entry], [%next, %loop]
        call void @llvm.amdgcn.s.setreg(i32 2049, i32 %i)\n%sum = fadd float %a, %b
        call void @put(ptr addrspace(1) %out, i32 %i, float %sum)
        %next = add i32 %i, 1\n%more = icmp ult i32 %next, %n\nbr i1 %more, label %loop, label %done\ndone:";
    expect("", body, &[1.0, ABOVE_ONE, 1.0, 1.0]);
}

#[test]
fn a_change_on_a_path_that_no_lane_takes_does_not_happen() {
    let body = "%is_late = icmp ugt i32 %lane, 7\nbr i1 %is_late, label %late, label %done
        late:\ncall void @llvm.set.rounding(i32 2)\nbr label %done\ndone:\n%sum = fadd float %a, %b\n";
    expect("", &(body.to_owned() + &put(0, "%sum")), &[1.0]);
}

#[test]
fn strict_callees_keep_their_own_direction_and_see_their_callers() {
    let add = r#"call float @llvm.experimental.constrained.fadd(float %a, float %b, metadata !"round.dynamic", metadata !"fpexcept.ignore")"#;
    let functions = format!(
        "define internal float @up(float %a, float %b) strictfp {{
            call void @llvm.amdgcn.s.setreg(i32 2049, i32 1)\n%r = {add}\ncall void @llvm.amdgcn.s.setreg(i32 2049, i32 0)\nret float %r
        }}
        define internal float @third(float %a) noinline {{ %r = fdiv float %a, 3.0\nret float %r }}"
    );
    let body = "%up = call float @up(float %a, float %b)\n%near = fadd float %a, %b
        call void @llvm.set.rounding(i32 3)\n%down = call float @third(float %a)\n";
    let stores = put(0, "%up") + &put(1, "%near") + &put(2, "%down");
    expect(&functions, &(body.to_owned() + &stores), &[ABOVE_ONE, 1.0, (1.0_f32 / 3.0).next_down()]);
}

/// The square of `%x = 1 + 2^-12` is a tie, which rounds to `%y = 1 + 2^-11`. Only a fused difference keeps the rest.
const SQUARE: &str = "%x = fadd float %a, 0x3F30000000000000\n%y = fadd float %a, 0x3F40000000000000
    %square = fmul contract float %x, %x\n";

#[test]
fn a_product_fuses_unless_a_change_or_a_fence_comes_between() {
    let cases = [
        ("%kept = bitcast float %square to float", 2_f32.powi(-24)),
        ("%kept = bitcast float %square to float\ncall void @llvm.set.rounding(i32 2)", 0.0),
        ("%kept = call float @llvm.arithmetic.fence(float %square)", 0.0),
        (
            "%one = insertelement <2 x float> poison, float %square, i32 1
            %pair = call <2 x float> @llvm.arithmetic.fence(<2 x float> %one)\n%kept = extractelement <2 x float> %pair, i32 1",
            0.0,
        ),
    ];
    for (between, rest) in cases {
        expect("", &format!("{SQUARE}{between}\n%rest = fsub contract float %kept, %y\n{}", put(0, "%rest")), &[rest]);
    }
}

fn assembly(ir: &str, target: &str, optimize: bool) -> String {
    let mut options = options(target, Format::Assembly);
    options.optimize = optimize;
    String::from_utf8(compile(ir, &options).unwrap().bytes).unwrap()
}

#[test]
fn a_fence_parts_every_fusion() {
    let fusions = [
        ("<2 x half>", "fmul contract TYPE %a, %b", "fadd contract TYPE %kept, %b", "v_pk_fma"),
        ("<2 x float>", "fmul contract TYPE %a, %b", "fadd contract TYPE %kept, %b", "v_pk_fma"),
        ("double", "fmul contract TYPE %a, %b", "fsub contract TYPE %b, %kept", "v_fma"),
        ("float", "call fast TYPE @llvm.sqrt(TYPE %a)", "fdiv fast TYPE 1.0, %kept", "v_rsq"),
    ];
    for (ty, inner, outer, fused) in fusions {
        for (between, is_fused) in
            [("bitcast TYPE %x to TYPE", true), ("call TYPE @llvm.arithmetic.fence(TYPE %x)", false)]
        {
            let ir = format!(
                "define TYPE @f(TYPE %a, TYPE %b) {{ %x = {inner}\n%kept = {between}\n%r = {outer}\nret TYPE %r }}"
            );
            for optimize in [false, true] {
                let code = assembly(&ir.replace("TYPE", ty), "gfx942", optimize);
                assert_eq!(code.contains(fused), is_fused, "{code}");
            }
        }
    }
}

#[test]
fn an_unused_strict_operation_still_raises_its_flags() {
    for (exceptions, is_run) in [("strict", true), ("ignore", false)] {
        let ir = format!(
            r#"define void @f(float %a) strictfp {{
            call float @llvm.experimental.constrained.fmul(float %a, float %a, metadata !"round.dynamic", metadata !"fpexcept.{exceptions}")
            ret void }}"#
        );
        assert_eq!(assembly(&ir, "gfx942", false).contains("v_mul_f32"), is_run);
    }
}

#[test]
fn a_frozen_value_is_the_same_for_each_use() {
    // `%low` is -8 and `%great` is near the greatest signed number, so each of these is poison or undefined.
    let sources = [
        "%x = add nuw i32 %low, 9",
        "%sum = add nsw i32 %great, 8\n%x = add nsw i32 %sum, 2147483641",
        "%x = or disjoint i32 %low, 9",
        "%sum = add nuw i32 %low, 9\n%x = shl nuw i32 %sum, 1",
        "%slot = alloca i32, addrspace(5)\n%sum = add nuw i32 %low, 9
            store i32 %sum, ptr addrspace(5) %slot\n%x = load i32, ptr addrspace(5) %slot",
        "%sum = add nuw i32 %low, 9\nstore i32 %sum, ptr addrspace(1) %out\n%x = load i32, ptr addrspace(1) %out",
        "%x = load i32, ptr addrspace(1) %in, !range !{i32 0, i32 2}",
        "%undefined = fneg float undef\n%x = bitcast float %undefined to i32",
        "%is_few = icmp ult i32 %n, 2\nbr i1 %is_few, label %few, label %join\nfew:\nstore volatile i32 0, ptr addrspace(1) %out
            br label %join\njoin:\n%x = phi i32 [undef, %entry], [undef, %few]",
    ];
    for source in sources {
        // Any index that passes the test stays within the four floats, and equals itself.
        let body = format!(
            "%own = add i32 %n, %lane\n%low = sub i32 %own, 12\n%great = add i32 %own, 2147483640\n{source}
            %f = freeze i32 %x\n%fits = icmp ult i32 %f, 4\nbr i1 %fits, label %inside, label %done
            inside:\n%wide = zext i32 %f to i64\n%signed = sext i32 %f to i64
            %first = getelementptr float, ptr addrspace(1) %in, i64 %wide\n%one = load volatile float, ptr addrspace(1) %first
            %second = getelementptr float, ptr addrspace(1) %in, i64 %signed\n%two = load volatile float, ptr addrspace(1) %second
            %difference = fsub float %one, %two\n{}br label %done\ndone:",
            put(0, "%difference")
        );
        expect("", &body, &[0.0]);
    }
}

#[test]
fn a_range_holds_only_for_its_own_load() {
    let body = "%bits = load i32, ptr addrspace(1) %in, !invariant.load !{}
        %is_few = icmp ult i32 %n, 2\nbr i1 %is_few, label %few, label %done
        few:\n%small = load i32, ptr addrspace(1) %in, !invariant.load !{}, !range !{i32 0, i32 2}, !noundef !{}
        store volatile i32 %small, ptr addrspace(1) %out\nbr label %done
        done:\n%field = lshr i32 %bits, 23\n%exponent = uitofp i32 %field to float\n";
    expect("", &(body.to_owned() + &put(0, "%exponent")), &[127.0]);
}
