//! Modules and their global symbols.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use cranelift_entity::{EntitySet, PrimaryMap};

use crate::keyword::keyword_enum;
use crate::{
    Align, Attachments, AttrList, AttributeTable, Body, CallingConv, Const, Constant, Constants, Global, InlineAsm,
    Intrinsic, Md, MetadataTable, Type, TypeKind, Types, Value, ValueKind,
};

/// The module flag that holds the code object version, times 100.
pub(crate) const VERSION_FLAG: &str = "amdhsa_code_object_version";

/// A translation unit. Index it with a [`Global`].
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The target triple as written; empty if there is none.
    pub triple: String,
    /// The text of `module asm`, a line for each.
    pub assembly: String,
    /// Every type.
    pub types: Types,
    /// Every constant.
    pub constants: Constants,
    /// Every attribute set and list.
    pub attributes: AttributeTable,
    /// Every metadata node that is kept.
    pub metadata: MetadataTable,
    /// Variables, functions and aliases. Their order here is arbitrary: see [`Module::symbols`].
    pub globals: PrimaryMap<Global, GlobalData>,
    /// The globals that are part of the module, in the order of their definitions and declarations.
    pub symbols: Vec<Global>,
}

/// What every kind of global has.
#[derive(Clone, Debug)]
pub struct GlobalData {
    /// The symbol's name, without `@`. An unnamed global such as `@0` is called `__unnamed_0`.
    pub name: Box<str>,
    /// The linkage.
    pub linkage: Linkage,
    /// The visibility.
    pub visibility: Visibility,
    /// `dso_local`, which local linkage and any visibility but the default imply.
    pub is_dso_local: bool,
    /// `unnamed_addr`.
    pub has_unnamed_address: bool,
    /// The address space of the symbol's address.
    pub address_space: u32,
    /// The type of a variable's or alias's contents, or a function's signature.
    pub ty: Type,
    /// The stated alignment.
    pub align: Option<Align>,
    /// The stated section.
    pub section: Option<Box<str>>,
    /// The attachments other than `!dbg`.
    pub attachments: Attachments,
    /// The name of the input that it was read from, for messages.
    pub file: Arc<str>,
    /// The line of the IR text that it was read from, or 0.
    pub line: u32,
    /// What it is.
    pub kind: GlobalKind,
}

/// The part of a global that depends on its kind.
#[derive(Clone, Debug)]
pub enum GlobalKind {
    /// A global variable.
    Variable(Variable),
    /// A function definition or declaration.
    Function(Box<Function>),
    /// Another name for this address. Aliases form no cycles in a verified module.
    Alias(Const),
}

/// A global variable.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variable {
    /// `None` for a declaration.
    pub initializer: Option<Const>,
    /// `constant` rather than `global`.
    pub is_constant: bool,
    /// `externally_initialized`.
    pub is_externally_initialized: bool,
}

/// A function. Its signature is [`GlobalData::ty`].
#[derive(Clone, Debug)]
pub struct Function {
    /// The calling convention. `spir_kernel` is read as `amdgpu_kernel`, and `spir_func` as `ccc`.
    pub convention: CallingConv,
    /// The attributes of the function, its result and its parameters.
    pub attributes: AttrList,
    /// The intrinsic that this declares. A verified module calls no other function whose name starts with `llvm.`.
    pub intrinsic: Option<Intrinsic>,
    /// The names of a kernel's parameters, empty where one has only a number. Other functions have none.
    pub param_names: Vec<Box<str>>,
    /// Where its `!dbg` subprogram starts, or [`Md::NULL`].
    pub location: Md,
    /// `None` for a declaration.
    pub body: Option<Body>,
}

keyword_enum! {
    /// How a symbol links with others of its name.
    Linkage {
        External = "external", Private = "private", Internal = "internal",
        AvailableExternally = "available_externally", LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr",
        Weak = "weak", WeakOdr = "weak_odr", Common = "common", Appending = "appending", ExternWeak = "extern_weak",
    }
}

impl Linkage {
    /// Whether the symbol is invisible outside its module.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether a linker may put a definition that does something else in this one's place.
    pub fn is_replaceable(self) -> bool {
        matches!(self, Self::Weak | Self::LinkOnce)
    }
}

keyword_enum! {
    /// The ELF visibility of a symbol.
    Visibility { Default = "default", Protected = "protected", Hidden = "hidden", }
}

impl Function {
    /// A declaration with the C convention and no attributes.
    pub fn declaration() -> Self {
        Self {
            convention: CallingConv::C,
            attributes: AttrList::EMPTY,
            intrinsic: None,
            param_names: Vec::new(),
            location: Md::NULL,
            body: None,
        }
    }

    /// Whether this is a kernel.
    pub fn is_kernel(&self) -> bool {
        self.convention == CallingConv::Kernel
    }
}

impl GlobalData {
    /// An external symbol in address space 0 with nothing else stated.
    pub fn new(name: Box<str>, ty: Type, kind: GlobalKind, file: Arc<str>) -> Self {
        Self {
            name,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            is_dso_local: false,
            has_unnamed_address: false,
            address_space: 0,
            ty,
            align: None,
            section: None,
            attachments: Attachments::NONE,
            file,
            line: 0,
            kind,
        }
    }

    /// The function, if this is one.
    #[inline]
    pub fn function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    /// The function, if this is one, for changing.
    pub fn function_mut(&mut self) -> Option<&mut Function> {
        if let GlobalKind::Function(function) = &mut self.kind { Some(function) } else { None }
    }

    /// The variable, if this is one.
    pub fn variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    /// The body, if this is a function definition.
    pub fn body(&self) -> Option<&Body> {
        self.function()?.body.as_ref()
    }

    /// Whether the symbol is defined elsewhere.
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => function.body.is_none(),
            GlobalKind::Alias(_) => false,
        }
    }
}

impl Index<Global> for Module {
    type Output = GlobalData;

    #[inline]
    fn index(&self, global: Global) -> &GlobalData {
        &self.globals[global]
    }
}

impl IndexMut<Global> for Module {
    fn index_mut(&mut self, global: Global) -> &mut GlobalData {
        &mut self.globals[global]
    }
}

impl Module {
    /// Adds a global after all others.
    pub fn add_global(&mut self, data: GlobalData) -> Global {
        let global = self.globals.push(data);
        self.symbols.push(global);
        global
    }

    /// The function definitions and declarations, in order.
    pub fn functions(&self) -> impl Iterator<Item = (Global, &Function)> {
        self.symbols.iter().filter_map(|&global| Some((global, self[global].function()?)))
    }

    /// The global variables, in order.
    pub fn variables(&self) -> impl Iterator<Item = (Global, &Variable)> {
        self.symbols.iter().filter_map(|&global| Some((global, self[global].variable()?)))
    }

    /// The global called `name`, by linear search.
    pub fn find(&self, name: &str) -> Option<Global> {
        self.symbols.iter().copied().find(|&global| &*self[global].name == name)
    }

    /// The address of `global`.
    pub fn address_of(&mut self, global: Global) -> Const {
        let ty = self.types.pointer(self.globals[global].address_space);
        self.constants.intern(ty, Constant::Global(global))
    }

    /// The type of an operand in `body`.
    #[inline]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => body[inst].ty,
            ValueKind::Arg(index) => body.params()[index as usize],
            ValueKind::Const(constant) => self.constants.ty(constant),
        }
    }

    /// The value of an operand that is a scalar integer constant, zero-extended.
    #[inline]
    pub fn int_value(&self, value: Value) -> Option<u64> {
        self.constants.as_u64(value.as_const()?)
    }

    /// The bytes that the constant indices of a `getelementptr` add, wrapping. `term` is called on each other index, with
    /// its scale in bytes. `None` if that gives up.
    pub fn gep_offset(
        &self,
        source: Type,
        indices: impl IntoIterator<Item = Value>,
        mut term: impl FnMut(Value, u64) -> Option<()>,
    ) -> Option<i64> {
        let (types, mut current, mut offset) = (&self.types, source, 0_i64);
        for (step, index) in indices.into_iter().enumerate() {
            match &types[current] {
                _ if step == 0 => {}
                TypeKind::Struct { fields, .. } => {
                    let field = usize::try_from(self.int_value(index)?).ok()?;
                    offset = offset.wrapping_add_unsigned(*types.field_offsets(current).get(field)?);
                    current = fields[field];
                    continue;
                }
                &(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) => current = element,
                _ => return None,
            }
            match index.as_const().and_then(|index| self.constants.as_i64(types, index)) {
                Some(index) => offset = offset.wrapping_add(index.wrapping_mul(types.size(current) as i64)),
                None => term(index, types.size(current))?,
            }
        }
        Some(offset)
    }

    /// The globals that `roots` refer to, directly or not, and those themselves. `add_constants` says what one is defined
    /// with, besides an initial value or the target of an alias.
    pub fn reached_from(
        &self,
        mut roots: Vec<Global>,
        mut add_constants: impl FnMut(&GlobalData, &mut Vec<Const>),
    ) -> EntitySet<Global> {
        let (mut reached, mut seen, mut constants) = (EntitySet::new(), EntitySet::new(), Vec::new());
        while let Some(global) = roots.pop() {
            if reached.insert(global) {
                match &self[global].kind {
                    GlobalKind::Variable(variable) => constants.extend(variable.initializer),
                    &GlobalKind::Alias(target) => constants.push(target),
                    GlobalKind::Function(_) => {}
                }
                add_constants(&self[global], &mut constants);
            }
            while let Some(constant) = constants.pop() {
                match &self.constants[constant] {
                    Constant::Int(_) | Constant::Float(_) => {}
                    _ if !seen.insert(constant) => {}
                    &Constant::Global(global) => roots.push(global),
                    other => constants.extend(other.operands()),
                }
            }
        }
        reached
    }

    /// The function that a callee operand names directly.
    #[inline]
    pub fn callee(&self, callee: Value) -> Option<(Global, &Function)> {
        let Constant::Global(global) = self.constants[callee.as_const()?] else { return None };
        Some((global, self[global].function()?))
    }

    /// The intrinsic that a callee operand names.
    #[inline]
    pub fn intrinsic(&self, callee: Value) -> Option<Intrinsic> {
        self.callee(callee)?.1.intrinsic
    }

    /// The inline assembly that a callee operand is.
    pub fn inline_asm(&self, callee: Value) -> Option<&InlineAsm> {
        if let Constant::InlineAsm(asm) = &self.constants[callee.as_const()?] { Some(asm) } else { None }
    }

    /// The value of a metadata node that is an integer, zero-extended.
    pub fn metadata_int(&self, node: Md) -> Option<u64> {
        self.constants.as_u64(self.metadata.value(node)?)
    }

    /// The code object version that the module was written for, if it states one.
    pub fn code_object_version(&self) -> Option<u64> {
        Some(self.metadata_int(self.flag(VERSION_FLAG)?)? / 100)
    }

    /// Whether this is a library whose code finds the hidden arguments of any code object version, as ROCm's does.
    pub(crate) fn adapts_to_any_version(&self) -> bool {
        self.find("__oclc_ABI_version").is_some_and(|constant| self[constant].is_declaration())
            && self.functions().all(|(_, function)| !function.is_kernel())
    }

    /// The value of the module flag `name`, such as `amdhsa_code_object_version`.
    pub fn flag(&self, name: &str) -> Option<Md> {
        self.metadata.named("llvm.module.flags").iter().find_map(|&flag| match *self.metadata.operands(flag) {
            [_, key, value] if self.metadata.string(key) == Some(name) => Some(value),
            _ => None,
        })
    }
}
