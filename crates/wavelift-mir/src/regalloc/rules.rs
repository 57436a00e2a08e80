//! What one instruction asks of its operands' registers, beyond their banks.

use std::num::NonZeroU8;

use wavelift_isa::{Bank, Class, Control, Form, Format, Isa, Op, OpInfo, Reg, Traits, Type};
use wavelift_target::{Features, Subtarget};

use crate::context::{Constraint, Constraints};
use crate::convention::CALLEE_SAVED;
use crate::regset::{RegSet, Regs, span_mask};
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// A count for each bank.
pub(super) type Counts = [u32; 3];

/// The register that an operand names, and which of its dwords.
#[inline]
pub(super) fn part(operand: Operand) -> Option<(VReg, u32)> {
    match operand {
        Operand::Virtual { reg, first, dwords } => Some((reg, span_mask(first.into(), dwords.into()))),
        _ => None,
    }
}

/// How many dwords a source fills.
#[inline]
pub(super) fn width(operand: Operand) -> u32 {
    match operand {
        Operand::Virtual { dwords, .. } | Operand::Physical(_, dwords) | Operand::Undef(dwords) => dwords.into(),
        Operand::Inline(_) | Operand::Literal(_) => 1,
        Operand::None | Operand::Slot(_) => 0,
    }
}

/// A tuple of so many registers starts at a multiple of this.
#[inline]
pub(super) fn alignment(subtarget: Subtarget, bank: Bank, dwords: u32) -> u32 {
    match (bank, dwords) {
        (_, 1) => 1,
        (Bank::Scalar, 2) => 2,
        (Bank::Scalar, _) => 4,
        _ => 1 + u32::from(subtarget.has(Features::VGPR_ALIGN2)),
    }
}

/// The form that an instruction leaves allocation in: the most general one that it has.
#[inline]
pub(super) fn form(isa: Isa, op: Op, info: &OpInfo, control: Control, uses: &[Operand]) -> Form {
    let short = match control {
        Control::Sdwa { .. } => true,
        Control::Dpp16 { .. } | Control::Dpp8 { .. } => !isa.has_dpp(op, Form::Full),
        Control::Literal64 { .. } => info.class == Class::Valu,
        Control::None | Control::Matrix { .. } | Control::Wmma(_) | Control::Vopd3 => {
            info.is(Traits::SHORT_ONLY)
                || matches!(uses.first(), Some(Operand::Literal(_)))
                    && info.class == Class::Valu
                    && !isa.subtarget().has(Features::VOP3_LITERAL)
        }
    };
    if short { Form::Short } else { Form::Full }
}

/// The rules of one instruction.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    /// Those of a call, a return or inline assembly, which has no others.
    pub(super) constraints: Option<&'a Constraints>,
    pub(super) machine: MachineRules,
    opcode: Opcode,
    subtarget: &'a Subtarget,
}

/// The rules of a real instruction. In the masks, bit `n` is for result or source `n`.
#[derive(Clone, Copy, Default)]
pub(super) struct MachineRules {
    /// One more than the source that shares each result's registers.
    ties: [Option<NonZeroU8>; 2],
    /// The first result is written before all sources are read.
    early: bool,
    vcc_defs: u8,
    vcc_uses: u8,
    /// Operands that only the first 128 VGPRs can be.
    low_defs: u8,
    low_uses: u8,
    /// The first source must not be the last of a group of eight VGPRs.
    shift_amount: bool,
    /// One of the above limits an operand to certain registers.
    restricts: bool,
    /// It has a shorter form if its lane masks are in VCC.
    pub(super) prefers_vcc: bool,
}

fn tie(source: u8) -> Option<NonZeroU8> {
    NonZeroU8::new(source + 1)
}

impl MachineRules {
    #[inline(always)]
    fn new(function: &Function, isa: Isa, inst: &Inst, op: Op, dead: &[u32]) -> Self {
        let (info, subtarget) = (isa.info(op), isa.subtarget());
        let (defs, uses) = (function.defs(inst), function.uses(inst));
        let mut rules = Self::default();
        let result = defs.first().and_then(|def| def.vreg());
        if result.is_some() {
            let tied = info.tied.filter(|&source| uses.get(usize::from(source)).is_some_and(|&it| width(it) > 0));
            rules.ties[0] = tied.and_then(tie);
            // A replayed load reads its address again.
            let replays = subtarget.xnack.may_be_on() && !matches!(info.class, Class::Valu | Class::Salu | Class::Ds);
            // `fix-packed` may compute the halves one after the other, and a repeated source could feed each from both.
            let may_be_split = op == Op::V_PK_FMA_F32
                && inst.mods.op_sel != 0
                && subtarget.has(Features::PACKED_OP_SEL_BUG)
                && (1..uses.len()).any(|at| uses[..at].contains(&uses[at]));
            rules.early = replays || may_be_split || info.is(Traits::EARLY_CLOBBER);
        }
        let unusual = Traits::SWAP | Traits::READS_VCC | Traits::SHORT_ONLY | Traits::MFMA | Traits::WMMA;
        if info.is(unusual)
            || !inst.mods.control.is_none()
            || inst.mods.op_sel & 8 != 0
            || matches!(uses.first(), Some(Operand::Literal(_)))
        {
            rules.add_unusual(function, isa, inst, op, dead);
        }
        rules.shift_amount = op.info().is(Traits::SHIFT64) && subtarget.has(Features::SHIFT64_HIGH_REG_BUG);
        rules.restricts = rules.shift_amount || rules.vcc_defs | rules.vcc_uses | rules.low_defs | rules.low_uses != 0;
        rules.prefers_vcc = [info.dst[0], info.dst[1], info.src[2]].iter().any(|slot| slot.ty == Type::Mask)
            && matches!(info.format, Format::Vopc | Format::Vop2)
            && !info.is(Traits::WRITES_EXEC);
        rules
    }

    #[inline(never)]
    fn add_unusual(&mut self, function: &Function, isa: Isa, inst: &Inst, op: Op, dead: &[u32]) {
        let info = isa.info(op);
        let (defs, uses) = (function.defs(inst), function.uses(inst));
        let result = defs.first().and_then(|def| def.vreg());
        if info.is(Traits::SWAP) {
            self.ties = [tie(1), tie(0)];
        }
        if uses.len() > info.src_count() {
            let last = uses.len() - 1;
            if info.is(Traits::READS_VCC) {
                self.vcc_uses |= 1 << last;
            } else if result.is_some() && !matches!(uses[last], Operand::None | Operand::Undef(_)) {
                let keeps_part = match inst.mods.control {
                    Control::Dpp16 { .. } | Control::Dpp8 { .. } | Control::Sdwa { .. } => true,
                    Control::None
                    | Control::Matrix { .. }
                    | Control::Wmma(_)
                    | Control::Literal64 { .. }
                    | Control::Vopd3 => inst.mods.op_sel & 8 != 0,
                };
                self.ties[0] = self.ties[0].or(tie(last as u8).filter(|_| keeps_part));
            }
        }
        // An accumulator may be exactly the result's registers, and is where nothing else needs it.
        if info.is(Traits::MFMA | Traits::WMMA)
            && let (None, Some(result), Some((reg, mask))) = (self.ties[0], result, uses.get(2).copied().and_then(part))
            && dead[inst.use_range().start + 2] == mask
            && function.vregs[reg].bank == function.vregs[result].bank
            && uses.iter().filter(|source| source.vreg() == Some(reg)).count() == 1
        {
            self.ties[0] = tie(2);
        }
        if form(isa, op, info, inst.mods.control, uses) == Form::Short {
            let select = |slots: &[wavelift_isa::Slot], test: fn(Type) -> bool| {
                slots.iter().rev().fold(0, |mask, slot| mask << 1 | u8::from(test(slot.ty)))
            };
            // An SDWA comparison names its result; every other short form implies VCC.
            if !(info.is(Traits::COMPARE) && matches!(inst.mods.control, Control::Sdwa { .. })) {
                self.vcc_defs = select(&info.dst, |ty| ty == Type::Mask);
            }
            self.vcc_uses |= select(&info.src, |ty| ty == Type::Mask);
            if isa.subtarget().has(Features::TRUE16) {
                // The top bit of the register's field selects its half.
                self.low_defs = select(&info.dst, Type::is_16_bit);
                self.low_uses = select(&info.src, Type::is_16_bit);
            }
        }
    }
}

impl<'a> Rules<'a> {
    /// The rules of `inst`. `dead` has, for each of the function's operands, the dwords that are not live afterwards.
    #[inline(always)]
    pub(super) fn new(function: &'a Function, isa: Isa, inst: &Inst, dead: &[u32]) -> Self {
        let machine = match inst.opcode {
            Opcode::Machine(op) => MachineRules::new(function, isa, inst, op, dead),
            // These move one dword after another.
            Opcode::ReadIndexed => MachineRules { early: width(function.defs(inst)[0]) > 1, ..MachineRules::default() },
            Opcode::WriteIndexed => MachineRules { early: true, ties: [tie(0), None], ..MachineRules::default() },
            _ => MachineRules::default(),
        };
        Self::with(function, inst, machine)
    }

    /// The rules of `inst`, with those that are known of it if it is a real instruction.
    #[inline]
    pub(super) fn with(function: &'a Function, inst: &Inst, machine: MachineRules) -> Self {
        let constraints = inst.opcode.constraints().map(|id| &function.context.constraints[id]);
        Self { constraints, machine, opcode: inst.opcode, subtarget: &function.context.subtarget }
    }

    /// Whether it is a real instruction whose operands may be anywhere, apart from overlapping an early result.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.opcode, Opcode::Machine(_)) && !self.restricts() && self.machine.ties[0].is_none()
    }

    /// Whether any operand is limited to certain registers of its bank.
    #[inline]
    pub(super) fn restricts(&self) -> bool {
        self.constraints.is_some() || self.machine.restricts
    }

    /// Whether any source may have to share a result's registers.
    #[inline]
    pub(super) fn may_tie(&self) -> bool {
        self.constraints.is_some() || self.machine.ties != [None; 2]
    }

    /// The source that must be in the registers of result `def`.
    #[inline]
    pub(super) fn tied_use(&self, def: usize) -> Option<usize> {
        match self.constraints {
            Some(constraints) => {
                constraints.uses.iter().position(|&it| matches!(it, Constraint::Tied(to) if usize::from(to) == def))
            }
            None => self.machine.ties.get(def).copied().flatten().map(|tie| usize::from(tie.get()) - 1),
        }
    }

    /// The result whose registers source `source` must be in.
    #[inline]
    pub(super) fn tied_def(&self, source: usize) -> Option<usize> {
        match self.constraints.map(|constraints| constraints.uses[source]) {
            Some(Constraint::Tied(def)) => Some(def.into()),
            Some(_) => None,
            None => {
                self.machine.ties.iter().position(|&tie| tie.is_some_and(|tie| usize::from(tie.get()) == source + 1))
            }
        }
    }

    /// Whether a result must not overlap any source but the one tied to it.
    #[inline]
    pub(super) fn is_early(&self, def: usize) -> bool {
        match self.constraints {
            Some(constraints) => matches!(constraints.defs[def], Constraint::EarlyClobber(_)),
            None => self.machine.early && def == 0,
        }
    }

    pub(super) fn fixed_def(&self, def: usize) -> Option<Reg> {
        fixed(self.constraints.map(|constraints| constraints.defs[def]), self.machine.vcc_defs, def)
    }

    pub(super) fn fixed_use(&self, source: usize) -> Option<Reg> {
        fixed(self.constraints.map(|constraints| constraints.uses[source]), self.machine.vcc_uses, source)
    }

    /// The bank that an untied source must be brought to, or `None` if the instruction takes it as it is.
    #[inline]
    pub(super) fn use_bank(&self, function: &Function, source: usize, operand: Operand) -> Option<Bank> {
        match (self.constraints.map(|constraints| constraints.uses[source]), operand) {
            (Some(Constraint::Bank(bank) | Constraint::EarlyClobber(bank)), _) => Some(bank),
            (Some(Constraint::Fixed(reg)), _) => Some(reg.bank()),
            (Some(_), _) => None,
            (None, Operand::Virtual { reg, .. }) => Some(function.vregs[reg].bank),
            (None, _) => self.fixed_use(source).map(Reg::bank),
        }
    }

    /// The registers that a result may not be, if it is not fixed.
    pub(super) fn forbidden_def<const W: usize>(&self, def: usize, bank: Bank) -> RegSet<W> {
        let low = bank == Bank::Vector && def < 2 && self.machine.low_defs >> def & 1 != 0;
        if low { !RegSet::below(128) } else { self.listed_in(bank) }
    }

    /// The registers that a source may not be, if it is not fixed.
    pub(super) fn forbidden_use<const W: usize>(&self, source: usize, bank: Bank) -> RegSet<W> {
        match bank {
            // The epilogue runs first, and restores the one kind and works in the other.
            Bank::Scalar if matches!(self.opcode, Opcode::TailCall(_)) => {
                CALLEE_SAVED.in_bank(bank) | !RegSet::below(Reg::VCC_LO.0.into())
            }
            Bank::Vector if self.machine.shift_amount && source == 0 => RegSet::repeating(0x8080_8080_8080_8080),
            Bank::Vector if source < 5 && self.machine.low_uses >> source & 1 != 0 => !RegSet::below(128),
            _ => self.listed_in(bank),
        }
    }

    fn listed_in<const W: usize>(&self, bank: Bank) -> RegSet<W> {
        let has_some = self.constraints.is_some_and(|constraints| !constraints.clobbers.is_empty());
        if has_some { self.listed_clobbers().in_bank(bank) } else { RegSet::EMPTY }
    }

    pub(super) fn listed_clobbers(&self) -> Regs {
        let mut clobbers = Regs::default();
        self.constraints.iter().flat_map(|it| &it.clobbers).for_each(|&reg| clobbers.insert(reg));
        clobbers
    }

    /// The registers that it overwrites besides its results.
    pub(super) fn clobbers(&self) -> Regs {
        let mut clobbers = self.listed_clobbers();
        if let (Opcode::Call(_), Some(constraints)) = (self.opcode, self.constraints) {
            clobbers = clobbers | constraints.destroyed_by_call(self.subtarget);
        }
        clobbers
    }

    /// The registers of its fixed results and sources.
    pub(super) fn fixed_registers(&self, function: &Function, inst: &Inst) -> [Regs; 2] {
        let (mut defs, mut uses) = (Regs::default(), Regs::default());
        for (index, &def) in function.defs(inst).iter().enumerate() {
            self.fixed_def(index).inspect(|&reg| defs.insert_run(reg, width(def) as u8));
        }
        for (index, &source) in function.uses(inst).iter().enumerate() {
            self.fixed_use(index).inspect(|&reg| uses.insert_run(reg, width(source) as u8));
        }
        [defs, uses]
    }

    /// How many registers, besides those of the values that outlive it and those that its constraints name, are always
    /// enough for the instruction. `dead` is as for [`Rules::new`].
    #[inline(never)]
    pub(super) fn demand(&self, function: &Function, inst: &Inst, dead: &[u32]) -> Counts {
        let mut demand = Counts::default();
        let named = self.constraints.is_some();
        for (index, &def) in function.defs(inst).iter().enumerate() {
            if let Operand::Virtual { reg, dwords, .. } = def
                && !(named && self.fixed_def(index).is_some())
            {
                demand[function.vregs[reg].bank as usize] += u32::from(dwords);
            }
        }
        // A collect is a parallel copy, and a call's address fits among the registers that it overwrites.
        if inst.opcode == Opcode::Collect || matches!(self.opcode, Opcode::Call(_)) {
            return demand;
        }
        let uses = function.uses(inst);
        for (index, (&source, &dead)) in uses.iter().zip(&dead[inst.use_range()]).enumerate() {
            let Some(bank) = self.use_bank(function, index, source) else { continue };
            if self.tied_def(index).is_some() || named && self.fixed_use(index).is_some() {
                continue;
            }
            demand[bank as usize] += match part(source) {
                Some((reg, mask)) if !self.restricts() => {
                    let mut earlier =
                        (0..index).filter(|&it| uses[it].vreg() == Some(reg) && self.tied_def(it).is_none());
                    if earlier.clone().any(|it| uses[it] == source) {
                        0
                    } else if earlier.any(|it| part(uses[it]).is_some_and(|(_, other)| other & mask != 0)) {
                        width(source)
                    } else {
                        dead.count_ones()
                    }
                }
                _ => width(source),
            };
        }
        demand
    }
}

fn fixed(constraint: Option<Constraint>, in_vcc: u8, index: usize) -> Option<Reg> {
    match constraint {
        Some(Constraint::Fixed(reg)) => Some(reg),
        Some(_) => None,
        None => (index < 8 && in_vcc >> index & 1 != 0).then_some(Reg::VCC_LO),
    }
}
