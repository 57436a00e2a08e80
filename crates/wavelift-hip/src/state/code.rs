//! Modules, and the fat binaries that become modules when the program first uses something of theirs.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavelift_inspect::{fit, scan};
use wavelift_object::{CodeObjectVersion, KernelDescriptor, metadata};
use wavelift_runtime::{ModuleId, Variable};
use wavelift_target::TargetId;

use super::{Hip, Kind, Table};
use crate::abi::{Address, Error, Handle, Status, Text};
use crate::boundary::Image;

/// A kernel of a module. A launch needs no more than this until it runs, so it need not wait for the device.
pub struct Kernel {
    pub module: ModuleId,
    pub name: CString,
    pub metadata: metadata::Kernel,
    pub descriptor: KernelDescriptor,
}

pub struct Module {
    pub id: ModuleId,
    pub functions: BTreeMap<String, Handle>,
    /// The managed variables of a module that the program loaded itself.
    pub managed: FxHashMap<String, Variable>,
    /// The allocations that go with it.
    variables: Vec<Address>,
}

struct Binary {
    image: Image,
    module: Option<Status<Handle>>,
    /// The addresses that the host knows its kernels and variables by.
    registered: Vec<Address>,
}

/// The names stay in the program's file, as most are never used.
#[derive(Clone, Copy)]
struct Registration {
    binary: Handle,
    name: Text,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Function(Option<Handle>),
    Variable(Option<Variable>),
    Managed(Variable),
}

#[derive(Default)]
pub struct Code {
    binaries: Table<Binary>,
    /// Every unit that instantiates a template registers it at the same address. The first is used.
    registered: FxHashMap<Address, Vec<Registration>>,
    pub modules: Table<Module>,
    pub functions: Table<Arc<Kernel>>,
    /// What `hipFuncSetAttribute` has set as a function's most dynamic LDS.
    pub lds_limits: Table<u32>,
}

impl Code {
    pub fn register_binary(&mut self, image: Image) -> Handle {
        self.binaries.add(Binary { image, module: None, registered: Vec::new() })
    }

    pub fn register(&mut self, binary: Handle, address: Address, name: Text, role: Role) {
        if let Ok(owner) = self.binaries.get_mut(binary) {
            owner.registered.push(address);
            self.registered.entry(address).or_default().push(Registration { binary, name, role });
        }
    }

    /// The first GPU that can be emulated among those that the program has code for.
    pub(super) fn first_target(&self) -> Option<TargetId> {
        let of_bytes = |bytes: &[u8]| {
            let group = scan(bytes).ok()?.next()?.ok()?;
            group.gpu_entries().filter_map(|entry| entry.named_target()).find(|target| target.processor.is_supported())
        };
        // The program's own comes after those of the libraries that it was linked to.
        let images: Vec<_> = self.binaries.iter().map(|(_, binary)| binary.image).collect();
        images.into_iter().rev().find_map(|image| image.read(of_bytes)?)
    }

    fn registration(&self, address: Address) -> Option<Registration> {
        self.registered.get(&address)?.first().copied()
    }

    fn of_binary(&mut self, binary: Handle, address: Address) -> Option<&mut Registration> {
        self.registered.get_mut(&address)?.iter_mut().find(|registration| registration.binary == binary)
    }
}

impl Hip {
    pub fn load_image(&mut self, image: Image) -> Status<Handle> {
        let unknown = "the image is neither a code object nor an offload bundle";
        image.read(|bytes| self.load(bytes)).unwrap_or_else(|| Err(self.refuse(Error::InvalidImage, unknown)))
    }

    /// Loads a code object, or the one of a bundle that fits the device.
    pub fn load(&mut self, bytes: &[u8]) -> Status<Handle> {
        self.ready()?;
        let target = self.target()?;
        let group = match scan(bytes).map(|mut groups| groups.next()) {
            Ok(Some(Ok(group))) => group,
            Ok(Some(Err(error))) => return Err(self.refuse(Error::InvalidImage, error)),
            Ok(None) => return Err(self.refuse(Error::InvalidImage, "the file holds no code")),
            Err(error) => return Err(self.refuse(Error::InvalidImage, error)),
        };
        let verdict = fit::judge(&group, &fit::Device { target, newest_version: CodeObjectVersion::V6 });
        let Some(picked) = verdict.picked_index else {
            return Err(self.refuse(Error::NoBinaryForGpu, format_args!("on {target}, {verdict}")));
        };
        let object = group.bytes(&group.entries[picked]).map_err(|error| self.refuse(Error::InvalidImage, error))?;
        let id = match self.device()?.load(object) {
            Ok(id) => id,
            Err(error @ wavelift_runtime::Error::Fault(_)) => {
                return self.note_outcome(Err(error)).map(|()| Handle::NULL);
            }
            Err(error) => return Err(self.refuse(Error::InvalidImage, error)),
        };
        let kernels = self.device()?.module(id).map_err(|_| Error::Unknown)?.kernels().iter().map(|kernel| {
            let (metadata, descriptor) = (kernel.metadata.clone(), kernel.descriptor);
            Kernel { module: id, name: CString::new(&*metadata.name).unwrap_or_default(), metadata, descriptor }
        });
        let kernels: Vec<_> = kernels.collect();
        let add = |kernel: Kernel| (kernel.metadata.name.clone(), self.code.functions.add(Arc::new(kernel)));
        let functions = kernels.into_iter().map(add).collect();
        Ok(self.code.modules.add(Module { id, functions, managed: FxHashMap::default(), variables: Vec::new() }))
    }

    pub fn unload(&mut self, module: Handle) -> Status {
        self.code.modules.get(module)?;
        self.wait_until(|state| !state.queue.has_kernel_of(module, &state.code))?;
        self.device()?;
        let Module { id, functions, variables, .. } = self.code.modules.remove(module)?;
        for function in functions.into_values() {
            self.code.functions.remove(function)?;
            let _ = self.code.lds_limits.remove(function);
        }
        let outcome = self.device()?.unload(id);
        for address in variables {
            if self.memory.at(address).is_ok_and(|variable| variable.kind == Kind::ManagedVariable) {
                self.release_memory(address);
            } else {
                self.memory.remove(address);
            }
        }
        self.note_outcome(outcome)
    }

    /// Finds a symbol of a module, and makes it known as memory.
    pub fn variable(&mut self, module: Handle, name: &str) -> Status<Variable> {
        let Module { id, managed, .. } = self.code.modules.get(module)?;
        let id = *id;
        if let Some(&variable) = managed.get(name) {
            return Ok(variable);
        }
        let variable =
            self.device()?.module(id).ok().and_then(|module| module.variable(name)).ok_or(Error::NotFound)?;
        if variable.size > 0 && self.memory.overlapping(variable.address, variable.size).is_none() {
            self.memory.add(format!("the variable {name}"), variable.address, variable.size, Kind::Variable);
            self.code.modules.get_mut(module)?.variables.push(variable.address);
        }
        Ok(variable)
    }

    /// Clang makes a managed variable `x` a pointer of that name, and keeps its first value in `x.managed`.
    fn point_to_managed(&mut self, module: Handle, name: &str, address: Address) -> Status {
        let pointer = self.variable(module, name)?.address;
        self.device()?.memory().write(pointer, &address.to_le_bytes()).map_err(|_| Error::InvalidImage)
    }

    /// For a module that the program loads itself, and so does not register.
    pub fn make_managed_variables(&mut self, module: Handle) -> Status {
        let id = self.code.modules.get(module)?.id;
        let all = self.device()?.module(id).map_err(|_| Error::Unknown)?.variables();
        let managed = all.filter_map(|(name, first)| Some((name.strip_suffix(".managed")?.to_owned(), first)));
        for (name, first) in managed.collect::<BTreeMap<_, _>>() {
            let title = format!("the variable {name}");
            let address = self.allocate_on_host(title, first.size, Kind::ManagedVariable)?.address;
            self.code.modules.get_mut(module)?.variables.push(address);
            self.device()?.memory().copy(address, first.address, first.size).map_err(|_| Error::InvalidImage)?;
            self.point_to_managed(module, &name, address)?;
            self.code.modules.get_mut(module)?.managed.insert(name, Variable { address, size: first.size });
        }
        Ok(())
    }

    fn module_of(&mut self, binary: Handle) -> Status<Handle> {
        if self.code.binaries.get(binary)?.module.is_none() {
            // Another thread may load it while this one waits.
            self.ready()?;
            self.device()?;
        }
        let Binary { image, module, registered } = self.code.binaries.get(binary)?;
        if let Some(module) = *module {
            return module;
        }
        let (image, registered) = (*image, registered.clone());
        let module = self.load_image(image);
        self.code.binaries.get_mut(binary)?.module = Some(module);
        for address in registered {
            let Some(&mut Registration { name, role, .. }) = self.code.of_binary(binary, address) else { continue };
            match role {
                // Now, since a kernel that waits for the host to write one will have the device.
                Role::Variable(_) => {
                    let found = self.variable(module?, &name.read()?).ok();
                    self.code
                        .of_binary(binary, address)
                        .into_iter()
                        .for_each(|entry| entry.role = Role::Variable(found));
                }
                // The code lacks one that no kernel uses.
                Role::Managed(variable) => match self.point_to_managed(module?, &name.read()?, variable.address) {
                    Ok(()) | Err(Error::NotFound) => {}
                    Err(error) => return Err(error),
                },
                Role::Function(_) => {}
            }
        }
        module
    }

    /// The function that a kernel's stub on the host stands for. A handle stands for itself.
    pub fn function_of(&mut self, stub: Address) -> Status<Handle> {
        let (binary, name) = match self.code.registration(stub) {
            Some(Registration { role: Role::Function(Some(function)), .. }) => return Ok(function),
            Some(Registration { binary, name, role: Role::Function(None) }) => (binary, name.read()?),
            _ if self.code.functions.has(Handle(stub)) => return Ok(Handle(stub)),
            _ => return Err(Error::InvalidDeviceFunction),
        };
        let module = self.module_of(binary)?;
        let Some(&function) = self.code.modules.get(module)?.functions.get(&name) else {
            return Err(
                self.refuse(Error::InvalidDeviceFunction, format_args!("the device's code has no kernel {name}"))
            );
        };
        self.code.of_binary(binary, stub).into_iter().for_each(|entry| entry.role = Role::Function(Some(function)));
        Ok(function)
    }

    pub fn kernel_of(&mut self, stub: Address) -> Status<Arc<Kernel>> {
        let function = self.function_of(stub)?;
        self.code.functions.get(function).cloned()
    }

    /// The variable whose twin on the host is at `symbol`.
    pub fn symbol(&mut self, symbol: Address) -> Status<Variable> {
        // The host's code names a managed variable by its pointer, or by where that points.
        if let Some(found) = self.memory.at(symbol).ok().filter(|found| found.kind == Kind::ManagedVariable) {
            return Ok(Variable { address: symbol, size: found.address + found.size - symbol });
        }
        self.module_of(self.code.registration(symbol).ok_or(Error::InvalidSymbol)?.binary)?;
        match self.code.registration(symbol).map(|registration| registration.role) {
            Some(Role::Variable(Some(variable)) | Role::Managed(variable)) => Ok(variable),
            _ => Err(Error::InvalidSymbol),
        }
    }

    /// Unloads the registered code, so that its variables start anew when it is next used.
    pub fn unload_all(&mut self) {
        let modules: Vec<_> = self.code.modules.iter().map(|(handle, _)| handle).collect();
        for module in modules.into_iter().rev() {
            let _ = self.unload(module);
        }
        self.code.binaries.values_mut().for_each(|binary| binary.module = None);
        for registration in self.code.registered.values_mut().flatten() {
            if let Role::Function(function) = &mut registration.role {
                *function = None;
            }
        }
    }

    pub fn unregister_binary(&mut self, binary: Handle) -> Status {
        if let Some(Ok(module)) = self.code.binaries.get(binary)?.module
            && self.queue.is_this_process()
        {
            let _ = self.unload(module);
        }
        for address in self.code.binaries.remove(binary)?.registered {
            if let Some(Role::Managed(variable)) = self.code.of_binary(binary, address).map(|entry| entry.role) {
                self.release_memory(variable.address);
            }
            let mut others = self.code.registered.remove(&address).unwrap_or_default();
            others.retain(|registration| registration.binary != binary);
            if !others.is_empty() {
                self.code.registered.insert(address, others);
            }
        }
        Ok(())
    }
}
