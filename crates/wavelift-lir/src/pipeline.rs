//! The passes over LIR, in order.

use wavelift_mir::{Error, Origin};

use crate::rewrite::{Uses, remove_dead_code};
use crate::uniformity::{Uniformity, isolate_loop_results};
use crate::{Function, booleans, cfg, opt, tuples, waterfall};

/// Some steps walk the loops around a value. Up to here that costs next to nothing.
const MAX_NESTING: usize = 1024;

/// A function that is ready for instruction selection.
pub struct Prepared {
    /// Its code.
    pub function: Function,
    /// Its loops and regions.
    pub cfg: cfg::Cfg,
    /// Which of its values and branches are divergent.
    pub uniformity: Uniformity,
    /// How often each value is used.
    pub uses: Uses,
}

/// Runs the passes. `finished` is told the name of each pass as it ends.
///
/// # Errors
/// If its control flow is nested too deeply.
pub fn prepare(mut function: Function, finished: &mut dyn FnMut(&'static str)) -> Result<Prepared, Error> {
    let mut cfg = cfg::normalize(&mut function);
    let depth = cfg.loops.values().map(|each| each.depth.into()).max().unwrap_or(0);
    check_limit(depth, MAX_NESTING, "loops inside one another")?;
    opt::resolve_freezes(&mut function, &cfg);
    tuples::merge_params(&mut function, &cfg);
    let uses = remove_dead_code(&mut function, &cfg);
    finished("normalize-cfg");

    opt::hoist(&mut function, &cfg);
    opt::mark_unclobbered_loads(&mut function, &cfg);
    finished("hoist");

    let mut uniformity = analyse(&mut function, &cfg);
    let mut editor = opt::Editor::new(function, &cfg, &mut uniformity);
    let has_new_blocks = opt::reduce_atomics(&mut editor);
    let mut function = editor.finish();
    if has_new_blocks {
        cfg = cfg::normalize(&mut function);
        uniformity = analyse(&mut function, &cfg);
    }
    if waterfall::add_waterfall_loops(&mut function, &uniformity) {
        cfg = cfg::normalize(&mut function);
        uniformity = analyse(&mut function, &cfg);
    }
    if booleans::widen_crowded_params(&mut function, &cfg, &uniformity.flow) {
        uniformity = analyse(&mut function, &cfg);
    }
    finished("uniformity");

    let mut editor = opt::Editor::new(function, &cfg, &mut uniformity);
    opt::merge_accesses(&mut editor);
    opt::regroup(&mut editor, &uses);
    let mut function = editor.finish();
    let uses = remove_dead_code(&mut function, &cfg);
    opt::sink_past_loads(&mut function, &cfg, &uniformity);
    finished("merge-accesses");

    Ok(Prepared { function, cfg, uniformity, uses })
}

/// Refuses a function that has more than `limit` of `what`.
pub fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), Error> {
    if count > limit {
        return Err(Error {
            origin: Origin::NONE,
            message: format!("it has {count} {what}, but the limit is {limit}"),
        });
    }
    Ok(())
}

fn analyse(function: &mut Function, cfg: &cfg::Cfg) -> Uniformity {
    let mut uniformity = Uniformity::of(function, cfg);
    isolate_loop_results(function, cfg, &mut uniformity);
    uniformity
}
