//! Orders each block's instructions to hide latency within a register limit.
//!
//! Needs and guarantees: the invariants of [`crate::virt`]. The limit starts as that of the best occupancy that the
//! function can have, and rises only to the step that some block needs or profits from, so the blocks under most pressure
//! go first. Cost: O(n log n), for at most seven attempts at a region.

mod graph;
mod list;
mod ready;
mod timing;

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Isa, Traits};

use self::graph::{Graph, Pressure, Role};
use self::list::Outcome;
use crate::Block;
use crate::regalloc::{self, Liveness};
use crate::virt::{Exit, Function, Inst, Opcode, Test};

/// The SGPRs left below the limit, for reserved ones and the gaps that aligned tuples leave.
const SCALAR_SLACK: i32 = 16;

/// Fewer instructions than this are left as they are.
const MIN_REGION: usize = 3;

/// The VGPRs to fill at most of `limit`. Kernels that need many have wide tuples, which leave wider gaps.
fn with_slack(limit: i32) -> i32 {
    limit - (limit / 16).clamp(4, 8)
}

/// Schedules a function.
pub fn schedule(function: &mut Function) {
    // Nothing is live around a block that stands alone.
    let liveness = (function.blocks.len() > 1).then(|| Liveness::new(function));
    let mut blocks: Vec<Block> = function
        .blocks
        .iter()
        .filter(|(_, data)| data.lanes && data.insts.len() >= MIN_REGION)
        .map(|(block, _)| block)
        .collect();
    if let Some(liveness) = &liveness {
        blocks.sort_unstable_by_key(|&block| (Reverse(liveness.pressure(block)[Bank::Vector as usize]), block));
    }
    let graphs =
        || liveness.iter().flat_map(|sets| [regalloc::Graph::Wave, regalloc::Graph::Lane].map(|it| (sets, it)));

    let mut scheduler = Scheduler {
        isa: Isa::new(function.context.subtarget),
        live: vec![false; function.vregs.len()],
        graph: Graph::new(function),
        list: list::List::default(),
        vector_limit: 0,
        order: Vec::new(),
        given: Vec::new(),
    };
    let least = function.context.subtarget.vgpr_budget(function.context.budget.max_waves.into());
    scheduler.raise_limit(function, least as i32);
    for block in blocks {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut pressure = Pressure::default();
        for live in graphs().flat_map(|(sets, graph)| sets.live_out(block, graph)) {
            scheduler.live[live.reg.index()] = true;
            pressure += graph::weight(function, live.reg);
        }
        let reads_scc = matches!(function.blocks[block].exit, Exit::Branch(Test::Scc, ..));
        scheduler.block(function, &mut insts, pressure, reads_scc);
        for live in graphs().flat_map(|(sets, graph)| sets.live_in(block, graph)) {
            scheduler.live[live.reg.index()] = false;
        }
        function.blocks[block].insts = insts;
    }
}

struct Scheduler {
    isa: Isa,
    /// Which registers are live below the part of the block that is still to be scheduled.
    live: Vec<bool>,
    graph: Graph,
    list: list::List,
    vector_limit: i32,
    order: Vec<u32>,
    given: Vec<Inst>,
}

impl Scheduler {
    /// Raises the limit to that of the best occupancy with `vgprs`.
    fn raise_limit(&mut self, function: &Function, vgprs: i32) {
        let subtarget = function.context.subtarget;
        let step = subtarget.vgpr_budget(subtarget.waves_with_vgprs(vgprs as u32));
        self.vector_limit = self.vector_limit.max(most_vgprs(function).min(step as i32));
    }

    /// Schedules the regions between the instructions that nothing crosses, last first.
    fn block(&mut self, function: &Function, insts: &mut [Inst], mut pressure: Pressure, reads_scc: bool) {
        let mut end = insts.len();
        // Which of SCC and M0 are live at `end`. Nothing moves between there and their writers.
        let mut needed = if reads_scc { Traits::WRITES_SCC } else { Traits::empty() };
        while end > 0 {
            let start = if needed.is_empty() { self.region_start(function, &insts[..end]) } else { end };
            if start == end {
                end -= 1;
                needed = graph::needed_before(self.isa, function, &insts[end], needed);
                self.step_over(function, &insts[end], &mut pressure);
                continue;
            }
            if end - start < MIN_REGION {
                insts[start..end].iter().rev().for_each(|inst| self.step_over(function, inst, &mut pressure));
            } else {
                self.region(function, &mut insts[start..end], pressure);
                self.graph.step_over(&mut self.live, &mut pressure);
            }
            end = start;
        }
    }

    /// Where the last region of `insts` starts. A fixed instruction, such as a reload, may stand between a writer of SCC
    /// or M0 and its readers, which then belong to no region.
    fn region_start(&self, function: &Function, insts: &[Inst]) -> usize {
        let is_fixed = |inst: &Inst| graph::role(self.isa, function, inst) == Role::Fixed;
        let Some(fixed) = insts.iter().rposition(is_fixed) else { return 0 };
        if matches!(insts[fixed].opcode, Opcode::Phi | Opcode::Inputs(_)) {
            return fixed + 1;
        }
        let (mut start, mut needed) = (insts.len(), Traits::empty());
        for index in (fixed + 1..insts.len()).rev() {
            needed = graph::needed_before(self.isa, function, &insts[index], needed);
            if needed.is_empty() {
                start = index;
            }
        }
        start
    }

    fn step_over(&mut self, function: &Function, inst: &Inst, pressure: &mut Pressure) {
        for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
            if std::mem::replace(&mut self.live[reg.index()], false) {
                *pressure -= graph::weight(function, reg);
            }
        }
        for reg in function.uses(inst).iter().filter_map(|source| source.vreg()) {
            if inst.opcode != Opcode::Phi && !std::mem::replace(&mut self.live[reg.index()], true) {
                *pressure += graph::weight(function, reg);
            }
        }
    }

    fn region(&mut self, function: &Function, insts: &mut [Inst], at_end: Pressure) {
        self.graph.build(self.isa, function, insts, &self.live);
        let mut best = self.choose_order(function, at_end);
        // Filling the registers can lead into a corner, with none left for loads or too few for anything. An order that
        // never takes one without need does not, and neither does one that departs from it only to hide latency.
        if (best.peak > most_vgprs(function) || 3 * best.forced_stalls > best.time)
            && self.list.run(&self.graph, at_end, limits(function, 0)).peak < best.peak
        {
            let mut lean = insts.to_vec();
            reorder(&self.graph, &self.list.order, &mut lean, &mut self.given);
            reorder(&self.graph, &self.order, insts, &mut self.given);
            self.graph.build(self.isa, function, &lean, &self.live);
            let other = self.choose_order(function, at_end);
            if self.cost(function, other, best.time) < self.cost(function, best, best.time) {
                reorder(&self.graph, &self.order, &mut lean, &mut self.given);
                insts.copy_from_slice(&lean);
                best = other;
            }
        } else {
            reorder(&self.graph, &self.order, insts, &mut self.given);
        }
        self.raise_limit(function, best.peak);
    }

    /// The registers that an order spills, and then its time for each wave that it leaves room for.
    fn cost(&self, function: &Function, outcome: Outcome, usual_time: u32) -> (i32, u64) {
        let waves = function.context.subtarget.waves_with_vgprs(outcome.peak.max(self.vector_limit) as u32);
        // The region is only a part of what the waves do.
        let time = u64::from(outcome.time) + u64::from(usual_time) / 8;
        ((outcome.peak - most_vgprs(function)).max(0), time * 1024 / u64::from(waves))
    }

    /// Orders the graph within the limit, unless a higher one gains more time than it loses waves.
    fn choose_order(&mut self, function: &Function, at_end: Pressure) -> Outcome {
        let (limit, most) = (self.vector_limit, most_vgprs(function));
        let mut best = self.list.run(&self.graph, at_end, limits(function, with_slack(limit)));
        std::mem::swap(&mut self.order, &mut self.list.order);
        let waves = |peak: i32| function.context.subtarget.waves_with_vgprs(peak.max(limit) as u32);
        let first_time = best.time;
        let mut higher = most;
        for _ in 0..2 {
            if !best.was_limited || higher <= limit {
                break;
            }
            let outcome = self.list.run(&self.graph, at_end, limits(function, with_slack(higher)));
            // The next try is halfway to what this one took.
            let halfway = (waves(outcome.peak) + waves(best.peak)).div_ceil(2);
            higher = function.context.subtarget.vgpr_budget(halfway).min(most as u32) as i32;
            if self.cost(function, outcome, first_time) < self.cost(function, best, first_time) {
                best = Outcome { was_limited: true, ..outcome };
                std::mem::swap(&mut self.order, &mut self.list.order);
            }
            if higher >= outcome.peak {
                break;
            }
        }
        // A greedy order can be worse than the given one, which is always there to fall back on.
        if best.peak > most
            && let given = self.graph.peak_in_given_order(at_end)
            && given < best.peak
        {
            self.order.clear();
            best.peak = given;
        }
        best
    }
}

/// Puts the instructions of `graph` in an order of its nodes, which is last first. An empty one changes nothing.
fn reorder(graph: &Graph, order: &[u32], insts: &mut [Inst], given: &mut Vec<Inst>) {
    if !order.iter().rev().is_sorted() {
        given.clear();
        given.extend_from_slice(insts);
        let ordered = order.iter().rev().flat_map(|&node| &given[graph.insts_of(node)]);
        insts.iter_mut().zip(ordered).for_each(|(place, inst)| *place = *inst);
    }
}

fn limits(function: &Function, vector: i32) -> Pressure {
    Pressure { scalar: i32::from(function.context.budget.sgprs) - SCALAR_SLACK, vector }
}

fn most_vgprs(function: &Function) -> i32 {
    function.context.budget.vgprs.min(function.context.subtarget.addressable_vgprs() as u16).into()
}
