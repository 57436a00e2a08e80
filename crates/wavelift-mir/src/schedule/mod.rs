//! Orders each block's instructions to hide latency within a register limit.
//!
//! Needs and guarantees: the invariants of [`crate::virt`]. The limit starts as that of the best occupancy that the
//! function can have, and rises only to the step that some block needs or profits from, so the blocks under most pressure
//! go first. Cost: O(n log n), for at most three attempts at a region.

mod graph;
mod list;
mod timing;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Isa, Traits};

use self::graph::{Graph, Pressure, Role};
use self::list::Outcome;
use crate::Block;
use crate::regalloc::{self, Liveness};
use crate::virt::{Exit, Function, Inst, Opcode, Test};

/// The SGPRs left below the limit, for reserved ones and the gaps that aligned tuples leave.
const SCALAR_SLACK: i32 = 16;

/// The VGPRs to fill at most of `limit`. Kernels that need many have wide tuples, which leave wider gaps.
fn with_slack(limit: i32) -> i32 {
    limit - (limit / 16).clamp(4, 8)
}

/// Schedules a function.
pub fn schedule(function: &mut Function) {
    let liveness = Liveness::new(function);
    let vector_pressure = |block: Block| liveness.pressure(block)[Bank::Vector as usize];
    let mut blocks: Vec<Block> =
        function.blocks.iter().filter(|(_, data)| data.lanes && data.insts.len() > 2).map(|(block, _)| block).collect();
    blocks.sort_by_key(|&block| std::cmp::Reverse(vector_pressure(block)));

    let mut scheduler = Scheduler {
        isa: Isa::new(function.context.subtarget),
        live: vec![false; function.vregs.len()],
        graph: Graph::new(function),
        list: list::List::default(),
        vector_limit: 0,
        order: Vec::new(),
    };
    let least = function.context.subtarget.vgpr_budget(function.context.budget.max_waves.into());
    scheduler.raise_limit(function, least as i32);
    for block in blocks {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut pressure = Pressure::default();
        for live in
            [regalloc::Graph::Wave, regalloc::Graph::Lane].iter().flat_map(|&graph| liveness.live_out(block, graph))
        {
            scheduler.live[live.reg.index()] = true;
            pressure += graph::weight(function, live.reg);
        }
        let reads_scc = matches!(function.blocks[block].exit, Exit::Branch(Test::Scc, ..));
        scheduler.block(function, &mut insts, pressure, reads_scc);
        for live in
            [regalloc::Graph::Wave, regalloc::Graph::Lane].iter().flat_map(|&graph| liveness.live_in(block, graph))
        {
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
        // What the branch tests stays at the end.
        let mut is_pinned = reads_scc;
        while end > 0 {
            let is_fixed = |inst: &Inst| graph::role(self.isa, function, inst) == Role::Fixed;
            if is_pinned || is_fixed(&insts[end - 1]) {
                end -= 1;
                let inst = &insts[end];
                let (reads, writes) = graph::implicit_state(self.isa, function, inst);
                is_pinned =
                    is_pinned && !writes.intersects(Traits::WRITES_SCC | Traits::WRITES_M0) || !reads.is_empty();
                self.step_over(function, inst, &mut pressure);
                continue;
            }
            let start = insts[..end].iter().rposition(is_fixed).map_or(0, |fixed| fixed + 1);
            self.region(function, &mut insts[start..end], pressure);
            insts[start..end].iter().rev().for_each(|inst| self.step_over(function, inst, &mut pressure));
            end = start;
        }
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
        if insts.len() < 3 {
            return;
        }
        self.graph.build(self.isa, function, insts, &self.live);
        self.choose_order(function, at_end);
        if !self.order.iter().rev().is_sorted() {
            let given = insts.to_vec();
            let ordered = self.order.iter().rev().flat_map(|&node| &given[self.graph.insts_of(node)]);
            insts.iter_mut().zip(ordered).for_each(|(place, inst)| *place = *inst);
        }
    }

    /// Orders the graph within the limit, unless a higher one gains more time than it loses waves.
    fn choose_order(&mut self, function: &Function, at_end: Pressure) {
        let scalar = i32::from(function.context.budget.sgprs) - SCALAR_SLACK;
        let (limit, most) = (self.vector_limit, most_vgprs(function));
        let mut best = self.list.run(&self.graph, at_end, Pressure { scalar, vector: with_slack(limit) });
        std::mem::swap(&mut self.order, &mut self.list.order);
        let waves = |peak: i32| function.context.subtarget.waves_with_vgprs(peak.max(limit) as u32);
        let first_time = best.time;
        let cost = |outcome: Outcome| {
            // The region is only a part of what the waves do.
            let time = u64::from(outcome.time) + u64::from(first_time) / 8;
            ((outcome.peak - most).max(0), time * 1024 / u64::from(waves(outcome.peak)))
        };
        let mut higher = most;
        for _ in 0..2 {
            if !best.was_limited || higher <= limit {
                break;
            }
            let outcome = self.list.run(&self.graph, at_end, Pressure { scalar, vector: with_slack(higher) });
            // The next try is halfway to what this one took.
            let halfway = (waves(outcome.peak) + waves(best.peak)).div_ceil(2);
            higher = function.context.subtarget.vgpr_budget(halfway).min(most as u32) as i32;
            if cost(outcome) < cost(best) {
                best = Outcome { was_limited: true, ..outcome };
                std::mem::swap(&mut self.order, &mut self.list.order);
            }
            if higher >= outcome.peak {
                break;
            }
        }
        // A greedy order can be worse than the given one, which is always there to fall back on.
        if best.peak > most && self.graph.peak_in_given_order(at_end) < best.peak {
            self.order.clear();
        }
        self.raise_limit(function, best.peak);
    }
}

fn most_vgprs(function: &Function) -> i32 {
    function.context.budget.vgprs.min(256).into()
}
