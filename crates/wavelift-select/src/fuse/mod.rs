//! Joins an instruction with one that feeds it, where the processor can do both at once.
//!
//! | module | from | to |
//! | --- | --- | --- |
//! | [`floats`] | a product and a sum; two minima or maxima | `v_fma_f32`, `v_min3_f32` and their like |
//! | [`dpp`] | a move from another lane, and an operation on it | that operation with DPP |
//! | [`fields`] | a byte or word taken from a dword, and an operation on it | that operation with SDWA |
//!
//! Selection goes from users to their operands, so nothing is deleted here. The joined instruction reads the inner one's
//! operands and never asks for its result, and what nobody asks for is not emitted.

mod dpp;
mod fields;
mod floats;

pub(crate) use dpp::writes_every_lane;
