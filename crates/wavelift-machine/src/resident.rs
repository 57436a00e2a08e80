//! A workgroup that has started and not ended.

use crate::check::Monitor;
use crate::cycles::Recorder;
use crate::machine::Machine;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::row::Row;
use crate::start::FreshWave;
use crate::wave::Wave;
use crate::workgroup::{Barrier, Workgroup};

/// A wave and what is observed of it.
pub struct Slot {
    pub wave: Wave,
    pub monitor: Monitor,
    /// It is there if the cycle model traces the wave.
    pub recorder: Option<Box<Recorder>>,
    /// The last instruction that it executed.
    pub last_address: u64,
}

/// A workgroup's whole state. It belongs to the [`Interpreter`](crate::Interpreter) that started it.
pub struct Resident<'a> {
    pub(crate) id: [u32; 3],
    pub(crate) slots: Vec<Slot>,
    pub(crate) group: Workgroup<'a>,
}

impl<'a> Resident<'a> {
    pub(crate) fn new(memory: &'a GlobalMemory) -> Self {
        Self { id: [0; 3], slots: Vec::new(), group: Workgroup::new(memory) }
    }

    /// About how much of the host's memory a workgroup of this many waves takes, without its scratch.
    pub fn bytes(program: &Program, waves: usize) -> usize {
        let rows = usize::from(program.machine.vgprs + program.machine.agprs);
        size_of::<Self>() + 2 * program.lds_bytes as usize + waves * (size_of::<Slot>() + rows * size_of::<Row>())
    }

    /// The address in global memory that it last polled.
    pub fn polled_address(&self) -> Option<u64> {
        self.group.activity.repeated_address
    }

    /// Has the cycle model trace it, and not only count its instructions. It must not have run yet.
    pub fn sample(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.recorder = Some(Box::default()));
        self.group.traffic.is_timed = true;
    }

    /// Becomes a new workgroup, in the memory of the one that it was.
    pub(crate) fn start(
        &mut self,
        program: &Program<'a>,
        machine: &Machine,
        id: [u32; 3],
        count: usize,
        initialize: &dyn Fn(&mut FreshWave),
    ) {
        let Self { slots, group, .. } = self;
        slots.truncate(count);
        for index in slots.len()..count {
            let wave = Wave::new(index as u32, machine.lanes());
            slots.push(Slot { wave, monitor: Monitor::default(), recorder: None, last_address: 0 });
        }
        let follows_values = program.checks.follow_values();
        for slot in slots {
            initialize(&mut FreshWave::reusing(&mut slot.wave, machine, follows_values));
            slot.monitor.reset(machine);
            slot.recorder = None;
        }
        group.lds.clear();
        for block in 0..program.lds_bytes.div_ceil(size_of::<Row>() as u32) {
            group.lds.extend_from_slice(Row::garbage(1 << 20 | block).map(u32::to_le_bytes).as_flattened());
        }
        group.lds.truncate(program.lds_bytes as usize);
        group.lds_marks.reset(group.lds.len());
        group.sites.clear();
        group.traffic.is_timed = false;
        group.barrier = Barrier { members: count as u32, ..Barrier::default() };
        group.named_barriers.reset(program.named_barriers);
        (group.executed, group.activity) = Default::default();
        group.host = program.host.map(|host| (host, id));
        group.clock_start = program.clock_start;
        self.id = id;
    }
}
