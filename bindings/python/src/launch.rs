//! One dispatch on a device.

use std::num::NonZeroUsize;

use pyo3::pybacked::PyBackedBytes;
use pyo3::{FromPyObject, IntoPyObject, Py, PyResult, Python, pyfunction};
use wavelift::emulator::{self, Argument, Buffer, Check, Checks, Launch, Level};

use crate::device::{Device, Module, Span};

/// An argument other than a null pointer, which is `None`.
#[derive(FromPyObject)]
enum Given {
    Value(PyBackedBytes),
    Pointer(u64),
    /// Its size, in a tuple.
    Local((u32,)),
}

/// Whether warnings are faults, and then the name of a check and of its level, for each that is set.
#[derive(FromPyObject)]
pub(crate) struct Levels(bool, Vec<(String, String)>);

impl Levels {
    pub(crate) fn checks(&self, py: Python<'_>) -> PyResult<Checks> {
        let wrong = |message: String| crate::error(py, "OptionsError", (message,));
        let mut checks = if self.0 { Checks::strict() } else { Checks::default() };
        for (name, level) in &self.1 {
            let check = name.parse::<Check>().map_err(|error| wrong(error.to_string()))?;
            let level = match level.as_str() {
                "allow" => Level::Allow,
                "warn" => Level::Warn,
                "deny" => Level::Deny,
                _ => {
                    let known = r#""allow", "warn" or "deny""#;
                    return Err(wrong(format!("the level of {check} must be {known}, not {level:?}")));
                }
            };
            checks.set(check, level);
        }
        Ok(checks)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Request {
    module: Py<Module>,
    kernel: String,
    /// What is mapped for this launch alone.
    spans: Vec<Span>,
    arguments: Vec<Option<Given>>,
    grid: Vec<u32>,
    workgroup: Vec<u32>,
    dynamic_lds: u32,
    cooperative: bool,
    stack_size: Option<u32>,
    instruction_limit: Option<u64>,
    threads: Option<NonZeroUsize>,
    levels: Levels,
    find_races: bool,
    model_cycles: bool,
    profile: bool,
}

/// Fields of `wavelift.emulator.Stats`.
#[derive(IntoPyObject)]
pub(crate) struct Stats {
    waves: u64,
    instructions: u64,
    cycles: Option<u64>,
}

#[pyfunction]
pub(crate) fn launch(py: Python<'_>, device: &mut Device, request: Request) -> PyResult<Stats> {
    let arguments = request.arguments.iter().map(|argument| match argument {
        Some(Given::Value(bytes)) => Argument::Value(bytes.to_vec()),
        Some(Given::Pointer(address)) => Argument::Buffer(Buffer::at_address(*address)),
        Some(Given::Local((bytes,))) => Argument::Local(*bytes),
        None => Argument::Null,
    });
    let mut launch = Launch::new(&request.kernel, &request.grid, &request.workgroup);
    launch.module = Some(request.module.get().0.clone());
    launch.arguments = arguments.collect();
    launch.dynamic_lds = request.dynamic_lds;
    launch.cooperative = request.cooperative;
    launch.stack_size = request.stack_size.unwrap_or(launch.stack_size);
    launch.instruction_limit = request.instruction_limit.unwrap_or(launch.instruction_limit);
    launch.threads = request.threads;
    launch.checks = request.levels.checks(py)?;
    launch.find_races = request.find_races;
    launch.model_cycles = request.model_cycles;
    launch.profile = request.profile;
    let emulator::Stats { waves, instructions, cycles, .. } = device.running(py, |device| {
        let mut mapped = Vec::new();
        let all = request.spans.iter().try_for_each(|span| device.map(span.memory()).map(|buffer| mapped.push(buffer)));
        let outcome = all.and_then(|()| device.run(&launch));
        mapped.into_iter().for_each(|buffer| device.unmap(buffer));
        outcome
    })?;
    Ok(Stats { waves, instructions, cycles })
}
