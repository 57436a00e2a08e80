//! Chooses a home for each web that is hard to place: one that is wide, has several members or is wanted in a certain
//! register.
//!
//! Assignment in block order sees no further than the next instruction. The plan sees whole ranges, so it can keep
//! tuples from fragmenting the file and values from lying where a call destroys them. It is only advice: a web may get
//! no home, and assignment is correct with any plan.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Isa, Reg, Type};

use super::limits::Limits;
use super::liveness::Liveness;
use super::ranges::Ranges;
use super::rules::Counts;
use super::timeline::Timeline;
use super::webs::Webs;
use crate::convention::CALLEE_SAVED;
use crate::regset::{BANKS, Banks, RegSet, runs};
use crate::virt::{Function, Opcode, Operand, VReg};

pub(super) struct Plan<const W: usize> {
    pub(super) webs: Webs,
    /// Where each web starts, by its root.
    homes: Vec<Option<u16>>,
    /// The homes, and the registers that instructions destroy.
    pub(super) timelines: [Timeline<W>; 3],
    /// The first point of each block, and last the number of points.
    pub(super) block_starts: Vec<u32>,
    /// The registers that cost nothing more to use: in a function, those that need no saving or are saved anyway.
    pub(super) cheap: Banks<W>,
}

/// Which webs of VGPRs get homes, and in what order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// The hard ones, widest first. It is quick, and leaves no copy where a few registers are to spare.
    Widest,
    /// All, longest first. In a full file this keeps tuples from leaving only short gaps to long-lived dwords.
    Longest,
}

/// The wish that a web start at a certain register.
struct Wish {
    root: VReg,
    base: u32,
    /// Zero if it only gives shorter encodings, else more the more often a copy would run.
    weight: u32,
    /// How long the web lives.
    length: u32,
}

impl<const W: usize> Plan<W> {
    pub(super) fn new(function: &Function, liveness: &Liveness, limits: &Limits, goal: Counts, order: Order) -> Self {
        let Ranges { pieces, block_starts } = Ranges::new(function, liveness);
        let points = block_starts.last().copied().unwrap_or(0);
        let is_kernel = function.context.is_kernel;
        let mut plan = Self {
            webs: Webs::new(function, liveness, pieces),
            homes: vec![None; function.vregs.len()],
            timelines: BANKS.map(|_| Timeline::new(points)),
            block_starts,
            cheap: Banks(BANKS.map(|bank| if is_kernel { !RegSet::EMPTY } else { !CALLEE_SAVED.in_bank(bank) })),
        };
        plan.claim_clobbers(function, liveness);
        let usable = BANKS.map(|bank| limits.usable(bank, goal[bank as usize]));

        let mut wishes = plan.wishes(function, liveness);
        wishes.sort_by_key(|wish| (Reverse(wish.weight), wish.length));
        for wish in wishes {
            if plan.homes[wish.root.index()].is_none() {
                let bank = function.vregs[wish.root].bank;
                let mut allowed = usable[bank as usize];
                if bank == Bank::Scalar {
                    allowed |= RegSet::run(Reg::VCC_LO.0.into(), 2);
                }
                if plan.bases(wish.root, bank, allowed).contains(wish.base) {
                    plan.settle(wish.root, bank, wish.base);
                }
            }
        }

        let orders = [Order::Widest, order, Order::Widest];
        for (bank, roots) in BANKS.into_iter().zip(plan.homeless(function, orders)) {
            plan.place_bank(&roots, bank, usable[bank as usize], orders[bank as usize]);
        }
        plan
    }

    /// For each bank, the webs that are still to get homes, in its order.
    fn homeless(&self, function: &Function, orders: [Order; 3]) -> [Vec<VReg>; 3] {
        let mut keys = [const { Vec::new() }; 3];
        for ((root, class), web) in function.vregs.iter().zip(&self.webs.webs) {
            let by_length = orders[class.bank as usize] == Order::Longest;
            if (web.width > 1 || web.members > 1 || by_length)
                && let (Some(first), None) = (web.pieces.first(), self.homes[root.index()])
            {
                // One number sorts much quicker than its parts.
                let parts = [if by_length { !web.length() } else { 0 }, (!web.width).into(), first.start, root.0];
                keys[class.bank as usize].push(parts.into_iter().fold(0, |key, part| key << 32 | u128::from(part)));
            }
        }
        keys.map(|mut keys| {
            keys.sort_unstable();
            keys.iter().map(|&key| VReg(key as u32)).collect()
        })
    }

    fn place_bank(&mut self, roots: &[VReg], bank: Bank, usable: RegSet<W>, order: Order) {
        if order == Order::Widest {
            self.place_all(roots, bank, usable);
            return;
        }
        // What finds no room goes first in a second round.
        let empty = self.timelines[bank as usize].clone();
        let failed = self.place_all(roots, bank, usable);
        if !failed.is_empty() {
            self.timelines[bank as usize] = empty;
            roots.iter().for_each(|root| self.homes[root.index()] = None);
            self.place_all(&failed, bank, usable);
            self.place_all(roots, bank, usable);
        }
    }

    /// Gives each web without a home the lowest one that is free, and returns those for which none is.
    fn place_all(&mut self, roots: &[VReg], bank: Bank, usable: RegSet<W>) -> Vec<VReg> {
        let mut failed = Vec::new();
        for &root in roots {
            if self.homes[root.index()].is_none() {
                let cheap = self.cheap[bank].starts(self.webs.webs[root.index()].width.into());
                match self.bases(root, bank, usable).prefer(cheap).first() {
                    Some(base) => self.settle(root, bank, base),
                    None => failed.push(root),
                }
            }
        }
        failed
    }

    /// The register that the plan has for dword 0 of `reg`.
    #[inline]
    pub(super) fn home(&self, reg: VReg) -> Option<u32> {
        let (root, offset) = self.webs.find(reg);
        self.homes[root.index()].map(|base| u32::from(base) + offset)
    }

    /// Gives a web without a home the one that its member `reg` was put in, so that the others follow.
    #[inline]
    pub(super) fn adopt(&mut self, reg: VReg, place: u32) {
        let (root, offset) = self.webs.find(reg);
        let web = &self.webs.webs[root.index()];
        if web.members > 1
            && let Some(base) = place.checked_sub(offset)
            && base % u32::from(web.align) == u32::from(web.phase)
            && base + u32::from(web.width) <= RegSet::<W>::CAPACITY
        {
            self.homes[root.index()].get_or_insert(base as u16);
        }
    }

    /// The point at which the web of `reg` is last live.
    #[inline]
    pub(super) fn end(&self, reg: VReg) -> u32 {
        self.webs.webs[self.webs.find(reg).0.index()].pieces.last().map_or(0, |piece| piece.end)
    }

    fn claim_clobbers(&mut self, function: &Function, liveness: &Liveness) {
        for site in &liveness.sites {
            let inst = &function.blocks[site.block].insts[site.index];
            let rules = liveness.rules(function, inst);
            let (clobbers, [results, _]) = (rules.clobbers(), rules.fixed_registers(function, inst));
            let point = self.block_starts[site.block.index()] + 2 * site.index as u32 + 1;
            for bank in BANKS {
                let destroyed = clobbers.in_bank(bank) - results.in_bank(bank);
                if !destroyed.is_empty() {
                    self.timelines[bank as usize].claim(point, point + 1, destroyed);
                }
            }
        }
    }

    fn wishes(&self, function: &Function, liveness: &Liveness) -> Vec<Wish> {
        let isa = Isa::new(function.context.subtarget);
        let mut wishes = Vec::new();
        let mut wish = |operand: Operand, place: Option<Reg>, weight: u32| {
            if let (Operand::Virtual { reg, first, .. }, Some(place)) = (operand, place)
                && function.vregs[reg].bank == place.bank()
            {
                let (root, offset) = self.webs.find(reg);
                if let Some(base) = u32::from(place.index()).checked_sub(offset + u32::from(first)) {
                    wishes.push(Wish { root, base, weight, length: self.webs.webs[root.index()].length() });
                }
            }
        };
        for data in function.blocks.values() {
            for inst in &data.insts {
                let rules = liveness.rules(function, inst);
                if !rules.restricts() && !rules.machine.prefers_vcc {
                    continue;
                }
                let (defs, uses) = (function.defs(inst), function.uses(inst));
                if rules.restricts() {
                    let weight = 1 + u32::from(data.loop_depth);
                    defs.iter().enumerate().for_each(|(index, &def)| wish(def, rules.fixed_def(index), weight));
                    uses.iter().enumerate().for_each(|(index, &source)| wish(source, rules.fixed_use(index), weight));
                } else if let Opcode::Machine(op) = inst.opcode {
                    let info = isa.info(op);
                    for (slot, mask) in
                        [(info.dst[0], defs.first()), (info.dst[1], defs.get(1)), (info.src[2], uses.get(2))]
                    {
                        if let (Type::Mask, Some(&mask)) = (slot.ty, mask) {
                            wish(mask, Some(Reg::VCC_LO), 0);
                        }
                    }
                }
            }
        }
        wishes.sort_unstable_by_key(|wish| (wish.root, wish.base, Reverse(wish.weight)));
        wishes.dedup_by_key(|wish| (wish.root, wish.base));
        wishes
    }

    /// Where in `allowed` a web could start.
    fn bases(&self, root: VReg, bank: Bank, allowed: RegSet<W>) -> RegSet<W> {
        let web = &self.webs.webs[root.index()];
        let mut bases = allowed.starts(web.width.into()) & RegSet::aligned(web.align.into(), web.phase.into());
        for piece in &web.pieces {
            let free = !self.timelines[bank as usize].claimed(piece.start, piece.end);
            for (first, length) in runs(piece.mask) {
                bases = bases & free.starts(length).lowered(first);
            }
            if bases.is_empty() {
                break;
            }
        }
        bases
    }

    fn settle(&mut self, root: VReg, bank: Bank, base: u32) {
        let web = &self.webs.webs[root.index()];
        self.homes[root.index()] = Some(base as u16);
        self.cheap[bank] |= RegSet::run(base, web.width.into());
        for piece in &web.pieces {
            self.timelines[bank as usize].claim(piece.start, piece.end, RegSet::at(base, piece.mask));
        }
    }
}
