//! Makes each half of a pair in its place, so that nothing has to pack them.
//!
//! ```text
//! %a = v_cvt_f16_f32 %x              %a    = v_cvt_f16_f32 %x
//! %b = v_cvt_f16_f32 %y      ->      %pair = v_cvt_f16_f32 %y, into the high half of %a
//! %pair = pack16 %a, %b
//! ```
//!
//! Arithmetic moves down to the pair. A load cannot, so the pair moves up to the later of its two halves.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Class, Control, Format, Modifiers, Op as IsaOp, SDWA_DWORD, SDWA_WORD_0, Traits};
use wavelift_lir::{Op, Value};
use wavelift_mir::virt::{Opcode, Operand};
use wavelift_mir::{AccessFlags, Space};

use crate::Selector;
use crate::operand::Source;

/// The bit of `op_sel` for the result.
const HIGH_RESULT: u8 = 8;
/// SDWA's `dst_unused` that keeps the rest of the register.
const PRESERVE: u8 = 2;

/// A load that writes half of a pair.
#[derive(Clone, Copy)]
pub(crate) struct HalfLoad {
    pub is_high: bool,
    /// The register that it defines.
    pub def: Operand,
    /// What has the other half, unless that comes later.
    pub other: Option<Kept>,
}

/// The half of a pair that is there first.
#[derive(Clone, Copy)]
pub(crate) enum Kept {
    Low(Value),
    High(Operand),
}

/// A choice between two halves of dwords.
struct HalfChoice {
    condition: Value,
    /// For false and for true: a dword, and whether its high half is meant.
    arms: [(Value, bool); 2],
}

impl Selector<'_> {
    /// Computes the vector `pair` of `low` and `high` without an instruction of its own. Returns whether it did.
    pub(crate) fn pack_in_place(&mut self, pair: Value, low: Value, high: Value) -> bool {
        self.load_in_place(pair, low, high)
            || self.choose_in_place(pair, low, high)
            || self.compute_in_place(pair, low, high)
    }

    /// Whether `value` is needed for this pair alone.
    fn is_own_half(&self, value: Value) -> bool {
        self.uses.is_single(value) && self.lir[value].block == self.block && !self.is_scalar(value)
    }

    /// The second load has to wait for the first, which only LDS is quick enough for.
    fn is_half_load(&self, value: Value) -> bool {
        let Op::Load(memory) = self.lir[value].op else { return false };
        memory.bytes == 2
            && memory.access.space == Space::Local
            && !memory.access.flags.contains(AccessFlags::ORDERED)
            && self.is_own_half(value)
            && !self.half_loads.contains_key(&value)
    }

    fn load_in_place(&mut self, pair: Value, low: Value, high: Value) -> bool {
        // With error correction, such a load clears the other half.
        if !self.is_half_load(high) || self.isa.subtarget().sramecc.may_be_on() || low == high {
            return false;
        }
        let def = self.def(pair);
        if self.comes_before(low, high) {
            if self.lir.high_half_of(low).is_some() || self.is_scalar(low) {
                return false;
            }
            self.half_loads.insert(high, HalfLoad { is_high: true, def, other: Some(Kept::Low(low)) });
        } else if self.is_half_load(low) {
            let first = self.mir.new_vreg(Bank::Vector, 1);
            self.half_loads.insert(high, HalfLoad { is_high: true, def: first, other: None });
            self.half_loads.insert(low, HalfLoad { is_high: false, def, other: Some(Kept::High(first)) });
        } else {
            return false;
        }
        true
    }

    /// Whether `value` exists before `inst`, which is in the current block.
    fn comes_before(&mut self, value: Value, inst: Value) -> bool {
        if self.lir[value].block != self.block {
            return true;
        }
        if self.positions.is_empty() {
            self.positions.resize(self.lir.insts.len(), 0);
            for data in self.lir.blocks.values() {
                data.insts.iter().zip(1..).for_each(|(inst, position)| self.positions[inst.index()] = position);
            }
        }
        self.positions[value.index()] < self.positions[inst.index()]
    }

    /// The register that a half load leaves the other half of.
    pub(crate) fn kept_half(&mut self, other: Option<Kept>) -> Operand {
        match other {
            Some(Kept::Low(value)) => self.value_in(value, Bank::Vector),
            Some(Kept::High(operand)) => operand,
            None => Operand::None,
        }
    }

    fn half_choice(&self, half: Value) -> Option<HalfChoice> {
        let whole = self.lir.high_half_of(half).filter(|_| self.is_own_half(half));
        let select = whole.unwrap_or(half);
        let (Op::Select, &[condition, if_true, if_false]) = (self.lir[select].op, self.lir.operands(select)) else {
            return None;
        };
        let (condition, negated) = self.without_negation(condition);
        let arms = if negated { [if_true, if_false] } else { [if_false, if_true] }.map(|arm| match whole {
            Some(_) => (arm, true),
            None => {
                let arm = self.lir.low_bits(arm, 16);
                self.lir.high_half_of(arm).filter(|&it| !self.is_scalar(it)).map_or((arm, false), |it| (it, true))
            }
        });
        // An SGPR has no halves.
        let can_be_named = |&(arm, is_high): &(Value, bool)| {
            !is_high || self.lir.constant(arm).is_some() || self.bank(self.locate(arm, 0, 1).0) == Bank::Vector
        };
        (self.is_own_half(select) && arms.iter().all(can_be_named)).then_some(HalfChoice { condition, arms })
    }

    fn choose_in_place(&mut self, pair: Value, low: Value, high: Value) -> bool {
        if !self.isa.has(IsaOp::V_CNDMASK_B16) || !self.isa.names_halves() {
            return false;
        }
        let (Some(low), Some(high)) = (self.half_choice(low), self.half_choice(high)) else { return false };
        let (first, def) = (self.mir.new_vreg(Bank::Vector, 1), self.def(pair));
        self.choose_half(first, &low);
        self.choose_half(def, &high);
        self.keep_low_half(first).mods.op_sel |= HIGH_RESULT;
        true
    }

    fn choose_half(&mut self, def: Operand, choice: &HalfChoice) {
        let (mut mods, mut sources) = (Modifiers::default(), [self.source(choice.condition); 3]);
        for (index, &(arm, is_high)) in choice.arms.iter().enumerate() {
            sources[index] = match self.source(arm) {
                Source::Const(bits) => Source::Const(if is_high { bits >> 16 } else { bits & 0xffff }),
                Source::Undef => Source::Undef,
                source if is_high => {
                    mods.op_sel |= 1 << index;
                    self.in_bank(source, Bank::Vector, 1).into()
                }
                source => source,
            };
        }
        self.emit(IsaOp::V_CNDMASK_B16, &[def], &sources, mods);
    }

    fn compute_in_place(&mut self, pair: Value, low: Value, high: Value) -> bool {
        let Op::Machine(op, mods) = self.lir[high].op else { return false };
        let info = self.isa.info(op);
        let is_simple = info.class == Class::Valu
            && info.dst[0].ty.is_16_bit()
            && info.format != Format::Vop3p
            && info.tied.is_none()
            && !info.is(Traits::BYTE_SEL | Traits::SHORT_ONLY | Traits::DOT | Traits::CROSSES_LANES)
            && self.lir.modifiers(op, mods).control.is_none();
        let is_low_in_place = self.lir.high_half_of(low).is_none() && !self.is_scalar(low) && low != high;
        if !(is_simple && is_low_in_place && self.is_own_half(high) && self.lir.is_in_mode_of(high, self.block, pair)) {
            return false;
        }
        let (low, def) = (self.value_in(low, Bank::Vector), self.def(pair));
        // A count of uses may be out of date, so the instruction gets a register that no other user knows.
        let others = std::mem::take(&mut self.demands[high.index()]);
        let made = self.source(high);
        self.select_inst(high);
        self.demands[high.index()] = others;

        let last = *self.code.last().expect("an instruction was selected");
        let Some(mods) = self.high_half_modifiers(last.opcode, last.mods, self.mir.uses(&last)) else {
            self.alu(IsaOp::V_PERM_B32, def, &[made, low.into(), Source::Const(0x0504_0100)]);
            return true;
        };
        self.mir.operands[last.def_range().start] = def;
        self.keep_low_half(low).mods = mods;
        true
    }

    /// The modifiers with which an instruction writes its result to the high half, and keeps the low one.
    fn high_half_modifiers(&self, opcode: Opcode, mut mods: Modifiers, uses: &[Operand]) -> Option<Modifiers> {
        let Opcode::Machine(op) = opcode else { return None };
        let info = self.isa.info(op);
        if mods.control.is_none() && (info.is(Traits::OP_SEL) || self.isa.names_halves()) {
            return Some(Modifiers { op_sel: mods.op_sel | HIGH_RESULT, ..mods });
        }
        let (src_sel, sext) = match mods.control {
            Control::None => ([SDWA_DWORD; 2], [false; 2]),
            Control::Sdwa { src_sel, sext, .. } => (src_sel, sext),
            _ => return None,
        };
        mods.control = Control::Sdwa { dst_sel: SDWA_WORD_0 + 1, dst_unused: PRESERVE, src_sel, sext };
        let are_registers = uses.iter().all(|source| source.vreg().is_some());
        (self.isa.has_sdwa(op) && !info.is(Traits::WHOLE_DST) && are_registers && mods.op_sel == 0).then_some(mods)
    }

    /// Gives the latest instruction `old` as the extra source whose register it writes.
    fn keep_low_half(&mut self, old: Operand) -> &mut wavelift_mir::virt::Inst {
        let last = self.code.pop().expect("an instruction was selected");
        let def = self.mir.defs(&last)[0];
        let uses: smallvec::SmallVec<[Operand; 4]> = self.mir.uses(&last).iter().copied().chain([old]).collect();
        let inst = self.push(last.opcode, &[def], &uses);
        inst.mods = last.mods;
        inst
    }
}
