//! Operands of inline assembly in registers that the function needs for its stack.
//!
//! The allocator gets a stand-in among the SGPRs that the statement does not name. The text gains moves between the two,
//! and sets the stack registers aside meanwhile, so that the code around it finds them unchanged.

use std::fmt::Write;
use std::ops::Range;

use wavelift_isa::Reg;
use wavelift_mir::context::{BASE_POINTER, Constraint, RETURN_ADDRESS, SCRATCH_RESOURCE, STACK_POINTER};
use wavelift_target::Features;

use super::statement::Statement;
use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

/// A set of numbered SGPRs.
type Sgprs = u128;

fn run(first: Reg, count: u16) -> Sgprs {
    if first < Reg::VCC_LO { ((1 << count) - 1) << first.0 } else { 0 }
}

fn members(set: Sgprs) -> impl Iterator<Item = Reg> {
    (0..Reg::VCC_LO.0).filter(move |index| set >> index & 1 != 0).map(Reg::sgpr)
}

/// Takes the first `count` aligned registers of `range` that are not `taken`.
fn take(taken: &mut Sgprs, count: u16, range: Range<u16>) -> Option<Reg> {
    let mut firsts = range.clone().step_by(count.next_power_of_two().min(4).into()).map(Reg::sgpr);
    let first = firsts.find(|&first| first.0 + count <= range.end && run(first, count) & *taken == 0)?;
    *taken |= run(first, count);
    Some(first)
}

impl Lowering<'_> {
    /// Those that the function may come to need.
    fn stack_registers(&self) -> Sgprs {
        let context = &self.b.context;
        let resource = if self.has(Features::ARCHITECTED_FLAT_SCRATCH) { 0 } else { run(SCRATCH_RESOURCE, 4) };
        match context.is_kernel {
            true if self.abi.own.has_calls() || context.frame.has_dynamic_allocas => resource | run(STACK_POINTER, 1),
            true => resource,
            false => resource | run(STACK_POINTER, BASE_POINTER.0 + 1 - STACK_POINTER.0),
        }
    }

    /// Gives each operand in a stack register a stand-in. `sizes` are the dwords of the outputs and then of the inputs.
    pub(super) fn spare_stack_registers(&self, statement: &mut Statement, sizes: &[u16]) -> Result {
        let (stack, outputs) = (self.stack_registers(), statement.constraints.defs.len());
        let constraints = statement.constraints.defs.iter().chain(&statement.constraints.uses);
        let fixed = |(constraint, &size): (&Constraint, &u16)| match *constraint {
            Constraint::Fixed(first) => run(first, size),
            _ => 0,
        };
        let places: Vec<Sgprs> = constraints.zip(sizes).map(fixed).collect();
        let named = places.iter().fold(0, |all, place| all | place);
        if named & stack == 0 {
            return Ok(());
        }
        let mut filled = 0;
        for place in &places[outputs..] {
            if let Some(reg) = members(filled & place).next() {
                return unsupported!("the constraints put two values in {}", reg.display(1));
            }
            filled |= place;
        }

        let clobbered = statement.constraints.clobbers.iter().fold(0, |all, &reg| all | run(reg, 1));
        let mut taken = named | clobbered | stack | run(RETURN_ADDRESS, 2);
        let room = 0..self.b.context.subtarget.addressable_sgprs().min(Reg::VCC_LO.0 as u32 - 1) as u16;
        let displaced: Vec<usize> = (0..places.len()).filter(|&index| places[index] & stack != 0).collect();
        let needs = members(named & stack).map(|_| 1).chain(displaced.iter().map(|&index| sizes[index]));
        // Without room the constraints stay. Allocation refuses them if the function does turn out to need the registers.
        let Some(found) = needs.map(|count| take(&mut taken, count, room.clone())).collect::<Option<Vec<Reg>>>() else {
            return Ok(());
        };
        let (asides, stand_ins) = found.split_at(found.len() - displaced.len());

        let (mut before, mut after, mut restore) = (String::new(), String::new(), String::new());
        let copy = |text: &mut String, to: Reg, from: Reg| {
            // Writing to a string cannot fail.
            let _ = write!(text, "\ns_mov_b32 {}, {}\n", to.display(1), from.display(1));
        };
        for (reg, &aside) in members(named & stack).zip(asides) {
            copy(&mut before, aside, reg);
            copy(&mut restore, reg, aside);
            statement.constraints.clobbers.push(aside);
        }
        for (&index, &stand_in) in displaced.iter().zip(stand_ins) {
            let place = places[index];
            let uses = &mut statement.constraints.uses;
            let tied = uses.iter().position(|&it| index < outputs && it == Constraint::Tied(index as u8));
            match index.checked_sub(outputs) {
                Some(input) => uses[input] = Constraint::Fixed(stand_in),
                None => statement.constraints.defs[index] = Constraint::Fixed(stand_in),
            }
            for (reg, other) in members(place).zip(members(run(stand_in, sizes[index]))) {
                if index >= outputs || tied.is_some() {
                    copy(&mut before, reg, other);
                }
                if index < outputs {
                    copy(&mut after, other, reg);
                }
            }
            let name = Reg::sgpr(place.trailing_zeros() as u16).display(sizes[index] as u8).to_string();
            statement.named.extend(tied.map(|input| (outputs + input, name.clone())));
            statement.named.push((index, name));
            statement.constraints.clobbers.extend(members(place & !stack));
        }
        statement.constraints.clobbers.retain(|&reg| run(reg, 1) & named & stack == 0);
        statement.before.insert_str(0, &before);
        statement.after += &(after + &restore);
        Ok(())
    }
}
