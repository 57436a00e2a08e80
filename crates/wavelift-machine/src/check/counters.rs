//! Memory instructions in flight, and the waits that prove them complete.
//!
//! The emulator performs every access at once. This tracks when hardware would guarantee it, which is only after a
//! wait: an operation of an ordered queue is complete once the count allowed is no more than the operations behind it.

use std::collections::VecDeque;
use std::ops::Range;

use wavelift_isa::{Class, Op, Operand, Traits};
use wavelift_target::Features;
use wavelift_target::architecture::{HalfLoads, WaitCounters};

use super::footprint::{Footprint, Part, RegSet, Summary};
use super::transfers::Transfers;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::{Access, AccessKind, Space, Traffic};
use crate::trap::{Result, Trap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Vector memory loads, and on GFX9 stores too.
    Load,
    Store,
    Lds,
    /// Scalar memory and messages, which complete in any order.
    Scalar,
    /// Transfers between memory and LDS that only the program waits for.
    Async,
    Tensor,
}

impl Queue {
    pub const COUNT: usize = 6;
    pub const ALL: [Self; Self::COUNT] = [Self::Load, Self::Store, Self::Lds, Self::Scalar, Self::Async, Self::Tensor];

    fn wait_name(self, machine: &Machine) -> &'static str {
        match machine.architecture().counters {
            WaitCounters::Split => ["loadcnt", "storecnt", "dscnt", "kmcnt", "asynccnt", "tensorcnt"][self as usize],
            WaitCounters::Combined => ["vmcnt", "vscnt", "lgkmcnt", "lgkmcnt"][self as usize],
        }
    }
}

/// What an instruction does to the counters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Issue(Queue),
    /// This queue if any lane reaches memory, and LDS's if any reaches that.
    IssueFlat(Queue),
    /// How many operations each queue may still hold.
    Wait([u8; Queue::COUNT]),
}

impl Effect {
    pub fn of(machine: &Machine, footprint: &Footprint) -> Self {
        use Op::*;
        const ANY: u8 = u8::MAX;
        let (inst, info) = (&footprint.inst, footprint.info);
        let imm = inst.mods.imm as u16;
        let (low, high) = (imm as u8 & 63, (imm >> 8) as u8 & 63);
        let is_store =
            info.is(Traits::WRITES_BACK) || info.is(Traits::STORE | Traits::ATOMIC) && inst.dst[0] == Operand::None;
        let vector_queue = if is_store && machine.has(Features::VSCNT) { Queue::Store } else { Queue::Load };
        match (info.class, inst.op) {
            (Class::Smem, _) | (_, S_SENDMSG | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 | S_GET_BARRIER_STATE) => {
                Self::Issue(Queue::Scalar)
            }
            (Class::Tensor, _) => Self::Issue(Queue::Tensor),
            _ if info.is(Traits::ASYNC) => Self::Issue(Queue::Async),
            (_, FLAT_PREFETCH_B8 | GLOBAL_PREFETCH_B8) => Self::None,
            (_, S_WAIT_ASYNCCNT) => Self::Wait([ANY, ANY, ANY, ANY, low, ANY]),
            (_, S_WAIT_TENSORCNT) => Self::Wait([ANY, ANY, ANY, ANY, ANY, low]),
            (Class::Ds, _) => Self::Issue(Queue::Lds),
            (Class::Flat, _) => Self::IssueFlat(vector_queue),
            (Class::Global | Class::Scratch | Class::Buffer, _) => Self::Issue(vector_queue),
            (_, S_WAITCNT) => {
                let counts = machine.isa().unpack_waitcnt(imm);
                Self::Wait([counts.vm, ANY, counts.lgkm, counts.lgkm, ANY, ANY])
            }
            (_, S_WAITCNT_VMCNT | S_WAIT_LOADCNT) => Self::Wait([low, ANY, ANY, ANY, ANY, ANY]),
            (_, S_WAITCNT_VSCNT | S_WAIT_STORECNT) => Self::Wait([ANY, low, ANY, ANY, ANY, ANY]),
            (_, S_WAITCNT_LGKMCNT) => Self::Wait([ANY, ANY, low, low, ANY, ANY]),
            (_, S_WAIT_DSCNT) => Self::Wait([ANY, ANY, low, ANY, ANY, ANY]),
            (_, S_WAIT_KMCNT) => Self::Wait([ANY, ANY, ANY, low, ANY, ANY]),
            (_, S_WAIT_LOADCNT_DSCNT) => Self::Wait([high, ANY, low, ANY, ANY, ANY]),
            (_, S_WAIT_STORECNT_DSCNT) => Self::Wait([ANY, high, low, ANY, ANY, ANY]),
            (_, S_WAIT_IDLE) => Self::Wait([0; Queue::COUNT]),
            _ => Self::None,
        }
    }
}

struct Operation {
    /// The number of its step.
    step: u32,
    /// Its position among the wave's memory instructions.
    serial: u32,
    /// The LDS that it fills.
    lds: Range<u64>,
    /// The flat accesses directly behind it that count here, but went to the other memory.
    idle_behind: u8,
    /// Whether a wait has proved it complete, if those leave the counter in order.
    is_presumed_complete: bool,
}

/// The rule that `next` breaks, if any, by touching the target of a pending load.
fn conflict(machine: &Machine, load: &Footprint, next: &Footprint, follows_in_order: bool) -> Option<Check> {
    let (target, part) = (load.inst.dst[0], load.data_part());
    // A load may overwrite what an earlier load of the same ordered queue writes, but a D16 one also keeps a half.
    if follows_in_order && !next.reads.meets_operand(target) {
        let keeps_pending_half = next.data_part() != Part::Whole && next.data_part() != part;
        return keeps_pending_half.then_some(Check::D16Halves);
    }
    let for_other_half = match machine.emulation().half_loads {
        HalfLoads::Nobody => Check::PendingLoad,
        HalfLoads::MemoryInstructions if next.is_valu() => Check::D16Valu,
        HalfLoads::MemoryInstructions | HalfLoads::Anybody => Check::D16Halves,
    };
    let is_other_half = match part {
        Part::Low => next.uses_only(Part::High, target),
        Part::High => next.uses_only(Part::Low, target),
        Part::Whole => false,
    };
    Some(if is_other_half { for_other_half } else { Check::PendingLoad })
}

impl Operation {
    fn footprint<'a>(&self, steps: &'a [impl AsRef<Footprint>]) -> &'a Footprint {
        steps[self.step as usize].as_ref()
    }
}

/// No counter goes higher, so a wave stalls rather than have more in flight.
const CAPACITY: usize = 63;

#[derive(Default)]
pub struct Counters {
    queues: [VecDeque<Operation>; Queue::COUNT],
    /// The registers that the queues have yet to write, if that has been worked out since an operation completed.
    awaited: Option<Summary>,
    /// How many memory instructions the wave has issued.
    pub issued: u32,
    loads_to_lds: usize,
    /// Whether any operation may have idle accesses behind it.
    has_idle: bool,
    transfers: Transfers,
}

impl Counters {
    pub fn reset(&mut self) {
        self.wait([0; Queue::COUNT]);
        (self.issued, self.has_idle) = (0, false);
    }

    /// Whether an instruction that touches these registers needs [`Self::check`].
    #[inline(always)]
    pub fn may_await(&mut self, steps: &[impl AsRef<Footprint>], touches: &Summary) -> bool {
        let awaited = self.awaited.get_or_insert_with(|| {
            let mut awaited = Summary::default();
            self.queues.iter().flatten().for_each(|operation| awaited.add(&operation.footprint(steps).target));
            awaited
        });
        awaited.meets(touches)
    }

    #[cold]
    pub fn check(
        &self,
        machine: &Machine,
        steps: &[impl AsRef<Footprint>],
        footprint: &Footprint,
        effect: Effect,
        findings: &mut Findings,
    ) -> Result {
        if footprint.needs_idle_memory {
            self.check_idle(machine, steps, findings)?;
        }
        self.check_overlap(machine, steps, footprint, effect, findings)
    }

    #[cold]
    fn check_idle(&self, machine: &Machine, steps: &[impl AsRef<Footprint>], findings: &mut Findings) -> Result {
        for queue in [Queue::Load, Queue::Store, Queue::Scalar] {
            let Some(pending) = self.queues[queue as usize].back() else { continue };
            findings.report(Check::SystemStore, || {
                let counter = queue.wait_name(machine);
                let message =
                    format!("a store at system scope could overtake an earlier access; it needs {counter}(0)");
                Trap::new(message).against(pending.footprint(steps).address)
            })?;
        }
        Ok(())
    }

    #[cold]
    fn check_overlap(
        &self,
        machine: &Machine,
        steps: &[impl AsRef<Footprint>],
        footprint: &Footprint,
        effect: Effect,
        findings: &mut Findings,
    ) -> Result {
        for queue in Queue::ALL {
            let follows_in_order = match (queue, effect) {
                (Queue::Load, Effect::Issue(Queue::Load) | Effect::IssueFlat(Queue::Load)) => {
                    machine.has(Features::VMEM_WRITE_VGPR_IN_ORDER)
                }
                (Queue::Lds, Effect::Issue(Queue::Lds)) => true,
                _ => false,
            };
            for (behind, operation) in self.queues[queue as usize].iter().rev().enumerate() {
                let load = operation.footprint(steps);
                if !footprint.touches.meets_operand(load.inst.dst[0]) {
                    continue;
                }
                let Some(mut check) = conflict(machine, load, footprint, follows_in_order) else { continue };
                // LLVM counts on that order wherever stores have their own counter. No manual promises it.
                if operation.is_presumed_complete && machine.has(Features::VSCNT) {
                    check = Check::FlatOrder;
                }
                findings.report(check, || {
                    let registers = footprint.touches & RegSet::of([load.inst.dst[0]]);
                    let read = registers & footprint.reads;
                    let (name, verb) =
                        if read.is_empty() { (registers.name(), "overwritten") } else { (read.name(), "read") };
                    let what = match check {
                        Check::D16Halves | Check::D16Valu => {
                            format!("half of {name} is {verb} while a load to its other half is pending")
                        }
                        _ => format!("{name} is {verb} while its load is pending"),
                    };
                    let (counter, count) = (queue.wait_name(machine), if queue == Queue::Scalar { 0 } else { behind });
                    Trap::new(format!("{what}; it needs {counter}({count})")).against(load.address)
                })?;
            }
        }
        Ok(())
    }

    /// Whether LDS accesses must be shown to [`Self::check_lds`].
    pub fn is_filling_lds(&self) -> bool {
        self.loads_to_lds != 0 || !self.transfers.is_empty()
    }

    pub fn check_lds(&self, steps: &[impl AsRef<Footprint>], accesses: &[Access], findings: &mut Findings) -> Result {
        self.transfers.check(accesses, findings)?;
        let fills = self.queues[Queue::Load as usize].iter().rev().enumerate();
        for (behind, fill) in fills.filter(|(_, operation)| !operation.lds.is_empty()) {
            if let Some(access) =
                accesses.iter().find(|access| access.space == Space::Lds && fill.lds.contains(&access.address))
            {
                findings.report(Check::PendingLoad, || {
                    let address = access.address;
                    let message =
                        format!("LDS at {address:#x} is used while a load to it is pending; it needs vmcnt({behind})");
                    Trap::new(message).in_lane(access.lane).against(fill.footprint(steps).address)
                })?;
            }
        }
        Ok(())
    }

    /// Records a memory instruction that has just executed.
    pub fn issue(&mut self, steps: &[impl AsRef<Footprint>], step: u32, effect: Effect, traffic: &Traffic) {
        self.issued = self.issued.wrapping_add(1);
        let (first, second) = match effect {
            Effect::Issue(queue) => (Some(queue), None),
            Effect::IssueFlat(queue) => (
                (traffic.reached_memory || !traffic.reached_lds).then_some(queue),
                (traffic.reached_lds || !traffic.reached_memory).then_some(Queue::Lds),
            ),
            Effect::None | Effect::Wait(_) => return,
        };
        if let Effect::IssueFlat(queue) = effect
            && (first.is_none() || second.is_none())
            && let Some(latest) = self.queues[if first.is_none() { queue } else { Queue::Lds } as usize].back_mut()
        {
            (latest.idle_behind, self.has_idle) = (latest.idle_behind.saturating_add(1), true);
        }
        let footprint = steps[step as usize].as_ref();
        let mut filled =
            traffic.accesses.iter().filter(|access| access.space == Space::Lds && access.kind != AccessKind::Load);
        let is_async = footprint.info.is(Traits::ASYNC);
        let lds = match (footprint.is_load_to_lds() && !is_async).then(|| filled.next()).flatten() {
            Some(first) => first.address..filled.next_back().unwrap_or(first).address + u64::from(first.bytes),
            None => 0..0,
        };
        self.loads_to_lds += usize::from(!lds.is_empty());
        if let Some(awaited) = &mut self.awaited {
            awaited.add(&footprint.target);
        }
        for queue in [first, second] {
            let Some(queue) = queue else { continue };
            let operations = &mut self.queues[queue as usize];
            // Scalar operations that write no register never need to be found again.
            if queue == Queue::Scalar && operations.len() > CAPACITY {
                operations.retain(|operation| !RegSet::of([operation.footprint(steps).inst.dst[0]]).is_empty());
            }
            let (serial, lds) = (self.issued, lds.clone());
            operations.push_back(Operation { step, serial, lds, idle_behind: 0, is_presumed_complete: false });
            if queue != Queue::Scalar && operations.len() > CAPACITY {
                self.retire(queue, CAPACITY);
            }
            if is_async {
                self.issue_transfer(queue, footprint, &traffic.accesses);
            }
        }
    }

    /// Those who wait at a barrier in LDS for a transfer need no counter, so one that arrives there counts as complete.
    #[cold]
    fn issue_transfer(&mut self, queue: Queue, footprint: &Footprint, accesses: &[Access]) {
        self.transfers.add(queue, self.issued, footprint.address, accesses);
        if accesses.iter().any(|access| access.kind == AccessKind::Atomic) {
            self.retire(queue, 0);
        }
    }

    /// How many operations `queue` may hold.
    pub fn outstanding(&self, queue: Queue) -> usize {
        self.queues[queue as usize].len()
    }

    pub fn wait(&mut self, counts: [u8; Queue::COUNT]) {
        for (queue, count) in Queue::ALL.into_iter().zip(counts) {
            if self.queues[queue as usize].len() > count.into() && (queue != Queue::Scalar || count == 0) {
                self.retire(queue, count.into());
            }
        }
        if self.has_idle {
            self.presume_complete(counts);
        }
    }

    #[cold]
    fn presume_complete(&mut self, counts: [u8; Queue::COUNT]) {
        self.has_idle = false;
        for queue in [Queue::Load, Queue::Lds] {
            let (count, mut behind) = (counts[queue as usize], 0);
            for operation in self.queues[queue as usize].iter_mut().rev() {
                behind += usize::from(operation.idle_behind);
                operation.is_presumed_complete |= behind >= count.into() && usize::from(count) <= CAPACITY;
                self.has_idle |= operation.idle_behind != 0;
                behind += 1;
            }
        }
    }

    fn retire(&mut self, queue: Queue, remaining: usize) {
        let operations = &mut self.queues[queue as usize];
        let complete = operations.drain(..operations.len() - remaining);
        if self.loads_to_lds != 0 {
            self.loads_to_lds -= complete.filter(|operation| !operation.lds.is_empty()).count();
        } else {
            drop(complete);
        }
        if !self.transfers.is_empty() {
            self.transfers.retire(queue, operations.front().map(|oldest| oldest.serial));
        }
        // Stores write no register.
        if queue != Queue::Store {
            self.awaited = None;
        }
    }

    /// For each queue, a serial number up to which all of its operations are complete.
    pub fn completed(&self) -> [u32; Queue::COUNT] {
        self.queues.each_ref().map(|queue| queue.front().map_or(self.issued, |oldest| oldest.serial.wrapping_sub(1)))
    }
}
