//! Webs: virtual registers that should share registers, each at its own offset, because a copy joins them otherwise.
//!
//! Phis, collects and tied operands join their registers, those in the deepest loops first, wherever no two dwords at
//! one offset are then live at once. Joins come in program order, so each rewrites only the end of a web's range.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_isa::Op;

use super::liveness::Liveness;
use super::ranges::{Piece, Pieces};
use super::rules::{alignment, width};
use crate::virt::{Function, Opcode, Operand, VReg};

/// A join that would rewrite more pieces than this is left out, which keeps the pass linear.
const MOST_REWRITTEN: usize = 2048;
/// A web grows wider than its parts only up to this. Wider ones fit less often than they save a copy.
const MOST_GROWN: u32 = 8;

/// What is known of a web, kept with its root.
#[derive(Clone)]
pub(super) struct Web {
    pub(super) pieces: Pieces,
    pub(super) width: u8,
    /// Its first register is `phase` more than a multiple of `align`.
    pub(super) align: u8,
    pub(super) phase: u8,
    /// Where the root itself lies.
    offset: u8,
    pub(super) members: u32,
}

impl Web {
    /// From its first point to its last.
    pub(super) fn length(&self) -> u32 {
        self.pieces.last().map_or(0, |last| last.end - self.pieces[0].start)
    }
}

pub(super) struct Webs {
    /// For each register, one nearer the root of its web, and how many dwords after that one it lies.
    links: Vec<(VReg, i32)>,
    members: Vec<(VReg, u32)>,
    pub(super) webs: Vec<Web>,
}

/// The wish that `source` lie `offset` dwords after `result`.
struct Affinity {
    result: VReg,
    source: VReg,
    offset: i32,
    weight: u32,
}

impl Webs {
    pub(super) fn new(function: &Function, liveness: &Liveness, pieces: Vec<Pieces>) -> Self {
        let subtarget = function.context.subtarget;
        let webs = pieces.into_iter().zip(function.vregs.values()).map(|(pieces, class)| {
            let align = alignment(subtarget, class.bank, class.dwords.into()) as u8;
            Web { pieces, width: class.dwords, align, phase: 0, offset: 0, members: 1 }
        });
        let links = function.vregs.keys().map(|reg| (reg, 0)).collect();
        let mut webs =
            Self { links, members: function.vregs.keys().map(|reg| (reg, 0)).collect(), webs: webs.collect() };
        let mut affinities = affinities(function, liveness);
        affinities.sort_by_key(|affinity| Reverse(affinity.weight));
        let mut merged = Vec::new();
        for affinity in &affinities {
            webs.join(affinity, &mut merged);
        }
        for reg in affinities.iter().flat_map(|affinity| [affinity.result, affinity.source]) {
            webs.members[reg.index()] = webs.follow_links(reg);
        }
        webs
    }

    /// The root of a register's web, and the register's offset in the web.
    #[inline]
    pub(super) fn find(&self, reg: VReg) -> (VReg, u32) {
        self.members[reg.index()]
    }

    /// [`Self::find`] while webs are still being joined.
    #[inline]
    fn follow_links(&self, mut reg: VReg) -> (VReg, u32) {
        let mut offset = 0;
        loop {
            let (parent, step) = self.links[reg.index()];
            if parent == reg {
                return (reg, (offset + i32::from(self.webs[reg.index()].offset)) as u32);
            }
            (reg, offset) = (parent, offset + step);
        }
    }

    fn join(&mut self, affinity: &Affinity, merged: &mut Vec<Piece>) {
        let ((mut root, result_offset), (mut other, source_offset)) =
            (self.follow_links(affinity.result), self.follow_links(affinity.source));
        // The other web starts this many dwords after the root's.
        let mut distance = result_offset as i32 + affinity.offset - source_offset as i32;
        if self.webs[root.index()].members < self.webs[other.index()].members {
            (root, other, distance) = (other, root, -distance);
        }
        let Ok([big, small]) = self.webs.get_disjoint_mut([root.index(), other.index()]) else { return };
        let (big_shift, small_shift) = ((-distance).max(0) as u32, distance.max(0) as u32);
        let width = (u32::from(big.width) + big_shift).max(u32::from(small.width) + small_shift);
        if width > MOST_GROWN.max(big.width.max(small.width).into()) {
            return;
        }
        let phases = [(&*big, big_shift), (&*small, small_shift)]
            .map(|(web, shift)| (web.align, (u32::from(web.phase).wrapping_sub(shift) % u32::from(web.align)) as u8));
        let (loose, strict) = (phases[0].min(phases[1]), phases[0].max(phases[1]));
        if strict.1 % loose.0 != loose.1 {
            return;
        }

        let (from, to) = (small.pieces.first().map_or(0, |it| it.start), small.pieces.last().map_or(0, |it| it.end));
        let first = big.pieces.partition_point(|piece| piece.end < from);
        let end = big.pieces.partition_point(|piece| piece.start <= to).max(first);
        if big.pieces.len() - first > MOST_REWRITTEN
            || !overlay([(&big.pieces[first..end], big_shift), (&small.pieces, small_shift)], merged)
        {
            return;
        }
        if big_shift != 0 {
            big.pieces.iter_mut().for_each(|piece| piece.mask <<= big_shift);
        }
        big.pieces.drain(first..end);
        big.pieces.insert_from_slice(first, merged);
        small.pieces = Pieces::new();
        (big.width, big.align, big.phase) = (width as u8, strict.0, strict.1);
        big.offset += big_shift as u8;
        big.members += std::mem::take(&mut small.members);
        self.links[other.index()] = (root, i32::from(small.offset) + small_shift as i32 - i32::from(big.offset));
    }
}

/// Lays two ranges, each shifted, over each other. Returns whether they have no dword live at the same point.
fn overlay(ranges: [(&[Piece], u32); 2], merged: &mut Vec<Piece>) -> bool {
    let [(mut a, a_shift), (mut b, b_shift)] = ranges;
    merged.clear();
    let mut point = 0;
    while !a.is_empty() || !b.is_empty() {
        let sample = |pieces: &[Piece], shift: u32| match pieces.first() {
            Some(piece) if piece.start <= point => (piece.mask << shift, piece.end),
            Some(piece) => (0, piece.start),
            None => (0, u32::MAX),
        };
        let ((a_mask, a_until), (b_mask, b_until)) = (sample(a, a_shift), sample(b, b_shift));
        if a_mask & b_mask != 0 {
            return false;
        }
        let (mask, end) = (a_mask | b_mask, a_until.min(b_until));
        match merged.last_mut() {
            Some(last) if last.end == point && last.mask == mask => last.end = end,
            _ if mask != 0 => merged.push(Piece { start: point, end, mask }),
            _ => {}
        }
        point = end;
        for pieces in [&mut a, &mut b] {
            if pieces.first().is_some_and(|piece| piece.end <= point) {
                *pieces = &pieces[1..];
            }
        }
    }
    true
}

fn affinities(function: &Function, liveness: &Liveness) -> Vec<Affinity> {
    let mut affinities = Vec::new();
    let mut wish = |result: Operand, offset: u32, source: Operand, weight: u32| {
        if let (Operand::Virtual { reg: result, first: base, .. }, Operand::Virtual { reg: source, first, .. }) =
            (result, source)
            && function.vregs[result].bank == function.vregs[source].bank
        {
            let offset = i32::from(base) + offset as i32 - i32::from(first);
            affinities.push(Affinity { result, source, offset, weight });
        }
    };
    // A copy outweighs a long encoding at any depth.
    let copy_weight = |depth: u16| 1 << 16 | u32::from(depth);
    for data in function.blocks.values() {
        let weight = copy_weight(data.loop_depth);
        for inst in &data.insts {
            let operands = || (function.defs(inst), function.uses(inst));
            match inst.opcode {
                Opcode::Phi => {
                    let (defs, uses) = operands();
                    let scalar =
                        defs[0].vreg().is_some_and(|reg| function.vregs[reg].bank == wavelift_isa::Bank::Scalar);
                    for (&source, &pred) in uses.iter().zip(if scalar { &data.wave_preds } else { &data.lane_preds }) {
                        wish(defs[0], 0, source, copy_weight(function.blocks[pred].loop_depth));
                    }
                }
                Opcode::Collect => {
                    let ((defs, uses), mut offset) = (operands(), 0);
                    for &source in uses {
                        wish(defs[0], offset, source, weight);
                        offset += width(source);
                    }
                }
                // With its result on its addend, it has a short form.
                Opcode::Machine(Op::V_FMA_F32 | Op::V_FMA_F16 | Op::V_MAD_F32 | Op::V_DOT2_F32_F16 | Op::V_FMA_F64) => {
                    if (inst.mods.neg | inst.mods.abs) == 0 && liveness.dead[inst.use_range().start + 2] != 0 {
                        let (defs, uses) = operands();
                        wish(defs[0], 0, uses[2], data.loop_depth.into());
                    }
                }
                _ => {
                    let rules = liveness.rules(function, inst);
                    let (defs, uses) = if rules.may_tie() { operands() } else { continue };
                    for (index, &def) in defs.iter().enumerate() {
                        rules.tied_use(index).inspect(|&source| wish(def, 0, uses[source], weight));
                    }
                }
            }
        }
    }
    affinities
}
