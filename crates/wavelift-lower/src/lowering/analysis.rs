//! What lowering needs to know ahead: how each value is used, and which object each pointer points into.
//!
//! One pass over the reachable instructions, which also refuses values that are too large. Phis and selects of pointers
//! that feed each other are merged into classes, and a class has an object if everything that enters it has that one.

use std::cell::OnceCell;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wavelift_ir::{self as ir, Attr, CastOp, Constant, Op, ValueKind, address_space};
use wavelift_mir::{Access, Space};

use super::Lowering;
use super::aliases::Promises;
use super::whole_wave::is_marker;
use crate::error::{Result, Unsupported};
use crate::plan::is_static_alloca;
use crate::shape::MAX_PARTS;

/// The object of a pointer that may point anywhere.
const UNKNOWN: u16 = 0;
/// All that a kernel's plain pointer arguments can reach: global variables, dynamic LDS and what the host passes.
const SHARED: u16 = 1;

/// What a pointer is derived from.
#[derive(Clone, Copy, PartialEq)]
enum Root {
    /// Nothing that is accessed: an undefined pointer, or a class that nothing has entered yet.
    Nothing,
    Object(u16),
    /// Whatever this phi or select is derived from.
    Merge(ir::Inst),
}

/// How an instruction's result is used.
#[derive(Clone, Copy, Default)]
pub(crate) struct Uses {
    /// How many times, up to 255.
    pub count: u8,
    /// How many of those extend its sign.
    pub signed: u8,
}

#[derive(Default)]
pub(crate) struct Analysis {
    /// The reachable blocks.
    order: Vec<ir::Block>,
    /// Counted when first needed. Only atomics, calls and narrow loads ask.
    uses: OnceCell<Vec<Uses>>,
    roots: Vec<Root>,
    argument_objects: Vec<u16>,
    variable_objects: FxHashMap<ir::Global, u16>,
    /// For each object after [`SHARED`], whether it stays the same while the kernel runs.
    is_invariant: Vec<bool>,
    promises: Promises,
    /// The allocas of constant size in the entry block.
    pub allocas: Vec<ir::Inst>,
    /// It has a load straight to LDS, or inline assembly or a call, which may hold one.
    pub may_load_to_lds: bool,
    /// The first call of an intrinsic for whole-wave mode.
    pub whole_wave_call: Option<ir::Inst>,
}

impl Analysis {
    pub fn is_invariant(&self, object: u16) -> bool {
        object.checked_sub(SHARED + 1).is_some_and(|index| self.is_invariant[usize::from(index)])
    }

    /// Makes each pointer into a key of `merged` one into its value.
    pub fn merge_objects(&mut self, merged: &FxHashMap<u16, u16>) {
        for root in self.roots.iter_mut().filter(|_| !merged.is_empty()) {
            if let Root::Object(object) = root {
                *object = merged.get(object).copied().unwrap_or(*object);
            }
        }
    }

    fn new_object(&mut self, is_invariant: bool) -> u16 {
        let Ok(object) = u16::try_from(self.is_invariant.len() + usize::from(SHARED) + 1) else { return UNKNOWN };
        self.is_invariant.push(is_invariant);
        object
    }

    /// The member of a class that holds its root, halving the path to it.
    fn leader(&mut self, mut inst: ir::Inst) -> ir::Inst {
        while let Root::Merge(parent) = self.roots[inst.index()] {
            if let Root::Merge(grandparent) = self.roots[parent.index()] {
                self.roots[inst.index()] = Root::Merge(grandparent);
            }
            inst = parent;
        }
        inst
    }

    /// Records that `merge` may take a pointer derived from `root`.
    fn enter(&mut self, merge: ir::Inst, mut root: Root) {
        let leader = self.leader(merge);
        if let Root::Merge(other) = root {
            let other = self.leader(other);
            if other == leader {
                return;
            }
            root = std::mem::replace(&mut self.roots[other.index()], Root::Merge(leader));
        }
        let held = &mut self.roots[leader.index()];
        *held = match (*held, root) {
            (Root::Nothing, only) | (only, Root::Nothing) => only,
            (held, root) if held == root => held,
            _ => Root::Object(UNKNOWN),
        };
    }
}

fn loads_to_lds(intrinsic: ir::Intrinsic) -> bool {
    use ir::Intrinsic::*;
    matches!(
        intrinsic.base(),
        AMDGCN_GLOBAL_LOAD_LDS
            | AMDGCN_LOAD_TO_LDS
            | AMDGCN_RAW_BUFFER_LOAD_LDS
            | AMDGCN_GLOBAL_LOAD_ASYNC_LDS
            | AMDGCN_LOAD_ASYNC_TO_LDS
            | AMDGCN_RAW_BUFFER_LOAD_ASYNC_LDS
    )
}

fn count_uses(body: &ir::Body, blocks: &[ir::Block]) -> Vec<Uses> {
    let mut all = vec![Uses::default(); body.inst_count()];
    for inst in blocks.iter().flat_map(|&block| body.block_insts(block)) {
        let is_signed = matches!(body[inst].op, Op::Cast { op: CastOp::SExt | CastOp::SiToFp, .. });
        body.for_each_operand(inst, |operand| {
            if let Some(uses) = operand.as_inst().map(|inst| &mut all[inst.index()]) {
                uses.count = uses.count.saturating_add(1);
                uses.signed = uses.signed.saturating_add(is_signed.into());
            }
        });
    }
    all
}

impl Lowering<'_> {
    pub fn uses(&self, inst: ir::Inst) -> Uses {
        self.analysis.uses.get_or_init(|| count_uses(self.body, &self.analysis.order))[inst.index()]
    }

    pub fn analyze(&mut self, order: &[ir::Block]) -> Result<(), (ir::Inst, Unsupported)> {
        let body = self.body;
        self.analysis.order = order.to_vec();
        self.analysis.roots = vec![Root::Object(UNKNOWN); body.inst_count()];
        self.analysis.argument_objects = (0..body.params().len()).map(|index| self.argument_object(index)).collect();
        let has_large_types = self.tables.shapes.most_parts() > MAX_PARTS;
        let (mut merges, mut annotated, mut declarations) = (Vec::new(), Vec::new(), Vec::new());
        for (block, inst) in order.iter().flat_map(|&block| body.block_insts(block).map(move |inst| (block, inst))) {
            let instruction = &body[inst];
            if instruction.attachments != ir::Attachments::NONE {
                annotated.push(inst);
            }
            if has_large_types {
                let mut result = self.check_size(body[inst].ty);
                body.for_each_operand(inst, |operand| {
                    result = result.clone().and(self.check_size(self.type_of(operand)))
                });
                result.map_err(|cause| (inst, cause))?;
            }
            self.analysis.roots[inst.index()] = match instruction.op {
                Op::Gep { base: source, .. } | Op::Cast { op: CastOp::AddrSpaceCast, value: source } => {
                    self.root(source)
                }
                Op::Alloca { count, .. } if is_static_alloca(body, inst, count) => {
                    self.analysis.allocas.push(inst);
                    Root::Object(self.analysis.new_object(false))
                }
                Op::Phi { .. } | Op::Select { .. } if self.module.types.address_space(body[inst].ty).is_some() => {
                    merges.push(inst);
                    Root::Nothing
                }
                Op::Call { callee, args, .. } => match self.module.intrinsic(callee) {
                    Some(ir::Intrinsic::AMDGCN_MAKE_BUFFER_RSRC) => self.root(body[args][0]),
                    Some(ir::Intrinsic::EXPERIMENTAL_NOALIAS_SCOPE_DECL) => {
                        declarations.push((block, inst));
                        continue;
                    }
                    Some(intrinsic) if is_marker(intrinsic) => {
                        self.analysis.whole_wave_call.get_or_insert(inst);
                        continue;
                    }
                    other => {
                        self.analysis.may_load_to_lds |= other.is_none_or(loads_to_lds);
                        continue;
                    }
                },
                _ => continue,
            };
        }
        self.analysis.promises = Promises::new(self.module, body, &annotated, &declarations);
        for merge in merges {
            body.for_each_operand(merge, |operand| {
                if self.type_of(operand) == body[merge].ty {
                    let root = self.root(operand);
                    self.analysis.enter(merge, root);
                }
            });
        }
        Ok(())
    }

    fn argument_object(&mut self, index: usize) -> u16 {
        let attributes = self.module.attributes.param(self.function.attributes, index);
        let is_kernel = self.function.is_kernel();
        match self.module.types.address_space(self.body.params()[index]) {
            None | Some(address_space::PRIVATE) => UNKNOWN,
            // Other work-items write LDS through their own copy of the argument.
            Some(address_space::LOCAL) if !is_kernel => UNKNOWN,
            Some(space) if attributes.has(Attr::NOALIAS) && space != address_space::LOCAL => {
                self.analysis.new_object(is_kernel && attributes.has(Attr::READONLY))
            }
            _ if is_kernel => SHARED,
            _ => UNKNOWN,
        }
    }

    fn root(&mut self, pointer: ir::Value) -> Root {
        match pointer.kind() {
            ValueKind::Inst(inst) if matches!(self.body[inst].op, Op::Phi { .. } | Op::Select { .. }) => {
                Root::Merge(inst)
            }
            ValueKind::Inst(inst) => self.analysis.roots[inst.index()],
            ValueKind::Arg(index) => Root::Object(self.analysis.argument_objects[index as usize]),
            ValueKind::Const(constant) => self.constant_root(constant),
        }
    }

    fn constant_root(&mut self, mut constant: ir::Const) -> Root {
        let global = loop {
            constant = match &self.module.constants[constant] {
                Constant::Gep { operands, .. } => operands[0],
                &Constant::Cast { op: CastOp::AddrSpaceCast, value } => value,
                &Constant::Global(global) => break global,
                Constant::Undef | Constant::Poison => return Root::Nothing,
                _ => return Root::Object(UNKNOWN),
            };
        };
        let data = &self.module[global];
        let Some(variable) = data.variable() else { return Root::Object(UNKNOWN) };
        let is_invariant = variable.is_constant && data.address_space != address_space::LOCAL;
        let is_placed_apart = data.address_space == address_space::LOCAL
            && self.module.types.size(data.ty) != 0
            && self.module.metadata.attachment(data.attachments, ir::MdKind::AbsoluteSymbol).is_none();
        if !is_invariant && !is_placed_apart {
            return Root::Object(if data.address_space == address_space::LOCAL { UNKNOWN } else { SHARED });
        }
        let known = self.analysis.variable_objects.get(&global).copied();
        let object = known.unwrap_or_else(|| self.analysis.new_object(is_invariant));
        self.analysis.variable_objects.insert(global, object);
        Root::Object(object)
    }

    /// `access`, with what the types and alias scopes of `inst` promise of it.
    pub fn with_promises(&self, access: Access, inst: ir::Inst) -> Access {
        if self.may_be_shared(access) {
            return access;
        }
        self.analysis.promises.add_to(access, self.module, self.body, inst)
    }

    /// Whether an access may reach a slot that several allocas share. What metadata says of one of them does not hold
    /// for those bytes.
    pub fn may_be_shared(&self, access: Access) -> bool {
        let slots = &self.variables.shared_slots;
        !slots.is_empty()
            && matches!(access.space, Space::Private | Space::Flat)
            && (access.object == 0 || slots.contains_key(&access.object))
    }

    /// The [`Access::object`] of a pointer.
    pub fn object_of(&mut self, pointer: ir::Value) -> u16 {
        let mut root = self.root(pointer);
        if let Root::Merge(inst) = root {
            let leader = self.analysis.leader(inst);
            root = self.analysis.roots[leader.index()];
        }
        if let Root::Object(object) = root { object } else { UNKNOWN }
    }
}
