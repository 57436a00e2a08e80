//! Removes the instructions that no effect depends on, cycles of phis among them. Cost: linear.

use wavelift_ir::Inst;

use crate::analysis::effects::Effect;
use crate::function::Function;

pub(crate) fn remove_dead_code(f: &mut Function<'_>) -> bool {
    let is_needed = |&inst: &Inst| !matches!(f.effect(inst), Effect::Pure | Effect::Observes | Effect::Load(_));
    let (mut pending, mut is_live): (Vec<Inst>, _) = (f.insts().filter(is_needed).collect(), f.table(false));
    pending.iter().for_each(|&inst| is_live[inst] = true);
    while let Some(user) = pending.pop() {
        f.code.for_each_operand(user, |operand| {
            pending.extend(operand.as_inst().filter(|&inst| !std::mem::replace(&mut is_live[inst], true)));
        });
    }
    let before = f.size();
    f.blocks.values_mut().for_each(|insts| insts.retain(|&inst| is_live[inst]));
    f.size() < before
}
