//! Gives each area of spilled dwords a place: lanes of VGPRs, spare AGPRs or scratch. Areas that are never in use at
//! the same time share one, and cells that are never loaded get none.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_isa::Bank;

use super::steps::{Cell, Step, Steps};
use super::storage::{Place, Row, Storage};
use crate::context::{Constraint, Constraints};
use crate::regalloc::limits::Limits;
use crate::regalloc::liveness::{Liveness, Site};
use crate::regalloc::timeline::Timeline;
use crate::regalloc::webs::Webs;
use crate::regset::{NARROW, RegSet};
use crate::virt::{Function, Opcode, Operand};

/// The cells of one web, or one temporary cell.
#[derive(Clone, Copy)]
struct Area {
    /// The cells that are loaded, as a mask.
    loaded: u32,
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
    /// From its lowest loaded cell to its highest.
    fn width(&self) -> u32 {
        32 - self.loaded.leading_zeros() - self.loaded.trailing_zeros()
    }

    /// Makes it in use from `first` to `last` at least.
    fn cover(&mut self, first: u32, last: u32) {
        self.first = self.first.min(first);
        self.last = self.last.max(last);
    }
}

pub(super) struct Places {
    areas: Vec<Area>,
    agprs: Vec<Operand>,
    storage: Storage,
}

impl Places {
    /// `None` if the cell is never loaded, so that stores to it can be dropped.
    pub(super) fn of(&self, cell: Cell) -> Option<Place> {
        let area = &self.areas[cell.area as usize];
        if area.loaded & 1 << cell.offset == 0 {
            return None;
        }
        let index = area.base + cell.offset - area.loaded.trailing_zeros();
        Some(if area.in_agprs { Place::Register(self.agprs[index as usize]) } else { self.storage.at(index) })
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
    let mut order: Vec<usize> = (0..areas.len()).filter(|&index| areas[index].loaded != 0).collect();
    let mut agprs = Vec::new();
    if bank == Bank::Vector {
        let count = fill_agprs(&mut areas, &mut order, spare_agprs(function, liveness, limits));
        agprs.extend((0..count).map(|_| function.new_vreg(Bank::Accumulator, 1)));
    }
    let count = pack(&mut areas, &mut order);
    Places { areas, agprs, storage: Storage::new(function, liveness, limits, bank, count) }
}

/// Finds when and how much each area is used.
fn survey(function: &Function, webs: &Webs, steps: &Steps) -> Vec<Area> {
    let unused = Area { loaded: 0, first: u32::MAX, last: 0, weight: 0, base: 0, in_agprs: false };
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
            if let Some(cell) = loaded {
                areas[cell.area as usize].loaded |= 1 << cell.offset;
            }
            for cell in loaded.into_iter().chain(stored) {
                let area = &mut areas[cell.area as usize];
                area.cover(point, point);
                area.weight += weight;
            }
            end = end.max(point + 2);
        }
    }
    for (area, index) in areas.iter_mut().zip(0..).filter(|(area, _)| area.loaded != 0) {
        // A cell is in use as long as its web is live, which in a loop is beyond the last load.
        // A temporary cell has no web, and is kept throughout.
        let pieces = steps.web(index).map(|root| &webs.webs[root.index()].pieces);
        let live = pieces.and_then(|pieces| Some(pieces.first()?.start..pieces.last()?.end)).unwrap_or(0..end);
        area.cover(live.start, live.end);
    }
    areas
}

/// How many AGPRs the budget has that nothing uses. An unknown callee or inline assembly might use any.
fn spare_agprs(function: &Function, liveness: &Liveness, limits: &Limits) -> u32 {
    // AGPRs start after the VGPRs of every callee.
    let leave_agprs = |[_, vgprs, agprs]: [u32; 3]| agprs == 0 && vgprs <= limits.end[Bank::Vector as usize];
    let is_alone = function.context.is_kernel && limits.callees.is_some_and(leave_agprs);
    let is_assembly_with_agprs = |site: &Site| match function.blocks[site.block].insts[site.index].opcode {
        Opcode::Assembly(id) => names_agprs(&function.context.constraints[id]),
        _ => false,
    };
    if !is_alone || liveness.sites.iter().any(is_assembly_with_agprs) {
        return 0;
    }
    limits.end[Bank::Accumulator as usize].saturating_sub(limits.need[Bank::Accumulator as usize])
}

fn names_agprs(constraints: &Constraints) -> bool {
    let fixed = constraints.defs.iter().chain(&constraints.uses).filter_map(|constraint| match constraint {
        Constraint::Fixed(reg) => Some(reg),
        _ => None,
    });
    fixed.chain(&constraints.clobbers).any(|reg| reg.bank() == Bank::Accumulator)
}

/// Puts the busiest areas in up to `spare` AGPRs and takes them out of `order`. Returns how many it used.
fn fill_agprs(areas: &mut [Area], order: &mut Vec<usize>, spare: u32) -> u32 {
    let Some(end) = order.iter().map(|&index| areas[index].last + 1).max().filter(|_| spare > 0) else { return 0 };
    let accesses_per_dword = |area: &Area| area.weight / u64::from(area.width());
    order.sort_by_key(|&index| (Reverse(accesses_per_dword(&areas[index])), areas[index].first));
    let (mut timeline, mut used) = (Timeline::<NARROW>::new(end), 0);
    order.retain(|&index| {
        let area = &mut areas[index];
        let free = RegSet::below(spare) - timeline.claimed(area.first, area.last + 1);
        if let Some(base) = free.starts(area.width()).first() {
            timeline.claim(area.first, area.last + 1, RegSet::run(base, area.width()));
            (area.base, area.in_agprs) = (base, true);
            used = used.max(base + area.width());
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
