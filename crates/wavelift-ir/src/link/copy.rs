//! Copies a definition from one module into another, with the types, constants, attributes and metadata that it uses.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Symbols;
use crate::renumber::Renumber;
use crate::{
    Attachments, AttrList, AttrSet, CastOp, Const, Constant, Function, Global, GlobalData, GlobalKind, Md, Metadata,
    Module, Type, Variable,
};

/// What has been copied from one source so far.
#[derive(Default)]
pub(super) struct Copied {
    pub(super) globals: FxHashMap<Global, Global>,
    types: SecondaryMap<Type, Option<Type>>,
    constants: SecondaryMap<Const, Option<Const>>,
    attributes: FxHashMap<AttrList, AttrList>,
    nodes: FxHashMap<Md, Md>,
    /// The nodes that have an index but no contents yet. Metadata has cycles and long chains, so it is not recursed on.
    empty_nodes: Vec<(Md, Md)>,
    /// The source's globals that have been mapped since the linker last looked.
    pub(super) mentioned: Vec<Global>,
}

pub(super) struct Copier<'a> {
    pub(super) from: &'a Module,
    pub(super) to: &'a mut Module,
    pub(super) symbols: &'a mut Symbols,
    pub(super) copied: &'a mut Copied,
}

impl Copier<'_> {
    /// `source` without its definition or its metadata.
    fn header(&mut self, source: &GlobalData) -> GlobalData {
        let kind = match &source.kind {
            GlobalKind::Function(function) => GlobalKind::Function(Box::new(Function {
                convention: function.convention,
                attributes: self.attribute_list(function.attributes),
                intrinsic: function.intrinsic,
                ..Function::declaration()
            })),
            GlobalKind::Variable(variable) => GlobalKind::Variable(Variable { initializer: None, ..*variable }),
            GlobalKind::Alias(_) => GlobalKind::Variable(Variable::default()),
        };
        let (name, section, file) = (source.name.clone(), source.section.clone(), source.file.clone());
        GlobalData { name, section, file, kind, ty: self.ty(source.ty), attachments: Attachments::NONE, ..*source }
    }

    /// All of `global`, under its own name.
    pub(super) fn definition(&mut self, global: Global) -> GlobalData {
        let source = &self.from[global];
        let mut data = self.header(source);
        data.attachments = self.attachments(source.attachments);
        match (&source.kind, &mut data.kind) {
            (GlobalKind::Function(source), GlobalKind::Function(function)) => {
                function.param_names.clone_from(&source.param_names);
                function.location = self.node(source.location);
                function.body = source.body.clone().map(|body| self.in_body(body));
            }
            (GlobalKind::Variable(source), GlobalKind::Variable(variable)) => {
                variable.initializer = source.initializer.map(|initializer| self.constant(initializer));
            }
            (&GlobalKind::Alias(target), kind) => *kind = GlobalKind::Alias(self.constant(target)),
            _ => {}
        }
        self.fill_nodes();
        data
    }

    pub(super) fn fill_nodes(&mut self) {
        while let Some((node, copy)) = self.copied.empty_nodes.pop() {
            self.to.metadata[copy] = self.in_node(self.from.metadata[node].clone());
        }
    }
}

/// Each item is copied when it is first asked for.
impl Renumber for Copier<'_> {
    /// The symbol that `global` stands for, declared first if it is new.
    fn global(&mut self, global: Global) -> Global {
        if let Some(&known) = self.copied.globals.get(&global) {
            return known;
        }
        let source = &self.from[global];
        let ty = self.ty(source.ty);
        // The name of an intrinsic need not show its overload, so one name may mean two things in two modules.
        let is_same = |&existing: &Global| {
            !source.name.starts_with("llvm.") || source.function().is_none() || self.to[existing].ty == ty
        };
        let shared = self.symbols.shared(self.to, &source.name).filter(|_| !source.linkage.is_local()).filter(is_same);
        let target = shared.unwrap_or_else(|| {
            let declaration = self.header(source);
            self.symbols.add(self.to, declaration)
        });
        self.copied.globals.insert(global, target);
        self.copied.mentioned.push(global);
        target
    }

    fn ty(&mut self, ty: Type) -> Type {
        if let Some(known) = self.copied.types[ty] {
            return known;
        }
        let kind = self.in_type(self.from.types[ty].clone());
        *self.copied.types[ty].insert(self.to.types.intern(kind))
    }

    fn constant(&mut self, constant: Const) -> Const {
        if let Some(known) = self.copied.constants[constant] {
            return known;
        }
        let ty = self.ty(self.from.constants.ty(constant));
        let mut value = self.in_constant(self.from.constants[constant].clone());
        if let Constant::Global(target) = value {
            let address = self.to.address_of(target);
            // Two modules may declare one symbol in different address spaces.
            if self.to.constants.ty(address) != ty {
                value = Constant::Cast { op: CastOp::AddrSpaceCast, value: address };
            }
        }
        *self.copied.constants[constant].insert(self.to.constants.intern(ty, value))
    }

    fn attribute_list(&mut self, list: AttrList) -> AttrList {
        if let Some(&known) = self.copied.attributes.get(&list) {
            return known;
        }
        let data = self.in_attribute_list(&self.from.attributes[list]);
        *self.copied.attributes.entry(list).or_insert(self.to.attributes.intern_list(data))
    }

    fn attribute_set(&mut self, set: AttrSet) -> AttrSet {
        let copy = self.in_attribute_set(self.from.attributes[set].clone());
        self.to.attributes.intern_set(copy)
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        let copies: Vec<_> = self.from.metadata[list].iter().map(|&(kind, node)| (kind, self.node(node))).collect();
        self.to.metadata.intern_attachments(&copies)
    }

    /// The copy of `node`, whose contents follow with [`Copier::fill_nodes`].
    fn node(&mut self, node: Md) -> Md {
        if node == Md::NULL {
            return node;
        }
        *self.copied.nodes.entry(node).or_insert_with(|| {
            let copy = self.to.metadata.add(Metadata::Null);
            self.copied.empty_nodes.push((node, copy));
            copy
        })
    }
}
