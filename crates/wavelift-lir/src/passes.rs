//! The passes over LIR, as the pipeline lists them. Each asks its [`Unit`] for what it needs, so any can run alone.

use wavelift_mir::Error;

use crate::opt::{self, Editor};
use crate::unit::{Prepared, Unit};
use crate::{booleans, dead_code, tuples, waterfall};

/// A pass fails only if the function's loops are nested too deeply.
pub type Outcome = Result<Unit, Error>;

/// Puts the control flow into the shape that [`crate::cfg`] describes.
pub fn normalize_cfg(unit: Unit) -> Outcome {
    Unit::new(unit.into_function()).reshape(|_, _| {})
}

/// Removes each `freeze`.
pub fn resolve_freezes(unit: Unit) -> Outcome {
    unit.reshape(opt::resolve_freezes)
}

/// Turns into selects the variable indices that cannot number registers.
pub fn expand_indexing(unit: Unit) -> Outcome {
    if !unit.function().may_have.indexing {
        return Ok(unit);
    }
    let (prepared, has_changed) = edit(unit.analysed()?, |editor, _| opt::expand_indexing(editor));
    if has_changed { prune(prepared.into()) } else { Ok(prepared.into()) }
}

/// Merges block parameters that carry one wide value.
pub fn merge_params(unit: Unit) -> Outcome {
    unit.reshape(tuples::merge_params)
}

/// Removes what nothing needs, and counts the uses of the rest.
pub fn prune(unit: Unit) -> Outcome {
    unit.count_uses(dead_code::remove_dead_code)
}

/// Moves invariants out of loops, and shares values between blocks.
pub fn hoist(unit: Unit) -> Outcome {
    unit.reshape(opt::hoist)
}

/// Replaces loads whose values are known.
pub fn forward_loads(unit: Unit) -> Outcome {
    unit.reshape(opt::forward_loads)
}

/// Marks the loads of a kernel that no store can come before.
pub fn mark_unclobbered(unit: Unit) -> Outcome {
    unit.reshape(opt::mark_unclobbered_loads)
}

/// Finds what is the same in all lanes, and isolates the values that leave divergent loops.
pub fn uniformity(unit: Unit) -> Outcome {
    unit.analysed().map(Unit::from)
}

/// Moves uniform values to SGPRs where that takes work off the vector unit.
pub fn scalarize(unit: Unit) -> Outcome {
    let mut prepared = unit.analysed()?;
    if opt::scalarize(&mut prepared.function, &prepared.cfg, &prepared.uniformity) {
        return uniformity(prune(Unit::from(prepared).reshape(|_, _| {})?)?);
    }
    Ok(prepared.into())
}

/// Gives rows of loads whose index might wrap a version that can be merged.
pub fn version_loads(unit: Unit) -> Outcome {
    let (prepared, has_new_blocks) = edit(unit.analysed()?, |editor, _| opt::version_loads(editor));
    if has_new_blocks { uniformity(prune(prepared.with_new_blocks())?) } else { Ok(prepared.into()) }
}

/// Lets one lane make a uniform atomic for the whole wave.
pub fn reduce_atomics(unit: Unit) -> Outcome {
    let prepared = unit.analysed()?;
    if !prepared.function.may_have.addressed {
        return Ok(prepared.into());
    }
    let (prepared, has_new_blocks) = edit(prepared, |editor, _| opt::reduce_atomics(editor));
    analyse_again_if(has_new_blocks, prepared)
}

/// Puts a loop around each instruction that needs a divergent operand in SGPRs.
pub fn waterfall(unit: Unit) -> Outcome {
    let mut prepared = unit.analysed()?;
    let has_new_blocks = waterfall::add_waterfall_loops(&mut prepared.function, &prepared.uniformity);
    analyse_again_if(has_new_blocks, prepared)
}

/// Turns boolean parameters into integers where very many are on their way at once.
pub fn widen_booleans(unit: Unit) -> Outcome {
    let mut prepared = unit.analysed()?;
    if booleans::widen_crowded_params(&mut prepared.function, &prepared.cfg, &prepared.uniformity.flow) {
        return uniformity(Unit::from(prepared).reshape(|_, _| {})?);
    }
    Ok(prepared.into())
}

/// Merges neighbouring loads, and neighbouring stores.
pub fn merge_accesses(unit: Unit) -> Outcome {
    Ok(edit(unit.analysed()?, |editor, _| opt::merge_accesses(editor)).0.into())
}

/// Computes multiples of a stride from one another.
pub fn reduce_strength(unit: Unit) -> Outcome {
    Ok(edit(unit.analysed()?, |editor, _| opt::reduce_strength(editor)).0.into())
}

/// Regroups sums for the scalar unit and for offset fields.
pub fn regroup(unit: Unit) -> Outcome {
    Ok(edit(unit.analysed()?, opt::regroup).0.into())
}

/// Makes packed instructions of pairs of operations on floats.
pub fn pair_floats(unit: Unit) -> Outcome {
    if !opt::may_pair_floats(unit.function()) {
        return Ok(unit);
    }
    let (prepared, has_paired) = edit(unit.analysed()?, opt::pair_floats);
    if has_paired { prune(prepared.into()) } else { Ok(prepared.into()) }
}

/// Moves instructions to the side of a branch that needs them, or past a row of conditional loads.
pub fn sink(unit: Unit) -> Outcome {
    let mut prepared = unit.analysed()?;
    opt::sink(&mut prepared.function, &prepared.cfg, &prepared.uniformity);
    Ok(prepared.into())
}

/// The function with all that selection needs, whichever passes it has been through.
pub fn for_selection(unit: Unit) -> Result<Prepared, Error> {
    let unit = if unit.function().may_have.freezes { resolve_freezes(unit)? } else { unit };
    expand_indexing(unit)?.analysed()
}

fn edit<R>(mut prepared: Prepared, pass: impl FnOnce(&mut Editor<'_>, &dead_code::Uses) -> R) -> (Prepared, R) {
    let mut editor = Editor::new(*prepared.function, &prepared.cfg, &mut prepared.uniformity);
    let result = pass(&mut editor, &prepared.uses);
    *prepared.function = editor.finish();
    (prepared, result)
}

fn analyse_again_if(has_new_blocks: bool, prepared: Prepared) -> Outcome {
    if has_new_blocks { uniformity(prepared.with_new_blocks()) } else { Ok(prepared.into()) }
}
