//! A loop that lanes leave for any of a hundred blocks.

use crate::allocations::assert_linear;
use crate::{compile, load, options, repeat, run};

const LANES: u32 = 200;

/// A lane leaves the inner loop when the count of steps reaches its goal, for the exit of that step. Each exit leads on
/// to the next. The outer loop does it all again with another goal, which finds any lane left in a mask.
fn kernel(exits: usize) -> String {
    let step = |at| {
        let next = at + 1;
        format!(
            "step{at}:
               %count{at} = add i32 %base, {at}
               %leaves{at} = icmp eq i32 %count{at}, %goal
               br i1 %leaves{at}, label %exit{at}, label %step{next}\n"
        )
    };
    let exit = |at| {
        let next = at + 1;
        format!(
            "exit{at}:
               %old{at} = load volatile i32, ptr addrspace(1) %own
               %scaled{at} = mul i32 %old{at}, 31
               %new{at} = add i32 %scaled{at}, {at}
               store volatile i32 %new{at}, ptr addrspace(1) %own
               br label %exit{next}\n"
        )
    };
    format!(
        "define amdgpu_kernel void @exits(ptr addrspace(1) %all) {{
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %own = getelementptr i32, ptr addrspace(1) %all, i32 %lane
           br label %outer
         outer:
           %again = phi i1 [true, %entry], [false, %exit{exits}]
           %goal = phi i32 [%lane, %entry], [%other, %exit{exits}]
           br label %step0
         {}step{exits}:
           %later = add i32 %base, {exits}
           br label %step0
         {}exit{exits}:
           %other = xor i32 %lane, 21
           br i1 %again, label %outer, label %done
         done:
           ret void
         }}",
        repeat(exits, step).replacen(
            "step0:",
            &format!("step0: %base = phi i32 [0, %outer], [%later, %step{exits}]"),
            1
        ),
        repeat(exits, exit)
    )
}

#[test]
fn each_exit_gets_its_own_lanes_and_costs_the_others_nothing() {
    const EXITS: u32 = 70;
    let on_host = |lane: u32| {
        let visited = [lane, lane ^ 21].into_iter().flat_map(|goal| goal % EXITS..EXITS);
        visited.fold(1_u32, |hash, exit| hash.wrapping_mul(31).wrapping_add(exit))
    };
    let expected: Vec<u32> = (0..LANES).map(on_host).collect();
    for target in ["gfx942", "gfx1030"] {
        let output = assert_linear(EXITS as usize, kernel, |ir| compile(ir, &options(target)));
        assert_eq!(run(&mut load(&output), "exits", LANES, &[1; LANES as usize]), expected, "{target}");
    }
}
