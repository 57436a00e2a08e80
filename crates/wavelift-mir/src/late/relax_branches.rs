//! Lets branches reach further than their 128 KiB.
//!
//! The code is cut into stretches, with an island of unconditional branches between each and the next. A far branch
//! hops from island to island. That needs no register and no SCC, so it works whatever is live, and since it only adds
//! branches, waits and hazards stay resolved. Linear in the code and the hops.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use wavelift_isa::{Form, Isa, Op};
use wavelift_target::Features;

use super::hazards::wait_for_sources;
use super::operands::branch;
use crate::phys::{BlockData, Function, Inst, Note};
use crate::{Block, Error, Origin};

/// The size of the longest sequence for a symbol's address.
const ADDRESS_BYTES: u32 = 32;
/// The bytes of a stretch, give or take a clause. A hop crosses two stretches and two islands at most.
const STRETCH_BYTES: u32 = 24 << 10;
/// The most branches in an island.
const MOST_HOPS: usize = 10_000;

/// Where a branch leads while blocks are being numbered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// A block of the original function.
    Block(Block),
    /// The branch toward that block in the island after this stretch.
    Hop(usize, Block),
    /// The start of this stretch.
    Stretch(usize),
}

/// Part of a block.
struct Piece<'a> {
    /// The block, if this is its start.
    starts: Option<Block>,
    insts: &'a [Inst],
}

/// A copy of `function` in which every branch is in range. Its blocks have no successor lists.
pub(super) fn relaxed(function: &Function) -> Result<Function, Error> {
    let stretches = cut(function);
    let mut stretch_of = vec![0; function.blocks.len()];
    for (index, stretch) in stretches.iter().enumerate() {
        stretch.iter().filter_map(|piece| piece.starts).for_each(|block| stretch_of[block.0 as usize] = index);
    }
    // From a stretch, or from the island after it, to the target or to the next island on the way.
    let toward = |from: usize, target: Block| match stretch_of[target.0 as usize] {
        stretch if stretch > from + 1 => Label::Hop(from + 1, target),
        stretch if stretch + 1 < from => Label::Hop(from - 1, target),
        _ => Label::Block(target),
    };
    let mut islands = vec![BTreeMap::new(); stretches.len()];
    for (index, stretch) in stretches.iter().enumerate() {
        for inst in stretch.iter().flat_map(|piece| piece.insts) {
            let Note::Target(target) = inst.note else { continue };
            let mut label = toward(index, target);
            while let Label::Hop(island, _) = label {
                label = toward(island, target);
                if islands[island].insert(target, label).is_some() {
                    break;
                }
                if islands[island].len() > MOST_HOPS {
                    let message = format!("far branches to more than {MOST_HOPS} blocks cross one point of the code");
                    return Err(Error { origin: inst.origin, message });
                }
            }
        }
    }

    let mut blocks = PrimaryMap::new();
    let mut numbers = BTreeMap::new();
    // The branches, as a block and an index, with where each leads.
    let mut branches = Vec::new();
    for (index, (stretch, island)) in stretches.iter().zip(islands).enumerate() {
        numbers.insert(Label::Stretch(index), blocks.next_key());
        for piece in stretch {
            let block: Block = blocks.push(BlockData { insts: piece.insts.to_vec(), ..BlockData::default() });
            numbers.extend(piece.starts.map(|original| (Label::Block(original), block)));
            for (at, inst) in piece.insts.iter().enumerate() {
                if let Note::Target(target) = inst.note {
                    branches.push((block, at, toward(index, target)));
                }
            }
        }
        let around = (!island.is_empty()).then_some((None, Label::Stretch(index + 1)));
        // The way round the island is a branch that the hazard pass has not seen.
        if around.is_some() && function.context.subtarget.has(Features::LDS_BRANCH_VMEM_WAR_HAZARD) {
            blocks.push(BlockData { insts: vec![wait_for_sources(Origin::NONE)], ..BlockData::default() });
        }
        for (target, onward) in around.into_iter().chain(island.into_iter().map(|(to, label)| (Some(to), label))) {
            let insts = vec![branch(Op::S_BRANCH, Block(0), Origin::NONE)];
            let block = blocks.push(BlockData { insts, ..BlockData::default() });
            numbers.extend(target.map(|target| (Label::Hop(index, target), block)));
            branches.push((block, 0, onward));
        }
    }
    for (block, at, label) in branches {
        blocks[block].insts[at].note = Note::Target(numbers[&label]);
    }
    Ok(Function { context: function.context.clone(), blocks, usage: function.usage.clone() })
}

/// Cuts the code into stretches, though not within a dual pair or a clause.
fn cut(function: &Function) -> Vec<Vec<Piece<'_>>> {
    let isa = Isa::new(function.context.subtarget);
    let (mut stretches, mut stretch) = (Vec::new(), Vec::new());
    let (mut bytes, mut in_clause) = (0, 0_u32);
    for (block, data) in &function.blocks {
        let (mut start, mut starts) = (0, Some(block));
        for (at, inst) in data.insts.iter().enumerate() {
            if bytes >= STRETCH_BYTES
                && (in_clause == 0 || bytes >= STRETCH_BYTES + 512)
                && inst.inst.form != Form::DualY
            {
                stretch.push(Piece { starts: starts.take(), insts: &data.insts[start..at] });
                stretches.push(std::mem::take(&mut stretch));
                (start, bytes) = (at, 0);
            }
            bytes += largest_size(isa, inst);
            in_clause = match inst.inst.op {
                Op::S_CLAUSE => (inst.inst.mods.imm as u32 & 63) + 1,
                _ => in_clause.saturating_sub(1),
            };
        }
        stretch.push(Piece { starts, insts: &data.insts[start..] });
    }
    stretches.push(stretch);
    stretches
}

/// No fewer bytes than `inst` takes.
fn largest_size(isa: Isa, inst: &Inst) -> u32 {
    match inst.note {
        Note::SymbolAddress(_) | Note::GotAddress(_) => ADDRESS_BYTES,
        _ => isa.size(&inst.inst),
    }
}
