//! With xnack on, a page fault replays a whole run of memory instructions, so none may overwrite what one reads.

use wavelift_isa::Class;

use super::footprint::Footprint;
use crate::step::Step;
use crate::trap::{Result, Trap};

/// Longer runs than this are checked in parts, which keeps the cost of each instruction bounded.
const MAX_LENGTH: usize = 256;

/// The steps of the current run of scalar, or of vector, memory instructions.
#[derive(Default)]
pub struct Clause {
    members: Vec<u32>,
    is_scalar: bool,
    reads: super::RegSet,
    writes: super::RegSet,
}

impl Clause {
    #[inline(always)]
    pub fn advance(&mut self, steps: &[Step], id: u32, next: &Footprint) -> Result {
        if next.info.class == Class::Smem || next.is_vector_memory() {
            return self.extend(steps, id, next);
        }
        self.end();
        Ok(())
    }

    #[inline(always)]
    pub fn end(&mut self) {
        self.members.clear();
    }

    fn extend(&mut self, steps: &[Step], id: u32, next: &Footprint) -> Result {
        let is_scalar = next.info.class == Class::Smem;
        if self.members.is_empty() || self.is_scalar != is_scalar || self.members.len() == MAX_LENGTH {
            self.members.clear();
            (self.is_scalar, self.reads, self.writes) = (is_scalar, Default::default(), Default::default());
        }
        // A lone load may overwrite its address: it writes nothing until it can no longer fault.
        let follows_load = !self.writes.is_empty();
        (self.reads, self.writes) = (self.reads | next.reads, self.writes | next.writes);
        if follows_load && self.reads.meets(&self.writes) {
            let clobbered = self.reads & self.writes;
            let earlier = || self.members.iter().map(|&member| &steps[member as usize].footprint);
            let other = earlier().find(|member| member.touches.meets(&clobbered)).or(earlier().next_back());
            let message = format!(
                "a memory clause overwrites {}, which it reads, so an xnack replay would go wrong",
                clobbered.name()
            );
            return Err(Trap::new(message).against(other.unwrap_or(next).address));
        }
        self.members.push(id);
        Ok(())
    }
}
