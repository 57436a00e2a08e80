//! Finds the marks of an ALU instruction's results, by executing it with other values in the marked bits.

use super::rule::{Alu, Family, Input, Kind, Output};
use crate::action::Action;
use crate::marks::{Cell, HALVES, Origin, RegisterMarks, Word, lanes_with};
use crate::row::{Row, lanes_of};
use crate::trap::Result;
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// What the marked bits become. Two copies of one value always stay equal, so that they can still cancel.
#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    Flipped,
    Fixed(u32),
    /// Bits that differ from origin to origin, so that two values do not cancel. It is tried only if two are marked.
    Scattered,
    /// Those of the other operand of a comparison.
    Matched,
}

/// Large and small numbers in every float format. None is a NaN or infinite, so that a product with zero stays zero.
const LARGE: Pattern = Pattern::Fixed(0x7b7b_7b7b);
const LARGE_NEGATIVE: Pattern = Pattern::Fixed(0xfbfb_fbfb);
const SMALL: Pattern = Pattern::Fixed(0x3c3c_3c3c);
/// Without the top bit of its exponent, a float is finite.
const FINITE: u32 = 0xbfbf_bfbf;

fn patterns(alu: &Alu) -> &'static [Pattern] {
    use Pattern::*;
    match alu.family {
        Family::Copy if alu.outputs.iter().any(|output| output.kind == Kind::Flag) => &[Flipped, Fixed(0), Scattered],
        Family::Copy => &[Flipped, Scattered],
        Family::Integer => &[Flipped, Fixed(0), Fixed(u32::MAX), Scattered],
        Family::Float => &[SMALL, LARGE, LARGE_NEGATIVE, Scattered],
        Family::Comparison(_) => &[Fixed(0), Fixed(u32::MAX), LARGE, LARGE_NEGATIVE, Matched, Scattered],
    }
}

/// A source register that has marks. A scalar one uses only the first lane of each row.
#[derive(Clone)]
struct Marked {
    input: Input,
    bits: Row,
    /// The lanes with a mark in each half.
    lanes: [u64; 2],
    value: Row,
}

#[derive(Clone)]
struct Outcome {
    old: Row,
    real: Row,
    /// What the trials are compared with.
    baseline: Row,
    varied: Row,
    origins: [[Origin; 64]; 2],
    /// The lanes with a mark in each half that has no origin yet.
    unexplained: [u64; 2],
}

/// Room for the trials of one instruction.
#[derive(Default)]
pub struct Trials {
    marked: Vec<Marked>,
    outcomes: Vec<Outcome>,
}

#[inline(always)]
fn words(wave: &mut Wave, cell: Cell) -> &mut [u32] {
    match cell {
        Cell::Scalar(slot) => std::slice::from_mut(&mut wave.scalar[usize::from(Cell::scalar_register(slot).0)]),
        Cell::Row(row) => &mut wave.vector[usize::from(row)][..],
    }
}

#[inline(always)]
fn save(wave: &mut Wave, cell: Cell, copy: &mut Row) {
    match cell {
        Cell::Scalar(slot) => copy[0] = wave.get(Cell::scalar_register(slot)),
        Cell::Row(row) => *copy = wave.vector[usize::from(row)],
    }
}

#[inline(always)]
fn restore(wave: &mut Wave, cell: Cell, copy: &Row) {
    match cell {
        Cell::Scalar(slot) => wave.set(Cell::scalar_register(slot), copy[0]),
        Cell::Row(row) => wave.vector[usize::from(row)] = *copy,
    }
}

/// Calls `visit` for the first lane of a scalar register, and for every lane of a vector one.
#[inline(always)]
fn each_word(cell: Cell, mut visit: impl FnMut(usize)) {
    if let Cell::Scalar(_) = cell { visit(0) } else { (0..64).for_each(visit) }
}

/// Executes the instruction, and gives its results their marks.
#[inline]
pub fn execute(alu: &Alu, action: &Action, wave: &mut Wave, group: &mut Workgroup, trials: &mut Trials) -> Result {
    let exec = wave.exec();
    let read = if alu.reads_inactive { wave.all_lanes() } else { exec };
    let written = if alu.writes_inactive { wave.all_lanes() } else { exec };
    let is_marked = |input: &Input| match input.cell {
        Cell::Scalar(_) => wave.marks.lanes_marked(input.cell, bits_read(input, exec)) != 0,
        Cell::Row(_) => wave.marks.lanes_marked(input.cell, input.bits) & read != 0,
    };
    let fills_halves = |output: &Output| matches!(output.bits, u32::MAX | 0xffff | 0xffff_0000);
    if !alu.inputs.iter().any(is_marked) && alu.outputs.iter().all(fills_halves) {
        alu.outputs.iter().for_each(|output| clear(&mut wave.marks, output, written));
        return action(wave, group);
    }
    trials.execute(alu, action, wave, group, [read, written])
}

#[inline(always)]
fn bits_read(input: &Input, exec: u64) -> u32 {
    if input.is_lane_mask { (exec >> (input.part % 2 * 32)) as u32 } else { input.bits }
}

#[inline(always)]
fn clear(marks: &mut RegisterMarks, output: &Output, lanes: u64) {
    match output.cell {
        Cell::Scalar(slot) => marks.scalars &= !(1 << slot),
        Cell::Row(row) => {
            for (marked, half) in marks.lanes[usize::from(row)].iter_mut().zip(HALVES) {
                *marked &= if output.bits & half != 0 { !lanes } else { u64::MAX };
            }
        }
    }
}

impl Trials {
    #[inline(never)]
    fn execute(
        &mut self,
        alu: &Alu,
        action: &Action,
        wave: &mut Wave,
        group: &mut Workgroup,
        [read, written]: [u64; 2],
    ) -> Result {
        self.gather(alu, wave, read);
        if self.outcomes.len() < alu.outputs.len() {
            let (row, origins) = (Row::default(), [[Origin::default(); 64]; 2]);
            let blank = Outcome { old: row, real: row, baseline: row, varied: row, origins, unexplained: [0; 2] };
            self.outcomes.resize(alu.outputs.len(), blank);
        }
        self.each_outcome(alu, |output, outcome| save(wave, output.cell, &mut outcome.old));
        action(wave, group)?;
        self.each_outcome(alu, |output, outcome| {
            save(wave, output.cell, &mut outcome.real);
            each_word(output.cell, |lane| (outcome.baseline[lane], outcome.varied[lane]) = (outcome.real[lane], 0));
        });
        for &pattern in patterns(alu) {
            if pattern == Pattern::Scattered && self.marked.len() < 2 {
                continue;
            }
            self.rewind(alu, wave);
            self.marked.iter().for_each(|marked| marked.apply(pattern, alu, wave, group));
            action(wave, group)?;
            self.each_outcome(alu, |output, outcome| {
                // The real garbage may be a NaN, so floats are compared with their first trial.
                if pattern == SMALL {
                    return save(wave, output.cell, &mut outcome.baseline);
                }
                let results = words(wave, output.cell);
                let words = outcome.varied.iter_mut().zip(&outcome.baseline[..]).zip(results);
                words.for_each(|((varied, baseline), result)| *varied |= *baseline ^ *result);
            });
        }
        let mut is_any_marked = false;
        self.each_outcome(alu, |output, outcome| {
            outcome.settle(output);
            is_any_marked |= outcome.unexplained != [0; 2];
        });
        if is_any_marked {
            self.explain(alu, action, wave, group)?;
        }
        self.rewind(alu, wave);
        self.each_outcome(alu, |output, outcome| {
            restore(wave, output.cell, &outcome.real);
            outcome.commit(output, written, &mut wave.marks);
        });
        Ok(())
    }

    #[inline(always)]
    fn each_outcome(&mut self, alu: &Alu, mut visit: impl FnMut(&Output, &mut Outcome)) {
        alu.outputs.iter().zip(&mut self.outcomes).for_each(|(output, outcome)| visit(output, outcome));
    }

    fn gather(&mut self, alu: &Alu, wave: &mut Wave, read: u64) {
        self.marked.clear();
        for &input in &alu.inputs {
            let mask = bits_read(&input, wave.exec());
            let lanes = wave.marks.lanes_marked(input.cell, mask);
            if lanes == 0 || matches!(input.cell, Cell::Row(_)) && lanes & read == 0 {
                continue;
            }
            let marked =
                self.marked.push_mut(Marked { input, bits: Row::default(), lanes: [0; 2], value: Row::default() });
            save(wave, input.cell, &mut marked.value);
            marked.lanes = match input.cell {
                Cell::Scalar(slot) => {
                    marked.bits[0] = wave.marks.scalar(slot).bits & mask;
                    HALVES.map(|half| u64::from(marked.bits[0] & half != 0).wrapping_neg())
                }
                Cell::Row(row) => {
                    wave.marks.read_bits(row.into(), read, mask, &mut marked.bits);
                    lanes_with(&marked.bits)
                }
            };
            if marked.lanes == [0; 2] {
                self.marked.pop();
            }
        }
    }

    /// Puts back what the registers held before the instruction.
    fn rewind(&mut self, alu: &Alu, wave: &mut Wave) {
        self.each_outcome(alu, |output, outcome| restore(wave, output.cell, &outcome.old));
        self.marked.iter().for_each(|marked| restore(wave, marked.input.cell, &marked.value));
    }

    /// Sends the lanes' numbers through a shuffle, to give each lane the origins of the one that supplies it.
    fn follow_shuffle(&mut self, alu: &Alu, action: &Action, wave: &mut Wave, group: &mut Workgroup) -> Result {
        const NUMBERED: u32 = 0x5eed_1a00;
        for index in 0..self.marked.len() {
            let Input { cell: Cell::Row(source), is_copied: true, .. } = self.marked[index].input else { continue };
            self.rewind(alu, wave);
            wave.vector[usize::from(source)] = Row(std::array::from_fn(|lane| NUMBERED | lane as u32));
            action(wave, group)?;
            self.each_outcome(alu, |output, outcome| {
                let Cell::Row(target) = output.cell else { return };
                for (half, bits) in HALVES.into_iter().enumerate() {
                    for lane in lanes_of(outcome.unexplained[half]) {
                        let supplier = (wave.vector[usize::from(target)][lane] ^ NUMBERED) as usize;
                        let word = if supplier < 64 { wave.marks.lane(source.into(), supplier) } else { continue };
                        if word.bits & bits != 0 {
                            outcome.origins[half][lane] = word.origins[half].with(Origin::INEXACT);
                            outcome.unexplained[half] &= !(1 << lane);
                        }
                    }
                }
            });
        }
        Ok(())
    }

    /// Gives each marked half of a result the origin of a source that it depends on.
    fn explain(&mut self, alu: &Alu, action: &Action, wave: &mut Wave, group: &mut Workgroup) -> Result {
        if alu.crosses_lanes && matches!(alu.family, Family::Copy) {
            self.follow_shuffle(alu, action, wave, group)?;
        }
        let is_ambiguous = self.marked.len() > 1 && self.marked.iter().any(|marked| marked.input.is_copied);
        // Padding is often packed beside, or selected against, a result. Varying one source at a time tells them apart.
        // A result that changes with a source that is not copied is a computed one, so those sources come first.
        let count = if is_ambiguous { self.marked.len() } else { 0 };
        for (is_copied, index) in [false, true].into_iter().flat_map(|turn| (0..count).map(move |index| (turn, index)))
        {
            if self.marked[index].input.is_copied != is_copied {
                continue;
            }
            self.rewind(alu, wave);
            self.marked[index].apply(Pattern::Flipped, alu, wave, group);
            action(wave, group)?;
            for (output, outcome) in alu.outputs.iter().zip(&mut self.outcomes) {
                let mut changed = Row::default();
                save(wave, output.cell, &mut changed);
                each_word(output.cell, |lane| {
                    changed[lane] = (changed[lane] ^ outcome.real[lane]) & outcome.varied[lane]
                });
                let doubtful = if alu.crosses_lanes { u64::MAX } else { 0 };
                outcome.explain(
                    output,
                    lanes_of_result(output, &changed),
                    &self.marked[index],
                    doubtful,
                    alu,
                    &wave.marks,
                );
            }
        }
        // Two marked operands may be related in a way that no trial respects.
        let (mut earlier, mut current, mut doubtful, mut operand) = (0, 0, 0, usize::MAX);
        for marked in &self.marked {
            if marked.input.operand != operand {
                (earlier, current, operand) = (earlier | current, 0, marked.input.operand);
            }
            current |= marked.lanes[0] | marked.lanes[1];
            doubtful |= earlier & current;
        }
        if is_ambiguous || alu.crosses_lanes {
            doubtful = u64::MAX;
        }
        // For what is left, the sources that are copied come first, since a copy is the milder finding.
        for is_copied in [true, false] {
            for marked in self.marked.iter().filter(|marked| marked.input.is_copied == is_copied) {
                for (output, outcome) in alu.outputs.iter().zip(&mut self.outcomes) {
                    outcome.explain(output, [u64::MAX; 2], marked, doubtful, alu, &wave.marks);
                }
            }
        }
        Ok(())
    }
}

impl Marked {
    fn apply(&self, pattern: Pattern, alu: &Alu, wave: &mut Wave, group: &Workgroup) {
        let Input { cell, operand, part, .. } = self.input;
        let lanes = if let Cell::Scalar(_) = cell { 1 } else { self.lanes[0] | self.lanes[1] };
        let replace = |wave: &mut Wave, lane: usize, new: u32| {
            words(wave, cell)[lane] = self.value[lane] & !self.bits[lane] | new & self.bits[lane];
        };
        let sources = self.value.iter().zip(&self.bits[..]);
        match (pattern, alu.family) {
            (Pattern::Flipped, _) => {
                words(wave, cell).iter_mut().zip(sources).for_each(|(word, (value, bits))| *word = value ^ bits);
            }
            (Pattern::Fixed(new), _) => {
                let words = words(wave, cell).iter_mut().zip(sources);
                words.for_each(|(word, (value, bits))| *word = value & !bits | new & bits);
            }
            (Pattern::Scattered, family) => {
                for lane in lanes_of(lanes) {
                    let [low, high] = wave.marks.word(cell, lane).origins.map(|origin| group.sites.fingerprint(origin));
                    let noise = low & HALVES[0] | high & HALVES[1];
                    replace(
                        wave,
                        lane,
                        if let Family::Float = family { noise & FINITE } else { noise ^ self.value[lane] },
                    );
                }
            }
            (Pattern::Matched, Family::Comparison(comparands)) if operand < 2 => {
                let [(_, own_start), (other, start)] = [comparands[operand], comparands[1 - operand]];
                let first_active = lanes_of(wave.exec()).next().unwrap_or(0);
                for lane in lanes_of(lanes) {
                    let value = other.read(wave, if let Cell::Scalar(_) = cell { first_active } else { lane });
                    replace(wave, lane, (value >> start << own_start >> (part % 2 * 32)) as u32);
                }
            }
            (Pattern::Matched, _) => {}
        }
    }

    fn first_origin(&self, marks: &RegisterMarks) -> Origin {
        let half = usize::from(self.lanes[0] == 0);
        marks.word(self.input.cell, self.lanes[half].trailing_zeros() as usize).origins[half]
    }
}

/// For each half of a result, the lanes in which it has one of `bits`. One lane stands for those of a scalar result.
fn lanes_of_result(output: &Output, bits: &Row) -> [u64; 2] {
    match (output.cell, output.kind) {
        (Cell::Row(_), _) => lanes_with(bits),
        (_, Kind::LaneMask) => HALVES.map(|half| {
            let flags = bits[0] & half;
            u64::from(flags & flags.wrapping_neg()) << (output.part % 2 * 32)
        }),
        _ => HALVES.map(|half| u64::from(bits[0] & half != 0)),
    }
}

impl Outcome {
    /// Turns the bits that varied into marks.
    fn settle(&mut self, output: &Output) {
        // A float is marked as a whole. A change of sign alone does not count, as that is all that a zero can show.
        let spread = |varied: u32, magnitude: u32, all: u32| if varied & magnitude != 0 { all } else { 0 };
        let varied = &mut self.varied;
        match output.kind {
            Kind::Floats(16) => each_word(output.cell, |lane| {
                varied[lane] = spread(varied[lane], 0x7fff, HALVES[0]) | spread(varied[lane], 0x7fff_0000, HALVES[1]);
            }),
            Kind::Floats(_) => each_word(output.cell, |lane| varied[lane] = spread(varied[lane], !0 >> 1, !0)),
            Kind::Bits | Kind::Flag | Kind::LaneMask => {}
        }
        each_word(output.cell, |lane| varied[lane] &= output.bits);
        self.unexplained = lanes_of_result(output, varied);
    }

    /// Takes the origins of `source` in those of `candidates` where it has any.
    fn explain(
        &mut self,
        output: &Output,
        candidates: [u64; 2],
        source: &Marked,
        doubtful: u64,
        alu: &Alu,
        marks: &RegisterMarks,
    ) {
        // A flag stands for a range of values, and marks do not say which of them are possible.
        let is_flag = matches!(output.kind, Kind::Flag | Kind::LaneMask);
        let flags = Origin::default()
            .with_if(is_flag || !source.input.is_copied, Origin::COMPUTED)
            .with_if(is_flag, Origin::INEXACT);
        for (half, candidates) in candidates.into_iter().enumerate() {
            let (origins, mut wanted) = (&mut self.origins[half], self.unexplained[half] & candidates);
            self.unexplained[half] &= !wanted;
            for source_half in [half, 1 - half] {
                let lanes = wanted & source.lanes[source_half];
                wanted &= !lanes;
                if lanes == 1 {
                    origins[0] = marks.word(source.input.cell, 0).origins[source_half].with(flags);
                } else if lanes != 0 {
                    marks.with_origins(source.input.cell, source_half, |known| match lanes {
                        u64::MAX => origins.iter_mut().zip(known).for_each(|(new, old)| *new = old.with(flags)),
                        0xffff_ffff => {
                            origins[..32].iter_mut().zip(known).for_each(|(new, old)| *new = old.with(flags))
                        }
                        _ => lanes_of(lanes).for_each(|lane| origins[lane] = known[lane].with(flags)),
                    });
                }
                lanes_of(lanes & doubtful).for_each(|lane| origins[lane] = origins[lane].with(Origin::INEXACT));
            }
            if alu.crosses_lanes && wanted != 0 {
                let origin = source.first_origin(marks).with(flags).with(Origin::INEXACT);
                lanes_of(std::mem::take(&mut wanted)).for_each(|lane| origins[lane] = origin);
            }
            self.unexplained[half] |= wanted;
        }
    }

    fn commit(&self, output: &Output, written: u64, marks: &mut RegisterMarks) {
        match output.cell {
            Cell::Scalar(slot) => {
                let lanes = lanes_of_result(output, &self.varied);
                let origins = [0, 1].map(|half| self.origins[half][lanes[half].trailing_zeros() as usize % 64]);
                marks.set_scalar(slot, Word { bits: self.varied[0], origins });
            }
            Cell::Row(_) if output.bits == u32::MAX && self.varied == Row::default() => clear(marks, output, written),
            Cell::Row(row) => {
                // A trial of an instruction that is tied to its old result also changes the lanes that it leaves alone.
                let mut bits = Row::default();
                crate::simd::expand_mask(written, 64, |lane, on| bits[lane] = self.varied[lane] & on);
                marks.write_bits(row.into(), written, output.bits, &bits, &self.origins);
            }
        }
    }
}
