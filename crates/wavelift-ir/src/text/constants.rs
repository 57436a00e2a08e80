//! Constants and constant expressions.

use super::Parser;
use super::cursor::{Result, shorten};
use crate::{
    BinaryOp, CastOp, Const, Constant, Flags, FloatPredicate, InlineAsm, IntPredicate, Operator, Type, TypeKind, limits,
};

/// Whether `word` starts a value rather than being an attribute.
pub(super) fn is_value_word(word: &[u8]) -> bool {
    matches!(
        word,
        b"true"
            | b"false"
            | b"null"
            | b"undef"
            | b"poison"
            | b"zeroinitializer"
            | b"none"
            | b"splat"
            | b"c"
            | b"asm"
            | b"getelementptr"
            | b"dso_local_equivalent"
            | b"no_cfi"
            | b"icmp"
            | b"fcmp"
            | b"fneg"
            | b"select"
            | b"extractelement"
            | b"insertelement"
            | b"shufflevector"
            | b"extractvalue"
            | b"insertvalue"
            | [b'f' | b'u' | b's', b'0', b'x', ..]
    ) || cast_op(word).is_some()
        || BinaryOp::from_name(word).is_some()
        || is_unsupported_expression(word)
}

fn plain_operator(word: &[u8]) -> Option<Operator> {
    Operator::PLAIN.iter().find(|entry| entry.1.as_bytes() == word).map(|entry| entry.0)
}

fn is_unsupported_expression(word: &[u8]) -> bool {
    matches!(word, b"blockaddress" | b"ptrauth")
}

#[inline]
pub(super) fn cast_op(word: &[u8]) -> Option<CastOp> {
    CastOp::from_name(word).or((word == b"ptrtoaddr").then_some(CastOp::PtrToInt))
}

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Const> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// A constant of type `ty`.
    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Const> {
        let is_negative = self.cursor.peek() == b'-';
        if let TypeKind::Int(..=64) = self.module.types[ty]
            && let Some((magnitude, len)) = self.cursor.digits_at(usize::from(is_negative))
        {
            // LLVM truncates a literal that is too wide for its type, and front ends rely on that.
            self.cursor.advance(len + usize::from(is_negative));
            let value = if is_negative { magnitude.wrapping_neg() } else { magnitude };
            return Ok(self.module.constants.int(&self.module.types, ty, value as i64));
        }
        self.other_constant(ty)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor;
        let types = &self.module.types;
        if !types.is_sized(ty) && ty != Type::TOKEN {
            return Err(start.error(format_args!("there are no constants of type {}", self.module.display_type(ty))));
        }
        let is_float = (Type::HALF..=Type::DOUBLE).contains(&ty);
        let word = match start.peek() {
            b'@' => return self.global_address(ty),
            b'<' if types.vector_len(ty).is_some() => return self.vector(ty),
            b'<' | b'[' | b'{' => {
                return self.printed_table(ty).map_or_else(|| self.nested(|parser| parser.aggregate(ty)), Ok);
            }
            b'%' => return Err(start.expected("a constant")),
            _ => start.peek_word(),
        };
        let constant = match word {
            b"poison" => Constant::Poison,
            b"undef" => Constant::Undef,
            b"zeroinitializer" => {
                self.cursor.advance(word.len());
                return Ok(self.module.constants.zero(types, ty));
            }
            b"true" | b"false" if ty == Type::I1 => Constant::Int((word == b"true").into()),
            b"null" if matches!(types[ty], TypeKind::Pointer(_)) => Constant::Zero,
            b"none" if ty == Type::TOKEN => Constant::Zero,
            b"c" => {
                self.cursor.advance(1);
                let bytes = self.cursor.string()?;
                return self.intern_constant(start.offset, ty, Constant::Bytes(bytes.into()));
            }
            [] | [b'0'..=b'9' | b'-', ..] | [b'f', b'0', b'x', ..] if types[ty] == TypeKind::Fp128 => {
                let bits = super::quad::literal(&mut self.cursor)?;
                return Ok(self
                    .module
                    .constants
                    .intern(ty, Constant::WideInt([bits as u64, (bits >> 64) as u64].into())));
            }
            [] | [b'0'..=b'9' | b'-', ..] | [b'f', b'0', b'x', ..] if is_float => {
                let bits = super::floats::literal(&mut self.cursor, ty)?;
                return Ok(self.module.constants.intern(ty, Constant::Float(bits)));
            }
            [b'0'..=b'9' | b'-', ..] | [b'u' | b's', b'0', b'x', ..] if matches!(types[ty], TypeKind::Int(_)) => {
                return self.long_integer(ty, word);
            }
            _ => return self.nested(|parser| parser.expression(ty)),
        };
        self.cursor.advance(word.len());
        Ok(self.module.constants.intern(ty, constant))
    }

    fn intern_constant(&mut self, start: usize, ty: Type, constant: Constant) -> Result<Const> {
        let constant = self.module.checked_constant(ty, constant);
        self.check(start, constant)
    }

    /// A decimal integer of any length, or `u0x..` or `s0x..`.
    fn long_integer(&mut self, ty: Type, word: &[u8]) -> Result<Const> {
        let (radix, digits) = match word {
            [b'u' | b's', b'0', b'x', digits @ ..] => (16, digits),
            [b'-', digits @ ..] | digits => (10, digits),
        };
        let is_valid = |digit: &u8| (*digit as char).is_digit(radix);
        if digits.is_empty() || digits.len() as u64 > limits::INT_BITS || !digits.iter().all(is_valid) {
            return Err(self.expected_value(ty));
        }
        let mut words = vec![0u64];
        for chunk in digits.chunks(15) {
            let scale = u128::from(radix).pow(chunk.len() as u32);
            let mut carry = u128::from_str_radix(&shorten(chunk), radix).unwrap_or(0);
            for word in &mut words {
                carry += u128::from(*word) * scale;
                (*word, carry) = (carry as u64, carry >> 64);
            }
            words.extend((carry != 0).then_some(carry as u64));
        }
        let is_nonzero = words.iter().any(|&word| word != 0);
        let is_negative = matches!(word[0], b'-' | b's') && is_nonzero;
        if is_negative && word[0] == b'-' {
            let mut borrow = true;
            for word in &mut words {
                (*word, borrow) = (!*word).overflowing_add(borrow.into());
            }
        } else if is_negative && let Some(top) = words.last_mut() {
            // LangRef: the highest set bit of an `s0x` literal is its sign.
            *top |= u64::MAX << top.ilog2();
        }
        self.cursor.advance(word.len());
        Ok(self.module.constants.int_from_words(&self.module.types, ty, &words, is_negative))
    }

    /// Code repeats a few vectors many times, shuffle masks above all, so each spelling is parsed once.
    fn vector(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor;
        let spelling = memchr::memchr2(b'>', b'\n', start.rest()).map_or(&[][..], |end| &start.rest()[..=end]);
        if let Some(&known) = self.vectors.get(&(ty, spelling)) {
            self.cursor.advance(spelling.len());
            return Ok(known);
        }
        let constant = self.nested(|parser| parser.aggregate(ty))?;
        // The first `>` may also belong to a member, or lie in a comment.
        if spelling.ends_with(b">") && start.at(start.offset + spelling.len()).offset == self.cursor.offset {
            self.vectors.insert((ty, spelling), constant);
        }
        Ok(constant)
    }

    fn aggregate(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor.offset;
        let (opens, closes): (&[u8], &[u8]) = match self.module.types[ty] {
            TypeKind::Vector { .. } => (b"<", b">"),
            TypeKind::Array { .. } => (b"[", b"]"),
            TypeKind::Struct { packed: false, .. } => (b"{", b"}"),
            TypeKind::Struct { packed: true, .. } => (b"<{", b"}>"),
            _ => return Err(self.expected_value(ty)),
        };
        opens.iter().try_for_each(|&open| self.cursor.expect(open))?;
        // The count may be false, and each member takes a few bytes of text. Nested aggregates claim the same text.
        let most = if self.nesting > 1 { 64 } else { self.cursor.rest().len() / 8 };
        let count = self.module.types.member_count(ty).min(most as u64) as usize;
        self.module.constants.reserve(count);
        let mut members = Vec::with_capacity(count);
        self.list(closes[0], |parser| parser.typed_constant().map(|member| members.push(member)))?;
        closes[1..].iter().try_for_each(|&close| self.cursor.expect(close))?;
        self.intern_constant(start, ty, Constant::Aggregate(members.into()))
    }

    fn expression(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor;
        let word = self.cursor.word();
        let flags = self.flags(Flags::all());
        let constant = if let Some(op) = cast_op(word) {
            self.cursor.expect(b'(')?;
            let value = self.typed_constant()?;
            self.cursor.expect_word("to")?;
            let target = self.ty()?;
            self.check(start.offset, self.module.check_same("this expression", ty, target))?;
            Constant::Cast { op, value }
        } else if let Some(op) = BinaryOp::from_name(word) {
            self.cursor.expect(b'(')?;
            let lhs = self.typed_constant()?;
            self.cursor.expect(b',')?;
            Constant::Binary { op, lhs, rhs: self.typed_constant()? }
        } else if word == b"getelementptr" {
            if self.cursor.eat_word("inrange") {
                self.cursor.skip_brackets()?;
            }
            self.cursor.expect(b'(')?;
            let (source, mut operands) = (self.ty()?, Vec::new());
            while self.cursor.eat(b',') {
                self.cursor.eat_word("inrange");
                operands.push(self.typed_constant()?);
            }
            Constant::Gep { source, flags, operands: operands.into() }
        } else if let Some(operator) = self.operator(word)? {
            Constant::Operation { operator, operands: self.operands_of(operator)? }
        } else if word == b"splat"
            && let Some(len) = self.module.types.vector_len(ty)
        {
            self.cursor.expect(b'(')?;
            Constant::Aggregate(vec![self.typed_constant()?; len as usize].into())
        } else if matches!(word, b"dso_local_equivalent" | b"no_cfi") {
            return self.constant(ty);
        } else if is_unsupported_expression(word) {
            return Err(start.error(format_args!("the constant expression `{}` is not supported", shorten(word))));
        } else {
            self.cursor = start;
            return Err(self.expected_value(ty));
        };
        self.cursor.expect(b')')?;
        self.intern_constant(start.offset, ty, constant)
    }

    /// The operator called `word`, with the predicate that follows a comparison.
    fn operator(&mut self, word: &[u8]) -> Result<Option<Operator>> {
        let comparison = match word {
            b"icmp" => self.cursor.keyword(IntPredicate::from_name).map(Operator::ICmp),
            b"fcmp" => self.cursor.keyword(FloatPredicate::from_name).map(Operator::FCmp),
            _ => return Ok(plain_operator(word)),
        };
        comparison.map(Some).ok_or_else(|| self.cursor.expected("a predicate"))
    }

    fn operands_of(&mut self, operator: Operator) -> Result<Box<[Const]>> {
        self.cursor.expect(b'(')?;
        let mut operands = vec![self.typed_constant()?];
        while self.cursor.eat(b',') {
            let is_index = operands.len() >= operator.typed_operands();
            operands.push(if is_index { self.constant(Type::I32)? } else { self.typed_constant()? });
        }
        Ok(operands.into())
    }

    /// What follows `asm`.
    pub(super) fn inline_asm(&mut self) -> Result<Const> {
        let has_side_effects = self.cursor.eat_word("sideeffect");
        for ignored in ["alignstack", "inteldialect", "unwind"] {
            self.cursor.eat_word(ignored);
        }
        let template = self.cursor.utf8_string()?.into();
        self.cursor.expect(b',')?;
        let asm = InlineAsm { template, constraints: self.cursor.utf8_string()?.into(), has_side_effects };
        Ok(self.module.constants.intern(Type::PTR, Constant::InlineAsm(Box::new(asm))))
    }

    #[cold]
    fn expected_value(&self, ty: Type) -> crate::Error {
        self.cursor.expected(&format!("a value of type {}", self.module.display_type(ty)))
    }
}
