//! Replaces a load with the value that an earlier load or store has shown to be there.
//!
//! Needs: a normalized function in which equal addresses are one value. Guarantees: no value is reused across a fence, a
//! barrier, an atomic, a volatile access or a call, unless its memory never changes. Buffer accesses stay, since a store
//! beyond a buffer's end is dropped. Cost: linear.

use rustc_hash::FxHashMap;
use wavelift_mir::{AccessFlags, Space};

use super::freeze::make_definite;
use super::hoist::share;
use super::writes::{Location, Writes};
use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::rewrite::Replacements;
use crate::{Block, Function, Op, Value};

/// How many levels of pointers that were loaded twice are undone.
const ROUNDS: usize = 4;

/// The last access to a location, and the time just after it.
#[derive(Clone, Copy)]
struct Content {
    access: Value,
    time: usize,
}

pub(crate) fn forward_loads(function: &mut Function, cfg: &Cfg) {
    for _ in 0..ROUNDS {
        if !forward_once(function, cfg) {
            break;
        }
        share(function, cfg);
    }
}

/// Returns whether a load has gone.
fn forward_once(function: &mut Function, cfg: &Cfg) -> bool {
    let known = find_known_loads(function, cfg);
    if known.is_empty() {
        return false;
    }
    let (mut replacements, mut stored) = (Replacements::new(function), Vec::new());
    for (load, earlier) in known {
        let data = matches!(function[earlier].op, Op::Store(_)).then(|| function.operands(earlier)[1]);
        replacements.replace(load, data.unwrap_or(earlier));
        stored.extend(data);
    }
    // The builder drops the freeze of a load, so what stands for one must be as definite.
    make_definite(function, cfg, stored);
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&value| replacements.resolve(value) == value));
    replacements.apply(function);
    true
}

/// Each load whose result is known, with the access that shows it.
fn find_known_loads(function: &Function, cfg: &Cfg) -> Vec<(Value, Value)> {
    let mut contents = FxHashMap::<(Space, Value, i64, u8), Content>::default();
    let (mut known, mut writes, mut time) = (Vec::new(), None, 0);
    for (block, data) in function.blocks.iter() {
        for &value in &data.insts {
            time += usize::from(function.effects(value) == Effects::Ordered);
            let (Op::Load(memory) | Op::Store(memory)) = function[value].op else { continue };
            // Kernel arguments and the like are shared as arithmetic is.
            if memory.access.flags.intersects(AccessFlags::ORDERED | AccessFlags::DEREFERENCEABLE) {
                continue;
            }
            let location = Location::new(function, memory, function.operands(value)[0]);
            let key = (memory.access.space, location.base, location.offset, location.bytes);
            let own = Content { access: value, time };
            let content = contents.entry(key).or_insert(own);
            if content.access != value && shows_result(function, cfg, content.access, value) {
                let writes = writes.get_or_insert_with(|| Writes::of(function));
                let until = time.max(end_of_entered_loops(cfg, writes, function[content.access].block, block));
                if !writes.may_change(location, content.time..until) {
                    known.push((value, content.access));
                    continue;
                }
            }
            *content = own;
        }
    }
    known
}

/// Whether `later` is a load that would give what `earlier` loaded or stored, if nothing were written between them.
fn shows_result(function: &Function, cfg: &Cfg, earlier: Value, later: Value) -> bool {
    let Op::Load(load) = function[later].op else { return false };
    let gives_same_bits = match function[earlier].op {
        Op::Load(other) => {
            !(other.access.flags ^ load.access.flags).contains(AccessFlags::SIGNED) && other.cache == load.cache
        }
        // A narrower load extends its bytes, and an undefined value may differ at each use.
        _ => {
            let data = &function[function.operands(earlier)[1]];
            load.bytes >= 4 && data.ty == function[later].ty && !data.is(Op::Undef)
        }
    };
    let (from, to) = (function[earlier].block, function[later].block);
    gives_same_bits && cfg.region_contains(from, to) && cfg.loops_left(from, to).next().is_none()
}

/// When the outermost loop ends that holds `to` but not `from`. Its late writes come before its next iteration.
fn end_of_entered_loops(cfg: &Cfg, writes: &Writes, from: Block, to: Block) -> usize {
    cfg.loops_left(to, from).last().map_or(0, |outermost| writes.in_loop(&cfg.loops[outermost]).end)
}
