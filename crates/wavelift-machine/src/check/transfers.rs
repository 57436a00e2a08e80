//! The LDS that pending asynchronous and tensor transfers read or write.

use std::ops::Range;

use super::counters::Queue;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::memory::{Access, AccessKind, Space};
use crate::trap::{Result, Trap};

struct Transfer {
    queue: Queue,
    serial: u32,
    instruction: u64,
    writes: bool,
    /// In order, and apart.
    pieces: Vec<Range<u64>>,
}

impl Transfer {
    fn conflicts_with(&self, access: &Access) -> bool {
        let next = self.pieces.partition_point(|piece| piece.end <= access.address);
        (self.writes || access.kind != AccessKind::Load)
            && self.pieces.get(next).is_some_and(|piece| piece.start < access.address + u64::from(access.bytes))
    }
}

#[derive(Default)]
pub struct Transfers(Vec<Transfer>);

impl Transfers {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, queue: Queue, serial: u32, instruction: u64, accesses: &[Access]) {
        let in_lds = accesses.iter().filter(|access| access.space == Space::Lds);
        let writes = in_lds.clone().any(|access| access.kind != AccessKind::Load);
        let mut pieces: Vec<_> =
            in_lds.map(|access| access.address..access.address + u64::from(access.bytes)).collect();
        pieces.sort_by_key(|piece| piece.start);
        pieces.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        self.0.push(Transfer { queue, serial, instruction, writes, pieces });
    }

    /// Forgets those of `queue` before the oldest that is left.
    pub fn retire(&mut self, queue: Queue, oldest: Option<u32>) {
        self.0.retain(|transfer| transfer.queue != queue || oldest.is_some_and(|oldest| transfer.serial >= oldest));
    }

    pub fn check(&self, accesses: &[Access], findings: &mut Findings) -> Result {
        for (index, transfer) in self.0.iter().enumerate() {
            let mut in_lds = accesses.iter().filter(|access| access.space == Space::Lds);
            let Some(access) = in_lds.find(|access| transfer.conflicts_with(access)) else { continue };
            findings.report(Check::PendingLoad, || {
                let counter = if transfer.queue == Queue::Tensor { "tensorcnt" } else { "asynccnt" };
                let behind = self.0[index + 1..].iter().filter(|later| later.queue == transfer.queue).count();
                let message = format!(
                    "LDS at {:#x} is used while a transfer is pending there; it needs {counter}({behind})",
                    access.address
                );
                Trap::new(message).in_lane(access.lane).against(transfer.instruction)
            })?;
        }
        Ok(())
    }
}
