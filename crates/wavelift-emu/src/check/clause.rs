//! With xnack on, a page fault replays a whole run of memory instructions, so none may overwrite what one reads.

use std::collections::VecDeque;

use wavelift_isa::Class;

use super::footprint::{Footprint, RegSet};
use crate::step::Step;
use crate::trap::{Result, Trap};

/// LLVM looks no further back than this, and emits longer clauses that do overwrite their inputs. Those are exempt.
const REACH: usize = 5;

/// The last steps of the current run of scalar, or of vector, memory instructions.
#[derive(Default)]
pub struct Clause {
    members: VecDeque<u32>,
    is_scalar: bool,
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
        if std::mem::replace(&mut self.is_scalar, is_scalar) != is_scalar {
            self.end();
        }
        let earlier = || self.members.iter().rev().map(|&member| &steps[member as usize].footprint);
        let writes = earlier().fold(RegSet::default(), |writes, member| writes | member.writes);
        // A lone load may overwrite its address: it writes nothing until it can no longer fault.
        if !writes.is_empty() {
            let clobbered = earlier().fold(next.reads, |reads, member| reads | member.reads) & (writes | next.writes);
            if !clobbered.is_empty() {
                let other = earlier().find(|member| member.touches.meets(&clobbered)).or(earlier().next());
                let name = clobbered.name();
                let message =
                    format!("a memory clause overwrites {name}, which it reads, so an xnack replay would go wrong");
                return Err(Trap::new(message).against(other.unwrap_or(next).address));
            }
        }
        if self.members.len() == REACH {
            self.members.pop_front();
        }
        self.members.push_back(id);
        Ok(())
    }
}
