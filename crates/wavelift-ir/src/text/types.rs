//! Types, including typed pointers and named types that are used before their definition.

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::{Cursor, Name, Result, is_word_byte, shorten};
use crate::{Type, TypeKind, address_space};

#[derive(Default)]
pub(super) struct NamedTypes<'a> {
    /// Where each definition's body starts, and its type once that is being parsed.
    definitions: FxHashMap<Name<'a>, (usize, Option<Type>)>,
    /// How far the search for later definitions has come.
    searched: usize,
}

impl NamedTypes<'_> {
    /// Those that are defined before `cursor`, and so are final. No other is ever found.
    pub(super) fn only_before(&self, cursor: Cursor<'_>) -> Self {
        let mut definitions = self.definitions.clone();
        definitions.retain(|_, &mut (body, ty)| body < cursor.offset && ty.is_some());
        Self { definitions, searched: cursor.text.len() }
    }
}

/// Whether `word` starts a type.
pub(super) fn is_type_word(word: &[u8]) -> bool {
    match word {
        [b'i' | b'b', digits @ ..] if digits.first().is_some_and(u8::is_ascii_digit) => true,
        b"void" | b"ptr" | b"float" | b"half" | b"double" | b"bfloat" | b"token" | b"metadata" | b"label" => true,
        b"fp128" | b"x86_fp80" | b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target" => true,
        _ => false,
    }
}

/// The scalar type that `text` starts with and its length, if it is a usual one in its usual spelling.
#[inline(always)]
pub(super) fn usual_scalar(text: &[u8]) -> Option<(Type, usize)> {
    let (ty, len) = match text.first_chunk::<17>()? {
        [b'i', b'3', b'2', ..] => (Type::I32, 3),
        [b'i', b'6', b'4', ..] => (Type::I64, 3),
        [b'i', b'1', b'6', ..] => (Type::I16, 3),
        [b'i', b'1', ..] => (Type::I1, 2),
        [b'i', b'8', ..] => (Type::I8, 2),
        start if start.starts_with(b"float") => (Type::FLOAT, 5),
        start @ [.., space @ b'0'..=b'9', b')', _] if start.starts_with(b"ptr addrspace(") => {
            (Type::from_u32(Type::PTR.as_u32() + u32::from(space - b'0')), 16)
        }
        start if start.starts_with(b"half") => (Type::HALF, 4),
        start if start.starts_with(b"bfloat") => (Type::BFLOAT, 6),
        start if start.starts_with(b"double") => (Type::DOUBLE, 6),
        _ => return None,
    };
    (!is_word_byte(text[len])).then_some((ty, len))
}

impl<'a> Parser<'a> {
    /// Any type. The most common by far is a usual scalar before its value.
    pub(super) fn ty(&mut self) -> Result<Type> {
        let text = self.cursor.rest();
        match usual_scalar(text).map(|(ty, len)| (ty, len, &text[len..])) {
            Some((ty, len, [b' ', b'%' | b'0'..=b'9', ..])) => {
                self.cursor.offset += len + 1;
                Ok(ty)
            }
            _ => self.any_type(),
        }
    }

    #[inline(never)]
    fn any_type(&mut self) -> Result<Type> {
        let base = match usual_scalar(self.cursor.rest()).or_else(|| self.usual_vector(self.cursor.rest())) {
            Some((ty, len)) => {
                self.cursor.advance(len);
                ty
            }
            None => self.base_type()?,
        };
        match [self.cursor.peek(), self.cursor.peek_at(1)] {
            [b'*' | b'(', _] | [b'a', b'd'] => self.type_suffixes(base),
            _ => Ok(base),
        }
    }

    /// Like [`usual_scalar`], for a short vector.
    #[inline]
    pub(super) fn usual_vector(&mut self, text: &[u8]) -> Option<(Type, usize)> {
        let (lanes, start) = match *text.first_chunk::<6>()? {
            [b'<', ones @ b'1'..=b'9', b' ', b'x', b' ', _] => (ones - b'0', 5),
            [b'<', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b' ', b'x', b' '] => (10 * (tens - b'0') + (ones - b'0'), 6),
            _ => return None,
        };
        let (element, len) = usual_scalar(&text[start..])?;
        if text[start + len] != b'>' {
            return None;
        }
        Some((self.module.types.vector(element, lanes.into()), start + len + 1))
    }

    #[inline(never)]
    fn base_type(&mut self) -> Result<Type> {
        let start = self.cursor.offset;
        let kind = match self.cursor.peek() {
            b'{' if self.nesting == 0 => return self.struct_type(),
            b'<' | b'[' | b'{' => self.nested(Self::composite_type)?,
            b'%' => return self.named_type(),
            _ => match self.cursor.word() {
                b"ptr" => {
                    let space = self.address_space()?.unwrap_or(address_space::FLAT);
                    return Ok(self.module.types.pointer(space));
                }
                b"float" => return Ok(Type::FLOAT),
                b"half" => return Ok(Type::HALF),
                b"bfloat" => return Ok(Type::BFLOAT),
                b"double" => return Ok(Type::DOUBLE),
                b"void" => return Ok(Type::VOID),
                b"metadata" => return Ok(Type::METADATA),
                b"token" => return Ok(Type::TOKEN),
                b"fp128" => TypeKind::Fp128,
                b"target" => {
                    let is_barrier = self.cursor.rest().trim_ascii_start().starts_with(b"(\"amdgcn.named.barrier\"");
                    self.cursor.skip_brackets()?;
                    return Ok(if is_barrier { self.module.types.named_barrier() } else { Type::OPAQUE });
                }
                word @ (b"x86_fp80" | b"ppc_fp128" | b"x86_mmx" | b"x86_amx") => {
                    return Err(self.cursor.error_at(start, format_args!("amdgcn has no type {}", shorten(word))));
                }
                // The byte types of LLVM 23 hold what integers of their width hold.
                [b'i' | b'b', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                    TypeKind::Int(shorten(digits).parse().unwrap_or(u32::MAX))
                }
                _ => return Err(self.cursor.at(start).expected("a type")),
            },
        };
        self.intern_type(start, kind)
    }

    /// A struct that is in no other type. One of plain fields on one line is parsed only once.
    fn struct_type(&mut self) -> Result<Type> {
        let (start, rest) = (self.cursor.offset, self.cursor.rest());
        let text = &rest[..memchr::memchr(b'}', rest).map_or(0, |last| last + 1)];
        if let Some(&ty) = self.structs.get(text) {
            self.cursor.advance(text.len());
            return Ok(ty);
        }
        let kind = self.nested(Self::composite_type)?;
        let ty = self.intern_type(start, kind)?;
        if text.get(1..).is_some_and(|inside| inside.iter().all(|byte| !b"{%;\"/\n\r".contains(byte))) {
            self.structs.insert(text, ty);
        }
        Ok(ty)
    }

    pub(super) fn intern_type(&mut self, start: usize, kind: TypeKind) -> Result<Type> {
        let ty = self.module.checked_type(kind);
        self.check(start, ty)
    }

    fn composite_type(&mut self) -> Result<TypeKind> {
        let is_angled = self.cursor.eat(b'<');
        if self.cursor.eat(b'{') {
            let mut fields = Vec::new();
            self.list(b'}', |parser| parser.ty().map(|field| fields.push(field)))?;
            if is_angled {
                self.cursor.expect(b'>')?;
            }
            return Ok(TypeKind::Struct { fields: fields.into(), packed: is_angled });
        }
        if !is_angled {
            self.cursor.expect(b'[')?;
        } else if self.cursor.at_word("vscale") {
            return Err(self.cursor.error("amdgcn has no scalable vectors"));
        }
        let len: u64 = self.cursor.number()?;
        self.cursor.expect_word("x")?;
        let element = self.ty()?;
        self.cursor.expect(if is_angled { b'>' } else { b']' })?;
        Ok(match is_angled {
            true => TypeKind::Vector { element, len: len.try_into().unwrap_or(u32::MAX) },
            false => TypeKind::Array { element, len },
        })
    }

    /// Parses any `*`, `addrspace(N)*` and parameter lists after `ty`.
    #[inline(never)]
    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            let start = self.cursor;
            if start.peek() == b'(' {
                ty = self.nested(|parser| parser.function_type(ty))?;
                continue;
            }
            let space = self.address_space()?;
            if !self.cursor.eat(b'*') {
                self.cursor = start;
                return Ok(ty);
            }
            ty = self.module.types.pointer(space.unwrap_or(address_space::FLAT));
        }
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        let (start, mut params, mut variadic) = (self.cursor.offset, Vec::new(), false);
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.cursor.error("`...` must come last"));
            }
            variadic = parser.cursor.eat_word("...");
            if variadic { Ok(()) } else { parser.ty().map(|param| params.push(param)) }
        })?;
        self.intern_type(start, TypeKind::Function { result, params: params.into(), variadic })
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.cursor.eat_word("addrspace") {
            return Ok(None);
        }
        self.cursor.expect(b'(')?;
        let start = self.cursor;
        let space = match start.peek() {
            // The data layout's spaces for allocas, globals and programs.
            b'"' => match self.cursor.raw_string()? {
                b"A" => address_space::PRIVATE,
                b"G" => address_space::GLOBAL,
                b"P" => address_space::FLAT,
                _ => return Err(start.expected("the number of an address space")),
            },
            _ => self.cursor.number()?,
        };
        if space >= 1 << 24 {
            return Err(start.error("an address space must be below 2^24"));
        }
        self.cursor.expect(b')')?;
        Ok(Some(space))
    }

    pub(super) fn type_definition(&mut self) -> Result<()> {
        let start = self.cursor;
        let name = self.cursor.name(1)?;
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("type")?;
        let body = self.cursor.offset;
        if self.named_types.definitions.entry(name).or_insert((body, None)).0 != body {
            return Err(start.error(format_args!("the type %{name} is defined twice")));
        }
        self.define_type(name).map(drop)
    }

    /// Parses the body of the type `name`, which is under the cursor.
    fn define_type(&mut self, name: Name<'a>) -> Result<Type> {
        // A type that contains itself sees an opaque one, and so has no size.
        let body = self.cursor.offset;
        self.named_types.definitions.insert(name, (body, Some(Type::OPAQUE)));
        let ty = if self.cursor.eat_word("opaque") { Type::OPAQUE } else { self.ty()? };
        self.named_types.definitions.insert(name, (body, Some(ty)));
        Ok(ty)
    }

    fn named_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        let name = self.cursor.name(1)?;
        // What a typed pointer points to is never needed, and leaving it alone breaks every legal cycle.
        if self.cursor.peek() == b'*' || self.cursor.at_word("addrspace") {
            return Ok(Type::OPAQUE);
        }
        match self.find_type_definition(name) {
            Some((_, Some(ty))) => Ok(ty),
            Some((body, None)) => {
                let resume = std::mem::replace(&mut self.cursor, start.at(body));
                let ty = self.nested(|parser| parser.define_type(name))?;
                self.cursor = resume;
                Ok(ty)
            }
            None => Err(start.error(format_args!("expected a type, but no type %{name} is defined"))),
        }
    }

    /// Looks ahead, a line at a time and never twice, until the definition of `name` is known.
    fn find_type_definition(&mut self, name: Name<'a>) -> Option<(usize, Option<Type>)> {
        let NamedTypes { definitions, searched } = &mut self.named_types;
        *searched = (*searched).max(self.cursor.offset);
        while !definitions.contains_key(&name) {
            let newline = memchr::memchr2(b'\n', b'\r', &self.cursor.text[*searched..])?;
            let mut line = self.cursor.at(*searched + newline);
            *searched = line.offset;
            if line.peek() == b'%'
                && (line.peek_at(1) == b'"' || !line.word_at(1).is_empty())
                && let Ok(found) = line.name(1)
                && line.eat(b'=')
                && line.eat_word("type")
            {
                definitions.entry(found).or_insert((line.offset, None));
            }
        }
        definitions.get(&name).copied()
    }
}
