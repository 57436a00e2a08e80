//! Joins an instruction with one that feeds it, where the processor can do both at once.
//!
//! | module | from | to |
//! | --- | --- | --- |
//! | [`floats`] | a product and a sum; two minima or maxima | `v_fma_f32`, `v_min3_f32` and their like |
//! | [`dpp`] | a move from another lane, and an operation on it | that operation with DPP |
//! | [`fields`] | a byte or word taken from a dword, and an operation on it | that operation with SDWA |
//! | [`mixed`] | a conversion of a half, and arithmetic on it | `v_fma_mix_f32` |
//! | [`halves`] | two halves, and their packing | loads and operations that write one half and keep the other |
//! | [`carries`] | a sum, and the test of whether it wrapped | the addition's carry |
//! | [`logic`] | bitwise operations on three dwords | `v_bitop3_b32` |
//!
//! Selection goes from users to their operands, so nothing is deleted here. The joined instruction reads the inner one's
//! operands and never asks for its result, and what nobody asks for is not emitted.

mod carries;
mod dpp;
mod fields;
mod floats;
mod halves;
mod logic;
mod mixed;

pub(crate) use dpp::writes_every_lane;
pub(crate) use halves::HalfLoad;
