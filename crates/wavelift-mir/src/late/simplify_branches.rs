//! Removes the blocks and branches that selection and allocation needed and the wave does not.
//!
//! Needs branches at the ends of blocks only. Afterwards no block is unreachable or only jumps, no branch leads to
//! the next block, and blocks that always run in a row are one. The order of the rest is kept, and no branch leads to
//! the entry unless one did before. Linear.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use wavelift_isa::Op;

use super::operands::branch;
use super::split_assembly;
use crate::phys::{BlockData, Function, Inst, Note};
use crate::{Block, Origin};

pub(super) fn run(function: &mut Function) {
    split_assembly::run(function);
    simplify(function);
}

/// How a block ends, whatever the layout.
#[derive(Clone, Copy)]
enum Exit {
    Leave,
    Jump(usize),
    /// To the first block if the conditional branch is taken, else to the second.
    Branch(Op, usize, usize),
}

impl Exit {
    fn targets(self) -> SmallVec<[usize; 2]> {
        match self {
            Self::Leave => SmallVec::new(),
            Self::Jump(target) => [target][..].into(),
            Self::Branch(_, taken, other) => [taken, other].into(),
        }
    }

    fn retarget(self, mut new: impl FnMut(usize) -> usize) -> Self {
        match self {
            Self::Leave => self,
            Self::Jump(target) => Self::Jump(new(target)),
            Self::Branch(op, taken, other) => match (new(taken), new(other)) {
                (taken, other) if taken == other => Self::Jump(taken),
                (taken, other) => Self::Branch(op, taken, other),
            },
        }
    }
}

pub(super) fn simplify(function: &mut Function) {
    if function.blocks.len() < 2 {
        return;
    }
    let mut blocks: Vec<_> = std::mem::take(&mut function.blocks).into();
    let origins: Vec<_> =
        blocks.iter().map(|block| block.insts.last().map_or(Origin::NONE, |last| last.origin)).collect();
    let mut exits: Vec<_> = blocks.iter_mut().enumerate().map(|(index, block)| take_exit(block, index)).collect();
    thread_jumps(&mut blocks, &mut exits);
    let entries = count_entries(&exits);

    let mut kept: Vec<(BlockData, Exit, Origin)> = Vec::new();
    let mut renumbered = vec![0; blocks.len()];
    for (index, mut block) in blocks.into_iter().enumerate().filter(|&(index, _)| entries[index] > 0) {
        match kept.last_mut() {
            Some((previous, exit @ Exit::Jump(_), origin)) if exit.targets()[0] == index && entries[index] == 1 => {
                if previous.insts.is_empty() {
                    previous.insts = block.insts;
                } else {
                    previous.insts.append(&mut block.insts);
                }
                (*exit, *origin) = (exits[index], origins[index]);
            }
            _ => {
                renumbered[index] = kept.len();
                kept.push((block, exits[index], origins[index]));
            }
        }
    }
    function.blocks = PrimaryMap::with_capacity(kept.len());
    for (index, (mut block, exit, origin)) in kept.into_iter().enumerate() {
        put_exit(&mut block, index, exit.retarget(|target| renumbered[target]), origin);
        function.blocks.push(block);
    }
}

/// Removes a block's branches and says where they led.
fn take_exit(block: &mut BlockData, index: usize) -> Exit {
    let mut take = |conditional: bool| match *block.insts.last()? {
        Inst { inst, note: Note::Target(target), .. } if conditional == (inst.op != Op::S_BRANCH) => {
            block.insts.pop();
            Some((inst.op, target.0 as usize))
        }
        _ => None,
    };
    let (jump, test) = (take(false), take(true));
    let other = jump.map_or(index + 1, |(_, target)| target);
    match test {
        Some((op, taken)) => Exit::Branch(op, taken, other),
        None if block.succs.is_empty() => Exit::Leave,
        None => Exit::Jump(other),
    }
}

/// Makes every edge skip the blocks that only jump, and ends the program in place of a jump to its end.
fn thread_jumps(blocks: &mut [BlockData], exits: &mut [Exit]) {
    let mut onward: Vec<_> = (0..blocks.len()).collect();
    for index in (0..blocks.len()).rev() {
        exits[index] = exits[index].retarget(|target| onward[target]);
        let Exit::Jump(target) = exits[index] else { continue };
        if blocks[index].insts.is_empty() && index != 0 {
            onward[index] = target;
        } else if let [end] = blocks[target].insts[..]
            && end.inst.op == Op::S_ENDPGM
            && target > index + 1
        {
            blocks[index].insts.push(end);
            exits[index] = Exit::Leave;
        }
    }
    // The targets of back edges were not yet known above.
    for exit in exits {
        *exit = exit.retarget(|target| onward[target]);
    }
}

/// How many edges from reachable blocks lead to each block, with one for entering the function.
fn count_entries(exits: &[Exit]) -> Vec<u32> {
    let mut entries = vec![0; exits.len()];
    let mut reached = vec![0];
    while let Some(index) = reached.pop() {
        entries[index] += 1;
        if entries[index] == 1 {
            reached.extend(exits[index].targets());
        }
    }
    entries
}

fn put_exit(block: &mut BlockData, index: usize, exit: Exit, origin: Origin) {
    block.succs = exit.targets().into_iter().map(|target| Block(target as u32)).collect();
    let mut put = |op, target: usize| {
        if op != Op::S_BRANCH || target != index + 1 {
            block.insts.push(branch(op, Block(target as u32), origin));
        }
    };
    match exit {
        Exit::Leave => {}
        Exit::Jump(target) => put(Op::S_BRANCH, target),
        Exit::Branch(op, taken, other) => {
            // The conditional branch is best spent on the edge that cannot fall through, or on the one that loops.
            let invert = taken == index + 1 || other <= index && taken > index;
            let (op, taken, other) = match opposite(op) {
                Some(opposite) if invert => (opposite, other, taken),
                _ => (op, taken, other),
            };
            put(op, taken);
            put(Op::S_BRANCH, other);
        }
    }
}

fn opposite(op: Op) -> Option<Op> {
    use Op::*;
    [[S_CBRANCH_SCC0, S_CBRANCH_SCC1], [S_CBRANCH_EXECZ, S_CBRANCH_EXECNZ], [S_CBRANCH_VCCZ, S_CBRANCH_VCCNZ]]
        .into_iter()
        .find_map(|[a, b]| (op == a).then_some(b).or((op == b).then_some(a)))
}
