//! Checks that a function keeps the invariants of [`crate::virt`], and with them all that allocation assumes.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Class, Isa, Reg};

use super::file::Dword;
use super::graph::{Graph, loop_end};
use super::rules::width;
use crate::context::{Constraint, Constraints, SCRATCH_RESOURCE};
use crate::convention::has_buffer_scratch;
use crate::virt::{BlockData, Exit, Function, Inst, Opcode, Operand};
use crate::{Block, Error, Origin};

type Check = Result<(), String>;

fn require(holds: bool, fault: &str) -> Check {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

/// Checks a function, before or after spilling.
///
/// # Errors
/// For the first invariant that it breaks, naming the block and the instruction.
pub fn verify(function: &Function) -> Result<(), Error> {
    let invalid =
        |origin, place: String, fault| Error { origin, message: format!("invalid machine IR{place}: {fault}") };
    context(function).map_err(|fault| invalid(Origin::NONE, String::new(), fault))?;
    let mut loops = Vec::new();
    let mut edges = 0_i64;
    for (block, data) in function.blocks.iter() {
        shape(function, block, data, &mut loops, &mut edges)
            .map_err(|fault| invalid(Origin::NONE, format!(" in {block}"), fault))?;
    }
    if edges != 0 {
        return Err(invalid(Origin::NONE, String::new(), "the successors and predecessors do not agree".to_owned()));
    }
    let mut seen = Seen { operands: vec![false; function.operands.len()], defined: vec![false; function.vregs.len()] };
    for (block, data) in function.blocks.iter() {
        for (index, inst) in data.insts.iter().enumerate() {
            let checked = operands(function, data, inst, &mut seen)
                .and_then(|()| position(block, data, index))
                .and_then(|()| opcode(function, data, inst));
            checked.map_err(|fault| invalid(inst.origin, format!(" at instruction {index} of {block}"), fault))?;
        }
    }
    match super::dominance::undefined_read(function) {
        Some(reg) => {
            Err(invalid(Origin::NONE, String::new(), format!("{reg} is read on a path that does not define it")))
        }
        None => Ok(()),
    }
}

fn context(function: &Function) -> Check {
    let (context, entry) = (&function.context, function.blocks.values().next());
    require(entry.is_some_and(|entry| entry.lanes), "the entry block is missing or not on the lane graph")?;
    require(function.vregs.len() <= Dword::MOST_VREGS, "it has too many registers")?;
    require(function.vregs.values().all(|class| (1..=32).contains(&class.dwords)), "a register is not 1 to 32 dwords")?;
    require(context.frame.slots.values().all(|slot| slot.align.is_power_of_two()), "an alignment is no power of two")?;
    require(
        context.frame.emergency_slot.is_none_or(|slot| context.frame.slots.is_valid(slot)),
        "the emergency slot does not exist",
    )?;
    Ok(context.check_registers()?)
}

/// Checks a block's edges. `loops` has the headers and last blocks of those that it may be in, and `edges` counts how
/// many more edges there are as successors than as predecessors.
fn shape(
    function: &Function,
    block: Block,
    data: &BlockData,
    loops: &mut Vec<(Block, Block)>,
    edges: &mut i64,
) -> Check {
    require(data.lanes || data.lane_preds.is_empty() && data.lane_succs.is_empty(), "it has lane edges but no lanes")?;
    require(
        !matches!(data.exit, Exit::Branch(_, taken, other) if taken == other),
        "both sides of its branch are one block",
    )?;
    while loops.pop_if(|(_, last)| *last < block).is_some() {}
    for graph in Graph::BOTH.into_iter().filter(|graph| graph.has(data)) {
        let (preds, succs) = (graph.preds(data), graph.succs(data));
        require(preds.iter().chain(&succs).all(|&other| function.blocks.is_valid(other)), "an edge leads to no block")?;
        require(preds.is_empty() == (block == Block(0)), "only the entry block has no predecessor")?;
        *edges += succs.len() as i64 - preds.len() as i64;
        let mut distinct = preds.to_vec();
        distinct.sort_unstable();
        require(distinct.windows(2).all(|pair| pair[0] != pair[1]), "it lists a predecessor twice")?;
        for &pred in preds {
            let theirs = graph.succs(&function.blocks[pred]);
            require(theirs.contains(&block), "a predecessor does not lead to it")?;
            require(theirs.len() == 1 || preds.len() == 1, "an edge into it is critical")?;
        }
        if preds.iter().any(|&pred| pred >= block) {
            require(
                matches!(preds, &[before, _] if before < block),
                "a header needs one block before it and then one latch",
            )?;
        }
        let entered_aside = |&(header, _): &(Block, Block)| preds.iter().any(|&pred| pred < header);
        require(!loops.last().is_some_and(entered_aside), "it is in a loop, but is entered from before the header")?;
    }
    if let Some(last) = loop_end(function, block) {
        require(loops.last().is_none_or(|&(_, outer)| last <= outer), "its loop overlaps the end of another")?;
        loops.push((block, last));
    }
    Ok(())
}

struct Seen {
    operands: Vec<bool>,
    defined: Vec<bool>,
}

fn operands(function: &Function, data: &BlockData, inst: &Inst, seen: &mut Seen) -> Check {
    let positions = inst.def_range().start..inst.use_range().end;
    require(positions.end <= function.operands.len(), "its operands do not exist")?;
    let may_repeat = matches!(inst.opcode, Opcode::Collect | Opcode::Reload | Opcode::SlotAddress);
    for position in positions {
        require(
            !std::mem::replace(&mut seen.operands[position], true),
            "it shares an operand with another instruction",
        )?;
        let is_result = inst.def_range().contains(&position);
        match function.operands[position] {
            Operand::Virtual { reg, first, dwords } => {
                let class = function.vregs.get(reg).ok_or("a register does not exist")?;
                require(
                    dwords > 0 && u32::from(first) + u32::from(dwords) <= class.dwords.into(),
                    "a part lies outside its register",
                )?;
                require(data.lanes || class.bank == Bank::Scalar, "a block without lanes has a vector operand")?;
                if is_result && !may_repeat {
                    require(dwords == class.dwords, "a result is only part of a register")?;
                    require(!std::mem::replace(&mut seen.defined[reg.index()], true), "a register is defined twice")?;
                }
            }
            Operand::Physical(reg, dwords) => {
                require(function.context.has_registers(reg, dwords.into()), "a physical register does not exist")?;
                let is_special = reg >= Reg::TTMP0 && reg.bank() == Bank::Scalar;
                let is_resource =
                    (reg, dwords) == (SCRATCH_RESOURCE, 4) && has_buffer_scratch(function.context.subtarget);
                let is_place = matches!(inst.opcode, Opcode::Spill | Opcode::Reload);
                require(is_special || is_resource || is_place, "a physical register is one that is allocated")?;
            }
            Operand::None => {}
            _ if is_result => return Err("a result is not a register".to_owned()),
            Operand::Slot(slot) => {
                require(function.context.frame.slots.is_valid(slot), "a stack object does not exist")?
            }
            Operand::Undef(dwords) => require((1..=32).contains(&dwords), "an undefined source is not 1 to 32 dwords")?,
            Operand::Inline(_) | Operand::Literal(_) => {}
        }
    }
    Ok(())
}

fn position(block: Block, data: &BlockData, index: usize) -> Check {
    match data.insts[index].opcode {
        Opcode::Phi => {
            require(index == 0 || data.insts[index - 1].opcode == Opcode::Phi, "a phi follows another instruction")
        }
        Opcode::Inputs(_) => require((block, index) == (Block(0), 0), "the inputs are not at the start"),
        Opcode::Return(_) | Opcode::TailCall(_) => {
            require(index + 1 == data.insts.len() && data.exit == Exit::Leave, "code follows the end of the function")
        }
        _ => Ok(()),
    }
}

fn bank(function: &Function, operand: Operand) -> Option<Bank> {
    match operand {
        Operand::Virtual { reg, .. } => Some(function.vregs[reg].bank),
        Operand::Physical(reg, _) => Some(reg.bank()),
        _ => None,
    }
}

fn opcode(function: &Function, data: &BlockData, inst: &Inst) -> Check {
    let (defs, uses) = (function.defs(inst), function.uses(inst));
    let bank = |operand| bank(function, operand);
    let is_sgprs = |operand, dwords| bank(operand) == Some(Bank::Scalar) && width(operand) == dwords;
    let is_vgprs = |operand: Operand| operand.vreg().is_some() && bank(operand) == Some(Bank::Vector);
    let is_indexed = |tuple, index: Operand, element| {
        let is_within = u32::try_from(inst.mods.imm).is_ok_and(|first| first + width(element) <= width(tuple));
        data.lanes && is_vgprs(tuple) && is_vgprs(element) && index.vreg().is_some() && is_sgprs(index, 1) && is_within
    };
    let fits = match (inst.opcode, defs, uses) {
        (Opcode::Machine(op), ..) => {
            let isa = Isa::new(function.context.subtarget);
            let info = isa.info(op);
            require(isa.has(op), "the processor does not have this operation")?;
            require(
                data.lanes || matches!(info.class, Class::Salu | Class::Sopp | Class::Smem),
                "a block without lanes has a vector operation",
            )?;
            let address = match info.class {
                Class::Scratch => Some(2),
                Class::Buffer => Some(3),
                _ => None,
            };
            let misplaced =
                |(index, source): (usize, &Operand)| matches!(source, Operand::Slot(_)) && Some(index) != address;
            require(!uses.iter().enumerate().any(misplaced), "a stack object is not the scalar address")?;
            let swaps = info.is(wavelift_isa::Traits::SWAP);
            defs.len() <= 2 && uses.len() <= 6 && (!swaps || defs.len() == 2 && uses.len() == 2)
        }
        (Opcode::Phi, &[result @ Operand::Virtual { reg, .. }], _) => {
            let preds = Graph::of(function.vregs[reg].bank).preds(data);
            require(
                uses.len() == preds.len() && !preds.is_empty(),
                "a phi does not have one source for each predecessor",
            )?;
            uses.iter().all(|&source| match source {
                Operand::Virtual { .. } => bank(source) == bank(result) && width(source) == width(result),
                other => matches!(other, Operand::Literal(_) | Operand::Inline(_) | Operand::Undef(_)),
            })
        }
        (Opcode::Collect, &[result], _) => {
            let is_aperture = |source: &Operand| matches!(*source, Operand::Physical(reg, 2..) if reg >= Reg::SHARED_BASE && reg.bank() == Bank::Scalar);
            require(!uses.iter().any(is_aperture), "a collect cannot read a 64-bit special register")?;
            uses.iter().map(|&source| width(source)).sum::<u32>() == width(result)
                && (bank(result) != Some(Bank::Scalar)
                    || uses.iter().all(|&it| bank(it).is_none_or(|bank| bank == Bank::Scalar)))
        }
        (Opcode::ReadIndexed, &[element], &[tuple, index]) => is_indexed(tuple, index, element),
        (Opcode::WriteIndexed, &[result], &[tuple, index, element]) => {
            is_indexed(tuple, index, element) && is_vgprs(result) && width(result) == width(tuple)
        }
        (Opcode::SlotAddress, &[result], [Operand::Slot(_)]) | (Opcode::ReadStackPointer, &[result], []) => {
            is_sgprs(result, 1)
        }
        (Opcode::SymbolAddress(_) | Opcode::GotAddress(_), &[result], []) => is_sgprs(result, 2),
        (Opcode::WriteStackPointer, [], &[source]) => {
            width(source) == 1 && bank(source).is_none_or(|bank| bank == Bank::Scalar)
        }
        (Opcode::Wait(_) | Opcode::AsyncMark | Opcode::AsyncWait(_) | Opcode::Fence | Opcode::Hint(_), [], []) => true,
        (Opcode::Spill, [], &[value @ Operand::Virtual { .. }, place])
        | (Opcode::Reload, &[value @ Operand::Virtual { .. }], &[place]) => {
            let (first, is_scalar) = (i64::from(inst.mods.imm), bank(value) == Some(Bank::Scalar));
            let ends_by = |first: i64, end: u32| first >= 0 && first + i64::from(width(value)) <= end.into();
            match place {
                Operand::Slot(_) => first >= 0 && (!is_scalar || ends_by(first % 32, 32)),
                Operand::Physical(vgpr, 1) if is_scalar => {
                    function.context.frame.lane_vgprs.contains(&vgpr)
                        && ends_by(first, function.context.subtarget.wave.lanes())
                }
                _ => false,
            }
        }
        (
            Opcode::Inputs(id) | Opcode::Call(id) | Opcode::TailCall(id) | Opcode::Return(id) | Opcode::Assembly(id),
            ..,
        ) => {
            let constraints = function.context.constraints.get(id).ok_or("its constraints do not exist")?;
            constrained(function, constraints, defs, uses)?;
            !matches!(inst.opcode, Opcode::Call(_) | Opcode::TailCall(_))
                || constraints.uses.first() == Some(&Constraint::Bank(Bank::Scalar)) && width(uses[0]) == 2
        }
        _ => false,
    };
    require(fits, "its operands do not suit its opcode")
}

fn constrained(function: &Function, constraints: &Constraints, defs: &[Operand], uses: &[Operand]) -> Check {
    require(
        (constraints.defs.len(), constraints.uses.len()) == (defs.len(), uses.len()),
        "it does not have one constraint an operand",
    )?;
    for (&constraint, &operand) in constraints.defs.iter().zip(defs).chain(constraints.uses.iter().zip(uses)) {
        if let Constraint::Fixed(reg) = constraint {
            require(function.context.has_registers(reg, width(operand).max(1)), "a fixed register does not exist")?;
        }
    }
    require(
        !constraints.defs.iter().any(|it| matches!(it, Constraint::Tied(_) | Constraint::Immediate(_))),
        "a result is tied or a constant",
    )?;
    let mut tied = vec![false; defs.len()];
    for constraint in &constraints.uses {
        if let Constraint::Tied(def) = *constraint {
            let is_free = tied.get_mut(usize::from(def)).is_some_and(|tied| !std::mem::replace(tied, true));
            require(is_free, "a source is tied to no result, or to the same as another")?;
        }
    }
    Ok(())
}
