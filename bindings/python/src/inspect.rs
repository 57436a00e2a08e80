//! What is in a code object, as dictionaries whose keys are the fields of the classes in `wavelift/_code_object.py`.

use pyo3::{IntoPyObject, PyErr, PyResult, Python, pyfunction};
use wavelift::inspect;

#[derive(IntoPyObject)]
pub(crate) struct Kernel {
    name: String,
    wave_size: u32,
    max_workgroup_size: u32,
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
    sgpr_spills: u32,
    vgpr_spills: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    kernarg_bytes: u32,
    occupancy: u32,
    has_dynamic_stack: bool,
    arguments: Vec<Argument>,
}

#[derive(IntoPyObject)]
struct Argument {
    name: Option<String>,
    kind: &'static str,
    offset: u32,
    size: u32,
}

#[derive(IntoPyObject)]
pub(crate) struct Finding {
    code: &'static str,
    is_error: bool,
    kernel: Option<String>,
    message: String,
    fix: &'static str,
}

impl From<inspect::Kernel> for Kernel {
    fn from(kernel: inspect::Kernel) -> Self {
        let argument = |inspect::Argument { name, kind, offset, size, .. }| Argument { name, kind, offset, size };
        Self {
            name: kernel.name,
            wave_size: kernel.wave_size,
            max_workgroup_size: kernel.max_workgroup_size,
            sgprs: kernel.sgprs,
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgpr_spills: kernel.sgpr_spills,
            vgpr_spills: kernel.vgpr_spills,
            lds_bytes: kernel.lds_bytes,
            scratch_bytes: kernel.scratch_bytes,
            kernarg_bytes: kernel.kernarg_bytes,
            occupancy: kernel.occupancy,
            has_dynamic_stack: kernel.has_dynamic_stack,
            arguments: kernel.arguments.into_iter().map(argument).collect(),
        }
    }
}

fn unreadable(py: Python<'_>, why: impl ToString) -> PyErr {
    crate::error(py, "InputError", (why.to_string(),))
}

/// The target ID and the kernels of one code object.
#[pyfunction]
pub(crate) fn describe(py: Python<'_>, code: &[u8]) -> PyResult<(String, Vec<Kernel>)> {
    let objects = py.detach(|| inspect::describe(code)).map_err(|error| unreadable(py, error))?;
    let [object] = <[_; 1]>::try_from(objects).map_err(|objects| {
        unreadable(py, format_args!("there are {} code objects; `wavelift extract` separates them", objects.len()))
    })?;
    Ok((object.target, object.kernels.into_iter().map(Kernel::from).collect()))
}

#[pyfunction]
pub(crate) fn check(py: Python<'_>, code: &[u8]) -> PyResult<Vec<Finding>> {
    let findings = py.detach(|| inspect::check(code)).map_err(|error| unreadable(py, error))?;
    let finding = |inspect::Finding { code, is_error, kernel, message, fix, .. }| Finding {
        code,
        is_error,
        kernel,
        message,
        fix,
    };
    Ok(findings.into_iter().map(finding).collect())
}

#[pyfunction]
pub(crate) fn disassemble(py: Python<'_>, code: &[u8]) -> PyResult<String> {
    py.detach(|| inspect::disassemble(code)).map_err(|error| unreadable(py, error))
}
