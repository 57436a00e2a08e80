//! An emulated GPU: its target, its memory and the code objects loaded on it.

use std::io::Write;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wavelift_machine::{Check, Checks, CodeCache, GlobalMemory, Host, Program, Region, Stats, Warning, estimate};
use wavelift_object::metadata::KernelKind;
use wavelift_target::{Setting, TargetFeature, TargetId, with_ieee_arithmetic};

use crate::error::Error;
use crate::launch::{Buffer, Launch};
use crate::loader::{self, Kernel, Module, ModuleId, Modules};
use crate::plan::Plan;
use crate::profile::{Profile, Profiles};
use crate::scheduler::{self, Dispatch};
use crate::services::{Heap, Services, Stream, grid_sync};
use crate::watch::Watch;

/// An emulated GPU. The default one becomes whatever the code objects that it loads need.
#[derive(Default)]
pub struct Device {
    /// What the device was asked to be.
    requested: Option<TargetId>,
    /// That, narrowed to fit the code objects loaded so far.
    target: Option<TargetId>,
    memory: GlobalMemory,
    modules: Modules,
    decoded: CodeCache,
    dispatches: u64,
    /// Where the next dispatch's clocks start, so that time goes forward from one kernel to the next.
    clock: u64,
    services: Services,
    warnings: Vec<Warning>,
    /// The check and instruction of each of `warnings`.
    warned: FxHashSet<(Check, u64)>,
    profiles: Profiles,
    /// The levels for init and fini kernels.
    pub init_checks: Checks,
    /// Lets other threads follow and stop its dispatches.
    pub watch: Arc<Watch>,
}

/// A generic target stands for the first GPU of its family.
fn concrete(mut target: TargetId) -> Result<TargetId, Error> {
    target.processor.require_supported().map_err(|error| Error::Load(error.to_string()))?;
    target.processor = target.processor.members().find(|member| member.is_supported()).unwrap_or(target.processor);
    Ok(target)
}

/// The most waves of a dispatch that will be resident at once. In a cooperative one that must be all.
fn resident_waves(plan: &Plan, modules: &Modules) -> Result<u64, Error> {
    let (workgroups, capacity) = (plan.geometry.workgroup_count(), scheduler::capacity(plan, &plan.program(modules)));
    let limit = capacity.min(grid_sync::MAX_WORKGROUPS);
    if plan.launch.cooperative && workgroups > limit {
        let name = &plan.kernel.metadata.name;
        return Err(Error::Launch(format!(
            "cannot launch {name} cooperatively: at most {limit} of its {workgroups} workgroups can be resident at once"
        )));
    }
    Ok(workgroups.min(capacity) * u64::from(plan.waves_in(plan.geometry.workgroup)))
}

impl Device {
    /// What `hipMalloc` guarantees.
    const BUFFER_ALIGNMENT: u64 = 256;
    /// The host commits only what kernels touch of it.
    pub const DEFAULT_HEAP_SIZE: u64 = Heap::DEFAULT_SIZE;

    /// A given GPU. A feature that `target` leaves at Any follows the code that is loaded, and is otherwise on.
    pub fn new(target: TargetId) -> Result<Self, Error> {
        let target = Some(concrete(target)?);
        Ok(Self { requested: target, target, ..Self::default() })
    }

    /// Its target, once it has been given one or has loaded code.
    pub fn target(&self) -> Option<TargetId> {
        self.target
    }

    /// Loads a linked code object, and runs its init kernels.
    pub fn load(&mut self, code_object: &[u8]) -> Result<ModuleId, Error> {
        let object = loader::parse(code_object)?;
        let code = object.target;
        if let Some(device) = self.requested {
            code.runs_on(&device)
                .map_err(|why| Error::Load(format!("a code object for {code} does not fit {device}: {why}")))?;
        }
        let mut target = self.target.map_or_else(|| concrete(code), Ok)?;
        code.runs_on(&target)
            .map_err(|why| Error::Load(format!("a code object for {code} conflicts with one already loaded: {why}")))?;
        for feature in TargetFeature::ALL.into_iter().filter(|&feature| code.setting(feature).is_specific()) {
            *target.setting_mut(feature) = code.setting(feature);
        }
        let id = self.modules.load(&object, &mut self.memory)?;
        self.target = Some(target);
        self.run_all(id, KernelKind::Init)?;
        Ok(id)
    }

    /// A code object that is loaded.
    pub fn module(&self, id: ModuleId) -> Result<&Module, Error> {
        self.modules.get(id)
    }

    /// Runs a code object's fini kernels, and removes its code and variables even if one of those faults.
    pub fn unload(&mut self, id: ModuleId) -> Result<(), Error> {
        let outcome = self.run_all(id, KernelKind::Fini);
        self.decoded = CodeCache::default();
        outcome.and(self.modules.unload(id, &mut self.memory))
    }

    /// Runs the fini kernels of all code objects, the last loaded first.
    pub fn finish(&mut self) -> Result<(), Error> {
        let ids: Vec<_> = self.modules.in_order().iter().map(|module| module.id).collect();
        ids.into_iter().rev().try_for_each(|id| self.run_all(id, KernelKind::Fini))
    }

    fn run_all(&mut self, id: ModuleId, kind: KernelKind) -> Result<(), Error> {
        let kernels = self.modules.get(id)?.kernels().iter().filter(|kernel| kernel.metadata.kind == Some(kind));
        let launch = |kernel: &Kernel| Launch {
            module: Some(id),
            checks: self.init_checks.clone(),
            ..Launch::new(&kernel.metadata.name, &[1], &[1])
        };
        let launches: Vec<_> = kernels.map(launch).collect();
        launches.iter().try_for_each(|launch| self.run(launch, None).map(drop))
    }

    /// Makes a buffer of `size` bytes that starts with `contents` and goes on with zeros. Faults call it by `name`.
    pub fn allocate(&mut self, name: &str, contents: &[u8], size: u64) -> Result<Buffer, Error> {
        let address = self.memory.allocate(name.to_owned(), size.max(contents.len() as u64), Self::BUFFER_ALIGNMENT)?;
        self.memory.write(address, contents)?;
        Ok(Buffer { address })
    }

    /// Makes a buffer whose bytes nothing has written, as `hipMalloc` does.
    pub fn allocate_unwritten(&mut self, name: &str, size: u64) -> Result<Buffer, Error> {
        Ok(Buffer { address: self.memory.allocate_unwritten(name.to_owned(), size, Self::BUFFER_ALIGNMENT)? })
    }

    /// The same at an address that the caller has chosen from the [`RESERVED_RANGE`](crate::RESERVED_RANGE).
    pub fn allocate_unwritten_at(&mut self, name: &str, address: u64, size: u64) -> Result<Buffer, Error> {
        self.memory.allocate_unwritten_at(name.to_owned(), address, size)?;
        Ok(Buffer { address })
    }

    /// Lets kernels use the host's memory in place, at the address that it has in the host.
    pub fn map(&mut self, host_memory: Region) -> Result<Buffer, Error> {
        let address = host_memory.base();
        self.memory.map(host_memory)?;
        Ok(Buffer { address })
    }

    /// Lets kernels use the host's memory in place at an address of the device's, and keeps what they overwrite.
    pub fn borrow(&mut self, host_memory: Region) -> Result<Buffer, Error> {
        Ok(Buffer { address: self.memory.borrow(host_memory, Self::BUFFER_ALIGNMENT)? })
    }

    /// Puts back what kernels have overwritten in borrowed memory.
    pub fn undo(&mut self) {
        self.memory.undo();
    }

    /// Removes a buffer as if it had never been, for host memory that lives on.
    pub fn forget(&mut self, buffer: Buffer) {
        self.memory.discard(buffer.address);
    }

    /// Frees a buffer, or unmaps host memory. A later access to it is a fault that says so.
    pub fn free(&mut self, buffer: Buffer) -> Result<(), Error> {
        Ok(self.memory.free(buffer.address)?)
    }

    /// For reading, writing, copying and filling at any address, and for finding what lies there.
    pub fn memory(&self) -> &GlobalMemory {
        &self.memory
    }

    /// A buffer's bytes.
    pub fn read(&self, buffer: Buffer) -> Result<Vec<u8>, Error> {
        let region = self.memory.region_at(buffer.address).filter(|region| region.base() == buffer.address);
        let region = region.ok_or_else(|| Error::Memory("the buffer is freed, or is another device's".to_owned()))?;
        let mut bytes = vec![0; region.size() as usize];
        self.memory.read(buffer.address, &mut bytes)?;
        Ok(bytes)
    }

    /// Sends what kernels print to `sink`, from any thread and while they run, instead of collecting it.
    pub fn print_to(&mut self, sink: impl FnMut(Stream, &[u8]) + Send + 'static) {
        self.services.printer().sink = Some(Box::new(sink));
    }

    /// Takes what kernels have printed to standard output.
    pub fn take_output(&mut self) -> Vec<u8> {
        self.services.printer().take(Stream::Output)
    }

    /// Takes what kernels have printed to standard error.
    pub fn take_error_output(&mut self) -> Vec<u8> {
        self.services.printer().take(Stream::Error)
    }

    /// The bytes that `malloc` and `new` in kernels have to give out.
    pub fn heap_size(&self) -> u64 {
        self.services.heap().size()
    }

    /// Changes that, if no kernel has used the heap yet.
    pub fn set_heap_size(&mut self, bytes: u64) -> Result<(), Error> {
        self.services.heap().set_size(bytes)
    }

    /// Takes the warnings since the last call, one for each check and instruction.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        self.warned.clear();
        std::mem::take(&mut self.warnings)
    }

    /// Takes the profiles of the launches that asked for one since the last call.
    pub fn take_profiles(&mut self) -> Vec<Profile> {
        self.profiles.take()
    }

    /// The names of the kernels that a program can launch.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let all = self.modules.in_order().into_iter().flat_map(Module::kernels).map(|kernel| &kernel.metadata);
        all.filter(|metadata| metadata.kind.is_none_or(|kind| kind == KernelKind::Normal))
            .map(|metadata| &*metadata.name)
    }

    fn no_such_kernel(&self, name: &str) -> Error {
        const LISTED: usize = 12;
        let mut names: Vec<_> = self.kernels().collect();
        let start = |text: &str| text.chars().take(128).collect::<String>();
        names.sort_by_cached_key(|known| strsim::levenshtein(&start(name), &start(known)));
        let known = match names.len() {
            0 => "there are none (the runtime finds kernels through .symtab and the metadata)".to_owned(),
            1..=LISTED => format!("the kernels are {}", names.join(", ")),
            count => format!("of {count} kernels, the nearest are {}", names[..LISTED].join(", ")),
        };
        Error::Launch(format!("no kernel is named {name:?}; {known}"))
    }

    /// Runs a kernel to its end. With a `trace`, one thread runs it and writes a line for each instruction.
    pub fn run(&mut self, launch: &Launch, trace: Option<&mut dyn Write>) -> Result<Stats, Error> {
        let candidates = match launch.module {
            Some(id) => vec![self.modules.get(id)?],
            None => self.modules.in_order(),
        };
        let found = candidates.into_iter().rev().find_map(|module| Some((module, module.kernel(&launch.kernel)?)));
        let (module, kernel) = found.ok_or_else(|| self.no_such_kernel(&launch.kernel))?;
        let mut target = self.target.ok_or_else(|| self.no_such_kernel(&launch.kernel))?;
        // On is the setting that asks more of the code.
        for feature in TargetFeature::ALL {
            if target.setting(feature) == Setting::Any {
                *target.setting_mut(feature) = Setting::On;
            }
        }
        let mut plan = Plan::new(target, kernel, launch, self.dispatches)?;
        let waves = resident_waves(&plan, &self.modules)?;
        self.dispatches += 1;
        let mut warnings = Vec::new();
        let prepared = self.services.prepare(&mut plan, waves, &mut self.memory);
        let outcome = prepared.and_then(|()| plan.allocate(&mut self.memory)).and_then(|()| {
            let (memory, decoded, watch) = (&self.memory, &self.decoded, &*self.watch);
            let calls = self.services.host_calls(&plan, memory);
            let host = calls.as_ref().map(|calls| calls as &dyn Host);
            let program = &Program { host, clock_start: self.clock, ..plan.program(&self.modules) };
            let console = calls.as_ref().map(|calls| &calls.console);
            let mut outcome =
                Dispatch { plan: &plan, program, memory, decoded, watch, console }.run(trace, &mut warnings);
            let mut fault = if let Err(Error::Fault(fault)) = &mut outcome { Some(&mut **fault) } else { None };
            fault.iter_mut().for_each(|fault| grid_sync::explain(&plan, fault));
            if let Some(calls) = calls {
                calls.finish(fault);
            }
            let has_ended = outcome.is_ok() && !watch.is_interrupted();
            let printed = self.services.finish(&plan, module, has_ended, memory);
            let (mut stats, recordings) = outcome?;
            if has_ended && (launch.models_cycles || launch.profiles) {
                let estimate =
                    with_ieee_arithmetic(|| estimate(&plan.machine.subtarget, &plan.residency(), recordings));
                stats.cycles = estimate.cycles;
                if launch.profiles {
                    self.profiles.add(&plan, module, &self.modules, stats, &estimate);
                }
            }
            printed.map(|()| stats)
        });
        self.warnings
            .extend(warnings.into_iter().filter(|warning| self.warned.insert((warning.check, warning.address))));
        self.clock += outcome.as_ref().map_or(0, |stats| stats.duration);
        plan.free(&mut self.memory);
        if self.watch.end_dispatch() { Err(Error::Interrupted) } else { outcome }
    }
}
