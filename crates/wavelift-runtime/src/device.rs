//! An emulated GPU: its target, its memory and the code objects loaded on it.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashSet;
use wavelift_machine::{Check, Checks, GlobalMemory, Stats, Warning};
use wavelift_object::metadata::KernelKind;
use wavelift_target::{Setting, TargetFeature, TargetId};

use crate::error::Error;
use crate::launch::{Buffer, Launch};
use crate::loader::{self, Module};
use crate::plan::Plan;
use crate::{printf, scheduler};

/// An emulated GPU. The default one becomes whatever the code objects that it loads need.
#[derive(Default)]
pub struct Device {
    /// What the device was asked to be.
    requested: Option<TargetId>,
    /// That, narrowed to fit the code objects loaded so far.
    target: Option<TargetId>,
    memory: GlobalMemory,
    modules: Vec<Module>,
    dispatches: u64,
    output: Vec<u8>,
    warnings: Vec<Warning>,
    /// The check and instruction of each of `warnings`.
    warned: FxHashSet<(Check, u64)>,
    /// The levels for init and fini kernels.
    pub init_checks: Checks,
    /// Setting this ends the dispatch that is running, or else the next, which clears it.
    pub interrupt: Arc<AtomicBool>,
}

/// A generic target stands for the first GPU of its family.
fn concrete(mut target: TargetId) -> Result<TargetId, Error> {
    target.processor.require_supported().map_err(|error| Error::Load(error.to_string()))?;
    target.processor = target.processor.members().find(|member| member.is_supported()).unwrap_or(target.processor);
    Ok(target)
}

impl Device {
    /// What `hipMalloc` guarantees.
    const BUFFER_ALIGNMENT: u64 = 256;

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
    pub fn load(&mut self, code_object: &[u8]) -> Result<(), Error> {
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
        self.modules.push(Module::load(&object, &self.modules, &mut self.memory)?);
        self.target = Some(target);
        self.run_all(self.modules.len() - 1, KernelKind::Init)
    }

    /// Runs the fini kernels, as the runtime does before it unloads code objects.
    pub fn finish(&mut self) -> Result<(), Error> {
        (0..self.modules.len()).rev().try_for_each(|module| self.run_all(module, KernelKind::Fini))
    }

    fn run_all(&mut self, module: usize, kind: KernelKind) -> Result<(), Error> {
        for kernel in 0..self.modules[module].kernels.len() {
            let metadata = &self.modules[module].kernels[kernel].metadata;
            if metadata.kind == Some(kind) {
                let launch = Launch { checks: self.init_checks.clone(), ..Launch::new(&metadata.name, &[1], &[1]) };
                self.dispatch(module, kernel, &launch, None)?;
            }
        }
        Ok(())
    }

    /// Makes a buffer of `size` bytes that starts with `contents` and goes on with zeros. Faults call it by `name`.
    pub fn allocate(&mut self, name: &str, contents: &[u8], size: u64) -> Result<Buffer, Error> {
        let size = size.max(contents.len() as u64);
        Ok(Buffer { address: self.memory.allocate(name.to_owned(), contents, size, Self::BUFFER_ALIGNMENT)? })
    }

    /// A buffer's bytes.
    pub fn read(&self, buffer: Buffer) -> Result<Vec<u8>, Error> {
        self.memory.contents(buffer.address).ok_or_else(|| Error::Memory("the buffer is another device's".to_owned()))
    }

    /// Takes what kernels have printed with OpenCL's `printf`.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    /// Takes the warnings since the last call, one for each check and instruction.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        self.warned.clear();
        std::mem::take(&mut self.warnings)
    }

    /// The names of the kernels that a program can launch.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let all = self.modules.iter().flat_map(|module| &module.kernels).map(|kernel| &kernel.metadata);
        all.filter(|metadata| metadata.kind.is_none_or(|kind| kind == KernelKind::Normal))
            .map(|metadata| &*metadata.name)
    }

    /// Runs a kernel to its end. With a `trace`, one thread runs it and writes a line for each instruction.
    pub fn run(&mut self, launch: &Launch, trace: Option<&mut dyn Write>) -> Result<Stats, Error> {
        let found = self.modules.iter().enumerate().rev().find_map(|(index, module)| {
            Some((index, module.kernels.iter().position(|kernel| kernel.metadata.name == launch.kernel)?))
        });
        let (module, kernel) = found.ok_or_else(|| self.no_such_kernel(&launch.kernel))?;
        self.dispatch(module, kernel, launch, trace)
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

    fn dispatch(
        &mut self,
        module: usize,
        kernel: usize,
        launch: &Launch,
        trace: Option<&mut dyn Write>,
    ) -> Result<Stats, Error> {
        let mut target = self.target.ok_or_else(|| self.no_such_kernel(&launch.kernel))?;
        // On is the setting that asks more of the code.
        for feature in TargetFeature::ALL {
            if target.setting(feature) == Setting::Any {
                *target.setting_mut(feature) = Setting::On;
            }
        }
        let module = &self.modules[module];
        let mut plan = Plan::new(target, &module.kernels[kernel], launch, self.dispatches)?;
        self.dispatches += 1;
        let mut warnings = Vec::new();
        let mut outcome = plan
            .allocate(&mut self.memory)
            .and_then(|()| scheduler::run(&plan, &self.modules, &self.memory, trace, &self.interrupt, &mut warnings));
        self.warnings
            .extend(warnings.into_iter().filter(|warning| self.warned.insert((warning.check, warning.address))));
        if let Some(records) = self.memory.contents(plan.addresses.printf) {
            printf::render(&records, &module.printf_formats, &mut self.output);
            if outcome.is_ok() && printf::is_full(&records, &module.printf_formats) {
                let limit = printf::BUFFER_BYTES;
                outcome = Err(Error::Memory(format!(
                    "the printf buffer's {limit} bytes are full, so what was printed is incomplete"
                )));
            }
        }
        plan.free(&mut self.memory);
        if self.interrupt.swap(false, Ordering::Relaxed) { Err(Error::Interrupted) } else { outcome }
    }
}
