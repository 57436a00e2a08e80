//! Loops and branches nested so deeply that the outer levels' values are kept out of registers.

use std::fmt::Write;

use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{compile, options, strict_launch};

const LANES: u32 = 70;
const FACTOR: u64 = 0x9e37_79b9_7f4a;

/// Each level is a loop that one lane runs twice, around a branch that another lane does not take. A dword, a pair, a
/// boolean and a uniform value live through all the levels within it. The last is then read twice by one instruction.
fn on_host(level: u32, depth: u32, lane: u32, mut hash: u32) -> u32 {
    for round in (0..=u32::from(lane == level)).take_while(|_| level < depth) {
        let (kept, wide, is_odd, uniform) =
            (hash ^ round, u64::from(hash).wrapping_mul(FACTOR), hash & 1 == 1, round * 7 + level);
        if lane != level + 9 {
            hash = on_host(level + 1, depth, lane, hash.wrapping_add(1));
        }
        let term = if is_odd { kept } else { uniform.rotate_right(hash) };
        hash = hash.wrapping_mul(31).wrapping_add(term) ^ (wide >> (hash & 31)) as u32;
    }
    hash
}

fn kernel(depth: u32) -> String {
    let mut ir = "define amdgpu_kernel void @nest(ptr addrspace(1) %out) {
body-1:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %passed-1 = add i32 %lane, 0
  br label %head0
"
    .to_owned();
    for (at, outer, inner) in (0..i64::from(depth)).map(|level| (level, level - 1, level + 1)) {
        let skipped = at + 9;
        _ = write!(
            ir,
            "head{at}:
  %round{at} = phi i32 [0, %body{outer}], [%next{at}, %tail{at}]
  %hash{at} = phi i32 [%passed{outer}, %body{outer}], [%result{at}, %tail{at}]
  %kept{at} = xor i32 %hash{at}, %round{at}
  %long{at} = zext i32 %hash{at} to i64
  %wide{at} = mul i64 %long{at}, {FACTOR}
  %odd{at} = trunc i32 %hash{at} to i1
  %scaled{at} = mul i32 %round{at}, 7
  %uniform{at} = add i32 %scaled{at}, {at}
  %enters{at} = icmp ne i32 %lane, {skipped}
  br i1 %enters{at}, label %body{at}, label %tail{at}
body{at}:
  %passed{at} = add i32 %hash{at}, 1
  br label %head{inner}
tail{at}:
  %joined{at} = phi i32 [%hash{at}, %head{at}], [%result{inner}, %tail{inner}]
  %product{at} = mul i32 %joined{at}, 31
  %rotated{at} = call i32 @llvm.fshr.i32(i32 %uniform{at}, i32 %uniform{at}, i32 %joined{at})
  %term{at} = select i1 %odd{at}, i32 %kept{at}, i32 %rotated{at}
  %sum{at} = add i32 %product{at}, %term{at}
  %amount{at} = and i32 %joined{at}, 31
  %far{at} = zext i32 %amount{at} to i64
  %shifted{at} = lshr i64 %wide{at}, %far{at}
  %low{at} = trunc i64 %shifted{at} to i32
  %result{at} = xor i32 %sum{at}, %low{at}
  %next{at} = add i32 %round{at}, 1
  %own{at} = icmp eq i32 %lane, {at}
  %rounds{at} = select i1 %own{at}, i32 2, i32 1
  %again{at} = icmp ult i32 %next{at}, %rounds{at}
  br i1 %again{at}, label %head{at}, label %tail{outer}
"
        );
    }
    let last = depth - 1;
    ir + &format!(
        "head{depth}:
  br label %tail{depth}
tail{depth}:
  %result{depth} = add i32 %passed{last}, 0
  br label %tail{last}
tail-1:
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %result0, ptr addrspace(1) %at
  ret void
}}"
    )
}

#[test]
fn the_values_of_outer_levels_survive_the_inner_ones() {
    for (target, depth, to_memory) in [("gfx942", 40, false), ("gfx1030", 14, false), ("gfx1100", 40, true)] {
        let mut options = options(target, Format::CodeObject);
        (options.spill_sgprs_to_memory, options.verify) = (to_memory, true);
        let mut device = Device::default();
        device.load(&compile(&kernel(depth), &options).unwrap().bytes).unwrap();
        let out = device.allocate("out", &[], 4 * u64::from(LANES)).unwrap();
        let mut launch = strict_launch("nest", &[LANES], &[LANES]);
        launch.arguments = vec![Argument::Buffer(out)];
        device.run(&launch).unwrap();
        let expected: Vec<u8> = (0..LANES).flat_map(|lane| on_host(0, depth, lane, lane).to_le_bytes()).collect();
        assert_eq!(device.read(out).unwrap(), expected, "{target}");
    }
}

#[test]
fn registers_do_not_grow_with_the_depth() {
    let kernel_at = |depth| compile(&kernel(depth), &options("gfx1100", Format::CodeObject)).unwrap().kernels.remove(0);
    assert_eq!(kernel_at(5).scratch_bytes, 0);
    assert!(kernel_at(100).vgprs < 64);
}
