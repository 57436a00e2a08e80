//! The quick test that an instruction's sources are clean, which makes its results clean.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;
use wavelift_isa::{Inst, Traits};

use super::rule::{self, Rule};
use crate::check::Footprint;
use crate::machine::Machine;
use crate::marks::Cell;
use crate::wave::Wave;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// It uses no vector register, or leaves them to `load_store`.
    Scalar,
    Narrow,
    /// It has more vector registers, or uses their inactive lanes. It passes only if none has any mark, results included.
    Wide,
}

/// What [`Flow::rows_used`] holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    FourRows,
    EightRows,
    /// The starts and the ends of four runs of rows, as a matrix product has.
    Runs,
    TooMany,
}

/// The registers whose marks an instruction reads and replaces.
pub struct Flow {
    /// All that it reads or writes. The rows are filled up with the one that is always clean.
    scalars_used: u128,
    rows_used: [[u16; 4]; 2],
    layout: Layout,
    /// Most executions need none of this, and small steps keep a kernel in the host's caches.
    inspection: Box<Inspection>,
}

struct Inspection {
    shape: Shape,
    scalars_read: u128,
    scalars_kept: u128,
    /// Both are filled up with the row that is always clean.
    rows_read: [u16; 6],
    rows_written: [u16; 2],
    /// All the rows that it reads or writes.
    rows: SmallVec<[Range<u16>; 4]>,
    partner: Option<Box<Inst>>,
    /// Most instructions never meet a mark, and never need it.
    rule: OnceCell<Box<Rule>>,
}

impl Flow {
    pub fn new(machine: &Machine, footprint: &Footprint, partner: Option<&Inst>) -> Self {
        let clean = machine.vgprs + machine.agprs;
        let (mut scalars, mut counts) = ([0; 2], [0; 2]);
        let mut rows = [[clean; 6]; 2];
        let mut runs = SmallVec::<[Range<u16>; 4]>::new();
        let (mut used, mut row_count) = ([clean; 8], 0);
        let mut add = |side: usize, cell| match cell {
            Cell::Scalar(slot) => scalars[side] |= 1u128 << slot,
            Cell::Row(row) => {
                rows[side][counts[side].min(5)] = row;
                counts[side] += 1;
                if !used.contains(&row) {
                    used[row_count.min(7)] = row;
                    row_count += 1;
                }
                match runs.last_mut() {
                    Some(run) if run.end == row => run.end += 1,
                    _ => runs.push(row..row + 1),
                }
            }
        };
        for inst in std::iter::once(&footprint.inst).chain(partner) {
            rule::each_source(machine, inst, |_, _, cell| add(0, cell));
            rule::each_result(machine, inst, |_, _, cell| add(1, cell));
        }
        let reaches_inactive =
            footprint.info.is(Traits::CROSSES_LANES) && rule::reaches_inactive_lanes(machine, &footprint.inst);
        let shape = match counts {
            [0, 0] => Shape::Scalar,
            [0..=6, 0..=2] if !reaches_inactive => Shape::Narrow,
            _ => Shape::Wide,
        };
        let [a, b, c, d, e, f, g, h] = used;
        let (layout, rows_used) = match row_count {
            0..=4 => (Layout::FourRows, [[a, b, c, d], [clean; 4]]),
            5..=8 => (Layout::EightRows, [[a, b, c, d], [e, f, g, h]]),
            _ => {
                let four = [0, 1, 2, 3].map(|index| runs.get(index).cloned().unwrap_or(clean..clean));
                let layout = if runs.len() <= 4 { Layout::Runs } else { Layout::TooMany };
                (layout, [four.each_ref().map(|run| run.start), four.map(|run| run.end)])
            }
        };
        Self {
            scalars_used: scalars[0] | scalars[1],
            rows_used,
            layout,
            inspection: Box::new(Inspection {
                shape,
                scalars_read: scalars[0],
                scalars_kept: !scalars[1],
                rows_read: rows[0],
                rows_written: [rows[1][0], rows[1][1]],
                rows: runs,
                partner: partner.copied().map(Box::new),
                rule: OnceCell::new(),
            }),
        }
    }

    /// If no source has a mark, this clears those of the results, and the instruction can simply be executed.
    #[inline(always)]
    pub fn passes_clean(&self, wave: &mut Wave) -> bool {
        self.is_far_from_marks(wave) || self.passes_on_inspection(wave)
    }

    /// Whether none of its registers has a mark in any lane, so that there is nothing to clear either.
    #[inline(always)]
    pub fn is_far_from_marks(&self, wave: &Wave) -> bool {
        let lanes = &wave.marks.lanes[..];
        let are_clean = |rows: &[u16; 4]| {
            let marked = |index: usize| lanes[usize::from(rows[index])];
            let (a, b, c, d) = (marked(0), marked(1), marked(2), marked(3));
            a[0] | a[1] | b[0] | b[1] | c[0] | c[1] | d[0] | d[1] == 0
        };
        if wave.marks.scalars & self.scalars_used != 0 {
            false
        } else if self.layout == Layout::FourRows {
            are_clean(&self.rows_used[0])
        } else if self.layout == Layout::EightRows {
            are_clean(&self.rows_used[0]) && are_clean(&self.rows_used[1])
        } else {
            self.layout == Layout::Runs && self.are_runs_clean(lanes)
        }
    }

    #[inline(never)]
    fn are_runs_clean(&self, lanes: &[[u64; 2]]) -> bool {
        let [starts, ends] = self.rows_used;
        let runs = starts.into_iter().zip(ends).map(|(start, end)| lanes[start.into()..end.into()].as_flattened());
        runs.flatten().fold(0, |all, lanes| all | lanes) == 0
    }

    #[inline(never)]
    pub fn passes_on_inspection(&self, wave: &mut Wave) -> bool {
        if wave.marks.scalars & self.inspection.scalars_read != 0 {
            return false;
        }
        if self.inspection.shape == Shape::Wide {
            let marked = |run: &Range<u16>| {
                wave.marks.lanes[run.start.into()..run.end.into()]
                    .as_flattened()
                    .iter()
                    .fold(0, |all, lanes| all | lanes)
            };
            if self.inspection.rows.iter().any(|run| marked(run) != 0) {
                return false;
            }
        } else if self.inspection.shape == Shape::Narrow {
            let lanes = &wave.marks.lanes[..];
            let [low, high] = self.inspection.rows_read.iter().fold([0; 2], |[low, high], &row| {
                let marked = lanes[usize::from(row)];
                [low | marked[0], high | marked[1]]
            });
            if (low | high) & wave.pair(wavelift_isa::Reg::EXEC_LO) != 0 {
                return false;
            }
            self.clear_rows(wave);
        }
        wave.marks.scalars &= self.inspection.scalars_kept;
        true
    }

    #[inline(always)]
    fn clear_rows(&self, wave: &mut Wave) {
        let exec = wave.pair(wavelift_isa::Reg::EXEC_LO);
        self.inspection.rows_written.iter().for_each(|&row| wave.marks.clear_lanes(row.into(), exec));
    }

    pub(super) fn clear_results(&self, wave: &mut Wave) {
        self.clear_rows(wave);
        wave.marks.scalars &= self.inspection.scalars_kept;
    }

    #[inline]
    pub(super) fn rule(&self, machine: &Machine, footprint: &Footprint) -> &Rule {
        self.inspection.rule.get_or_init(|| Box::new(Rule::of(machine, footprint, self.inspection.partner.as_deref())))
    }
}
