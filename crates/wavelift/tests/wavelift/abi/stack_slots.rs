//! Allocas that share a stack slot, and those that must not.

use super::{compile, expect_per_lane, per_lane};

const HELPERS: &str = "define internal void @put(ptr addrspace(5) %to, i32 %x) noinline norecurse {
      store i32 %x, ptr addrspace(5) %to
      ret void }\n";

/// Two arrays `%a` and `%b` of 1,024 bytes, and then `body`, in which these lines are abbreviated:
/// `start %a`, `end %a`, `set %a VALUE`, `put %a VALUE` (by a call), and `%x = get %a`.
fn with_arrays(body: &str) -> String {
    let expand = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [marker @ ("start" | "end"), array] => {
            format!("call void @llvm.lifetime.{marker}.p5(ptr addrspace(5) {array})\n")
        }
        ["set", array, value] => format!("store i32 {value}, ptr addrspace(5) {array}\n"),
        ["put", array, value] => format!("call void @put(ptr addrspace(5) {array}, i32 {value})\n"),
        [name, "=", "get", array] => format!("{name} = load i32, ptr addrspace(5) {array}\n"),
        _ => format!("{line}\n"),
    };
    let arrays = "%a = alloca [256 x i32], addrspace(5)\n %b = alloca [256 x i32], addrspace(5)\n";
    arrays.to_owned() + &body.split(['\n', ';']).map(expand).collect::<String>()
}

#[track_caller]
fn expect(slots: u32, body: &str, expected: impl Fn(u32) -> u32) {
    let body = with_arrays(body);
    let scratch = compile(&(per_lane(&body) + HELPERS), "gfx942").kernels[0].scratch_bytes;
    assert_eq!(scratch / 1024, slots);
    expect_per_lane(HELPERS, &body, expected);
}

/// Three rounds of `body`, which makes `%next` of `%sum`.
fn rounds(before: &str, body: &str) -> String {
    format!(
        "{before}; br label %entered; entered:; br label %loop
        loop:; %round = phi i32 [ 0, %entered ], [ %more, %loop ]; %sum = phi i32 [ 0, %entered ], [ %next, %loop ]
        {body}
        %more = add i32 %round, 1; %again = icmp ult i32 %more, 3; br i1 %again, label %loop, label %done
        done:; %result = add i32 %next, 0"
    )
}

#[test]
fn a_load_stays_before_the_store_to_the_next_alloca_in_its_slot() {
    let body = "start %a; put %a %id; %x = get %a; end %a
        start %b; set %b 7; %y = load volatile i32, ptr addrspace(5) %b; end %b
        %result = mul i32 %x, %y";
    expect(1, body, |id| 7 * id);
}

#[test]
fn an_alloca_whose_address_escaped_is_occupied_until_its_end() {
    let uses = "put %a %id; %x = get %a; put %b 7; %y = get %b; %result = mul i32 %x, %y";
    expect(2, &format!("start %a; start %b; {uses}"), |id| 7 * id);
    expect(2, uses, |id| 7 * id);
    expect(1, &uses.replace("put", "set"), |id| 7 * id);
}

#[test]
fn the_sides_of_a_divergent_branch_share() {
    let body = "start %a; start %b; %is.odd = trunc i32 %id to i1; br i1 %is.odd, label %odd, label %even
        odd:; put %a %id; %x = get %a; br label %join
        even:; put %b 7; %y = get %b; br label %join
        join:; %result = phi i32 [ %x, %odd ], [ %y, %even ]";
    expect(1, body, |id| if id % 2 == 1 { id } else { 7 });
}

#[test]
fn contents_that_go_round_a_loop_keep_their_slot() {
    let other = "start %b; put %b 100; %y = get %b; end %b; %next = add i32 %x, %y";
    expect(2, &rounds("set %a %id", &format!("%x = get %a; {other}")), |id| id + 100);
    expect(1, &rounds("", &format!("start %a; put %a %id; %x = get %a; end %a; {other}")), |id| id + 100);
}

#[test]
fn a_pointer_that_was_kept_reaches_a_later_lifetime() {
    let body =
        "%kept = alloca ptr addrspace(5), addrspace(5); store volatile ptr addrspace(5) %a, ptr addrspace(5) %kept
        start %a; %p = load volatile ptr addrspace(5), ptr addrspace(5) %kept; set %p %id
        start %b; put %b 7; %y = get %b; end %b; %x = get %p; %result = mul i32 %x, %y";
    expect(2, body, |id| 7 * id);
}

#[test]
fn what_metadata_says_of_one_alloca_does_not_hold_for_its_slot() {
    let body = rounds(
        "",
        "start %a; put %a %id; %x = load i32, ptr addrspace(5) %a, !invariant.load !{}; end %a
        start %b; set %b 100; %y = load volatile i32, ptr addrspace(5) %b; end %b
        %both = add i32 %x, %y; %next = add i32 %sum, %both",
    );
    expect(1, &body, |id| 3 * id + 300);
}

#[test]
fn the_types_of_allocas_in_one_slot_do_not_tell_their_accesses_apart() {
    let tag =
        |name| format!(r#"!tbaa !{{!{{!"{name}", !{{!"root"}}, i64 0}}, !{{!"{name}", !{{!"root"}}, i64 0}}, i64 0}}"#);
    let (int, float) = (tag("int"), tag("float"));
    // The load is needed only on one side of a branch, which tempts the compiler to move it there.
    let body = format!(
        "%p = addrspacecast ptr addrspace(5) %a to ptr; %q = addrspacecast ptr addrspace(5) %b to ptr
        start %a; put %a %id; %x = load i32, ptr %p, {int}; end %a
        start %b; store i32 7, ptr %q, {float}; %is.odd = trunc i32 %id to i1; br i1 %is.odd, label %odd, label %join
        odd:; %y = mul i32 %x, 3; store i32 %y, ptr %q, {float}; br label %join
        join:; %result = get %b"
    );
    expect(1, &body, |id| if id % 2 == 1 { 3 * id } else { 7 });
}

#[test]
fn calls_use_one_area_for_their_unnamed_arguments() {
    let scratch = |calls: usize| {
        let body = "call void (...) @any(<16 x i32> splat (i32 1))\n".repeat(calls) + "%result = add i32 %id, 0";
        let ir = per_lane(&body) + "define internal void @any(...) norecurse { ret void }";
        compile(&ir, "gfx942").kernels[0].scratch_bytes
    };
    assert_eq!([scratch(1), scratch(5)], [64, 64]);
}
