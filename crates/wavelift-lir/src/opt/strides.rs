//! Computes the members of a strided family from one another, by an addition in place of a multiplication.
//!
//! Unrolling leaves `(b + k) * s + t` for many constants `k`. Each of those is the one before plus a multiple of `s`:
//!
//! ```text
//! %x1 = (%b + 1) * %s + %t               %x1 = (%b + 1) * %s + %t
//! %x2 = (%b + 2) * %s + %t       ->      %x2 = %x1 + %s
//! %x3 = (%b + 3) * %s + %t               %x3 = %x2 + %s
//! ```
//!
//! That always holds in wrapping arithmetic. Through an extension to 64 bits it holds only if neither member has
//! broken a promise not to wrap. An address that has been accessed has not, so such members are taken only there.
//!
//! Needs: uniformity. Cost: linear.

use std::num::NonZeroU32;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavelift_mir::AccessFlags;

use super::Editor;
use crate::{Block, Flags, Function, Op, Type, Value};

const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);
/// The member that another is computed from stays in registers for at most so many blocks.
const MAX_BLOCKS_SPANNED: u32 = 8;

/// A value as `step * scale * stride`, plus what its whole family has in common.
#[derive(Clone, Copy)]
struct Member {
    family: u32,
    step: i64,
    scale: u64,
    stride: Value,
    /// The senses in which nothing on the way to it wraps, while it is a dword.
    exact: Flags,
    /// It counts on such a promise.
    is_promised: bool,
    /// Whether a stride of a dword is extended with its sign.
    is_signed: bool,
}

/// How a family comes from another, or from nothing: an operation, and its other operands.
type Derivation = (Option<u32>, Op, [Value; 2]);

#[derive(Default)]
struct Families {
    numbers: FxHashMap<Derivation, u32>,
    members: Members,
    /// The latest member of each that others may be computed from, its step, and the block from which on that holds.
    latest: FxHashMap<u32, (Value, i64, Block)>,
    /// The distances between members, by stride, factor, type and extension.
    distances: FxHashMap<(Value, u64, Type, bool), Value>,
}

/// The values that are members. Most that are asked about are none.
#[derive(Default)]
struct Members {
    indices: SecondaryMap<Value, Option<NonZeroU32>>,
    list: Vec<Member>,
}

impl Members {
    fn get(&self, value: Value) -> Option<Member> {
        Some(self.list[self.indices[value]?.get() as usize - 1])
    }

    fn insert(&mut self, value: Value, member: Member) {
        self.list.push(member);
        self.indices[value] = NonZeroU32::new(self.list.len() as u32);
    }
}

pub(crate) fn reduce_strength(editor: &mut Editor<'_>) {
    let function = &editor.builder.function;
    let is_stepped = |&&value: &&Value| {
        function.with_constant(value).is_none()
            && function.operands(value).iter().any(|&factor| stepped(function, factor).step != 0)
    };
    let products =
        function.blocks.values().flat_map(|block| &block.insts).filter(|&&it| matches!(function[it].op, Op::Mul));
    if products.filter(is_stepped).count() < 2 {
        return;
    }
    let mut families = Families::default();
    for block in editor.builder.blocks.keys() {
        for value in editor.reopen(block) {
            editor.builder.set_origin(editor.builder[value].origin);
            let op = editor.builder[value].op;
            match op {
                Op::Load(memory) | Op::Store(memory) if !memory.access.flags.contains(AccessFlags::DEREFERENCEABLE) => {
                    families.access(editor, value);
                }
                Op::Mul | Op::Add | Op::Shl | Op::Collect if let Some(member) = families.member(editor, value) => {
                    families.members.insert(value, member);
                    if !member.is_promised
                        && let Some(new) = families.follow(editor, value, member)
                    {
                        editor.replace(value, new);
                        continue;
                    }
                }
                _ => {}
            }
            editor.keep(value);
        }
    }
}

/// A factor as `base + step`.
struct Stepped {
    base: Value,
    step: i64,
    exact: Flags,
    /// If the sum is then extended to 64 bits, whether with its sign.
    extension: Option<bool>,
}

fn stepped(function: &Function, factor: Value) -> Stepped {
    let (sum, extension) = function.extension_of(factor).map_or((factor, None), |(low, signed)| (low, Some(signed)));
    let (base, step) = function.base_and_offset(sum);
    let mut exact = if step == 0 || function[sum].is(Op::Or) { NO_WRAP } else { function[sum].flags & NO_WRAP };
    exact.set(Flags::NUW, exact.contains(Flags::NUW) && step >= 0);
    if base == Value::NONE || extension.is_some_and(|signed| !exact.contains(sense(signed))) {
        return Stepped { base: factor, step: 0, exact: NO_WRAP, extension: None };
    }
    Stepped { base, step, exact, extension }
}

fn sense(is_signed: bool) -> Flags {
    if is_signed { Flags::NSW } else { Flags::NUW }
}

impl Families {
    fn number(&mut self, derivation: Derivation) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(derivation).or_insert(next)
    }

    fn member(&mut self, editor: &mut Editor<'_>, value: Value) -> Option<Member> {
        let inst = editor.builder[value];
        let &[left, right] = editor.builder.operands(value) else { return None };
        let constant = editor.builder.constant(right);
        let (inner, other) = match inst.op {
            Op::Mul if constant.is_none() => return Some(self.founder(editor, value, [left, right])),
            // A constant stays outermost, where it may become an instruction's offset.
            Op::Add if constant.is_some() => return None,
            Op::Add if self.members.get(left).is_none() => (right, left),
            _ => (left, right),
        };
        let mut member = self.members.get(inner)?;
        let mut key = other;
        match inst.op {
            Op::Collect => {
                let (_, is_signed) = editor.builder.extension_of(value)?;
                member.exact.contains(sense(is_signed)).then_some(())?;
                (member.is_promised, member.is_signed) = (true, is_signed);
                key = editor.builder.bool(is_signed);
            }
            Op::Add => member.exact &= inst.flags,
            _ => {
                let factor = if inst.op == Op::Shl { 1_u64.checked_shl(constant? as u32)? } else { constant? };
                member.scale = member.scale.wrapping_mul(factor);
                member.exact &= if (factor | member.scale) >> 31 == 0 { inst.flags } else { Flags::empty() };
            }
        }
        member.family = self.number((Some(member.family), inst.op, [key, Value::NONE]));
        Some(member)
    }

    /// A product of two variables as a member. Without a step, the stride is taken to be the more uniform factor.
    fn founder(&mut self, editor: &mut Editor<'_>, value: Value, [left, right]: [Value; 2]) -> Member {
        let [of_left, of_right] = [left, right].map(|factor| stepped(&editor.builder, factor));
        let steps_left = match (of_left.step, of_right.step) {
            (0, 0) => editor.is_scalar(right) && !editor.is_scalar(left),
            (_, step) => step == 0,
        };
        let (factor, stride) = if steps_left { (of_left, right) } else { (of_right, left) };
        let kind = match factor.extension {
            None => Op::Mul,
            Some(true) => Op::MulHiS,
            Some(false) => Op::MulHiU,
        };
        Member {
            family: self.number((None, kind, [factor.base, stride])),
            step: factor.step,
            scale: 1,
            stride,
            exact: factor.exact & editor.builder[value].flags,
            is_promised: factor.extension.is_some(),
            is_signed: false,
        }
    }

    /// Gives a load or store an address that follows from one accessed before.
    fn access(&mut self, editor: &mut Editor<'_>, access: Value) {
        let place = editor.builder[access].operand_range().start;
        let address = editor.builder.operands[place];
        let (base, offset) = editor.builder.base_and_offset(address);
        let Some(member) = self.members.get(base).filter(|member| member.is_promised) else { return };
        let in_loop = |value: Value| editor.cfg.blocks[editor.builder[value].block].in_loop;
        if in_loop(base) == in_loop(access)
            && let Some(new) = self.follow(editor, base, member)
        {
            editor.builder.function.operands[place] = editor.builder.add_unfolded(new, offset, Flags::empty());
        }
    }

    /// `value` from the latest member of its family, if that is at hand and cheaper. Either way it is then the latest.
    fn follow(&mut self, editor: &mut Editor<'_>, value: Value, member: Member) -> Option<Value> {
        let (cfg, block) = (editor.cfg, editor.builder.current_block());
        let is_at_hand = |&(_, _, home): &(Value, i64, Block)| {
            cfg.region_contains(home, block)
                && cfg.blocks[home].in_loop == cfg.blocks[block].in_loop
                && block.0 - home.0 <= MAX_BLOCKS_SPANNED
        };
        let latest = self.latest.get(&member.family).copied().filter(is_at_hand);
        let new = latest.filter(|_| is_cheaper_as_sum(editor, value, member)).map(|(latest, step, _)| {
            let factor = (member.step.wrapping_sub(step) as u64).wrapping_mul(member.scale);
            let distance = self.distance(editor, member, factor, editor.builder[value].ty);
            editor.builder.add(latest, distance)
        });
        self.latest.insert(member.family, (new.unwrap_or(value), member.step, block));
        new
    }

    /// `factor` strides, computed outside the loops in which the stride is the same.
    fn distance(&mut self, editor: &mut Editor<'_>, member: Member, factor: u64, ty: Type) -> Value {
        let (cfg, block) = (editor.cfg, editor.builder.current_block());
        let key = (member.stride, factor, ty, member.is_signed);
        let is_at_hand = |&known: &Value| {
            let home = editor.builder[known].block;
            cfg.region_contains(home, block) && cfg.loops_left(home, block).next().is_none()
        };
        if let Some(known) = self.distances.get(&key).copied().filter(is_at_hand) {
            return known;
        }
        let mut stride = editor.replacements.resolve(member.stride);
        if editor.is_scalar(stride)
            && let Some(outermost) = cfg.loops_left(block, editor.builder[stride].block).last()
        {
            editor.builder.switch_to(cfg.loops[outermost].preheader());
        }
        if editor.builder[stride].ty != ty {
            stride = editor.builder.widen(stride, member.is_signed);
        }
        let distance = editor.builder.binary_imm(Op::Mul, stride, factor);
        editor.builder.switch_to(block);
        self.distances.insert(key, distance);
        distance
    }
}

fn is_cheaper_as_sum(editor: &mut Editor<'_>, value: Value, member: Member) -> bool {
    if editor.builder[value].ty == Type::B32 {
        return true;
    }
    // An instruction adds a scalar base and a dword for free.
    let &[left, right] = editor.builder.operands(value) else { return false };
    let fits_dword = |editor: &Editor<'_>, value: Value| editor.builder.possible_bits(value) >> 32 == 0;
    let is_free = editor.builder[value].is(Op::Add)
        && (fits_dword(editor, right) && editor.is_scalar(left) || fits_dword(editor, left) && editor.is_scalar(right));
    !is_free && !fits_dword(editor, value) && editor.is_scalar(member.stride)
}
