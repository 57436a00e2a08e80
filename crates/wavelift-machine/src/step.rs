//! Code, decoded the first time that each instruction is reached.

use rustc_hash::FxHashMap;
use wavelift_isa::{Bank, Class, Inst, Op, Operand, Reg, Traits};
use wavelift_target::architecture::{Coherence, cache_bits};

use crate::action::{Action, nothing};
use crate::check::{Checked, Digest, Effect, Footprint, Part, check_errata, check_pair, check_sequence};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::float::Mode;
use crate::machine::Machine;
use crate::operand::is_vector;
use crate::program::LoadedCode;
use crate::trap::{Result, Trap};
use crate::unwritten::Flow;
use crate::wave::Wave;
use crate::{load_store, matrix, scalar, vector};

/// An instruction or a dual pair, with all that can be worked out before it executes.
pub struct Step {
    pub action: Action,
    address: u64,
    pub size: u8,
    /// Whether it does work, unlike `s_nop`, waits, `s_delay_alu` and `s_clause`.
    pub is_counted: bool,
    /// Whether M0 decides which registers it uses.
    is_relative: bool,
    /// Whether it stands for the instruction at its address, and not for what M0 or a mode made of that.
    is_as_written: bool,
    /// The number of the step that last followed it, which saves most lookups.
    successor: Option<u32>,
    /// Whether it leaves a transfer to or from LDS pending.
    pub fills_lds: bool,
    pub part: Part,
    /// Whether it is a coherent load or an atomic, which is how a wave waits for another workgroup.
    pub may_poll: bool,
    /// Whether it has a `part`, calls or returns. One test in the interpreter's loop serves for all of them.
    pub needs_notice: bool,
    pub effect: Effect,
    pub flow: Flow,
    /// These are large, and needed only on a path that no wave has taken.
    pub digest: Box<Digest>,
    pub footprint: Box<Footprint>,
}

impl Step {
    pub fn new(machine: &Machine, address: u64, size: u8, inst: &Inst, partner: Option<&Inst>) -> Result<Self> {
        use Op::*;
        let is_relative = relative_move(inst, 0).is_some();
        let action = if is_relative { nothing()? } else { prepare(machine, inst, partner)? };
        let footprint = Box::new(Footprint::new(machine, address, inst, partner));
        let digest = Box::new(Digest::of(machine, &footprint));
        let effect = digest.effect;
        let is_filler = matches!(effect, Effect::Wait(_))
            || matches!(inst.op, S_NOP | S_DELAY_ALU | S_CLAUSE | S_WAITCNT_DEPCTR | S_WAITCNT_EXPCNT)
            || matches!(inst.op, S_WAIT_EXPCNT | S_WAIT_SAMPLECNT | S_WAIT_BVHCNT | S_WAIT_EVENT | S_WAIT_XCNT);
        let coherent_bits = match machine.architecture().caches.coherence {
            Coherence::BypassL1ToCoherentL2 | Coherence::BypassL1 | Coherence::BypassL0AndL1 { .. } => cache_bits::GLC,
            Coherence::ScopeBits => cache_bits::SC0 | cache_bits::SC1,
            Coherence::ScopeField | Coherence::ScopeFieldAndSplitL2 => cache_bits::SCOPE_SYS,
        };
        // Those of an atomic load or store: glc, sc0 or sc1, or a scope beyond the compute unit.
        let is_coherent = inst.mods.cache & coherent_bits != 0;
        let is_coherent_load = is_coherent && footprint.info.is(Traits::LOAD);
        let part = Part::of(&footprint, effect, is_coherent);
        let fills_lds = footprint.is_load_to_lds() || footprint.info.is(Traits::ASYNC);
        Ok(Self {
            action,
            part,
            may_poll: footprint.info.class != Class::Ds && (is_coherent_load || footprint.info.is(Traits::ATOMIC)),
            size,
            is_counted: !is_filler,
            is_relative,
            is_as_written: !is_relative,
            successor: None,
            fills_lds,
            needs_notice: part != Part::None || fills_lds || footprint.leaves_function(),
            address,
            effect,
            digest,
            flow: Flow::new(machine, &footprint, partner),
            footprint,
        })
    }

    /// Whether [`Code::fetch`] would give this step.
    #[inline(always)]
    pub fn is_next_for(&self, wave: &Wave) -> bool {
        self.address == wave.pc && self.is_as_written && !wave.mode.has(Mode::VGPR_INDEXING | Mode::VSKIP)
    }
}

impl AsRef<Footprint> for Step {
    #[inline(always)]
    fn as_ref(&self) -> &Footprint {
        &self.footprint
    }
}

impl Checked for Step {
    #[inline(always)]
    fn address(&self) -> u64 {
        self.address
    }

    #[inline(always)]
    fn digest(&self) -> &Digest {
        &self.digest
    }
}

/// The action of an instruction, or of a dual pair.
fn prepare(machine: &Machine, inst: &Inst, partner: Option<&Inst>) -> Result<Action> {
    if let Some(partner) = partner {
        return vector::prepare_dual(machine, inst, partner);
    }
    let info = machine.info(inst);
    match info.class {
        Class::Salu | Class::Sopp => scalar::prepare(machine, inst),
        Class::Valu if info.is(Traits::MFMA | Traits::WMMA) => matrix::prepare(machine, inst),
        Class::Valu => vector::prepare(machine, inst),
        Class::Smem | Class::Ds | Class::Flat | Class::Global | Class::Scratch | Class::Buffer | Class::Tensor => {
            load_store::prepare(machine, inst)
        }
    }
}

pub struct Code {
    machine: Machine,
    /// The same, with no more registers than the descriptor allocates.
    allocated: Machine,
    /// The number of the step at each address.
    numbers: FxHashMap<u64, u32>,
    /// Whether decoding gave a warning, which a later dispatch would miss if it reused the steps.
    pub has_warned: bool,
    pub steps: Vec<Step>,
    /// The steps that indexed instructions have turned out to be.
    variants: FxHashMap<(u32, Inst), u32>,
    /// Those that instructions are with the high bits of their VGPRs.
    with_msbs: FxHashMap<(u32, u8), u32>,
}

impl Code {
    pub fn new(machine: Machine, allocated: Machine) -> Self {
        let (numbers, has_warned, steps, variants, with_msbs) = Default::default();
        Self { machine, allocated, numbers, has_warned, steps, variants, with_msbs }
    }

    /// The number of the step that a wave executes next, after the step `previous`.
    #[inline(always)]
    pub fn fetch(
        &mut self,
        loaded: &dyn LoadedCode,
        wave: &Wave,
        previous: Option<u32>,
        findings: &mut Findings,
    ) -> Result<u32> {
        let id = match previous.and_then(|previous| self.steps[previous as usize].successor) {
            Some(id) if self.steps[id as usize].address == wave.pc => id,
            _ => self.look_up(loaded, wave.pc, previous, findings)?,
        };
        if self.steps[id as usize].is_relative || wave.mode.has(Mode::VGPR_INDEXING | Mode::VSKIP) {
            return self.noting_warnings(findings, |code, findings| code.variant(id, wave, findings));
        }
        Ok(id)
    }

    fn look_up(
        &mut self,
        loaded: &dyn LoadedCode,
        address: u64,
        previous: Option<u32>,
        findings: &mut Findings,
    ) -> Result<u32> {
        let id = match self.numbers.get(&address) {
            Some(&id) => id,
            None => self.noting_warnings(findings, |code, findings| code.decode(loaded, address, findings))?,
        };
        if let Some(previous) = previous {
            self.steps[previous as usize].successor = Some(id);
        }
        Ok(id)
    }

    #[cold]
    fn noting_warnings(
        &mut self,
        findings: &mut Findings,
        work: impl FnOnce(&mut Self, &mut Findings) -> Result<u32>,
    ) -> Result<u32> {
        let before = findings.fresh.len();
        let outcome = work(self, findings);
        self.has_warned |= findings.fresh.len() != before;
        outcome
    }

    fn decode(&mut self, loaded: &dyn LoadedCode, address: u64, findings: &mut Findings) -> Result<u32> {
        let Some(text) = loaded.text_at(address).filter(|text| (address - text.address).is_multiple_of(4)) else {
            return Err(Trap::new(format!("the wave jumped to {address:#x}, where there is no instruction")));
        };
        let offset = (address - text.address) as usize;
        let (isa, illegal) = (self.machine.isa(), |error| Trap::new(format!("illegal instruction: {error}")));
        let decoded = isa.decode(&text.bytes[offset..]).map_err(illegal)?;
        // Hardware does not check alignment, the constant bus or register banks; it gives wrong results.
        let validity = match &decoded.second {
            Some(second) => isa.validate_dual(&decoded.first, second),
            None => isa.validate(&decoded.first),
        };
        validity.or_else(|error| findings.report(Check::Operands, || illegal(error)))?;
        check_once(&self.allocated, &decoded.first, decoded.second.as_ref(), findings)?;
        check_sequence(&self.machine, &decoded.first, &text.bytes, offset..offset + decoded.size, findings)?;
        self.steps.push(Step::new(
            &self.machine,
            address,
            decoded.size as u8,
            &decoded.first,
            decoded.second.as_ref(),
        )?);
        self.numbers.insert(address, self.steps.len() as u32 - 1);
        Ok(self.steps.len() as u32 - 1)
    }

    /// The step that results from giving the VGPRs of another these high bits.
    fn completed(&mut self, id: u32, msbs: u8, findings: &mut Findings) -> Result<u32> {
        if let Some(&known) = self.with_msbs.get(&(id, msbs)) {
            return Ok(known);
        }
        let Step { footprint, size, .. } = &self.steps[id as usize];
        let complete = |inst: &Inst| self.machine.isa().with_vgpr_msbs(inst, msbs);
        let (inst, partner) = (complete(&footprint.inst), footprint.partner.as_ref().map(complete));
        check_once(&self.allocated, &inst, partner.as_ref(), findings)?;
        let step = Step::new(&self.machine, footprint.address, *size, &inst, partner.as_ref())?;
        self.steps.push(Step { is_as_written: false, ..step });
        self.with_msbs.insert((id, msbs), self.steps.len() as u32 - 1);
        Ok(self.steps.len() as u32 - 1)
    }

    /// The step that results from applying M0 and the wave's mode to another.
    fn variant(&mut self, id: u32, wave: &Wave, findings: &mut Findings) -> Result<u32> {
        let (Step { footprint, size, is_relative, .. }, isa) = (&self.steps[id as usize], self.machine.isa());
        let (mut original, m0) = (footprint.inst, wave.get(Reg::M0));
        if isa.has_vgpr_msbs() {
            if !is_relative {
                return self.completed(id, wave.mode.vgpr_msbs(), findings);
            }
            original = isa.with_vgpr_msbs(&original, wave.mode.vgpr_msbs());
        }
        let mut inst = match (relative_move(&original, m0), footprint.info.class) {
            (Some(inst), _) => inst,
            (_, Class::Salu | Class::Sopp | Class::Smem) => return Ok(id),
            _ if wave.mode.has(Mode::VSKIP) => Inst::new(Op::S_NOP),
            (_, Class::Valu) if !footprint.info.is(Traits::MFMA) => indexed(original, m0),
            _ => return Ok(id),
        };
        // Hardware reads the first register of the file in place of one beyond the allocation.
        for source in &mut inst.src {
            if let (Operand::Reg(first, _), Err(_)) = (*source, self.allocated.check_allocated(*source)) {
                *source = moved(*source, |_| Reg::in_bank(first.bank(), 0).0);
            }
        }
        if let Some(&variant) = self.variants.get(&(id, inst)) {
            return Ok(variant);
        }
        check_once(&self.allocated, &inst, None, findings)?;
        let mut step = Step::new(&self.machine, footprint.address, *size, &inst, None)?;
        step.is_as_written = false;
        // The wait states around M0 are those of the instruction as it is written.
        if footprint.info.class == Class::Salu {
            step.digest.roles = self.steps[id as usize].digest.roles;
        }
        self.steps.push(step);
        self.variants.insert((id, inst), self.steps.len() as u32 - 1);
        Ok(self.steps.len() as u32 - 1)
    }
}

/// The checks that depend on nothing but the instruction.
fn check_once(allocated: &Machine, inst: &Inst, partner: Option<&Inst>, findings: &mut Findings) -> Result {
    // A block transfer names 32 registers and uses those that M0 selects.
    if relative_move(inst, 0).is_none() && allocated.info(inst).bytes < 128 {
        let mut operands = std::iter::once(inst).chain(partner).flat_map(|inst| inst.dst.into_iter().chain(inst.src));
        let fit = operands.try_for_each(|operand| allocated.check_allocated(operand));
        fit.or_else(|trap| findings.report(Check::RegisterBounds, || trap))?;
    }
    partner.map_or(Ok(()), |partner| check_pair(allocated, inst, partner, findings))?;
    check_errata(allocated, inst, findings)
}

fn moved(operand: Operand, to: impl Fn(Reg) -> u16) -> Operand {
    if let Operand::Reg(first, count) = operand { Operand::Reg(Reg(to(first)), count) } else { operand }
}

/// The operand `distance` registers further on. Past the end of its file, it sticks out of every allocation.
fn displaced(operand: Operand, distance: u32) -> Operand {
    let Operand::Reg(first, count) = operand else { return operand };
    let last = match first.bank() {
        Bank::Scalar => Reg::VCC_LO.0 - 1,
        Bank::Vector => Reg::agpr(0).0 - Reg::vgpr(0).0 - 1,
        Bank::Accumulator => 255,
    };
    match u32::from(first.index()).saturating_add(distance) {
        _ if distance == 0 => operand,
        index if index <= last.into() => Operand::Reg(first.plus(distance as u16), count),
        _ => Operand::Reg(Reg::in_bank(first.bank(), last), 2),
    }
}

/// The plain move that an M0-relative one amounts to.
fn relative_move(inst: &Inst, m0: u32) -> Option<Inst> {
    use Op::*;
    let split = (m0 & 0x3ff, m0 >> 16 & 0x3ff);
    let (op, (source, target)) = match inst.op {
        S_MOVRELS_B32 => (S_MOV_B32, (m0, 0)),
        S_MOVRELS_B64 => (S_MOV_B64, (m0, 0)),
        S_MOVRELD_B32 => (S_MOV_B32, (0, m0)),
        S_MOVRELD_B64 => (S_MOV_B64, (0, m0)),
        S_MOVRELSD_2_B32 => (S_MOV_B32, split),
        V_MOVRELS_B32 => (V_MOV_B32, (m0, 0)),
        V_MOVRELD_B32 => (V_MOV_B32, (0, m0)),
        V_MOVRELSD_B32 => (V_MOV_B32, (m0, m0)),
        V_MOVRELSD_2_B32 => (V_MOV_B32, split),
        V_SWAPREL_B32 => (V_SWAP_B32, split),
        _ => return None,
    };
    let mut plain = Inst { op, ..*inst };
    (plain.src[0], plain.dst[0]) = (displaced(inst.src[0], source), displaced(inst.dst[0], target));
    if op == V_SWAP_B32 {
        (plain.src[1], plain.dst[1]) = (plain.dst[0], plain.src[0]);
    }
    Some(plain)
}

/// GFX9's indexing mode: M0 has an index, and a bit for each of three sources and the destination that it applies to.
fn indexed(mut inst: Inst, m0: u32) -> Inst {
    let [first, second, third, ..] = &mut inst.src;
    for (bit, operand) in (12..).zip([first, second, third, &mut inst.dst[0]]) {
        if m0 >> bit & 1 == 1 && is_vector(*operand) {
            *operand = displaced(*operand, m0 & 255);
        }
    }
    inst
}
