//! Copies of a module in which other threads change functions.
//!
//! A fork starts with the module's tables and only adds to them. Adopting it interns what it has added, in that order. So
//! after several are adopted in turn, each index is what it would be if their work had been done in the module itself.

use cranelift_entity::EntityRef;

use crate::renumber::Renumber;
use crate::{Attachments, AttrList, AttrSet, Const, Function, Global, GlobalData, GlobalKind, Md, Module, Type};

/// See [`Module::fork`].
pub struct Fork {
    /// The copy. Beside adding to its tables, only the bodies and attributes of functions may be changed.
    pub module: Module,
    indices: Indices,
}

/// What the indices of one of a fork's tables are in the module's.
struct Table<T> {
    /// How many are the same in both.
    shared: usize,
    added: Vec<T>,
}

impl<T: EntityRef> Table<T> {
    fn sharing(shared: usize) -> Self {
        Self { shared, added: Vec::new() }
    }

    fn get(&self, index: T) -> T {
        index.index().checked_sub(self.shared).map_or(index, |added| self.added[added])
    }
}

struct Indices {
    types: Table<Type>,
    constants: Table<Const>,
    globals: Table<Global>,
    nodes: Table<Md>,
    attachments: Table<Attachments>,
    attribute_sets: Table<AttrSet>,
    attribute_lists: Table<AttrList>,
}

impl Renumber for Indices {
    fn ty(&mut self, ty: Type) -> Type {
        self.types.get(ty)
    }

    fn constant(&mut self, constant: Const) -> Const {
        self.constants.get(constant)
    }

    fn global(&mut self, global: Global) -> Global {
        self.globals.get(global)
    }

    fn node(&mut self, node: Md) -> Md {
        self.nodes.get(node)
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        self.attachments.get(list)
    }

    fn attribute_set(&mut self, set: AttrSet) -> AttrSet {
        self.attribute_sets.get(set)
    }

    fn attribute_list(&mut self, list: AttrList) -> AttrList {
        self.attribute_lists.get(list)
    }
}

impl Module {
    /// A copy that has only the bodies for which `needs_body` holds.
    pub fn fork(&self, needs_body: impl Fn(Global) -> bool) -> Fork {
        let copy = |(global, data): (Global, &GlobalData)| match &data.kind {
            GlobalKind::Function(function) if !needs_body(global) => {
                let function = Function { body: None, param_names: function.param_names.clone(), ..**function };
                let (name, section, file) = (data.name.clone(), data.section.clone(), data.file.clone());
                GlobalData { name, section, file, kind: GlobalKind::Function(Box::new(function)), ..*data }
            }
            _ => data.clone(),
        };
        let module = Self {
            triple: self.triple.clone(),
            assembly: String::new(),
            types: self.types.clone(),
            constants: self.constants.clone(),
            attributes: self.attributes.clone(),
            metadata: self.metadata.clone(),
            globals: self.globals.iter().map(copy).collect(),
            symbols: self.symbols.clone(),
        };
        let indices = Indices {
            types: Table::sharing(self.types.count()),
            constants: Table::sharing(self.constants.count()),
            globals: Table::sharing(self.globals.len()),
            nodes: Table::sharing(self.metadata.count()),
            attachments: Table::sharing(self.metadata.attachment_lists().count()),
            attribute_sets: Table::sharing(self.attributes.sets().len()),
            attribute_lists: Table::sharing(self.attributes.lists().len()),
        };
        Fork { module, indices }
    }

    /// Takes the bodies and attributes of the `changed` functions from a fork. The globals that the fork has added must
    /// be declarations without attributes. `declare` finds or adds each of them.
    pub fn adopt(&mut self, fork: Fork, changed: &[Global], mut declare: impl FnMut(&mut Self, GlobalData) -> Global) {
        let Fork { module: mut from, mut indices } = fork;
        for ty in (indices.types.shared..from.types.count()).map(Type::new) {
            let kind = indices.in_type(from.types[ty].clone());
            indices.types.added.push(self.types.intern(kind));
        }
        for data in from.globals.values().skip(indices.globals.shared) {
            let ty = indices.ty(data.ty);
            indices.globals.added.push(declare(self, GlobalData { ty, ..data.clone() }));
        }
        for constant in (indices.constants.shared..from.constants.count()).map(Const::new) {
            let ty = indices.ty(from.constants.ty(constant));
            let value = indices.in_constant(from.constants[constant].clone());
            indices.constants.added.push(self.constants.intern(ty, value));
        }
        for node in (indices.nodes.shared..from.metadata.count()).map(Md::new) {
            let contents = indices.in_node(from.metadata[node].clone());
            indices.nodes.added.push(self.metadata.add(contents));
        }
        for list in from.metadata.attachment_lists().skip(indices.attachments.shared) {
            let list: Vec<_> = list.iter().map(|&(kind, node)| (kind, indices.node(node))).collect();
            indices.attachments.added.push(self.metadata.intern_attachments(&list));
        }
        for set in &from.attributes.sets()[indices.attribute_sets.shared..] {
            let set = indices.in_attribute_set(set.clone());
            indices.attribute_sets.added.push(self.attributes.intern_set(set));
        }
        for list in &from.attributes.lists()[indices.attribute_lists.shared..] {
            let list = indices.in_attribute_list(list);
            indices.attribute_lists.added.push(self.attributes.intern_list(list));
        }
        for &global in changed {
            if let (Some(own), Some(theirs)) = (self[global].function_mut(), from[global].function_mut()) {
                own.attributes = indices.attribute_list(theirs.attributes);
                own.body = theirs.body.take().map(|body| indices.in_body(body));
            }
        }
    }
}
