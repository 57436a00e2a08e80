//! Selects [`Op::Machine`]: folds signs and halves into modifiers, and finds scalar twins.

use smallvec::SmallVec;
use wavelift_isa::{Accepts, Bank, Class, Format, Modifiers, Op as IsaOp, OpInfo, Reg, Traits, Type as IsaType};
use wavelift_lir::uniformity::{is_funnel_shift, scalar_twin};
use wavelift_lir::{Float, Op, Type, Value};
use wavelift_mir::virt::{Opcode, Operand};
use wavelift_target::Features;

use super::Selector;
use super::emit::{Sources, inline};
use super::fuse::writes_every_lane;
use super::operand::Source;

/// A value with the changes of sign that were taken off it.
#[derive(Clone, Copy)]
pub(super) struct Signed {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
}

impl Selector<'_> {
    pub(super) fn machine(&mut self, value: Value, op: IsaOp, mods: Modifiers) {
        let operands = self.lir.operands(value);
        let info = self.isa.info(op);
        if info.class != Class::Valu {
            return self.non_vector_machine(value, op, mods);
        }
        if op == IsaOp::V_WRITELANE_B32 && self.may_lanes_wait() {
            return self.write_active_lane(value);
        }
        let is_scalar_result = self.is_scalar(value) && info.dst[0].accepts != Accepts::SGPR;
        if is_scalar_result
            && operands.iter().all(|&operand| self.is_scalar(operand))
            && let Some(twin) = scalar_twin(self.isa, op, mods)
        {
            return self.scalar_machine(value, twin);
        }
        if is_scalar_result && is_funnel_shift(op, mods) && operands.iter().all(|&operand| self.is_scalar(operand)) {
            return self.scalar_funnel_shift(value);
        }
        let mut defs = SmallVec::<[Operand; 2]>::new();
        if is_scalar_result && info.dst[0].exists() {
            defs.push(self.mir.new_vreg(Bank::Vector, self.dwords(value)));
        } else if info.dst[0].exists() {
            defs.push(self.def(value));
        }
        if info.dst[1].exists() {
            defs.push(match self.results.get(&(value, 1)) {
                Some(&second) => self.def(second),
                None if info.dst[1].ty == IsaType::Mask => self.discarded_mask(),
                None => self.mir.new_vreg(Bank::Vector, 1),
            });
        }
        if !mods.are_default() || !self.absorb_dpp(value, op) {
            self.fused_machine(value, op, &defs, mods);
        }
        if is_scalar_result && !defs.is_empty() {
            let def = self.def(value);
            self.read_first_lane(def, defs[0].into());
        }
    }

    fn fused_machine(&mut self, value: Value, op: IsaOp, defs: &[Operand], mods: Modifiers) {
        let fused = self.contraction(value, op, mods).or_else(|| self.three_way_bound(value, op, mods));
        let (op, operands, mods) = match &fused {
            Some((op, operands, mods)) => (*op, operands.as_slice(), *mods),
            None => (op, self.lir.operands(value), mods),
        };
        let singles: SmallVec<[_; 3]> = operands.iter().take(3).map(|&operand| (operand, 0)).collect();
        if self.gains_by_mixing(op, &singles, value) && mods.control.is_none() && mods.omod == 0 {
            return self.mix(op, defs[0], &singles, mods, value);
        }
        let is_plain = mods.are_default() && !self.is_scalar(value);
        if !(is_plain && self.absorb_fields(value, op, operands) || self.unpack(value, op, operands, mods)) {
            self.vector_machine(op, defs, operands, mods);
        }
    }

    /// `v_alignbit_b32` on the scalar unit, so that a chain of uniform rotations stays there.
    fn scalar_funnel_shift(&mut self, value: Value) {
        let &[high, low, amount] = self.lir.operands(value) else { unreachable!("v_alignbit has three operands") };
        let halves = [low, high].map(|half| self.source(half).pieces(1)[0]);
        let amount = match self.source(amount) {
            Source::Const(bits) => Source::Const(bits % 32),
            amount => self.temporary(IsaOp::S_AND_B32, &[amount, Source::Const(31)]),
        };
        let [pair, shifted] = [(); 2].map(|()| self.mir.new_vreg(Bank::Scalar, 2));
        self.push(Opcode::Collect, &[pair], &halves);
        self.alu(IsaOp::S_LSHR_B64, shifted, &[pair.into(), amount]);
        let (def, reg) = (self.def(value), shifted.vreg().expect("a result is virtual"));
        self.push(Opcode::Collect, &[def], &[Operand::Virtual { reg, first: 0, dwords: 1 }]);
    }

    fn scalar_machine(&mut self, value: Value, op: IsaOp) {
        let (def, fused) = (self.def(value), self.scalar_contraction(value, op));
        let (op, operands) = fused.as_ref().map_or((op, self.lir.operands(value)), |all| (IsaOp::S_FMAC_F32, all));
        let mut sources: Sources = operands.iter().map(|&operand| self.source(operand)).collect();
        match (op, sources.get(1).copied()) {
            (IsaOp::S_BCNT1_I32_B32, Some(Source::Const(0))) => sources.truncate(1),
            (IsaOp::S_BCNT1_I32_B32, Some(addend)) => {
                let count = self.temporary(op, &sources[..1]);
                return self.alu(IsaOp::S_ADD_I32, def, &[count, addend]);
            }
            _ => {}
        }
        self.alu(op, def, &sources);
    }

    /// A scalar, buffer or DS instruction, whose operands need no more than to be in the right bank.
    fn non_vector_machine(&mut self, value: Value, op: IsaOp, mods: Modifiers) {
        let info = self.isa.info(op);
        let (operands, extra) = self.lir.operands(value).split_at(self.lir.operands(value).len().min(info.src_count()));
        let defs: SmallVec<[Operand; 1]> =
            (self.lir[value].ty != Type::VOID).then(|| self.def(value)).into_iter().collect();
        if info.class == Class::Salu {
            let sources: Sources = operands.iter().map(|&operand| self.optional_source(operand)).collect();
            self.set_m0(extra);
            return self.emit(op, &defs, &sources, mods);
        }
        let mut uses = SmallVec::<[Operand; 5]>::new();
        for (&operand, slot) in operands.iter().zip(info.src) {
            let is_restricted = self.isa.subtarget().has(Features::RESTRICTED_SOFFSET);
            uses.push(match self.lir.constant(operand).and_then(|bits| inline(bits, IsaType::B32)) {
                _ if operand == Value::NONE => Operand::None,
                _ if slot.accepts.contains(Accepts::VGPR) => self.value_in(operand, Bank::Vector),
                Some(Operand::Inline(128)) if is_restricted && self.dwords(operand) == 1 => {
                    Operand::Physical(Reg::NULL, 1)
                }
                Some(constant) if slot.accepts.contains(Accepts::INLINE) && !is_restricted => constant,
                _ => self.value_in(operand, Bank::Scalar),
            });
        }
        self.set_m0(extra);
        let access = self.lir.access_of_machine(value);
        let inst = self.push(Opcode::Machine(op), &defs, &uses);
        (inst.mods, inst.access) = (mods, access);
    }

    /// Puts the last of the operands that have no slot, if there is one, in M0.
    pub(super) fn set_m0(&mut self, extra: &[Value]) {
        if let Some(&value) = extra.last().filter(|&&value| value != Value::NONE) {
            let source = self.source(value);
            self.alu(IsaOp::S_MOV_B32, Operand::Physical(Reg::M0, 1), &[source]);
        }
    }

    fn optional_source(&mut self, value: Value) -> Source {
        if value == Value::NONE { Operand::None.into() } else { self.source(value) }
    }

    pub(super) fn signed(&self, mut value: Value, float: Float) -> Signed {
        let (mut neg, mut abs) = (false, false);
        loop {
            match self.lir[value].op {
                Op::FNeg(of) if of == float => neg ^= !abs,
                Op::FAbs(of) if of == float => abs = true,
                _ => return Signed { value, neg, abs },
            }
            value = self.lir.operands(value)[0];
        }
    }

    fn vector_machine(&mut self, op: IsaOp, defs: &[Operand], operands: &[Value], mut mods: Modifiers) {
        let info = self.isa.info(op);
        let mut sources = Sources::new();
        for (index, &operand) in operands.iter().enumerate() {
            let source = match info.src.get(index).filter(|slot| slot.exists() && operand != Value::NONE) {
                None if writes_every_lane(mods.control) => Source::Undef,
                None => self.optional_source(operand),
                Some(_) if info.is(Traits::MFMA | Traits::WMMA) => self.matrix_source(operand),
                Some(_) if !mods.control.is_none() || info.tied == Some(index as u8) => self.source(operand),
                Some(_) if info.format == Format::Vop3p && !info.is(Traits::MIX) => {
                    self.packed_source(info, index, operand, &mut mods)
                }
                Some(_) => self.modified_source(info, index, operand, &mut mods),
            };
            sources.push(match source {
                Source::Const(bits) if info.is_disputed_constant(index, bits, &mods) => {
                    self.in_bank(source, Bank::Scalar, 1).into()
                }
                _ if info.src.get(index).is_some_and(|slot| {
                    self.is_misread(slot.ty, source, (mods.op_sel | mods.op_sel_hi) >> index & 1 == 1)
                }) =>
                {
                    self.in_bank(source, Bank::Vector, info.src[index].dwords(self.isa.subtarget().wave)).into()
                }
                _ => source,
            });
        }
        if op == IsaOp::V_WRITELANE_B32 {
            self.lane_through_m0(&mut sources);
        }
        if !(op == IsaOp::V_FMA_F32 && self.fma_with_literal(defs[0], &sources, mods)) {
            self.emit(op, defs, &sources, mods);
        }
    }

    /// Whether a source of this type means something else on this processor unless it is in VGPRs.
    #[inline]
    fn is_misread(&self, ty: IsaType, source: Source, picks_high: bool) -> bool {
        let has = |feature| self.isa.subtarget().has(feature);
        match (ty, source) {
            (IsaType::Bf16 | IsaType::PackedBf16, Source::Const(1..)) => {
                has(Features::BF16_INLINE_CONST_FROM_UPPER_FP32)
            }
            (IsaType::PackedF32, _) if picks_high && has(Features::PACKED_FP32_READS_ONE_SGPR) => match source {
                Source::Const(bits) => bits != 0,
                Source::Reg(operand) => self.bank_of_operand(operand) == Bank::Scalar,
                Source::Undef => false,
            },
            _ => false,
        }
    }

    /// Whether a disabled lane may still need its registers, in another branch or in a caller.
    fn may_lanes_wait(&self) -> bool {
        !self.lir.context.is_kernel || self.uniformity.flow.blocks[self.block].waiting.is_some()
    }

    /// `v_writelane` as a choice. The instruction ignores EXEC, and a disabled lane may hold anything in its result.
    fn write_active_lane(&mut self, value: Value) {
        let &[new, lane, old] = self.lir.operands(value) else { unreachable!("v_writelane has three operands") };
        let [new, lane] = [new, lane].map(|operand| match self.source(operand) {
            source @ Source::Reg(_) => self.in_bank(source, Bank::Scalar, 1).into(),
            constant => constant,
        });
        let (def, old, mask) = (self.def(value), self.source(old), self.new_mask());
        self.alu(self.for_mask(IsaOp::S_LSHL_B32, IsaOp::S_LSHL_B64), mask, &[Source::Const(1), lane]);
        self.alu(IsaOp::V_CNDMASK_B32, def, &[old, new, mask.into()]);
    }

    /// Before GFX10, the value and the lane of `v_writelane` fit on the constant bus together only if the lane is in M0.
    fn lane_through_m0(&mut self, sources: &mut [Source]) {
        let is_inline = |source: Source| matches!(source, Source::Const(bits) if inline(bits, IsaType::B32).is_some());
        if self.isa.constant_bus_limit(IsaOp::V_WRITELANE_B32) == 1 && !is_inline(sources[0]) && !is_inline(sources[1])
        {
            let m0 = Operand::Physical(Reg::M0, 1);
            self.alu(IsaOp::S_MOV_B32, m0, &[sources[1]]);
            sources[1] = m0.into();
        }
    }

    /// Uses `v_fmaak` or `v_fmamk` where VOP3 has no room for a literal. Returns whether it could.
    pub(super) fn fma_with_literal(&mut self, def: Operand, sources: &[Source], mods: Modifiers) -> bool {
        if self.isa.subtarget().has(Features::VOP3_LITERAL) || !mods.are_default() {
            return false;
        }
        let operands = [0, 1, 2].map(|index| match sources[index] {
            Source::Reg(operand) if self.bank_of_operand(operand) == Bank::Vector => operand,
            Source::Const(bits) => inline(bits, IsaType::F32).unwrap_or(Operand::Literal(bits as u32)),
            _ => Operand::None,
        });
        use Operand::{Inline, Literal, Virtual};
        let (op, uses) = match operands {
            [a @ (Virtual { .. } | Inline(_)), b @ Virtual { .. }, k @ Literal(_)]
            | [b @ Virtual { .. }, a @ Inline(_), k @ Literal(_)] => (IsaOp::V_FMAAK_F32, [a, b, k]),
            [a @ Virtual { .. }, k @ Literal(_), c @ Virtual { .. }]
            | [k @ Literal(_), a @ Virtual { .. }, c @ Virtual { .. }] => (IsaOp::V_FMAMK_F32, [a, k, c]),
            _ => return false,
        };
        if self.isa.has(op) {
            self.push(Opcode::Machine(op), &[def], &uses);
        }
        self.isa.has(op)
    }

    /// A matrix whose dwords are all the same constant may be an inline constant.
    fn matrix_source(&mut self, value: Value) -> Source {
        let is_zero = |index| self.lir.constant(self.locate(value, index, 1).0) == Some(0);
        if self.lir[value].ty != Type::BOOL && (0..self.dwords(value)).all(is_zero) {
            Source::Const(0)
        } else {
            self.source(value)
        }
    }

    /// A source of a VOP3 or mixed-precision instruction, with its sign and half in `mods`.
    pub(super) fn modified_source(
        &mut self,
        info: &OpInfo,
        index: usize,
        mut value: Value,
        mods: &mut Modifiers,
    ) -> Source {
        let (slot, bit) = (info.src[index], 1 << index);
        let is_mix = info.is(Traits::MIX);
        let is_half = if is_mix { mods.op_sel_hi & bit != 0 } else { slot.ty.is_16_bit() };
        let float = match slot.ty {
            _ if is_half => Float::F16,
            IsaType::F64 => Float::F64,
            _ => Float::F32,
        };
        let reads_low = mods.op_sel & bit == 0;
        let is_float = is_mix || matches!(slot.ty, IsaType::F16 | IsaType::F32 | IsaType::F64);
        if is_float && (is_mix || slot.accepts.contains(Accepts::NEG_ABS)) && !info.is(Traits::SHORT_ONLY) && reads_low
        {
            let signed = self.signed(value, float);
            // Where VOP3 has a carry out, it has no room for `abs`.
            if !(signed.abs && info.dst[1].exists()) {
                value = signed.value;
                mods.neg ^= if signed.neg && mods.abs & bit == 0 { bit } else { 0 };
                mods.abs |= if signed.abs { bit } else { 0 };
            }
        }
        let selects_halves = is_mix || info.is(Traits::OP_SEL) || self.isa.names_halves();
        if is_half && reads_low && !info.is(Traits::BYTE_SEL) {
            value = self.lir.low_bits(value, 16);
            if let Some(whole) = self.lir.high_half_of(value).filter(|&whole| selects_halves && !self.is_scalar(whole))
            {
                value = whole;
                mods.op_sel |= bit;
            } else if self.lir[value].is(Op::Select) {
                return self.low_half(value);
            }
        }
        match self.source(value) {
            // A constant would be read as a float or as a half depending on the processor.
            source @ Source::Const(1..) if is_mix => self.in_bank(source, Bank::Scalar, 1).into(),
            source => source,
        }
    }
}
