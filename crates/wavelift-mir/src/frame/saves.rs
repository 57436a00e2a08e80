//! The prologue and epilogue of a function that is called.
//!
//! The callee-saved registers that it writes are saved just above its arguments before the stack pointer moves, and
//! restored after that is back. SGPRs wait in the lanes of a VGPR, which is itself saved with every lane enabled, as
//! are those that hold spilled SGPRs. VCC is free at both ends, and keeps EXEC meanwhile.

use wavelift_isa::{Bank, Isa, Op, Reg};

use super::Survey;
use super::address::{resolve, scaled};
use super::layout::{Layout, Linkage};
use crate::Error;
use crate::code::{Arg, Code, Transfer};
use crate::context::{BASE_POINTER, Context, FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER, Slot, SlotData, SlotKind};
use crate::convention::{callee_saved, realigns_frame, spare_sgprs};
use crate::phys::{Function, Inst};
use crate::regset::Regs;

/// The SGPRs that one VGPR, or one dword of the frame, holds.
const LANES: usize = 32;

pub(super) struct Saves {
    sgprs: Vec<Reg>,
    /// The VGPRs that hold them. Without any, they are in memory.
    carriers: Vec<Reg>,
    /// Saved in all lanes, the carriers among them.
    whole_wave: Vec<Reg>,
    /// Saved in the enabled lanes.
    vectors: Vec<Reg>,
    /// The stack object that holds all of these.
    slot: Option<Slot>,
    moves_stack_pointer: bool,
    pub(super) has_frame_pointer: bool,
}

impl Saves {
    pub(super) fn new(function: &mut Function, survey: &Survey) -> Self {
        let context = &mut function.context;
        let realigns = realigns_frame(context);
        let is_dynamic = context.frame.has_dynamic_allocas || survey.written.contains(STACK_POINTER);
        // Offsets cannot be negative, so a moved stack pointer is no way to reach the frame.
        let has_frame_pointer = realigns || is_dynamic || survey.has_calls && !survey.addressing.is_empty();
        let mut written = survey.written;
        written.remove(STACK_POINTER);
        for (needed, reg) in [(has_frame_pointer, FRAME_POINTER), (realigns, BASE_POINTER)] {
            if needed {
                written.insert(reg);
            }
        }
        context.frame.lane_vgprs.iter().for_each(|&reg| written.remove(reg));
        let must_keep = callee_saved(&context.subtarget).with(RETURN_ADDRESS).with(RETURN_ADDRESS.plus(1));
        let (sgprs, vectors): (Vec<Reg>, Vec<Reg>) =
            Regs(written.0 & must_keep.0).iter().partition(|reg| reg.bank() == Bank::Scalar);

        let agprs_in_the_way = if context.subtarget.has_separate_agprs() { 0 } else { function.usage.agprs };
        let room = context.budget.vgprs.saturating_sub(agprs_in_the_way.next_multiple_of(4));
        let unused = (function.usage.vgprs..room.min(context.subtarget.addressable_vgprs() as u16)).map(Reg::vgpr);
        let groups = sgprs.len().div_ceil(LANES);
        let mut carriers: Vec<Reg> =
            unused.filter(|&reg| !survey.destroyed_by_calls.contains(reg)).take(groups).collect();
        if carriers.len() < groups || !context.budget.spill_sgprs_to_lanes {
            carriers.clear();
        }
        let whole_wave: Vec<Reg> = carriers.iter().chain(&context.frame.lane_vgprs).copied().collect();
        let in_memory = if carriers.len() < groups { 1 + groups } else { 0 };
        let size = 4 * (in_memory + whole_wave.len() + vectors.len()) as u32;
        let slot =
            (size > 0).then(|| context.frame.slots.push(SlotData { kind: SlotKind::Spill, size, align: 4, offset: 0 }));
        Self {
            sgprs,
            carriers,
            whole_wave,
            vectors,
            slot,
            moves_stack_pointer: survey.has_calls || is_dynamic,
            has_frame_pointer,
        }
    }

    pub(super) fn linkage(&self) -> Linkage {
        let Self { slot, moves_stack_pointer, has_frame_pointer, .. } = *self;
        Linkage { save_area: slot, moves_stack_pointer, has_frame_pointer }
    }

    /// The prologue, and the code that stands before each return and tail call.
    pub(super) fn code(&self, context: &Context, layout: &Layout) -> Result<[Vec<Inst>; 2], Error> {
        let isa = Isa::new(context.subtarget);
        let (mut entry, mut exit) = (Code::new(isa), Code::new(isa));
        let add = |code: &mut Code, dst: Reg, src: Reg, bytes: i64| {
            code.op(Op::S_ADD_I32, &[dst.into()], &[src.into(), Arg::Int(scaled(context.subtarget, bytes))]);
        };

        self.whole_wave(&mut entry, Transfer::Save);
        self.others(&mut entry, Transfer::Save, context);
        if let Some((start, align)) = layout.realigned {
            entry.copy(BASE_POINTER, STACK_POINTER);
            add(&mut entry, FRAME_POINTER, STACK_POINTER, i64::from(start) + i64::from(align) - 1);
            let mask = Arg::Int(-scaled(context.subtarget, align.into()));
            entry.op(Op::S_AND_B32, &[FRAME_POINTER.into()], &[FRAME_POINTER.into(), mask]);
        } else if self.has_frame_pointer {
            entry.copy(FRAME_POINTER, STACK_POINTER);
        }
        if self.moves_stack_pointer {
            add(&mut entry, STACK_POINTER, STACK_POINTER, layout.stride.into());
            match (layout.realigned, self.has_frame_pointer) {
                (Some(_), _) => exit.copy(STACK_POINTER, BASE_POINTER),
                (None, true) => exit.copy(STACK_POINTER, FRAME_POINTER),
                (None, false) => add(&mut exit, STACK_POINTER, STACK_POINTER, -i64::from(layout.stride)),
            }
        }
        self.others(&mut exit, Transfer::Restore, context);
        self.whole_wave(&mut exit, Transfer::Restore);
        Ok([
            resolve(&entry.insts, context, |_| Some(STACK_POINTER))?,
            resolve(&exit.insts, context, |_| Some(STACK_POINTER))?,
        ])
    }

    /// The offset in the save area of the first vector register. Before it lie the SGPRs that have no carrier, after a
    /// dword for the VGPR that they pass through.
    fn first_vector(&self) -> u32 {
        if self.carriers.is_empty() && !self.sgprs.is_empty() {
            4 + 4 * self.sgprs.len().div_ceil(LANES) as u32
        } else {
            0
        }
    }

    fn whole_wave(&self, code: &mut Code, transfer: Transfer) {
        let Some(slot) = self.slot.filter(|_| !self.whole_wave.is_empty()) else { return };
        let dwords = code.isa.subtarget().wave.mask_dwords();
        let (enable, copy) =
            if dwords == 1 { (Op::S_OR_SAVEEXEC_B32, Op::S_MOV_B32) } else { (Op::S_OR_SAVEEXEC_B64, Op::S_MOV_B64) };
        code.op(enable, &[Arg::Regs(Reg::VCC_LO, dwords)], &[Arg::Int(-1)]);
        code.stack_all(transfer, &self.whole_wave, slot, self.first_vector());
        code.op(copy, &[Arg::Regs(Reg::EXEC_LO, dwords)], &[Arg::Regs(Reg::VCC_LO, dwords)]);
    }

    fn others(&self, code: &mut Code, transfer: Transfer, context: &Context) {
        let Some(slot) = self.slot else { return };
        code.stack_all(transfer, &self.vectors, slot, self.first_vector() + 4 * self.whole_wave.len() as u32);
        for (group, sgprs) in self.sgprs.chunks(LANES).enumerate() {
            match self.carriers.get(group) {
                Some(&carrier) => {
                    sgprs.iter().zip(0..).for_each(|(&sgpr, lane)| code.lane(transfer, sgpr, carrier, lane))
                }
                None => {
                    code.scalar_stack(transfer, sgprs, (slot, 4 + 4 * group as u32, 0), (slot, spare_sgprs(context)))
                }
            }
        }
    }
}
