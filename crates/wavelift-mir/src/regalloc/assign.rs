//! Assigns registers, one instruction after another in block order.
//!
//! Needs a function whose demand fits its limits. Each result goes to its home in the plan, or else to a free register
//! that the plan leaves alone for as long as possible. An instruction whose operands are not where they must be, or
//! whose results find no room, is left to [`super::shuffle`], which cannot fail unless its constraints are impossible.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavelift_isa::{Bank, Class, Isa, Op, Reg};

use super::boundaries::Boundaries;
use super::copies::Copier;
use super::file::{Content, Dword, File};
use super::limits::Limits;
use super::liveness::Liveness;
use super::plan::{Order, Plan};
use super::rules::{Counts, Rules, alignment, part};
use crate::code::Code;
use crate::regset::{BANKS, Banks, NARROW, RegSet, Regs, WIDE, reg_in};
use crate::virt::{Exit, Function, Inst, Opcode, Operand, VReg};
use crate::{Block, Error, phys};

/// For about this many points after a memory instruction, its registers are reused only if no others are free.
const MEMORY_SHADOW: u32 = 16;

/// An assignment is good enough with one eviction in so many instructions.
const TOLERATED_EVICTIONS: u64 = 128;

/// What assignment made of a function.
pub(super) struct Assignment {
    pub(super) blocks: PrimaryMap<Block, phys::BlockData>,
    /// The first register of each operand that is in consecutive registers at its instruction.
    pub(super) places: Vec<Reg>,
    /// For the checker: the range of each instruction's own code in its block, without the copies around it.
    pub(super) anchors: Option<Vec<std::ops::Range<u32>>>,
    /// The registers that constraints name, which need not appear in any instruction.
    pub(super) named: Regs,
    pub(super) uses_emergency_slot: bool,
    /// About how often a VGPR is moved out of the way of an instruction that has no constraints.
    pub(super) evictions: u64,
    pub(super) boundaries: Boundaries,
}

/// Its sets of registers have `W` words.
pub(super) struct Assigner<'a, const W: usize> {
    pub(super) function: &'a Function,
    pub(super) isa: Isa,
    pub(super) liveness: &'a Liveness,
    pub(super) limits: &'a Limits,
    pub(super) plan: Plan<W>,
    pub(super) file: File<W>,
    pub(super) copier: Copier,
    pub(super) code: Code,
    pub(super) result: Assignment,
    /// How far each bank is used for now, and the registers that this leaves.
    goal: Counts,
    pub(super) usable: Banks<W>,
    /// The point at which the current instruction reads.
    pub(super) point: u32,
    pub(super) frequency: u64,
    /// The registers of the latest memory instructions and of those before, and when the former become the latter.
    recent: [Banks<W>; 2],
    recent_until: u32,
}

/// Assigns all registers. If the file is so full that many values had to be moved out of the way, it tries another plan
/// and then more registers, and keeps what seems fastest.
pub(super) fn assign(
    function: &Function,
    liveness: &Liveness,
    limits: &Limits,
    trace: bool,
) -> Result<Assignment, Error> {
    let waves = limits.waves(function, liveness);
    let is_narrow = function.context.subtarget.addressable_vgprs() <= RegSet::<NARROW>::CAPACITY;
    let attempt = if is_narrow { attempt::<NARROW> } else { attempt::<WIDE> };
    let attempt =
        |waves, order| attempt(function, liveness, limits, limits.goal(function, liveness, waves), order, trace);
    let mut best = attempt(waves, Order::Widest)?;
    if best.evictions * TOLERATED_EVICTIONS > best.cost() {
        let other = attempt(waves, Order::Longest)?;
        best = std::cmp::min_by_key(best, other, Assignment::cost);
        // A wave less is taken to cost half its share. Each eviction is likely to be undone by another copy.
        let worth_a_wave = best.cost() / (2 * u64::from(waves));
        if 2 * best.evictions > worth_a_wave
            && limits.goal(function, liveness, waves - 1) != limits.goal(function, liveness, waves)
        {
            let other = attempt(waves - 1, Order::Widest)?;
            if other.cost() + worth_a_wave < best.cost() {
                best = other;
            }
        }
    }
    Ok(best)
}

/// About how often a block runs.
pub(crate) fn frequency(loop_depth: u16) -> u64 {
    1 << (3 * loop_depth.min(8))
}

impl Assignment {
    /// About how many instructions run.
    fn cost(&self) -> u64 {
        self.blocks.values().map(|block| block.insts.len() as u64 * frequency(block.loop_depth)).sum()
    }
}

fn attempt<const W: usize>(
    function: &Function,
    liveness: &Liveness,
    limits: &Limits,
    goal: Counts,
    order: Order,
    trace: bool,
) -> Result<Assignment, Error> {
    let isa = Isa::new(function.context.subtarget);
    let frame = &function.context.frame;
    let mut assigner = Assigner::<W> {
        function,
        isa,
        liveness,
        limits,
        plan: Plan::new(function, liveness, limits, goal, order),
        file: File::new(function),
        copier: Copier::new(limits.spare, frame.emergency_slot.unwrap_or(frame.slots.next_key())),
        code: Code { spare_vgpr: limits.spare_vgpr, ..Code::new(isa) },
        result: Assignment {
            blocks: PrimaryMap::with_capacity(function.blocks.len()),
            places: vec![Reg(0); function.operands.len()],
            anchors: trace.then(Vec::new),
            named: Regs::default(),
            uses_emergency_slot: false,
            evictions: 0,
            boundaries: Boundaries::new(function),
        },
        goal,
        usable: Banks(BANKS.map(|bank| limits.usable(bank, goal[bank as usize]))),
        point: 0,
        frequency: 1,
        recent: Default::default(),
        recent_until: 0,
    };
    for block in function.blocks.keys() {
        assigner.block(block)?;
    }
    assigner.connect_blocks();
    assigner.result.uses_emergency_slot = assigner.copier.uses_emergency;
    Ok(assigner.result)
}

impl<const W: usize> Assigner<'_, W> {
    fn block(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.function.blocks[block];
        self.point = self.plan.block_starts[block.index()];
        self.frequency = frequency(data.loop_depth);
        if !data.insts.is_empty() {
            // With room for copies, and for the waits and hints of later passes. A guard of EXEC only gets a branch.
            let guard_branch = usize::from(matches!(data.exit, Exit::Branch(..)));
            let room = if data.lanes { data.insts.len() / 4 + 4 } else { guard_branch };
            self.code.insts.reserve_exact(data.insts.len() + room);
        }
        self.enter(block)?;
        for inst in &data.insts {
            self.code.origin = inst.origin;
            match inst.opcode {
                Opcode::Phi => self.anchor(self.code.insts.len()),
                Opcode::Machine(op) if self.try_usual(inst, op) => {}
                _ => self.instruction(inst)?,
            }
            self.point += 2;
        }
        self.leave(block);
        self.result.blocks.push(phys::BlockData {
            insts: std::mem::take(&mut self.code.insts),
            succs: data.exit.successors().collect(),
            loop_depth: data.loop_depth,
        });
        Ok(())
    }

    #[inline]
    fn anchor(&mut self, start: usize) {
        if let Some(anchors) = &mut self.result.anchors {
            anchors.push(start as u32..self.code.insts.len() as u32);
        }
    }

    /// Does just what [`Self::instruction`] would, if `inst` has at most one result, no ties or restrictions, and finds
    /// room. Otherwise it at most frees the dying sources, which is safe to do twice, and returns false.
    #[inline]
    fn try_usual(&mut self, inst: &Inst, op: Op) -> bool {
        let (function, subtarget) = (self.function, self.isa.subtarget());
        let rules = self.liveness.rules(function, inst);
        if inst.defs > 1 || !rules.is_plain() {
            return false;
        }
        let (is_early, range) = (rules.is_early(0), inst.use_range());
        let (sources, dead) = (&function.operands[range.clone()], &self.liveness.dead[range.clone()]);
        for ((&source, &dead), noted) in sources.iter().zip(dead).zip(&mut self.result.places[range]) {
            let Operand::Virtual { reg, first, dwords } = source else { continue };
            if dwords == 1 {
                *noted = self.file.places[Dword::new(reg, first.into())];
                if dead != 0 && !is_early {
                    self.file.used.remove(*noted);
                }
            } else {
                let is_aligned =
                    |place: &Reg| u32::from(place.0) & (alignment(subtarget, place.bank(), dwords.into()) - 1) == 0;
                let Some(place) = self.file.run(reg, first, dwords).filter(is_aligned) else { return false };
                *noted = place;
                self.file.release(source, if is_early { 0 } else { dead });
            }
        }
        if let &[result @ Operand::Virtual { reg, .. }] = function.defs(inst) {
            let (bank, position) = (function.vregs[reg].bank, inst.def_range().start);
            let Some(index) = self.pick(result, !self.file.used[bank]) else { return false };
            if is_early {
                sources.iter().zip(dead).for_each(|(&source, &dead)| self.file.release(source, dead));
            }
            self.result.places[position] = reg_in(bank, index);
            self.settle_result(result, reg_in(bank, index), self.liveness.dead[position]);
        }
        let start = self.code.insts.len();
        self.machine(inst, op);
        self.anchor(start);
        if !matches!(self.isa.info(op).class, Class::Valu | Class::Salu) {
            self.cast_shadow(inst);
        }
        true
    }

    /// Puts a result in the file, but for its `dead` dwords.
    #[inline(always)]
    fn settle_result(&mut self, result: Operand, place: Reg, dead: u32) {
        if let Operand::Virtual { reg, first, .. } = result {
            self.file.define(result, place);
            self.file.release(result, dead);
            if let (true, Some(base)) = (self.usable.contains(place), place.index().checked_sub(first.into())) {
                self.plan.adopt(reg, base.into());
            }
        }
    }

    #[inline(never)]
    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        let (function, dead) = (self.function, &self.liveness.dead);
        let rules = self.liveness.rules(function, inst);
        let before = self.file.used;
        for position in inst.use_range().filter(|&position| dead[position] != 0) {
            self.file.release(function.operands[position], dead[position]);
        }
        let placed = match inst.opcode {
            Opcode::Collect => self.collect(inst)?,
            // It takes each dword from wherever that is.
            Opcode::Spill => true,
            _ => rules.constraints.is_none() && self.place_results(inst, &rules, &before),
        };
        if !placed {
            self.shuffle(inst, &rules)?;
        }
        let start = self.code.insts.len();
        self.emit(inst)?;
        self.anchor(start);
        for position in inst.def_range() {
            self.settle_result(function.operands[position], self.result.places[position], dead[position]);
        }
        match inst.opcode {
            Opcode::Machine(op) if !matches!(self.isa.info(op).class, Class::Valu | Class::Salu) => {
                self.cast_shadow(inst)
            }
            _ if rules.constraints.is_some() => self.leave_fixed_registers(inst, &rules)?,
            _ => {}
        }
        Ok(())
    }

    /// Places the operands of an instruction if that takes no copy. Its dying sources are free now, but not `before`.
    #[inline]
    fn place_results(&mut self, inst: &Inst, rules: &Rules, before: &Banks<W>) -> bool {
        let (function, subtarget) = (self.function, self.isa.subtarget());
        let uses = function.uses(inst);
        let restricts = rules.restricts();
        for (index, (position, &source)) in inst.use_range().zip(uses).enumerate() {
            let fixed = if restricts { rules.fixed_use(index) } else { None };
            let Operand::Virtual { reg, first, dwords } = source else {
                if fixed.is_some() {
                    return false;
                }
                continue;
            };
            let Some(place) = self.file.run(reg, first, dwords) else { return false };
            if u32::from(place.0) & (alignment(subtarget, place.bank(), dwords.into()) - 1) != 0
                || fixed.is_some_and(|fixed| fixed != place)
                || restricts && rules.forbidden_use::<W>(index, place.bank()).contains(place.index().into())
            {
                return false;
            }
            self.result.places[position] = place;
        }
        let mut taken = Banks::<W>::default();
        for (index, position) in inst.def_range().enumerate() {
            let result @ Operand::Virtual { reg, dwords, .. } = function.operands[position] else { continue };
            let bank = function.vregs[reg].bank;
            let place = if let Some(source) = rules.tied_use(index) {
                let at = inst.use_range().start + source;
                let dies = part(uses[source]).is_some_and(|(_, mask)| self.liveness.dead[at] == mask);
                let shared = uses.iter().filter(|other| other.vreg() == uses[source].vreg()).count() > 1;
                let place = self.result.places[at];
                let fits = dies && place.bank() == bank && !taken.contains(place) && !restricts;
                (fits && !(shared && rules.is_early(index))).then_some(u32::from(place.index()))
            } else {
                let open = !(if rules.is_early(index) { before[bank] } else { self.file.used[bank] } | taken[bank]);
                match restricts.then(|| rules.fixed_def(index)) {
                    Some(Some(fixed)) => Some(fixed.index().into()).filter(|&at| open.contains_run(at, dwords.into())),
                    Some(None) => self.pick(result, open - rules.forbidden_def(index, bank)),
                    None => self.pick(result, open),
                }
            };
            let Some(place) = place else { return false };
            if inst.defs > 1 {
                taken[bank] |= RegSet::run(place, dwords.into());
            }
            self.result.places[position] = reg_in(bank, place);
        }
        true
    }

    /// Carries out a collect, if its result finds room without moving anything else.
    fn collect(&mut self, inst: &Inst) -> Result<bool, Error> {
        let function = self.function;
        let (result, position) = (function.defs(inst)[0], inst.def_range().start);
        let (place, dead) = match result {
            Operand::Virtual { reg, first, .. } => {
                let bank = function.vregs[reg].bank;
                let Some(place) = self.pick(result, !self.file.used[bank]) else { return Ok(false) };
                (reg_in(bank, place), self.liveness.dead[position] >> first)
            }
            Operand::Physical(reg, _) => (reg, 0),
            _ => return Ok(true),
        };
        self.result.places[position] = place;
        for (content, index) in
            Content::joined(function.uses(inst)).zip(0..).filter(|(_, index)| dead >> index & 1 == 0)
        {
            self.fill(place.plus(index), content, inst)?;
        }
        self.flush_copies(RegSet::run(place.index().into(), super::rules::width(result)));
        Ok(true)
    }

    /// Adds to the pending parallel copy.
    #[inline]
    pub(super) fn fill(&mut self, dst: Reg, content: Content, inst: &Inst) -> Result<(), Error> {
        let source = self.file.source(content);
        if matches!(source, super::copies::Source::Reg(src) if dst.bank() == Bank::Scalar && src.bank() != Bank::Scalar)
        {
            let message = "a value that differs between lanes cannot be put in an SGPR".to_owned();
            return Err(Error { origin: inst.origin, message });
        }
        self.copier.add(dst, source);
        Ok(())
    }

    /// Writes the pending parallel copy. It keeps the used registers, and those at `keep` in any bank.
    #[inline]
    pub(super) fn flush_copies(&mut self, keep: RegSet<W>) {
        if !self.copier.is_empty() {
            let free = Banks(BANKS.map(|bank| self.usable[bank] - self.file.used[bank] - keep));
            self.copier.emit(&mut self.code, free);
        }
    }

    /// The registers of a bank that a value may stay in.
    #[inline]
    pub(super) fn habitable(&self, bank: Bank) -> RegSet<W> {
        if bank == Bank::Scalar { self.usable[bank] | RegSet::run(Reg::VCC_LO.0.into(), 2) } else { self.usable[bank] }
    }

    /// The alignment that a result is given. A part that starts between aligned places needs none.
    #[inline]
    pub(super) fn result_alignment(&self, reg: VReg, first: u32, dwords: u32) -> u32 {
        let align = alignment(self.isa.subtarget(), self.function.vregs[reg].bank, dwords);
        if first & (align - 1) == 0 { align } else { 1 }
    }

    /// A place among the `open` registers for a result: its home, or any if it has none.
    #[inline(always)]
    fn pick(&self, result: Operand, open: RegSet<W>) -> Option<u32> {
        let Operand::Virtual { reg, first, dwords } = result else { return None };
        match self.plan.home(reg) {
            Some(home) => self.habitable_among(reg, home + u32::from(first), dwords.into(), open),
            None => self.room_in(reg, first.into(), dwords.into(), open),
        }
    }

    /// The home of some dwords of a register, if it is among the `open` registers.
    #[inline]
    pub(super) fn home_in(&self, reg: VReg, first: u32, dwords: u32, open: RegSet<W>) -> Option<u32> {
        self.habitable_among(reg, self.plan.home(reg)? + first, dwords, open)
    }

    #[inline(always)]
    fn habitable_among(&self, reg: VReg, place: u32, dwords: u32, open: RegSet<W>) -> Option<u32> {
        (open & self.habitable(self.function.vregs[reg].bank)).contains_run(place, dwords).then_some(place)
    }

    /// The best place among the `open` registers for some dwords of a register that are not going home.
    pub(super) fn room_in(&self, reg: VReg, first: u32, dwords: u32, open: RegSet<W>) -> Option<u32> {
        // With the size known, most of the work on sets falls away.
        if dwords == 1 { self.find_room(reg, 0, 1, open) } else { self.find_room(reg, first, dwords, open) }
    }

    #[inline(always)]
    fn find_room(&self, reg: VReg, first: u32, dwords: u32, open: RegSet<W>) -> Option<u32> {
        let bank = self.function.vregs[reg].bank;
        let aligned = RegSet::aligned(self.result_alignment(reg, first, dwords), 0);
        let places = (open & self.usable[bank]).starts(dwords) & aligned;
        if places.is_empty() {
            return None;
        }
        // Failing a place that is unclaimed for all of its life, it takes one that is for about as long as any.
        let mut span = self.plan.end(reg).saturating_sub(self.point + 1);
        let places = loop {
            let claimed = self.plan.timelines[bank as usize].claimed(self.point + 1, self.point + 1 + span);
            let unclaimed = places & (!claimed).starts(dwords);
            if !unclaimed.is_empty() {
                break unclaimed;
            }
            span /= 2;
        };
        let settled = !(self.recent[0][bank] | self.recent[1][bank]);
        places.prefer(self.plan.cheap[bank].starts(dwords)).prefer(settled.starts(dwords)).first()
    }

    /// Lets a bank be used a little further, at the price of waves. Returns whether the limit allows it.
    pub(super) fn grow(&mut self, bank: Bank) -> bool {
        let (goal, end) = (&mut self.goal[bank as usize], self.limits.end[bank as usize]);
        let grows = *goal < end;
        *goal = (*goal + 4).min(end);
        self.usable[bank] = self.limits.usable(bank, *goal);
        grows
    }

    /// Notes the registers of a memory instruction. Writing one soon would wait for a part of its result that nothing
    /// reads, or end a clause that may be replayed.
    fn cast_shadow(&mut self, inst: &Inst) {
        if self.point >= self.recent_until {
            self.recent = [Banks::default(), self.recent[0]];
            self.recent_until = self.point + MEMORY_SHADOW;
        }
        let end = if self.isa.subtarget().xnack.may_be_on() { inst.use_range().end } else { inst.def_range().end };
        for position in inst.def_range().start..end {
            if let Operand::Virtual { dwords, .. } = self.function.operands[position] {
                let place = self.result.places[position];
                self.recent[0][place.bank()].insert_run(place.index().into(), dwords.into());
            }
        }
    }

    /// Moves the results of an instruction with constraints out of registers that they cannot or should not stay in.
    #[inline(never)]
    fn leave_fixed_registers(&mut self, inst: &Inst, rules: &Rules) -> Result<(), Error> {
        let [defs, uses] = rules.fixed_registers(self.function, inst);
        self.result.named = self.result.named | defs | uses | rules.listed_clobbers();
        for position in inst.def_range() {
            let Some((reg, mask)) = part(self.function.operands[position]) else { continue };
            let bank = self.function.vregs[reg].bank;
            for (first, dwords) in crate::regset::runs(mask & !self.liveness.dead[position]) {
                let place = self.result.places[position].plus(first as u16);
                let here = RegSet::run(place.index().into(), dwords);
                let may_stay = place.bank() == bank && (here - self.habitable(bank)).is_empty();
                let open = !self.file.used[bank];
                let claimed = || self.plan.timelines[bank as usize].claimed(self.point + 1, self.plan.end(reg));
                let better = match self.plan.home(reg) {
                    Some(_) => self.home_in(reg, first, dwords, open),
                    None if (here & claimed()).is_empty() => None,
                    None => self.room_in(reg, first, dwords, open - claimed()),
                };
                if better.is_some() || !may_stay {
                    self.put_anywhere(reg, first, dwords, better, inst.origin)?;
                    for index in 0..dwords {
                        let (from, to) = (place.plus(index as u16), self.file.places[Dword::new(reg, first + index)]);
                        self.fill(to, Content::Physical(from), inst)?;
                        self.file.used.remove(from);
                    }
                }
            }
        }
        self.flush_copies(RegSet::EMPTY);
        Ok(())
    }

    /// Puts some dwords of a register at `place`, or else in any free registers, side by side if there is room.
    pub(super) fn put_anywhere(
        &mut self,
        reg: VReg,
        first: u32,
        dwords: u32,
        place: Option<u32>,
        origin: crate::Origin,
    ) -> Result<(), Error> {
        let bank = self.function.vregs[reg].bank;
        let place = place.or_else(|| self.room_in(reg, first, dwords, !self.file.used[bank]));
        for index in 0..dwords {
            let at = loop {
                match place.map(|place| place + index).or_else(|| self.room_in(reg, 0, 1, !self.file.used[bank])) {
                    Some(at) => break at,
                    None if self.grow(bank) => {}
                    None => return Err(self.limits.exceeded(origin, bank, 1)),
                }
            };
            self.file.put(Dword::new(reg, first + index), reg_in(bank, at));
        }
        Ok(())
    }
}
