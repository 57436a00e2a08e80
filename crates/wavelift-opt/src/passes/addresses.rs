//! Regroups the sum in an index so that neighbouring accesses share all of it but a constant.
//!
//! Unrolling leaves `p[(a + 1) + b]` and `p[(a + 2) + b]`, which have nothing in common. Both become offsets from
//! `p[a + b]`, so the back end can put the constants in offset fields and merge the accesses. An index is sign-extended,
//! so it is taken apart only through operations that cannot wrap, and its terms are added up again in 32 bits only where
//! that cannot either. Needs: `simplify` afterwards, to share the sums. Cost: linear.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavelift_ir::{BinaryOp, CastOp, Flags, Inst, Op, Type, TypeKind, Value, ValueKind};

use crate::analysis::effects::Effect;
use crate::analysis::ranges::{Range, Ranges};
use crate::function::Function;
use crate::intrinsics::Known;

/// How many operations of one index are looked into.
const MAX_STEPS: usize = 24;

/// A signed integer times a factor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Term {
    value: Value,
    factor: i64,
}

type Terms = SmallVec<[Term; 4]>;

/// An address: `base + unit * terms + offset`.
struct Address {
    base: Value,
    unit: i64,
    terms: Terms,
    offset: i64,
    /// Whether the sum of the terms is known to fit 32 bits.
    fits: bool,
}

/// What the addresses with the same terms have in common. They must take one form to share it.
struct Family {
    all_fit: bool,
    has_constant: bool,
}

struct Regrouper {
    ranges: Ranges,
    /// Whether a value is likely the same in all lanes. A wrong guess only costs speed.
    is_uniform: SecondaryMap<Inst, bool>,
    /// Positions in the function. Adding earlier terms first makes the partial sums invariant in loops.
    ranks: SecondaryMap<Inst, u32>,
    is_kernel: bool,
}

pub(crate) fn regroup_addresses(f: &mut Function<'_>) -> bool {
    let mut pass =
        Regrouper { ranges: Ranges::of(f), is_uniform: f.table(false), ranks: f.table(0), is_kernel: f.is_kernel() };
    let (mut addresses, mut families) = (Vec::new(), FxHashMap::<Terms, Family>::default());
    for (rank, inst) in (1..).zip(f.insts()) {
        (pass.ranks[inst], pass.is_uniform[inst]) = (rank, pass.guess_uniform(f, inst));
        let Some((address, has_constant)) = pass.take_apart(f, inst) else { continue };
        let family = families.entry(address.terms.clone()).or_insert(Family { all_fit: true, has_constant: false });
        *family = Family { all_fit: family.all_fit && address.fits, has_constant: family.has_constant || has_constant };
        addresses.push((inst, address));
    }
    addresses.retain(|(_, address)| families[&address.terms].has_constant);
    if addresses.is_empty() {
        return false;
    }
    let mut addresses = addresses.into_iter().peekable();
    for block in f.blocks.keys() {
        for inst in f.reopen(block) {
            let Some((_, address)) = addresses.next_if(|next| next.0 == inst) else {
                f.keep(inst);
                continue;
            };
            f.at(inst);
            let pointer = pass.put_together(f, &address, families[&address.terms].all_fit);
            f.replace(inst, pointer);
        }
    }
    f.apply_replacements();
    true
}

impl Regrouper {
    fn is_uniform(&self, value: Value) -> bool {
        match value.kind() {
            ValueKind::Inst(inst) => self.is_uniform[inst],
            ValueKind::Arg(_) => self.is_kernel,
            ValueKind::Const(_) => true,
        }
    }

    fn rank(&self, value: Value) -> Option<u32> {
        value.as_inst().map(|inst| self.ranks[inst])
    }

    fn guess_uniform(&self, f: &Function<'_>, inst: Inst) -> bool {
        match f[inst].op {
            // A counter that starts uniform mostly stays so. Its next value has no rank yet.
            Op::Phi { values, .. } => {
                matches!(f.code[values], [start, next] if self.is_uniform(start) && self.rank(next) == Some(0))
            }
            Op::Call { .. } => matches!(f.intrinsic(inst), Some(Known::WorkgroupId | Known::DispatchPointer)),
            _ => {
                let mut all = matches!(f.effect(inst), Effect::Pure | Effect::Load(_));
                f.code.for_each_operand(inst, |operand| all &= self.is_uniform(operand));
                all
            }
        }
    }

    /// The address that a `getelementptr` with one varying index gives, and whether that index holds a constant.
    fn take_apart(&self, f: &Function<'_>, inst: Inst) -> Option<(Address, bool)> {
        let Op::Gep { source, base, indices } = f[inst].op else { return None };
        let (mut varying, pointer_bits) = (None, f.bits(f[inst].ty));
        let offset = f.gep_terms(source, f.code[indices].iter().copied(), |index, unit| {
            varying.replace((index, unit)).is_none().then_some(())
        })?;
        let (mut index, unit) = varying?;
        if !matches!(f.module.types[f[inst].ty], TypeKind::Pointer(_))
            || pointer_bits.max(f.bits(f.type_of(index))) > 64
        {
            return None;
        }
        // The part outside an index's outermost constants is a value of its type, so it fits that.
        let mut outer = 0_i64;
        for _ in 0..MAX_STEPS {
            match self.parts(f, Term { value: index, factor: 1 }, pointer_bits).as_deref() {
                Some(&[Term { value, factor: 1 }]) if f.bits(f.type_of(index)) > 32 => index = value,
                Some(&[Term { value, factor: 1 }, other]) if let Some(number) = f.signed(other.value) => {
                    (index, outer) = (value, outer.wrapping_add(number.wrapping_mul(other.factor)));
                }
                _ => break,
            }
        }
        let (terms, inner) = self.flatten(f, index, pointer_bits);
        let fits = f.bits(f.type_of(index)) <= 32 && (inner == 0 || self.lies_between(f, &terms, inner));
        let (unit, constant) = (i64::try_from(unit).ok()?, outer.wrapping_add(inner));
        Some((
            Address { base, unit, terms, offset: offset.wrapping_add(constant.wrapping_mul(unit)), fits },
            constant != 0,
        ))
    }

    /// `index` as terms and a constant.
    fn flatten(&self, f: &Function<'_>, index: Value, pointer_bits: u32) -> (Terms, i64) {
        let (mut pending, mut terms, mut constant, mut steps): (Terms, _, _, _) =
            (smallvec![Term { value: index, factor: 1 }], Terms::new(), 0_i64, 0);
        while let Some(term) = pending.pop() {
            if let Some(number) = f.signed(term.value) {
                constant = constant.wrapping_add(number.wrapping_mul(term.factor));
            } else if let Some(parts) = self.parts(f, term, pointer_bits).filter(|_| steps < MAX_STEPS) {
                pending.extend(parts);
                steps += 1;
            } else if let Some(same) = terms.iter_mut().find(|other| other.value == term.value) {
                same.factor = same.factor.wrapping_add(term.factor);
            } else {
                terms.push(term);
            }
        }
        terms.retain(|term| term.factor != 0);
        terms.sort_by_key(|term| (!self.is_uniform(term.value), self.rank(term.value), term.value));
        (terms, constant)
    }

    /// The terms that add up to `term`, modulo the width of the pointer.
    fn parts(&self, f: &Function<'_>, term: Term, pointer_bits: u32) -> Option<SmallVec<[Term; 2]>> {
        let inst = term.value.as_inst()?;
        let times = |value, factor: i64| Some(Term { value, factor: term.factor.checked_mul(factor)? });
        let has = |flags| f[inst].flags.intersects(flags);
        Some(match f[inst].op {
            Op::Cast { op: CastOp::SExt, value } => smallvec![times(value, 1)?],
            Op::Cast { op: CastOp::ZExt, value } if has(Flags::NNEG) || self.ranges.get(f, value).least >= 0 => {
                smallvec![times(value, 1)?]
            }
            Op::Binary { op, lhs, rhs }
                if f.bits(f[inst].ty) >= pointer_bits
                    || has(Flags::NSW | Flags::DISJOINT)
                    || self.ranges.cannot_wrap(f, inst) =>
            {
                match op {
                    BinaryOp::Add => smallvec![times(lhs, 1)?, times(rhs, 1)?],
                    BinaryOp::Or if has(Flags::DISJOINT) => smallvec![times(lhs, 1)?, times(rhs, 1)?],
                    BinaryOp::Sub => smallvec![times(lhs, 1)?, times(rhs, -1)?],
                    BinaryOp::Mul => smallvec![times(lhs, f.signed(rhs)?)?],
                    BinaryOp::Shl => smallvec![times(lhs, 1 << f.unsigned(rhs).filter(|&count| count < 31)?)?],
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn range(&self, f: &Function<'_>, terms: &[Term]) -> Option<Range> {
        terms
            .iter()
            .try_fold(Range::exactly(0), |sum, term| sum.plus(self.ranges.get(f, term.value).times(term.factor)?))
    }

    /// Whether a sum fits 32 bits if it does with `constant` added. That bounds it on one side.
    fn lies_between(&self, f: &Function<'_>, terms: &[Term], constant: i64) -> bool {
        self.range(f, terms)
            .is_some_and(|range| Range::exactly(if constant > 0 { range.least } else { range.most }).fits(32))
    }

    fn put_together(&self, f: &mut Function<'_>, address: &Address, fits: bool) -> Value {
        let (mut base, unit, terms) = (address.base, address.unit, &address.terms[..]);
        let in_bytes = |terms| self.range(f, terms).and_then(|range| range.times(unit));
        let (uniform, divergent) = terms.split_at(terms.partition_point(|term| self.is_uniform(term.value)));
        let is_small = |terms| in_bytes(terms).is_some_and(|range| range.fits(32));
        let groups: SmallVec<[&[Term]; 4]> = if fits || is_small(terms) || f.bits(f.type_of(base)) == 32 {
            smallvec![terms]
        } else {
            // What is uniform comes first, so that the rest can be an offset from a scalar base.
            let apart = |terms| <[Term]>::chunks(terms, if is_small(terms) { terms.len().max(1) } else { 1 });
            apart(uniform).chain(apart(divergent)).collect()
        };
        let groups: SmallVec<[_; 4]> = groups.into_iter().map(|group| (group, fits || is_small(group))).collect();
        for (group, fits) in groups {
            let ty = if fits || f.bits(f.type_of(base)) == 32 { Type::I32 } else { Type::I64 };
            if let Some(index) = self.sum(f, group, ty) {
                let source = f.module.types.intern(TypeKind::Array { element: Type::I8, len: unit as u64 });
                base = f.step(source, base, index).into();
            }
        }
        f.offset_pointer(base, address.offset)
    }

    /// The wrapping sum of some terms, with the flags that their ranges allow.
    fn sum(&self, f: &mut Function<'_>, terms: &[Term], ty: Type) -> Option<Value> {
        let mut sum = None;
        for (at, term) in terms.iter().enumerate() {
            let cast = if f.bits(f.type_of(term.value)) > f.bits(ty) { CastOp::Trunc } else { CastOp::SExt };
            let (value, factor) = (f.cast(cast, term.value, ty), f.int(ty, term.factor));
            let product = f.emit(Op::Binary { op: BinaryOp::Mul, lhs: value, rhs: factor }, ty).into();
            let Some(lhs) = sum.replace(product) else { continue };
            let add = f.emit(Op::Binary { op: BinaryOp::Add, lhs, rhs: product }, ty);
            let ranges = [&terms[..at], &terms[at..=at], &terms[..=at]].map(|part| self.range(f, part));
            if ranges.iter().all(|range| range.is_some_and(|range| range.least >= 0 && range.fits(32))) {
                f[add].flags = Flags::NSW | Flags::NUW;
            }
            sum = Some(add.into());
        }
        sum
    }
}
