//! The last error, and the names of errors.

use std::ffi::CStr;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Hip, thread};

fn code(error: Option<Error>) -> i32 {
    error.map_or(0, |error| error as i32)
}

/// A code's name and description.
fn words(code: i32) -> Option<(&'static CStr, &'static CStr)> {
    let known = Error::ALL.iter().find(|&&error| error as i32 == code);
    known.map(|error| (error.name(), error.description())).or((code == 0).then_some((c"hipSuccess", c"no error")))
}

api!(
    /// Before HIP 7, a call that succeeds clears the error.
    fn hipPeekAtLastError(hip: &mut Hip) -> i32 {
        let failure = thread::last_failure().filter(|_| thread::last_result().is_some() || hip.release() >= 7);
        code(hip.fault.or(failure))
    }

    fn hipGetLastError(hip: &mut Hip) -> i32 {
        let error = hipPeekAtLastError(hip);
        thread::forget_errors();
        error
    }

    fn hipExtGetLastError(hip: &mut Hip) -> i32 {
        let error = hip.fault.or(thread::last_result());
        thread::forget_errors();
        code(error)
    }

    fn hipGetErrorName(_: &mut Hip, error: i32) -> Text {
        Text::of(words(error).map_or(Error::Unknown.name(), |(name, _)| name))
    }

    fn hipGetErrorString(_: &mut Hip, error: i32) -> Text {
        Text::of(words(error).map_or(Error::Unknown.description(), |(_, description)| description))
    }

    fn hipDrvGetErrorName(hip: &mut Hip, error: i32, name: Out<Text>) -> Status {
        name.set(hipGetErrorName(hip, error)).and(valid(words(error).is_some()))
    }

    fn hipDrvGetErrorString(hip: &mut Hip, error: i32, description: Out<Text>) -> Status {
        description.set(hipGetErrorString(hip, error)).and(valid(words(error).is_some()))
    }
);
