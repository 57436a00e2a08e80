//! Copies a body, replacing what is outdated in it.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Upgrader;
use crate::typing::pointer_conversion;
use crate::{Block, Body, CastOp, Const, Global, Inst, Instruction, Module, Op, Type, Value};

/// Builds a new body whose operands, until the end, number the old instructions first and the new ones after them.
pub(super) struct Rewriter<'a> {
    pub(super) upgrader: &'a mut Upgrader,
    pub(super) module: &'a mut Module,
    pub(super) function: Global,
    pub(super) old: &'a Body,
    pub(super) new: Body,
    /// The old instruction that new ones take their position from.
    pub(super) origin: Inst,
    /// What each constant expression has become.
    pub(super) expanded: FxHashMap<Const, Value>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn rewrite(
        upgrader: &'a mut Upgrader,
        module: &'a mut Module,
        function: Global,
        old: &'a Body,
        has_expressions: bool,
    ) -> Body {
        let (new, origin, expanded) = (Body::new(old.params()), Inst::new(0), FxHashMap::default());
        let mut rewriter = Self { upgrader, module, function, old, new, origin, expanded };
        rewriter.new.reserve(old.inst_count() + 16);
        let mut results: Vec<Value> = Vec::with_capacity(old.inst_count());
        for block in old.blocks() {
            rewriter.new.start_block();
            if has_expressions && block == Block::ENTRY {
                rewriter.expand_expressions();
            }
            for inst in old.block_insts(block) {
                rewriter.origin = inst;
                results.push(rewriter.replacement(old[inst]).unwrap_or_else(|| {
                    let copy = rewriter.new.push_copy(old, inst);
                    rewriter.provisional(copy)
                }));
            }
        }
        let Self { mut new, expanded, .. } = rewriter;
        let replaced = |value: Value| match value.as_const() {
            Some(constant) => expanded.get(&constant).copied(),
            None => results.get(value.as_inst()?.index()).copied(),
        };
        let settle =
            |value: Value| value.as_inst().map_or(value, |inst| Inst::new(inst.index() - results.len()).into());
        for inst in new.insts() {
            new.map_operands(inst, |value| settle(replaced(value).unwrap_or(value)));
        }
        new
    }

    fn replacement(&mut self, instruction: Instruction) -> Option<Value> {
        match instruction.op {
            // Front ends without a data layout allocate in the flat address space.
            Op::Alloca { .. } if instruction.ty == Type::PTR => {
                let value = self.emit(Instruction { ty: Type::PTR_PRIVATE, ..instruction });
                Some(self.cast(CastOp::AddrSpaceCast, value, Type::PTR))
            }
            Op::Cast { op: CastOp::Bitcast, value } => self.pointer_cast(value, instruction.ty),
            Op::Call { callee, signature, .. } => self.call(self.upgrader.change(self.module, callee, signature)?),
            _ => None,
        }
    }

    /// A `bitcast` between pointers and bytes, which may differ in their number of lanes.
    fn pointer_cast(&mut self, value: Value, to: Type) -> Option<Value> {
        let from = self.type_of(value);
        let op = pointer_conversion(self.module, from, to)?;
        let (types, pointers) = (&mut self.module.types, if op == CastOp::PtrToInt { from } else { to });
        let address = types.int(types.bits(types.scalar(pointers)));
        let addresses = types.shaped_like(address, pointers);
        if addresses == from || addresses == to {
            return Some(self.cast(op, value, to));
        }
        let [first, second] = if op == CastOp::PtrToInt { [op, CastOp::Bitcast] } else { [CastOp::Bitcast, op] };
        let value = self.cast(first, value, addresses);
        Some(self.cast(second, value, to))
    }

    fn provisional(&self, new: Inst) -> Value {
        Inst::new(self.old.inst_count() + new.index()).into()
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        match value.as_inst().and_then(|inst| inst.index().checked_sub(self.old.inst_count())) {
            Some(index) => self.new[Inst::new(index)].ty,
            None => self.module.type_of(self.old, value),
        }
    }

    pub(super) fn emit(&mut self, instruction: Instruction) -> Value {
        let Instruction { line, location, .. } = self.old[self.origin];
        let inst = self.new.push(Instruction { line, location, ..instruction });
        self.provisional(inst)
    }

    pub(super) fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        self.emit(Instruction::new(Op::Cast { op, value }, ty))
    }
}
