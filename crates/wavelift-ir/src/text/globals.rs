//! Variables, aliases and the headers of functions.

use smallvec::SmallVec;

use super::Parser;
use super::attributes::Place;
use super::cursor::{Cursor, Name, Result, shorten};
use super::metadata::Attached;
use crate::{
    AttrListData, CallingConv, Const, Function, Global, GlobalKind, Linkage, Md, Type, TypeKind, Variable, Visibility,
};

/// The words that may precede any kind of global.
struct Prefix {
    linkage: Option<Linkage>,
    visibility: Visibility,
    is_dso_local: bool,
}

impl<'a> Parser<'a> {
    /// Makes `global` part of the module.
    fn define(&mut self, global: Global, start: Cursor<'_>, prefix: &Prefix, address_space: u32) -> Result<()> {
        self.add_symbol(global, start, address_space)?;
        let data = &mut self.module[global];
        data.linkage = prefix.linkage.unwrap_or(Linkage::External);
        data.visibility = prefix.visibility;
        data.is_dso_local = prefix.is_dso_local;
        data.address_space = address_space;
        data.line = start.line;
        Ok(())
    }

    fn prefix(&mut self) -> Prefix {
        let linkage = self.cursor.keyword(Linkage::from_name);
        let is_dso_local = self.cursor.eat_word("dso_local");
        self.cursor.eat_word("dso_preemptable");
        let visibility = self.cursor.keyword(Visibility::from_name).unwrap_or(Visibility::Default);
        self.cursor.keyword(|word| matches!(word, b"dllimport" | b"dllexport").then_some(()));
        Prefix { linkage, visibility, is_dso_local }
    }

    fn unnamed_address(&mut self) -> bool {
        !self.cursor.eat_word("local_unnamed_addr") && self.cursor.eat_word("unnamed_addr")
    }

    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let start = self.cursor;
        let global = self.symbol()?;
        self.cursor.expect(b'=')?;
        let prefix = self.prefix();
        if self.cursor.at_word("thread_local") {
            return Err(self.cursor.error("amdgcn has no thread-local variables"));
        }
        self.module[global].has_unnamed_address = self.unnamed_address();
        let mut address_space = self.address_space()?.unwrap_or(0);
        let is_externally_initialized = self.cursor.eat_word("externally_initialized");
        let keyword = self.cursor;
        let (ty, kind) = match self.cursor.word() {
            word @ (b"global" | b"constant") => {
                let ty = self.ty()?;
                let is_declaration = matches!(prefix.linkage, Some(Linkage::External | Linkage::ExternWeak));
                let initializer = if is_declaration { None } else { Some(self.constant(ty)?) };
                let is_constant = word == b"constant";
                (ty, GlobalKind::Variable(Variable { initializer, is_constant, is_externally_initialized }))
            }
            b"alias" => {
                let ty = self.ty()?;
                self.cursor.expect(b',')?;
                let target = self.aliasee()?;
                address_space = self.module.types.address_space(self.module.constants.ty(target)).unwrap_or(0);
                (ty, GlobalKind::Alias(target))
            }
            b"ifunc" => return Err(keyword.error("amdgcn has no indirect functions (ifunc)")),
            _ => return Err(keyword.expected("`global`, `constant` or `alias`")),
        };
        self.define(global, start, &prefix, address_space)?;
        (self.module[global].ty, self.module[global].kind) = (ty, kind);
        let mut attached = Attached::default();
        while self.cursor.eat(b',') {
            if self.cursor.peek() == b'!' {
                self.attachment(&mut attached)?;
            } else if !self.global_property(global)? {
                return Err(self.cursor.expected("a property such as `align` or `section`"));
            }
        }
        self.module[global].attachments = self.intern_attached(&attached);
        if matches!(self.cursor.peek(), b'#' | b'"') {
            self.attribute_set(Place::Function(global, None))?;
        }
        Ok(())
    }

    /// The target of an alias. LLVM writes an expression there without its type, which the expression then gives.
    fn aliasee(&mut self) -> Result<Const> {
        if !super::constants::is_value_word(self.cursor.peek_word()) {
            return self.typed_constant();
        }
        let start = self.cursor;
        let is_gep = self.cursor.word() == b"getelementptr";
        self.flags(crate::Flags::all());
        self.cursor.expect(b'(')?;
        if is_gep {
            self.ty()?;
            self.cursor.expect(b',')?;
        } else {
            self.typed_constant()?;
            self.cursor.expect_word("to")?;
        }
        let ty = self.ty()?;
        self.cursor = start;
        self.constant(ty)
    }

    /// Parses one of the trailing properties of a variable or function, if one comes next.
    fn global_property(&mut self, global: Global) -> Result<bool> {
        let start = self.cursor;
        match self.cursor.word() {
            b"align" => self.module[global].align = Some(self.align()?),
            b"section" => self.module[global].section = Some(self.cursor.utf8_string()?.into()),
            b"partition" | b"code_model" | b"gc" => drop(self.cursor.raw_string()?),
            b"comdat" | b"prefalign" if self.cursor.peek() == b'(' => self.cursor.skip_brackets()?,
            b"comdat" | b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {}
            b"personality" => drop(self.typed_constant()?),
            word @ (b"prefix" | b"prologue") => {
                return Err(start.error(format_args!("{} data is not supported", shorten(word))));
            }
            _ => {
                self.cursor = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallingConv> {
        let start = self.cursor;
        let word = start.peek_word();
        let numbered = |number| CallingConv::from_number(number).ok();
        let convention = match word {
            b"spir_kernel" => Some(CallingConv::Kernel),
            b"spir_func" => Some(CallingConv::C),
            b"cc" => {
                self.cursor.advance(2);
                let number = self.cursor.number()?;
                return self.check(start.offset, CallingConv::from_number(number));
            }
            [b'c', b'c', b'0'..=b'9', ..] => start.digits_at(2).and_then(|(number, _)| numbered(number)),
            [.., b'c', b'c'] | [b'a', b'm', b'd', b'g', b'p', b'u', b'_', ..] | b"ptx_kernel" | b"ptx_device" => {
                CallingConv::from_name(word)
            }
            _ => return Ok(CallingConv::C),
        };
        self.cursor.advance(word.len());
        convention.ok_or_else(|| start.error(format_args!("the calling convention {} is not supported", shorten(word))))
    }

    /// What follows `define` or `declare`.
    pub(super) fn function(&mut self, start: Cursor<'_>, has_body: bool) -> Result<()> {
        let mut attached = Attached::default();
        while self.cursor.peek() == b'!' {
            self.attachment(&mut attached)?;
        }
        // A declaration's subprogram describes no code.
        attached.location = None;
        let prefix = self.prefix();
        let convention = self.calling_convention()?;
        let mut attributes = AttrListData { result: self.attribute_set(Place::Result)?, ..Default::default() };
        let result = self.ty()?;
        if self.cursor.peek() != b'@' {
            return Err(self.cursor.expected("the function's name"));
        }
        let global = self.symbol()?;
        let (signature, names) = self.parameters(result, &mut attributes)?;
        self.module[global].has_unnamed_address = self.unnamed_address();
        let address_space = self.address_space()?.unwrap_or(0);
        self.define(global, start, &prefix, address_space)?;
        attributes.function = self.attribute_set(Place::Function(global, None))?;
        if let Some(align) = self.module.attributes[attributes.function].align {
            // The function's own alignment may stand anywhere among its attributes.
            let mut others = self.module.attributes[attributes.function].clone();
            (self.module[global].align, others.align) = (Some(align), None);
            attributes.function = self.module.attributes.intern_set(others);
        }
        while self.global_property(global)? {}
        while has_body && self.at_attachment() {
            self.attachment(&mut attached)?;
        }

        let mut function = Function { convention, ..Function::declaration() };
        function.attributes = self.module.attributes.intern_list(attributes);
        function.location = attached.location.unwrap_or(Md::NULL);
        if has_body && function.is_kernel() {
            let text = |&(name, offset): &(Option<Name<'a>>, usize)| match name {
                Some(Name::Text(raw)) => self.cursor.decode(raw, offset).map(Box::from),
                _ => Ok(Box::default()),
            };
            function.param_names = names.iter().map(text).collect::<Result<_>>()?;
        }
        self.module[global].ty = signature;
        if has_body {
            function.body = Some(self.body(global, &names)?);
        }
        self.module[global].attachments = self.intern_attached(&attached);
        self.module[global].kind = GlobalKind::Function(Box::new(function));
        Ok(())
    }

    /// The signature, and each parameter's name and offset.
    fn parameters(&mut self, result: Type, attributes: &mut AttrListData) -> Result<(Type, ParamNames<'a>)> {
        let (start, mut params, mut names, mut variadic) = (self.cursor.offset, Vec::new(), SmallVec::new(), false);
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.cursor.error("`...` must come last"));
            }
            variadic = parser.cursor.eat_word("...");
            if !variadic {
                params.push(parser.ty()?);
                attributes.params.push(parser.attribute_set(Place::Param)?);
                let offset = parser.cursor.offset;
                names.push(((parser.cursor.peek() == b'%').then(|| parser.cursor.name(1)).transpose()?, offset));
            }
            Ok(())
        })?;
        Ok((self.intern_type(start, TypeKind::Function { result, params: params.into(), variadic })?, names))
    }
}

pub(super) type ParamNames<'a> = SmallVec<[(Option<Name<'a>>, usize); 16]>;
