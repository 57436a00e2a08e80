//! What hardware does to a floating-point result: round, choose a NaN, flush, scale and clamp, in that order.
//!
//! The rules are those of AMD's measurements on gfx1100 and gfx1201. Other processors follow the nearer of the two.

use wavelift_isa::{Flags, Inst};

use super::kernel::{Kernel, Quirks, Sources};
use super::source::Flush;
use crate::float::{Exact, Format, Mode, Rounding};
use crate::machine::Machine;
use crate::operand::Type;
use crate::row::{Row, lanes_of};
use crate::simd::{each_lane, vectorized};
use crate::wave::Wave;

/// What the MODE register's IEEE and DX10 bits decide. GFX12 has neither bit.
#[derive(Clone, Copy)]
pub struct NanModes {
    has_bits: bool,
}

impl NanModes {
    pub fn of(machine: &Machine) -> Self {
        Self { has_bits: machine.subtarget.platform().descriptor.has_nan_modes }
    }

    /// A result as it leaves the unit. Outside IEEE mode a signalling NaN stays one.
    #[inline(always)]
    pub fn pass_on(self, format: Format, bits: u64, mode: Mode) -> u64 {
        if self.quiets(mode) && format.is_nan(bits) { bits | format.quiet_bit() } else { bits }
    }

    #[inline(always)]
    fn quiets(self, mode: Mode) -> bool {
        !self.has_bits || mode.has(Mode::IEEE)
    }

    fn clamps_to_zero(self, mode: Mode) -> bool {
        !self.has_bits || mode.has(Mode::DX10_CLAMP)
    }
}

/// The output modifier and clamp, which work on the rounded result.
#[derive(Clone, Copy)]
pub struct OutputModifiers {
    format: Format,
    /// The output modifier as a power of two.
    scale: i32,
    /// Before GFX12, any of these MODE bits turns the output modifier off.
    unscaled_with: u32,
    overflows_to_nearest: bool,
    clamps: bool,
    nan_modes: NanModes,
}

impl OutputModifiers {
    pub fn new(machine: &Machine, inst: &Inst, format: Format, quirks: Quirks) -> Self {
        let nan_modes = NanModes::of(machine);
        let ignores_denormal_mode = quirks.intersects(Quirks::ALWAYS_FLUSHES | Quirks::SCALES_WITH_DENORMALS);
        let denormal_bit = if ignores_denormal_mode { 0 } else { Mode::denormal_output_bit(format) };
        Self {
            format,
            scale: [0, 1, 2, -1][usize::from(inst.mods.omod & 3)],
            unscaled_with: if nan_modes.has_bits { Mode::IEEE | denormal_bit } else { 0 },
            overflows_to_nearest: quirks.contains(Quirks::TRANSCENDENTAL),
            clamps: inst.mods.flags.contains(Flags::CLAMP),
            nan_modes,
        }
    }

    #[inline(always)]
    fn are_absent(&self) -> bool {
        (self.scale == 0) & !self.clamps
    }

    fn scales(&self, mode: Mode) -> bool {
        self.scale != 0 && !mode.has(self.unscaled_with)
    }

    #[inline]
    pub fn apply(&self, bits: u64, mode: Mode) -> u64 {
        let scaled = if self.scales(mode) { self.scaled(bits, mode) } else { bits };
        if self.clamps { self.clamped(scaled, mode) } else { scaled }
    }

    /// A zero or denormal becomes positive zero, but a number that the scaling makes too small keeps its sign.
    fn scaled(&self, bits: u64, mode: Mode) -> u64 {
        let format = self.format;
        let rounding = if self.overflows_to_nearest { Rounding::NearestEven } else { mode.rounding(format) };
        match bits & format.exponent_mask() {
            0 => 0,
            exponent if exponent == format.exponent_mask() => bits,
            exponent if exponent == format.least_normal() && self.scale < 0 => bits & format.sign_bit(),
            _ => format.round(Exact::from(format.decode(bits)).scaled(self.scale), rounding, mode.saturates(format)),
        }
    }

    fn clamped(&self, bits: u64, mode: Mode) -> u64 {
        match (self.format.is_nan(bits), bits & self.format.sign_bit() != 0) {
            (true, _) if !self.nan_modes.clamps_to_zero(mode) => bits,
            (true, _) | (_, true) => 0,
            _ => bits.min(self.format.one()),
        }
    }
}

/// What is done to the results of a kernel, which rounds to nearest and makes whichever NaN the host does.
pub struct Finish {
    format: Format,
    /// The MODE bits that call for the kernel's unrounded result.
    rounding_bits: u32,
    flush: Flush,
    modifiers: OutputModifiers,
}

/// One lane's sources, each with its type.
struct Operands([(Type, u64); 3]);

impl Operands {
    fn of(kernel: &Kernel, sources: &Sources, lane: usize) -> Self {
        let bits = |[low, high]: [&Row; 2]| u64::from(low[lane]) | u64::from(high[lane]) << 32;
        Self([0, 1, 2].map(|index| (kernel.sources[index], bits(sources[index]))))
    }

    /// The sources as [`Kernel::unrounded`] sees them: a float's value, or an integer's bits read as unsigned.
    fn numbers(&self) -> [f64; 3] {
        self.0.map(|(ty, bits)| match ty.format() {
            Some(format) => format.decode(bits),
            None if ty.is_16_bit() => f64::from(bits as u16),
            None => f64::from(bits as u32),
        })
    }

    /// The position, format and bits of the NaN that the result comes from, unless the operation itself is invalid.
    fn first_nan(&self, quirks: Quirks) -> Option<(usize, Format, u64)> {
        let [a, b, _] = self.numbers();
        let ignores_factors = quirks.contains(Quirks::ZERO_ANNIHILATES) && (a == 0.0 || b == 0.0);
        let is_product_invalid = a == 0.0 && b.is_infinite() || a.is_infinite() && b == 0.0;
        if quirks.contains(Quirks::MULTIPLY_ADD) && is_product_invalid && !ignores_factors {
            return None;
        }
        let mut sources = self.0.into_iter().enumerate().skip(if ignores_factors { 2 } else { 0 });
        sources.find_map(|(index, (ty, bits))| Some((index, ty.format().filter(|from| from.is_nan(bits))?, bits)))
    }
}

impl Finish {
    pub fn new(machine: &Machine, inst: &Inst, kernel: &Kernel, format: Format) -> Self {
        let overflow_bit = if format == Format::F16 { Mode::FP16_OVERFLOW } else { 0 };
        Self {
            format,
            rounding_bits: if kernel.unrounded.is_some() { Mode::rounding_bits(format) | overflow_bit } else { 0 },
            flush: match kernel.quirks {
                quirks if quirks.contains(Quirks::KEEPS_DENORMAL_RESULT) => Flush::default(),
                quirks if quirks.contains(Quirks::ALWAYS_FLUSHES) => Flush::new(format, 0),
                _ => Flush::new(format, Mode::denormal_output_bit(format)),
            },
            modifiers: OutputModifiers::new(machine, inst, format, kernel.quirks),
        }
    }

    /// The MODE bits that must be clear and those that must be set for there to be nothing to do, if that can be.
    pub fn idle_with(&self, is_flushed: bool) -> Option<(u32, u32)> {
        let set = if is_flushed { 0 } else { self.flush.off_with()? };
        self.modifiers.are_absent().then_some((self.rounding_bits, set))
    }

    /// Whether there is nothing to do to results that are not NaN.
    #[inline(always)]
    pub fn is_idle(&self, mode: Mode) -> bool {
        !(mode.has(self.rounding_bits) | self.flush.is_on(mode)) & self.modifiers.are_absent()
    }

    pub fn apply(
        &self,
        kernel: &Kernel,
        sources: &Sources,
        words: &mut [Row; 2],
        wave: &Wave,
        active: u64,
        any_nan: bool,
    ) {
        let (format, mode) = (self.format, wave.mode);
        let revise = |words: &mut [Row; 2], change: &dyn Fn(usize, u64) -> u64| {
            for lane in lanes_of(active) {
                let high = if format == Format::F64 { u64::from(words[1][lane]) << 32 } else { 0 };
                let bits = change(lane, u64::from(words[0][lane]) | high);
                (words[0][lane], words[1][lane]) = (bits as u32, (bits >> 32) as u32);
            }
        };
        let operands = |lane| Operands::of(kernel, sources, lane);
        if let Some(unrounded) = kernel.unrounded {
            let (exact, rounding) = (|lane| unrounded(operands(lane).numbers()), mode.rounding(format));
            if mode.has(self.rounding_bits) {
                revise(words, &|lane, _| format.round(exact(lane), rounding, mode.saturates(format)));
            }
            if (self.flush.is_on(mode) || self.modifiers.scales(mode)) && self.may_have_least_normal(words, wave.lanes)
            {
                revise(words, &|lane, bits| format.flush_if_tiny(bits, || exact(lane), rounding));
            }
        }
        if any_nan && !kernel.quirks.contains(Quirks::CHOOSES_NANS) {
            if self.is_all_f32(kernel) {
                self.choose_f32_nans(kernel, sources, &mut words[0], wave);
            } else {
                let nan = |lane| self.nan(&operands(lane), kernel.quirks, mode);
                revise(words, &|lane, bits| if format.is_nan(bits) { nan(lane) } else { bits });
            }
        }
        if self.flush.is_on(mode) {
            self.flush.apply(words, format == Format::F64, wave.lanes);
        }
        if !self.modifiers.are_absent() {
            revise(words, &|_, bits| self.modifiers.apply(bits, mode));
        }
    }

    /// A quick test of each result's top word, for the only magnitude that a tiny number can round up to.
    fn may_have_least_normal(&self, words: &[Row; 2], lanes: usize) -> bool {
        let (top, shift) = if self.format == Format::F64 { (&words[1], 32) } else { (&words[0], 0) };
        let [magnitude, least] = [self.format.sign_bit() - 1, self.format.least_normal()].map(|x| (x >> shift) as u32);
        top[..lanes].iter().fold(false, |any, word| any | (word & magnitude == least))
    }

    fn is_all_f32(&self, kernel: &Kernel) -> bool {
        self.format == Format::F32
            && kernel.sources.iter().all(|ty| matches!(ty, Type::F32 | Type::Unused))
            && !kernel.quirks.contains(Quirks::ZERO_ANNIHILATES)
    }

    /// [`Self::nan`] for all lanes at once. Kernels compute many a NaN that a select then drops.
    fn choose_f32_nans(&self, kernel: &Kernel, sources: &Sources, results: &mut Row, wave: &Wave) {
        let quirks = kernel.quirks;
        let quiets = quirks.contains(Quirks::ALWAYS_QUIETS) || self.modifiers.nan_modes.quiets(wave.mode);
        let quiet = if quiets { Format::F32.quiet_bit() as u32 } else { 0 };
        let signs =
            [Quirks::NEGATES_FIRST, Quirks::NEGATES_SECOND].map(|quirk| u32::from(quirks.contains(quirk)) << 31);
        let used = [0, 1, 2].map(|index| match kernel.sources[index] {
            Type::Unused => &Row([0; 64]),
            _ => sources[index][0],
        });
        replace_nans(used, quiet, signs, quirks.contains(Quirks::MULTIPLY_ADD), results, wave.lanes);
    }

    fn nan(&self, operands: &Operands, quirks: Quirks, mode: Mode) -> u64 {
        let format = self.format;
        let Some((index, from, bits)) = operands.first_nan(quirks) else { return format.default_nan() };
        let is_negated = quirks.contains([Quirks::NEGATES_FIRST, Quirks::NEGATES_SECOND][index % 2]);
        // A narrower format might keep none of a signalling NaN's payload.
        let always_quiets = quirks.contains(Quirks::ALWAYS_QUIETS) || format.bits() < from.bits();
        let quiet = if always_quiets || self.modifiers.nan_modes.quiets(mode) { format.quiet_bit() } else { 0 };
        (format.nan_from(from, bits) | quiet) ^ if is_negated { format.sign_bit() } else { 0 }
    }
}

vectorized! {
    fn replace_nans[](sources: [&Row; 3], quiet: u32, signs: [u32; 2], is_fused: bool, results: &mut Row, lanes: usize) {
        each_lane(lanes, #[inline(always)] |lane| {
            let (default, is_nan) = (Format::F32.default_nan() as u32, |bits| f32::from_bits(bits).is_nan());
            let mut nan = default;
            for index in [2, 1, 0] {
                let bits = sources[index][lane];
                nan = if is_nan(bits) { (bits | quiet) ^ signs[index % 2] } else { nan };
            }
            let (a, b) = (f32::from_bits(sources[0][lane]), f32::from_bits(sources[1][lane]));
            let is_product_invalid = (a == 0.0) & b.is_infinite() | a.is_infinite() & (b == 0.0);
            nan = if is_fused & is_product_invalid { default } else { nan };
            results[lane] = if is_nan(results[lane]) { nan } else { results[lane] };
        });
    }
}

#[cfg(test)]
mod tests {
    use wavelift_isa::Op::*;
    use wavelift_target::Subtarget;

    use super::*;

    #[test]
    fn the_nans_of_a_whole_wave_are_those_of_each_lane() {
        const VALUES: [u32; 8] = [0, 1, 1 << 31, 0x3f80_0000, 0x7f80_0000, 0xff80_0000, 0x7f80_0123, 0xffc0_0456];
        let mut random = fastrand::Rng::with_seed(1);
        for processor in ["gfx942", "gfx1100", "gfx1201"] {
            let machine =
                Machine { subtarget: Subtarget::new(processor.parse().unwrap()), sgprs: 8, vgprs: 8, agprs: 0 };
            for op in [V_ADD_F32, V_SUB_F32, V_SUBREV_F32, V_FMA_F32, V_RCP_F32, V_FREXP_MANT_F32].repeat(20) {
                let (inst, mut wave) = (Inst::new(op), Wave::new(0, machine.lanes()));
                let kernel = crate::vector::kernel_of(&machine, &inst).unwrap();
                let finish = Finish::new(&machine, &inst, &kernel, Format::F32);
                assert!(finish.is_all_f32(&kernel));
                wave.mode.0 = random.u32(..1 << 10);
                let rows = [(); 4].map(|()| Row([(); 64].map(|()| VALUES[random.usize(..8)])));
                let (sources, mut results) = ([0, 1, 2].map(|index| [&rows[index]; 2]), rows[3]);
                finish.choose_f32_nans(&kernel, &sources, &mut results, &wave);
                for lane in 0..wave.lanes {
                    let nan = finish.nan(&Operands::of(&kernel, &sources, lane), kernel.quirks, wave.mode) as u32;
                    let expected = if f32::from_bits(rows[3][lane]).is_nan() { nan } else { rows[3][lane] };
                    assert_eq!(results[lane], expected, "{op:?} on {processor}");
                }
            }
        }
    }
}
