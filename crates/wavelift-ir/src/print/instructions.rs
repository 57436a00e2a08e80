//! Blocks and instructions.

use std::fmt::{self, Display, Formatter, from_fn};

use cranelift_entity::EntityRef;

use super::Printer;
use super::values::{flags, name};
use crate::{
    Access, Block, Body, Flags, Global, Inst, Instruction, Op, Ordering, Scope, SyncScope, Type, Value, ValueKind,
};

/// Numbers arguments, blocks and instructions in one rising sequence. LLVM allows the gaps that this leaves.
pub(super) struct BodyPrinter<'a> {
    pub(super) printer: &'a Printer<'a>,
    pub(super) body: &'a Body,
    pub(super) names: &'a [Box<str>],
}

impl BodyPrinter<'_> {
    pub(super) fn blocks(&self, f: &mut Formatter<'_>, function: Global) -> fmt::Result {
        for block in self.body.blocks() {
            writeln!(f, "{}:", self.block_number(block))?;
            for inst in self.body.block_insts(block) {
                let instruction = &self.body[inst];
                f.write_str("  ")?;
                self.instruction(f, inst)?;
                self.printer.attachments(instruction.attachments, ", ").fmt(f)?;
                self.printer.location(f, function, instruction.location, matches!(instruction.op, Op::Call { .. }))?;
                writeln!(f)?;
            }
        }
        Ok(())
    }

    fn block_number(&self, block: Block) -> usize {
        let first = (block.index() < self.body.block_count()).then(|| self.body.block_insts(block).next()).flatten();
        self.body.params().len() + block.index() + first.map_or(self.body.inst_count(), Inst::index)
    }

    fn label(&self, block: Block) -> impl Display {
        from_fn(move |f| write!(f, "label %{}", self.block_number(block)))
    }

    pub(super) fn value(&self, value: Value) -> impl Display {
        from_fn(move |f| match value.kind() {
            ValueKind::Inst(inst) => {
                write!(f, "%{}", self.body.params().len() + self.body.block_of(inst).index() + 1 + inst.index())
            }
            ValueKind::Arg(index) => match self.names.get(index as usize).filter(|text| !text.is_empty()) {
                Some(text) => write!(f, "%{}", name(text)),
                None => write!(f, "%{index}"),
            },
            ValueKind::Const(constant) => self.printer.constant(constant, 0).fmt(f),
        })
    }

    /// The verifier prints instructions whose operands do not exist.
    fn type_of(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) if inst.index() >= self.body.inst_count() => Type::VOID,
            ValueKind::Arg(index) if index as usize >= self.body.params().len() => Type::VOID,
            _ => self.printer.module.type_of(self.body, value),
        }
    }

    fn typed(&self, value: Value) -> impl Display {
        from_fn(move |f| write!(f, "{} {}", self.printer.ty(self.type_of(value)), self.value(value)))
    }

    /// Writes `opcode`, the flags, and then `operands` with their types.
    fn simple(&self, f: &mut Formatter<'_>, opcode: &str, set: Flags, operands: &[Value]) -> fmt::Result {
        write!(f, "{opcode}{} ", flags(set))?;
        self.printer.list(f, operands.iter().map(|&operand| self.typed(operand)))
    }

    pub(super) fn instruction(&self, f: &mut Formatter<'_>, inst: Inst) -> fmt::Result {
        let Instruction { op, ty, flags: set, .. } = self.body[inst];
        let (printer, body) = (self.printer, self.body);
        if ty != Type::VOID {
            write!(f, "{} = ", self.value(inst.into()))?;
        }
        let atomic = |access: Access| if access.ordering == Ordering::NotAtomic { "" } else { " atomic" };
        match op {
            Op::Binary { op, lhs, rhs } => {
                write!(f, "{}{} {}, {}", op.name(), flags(set), self.typed(lhs), self.value(rhs))
            }
            Op::FNeg { value } => self.simple(f, "fneg", set, &[value]),
            Op::Freeze { value } => self.simple(f, "freeze", set, &[value]),
            Op::Cast { op, value } => {
                write!(f, "{}{} {} to {}", op.name(), flags(set), self.typed(value), printer.ty(ty))
            }
            Op::ICmp { predicate, lhs, rhs } => {
                write!(f, "icmp{} {} {}, {}", flags(set), predicate.name(), self.typed(lhs), self.value(rhs))
            }
            Op::FCmp { predicate, lhs, rhs } => {
                write!(f, "fcmp{} {} {}, {}", flags(set), predicate.name(), self.typed(lhs), self.value(rhs))
            }
            Op::Select { condition, if_true, if_false } => {
                self.simple(f, "select", set, &[condition, if_true, if_false])
            }
            Op::Phi { values, blocks } => {
                write!(f, "phi{} {} ", flags(set), printer.ty(ty))?;
                let entry = |(&value, &block)| {
                    from_fn(move |f| write!(f, "[ {}, %{} ]", self.value(value), self.block_number(block)))
                };
                printer.list(f, body[values].iter().zip(&body[blocks]).map(entry))
            }
            Op::ExtractElement { vector, index } => self.simple(f, "extractelement", set, &[vector, index]),
            Op::InsertElement { vector, element, index } => {
                self.simple(f, "insertelement", set, &[vector, element, index])
            }
            Op::ShuffleVector { lhs, rhs, mask } => {
                self.simple(f, "shufflevector", set, &[lhs, rhs])?;
                write!(f, ", <{} x i32> <", mask.len())?;
                let lane =
                    |&lane: &u32| {
                        from_fn(move |f| {
                            if lane == Op::POISON_LANE { f.write_str("i32 poison") } else { write!(f, "i32 {lane}") }
                        })
                    };
                printer.list(f, body[mask].iter().map(lane))?;
                f.write_str(">")
            }
            Op::ExtractValue { aggregate, indices } => {
                self.simple(f, "extractvalue", set, &[aggregate])?;
                body[indices].iter().try_for_each(|index| write!(f, ", {index}"))
            }
            Op::InsertValue { aggregate, element, indices } => {
                self.simple(f, "insertvalue", set, &[aggregate, element])?;
                body[indices].iter().try_for_each(|index| write!(f, ", {index}"))
            }
            Op::Alloca { allocated, count, align } => {
                write!(f, "alloca {}", printer.ty(allocated))?;
                if printer.module.int_value(count) != Some(1) {
                    write!(f, ", {}", self.typed(count))?;
                }
                write!(
                    f,
                    ", align {}, addrspace({})",
                    align.bytes(),
                    printer.module.types.address_space(ty).unwrap_or(0)
                )
            }
            Op::Load { pointer, access } => {
                write!(f, "load{}{} {}, {}", atomic(access), flags(set), printer.ty(ty), self.typed(pointer))?;
                write_access(f, access, None)
            }
            Op::Store { pointer, value, access } => {
                write!(f, "store{}{} {}, {}", atomic(access), flags(set), self.typed(value), self.typed(pointer))?;
                write_access(f, access, None)
            }
            Op::Gep { source, base, indices } => {
                write!(f, "getelementptr{} {}, {}", flags(set), printer.ty(source), self.typed(base))?;
                body[indices].iter().try_for_each(|&index| write!(f, ", {}", self.typed(index)))
            }
            Op::AtomicRmw { op, pointer, value, access } => {
                write!(f, "atomicrmw{} {} {}, {}", flags(set), op.name(), self.typed(pointer), self.typed(value))?;
                write_access(f, access, None)
            }
            Op::CmpXchg { pointer, expected, new, access, failure } => {
                self.simple(f, "cmpxchg", set, &[pointer, expected, new])?;
                write_access(f, access, Some(failure))
            }
            Op::Fence { ordering, scope } => write!(f, "fence{} {}", sync_scope(scope), ordering.name()),
            Op::Call { .. } => self.call(f, &body[inst]),
            Op::VaArg { list } => write!(f, "va_arg {}, {}", self.typed(list), printer.ty(ty)),
            Op::Ret { value: Some(value) } => self.simple(f, "ret", set, &[value]),
            Op::Ret { value: None } => f.write_str("ret void"),
            Op::Br { target } => write!(f, "br {}", self.label(target)),
            Op::CondBr { condition, targets: [if_true, if_false] } => {
                write!(f, "br {}, {}, {}", self.typed(condition), self.label(if_true), self.label(if_false))
            }
            Op::Switch { value, cases, targets } => {
                let mut targets = body[targets].iter().map(|&target| self.label(target));
                write!(f, "switch {}", self.typed(value))?;
                targets.next().iter().try_for_each(|default| write!(f, ", {default} ["))?;
                body[cases]
                    .iter()
                    .zip(targets)
                    .try_for_each(|(&case, target)| write!(f, " {}, {target}", self.typed(case)))?;
                f.write_str(" ]")
            }
            Op::Unreachable => f.write_str("unreachable"),
        }
    }

    fn call(&self, f: &mut Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        let Op::Call { callee, args, signature, attributes, convention } = instruction.op else { return Ok(()) };
        let (printer, module) = (self.printer, self.printer.module);
        let list = &module.attributes[attributes];
        f.write_str(match instruction.flags {
            set if set.contains(Flags::MUSTTAIL) => "musttail call",
            set if set.contains(Flags::TAIL) => "tail call",
            _ => "call",
        })?;
        write!(
            f,
            "{} {}{}",
            flags(instruction.flags),
            super::convention(convention),
            printer.result_attributes(list.result)
        )?;
        if let Some(space @ 1..) = module.types.address_space(self.type_of(callee)) {
            write!(f, "addrspace({space}) ")?;
        }
        let stated = if module.types.is_variadic(signature) { signature } else { instruction.ty };
        write!(f, "{} {}(", printer.ty(stated), self.value(callee))?;
        let argument = |(index, &arg): (usize, &Value)| {
            let attributes = printer.attributes(list.params.get(index).copied().unwrap_or_default(), false);
            from_fn(move |f| write!(f, "{}{attributes} {}", printer.ty(self.type_of(arg)), self.value(arg)))
        };
        printer.list(f, self.body[args].iter().enumerate().map(argument))?;
        write!(f, "){}", printer.group(list.function))
    }
}

fn sync_scope(scope: SyncScope) -> impl Display {
    from_fn(move |f| match (scope.scope, scope.one_address_space) {
        (Scope::System, false) => Ok(()),
        (Scope::System, true) => f.write_str(" syncscope(\"one-as\")"),
        (scope, is_narrowed) => {
            write!(f, " syncscope(\"{}{}\")", scope.name(), if is_narrowed { "-one-as" } else { "" })
        }
    })
}

fn write_access(f: &mut Formatter<'_>, access: Access, failure: Option<Ordering>) -> fmt::Result {
    if access.ordering != Ordering::NotAtomic {
        write!(f, "{} {}", sync_scope(access.scope), access.ordering.name())?;
    }
    failure.iter().try_for_each(|failure| write!(f, " {}", failure.name()))?;
    write!(f, ", align {}", access.align.bytes())
}
