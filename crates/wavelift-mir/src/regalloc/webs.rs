//! Webs: virtual registers that should share registers, each at its own offset, because a copy joins them otherwise.
//!
//! Phis, collects and tied operands join their registers, those in the deepest loops first, wherever no two dwords at
//! one offset are then live at once. Joins come in program order, so each rewrites only the end of a web's range.
//!
//! ```text
//! loop:  %i    = phi %zero, %next        one web, of width 2
//!        %pair = collect %i, %high         offset 0:  %zero  %i  %pair[0]  %next
//!        %next = add %pair[0], 1           offset 1:  %high      %pair[1]
//! ```
//!
//! If `%high` were defined before the loop it would be live beside `%pair[1]`, and so stay out and be copied.
//!
//! Unlike classic coalescing, this renames nothing, so it cannot make a function harder to fit. A web is advice: the
//! [plan](super::plan) looks for one home for it, and [spilling](super::spill) gives it one area. The structure is a
//! union-find by size, whose links carry offsets.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Op};

use super::liveness::Liveness;
use super::ranges::{Piece, Pieces};
use super::rules::{alignment, width};
use crate::virt::{BlockData, Function, Inst, Opcode, Operand, VReg};

/// A join that would rewrite more pieces than this is left out, which keeps the pass linear.
const MOST_REWRITTEN: usize = 2048;
/// A web grows wider than its parts only up to this. Wider ones fit less often than they save a copy.
const MOST_GROWN: u32 = 8;

/// What is known of a web, kept with its root.
#[derive(Clone)]
pub(super) struct Web {
    /// When each of its offsets is live.
    pub(super) pieces: Pieces,
    pub(super) width: u8,
    /// Its first register is `phase` more than a multiple of `align`.
    pub(super) align: u8,
    pub(super) phase: u8,
    /// Where the root itself lies.
    root_offset: u8,
    /// How many registers it has. Zero once it has joined another.
    pub(super) members: u32,
}

impl Web {
    /// From its first point to its last.
    pub(super) fn length(&self) -> u32 {
        self.pieces.last().map_or(0, |last| last.end - self.pieces[0].start)
    }

    /// The alignment and phase that it asks of a larger web in which it starts `shift` dwords in.
    #[inline]
    fn alignment_at(&self, shift: u32) -> (u8, u8) {
        // Alignments are powers of two, so wrapping keeps the remainder.
        (self.align, (u32::from(self.phase).wrapping_sub(shift) % u32::from(self.align)) as u8)
    }

    /// Takes over the live range of `small`, unless some offset would be live twice. `merged` is for scratch work.
    #[inline]
    fn absorb_range(&mut self, small: &mut Web, shape: &Shape, merged: &mut Vec<Piece>) -> bool {
        // Only the pieces that meet or touch the small web's range can clash or merge with it.
        let from = small.pieces.first().map_or(0, |piece| piece.start);
        let to = small.pieces.last().map_or(0, |piece| piece.end);
        let first = self.pieces.partition_point(|piece| piece.end < from);
        let end = self.pieces.partition_point(|piece| piece.start <= to).max(first);
        let ranges = [(&self.pieces[first..end], shape.big_shift), (&small.pieces[..], shape.small_shift)];
        if self.pieces.len() - first > MOST_REWRITTEN || !overlay(ranges, merged) {
            return false;
        }
        if shape.big_shift != 0 {
            self.pieces.iter_mut().for_each(|piece| piece.mask <<= shape.big_shift);
        }
        self.pieces.drain(first..end);
        self.pieces.insert_from_slice(first, merged);
        small.pieces = Pieces::new();
        true
    }
}

/// The web that two would make.
struct Shape {
    /// The offsets at which they start in it. One is zero.
    big_shift: u32,
    small_shift: u32,
    width: u8,
    align: u8,
    phase: u8,
}

impl Shape {
    /// With `small` starting `distance` dwords after `big`. `None` if that is too wide, or cannot align both.
    #[inline]
    fn of(big: &Web, small: &Web, distance: i32) -> Option<Self> {
        let (big_shift, small_shift) = ((-distance).max(0) as u32, distance.max(0) as u32);
        let width = (u32::from(big.width) + big_shift).max(u32::from(small.width) + small_shift);
        if width > MOST_GROWN.max(big.width.max(small.width).into()) {
            return None;
        }
        let (of_big, of_small) = (big.alignment_at(big_shift), small.alignment_at(small_shift));
        let (align, phase) = of_big.max(of_small);
        let (loose_align, loose_phase) = of_big.min(of_small);
        let satisfies_both = phase % loose_align == loose_phase;
        satisfies_both.then_some(Self { big_shift, small_shift, width: width as u8, align, phase })
    }
}

pub(super) struct Webs {
    /// For each register, one nearer the root of its web, and how many dwords after that one it lies.
    links: Vec<(VReg, i32)>,
    /// For each register, what [`Self::find`] returns.
    positions: Vec<(VReg, u32)>,
    /// Indexed by root.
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
            Web { pieces, width: class.dwords, align, phase: 0, root_offset: 0, members: 1 }
        });
        let links = function.vregs.keys().map(|reg| (reg, 0)).collect();
        let positions = function.vregs.keys().map(|reg| (reg, 0)).collect();
        let mut webs = Self { links, positions, webs: webs.collect() };

        let mut affinities = affinities(function, liveness);
        // The sort is stable, so equal weights stay in program order.
        affinities.sort_by_key(|affinity| Reverse(affinity.weight));
        let mut merged = Vec::new();
        for affinity in &affinities {
            webs.join(affinity, &mut merged);
        }
        for reg in affinities.iter().flat_map(|affinity| [affinity.result, affinity.source]) {
            webs.positions[reg.index()] = webs.follow_links(reg);
        }
        webs
    }

    /// The root of a register's web, and the register's offset in the web.
    #[inline]
    pub(super) fn find(&self, reg: VReg) -> (VReg, u32) {
        self.positions[reg.index()]
    }

    /// [`Self::find`] while webs are still being joined.
    #[inline]
    fn follow_links(&self, mut reg: VReg) -> (VReg, u32) {
        let mut offset = 0;
        loop {
            let (parent, step) = self.links[reg.index()];
            if parent == reg {
                return (reg, (offset + i32::from(self.webs[reg.index()].root_offset)) as u32);
            }
            (reg, offset) = (parent, offset + step);
        }
    }

    /// Grants a wish if it can.
    fn join(&mut self, affinity: &Affinity, merged: &mut Vec<Piece>) {
        let (mut root, result_offset) = self.follow_links(affinity.result);
        let (mut other, source_offset) = self.follow_links(affinity.source);
        // The other web starts this many dwords after the root's.
        let mut distance = result_offset as i32 + affinity.offset - source_offset as i32;
        // The larger web keeps its root, so that chains of links stay short.
        if self.webs[root.index()].members < self.webs[other.index()].members {
            (root, other, distance) = (other, root, -distance);
        }
        // This fails if they are one web already.
        let Ok([big, small]) = self.webs.get_disjoint_mut([root.index(), other.index()]) else { return };
        let Some(shape) = Shape::of(big, small, distance) else { return };
        if !big.absorb_range(small, &shape, merged) {
            return;
        }
        (big.width, big.align, big.phase) = (shape.width, shape.align, shape.phase);
        big.root_offset += shape.big_shift as u8;
        big.members += std::mem::take(&mut small.members);
        let other_offset = i32::from(small.root_offset) + shape.small_shift as i32;
        self.links[other.index()] = (root, other_offset - i32::from(big.root_offset));
    }
}

/// Lays two ranges, each shifted, over each other in `merged`. Returns whether they have no dword live at the same point.
fn overlay(ranges: [(&[Piece], u32); 2], merged: &mut Vec<Piece>) -> bool {
    let [(mut a, a_shift), (mut b, b_shift)] = ranges;
    merged.clear();
    let mut point = 0;
    while !a.is_empty() || !b.is_empty() {
        // What is live at `point`, and until when that stays so.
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

/// All wishes of a function, in program order.
fn affinities(function: &Function, liveness: &Liveness) -> Vec<Affinity> {
    let mut wishes = Wishes { function, liveness, list: Vec::new() };
    for data in function.blocks.values() {
        for inst in &data.insts {
            match inst.opcode {
                Opcode::Phi => wishes.of_phi(inst, data),
                Opcode::Collect => wishes.of_collect(inst, data),
                Opcode::Machine(
                    Op::V_FMA_F32
                    | Op::V_FMA_F16
                    | Op::V_MAD_F32
                    | Op::V_DOT2_F32_F16
                    | Op::V_DOT4_I32_I8
                    | Op::V_FMA_F64,
                ) => {
                    wishes.of_multiply_add(inst, data);
                }
                _ => wishes.of_tied_operands(inst, data),
            }
        }
    }
    wishes.list
}

/// The weight of a copy in a block. It is more than that of a long encoding, which is just the depth of loops.
fn copy_weight(block: &BlockData) -> u32 {
    1 << 16 | u32::from(block.loop_depth)
}

struct Wishes<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    list: Vec<Affinity>,
}

impl Wishes<'_> {
    /// Wishes one operand `offset` dwords after another, if they are registers of one bank.
    #[inline]
    fn add(&mut self, result: Operand, offset: u32, source: Operand, weight: u32) {
        if let Operand::Virtual { reg: result, first: result_first, .. } = result
            && let Operand::Virtual { reg: source, first: source_first, .. } = source
            && self.function.vregs[result].bank == self.function.vregs[source].bank
        {
            let offset = i32::from(result_first) + offset as i32 - i32::from(source_first);
            self.list.push(Affinity { result, source, offset, weight });
        }
    }

    /// A phi's copies would stand in its predecessors, so those give the weights.
    fn of_phi(&mut self, phi: &Inst, block: &BlockData) {
        let function = self.function;
        let result = function.defs(phi)[0];
        let is_scalar = result.vreg().is_some_and(|reg| function.vregs[reg].bank == Bank::Scalar);
        let preds = if is_scalar { &block.wave_preds } else { &block.lane_preds };
        for (&source, &pred) in function.uses(phi).iter().zip(preds) {
            self.add(result, 0, source, copy_weight(&function.blocks[pred]));
        }
    }

    fn of_collect(&mut self, collect: &Inst, block: &BlockData) {
        let mut offset = 0;
        for &source in self.function.uses(collect) {
            self.add(self.function.defs(collect)[0], offset, source, copy_weight(block));
            offset += width(source);
        }
    }

    /// With its result on its addend it has a short form, such as `v_fmac_f32`, which takes no modifiers.
    fn of_multiply_add(&mut self, inst: &Inst, block: &BlockData) {
        const ADDEND: usize = 2;
        let has_modifiers = (inst.mods.neg | inst.mods.abs) != 0;
        if !has_modifiers && self.liveness.dead[inst.use_range().start + ADDEND] != 0 {
            self.add(self.function.defs(inst)[0], 0, self.function.uses(inst)[ADDEND], block.loop_depth.into());
        }
    }

    #[inline]
    fn of_tied_operands(&mut self, inst: &Inst, block: &BlockData) {
        let rules = self.liveness.rules(self.function, inst);
        if !rules.may_tie() {
            return;
        }
        for (index, &result) in self.function.defs(inst).iter().enumerate() {
            if let Some(source) = rules.tied_use(index) {
                self.add(result, 0, self.function.uses(inst)[source], copy_weight(block));
            }
        }
    }
}
