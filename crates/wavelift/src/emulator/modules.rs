//! Loading and unloading code, and finding its variables.

use wavelift_runtime as runtime;

use super::{Buffer, Device, Error, bundles};

/// What one call has loaded on a [`Device`]: a code object, or one from each bundle of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module(Vec<runtime::ModuleId>);

/// A symbol of a [`Module`], such as a `__device__` variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Where it starts.
    pub buffer: Buffer,
    /// How many bytes it has.
    pub size: u64,
}

impl Module {
    /// The last code object that has the kernel, or else one for the runtime to say so of. There always is one.
    pub(super) fn part_with(&self, kernel: &str, device: &runtime::Device) -> runtime::ModuleId {
        let has_it = |id: &runtime::ModuleId| device.module(*id).is_ok_and(|part| part.kernel(kernel).is_some());
        self.0.iter().copied().rfind(has_it).unwrap_or(self.0[0])
    }
}

impl Device {
    /// Loads a linked code object and runs its init kernels. It may use the symbols of those loaded before it.
    ///
    /// From an offload bundle, or from each in a host's library, it loads the entry that a runtime picks for the device.
    /// A default device that has loaded nothing becomes the processor of the first entry that can be emulated.
    ///
    /// # Errors
    ///
    /// If AMD's runtime would refuse it, as when it does not fit the device or conflicts with one already loaded.
    pub fn load(&mut self, code_object: &[u8]) -> Result<(), Error> {
        self.load_module(code_object).map(drop)
    }

    /// Is [`Self::load`], with a name for what was loaded.
    ///
    /// # Errors
    ///
    /// As [`Self::load`].
    pub fn load_module(&mut self, code_object: &[u8]) -> Result<Module, Error> {
        bundles::load(&mut self.0, code_object).map(Module).map_err(Error)
    }

    /// The symbol of this name, if the module is loaded, defines it and does not keep it local.
    pub fn variable(&self, module: &Module, name: &str) -> Option<Variable> {
        let found = module.0.iter().rev().find_map(|&id| self.0.module(id).ok()?.variable(name))?;
        Some(Variable { buffer: Buffer::at_address(found.address), size: found.size })
    }

    /// Runs a module's fini kernels, and removes its code and variables even if one of those faults.
    ///
    /// # Errors
    ///
    /// If it is not loaded, or a fini kernel faults.
    pub fn unload(&mut self, module: &Module) -> Result<(), Error> {
        let outcomes: Vec<_> = module.0.iter().rev().map(|&id| self.0.unload(id)).collect();
        outcomes.into_iter().collect::<Result<_, _>>().map_err(Error)
    }

    /// Runs the fini kernels of the code objects, as a runtime does before it unloads them.
    ///
    /// # Errors
    ///
    /// If one of them faults.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.0.finish().map_err(Error)
    }
}
