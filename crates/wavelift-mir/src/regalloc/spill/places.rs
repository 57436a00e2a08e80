//! Gives each area of spilled dwords a place: lanes of VGPRs, spare AGPRs or scratch. Areas that are never in use at
//! the same time share one, and cells that are never loaded get none.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Reg};

use super::steps::{Cell, Step, Steps};
use crate::context::{Slot, SlotData, SlotKind};
use crate::regalloc::limits::Limits;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::timeline::Timeline;
use crate::regalloc::webs::Webs;
use crate::regset::{RegSet, reg_in};
use crate::virt::{Function, Opcode, Operand};

/// Where a cell lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// In a virtual AGPR that stands for one of the spare ones.
    Register(Operand),
    Lane(Reg, u32),
    /// At this index of a stack object, which counts lanes for SGPRs and else dwords.
    Stack(Slot, u32),
}

impl Place {
    /// The operand and the immediate that name it in a spill or reload of `bank`.
    pub(super) fn operand(self, bank: Bank) -> (Operand, i32) {
        match self {
            Self::Register(agpr) => (agpr, 0),
            Self::Lane(vgpr, lane) => (Operand::Physical(vgpr, 1), lane as i32),
            Self::Stack(slot, index) => (Operand::Slot(slot), index as i32 * if bank == Bank::Scalar { 1 } else { 4 }),
        }
    }
}

#[derive(Clone, Copy)]
struct Area {
    /// The cells that are loaded.
    cells: u32,
    /// The first and last point at which it is in use.
    first: u32,
    last: u32,
    /// About how often it is accessed.
    weight: u64,
    /// The index of its lowest loaded cell among the spare AGPRs, or among the lanes or dwords.
    base: u32,
    in_agprs: bool,
}

impl Area {
    fn width(&self) -> u32 {
        32 - self.cells.leading_zeros() - self.cells.trailing_zeros()
    }
}

/// Room for a row of dwords of one bank.
pub(super) struct Cells {
    /// The VGPRs that hold SGPRs and the lanes in each, if not a stack object.
    lane_vgprs: Vec<Reg>,
    lanes: u32,
    slot: Option<Slot>,
}

impl Cells {
    pub(super) fn new(function: &mut Function, liveness: &Liveness, limits: &Limits, bank: Bank, count: u32) -> Self {
        let lanes = function.context.subtarget.wave.lanes();
        let mut cells = Self { lane_vgprs: Vec::new(), lanes, slot: None };
        if bank == Bank::Scalar && function.context.budget.spill_sgprs_to_lanes {
            cells.lane_vgprs = lane_vgprs(function, liveness, limits, count.div_ceil(lanes));
            function.context.frame.lane_vgprs.extend(&cells.lane_vgprs);
        }
        if count > 0 && cells.lane_vgprs.is_empty() {
            let frame = &mut function.context.frame;
            let mut add = |size| frame.slots.push(SlotData { kind: SlotKind::Spill, size, align: 4, offset: 0 });
            cells.slot = Some(add(4 * if bank == Bank::Scalar { count.div_ceil(32) } else { count }));
            if bank == Bank::Scalar && frame.emergency_slot.is_none() {
                frame.emergency_slot = Some(add(4));
            }
        }
        cells
    }

    pub(super) fn at(&self, index: u32) -> Place {
        match self.slot {
            Some(slot) => Place::Stack(slot, index),
            None => Place::Lane(self.lane_vgprs[(index / self.lanes) as usize], index % self.lanes),
        }
    }
}

pub(super) struct Places {
    areas: Vec<Area>,
    agprs: Vec<Operand>,
    cells: Cells,
}

impl Places {
    pub(super) fn of(&self, cell: Cell) -> Option<Place> {
        let area = Some(&self.areas[cell.area as usize]).filter(|area| area.cells >> cell.offset & 1 != 0)?;
        let index = area.base + cell.offset - area.cells.trailing_zeros();
        Some(if area.in_agprs { Place::Register(self.agprs[index as usize]) } else { self.cells.at(index) })
    }
}

pub(super) fn assign(
    function: &mut Function,
    liveness: &Liveness,
    limits: &Limits,
    webs: &Webs,
    steps: &Steps,
    bank: Bank,
) -> Places {
    let mut areas = survey(function, webs, steps);
    let mut order: Vec<usize> = (0..areas.len()).filter(|&index| areas[index].cells != 0).collect();
    let mut agprs = Vec::new();
    if bank == Bank::Vector {
        let count = fill_agprs(&mut areas, &mut order, spare_agprs(function, liveness, limits));
        agprs.extend((0..count).map(|_| function.new_vreg(Bank::Accumulator, 1)));
    }
    let count = pack(&mut areas, &mut order);
    Places { areas, agprs, cells: Cells::new(function, liveness, limits, bank, count) }
}

fn survey(function: &Function, webs: &Webs, steps: &Steps) -> Vec<Area> {
    let unused = Area { cells: 0, first: u32::MAX, last: 0, weight: 0, base: 0, in_agprs: false };
    let mut areas = vec![unused; steps.areas as usize];
    let mut end = 0;
    for (data, steps) in function.blocks.values().zip(&steps.blocks) {
        let weight = crate::regalloc::assign::frequency(data.loop_depth);
        for &(step, point) in steps {
            let (loaded, stored) = match step {
                Step::Load(_, cell) => (Some(cell), None),
                Step::Save(_, cell) | Step::Fill(_, cell) => (None, Some(cell)),
                Step::Move { from, to } => (Some(from), Some(to)),
                Step::Keep(_) | Step::Remake(_) => (None, None),
            };
            loaded.inspect(|cell| areas[cell.area as usize].cells |= 1 << cell.offset);
            for cell in loaded.into_iter().chain(stored) {
                let area = &mut areas[cell.area as usize];
                (area.first, area.last, area.weight) =
                    (area.first.min(point), area.last.max(point), area.weight + weight);
            }
            end = end.max(point + 2);
        }
    }
    for (area, index) in areas.iter_mut().zip(0..).filter(|(area, _)| area.cells != 0) {
        // A cell is in use as long as its web is live, which in a loop is beyond the last load.
        let pieces = steps.web(index).map(|root| &webs.webs[root.index()].pieces);
        let live = pieces.and_then(|pieces| Some((pieces.first()?.start, pieces.last()?.end))).unwrap_or((0, end));
        (area.first, area.last) = (area.first.min(live.0), area.last.max(live.1));
    }
    areas
}

/// How many AGPRs the budget has that nothing uses. A callee or inline assembly might use any.
fn spare_agprs(function: &Function, liveness: &Liveness, limits: &Limits) -> u32 {
    let opcodes = liveness.sites.iter().map(|site| function.blocks[site.block].insts[site.index].opcode);
    let is_alone = function.context.is_kernel && !limits.has_calls;
    let names_agprs = |opcode| match opcode {
        Opcode::Assembly(id) => {
            let constraints = &function.context.constraints[id];
            let fixed = constraints.defs.iter().chain(&constraints.uses).filter_map(|constraint| match constraint {
                crate::context::Constraint::Fixed(reg) => Some(reg),
                _ => None,
            });
            fixed.chain(&constraints.clobbers).any(|reg| reg.bank() == Bank::Accumulator)
        }
        _ => false,
    };
    let bank = Bank::Accumulator as usize;
    if is_alone && !opcodes.into_iter().any(names_agprs) {
        limits.end[bank].saturating_sub(limits.need[bank])
    } else {
        0
    }
}

/// Puts the busiest areas in up to `spare` AGPRs and takes them out of `order`. Returns how many it used.
fn fill_agprs(areas: &mut [Area], order: &mut Vec<usize>, spare: u32) -> u32 {
    let Some(end) = order.iter().map(|&index| areas[index].last + 1).max().filter(|_| spare > 0) else { return 0 };
    order.sort_by_key(|&index| (Reverse(areas[index].weight / u64::from(areas[index].width())), areas[index].first));
    let (mut timeline, mut used) = (Timeline::new(end), 0);
    order.retain(|&index| {
        let area = &mut areas[index];
        let free = RegSet::below(spare) - timeline.claimed(area.first, area.last + 1);
        if let Some(base) = free.starts(area.width()).first() {
            timeline.claim(area.first, area.last + 1, RegSet::run(base, area.width()));
            (area.base, area.in_agprs, used) = (base, true, used.max(base + area.width()));
        }
        !area.in_agprs
    });
    used
}

/// Numbers the areas' dwords, reusing those of areas that have ended. Returns how many there are.
fn pack(areas: &mut [Area], order: &mut [usize]) -> u32 {
    order.sort_by_key(|&index| areas[index].first);
    let mut row = Row::new();
    for &index in &*order {
        let area = &mut areas[index];
        area.base = row.take(area.first, area.last, area.width(), 1);
    }
    row.len
}

/// A row of cells, which are handed out in the order of their first use and come back after their last.
pub(super) struct Row {
    /// Where the free runs of each width start.
    free: [Vec<u32>; 33],
    /// The last point, start and width of each run in use.
    active: BinaryHeap<Reverse<(u32, u32, u32)>>,
    pub(super) len: u32,
}

impl Row {
    pub(super) fn new() -> Self {
        Self { free: std::array::from_fn(|_| Vec::new()), active: BinaryHeap::new(), len: 0 }
    }

    /// The start of `width` cells for the points from `first` to `last`. They are part of an earlier run, or else new
    /// ones at a multiple of `align`.
    pub(super) fn take(&mut self, first: u32, last: u32, width: u32, align: u32) -> u32 {
        while let Some(&Reverse((_, base, width))) = self.active.peek().filter(|&&Reverse((last, _, _))| last < first) {
            self.active.pop();
            self.free[width as usize].push(base);
        }
        let base = match (width..=32).find_map(|size| Some((self.free[size as usize].pop()?, size))) {
            Some((base, size)) => {
                self.free[(size - width) as usize].push(base + width);
                base
            }
            None => {
                self.len = self.len.next_multiple_of(align) + width;
                self.len - width
            }
        };
        self.active.push(Reverse((last, base, width)));
        base
    }
}

/// `count` VGPRs that no instruction names or destroys, or none if the function cannot afford so many.
fn lane_vgprs(function: &Function, liveness: &Liveness, limits: &Limits, count: u32) -> Vec<Reg> {
    let end = limits.end[Bank::Vector as usize];
    let mut free = RegSet::below(end);
    for site in &liveness.sites {
        free -= limits.taken_at(function, liveness, &function.blocks[site.block].insts[site.index])[Bank::Vector];
    }
    // Beside the work-item IDs, the lowest VGPRs would leave a gap that no tuple fits.
    let free = free.prefer(!RegSet::below(2));
    let affordable = count <= free.len() && count <= end / 4;
    free.iter().take(if affordable { count as usize } else { 0 }).map(|index| reg_in(Bank::Vector, index)).collect()
}
