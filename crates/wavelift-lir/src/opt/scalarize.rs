//! Moves a uniform value from VGPRs to SGPRs where enough integer work follows from it.
//!
//! A load that cannot be scalar, or a step of floating-point arithmetic, leaves its result in a VGPR although all lanes
//! agree on it. All that is computed from it then takes the vector unit too, be that a whole loop's counting. One
//! `first-lane` hands it to the scalar unit, which works beside the vector unit.
//!
//! Needs: uniformity, which is out of date if anything changed. Cost: linear.

use cranelift_entity::EntityRef;

use crate::cfg::Cfg;
use crate::rewrite::Replacements;
use crate::uniformity::{Level, Uniformity};
use crate::{Block, Exit, Function, Op, Type, Value};

/// Each dword takes an instruction to move, and may take another to come back.
const LEAST_GAIN: f32 = 2.5;
/// A scalar condition spares a branch its test of a lane mask, and the wait for the vector unit.
const GAIN_OF_BRANCH: f32 = 1.0;

/// Returns whether it moved any.
pub(crate) fn scalarize(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) -> bool {
    if !uniformity.has(Level::Uniform) {
        return false;
    }
    let chosen = worth_moving(function, cfg, uniformity);
    let mut replacements = Replacements::new(function);
    let mut copies = Vec::with_capacity(chosen.len());
    for group in chosen.chunk_by(|first, second| function[*first].block == function[*second].block).collect::<Vec<_>>()
    {
        let (block, mut group) = (function[group[0]].block, group.iter().rev().peekable());
        for value in std::mem::take(&mut function.blocks[block].insts) {
            function.blocks[block].insts.push(value);
            if group.next_if_eq(&&value).is_some() {
                let copy = function.create(Op::FirstLane, function[value].ty, &[value], block);
                function.insts[copy].origin = function[value].origin;
                function.blocks[block].insts.push(copy);
                replacements.replace(value, copy);
                copies.push((copy, value));
            }
        }
    }
    replacements.apply(function);
    for (copy, value) in copies {
        let place = function[copy].operand_range().start;
        function.operands[place] = value;
    }
    !chosen.is_empty()
}

/// The values to move, last first. Each instruction that would become scalar credits its uniform operands in equal shares.
fn worth_moving(function: &Function, cfg: &Cfg, uniformity: &Uniformity) -> Vec<Value> {
    let is_uniform = |value: &Value| uniformity[*value] == Level::Uniform;
    let (mut gains, mut chosen) = (vec![0_f32; function.insts.len()], Vec::new());
    for (block, data) in function.blocks.iter().rev() {
        let runs = likely_runs(cfg, block);
        match &data.exit {
            Exit::Branch(condition, _) => gains[condition.index()] += GAIN_OF_BRANCH * runs,
            Exit::Jump(edge) if edge.target > block => {
                for (param, arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    gains[arg.index()] += if is_uniform(param) { gains[param.index()] } else { 0.0 };
                }
            }
            _ => {}
        }
        for &value in data.insts.iter().rev().filter(|value| is_uniform(value)) {
            let (inst, gain) = (&function[value], gains[value.index()]);
            let own = match inst.op {
                Op::Machine(op, _) if op.info().dst[1].exists() || inst.ty == Type::BOOL => continue,
                Op::Machine(..) | Op::Load(_) if inst.ty != Type::VOID => {
                    if gain >= LEAST_GAIN * runs * f32::from(inst.ty.dwords()) {
                        chosen.push(value);
                    }
                    continue;
                }
                Op::Extract(_) | Op::Collect => 0.0,
                // Booleans are in SGPRs anyway.
                Op::And | Op::Or | Op::Xor if inst.ty == Type::BOOL => 0.0,
                Op::Add | Op::Sub | Op::Mul | Op::MulHiU | Op::MulHiS | Op::And | Op::Or | Op::Xor => runs,
                Op::Shl | Op::LShr | Op::AShr | Op::SMin | Op::SMax | Op::UMin | Op::UMax => runs,
                Op::SignExtend(_) | Op::Compare(_) | Op::Select => runs,
                _ => continue,
            };
            let sources = function.operands(value).iter().copied().filter(is_uniform);
            let share = (gain + own) / sources.clone().count() as f32;
            sources.for_each(|source| gains[source.index()] += share);
        }
    }
    chosen
}

fn likely_runs(cfg: &Cfg, block: Block) -> f32 {
    (1 << (3 * cfg.blocks[block].in_loop.map_or(0, |each| cfg.loops[each].depth.min(6)))) as f32
}
