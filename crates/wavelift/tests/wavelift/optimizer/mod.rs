//! `--optimize`, by the results of the code that it gives. The passes' own output is tested in `wavelift-opt`.

mod allocas;
mod clang;
mod integers;
mod memory;
mod ordering;

use wavelift::Format;
use wavelift::emulator::{Argument, Check, Device, Level};

use crate::support::{compile, options, strict_launch};

/// What the kernel `@k(ptr in, ptr out)` leaves in `out` after one workgroup has run.
#[track_caller]
fn run(ir: &str, optimize: bool, lanes: u32, input: &[u8], output_bytes: usize) -> Vec<u8> {
    run_allowing(None, ir, optimize, lanes, input, output_bytes)
}

fn run_allowing(
    allowed: Option<Check>,
    ir: &str,
    optimize: bool,
    lanes: u32,
    input: &[u8],
    output_bytes: usize,
) -> Vec<u8> {
    let mut options = options("gfx1100", Format::CodeObject);
    (options.optimize, options.verify) = (optimize, optimize);
    let code = compile(ir, &options).unwrap_or_else(|error| panic!("{error}\n{ir}"));
    let mut device = Device::default();
    device.load(&code.bytes).unwrap();
    let input = device.allocate("in", input, input.len() as u64).unwrap();
    let output = device.allocate("out", &vec![0; output_bytes], output_bytes as u64).unwrap();
    let mut launch = strict_launch("k", &[lanes], &[lanes]);
    allowed.into_iter().for_each(|check| _ = launch.checks.set(check, Level::Allow));
    launch.arguments = vec![Argument::Buffer(input), Argument::Buffer(output)];
    device.run(&launch).unwrap_or_else(|error| panic!("{error}\n{ir}"));
    device.read(output).unwrap()
}

/// How many seeds a property test tries. `WAVELIFT_SEEDS` asks for a longer run.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("WAVELIFT_SEEDS").map_or(usual, |count| count.parse().unwrap())
}
