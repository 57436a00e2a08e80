//! Symbols that only code which never runs names need no definition.

use super::{assert_refused, expect_per_lane, per_lane};

const NAMES_MISSING: &str = "declare i32 @missing()
    @absent = external hidden addrspace(1) global i32
    define internal i32 @inner() {
      %called = call i32 @missing()
      %loaded = load i32, ptr addrspace(1) @absent
      %again = call i32 @outer()
      %sum = add i32 %called, %loaded
      ret i32 %sum
    }
    define internal i32 @outer() {
      %result = call i32 @inner()
      ret i32 %result
    }\n";

#[test]
fn local_functions_that_nothing_calls() {
    let body = "br i1 false, label %never, label %done
        never:
        %unused = call i32 @outer()
        br label %done
        done:
        %result = add i32 %id, 1";
    expect_per_lane(NAMES_MISSING, body, |id| id + 1);
}

#[test]
fn code_behind_a_switch_that_is_off() {
    let body = "%level = load i32, ptr addrspace(4) @debug
        %asked = and i32 %level, %id
        %is_asked = icmp ne i32 %asked, 0
        %is_low = icmp slt i32 %level, -1
        %is_on = select i1 %is_asked, i1 true, i1 %is_low
        br i1 %is_on, label %never, label %done
        never:
        %unused = call i32 @outer()
        br label %done
        done:
        %result = add i32 %id, %level";
    let with = |definition| format!("{NAMES_MISSING}@debug = {definition}\n");
    expect_per_lane(&with("weak_odr hidden addrspace(4) constant i32 0"), body, |id| id);
    for may_be_on in [
        "addrspace(4) constant i32 1",
        "weak addrspace(4) constant i32 0",
        "addrspace(4) global i32 0",
        "addrspace(4) externally_initialized constant i32 0",
    ] {
        assert_refused(&(with(may_be_on) + &per_lane(body)), "gfx942", &["undefined symbol"]);
    }
}

#[test]
fn branches_on_a_switch_go_as_its_value_says() {
    let cases = [
        ("slt", -2, false),
        ("sle", -2, true),
        ("ugt", 7, true),
        ("sgt", 7, false),
        ("eq", 254, true),
        ("ult", 254, false),
    ];
    let mut body =
        "%switch = load i8, ptr addrspace(4) @switch\nbr label %test0\ntest0:\n%bits0 = add i32 0, 0\n".to_owned();
    for (index, (predicate, bound, _)) in cases.iter().enumerate() {
        let next = index + 1;
        body += &format!(
            "%holds{index} = icmp {predicate} i8 %switch, {bound}
             br i1 %holds{index}, label %set{index}, label %test{next}
             set{index}:
             %with{index} = or i32 %bits{index}, {}
             br label %test{next}
             test{next}:
             %bits{next} = phi i32 [ %with{index}, %set{index} ], [ %bits{index}, %test{index} ]\n",
            1 << index
        );
    }
    let expected = cases.iter().rev().fold(0, |bits, case| bits << 1 | u32::from(case.2));
    body += &format!("%result = add i32 %bits{}, 0", cases.len());
    expect_per_lane("@switch = addrspace(4) constant i8 -2", &body, |_| expected);
}

#[test]
fn any_way_to_reach_a_function_makes_it_count() {
    for user in [
        "define i32 @exported() { %r = call i32 @outer() ret i32 %r }",
        "define i64 @address() { ret i64 ptrtoint (ptr @outer to i64) }",
        "@table = addrspace(1) global [1 x ptr] [ptr @outer]",
        "@other = alias i32 (), ptr @outer",
    ] {
        assert_refused(&format!("{NAMES_MISSING}{user}"), "gfx942", &["undefined symbol"]);
    }
}

#[test]
fn the_default_of_a_switch_that_a_range_check_rules_out() {
    let body = |check: &str, others: &str| {
        format!(
            "br label %start
            start:
            {check}
            choose:
            switch i32 %id, label %default [ i32 0, label %low  i32 1, label %low  i32 2, label %two ]
            default:
            %unknown = call i32 @missing()
            br label %done
            low:
            br label %done
            two:
            br label %done
            beyond:
            br {others}
            done:
            %result = phi i32 [ %unknown, %default ], [ 10, %low ], [ 20, %two ], [ 30, %beyond ]"
        )
    };
    let inside = |test| format!("%check = icmp {test}\nbr i1 %check, label %choose, label %beyond");
    let outside = |test| format!("%check = icmp {test}\nbr i1 %check, label %beyond, label %choose");
    let declaration = "declare i32 @missing()";
    for check in [inside("ult i32 %id, 3"), outside("ugt i32 %id, 2")] {
        expect_per_lane(declaration, &body(&check, "label %done"), |id| [10, 10, 20, 30][id.min(3) as usize]);
    }
    for (check, others) in [
        (inside("ule i32 %id, 3"), "label %done"),
        (outside("uge i32 %id, 4"), "label %done"),
        (outside("ult i32 %id, 3"), "label %done"),
        (inside("ult i32 %id, 3"), "i1 %check, label %done, label %choose"),
    ] {
        assert_refused(&(per_lane(&body(&check, others)) + declaration), "gfx942", &["@missing"]);
    }
}

#[test]
fn an_unused_call_that_has_no_effects() {
    let body = "%unused = call i32 @missing()\n%result = add i32 %id, 1";
    expect_per_lane("declare i32 @missing() nounwind willreturn memory(read)", body, |id| id + 1);
    for attributes in ["nounwind willreturn", "nounwind memory(none)"] {
        assert_refused(&format!("{}declare i32 @missing() {attributes}", per_lane(body)), "gfx942", &["@missing"]);
    }
}

#[test]
fn an_inline_definition_serves_its_callers() {
    let inline = "define available_externally i32 @twice(i32 %x) alwaysinline { %y = add i32 %x, %x ret i32 %y }";
    expect_per_lane(inline, "%result = call i32 @twice(i32 %id)", |id| 2 * id);
}
