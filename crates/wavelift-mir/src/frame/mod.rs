//! Stack frames: `prologepilog`.
//!
//! Needs a function straight from register allocation. Afterwards every stack object has its offset, no
//! [`Note::Slot`] is left, the function keeps to the calling convention, and its [`Usage`] is complete. It takes one
//! pass over the code, and a second over the blocks that address the frame.

mod address;
mod kernel;
mod layout;
mod saves;

use wavelift_isa::{Bank, Isa, Op, Reg, Traits};

use self::layout::Layout;
use self::saves::Saves;
use crate::code::{Code, registers};
use crate::context::{FRAME_POINTER, STACK_POINTER};
use crate::phys::{Function, Inst, Note, Usage};
use crate::regset::{NARROW, RegSet, Regs, WIDE};
use crate::{Block, Error, Origin};

/// What a function's code does, as far as its frame cares.
#[derive(Default)]
struct Survey {
    named: Regs,
    written: Regs,
    has_calls: bool,
    destroyed_by_calls: Regs,
    /// The blocks that address the frame, and those that return or end in a tail call.
    addressing: Vec<Block>,
    leaving: Vec<Block>,
}

impl Survey {
    fn new(function: &Function, isa: Isa) -> Self {
        let mut survey = Self::default();
        for (block, data) in function.blocks.iter() {
            for inst in &data.insts {
                if matches!(inst.note, Note::Call(id) if function.context.constraints[id].never_returns) {
                    // The return address that it overwrites is not needed again.
                    survey.named.insert_operands(&inst.inst.dst);
                    survey.named.insert_operands(&inst.inst.src);
                } else {
                    survey.add_registers(inst, isa);
                }
                match inst.note {
                    Note::Indexed(first, count) => survey.written.insert_run(first, count),
                    Note::Call(id) => {
                        let destroyed = function.context.constraints[id].destroyed_by_call(&function.context.subtarget);
                        (survey.has_calls, survey.destroyed_by_calls) = (true, survey.destroyed_by_calls | destroyed);
                    }
                    Note::Slot(_) if survey.addressing.last() != Some(&block) => survey.addressing.push(block),
                    Note::Return(_) | Note::TailCall(_) => survey.leaving.push(block),
                    _ => {}
                }
            }
        }
        for reg in [STACK_POINTER, FRAME_POINTER] {
            if survey.written.contains(reg) && function.blocks.values().all(|block| keeps(&block.insts, reg)) {
                survey.written.remove(reg);
                survey.named.insert(reg);
            }
        }
        let clobbers = function.context.constraints.values().flat_map(|constraints| &constraints.clobbers);
        // Inline assembly that only lists a stack register is taken to leave it alone, as in LLVM.
        clobbers
            .filter(|&&reg| reg != STACK_POINTER && reg != FRAME_POINTER)
            .for_each(|&reg| survey.written.insert(reg));
        survey
    }

    #[inline]
    fn add_registers(&mut self, inst: &Inst, isa: Isa) {
        self.written.insert_operands(&inst.inst.dst);
        self.named.insert_operands(&inst.inst.src);
        if isa.info(inst.inst.op).is(Traits::READS_VCC) {
            self.named.insert(Reg::VCC_LO);
        }
    }
}

/// Whether only inline assembly writes `reg`, and each stretch of that copies the old value back.
fn keeps(insts: &[Inst], reg: Reg) -> bool {
    insts.chunk_by(|a, b| a.note == Note::Assembly && b.note == Note::Assembly).all(|stretch| {
        let mut holders = Regs::EMPTY.with(reg);
        for Inst { inst, .. } in stretch {
            let is_copy = inst.op == Op::S_MOV_B32 && registers(inst.src[0]).any(|source| holders.contains(source));
            for written in inst.dst.into_iter().flat_map(registers) {
                if is_copy { holders.insert(written) } else { holders.remove(written) }
            }
        }
        holders.contains(reg)
    })
}

/// Raises `usage` to cover `regs`.
pub(crate) fn count_registers(usage: &mut Usage, regs: &Regs) {
    let numbered = RegSet::<NARROW>::below(Reg::VCC_LO.0.into());
    usage.sgprs = usage.sgprs.max((regs.in_bank(Bank::Scalar) & numbered).end() as u16);
    usage.vgprs = usage.vgprs.max(regs.in_bank::<WIDE>(Bank::Vector).end() as u16);
    usage.agprs = usage.agprs.max(regs.in_bank::<NARROW>(Bank::Accumulator).end() as u16);
    usage.uses_vcc |= regs.contains(Reg::VCC_LO) || regs.contains(Reg::VCC_HI);
    usage.uses_flat_scratch |= regs.contains(Reg::FLAT_SCRATCH_LO) || regs.contains(Reg::FLAT_SCRATCH_HI);
}

/// Raises the usage of a function that someone has written to cover the registers that it names.
pub fn count_named_registers(function: &mut Function) {
    let mut named = Regs::EMPTY;
    for Inst { inst, .. } in function.blocks.values().flat_map(|block| &block.insts) {
        named.insert_operands(&inst.dst);
        named.insert_operands(&inst.src);
    }
    count_registers(&mut function.usage, &named);
}

/// Lays out the frame, adds the prologue and epilogues, and gives each access to a stack object its address.
///
/// # Errors
/// If the frame is larger than scratch can be, or a kernel that needs scratch is not handed the registers for it.
pub fn prologepilog(function: &mut Function) -> Result<(), Error> {
    let isa = Isa::new(function.context.subtarget);
    let mut survey = Survey::new(function, isa);
    count_registers(&mut function.usage, &(survey.named | survey.written));

    let saves = (!function.context.is_kernel).then(|| Saves::new(function, &survey));
    if saves.as_ref().is_some_and(|saves| saves.has_frame_pointer) && survey.written.contains(FRAME_POINTER) {
        let message = "inline assembly overwrites s33, which this function needs for its stack".to_owned();
        return Err(Error { origin: Origin::NONE, message });
    }
    let layout = Layout::new(&mut function.context, saves.as_ref().map(Saves::linkage), survey.has_calls)?;
    for &block in &std::mem::take(&mut survey.addressing) {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts =
            address::resolve(&insts, &function.context, |slot| layout.base(&function.context, slot))?;
        function.blocks[block].insts.iter().for_each(|inst| survey.add_registers(inst, isa));
    }

    let mut prologue = Code::new(isa);
    if let Some(saves) = &saves {
        let [entry, exit] = saves.code(&function.context, &layout)?;
        exit.iter().for_each(|inst| survey.add_registers(inst, isa));
        for &block in &survey.leaving {
            let insts = &mut function.blocks[block].insts;
            let last = insts.len() - 1;
            let origin = insts[last].origin;
            insts.splice(last..last, exit.iter().map(|&inst| Inst { origin, ..inst }));
        }
        prologue.insts = entry;
    } else {
        function.usage.uses_flat_scratch |=
            kernel::prologue(&mut prologue, &function.context, &layout, survey.has_calls)?;
    }
    prologue.insts.iter().for_each(|inst| survey.add_registers(inst, isa));
    if let Some(entry) = function.blocks.values_mut().next() {
        entry.insts.splice(0..0, prologue.insts);
    }

    let (context, usage) = (&function.context, &mut function.usage);
    count_registers(usage, &(survey.named | survey.written));
    usage.sgprs = usage.sgprs.max(context.kernel_entry.initialized_sgprs);
    usage.frame_bytes = layout.bytes + context.frame.outgoing_bytes;
    (usage.sgpr_spills, usage.vgpr_spills) = (context.frame.sgpr_spills, context.frame.vgpr_spills);
    Ok(())
}
