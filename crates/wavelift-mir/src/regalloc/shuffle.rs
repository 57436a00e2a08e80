//! Makes room for one instruction with a parallel copy before it.
//!
//! The operands are placed first, each where it costs the fewest copies. The dwords that outlive the instruction and
//! are in their way then move, one by one if need be, so any free registers will do. If that leaves no room, the
//! operands are packed from the bottom of the file, largest first, which succeeds whenever the instruction's
//! [demand](super::rules::Rules::demand) fits.

use std::cmp::Reverse;

use smallvec::SmallVec;
use wavelift_isa::{Bank, Reg};

use super::assign::Assigner;
use super::copies::Source;
use super::file::{Content, Dword};
use super::rules::{Rules, alignment, width};
use crate::Error;
use crate::regset::{BANKS, RegSet, reg_in};
use crate::virt::{Inst, Opcode, Operand, VReg};

/// Consecutive registers that an instruction reads, writes or both.
struct Request<const W: usize> {
    bank: Bank,
    dwords: u32,
    align: u32,
    fixed: Option<u32>,
    forbidden: RegSet<W>,
    /// What they must hold beforehand. Empty if they are only written.
    contents: SmallVec<[Content; 4]>,
    /// The result that they receive.
    result: Option<(VReg, u32)>,
    /// No other source may be in them.
    early: bool,
    /// The operands that they stand for.
    positions: SmallVec<[usize; 2]>,
    place: u32,
}

/// One bank's registers, as the requests placed so far have taken them.
struct Layout<const W: usize> {
    /// The registers of the dwords that outlive the instruction.
    survivors: RegSet<W>,
    /// Those that are filled beforehand.
    filled: RegSet<W>,
    /// What they are filled with, as far as the highest. `None` if no other request may share one.
    contents: Vec<Option<Content>>,
    results: RegSet<W>,
    clobbers: RegSet<W>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    FewestCopies,
    Pack,
}

impl<const W: usize> Assigner<'_, W> {
    /// Places all operands of an instruction and copies its sources there. Its dying sources are already free.
    #[inline(never)]
    pub(super) fn shuffle(&mut self, inst: &Inst, rules: &Rules) -> Result<(), Error> {
        let mut requests = self.requests(inst, rules);
        requests.sort_by_key(|request| (request.bank, request.fixed.is_none(), Reverse(request.dwords)));
        let all_clobbers = rules.clobbers();
        let mut moves = Vec::new();
        let mut filled = RegSet::EMPTY;
        for bank in BANKS {
            let range = requests.partition_point(|it| it.bank < bank)..requests.partition_point(|it| it.bank <= bank);
            let (requests, clobbers) = (&mut requests[range], all_clobbers.in_bank(bank));
            if requests.is_empty() && (clobbers & self.file.used[bank]).is_empty() {
                continue;
            }
            let mut strategy = Strategy::FewestCopies;
            let known = moves.len();
            loop {
                moves.truncate(known);
                let layout = self.place_all(inst, requests, bank, clobbers, strategy)?;
                if let Some(layout) = layout.filter(|layout| self.evict(requests, bank, layout, &mut moves)) {
                    filled |= layout.filled;
                    break;
                }
                strategy = match strategy {
                    Strategy::FewestCopies => Strategy::Pack,
                    Strategy::Pack if self.grow(bank) => Strategy::FewestCopies,
                    Strategy::Pack => return Err(self.no_room(inst, requests, bank)),
                };
            }
        }

        for request in &requests {
            let base = reg_in(request.bank, request.place);
            request.positions.iter().for_each(|&position| self.result.places[position] = base);
            for (&content, index) in request.contents.iter().zip(0..) {
                self.fill(base.plus(index), content, inst)?;
            }
        }
        for &(dword, to) in &moves {
            self.result.evictions +=
                self.frequency * u64::from(to.bank() == Bank::Vector && rules.constraints.is_none());
            self.copier.add(to, Source::Reg(self.file.places[dword]));
            self.file.used.remove(self.file.places[dword]);
        }
        moves.iter().for_each(|&(dword, to)| self.file.put(dword, to));
        self.flush_copies(filled);
        Ok(())
    }

    fn no_room(&self, inst: &Inst, requests: &[Request<W>], bank: Bank) -> Error {
        let need = self.file.used[bank].len() + requests.iter().map(|request| request.dwords).sum::<u32>();
        self.limits.exceeded(inst.origin, bank, need.saturating_sub(self.usable[bank].len()).max(1))
    }

    fn requests(&self, inst: &Inst, rules: &Rules) -> Vec<Request<W>> {
        let function = self.function;
        let uses = function.uses(inst);
        let contents_of = |source, dwords| (0..dwords).map(|index| Content::of(source, index)).collect();
        let mut requests: Vec<Request<W>> = Vec::new();
        for (index, position) in inst.def_range().enumerate() {
            let Operand::Virtual { reg, first, dwords } = function.operands[position] else { continue };
            let (first, dwords) = (u32::from(first), u32::from(dwords));
            let fixed = rules.fixed_def(index);
            let bank = fixed.map_or(function.vregs[reg].bank, Reg::bank);
            let mut request = Request {
                bank,
                dwords,
                align: self.result_alignment(reg, first, dwords),
                fixed: fixed.map(|reg| reg.index().into()),
                forbidden: rules.forbidden_def(index, bank),
                contents: SmallVec::new(),
                result: Some((reg, first)),
                early: rules.is_early(index),
                positions: SmallVec::from_slice(&[position]),
                place: 0,
            };
            if inst.opcode == Opcode::Collect {
                let dead = self.liveness.dead[position] >> first;
                let live = |(content, index)| if dead >> index & 1 == 0 { content } else { Content::Undefined };
                request.contents = Content::joined(uses).zip(0..dwords).map(live).collect();
            } else if let Some(source) = rules.tied_use(index) {
                let given = if uses[source].vreg().is_some() { width(uses[source]).min(dwords) } else { dwords };
                request.contents = contents_of(uses[source], given);
                request.positions.push(inst.use_range().start + source);
            }
            requests.push(request);
        }
        if inst.opcode == Opcode::Collect {
            return requests;
        }
        for (index, (position, &source)) in inst.use_range().zip(uses).enumerate() {
            let (Some(bank), None) = (rules.use_bank(function, index, source), rules.tied_def(index)) else { continue };
            let fixed = rules.fixed_use(index).map(|reg| u32::from(reg.index()));
            let is_mask = rules.constraints.is_none() && fixed.is_some();
            let dwords = if is_mask { self.isa.subtarget().wave.mask_dwords().into() } else { width(source) };
            let (contents, forbidden) = (contents_of(source, dwords), rules.forbidden_use(index, bank));
            // Reading one SGPR twice counts once on the constant bus, so equal sources must stay in one place.
            let equal = |it: &&mut Request<W>| it.result.is_none() && it.bank == bank && it.contents == contents;
            match requests.iter_mut().filter(equal).find(|it| rules.constraints.is_none() || it.fixed == fixed) {
                Some(request) => {
                    request.fixed = request.fixed.or(fixed);
                    request.forbidden |= forbidden;
                    request.positions.push(position);
                }
                None if dwords == 0 => {}
                None => requests.push(Request {
                    bank,
                    dwords,
                    align: alignment(self.isa.subtarget(), bank, dwords),
                    fixed,
                    forbidden,
                    contents,
                    result: None,
                    early: false,
                    positions: SmallVec::from_slice(&[position]),
                    place: 0,
                }),
            }
        }
        requests
    }

    fn place_all(
        &self,
        inst: &Inst,
        requests: &mut [Request<W>],
        bank: Bank,
        clobbers: RegSet<W>,
        strategy: Strategy,
    ) -> Result<Option<Layout<W>>, Error> {
        let survivors = self.file.used[bank];
        let mut layout =
            Layout { survivors, filled: RegSet::EMPTY, contents: Vec::new(), results: RegSet::EMPTY, clobbers };
        let mut rest = SmallVec::<[&mut Request<W>; 8]>::new();
        for request in requests {
            if let Some(place) = request.fixed {
                if place + request.dwords > RegSet::<W>::CAPACITY || !layout.admits(request, place) {
                    let name = reg_in(bank, place).display(request.dwords as u8);
                    return Err(Error {
                        origin: inst.origin,
                        message: format!("the constraints put two values in {name}"),
                    });
                }
                layout.take(request, place);
                continue;
            }
            match self.current_place(request).filter(|_| strategy == Strategy::FewestCopies && request.result.is_none())
            {
                Some(place) if self.allowed(request).contains(place) && layout.admits(request, place) => {
                    layout.take(request, place);
                }
                _ => rest.push(request),
            }
        }
        for request in rest {
            let mut places = self.allowed(request) & self.usable[bank].starts(request.dwords);
            let place = match strategy {
                Strategy::Pack => {
                    // Registers that are lost anyway leave the others to the values that survive.
                    places = places.prefer((layout.clobbers - layout.filled - layout.results).starts(request.dwords));
                    places.iter().find(|&place| layout.admits(request, place))
                }
                Strategy::FewestCopies => self.cheapest(request, &layout, places),
            };
            let Some(place) = place else { return Ok(None) };
            layout.take(request, place);
        }
        Ok(Some(layout))
    }

    /// The places that suit a request that is not fixed, whatever is there.
    fn allowed(&self, request: &Request<W>) -> RegSet<W> {
        (self.habitable(request.bank) - request.forbidden).starts(request.dwords) & RegSet::aligned(request.align, 0)
    }

    /// Where a request's contents are, if they are side by side in its bank.
    fn current_place(&self, request: &Request<W>) -> Option<u32> {
        let mut sources = request.contents.iter().map(|&content| self.file.source(content));
        let Source::Reg(base) = sources.next()? else { return None };
        let together = sources.zip(1..).all(|(source, index)| source == Source::Reg(base.plus(index)));
        (together && base.bank() == request.bank).then_some(base.index().into())
    }

    fn cheapest(&self, request: &Request<W>, layout: &Layout<W>, places: RegSet<W>) -> Option<u32> {
        let bank = request.bank;
        let value = request.result.or_else(|| match request.contents.first()? {
            Content::Virtual(dword) if self.function.vregs[dword.reg()].bank == bank => {
                Some((dword.reg(), dword.index()))
            }
            _ => None,
        });
        let home = value.and_then(|(reg, first)| Some(self.plan.home(reg)? + first));
        let end = request.result.map_or(0, |(reg, _)| self.plan.end(reg));
        let claimed = self.plan.timelines[bank as usize].claimed(self.point + 1, end);
        let wanted: SmallVec<[Source; 8]> = request.contents.iter().map(|&content| self.file.source(content)).collect();
        // In quarters of a copy, if it is below `limit`. What is moved away or put in the wrong place is likely to be
        // moved again.
        let cost = |place: u32, limit: u32| {
            let astray = home != Some(place) && request.result.is_some();
            let mut cost = u32::from(!self.plan.cheap[bank].contains(place))
                + 4 * request.dwords * u32::from(astray && home.is_some());
            for index in 0..request.dwords {
                if cost >= limit {
                    return None;
                }
                let reg = reg_in(bank, place + index);
                let wanted = wanted.get(index as usize).copied().unwrap_or(Source::Undefined);
                let in_place = wanted == Source::Reg(reg);
                cost += 4 * u32::from(!in_place && wanted != Source::Undefined)
                    + 2 * u32::from(astray && claimed.contains(place + index));
                if layout.survivors.contains(place + index) && (request.result.is_some() || !in_place) {
                    let holder = self.file.holder(reg);
                    let settled = self.plan.home(holder.reg()).map(|it| it + holder.index()) == Some(place + index);
                    let splits = self.function.vregs[holder.reg()].dwords > 1;
                    cost += 5 + 4 * u32::from(settled) + 4 * u32::from(splits);
                }
            }
            (cost < limit).then_some(cost)
        };
        // All free places cost about the same, so one of each kind stands for the rest.
        let free = places & (!(layout.survivors | layout.filled | layout.results)).starts(request.dwords);
        let mut candidates = places;
        if let Some(place) = free.prefer((!claimed).starts(request.dwords)).prefer(self.plan.cheap[bank]).first() {
            candidates = RegSet::run(place, 1);
            let near = wanted.iter().zip(0..).filter_map(|(&source, index)| match source {
                Source::Reg(reg) if reg.bank() == bank => u32::from(reg.index()).checked_sub(index),
                _ => None,
            });
            near.filter(|&place| places.contains(place)).for_each(|place| candidates.insert(place));
        }
        // The home is often the best, and then few others need more than a glance. Of equals, the lowest wins.
        let (mut best, mut limit) = (None, u32::MAX);
        if let Some(home) = home.filter(|&place| self.allowed(request).contains(place) && layout.admits(request, place))
        {
            candidates.insert(home);
            limit = cost(home, limit).map_or(limit, |cost| cost + 1);
        }
        for place in candidates.iter() {
            if let Some(cost) = cost(place, limit).filter(|_| layout.admits(request, place)) {
                (best, limit) = (Some(place), cost);
            }
        }
        best
    }

    /// Finds new registers for the survivors that are in the way. Returns whether there are enough.
    fn evict(&self, requests: &[Request<W>], bank: Bank, layout: &Layout<W>, moves: &mut Vec<(Dword, Reg)>) -> bool {
        let destroyed = layout.results | layout.clobbers;
        let holder = |index| self.file.holder(reg_in(bank, index));
        let mut displaced = layout.survivors & destroyed;
        for index in (layout.survivors & layout.filled).iter() {
            if layout.contents[index as usize] != Some(Content::Virtual(holder(index))) {
                displaced.insert(index);
            }
        }
        // A source that was gathered stays there, and leaves its old registers to others.
        let (mut staying, mut waiting) = (layout.survivors - displaced, displaced);
        let lasting = (layout.filled - destroyed) & self.habitable(bank);
        for request in requests.iter().filter(|request| request.result.is_none()) {
            for (&content, index) in request.contents.iter().zip(request.place..) {
                let Content::Virtual(dword) = content else { continue };
                let (from, old) = (self.file.places[dword], u32::from(self.file.places[dword].index()));
                if from.bank() == bank
                    && lasting.contains(index)
                    && holder(old) == dword
                    && (waiting.contains(old)
                        || request.fixed.is_none() && staying.contains(old) && !layout.filled.contains(old))
                {
                    moves.push((dword, reg_in(bank, index)));
                    staying.remove(old);
                    waiting.remove(old);
                }
            }
        }
        let mut open = !(staying | destroyed | layout.filled);
        while let Some(start) = waiting.first() {
            let dword = holder(start);
            let (reg, first) = (dword.reg(), dword.index());
            let follows = |&count: &u32| {
                waiting.contains(start + count) && holder(start + count) == Dword::new(reg, first + count)
            };
            let whole = 1 + (1..32 - first).take_while(follows).count() as u32;
            let room = |dwords| {
                Some((
                    self.home_in(reg, first, dwords, open).or_else(|| self.room_in(reg, first, dwords, open))?,
                    dwords,
                ))
            };
            let Some((place, dwords)) = room(whole).or_else(|| room(1)) else { return false };
            moves.extend((0..dwords).map(|index| (Dword::new(reg, first + index), reg_in(bank, place + index))));
            open -= RegSet::run(place, dwords);
            waiting -= RegSet::run(start, dwords);
        }
        true
    }
}

impl<const W: usize> Layout<W> {
    /// Whether a request can be at `place` beside those that are placed.
    fn admits(&self, request: &Request<W>, place: u32) -> bool {
        let regs = RegSet::run(place, request.dwords);
        let agrees = |index: u32| match request.contents.get((index - place) as usize) {
            _ if request.early => false,
            Some(&content) => self.contents[index as usize] == Some(content),
            None => true,
        };
        (request.result.is_none() || (regs & self.results).is_empty()) && (regs & self.filled).iter().all(agrees)
    }

    fn take(&mut self, request: &mut Request<W>, place: u32) {
        request.place = place;
        if request.result.is_some() {
            self.results |= RegSet::run(place, request.dwords);
        }
        let filled = if request.early { request.dwords } else { request.contents.len() as u32 };
        self.filled |= RegSet::run(place, filled);
        self.contents.resize(self.filled.end() as usize, None);
        for index in 0..filled {
            let content = request.contents.get(index as usize).copied();
            self.contents[(place + index) as usize] = content.filter(|_| !request.early);
        }
    }
}
