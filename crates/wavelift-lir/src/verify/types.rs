//! The operands and the type that each operation may have.

use smallvec::SmallVec;
use wavelift_isa::{Class, Isa, Modifiers, Op as IsaOp, Slot, Type as IsaType};
use wavelift_mir::Space;
use wavelift_mir::context::{Constraint, ConstraintsId};

use super::{Check, require};
use crate::effects::is_dpp;
use crate::{Float, Function, Memory, Op, Type, Value, pair_stride};

const BOOL: Type = Type::BOOL;
const B32: Type = Type::B32;
const B64: Type = Type::B64;
const VOID: Type = Type::VOID;

fn is_dwords(ty: Type) -> bool {
    ty != BOOL && (1..=32).contains(&ty.dwords())
}

fn is_value(ty: Type) -> bool {
    ty == BOOL || is_dwords(ty)
}

/// Checks one instruction, which need not exist yet.
pub(crate) fn check_operation(function: &Function, op: Op, ty: Type, operands: &[Value]) -> Check {
    use Op::*;
    let types: SmallVec<[Type; 8]> = operands.iter().map(|&operand| function[operand].ty).collect();
    let mask = Type::of_dwords(function.context.subtarget.wave.mask_dwords());
    let fits = match (op, types.as_slice()) {
        (Param | Input(_), []) => is_value(ty),
        (Collect, parts) => {
            let size = || parts.iter().map(|part| part.bits()).sum::<u32>();
            is_dwords(ty) && parts.iter().all(|&part| is_dwords(part)) && size() == ty.bits()
        }
        (Extract(first), &[whole]) => {
            is_dwords(ty) && is_dwords(whole) && 32 * u32::from(first) + ty.bits() <= whole.bits()
        }
        (Pick, &[tuple, B32]) => is_dwords(tuple) && is_dwords(ty) && ty.dwords() <= tuple.dwords(),
        (Put, &[tuple, B32, part]) => tuple == ty && is_dwords(ty) && is_dwords(part) && part.dwords() <= ty.dwords(),
        (Result(index), [_]) => return check_result(function, operands[0], index, ty),
        (PerLane | Opaque | FirstLane, &[source]) => source == ty && is_dwords(ty),
        (Freeze, &[source]) => source == ty && is_value(ty),
        (Keep, &[source]) => ty == VOID && is_value(source),
        (Add | Sub | Mul, [B32, B32] | [B64, B64]) | (And | Or | Xor, [B32, B32] | [BOOL, BOOL]) => ty == types[0],
        (Shl | LShr | AShr, [B32 | B64, B32]) => ty == types[0],
        (MulHiU | MulHiS | SMin | SMax | UMin | UMax | Pack16, [B32, B32]) => ty == B32,
        (SignExtend(1..32), [B32]) | (Select, [BOOL, B32, B32]) => ty == B32,
        (Compare(_), [B32, B32] | [B64, B64]) => ty == BOOL,
        (FNeg(float) | FAbs(float), &[source]) => source == ty && ty == if float == Float::F64 { B64 } else { B32 },
        (Ballot, [BOOL]) => ty == mask,
        (InverseBallot, &[source]) => source == mask && ty == BOOL,
        (Special(_), []) => ty == B32 || ty == B64,
        (Machine(op, mods), _) => return check_machine(function, op, function.modifiers(op, mods), ty, &types),
        (Load(memory), &[address]) => {
            let is_size = is_vector_size(memory) || matches!(memory.bytes, 32 | 64);
            address == address_type(memory) && is_size && ty == data_type(memory)
        }
        (Store(memory), &[address, data]) => {
            address == address_type(memory) && is_vector_size(memory) && data == data_type(memory) && ty == VOID
        }
        (LoadPair(memory, distance), [B32]) => is_pair(memory, distance) && ty == Type::of_dwords(memory.bytes / 2),
        (StorePair(memory, distance), &[B32, first, second]) => {
            is_pair(memory, distance) && [first, second] == [data_type(memory); 2] && ty == VOID
        }
        (Addressed(op, _), _) => return check_addressed(function, op, ty, &types),
        (Wait(_) | AsyncMark | AsyncWait(_) | Fence | Hint(_), []) | (WriteStackPointer, [B32]) => ty == VOID,
        (SlotAddress(slot), []) => {
            require(function.context.frame.slots.is_valid(slot), "the function has no such stack object")?;
            ty == B32
        }
        (SymbolAddress(_) | GotAddress(_), []) => ty == B64,
        (ReadStackPointer, []) => ty == B32,
        (Call(id), [B64, ..]) | (Assembly(id), _) => {
            check_constrained(function, id, operands)?;
            ty == VOID && function.context.constraints[id].assembly.is_some() == matches!(op, Assembly(_))
        }
        _ => false,
    };
    require(fits, "its operands or its type do not suit its operation")
}

fn address_type(memory: Memory) -> Type {
    if matches!(memory.access.space, Space::Flat | Space::Global) { B64 } else { B32 }
}

fn data_type(memory: Memory) -> Type {
    Type::of_dwords(memory.bytes.div_ceil(4))
}

fn is_vector_size(memory: Memory) -> bool {
    matches!(memory.bytes, 1 | 2 | 4 | 8 | 12 | 16)
}

fn is_pair(memory: Memory, distance: u16) -> bool {
    memory.access.space == Space::Local
        && matches!(memory.bytes, 4 | 8)
        && pair_stride(memory.bytes.into(), 0, distance.into()).is_some()
}

fn check_result(function: &Function, producer: Value, index: u8, ty: Type) -> Check {
    let exists = match function[producer].op {
        Op::Call(id) | Op::Assembly(id) => usize::from(index) < function.context.constraints[id].defs.len(),
        Op::Machine(op, _) => {
            let second = op.info().dst[1];
            index == 1 && second.exists() && ty == if second.ty == IsaType::Mask { BOOL } else { B32 }
        }
        _ => false,
    };
    require(exists && is_value(ty), "its operand has no such result")
}

pub(super) fn check_constrained(function: &Function, id: ConstraintsId, operands: &[Value]) -> Check {
    let constraints = function.context.constraints.get(id).ok_or("the function has no such constraints")?;
    require(constraints.uses.len() == operands.len(), "it does not have one constraint for each operand")?;
    operands.iter().zip(&constraints.uses).try_for_each(|(&operand, &constraint)| match constraint {
        Constraint::Immediate(_) => Ok(()),
        Constraint::Tied(result) if usize::from(result) >= constraints.defs.len() => {
            Err("an operand is tied to no result")
        }
        _ => require(is_value(function[operand].ty), "an operand has no value"),
    })
}

/// Whether `ty` can stand in a slot of so many dwords.
fn suits(slot: Slot, dwords: u8, ty: Type) -> bool {
    slot.exists() && if ty == BOOL { slot.ty == IsaType::Mask } else { ty.dwords() == dwords }
}

fn check_machine(function: &Function, op: IsaOp, mods: Modifiers, ty: Type, types: &[Type]) -> Check {
    let isa = Isa::new(function.context.subtarget);
    require(isa.has(op), "the processor does not have this operation")?;
    let (info, inst) = (isa.info(op), wavelift_isa::Inst { mods, ..wavelift_isa::Inst::new(op) });
    let is_vector = info.class == Class::Valu;
    let (sources, extra) = types.split_at(types.len().min(info.src_count()));
    require(!is_vector || sources.len() == info.src_count(), "it has too few operands")?;
    for (index, (&source, slot)) in sources.iter().zip(info.src).enumerate() {
        let fits = if source == VOID { !is_vector } else { suits(slot, isa.src_dwords(&inst, index), source) };
        require(fits, "an operand does not suit its slot")?;
    }
    let has_fitting_extra = match *extra {
        [] => true,
        [old] if is_vector && is_dpp(mods.control) => old == ty,
        [vcc] if is_vector => vcc == BOOL,
        [m0] => m0 == B32 || m0 == VOID,
        _ => false,
    };
    require(has_fitting_extra, "it has too many operands")?;
    let gives =
        if ty == VOID { !is_vector || !info.dst[0].exists() } else { suits(info.dst[0], isa.dst_dwords(&inst, 0), ty) };
    require(gives, "its type is not that of its result")
}

fn check_addressed(function: &Function, op: IsaOp, ty: Type, types: &[Type]) -> Check {
    let isa = Isa::new(function.context.subtarget);
    require(isa.has(op), "the processor does not have this operation")?;
    let (info, wave) = (isa.info(op), function.context.subtarget.wave);
    let (address, data_slots) = match info.class {
        Class::Ds => (B32, &info.src[1..3]),
        Class::Flat | Class::Global => (B64, &info.src[1..2]),
        _ => return Err("it needs a DS, flat or global operation"),
    };
    let data = data_slots.iter().filter(|slot| slot.exists()).map(|slot| Type::of_dwords(slot.dwords(wave)));
    let expected: SmallVec<[Type; 3]> = std::iter::once(address).chain(data).collect();
    let rest_is_m0 = matches!(types.strip_prefix(expected.as_slice()), Some([] | [B32]));
    require(rest_is_m0, "an operand does not suit its slot")?;
    require(ty == VOID || suits(info.dst[0], info.dst[0].dwords(wave), ty), "its type is not that of its result")
}
