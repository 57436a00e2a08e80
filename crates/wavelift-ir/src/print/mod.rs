//! Writes IR text that LLVM 22 and this crate read back.
//!
//! Values and blocks are numbered, since their names are not kept. Debug information is rebuilt from the locations.

mod attributes;
mod instructions;
mod metadata;
mod values;

use std::cell::RefCell;
use std::fmt::{self, Display, Formatter, from_fn};

use rustc_hash::FxHashMap;

use self::values::name;
pub use self::values::quoted;
use crate::{
    AttrSet, Body, CallingConv, Const, Function, Global, GlobalKind, Inst, Linkage, Module, Type, Variable, Visibility,
};

/// The data layout that LLVM 22 gives amdgcn, and that [`Types`](crate::Types) follows.
const DATA_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32\
    -p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512\
    -v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

struct Printer<'a> {
    module: &'a Module,
    /// What has been referred to and must still be defined. `None` when printing a part alone, for a message: then
    /// attachments are left out and long types and constants are cut short.
    pending: Option<RefCell<Pending>>,
}

#[derive(Default)]
struct Pending {
    types: Worklist<Type>,
    groups: Worklist<AttrSet>,
    nodes: Worklist<metadata::Node>,
}

/// Numbers items in the order of their first use, so that the text does not depend on how the module was built.
struct Worklist<T> {
    numbers: FxHashMap<T, usize>,
    items: Vec<T>,
    taken: usize,
}

impl<T> Default for Worklist<T> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), items: Vec::new(), taken: 0 }
    }
}

impl<T: Copy + Eq + std::hash::Hash> Worklist<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }

    /// The next item to define, and its number.
    fn take(&mut self) -> Option<(usize, T)> {
        let item = *self.items.get(self.taken)?;
        self.taken += 1;
        Some((self.taken - 1, item))
    }
}

impl Module {
    /// A type as IR text, for a message.
    pub fn display_type(&self, ty: Type) -> impl Display {
        from_fn(move |f| Printer { module: self, pending: None }.ty(ty).fmt(f))
    }

    /// A constant and its type as IR text, for a message.
    pub fn display_const(&self, constant: Const) -> impl Display {
        from_fn(move |f| Printer { module: self, pending: None }.typed_constant(constant).fmt(f))
    }

    /// An instruction of `body` as IR text, for a message.
    pub fn display_inst(&self, body: &Body, inst: Inst) -> impl Display {
        from_fn(move |f| {
            let printer = Printer { module: self, pending: None };
            instructions::BodyPrinter { printer: &printer, body, names: &[] }.instruction(f, inst)
        })
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer { module: self, pending: Some(RefCell::default()) };
        // LLVM needs a named type to be defined before a constant of it, so the types are collected first.
        let mut rest = String::new();
        fmt::write(&mut rest, format_args!("{}", from_fn(|f| printer.definitions(f))))?;
        let triple = if self.triple.is_empty() { "amdgcn-amd-amdhsa" } else { &self.triple };
        writeln!(f, "target datalayout = \"{DATA_LAYOUT}\"\ntarget triple = {}", quoted(triple.as_bytes()))?;
        self.assembly
            .split_terminator('\n')
            .try_for_each(|line| writeln!(f, "module asm {}", quoted(line.as_bytes())))?;
        while let Some((number, ty)) = printer.next(|pending| pending.types.take()) {
            writeln!(f, "%type.{number} = type {}", printer.type_contents(ty))?;
        }
        f.write_str(&rest)
    }
}

impl Printer<'_> {
    fn next<T>(&self, take: impl FnOnce(&mut Pending) -> Option<T>) -> Option<T> {
        take(&mut self.pending.as_ref()?.borrow_mut())
    }

    fn definitions(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut symbols = self.module.symbols.clone();
        symbols.sort_by_key(|&global| {
            (self.module[global].function().is_some(), self.module[global].variable().is_none())
        });
        for global in symbols {
            writeln!(f)?;
            match &self.module[global].kind {
                GlobalKind::Function(function) => self.function(f, global, function)?,
                GlobalKind::Variable(variable) => self.variable(f, global, variable)?,
                GlobalKind::Alias(target) => {
                    let data = &self.module[global];
                    write!(f, "@{} = {}{}", name(&data.name), self.prefix(global), self.unnamed_address(global))?;
                    writeln!(f, "alias {}, {}", self.ty(data.ty), self.typed_constant(*target))?;
                }
            }
        }
        writeln!(f)?;
        while let Some((number, set)) = self.next(|pending| pending.groups.take()) {
            writeln!(f, "attributes #{number} = {{{} }}", self.attributes(set, true))?;
        }
        self.metadata_definitions(f)
    }

    fn prefix(&self, global: Global) -> impl Display {
        let data = &self.module[global];
        from_fn(move |f| {
            if data.linkage != Linkage::External || (data.variable().is_some() && data.is_declaration()) {
                write!(f, "{} ", data.linkage.name())?;
            }
            f.write_str(if data.is_dso_local { "dso_local " } else { "" })?;
            if data.visibility == Visibility::Default { Ok(()) } else { write!(f, "{} ", data.visibility.name()) }
        })
    }

    fn unnamed_address(&self, global: Global) -> &'static str {
        if self.module[global].has_unnamed_address { "unnamed_addr " } else { "" }
    }

    fn section_and_align(&self, f: &mut Formatter<'_>, global: Global, separator: &str) -> fmt::Result {
        let data = &self.module[global];
        data.section.iter().try_for_each(|section| write!(f, "{separator}section {}", quoted(section.as_bytes())))?;
        data.align.iter().try_for_each(|align| write!(f, "{separator}align {}", align.bytes()))
    }

    fn variable(&self, f: &mut Formatter<'_>, global: Global, variable: &Variable) -> fmt::Result {
        let data = &self.module[global];
        write!(f, "@{} = {}{}", name(&data.name), self.prefix(global), self.unnamed_address(global))?;
        write!(f, "addrspace({}) ", data.address_space)?;
        f.write_str(if variable.is_externally_initialized { "externally_initialized " } else { "" })?;
        write!(f, "{} {}", if variable.is_constant { "constant" } else { "global" }, self.ty(data.ty))?;
        variable.initializer.iter().try_for_each(|&value| write!(f, " {}", self.constant(value, 0)))?;
        self.section_and_align(f, global, ", ")?;
        writeln!(f, "{}", self.attachments(data.attachments, ", "))
    }

    fn function(&self, f: &mut Formatter<'_>, global: Global, function: &Function) -> fmt::Result {
        let (data, types) = (&self.module[global], &self.module.types);
        let list = &self.module.attributes[function.attributes];
        match function.body {
            Some(_) => f.write_str("define ")?,
            None => write!(f, "declare{} ", self.attachments(data.attachments, " "))?,
        }
        write!(f, "{}{}", self.prefix(global), convention(function.convention))?;
        write!(f, "{}{} @{}(", self.result_attributes(list.result), self.ty(types.result(data.ty)), name(&data.name))?;
        let body = function.body.as_ref().map(|body| instructions::BodyPrinter {
            printer: self,
            body,
            names: &function.param_names,
        });
        for (index, &param) in types.params(data.ty).iter().enumerate() {
            let attributes = self.attributes(list.params.get(index).copied().unwrap_or_default(), false);
            write!(f, "{}{}{attributes}", if index == 0 { "" } else { ", " }, self.ty(param))?;
            body.iter().try_for_each(|body| write!(f, " {}", body.value(crate::Value::arg(index as u32))))?;
        }
        if types.is_variadic(data.ty) {
            f.write_str(if types.params(data.ty).is_empty() { "..." } else { ", ..." })?;
        }
        f.write_str(if data.has_unnamed_address { ") unnamed_addr" } else { ")" })?;
        if data.address_space != 0 {
            write!(f, " addrspace({})", data.address_space)?;
        }
        self.group(list.function).fmt(f)?;
        self.section_and_align(f, global, " ")?;
        let Some(body) = body else { return writeln!(f) };
        writeln!(f, "{}{} {{", self.attachments(data.attachments, " "), self.subprogram(global))?;
        body.blocks(f, global)?;
        writeln!(f, "}}")
    }
}

fn convention(convention: CallingConv) -> impl Display {
    from_fn(move |f| if convention == CallingConv::C { Ok(()) } else { write!(f, "{} ", convention.name()) })
}
