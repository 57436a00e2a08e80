//! Inputs that are large in two ways at once. Their cost, counted in allocated bytes, follows the sum and not the
//! product, and the code that is made for them is right.

#![cfg(feature = "emulator")]

mod allocations;
mod booleans;
mod crowds;
mod exits;
mod lds;

use wavelift::emulator::{Argument, Device, Launch};
use wavelift::{Input, Options, Output};

fn options(target: &str) -> Options {
    let mut options = Options::default();
    (options.target, options.verify) = (Some(target.parse().unwrap()), true);
    options.threads = std::num::NonZeroUsize::MIN;
    options
}

fn compile(ir: &str, options: &Options) -> Output {
    wavelift::compile(&[Input::new("test.ll", ir)], options).unwrap()
}

fn load(output: &Output) -> Device {
    let mut device = Device::default();
    device.load(&output.bytes).unwrap();
    device
}

/// What one workgroup of a kernel leaves in its only argument, a buffer that starts as `dwords`.
fn run(device: &mut Device, kernel: &str, lanes: u32, dwords: &[u32]) -> Vec<u32> {
    let bytes: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
    let buffer = device.allocate(kernel, &bytes, bytes.len() as u64).unwrap();
    let mut launch = Launch::new(kernel, &[lanes], &[lanes]);
    (launch.arguments, launch.dynamic_lds) = (vec![Argument::Buffer(buffer)], 4);
    device.run(&launch).unwrap();
    device.read(buffer).unwrap().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn repeat(count: usize, part: impl FnMut(usize) -> String) -> String {
    (0..count).map(part).collect()
}
