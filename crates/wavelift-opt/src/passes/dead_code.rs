//! Removes the instructions that no effect depends on, cycles of phis among them. Cost: linear.

use crate::analysis::effects::Effect;
use crate::function::Function;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    /// The sweep has passed it, and found no use so far.
    Passed,
    Live,
}

pub(crate) fn remove_dead_code(f: &mut Function<'_>) -> bool {
    let (mut states, mut revived) = (f.table(State::Unseen), Vec::new());
    // Uses come after definitions, so a sweep from the end finds all but what only a later iteration needs.
    for inst in f.insts().rev() {
        if states[inst] != State::Live && matches!(f.effect(inst), Effect::Pure | Effect::Observes | Effect::Load(_)) {
            states[inst] = State::Passed;
            continue;
        }
        states[inst] = State::Live;
        let mut next = Some(inst);
        while let Some(user) = next {
            f.code.for_each_operand(user, |operand| {
                if let Some(used) = operand.as_inst()
                    && std::mem::replace(&mut states[used], State::Live) == State::Passed
                {
                    revived.push(used);
                }
            });
            next = revived.pop();
        }
    }
    let before = f.size();
    f.blocks.values_mut().for_each(|insts| insts.retain(|&inst| states[inst] == State::Live));
    f.size() < before
}
