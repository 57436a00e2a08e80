//! Spilling, after Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009).
//!
//! Needs SSA form. Afterwards the [demand](super::rules::Rules::demand) of every instruction fits the function's
//! limits. A function that fits already costs one comparison a bank; otherwise each bank that does not fit takes a
//! pass over the code and a new liveness analysis. SGPRs go first, because they take VGPRs to spill into.
//!
//! For each bank, [`walk`] decides on [`steps`], [`places`] finds room for what they store, and [`rewrite`] turns them
//! into instructions. Until then a spilled dword lies in a *cell*, which is only a name. So room is given to no more
//! than is ever loaded, and with all of the function in view.
//!
//! It departs from the paper in three ways. It counts dwords, not values. Distances are measured along the layout and
//! not through the graph, as a wave runs both sides of a divergent branch. And SSA form is not rebuilt: a reload
//! defines the same dwords again, which is all that assignment needs.

mod park;
mod places;
mod prepare;
mod rename;
mod rewrite;
mod steps;
mod storage;
mod walk;

pub use park::park;
use wavelift_isa::Bank;

use super::limits::Limits;
use super::liveness::Liveness;
use super::ranges::Ranges;
use super::webs::Webs;
use crate::Error;
use crate::virt::Function;

/// Spills until the function fits, and returns its liveness and limits as they then are.
pub(super) fn fit(function: &mut Function) -> Result<(Liveness, Limits), Error> {
    let (liveness, limits) = analyze(function);
    if crate::regset::BANKS.into_iter().all(|bank| limits.fits(bank)) {
        return Ok((liveness, limits));
    }
    make_fit(function, liveness, limits)
}

#[inline(never)]
fn make_fit(function: &mut Function, mut liveness: Liveness, mut limits: Limits) -> Result<(Liveness, Limits), Error> {
    let mut prepared = false;
    // Spilled SGPRs take VGPRs, and spilled VGPRs take the AGPRs that are left over.
    for bank in [Bank::Scalar, Bank::Accumulator, Bank::Vector] {
        if limits.fits(bank) {
            continue;
        }
        if !is_in_ssa_form(function, bank) {
            return Err(limits.overflow(bank));
        }
        if !std::mem::replace(&mut prepared, true) && prepare::turn_into_collects(function) {
            (liveness, limits) = analyze(function);
        }
        spill_bank(function, &liveness, &limits, bank)?;
        (liveness, limits) = analyze(function);
    }
    if prepared {
        rename::rename_local_stays(function, &liveness);
        // The order within live sets guides assignment, and must not depend on whether this pass ran separately.
        liveness = Liveness::with_demand(function);
    }
    match crate::regset::BANKS.into_iter().find(|&bank| !limits.fits(bank)) {
        Some(bank) => Err(limits.overflow(bank)),
        None => Ok((liveness, limits)),
    }
}

fn analyze(function: &Function) -> (Liveness, Limits) {
    let liveness = Liveness::with_demand(function);
    let limits = Limits::new(function, &liveness);
    (liveness, limits)
}

/// Whether each register of a bank has one definition. It may not, in stored code that was spilled before.
fn is_in_ssa_form(function: &Function, bank: Bank) -> bool {
    let redefined = super::liveness::redefined(function);
    !function.vregs.values().zip(redefined).any(|(class, is_redefined)| is_redefined && class.bank == bank)
}

fn spill_bank(function: &mut Function, liveness: &Liveness, limits: &Limits, bank: Bank) -> Result<(), Error> {
    let Ranges { pieces, block_starts } = Ranges::new(function, liveness);
    let webs = Webs::new(function, liveness, pieces);
    let steps = walk::decide(function, liveness, limits, &webs, &block_starts, bank)?;
    let places = places::assign(function, liveness, limits, &webs, &steps, bank);
    rewrite::apply(function, &steps, &places, bank);
    Ok(())
}
