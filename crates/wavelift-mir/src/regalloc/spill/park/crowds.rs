//! Stretches of blocks across which more values live than any register file holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lives::Life;
use crate::regalloc::graph::Graph;
use crate::virt::Function;

/// A value that crosses no more ends of blocks than this is in so few live sets that it does not count.
const SHORT_SPAN: u32 = 16;
/// The end of a block is crowded if more dwords than this live across it.
const CROWD: u32 = 512;
/// Spilling makes better code than parking, so crowds are left to it until they sum to this many dwords over all blocks.
const TOLERATED: u64 = 1 << 19;
/// So many dwords of a crowd stay in registers, for each graph.
const KEPT: [u32; 2] = [32, 80];

/// A register that lives across the ends of the blocks from `first` up to `last`.
#[derive(Clone, Copy)]
struct Member {
    reg: usize,
    first: u32,
    last: u32,
    dwords: u32,
}

/// Parks all but the busiest registers of each crowd on a graph.
pub(super) fn thin_out(function: &Function, lives: &[Life], graph: Graph, is_parked: &mut [bool]) {
    let registers = lives.iter().zip(function.vregs.values()).enumerate();
    let members = registers
        .filter(|&(reg, (life, class))| life.span() > SHORT_SPAN && Graph::of(class.bank) == graph && !is_parked[reg])
        .map(|(reg, (life, class))| Member {
            reg,
            first: life.defined.block,
            last: life.end.block,
            dwords: class.dwords.into(),
        });
    let mut members: Vec<Member> = members.collect();
    let crossing = dwords_crossing(&members, function.blocks.len());
    let crowded = || (0..).zip(&crossing).filter(|&(_, &dwords)| dwords > CROWD);
    if crowded().map(|(_, &dwords)| u64::from(dwords)).sum::<u64>() <= TOLERATED {
        return;
    }
    members.sort_unstable_by_key(|member| (member.first, member.reg));
    let mut arriving = members.iter().enumerate().peekable();
    // Those in registers, by how long they hold them for each read and by their end. Both also list some that are gone.
    let (mut idlest, mut ending) = (BinaryHeap::new(), BinaryHeap::new());
    let mut held = 0;
    for (block, _) in crowded() {
        while let Some((index, member)) = arriving.next_if(|(_, member)| member.first <= block) {
            let life = &lives[member.reg];
            idlest.push(((u64::from(life.span()) << 32) / u64::from(life.reads), index));
            ending.push(Reverse((member.last, index)));
            held += member.dwords;
        }
        while let Some(&Reverse((_, index))) = ending.peek().filter(|&&Reverse((last, _))| last <= block) {
            ending.pop();
            held -= if is_parked[members[index].reg] { 0 } else { members[index].dwords };
        }
        while held > KEPT[graph as usize]
            && let Some((_, index)) = idlest.pop()
        {
            if members[index].last > block {
                is_parked[members[index].reg] = true;
                held -= members[index].dwords;
            }
        }
    }
}

/// For each block, how many dwords live across its end.
fn dwords_crossing(members: &[Member], blocks: usize) -> Vec<u32> {
    let mut changes = vec![0_i64; blocks];
    for member in members {
        changes[member.first as usize] += i64::from(member.dwords);
        changes[member.last as usize] -= i64::from(member.dwords);
    }
    let mut dwords = 0;
    let sums = changes.into_iter().map(|change| {
        dwords += change;
        dwords as u32
    });
    sums.collect()
}
