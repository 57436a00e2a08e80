//! Conversions to and from the 8-, 6- and 4-bit floats, plain and scaled.

use wavelift_isa::{Conversion, Element, Immediate, Inst, Op, Traits};

use super::integer::next_random;
use super::kernel::{Kernel, Quirks, modal, unary};
use crate::action::{Action, on_wave, unsupported};
use crate::float::{Exact, Format, Mode, Rounding};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type, register_count};
use crate::row::lanes_of;
use crate::trap::Result;
use crate::wave::Wave;

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let Conversion { from, to, .. } = inst.op.conversion()?;
    let format = machine.format_of(if from == Element::F32 { to } else { from })?;
    let op_sel = u32::from(inst.mods.op_sel);
    let widen = move |byte: u32| Format::F32.nearest(format.decode(byte.into()));
    let narrow = move |x: f32, rounding, mode: Mode| {
        format.round(f64::from(x).into(), rounding, mode.has(Mode::FP16_OVERFLOW)) as u32
    };
    Some(match inst.op {
        V_CVT_F32_FP8 | V_CVT_F32_BF8 => {
            let byte = if machine.info(inst).is(Traits::BYTE_SEL) { (op_sel & 1) << 1 | op_sel >> 1 & 1 } else { 0 };
            unary(move |word: u32| f32::from_bits(widen(word >> (8 * byte)) as u32))
        }
        V_CVT_PK_F32_FP8 | V_CVT_PK_F32_BF8 => {
            unary(move |bytes: u16| widen(bytes.into()) | widen(u32::from(bytes) >> 8) << 32)
        }
        V_CVT_PK_FP8_F32 | V_CVT_PK_BF8_F32 => modal(move |a, b, (), mode| {
            (narrow(a, Rounding::NearestEven, mode) | narrow(b, Rounding::NearestEven, mode) << 8) as u16
        })
        .with(Quirks::KEEPS_OTHER_HALF),
        V_CVT_SR_FP8_F32 | V_CVT_SR_BF8_F32 => modal(move |x, random, old: u32, mode| {
            let shift = 8 * (op_sel >> 2 & 3);
            old & !(255 << shift) | narrow(x, Rounding::Stochastic(random), mode) << shift
        }),
        _ => return None,
    })
}

/// A `v_cvt_scalef32` instruction: some elements of one format become as many of another.
struct Scaled {
    from: Format,
    to: Format,
    count: u32,
    /// Elements alternate between the two, if there are two.
    values: Vec<LaneOperand>,
    /// Which group of `count` elements of the source is read, and which of the destination is written.
    source_group: u32,
    target_group: u32,
    random: Option<LaneOperand>,
    /// Each random number serves two elements, a half for each.
    halves_random: bool,
    scale: LaneOperand,
    /// If the scale is a byte, and not an f32: for each half of the wave, the first of the lanes that hold it, and its bit.
    scale_places: Option<[(usize, u32); 2]>,
    /// The `abs` and `neg` masks.
    modifiers: [u8; 2],
    target: usize,
}

/// The conversions whose operands can be too wide for a kernel.
pub fn prepare_wide(machine: &Machine, inst: &Inst) -> Result<Option<Action>> {
    let Some(conversion) = inst.op.conversion().filter(|conversion| conversion.is_scaled) else { return Ok(None) };
    let (Some(from), Some(to)) = (machine.format_of(conversion.from), machine.format_of(conversion.to)) else {
        return Ok(None);
    };
    let source_type = match conversion.from {
        Element::F32 => Type::F32,
        Element::F16 => Type::F16Pair,
        Element::Bf16 => Type::Bf16Pair,
        _ => Type::Bits32,
    };
    let (count, is_random) = (u32::from(conversion.count), conversion.is_stochastic);
    // Those of eight elements or sixteen have them all in one source.
    let has_one_source = matches!(count, 8 | 16);
    let sources = if from == Format::F32 && count > 1 && !is_random && !has_one_source { 2 } else { 1 };
    let chosen_scales = machine.info(inst).immediate == Immediate::ScaleSel;
    let scale_places = chosen_scales.then(|| scale_places(inst.mods.imm as u32, from)).transpose()?;
    let op_sel = u32::from(inst.mods.op_sel);
    let operand = |index, ty| LaneOperand::of(machine, inst, index, ty);
    let scaled = Scaled {
        from,
        to,
        count,
        scale_places,
        halves_random: has_one_source,
        values: (0..sources).map(|index| operand(index, source_type)).collect::<Result<_>>()?,
        source_group: op_sel & (32 / (count * from.bits())).saturating_sub(1),
        target_group: match count * to.bits() {
            8 => op_sel >> 2 & 3,
            16 => op_sel >> 3 & 1,
            _ => 0,
        },
        random: is_random.then(|| operand(1, Type::Bits32)).transpose()?,
        scale: operand(sources + usize::from(is_random), Type::F32)?,
        modifiers: [inst.mods.abs, inst.mods.neg],
        target: machine.row(inst.dst[0], register_count(inst.dst[0]))?,
    };
    on_wave(move |wave| lanes_of(wave.exec()).for_each(|lane| scaled.convert(wave, lane))).map(Some)
}

/// What `scale_sel` chooses, by tables 36 and 37 of the CDNA 5 manual.
fn scale_places(select: u32, from: Format) -> Result<[(usize, u32); 2]> {
    let (lanes, bit) = (16 * (select as usize & 1), |index: u32| select >> index & 1);
    Ok(match (from.bits(), select >> 2) {
        (8, 0 | 1) => [(lanes, 16 * bit(1) + 8 * bit(2)); 2],
        (8, _) => return unsupported("blocks of 16 in a scaled conversion from 8 bits"),
        _ if bit(2) == 0 => [0, 8].map(|second| (lanes, 16 * bit(1) + second)),
        _ => [0, 16].map(|second| (lanes, 8 * bit(1) + second)),
    })
}

impl Scaled {
    fn convert(&self, wave: &mut Wave, lane: usize) {
        let Self { from, to, count, .. } = *self;
        // Only the scale's exponent counts. It multiplies when widening and divides when narrowing.
        let (holder, bit) = self
            .scale_places
            .map_or((lane, 23), |places| (places[lane / 16 % 2].0 + lane % 16, places[lane / 16 % 2].1));
        let exponent = (self.scale.read(wave, holder) >> bit) as u8;
        let power = (i32::from(exponent) - 127) * if to.bits() > from.bits() { 1 } else { -1 };
        let mut random = self.random.map(|random| random.read(wave, lane) as u32);
        let mut results = [0; 32];
        for (index, result) in (0..count).zip(&mut results) {
            let source = index as usize % self.values.len();
            let position = self.source_group * count + index / self.values.len() as u32;
            let value = from.decode(self.values[source].bits(wave, lane, position * from.bits(), from.bits()));
            let [abs, neg] = self.modifiers.map(|mask| mask >> source & 1 == 1);
            let value = if abs { value.abs() } else { value } * if neg { -1.0 } else { 1.0 };
            let exact = if exponent == 255 { Exact::Nan } else { Exact::from(value).scaled(power) };
            let own_bits = |random: u32| if self.halves_random { random >> (16 * (index % 2)) << 16 } else { random };
            let rounding = random.map(own_bits).map_or(Rounding::NearestEven, Rounding::Stochastic);
            *result = to.round(exact, rounding, to.bits() <= 16 && wave.mode.has(Mode::FP16_OVERFLOW));
            if !self.halves_random || index % 2 == 1 {
                random = random.map(next_random);
            }
        }
        for (index, &result) in (0..count).zip(&results) {
            wave.set_bits(self.target, lane, (self.target_group * count + index) * to.bits(), to.bits(), result);
        }
    }
}
