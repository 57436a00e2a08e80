//! Computes in 32 bits the 64-bit integers of which only the low half is ever used.
//!
//! Triton widens offsets as the source asks, and cuts them again for a buffer instruction. Nothing is computed in both
//! widths. `simplify` should follow, to fold the new truncations. Cost: linear.

use wavelift_ir::{BinaryOp, CastOp, Flags, Inst, Op, Type, Value};

use crate::function::{Function, Values};

pub(crate) fn narrow(f: &mut Function<'_>) -> bool {
    if !f.insts().any(|inst| truncated(f, inst).is_some_and(|source| can_narrow(f, source))) {
        return false;
    }
    let mut is_narrow = f.table(false);
    f.insts().for_each(|inst| is_narrow[inst] = can_narrow(f, inst));
    let mut wide_users: Vec<Inst> = f.insts().filter(|&it| !is_narrow[it] && truncated(f, it).is_none()).collect();
    while let Some(user) = wide_users.pop() {
        f.code.for_each_operand(user, |operand| {
            wide_users.extend(operand.as_inst().filter(|&inst| std::mem::take(&mut is_narrow[inst])));
        });
    }
    let narrowed: Vec<Inst> = f.insts().filter(|&inst| is_narrow[inst]).collect();
    if narrowed.is_empty() {
        return false;
    }
    narrowed.iter().for_each(|&inst| (f[inst].ty, f[inst].flags) = (Type::I32, Flags::empty()));
    for block in f.blocks.keys() {
        for inst in f.reopen(block) {
            match f[inst].op {
                Op::Phi { .. } => {}
                Op::Cast { value, .. } if f.type_of(value) == f[inst].ty => {
                    f.replace(inst, value);
                    continue;
                }
                // The promises were about the wide value.
                Op::Cast { value, .. } if value.as_inst().is_some_and(|it| is_narrow[it]) => {
                    f[inst].flags = Flags::empty();
                }
                _ if is_narrow[inst] => truncate_operands(f, inst, |f, _, op| f.emit(op, Type::I32).into()),
                _ => {}
            }
            f.keep(inst);
        }
    }
    for inst in narrowed {
        if let Op::Phi { blocks, .. } = f[inst].op {
            truncate_operands(f, inst, |f, entry, op| f.emit_at_end(f.code[blocks][entry], op, Type::I32));
        }
    }
    f.apply_replacements();
    true
}

/// The instruction that `inst` cuts to a dword or less.
fn truncated(f: &Function<'_>, inst: Inst) -> Option<Inst> {
    let Op::Cast { op: CastOp::Trunc, value } = f[inst].op else { return None };
    value.as_inst().filter(|_| f.bits(f[inst].ty) <= 32)
}

/// Whether it gives 64 bits, of which the low half needs only the low halves of the operands.
fn can_narrow(f: &Function<'_>, inst: Inst) -> bool {
    use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
    f[inst].ty == Type::I64
        && match f[inst].op {
            Op::Binary { op: Shl, rhs, .. } => f.unsigned(rhs).is_some_and(|count| count < 32),
            Op::Binary { op, .. } => matches!(op, Add | Sub | Mul | And | Or | Xor),
            op => matches!(op, Op::Select { .. } | Op::Phi { .. }),
        }
}

/// `place` is told the position of each operand that is still wide, and puts its truncation somewhere.
fn truncate_operands(f: &mut Function<'_>, inst: Inst, place: impl Fn(&mut Function<'_>, usize, Op) -> Value) {
    let mut operands = Values::new();
    f.at(inst);
    f.code.for_each_operand(inst, |operand| operands.push(operand));
    for (position, value) in operands.iter_mut().enumerate() {
        if f.type_of(*value) == Type::I64 {
            *value = place(f, position, Op::Cast { op: CastOp::Trunc, value: *value });
        }
    }
    let mut operands = operands.into_iter();
    f.code.map_operands(inst, |old| operands.next().unwrap_or(old));
}
