//! Vector ALU instructions, matrix operations aside.

mod alu;
mod bfloat;
mod compare;
mod convert;
mod convert_halves;
mod cross_lane;
mod dot;
mod dpp;
mod finish;
mod graphics;
mod integer;
mod kernel;
mod look_up;
mod narrow_float;
mod plain;
mod real;
mod saturating;
mod source;
mod value;

pub use cross_lane::prepare as prepare_cross_lane;
use wavelift_isa::{Class, Flags, Inst, Op, Operand, Reg, Traits};

use self::alu::Alu;
use self::kernel::{Kernel, Quirks};
use self::source::Part;
use crate::action::{Action, action, nothing, unknown, unsupported};
use crate::machine::Machine;
use crate::operand::Type;
use crate::trap::{Result, Trap};

fn kernel_of(machine: &Machine, inst: &Inst) -> Result<Kernel> {
    let kernel = if let Some(comparison) = inst.op.comparison() {
        compare::kernel(comparison)
    } else {
        integer::kernel(inst)
            .or_else(|| real::kernel(machine, inst))
            .or_else(|| convert::kernel(machine, inst))
            .or_else(|| graphics::kernel(machine, inst.op))
            .or_else(|| dot::kernel(machine, inst))
            .or_else(|| kernel_of_relative(machine, inst))
            .or_else(|| saturating::kernel(inst))
            .or_else(|| bfloat::kernel(inst.op))
            .or_else(|| convert_halves::kernel(machine, inst))
            .or_else(|| narrow_float::kernel(machine, inst))
    };
    kernel.map_or_else(|| unknown(inst), Ok)
}

/// For an operation that is another one with a literal, or on both halves.
fn kernel_of_relative(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let like = |op| Inst { op, ..*inst };
    let packed = |kernel: Kernel| kernel.with(Quirks::PACKED);
    match inst.op {
        V_FMAMK_F64 | V_FMAAK_F64 => real::kernel(machine, &like(V_FMA_F64)),
        V_PK_MIN3_NUM_F16 => real::kernel(machine, &like(V_MIN3_F16)).map(packed),
        V_PK_MAX3_NUM_F16 => real::kernel(machine, &like(V_MAX3_F16)).map(packed),
        V_PK_MIN3_I16 => integer::kernel(&like(V_MIN3_I16)).map(packed),
        V_PK_MIN3_U16 => integer::kernel(&like(V_MIN3_U16)).map(packed),
        V_PK_MAX3_I16 => integer::kernel(&like(V_MAX3_I16)).map(packed),
        V_PK_MAX3_U16 => integer::kernel(&like(V_MAX3_U16)).map(packed),
        _ => None,
    }
}

/// The bits that an instruction reads of each register of its first three sources, and writes of its result's.
pub struct BitsUsed {
    pub read: [u32; 3],
    pub written: u32,
}

/// All bits, unless it is a lane-wise instruction that selects some.
pub fn bits_used(machine: &Machine, inst: &Inst) -> BitsUsed {
    let of_part = |part| Some(Alu::new(machine, inst, kernel_of(machine, inst).ok()?, part).ok()?.bits_used());
    let used = match kernel_of(machine, inst) {
        _ if machine.info(inst).class != Class::Valu || inst.op == Op::V_PK_FMAC_F16 => None,
        Ok(kernel) if kernel.quirks.contains(Quirks::PACKED) => {
            of_part(Part::Low).zip(of_part(Part::High)).map(|(low, high)| BitsUsed {
                read: [0, 1, 2].map(|index| low.read[index] | high.read[index]),
                written: u32::MAX,
            })
        }
        _ => of_part(Part::Whole),
    };
    used.unwrap_or(BitsUsed { read: [u32::MAX; 3], written: u32::MAX })
}

/// Also prepares scalar floating point, which is the same arithmetic in one lane.
pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    use Op::*;
    let mut inst = *inst;
    match inst.op {
        V_NOP | V_CLREXCP | V_PIPEFLUSH => return nothing(),
        V_SCREEN_PARTITION_4SE_B32 => return unsupported("graphics pipeline"),
        V_MFMA_LD_SCALE_B32 => return unsupported("use for scales that no f8f6f4 MFMA follows"),
        V_ILLEGAL => return Err(Trap::new("illegal instruction: v_illegal")),
        V_PERM_PK16_B4_U4 | V_PERM_PK16_B6_U4 | V_PERM_PK16_B8_U4 => return look_up::prepare(machine, &inst),
        V_CVT_F32_FP8 | V_CVT_PK_FP8_F32 | V_CVT_SR_FP8_F32
            if inst.mods.flags.contains(Flags::CLAMP) && machine.isa().has(V_CVT_F16_FP8) =>
        {
            return unsupported("E5M3 format, which clamp chooses here");
        }
        V_MQSAD_U32_U8 => return integer::masked_quad_sad(machine, &inst),
        V_DIV_FMAS_F32 | V_DIV_FMAS_F64 => return real::div_fmas(machine, &inst),
        V_SWAP_B32 | V_SWAP_B16 => return swap(machine, &inst),
        V_PK_MOV_B32 => return packed_move(machine, &inst),
        V_PK_FMAC_F16 => {
            // This has no selects of its own.
            let is_splat = matches!(inst.src[0], Operand::Inline(_)) && machine.isa().repeats_inline(inst.op, 0);
            (inst.mods.op_sel_hi, inst.mods.abs) = (if is_splat { 6 } else { 7 }, inst.mods.neg);
        }
        S_CVT_HI_F32_F16 => inst.mods.op_sel = 1,
        _ => {}
    }
    if let Some(action) = cross_lane::prepare(machine, &inst)? {
        return Ok(action);
    }
    if let Some(action) = narrow_float::prepare_wide(machine, &inst)? {
        return Ok(action);
    }
    let kernel = kernel_of(machine, &inst)?;
    if kernel.quirks.contains(Quirks::PACKED) {
        let high = Alu::new(machine, &inst, kernel_of(machine, &inst)?, Part::High)?;
        return together(machine, Alu::new(machine, &inst, kernel, Part::Low)?, high);
    }
    let info = machine.info(&inst);
    if info.is(Traits::WRITES_SCC) && kernel.result == Type::Unused {
        inst.dst[0] = Operand::Reg(Reg::SCC, 1);
    }
    let alu = Alu::new(machine, &inst, kernel, Part::Whole)?;
    Ok(if info.is(Traits::WRITES_EXEC) { alu.writing_exec(machine) } else { alu }.into_action(machine))
}

pub fn prepare_dual(machine: &Machine, x: &Inst, y: &Inst) -> Result<Action> {
    let alu = |inst| Alu::new(machine, inst, kernel_of(machine, inst)?, Part::Whole);
    together(machine, alu(x)?, alu(y)?)
}

/// Both halves read before either writes. Mostly one can simply go first, and then each may take the plain path.
fn together(machine: &Machine, first: Alu, second: Alu) -> Result<Action> {
    let pair =
        if first.may_precede(&second) || !second.may_precede(&first) { [first, second] } else { [second, first] };
    if pair[0].may_precede(&pair[1]) {
        return Ok(Alu::in_turn(pair, machine));
    }
    action(move |wave, group| {
        alu::execute_together(&pair, wave, &mut group.workspace);
        Ok(())
    })
}

fn swap(machine: &Machine, inst: &Inst) -> Result<Action> {
    let forward = Inst { op: if inst.op == Op::V_SWAP_B16 { Op::V_MOV_B16 } else { Op::V_MOV_B32 }, ..*inst };
    let mut backward = forward;
    (backward.dst[0], backward.src[0]) = (inst.src[0], inst.dst[0]);
    backward.mods.op_sel = (inst.mods.op_sel & 1) << 3 | inst.mods.op_sel >> 3 & 1;
    prepare_dual(machine, &forward, &backward)
}

/// The low result comes from the first source and the high one from the second, each as `op_sel` chooses.
fn packed_move(machine: &Machine, inst: &Inst) -> Result<Action> {
    let mut high = *inst;
    high.src[0] = inst.src[1];
    (high.mods.op_sel_hi, high.mods.abs) = (inst.mods.op_sel >> 1, inst.mods.neg >> 1);
    let alu = |inst, part| Alu::new(machine, inst, integer::copy(), part);
    together(machine, alu(inst, Part::Low)?, alu(&high, Part::High)?)
}
