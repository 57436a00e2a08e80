//! Checks an assignment, in the manner of regalloc2's checker: by following which value each register holds.
//!
//! Each block is run symbolically, copies as the instructions that they became. It starts from the places that the
//! allocator claims for its live values, every instruction must find its sources where it reads them, and the end must
//! establish the claims of each successor: on the wave graph for SGPRs, on the lane graph for the others. By induction
//! the claims then hold on every path, so one pass is enough and neither liveness nor the plan is trusted.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Class, Isa, Op, Reg, Traits, Type};

use super::assign::Assignment;
use super::file::{Content, Dword, DwordMap};
use super::graph::{Graph, pred_indices};
use super::limits::Limits;
use super::rules::{Rules, alignment, width};
use crate::code::registers;
use crate::regset::{RegSet, WIDE};
use crate::virt::{Function, Inst, Opcode, Operand};
use crate::{Block, Error, Origin, phys};

/// Stands for a value. Constants are themselves; the others are scattered so that exclusive-or can mix and unmix them.
type Token = u64;
/// What any register is good for.
const UNDEFINED: Token = u64::MAX;

type Check = Result<(), String>;

struct Checker<'a> {
    function: &'a Function,
    assignment: &'a Assignment,
    limits: &'a Limits,
    isa: Isa,
    /// Nothing is known to die, so no rule that follows from that is assumed.
    nothing_dead: Vec<u32>,
    block: Block,
    holds: [Token; Reg::COUNT],
    emergency: Token,
    /// The value of each dword, with the block in which that was so.
    values: DwordMap<(Block, Token)>,
    tokens: u64,
}

pub(super) fn check(function: &Function, limits: &Limits, assignment: &Assignment) -> Result<(), Error> {
    let mut checker = Checker {
        function,
        assignment,
        limits,
        isa: Isa::new(function.context.subtarget),
        nothing_dead: vec![0; function.operands.len()],
        block: Block(0),
        holds: [0; Reg::COUNT],
        emergency: 0,
        values: DwordMap::new(function, (Block(u32::MAX), 0)),
        tokens: 0,
    };
    let pred_indices = pred_indices(function);
    let mut anchors = assignment.anchors.iter().flatten();
    for (block, data) in function.blocks.iter() {
        let fail =
            |origin, fault| Error { origin, message: format!("register allocation went wrong in {block}: {fault}") };
        checker.enter(block);
        let code = &assignment.blocks[block].insts;
        let mut done = 0;
        for (inst, own) in data.insts.iter().zip(&mut anchors) {
            let own = own.start as usize..own.end as usize;
            let checked =
                checker.copies(&code[done..own.start]).and_then(|()| checker.instruction(inst, &code[own.clone()]));
            checked.map_err(|fault| fail(inst.origin, fault))?;
            done = own.end;
        }
        let checked = checker.copies(&code[done..]).and_then(|()| checker.leave(pred_indices[block.index()]));
        checked.map_err(|fault| fail(Origin::NONE, fault))?;
    }
    Ok(())
}

impl Checker<'_> {
    fn fresh(&mut self) -> Token {
        self.tokens += 1;
        let mixed = self.tokens.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29) | 1 << 63
    }

    fn enter(&mut self, block: Block) {
        self.block = block;
        let unknown = self.fresh();
        self.holds.fill(unknown);
        for graph in Graph::BOTH.into_iter().filter(|graph| graph.has(&self.function.blocks[block])) {
            let (through, results) = self.assignment.boundaries.claims(self.function, block, graph);
            for &(dword, reg) in through.iter().chain(results) {
                let token = self.fresh();
                (self.holds[usize::from(reg.0)], self.values[dword]) = (token, (block, token));
            }
        }
    }

    fn value(&self, content: Content) -> Result<Token, String> {
        match content {
            Content::Virtual(dword) if self.values[dword].0 == self.block => Ok(self.values[dword].1),
            Content::Virtual(dword) => Err(format!("dword {} of {} is nowhere", dword.index(), dword.reg())),
            Content::Physical(reg) => Ok(self.holds[usize::from(reg.0)]),
            Content::Constant(value) => Ok(value.into()),
            Content::Undefined => Ok(UNDEFINED),
        }
    }

    fn expect(&self, reg: Reg, content: Content) -> Check {
        let value = self.value(content)?;
        if value == UNDEFINED || value == self.holds[usize::from(reg.0)] {
            return Ok(());
        }
        let what = match content {
            Content::Virtual(dword) => format!("dword {} of {}", dword.index(), dword.reg()),
            other => format!("{other:?}"),
        };
        Err(format!("{} does not hold {what}", reg.display(1)))
    }

    fn leave(&self, pred_indices: [u32; 2]) -> Check {
        let function = self.function;
        for graph in Graph::BOTH {
            for succ in graph.succs(&function.blocks[self.block]) {
                let (through, results) = self.assignment.boundaries.claims(function, succ, graph);
                through.iter().try_for_each(|&(dword, reg)| self.expect(reg, Content::Virtual(dword)))?;
                let mut phis = graph.phis(function, succ).peekable();
                for &(dword, reg) in results {
                    while phis.next_if(|(_, result)| result.vreg() != Some(dword.reg())).is_some() {}
                    let (phi, _) = phis.peek().ok_or("a phi is missing")?;
                    self.expect(
                        reg,
                        Content::of(function.uses(phi)[pred_indices[graph as usize] as usize], dword.index()),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, reg: Reg, token: Token) -> Check {
        if reg.bank() != Bank::Scalar && !self.function.blocks[self.block].lanes {
            return Err("a vector register is written in a block without lanes".to_owned());
        }
        if self.limits.vital.contains(reg) {
            return Err(format!("{} is reserved", reg.display(1)));
        }
        self.holds[usize::from(reg.0)] = token;
        Ok(())
    }

    /// Runs the code that the allocator put between instructions.
    fn copies(&mut self, code: &[phys::Inst]) -> Check {
        use wavelift_isa::Operand as Real;
        for phys::Inst { inst, .. } in code {
            let info = self.isa.info(inst.op);
            let read = |operand: Real, index: u16| match operand {
                Real::Reg(reg, _) => self.holds[usize::from(reg.0 + index)],
                constant => {
                    let ty = if info.dst[0].ty == Type::B64 { Type::B64 } else { Type::B32 };
                    constant.value(inst.literal, ty).unwrap_or_default() >> (32 * index) & 0xffff_ffff
                }
            };
            let results = match (inst.op, inst.dst) {
                _ if info.is(Traits::BRANCH) => continue,
                _ if info.is(Traits::STORE) => {
                    self.emergency = read(inst.src[1], 0);
                    continue;
                }
                (_, [Real::Reg(dst, 1), _]) if info.is(Traits::LOAD) => [Some((dst, self.emergency)), None],
                (Op::V_SWAP_B32, [Real::Reg(a, _), Real::Reg(b, _)]) => {
                    [Some((a, read(inst.src[0], 0))), Some((b, read(inst.src[1], 0)))]
                }
                (Op::S_XOR_B32, [Real::Reg(dst, _), _]) => {
                    [Some((dst, read(inst.src[0], 0) ^ read(inst.src[1], 0))), None]
                }
                (Op::V_PK_MOV_B32, [Real::Reg(dst, 2), _]) => [0, 1].map(|index| {
                    Some((
                        dst.plus(index),
                        read(inst.src[usize::from(index)], u16::from(inst.mods.op_sel) >> index & 1),
                    ))
                }),
                (Op::S_MOV_B64 | Op::V_MOV_B64, [Real::Reg(dst, 2), _]) => {
                    [0, 1].map(|index| Some((dst.plus(index), read(inst.src[0], index))))
                }
                (
                    Op::S_MOV_B32
                    | Op::V_MOV_B32
                    | Op::V_ACCVGPR_READ_B32
                    | Op::V_ACCVGPR_WRITE_B32
                    | Op::V_ACCVGPR_MOV_B32,
                    [Real::Reg(dst, 1), _],
                ) => [Some((dst, read(inst.src[0], 0))), None],
                _ => return Err(format!("{} is not a copy", inst.op.name())),
            };
            results.into_iter().flatten().try_for_each(|(reg, token)| self.write(reg, token))?;
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst, code: &[phys::Inst]) -> Check {
        let function = self.function;
        let (defs, uses) = (function.defs(inst), function.uses(inst));
        match (inst.opcode, defs) {
            (Opcode::Phi, _) if uses.len() > 1 => Ok(()),
            (Opcode::Phi | Opcode::Collect, &[Operand::Virtual { reg, first, dwords }]) => {
                let mut joined = Content::joined(uses);
                for index in 0..u32::from(dwords) {
                    let content =
                        if inst.opcode == Opcode::Phi { Some(Content::of(uses[0], index)) } else { joined.next() };
                    let token = match content {
                        // It may have been overwritten by the copy itself, so the copy's result has to stand for it.
                        Some(Content::Physical(_)) if inst.opcode == Opcode::Collect => {
                            self.holds[usize::from(self.assignment.places[inst.def_range().start].0) + index as usize]
                        }
                        content => self.value(content.unwrap_or(Content::Undefined))?,
                    };
                    self.values[Dword::new(reg, u32::from(first) + index)] = (self.block, token);
                }
                Ok(())
            }
            (Opcode::Collect, &[Operand::Physical(reg, _)]) => {
                Content::joined(uses).zip(0..).try_for_each(|(content, index)| self.expect(reg.plus(index), content))
            }
            (Opcode::Spill, _) => {
                let is_scalar = uses[0].vreg().is_some_and(|reg| function.vregs[reg].bank == Bank::Scalar);
                let stored = code.iter().filter_map(|real| match (real.inst.op, real.inst.src) {
                    (Op::V_WRITELANE_B32 | Op::V_ACCVGPR_READ_B32, [data, ..]) => Some(data),
                    (_, [_, data, ..]) if registers(data).next() == self.limits.spare_vgpr => None,
                    (_, [_, data, ..]) => (!is_scalar).then_some(data),
                });
                let mut regs = stored.flat_map(registers);
                Content::joined(&uses[..1])
                    .try_for_each(|content| self.expect(regs.next().ok_or("a spill is incomplete")?, content))
            }
            _ => self.operation(inst, code),
        }
    }

    fn operation(&mut self, inst: &Inst, code: &[phys::Inst]) -> Check {
        let (function, places) = (self.function, &self.assignment.places);
        let rules = Rules::new(function, self.isa, inst, &self.nothing_dead);
        let (def_start, use_start) = (inst.def_range().start, inst.use_range().start);
        let span = |position: usize| places[position]..places[position].plus(width(function.operands[position]) as u16);
        let mut accumulator = None;
        if let (Opcode::Machine(op), [real]) = (inst.opcode, code) {
            let info = self.isa.info(op);
            let results = inst.def_range().zip(real.inst.dst).zip(info.dst);
            for ((position, operand), slot) in results.chain(inst.use_range().zip(real.inst.src).zip(info.src)) {
                if slot.exists()
                    && function.operands[position].vreg().is_some()
                    && registers(operand).next() != Some(places[position])
                {
                    return Err("an operand is not where it was assigned".to_owned());
                }
            }
            accumulator = (info.class == Class::Valu && info.is(Traits::MFMA | Traits::WMMA)).then_some(2);
        }

        for (index, &source) in function.uses(inst).iter().enumerate() {
            let (place, tie) = (places[use_start + index], rules.tied_def(index));
            let tie = tie.filter(|&def| function.defs(inst)[def].vreg().is_some());
            if tie.is_none() && rules.use_bank(function, index, source).is_none() || width(source) == 0 {
                continue;
            }
            let dwords = tie.map_or(width(source), |def| width(source).min(width(function.defs(inst)[def])));
            (0..dwords).try_for_each(|dword| self.expect(place.plus(dword as u16), Content::of(source, dword)))?;
            let allowed = match (tie, rules.fixed_use(index)) {
                (Some(def), _) => place == places[def_start + def],
                (None, Some(fixed)) => place == fixed,
                (None, None) => self.suits(place, dwords, rules.forbidden_use(index, place.bank())),
            };
            let overlaps = |def: usize| {
                let (result, source) = (span(def_start + def), span(use_start + index));
                let shares = tie == Some(def) || accumulator == Some(index) && result == source;
                rules.is_early(def) && !shares && result.start < source.end && source.start < result.end
            };
            if !allowed || (0..inst.defs.into()).any(overlaps) {
                return Err(format!("source {index} is in registers that it may not be in"));
            }
        }

        if rules.constraints.is_some() {
            let unknown = self.fresh();
            rules.clobbers().iter().for_each(|reg| self.holds[usize::from(reg.0)] = unknown);
        }
        for (index, &result) in function.defs(inst).iter().enumerate() {
            let place = places[def_start + index];
            match result {
                Operand::Virtual { reg, first, dwords } => {
                    let allowed = rules.fixed_def(index).map_or_else(
                        || {
                            inst.opcode == Opcode::Reload
                                || self.suits(place, dwords.into(), rules.forbidden_def(index, place.bank()))
                        },
                        |fixed| fixed == place,
                    );
                    if !allowed {
                        return Err(format!("result {index} is in registers that it may not be in"));
                    }
                    for index in 0..dwords {
                        let token = self.fresh();
                        self.values[Dword::new(reg, (first + index).into())] = (self.block, token);
                        // The dispatcher and the caller may fill reserved registers.
                        match inst.opcode {
                            Opcode::Inputs(_) => self.holds[usize::from(place.0 + u16::from(index))] = token,
                            _ => self.write(place.plus(index.into()), token)?,
                        }
                    }
                }
                Operand::Physical(reg, dwords) => {
                    (0..dwords).for_each(|index| self.holds[usize::from(reg.0) + usize::from(index)] = self.fresh())
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether an operand that is not fixed may start at `place`.
    fn suits(&self, place: Reg, dwords: u32, forbidden: RegSet<WIDE>) -> bool {
        let (bank, first) = (place.bank(), u32::from(place.index()));
        let in_vcc = (Reg::VCC_LO..=Reg::VCC_HI).contains(&place) && place.plus(dwords as u16) <= Reg::TTMP0;
        first % alignment(self.isa.subtarget(), bank, dwords) == 0
            && (!forbidden).contains_run(first, dwords)
            && (in_vcc || self.limits.usable::<WIDE>(bank, self.limits.end[bank as usize]).contains_run(first, dwords))
    }
}
