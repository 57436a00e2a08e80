//! Reading on several threads gives what reading on one does, down to each index and line.

use wavelift_ir::{Sharing, read_shared};

use crate::TOUR;

/// Returns whether `text` is accepted.
#[track_caller]
pub fn assert_same_on_threads(text: &str) -> bool {
    let describe = |threads| {
        let module = read_shared(text.as_bytes(), "test.ll", Sharing { threads, least_bytes: 1 });
        let module = module.map_err(|error| error.to_string())?;
        let counts = [module.types.count(), module.constants.count(), module.metadata.count()];
        Ok::<_, String>(format!("{module}{counts:?}{:?}", module.globals))
    };
    let alone = describe(1);
    assert_eq!(describe(4), alone, "{text}");
    alone.is_ok()
}

/// Each of these may come before or after any other.
const PIECES: &[&str] = &[
    "%pair = type { i7, <3 x half> }",
    "%loop = type { i8, %loop }",
    "@table = addrspace(1) global [2 x ptr] [ptr @first, ptr @0]",
    "define void @first(ptr byref(%pair) %p) #0 {\n  %v = load %pair, ptr %p, !mmra !1\n  call void @0() #1\n  ret void\n}",
    "define void @0() !dbg !3 {\n  store i9 5, ptr addrspace(1) @table, !nontemporal !{i32 1}, !dbg !2\n  ret void\n}",
    "define range(i9 1, 7) i9 @third() {\n  call void @first(ptr null), !mmra !1\n  %l = call i9 @llvm.abs.i9(i9 5, i1 0)\n  ret i9 %l\n}",
    "define i64 @fourth() {\n  ret i64 ptrtoint (ptr @third to i64), !dbg !DILocation(line: 9, scope: !3)\n}",
    "define void @thrower() personality ptr @first {\n  invoke void @0() to label %a unwind label %a\na:\n  ret void\n}",
    "declare void @unused(ptr byval([3 x i11]))",
    "/* a comment\ndefine void @hidden() {\n  ret void\n}\ndefine void @too() { ret void } */",
    "@text = constant [10 x i8] c\"\ndefine x \"",
    "attributes #0 = { nounwind }\nattributes #1 = { cold }",
    "!1 = !{!\"a\", !\"b\"}\n!2 = !DILocation(line: 4, scope: !3)",
    "!3 = distinct !DISubprogram(file: !4, line: 2)\n!4 = !DIFile(filename: \"a.c\", directory: \"/\")",
];

/// Each of these makes a fault of the others, which no piece shows alone.
const CONFLICTS: &[&str] = &[
    "define void @third() {\n  ret void\n}",
    "define void @table() {\n  ret void\n}",
    "define ptr @user() {\n  ret ptr @table\n}",
    "define ptr addrspace(3) @user() {\n  ret ptr addrspace(3) @fourth\n}",
    "define ptr @user() {\n  ret ptr @missing\n}",
    "define void @user() {\n  ret void, !mmra !77\n}",
    "define void @user(%missing %x) {\n  ret void\n}",
    "define i8 @early() {\n  %a = add i8 %a, 1\n  ret i8 %a\n}\ndefine i8 @late() {\n  ret void\n}",
];

#[test]
fn definitions_in_any_order_give_the_same_module_or_message() {
    assert!(assert_same_on_threads(TOUR));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let conflict = CONFLICTS.get(round % (2 * CONFLICTS.len()));
        let mut pieces: Vec<_> = PIECES.iter().chain(conflict).copied().collect();
        random.shuffle(&mut pieces[round % 5..]);
        let text = pieces.join(["\n", "\r\n\r\n", "\n; a comment\n"][round % 3]);
        assert_eq!(assert_same_on_threads(&text), conflict.is_none(), "{text}");
    }
}
