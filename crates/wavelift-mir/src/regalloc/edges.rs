//! Carries the assignment from block to block, and writes the copies of phis and the branches.
//!
//! A block starts with its values where its first predecessor left them. The other predecessors end with a parallel
//! copy that makes theirs agree: SGPRs along the wave graph, vector registers along the lane graph.

use cranelift_entity::EntityRef;
use wavelift_isa::{Op, Reg};

use super::assign::Assigner;
use super::boundaries::{Boundary, Snapshot};
use super::copies::Source;
use super::file::{Content, Dword};
use super::graph::{Graph, loop_end};
use super::live_set::unshared;
use super::rules::part;
use crate::phys::Note;
use crate::regset::{Banks, RegSet, bits, runs};
use crate::virt::{Exit, Test, VReg};
use crate::{Block, Error, Origin};

/// Consecutive dwords of a register that need a place as a block starts.
struct Arrival {
    reg: VReg,
    first: u32,
    dwords: u32,
    /// Where they, or their source, are in the first predecessor.
    from: Option<Reg>,
    origin: Origin,
}

impl<const W: usize> Assigner<'_, W> {
    pub(super) fn enter(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.function.blocks[block];
        self.code.origin = Origin::NONE;
        Graph::BOTH.into_iter().filter(|graph| graph.has(data)).try_for_each(|graph| self.enter_on(block, graph))
    }

    fn clear(&mut self, graph: Graph) {
        graph.banks().iter().for_each(|&bank| self.file.used[bank] = RegSet::EMPTY);
    }

    /// Makes a graph's part of the file, which is as some block left it, equal to a snapshot.
    fn load(&mut self, graph: Graph, snapshot: Snapshot) {
        let boundaries = &mut self.result.boundaries;
        let current = boundaries.current[graph as usize].replace(snapshot).expect("each block leaves a snapshot");
        if current != snapshot {
            boundaries.differences(graph, current, snapshot, |reg, holder| match holder {
                Some(dword) => self.file.put(dword, reg),
                None => self.file.used.remove(reg),
            });
        }
    }

    fn enter_on(&mut self, block: Block, graph: Graph) -> Result<(), Error> {
        let (function, liveness) = (self.function, self.liveness);
        let preds = graph.preds(&function.blocks[block]);
        let live_in = liveness.live_in(block, graph);
        let Some(&pred) = preds.first() else {
            self.load(graph, Snapshot::default());
            let message = |live: &super::Live| format!("{} is read on a path that does not define it", live.reg);
            return live_in.first().map_or(Ok(()), |live| Err(Error { origin: Origin::NONE, message: message(live) }));
        };
        let before = self.result.boundaries.blocks[pred.index()][graph as usize].live_out;
        self.load(graph, before);
        let loop_end = loop_end(function, block).filter(|_| preds.len() > 1);
        let same = liveness.blocks[pred.index()].live_out[graph as usize]
            == liveness.blocks[block.index()].live_in[graph as usize];
        if same && loop_end.is_none() && graph.phis(function, block).next().is_none() {
            self.result.boundaries.blocks[block.index()][graph as usize].live_in = before;
            return Ok(());
        }

        let mut arrivals = Vec::new();
        for (phi, result) in graph.phis(function, block) {
            let Some((reg, mask)) = part(result) else { continue };
            for (first, dwords) in runs(mask & !liveness.dead[phi.def_range().start]) {
                let from = match self.file.source(Content::of(function.uses(phi)[0], first)) {
                    Source::Reg(reg) => Some(reg),
                    _ => None,
                };
                arrivals.push(Arrival { reg, first, dwords, from, origin: phi.origin });
            }
        }
        let phi_count = arrivals.len();
        let moves_here = preds.len() == 1 && phi_count > 0;
        let sources = if moves_here { self.phi_sources(block, graph, 0) } else { Vec::new() };
        self.result.boundaries.current[graph as usize] = None;
        if loop_end.is_some() {
            // One copy before a loop is cheaper than two in it, so everything is placed anew.
            self.clear(graph);
            for live in live_in {
                for (first, dwords) in runs(live.mask) {
                    let from = self.file.run(live.reg, first as u8, dwords as u8);
                    arrivals.push(Arrival { reg: live.reg, first, dwords, from, origin: Origin::NONE });
                }
            }
        } else {
            let (live_out, file) = (liveness.live_out(pred, graph), &mut self.file);
            unshared(live_out, live_in, |_, live| {
                Dword::all(live.reg, live.mask).for_each(|dword| file.used.remove(file.places[dword]));
            });
            unshared(live_in, live_out, |_, live| {
                Dword::all(live.reg, live.mask).for_each(|dword| file.used.insert(file.places[dword]));
            });
        }
        let until = loop_end.map_or(0, |last| self.plan.block_starts[last.index() + 1]);
        self.settle(&arrivals, until)?;

        let results = arrivals[..phi_count]
            .iter()
            .flat_map(|it| (it.first..it.first + it.dwords).map(|index| Dword::new(it.reg, index)));
        if preds.len() > 1 {
            let boundaries = &mut self.result.boundaries;
            let start = boundaries.results.len();
            results.for_each(|dword| boundaries.results.push((dword, self.file.places[dword])));
            let phis = start..boundaries.results.len();
            let live_in = boundaries.take(&self.file, graph, phis.clone());
            boundaries.current[graph as usize] = phis.is_empty().then_some(live_in);
            boundaries.blocks[block.index()][graph as usize] = Boundary { live_in, phis, ..Boundary::default() };
        } else if moves_here {
            results.zip(sources).for_each(|(dword, from)| self.copier.add(self.file.places[dword], from));
            self.flush_copies(RegSet::EMPTY);
        }
        Ok(())
    }

    /// Places values at the start of a block: at home, else where they were, else anywhere. If the block heads a loop
    /// that lasts up to the point `until`, registers that the plan claims in it are given up where others are free.
    fn settle(&mut self, arrivals: &[Arrival], until: u32) -> Result<(), Error> {
        if arrivals.is_empty() {
            return Ok(());
        }
        let claimed = self.plan.timelines.each_ref().map(|timeline| timeline.claimed(self.point, until));
        let mut waiting: Vec<&Arrival> = arrivals.iter().collect();
        for round in 0..5 {
            let mut kept = 0;
            for index in 0..waiting.len() {
                let &Arrival { reg, first, dwords, from, origin } = waiting[index];
                let bank = self.function.vregs[reg].bank;
                let open = self.habitable(bank) - self.file.used[bank];
                let stay = |open: RegSet<W>| {
                    let place = u32::from(from?.index());
                    (open.contains_run(place, dwords) && place % self.result_alignment(reg, first, dwords) == 0)
                        .then_some(place)
                };
                let place = match round {
                    0 => self.home_in(reg, first, dwords, open),
                    1 => stay(open - claimed[bank as usize]),
                    2 if until > 0 && self.plan.end(reg) >= until => {
                        self.room_in(reg, first, dwords, open - claimed[bank as usize])
                    }
                    3 => stay(open),
                    _ => None,
                };
                if place.is_some() || round == 4 {
                    self.put_anywhere(reg, first, dwords, place, origin)?;
                    let place = self.file.places[Dword::new(reg, first)].index();
                    u32::from(place).checked_sub(first).inspect(|&base| self.plan.adopt(reg, base));
                } else {
                    waiting[kept] = waiting[index];
                    kept += 1;
                }
            }
            waiting.truncate(kept);
        }
        Ok(())
    }

    /// The sources of the live dwords of a block's phis, along the edge from predecessor `index`.
    fn phi_contents(&self, block: Block, graph: Graph, index: usize) -> Vec<Content> {
        let mut contents = Vec::new();
        for (phi, result) in graph.phis(self.function, block) {
            let live = part(result).map_or(0, |(_, mask)| mask & !self.liveness.dead[phi.def_range().start]);
            contents.extend(bits(live).map(|dword| Content::of(self.function.uses(phi)[index], dword)));
        }
        contents
    }

    /// Where those are, as the file is now.
    fn phi_sources(&self, block: Block, graph: Graph, index: usize) -> Vec<Source> {
        self.phi_contents(block, graph, index).into_iter().map(|content| self.file.source(content)).collect()
    }

    pub(super) fn leave(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        for graph in Graph::BOTH.into_iter().filter(|graph| graph.has(data)) {
            self.prepare_latch(block, graph);
            let boundaries = &mut self.result.boundaries;
            let unchanged = boundaries.current[graph as usize].filter(|_| data.insts.is_empty());
            let snapshot = unchanged.unwrap_or_else(|| boundaries.take(&self.file, graph, 0..0));
            boundaries.blocks[block.index()][graph as usize].live_out = snapshot;
            boundaries.current[graph as usize] = Some(snapshot);
        }
    }

    /// If a block branches to an empty latch, moves values to the free registers in which the header wants them. With
    /// no copy left for the latch, the branch can go straight to the header.
    fn prepare_latch(&mut self, block: Block, graph: Graph) {
        let function = self.function;
        let succs = graph.succs(&function.blocks[block]);
        for &latch in succs.iter().filter(|&&succ| succs.len() > 1 && function.blocks[succ].insts.is_empty()) {
            let [header] = graph.succs(&function.blocks[latch])[..] else { continue };
            if header > block {
                continue;
            }
            let (through, results) = self.result.boundaries.claims(function, header, graph);
            let sources = self.phi_contents(header, graph, 1).into_iter().zip(results);
            let sources = sources.map(|(content, &(_, to))| (content, to));
            let mut wanted: Vec<_> =
                through.iter().map(|&(dword, to)| (Content::Virtual(dword), to)).chain(sources).collect();
            // A value that is already in one of its places stays there.
            let mut settled = Banks::<W>::default();
            for &(content, to) in &wanted {
                if self.file.source(content) == Source::Reg(to) {
                    settled.insert(to);
                }
            }
            wanted.retain(|&(_, to)| !self.file.used.contains(to));
            for (content, to) in wanted {
                if let Content::Virtual(dword) = content
                    && let from = self.file.places[dword]
                    && !settled.contains(from)
                {
                    self.copier.add(to, Source::Reg(from));
                    self.file.used.remove(from);
                    self.file.put(dword, to);
                    settled.insert(to);
                    self.result.boundaries.current[graph as usize] = None;
                }
            }
            self.flush_copies(RegSet::EMPTY);
        }
    }

    /// Ends each block with the copies that its successor needs, and then with its branches.
    pub(super) fn connect_blocks(&mut self) {
        let function = self.function;
        for (block, data) in function.blocks.iter() {
            self.code.insts = std::mem::take(&mut self.result.blocks[block].insts);
            self.code.origin = data.insts.last().map_or(Origin::NONE, |inst| inst.origin);
            for graph in Graph::BOTH {
                if let [succ] = graph.succs(data)[..]
                    && graph.preds(&function.blocks[succ]).len() > 1
                {
                    self.copy_along(block, succ, graph);
                }
            }
            self.branch(block, data.exit);
            self.result.blocks[block].insts = std::mem::take(&mut self.code.insts);
        }
    }

    fn copy_along(&mut self, block: Block, succ: Block, graph: Graph) {
        let from = self.result.boundaries.blocks[block.index()][graph as usize].live_out;
        let to = self.result.boundaries.blocks[succ.index()][graph as usize].clone();
        if from == to.live_in && to.phis.is_empty() {
            return;
        }
        self.load(graph, from);
        let sources = self.phi_sources(succ, graph, self.liveness.pred_indices[block.index()][graph as usize] as usize);
        self.result.boundaries.differences(graph, from, to.live_in, |reg, holder| {
            holder.inspect(|&dword| self.copier.add(reg, Source::Reg(self.file.places[dword])));
        });
        self.result.boundaries.results[to.phis]
            .iter()
            .zip(sources)
            .for_each(|(&(_, to), from)| self.copier.add(to, from));
        self.flush_copies(RegSet::EMPTY);
    }

    fn branch(&mut self, block: Block, exit: Exit) {
        let next = Block(block.0 + 1);
        let mut to = |op, target| self.code.op(op, &[], &[]).note = Note::Target(target);
        let otherwise = match exit {
            Exit::Leave => next,
            Exit::Jump(target) => target,
            Exit::Branch(test, taken, other) => {
                let (holds, fails) = match test {
                    Test::Scc => (Op::S_CBRANCH_SCC1, Op::S_CBRANCH_SCC0),
                    Test::AnyLane => (Op::S_CBRANCH_EXECNZ, Op::S_CBRANCH_EXECZ),
                };
                let (op, target, otherwise) = if taken == next { (fails, other, taken) } else { (holds, taken, other) };
                to(op, target);
                otherwise
            }
        };
        if otherwise != next {
            to(Op::S_BRANCH, otherwise);
        }
    }
}
