//! Constants. Their records are kept as they are until something uses them, since they may refer to later ones.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::instructions::{binary_op, cast_op, comparison, gep_flags};
use super::stream::{BlockRef, Record};
use super::{Reader, Result, Slot, bytes, item, malformed, signed, string, unknown};
use crate::{Const, Constant, Flags, InlineAsm, Operator, Type, TypeKind, Value, limits};

/// The most operators in one constant expression. Bitcode shares operands, so a small file could hold a huge tree.
const MAX_WEIGHT: u32 = 1024;

#[derive(Default)]
pub(super) struct Pending {
    records: Vec<(Type, u64, Range<usize>)>,
    operands: Vec<u64>,
    /// The size of each expression as a tree. For an aggregate, one more than that of its largest member.
    weights: FxHashMap<Const, u32>,
    nesting: u16,
}

impl Pending {
    /// A mark to go back to when a function ends.
    pub(super) fn mark(&self) -> (usize, usize) {
        (self.records.len(), self.operands.len())
    }

    pub(super) fn release(&mut self, mark: (usize, usize)) {
        self.records.truncate(mark.0);
        self.operands.truncate(mark.1);
    }
}

impl Reader<'_> {
    pub(super) fn constants_block(&mut self, block: BlockRef) -> Result<()> {
        const SET_TYPE: u64 = 1;
        let (mut cursor, mut record, mut ty) = (self.stream.enter(block), Record::default(), Type::I32);
        while cursor.next_record(&mut record)? {
            if record.code == SET_TYPE {
                ty = self.ty(record.get(0)?)?;
                continue;
            }
            let Pending { records, operands, .. } = &mut self.constants;
            self.values.push(Slot::Constant(records.len() as u32));
            records.push((ty, record.code, operands.len()..operands.len() + record.operands.len()));
            operands.extend_from_slice(&record.operands);
        }
        Ok(())
    }

    /// The value with this number, which must not come later, and its type.
    #[inline]
    pub(super) fn value(&mut self, number: u64) -> Result<(Value, Type)> {
        let (value, ty) = self.value_or_assembly(number)?;
        match self.module.inline_asm(value) {
            Some(_) => Err(malformed("inline assembly is used other than as a callee")),
            None => Ok((value, ty)),
        }
    }

    pub(super) fn value_or_assembly(&mut self, number: u64) -> Result<(Value, Type)> {
        let constant = match *item(&self.values, number, "value")? {
            Slot::Value(value, ty) => return Ok((value, ty)),
            Slot::Global(global) => self.module.address_of(global),
            Slot::Constant(index) => self.build_constant(index)?,
        };
        let ty = self.module.constants.ty(constant);
        self.values[number as usize] = Slot::Value(constant.into(), ty);
        Ok((constant.into(), ty))
    }

    pub(super) fn constant(&mut self, number: u64) -> Result<Const> {
        self.value(number)?.0.as_const().ok_or_else(|| malformed("a constant is made of something else"))
    }

    fn build_constant(&mut self, index: u32) -> Result<Const> {
        if self.constants.nesting >= limits::NESTING {
            return Err(format!("constants are nested more than {} deep", limits::NESTING));
        }
        let (ty, code, range) = self.constants.records[index as usize].clone();
        let operands: smallvec::SmallVec<[u64; 8]> = self.constants.operands[range].into();
        if !self.module.types.is_sized(ty) && (ty, code) != (Type::TOKEN, 2) {
            return Err(format!("there are no constants of type {}", self.module.display_type(ty)));
        }
        self.constants.nesting += 1;
        let constant = self.constant_from(ty, code, &operands);
        self.constants.nesting -= 1;
        constant
    }

    fn constant_from(&mut self, ty: Type, code: u64, operands: &[u64]) -> Result<Const> {
        let constant = match (code, operands) {
            (2, _) => return Ok(self.module.constants.zero(&self.module.types, ty)),
            (3, _) => Constant::Undef,
            (26, _) => Constant::Poison,
            // An integer, a wide integer, a float, a byte or a wide byte. With a vector type it is a splat.
            (4..=6 | 35 | 36, _) => {
                let decode = |&word: &u64| if code == 6 { word } else { signed(word) as u64 };
                let words: smallvec::SmallVec<[u64; 2]> = operands.iter().map(decode).collect();
                let scalar = self.number(self.module.types.scalar(ty), &words)?;
                let Some(len) = self.module.types.vector_len(ty) else { return Ok(scalar) };
                Constant::Aggregate(vec![scalar; len as usize].into())
            }
            (7, _) => Constant::Aggregate(operands.iter().map(|&member| self.constant(member)).collect::<Result<_>>()?),
            (8, _) => Constant::Bytes(bytes(operands).into()),
            (9, _) => Constant::Bytes(bytes(operands).into_iter().chain([0]).collect()),
            (22, _) => {
                let element = self.module.types.member(ty, 0).unwrap_or(Type::VOID);
                Constant::Aggregate(operands.iter().map(|&bits| self.number(element, &[bits])).collect::<Result<_>>()?)
            }
            (10, &[op, lhs, rhs, ..]) => {
                let op = binary_op(op, self.module.types.is_float(ty))?;
                Constant::Binary { op, lhs: self.constant(lhs)?, rhs: self.constant(rhs)? }
            }
            (11, &[op, _, value, ..]) => Constant::Cast { op: cast_op(op)?, value: self.constant(value)? },
            (12, &[source, ref pairs @ ..]) => self.gep(source, Flags::empty(), pairs)?,
            (20, &[source, ref pairs @ ..]) => self.gep(source, gep_flags(1), pairs)?,
            (24, &[source, flags, ref pairs @ ..]) => self.gep(source, gep_flags(flags & 1), pairs)?,
            (32, &[source, flags, ref pairs @ ..]) => self.gep(source, gep_flags(flags), pairs)?,
            (31, &[source, flags, bits, ref rest @ ..]) => {
                let mut rest = rest;
                self.range(&mut rest, bits)?;
                self.gep(source, gep_flags(flags), rest)?
            }
            // `dso_local_equivalent` and `no_cfi`.
            (27 | 29, &[_, function]) => return self.constant(function),
            (30, &[_, flags, ref rest @ ..]) if ty == Type::PTR => inline_asm(flags, rest)?,
            // The operands of these expressions are interleaved with types.
            (13, &[condition, if_true, if_false]) => {
                self.operation(Operator::Select, &[condition, if_true, if_false])?
            }
            (14, &[_, vector, _, index]) => self.operation(Operator::ExtractElement, &[vector, index])?,
            (15, &[vector, element, _, index]) => self.operation(Operator::InsertElement, &[vector, element, index])?,
            (16, &[lhs, rhs, mask]) | (19, &[_, lhs, rhs, mask]) => {
                self.operation(Operator::ShuffleVector, &[lhs, rhs, mask])?
            }
            (17, &[_, lhs, rhs, predicate]) => self.operation(comparison(predicate)?, &[lhs, rhs])?,
            (25, &[0, value]) => self.operation(Operator::FNeg, &[value])?,
            (21, _) => return Err("the constant expression `blockaddress` is not supported".into()),
            _ => return Err(unknown("a constant", code)),
        };
        let weights = constant.operands().map(|part| self.constants.weights.get(&part).copied().unwrap_or(0));
        let weight = match &constant {
            Constant::Aggregate(_) => weights.max().filter(|&most| most > 0),
            _ => weights.reduce(u32::saturating_add),
        };
        if weight >= Some(MAX_WEIGHT) {
            return Err(format!("a constant expression has more than {MAX_WEIGHT} operators"));
        }
        let constant = self.module.checked_constant(ty, constant)?;
        self.constants.weights.extend(weight.map(|weight| (constant, weight + 1)));
        Ok(constant)
    }

    /// The scalar integer or float with these bits.
    fn number(&mut self, ty: Type, words: &[u64]) -> Result<Const> {
        let (types, constants) = (&self.module.types, &mut self.module.constants);
        match (&types[ty], words) {
            (TypeKind::Int(_), [_, ..]) | (TypeKind::Fp128, [_, _]) => {
                Ok(constants.int_from_words(types, ty, words, false))
            }
            (TypeKind::Half | TypeKind::BFloat | TypeKind::Float | TypeKind::Double, [bits]) => {
                Ok(constants.intern(ty, Constant::Float(bits & u64::MAX >> (64 - types.bits(ty)))))
            }
            _ => Err(malformed("a number does not fit its type")),
        }
    }

    fn operation(&mut self, operator: Operator, operands: &[u64]) -> Result<Constant> {
        let operands = operands.iter().map(|&operand| self.constant(operand)).collect::<Result<_>>()?;
        Ok(Constant::Operation { operator, operands })
    }

    /// `pairs` holds the type and the number of each operand.
    fn gep(&mut self, source: u64, flags: Flags, pairs: &[u64]) -> Result<Constant> {
        let operands = pairs.as_chunks().0.iter().map(|&[_, value]| self.constant(value)).collect::<Result<_>>()?;
        Ok(Constant::Gep { source: self.ty(source)?, flags, operands })
    }
}

/// `rest` holds the template and the constraints, each after its length.
fn inline_asm(flags: u64, mut rest: &[u64]) -> Result<Constant> {
    let mut text = || {
        let len = rest.split_off_first().and_then(|&len| usize::try_from(len).ok());
        string(len.and_then(|len| rest.split_off(..len)).ok_or_else(|| malformed("inline assembly is cut short"))?)
    };
    let asm = InlineAsm { template: text()?.into(), constraints: text()?.into(), has_side_effects: flags & 1 == 1 };
    Ok(Constant::InlineAsm(Box::new(asm)))
}
