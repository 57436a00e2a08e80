//! An emulated device that lasts between calls. `wavelift.emulator.Device` lets one thread use it at a time.

use std::ptr::{self, NonNull};

use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use pyo3::{Bound, FromPyObject, PyErr, PyResult, Python, pyclass, pymethods};
use wavelift::Target;
use wavelift::emulator::{self, Buffer, Check, HostMemory};

use crate::launch::Levels;

#[pyclass]
pub(crate) struct Device(pub(crate) emulator::Device);

#[pyclass(frozen)]
pub(crate) struct Module(pub(crate) emulator::Module);

/// The name, address and size of some of Python's memory, and whether it is writable.
///
/// Only the package makes these, from objects that it keeps alive for as long as the device has their bytes.
#[derive(FromPyObject)]
pub(crate) struct Span(String, usize, usize, bool);

impl Span {
    /// An empty object may have no address.
    fn bytes(&self) -> NonNull<[u8]> {
        let start = NonNull::new(ptr::with_exposed_provenance_mut(self.1));
        NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::<u64>::dangling().cast()), start.map_or(0, |_| self.2))
    }

    #[expect(unsafe_code, reason = "kernels work on Python's arrays in place")]
    pub(crate) fn memory(&self) -> HostMemory {
        // SAFETY: the bytes outlast the mapping, as the type's comment says, and Rust makes no reference to them.
        unsafe { HostMemory::new(&self.0, self.bytes(), self.3) }
    }
}

pub(crate) fn exception(py: Python<'_>, error: &emulator::Error) -> PyErr {
    match error.to_json_line() {
        Some(json) => crate::error(py, "KernelFault", (error.to_string(), "", error.check().map(Check::name), json)),
        None => crate::error(py, "LaunchError", (error.to_string(),)),
    }
}

impl Device {
    /// Does work that runs kernels. When a signal handler raises, they have stopped by the time that this returns.
    pub(crate) fn running<T: Send>(
        &mut self,
        py: Python<'_>,
        work: impl FnOnce(&mut emulator::Device) -> Result<T, emulator::Error> + Send,
    ) -> PyResult<T> {
        let interrupter = self.0.interrupter();
        let outcome = crate::signals::until_stopped(py, || work(&mut self.0), || interrupter.interrupt());
        interrupter.withdraw();
        outcome?.map_err(|error| exception(py, &error))
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, target: Option<&str>, levels: Levels) -> PyResult<Self> {
        let target = target.map(str::parse::<Target>).transpose();
        let target = target.map_err(|error| crate::error(py, "OptionsError", (error.to_string(),)))?;
        let device = target.map_or_else(|| Ok(emulator::Device::default()), emulator::Device::new);
        let mut device = device.map_err(|error| exception(py, &error))?;
        device.set_init_checks(levels.checks(py)?);
        Ok(Self(device))
    }

    fn load(&mut self, py: Python<'_>, code: PyBackedBytes) -> PyResult<Module> {
        self.running(py, |device| device.load_module(&code)).map(Module)
    }

    fn unload(&mut self, py: Python<'_>, module: &Module) -> PyResult<()> {
        self.running(py, |device| device.unload(&module.0))
    }

    fn variable(&self, module: &Module, name: &str) -> Option<(u64, u64)> {
        self.0.variable(&module.0, name).map(|variable| (variable.buffer.address(), variable.size))
    }

    fn allocate(&mut self, py: Python<'_>, name: &str, size: u64, is_zeroed: bool) -> PyResult<u64> {
        let made = if is_zeroed { self.0.allocate(name, &[], size) } else { self.0.allocate_unwritten(name, size) };
        made.map(Buffer::address).map_err(|error| exception(py, &error))
    }

    fn map(&mut self, py: Python<'_>, span: Span) -> PyResult<u64> {
        self.0.map(span.memory()).map(Buffer::address).map_err(|error| exception(py, &error))
    }

    fn borrow(&mut self, py: Python<'_>, span: Span) -> PyResult<u64> {
        self.0.borrow(span.memory()).map(Buffer::address).map_err(|error| exception(py, &error))
    }

    fn undo(&mut self, py: Python<'_>) {
        py.detach(|| self.0.undo());
    }

    fn free(&mut self, py: Python<'_>, address: u64) -> PyResult<()> {
        self.0.free(Buffer::at_address(address)).map_err(|error| exception(py, &error))
    }

    fn read<'py>(&self, py: Python<'py>, address: u64, size: usize) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, size, |bytes| {
            py.detach(|| self.0.read_into(Buffer::at_address(address), bytes)).map_err(|error| exception(py, &error))
        })
    }

    fn write(&mut self, py: Python<'_>, address: u64, bytes: PyBackedBytes) -> PyResult<()> {
        py.detach(|| self.0.write(Buffer::at_address(address), &bytes)).map_err(|error| exception(py, &error))
    }

    /// What kernels have printed since the last call, to standard output and to standard error.
    fn take_printed(&mut self) -> (String, String) {
        [self.0.take_printed(), self.0.take_printed_errors()].map(|text| String::from_utf8_lossy(&text).into()).into()
    }

    /// The arguments of a `KernelWarning` for each.
    fn take_warnings(&mut self) -> Vec<(String, &'static str, String)> {
        let warnings = self.0.take_warnings().into_iter();
        warnings.map(|warning| (warning.to_string(), warning.check().name(), warning.to_json_line())).collect()
    }

    /// The fields of a `Profile` for each.
    fn take_profiles(&mut self) -> Vec<(String, u64, String, String, String)> {
        let profiles = self.0.take_profiles().into_iter();
        profiles
            .map(|it| (it.kernel().to_owned(), it.cycles(), it.to_string(), it.listing(), it.to_json_line()))
            .collect()
    }
}
