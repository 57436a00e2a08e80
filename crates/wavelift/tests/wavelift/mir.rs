//! Stopping and resuming through the command.

use crate::support::{FILL, Folder};

#[test]
fn mir_goes_on_from_where_it_stopped() {
    let folder = Folder::new();
    folder.write("k.ll", FILL);
    let direct = folder.run("wavelift compile k.ll --target gfx1100 -o -").bytes();
    let early = folder.run("wavelift compile k.ll --target gfx1100 --stop-after allocate").bytes();
    assert_eq!(folder.pipe(&early, "wavelift compile - --run-pass none").bytes(), early);
    let later = folder.pipe(&early, "wavelift compile - --run-pass prologepilog,simplify-branches").text();
    assert!(later.starts_with("# wavelift-mir version(2) after(simplify-branches) target(\"gfx1100\")\n"));
    assert_eq!(folder.pipe(later.as_bytes(), "wavelift compile - -o -").bytes(), direct);

    let skipped = folder.pipe(later.as_bytes(), "wavelift compile - --start-after insert-waits --emit mir").text();
    assert!(later.contains("S_LOAD_") && !skipped.contains("S_WAITCNT"));
}

#[test]
fn each_form_can_be_stopped_at_and_gone_on_from() {
    let folder = Folder::new();
    folder.write("k.ll", FILL);
    let direct = folder.run("wavelift compile k.ll --target gfx942 -o -").bytes();
    let lir = folder.run("wavelift compile k.ll --target gfx942 --emit lir").bytes();
    assert_eq!(folder.pipe(&lir, "wavelift compile - --run-pass none").bytes(), lir);
    assert_eq!(folder.pipe(&lir, "wavelift compile - -o -").bytes(), direct);
    assert_eq!(folder.run("wavelift compile k.ll --target gfx942 --stop-after encode -o -").bytes(), direct);

    let lowered = folder.run("wavelift compile k.ll --target gfx942 --run-pass lower").bytes();
    let normalized = folder.pipe(&lowered, "wavelift compile - --run-pass normalize-cfg").text();
    assert!(normalized.starts_with("wavelift-lir after(normalize-cfg) target(\"gfx942\")\n"));
}

#[test]
fn the_optimizer_stops_after_a_pass_and_runs_one_alone() {
    let folder = Folder::new();
    let ir = "define i32 @f() {
        %p = alloca i32, addrspace(5)
        store i32 2, ptr addrspace(5) %p
        %x = load i32, ptr addrspace(5) %p
        %y = mul i32 %x, 3
        ret i32 %y
    }";
    for (flags, expected) in [
        ("--optimize --stop-after read", "load i32"),
        ("--optimize --stop-after promote", "mul i32 2, 3"),
        ("--run-pass promote", "mul i32 2, 3"),
        ("--run-pass optimize", "ret i32 6"),
    ] {
        let text = folder.pipe(ir.as_bytes(), &format!("wavelift compile - {flags}")).text();
        assert!(text.contains(expected), "{flags}: {text}");
    }
}

#[test]
fn flags_that_do_not_fit_the_input_are_refused() {
    let folder = Folder::new();
    folder.write("k.ll", FILL);
    folder.write("k.mir", folder.run("wavelift compile k.ll --target gfx942 --emit mir").bytes());
    for (flags, status, message) in [
        ("k.ll --stop-after greedy", 2, "the passes are read, "),
        ("k.ll --stop-after shrink --emit asm", 2, "gives MIR and no other format"),
        ("k.ll --run-pass shrink", 2, "needs an input that is MIR"),
        ("k.ll --stop-after inline", 2, "inline runs only when optimization is asked for"),
        ("k.mir --start-after hoist", 2, "hoist does not leave MIR"),
        ("k.mir --emit lir", 1, "the MIR is from after insert-delays"),
        ("k.ll k.mir -o -", 2, "k.mir is MIR, which cannot be linked"),
        ("k.mir --link k.ll -o -", 2, "k.mir is MIR, which cannot be linked"),
        ("k.mir --target gfx1100", 1, "the MIR's target is gfx942, not gfx1100"),
        ("k.mir --stop-after allocate", 1, "cannot stop after allocate"),
        ("k.mir --run-pass schedule", 1, "schedule needs virtual registers"),
    ] {
        folder.run(&format!("wavelift compile {flags}")).assert_failed(status, message);
    }
}

#[test]
fn a_pair_in_mir_keeps_its_high_half_where_an_inline_constant_would_be_repeated() {
    let folder = Folder::new();
    let ir = "define half @f(<2 x half> %a, half %c) {
        %r = call half @llvm.amdgcn.fdot2.f16.f16(<2 x half> %a, <2 x half> <half 3.0, half 0.0>, half %c)
        ret half %r
    }";
    let mir = folder.pipe(ir.as_bytes(), "wavelift compile - --target gfx1100 --emit mir").text();
    let with_one = mir.replace(&0x4200.to_string(), &0x3c00.to_string());
    assert!(folder.pipe(with_one.as_bytes(), "wavelift compile - --emit asm").text().contains("lit(0x3c00)"));
}
