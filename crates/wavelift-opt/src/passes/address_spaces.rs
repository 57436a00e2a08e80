//! Gives accesses through flat pointers the address space that the pointers are known to be in.
//!
//! A flat pointer is in a space if it was cast from there, or is an offset, phi or select of such pointers. One that the
//! host has passed to a kernel is global, since the host has no address of LDS or scratch. Each gets a twin in its
//! space, and `dead-code` removes the originals that nothing else needs. Cost: linear, as a pointer's space changes at
//! most twice.

use cranelift_entity::SecondaryMap;
use wavelift_ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use wavelift_ir::{Block, CastOp, Const, Constant, Flags, Inst, Intrinsic, Op, Type, Value, ValueKind};

use crate::analysis::effects::Effect;
use crate::function::{Function, Values};
use crate::intrinsics::Known;

/// The space of a pointer that nothing has reached yet.
const ANY: u32 = u32::MAX;
/// How many levels of a constant expression are looked through.
const MAX_DEPTH: u32 = 8;

struct Inference {
    spaces: SecondaryMap<Inst, u32>,
    twins: SecondaryMap<Inst, Option<Value>>,
    argument_twins: Vec<Option<Value>>,
    is_kernel: bool,
}

pub(crate) fn infer_address_spaces(f: &mut Function<'_>) -> bool {
    let argument_twins = vec![None; f.code.params().len()];
    let mut pass =
        Inference { spaces: f.table(FLAT), twins: SecondaryMap::new(), argument_twins, is_kernel: f.is_kernel() };
    pass.solve(f);
    f.insts().any(|inst| pass.accesses(f, inst).iter().any(Option::is_some)) && pass.rewrite(f)
}

fn is_derived(f: &Function<'_>, inst: Inst) -> bool {
    f[inst].ty == Type::PTR && matches!(f[inst].op, Op::Gep { .. } | Op::Phi { .. } | Op::Select { .. })
}

fn usable(space: Option<u32>) -> u32 {
    space.filter(|space| [GLOBAL, LOCAL, CONSTANT, PRIVATE].contains(space)).unwrap_or(FLAT)
}

fn space_of_constant(f: &Function<'_>, constant: Const, depth: u32) -> u32 {
    match &f.module.constants[constant] {
        Constant::Undef | Constant::Poison if depth == MAX_DEPTH => ANY,
        &Constant::Cast { op: CastOp::AddrSpaceCast, value } => usable(f.space_of(value.into())),
        Constant::Gep { operands, .. } if depth > 0 => space_of_constant(f, operands[0], depth - 1),
        _ => FLAT,
    }
}

/// Needs a constant that [`space_of_constant`] has found to be in the space of `ty`, which bounds the recursion.
fn twin_of_constant(f: &mut Function<'_>, constant: Const, ty: Type) -> Const {
    let twin = match f.module.constants[constant].clone() {
        Constant::Cast { value, .. } => return value,
        Constant::Gep { source, flags, mut operands } => {
            operands[0] = twin_of_constant(f, operands[0], ty);
            Constant::Gep { source, flags, operands }
        }
        undefined => undefined,
    };
    f.module.constants.intern(ty, twin)
}

impl Inference {
    fn space(&self, f: &Function<'_>, pointer: Value) -> u32 {
        match pointer.kind() {
            _ if f.type_of(pointer) != Type::PTR => FLAT,
            ValueKind::Inst(inst) => self.spaces[inst],
            ValueKind::Arg(index)
                if self.is_kernel && f.module.attributes.param(f.attribute_list(), index as usize).byref.is_none() =>
            {
                GLOBAL
            }
            ValueKind::Arg(_) => FLAT,
            ValueKind::Const(constant) => space_of_constant(f, constant, MAX_DEPTH),
        }
    }

    /// Whether `pointer` points into the kernel's arguments.
    fn is_from_host(&self, f: &Function<'_>, pointer: Value) -> bool {
        let ValueKind::Arg(index) = f.base_and_offset(pointer).0.kind() else { return false };
        self.is_kernel && f.module.attributes.param(f.attribute_list(), index as usize).byref.is_some()
    }

    fn solve(&mut self, f: &Function<'_>) {
        // Pairs of a pointer and one derived from it.
        let (mut edges, mut pending) = (Vec::new(), Vec::new());
        for inst in f.insts().filter(|&inst| f[inst].ty == Type::PTR) {
            let is_argument = |mut aggregate: Value| {
                (0..MAX_DEPTH).for_each(|_| {
                    if let Some(Op::ExtractValue { aggregate: outer, .. }) = f.op(aggregate) {
                        aggregate = outer
                    }
                });
                matches!(aggregate.kind(), ValueKind::Arg(_))
            };
            self.spaces[inst] = match f[inst].op {
                Op::Cast { op: CastOp::AddrSpaceCast, value } => usable(f.space_of(value)),
                Op::Load { pointer, .. } if self.is_from_host(f, pointer) => GLOBAL,
                Op::ExtractValue { aggregate, .. } if self.is_kernel && is_argument(aggregate) => GLOBAL,
                _ if is_derived(f, inst) => ANY,
                _ => FLAT,
            };
        }
        for user in f.insts().filter(|&inst| is_derived(f, inst)) {
            f.code.for_each_operand(user, |operand| match operand.as_inst().filter(|&it| is_derived(f, it)) {
                Some(source) => edges.push((source, user)),
                None if f.type_of(operand) == Type::PTR => pending.push((user, self.space(f, operand))),
                None => {}
            });
        }
        edges.sort_unstable();
        while let Some((inst, entering)) = pending.pop() {
            let held = self.spaces[inst];
            let space = if held == ANY || held == entering {
                entering
            } else if entering == ANY {
                held
            } else {
                FLAT
            };
            if std::mem::replace(&mut self.spaces[inst], space) != space {
                let users =
                    edges[edges.partition_point(|edge| edge.0 < inst)..].iter().take_while(|edge| edge.0 == inst);
                pending.extend(users.map(|edge| (edge.1, space)));
            }
        }
    }

    /// The pointers through which `inst` accesses memory, where they can be replaced, with their spaces.
    fn accesses(&self, f: &Function<'_>, inst: Inst) -> [Option<(Value, u32)>; 2] {
        let known = |pointer, excluded: &[u32]| {
            let space = self.space(f, pointer);
            (space != FLAT && space != ANY && !excluded.contains(&space)).then_some((pointer, space))
        };
        match (f[inst].op, f.effect(inst)) {
            (Op::Call { args, .. }, Effect::Store(pointer)) => {
                [known(pointer, &[CONSTANT]), known(f.code[args][1], &[])]
            }
            (_, Effect::Load(pointer)) => [known(pointer, &[]), None],
            (_, Effect::Store(pointer)) => [known(pointer, &[CONSTANT]), None],
            // A volatile access stays the instruction that was asked for.
            (_, Effect::Synchronizes(Some(pointer))) if !f[inst].flags.contains(Flags::VOLATILE) => {
                [known(pointer, &[CONSTANT, PRIVATE]), None]
            }
            _ => [None; 2],
        }
    }

    fn twin(&self, f: &mut Function<'_>, pointer: Value, space: u32) -> Value {
        let ty = f.module.types.pointer(space);
        let twin = match pointer.kind() {
            ValueKind::Inst(inst) => self.twins[inst],
            ValueKind::Arg(index) => self.argument_twins[index as usize],
            ValueKind::Const(constant) => Some(twin_of_constant(f, constant, ty).into()),
        };
        // Only what is derived from nothing but `undef` has none.
        twin.unwrap_or_else(|| f.intern(ty, Constant::Undef))
    }

    fn rewrite(&mut self, f: &mut Function<'_>) -> bool {
        let mut derived = Vec::new();
        for block in f.blocks.keys() {
            let insts = f.reopen(block);
            for index in (0..self.argument_twins.len()).filter(|_| block == Block::ENTRY) {
                let argument = Value::arg(index as u32);
                if self.space(f, argument) == GLOBAL {
                    f.at(insts[0]);
                    self.argument_twins[index] = Some(f.cast(CastOp::AddrSpaceCast, argument, Type::PTR_GLOBAL));
                }
            }
            for inst in insts {
                f.keep(inst);
                let space = self.spaces[inst];
                if space == FLAT || space == ANY {
                    continue;
                }
                f.at(inst);
                let ty = f.module.types.pointer(space);
                self.twins[inst] = Some(match f[inst].op {
                    Op::Cast { value, .. } => value,
                    _ if is_derived(f, inst) => {
                        let twin = f.duplicate(inst);
                        f[twin].ty = ty;
                        f.keep(twin);
                        derived.push((twin, space));
                        twin.into()
                    }
                    _ => f.cast(CastOp::AddrSpaceCast, inst.into(), ty),
                });
            }
        }
        let mut operands = Values::new();
        for (twin, space) in derived {
            operands.clear();
            f.code.for_each_operand(twin, |operand| operands.push(operand));
            operands
                .iter_mut()
                .for_each(|it| *it = if f.type_of(*it) == Type::PTR { self.twin(f, *it, space) } else { *it });
            let mut operands = operands.iter();
            f.code.map_operands(twin, |old| operands.next().copied().unwrap_or(old));
        }
        for inst in f.insts().collect::<Vec<_>>() {
            let [first, second] =
                self.accesses(f, inst).map(|access| access.map(|(pointer, space)| self.twin(f, pointer, space)));
            redirect(f, inst, first, second);
        }
        true
    }
}

fn redirect(f: &mut Function<'_>, inst: Inst, first: Option<Value>, second: Option<Value>) {
    match &mut f[inst].op {
        Op::Load { pointer, .. }
        | Op::Store { pointer, .. }
        | Op::AtomicRmw { pointer, .. }
        | Op::CmpXchg { pointer, .. } => {
            *pointer = first.unwrap_or(*pointer);
        }
        &mut Op::Call { args, attributes: own, .. } if first.or(second).is_some() => {
            let mut args = Values::from_slice(&f.code[args]);
            (args[0], args[1]) = (first.unwrap_or(args[0]), second.unwrap_or(args[1]));
            let (intrinsic, overloaded): (_, &[usize]) = match f.intrinsic(inst) {
                Some(Known::Set) => (Intrinsic::MEMSET, &[0, 2]),
                Some(Known::Move) => (Intrinsic::MEMMOVE, &[0, 1, 2]),
                _ => (Intrinsic::MEMCPY, &[0, 1, 2]),
            };
            let mut call = f.intrinsic_call(intrinsic, Type::VOID, &args, overloaded);
            if let Op::Call { attributes, .. } = &mut call {
                *attributes = own;
            }
            f[inst].op = call;
        }
        _ => {}
    }
}
