//! The least and greatest signed value of each integer of at most 64 bits, unless it is poison.
//!
//! Facts start from constants, work-item IDs, masks and loop counters. One sweep, so a phi of a cycle that is not a
//! counter is unbounded.

use cranelift_entity::SecondaryMap;
use wavelift_ir::evaluate::{self, sign_extend};
use wavelift_ir::{BinaryOp, Block, CastOp, Inst, IntPredicate, Op, Type, TypeKind, Value};

use super::trip_count::counter;
use crate::function::Function;
use crate::intrinsics::Known;

/// No processor runs a larger workgroup.
const MAX_WORKGROUP_SIZE: i64 = 1024;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub least: i64,
    pub most: i64,
}

impl Range {
    pub const fn exactly(value: i64) -> Self {
        Self { least: value, most: value }
    }

    pub fn of_width(bits: u32) -> Self {
        let most = i64::MAX >> (64 - bits.clamp(1, 64));
        Self { least: !most, most }
    }

    pub fn fits(self, bits: u32) -> bool {
        self.union(Self::of_width(bits)) == Self::of_width(bits)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        Some(Self { least: self.least.checked_add(other.least)?, most: self.most.checked_add(other.most)? })
    }

    pub fn times(self, factor: i64) -> Option<Self> {
        Some(Self::exactly(self.least.checked_mul(factor)?).union(Self::exactly(self.most.checked_mul(factor)?)))
    }

    fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

pub(crate) struct Ranges {
    ranges: SecondaryMap<Inst, Option<Range>>,
    workgroup_size: i64,
}

impl Ranges {
    pub fn of(f: &Function<'_>) -> Self {
        let stated = f.attributes().string("amdgpu-flat-work-group-size").filter(|_| f.is_kernel());
        let stated = stated.and_then(|sizes| {
            let (least, most) = sizes.split_once(',')?;
            let most: i64 = most.trim().parse().ok()?;
            (1..=most).contains(&least.trim().parse().ok()?).then_some(most.min(MAX_WORKGROUP_SIZE))
        });
        // `reqd_work_group_size` overrides the attribute.
        let attachments = f.module[f.global].attachments;
        let stated = stated
            .filter(|_| f.module.metadata.attachment(attachments, wavelift_ir::MdKind::ReqdWorkGroupSize).is_none());
        let mut ranges = Self { ranges: f.table(None), workgroup_size: stated.unwrap_or(MAX_WORKGROUP_SIZE) };
        for (block, insts) in &f.blocks {
            let counted = counter_range(f, block);
            for &inst in insts {
                let TypeKind::Int(bits @ ..=64) = f.module.types[f[inst].ty] else { continue };
                let range = counted.filter(|&(phi, _)| phi == inst).map(|(_, range)| range);
                ranges.ranges[inst] = range.or_else(|| ranges.derive(f, inst, bits)).filter(|range| range.fits(bits));
            }
        }
        ranges
    }

    /// The range of an integer of at most 64 bits.
    pub fn get(&self, f: &Function<'_>, value: Value) -> Range {
        let known = value.as_inst().and_then(|inst| self.ranges[inst]).or_else(|| f.signed(value).map(Range::exactly));
        known.unwrap_or_else(|| Range::of_width(f.bits(f.type_of(value))))
    }

    /// The range of an addition, subtraction, multiplication or left shift in numbers that never wrap.
    fn unwrapped(&self, f: &Function<'_>, op: BinaryOp, lhs: Value, rhs: Value) -> Option<Range> {
        let (left, right) = (self.get(f, lhs), self.get(f, rhs));
        match op {
            BinaryOp::Add => left.plus(right),
            BinaryOp::Sub => left.plus(right.times(-1)?),
            BinaryOp::Mul => Some(left.times(right.least)?.union(left.times(right.most)?)),
            BinaryOp::Shl => left.times(1 << f.unsigned(rhs).filter(|&count| count < 63)?),
            _ => None,
        }
    }

    /// Whether such an operation, of at most 64 bits, gives what it would in signed numbers that never wrap.
    pub fn cannot_wrap(&self, f: &Function<'_>, inst: Inst) -> bool {
        let Op::Binary { op, lhs, rhs } = f[inst].op else { return false };
        self.unwrapped(f, op, lhs, rhs).is_some_and(|range| range.fits(f.bits(f[inst].ty)))
    }

    /// The range of `value` where `condition` is `holds`. That tells something if it compares `x` with a constant, and
    /// `value` is `x` or `x` plus a constant.
    fn where_holds(&self, f: &Function<'_>, value: Value, condition: Value, holds: bool) -> Range {
        let narrowed = || {
            let Op::ICmp { predicate, lhs: tested, rhs } = f.op(condition)? else { return None };
            let added = match f.op(value) {
                _ if value == tested => 0,
                Some(Op::Binary { op: BinaryOp::Add, lhs, rhs }) if lhs == tested => f.signed(rhs)?,
                _ => return None,
            };
            let (limit, Range { least, most }) = (f.signed(rhs)?, self.get(f, tested));
            let range = match if holds { predicate } else { evaluate::inverse(predicate) } {
                IntPredicate::Slt => Range { least, most: most.min(limit.checked_sub(1)?) },
                IntPredicate::Sle => Range { least, most: most.min(limit) },
                IntPredicate::Sgt => Range { least: least.max(limit.checked_add(1)?), most },
                IntPredicate::Sge => Range { least: least.max(limit), most },
                _ => return None,
            };
            range.plus(Range::exactly(added)).filter(|it| it.least <= it.most && it.fits(f.bits(f.type_of(value))))
        };
        narrowed().unwrap_or_else(|| self.get(f, value))
    }

    fn derive(&self, f: &Function<'_>, inst: Inst, bits: u32) -> Option<Range> {
        use BinaryOp::*;
        let up_to = |most| Range { least: 0, most };
        let natural = |value| Some(self.get(f, value)).filter(|range| range.least >= 0);
        let divisor = |value| f.signed(value).filter(|&divisor| divisor > 0);
        let count = |value| f.unsigned(value).filter(|&count| count < bits.into());
        match f[inst].op {
            Op::Binary { op, lhs, rhs } => match op {
                And => [lhs, rhs].into_iter().filter_map(natural).map(|range| range.most).min().map(up_to),
                Or | Xor => {
                    let both = natural(lhs)?.most | natural(rhs)?.most;
                    Some(up_to(u64::MAX.checked_shr(both.leading_zeros()).unwrap_or(0) as i64))
                }
                LShr | AShr if let Some(range) = natural(lhs) => Some(up_to(range.most >> count(rhs).unwrap_or(0))),
                LShr => Some(up_to(Range::of_width(bits).most >> count(rhs)?.checked_sub(1)?)),
                UDiv | SDiv => Some(up_to(natural(lhs)?.most / divisor(rhs)?)),
                URem => Some(up_to(divisor(rhs)? - 1)),
                SRem => divisor(rhs).map(|it| Range { least: natural(lhs).map_or(1 - it, |_| 0), most: it - 1 }),
                _ => self.unwrapped(f, op, lhs, rhs),
            },
            Op::Cast { op: CastOp::ZExt, value } => {
                natural(value).or(Some(up_to(Range::of_width(f.bits(f.type_of(value)) + 1).most)))
            }
            Op::Cast { op: CastOp::SExt | CastOp::Trunc, value } if f.bits(f.type_of(value)) <= 64 => {
                Some(self.get(f, value))
            }
            Op::Select { condition, if_true, if_false } => Some(
                self.where_holds(f, if_true, condition, true).union(self.where_holds(f, if_false, condition, false)),
            ),
            Op::Call { args, .. } if let Some(Known::Extreme(predicate)) = f.intrinsic(inst) => {
                let [left, right] = [0, 1].map(|at| self.get(f, f.code[args][at]));
                let each_end = |pick: fn(i64, i64) -> i64| Range {
                    least: pick(left.least, right.least),
                    most: pick(left.most, right.most),
                };
                match predicate {
                    IntPredicate::Sgt => Some(each_end(i64::max)),
                    IntPredicate::Slt => Some(each_end(i64::min)),
                    IntPredicate::Ult => {
                        [left, right].iter().filter(|it| it.least >= 0).map(|it| it.most).min().map(up_to)
                    }
                    _ => Some(left.union(right)),
                }
            }
            Op::Call { args, .. } if f.intrinsic(inst) == Some(Known::FirstLane) => Some(self.get(f, f.code[args][0])),
            Op::Phi { values, .. } => f.code[values].iter().map(|&value| self.get(f, value)).reduce(Range::union),
            Op::Call { .. } if f[inst].ty == Type::I32 && f.intrinsic(inst) == Some(Known::WorkItemId) => {
                Some(up_to(self.workgroup_size - 1))
            }
            _ => None,
        }
    }
}

fn counter_range(f: &Function<'_>, header: Block) -> Option<(Inst, Range)> {
    let &[entering, latch] = f.cfg.predecessors(header) else { return None };
    if entering >= header || !f.cfg.dominates(header, latch) {
        return None;
    }
    let counter = counter(f, header, latch).filter(|counter| counter.op == BinaryOp::Add)?;
    let [start, step] = [counter.start, counter.step].map(|value| sign_extend(value, counter.bits));
    let last = step.checked_mul(i64::try_from(counter.trips - 1).ok()?)?.checked_add(start)?;
    Some((counter.phi, Range::exactly(start).union(Range::exactly(last))))
}
