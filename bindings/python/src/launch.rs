//! One dispatch, on an emulated device of its own.

use std::num::NonZeroUsize;

use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyList, PyListMethods};
use pyo3::{Bound, FromPyObject, IntoPyObject, PyResult, Python, pyfunction};
use wavelift::Target;
use wavelift::emulator::{self, Argument, Check, Checks, Device, Launch, Level};

/// An argument other than a null pointer, which is `None`.
#[derive(FromPyObject)]
enum Given {
    Value(PyBackedBytes),
    /// The index of a buffer, and an offset in it.
    Pointer(usize, u64),
    Local(u32),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Request {
    kernel: String,
    /// The name and contents of each.
    buffers: Vec<(String, PyBackedBytes)>,
    arguments: Vec<Option<Given>>,
    grid: Vec<u32>,
    workgroup: Vec<u32>,
    dynamic_lds: u32,
    device: Option<String>,
    stack_size: Option<u32>,
    instruction_limit: Option<u64>,
    threads: Option<NonZeroUsize>,
    /// The name of a check, and of its level.
    checks: Vec<(String, String)>,
    strict: bool,
    find_races: bool,
    model_cycles: bool,
}

/// The fields of `wavelift.emulator.Stats`.
#[derive(IntoPyObject)]
pub(crate) struct Stats {
    waves: u64,
    instructions: u64,
    cycles: Option<u64>,
    printed: String,
}

/// Gives the totals, and what each buffer holds afterwards. `warnings` gets the message and check of each, also when the
/// kernel faults.
#[pyfunction]
pub(crate) fn launch(
    py: Python<'_>,
    code: PyBackedBytes,
    request: Request,
    warnings: &Bound<'_, PyList>,
) -> PyResult<(Stats, Vec<Vec<u8>>)> {
    let wrong_option = |message: String| crate::error(py, "OptionsError", (message,));
    let target = request.device.as_deref().map(str::parse::<Target>).transpose();
    let target = target.map_err(|error| wrong_option(error.to_string()))?;
    let checks = checks(&request).map_err(wrong_option)?;
    let device = target.map_or_else(|| Ok(Device::default()), Device::new);
    let mut device = device.map_err(|error| crate::error(py, "LaunchError", (error.to_string(),)))?;
    let interrupter = device.interrupter();
    let work = move || (run(&mut device, &code, &request, checks), device);
    let (outcome, mut device) = crate::signals::while_handling(py, work).inspect_err(|_| interrupter.interrupt())?;
    for warning in device.take_warnings() {
        warnings.append((warning.to_string(), warning.check().name()))?;
    }
    outcome.map_err(|error| match error.is_fault() {
        true => {
            crate::error(py, "KernelFault", (error.to_string(), printed(&mut device), error.check().map(Check::name)))
        }
        false => crate::error(py, "LaunchError", (error.to_string(),)),
    })
}

fn checks(request: &Request) -> Result<Checks, String> {
    let mut checks = if request.strict { Checks::strict() } else { Checks::default() };
    for (name, level) in &request.checks {
        let check = name.parse::<Check>().map_err(|error| error.to_string())?;
        let level = match level.as_str() {
            "allow" => Level::Allow,
            "warn" => Level::Warn,
            "deny" => Level::Deny,
            _ => return Err(format!("the level of {check} must be \"allow\", \"warn\" or \"deny\", not {level:?}")),
        };
        checks.set(check, level);
    }
    Ok(checks)
}

fn run(
    device: &mut Device,
    code: &[u8],
    request: &Request,
    checks: Checks,
) -> Result<(Stats, Vec<Vec<u8>>), emulator::Error> {
    device.set_init_checks(checks.clone());
    device.load(code)?;
    let buffers = request.buffers.iter().map(|(name, contents)| device.allocate(name, contents, 0));
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let arguments = request.arguments.iter().map(|argument| match argument {
        Some(Given::Value(bytes)) => Argument::Value(bytes.to_vec()),
        Some(Given::Pointer(buffer, offset)) => Argument::BufferAt(buffers[*buffer], *offset),
        Some(Given::Local(bytes)) => Argument::Local(*bytes),
        None => Argument::Null,
    });
    let mut launch = Launch::new(&request.kernel, &request.grid, &request.workgroup);
    launch.arguments = arguments.collect();
    launch.dynamic_lds = request.dynamic_lds;
    launch.stack_size = request.stack_size.unwrap_or(launch.stack_size);
    launch.instruction_limit = request.instruction_limit.unwrap_or(launch.instruction_limit);
    launch.threads = request.threads;
    launch.checks = checks;
    launch.find_races = request.find_races;
    launch.model_cycles = request.model_cycles;
    let emulator::Stats { waves, instructions, cycles, .. } = device.run(&launch)?;
    device.finish()?;
    let contents = buffers.iter().map(|&buffer| device.read(buffer)).collect::<Result<_, _>>()?;
    Ok((Stats { waves, instructions, cycles, printed: printed(device) }, contents))
}

fn printed(device: &mut Device) -> String {
    String::from_utf8_lossy(&device.take_printed()).into_owned()
}
