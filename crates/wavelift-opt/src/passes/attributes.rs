//! Infers the attributes that the back end reads: `norecurse`, which bounds the stack; `amdgpu-no-*` on kernels, which
//! spares the runtime the hidden arguments; and `readonly` on their `noalias` arguments, which allows scalar loads.
//!
//! Needs: callees first. A call of a function that has not been seen, as in a cycle, may need anything. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Attr, AttrListData, Attributes, CastOp, Global, Inst, Intrinsic, Module, Op, TypeKind, ValueKind};

use crate::analysis::effects::Effect;
use crate::analysis::ranges::{Range, Ranges};
use crate::function::Function;

/// A bit for each of [`INPUTS`].
type Needs = u32;

/// What shows that an input is needed.
enum Source {
    /// A call of this intrinsic.
    Intrinsic(Intrinsic),
    /// A load of the pointer at this offset in the hidden arguments, in code object version 4 and in later ones.
    Hidden([Option<i64>; 2]),
    /// Any call: only the back end knows.
    Calls,
}

/// What follows `amdgpu-no-`. The offsets are those of AMDGPUUsage.
const INPUTS: [(&str, Source); 21] = [
    ("implicitarg-ptr", Source::Intrinsic(Intrinsic::AMDGCN_IMPLICITARG_PTR)),
    ("flat-scratch-init", Source::Intrinsic(Intrinsic::AMDGCN_ADDRSPACECAST_NONNULL)),
    ("lds-kernel-id", Source::Calls),
    ("queue-ptr", Source::Intrinsic(Intrinsic::AMDGCN_QUEUE_PTR)),
    ("dispatch-ptr", Source::Intrinsic(Intrinsic::AMDGCN_DISPATCH_PTR)),
    ("dispatch-id", Source::Intrinsic(Intrinsic::AMDGCN_DISPATCH_ID)),
    ("workgroup-id-x", Source::Intrinsic(Intrinsic::AMDGCN_WORKGROUP_ID_X)),
    ("workgroup-id-y", Source::Intrinsic(Intrinsic::AMDGCN_WORKGROUP_ID_Y)),
    ("workgroup-id-z", Source::Intrinsic(Intrinsic::AMDGCN_WORKGROUP_ID_Z)),
    ("cluster-id-x", Source::Intrinsic(Intrinsic::AMDGCN_CLUSTER_ID_X)),
    ("cluster-id-y", Source::Intrinsic(Intrinsic::AMDGCN_CLUSTER_ID_Y)),
    ("cluster-id-z", Source::Intrinsic(Intrinsic::AMDGCN_CLUSTER_ID_Z)),
    ("workitem-id-x", Source::Intrinsic(Intrinsic::AMDGCN_WORKITEM_ID_X)),
    ("workitem-id-y", Source::Intrinsic(Intrinsic::AMDGCN_WORKITEM_ID_Y)),
    ("workitem-id-z", Source::Intrinsic(Intrinsic::AMDGCN_WORKITEM_ID_Z)),
    ("hostcall-ptr", Source::Hidden([Some(24), Some(80)])),
    ("multigrid-sync-arg", Source::Hidden([Some(48), Some(88)])),
    ("heap-ptr", Source::Hidden([None, Some(96)])),
    ("default-queue", Source::Hidden([Some(32), Some(104)])),
    ("completion-action", Source::Hidden([Some(40), Some(112)])),
    ("queue-ptr", Source::Hidden([None, Some(200)])),
];
const HIDDEN_ARGUMENTS: Needs = 1;
const FLAT_SCRATCH: Needs = 2;

fn inputs_where(holds: impl Fn(&Source) -> bool) -> Needs {
    INPUTS.iter().enumerate().map(|(bit, input)| Needs::from(holds(&input.1)) << bit).sum()
}

#[derive(Clone)]
pub(crate) struct Inference {
    /// What a call of each function needs.
    needs: SecondaryMap<Global, Needs>,
    is_version_4: bool,
}

fn edit(module: &mut Module, global: Global, change: impl FnOnce(&mut AttrListData, &mut Module)) {
    let Some(mut list) = module[global].function().map(|function| module.attributes[function.attributes].clone())
    else {
        return;
    };
    change(&mut list, module);
    let list = module.attributes.intern_list(list);
    module[global].function_mut().into_iter().for_each(|function| function.attributes = list);
}

pub(super) fn edit_own(module: &mut Module, global: Global, change: impl FnOnce(&mut Attributes)) {
    edit(module, global, |list, module| {
        let mut attributes = module.attributes[list.function].clone();
        change(&mut attributes);
        list.function = module.attributes.intern_set(attributes);
    });
}

/// `clang -O0` puts `optnone` on every function, and LangRef then demands `noinline`. Neither is the author's wish.
pub(crate) fn drop_optnone(module: &mut Module, global: Global) {
    if module[global]
        .function()
        .is_some_and(|function| module.attributes.function(function.attributes).has(Attr::OPTNONE))
    {
        edit_own(module, global, |attributes| attributes.flags -= Attr::OPTNONE | Attr::NOINLINE);
    }
}

impl Inference {
    pub fn new(module: &Module, version: Option<u8>) -> Self {
        let stated = module.flag("amdhsa_code_object_version").and_then(|flag| module.metadata_int(flag));
        let is_version_4 = stated.map_or(version == Some(4), |stated| stated == 400);
        let mut needs = SecondaryMap::with_default(Needs::MAX);
        for (global, function) in module.functions() {
            let Some(intrinsic) = function.intrinsic else { continue };
            needs[global] = inputs_where(|source| match *source {
                Source::Intrinsic(source) => source == intrinsic,
                Source::Calls => intrinsic == Intrinsic::AMDGCN_LDS_KERNEL_ID,
                Source::Hidden(_) => false,
            });
        }
        Self { needs, is_version_4 }
    }

    /// Takes over what a copy has found of a function.
    pub fn adopt(&mut self, global: Global, copy: &Self) {
        self.needs[global] = copy.needs[global];
    }

    pub fn infer(&mut self, f: &mut Function<'_>) {
        let (mut needs, mut may_recurse) = (0, false);
        let (for_calls, mut has_hidden_pointer) =
            (FLAT_SCRATCH | inputs_where(|it| matches!(it, Source::Calls)), false);
        for inst in f.insts() {
            match f[inst].op {
                Op::Call { callee, .. } if f.module.inline_asm(callee).is_some() => needs |= FLAT_SCRATCH,
                Op::Call { callee, .. } => match f.module.callee(callee) {
                    Some((global, function)) if function.intrinsic.is_some() => {
                        // Those that passes have declared need nothing.
                        let own = if self.needs[global] == Needs::MAX { 0 } else { self.needs[global] };
                        (needs, has_hidden_pointer) = (needs | own, has_hidden_pointer || own == HIDDEN_ARGUMENTS);
                    }
                    Some((global, function)) => {
                        needs |= self.needs[global] | for_calls;
                        may_recurse |= global == f.global
                            || !f.module.attributes.function(function.attributes).has(Attr::NORECURSE);
                    }
                    None => (needs, may_recurse) = (Needs::MAX, true),
                },
                Op::Cast { op: CastOp::AddrSpaceCast, value }
                    if f.space_of(value) == Some(wavelift_ir::address_space::PRIVATE) =>
                {
                    needs |= FLAT_SCRATCH;
                }
                _ => {}
            }
        }
        if has_hidden_pointer {
            needs |= self.hidden_arguments(f);
        }
        if f.module[f.global].linkage.is_replaceable() && !f.is_kernel() {
            return;
        }
        self.needs[f.global] = needs;
        let is_kernel = f.is_kernel();
        edit_own(f.module, f.global, |attributes| {
            attributes.flags.set(Attr::NORECURSE, !may_recurse || attributes.has(Attr::NORECURSE));
            let is_needed =
                |name| INPUTS.iter().enumerate().any(|(bit, input)| input.0 == name && needs >> bit & 1 == 1);
            for (name, _) in INPUTS.iter().filter(|input| is_kernel && !is_needed(input.0)) {
                if !attributes.strings().any(|(key, _)| key.strip_prefix("amdgpu-no-") == Some(name)) {
                    attributes.add_string(&["amdgpu-no-", name].concat(), "");
                }
            }
        });
        if is_kernel {
            mark_read_only_arguments(f);
        }
    }

    /// The hidden arguments that are loaded, or all if their address has any other use.
    fn hidden_arguments(&self, f: &Function<'_>) -> Needs {
        let is_root = |inst: Inst| match f[inst].op {
            Op::Call { callee, .. } => f.module.callee(callee).is_some_and(|(global, function)| {
                function.intrinsic.is_some() && self.needs[global] == HIDDEN_ARGUMENTS
            }),
            _ => false,
        };
        // The device libraries choose between a workgroup's size and its remainder by a varying offset.
        let (ranges, mut offsets, mut needs) = (Ranges::of(f), f.table(None::<Range>), 0);
        for inst in f.insts() {
            let stepped = || {
                let Op::Gep { source, base, indices } = f[inst].op else { return None };
                let TypeKind::Pointer(_) = f.module.types[f[inst].ty] else { return None };
                let mut range = offsets[base.as_inst()?]?;
                let constant = f.module.gep_offset(source, f.code[indices].iter().copied(), |index, scale| {
                    range = range.plus(ranges.get(f, index).times(scale.try_into().ok()?)?)?;
                    Some(())
                })?;
                range.plus(Range::exactly(constant))
            };
            offsets[inst] = if is_root(inst) { Some(Range::exactly(0)) } else { stepped() };
        }
        for user in f.insts().filter(|&user| offsets[user].is_none()) {
            f.code.for_each_operand(user, |operand| {
                let Some(Range { least: start, most }) = operand.as_inst().and_then(|inst| offsets[inst]) else {
                    return;
                };
                let end = most.saturating_add_unsigned(f.module.types.store_size(f[user].ty));
                let is_read = |at: i64| !matches!(f[user].op, Op::Load { .. }) || start < at + 8 && at < end;
                let version = usize::from(!self.is_version_4);
                needs |=
                    inputs_where(|source| matches!(source, Source::Hidden(at) if at[version].is_some_and(is_read)));
            });
        }
        needs
    }
}

/// Whether anything but a plain read is done with each argument, or with a pointer that is derived from it.
fn exposed_arguments(f: &Function<'_>) -> Vec<bool> {
    let derives = |inst| {
        matches!(
            f[inst].op,
            Op::Gep { .. } | Op::Cast { op: CastOp::AddrSpaceCast, .. } | Op::Phi { .. } | Op::Select { .. }
        )
    };
    let mut pending = Vec::new();
    for inst in f.insts().filter(|&inst| !derives(inst)) {
        match (f[inst].op, f.effect(inst)) {
            (Op::ICmp { .. }, _) | (_, Effect::Load(_)) => {}
            (Op::Call { .. }, Effect::Store(target)) => pending.push(target),
            _ => f.code.for_each_operand(inst, |it| pending.push(it)),
        }
    }
    let (mut is_exposed, mut is_seen) = (vec![false; f.code.params().len()], f.table(false));
    while let Some(pointer) = pending.pop() {
        match pointer.kind() {
            ValueKind::Arg(index) => is_exposed[index as usize] = true,
            ValueKind::Inst(inst) if derives(inst) && !std::mem::replace(&mut is_seen[inst], true) => {
                f.code.for_each_operand(inst, |operand| pending.push(operand));
            }
            _ => {}
        }
    }
    is_exposed
}

fn mark_read_only_arguments(f: &mut Function<'_>) {
    let is_exposed = exposed_arguments(f);
    let is_read_only = |&index: &usize| {
        let attributes = f.module.attributes.param(f.attribute_list(), index);
        let stated = attributes.flags & (Attr::NOALIAS | Attr::READNONE | Attr::READONLY | Attr::WRITEONLY);
        stated == Attr::NOALIAS && !is_exposed[index]
    };
    let read_only: Vec<usize> = (0..f.code.params().len()).filter(is_read_only).collect();
    edit(f.module, f.global, |list, module| {
        for index in read_only {
            let mut attributes = module.attributes[list.params[index]].clone();
            attributes.flags |= Attr::READONLY;
            list.params[index] = module.attributes.intern_set(attributes);
        }
    });
}
