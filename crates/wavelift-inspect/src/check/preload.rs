//! Checks the prologue that stands in for preloading on older firmware.
//!
//! That firmware enters at the entry point, and newer firmware 256 bytes later with the SGPRs filled. So the first 256
//! bytes must load the same dwords into the same SGPRs, wait for them, and go on at the later address.

use wavelift_isa::{Class, Isa, Op, Operand, Reg, Traits, Type};
use wavelift_object::read::{CodeObject, Kernel};
use wavelift_object::{Field, KernelDescriptor};
use wavelift_target::Subtarget;

use super::{Report, Rule};

const PROLOGUE_SIZE: usize = KernelDescriptor::PRELOAD_PROLOGUE_SIZE as usize;

pub fn check(report: &mut Report, object: &CodeObject<'_>, kernel: &Kernel<'_>, subtarget: Subtarget) {
    let descriptor = &kernel.descriptor;
    let preloads =
        Field::KernargPreloadLength.exists_on(subtarget.processor) && descriptor.is_set(Field::KernargPreloadLength);
    if preloads
        && subtarget.processor.is_supported()
        && !subtarget.has(wavelift_target::Features::ALWAYS_PRELOADS_KERNARGS)
    {
        let code = kernel.entry_section.and_then(|section| object.bytes_from(section, kernel.entry));
        if let Err(problem) = run_prologue(Isa::new(subtarget), descriptor, code.unwrap_or_default()) {
            report.add(Rule::PreloadPrologue, format_args!("on firmware that does not preload, {problem}"));
        }
    }
}

fn run_prologue(isa: Isa, descriptor: &KernelDescriptor, code: &[u8]) -> Result<(), String> {
    let before_pointer = Field::USER_SGPRS.into_iter().take_while(|(field, _)| *field != Field::KernargSegmentPtr);
    let pointer: u32 = before_pointer.map(|(field, count)| descriptor.get(field) * count).sum();
    let pointer = descriptor.is_set(Field::KernargSegmentPtr).then_some(Operand::Reg(Reg::sgpr(pointer as u16), 2));
    // The offset in the arguments of the dword that each SGPR has been given.
    let mut loaded = [None; 256];
    let (mut offset, mut is_pending) = (0, false);
    while offset < PROLOGUE_SIZE {
        let decoded = isa
            .decode(code.get(offset..).unwrap_or_default())
            .map_err(|_| format!("byte {offset} is no instruction"))?;
        let (inst, info) = (decoded.first, isa.info(decoded.first.op));
        offset += decoded.size;
        let extra = if inst.src[1] == Operand::None { Some(0) } else { inst.src[1].value(inst.literal, Type::B32) };
        let is_load = info.class == Class::Smem && info.is(Traits::LOAD) && Some(inst.src[0]) == pointer;
        if let Operand::Reg(first, dwords) = inst.dst[0] {
            let start = extra.filter(|_| is_load).map(|extra| extra as i64 + i64::from(inst.mods.imm));
            for (slot, dword) in loaded.iter_mut().skip(first.0.into()).zip(0..i64::from(dwords)) {
                *slot = start.map(|start| start + 4 * dword);
            }
        }
        is_pending |= is_load;
        match inst.op {
            Op::S_WAITCNT if isa.unpack_waitcnt(inst.mods.imm as u16).lgkm == 0 => is_pending = false,
            Op::S_BRANCH if inst.mods.imm as i16 >= 0 => offset += 4 * inst.mods.imm as usize,
            Op::S_ENDPGM | Op::S_TRAP => return Err("the prologue ends the kernel".to_owned()),
            _ if info.is(Traits::BRANCH) => return Err(format!("the prologue branches away before byte {offset}")),
            _ => {}
        }
    }
    let (first_sgpr, first_dword) = (descriptor.first_preload_sgpr(), descriptor.get(Field::KernargPreloadOffset));
    for index in 0..descriptor.get(Field::KernargPreloadLength) {
        let (sgpr, byte) = (first_sgpr + index, 4 * (first_dword + index));
        if loaded[sgpr as usize] != Some(byte.into()) {
            return Err(format!("s{sgpr} does not get the dword at byte {byte} of the arguments"));
        }
    }
    if is_pending {
        Err("nothing waits for the prologue's loads".to_owned())
    } else if offset != PROLOGUE_SIZE {
        Err(format!("the prologue goes on at byte {offset}, not {PROLOGUE_SIZE}"))
    } else {
        Ok(())
    }
}
