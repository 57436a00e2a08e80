//! How an instruction says that it cannot go on.

use crate::check_table::Check;
use crate::place::Allocation;

/// The cause of a fault or a warning, before the kernel, workgroup and instruction are added.
/// Boxed to keep results small.
#[derive(Debug)]
pub struct Trap(pub Box<Cause>);

#[derive(Debug)]
pub struct Cause {
    pub message: String,
    pub check: Option<Check>,
    pub lane: Option<usize>,
    /// The address of the earlier instruction that this one conflicts with.
    pub conflict: Option<u64>,
    pub allocation: Option<Allocation>,
    /// Whether the instruction executed some time ago, so that the wave's calls may have changed since.
    pub is_past: bool,
}

pub type Result<T = ()> = std::result::Result<T, Trap>;

impl Trap {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Cause {
            message: message.into(),
            check: None,
            lane: None,
            conflict: None,
            allocation: None,
            is_past: false,
        }))
    }

    pub fn under(mut self, check: Check) -> Self {
        self.0.check = Some(check);
        self
    }

    pub fn in_lane(mut self, lane: usize) -> Self {
        self.0.lane = Some(lane);
        self
    }

    pub fn within(mut self, allocation: Option<Allocation>) -> Self {
        self.0.allocation = allocation;
        self
    }

    pub fn against(mut self, earlier_instruction: u64) -> Self {
        self.0.conflict = Some(earlier_instruction);
        self
    }
}
