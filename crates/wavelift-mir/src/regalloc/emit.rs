//! Writes the physical code of one instruction whose operands have their registers.

use smallvec::SmallVec;
use wavelift_isa::{Accepts, Bank, Op, Reg, Traits};

use super::assign::Assigner;
use super::file::Dword;
use super::rules::{form, part, width};
use crate::code::{Arg, Transfer, registers};
use crate::context::{Constraints, RETURN_ADDRESS, STACK_POINTER};
use crate::convention::has_buffer_scratch;
use crate::phys::Note;
use crate::virt::{Inst, Opcode, Operand};
use crate::{Error, phys};

impl<const W: usize> Assigner<'_, W> {
    pub(super) fn emit(&mut self, inst: &Inst) -> Result<(), Error> {
        let function = self.function;
        let (result, source) = (inst.def_range().start, inst.use_range().start);
        match inst.opcode {
            Opcode::Machine(op) => self.machine(inst, op),
            Opcode::Inputs(_) | Opcode::Phi | Opcode::Collect | Opcode::Fence | Opcode::Hint(_) => {}
            Opcode::ReadIndexed | Opcode::WriteIndexed => {
                let has_relative_moves = self.isa.has(Op::V_MOVRELS_B32);
                super::indexed::emit(&mut self.code, function, inst, &self.result.places, has_relative_moves);
            }
            Opcode::SlotAddress => {
                let placeholder = self.code.op(Op::S_MOV_B32, &[self.arg(result)], &[]);
                (placeholder.inst.src[0], placeholder.inst.literal) =
                    (wavelift_isa::Operand::Literal, inst.mods.imm as u32);
                if let Operand::Slot(slot) = function.operands[source] {
                    placeholder.note = Note::Slot(slot);
                }
            }
            Opcode::SymbolAddress(symbol) | Opcode::GotAddress(symbol) => {
                let placeholder = self.code.op(Op::S_GETPC_B64, &[self.arg(result)], &[]);
                let is_got = matches!(inst.opcode, Opcode::GotAddress(_));
                placeholder.note = if is_got { Note::GotAddress(symbol) } else { Note::SymbolAddress(symbol) };
                placeholder.inst.mods.imm = inst.mods.imm;
            }
            Opcode::ReadStackPointer => self.scale(Op::S_LSHR_B32, self.arg(result), STACK_POINTER.into()),
            Opcode::WriteStackPointer => self.scale(Op::S_LSHL_B32, STACK_POINTER.into(), self.arg(source)),
            Opcode::Call(id) => {
                let target = Arg::Regs(self.result.places[source], 2);
                self.code.op(Op::S_SWAPPC_B64, &[Arg::Regs(RETURN_ADDRESS, 2)], &[target]).note = Note::Call(id);
            }
            Opcode::TailCall(id) => {
                self.code.op(Op::S_SETPC_B64, &[], &[Arg::Regs(self.result.places[source], 2)]).note =
                    Note::TailCall(id);
            }
            Opcode::Return(_) if function.context.is_kernel => _ = self.code.op(Op::S_ENDPGM, &[], &[]),
            Opcode::Return(id) => {
                self.code.op(Op::S_SETPC_B64, &[], &[Arg::Regs(RETURN_ADDRESS, 2)]).note = Note::Return(id)
            }
            Opcode::Assembly(id) => self.assembly(inst, &function.context.constraints[id])?,
            Opcode::Wait(what) => self.code.op(Op::S_NOP, &[], &[]).note = Note::Wait(what),
            Opcode::AsyncMark => self.code.op(Op::S_NOP, &[], &[]).note = Note::AsyncMark,
            Opcode::AsyncWait(left) => self.code.op(Op::S_NOP, &[], &[]).note = Note::AsyncWait(left),
            Opcode::Spill => {
                let dwords = part(function.operands[source]).into_iter().flat_map(|(reg, mask)| Dword::all(reg, mask));
                let regs: SmallVec<[Reg; 8]> = dwords.map(|dword| self.file.places[dword]).collect();
                self.transfer(Transfer::Save, &regs, function.operands[source + 1], inst.mods.imm as u32);
            }
            Opcode::Reload => {
                let base = self.result.places[result];
                let regs: SmallVec<[Reg; 8]> =
                    (0..width(function.operands[result])).map(|it| base.plus(it as u16)).collect();
                self.transfer(Transfer::Restore, &regs, function.operands[source], inst.mods.imm as u32);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn assembly(&mut self, inst: &Inst, constraints: &Constraints) -> Result<(), Error> {
        let error = |message| Error { origin: inst.origin, message: format!("in inline assembly: {message}") };
        let text = super::assembly::substitute(self.function, inst, constraints, &self.result.places).map_err(error)?;
        for parsed in self.isa.parse_snippet(&text).map_err(|cause| error(cause.to_string()))? {
            // As in LLVM, it may list a stack register among its clobbers. It must not then write that.
            let written = parsed.dst.into_iter().flat_map(registers);
            if let Some(reg) =
                written.into_iter().find(|reg| self.limits.vital.contains(*reg) && constraints.clobbers.contains(reg))
            {
                return Err(error(super::limits::names_vital(reg)));
            }
            self.code.push(parsed).note = Note::Assembly;
        }
        Ok(())
    }

    fn arg(&self, position: usize) -> Arg {
        match self.function.operands[position] {
            Operand::Virtual { dwords, .. } => Arg::Regs(self.result.places[position], dwords),
            Operand::Physical(reg, dwords) => Arg::Regs(reg, dwords),
            other => match super::file::Content::of(other, 0) {
                super::file::Content::Constant(value) => Arg::Int((value as i32).into()),
                _ => Arg::Int(0),
            },
        }
    }

    /// Converts between a private address and the stack pointer, which with buffer scratch counts for the whole wave.
    fn scale(&mut self, shift: Op, dst: Arg, src: Arg) {
        let subtarget = self.isa.subtarget();
        if has_buffer_scratch(subtarget) {
            self.code.op(shift, &[dst], &[src, Arg::Int(subtarget.wave.lanes().ilog2().into())]);
        } else {
            self.code.op(Op::S_MOV_B32, &[dst], &[src]);
        }
    }

    #[inline(never)]
    pub(super) fn machine(&mut self, inst: &Inst, op: Op) {
        use wavelift_isa::Operand as Real;
        let (function, info) = (self.function, self.isa.info(op));
        let (defs, uses) = (function.defs(inst), function.uses(inst));
        let form = form(self.isa, op, info, inst.mods.control, uses);
        let phys::Inst { inst: real, note, .. } = self.code.insts.push_mut(phys::Inst {
            inst: wavelift_isa::Inst {
                op,
                form,
                dst: [Real::None; 2],
                src: [Real::None; 5],
                literal: 0,
                mods: inst.mods,
            },
            note: Note::None,
            access: inst.access,
            origin: inst.origin,
        });
        let mut convert = |operand: Operand, place: Reg, slot: wavelift_isa::Slot| match operand {
            _ if !slot.exists() => Real::None,
            Operand::Virtual { dwords, .. } => Real::Reg(place, dwords),
            Operand::None => Real::None,
            Operand::Physical(reg, dwords) => Real::Reg(reg, dwords),
            Operand::Inline(code) => Real::Inline(code),
            Operand::Literal(value) => {
                real.literal = value;
                Real::Literal
            }
            Operand::Undef(dwords) if slot.accepts.contains(Accepts::VGPR) => Real::Reg(Reg::vgpr(0), dwords),
            Operand::Undef(dwords) if slot.accepts.contains(Accepts::AGPR) => Real::Reg(Reg::agpr(0), dwords),
            Operand::Undef(dwords) => Real::Reg(Reg::sgpr(0), dwords),
            Operand::Slot(slot) => {
                *note = Note::Slot(slot);
                Real::None
            }
        };
        let (def_places, use_places) = (&self.result.places[inst.def_range()], &self.result.places[inst.use_range()]);
        for index in 0..defs.len().min(real.dst.len()) {
            real.dst[index] = convert(defs[index], def_places[index], info.dst[index]);
        }
        for index in 0..uses.len().min(real.src.len()) {
            real.src[index] = convert(uses[index], use_places[index], info.src[index]);
        }
        if let Some(tied) = info.tied.map(usize::from).filter(|_| !info.is(Traits::SWAP) && real.dst[0] != Real::None)
            && defs[0].vreg().is_some()
        {
            real.src[tied] = real.dst[0];
        }
        if form == wavelift_isa::Form::Short {
            // The masks that were copied to VCC from elsewhere.
            let rules = self.liveness.rules(function, inst);
            for index in (0..info.src_count()).filter(|&index| rules.fixed_use(index).is_some()) {
                real.src[index] = Real::Reg(Reg::VCC_LO, self.isa.subtarget().wave.mask_dwords());
            }
        }
    }

    /// Moves registers to or from the place of a spill or reload.
    fn transfer(&mut self, transfer: Transfer, regs: &[Reg], place: Operand, offset: u32) {
        match place {
            Operand::Slot(slot) if regs.iter().all(|reg| reg.bank() == Bank::Scalar) => {
                let borrowed = (self.copier.emergency_slot(), self.copier.spare);
                self.code.scalar_stack(transfer, regs, (slot, offset / 32 * 4, offset % 32), borrowed);
            }
            Operand::Slot(slot) => self.code.stack_all(transfer, regs, slot, offset),
            Operand::Physical(vgpr, _) => {
                regs.iter().zip(offset..).for_each(|(&sgpr, lane)| self.code.lane(transfer, sgpr, vgpr, lane));
            }
            _ => {}
        }
    }
}
