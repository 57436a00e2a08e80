//! Makes one packed instruction of two like operations on floats, where the processor has those.
//!
//! A packed instruction reads and writes aligned pairs of registers, so it only pays if no value must be moved into one.
//! Each dword therefore gets at most one *seat*, a half of one pair. The parts of a tuple have theirs from the start. Two
//! operations pair up if their results can sit together, and each source is one value twice or two that can:
//!
//! ```text
//! %a = extract(0) %t            %a and %b sit together, %s is there twice,
//! %b = extract(1) %t            and so %c and %d get the seats of a new pair
//! %c = v_mul_f32 %a, %s
//! %d = v_mul_f32 %b, %s         %p = v_pk_mul_f32 %t, %s
//! ```
//!
//! A product that selection would contract counts as part of its sum, so that every result is rounded as without this
//! pass. Needs: uniformity and exact counts of uses. Leaves dead code. Cost: linear.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_isa::{Isa, Op as IsaOp};

use super::Editor;
use crate::dead_code::Uses;
use crate::{Block, Flags, Float, Function, ModsId, Op, Type, Value};

/// How many of the latest single operations are tried, beside the one that reads the same pairs.
const WINDOW: usize = 4;
/// How many instructions an operation moves at most, as its sources or its result live that much longer.
const MAX_DISTANCE: u32 = 256;
/// With this many uses, a scalar is worth a copy in VGPRs. An instruction can read only one from SGPRs.
const USES_WORTH_A_COPY: u32 = 8;

/// An addition, multiplication or fused multiply-add, as half of a packed instruction.
#[derive(Clone, Copy)]
struct Half {
    value: Value,
    packed: IsaOp,
    /// The third is [`Value::NONE`] if there are two.
    sources: [Value; 3],
    /// A bit for each source that the operation itself negates.
    negated: u8,
}

/// A pair of registers: a tuple and which of its pairs, or the dword that was first to sit in it and [`OWN_PAIR`].
type Pair = (Value, u8);
const OWN_PAIR: u8 = u8::MAX;

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The dword that names its pair, and which half it is.
    seat: Option<(Value, u8)>,
    /// When it is computed, in instructions since the function's start.
    time: u32,
    /// An instruction that has been visited reads it.
    is_read: bool,
    /// It is a product within a sum, or a half of a packed instruction.
    is_taken: bool,
}

struct Search<'a, 'e> {
    editor: &'a mut Editor<'e>,
    uses: &'a Uses,
    facts: Vec<Facts>,
    /// Each pair of operations, low half first, under the one in whose place it stands.
    found: FxHashMap<Value, [Half; 2]>,
}

/// Whether [`pair_floats`] could find anything.
pub(crate) fn may_pair_floats(function: &Function) -> bool {
    Isa::new(function.context.subtarget).has(IsaOp::V_PK_FMA_F32)
        && !function.may_change_mode()
        && function.insts.values().filter(|inst| packed_twin(inst.op).is_some()).nth(1).is_some()
}

/// Returns whether it has paired any.
pub(crate) fn pair_floats(editor: &mut Editor<'_>, uses: &Uses) -> bool {
    let facts = vec![Facts::default(); editor.builder.insts.len()];
    let mut search = Search { editor, uses, facts, found: FxHashMap::default() };
    search.survey();
    let (mut clock, mut changed_blocks) = (0, Vec::new());
    for block in search.editor.builder.blocks.keys() {
        let count = search.found.len();
        search.visit(block, &mut clock);
        changed_blocks.extend((search.found.len() > count).then_some(block));
    }
    changed_blocks.iter().for_each(|&block| search.rewrite(block));
    !changed_blocks.is_empty()
}

fn packed_twin(op: Op) -> Option<IsaOp> {
    match op {
        Op::Machine(_, mods) if mods != ModsId::default() => None,
        Op::Machine(IsaOp::V_ADD_F32 | IsaOp::V_SUB_F32, _) => Some(IsaOp::V_PK_ADD_F32),
        Op::Machine(IsaOp::V_MUL_F32, _) => Some(IsaOp::V_PK_MUL_F32),
        Op::Machine(IsaOp::V_FMA_F32, _) => Some(IsaOp::V_PK_FMA_F32),
        _ => None,
    }
}

impl Search<'_, '_> {
    /// Seats the parts of tuples, and finds the products that belong to sums.
    fn survey(&mut self) {
        let function = &*self.editor.builder;
        for &value in function.blocks.values().flat_map(|block| &block.insts) {
            if let Some((_, product, _)) = self.contracted_product(value) {
                self.facts[product.index()].is_taken = true;
            }
            let parts = function.operands(value);
            if function[value].is(Op::Collect) && parts.len() == function[value].ty.dwords().into() {
                for pair in parts.chunks_exact(2) {
                    for (half, part) in (0..).zip(pair) {
                        self.facts[part.index()].seat.get_or_insert((pair[0], half));
                    }
                }
            }
        }
    }

    /// Which term of a sum is a product that contracts with it, that product, and whether the term negates it.
    fn contracted_product(&self, sum: Value) -> Option<(usize, Value, bool)> {
        let (builder, cfg) = (&self.editor.builder, self.editor.cfg);
        let contracts = |value: Value, packed| {
            builder[value].flags.contains(Flags::CONTRACT) && packed_twin(builder[value].op) == Some(packed)
        };
        if !contracts(sum, IsaOp::V_PK_ADD_F32) {
            return None;
        }
        let in_loop = |value: Value| cfg.blocks[builder[value].block].in_loop;
        (0..2).find_map(|term| {
            let (product, is_negated) = builder.without_negation(builder.operands(sum)[term]);
            let is_own = self.uses.is_single(product) && in_loop(product) == in_loop(sum);
            (is_own && contracts(product, IsaOp::V_PK_MUL_F32)).then_some((term, product, is_negated))
        })
    }

    fn half(&self, value: Value) -> Option<Half> {
        let builder = &self.editor.builder;
        let packed = packed_twin(builder[value].op).filter(|_| !self.facts[value.index()].is_taken)?;
        let operands = builder.operands(value);
        let subtracted = u8::from(matches!(builder[value].op, Op::Machine(IsaOp::V_SUB_F32, _))) << 1;
        let half = match self.contracted_product(value) {
            Some((term, product, is_negated)) => Half {
                value,
                packed: IsaOp::V_PK_FMA_F32,
                sources: [builder.operands(product)[0], builder.operands(product)[1], operands[1 - term]],
                negated: (subtracted >> term & 1 ^ u8::from(is_negated)) | (subtracted >> (1 - term) & 1) << 2,
            },
            None => {
                let sources = [operands[0], operands[1], operands.get(2).copied().unwrap_or(Value::NONE)];
                Half { value, packed, sources, negated: subtracted }
            }
        };
        // A single instruction takes these for free, and a packed one does not.
        let is_absorbed = |source: Value| match builder[source].op {
            Op::FAbs(Float::F32) | Op::Machine(IsaOp::V_MOV_B32, _) => true,
            Op::Machine(IsaOp::V_CVT_F32_F16, _) => half.packed == IsaOp::V_PK_FMA_F32 && self.uses.is_single(source),
            _ => false,
        };
        (!self.plain_sources(&half).into_iter().any(is_absorbed)).then_some(half)
    }

    fn plain_sources(&self, half: &Half) -> [Value; 3] {
        half.sources.map(|source| self.editor.builder.without_negation(source).0)
    }

    fn seat(&self, value: Value) -> Option<(Pair, u8)> {
        let builder = &self.editor.builder;
        match builder[value].op {
            Op::Extract(index) => Some(((builder.operands(value)[0], index / 2), index % 2)),
            _ => self.facts[value.index()].seat.map(|(first, half)| ((first, OWN_PAIR), half)),
        }
    }

    fn visit(&mut self, block: Block, clock: &mut u32) {
        let (mut latest, mut by_sources) = (Vec::<Half>::new(), FxHashMap::default());
        for index in 0..self.editor.builder.blocks[block].insts.len() {
            let value = self.editor.builder.blocks[block].insts[index];
            *clock += 1;
            self.facts[value.index()].time = *clock;
            self.editor.builder.operands(value).iter().for_each(|operand| self.facts[operand.index()].is_read = true);
            let Some(half) = self.half(value) else { continue };
            let pairs = self.plain_sources(&half).map(|it| self.seat(it).map_or((it, OWN_PAIR), |seat| seat.0));
            let alike = by_sources.insert((half.packed, pairs), half);
            let mut others = alike.iter().chain(latest.iter().rev().take(WINDOW));
            if !others.any(|&earlier| self.try_pair(earlier, half)) {
                latest.push(half);
            }
        }
    }

    fn try_pair(&mut self, earlier: Half, later: Half) -> bool {
        let [first, second] = [earlier, later].map(|half| self.facts[half.value.index()]);
        if first.is_taken
            || (earlier.packed, earlier.negated) != (later.packed, later.negated)
            || second.time - first.time > MAX_DISTANCE
        {
            return false;
        }
        let place = if !first.is_read {
            later.value
        } else if later.sources.iter().all(|&source| self.is_ready_at(source, first.time)) {
            earlier.value
        } else {
            return false;
        };
        let halves = match (first.seat, second.seat) {
            (None, None) => [earlier, later],
            (Some((pair, 0)), Some((same, 1))) if pair == same => [earlier, later],
            (Some((pair, 1)), Some((same, 0))) if pair == same => [later, earlier],
            _ => return false,
        };
        let [lows, highs] = halves.map(|half| self.plain_sources(&half));
        if !self.can_sit_together(lows, highs) {
            return false;
        }
        let results = (halves[0].value, halves[1].value);
        for (low, high) in lows.into_iter().zip(highs).chain([results]).filter(|(low, high)| low != high) {
            self.facts[low.index()].seat.get_or_insert((low, 0));
            self.facts[high.index()].seat.get_or_insert((low, 1));
        }
        let time = self.facts[place.index()].time;
        for half in halves {
            let facts = &mut self.facts[half.value.index()];
            (facts.time, facts.is_taken) = (time, true);
        }
        self.found.insert(place, halves);
        true
    }

    /// Whether a source can be read before the instruction of this time. Its negation and extraction are made anew.
    fn is_ready_at(&self, source: Value, time: u32) -> bool {
        let builder = &self.editor.builder;
        let (plain, _) = builder.without_negation(source);
        let holder = if let Op::Extract(_) = builder[plain].op { builder.operands(plain)[0] } else { plain };
        self.facts[holder.index()].time < time
    }

    /// Whether the sources of two operations are in pairs, or can be put there, with no move.
    fn can_sit_together(&mut self, lows: [Value; 3], highs: [Value; 3]) -> bool {
        let (mut scalars, mut varies) = (SmallVec::<[Value; 3]>::new(), false);
        for (at, (low, high)) in lows.into_iter().zip(highs).enumerate().filter(|(_, (low, _))| *low != Value::NONE) {
            let [is_low_scalar, is_high_scalar] = [low, high].map(|source| self.editor.is_scalar(source));
            let sits_together = match (self.seat(low), self.seat(high)) {
                _ if low == high => true,
                (Some((pair, half)), Some((same, other))) => {
                    let is_whole = pair.1 == OWN_PAIR || 2 * pair.1 + 1 < self.editor.builder[pair.0].ty.dwords();
                    pair == same
                        && is_whole
                        && (pair.1 != OWN_PAIR || half < other && !is_low_scalar && !is_high_scalar)
                }
                (None, None) => {
                    let is_seated_once = (0..at).all(|before| {
                        let others = [lows[before], highs[before]];
                        others == [low, high] || !others.contains(&low) && !others.contains(&high)
                    });
                    !is_low_scalar && !is_high_scalar && is_seated_once
                }
                _ => false,
            };
            if !sits_together {
                return false;
            }
            varies |= low != high;
            if is_low_scalar && self.uses.count(low) < USES_WORTH_A_COPY && !scalars.contains(&low) {
                scalars.push(low);
            }
        }
        varies && scalars.len() <= 1
    }

    fn rewrite(&mut self, block: Block) {
        let editor = &mut *self.editor;
        for value in editor.reopen(block) {
            let Some(&[low, high]) = self.found.get(&value) else {
                editor.keep(value);
                continue;
            };
            editor.builder.set_origin(editor.builder[low.value].origin);
            let both = low.sources.into_iter().zip(high.sources).filter(|&(source, _)| source != Value::NONE);
            let sources: SmallVec<[_; 3]> = both.map(|(low, high)| [low, high].map(|it| remade(editor, it))).collect();
            let pair = editor.builder.float_pair(low.packed, &sources, low.negated, Flags::empty());
            for (index, half) in (0..).zip([low, high]) {
                let result = editor.builder.extract(pair, index, Type::B32);
                editor.replace(half.value, result);
            }
        }
    }
}

/// A source as it is now, with its negation and its extraction from a tuple in the current place.
fn remade(editor: &mut Editor<'_>, source: Value) -> Value {
    let (plain, is_negated) = editor.builder.without_negation(source);
    let plain = match editor.builder[plain].op {
        Op::Extract(index) => editor.builder.extract(editor.builder.operands(plain)[0], index, Type::B32),
        _ => editor.replacements.resolve(plain),
    };
    if is_negated { editor.builder.emit(Op::FNeg(Float::F32), Type::B32, &[plain]) } else { plain }
}
