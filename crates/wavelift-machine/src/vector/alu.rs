//! The path that every lane-wise instruction takes: fetch the sources, run the kernel, finish floats, write back.

use wavelift_isa::{Control, Inst, Operand, Reg};

use super::BitsUsed;
use super::dpp::Dpp;
use super::finish::Finish;
use super::kernel::{Kernel, Quirks};
use super::plain::{Executor, Plain};
use super::source::{Field, Part, Source, stage};
use crate::action::Action;
use crate::machine::Machine;
use crate::operand::{ScalarTarget, Type, is_vector};
use crate::simd::{expand_mask, gather_mask, vectorized};
use crate::trap::Result;
use crate::wave::Wave;
use crate::workspace::{Results, Workspace};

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
            dpp: Dpp::of(inst.mods.control, machine.lanes())?,
            finish: kernel.result.format().map(|format| Finish::new(machine, inst, &kernel, format)),
            destination: Destination::new(machine, inst, &kernel, part)?,
            masks: [ScalarTarget::of(mask)?, ScalarTarget::Discard],
            kernel,
        })
    }

    pub fn into_action(self, machine: &Machine) -> Action {
        match self.specialized(machine) {
            Ok((plain, executor)) => Box::new(move |wave, group| {
                executor(&plain, wave, &mut group.workspace);
                Ok(())
            }),
            Err(alu) => Box::new(move |wave, group| {
                execute_lanes(&alu, wave, &mut group.workspace, u64::MAX);
                Ok(())
            }),
        }
    }

    /// The action of two halves, of which the first [may precede](Self::may_precede) the second.
    pub fn in_turn(pair: [Self; 2], machine: &Machine) -> Action {
        let pair = pair.map(|alu| {
            alu.specialized(machine).unwrap_or_else(|alu| {
                (Plain::UNUSED, Box::new(move |_, wave, workspace| execute_lanes(&alu, wave, workspace, u64::MAX)))
            })
        });
        Box::new(move |wave, group| {
            let [(first, execute_first), (second, execute_second)] = &pair;
            execute_first(first, wave, &mut group.workspace);
            execute_second(second, wave, &mut group.workspace);
            Ok(())
        })
    }

    /// Gives itself back if it has no plain case.
    fn specialized(mut self, machine: &Machine) -> std::result::Result<(Plain, Executor), Box<Self>> {
        match self.kernel.specializer.take().zip(self.as_plain(machine)) {
            Some((specialize, plain)) => Ok((plain, specialize(Box::new(self)))),
            None => Err(Box::new(self)),
        }
    }

    fn as_plain(&self, machine: &Machine) -> Option<Plain> {
        let (target, shift, keep) = match self.destination {
            _ if self.dpp.is_some() => return None,
            Destination::Vector { row, field: Field::DWORD, keep } => (row as u16, 0, keep),
            Destination::Vector { row, field: Field { offset, width: 16, is_signed: false }, keep }
                if self.kernel.result.is_16_bit() =>
            {
                (row as u16, offset as u8, keep)
            }
            Destination::None => (0, 0, 0),
            _ => return None,
        };
        let flushes = self.kernel.quirks.contains(Quirks::SHORT_CUT_FLUSHES);
        let [first, second, third] = self.sources.each_ref().map(|source| source.plain(machine, flushes));
        let sources = [first?, second?, third?];
        let (clear, set) = self.finish.as_ref().map_or(Some((0, 0)), |finish| finish.idle_with(flushes))?;
        let mode = sources.iter().fold(set, |mode, (_, keeps_denormals)| mode | keeps_denormals);
        let sources = sources.map(|(source, _)| source);
        Some(Plain { mode_bits: clear | mode, mode, sources, target, masks: self.masks, shift, keep })
    }

    /// Whether it can write its result before the other half of a dual or packed instruction reads its sources.
    pub fn may_precede(&self, other: &Self) -> bool {
        let Destination::Vector { row, .. } = self.destination else { return false };
        let is_read = |index: usize| other.kernel.sources[index] != Type::Unused && other.sources[index].reads_row(row);
        let is_written = matches!(other.destination, Destination::Vector { row: theirs, .. } if theirs == row);
        let is_narrow = |alu: &Self| !alu.kernel.has_flag && !alu.kernel.result.is_64_bit();
        is_narrow(self) && is_narrow(other) && !is_written && !(0..3).any(is_read)
    }

    pub fn bits_used(&self) -> BitsUsed {
        let read = [0, 1, 2].map(|index| self.sources[index].bits_read(self.kernel.sources[index]));
        let written = if let Destination::Vector { keep, .. } = self.destination { !keep } else { u32::MAX };
        BitsUsed { read, written }
    }

    /// Makes the flags the new EXEC as well.
    pub fn writing_exec(mut self, machine: &Machine) -> Self {
        self.masks[1] = ScalarTarget::lane_mask(machine, Reg::EXEC_LO);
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
            _ if machine.emulation().arithmetic.zeroes_high_half && !quirks.contains(Quirks::KEEPS_OTHER_HALF) => {
                (Field::DWORD, false)
            }
            _ => (Field::half(false), true),
        };
        let keep = if keeps_rest { !(u32::MAX >> (32 - field.width) << field.offset) } else { 0 };
        Ok(Self::Vector { row: row + usize::from(is_second_dword), field, keep })
    }
}
