//! The passes over LIR, in order.

use wavelift_mir::virt;

use crate::rewrite::remove_dead_code;
use crate::uniformity::{Uniformity, isolate_loop_results};
use crate::{Function, cfg, opt, select, tuples, waterfall};

/// Turns a function into machine IR. `finished` is told the name of each pass as it ends.
pub fn to_machine_ir(mut function: Function, finished: &mut dyn FnMut(&'static str)) -> virt::Function {
    let mut cfg = cfg::normalize(&mut function);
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
    finished("uniformity");

    let mut editor = opt::Editor::new(function, &cfg, &mut uniformity);
    opt::merge_accesses(&mut editor);
    opt::regroup(&mut editor, &uses);
    let mut function = editor.finish();
    finished("merge-accesses");

    let uses = remove_dead_code(&mut function, &cfg);
    let selected = select::select(&function, &cfg, &uniformity, &uses);
    finished("select");
    selected
}

fn analyse(function: &mut Function, cfg: &cfg::Cfg) -> Uniformity {
    let mut uniformity = Uniformity::of(function, cfg);
    isolate_loop_results(function, cfg, &mut uniformity);
    uniformity
}
