//! What a call knows of the registers that its callee uses.

use wavelift::{Format, Input};

use super::{Launch, compile, compile_with, per_lane};
use crate::support::Folder;

/// `count` values that are loaded before `call` and summed after it, with its `%called`.
fn live_across(count: u32, call: &str) -> String {
    let load = |index| format!("%v{index} = load volatile i32, ptr addrspace(1) %out\n");
    let add = |index| format!("%s{} = add i32 %s{index}, %v{index}\n", index + 1);
    let (loads, sums) = ((0..count).map(load).collect::<String>(), (0..count).map(add).collect::<String>());
    format!("{loads}{call}\n%s0 = add i32 %called, 0\n{sums}%result = add i32 %s{count}, 0")
}

/// A kernel with `count` values that outlive a call of `@callee`.
fn caller(count: u32, callee: &str) -> String {
    per_lane(&live_across(count, "%called = call i32 @callee(i32 %id)")) + callee
}

fn twice(linkage: &str) -> String {
    format!("define {linkage} i32 @callee(i32 %x) norecurse {{\n %y = shl i32 %x, 1\n ret i32 %y }}\n")
}

/// Whether the kernel's call, which is the first in the text, has a footprint.
fn is_known(ir: &str) -> bool {
    let folder = Folder::new();
    folder.write("k.ll", ir);
    let mir = folder.run("wavelift compile k.ll --target gfx942 --stop-after learn-callees -o -").text();
    mir.lines().find(|line| line.contains(" callee(@")).unwrap().contains("footprint(")
}

#[test]
fn values_stay_in_registers_that_the_callee_leaves_alone() {
    let [known, weak] = ["internal", "weak"].map(|linkage| caller(100, &twice(linkage)));
    let kernel = |ir: &str| compile(ir, "gfx942").kernels.remove(0);
    assert_eq!((kernel(&known).scratch_bytes, kernel(&weak).scratch_bytes > 0), (0, true));
    Launch::of("1").expect(&known, &[100_u32.wrapping_neg()]);
}

#[test]
fn a_callee_that_may_be_other_code_keeps_to_the_convention() {
    let forward =
        |to: &str| format!("define internal i32 @callee(i32 %x) {{\n %y = call i32 {to}(i32 %x)\n ret i32 %y }}\n");
    let inner = |linkage| twice(linkage).replace("@callee", "@inner");
    for known in [twice("internal"), twice("hidden"), forward("@inner") + &inner("private")] {
        assert!(is_known(&caller(1, &known)), "{known}");
    }
    for unknown in [
        twice("weak"),
        twice("linkonce_odr"),
        forward("@callee"),
        forward("inttoptr (i64 4096 to ptr)"),
        forward("@inner") + &inner("weak_odr"),
        inner("internal") + "@callee = weak alias i32 (i32), ptr @inner",
    ] {
        assert!(!is_known(&caller(1, &unknown)), "{unknown}");
    }
}

#[test]
fn a_footprint_covers_the_callees_of_the_callee() {
    let callees = r#"define internal i32 @callee(i32 %x) norecurse { %y = call i32 @inner(i32 %x)
          %z = add i32 %y, 1
          ret i32 %z }
        define internal i32 @inner(i32 %x) norecurse {
          call void asm sideeffect "v_mov_b32 v20, 0\0Av_mov_b32 v50, 0", "~{v20},~{v50}"()
          ret i32 %x }"#;
    Launch::of("1").expect(&caller(70, callees), &[69_u32.wrapping_neg()]);
}

#[test]
fn a_kernel_with_known_callees_spills_to_spare_agprs() {
    let ir = caller(300, &twice("internal")).replacen(") {", r#") "amdgpu-flat-work-group-size"="1,64" {"#, 1);
    let output = compile(&ir, "gfx942");
    let kernel = &output.kernels[0];
    assert_eq!((kernel.scratch_bytes, kernel.agprs > 0), (0, true));
    assert_eq!(Launch::of("1").try_run(&output.bytes, 1), Ok(vec![300_u32.wrapping_neg()]));
}

#[test]
fn nothing_is_saved_for_a_call_that_never_returns() {
    let check = "define i32 @check(i32 %x) {
          %is.bad = icmp eq i32 %x, 1000
          br i1 %is.bad, label %bad, label %good
        bad:
          call void @fail()
          unreachable
        good:
          ret i32 %x
        }
        define weak void @fail() PROMISE { call void @llvm.trap()
          unreachable }";
    let saves = |promise| super::assembly_of(&check.replace("PROMISE", promise), "gfx942").contains("v_writelane");
    assert_eq!([saves(""), saves("noreturn")], [true, false]);
    let body = "%result = call i32 @check(i32 %id)";
    super::expect_per_lane(&check.replace("PROMISE", "noreturn"), body, |id| id);
}

#[test]
fn threads_and_stops_do_not_change_the_code() {
    let link = |index: u32| {
        let call = format!("%called = call i32 @f{}(i32 %id)", index + 1);
        let body = live_across(3 * index, &call);
        format!(
            "define internal i32 @f{index}(i32 %id) norecurse {{\n %out = inttoptr i32 %id to ptr addrspace(1)\n{body}\n ret i32 %result }}\n"
        )
    };
    let chain = (0..6).map(link).collect::<String>() + &twice("internal").replace("@callee", "@f6");
    let ir = caller(40, &chain).replace("@callee", "@f0");
    let whole = compile(&ir, "gfx942").bytes;
    assert!(compile_with(&ir, "gfx942", |options| options.threads = 4.try_into().unwrap()).bytes == whole);
    let folder = Folder::new();
    folder.write("k.ll", &ir);
    for pass in ["select", "learn-callees", "spill", "allocate", "shrink"] {
        let mir = folder.run(&format!("wavelift compile k.ll --target gfx942 --stop-after {pass} -o -")).text();
        let options = crate::support::options("gfx942", Format::CodeObject);
        assert!(wavelift::compile(&[Input::new("k.mir", &mir)], &options).unwrap().bytes == whole, "{pass}");
    }
}

#[test]
fn a_callee_that_outgrows_its_footprint_is_an_error() {
    let folder = Folder::new();
    folder.write("k.ll", caller(10, &twice("internal")));
    let mir = folder.run("wavelift compile k.ll --target gfx942 --stop-after prologepilog -o -").text();
    assert!(mir.contains("CustomRegMask("));
    folder.write("k.mir", mir.replace("footprint(32, 1, 0)", "footprint(32, 0, 0)"));
    folder.run("wavelift compile k.mir -o k.hsaco").assert_failed(1, "@callee to use at most 0 VGPRs, but it uses 1");
}
