//! The passes over LIR, in order.

use wavelift_mir::virt;

use crate::rewrite::remove_dead_code;
use crate::uniformity::{Uniformity, isolate_loop_results};
use crate::{Function, cfg, select, waterfall};

/// Turns a function into machine IR. `finished` is told the name of each pass as it ends.
pub fn to_machine_ir(mut function: Function, finished: &mut dyn FnMut(&'static str)) -> virt::Function {
    let function = &mut function;
    let mut cfg = cfg::normalize(function);
    remove_dead_code(function, &cfg);
    finished("normalize-cfg");

    let mut uniformity = Uniformity::of(function, &cfg);
    isolate_loop_results(function, &cfg, &mut uniformity);
    if waterfall::add_waterfall_loops(function, &uniformity) {
        cfg = cfg::normalize(function);
        uniformity = Uniformity::of(function, &cfg);
        isolate_loop_results(function, &cfg, &mut uniformity);
    }
    finished("uniformity");

    let uses = remove_dead_code(function, &cfg);
    let selected = select::select(function, &cfg, &uniformity, &uses);
    finished("select");
    selected
}
