//! The functions of `include/wavelift.h`, which documents them. This file only crosses the boundary.
//!
//! Each `unsafe` block relies on what the header asks of a caller: a pointer is null, or else valid for its count or up
//! to its terminating zero, and a result has not been freed.
#![allow(unsafe_code, reason = "a C interface takes raw pointers")]

mod options;
mod outcome;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::panic::AssertUnwindSafe;
use std::{ptr, slice};

use wavelift::{Compiler, Input};

use crate::outcome::{Failure, Outcome, Status, catching};

const INPUT_LIBRARY: u32 = 1;

/// `wavelift_input`.
#[repr(C)]
struct RawInput {
    name: *const c_char,
    data: *const u8,
    size: usize,
    flags: u32,
}

unsafe fn array<'a, T>(start: *const T, count: usize, what: &str) -> Result<&'a [T], Failure> {
    if count == 0 {
        Ok(&[])
    } else if start.is_null() || count > isize::MAX as usize / size_of::<T>() {
        Err(Failure::in_call(format!("{what} cannot be {count} items at {start:?}")))
    } else {
        // SAFETY: the caller vouches for `count` items.
        Ok(unsafe { slice::from_raw_parts(start, count) })
    }
}

unsafe fn text<'a>(start: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller vouches for a terminating zero.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy())
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Calls `consume` with the inputs, which live only that long.
unsafe fn with_inputs<T>(
    inputs: *const RawInput,
    count: usize,
    consume: impl FnOnce(&[Input<'_>]) -> T,
) -> Result<T, Failure> {
    // SAFETY: each pointer is used as the header describes it, and only until this function returns.
    unsafe {
        let inputs = array(inputs, count, "the inputs")?;
        let name = |(index, input): (usize, &RawInput)| text(input.name).unwrap_or(format!("<input {index}>").into());
        let names: Vec<_> = inputs.iter().enumerate().map(name).collect();
        let inputs = inputs.iter().zip(&names).map(|(input, name)| {
            let contents = array(input.data, input.size, "an input's data")?;
            match input.flags {
                0 => Ok(Input::new(name, contents)),
                INPUT_LIBRARY => Ok(Input::library(name, contents)),
                flags => Err(Failure::in_call(format!("{name:?} has the unknown flags {flags:#x}"))),
            }
        });
        Ok(consume(&inputs.collect::<Result<Vec<_>, _>>()?))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wavelift_compile(
    inputs: *const RawInput,
    input_count: usize,
    options: *const *const c_char,
    option_count: usize,
) -> Box<Outcome> {
    // SAFETY: the two functions ask the same of their callers.
    unsafe { wavelift_compiler_compile(Some(&Ok(Compiler::default())), inputs, input_count, options, option_count) }
}

/// `wavelift_compiler`. A mistake in making it is the error of each compile.
type Handle = Result<Compiler, Failure>;

#[unsafe(no_mangle)]
unsafe extern "C" fn wavelift_compiler_new(libraries: *const RawInput, library_count: usize) -> Box<Handle> {
    // SAFETY: the caller vouches for the libraries.
    Box::new(catching(|| unsafe { with_inputs(libraries, library_count, Compiler::new) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wavelift_compiler_compile(
    compiler: Option<&Handle>,
    inputs: *const RawInput,
    input_count: usize,
    options: *const *const c_char,
    option_count: usize,
) -> Box<Outcome> {
    // A compile changes nothing in the compiler, so a panic leaves it usable.
    // SAFETY: each pointer is used as the header describes it, and only until this function returns.
    Box::new(Outcome::of(AssertUnwindSafe(|| unsafe {
        let compiler = compiler.ok_or_else(|| Failure::in_call("the compiler is NULL"))?;
        let compiler = compiler.as_ref().map_err(Failure::clone)?;
        let mut chosen = wavelift::Options::default();
        for &option in array(options, option_count, "the options")? {
            options::set(&mut chosen, &text(option).ok_or_else(|| Failure::in_call("an option is NULL"))?)?;
        }
        Ok(with_inputs(inputs, input_count, |inputs| compiler.compile(inputs, &chosen))??)
    })))
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_compiler_free(compiler: Option<Box<Handle>>) {
    drop(compiler);
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_status(result: Option<&Outcome>) -> Status {
    result.map_or(Status::Options, |result| result.status)
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_message(result: Option<&Outcome>) -> *const c_char {
    result.map_or(c"the result is NULL", |result| &result.message).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_data(result: Option<&Outcome>) -> *const c_void {
    result.and_then(Outcome::data).map_or(ptr::null(), |data| data.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_size(result: Option<&Outcome>) -> usize {
    result.and_then(Outcome::data).map_or(0, <[u8]>::len)
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_assembly(result: Option<&Outcome>) -> *const c_char {
    result.and_then(|result| result.assembly.as_deref()).map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_report(result: Option<&Outcome>) -> *const c_char {
    result.and_then(Outcome::report).map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_kernel_count(result: Option<&Outcome>) -> usize {
    result.map_or(0, |result| result.kernels.len())
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_kernel_name(result: Option<&Outcome>, index: usize) -> *const c_char {
    result.and_then(|result| result.kernels.get(index)).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wavelift_result_kernel_property(
    result: Option<&Outcome>,
    index: usize,
    property: *const c_char,
) -> i64 {
    // SAFETY: `property` is null or a C string.
    let property = unsafe { text(property) };
    result.zip(property).and_then(|(result, property)| result.kernel_property(index, &property)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn wavelift_result_free(result: Option<Box<Outcome>>) {
    drop(result);
}
