//! The names of globals, which may be used before they are defined.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::{Cursor, Name, Result};
use super::stretches::Indices;
use crate::renumber::Renumber;
use crate::{Const, Constant, Function, Global, GlobalData, GlobalKind, Op, Type, TypeKind, Variable};

#[derive(Default)]
pub(super) struct Symbols<'a> {
    named: FxHashMap<Cow<'a, str>, Global>,
    numbered: FxHashMap<u32, Global>,
    /// For each global, where it is first used while it has no definition.
    undefined_at: Vec<Option<u32>>,
    /// For each global, its address once that is used.
    addresses: Vec<Option<Const>>,
}

impl Parser<'_> {
    /// Parses `@name`. A global that is not known yet gets a placeholder.
    pub(super) fn symbol(&mut self) -> Result<Global> {
        let start = self.cursor.offset;
        let fresh = self.module.globals.next_key();
        let name: Box<str> = match self.cursor.name(1)? {
            Name::Number(number) => match *self.symbols.numbered.entry(number).or_insert(fresh) {
                known if known != fresh => return Ok(known),
                _ => format!("__unnamed_{number}").into(),
            },
            Name::Text(raw) => {
                let name = self.cursor.decode(raw, start)?;
                if let Some(&known) = self.symbols.named.get(&*name) {
                    return Ok(known);
                }
                if name.is_empty() || name.contains('\0') {
                    return Err(self.cursor.error_at(start, "a symbol's name cannot be empty or hold a zero byte"));
                }
                self.symbols.named.insert(name.clone(), fresh);
                name.into()
            }
        };
        Ok(self.add_placeholder(name, start as u32))
    }

    fn add_placeholder(&mut self, name: Box<str>, first_use: u32) -> Global {
        self.symbols.undefined_at.push(Some(first_use));
        self.symbols.addresses.push(None);
        let placeholder = GlobalKind::Variable(Variable::default());
        self.module.globals.push(GlobalData::new(name, Type::VOID, placeholder, self.file.clone()))
    }

    /// Parses `@name` as a constant of type `ty`.
    pub(super) fn global_address(&mut self, ty: Type) -> Result<Const> {
        let start = self.cursor.offset;
        let global = self.symbol()?;
        let address = match (self.symbols.addresses[global.index()], &self.module.types[ty]) {
            (Some(address), _) => address,
            (None, TypeKind::Pointer(_)) if self.symbols.undefined_at[global.index()].is_some() => {
                self.module.constants.intern(ty, Constant::Global(global))
            }
            (None, _) => self.module.address_of(global),
        };
        self.symbols.addresses[global.index()] = Some(address);
        match self.module.constants.ty(address) {
            actual if actual == ty => Ok(address),
            actual => Err(self.address_mismatch(start, global, ty, actual)),
        }
    }

    #[cold]
    fn address_mismatch(&self, offset: usize, global: Global, used: Type, actual: Type) -> crate::Error {
        self.cursor.error_at(offset, self.module.mismatch(&format!("@{}", self.module[global].name), used, actual))
    }

    /// Notes that `global` is defined at `start`.
    pub(super) fn add_symbol(&mut self, global: Global, start: Cursor<'_>, address_space: u32) -> Result<()> {
        let Some(first_use) = self.symbols.undefined_at[global.index()].take() else {
            let earlier = &self.module[global];
            return Err(start.error(format_args!("@{} is already defined on line {}", earlier.name, earlier.line)));
        };
        let actual = self.module.types.pointer(address_space);
        if let Some(used) = self.symbols.addresses[global.index()].map(|address| self.module.constants.ty(address))
            && used != actual
        {
            return Err(self.address_mismatch(first_use as usize, global, used, actual));
        }
        self.module.symbols.push(global);
        Ok(())
    }

    /// The global here for each global of a stretch of functions.
    pub(super) fn adopt_symbols(&mut self, stretch: &Self) -> Vec<Global> {
        let numbers: FxHashMap<_, _> =
            stretch.symbols.numbered.iter().map(|(&number, &global)| (global, number)).collect();
        let adopt = |(theirs, data): (Global, &GlobalData)| {
            let fresh = self.module.globals.next_key();
            let ours = match numbers.get(&theirs) {
                Some(&number) => *self.symbols.numbered.entry(number).or_insert(fresh),
                None => *self.symbols.named.entry(data.name.to_string().into()).or_insert(fresh),
            };
            if ours == fresh {
                // Only one that stays undefined needs the place of its first use.
                self.add_placeholder(data.name.clone(), stretch.symbols.undefined_at[theirs.index()].unwrap_or(0));
            }
            ours
        };
        stretch.module.globals.iter().map(adopt).collect()
    }

    /// Takes over the functions of a stretch. `None` means that it and the text before it disagree about a symbol.
    pub(super) fn adopt_functions(&mut self, stretch: Self, indices: &mut Indices, lines_before: u32) -> Option<()> {
        for &theirs in &stretch.module.symbols {
            self.add_symbol(indices.global(theirs), self.cursor, stretch.module[theirs].address_space).ok()?;
        }
        for (theirs, mut data) in stretch.module.globals {
            let ours = indices.global(theirs);
            data.ty = indices.ty(data.ty);
            if let GlobalKind::Function(function) = &mut data.kind {
                function.attributes = indices.attribute_list(function.attributes);
                function.location = indices.node(function.location);
                function.body = function.body.take().map(|mut body| {
                    body.insts().for_each(|inst| body[inst].line += lines_before);
                    indices.in_body(body)
                });
                (data.attachments, data.line) = (indices.attachments(data.attachments), data.line + lines_before);
                self.module[ours] = data;
            } else if self.module[ours].ty == Type::VOID {
                self.module[ours].ty = data.ty;
            }
            if let Some(address) = stretch.symbols.addresses[theirs.index()].map(|address| indices.constant(address)) {
                let is_defined = self.symbols.undefined_at[ours.index()].is_none();
                let first = *self.symbols.addresses[ours.index()].get_or_insert(address);
                if first != address || is_defined && self.module.address_of(ours) != address {
                    return None;
                }
            }
        }
        Some(())
    }

    /// Declares the intrinsics that are called without a declaration, once for each signature. Any other symbol
    /// without a definition is an error.
    pub(super) fn resolve_undeclared_symbols(&mut self) -> Result<()> {
        if self.module.symbols.len() == self.module.globals.len() {
            return Ok(());
        }
        let mut declared: FxHashMap<(Global, Type), Const> = FxHashMap::default();
        for position in 0..self.module.symbols.len() {
            let caller = self.module.symbols[position];
            let Some(mut body) = self.module[caller].function_mut().and_then(|function| function.body.take()) else {
                continue;
            };
            for inst in body.insts() {
                let line = body[inst].line;
                if let Op::Call { callee, signature, .. } = &mut body[inst].op
                    && let Some(&Constant::Global(global)) =
                        callee.as_const().map(|callee| &self.module.constants[callee])
                    && self.module[global].name.starts_with("llvm.")
                    && (self.symbols.undefined_at[global.index()].is_some() || self.module[global].line == 0)
                {
                    let entry = declared.entry((global, *signature));
                    *callee = (*entry.or_insert_with(|| self.declare_intrinsic(global, *signature, line))).into();
                }
            }
            if let Some(function) = self.module[caller].function_mut() {
                function.body = Some(body);
            }
        }
        let mut undefined = self.symbols.undefined_at.iter().zip(self.module.globals.values());
        match undefined.find_map(|(offset, data)| Some(((*offset)?, &data.name))) {
            Some((offset, name)) => {
                Err(self.cursor.error_at(offset as usize, format_args!("@{name} is neither defined nor declared")))
            }
            None => Ok(()),
        }
    }

    /// The first signature takes over the placeholder, which keeps line 0 to show that it was never declared.
    fn declare_intrinsic(&mut self, placeholder: Global, signature: Type, line: u32) -> Const {
        let kind = GlobalKind::Function(Box::new(Function::declaration()));
        let mut data = GlobalData::new(self.module[placeholder].name.clone(), signature, kind, self.file.clone());
        let global = if self.symbols.undefined_at[placeholder.index()].take().is_some() {
            self.module[placeholder] = data;
            self.module.symbols.push(placeholder);
            placeholder
        } else {
            data.name = format!("{}.{}", data.name, self.module.globals.len()).into();
            data.line = line;
            self.symbols.undefined_at.push(None);
            self.module.add_global(data)
        };
        self.module.address_of(global)
    }
}
