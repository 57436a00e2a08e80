//! Members of vectors, arrays and structs that were put there a moment ago, or that are constants.

use smallvec::SmallVec;
use wavelift_ir::{CastOp, Const, Constant, Flags, List, Op, Type, Value};

use super::Folded;
use crate::function::Function;

/// How many insertions are looked through, and the longest vector that is folded to a constant.
const MAX_MEMBERS: usize = 64;

impl Function<'_> {
    /// Member `index` of a constant, which has the type `ty`.
    pub fn constant_member(&mut self, whole: Const, index: u64, ty: Type) -> Option<Const> {
        let (constants, types) = (&mut self.module.constants, &self.module.types);
        let index = usize::try_from(index).ok()?;
        match &constants[whole] {
            Constant::Aggregate(members) => members.get(index).copied(),
            Constant::Bytes(bytes) => bytes.get(index).copied().map(|byte| constants.int(types, ty, byte.into())),
            Constant::Table(numbers) => numbers.get(index).copied().map(|it| constants.intern(ty, Constant::Int(it))),
            Constant::Zero => Some(constants.zero(types, ty)),
            Constant::Undef => Some(constants.intern(ty, Constant::Undef)),
            Constant::Poison => Some(constants.intern(ty, Constant::Poison)),
            _ => None,
        }
    }

    pub(super) fn fold_extract_element(&mut self, start: Value, index: Value, ty: Type) -> Option<Folded> {
        let (lane, mut vector) = (self.unsigned(index)?, start);
        for _ in 0..MAX_MEMBERS {
            let Some(Op::InsertElement { vector: below, element, index }) = self.op(vector) else { break };
            match self.unsigned(index) {
                Some(same) if same == lane => return Some(Folded::Value(element)),
                Some(_) => vector = below,
                None => break,
            }
        }
        if let Some(Op::ShuffleVector { lhs, rhs, mask }) = self.op(vector) {
            let picked = *self.code[mask].get(usize::try_from(lane).ok()?).filter(|&&it| it != Op::POISON_LANE)?;
            let len = self.module.types.vector_len(self.type_of(lhs))?;
            let (vector, lane) = if picked < len { (lhs, picked) } else { (rhs, picked - len) };
            return Some(Op::ExtractElement { vector, index: self.int(Type::I32, lane.into()) }.into());
        }
        if let Some(Op::Cast { op: op @ CastOp::Bitcast, value }) = self.op(vector)
            && lane == 0
            && self.module.types.member_count(self.type_of(vector)) == 1
        {
            return Some(Op::Cast { op, value }.into());
        }
        match vector.as_const().and_then(|constant| self.constant_member(constant, lane, ty)) {
            Some(member) => Some(Folded::Value(member.into())),
            None => (vector != start).then_some(Op::ExtractElement { vector, index }.into()),
        }
    }

    pub(super) fn fold_insert_element(
        &mut self,
        vector: Value,
        element: Value,
        index: Value,
        ty: Type,
    ) -> Option<Folded> {
        let (lane, len) = (self.unsigned(index)?, self.module.types.member_count(ty));
        if lane >= len || len > MAX_MEMBERS as u64 {
            return None;
        }
        if let (Some(whole), Some(new)) = (vector.as_const(), element.as_const()) {
            let element_type = self.type_of(element);
            let member = |at| if at == lane { Some(new) } else { self.constant_member(whole, at, element_type) };
            let members = (0..len).map(member).collect::<Option<_>>()?;
            return Some(Folded::Value(self.intern(ty, Constant::Aggregate(members))));
        }
        if lane + 1 < len { None } else { self.fold_chain(Op::InsertElement { vector, element, index }, ty) }
    }

    /// The last of a chain that fills a vector, in order, with elements of one or two others is a shuffle. A `bitcast` of
    /// each element becomes one of the whole.
    fn fold_chain(&mut self, mut link: Op, ty: Type) -> Option<Folded> {
        let len = self.module.types.vector_len(ty)?;
        let (mut sources, mut picks) = (SmallVec::<[Value; 2]>::new(), SmallVec::<[(usize, u32); 16]>::new());
        for lane in (0..len).rev() {
            let Op::InsertElement { vector, element, index } = link else { return None };
            let extraction = match self.op(element)? {
                Op::Cast { op: CastOp::Bitcast, value } => self.op(value)?,
                op => op,
            };
            let Op::ExtractElement { vector: source, index: at } = extraction else { return None };
            if !sources.contains(&source) {
                sources.insert(0, source);
            }
            let at = self.unsigned(at).filter(|&at| at < self.module.types.member_count(self.type_of(source)))?;
            if self.unsigned(index)? != lane.into() || sources.len() > 2 {
                return None;
            }
            picks.push((usize::from(source != sources[sources.len() - 1]), at as u32));
            link = self.op(vector).unwrap_or(Op::Unreachable);
        }
        let source_type =
            Some(self.type_of(sources[0])).filter(|&it| it == self.type_of(sources[sources.len() - 1]))?;
        let source_len = self.module.types.vector_len(source_type)?;
        // `picks` counts the sources from the last.
        let position = |&(source, at): &(usize, u32)| (sources.len() - 1 - source) as u32 * source_len + at;
        let mask: SmallVec<[u32; 16]> = picks.iter().rev().map(position).collect();
        if source_len == len && mask.iter().copied().eq(0..len) {
            return Some(Op::Cast { op: CastOp::Bitcast, value: sources[0] }.into());
        }
        let rhs = sources.get(1).copied().unwrap_or_else(|| self.intern(source_type, Constant::Poison));
        let shuffle = Op::ShuffleVector { lhs: sources[0], rhs, mask: self.code.add_numbers(&mask) };
        let shuffled_type = self.module.types.vector(self.module.types.scalar(source_type), len);
        if shuffled_type == ty {
            return Some(shuffle.into());
        }
        Some(Op::Cast { op: CastOp::Bitcast, value: self.emit(shuffle, shuffled_type).into() }.into())
    }

    pub(super) fn fold_extract_value(&mut self, mut aggregate: Value, indices: List<u32>, ty: Type) -> Option<Folded> {
        let (start, mut done) = (aggregate, 0);
        for _ in 0..MAX_MEMBERS {
            let path = &self.code[indices][done..];
            match (path.first(), self.op(aggregate), aggregate.as_const()) {
                (None, ..) => return Some(Folded::Value(aggregate)),
                (_, Some(Op::InsertValue { aggregate: below, element, indices: inserted }), _) => {
                    if path.starts_with(&self.code[inserted]) {
                        (aggregate, done) = (element, done + inserted.len());
                    } else if self.code[inserted].starts_with(path) {
                        break;
                    } else {
                        aggregate = below;
                    }
                }
                (Some(&index), _, Some(constant)) => {
                    let member = self.module.types.member(self.type_of(aggregate), index.into()).unwrap_or(ty);
                    (aggregate, done) = (self.constant_member(constant, index.into(), member)?.into(), done + 1);
                }
                _ => break,
            }
        }
        let rest = self.code[indices][done..].to_vec();
        if rest.is_empty() {
            return Some(Folded::Value(aggregate));
        }
        (aggregate != start)
            .then(|| Folded::Op(Op::ExtractValue { aggregate, indices: self.code.add_numbers(&rest) }, Flags::empty()))
    }
}
