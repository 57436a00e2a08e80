//! Replaces a load with the value that an earlier load or store has shown to be there.
//!
//! Needs: a normalized function in which equal addresses are one value. Guarantees: no value is reused across a fence, a
//! barrier, an atomic, a volatile access or a call, unless its memory never changes. A load from a buffer is known
//! only from another load, since a store beyond the buffer's end is dropped. Cost: linear.

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavelift_isa::{Class, Traits};
use wavelift_mir::{AccessFlags, Space};

use super::freeze::make_definite;
use super::hoist::share;
use super::writes::{Location, Writes};
use crate::cfg::Cfg;
use crate::effects::Effects;
use crate::function::known::sign_extend;
use crate::rewrite::Replacements;
use crate::{Block, Function, Inst, Memory, Op, Type, Value};

/// How many levels of pointers that were loaded twice are undone.
const ROUNDS: usize = 4;

/// What a load or store touches, as far as it takes to find an earlier one that touches just the same.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// A base, an offset and a size.
    Address(Space, Value, i64, u8),
    /// The instruction, its operands and its offset.
    Buffer(wavelift_isa::Op, [Value; 4], i32),
}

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
        let result = data.map_or(earlier, |data| as_loaded(function, load, data));
        if result != load {
            replacements.replace(load, result);
        }
        stored.extend(data);
    }
    // The builder drops the freeze of a load, so what stands for one must be as definite.
    make_definite(function, cfg, stored);
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&value| replacements.resolve(value) == value));
    replacements.apply(function);
    true
}

/// What `load` gives where `data` was stored. If that takes an extension, the load becomes one.
fn as_loaded(function: &mut Function, load: Value, data: Value) -> Value {
    let Op::Load(memory @ Memory { bytes: ..4, .. }) = function[load].op else { return data };
    let (bits, is_signed) = (8 * memory.bytes, memory.access.flags.contains(AccessFlags::SIGNED));
    let (mask, block) = ((1 << bits) - 1, function[load].block);
    let extension = match function.constant(data) {
        Some(number) if is_signed => return function.create_b32(sign_extend(number, bits.into()) as u32),
        Some(number) => return function.create_b32(number as u32 & mask),
        None if is_signed => function.create(Op::SignExtend(bits), Type::B32, &[data], block),
        None if function.possible_bits(data) <= mask.into() => return data,
        None => {
            let mask = function.create_b32(mask);
            function.create(Op::And, Type::B32, &[data, mask], block)
        }
    };
    function.insts[load] = Inst { origin: function[load].origin, ..function[extension] };
    load
}

/// `None` for all but plain loads and stores. Kernel arguments and the like are shared as arithmetic is.
#[inline]
fn plain_access(function: &Function, value: Value) -> Option<(Key, Location)> {
    match function[value].op {
        Op::Load(memory) | Op::Store(memory) => {
            let location = Location::new(function, memory, function.operands(value)[0]);
            let key = Key::Address(memory.access.space, location.base, location.offset, memory.bytes);
            let is_plain = !memory.access.flags.intersects(AccessFlags::ORDERED | AccessFlags::DEREFERENCEABLE);
            is_plain.then_some((key, location))
        }
        Op::Machine(op, mods) if function.effects(value) == Effects::Read => {
            let (info, mods) = (op.info(), function.modifiers(op, mods));
            let key = Key::Buffer(op, function.operands(value).try_into().ok()?, mods.imm);
            let location = Location::somewhere(function.access_of_machine(value), value);
            (info.class == Class::Buffer && info.is(Traits::LOAD)).then_some((key, location))
        }
        _ => None,
    }
}

/// Each load whose result is known, with the access that shows it.
fn find_known_loads(function: &Function, cfg: &Cfg) -> Vec<(Value, Value)> {
    let mut contents = FxHashMap::<Key, Content>::with_capacity_and_hasher(function.insts.len() / 16, FxBuildHasher);
    let (mut known, mut writes, mut time) = (Vec::new(), None, 0);
    for (block, data) in function.blocks.iter() {
        for &value in &data.insts {
            let effects = function.effects(value);
            if effects == Effects::Pure {
                continue;
            }
            time += usize::from(effects == Effects::Ordered);
            let Some((key, location)) = plain_access(function, value) else { continue };
            let own = Content { access: value, time };
            let content = contents.entry(key).or_insert(own);
            if content.access != value && shows_result(function, cfg, content.access, value) {
                let writes = writes.get_or_insert_with(|| Writes::of(function));
                let from = function[content.access].block;
                let until = time.max(end_of_entered_loops(cfg, writes, from, block));
                // Between two blocks there may be a loop, whose earlier iterations wrote too.
                let access = if from == block { location.access } else { location.access.in_any_iteration() };
                if !writes.may_change(Location { access, ..location }, content.time..until) {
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
    let gives_same_bits = match (function[earlier].op, function[later].op) {
        (Op::Load(other), Op::Load(load)) => {
            !(other.access.flags ^ load.access.flags).contains(AccessFlags::SIGNED) && other.cache == load.cache
        }
        // An undefined value may differ at each use.
        (Op::Store(_), Op::Load(_)) => {
            let data = &function[function.operands(earlier)[1]];
            data.ty == function[later].ty && !data.is(Op::Undef)
        }
        (Op::Machine(op, other), Op::Machine(_, own)) => function.modifiers(op, other) == function.modifiers(op, own),
        _ => false,
    };
    let (from, to) = (function[earlier].block, function[later].block);
    gives_same_bits && cfg.region_contains(from, to) && cfg.loops_left(from, to).next().is_none()
}

/// When the outermost loop ends that holds `to` but not `from`. Its late writes come before its next iteration.
fn end_of_entered_loops(cfg: &Cfg, writes: &Writes, from: Block, to: Block) -> usize {
    cfg.loops_left(to, from).last().map_or(0, |outermost| writes.in_loop(&cfg.loops[outermost]).end)
}
