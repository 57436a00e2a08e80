//! The passes over LIR, in order.

use wavelift_mir::{Error, Origin, virt};

use crate::rewrite::remove_dead_code;
use crate::uniformity::{Uniformity, isolate_loop_results};
use crate::{Function, booleans, cfg, opt, select, tuples, waterfall};

/// Some steps walk the loops around a value, or the masks that lanes gather in. Up to here that costs next to nothing.
const MAX_NESTING: usize = 1024;

/// Turns a function into machine IR. `finished` is told the name of each pass as it ends.
///
/// # Errors
/// If its control flow is nested too deeply, or too many branches meet.
pub fn to_machine_ir(mut function: Function, finished: &mut dyn FnMut(&'static str)) -> Result<virt::Function, Error> {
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

    let layout = select::Layout::of(&function, &cfg, &uniformity.flow);
    let gathering = layout.most_gathering();
    check_limit(gathering, MAX_NESTING, "targets of divergent jumps that lanes wait for at once")?;
    let selected = select::select(&function, &cfg, &uniformity, &uses, layout);
    check_joins(&selected)?;
    select::check_required_jumps(&function, &uniformity.flow)?;
    finished("select");
    Ok(selected)
}

/// A phi counts its sources in 16 bits.
fn check_joins(function: &virt::Function) -> Result<(), Error> {
    let most = function.blocks.values().map(|block| block.wave_preds.len().max(block.lane_preds.len())).max();
    check_limit(most.unwrap_or(0), u16::MAX.into(), "branches that lead to one block")
}

fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), Error> {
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
