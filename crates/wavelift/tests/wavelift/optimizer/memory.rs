//! Which loads are reused, hoisted and sunk, and which addresses share a base. None of it needs `--optimize`.

use wavelift::Format;

use crate::support::{compile, options};

/// The code of a function with LDS pointers `%p` and `%q`, a global pointer `%g`, integers `%x` and `%y` and a boolean `%c`.
fn assembly(body: &str) -> String {
    let ir = format!(
        "define i32 @f(ptr addrspace(3) %p, ptr addrspace(3) %q, ptr addrspace(1) %g, i32 %x, i32 %y, i1 %c) {{
        entry:\n{body}\n}}"
    );
    String::from_utf8(compile(&ir, &options("gfx942", Format::Assembly)).unwrap().bytes).unwrap()
}

/// Instructions between two accesses to `%p`, and whether they leave it as it is.
const BETWEEN: [(&str, bool); 9] = [
    ("", true),
    ("store i32 %y, ptr addrspace(1) %g", true),
    ("%beside = getelementptr i8, ptr addrspace(3) %p, i32 4\nstore i32 %y, ptr addrspace(3) %beside", true),
    ("%inside = getelementptr i8, ptr addrspace(3) %p, i32 3\nstore i8 1, ptr addrspace(3) %inside", false),
    ("store i32 %y, ptr addrspace(3) %q", false),
    ("store volatile i32 %y, ptr addrspace(1) %g", false),
    ("%old = atomicrmw add ptr addrspace(1) %g, i32 %y monotonic", false),
    ("fence syncscope(\"wavefront\") acquire", false),
    ("call void @llvm.amdgcn.s.barrier()", false),
];

const LOAD: &str = "%v = load i32, ptr addrspace(3) %p";

#[track_caller]
fn comes_before(code: &str, first: &str, second: &str) -> bool {
    let position = |text| code.find(text).unwrap_or_else(|| panic!("no {text} in\n{code}"));
    position(first) < position(second)
}

#[test]
fn a_known_value_is_not_loaded() {
    for (between, is_harmless) in BETWEEN {
        let code = assembly(&format!("store i32 %x, ptr addrspace(3) %p\n{between}\n{LOAD}\nret i32 %v"));
        assert_eq!(code.contains("ds_read"), !is_harmless, "{code}");

        let code = assembly(&format!(
            "%first = load i32, ptr addrspace(3) %p\nbr i1 %c, label %again, label %done
            again:\n{between}\n{LOAD}\nbr label %done
            done:\n%second = phi i32 [%x, %entry], [%v, %again]\n%r = mul i32 %first, %second\nret i32 %r"
        ));
        assert_eq!(code.matches("ds_read").count(), if is_harmless { 1 } else { 2 }, "{code}");
    }
}

/// A loop that adds up `%v`.
fn summing(body: &str) -> String {
    format!(
        "br label %loop\nloop:\n%i = phi i32 [0, %entry], [%next, %latch]\n%sum = phi i32 [0, %entry], [%more, %latch]
        {body}\nbr label %latch
        latch:\n%more = add i32 %sum, %v\n%next = add nsw i32 %i, 2\n%goes_on = icmp slt i32 %next, 99
        br i1 %goes_on, label %loop, label %done\ndone:\nret i32 %more"
    )
}

#[test]
fn a_store_late_in_a_loop_comes_before_its_next_load() {
    for (between, is_harmless) in BETWEEN {
        let code = assembly(&format!("store i32 %x, ptr addrspace(3) %p\n{}", summing(&format!("{LOAD}\n{between}"))));
        assert_eq!(code.contains("ds_read"), !is_harmless, "{code}");
    }
}

#[test]
fn a_buffer_may_drop_a_store() {
    let code = assembly(
        "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) null, i16 0, i64 0, i32 0)
        %at = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
        store i32 %x, ptr addrspace(7) %at\n%v = load i32, ptr addrspace(7) %at\nret i32 %v",
    );
    assert!(comes_before(&code, "buffer_store", "buffer_load"), "{code}");
}

#[test]
fn a_plain_load_from_a_buffer_is_made_once() {
    let resource = "%wide = addrspacecast ptr addrspace(1) %g to ptr
        %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr %wide, i16 0, i64 64, i32 0)
        %at = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)";
    let intrinsic = |name, offset, policy| {
        format!("call i32 @llvm.amdgcn.raw.ptr.{name}(ptr addrspace(8) %resource, i32 {offset}, i32 0, i32 {policy})")
    };
    let plain = "load i32, ptr addrspace(7) %at";
    let twice = |load: String, count| (load.clone(), "", load, count);
    let cases = [
        twice(plain.into(), 1),
        twice(intrinsic("buffer.load", 8, 0), 1),
        twice("load volatile i32, ptr addrspace(7) %at".into(), 2),
        twice("load atomic i32, ptr addrspace(7) %at syncscope(\"wavefront\") monotonic, align 4".into(), 2),
        twice(intrinsic("atomic.buffer.load", 8, 0), 2),
        twice(intrinsic("buffer.load", 8, 1), 2),
        twice(intrinsic("buffer.load", 8, i32::MIN), 2),
        (intrinsic("buffer.load", 8, 0), "", intrinsic("buffer.load", 12, 0), 2),
        (plain.into(), "store i32 %y, ptr addrspace(3) %p", plain.into(), 1),
        (plain.into(), "store i32 %y, ptr addrspace(1) %g", plain.into(), 2),
        (plain.into(), "store i32 %y, ptr addrspace(7) %at", plain.into(), 2),
        (plain.into(), "call void @llvm.amdgcn.s.barrier()", plain.into(), 2),
    ];
    for (first, between, second, count) in cases {
        let code =
            assembly(&format!("{resource}\n%a = {first}\n{between}\n%b = {second}\n%r = mul i32 %a, %b\nret i32 %r"));
        assert_eq!(code.matches("buffer_load").count(), count, "{first}\n{between}\n{code}");
    }
}

#[test]
fn a_narrow_store_is_forwarded_with_the_extension_of_its_load() {
    let number = 0x1234_d6f8_i32;
    for (ty, cast, expected) in
        [("i8", "zext", 0xf8), ("i8", "sext", -8), ("i16", "zext", 0xd6f8), ("i16", "sext", -0x2908)]
    {
        for source in ["%loaded".to_owned(), number.to_string()] {
            let ir = format!(
                "@lds = internal addrspace(3) global i32 poison
                define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
                %loaded = load i32, ptr addrspace(1) %in\n%narrow = trunc i32 {source} to {ty}
                store {ty} %narrow, ptr addrspace(3) @lds\n%again = load {ty}, ptr addrspace(3) @lds
                %wide = {cast} {ty} %again to i32\nstore i32 %wide, ptr addrspace(1) %out\nret void }}"
            );
            assert_eq!(super::run(&ir, false, 1, &number.to_le_bytes(), 4), i32::to_le_bytes(expected), "{ir}");
            let code = String::from_utf8(compile(&ir, &options("gfx942", Format::Assembly)).unwrap().bytes).unwrap();
            assert!(!code.contains("ds_read"), "{code}");
        }
    }
}

#[test]
fn a_load_leaves_a_loop_that_is_sure_to_make_it_and_does_not_change_it() {
    for (between, is_harmless) in BETWEEN {
        let code = assembly(&summing(&format!("{LOAD}\n{between}")));
        assert_eq!(comes_before(&code, "ds_read", ".LBB0_1"), is_harmless, "{code}");
    }
    let guarded = "br i1 %c, label %read, label %join\nread:\n%read.v = load i32, ptr addrspace(3) %p\nbr label %join
        join:\n%v = phi i32 [%i, %loop], [%read.v, %read]";
    let after_exit =
        format!("%stops = icmp eq i32 %i, %x\nbr i1 %stops, label %out, label %on\nout:\nret i32 %sum\non:\n{LOAD}");
    for body in [guarded, &after_exit] {
        let code = assembly(&summing(body));
        assert!(comes_before(&code, ".LBB0_1", "ds_read"), "{code}");
    }
}

/// A branch whose one side makes `%r` with `side`, and stores it.
fn on_one_side(before: &str, side: &str) -> String {
    assembly(&format!(
        "{before}\nbr i1 %c, label %side, label %done
        side:\n{side}\nstore i32 %r, ptr addrspace(1) %g\nbr label %done\ndone:\nret i32 0"
    ))
}

#[test]
fn what_one_side_needs_moves_there() {
    for (between, is_harmless) in BETWEEN {
        let code = on_one_side(&format!("{LOAD}\n{between}\n%r = mul i32 %v, %x"), "");
        assert_eq!(comes_before(&code, "exec", "ds_read"), is_harmless, "{code}");
        assert!(comes_before(&code, "exec", "v_mul_lo"), "{code}");
    }
}

#[test]
fn what_is_read_from_other_lanes_is_computed_in_all() {
    let code = on_one_side("%v = mul i32 %x, %y", "%r = call i32 @llvm.amdgcn.readlane(i32 %v, i32 5)");
    assert!(comes_before(&code, "v_mul_lo", "exec"), "{code}");
}

/// Makes `%v` from `%g[%x + base]` and `%g[%x + (base + 1)]`.
fn neighbours(base: &str, flags: &str) -> String {
    format!(
        "%moved = add {flags} i32 {base}, 1\n%first = add {flags} i32 %x, {base}\n%second = add {flags} i32 %x, %moved
        %a = getelementptr i32, ptr addrspace(1) %g, i32 %first\n%b = getelementptr i32, ptr addrspace(1) %g, i32 %second
        %one = load i32, ptr addrspace(1) %a\n%two = load i32, ptr addrspace(1) %b\n%v = mul i32 %one, %two"
    )
}

#[test]
fn a_constant_leaves_an_index_only_if_nothing_can_wrap() {
    // `%x + %y` may overflow where `%x + (%y + 1)` does not, so those two cannot have one base.
    let cases = [
        ("%small", "nsw", true),
        ("%i", "nsw", true),
        ("%y", "nuw nsw", true),
        ("%y", "nsw", false),
        ("%i", "", false),
    ];
    for (base, flags, is_merged) in cases {
        let code = assembly(&summing(&format!("%small = lshr i32 %y, 8\n{}", neighbours(base, flags))));
        assert_eq!(code.contains("global_load_dwordx2"), is_merged, "{base} {flags}:\n{code}");
    }
}
