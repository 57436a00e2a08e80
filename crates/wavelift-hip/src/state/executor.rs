//! Runs the commands whose turn has come.
//!
//! Whichever thread has the lock does those that take little time. A kernel or a host function gets a thread, so that
//! the program can go on if that waits for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::Builder;
use std::time::{Duration, Instant};

use wavelift_runtime::{Check, Device, Finding, GlobalMemory, Launch, MemoryError, Standstill};

use super::queue::Mark;
use super::transfer::{self, is_on_device};
use super::{Command, Hip, KernelCall, Kind, PROGRESS, State, ValueOperation, thread};
use crate::Settings;
use crate::abi::{Address, Error, Status};
use crate::boundary::process;

const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// What C gives a thread by default.
const STACK_BYTES: usize = 8 << 20;

enum Outcome {
    Done,
    Started,
    /// It needs the device, or a value that is not there yet.
    Blocked(Command),
}

pub(super) fn connect(device: &mut Device, settings: &Settings) {
    device.init_checks = settings.checks();
    device.print_to(process::print);
}

/// The emulator calls this again and again while a kernel waits. Says whether the wait may yet end.
fn attend(memory: &GlobalMemory, standstill: Standstill) -> bool {
    let mut hip = Hip::lock("a kernel");
    hip.advance(Some(memory));
    if !std::mem::replace(&mut hip.queue.is_kernel_waiting, true) {
        PROGRESS.notify_all();
    }
    let can_tell = hip.queue.host_functions.is_empty();
    let stuck_for = standstill.stuck_for.filter(|_| can_tell);
    hip.fault.is_none() && !stuck_for.is_some_and(|time| hip.watchdog.has_given_up(standstill.polls_host, time))
}

fn run_kernel(mark: Mark, launch: &Launch) {
    let mut device = Hip::lock("a kernel").gpu.device.take();
    let outcome = device.as_mut().map(|device| catch_unwind(AssertUnwindSafe(|| device.run(launch, None).map(drop))));
    let mut hip = Hip::lock("a kernel");
    (hip.gpu.device, hip.queue.kernel) = (device, None);
    match outcome {
        Some(Ok(outcome)) => drop(hip.note_outcome(outcome)),
        _ => hip.note_panic(&format!("the kernel {}", launch.kernel)),
    }
    hip.apply_changes();
    hip.finish(mark);
    hip.advance(None);
}

/// Looks again and again at the values that streams wait for, as long as there are any.
fn poll() {
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let mut hip = Hip::lock("a wait for a value");
        let awaited = hip.advance(None);
        let Some(first) = awaited.first() else { return hip.queue.has_poller = false };
        let can_tell = hip.queue.kernel.is_none() && hip.queue.host_functions.is_empty();
        if can_tell && hip.watchdog.has_given_up(true, Duration::MAX) {
            let name = hip.memory.at(*first).map_or(String::new(), |found| format!(", in {}", found.name));
            hip.fail(
                Error::LaunchFailure,
                &format!("deadlock: a stream waits for a value at {first:#x}{name}, that nothing will write"),
            );
        }
    }
}

impl State {
    /// Reports what the device's last kernels found.
    pub(super) fn note_outcome(&mut self, outcome: Result<(), wavelift_runtime::Error>) -> Status {
        let warnings = self.idle_device().map(Device::take_warnings).unwrap_or_default();
        warnings.iter().for_each(|warning| self.report.warning(warning));
        match outcome {
            Ok(()) => return Ok(()),
            Err(wavelift_runtime::Error::Fault(fault)) if self.fault.is_none() => {
                self.report.finding(Finding::Fault(&fault));
                self.fault = Some(match fault.check {
                    Some(Check::GlobalBounds | Check::UseAfterFree | Check::LdsBounds | Check::ScratchBounds) => {
                        Error::IllegalAddress
                    }
                    _ if fault.is_trap() && fault.cause.contains("assertion") => Error::Assert,
                    _ => Error::LaunchFailure,
                });
            }
            Err(error) => self.fail(Error::LaunchFailure, &error.to_string()),
        }
        self.check_health()
    }

    /// Runs commands until none can, and gives the addresses of the values that streams then wait for.
    ///
    /// `lent` is the device's memory, if a kernel that waits has passed it.
    pub(super) fn advance(&mut self, lent: Option<&GlobalMemory>) -> Vec<Address> {
        'again: loop {
            let mut awaited = Vec::new();
            for mark in self.queue.ready() {
                let command = self.queue.take(mark);
                match self.start(mark, command, lent) {
                    Outcome::Done => {
                        self.finish(mark);
                        continue 'again;
                    }
                    Outcome::Started => {}
                    Outcome::Blocked(command) => {
                        if let Command::Value(ValueOperation { address, wait: Some(_), .. }) = command {
                            awaited.push(address);
                        }
                        self.queue.put_back(mark, command);
                    }
                }
            }
            if !awaited.is_empty() && !self.queue.has_poller {
                self.queue.has_poller = self.spawn(process::THREAD_NAME, poll);
                continue;
            }
            return awaited;
        }
    }

    fn spawn(&mut self, name: &str, job: impl FnOnce() + Send + 'static) -> bool {
        let spawned = Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(job);
        spawned.map_err(|error| self.fail(Error::OperatingSystem, &format!("cannot start a thread: {error}"))).is_ok()
    }

    fn start(&mut self, mark: Mark, command: Command, lent: Option<&GlobalMemory>) -> Outcome {
        let fault = self.fault;
        match command {
            Command::Stamp(time) => drop(time.set(Instant::now())),
            Command::Free(address) => {
                if !self.release_memory(address) {
                    self.fail(Error::IllegalAddress, &format!("a stream frees {address:#x}, which is not allocated"));
                }
            }
            Command::Callback(Some(callback), stream, data) => {
                return self
                    .start_host_function(mark, move || callback(stream, fault.map_or(0, |error| error as i32), data));
            }
            // As on hardware, nothing runs after a fault.
            _ if fault.is_some() => {}
            Command::Host(parameters) => {
                let (function, data) = (parameters.r#fn.0, parameters.userData);
                return self
                    .start_host_function(mark, move || function.into_iter().for_each(|function| function(data)));
            }
            Command::Kernel(_) if self.queue.kernel.is_some() => return Outcome::Blocked(command),
            Command::Kernel(call) => {
                let launch = self.launch_of(*call);
                if self.spawn(process::THREAD_NAME, move || run_kernel(mark, &launch)) {
                    (self.queue.kernel, self.queue.is_kernel_waiting) = (Some(mark), false);
                    return Outcome::Started;
                }
            }
            Command::Allocate { name, parameters } => {
                self.release_memory(parameters.dptr);
                self.place(name, parameters.dptr, parameters.bytesize, Kind::Graph);
            }
            Command::Copy(_) | Command::Upload(..) | Command::Fill(_) | Command::Value(_) => {
                match self.transfer(&command, lent) {
                    Ok(true) => {}
                    Ok(false) => return Outcome::Blocked(command),
                    Err(error) => self.fail(Error::IllegalAddress, &format!("in a stream's copy or fill, {error}")),
                }
            }
            Command::Empty | Command::Keep(_) | Command::Callback(None, ..) => {}
            Command::Record(_) | Command::Wait(_) | Command::Batch(..) | Command::Child(_) => {
                unreachable!("submission replaces these")
            }
        }
        Outcome::Done
    }

    fn start_host_function(&mut self, mark: Mark, function: impl FnOnce() + Send + 'static) -> Outcome {
        let job = move || {
            thread::RUNS_HOST_FUNCTION.set(true);
            function();
            let mut hip = Hip::lock("a host function");
            hip.queue.host_functions.retain(|&(other, _)| other != mark);
            hip.finish(mark);
            hip.advance(None);
        };
        if !self.spawn("host function", job) {
            return Outcome::Done;
        }
        self.queue.host_functions.push((mark, Instant::now()));
        Outcome::Started
    }

    fn launch_of(&self, call: KernelCall) -> Launch {
        Launch {
            module: Some(call.kernel.module),
            packed_arguments: Some(call.arguments),
            dynamic_lds: call.lds,
            cooperative: call.is_cooperative,
            multi_device: call.is_multi_device,
            stack_size: self.stack_size(),
            instruction_limit: self.settings.instruction_limit.unwrap_or(u64::MAX),
            threads: self.settings.threads,
            checks: self.settings.checks(),
            finds_races: self.settings.races,
            profiles: self.settings.profile.is_some() || self.settings.profile_json.is_some(),
            ask_host: Some(attend),
            ..Launch::new(&call.kernel.metadata.name, &call.grid, &call.workgroup)
        }
    }

    /// Does a command that reads or writes memory, and says whether it could.
    fn transfer(&mut self, command: &Command, lent: Option<&GlobalMemory>) -> Result<bool, MemoryError> {
        let ends = match command {
            Command::Copy(copy) => [copy.dstPtr.ptr, copy.srcPtr.ptr],
            Command::Fill(fill) => [fill.target.ptr; 2],
            &Command::Upload(address, _) | &Command::Value(ValueOperation { address, .. }) => [address; 2],
            _ => return Ok(true),
        };
        if ends.iter().any(|&address| self.gpu.is_yet_to_place(address)) {
            return Ok(false);
        }
        let none = GlobalMemory::default();
        let memory = match lent.or(self.idle_device().map(|device| device.memory())) {
            Some(memory) => memory,
            None if ends.into_iter().any(is_on_device) => return Ok(false),
            None => &none,
        };
        match *command {
            Command::Copy(ref copy) => copy.run(memory)?,
            Command::Upload(address, ref bytes) => transfer::write(memory, address, bytes)?,
            Command::Fill(fill) => fill.run(memory)?,
            Command::Value(ValueOperation { address, bytes, value, wait: None }) => {
                transfer::write(memory, address, &value.to_le_bytes()[..bytes as usize])?;
            }
            Command::Value(wait) => {
                let mut found = [0; 8];
                transfer::read(memory, wait.address, &mut found[..wait.bytes as usize])?;
                return Ok(wait.accepts(u64::from_le_bytes(found)));
            }
            _ => {}
        }
        Ok(true)
    }
}
