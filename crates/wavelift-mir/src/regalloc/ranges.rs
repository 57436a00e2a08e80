//! Live ranges: when, on one line through all blocks, each dword of a virtual register is live.
//!
//! Each instruction has two points. It reads at the first and writes at the second, so a source that dies and a result
//! do not meet unless the result is written early.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::graph::Graph;
use super::live_set::{Set, unshared};
use super::liveness::Liveness;
use super::rules::part;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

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

impl Ranges {
    pub(super) fn new(function: &Function, liveness: &Liveness) -> Self {
        let count = function.vregs.len();
        let pieces = std::iter::repeat_with(Pieces::new).take(count).collect();
        let mut tracer = Tracer { pieces, open: vec![Open::default(); count] };
        let mut block_starts = Vec::with_capacity(function.blocks.len() + 1);
        // One more than the last block that found each register live, at a new position.
        let mut stays = vec![0; count];
        let mut open = [Set::default(); 2];
        let mut point = 0;
        for (block, data) in function.blocks.iter() {
            block_starts.push(point);
            if data.insts.is_empty() {
                continue;
            }
            let sets = &liveness.blocks[block.index()];
            for graph in Graph::BOTH.into_iter().filter(|graph| graph.has(data)) {
                let (before, now) = (open[graph as usize], sets.live_in[graph as usize]);
                open[graph as usize] = sets.live_out[graph as usize];
                if before != now {
                    let [before, now] = [before, now].map(|set| liveness.members(set));
                    unshared(now, before, |_, live| {
                        stays[live.reg.index()] = block.0 + 1;
                        tracer.change(live.reg, point, |_| live.mask);
                    });
                    unshared(before, now, |_, live| {
                        if stays[live.reg.index()] != block.0 + 1 {
                            tracer.change(live.reg, point, |_| 0);
                        }
                    });
                }
            }
            let start = point;
            for inst in &data.insts {
                tracer.instruction(function, liveness, inst, start, point);
                point += 2;
            }
        }
        for live in open.into_iter().flat_map(|set| liveness.members(set)) {
            tracer.change(live.reg, point, |_| 0);
        }
        block_starts.push(point);
        Self { pieces: tracer.pieces, block_starts }
    }
}

/// The piece of a register that has not ended yet, if its mask is not zero.
#[derive(Clone, Copy, Default)]
struct Open {
    start: u32,
    mask: u32,
}

struct Tracer {
    pieces: Vec<Pieces>,
    open: Vec<Open>,
}

impl Tracer {
    /// Follows the instruction at `point` of the block that starts at `start`.
    #[inline(always)]
    fn instruction(&mut self, function: &Function, liveness: &Liveness, inst: &Inst, start: u32, point: u32) {
        let is_phi = matches!(inst.opcode, Opcode::Phi);
        if !is_phi {
            for (&source, &dead) in function.uses(inst).iter().zip(&liveness.dead[inst.use_range()]) {
                if let (Operand::Virtual { reg, .. }, 1..) = (source, dead) {
                    self.change(reg, point + 1, |live| live & !dead);
                }
            }
        }
        let rules = liveness.rules(function, inst);
        for (index, (&def, &dead)) in function.defs(inst).iter().zip(&liveness.dead[inst.def_range()]).enumerate() {
            let Some((reg, mask)) = part(def) else { continue };
            if is_phi {
                self.change(reg, start, |_| mask & !dead);
                continue;
            }
            let early = rules.is_early(index) && rules.tied_use(index).is_none();
            self.change(reg, point + u32::from(!early), |live| live | mask);
            if dead != 0 {
                self.change(reg, point + 2, |live| live & !dead);
            }
        }
    }

    /// Changes the live dwords of a register from `point` on.
    #[inline(always)]
    fn change(&mut self, reg: VReg, point: u32, update: impl FnOnce(u32) -> u32) {
        let open = &mut self.open[reg.index()];
        let (old, mask) = (*open, update(open.mask));
        if mask != old.mask {
            *open = Open { start: point, mask };
            if old.mask != 0 && old.start < point {
                self.close(reg, Piece { start: old.start, end: point, mask: old.mask });
            }
        }
    }

    #[inline(never)]
    fn close(&mut self, reg: VReg, piece: Piece) {
        self.pieces[reg.index()].push(piece);
    }
}
