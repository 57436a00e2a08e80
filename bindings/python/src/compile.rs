//! IR to a code object.

use std::num::NonZeroUsize;
use std::sync::Arc;

use pyo3::pybacked::PyBackedBytes;
use pyo3::{FromPyObject, PyRef, PyResult, Python, pyclass, pyfunction, pymethods};
use wavelift::{Compiler, ErrorKind, Input, Options, Target};

/// Less than this is done so soon that a thread, which lets Ctrl-C through, would only slow it down.
const LONG_INPUT_BYTES: usize = 256 << 10;

/// A module's name in messages, and its text or bitcode.
type Module = (String, PyBackedBytes);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Choices {
    target: Option<String>,
    emit: String,
    with_texts: bool,
    optimize: bool,
    features: String,
    contract: bool,
    code_object_version: Option<i64>,
    preload_kernargs: u32,
    threads: NonZeroUsize,
}

impl Choices {
    fn into_options(self) -> Result<Options, wavelift::Error> {
        let mut options = Options::default();
        options.target = self.target.map(|target| target.parse()).transpose()?;
        options.format = self.emit.parse()?;
        options.with_assembly = self.with_texts;
        options.optimize = self.optimize;
        options.features = self.features;
        options.contract = self.contract;
        options.code_object_version = self.code_object_version.map(|number| number.to_string().parse()).transpose()?;
        options.preload_kernargs = self.preload_kernargs;
        options.threads = self.threads;
        Ok(options)
    }
}

/// Libraries that stay parsed.
#[pyclass(frozen)]
pub(crate) struct Libraries(Arc<Compiler>);

#[pymethods]
impl Libraries {
    #[new]
    fn new(py: Python<'_>, modules: Vec<Module>) -> Self {
        let inputs: Vec<_> = modules.iter().map(|(name, contents)| Input::library(name, contents)).collect();
        Self(Arc::new(py.detach(|| Compiler::new(&inputs))))
    }
}

/// The output, and with `with_texts` the assembly and the report.
type Compiled = (Vec<u8>, Option<(String, String)>);

#[pyfunction]
#[pyo3(signature = (modules, libraries, choices, kept))]
pub(crate) fn compile(
    py: Python<'_>,
    modules: Vec<Module>,
    libraries: Vec<Module>,
    choices: Choices,
    kept: Option<PyRef<'_, Libraries>>,
) -> PyResult<Compiled> {
    let bytes: usize = modules.iter().chain(&libraries).map(|(_, contents)| contents.len()).sum();
    let compiler = kept.map(|kept| Arc::clone(&kept.0)).unwrap_or_default();
    let work = move || {
        let modules = modules.iter().map(|(name, contents)| Input::new(name, contents));
        let libraries = libraries.iter().map(|(name, contents)| Input::library(name, contents));
        compiler.compile(&modules.chain(libraries).collect::<Vec<_>>(), &choices.into_options()?)
    };
    let output = if bytes < LONG_INPUT_BYTES { py.detach(work) } else { crate::signals::while_handling(py, work)? };
    let parts = |mut output: wavelift::Output| {
        let texts = output.assembly.take().map(|assembly| (assembly, output.report()));
        (output.bytes, texts)
    };
    output.map(parts).map_err(|error| {
        let class = match error.kind() {
            ErrorKind::Options => return crate::error(py, "OptionsError", (error.to_string(),)),
            ErrorKind::Input => "InputError",
            _ => "CompileError",
        };
        crate::error(py, class, (error.to_string(), error.input(), error.line(), error.column()))
    })
}

#[pyfunction]
pub(crate) fn targets() -> Vec<String> {
    Target::all().map(|target| target.to_string()).collect()
}

#[pyfunction]
pub(crate) fn lds_bytes(py: Python<'_>, target: &str) -> PyResult<u32> {
    target.parse().map(Target::lds_bytes).map_err(|error| crate::error(py, "OptionsError", (error.to_string(),)))
}
