//! Copies a definition from one module into another, with the types, constants, attributes and metadata that it uses.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Symbols;
use crate::{
    Attachments, AttrList, AttrListData, AttrSet, Body, CastOp, Const, Constant, Function, Global, GlobalData,
    GlobalKind, Location, Md, Metadata, Module, Op, Type, TypeKind, Value, Variable,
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
    /// The symbol that `global` stands for, declared first if it is new.
    pub(super) fn global(&mut self, global: Global) -> Global {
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
                function.body = source.body.as_ref().map(|body| self.body(body));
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

    fn body(&mut self, source: &Body) -> Body {
        let mut body = Body::new(&source.params().iter().map(|&param| self.ty(param)).collect::<Vec<_>>());
        body.reserve(source.inst_count());
        for block in source.blocks() {
            body.start_block();
            for inst in source.block_insts(block) {
                body.push_copy(source, inst);
                body.map_operands(inst, |value| {
                    value.as_const().map_or(value, |constant| Value::from(self.constant(constant)))
                });
                let copy = &mut body[inst];
                (copy.ty, copy.location) = (self.ty(copy.ty), self.node(copy.location));
                copy.attachments = self.attachments(copy.attachments);
                match &mut copy.op {
                    Op::Alloca { allocated: ty, .. } | Op::Gep { source: ty, .. } => *ty = self.ty(*ty),
                    Op::Call { signature, attributes, .. } => {
                        (*signature, *attributes) = (self.ty(*signature), self.attribute_list(*attributes));
                    }
                    _ => {}
                }
            }
        }
        body
    }

    fn ty(&mut self, ty: Type) -> Type {
        if let Some(known) = self.copied.types[ty] {
            return known;
        }
        let mut kind = self.from.types[ty].clone();
        match &mut kind {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => *element = self.ty(*element),
            TypeKind::Struct { fields, .. } => fields.iter_mut().for_each(|field| *field = self.ty(*field)),
            TypeKind::Function { result, params, .. } => {
                params.iter_mut().chain([result]).for_each(|part| *part = self.ty(*part))
            }
            _ => {}
        }
        *self.copied.types[ty].insert(self.to.types.intern(kind))
    }

    fn constant(&mut self, constant: Const) -> Const {
        if let Some(known) = self.copied.constants[constant] {
            return known;
        }
        let (ty, mut value) = (self.ty(self.from.constants.ty(constant)), self.from.constants[constant].clone());
        match &mut value {
            Constant::Aggregate(members) => members.iter_mut().for_each(|member| *member = self.constant(*member)),
            Constant::Cast { value, .. } => *value = self.constant(*value),
            Constant::Binary { lhs, rhs, .. } => (*lhs, *rhs) = (self.constant(*lhs), self.constant(*rhs)),
            Constant::Gep { source, operands, .. } => {
                *source = self.ty(*source);
                operands.iter_mut().for_each(|operand| *operand = self.constant(*operand));
            }
            Constant::Metadata(node) => *node = self.node(*node),
            Constant::Global(global) => {
                let target = self.global(*global);
                let address = self.to.address_of(target);
                // Two modules may declare one symbol in different address spaces.
                let is_same_space = self.to.constants.ty(address) == ty;
                value = if is_same_space {
                    Constant::Global(target)
                } else {
                    Constant::Cast { op: CastOp::AddrSpaceCast, value: address }
                };
            }
            _ => {}
        }
        *self.copied.constants[constant].insert(self.to.constants.intern(ty, value))
    }

    fn attribute_list(&mut self, list: AttrList) -> AttrList {
        if let Some(&known) = self.copied.attributes.get(&list) {
            return known;
        }
        let source = &self.from.attributes[list];
        let params = source.params.iter().map(|&set| self.attribute_set(set)).collect();
        let data = AttrListData {
            function: self.attribute_set(source.function),
            result: self.attribute_set(source.result),
            params,
        };
        *self.copied.attributes.entry(list).or_insert(self.to.attributes.intern_list(data))
    }

    fn attribute_set(&mut self, set: AttrSet) -> AttrSet {
        let mut copy = self.from.attributes[set].clone();
        for ty in [&mut copy.byval, &mut copy.byref, &mut copy.sret, &mut copy.element_type].into_iter().flatten() {
            *ty = self.ty(*ty);
        }
        copy.range = copy.range.map(|(low, high)| (self.constant(low), self.constant(high)));
        self.to.attributes.intern_set(copy)
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        let copies: Vec<_> = self.from.metadata[list].iter().map(|&(kind, node)| (kind, self.node(node))).collect();
        self.to.metadata.intern_attachments(&copies)
    }

    /// The copy of `node`, whose contents follow with [`fill_nodes`](Self::fill_nodes).
    pub(super) fn node(&mut self, node: Md) -> Md {
        if node == Md::NULL {
            return node;
        }
        *self.copied.nodes.entry(node).or_insert_with(|| {
            let copy = self.to.metadata.add(Metadata::Null);
            self.copied.empty_nodes.push((node, copy));
            copy
        })
    }

    pub(super) fn fill_nodes(&mut self) {
        while let Some((node, copy)) = self.copied.empty_nodes.pop() {
            let mut contents = self.from.metadata[node].clone();
            match &mut contents {
                Metadata::Value(value) => *value = self.constant(*value),
                Metadata::Tuple(operands) => operands.iter_mut().for_each(|operand| *operand = self.node(*operand)),
                Metadata::Location(Location { file, .. }) => *file = self.node(*file),
                Metadata::File { name, directory } => (*name, *directory) = (self.node(*name), self.node(*directory)),
                Metadata::Null | Metadata::String(_) => {}
            }
            self.to.metadata[copy] = contents;
        }
    }
}
