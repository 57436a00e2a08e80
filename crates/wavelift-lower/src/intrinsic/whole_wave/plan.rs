//! Groups the instructions that run in all lanes into units.
//!
//! A unit stands at its first exchange, and takes in each later one of the block that builds on it and needs no input
//! from in between. It computes again whatever else it reads in inactive lanes, back to the values that it cannot
//! repeat. If one of those is from another block, where other lanes were active, it is kept there in all lanes. The cost
//! is linear, since a unit's size is limited.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir as ir;

use super::lanes::{Kind, Lanes};
use crate::error::{Result, Unsupported};
use crate::lowering::whole_wave::{Plan, Unit};

/// The most instructions of one unit.
const MAX_INSTRUCTIONS: usize = 4096;

struct Planner<'a> {
    lanes: &'a Lanes<'a>,
    /// The place of each instruction, from 1 on, in an order that puts definitions before uses.
    positions: FxHashMap<ir::Value, u32>,
}

impl Plan {
    /// `insts` are those that can run, in the order in which they are lowered.
    pub(super) fn new(lanes: &Lanes, insts: &[ir::Inst]) -> Result<Self, (ir::Inst, Unsupported)> {
        let planner = Planner { lanes, positions: insts.iter().map(|&inst| inst.into()).zip(1..).collect() };
        let leaders = planner.leaders(insts);
        let mut results = FxHashMap::<ir::Inst, Vec<ir::Value>>::default();
        for value in insts.iter().map(|&inst| ir::Value::from(inst)) {
            let mut users = lanes.users.get(&value).into_iter().flatten();
            if let Some(&leader) = leaders.get(&value).filter(|_| users.any(|user| !leaders.contains_key(user))) {
                results.entry(leader).or_default().push(value);
            }
        }

        let mut plan = Self { deferred: leaders.keys().filter_map(|it| it.as_inst()).collect(), ..Self::default() };
        let (mut kept, mut wanted) = (FxHashSet::default(), Vec::new());
        for (&leader, results) in insts.iter().filter_map(|inst| results.get_key_value(inst)) {
            let mut unit_in = |block, results: &[ir::Value], wanted: &mut Vec<ir::Value>| {
                let unit = planner.unit(block, results).map_err(|cause| (leader, cause))?;
                wanted.extend(unit.inputs.iter().filter(|input| input.1 && kept.insert(input.0)).map(|input| input.0));
                Ok(unit)
            };
            plan.units.insert(leader, unit_in(lanes.body.block_of(leader), results, &mut wanted)?);
            while let Some(value) = wanted.pop() {
                let unit = unit_in(planner.home(value), &[value], &mut wanted)?;
                plan.keepers.push((value, unit, lanes.kind(value) == Kind::OnEntry));
            }
        }
        Ok(plan)
    }
}

impl Planner<'_> {
    fn position(&self, value: ir::Value) -> u32 {
        self.positions.get(&value).copied().unwrap_or(0)
    }

    /// The block whose active lanes are those that have the value.
    fn home(&self, value: ir::Value) -> ir::Block {
        let inst = value.as_inst().filter(|_| self.lanes.kind(value) != Kind::OnEntry);
        inst.map_or(ir::Block::ENTRY, |inst| self.lanes.body.block_of(inst))
    }

    /// Whether a unit that needs the value computes it.
    fn is_inside(&self, value: ir::Value) -> bool {
        self.lanes.exchanges.contains(&value)
            || self.lanes.exposed.contains(&value) && self.lanes.kind(value).is_repeatable()
    }

    fn active_operand(&self, value: ir::Value) -> Option<ir::Value> {
        self.lanes.call(value).filter(|_| self.lanes.kind(value) == Kind::SetInactive).map(|(_, args)| args[0])
    }

    /// For each exchange, and each instruction between two, the instruction at which its unit stands.
    fn leaders(&self, insts: &[ir::Inst]) -> FxHashMap<ir::Value, ir::Inst> {
        let mut leaders = FxHashMap::<ir::Value, ir::Inst>::default();
        // For each value that units compute, the position of the last input that it needs.
        let mut ready = FxHashMap::<ir::Value, u32>::default();
        for (inst, value) in insts.iter().map(|&inst| (inst, inst.into())).filter(|it| self.is_inside(it.1)) {
            let (operands, active) = (self.lanes.operands(value), self.active_operand(value));
            let inputs = operands.iter().map(|it| ready.get(it).copied().unwrap_or_else(|| self.position(*it)));
            let last_input = inputs.chain(active.map(|it| self.position(it))).max().unwrap_or(0);
            ready.insert(value, last_input);

            let earlier = operands.iter().filter_map(|operand| leaders.get(operand).copied());
            let latest = earlier.max_by_key(|&leader| self.position(leader.into()));
            if active.is_none() && (latest.is_some() || self.lanes.exchanges.contains(&value)) {
                let can_join = |&leader: &ir::Inst| {
                    self.home(leader.into()) == self.home(value) && last_input < self.position(leader.into())
                };
                leaders.insert(value, latest.filter(can_join).unwrap_or(inst));
            }
        }
        leaders
    }

    /// The unit that computes `results` in `block`.
    fn unit(&self, block: ir::Block, results: &[ir::Value]) -> Result<Unit> {
        let lanes = self.lanes;
        let mut unit = Unit::default();
        unit.results.extend(results.iter().map(|&result| (result, lanes.kind(result) == Kind::Summary)));
        let (mut seen, mut pending) = (FxHashSet::default(), results.to_vec());
        while let Some(value) = pending.pop() {
            let (active, is_from_elsewhere) = (self.active_operand(value), self.home(value) != block);
            match value.as_inst() {
                _ if !seen.insert(value) => {}
                Some(inst) if self.is_inside(value) && !(active.is_some() && is_from_elsewhere) => {
                    unit.insts.push((inst, active));
                    pending.extend(lanes.operands(value));
                }
                _ => {
                    let matters = lanes.exposed.contains(&value) && lanes.may_differ.contains(&value);
                    unit.inputs.push((value, matters && is_from_elsewhere));
                }
            }
            if unit.insts.len() > MAX_INSTRUCTIONS {
                let message = format!("a computation in whole-wave mode may have {MAX_INSTRUCTIONS} instructions");
                return Err(Unsupported(message.into()));
            }
        }
        unit.insts.sort_unstable_by_key(|&(inst, _)| self.position(inst.into()));
        Ok(unit)
    }
}
