//! The `wavelift` command, for the package's console script.

use std::ffi::OsString;

use pyo3::{Python, pyfunction};

#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, arguments: Vec<OsString>, own_command: Vec<OsString>) -> u8 {
    py.detach(|| wavelift::command::main(arguments, Some(own_command)))
}
