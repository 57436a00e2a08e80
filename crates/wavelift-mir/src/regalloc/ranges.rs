//! Live ranges: when, on one line through all blocks, each dword of a virtual register is live.
//!
//! Each instruction has two points. It reads at the first and writes at the second, so a source that dies and a result
//! do not meet unless the result is written early.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::graph::Graph;
use super::liveness::{Liveness, Set};
use super::rules::part;
use crate::virt::{Function, Opcode, VReg};

/// The points from `start` up to `end`, at all of which the dwords of `mask` are live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) mask: u32,
}

/// Pieces that do not overlap, in order.
pub(super) type Pieces = SmallVec<[Piece; 2]>;

pub(super) struct Ranges {
    /// Those of each virtual register.
    pub(super) pieces: Vec<Pieces>,
    /// The first point of each block, and last the number of points.
    pub(super) block_starts: Vec<u32>,
}

/// A piece that has not ended yet has this end.
const OPEN: u32 = u32::MAX;

impl Ranges {
    pub(super) fn new(function: &Function, liveness: &Liveness) -> Self {
        let mut ranges = Self { pieces: vec![Pieces::new(); function.vregs.len()], block_starts: Vec::new() };
        let mut wanted = vec![0; function.vregs.len()];
        let mut open = [Set::default(); 2];
        let mut point = 0;
        for (block, data) in function.blocks.iter() {
            ranges.block_starts.push(point);
            if data.insts.is_empty() {
                continue;
            }
            let sets = &liveness.blocks[block.index()];
            for graph in Graph::BOTH.into_iter().filter(|graph| graph.has(data)) {
                let (before, now) = (open[graph as usize], sets.live_in[graph as usize]);
                open[graph as usize] = sets.live_out[graph as usize];
                if before != now {
                    liveness.members(now).iter().for_each(|live| wanted[live.reg.index()] = live.mask);
                    for live in liveness.members(before).iter().filter(|live| wanted[live.reg.index()] == 0) {
                        ranges.change(live.reg, point, |_| 0);
                    }
                    for live in liveness.members(now) {
                        ranges.change(live.reg, point, |_| std::mem::take(&mut wanted[live.reg.index()]));
                    }
                }
            }
            let start = point;
            for inst in &data.insts {
                let parts = |range: std::ops::Range<usize>| {
                    let operands = function.operands[range.clone()].iter().zip(&liveness.dead[range]).enumerate();
                    operands.filter_map(|(index, (&operand, &dead))| part(operand).map(|part| (index, part, dead)))
                };
                if inst.opcode == Opcode::Phi {
                    parts(inst.def_range())
                        .for_each(|(_, (reg, mask), dead)| ranges.change(reg, start, |_| mask & !dead));
                } else {
                    for (_, (reg, _), dead) in parts(inst.use_range()).filter(|&(_, _, dead)| dead != 0) {
                        ranges.change(reg, point + 1, |live| live & !dead);
                    }
                    let rules = liveness.rules(function, inst);
                    for (index, (reg, mask), dead) in parts(inst.def_range()) {
                        let early = rules.is_early(index) && rules.tied_use(index).is_none();
                        ranges.change(reg, point + u32::from(!early), |live| live | mask);
                        if dead != 0 {
                            ranges.change(reg, point + 2, |live| live & !dead);
                        }
                    }
                }
                point += 2;
            }
        }
        for live in open.into_iter().flat_map(|set| liveness.members(set)) {
            ranges.change(live.reg, point, |_| 0);
        }
        ranges.block_starts.push(point);
        ranges
    }

    /// Changes the live dwords of a register from `point` on.
    #[inline]
    fn change(&mut self, reg: VReg, point: u32, update: impl FnOnce(u32) -> u32) {
        let pieces = &mut self.pieces[reg.index()];
        let open = pieces.last_mut().filter(|piece| piece.end == OPEN);
        let old = open.as_ref().map_or(0, |piece| piece.mask);
        let mask = update(old);
        if mask == old {
            return;
        }
        match open {
            Some(piece) if piece.start < point => piece.end = point,
            Some(_) => pieces.truncate(pieces.len() - 1),
            None => {}
        }
        if mask != 0 {
            pieces.push(Piece { start: point, end: OPEN, mask });
        }
    }
}
