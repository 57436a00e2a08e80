//! Decides what is in registers as a block starts, and records it as the block ends.
//!
//! A block with one predecessor goes on from where that ended. Where paths meet, their ends differ, and a loop's latch
//! has not been walked at all. So the block chooses, and [`super::edges`] later makes each predecessor agree. Live
//! dwords and phis compete for its registers, the soonest read first:
//!
//! | candidate | if |
//! | --- | --- |
//! | a live dword | Every earlier predecessor has it in a register. |
//! | a live dword that the enclosing loop reads | Some earlier predecessor has it in a register, or this is the header. |
//! | a phi | Some earlier predecessor has its source at hand, or this is a header. |
//!
//! A header takes fewer than would fit if its loop needs the room. With eight registers, six live dwords at the header
//! and a body that peaks at ten, the excess is two. So four stay, and the other two are stored before the loop rather
//! than in each round.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::next_use::LOOP_EXIT;
use super::{Presence, Snapshot, Walk};
use crate::Block;
use crate::regalloc::file::Dword;
use crate::regalloc::live_set::{Live, unshared};
use crate::regalloc::rules::width;
use crate::virt::{Inst, Opcode, Operand};

/// Something that may be in registers as a block starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Candidate {
    /// By its index in [`Join::live`].
    LiveIn(usize),
    /// By its index in [`Join::phis`]. All of its result is in registers, or none.
    Phi(usize),
}

/// How a live dword arrives from the predecessors that have been walked.
#[derive(Clone, Copy)]
struct Arrival {
    ever_in_register: bool,
    always_in_register: bool,
    always_saved: bool,
}

/// A phi of the bank.
struct Phi<'a> {
    inst: &'a Inst,
    /// A predecessor that has been walked needs no load for its source.
    is_at_hand: bool,
}

/// A block where paths meet.
struct Join<'a> {
    is_header: bool,
    live: Vec<Dword>,
    /// One for each live dword.
    arrivals: Vec<Arrival>,
    phis: Vec<Phi<'a>>,
}

/// What competes for a join's registers.
struct Ranking {
    /// With the gain of leaving each out, least first.
    candidates: Vec<(u64, Candidate)>,
    /// The live dwords and those of phis, whether candidates or not.
    all_dwords: u32,
    /// How many of the live dwords the enclosing loop does not read.
    unread_in_loop: u32,
}

impl<'a> Walk<'a> {
    pub(super) fn enter_block(&mut self) {
        if self.passes_through().is_some() {
            return;
        }
        let (liveness, graph) = (self.liveness, self.graph());
        let live_in = liveness.live_in(self.block, graph);
        match *graph.preds(&self.function.blocks[self.block]) {
            [] => self.resume(0..0),
            [pred] => {
                self.resume(self.exits[pred.index()].clone());
                self.dismiss_the_dead(liveness.live_out(pred, graph), live_in);
            }
            ref preds => {
                let mut live = Vec::with_capacity(2 * live_in.len());
                self.each_dword(live_in, |dword| live.push(dword));
                let join = self.survey_join(preds, live);
                let ranking = self.rank(&join);
                let entry = self.choose_entry(&join, ranking);
                self.entries[self.block.index()] = entry.clone();
                self.restore_snapshot(entry);
                self.define_phis(&join.phis);
            }
        }
    }

    pub(super) fn leave_block(&mut self) {
        if let Some(pred) = self.passes_through() {
            self.exits[self.block.index()] = self.exits[pred.index()].clone();
            return;
        }
        let mut snapshots = std::mem::take(&mut self.snapshots);
        let (start, live_out) = (snapshots.len(), self.liveness.live_out(self.block, self.graph()));
        self.each_dword(live_out, |dword| snapshots.push((dword, self.states[dword].presence)));
        (self.current, self.snapshots) = (start..snapshots.len(), snapshots);
        self.exits[self.block.index()] = self.current.clone();
    }

    /// The only predecessor, if the current block just passes on what that has. The two then share a snapshot, so that
    /// the many empty blocks on edges cost nothing.
    fn passes_through(&self) -> Option<Block> {
        let (data, graph) = (&self.function.blocks[self.block], self.graph());
        let &[pred] = graph.preds(data) else { return None };
        let live_out = |block: Block| self.liveness.blocks[block.index()].live_out[graph as usize];
        (data.insts.is_empty() && live_out(pred) == live_out(self.block)).then_some(pred)
    }

    /// Visits the bank's dwords in a set.
    #[inline]
    fn each_dword(&self, set: &[Live], mut visit: impl FnMut(Dword)) {
        for live in set.iter().filter(|live| self.function.vregs[live.reg].bank == self.bank) {
            Dword::all(live.reg, live.mask).for_each(&mut visit);
        }
    }

    /// Goes on from the end of a block, which is mostly the last that was walked.
    fn resume(&mut self, snapshot: Snapshot) {
        if self.current != snapshot {
            self.restore_snapshot(snapshot);
        }
    }

    fn restore_snapshot(&mut self, snapshot: Snapshot) {
        self.open_snapshot(0..0);
        for &(dword, presence) in &self.snapshots[snapshot] {
            let state = &mut self.states[dword];
            (state.presence, state.resident_index) = (presence, self.residents.len() as u32);
            if presence.in_register {
                self.residents.push(dword);
            }
        }
    }

    /// Frees the registers of what was live before an edge and is not after it.
    fn dismiss_the_dead(&mut self, before: &[Live], after: &[Live]) {
        let mut staying = SmallVec::<[Dword; 32]>::new();
        unshared(after, before, |_, live| {
            staying.extend(Dword::all(live.reg, live.mask).filter(|&dword| self.in_register(dword)));
        });
        unshared(before, after, |_, live| Dword::all(live.reg, live.mask).for_each(|dword| self.dismiss(dword)));
        staying.into_iter().for_each(|dword| self.admit(dword));
    }

    /// Looks at the end of each predecessor that has been walked.
    fn survey_join(&mut self, preds: &[Block], live: Vec<Dword>) -> Join<'a> {
        let (function, block) = (self.function, self.block);
        let all_phis = function.blocks[block].insts.iter().take_while(|inst| inst.opcode == Opcode::Phi);
        let of_bank = all_phis.filter(|phi| self.dwords(function.defs(phi)[0]).next().is_some());
        let mut phis: Vec<Phi> = of_bank.map(|inst| Phi { inst, is_at_hand: false }).collect();
        let unseen = Arrival { ever_in_register: false, always_in_register: true, always_saved: true };
        let mut arrivals = vec![unseen; live.len()];

        for (pred_index, pred) in preds.iter().enumerate().filter(|&(_, &pred)| pred < block) {
            self.open_snapshot(self.exits[pred.index()].clone());
            for (&dword, arrival) in live.iter().zip(&mut arrivals) {
                let Presence { in_register, saved } = self.states[dword].presence;
                arrival.ever_in_register |= in_register;
                arrival.always_in_register &= in_register;
                arrival.always_saved &= saved;
            }
            for phi in &mut phis {
                let mut source = self.dwords(function.uses(phi.inst)[pred_index]);
                phi.is_at_hand |= source.all(|dword| self.in_register(dword) || self.has_recipe(dword));
            }
            self.close_snapshot(self.exits[pred.index()].clone());
        }
        let is_header = preds.last().is_some_and(|&latch| latch >= block);
        Join { is_header, live, arrivals, phis }
    }

    /// Applies the table at the top of this file.
    fn rank(&self, join: &Join) -> Ranking {
        let is_in_loop = self.function.blocks[self.block].loop_depth > 0;
        let next_use = |dword| self.next_use.after(dword, self.point);
        let of_phis: u32 = join.phis.iter().map(|phi| width(self.function.defs(phi.inst)[0])).sum();
        let all_dwords = join.live.len() as u32 + of_phis;
        let mut ranking =
            Ranking { candidates: Vec::with_capacity(all_dwords as usize), all_dwords, unread_in_loop: 0 };
        let has_room_for_all = !join.is_header && all_dwords <= self.capacity;
        for (index, (&dword, arrival)) in join.live.iter().zip(&join.arrivals).enumerate() {
            if has_room_for_all && arrival.always_in_register {
                ranking.candidates.push((0, Candidate::LiveIn(index)));
                continue;
            }
            let next_use = next_use(dword);
            let is_read_in_loop = is_in_loop && next_use < LOOP_EXIT;
            ranking.unread_in_loop += u32::from(!is_read_in_loop);
            let is_worth_loading = is_read_in_loop && (arrival.ever_in_register || join.is_header);
            if arrival.always_in_register || is_worth_loading {
                ranking.candidates.push((self.eviction_gain(dword, true, next_use), Candidate::LiveIn(index)));
            }
        }
        for (index, phi) in join.phis.iter().enumerate() {
            // It ranks as unsaved, since each predecessor would have to store it.
            let gains = self.live_results(phi.inst).map(|dword| self.eviction_gain(dword, false, next_use(dword)));
            if (phi.is_at_hand || join.is_header)
                && let Some(gain) = gains.min()
            {
                ranking.candidates.push((gain, Candidate::Phi(index)));
            }
        }
        // The order matters only if some are left out.
        if join.is_header || ranking.candidates.len() as u32 + of_phis > self.capacity {
            ranking.candidates.sort_unstable();
        }
        ranking
    }

    /// Starts with everything in memory, and hands out registers in the order of the ranking.
    fn choose_entry(&mut self, join: &Join, ranking: Ranking) -> Snapshot {
        let function = self.function;
        let start = self.snapshots.len();
        self.snapshots.extend(join.live.iter().map(|&dword| (dword, Presence { in_register: false, saved: true })));
        for reg in join.phis.iter().filter_map(|phi| function.defs(phi.inst)[0].vreg()) {
            self.phis_in_memory[reg.index()] = true;
        }

        // What a loop has no room for leaves before it. If that is more than it never reads, values come and go in
        // it, and those that it does not change are saved once, beforehand.
        let excess = if join.is_header { self.excess[self.block.index()] } else { 0 };
        let saves_beforehand = excess > ranking.unread_in_loop;
        let mut room = self.capacity.min(ranking.all_dwords.saturating_sub(excess));
        for (_, candidate) in ranking.candidates {
            match candidate {
                Candidate::LiveIn(index) if room > 0 => {
                    room -= 1;
                    let saved = join.arrivals[index].always_saved || saves_beforehand;
                    self.snapshots[start + index].1 = Presence { in_register: true, saved };
                }
                Candidate::LiveIn(_) => {}
                Candidate::Phi(index) => {
                    if let Operand::Virtual { reg, dwords, .. } = function.defs(join.phis[index].inst)[0]
                        && u32::from(dwords) <= room
                    {
                        room -= u32::from(dwords);
                        self.phis_in_memory[reg.index()] = false;
                    }
                }
            }
        }
        start..self.snapshots.len()
    }

    /// A phi's result starts out in its cells or in registers, never in both.
    fn define_phis(&mut self, phis: &[Phi]) {
        for phi in phis {
            for dword in self.live_results(phi.inst) {
                let in_memory = self.phis_in_memory[dword.reg().index()];
                self.states[dword].presence = Presence { in_register: false, saved: in_memory };
                if !in_memory {
                    self.admit(dword);
                }
            }
        }
    }
}
