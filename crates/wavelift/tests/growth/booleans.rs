//! Hundreds of booleans that wait for the lanes of other paths.

use crate::allocations::assert_linear;
use crate::{compile, load, options, repeat, run};

const LANES: u32 = 200;

/// Branches within one another. Lane `n` leaves at level `n` with a constant or a comparison, and each level on the way
/// back mixes the boolean into a hash and changes it.
fn nest(depth: usize) -> String {
    let down = |at| {
        let next = at + 1;
        format!(
            "down{at}:
               %seen{at} = load volatile i32, ptr addrspace(1) %own
               %early{at} = icmp ult i32 %seen{at}, 99
               %leaves{at} = icmp eq i32 %seen{at}, {at}
               br i1 %leaves{at}, label %up{at}, label %down{next}\n"
        )
    };
    let up = |at: usize| {
        let (inner, outer, early) = (at + 1, at as i64 - 1, format!("%early{at}"));
        let left_with = ["true", &early, "false"][at % 3];
        format!(
            "up{at}:
               %bit{at} = phi i1 [{left_with}, %down{at}], [%changed{inner}, %up{inner}]
               %before{at} = phi i32 [1, %down{at}], [%hash{inner}, %up{inner}]
               %factor{at} = select i1 %bit{at}, i32 31, i32 747796405
               %hash{at} = mul i32 %before{at}, %factor{at}
               %changed{at} = icmp slt i32 %hash{at}, 0
               br label %up{outer}\n"
        )
    };
    format!(
        "define amdgpu_kernel void @nest(ptr addrspace(1) %all) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %own = getelementptr i32, ptr addrspace(1) %all, i32 %lane
           br label %down0
         {}down{depth}:
           br label %up{depth}
         up{depth}:
           %hash{depth} = add i32 %lane, 0
           %changed{depth} = trunc i32 %lane to i1
           br label %up{}
         {}up-1:
           store i32 %hash0, ptr addrspace(1) %own
           ret void
         }}",
        repeat(depth, down),
        depth - 1,
        repeat(depth, up)
    )
}

fn on_host(depth: u32, lane: u32) -> u32 {
    let (levels, mut hash, mut bit) = if lane < depth {
        (lane + 1, 1, [true, lane < 99, false][lane as usize % 3])
    } else {
        (depth, lane, lane % 2 == 1)
    };
    for _ in 0..levels {
        hash = hash.wrapping_mul(if bit { 31 } else { 747_796_405 });
        bit = hash >> 31 == 1;
    }
    hash
}

#[test]
fn booleans_of_outer_levels_cost_the_inner_ones_nothing() {
    let mut options = options("gfx942");
    (options.stop_after, options.format) = ("select".parse().ok(), wavelift::Format::Mir);
    assert_linear(700, nest, |ir| compile(ir, &options));
}

#[test]
fn booleans_that_wait_as_integers_keep_their_values() {
    const DEPTH: u32 = 180;
    let output = compile(&nest(DEPTH as usize), &options("gfx942"));
    let lanes: Vec<u32> = (0..LANES).collect();
    let expected: Vec<u32> = lanes.iter().map(|&lane| on_host(DEPTH, lane)).collect();
    assert_eq!(run(&mut load(&output), "nest", LANES, &lanes), expected);
}
