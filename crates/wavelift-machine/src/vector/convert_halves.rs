//! Conversions between halves and 8-bit floats, and to pairs of halves with stochastic rounding.

use wavelift_isa::{Element, Inst, Op};

use super::kernel::{Kernel, Quirks, modal, unary};
use super::value::F16Pair;
use crate::float::{Exact, Format, Half, Mode, Rounding};
use crate::machine::Machine;

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let round = |format: Format, x: f64, rounding, mode: Mode| {
        format.round(Exact::from(x), rounding, mode.has(Mode::FP16_OVERFLOW)) as u32
    };
    if let V_CVT_SR_PK_F16_F32 | V_CVT_SR_PK_BF16_F32 = inst.op {
        let format = if inst.op == V_CVT_SR_PK_F16_F32 { Format::F16 } else { Format::BF16 };
        let one = move |x: f32, random: u32, mode| round(format, x.into(), Rounding::Stochastic(random), mode);
        return Some(modal(move |a, b, random: u32, mode| {
            one(a, random << 16, mode) | one(b, random >> 16 << 16, mode) << 16
        }));
    }
    let conversion = inst.op.conversion()?;
    let format = machine.format_of(if conversion.from == Element::F16 { conversion.to } else { conversion.from })?;
    let op_sel = u32::from(inst.mods.op_sel);
    let to_half = move |byte: u32| Format::F16.nearest(format.decode((byte & 255).into())) as u32;
    let from_half =
        move |half: u32, rounding, mode| round(format, Format::F16.decode((half & 0xffff).into()), rounding, mode);
    Some(match inst.op {
        V_CVT_F16_FP8 | V_CVT_F16_BF8 => {
            unary(move |word: u32| to_half(word >> (8 * ((op_sel & 1) << 1 | op_sel >> 1 & 1))) as u16)
        }
        V_CVT_PK_F16_FP8 | V_CVT_PK_F16_BF8 => {
            unary(move |bytes: u16| to_half(bytes.into()) | to_half(u32::from(bytes) >> 8) << 16)
        }
        V_CVT_PK_FP8_F16 | V_CVT_PK_BF8_F16 => {
            let (clear, flip) =
                (u32::from(inst.mods.abs & 1) * 0x8000_8000, u32::from(inst.mods.neg & 1) * 0x8000_8000);
            let both = move |F16Pair(pair), (), (), mode| {
                let [low, high] =
                    [0, 16].map(|shift| from_half((pair & !clear ^ flip) >> shift, Rounding::NearestEven, mode));
                (low | high << 8) as u16
            };
            modal(both).with(Quirks::RAW_FACTORS)
        }
        V_CVT_SR_FP8_F16 | V_CVT_SR_BF8_F16 => modal(move |x: Half, random, old: u32, mode| {
            let shift = 8 * (op_sel >> 2 & 3);
            old & !(255 << shift) | from_half(x.0.into(), Rounding::Stochastic(random), mode) << shift
        }),
        _ => return None,
    })
}
