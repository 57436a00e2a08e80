//! Types and values as LLVM prints them. The rarer ones go to the general parser, and constants are then remembered.

use super::super::Parser;
use super::super::constants::is_value_word;
use super::super::cursor::{Result, word_len};
use super::super::types::usual_scalar;
use super::Rest;
use super::words::{integer, name};
use crate::{Const, Constant, Type, Value, limits};

/// Constants other than plain integers that were read lately, by a hash of their types and first bytes.
pub(super) struct RecentConstants([Option<Spelled>; 128]);

#[derive(Clone, Copy)]
struct Spelled {
    offset: u32,
    /// With the byte that ended it.
    len: std::num::NonZeroU32,
    ty: Type,
    constant: Const,
}

impl Default for RecentConstants {
    fn default() -> Self {
        Self([None; _])
    }
}

impl RecentConstants {
    fn slot(&mut self, start: &[u8; 24], ty: Type) -> &mut Option<Spelled> {
        let [first, second, third] = [0, 1, 2].map(|word| u64::from_le_bytes(start.as_chunks().0[word]));
        // What follows a short constant must not count.
        let digest = match start[0] {
            b'<' | b's' | b'@' => first ^ second.rotate_left(21) ^ (third << 56).rotate_right(9),
            b'0'..=b'9' | b'-' => first ^ (second << 32),
            _ => first << 32,
        };
        let hash = (digest ^ u64::from(ty.as_u32())).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &mut self.0[(hash >> 57) as usize]
    }
}

impl<'a> Parser<'a> {
    /// A type and a value.
    #[inline(always)]
    pub(super) fn typed(&mut self, rest: &mut Rest<'a>) -> Option<(Value, Type)> {
        let (value, ty, len) = self.typed_value(*rest)?;
        rest.skip(len as usize).map(|()| (value, ty))
    }

    #[inline(always)]
    pub(super) fn next_typed(&mut self, rest: &mut Rest<'a>) -> Option<(Value, Type)> {
        rest.eat(b", ")?;
        self.typed(rest)
    }

    #[inline(always)]
    pub(super) fn next_untyped(&mut self, rest: &mut Rest<'a>, ty: Type) -> Option<Value> {
        rest.eat(b", ")?;
        rest.take(self.printed_value(*rest, ty))
    }

    #[inline(never)]
    fn typed_value(&mut self, mut rest: Rest<'a>) -> Option<(Value, Type, u32)> {
        let (ty, type_len) = self.inlined_type(rest)?;
        rest.skip(type_len as usize)?;
        rest.eat(b" ")?;
        let (value, value_len) = self.inlined_value(rest, ty)?;
        Some((value, ty, type_len + 1 + value_len))
    }

    /// A type and its length. The caller must see that nothing follows which would be part of it.
    #[inline(never)]
    pub(super) fn printed_type(&mut self, rest: Rest<'a>) -> Option<(Type, u32)> {
        self.inlined_type(rest)
    }

    #[inline(always)]
    fn inlined_type(&mut self, rest: Rest<'a>) -> Option<(Type, u32)> {
        match usual_scalar(rest.0) {
            Some((ty, len)) => Some((ty, len as u32)),
            None => self.other_type(rest),
        }
    }

    #[inline(never)]
    fn other_type(&mut self, rest: Rest<'a>) -> Option<(Type, u32)> {
        match (self.usual_vector(rest.0), rest.0) {
            (Some((ty, len)), _) => Some((ty, len as u32)),
            (
                None,
                [b'p', b't', b'r', b',' | b'\n' | b'\r', ..]
                | [b'p', b't', b'r', b' ', b'%' | b'@' | b'[' | b'n' | b'p', ..],
            ) => Some((Type::PTR, 3)),
            (None, [b'%' | b'[' | b'{' | b'<', ..]) => {
                self.generally(rest, Self::ty).filter(|it| it.0 != Type::METADATA)
            }
            _ => None,
        }
    }

    /// An operand of type `ty`, and its length.
    #[inline(never)]
    pub(super) fn printed_value(&mut self, rest: Rest<'a>, ty: Type) -> Option<(Value, u32)> {
        self.inlined_value(rest, ty)
    }

    #[inline(always)]
    fn inlined_value(&mut self, rest: Rest<'a>, ty: Type) -> Option<(Value, u32)> {
        match rest.0 {
            [b'%', after @ ..] => {
                let (name, len) = name(after)?;
                Some((self.named_value(name, self.offset_of(rest), ty).ok()?, len + 1))
            }
            _ => self.printed_constant(rest, ty).map(|(constant, len)| (constant.into(), len)),
        }
    }

    #[inline(never)]
    fn printed_constant(&mut self, rest: Rest<'a>, ty: Type) -> Option<(Const, u32)> {
        if (Type::I1..=Type::I64).contains(&ty)
            && let Some((number, len)) = integer(rest.0)
        {
            return Some((self.module.constants.int(&self.module.types, ty, number as i64), len));
        }
        let start = rest.0.first_chunk()?;
        if let Some(known) = *self.spellings.constants.slot(start, ty)
            && known.ty == ty
            && rest.0.starts_with(&self.cursor.text[known.offset as usize..][..known.len.get() as usize])
        {
            return Some((known.constant, known.len.get() - 1));
        }
        // Anything else may be an attribute, or the rest of the type.
        let is_value = match start {
            [b'0'..=b'9' | b'-' | b'<' | b'@', ..] => true,
            [b'a', b'd', ..] => false,
            _ => is_value_word(&start[..word_len(start)]),
        };
        let (constant, len) = self.generally(is_value.then_some(rest)?, |parser| parser.constant(ty))?;
        if matches!(rest.0.get(len as usize), Some(b',' | b')' | b' ' | b'\n' | b'\r')) {
            let (offset, len) = (self.offset_of(rest) as u32, std::num::NonZeroU32::MIN.saturating_add(len));
            *self.spellings.constants.slot(start, ty) = Some(Spelled { offset, len, ty, constant });
        }
        Some((constant, len))
    }

    /// The array of type `ty` under the cursor, if it is a [`Constant::Table`]. The cursor moves only then.
    pub(in super::super) fn printed_table(&mut self, ty: Type) -> Option<Const> {
        let element = self.module.table_element(ty).filter(|_| self.nesting < limits::NESTING)?;
        let (spelling, mask) = match element {
            Type::I16 => (b"i16 ", u16::MAX.into()),
            Type::I32 => (b"i32 ", u32::MAX.into()),
            _ => (b"i64 ", u64::MAX),
        };
        let (mut rest, mut numbers) = (Rest(self.cursor.rest()), Vec::new());
        rest.eat(b"[")?;
        loop {
            rest.eat(spelling)?;
            numbers.push(rest.take(integer(rest.0))? & mask);
            if rest.eat(b", ").is_none() {
                break;
            }
        }
        rest.eat(b"]").filter(|()| numbers.len() as u64 == self.module.types.member_count(ty))?;
        self.cursor = self.cursor.at(self.offset_of(rest));
        let is_zero = numbers.iter().all(|&number| number == 0);
        Some(self.module.constants.intern(ty, if is_zero { Constant::Zero } else { Constant::Table(numbers.into()) }))
    }

    /// What the general parser makes of `rest` and how much of it, if that is within the line.
    fn generally<T>(&mut self, rest: Rest<'a>, parse: impl FnOnce(&mut Self) -> Result<T>) -> Option<(T, u32)> {
        let (offset, line) = (self.offset_of(rest), self.cursor.line);
        self.cursor.offset = offset;
        let parsed = parse(self).ok()?;
        let spelling = rest.0[..self.cursor.offset - offset].trim_ascii_end();
        // A comment after it would be taken for a part.
        let is_plain = memchr::memchr3(b'\n', b';', b'/', spelling).is_none();
        self.cursor.line = line;
        is_plain.then_some((parsed, spelling.len() as u32))
    }
}
