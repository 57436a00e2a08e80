//! Moves items from one module's tables to another's, by replacing every index inside them.

use crate::{
    Attachments, AttrList, AttrListData, AttrSet, Attributes, Body, Const, Constant, Global, Location, Md, Metadata,
    Op, Type, TypeKind, Value,
};

/// Says what each index becomes. The `in_` methods apply that to the indices within an item.
pub(crate) trait Renumber {
    fn ty(&mut self, ty: Type) -> Type;
    fn constant(&mut self, constant: Const) -> Const;
    fn global(&mut self, global: Global) -> Global;
    fn node(&mut self, node: Md) -> Md;
    fn attachments(&mut self, list: Attachments) -> Attachments;
    fn attribute_set(&mut self, set: AttrSet) -> AttrSet;
    fn attribute_list(&mut self, list: AttrList) -> AttrList;

    fn in_type(&mut self, mut kind: TypeKind) -> TypeKind {
        match &mut kind {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => *element = self.ty(*element),
            TypeKind::Struct { fields, .. } => fields.iter_mut().for_each(|field| *field = self.ty(*field)),
            TypeKind::Function { result, params, .. } => {
                params.iter_mut().chain([result]).for_each(|part| *part = self.ty(*part))
            }
            _ => {}
        }
        kind
    }

    fn in_constant(&mut self, mut constant: Constant) -> Constant {
        match &mut constant {
            Constant::Aggregate(members) | Constant::Operation { operands: members, .. } => {
                members.iter_mut().for_each(|member| *member = self.constant(*member))
            }
            Constant::Cast { value, .. } => *value = self.constant(*value),
            Constant::Binary { lhs, rhs, .. } => (*lhs, *rhs) = (self.constant(*lhs), self.constant(*rhs)),
            Constant::Gep { source, operands, .. } => {
                *source = self.ty(*source);
                operands.iter_mut().for_each(|operand| *operand = self.constant(*operand));
            }
            Constant::Metadata(node) => *node = self.node(*node),
            Constant::Global(global) => *global = self.global(*global),
            _ => {}
        }
        constant
    }

    fn in_node(&mut self, mut contents: Metadata) -> Metadata {
        match &mut contents {
            Metadata::Value(value) => *value = self.constant(*value),
            Metadata::Tuple(operands) => operands.iter_mut().for_each(|operand| *operand = self.node(*operand)),
            Metadata::Location(Location { file, inlined_at, .. }) => {
                (*file, *inlined_at) = (self.node(*file), self.node(*inlined_at))
            }
            Metadata::File { name, directory } => (*name, *directory) = (self.node(*name), self.node(*directory)),
            Metadata::Null | Metadata::String(_) => {}
        }
        contents
    }

    fn in_attribute_set(&mut self, mut set: Attributes) -> Attributes {
        for ty in [&mut set.byval, &mut set.byref, &mut set.sret, &mut set.element_type].into_iter().flatten() {
            *ty = self.ty(*ty);
        }
        set.range = set.range.map(|(low, high)| (self.constant(low), self.constant(high)));
        set
    }

    fn in_attribute_list(&mut self, list: &AttrListData) -> AttrListData {
        let params = list.params.iter().map(|&set| self.attribute_set(set)).collect();
        AttrListData { function: self.attribute_set(list.function), result: self.attribute_set(list.result), params }
    }

    fn in_body(&mut self, mut body: Body) -> Body {
        body.params_mut().iter_mut().for_each(|param| *param = self.ty(*param));
        for inst in body.insts() {
            body.map_operands(inst, |value| value.as_const().map_or(value, |old| Value::from(self.constant(old))));
            let inst = &mut body[inst];
            (inst.ty, inst.location) = (self.ty(inst.ty), self.node(inst.location));
            inst.attachments = self.attachments(inst.attachments);
            match &mut inst.op {
                Op::Alloca { allocated: ty, .. } | Op::Gep { source: ty, .. } => *ty = self.ty(*ty),
                Op::Call { signature, attributes, .. } => {
                    (*signature, *attributes) = (self.ty(*signature), self.attribute_list(*attributes));
                }
                _ => {}
            }
        }
        body
    }
}
