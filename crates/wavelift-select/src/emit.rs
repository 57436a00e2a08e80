//! Emits one instruction, after making its sources legal for their slots.

use smallvec::SmallVec;
use wavelift_isa::{Accepts, Bank, Class, Control, Format, Modifiers, Op, OpInfo, Reg, Slot, Traits, Type};
use wavelift_lir::effects::is_dpp;
use wavelift_mir::virt::{self, Opcode, Operand};
use wavelift_target::Features;

use super::Selector;
use super::operand::Source;

/// Five slots, and one source beyond them.
const MOST_SOURCES: usize = 6;

pub(super) type Sources = SmallVec<[Source; MOST_SOURCES]>;

/// The constant bus of one instruction: the SGPRs and the literal that it has taken so far.
struct Bus {
    taken: [Operand; MOST_SOURCES],
    count: usize,
    limit: usize,
}

impl Bus {
    fn has_room_for(&self, operand: Operand) -> bool {
        let is_literal = |operand: &Operand| matches!(operand, Operand::Literal(_));
        let taken = &self.taken[..self.count];
        taken.contains(&operand) || self.count < self.limit && !(is_literal(&operand) && taken.iter().any(is_literal))
    }

    fn take(&mut self, operand: Operand) -> Operand {
        if !self.taken[..self.count].contains(&operand) {
            self.taken[self.count] = operand;
            self.count += 1;
        }
        operand
    }
}

pub(super) fn inline(bits: u64, ty: Type) -> Option<Operand> {
    match wavelift_isa::Operand::inline(bits, ty)? {
        // LLVM and the hardware disagree on what a float constant is to a 16-bit integer operation.
        wavelift_isa::Operand::Inline(240..) if matches!(ty, Type::B16 | Type::PackedB16) => None,
        wavelift_isa::Operand::Inline(code) => Some(Operand::Inline(code)),
        _ => None,
    }
}

impl Selector<'_> {
    #[inline(never)]
    pub(super) fn push(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut virt::Inst {
        let inst = virt::Inst { origin: self.origin, ..self.mir.new_inst(opcode, defs, uses) };
        self.code.push_mut(inst)
    }

    pub(super) fn exec(&self) -> Operand {
        Operand::Physical(Reg::EXEC_LO, self.mask_dwords)
    }

    /// The one of two operations that works on a lane mask.
    pub(super) fn for_mask(&self, wave32: Op, wave64: Op) -> Op {
        if self.mask_dwords == 1 { wave32 } else { wave64 }
    }

    pub(super) fn new_mask(&mut self) -> Operand {
        self.mir.new_vreg(Bank::Scalar, self.mask_dwords)
    }

    /// A place for a carry that nothing reads.
    pub(super) fn discarded_mask(&mut self) -> Operand {
        match self.isa.encoding().has_null {
            true => Operand::Physical(Reg::NULL, self.mask_dwords),
            false => self.new_mask(),
        }
    }

    /// An ALU instruction with one result and the default modifiers.
    pub(super) fn alu(&mut self, op: Op, def: Operand, sources: &[Source]) {
        self.emit(op, &[def], sources, wavelift_isa::Inst::new(op).mods);
    }

    /// [`Selector::alu`] into a new register of one dword.
    pub(super) fn temporary(&mut self, op: Op, sources: &[Source]) -> Source {
        let bank = if op.info().class == Class::Valu { Bank::Vector } else { Bank::Scalar };
        let def = self.mir.new_vreg(bank, 1);
        self.alu(op, def, sources);
        def.into()
    }

    /// Any ALU instruction. Sources beyond the operation's slots are DPP's old value or the mask of `v_div_fmas`.
    pub(super) fn emit(&mut self, op: Op, defs: &[Operand], sources: &[Source], mods: Modifiers) {
        let mut uses = [Operand::None; MOST_SOURCES];
        let are_legal = self.take_as_they_are(op, sources, mods.control, &mut uses);
        let op = if are_legal { op } else { self.legalize(op, defs, sources, mods, &mut uses) };
        self.push(Opcode::Machine(op), defs, &uses[..sources.len()]).mods = mods;
    }

    /// Fills `uses` if the sources plainly need no copy, as most do. Returns whether that is so.
    #[inline]
    fn take_as_they_are(
        &self,
        op: Op,
        sources: &[Source],
        control: Control,
        uses: &mut [Operand; MOST_SOURCES],
    ) -> bool {
        let info = self.isa.info(op);
        if info.tied.is_some() || info.is(Traits::MFMA) || sources.len() > info.src.len() || !control.is_none() {
            return false;
        }
        let is_vector = info.class == Class::Valu;
        let (mut on_bus, mut literals) = (0, 0);
        for ((&source, slot), place) in sources.iter().zip(&info.src).zip(uses) {
            let kind;
            (*place, kind) = match source {
                Source::Reg(operand @ Operand::Virtual { reg, .. }) => match self.mir.vregs[reg].bank {
                    Bank::Vector => (operand, Accepts::VGPR),
                    Bank::Scalar => (operand, Accepts::SGPR),
                    Bank::Accumulator => return false,
                },
                Source::Const(bits) if !matches!(slot.ty, Type::PackedF32 | Type::PackedB32) => {
                    match (inline(bits, slot.ty), wavelift_isa::Operand::literal(bits, slot.ty)) {
                        (Some(inline), _) => (inline, Accepts::INLINE),
                        (None, Some(literal)) => (Operand::Literal(literal), Accepts::LITERAL),
                        (None, None) => return false,
                    }
                }
                _ => return false,
            };
            if !slot.accepts.contains(kind) {
                return false;
            }
            on_bus += u8::from(kind.intersects(Accepts::SGPR | Accepts::LITERAL));
            literals += u8::from(kind == Accepts::LITERAL);
        }
        (!is_vector || on_bus <= self.isa.constant_bus_limit(op))
            && literals <= u8::from(!is_vector || self.isa.subtarget().has(Features::VOP3_LITERAL))
    }

    /// Fills `uses` with legal operands for `sources`, and returns the operation that takes them.
    #[inline(never)]
    fn legalize(
        &mut self,
        mut op: Op,
        defs: &[Operand],
        sources: &[Source],
        mods: Modifiers,
        uses: &mut [Operand],
    ) -> Op {
        let mut info = self.isa.info(op);
        let is_vector = info.class == Class::Valu;
        let mut literal_slots =
            if !is_vector || self.isa.subtarget().has(Features::VOP3_LITERAL) { u8::MAX } else { 0 };
        let mut exchanges = false;
        if !mods.control.is_none() {
            literal_slots = 0;
        } else if literal_slots == 0
            && mods.are_default()
            && let Some(room) = self.room_for_literal(op, sources)
        {
            (op, exchanges) = room;
            (info, literal_slots) = (self.isa.info(op), 1);
        }
        let limit = if is_vector { self.isa.constant_bus_limit(op).into() } else { usize::MAX };
        let mut bus = Bus { taken: [Operand::None; MOST_SOURCES], count: 0, limit };
        let wave = self.isa.subtarget().wave;
        let mut accepted = [Accepts::empty(); MOST_SOURCES];
        let slot_at = |index: usize| info.src.get(index).copied().filter(|slot| slot.exists());
        for (index, accepts) in accepted[..sources.len()].iter_mut().enumerate() {
            *accepts = self.accepted(info, index, slot_at(index), defs, mods.control, literal_slots);
        }

        // What cannot be in a VGPR has the first claim to the constant bus.
        for must_be_scalar in [true, false] {
            for (index, &accepts) in accepted[..sources.len()].iter().enumerate() {
                if accepts.intersects(Accepts::VGPR | Accepts::AGPR) == must_be_scalar {
                    continue;
                }
                let (ty, dwords) = match slot_at(index) {
                    Some(slot) if info.is(Traits::ANY_FORMAT) => (
                        slot.ty,
                        self.isa.src_dwords(&wavelift_isa::Inst { mods, ..wavelift_isa::Inst::new(op) }, index),
                    ),
                    Some(slot) => (slot.ty, slot.dwords(wave)),
                    None if must_be_scalar => (Type::Mask, self.mask_dwords),
                    None => (info.dst[0].ty, info.dst[0].dwords(wave)),
                };
                // Equal sources share one operand. LLVM demands that of `v_div_scale`, whose first repeats another.
                let source_at = |index: usize| sources[index ^ usize::from(exchanges)];
                let shape = |index: usize| slot_at(index).map(|slot| (slot.ty, slot.dwords(wave), accepted[index]));
                let is_twin = |&earlier: &usize| {
                    source_at(earlier) == source_at(index)
                        && !info.is(Traits::ANY_FORMAT)
                        && shape(index).is_some_and(|own| shape(earlier) == Some(own))
                };
                uses[index] = match (0..index).find(is_twin) {
                    Some(earlier) => uses[earlier],
                    None => self.legal_source(source_at(index), ty, dwords, accepts, &mut bus),
                };
            }
        }
        op
    }

    /// Before GFX10 only the first source of a short encoding can be a literal. The operation that has one there, if
    /// any, and whether it takes the two sources exchanged.
    fn room_for_literal(&self, op: Op, sources: &[Source]) -> Option<(Op, bool)> {
        let info = self.isa.info(op);
        let is_literal =
            |source: Source, slot: Slot| matches!(source, Source::Const(bits) if inline(bits, slot.ty).is_none());
        let is_vgpr = |source: Source| matches!(source, Source::Reg(reg) if self.bank_of_operand(reg) == Bank::Vector);
        match (info.format, sources) {
            (Format::Vop1, _) => Some((op, false)),
            _ if info.format != Format::Vop2 || info.dst[1].exists() => None,
            (_, &[first, second]) if is_literal(first, info.src[0]) => is_vgpr(second).then_some((op, false)),
            (_, &[first, second]) if is_literal(second, info.src[1]) && is_vgpr(first) => {
                let twin = info.twin.or(info.is(Traits::COMMUTATIVE).then_some(op));
                twin.filter(|&twin| self.isa.has(twin)).map(|twin| (twin, true))
            }
            _ => None,
        }
    }

    /// What may stand in a source slot of this very instruction.
    fn accepted(
        &self,
        info: &OpInfo,
        index: usize,
        slot: Option<Slot>,
        defs: &[Operand],
        control: Control,
        literal_slots: u8,
    ) -> Accepts {
        let Some(slot) = slot else { return if is_dpp(control) { Accepts::VGPR } else { Accepts::SGPR } };
        let mut accepts = slot.accepts;
        accepts.set(Accepts::LITERAL, accepts.contains(Accepts::LITERAL) && literal_slots >> index & 1 == 1);
        let is_tied = info.tied == Some(index as u8);
        // A matrix operation's accumulator is in the same bank as its result.
        if is_tied || info.is(Traits::MFMA) && !info.is(Traits::SPARSE) && index == 2 {
            let bank = match defs.first().map(|&def| self.bank_of_operand(def)) {
                Some(Bank::Scalar) => Accepts::SGPR,
                Some(Bank::Accumulator) => Accepts::AGPR,
                _ => Accepts::VGPR,
            };
            let takes_no_constant = is_tied || self.isa.subtarget().has(Features::MFMA_INLINE_LITERAL_BUG);
            return if takes_no_constant { bank } else { accepts & Accepts::INLINE | bank };
        }
        if is_dpp(control) && slot.ty != Type::Mask { Accepts::VGPR } else { accepts }
    }

    fn legal_source(&mut self, source: Source, ty: Type, dwords: u8, accepts: Accepts, bus: &mut Bus) -> Operand {
        let vector_bank = match accepts & (Accepts::VGPR | Accepts::AGPR) {
            Accepts::AGPR => Some(Bank::Accumulator),
            banks if banks.is_empty() => None,
            _ => Some(Bank::Vector),
        };
        let fallback = vector_bank.unwrap_or(Bank::Scalar);
        let operand = match source {
            Source::Undef if accepts.contains(Accepts::INLINE) => return Operand::Inline(128),
            Source::Undef => self.in_bank(source, fallback, dwords),
            Source::Const(bits) => {
                // The high half of a packed operand is not implied by its low half.
                let is_whole = !matches!(ty, Type::PackedF32 | Type::PackedB32) || bits == 0;
                if let Some(inline) = inline(bits, ty).filter(|_| is_whole && accepts.contains(Accepts::INLINE)) {
                    return inline;
                }
                let literal = wavelift_isa::Operand::literal(bits, ty).map(Operand::Literal);
                match literal
                    .filter(|&literal| is_whole && accepts.contains(Accepts::LITERAL) && bus.has_room_for(literal))
                {
                    Some(literal) => literal,
                    None if accepts.contains(Accepts::SGPR) && bus.count < bus.limit => {
                        self.in_bank(source, Bank::Scalar, dwords)
                    }
                    None => self.in_bank(source, fallback, dwords),
                }
            }
            Source::Reg(plain @ (Operand::Inline(_) | Operand::None)) => return plain,
            Source::Reg(m0 @ Operand::Physical(Reg::M0, _)) => return m0,
            Source::Reg(operand) => match self.bank_of_operand(operand) {
                Bank::Scalar if accepts.contains(Accepts::SGPR) && bus.has_room_for(operand) => operand,
                Bank::Accumulator if accepts.contains(Accepts::AGPR) => operand,
                _ => self.in_bank(source, fallback, dwords),
            },
        };
        if self.bank_of_operand(operand) == Bank::Scalar { bus.take(operand) } else { operand }
    }
}
