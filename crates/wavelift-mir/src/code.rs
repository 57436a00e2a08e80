//! Builds the physical instructions that allocation and frame layout insert.

use wavelift_isa::{Bank, Form, Isa, Op, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use crate::context::{SCRATCH_RESOURCE, Slot};
use crate::convention::has_buffer_scratch;
use crate::phys::{Inst, Note};
use crate::regset::span_mask;
use crate::{Access, Origin, Space};

/// A source of an inserted instruction.
#[derive(Clone, Copy)]
pub(crate) enum Arg {
    Regs(Reg, u8),
    /// A 32-bit constant, or one of 64 bits that is small enough to be inline.
    Int(i64),
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Self {
        Self::Regs(reg, 1)
    }
}

/// Which way data moves between a register and its place in the frame or in a lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Save,
    Restore,
}

/// A list of instructions that grows at its end.
pub(crate) struct Code {
    pub(crate) isa: Isa,
    pub(crate) insts: Vec<Inst>,
    /// That of the instructions to come.
    pub(crate) origin: Origin,
    /// What values pass through between AGPRs in a file of their own and anything but VGPRs.
    pub(crate) spare_vgpr: Option<Reg>,
}

impl Code {
    pub(crate) fn new(isa: Isa) -> Self {
        Self { isa, insts: Vec::new(), origin: Origin::NONE, spare_vgpr: None }
    }

    #[inline]
    pub(crate) fn push(&mut self, inst: wavelift_isa::Inst) -> &mut Inst {
        self.insts.push_mut(Inst { inst, note: Note::None, access: Access::default(), origin: self.origin })
    }

    pub(crate) fn op(&mut self, op: Op, dst: &[Arg], src: &[Arg]) -> &mut Inst {
        let mut inst = wavelift_isa::Inst::new(op);
        let info = self.isa.info(op);
        if info.is(Traits::SHORT_ONLY) {
            inst.form = Form::Short;
        }
        for (slot, &arg) in inst.dst.iter_mut().zip(dst).chain(inst.src.iter_mut().zip(src)) {
            *slot = match arg {
                Arg::Regs(reg, count) => Operand::Reg(reg, count),
                Arg::Int(value) => Operand::int(value).unwrap_or_else(|| {
                    inst.literal = value as u32;
                    Operand::Literal
                }),
            };
        }
        self.push(inst)
    }

    /// Copies one register, of any banks but from a vector to a scalar one.
    pub(crate) fn copy(&mut self, dst: Reg, src: Reg) {
        if let Some(spare) = self.spare_vgpr.filter(|_| dst.bank() == Bank::Accumulator && src.bank() != Bank::Vector) {
            self.copy(spare, src);
            return self.copy(dst, spare);
        }
        let op = match (dst.bank(), src.bank()) {
            (Bank::Scalar, _) => Op::S_MOV_B32,
            (Bank::Vector, Bank::Accumulator) => Op::V_ACCVGPR_READ_B32,
            (Bank::Vector, _) => Op::V_MOV_B32,
            (Bank::Accumulator, Bank::Accumulator) => Op::V_ACCVGPR_MOV_B32,
            (Bank::Accumulator, _) => Op::V_ACCVGPR_WRITE_B32,
        };
        self.op(op, &[dst.into()], &[src.into()]);
    }

    /// Copies two registers to an aligned pair, if one instruction can.
    pub(crate) fn copy_pair(&mut self, dst: Reg, [low, high]: [Reg; 2]) -> bool {
        let pair = |reg: Reg| Arg::Regs(Reg(reg.0 & !1), 2);
        let is_pair = low.0 % 2 == 0 && high == low.plus(1);
        let op = match (dst.bank(), low.bank(), high.bank()) {
            (Bank::Scalar, ..) if is_pair => Op::S_MOV_B64,
            (Bank::Vector, Bank::Scalar | Bank::Vector, _) if is_pair && self.isa.has(Op::V_MOV_B64) => Op::V_MOV_B64,
            (Bank::Vector, Bank::Vector, Bank::Vector) => Op::V_PK_MOV_B32,
            (Bank::Vector, Bank::Scalar, _) if is_pair => Op::V_PK_MOV_B32,
            _ => return false,
        };
        if op != Op::V_PK_MOV_B32 {
            self.op(op, &[pair(dst)], &[pair(low)]);
        } else if self.isa.subtarget().has(Features::PACKED_FP32_OPS) && self.isa.has(op) {
            // Each half of the result takes either half of one source.
            self.op(op, &[pair(dst)], &[pair(low), pair(high)]).inst.mods.op_sel = (low.0 % 2 + high.0 % 2 * 2) as u8;
        } else {
            return false;
        }
        true
    }

    /// Puts a constant in a register. An AGPR takes no literal, which then passes through the spare VGPR, or
    /// else the SGPR `spare`.
    pub(crate) fn constant(&mut self, dst: Reg, value: u32, spare: Reg) {
        let inline = Operand::inline(value.into(), Type::B32);
        let op = match dst.bank() {
            Bank::Scalar => Op::S_MOV_B32,
            Bank::Vector => Op::V_MOV_B32,
            Bank::Accumulator if inline.is_some() => Op::V_ACCVGPR_WRITE_B32,
            Bank::Accumulator => {
                let spare = self.spare_vgpr.unwrap_or(spare);
                self.constant(spare, value, spare);
                return self.copy(dst, spare);
            }
        };
        let inst = &mut self.op(op, &[dst.into()], &[]).inst;
        inst.src[0] = inline.unwrap_or(Operand::Literal);
        if inline.is_none() {
            inst.literal = value;
            // Before GFX10 only this form has room for a literal.
            inst.form = if op == Op::V_MOV_B32 { Form::Short } else { Form::Full };
        }
    }

    /// Puts a constant in an aligned pair, if one instruction can.
    pub(crate) fn constant_pair(&mut self, dst: Reg, value: u64) -> bool {
        let op = match dst.bank() {
            Bank::Scalar => Op::S_MOV_B64,
            Bank::Vector if self.isa.has(Op::V_MOV_B64) => Op::V_MOV_B64,
            _ => return false,
        };
        let Some(inline) = Operand::inline(value, Type::B64) else { return false };
        self.op(op, &[Arg::Regs(dst, 2)], &[]).inst.src[0] = inline;
        true
    }

    /// Moves an SGPR to or from one lane of a VGPR, whether or not the lane is enabled.
    pub(crate) fn lane(&mut self, transfer: Transfer, sgpr: Reg, vgpr: Reg, lane: u32) {
        let lane = Arg::Int(lane.into());
        match transfer {
            Transfer::Save => self.op(Op::V_WRITELANE_B32, &[vgpr.into()], &[sgpr.into(), lane, vgpr.into()]),
            Transfer::Restore => self.op(Op::V_READLANE_B32, &[sgpr.into()], &[vgpr.into(), lane]),
        };
    }

    /// Moves the enabled lanes of `count` vector registers to or from a stack object.
    pub(crate) fn stack(&mut self, transfer: Transfer, first: Reg, count: u32, slot: Slot, offset: u32) {
        const SCRATCH: [[Op; 2]; 4] = [
            [Op::SCRATCH_STORE_DWORD, Op::SCRATCH_LOAD_DWORD],
            [Op::SCRATCH_STORE_DWORDX2, Op::SCRATCH_LOAD_DWORDX2],
            [Op::SCRATCH_STORE_DWORDX3, Op::SCRATCH_LOAD_DWORDX3],
            [Op::SCRATCH_STORE_DWORDX4, Op::SCRATCH_LOAD_DWORDX4],
        ];
        if let Some(spare) = self.spare_vgpr.filter(|_| first.bank() == Bank::Accumulator) {
            return (0..count)
                .for_each(|at| self.stack_through(spare, transfer, first.plus(at as u16), slot, offset + 4 * at));
        }
        let subtarget = self.isa.subtarget();
        let buffer = has_buffer_scratch(subtarget);
        let mut done = 0;
        while done < count {
            let reg = first.plus(done as u16);
            // The scratch resource interleaves the lanes dword by dword.
            let single = buffer || reg.0 % 2 == 1 && subtarget.has(Features::VGPR_ALIGN2);
            let dwords = if single { 1 } else { (count - done).min(4) };
            let ops =
                if buffer { [Op::BUFFER_STORE_DWORD, Op::BUFFER_LOAD_DWORD] } else { SCRATCH[dwords as usize - 1] };
            let mut inst = wavelift_isa::Inst::new(ops[transfer as usize]);
            *(if transfer == Transfer::Save { &mut inst.src[1] } else { &mut inst.dst[0] }) =
                Operand::Reg(reg, dwords as u8);
            if buffer {
                inst.src[2] = Operand::Reg(SCRATCH_RESOURCE, 4);
            }
            inst.mods.imm = (offset + 4 * done) as i32;
            let inst = self.push(inst);
            inst.note = Note::Slot(slot);
            inst.access.space = Space::Private;
            done += dwords;
        }
    }

    fn stack_through(&mut self, vgpr: Reg, transfer: Transfer, agpr: Reg, slot: Slot, offset: u32) {
        if transfer == Transfer::Save {
            self.copy(vgpr, agpr);
        }
        self.stack(transfer, vgpr, 1, slot, offset);
        if transfer == Transfer::Restore {
            self.copy(agpr, vgpr);
        }
    }

    /// [`Self::stack`] for any vector registers, which lie side by side in the object.
    pub(crate) fn stack_all(&mut self, transfer: Transfer, regs: &[Reg], slot: Slot, mut offset: u32) {
        for run in regs.chunk_by(|low, high| *high == low.plus(1) && high.bank() == low.bank()) {
            self.stack(transfer, run[0], run.len() as u32, slot, offset);
            offset += 4 * run.len() as u32;
        }
    }

    /// Moves SGPRs to or from the lanes of one dword of a stack object, from `first_lane` on and below lane 32.
    ///
    /// They pass through v0, which waits in the slot `emergency`, while the first register of `spare` holds the low
    /// half of EXEC. The high half may be anything: its lanes get their v0 back and their part of the object is unused.
    pub(crate) fn scalar_stack(
        &mut self,
        transfer: Transfer,
        sgprs: &[Reg],
        (slot, offset, first_lane): (Slot, u32, u32),
        (emergency, spare): (Slot, Reg),
    ) {
        let carrier = Reg::vgpr(0);
        self.copy(spare, Reg::EXEC_LO);
        self.constant(Reg::EXEC_LO, span_mask(first_lane, sgprs.len() as u32), spare);
        self.stack(Transfer::Save, carrier, 1, emergency, 0);
        if transfer == Transfer::Restore {
            self.stack(transfer, carrier, 1, slot, offset);
        }
        sgprs.iter().zip(first_lane..).for_each(|(&sgpr, lane)| self.lane(transfer, sgpr, carrier, lane));
        if transfer == Transfer::Save {
            self.stack(transfer, carrier, 1, slot, offset);
        }
        self.stack(Transfer::Restore, carrier, 1, emergency, 0);
        self.copy(Reg::EXEC_LO, spare);
    }
}

/// The registers that an operand names.
pub(crate) fn registers(operand: Operand) -> impl Iterator<Item = Reg> {
    let (first, count) = if let Operand::Reg(reg, count) = operand { (reg, count) } else { (Reg(0), 0) };
    (0..count).map(move |index| first.plus(index.into()))
}
