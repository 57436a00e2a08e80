//! Members of vectors, arrays and structs that were put there a moment ago, or that are constants.

use wavelift_ir::{Const, Constant, Flags, List, Op, Type, Value};

use super::Folded;
use crate::function::Function;

/// How many insertions are looked through, and the longest vector that is folded to a constant.
const MAX_MEMBERS: usize = 64;

impl Function<'_> {
    /// Member `index` of a constant, which has the type `ty`.
    pub(super) fn constant_member(&mut self, whole: Const, index: u64, ty: Type) -> Option<Const> {
        let (constants, types) = (&mut self.module.constants, &self.module.types);
        let index = usize::try_from(index).ok()?;
        match &constants[whole] {
            Constant::Aggregate(members) => members.get(index).copied(),
            Constant::Bytes(bytes) => bytes.get(index).copied().map(|byte| constants.int(types, ty, byte.into())),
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
        // The last of a chain that puts every element of another vector back in its place is that vector.
        let Op::ExtractElement { vector: source, .. } = self.op(element)? else { return None };
        let mut link = Op::InsertElement { vector, element, index };
        for expected in (0..len).rev() {
            let Op::InsertElement { vector, element, index } = link else { return None };
            let Op::ExtractElement { vector: from, index: at } = self.op(element)? else { return None };
            if from != source || [index, at].map(|it| self.unsigned(it)) != [Some(expected); 2] {
                return None;
            }
            link = self.op(vector).unwrap_or(Op::Unreachable);
        }
        (self.type_of(source) == ty).then_some(Folded::Value(source))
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
