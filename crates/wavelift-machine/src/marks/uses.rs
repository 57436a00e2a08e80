//! Which check a use of a marked value breaks, and the words for it.

use wavelift_isa::Reg;

use super::origin::{Memory, Origin, Site, Sites};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::memory::GlobalMemory;
use crate::place::Allocation;
use crate::trap::{Result, Trap};

#[derive(Clone, Copy)]
pub enum Use {
    /// It `may_be_harmless` if it is a load's, and stays within a table or a buffer resource whatever the value is.
    Address {
        may_be_harmless: bool,
    },
    Branch,
    /// To global memory. Unless it `is_whole`, all the bytes that the lane stores, the marked ones may be padding.
    Store {
        is_whole: bool,
    },
}

impl Use {
    fn check(self, origin: Origin) -> Option<Check> {
        let is_exact = !origin.is(Origin::INEXACT);
        Some(match self {
            Self::Store { is_whole: false } if origin.is(Origin::PAST_END) => Check::PossiblePastEnd,
            _ if origin.is(Origin::PAST_END) && is_exact => Check::PastEnd,
            _ if origin.is(Origin::PAST_END) => Check::PossiblePastEnd,
            Self::Address { may_be_harmless: false } if is_exact => Check::UnwrittenAddress,
            Self::Address { .. } => Check::UnwrittenIndex,
            Self::Branch => Check::UnwrittenBranch,
            Self::Store { .. } if origin.is(Origin::COMPUTED) => Check::UnwrittenResult,
            Self::Store { is_whole: true } => Check::UnwrittenCopy,
            Self::Store { is_whole: false } => return None,
        })
    }

    pub fn report(
        self,
        origin: Origin,
        lane: Option<usize>,
        sites: &Sites,
        memory: &GlobalMemory,
        findings: &mut Findings,
    ) -> Result {
        let Some(check) = self.check(origin) else { return Ok(()) };
        findings.report(check, || {
            let subject = match self {
                Self::Address { .. } => "an address depends on",
                Self::Branch => "a branch depends on",
                Self::Store { .. } if origin.is(Origin::COMPUTED) => "a result stored to global memory depends on",
                Self::Store { .. } => "a store to global memory copies",
            };
            let load = sites.load_of(origin);
            let allocation = load.and_then(|(site, offset)| allocation(site, offset, memory));
            let value = match (&allocation, origin.register()) {
                (Some(place), _) if origin.is(Origin::PAST_END) => format!("a value from past the end: {place}"),
                (Some(place), _) => format!("an unwritten value, loaded from {place}"),
                (None, Some(Reg::SCC)) => "an unwritten value, which scc held when the wave started".to_owned(),
                (None, Some(reg)) => format!("an unwritten value, which {} held when the wave started", reg.display(1)),
                (None, None) => "an unwritten value".to_owned(),
            };
            let mut trap = Trap::new(format!("{subject} {value}")).within(allocation);
            (trap.0.lane, trap.0.conflict) = (lane, load.map(|(site, _)| site.instruction));
            trap
        })
    }
}

fn allocation(site: Site, offset: u64, memory: &GlobalMemory) -> Option<Allocation> {
    let (name, size) = match site.memory {
        Memory::Global { base } => memory.region_at(base).map(|region| (&*region.name, region.size()))?,
        Memory::Lds { size } => return Some(Allocation::lds(offset, size as usize)),
        Memory::Scratch { size } => ("scratch", size.into()),
        Memory::RacedLds(_) => return None,
    };
    Some(Allocation { name: name.to_owned(), offset: offset as i64, size })
}
