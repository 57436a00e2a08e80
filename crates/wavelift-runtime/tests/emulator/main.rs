//! Kernels in assembly, run on the emulator.

mod arithmetic;
mod cdna5;
mod cycles;
mod faults;
mod first_rdna;
mod hazards;
mod kernel;
mod lanes;
mod levels;
mod lifetimes;
mod matrix;
mod memory;
mod observers;
mod races;
mod runtime;
mod silicon;
mod values;
mod vega;
mod waiting;
