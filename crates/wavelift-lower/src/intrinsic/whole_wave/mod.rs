//! Whole-wave mode: `llvm.amdgcn.strict.wwm` and `set.inactive`.
//!
//! To an active lane, both are their first operand. [`lanes`] finds the operations between them that read other lanes,
//! [`plan`] groups those into units, and [`unit`] runs each unit with every lane enabled.

mod lanes;
mod plan;
mod unit;

use rustc_hash::FxHashMap;
use wavelift_ir as ir;
use wavelift_lir::{Op, Predicate, Type, Value};

use self::lanes::Lanes;
pub(super) use self::unit::{Inactive, Results};
use super::{CrossLane, Intrinsic};
use crate::error::{Result, Unsupported, unsupported};
use crate::lowering::whole_wave::{Plan, Schedule, Unit};
use crate::lowering::{Lowering, Parts};

/// With the gaps that calls overwrite, so many still end below the last VGPR.
const MAX_KEPT_DWORDS: usize = 96;

impl Lowering<'_> {
    /// Plans the function's units, if it has any, and keeps what they need of its entry.
    pub fn plan_whole_wave(&mut self, order: &[ir::Block]) -> Result<(), (ir::Inst, Unsupported)> {
        let Some(first) = self.analysis.whole_wave_call else { return Ok(()) };
        let body = self.body;
        let insts: Vec<ir::Inst> = order.iter().flat_map(|&block| body.block_insts(block)).collect();
        let mut plan = Plan::new(&Lanes::new(self.module, (self.function, body), &insts)?, &insts)?;

        let (mut kept, mut kept_dwords, mut keepers, mut on_entry) = (FxHashMap::default(), 0, Vec::new(), Vec::new());
        for (value, unit, is_on_entry) in std::mem::take(&mut plan.keepers) {
            kept.insert(value, kept_dwords as u16);
            kept_dwords += self.dword_count(value);
            if is_on_entry { &mut on_entry } else { &mut keepers }.push((value, unit));
        }
        if kept_dwords > MAX_KEPT_DWORDS {
            let message = format!(
                "whole-wave mode needs {kept_dwords} dwords from other blocks, but the limit is {MAX_KEPT_DWORDS}"
            );
            return Err((first, Unsupported(message.into())));
        }
        let kept_dwords = kept_dwords as u16;
        let keepers = keepers.into_iter().collect();
        self.abi.whole_wave.schedule = Some(Box::new(Schedule { plan, keepers, kept, kept_dwords }));
        for (value, unit) in on_entry {
            let defined = value.as_inst().map_or(Ok(()), |id| self.lower_instruction(id));
            defined.and_then(|()| self.keep(value, &unit)).map_err(|cause| (first, cause))?;
        }
        Ok(())
    }

    /// [`Lowering::lower_instruction`], in a function that uses whole-wave mode.
    pub fn lower_among_units(&mut self, inst: ir::Inst) -> Result {
        let schedule = self.abi.whole_wave.schedule.as_mut().expect("the function has been planned");
        let (unit, keeper) = (schedule.plan.units.remove(&inst), schedule.keepers.remove(&inst.into()));
        if !schedule.plan.deferred.contains(&inst) {
            self.lower_instruction(inst)?;
        }
        if let Some(unit) = unit {
            let mut dwords = self.run_unit(&unit, Results::Active)?.into_iter();
            for &(result, is_uniform) in &unit.results {
                let mut own: Parts = dwords.by_ref().take(self.dword_count(result)).collect();
                if is_uniform {
                    own.iter_mut().for_each(|dword| *dword = self.b.emit(Op::FirstLane, Type::B32, &[*dword]));
                }
                let parts = self.parts_from_lane_dwords(result, &mut own.into_iter());
                self.define(result, &parts);
            }
        }
        keeper.map_or(Ok(()), |unit| self.keep(inst.into(), &unit))
    }

    fn keep(&mut self, value: ir::Value, unit: &Unit) -> Result {
        self.run_unit(unit, Results::Kept(self.abi.whole_wave.kept_at(value))).map(drop)
    }

    fn run_unit(&mut self, unit: &Unit, results: Results) -> Result<Parts> {
        let mut inputs = Vec::new();
        for &(value, is_kept) in &unit.inputs {
            let first = is_kept.then(|| self.abi.whole_wave.kept_at(value));
            let inactive = |index| first.map_or(Inactive::AsFirstLane, |first| Inactive::Kept(first + index));
            inputs.extend(self.lane_dwords(value).into_iter().zip((0..).map(inactive)));
        }
        for active in unit.insts.iter().filter_map(|&(_, active)| active) {
            inputs.extend(self.lane_dwords(active).into_iter().map(|dword| (dword, Inactive::Anything)));
        }
        // Within the unit, the same values stand for parts of another function.
        let values = unit.inputs.iter().map(|input| input.0).chain(unit.insts.iter().map(|inst| inst.0.into()));
        let outside: Vec<(ir::Value, Parts)> = values.map(|value| (value, self.parts(value))).collect();
        let count = unit.results.iter().map(|&(result, _)| self.dword_count(result)).sum();
        let dwords = self.on_whole_wave(&inputs, (results, count), |this, is_active, dwords| {
            this.lower_unit(unit, is_active, &mut dwords.iter().copied())
        });
        for (value, parts) in outside.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            self.define(value, &parts);
        }
        dwords
    }

    fn lower_unit(&mut self, unit: &Unit, is_active: Value, dwords: &mut impl Iterator<Item = Value>) -> Result<Parts> {
        for &(value, _) in &unit.inputs {
            let parts = self.parts_from_lane_dwords(value, dwords);
            self.define(value, &parts);
        }
        for &(inst, active) in &unit.insts {
            // A unit moves and repeats its instructions, perhaps past a change of the mode.
            if !self.varying_fields.is_empty() && self.computes_with_floats(inst) {
                return unsupported!(
                    "whole-wave mode cannot compute with floats where the floating-point mode changes"
                );
            }
            let (Some(active), ir::Op::Call { args, .. }) = (active, self.body[inst].op) else {
                self.lower_instruction(inst)?;
                continue;
            };
            let both = self.parts_from_lane_dwords(active, dwords).into_iter().zip(self.parts(self.body[args][1]));
            let parts: Parts = both.map(|(active, inactive)| self.b.select(is_active, active, inactive)).collect();
            self.define(inst, &parts);
        }
        Ok(unit.results.iter().flat_map(|&(result, _)| self.lane_dwords(result)).collect())
    }

    fn computes_with_floats(&self, inst: ir::Inst) -> bool {
        let is_float = |ty| self.module.types.is_float(ty);
        let mut has_floats = is_float(self.body[inst].ty);
        self.body.for_each_operand(inst, |operand| has_floats |= is_float(self.type_of(operand)));
        has_floats
            && match self.body[inst].op {
                ir::Op::Call { callee, .. } => match self.intrinsic_of(callee) {
                    Some(Intrinsic::CrossLane(which)) => matches!(which, CrossLane::FloatBallot | CrossLane::Reduce(_)),
                    other => !matches!(other, Some(Intrinsic::WholeWave)),
                },
                ir::Op::Cast { op, .. } => op != ir::CastOp::Bitcast,
                op => matches!(op, ir::Op::Binary { .. } | ir::Op::FCmp { .. }),
            }
    }

    fn dword_count(&self, value: ir::Value) -> usize {
        self.part_types(self.type_of(value)).iter().map(|ty| ty.bits().div_ceil(32) as usize).sum()
    }

    /// A value of any type as dwords, with one for each boolean.
    fn lane_dwords(&mut self, value: ir::Value) -> Parts {
        let mut dwords = Parts::new();
        for part in self.parts(value) {
            let part = if self.b[part].ty == Type::BOOL { self.select32(part, 1, 0) } else { part };
            dwords.extend(self.split(part));
        }
        dwords
    }

    /// The inverse of [`Lowering::lane_dwords`].
    fn parts_from_lane_dwords(&mut self, value: ir::Value, dwords: &mut impl Iterator<Item = Value>) -> Parts {
        let types = self.part_types(self.type_of(value));
        let part = |ty: Type| {
            let pieces: Parts = dwords.by_ref().take(ty.bits().div_ceil(32) as usize).collect();
            if ty == Type::BOOL { self.compare(Predicate::Ne, pieces[0], 0) } else { self.join(&pieces) }
        };
        types.into_iter().map(part).collect()
    }
}
