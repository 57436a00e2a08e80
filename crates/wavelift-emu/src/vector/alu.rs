//! The path that every lane-wise instruction takes: fetch the sources, run the kernel, finish floats, write back.

use wavelift_isa::{Control, Flags, Inst, Operand, Reg};
use wavelift_target::Generation;

use super::dpp::Dpp;
use super::kernel::{Kernel, Quirks, Results, Sources};
use super::plain::Plain;
use super::source::{Field, Flush, Part, Source, stage};
use crate::action::Action;
use crate::float::{Exact, Format, Mode};
use crate::operand::{Machine, ScalarTarget, Type, is_vector};
use crate::simd::{expand_mask, gather_mask, vectorized};
use crate::trap::Result;
use crate::wave::{Row, Wave, lanes_of};
use crate::workgroup::Workgroup;

/// Room for values in flight.
#[derive(Default)]
pub struct Workspace {
    permuted: [Row; 2],
    pub(super) staging: [[Row; 2]; 3],
    results: [Results; 2],
}

enum Destination {
    None,
    /// `keep` has the bits of the old value that survive.
    Vector {
        row: usize,
        field: Field,
        keep: u32,
    },
    /// The operation runs once, whatever EXEC is.
    Scalar(ScalarTarget),
}

/// What is done to a floating-point result.
struct Finish {
    format: Format,
    /// The MODE bits that call for the kernel's unrounded result.
    rounding_bits: u32,
    flush: Flush,
    /// The output modifier as a power of two.
    scale: i32,
    clamps: bool,
    /// GFX12 has neither IEEE nor DX10 mode.
    has_legacy_modes: bool,
}

pub struct Alu {
    kernel: Kernel,
    sources: [Source; 3],
    dpp: Option<Box<Dpp>>,
    finish: Option<Finish>,
    destination: Destination,
    /// Where the lanes' flags go.
    masks: [ScalarTarget; 2],
}

impl Alu {
    pub fn new(machine: &Machine, inst: &Inst, kernel: Kernel, part: Part) -> Result<Self> {
        let source = |index| Source::new(machine, inst, index, &kernel, part);
        let mask = if kernel.has_flag { inst.dst[usize::from(kernel.result != Type::Unused)] } else { Operand::None };
        Ok(Self {
            sources: [source(0)?, source(1)?, source(2)?],
            dpp: Dpp::of(inst.mods.control)?,
            finish: kernel.result.format().map(|format| Finish::new(machine, inst, &kernel, format)),
            destination: Destination::new(machine, inst, &kernel, part)?,
            masks: [ScalarTarget::of(mask)?, ScalarTarget::Discard],
            kernel,
        })
    }

    pub fn into_action(mut self, machine: &Machine) -> Action {
        match self.kernel.specializer.take().zip(self.as_plain(machine)) {
            Some((specialize, plain)) => specialize(plain, self),
            None => Box::new(move |wave, group| self.execute(wave, group)),
        }
    }

    #[inline(never)]
    pub fn execute(&self, wave: &mut Wave, group: &mut Workgroup) -> Result {
        execute_lanes(self, wave, &mut group.workspace, u64::MAX);
        Ok(())
    }

    fn as_plain(&self, machine: &Machine) -> Option<Plain> {
        let target = match self.destination {
            _ if self.dpp.is_some() => return None,
            Destination::Vector { row, field: Field::DWORD, .. } => row,
            Destination::None => 0,
            _ => return None,
        };
        let [first, second, third] = self.sources.each_ref().map(|source| source.plain(machine));
        let sources = [first?, second?, third?];
        let (mut mode, mut mode_bits) =
            (sources.iter().fold(0, |mode, (_, keeps_denormals)| mode | keeps_denormals), 0);
        if let Some(finish) = &self.finish {
            mode |= finish.flush.off_with().filter(|_| finish.scale == 0 && !finish.clamps)?;
            mode_bits = finish.rounding_bits;
        }
        let sources = sources.map(|(source, _)| source);
        Some(Plain { mode_bits: mode_bits | mode, mode, sources, target, masks: self.masks })
    }

    /// Makes the flags the new EXEC as well.
    pub fn writing_exec(mut self, machine: &Machine) -> Self {
        self.masks[1] = machine.mask_target(Reg::EXEC_LO);
        self
    }

    /// Leaves the results in a slot of the workspace, and returns the lanes that have one.
    #[inline(always)]
    fn compute(&self, wave: &Wave, workspace: &mut Workspace, slot: usize) -> u64 {
        let mut active = if let Destination::Scalar(_) = self.destination { 1 } else { wave.exec() };
        if active == 0 {
            return 0;
        }
        let Workspace { permuted, staging: [first, second, third], results } = workspace;
        let first = if let Some(dpp) = &self.dpp
            && let Some([low, high]) = self.sources[0].rows(wave)
        {
            if self.kernel.sources[0].is_64_bit() {
                dpp.permute(high, &mut permuted[1], active);
            }
            active = dpp.permute(low, &mut permuted[0], active);
            stage(&self.sources[0], wave, Some([&permuted[0], &permuted[1]]), first);
            [&first[0], &first[1]]
        } else {
            self.sources[0].fetch(wave, first)
        };
        let sources = [first, self.sources[1].fetch(wave, second), self.sources[2].fetch(wave, third)];
        let results = &mut results[slot];
        let any_nan = (self.kernel.run)(&sources, results, wave.lanes, wave.mode);
        if let Some(finish) = &self.finish
            && (any_nan || !finish.is_idle(wave.mode))
        {
            finish.apply(&self.kernel, &sources, &mut results.words, wave, active, any_nan);
        }
        active
    }

    #[inline(always)]
    fn write_back(&self, wave: &mut Wave, results: &Results, active: u64) {
        let lanes = wave.lanes;
        match self.destination {
            Destination::None => {}
            Destination::Scalar(target) => target.write(wave, results.words[0][0].into()),
            Destination::Vector { row, field: Field::DWORD, .. } => {
                let is_full = active == wave.all_lanes();
                for word in 0..1 + usize::from(self.kernel.result.is_64_bit()) {
                    let (old, new) = (&mut wave.vector[row + word], &results.words[word]);
                    match (is_full, lanes) {
                        (true, 32) => old[..32].copy_from_slice(&new[..32]),
                        (true, _) => *old = *new,
                        _ => expand_mask(active, lanes, |lane, on| old[lane] ^= (old[lane] ^ new[lane]) & on),
                    }
                }
            }
            Destination::Vector { row, field, keep } => {
                let (old, low_bits) = (&mut wave.vector[row], Field { offset: 0, ..field });
                expand_mask(active, lanes, |lane, on| {
                    let new = old[lane] & keep | low_bits.extract(results.words[0][lane]) << field.offset;
                    old[lane] ^= (old[lane] ^ new) & on;
                });
            }
        }
        if self.kernel.has_flag {
            let flags = gather_mask(&results.flags, lanes) & active;
            self.masks[0].write(wave, flags);
            self.masks[1].write(wave, flags);
        }
    }
}

vectorized! {
    /// Executes an instruction, and writes the results of those of `lanes` that are active.
    pub fn execute_lanes[](alu: &Alu, wave: &mut Wave, workspace: &mut Workspace, lanes: u64) {
        let active = alu.compute(wave, workspace, 0);
        alu.write_back(wave, &workspace.results[0], active & lanes);
    }
}

vectorized! {
    /// Executes the two halves of a packed or dual instruction, which both read before either writes.
    pub fn execute_together[](pair: &[Alu; 2], wave: &mut Wave, workspace: &mut Workspace) {
        let mut active = [0; 2];
        for (slot, alu) in pair.iter().enumerate() {
            active[slot] = alu.compute(wave, workspace, slot);
        }
        for (slot, alu) in pair.iter().enumerate() {
            alu.write_back(wave, &workspace.results[slot], active[slot]);
        }
    }
}

impl Destination {
    fn new(machine: &Machine, inst: &Inst, kernel: &Kernel, part: Part) -> Result<Self> {
        let (ty, quirks) = (kernel.result, kernel.quirks);
        if ty == Type::Unused {
            let is_scalar = inst.dst[0] == Operand::Reg(Reg::SCC, 1);
            return Ok(if is_scalar { Self::Scalar(ScalarTarget::Discard) } else { Self::None });
        }
        if !is_vector(inst.dst[0]) {
            return Ok(Self::Scalar(ScalarTarget::of(inst.dst[0])?));
        }
        let is_second_dword = part == Part::High && !ty.is_16_bit();
        let row = machine.row(inst.dst[0], if ty.is_64_bit() || is_second_dword { 2 } else { 1 })?;
        let (field, keeps_rest) = match inst.mods.control {
            Control::Sdwa { dst_sel, dst_unused, .. } if !ty.is_64_bit() => {
                (Field::of_sdwa(dst_sel, dst_unused == 1), dst_unused == 2)
            }
            _ if !ty.is_16_bit() => (Field::DWORD, false),
            _ if part != Part::Whole => (Field::half(part == Part::High), true),
            _ if inst.mods.op_sel & 8 != 0 || quirks.contains(Quirks::WRITES_HIGH_HALF) => (Field::half(true), true),
            // GFX9 zeroes the high half in the operations that it inherited from GFX8.
            _ if machine.subtarget.generation() == Generation::Gfx9 && !quirks.contains(Quirks::KEEPS_OTHER_HALF) => {
                (Field::DWORD, false)
            }
            _ => (Field::half(false), true),
        };
        let keep = if keeps_rest { !(u32::MAX >> (32 - field.width) << field.offset) } else { 0 };
        Ok(Self::Vector { row: row + usize::from(is_second_dword), field, keep })
    }
}

impl Finish {
    fn new(machine: &Machine, inst: &Inst, kernel: &Kernel, format: Format) -> Self {
        let overflow_bit = if format == Format::F16 { Mode::FP16_OVERFLOW } else { 0 };
        let kept_by =
            if kernel.quirks.contains(Quirks::ALWAYS_FLUSHES) { 0 } else { Mode::denormal_output_bit(format) };
        Self {
            format,
            rounding_bits: if kernel.unrounded.is_some() { Mode::rounding_bits(format) | overflow_bit } else { 0 },
            flush: Flush::new(format, kept_by),
            scale: [0, 1, 2, -1][usize::from(inst.mods.omod & 3)],
            clamps: inst.mods.flags.contains(Flags::CLAMP),
            has_legacy_modes: machine.subtarget.generation() < Generation::Gfx12,
        }
    }

    #[inline(always)]
    fn is_idle(&self, mode: Mode) -> bool {
        !(mode.has(self.rounding_bits) | self.flush.is_on(mode) | (self.scale != 0) | self.clamps)
    }

    fn apply(&self, kernel: &Kernel, sources: &Sources, words: &mut [Row; 2], wave: &Wave, active: u64, any_nan: bool) {
        let (format, mode) = (self.format, wave.mode);
        let mut revise = |change: &dyn Fn(usize, u64) -> u64| {
            for lane in lanes_of(active) {
                let high = if format == Format::F64 { u64::from(words[1][lane]) << 32 } else { 0 };
                let bits = change(lane, u64::from(words[0][lane]) | high);
                (words[0][lane], words[1][lane]) = (bits as u32, (bits >> 32) as u32);
            }
        };
        let source = |index: usize, lane: usize| {
            (kernel.sources[index], u64::from(sources[index][0][lane]) | u64::from(sources[index][1][lane]) << 32)
        };
        let saturates = format == Format::F16 && mode.has(Mode::FP16_OVERFLOW);
        let round = |exact| format.round(exact, mode.rounding(format), saturates);
        if let Some(unrounded) = kernel.unrounded.filter(|_| mode.has(self.rounding_bits)) {
            revise(&|lane, _| round(unrounded([0, 1, 2].map(|index| number(source(index, lane))))));
        }
        // Hosts differ in which NaN they make. The GPU passes on the first NaN source, quieted.
        if any_nan && !kernel.quirks.contains(Quirks::CHOOSES_NANS) {
            let inherited = |(ty, bits): (Type, u64)| {
                ty.format().filter(|from| from.is_nan(bits)).map(|from| format.quiet_nan(from, bits))
            };
            let nan = |lane| (0..3).find_map(|index| inherited(source(index, lane))).unwrap_or(format.default_nan());
            revise(&|lane, bits| if format.is_nan(bits) { nan(lane) } else { bits });
        }
        // Before GFX12, IEEE mode and denormal results each turn the output modifier off.
        if self.scale != 0 && (!self.has_legacy_modes || !mode.has(Mode::IEEE) && self.flush.is_on(mode)) {
            revise(&|_, bits| match format.decode(format.flush(bits)) {
                value if value.is_nan() => bits,
                0.0 => 0,
                value => format.flush(round(Exact::from(value).scaled(self.scale))),
            });
        }
        if self.clamps {
            let zeroes_nan = !self.has_legacy_modes || mode.has(Mode::DX10_CLAMP);
            revise(&|_, bits| match (format.is_nan(bits), bits & format.sign_bit() != 0) {
                (true, _) if !zeroes_nan => bits,
                (true, _) | (_, true) => 0,
                _ => bits.min(format.one()),
            });
        }
        if self.flush.is_on(mode) {
            self.flush.apply(words, format == Format::F64, wave.lanes);
        }
    }
}

/// A source as [`Kernel::unrounded`] sees it: a float's value, or an integer's bits read as unsigned.
fn number((ty, bits): (Type, u64)) -> f64 {
    match ty.format() {
        Some(format) => format.decode(bits),
        None if ty.is_16_bit() => f64::from(bits as u16),
        None => f64::from(bits as u32),
    }
}
