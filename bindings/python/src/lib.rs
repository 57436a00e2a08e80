//! `wavelift._native`, the internal half of the Python package. The modules in `wavelift/` are its interface, and own
//! the classes that are built here by name. Each function releases the GIL while it works.

mod command;
mod compile;
mod device;
mod inspect;
mod launch;
mod signals;

use pyo3::call::PyCallArgs;
use pyo3::{PyErr, Python, pymodule};

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        command::run_command,
        compile::{Libraries, compile, lds_bytes, targets},
        device::{Device, Module},
        inspect::{check, describe, disassemble},
        launch::launch,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// An exception of a class in `wavelift/_errors.py`.
fn error<'py>(py: Python<'py>, class: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    use pyo3::types::PyAnyMethods;

    let made = py.import("wavelift._errors").and_then(|errors| errors.call_method1(class, arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}
