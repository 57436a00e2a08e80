//! What a `wavelift_result` holds.

use std::ffi::{CStr, CString};
use std::panic::{self, UnwindSafe};
use std::sync::OnceLock;

use wavelift::{ErrorKind, Kernel, Output};

/// `wavelift_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum Status {
    Ok = 0,
    Options = 1,
    Input = 2,
    Compilation = 3,
    Internal = 4,
}

#[derive(Clone)]
pub(crate) struct Failure(Status, String);

impl Failure {
    pub(crate) fn in_call(message: impl Into<String>) -> Self {
        Self(Status::Options, message.into())
    }
}

impl From<wavelift::Error> for Failure {
    fn from(error: wavelift::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Options => Status::Options,
            ErrorKind::Input => Status::Input,
            _ => Status::Compilation,
        };
        Self(status, error.to_string())
    }
}

/// Runs `work`. A panic in it becomes a failure, since it may not unwind into C.
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T, Failure> + UnwindSafe) -> Result<T, Failure> {
    panic::catch_unwind(work).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure(Status::Internal, format!("a bug in wavelift: {}", cause.unwrap_or("it panicked"))))
    })
}

pub(crate) struct Outcome {
    pub(crate) status: Status,
    pub(crate) message: CString,
    pub(crate) kernels: Vec<(CString, Kernel)>,
    pub(crate) assembly: Option<CString>,
    /// Made when it is first asked for.
    report: OnceLock<CString>,
    /// The output and a zero byte, or nothing on failure.
    terminated: Vec<u8>,
}

impl Outcome {
    /// Runs `compile`.
    pub(crate) fn of(compile: impl FnOnce() -> Result<Output, Failure> + UnwindSafe) -> Self {
        match catching(compile) {
            Ok(Output { mut bytes, assembly, kernels, .. }) => {
                bytes.push(0);
                let kernels = kernels.into_iter().map(|kernel| (c_string(&kernel.name), kernel)).collect();
                let (assembly, report) = (assembly.as_deref().map(c_string), OnceLock::new());
                Self { status: Status::Ok, message: CString::default(), kernels, assembly, report, terminated: bytes }
            }
            Err(Failure(status, message)) => Self {
                status,
                message: c_string(&message),
                kernels: Vec::new(),
                assembly: None,
                report: OnceLock::new(),
                terminated: Vec::new(),
            },
        }
    }

    pub(crate) fn data(&self) -> Option<&[u8]> {
        self.terminated.split_last().map(|(_, data)| data)
    }

    pub(crate) fn report(&self) -> Option<&CStr> {
        let text = || self.kernels.iter().map(|(_, kernel)| kernel.to_string() + "\n").collect::<String>();
        (self.status == Status::Ok).then(|| self.report.get_or_init(|| c_string(&text())).as_c_str())
    }

    pub(crate) fn kernel_property(&self, index: usize, property: &str) -> Option<i64> {
        let (_, kernel) = self.kernels.get(index)?;
        Some(i64::from(match property {
            "wave-size" => kernel.wave_size,
            "max-workgroup-size" => kernel.max_workgroup_size,
            "sgprs" => kernel.sgprs,
            "vgprs" => kernel.vgprs,
            "agprs" => kernel.agprs,
            "sgpr-spills" => kernel.sgpr_spills,
            "vgpr-spills" => kernel.vgpr_spills,
            "lds-bytes" => kernel.lds_bytes,
            "scratch-bytes" => kernel.scratch_bytes,
            "kernarg-bytes" => kernel.kernarg_bytes,
            "code-bytes" => return kernel.code_bytes.try_into().ok(),
            "occupancy" => kernel.occupancy,
            "dynamic-stack" => kernel.dynamic_stack.is_some().into(),
            _ => return None,
        }))
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{Outcome, Status};

    #[test]
    fn a_panic_becomes_a_status() {
        let block = std::hint::black_box(7);
        let outcome = Outcome::of(|| panic!("block {block} is lost"));
        assert_eq!((outcome.status, outcome.data()), (Status::Internal, None));
        assert_eq!(outcome.message.as_c_str(), c"a bug in wavelift: block 7 is lost");
    }
}
