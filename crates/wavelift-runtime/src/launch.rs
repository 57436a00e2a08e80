//! What to run.

use std::time::Duration;

use wavelift_machine::{Checks, GlobalMemory};

use crate::loader::ModuleId;

/// A pointer to global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// Its address on the device.
    pub address: u64,
}

impl Buffer {
    /// A pointer into it, for a kernel argument.
    #[must_use]
    pub fn at(self, offset: u64) -> Self {
        Self { address: self.address.wrapping_add(offset) }
    }
}

/// An explicit kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The bytes of a value.
    Value(Vec<u8>),
    /// A pointer to the start of a buffer.
    Buffer(Buffer),
    /// An OpenCL `__local` pointer to this many bytes of LDS.
    Local(u32),
    /// A null pointer.
    Null,
}

/// The firmware that starts waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Firmware {
    /// Preloads kernel arguments, and then enters past the prologue that would load them.
    #[default]
    Current,
    /// Knows nothing of preloading.
    Legacy,
}

/// How a kernel waits for a change to memory.
#[derive(Clone, Copy, Debug)]
pub struct Standstill {
    /// Whether it reads mapped host memory, which can change without a call of the runtime.
    pub polls_host: bool,
    /// How long it has been certain that the kernel cannot go on by itself. A wait that counts its tries never is.
    pub stuck_for: Option<Duration>,
}

/// A kernel dispatch.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The code object that has it. By default, the last one loaded that has a kernel of that name.
    pub module: Option<ModuleId>,
    /// Work-items in each of one to three dimensions.
    pub grid: Vec<u32>,
    /// A workgroup's work-items in each dimension.
    pub workgroup: Vec<u32>,
    /// The explicit arguments.
    pub arguments: Vec<Argument>,
    /// In place of `arguments`, the first bytes of their segment as the caller has laid them out.
    pub packed_arguments: Option<Vec<u8>>,
    /// Bytes of LDS beyond the kernel's own and its `__local` arguments'.
    pub dynamic_lds: u32,
    /// The least that each work-item of a kernel with a dynamic stack gets, in bytes.
    pub stack_size: u32,
    /// Whether all workgroups must be resident at once, and may use `grid.sync()`.
    pub cooperative: bool,
    /// Whether a cooperative launch is one over several devices, of which this is the only one.
    pub multi_device: bool,
    /// The firmware.
    pub firmware: Firmware,
    /// A workgroup that executes more instructions than this faults.
    pub instruction_limit: u64,
    /// How many threads run workgroups; 0 for one a core.
    pub threads: usize,
    /// Is called again and again while the kernel waits, with the memory for the host to use meanwhile. It says whether
    /// the host may yet end the wait. Without it, a kernel that is stuck is in a deadlock.
    pub ask_host: Option<fn(&GlobalMemory, Standstill) -> bool>,
    /// Which broken rules are faults, and which are warnings.
    pub checks: Checks,
    /// Whether to look for races between waves, on one thread.
    pub finds_races: bool,
    /// Whether to run the cycle model.
    pub models_cycles: bool,
    /// Whether to run it, and add the launch to its kernel's [`Profile`](crate::Profile).
    pub profiles: bool,
}

impl Launch {
    /// OpenCL's default stack limit.
    pub const DEFAULT_STACK_SIZE: u32 = 16384;
    /// Some tens of seconds of emulation.
    pub const DEFAULT_INSTRUCTION_LIMIT: u64 = 500_000_000;

    /// A launch with no arguments and the default settings.
    pub fn new(kernel: &str, grid: &[u32], workgroup: &[u32]) -> Self {
        Self {
            kernel: kernel.to_owned(),
            module: None,
            grid: grid.to_vec(),
            workgroup: workgroup.to_vec(),
            arguments: Vec::new(),
            packed_arguments: None,
            dynamic_lds: 0,
            stack_size: Self::DEFAULT_STACK_SIZE,
            cooperative: false,
            multi_device: false,
            firmware: Firmware::Current,
            instruction_limit: Self::DEFAULT_INSTRUCTION_LIMIT,
            threads: 0,
            ask_host: None,
            checks: Checks::default(),
            finds_races: false,
            models_cycles: false,
            profiles: false,
        }
    }
}
