//! Follows [marks](crate::marks) through every instruction but the data of loads and stores.
//!
//! Needs: each step's action, which must change only the registers in its footprint if it is an ALU's.
//!
//! Guarantees: a bit of a result is marked only if other values of the marked source bits do change it, or change its
//! element if that is a float. The instruction is simply tried on such values, so no operation has a rule of its own that
//! could disagree with its semantics. A dependence that no trial shows is missed.
//!
//! Cost: some thirty host instructions if the sources are clean in the active lanes. Otherwise up to six more executions.

mod flow;
mod rule;
mod trial;

pub use flow::Flow;
pub use trial::Trials;
use wavelift_isa::Reg;

use self::rule::{Input, Rule};
use crate::action::Action;
use crate::check::Footprint;
use crate::machine::Machine;
use crate::marks::{Cell, Origin, SCC_SLOT, Use, Word};
use crate::row::lanes_of;
use crate::trap::Result;
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// An address of which no more bits than this are marked may be an index into a table.
const INDEX_BITS: u32 = 16;

/// Executes an instruction that [`Flow::passes_clean`] did not let through.
#[inline(never)]
pub fn execute(
    machine: &Machine,
    footprint: &Footprint,
    flow: &Flow,
    action: &Action,
    wave: &mut Wave,
    group: &mut Workgroup,
    trials: &mut Trials,
) -> Result {
    match flow.rule(machine, footprint) {
        Rule::Alu(alu) => {
            trial::execute(alu, action, wave, group, trials)?;
            return if footprint.writes_exec() { check_exec(footprint, wave, group) } else { Ok(()) };
        }
        &Rule::ReadLane { row, lane, target } => {
            let first_active = || lanes_of(wave.exec()).next().unwrap_or(0);
            let lane = lane.map_or_else(first_active, |lane| lane.read(wave) as usize % wave.lanes);
            wave.marks.set_scalar(target, wave.marks.lane(row, lane));
            action(wave, group)?;
            return if footprint.writes_exec() { check_exec(footprint, wave, group) } else { Ok(()) };
        }
        &Rule::WriteLane { source, lane, row } => {
            let word = source.map_or_else(Word::default, |source| wave.marks.word(source, 0));
            wave.marks.set_lane(row, lane.read(wave) as usize % wave.lanes, word);
            return action(wave, group);
        }
        Rule::Address { inputs, lanes_matter, is_load, is_range_checked } => {
            let lanes = if *lanes_matter { wave.exec() } else { 1 };
            let marked = inputs.iter().fold(0, |all, input| all | wave.marks.lanes_marked(input.cell, input.bits));
            for lane in lanes_of(marked & lanes) {
                let Some((origin, bits)) = address_marks(inputs, wave, lane) else { continue };
                let may_be_harmless = *is_load && (*is_range_checked || bits <= INDEX_BITS);
                group.report_use(Use::Address { may_be_harmless }, origin, lanes_matter.then_some(lane))?;
            }
        }
        Rule::Branch(inputs) => check_branch(inputs, wave, group)?,
        Rule::Opaque => {}
    }
    flow.clear_results(wave);
    action(wave, group)
}

fn origin_among(word: Word, bits: u32) -> Origin {
    word.origins[usize::from((word.bits & bits) as u16 == 0)]
}

/// The surest origin of a lane's address, and how many of its bits are marked.
fn address_marks(inputs: &[Input], wave: &Wave, lane: usize) -> Option<(Origin, u32)> {
    let words = inputs.iter().map(|input| (wave.marks.word(input.cell, lane), input.bits));
    let marked = words.filter(|(word, bits)| word.bits & bits != 0);
    let count = marked.clone().map(|(word, bits)| (word.bits & bits).count_ones()).sum();
    let origin = marked.map(|(word, bits)| origin_among(word, bits)).min_by_key(|origin| origin.is(Origin::INEXACT))?;
    Some((origin, count))
}

/// A branch asks whether SCC or VCC is zero, which one written bit that is set decides.
fn check_branch(slots: &[u8], wave: &mut Wave, group: &mut Workgroup) -> Result {
    let is_decided = |&slot: &u8| wave.get(Cell::scalar_register(slot)) & !wave.marks.scalar(slot).bits != 0;
    // Scalar code that runs while no lane is active works on whatever the vector code before it left unwritten.
    if slots.iter().any(is_decided) || wave.exec() == 0 {
        return Ok(());
    }
    let word = slots.iter().map(|&slot| wave.marks.scalar(slot)).find(|word| word.bits != 0);
    slots.iter().for_each(|&slot| wave.marks.set_scalar(slot, Word::default()));
    word.map_or(Ok(()), |word| group.report_use(Use::Branch, origin_among(word, u32::MAX), None))
}

/// A lane's branch is its bit of EXEC. Once that is reported, the masks that go with it count as written.
fn check_exec(footprint: &Footprint, wave: &mut Wave, group: &mut Workgroup) -> Result {
    let words = (0..wave.lanes / 32).map(|part| (part, wave.marks.scalar(Reg::EXEC_LO.0 as u8 + part as u8)));
    let Some((part, word)) = words.into_iter().find(|(_, word)| word.bits != 0) else { return Ok(()) };
    wave.marks.scalars &= !(footprint.touches.scalars() | 1 << SCC_SLOT);
    let lane = 32 * part + word.bits.trailing_zeros() as usize;
    group.report_use(Use::Branch, origin_among(word, u32::MAX), Some(lane))
}
