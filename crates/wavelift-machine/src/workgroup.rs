//! What the waves of a workgroup share.

use crate::check::Races;
use crate::findings::Findings;
use crate::host::{Caller, Host, MAILBOX};
use crate::marks::{LdsMarks, Memory, Origin, Site, Sites, Use};
use crate::memory::{Activity, GlobalMemory, Lookup, MAX_REGION_BYTES, Traffic};
use crate::named_barriers::NamedBarriers;
use crate::trap::{Result, Trap};
use crate::wave::{Status, Wave};
use crate::workspace::{Values, Workspace};

pub struct Workgroup<'a> {
    pub memory: Lookup<'a>,
    /// The host, and the ID that it knows the workgroup by.
    pub host: Option<(&'a dyn Host, [u32; 3])>,
    pub lds: Vec<u8>,
    pub lds_marks: LdsMarks,
    pub sites: Sites,
    pub barrier: Barrier,
    pub named_barriers: NamedBarriers,
    /// The instructions that its waves have executed. Their clock counts these.
    pub executed: u64,
    pub clock_start: u64,
    pub activity: Activity,
    pub traffic: Traffic,
    pub findings: Findings,
    pub races: Races<'a>,
    pub workspace: Box<Workspace>,
    /// Room for unpacked matrices.
    pub matrices: Vec<Values>,
}

impl<'a> Workgroup<'a> {
    pub fn new(memory: &'a GlobalMemory) -> Self {
        let (lds, barrier, executed, activity, traffic, findings, workspace, matrices) = Default::default();
        let (lds_marks, sites) = Default::default();
        Self {
            memory: Lookup::new(memory),
            host: None,
            races: Races::default(),
            lds,
            lds_marks,
            sites,
            barrier,
            named_barriers: NamedBarriers::default(),
            executed,
            clock_start: 0,
            activity,
            traffic,
            findings,
            workspace,
            matrices,
        }
    }

    /// A wave has executed a coherent load or an atomic. If it seems to be waiting, it gives up its turn.
    pub fn poll(&mut self, wave: &mut Wave) -> Result {
        if let Some((host, workgroup)) = self.host
            && let Some(address) = self.activity.take_read_within(MAILBOX..MAILBOX + MAX_REGION_BYTES)
        {
            let caller = Caller { workgroup, wave: wave.index, barriers: wave.barriers_awaited };
            if host.notice_poll(address, caller).map_err(Trap::new)? {
                self.activity.change();
            }
        } else if self.activity.poll() {
            wave.status = Status::Sleeping;
        }
        Ok(())
    }

    /// A named barrier has changed. The search for races does not follow the order that those give, so it ends.
    pub fn note_other_barrier(&mut self) {
        self.activity.change();
        self.races.is_on = false;
    }

    pub fn report_use(&mut self, how: Use, origin: Origin, lane: Option<usize>) -> Result {
        match self.sites.load_of(origin) {
            Some((Site { instruction, memory: Memory::RacedLds(rival), .. }, address)) => {
                self.races.report_use((instruction, address), rival, lane, &mut self.findings)
            }
            _ => how.report(origin, lane, &self.sites, self.memory.all, &mut self.findings),
        }
    }

    /// What the hardware's timers show.
    pub fn read_clock(&mut self) -> u64 {
        self.activity.clock_reads += 1;
        self.clock_start + self.executed
    }
}

/// As in hardware, a wave that has ended no longer counts.
#[derive(Default)]
pub struct Barrier {
    pub members: u32,
    pub arrived: u32,
    /// How many times all members have arrived.
    pub completions: u64,
}

impl Barrier {
    pub fn signal(&mut self, wave: &mut Wave) {
        if wave.barriers_signalled <= self.completions {
            wave.barriers_signalled = self.completions + 1;
            self.arrived += 1;
            self.complete_if_full();
        }
    }

    pub fn wait(&self, wave: &mut Wave) {
        wave.barriers_awaited += 1;
        wave.status = Status::AtBarrier;
    }

    pub fn lets_through(&self, wave: &Wave) -> bool {
        wave.barriers_awaited <= self.completions
    }

    pub fn leave(&mut self, wave: &Wave) {
        self.members -= 1;
        self.arrived -= u32::from(wave.barriers_signalled > self.completions);
        self.complete_if_full();
    }

    fn complete_if_full(&mut self) {
        if self.arrived == self.members {
            self.arrived = 0;
            self.completions += 1;
        }
    }
}
