//! The state of the barriers at which some of a workgroup's waves meet.

use crate::trap::{Result, Trap};
use crate::wave::Wave;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Named {
    pub members: u32,
    pub signals: u32,
    /// A bit for each wave that has joined it.
    pub listeners: u32,
}

/// The named barriers of a workgroup.
#[derive(Clone, Default, PartialEq)]
pub struct NamedBarriers {
    pub barriers: Vec<Named>,
    /// A bit for each wave whose barrier has completed since it last waited.
    pub completed: u32,
}

impl NamedBarriers {
    pub fn reset(&mut self, count: u32) {
        self.barriers.clear();
        self.barriers.resize(count as usize, Named::default());
        self.completed = 0;
    }

    /// The hardware ignores an instruction on a barrier that is not allocated, so the waves would not meet.
    pub fn numbered(&mut self, number: u32) -> Result<Option<&mut Named>> {
        let count = self.barriers.len();
        let missing =
            || Trap::new(format!("named barrier {number} is beyond the {count} that the descriptor allocates"));
        number.checked_sub(1).map(|index| self.barriers.get_mut(index as usize).ok_or_else(missing)).transpose()
    }

    pub fn joined_by(&mut self, wave: &Wave) -> Option<&mut Named> {
        self.barriers.iter_mut().find(|barrier| barrier.listeners >> wave.index & 1 == 1)
    }

    pub fn complete_those_full(&mut self) {
        for barrier in self.barriers.iter_mut().filter(|barrier| barrier.signals >= barrier.members.max(1)) {
            barrier.signals = 0;
            self.completed |= barrier.listeners;
        }
    }
}
