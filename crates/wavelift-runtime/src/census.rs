//! What the threads of a dispatch agree on: which workgroup is next, and whether all that have started are stuck.
//!
//! An *epoch* ends whenever a workgroup has changed global memory or ended. One that goes round a whole loop within an
//! epoch is stuck for that epoch. When all are, and no more can start, the epoch would never end: that is a deadlock.

use std::time::Instant;

use crate::launch::Standstill;

pub struct Census {
    workgroups: u64,
    /// How many may be resident at once.
    capacity: u64,
    started: u64,
    resident: u64,
    pub epoch: u64,
    /// How many are stuck for this epoch, and whether one of them polls the host's memory.
    stuck: u64,
    waits_for_host: bool,
    /// When all were first found stuck, if they have done nothing since.
    stuck_since: Option<Instant>,
    is_deadlock: bool,
    pub has_faulted: bool,
}

impl Census {
    pub fn new(workgroups: u64, capacity: u64) -> Self {
        let (started, resident, epoch, stuck, waits_for_host, stuck_since, has_faulted) = Default::default();
        let is_deadlock = false;
        Self {
            workgroups,
            capacity,
            started,
            resident,
            epoch,
            stuck,
            waits_for_host,
            stuck_since,
            is_deadlock,
            has_faulted,
        }
    }

    pub fn all_have_started(&self) -> bool {
        self.started == self.workgroups || self.has_faulted
    }

    fn has_room(&self) -> bool {
        !self.all_have_started() && self.resident < self.capacity
    }

    /// The index of a workgroup for the caller to start.
    pub fn admit(&mut self) -> Option<u64> {
        self.has_room().then(|| {
            self.resident += 1;
            self.started += 1;
            self.started - 1
        })
    }

    fn next_epoch(&mut self) {
        (self.epoch, self.stuck, self.waits_for_host) = (self.epoch + 1, 0, false);
    }

    pub fn note_change(&mut self) {
        self.next_epoch();
        self.stuck_since = None;
    }

    pub fn note_end(&mut self) {
        self.resident -= 1;
        self.note_change();
    }

    /// A workgroup that was resumed in `epoch` is stuck, and has changed nothing.
    pub fn note_stuck(&mut self, epoch: u64, polls_host: bool) {
        if epoch == self.epoch {
            self.stuck += 1;
            self.waits_for_host |= polls_host;
        }
    }

    /// Describes the deadlock, if there is one. While the host may yet end it, all workgroups are to look again.
    pub fn deadlock(&mut self, host_may_end: impl FnOnce(Standstill) -> bool) -> Option<String> {
        if self.stuck < self.resident || self.resident == 0 || self.has_room() {
            return None;
        }
        let stuck_for = Some(self.stuck_since.get_or_insert_with(Instant::now).elapsed());
        if !self.is_deadlock && host_may_end(Standstill { polls_host: self.waits_for_host, stuck_for }) {
            self.next_epoch();
            return None;
        }
        self.is_deadlock = true;
        let ended = self.started - self.resident;
        let others = match (self.resident - 1, self.workgroups - self.started) {
            (0, 0) if ended == 0 => "there is no other workgroup".to_owned(),
            (0, 0) => "all other workgroups have ended".to_owned(),
            (waiting, 0) => format!("of the other workgroups, {waiting} wait too and {ended} have ended"),
            (waiting, unstarted) => format!(
                "{waiting} other workgroups wait too, and {unstarted} cannot start, as no GPU holds that many at once"
            ),
        };
        Some(format!("deadlock: the wave waits for a change to memory that nothing will make; {others}"))
    }
}
