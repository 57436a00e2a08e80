//! Runs code objects on the CPU, and reports what would go wrong on a GPU.
//!
//! ```no_run
//! use wavelift::emulator::{Argument, Device, Launch};
//!
//! let mut device = Device::default();
//! device.load(&std::fs::read("fill.hsaco")?)?;
//! let out = device.allocate("out", &[], 256)?;
//! let mut launch = Launch::new("fill", &[64], &[64]);
//! launch.arguments = vec![Argument::Buffer(out)];
//! device.run(&launch)?;
//! device.take_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
//! println!("{:?}", device.read(out)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundles;
mod memory;
mod modules;
mod profile;

use std::fmt;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use wavelift_runtime as runtime;
pub use wavelift_runtime::{Check, Checks, Concern, Level, Stream, UnknownCheck};

pub use self::memory::{Buffer, HostMemory};
pub use self::modules::{Module, Variable};
pub use self::profile::Profile;
use crate::Target;

/// An emulated GPU with its memory. The default one becomes whatever the code objects that it loads need.
#[derive(Default)]
pub struct Device(runtime::Device);

/// Stops a [`Device`]'s kernel from another thread.
#[derive(Clone, Debug)]
pub struct Interrupter(Arc<runtime::Watch>);

/// Follows a [`Device`]'s kernel from another thread.
#[derive(Clone, Debug)]
pub struct Progress(Arc<runtime::Watch>);

/// An explicit kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// The little-endian bytes of a value.
    Value(Vec<u8>),
    /// A pointer to the start of a buffer.
    Buffer(Buffer),
    /// A pointer to this many bytes past the start of a buffer.
    BufferAt(Buffer, u64),
    /// An OpenCL `__local` pointer to this many bytes.
    Local(u32),
    /// A null pointer.
    Null,
}

/// A kernel dispatch. Start from [`Launch::new`] and set the fields that matter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// What has the kernel. By default, the last code object loaded that has one of that name.
    pub module: Option<Module>,
    /// The work-items, not workgroups, in each of one to three dimensions.
    pub grid: Vec<u32>,
    /// A workgroup's work-items in each dimension.
    pub workgroup: Vec<u32>,
    /// One for each explicit argument of the kernel.
    pub arguments: Vec<Argument>,
    /// Bytes of `extern __shared__` memory.
    pub dynamic_lds: u32,
    /// The runtime's stack limit in bytes, for kernels with a dynamic stack. The default is 16384.
    pub stack_size: u32,
    /// Keep all workgroups resident at once, so that they may use `grid.sync()`.
    pub cooperative: bool,
    /// Start waves as firmware that does not preload kernel arguments does.
    pub legacy_firmware: bool,
    /// A workgroup that executes more instructions than this faults. The default is 500 million.
    pub instruction_limit: u64,
    /// How many threads run workgroups. The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Which broken rules are faults, and which are [warnings](Device::take_warnings).
    pub checks: Checks,
    /// Look for races in global memory too, on one thread, and make every race a fault.
    pub find_races: bool,
    /// Run the cycle model, for [`Stats::cycles`].
    pub model_cycles: bool,
    /// Run it, and add the launch to its kernel's [`Profile`], for [`Device::take_profiles`].
    pub profile: bool,
}

/// Totals over the waves of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How many waves ran.
    pub waves: u64,
    /// Their instructions, without `s_nop`, waits, `s_delay_alu` and `s_clause`.
    pub instructions: u64,
    /// The cycles that they take on one compute unit that is kept full, by a model and not by measurement, if
    /// [`Launch::model_cycles`] or [`Launch::profile`] is set.
    pub cycles: Option<u64>,
}

/// Why a code object was refused, a launch did not suit its kernel, or a kernel faulted.
#[derive(Debug)]
pub struct Error(runtime::Error);

/// A rule that a kernel broke and went on from. It displays as a fault does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning(runtime::Warning);

impl Device {
    /// A given GPU. An xnack or sramecc setting that `target` leaves open follows the code, and is otherwise on.
    ///
    /// # Errors
    ///
    /// If the processor cannot be emulated.
    pub fn new(target: Target) -> Result<Self, Error> {
        runtime::Device::new(target.0).map(Self).map_err(Error)
    }

    /// Runs a kernel to its end.
    ///
    /// # Errors
    ///
    /// If the launch does not suit the kernel, or the kernel faults.
    pub fn run(&mut self, launch: &Launch) -> Result<Stats, Error> {
        self.dispatch(launch, None)
    }

    /// Runs a kernel on one thread, and writes each instruction with its results to `trace`.
    ///
    /// # Errors
    ///
    /// As [`Self::run`], or if writing fails.
    pub fn trace(&mut self, launch: &Launch, trace: &mut dyn Write) -> Result<Stats, Error> {
        self.dispatch(launch, Some(trace))
    }

    /// Takes what kernels have printed to standard output, as with `printf`.
    pub fn take_printed(&mut self) -> Vec<u8> {
        self.0.take_output()
    }

    /// Takes what kernels have printed to standard error, as a failed `assert` does.
    pub fn take_printed_errors(&mut self) -> Vec<u8> {
        self.0.take_error_output()
    }

    /// Sends what kernels print to `sink`, from any thread and while they run. It is then no longer collected.
    pub fn print_to(&mut self, sink: impl FnMut(Stream, &[u8]) + Send + 'static) {
        self.0.print_to(sink);
    }

    /// Sets the bytes that `malloc` and `new` in kernels have to give out. The default is 1 GiB.
    ///
    /// # Errors
    ///
    /// If that is more than 16 GiB, or a kernel has already used the heap.
    pub fn set_heap_size(&mut self, bytes: u64) -> Result<(), Error> {
        self.0.set_heap_size(bytes).map_err(Error)
    }

    /// Takes the warnings since the last call, also those that came before a fault.
    ///
    /// There is one for each check and instruction, from the first workgroup that got there, at any number of threads.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        self.0.take_warnings().into_iter().map(Warning).collect()
    }

    /// A handle that stops this device's kernels.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(Arc::clone(&self.0.watch))
    }

    /// A handle that says how far this device's kernel has got.
    pub fn progress(&self) -> Progress {
        Progress(Arc::clone(&self.0.watch))
    }

    /// Sets the levels for init and fini kernels, which [`Self::load`] and [`Self::finish`] run without a [`Launch`].
    pub fn set_init_checks(&mut self, checks: Checks) {
        self.0.init_checks = checks;
    }

    fn dispatch(&mut self, launch: &Launch, trace: Option<&mut dyn Write>) -> Result<Stats, Error> {
        let arguments = launch.arguments.iter().map(|argument| match argument {
            Argument::Value(bytes) => runtime::Argument::Value(bytes.clone()),
            Argument::Buffer(buffer) => runtime::Argument::Buffer(buffer.0),
            Argument::BufferAt(buffer, offset) => runtime::Argument::Buffer(buffer.0.at(*offset)),
            Argument::Local(bytes) => runtime::Argument::Local(*bytes),
            Argument::Null => runtime::Argument::Null,
        });
        let inner = runtime::Launch {
            module: launch.module.as_ref().map(|module| module.part_with(&launch.kernel, &self.0)),
            arguments: arguments.collect(),
            dynamic_lds: launch.dynamic_lds,
            stack_size: launch.stack_size,
            cooperative: launch.cooperative,
            firmware: if launch.legacy_firmware { runtime::Firmware::Legacy } else { runtime::Firmware::Current },
            instruction_limit: launch.instruction_limit,
            threads: launch.threads.map_or(0, usize::from),
            checks: launch.checks.clone(),
            finds_races: launch.find_races,
            models_cycles: launch.model_cycles,
            profiles: launch.profile,
            ..runtime::Launch::new(&launch.kernel, &launch.grid, &launch.workgroup)
        };
        let runtime::Stats { waves, instructions, cycles, .. } = self.0.run(&inner, trace).map_err(Error)?;
        Ok(Stats { waves, instructions, cycles: (launch.model_cycles || launch.profile).then_some(cycles) })
    }
}

impl Target {
    /// The most bytes of LDS that a workgroup can have, for a runtime to report.
    pub fn lds_bytes(self) -> u32 {
        self.0.processor.lds_bytes
    }
}

impl Progress {
    /// How many workgroups of the running kernel have ended, and how many it has. While none runs, both are 0.
    pub fn workgroups(&self) -> (u64, u64) {
        self.0.workgroups()
    }
}

impl Interrupter {
    /// Makes the kernel that is running, or else the next, end soon with an error. Its buffers keep what it has written.
    pub fn interrupt(&self) {
        self.0.interrupt();
    }

    /// Takes back an interruption that came after its kernel had ended, so that the next one runs.
    pub fn withdraw(&self) {
        self.0.withdraw();
    }
}

impl Launch {
    /// A launch with no arguments.
    pub fn new(kernel: &str, grid: &[u32], workgroup: &[u32]) -> Self {
        Self {
            kernel: kernel.to_owned(),
            module: None,
            grid: grid.to_vec(),
            workgroup: workgroup.to_vec(),
            arguments: Vec::new(),
            dynamic_lds: 0,
            stack_size: runtime::Launch::DEFAULT_STACK_SIZE,
            cooperative: false,
            legacy_firmware: false,
            instruction_limit: runtime::Launch::DEFAULT_INSTRUCTION_LIMIT,
            threads: None,
            checks: Checks::default(),
            find_races: false,
            model_cycles: false,
            profile: false,
        }
    }
}

impl Error {
    /// Whether a kernel ran and did something wrong.
    pub fn is_fault(&self) -> bool {
        matches!(self.0, runtime::Error::Fault(_))
    }

    /// The check that the kernel failed, if a lower [`Level`] for one would have let it go on.
    pub fn check(&self) -> Option<Check> {
        if let runtime::Error::Fault(fault) = &self.0 { fault.check } else { None }
    }

    /// A kernel's fault as a line of JSON, in the form that `wavelift run --json` writes.
    pub fn to_json_line(&self) -> Option<String> {
        if let runtime::Error::Fault(fault) = &self.0 { Some(runtime::Finding::Fault(fault).json_line()) } else { None }
    }
}

impl Warning {
    /// The rule.
    pub fn check(&self) -> Check {
        self.0.check
    }

    /// A line of JSON, in the form that `wavelift run --json` writes.
    pub fn to_json_line(&self) -> String {
        runtime::Finding::Warning(&self.0).json_line()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.details.fmt(f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if let runtime::Error::Trace(error) = &self.0 { Some(error) } else { None }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").finish_non_exhaustive()
    }
}
