//! Turns final instructions into bytes. Linear.

use smallvec::SmallVec;
use wavelift_isa::{Depctr, Isa, Op, Operand, Reg, Waitcnt};
use wavelift_target::Features;

use super::hazards::{branch_offsets, packed};
use super::operands::{added, control, issued};
use super::relax_branches::relaxed;
use super::set_vgpr_msbs::needed_by;
use super::split_assembly::is_assembly_branch;
use crate::context::KernelEntry;
use crate::encoded::{Encoded, Fixup, FixupKind};
use crate::phys::{Function, Inst, Note};
use crate::{Error, Origin, Symbol};

/// Firmware that preloads kernel arguments enters the kernel this many bytes past its start.
const PRELOAD_PROLOGUE_BYTES: usize = 256;

/// The machine code of a function that has been through all the late passes.
pub fn encode(function: &Function) -> Result<Encoded, Error> {
    if let Some(encoded) = encode_if_in_range(function)? {
        return Ok(encoded);
    }
    let out_of_range = || Error { origin: Origin::NONE, message: "a branch is out of range".into() };
    encode_if_in_range(&relaxed(function)?)?.ok_or_else(out_of_range)
}

fn encode_if_in_range(function: &Function) -> Result<Option<Encoded>, Error> {
    let mut encoder = Encoder { isa: Isa::new(function.context.subtarget), encoded: Encoded::default(), msbs: None };
    encoder.msbs = encoder.isa.has_vgpr_msbs().then_some(0);
    let count: usize = function.blocks.values().map(|block| block.insts.len()).sum();
    encoder.encoded.code.reserve(8 * count + 16);
    encoder.encoded.origins.reserve(count);
    encoder.encoded.block_offsets.reserve(function.blocks.len());
    encoder.preload_prologue(&function.context.kernel_entry)?;
    // Where each branch ends, and its target.
    let mut branches = Vec::new();
    for block in function.blocks.values() {
        encoder.encoded.block_offsets.push(encoder.offset());
        for (_, group) in issued(&block.insts) {
            let inst = &group[0];
            let refuse = |message: &str| Err(Error { origin: inst.origin, message: message.into() });
            match inst.note {
                Note::SymbolAddress(symbol) => {
                    encoder.address(inst, symbol, [FixupKind::Rel32Lo, FixupKind::Rel32Hi])?
                }
                Note::GotAddress(symbol) => {
                    encoder.address(inst, symbol, [FixupKind::GotPcRel32Lo, FixupKind::GotPcRel32Hi])?;
                }
                Note::Target(target) => {
                    encoder.put(group)?;
                    branches.push((encoder.offset(), target));
                }
                Note::Slot(_) => return refuse("a stack object has no address yet: run prologepilog"),
                Note::Wait(_) | Note::AsyncMark | Note::AsyncWait(_) => {
                    return refuse("a wait has no counts yet: run insert-waits");
                }
                Note::Assembly if is_assembly_branch(inst) => {
                    return refuse("a branch in inline assembly must be an s_branch or s_cbranch to one of its labels");
                }
                _ if packed::is_beyond_repair(function.context.subtarget, inst) => {
                    return refuse("this op_sel is unreliable on this processor: give the result registers of its own");
                }
                _ => encoder.put(group)?,
            }
        }
    }
    let mut encoded = encoder.encoded;
    if function.context.subtarget.has(Features::OFFSET_3F_BUG)
        && let Some(padded) = branch_offsets::padded(function, &branches, &encoded.block_offsets)
    {
        return encode_if_in_range(&padded);
    }
    for (end, target) in branches {
        let dwords = (i64::from(encoded.block_offsets[target.0 as usize]) - i64::from(end)) / 4;
        let Ok(dwords) = i16::try_from(dwords) else { return Ok(None) };
        encoded.code[end as usize - 4..][..2].copy_from_slice(&dwords.to_le_bytes());
    }
    Ok(Some(encoded))
}

struct Encoder {
    isa: Isa,
    encoded: Encoded,
    /// The high bits of VGPR numbers at this point, where there are such.
    msbs: Option<u8>,
}

impl Encoder {
    fn offset(&self) -> u32 {
        self.encoded.code.len() as u32
    }

    /// Appends an instruction or a dual pair.
    #[inline]
    fn put(&mut self, group: &[Inst]) -> Result<(), Error> {
        let origin = group[0].origin;
        if self.encoded.origins.last().is_none_or(|&(_, last)| last != origin) {
            self.encoded.origins.push((self.offset(), origin));
        }
        let result = match group {
            _ if let Some(bits) = self.msbs => {
                let low =
                    self.without_msbs(group, bits).map_err(|message| Error { origin, message: message.into() })?;
                self.isa.encode(&low, &mut self.encoded.code)
            }
            [x, y] => self.isa.encode(&[x.inst, y.inst], &mut self.encoded.code),
            _ => self.isa.encode(std::slice::from_ref(&group[0].inst), &mut self.encoded.code),
        };
        match result {
            Ok(_) => Ok(()),
            Err(error) => Err(Error { origin, message: format!("cannot encode {}: {error}", group[0].inst.op.name()) }),
        }
    }

    /// `group` as it is encoded while the high bits of VGPR numbers are `bits`.
    #[inline(never)]
    fn without_msbs(&mut self, group: &[Inst], bits: u8) -> Result<SmallVec<[wavelift_isa::Inst; 2]>, &'static str> {
        let first = &group[0];
        if first.inst.op == Op::S_SET_VGPR_MSB {
            if first.note == Note::Assembly {
                return Err("inline assembly cannot have s_set_vgpr_msb: name the whole registers, such as v300");
            }
            self.msbs = Some(first.inst.mods.imm as u8);
        }
        match needed_by(self.isa, group) {
            Some(needed) if needed.bits == bits & needed.mask => {
                Ok(group.iter().map(|inst| self.isa.with_vgpr_msbs(&inst.inst, 0)).collect())
            }
            Some(_) => Err("the high bits of its VGPR numbers are not set: run set-vgpr-msbs"),
            None => Err("no high bits of VGPR numbers suit all its operands"),
        }
    }

    /// Adds to the program counter the distance to a symbol or its GOT entry.
    fn address(&mut self, inst: &Inst, symbol: Symbol, kinds: [FixupKind; 2]) -> Result<(), Error> {
        let (subtarget, origin) = (self.isa.subtarget(), inst.origin);
        let Operand::Reg(low, 2) = inst.inst.dst[0] else {
            return Err(Error { origin, message: "an address needs two SGPRs".into() });
        };
        let [low, high] = [low, low.plus(1)].map(|reg| Operand::Reg(reg, 1));
        // The sequence reads its own results at once, and the hazard pass does not see inside it.
        let reads_stale_pairs = subtarget.has(Features::VALU_READ_SGPR_HAZARD);
        let must_wait = reads_stale_pairs || subtarget.has(Features::VALU_MASK_WRITE_HAZARD) && !subtarget.is_wave32();
        let wait = [control(Op::S_WAITCNT_DEPCTR, Depctr::SaSdst.set(Depctr::NO_WAIT, 0), origin)];
        self.put(&[added(Op::S_GETPC_B64, &inst.inst.dst, &[], origin)])?;
        let counter = self.offset();
        if must_wait {
            self.put(&wait)?;
        }
        if subtarget.architecture().control.zero_extends_pc {
            self.put(&[added(Op::S_SEXT_I32_I16, &[high], &[high], origin)])?;
        }
        for (op, half, kind) in [(Op::S_ADD_U32, low, kinds[0]), (Op::S_ADDC_U32, high, kinds[1])] {
            if reads_stale_pairs && half == high {
                self.put(&wait)?;
            }
            self.put(&[added(op, &[half], &[half, Operand::Literal], origin)])?;
            let offset = self.offset() - 4;
            let addend = i64::from(inst.inst.mods.imm) + i64::from(offset - counter);
            self.encoded.fixups.push(Fixup { offset, kind, symbol, addend });
        }
        Ok(())
    }

    /// Loads the preloaded arguments, for firmware that does not and so enters the kernel at its start.
    fn preload_prologue(&mut self, entry: &KernelEntry) -> Result<(), Error> {
        let Some((first, dwords @ 1..)) = entry.preloaded else { return Ok(()) };
        if self.isa.subtarget().has(Features::ALWAYS_PRELOADS_KERNARGS) {
            return Ok(());
        }
        let origin = Origin::NONE;
        let Some(pointer) = entry.kernarg_segment_ptr else {
            return Err(Error { origin, message: "preloaded arguments need the kernarg segment pointer".into() });
        };
        let loads = [(8, Op::S_LOAD_DWORDX8), (4, Op::S_LOAD_DWORDX4), (2, Op::S_LOAD_DWORDX2)];
        let mut loaded = 0;
        while loaded < dwords {
            let into = Reg(first.0 + u16::from(loaded));
            // A scalar load's destination is aligned to its size, up to four.
            let fits = |&(size, _): &(u8, Op)| size <= dwords - loaded && into.0.is_multiple_of(size.min(4).into());
            let (size, op) = loads.into_iter().find(fits).unwrap_or((1, Op::S_LOAD_DWORD));
            let mut load = added(op, &[Operand::Reg(into, size)], &[Operand::Reg(pointer, 2)], origin);
            load.inst.mods.imm = 4 * i32::from(loaded);
            self.put(&[load])?;
            loaded += size;
        }
        let wait = self.isa.pack_waitcnt(Waitcnt { lgkm: 0, ..self.isa.waitcnt_limits() });
        self.put(&[control(Op::S_WAITCNT, wait, origin)])?;
        let padding = (PRELOAD_PROLOGUE_BYTES.saturating_sub(self.encoded.code.len() + 4) / 4) as u16;
        self.put(&[control(Op::S_BRANCH, padding, origin)])?;
        (0..padding).try_for_each(|_| self.put(&[control(Op::S_NOP, 0, origin)]))
    }
}
