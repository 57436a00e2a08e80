//! Floating point as AMD GPUs compute it, with the same bits on every host.

mod aligned_dot;
mod division;
mod exact;
mod exponential;
mod format;
mod half;
mod ieee;
mod mode;
mod ordering;
#[cfg(test)]
mod tests;
mod trigonometry;

pub use aligned_dot::{Adder, AlignedDot};
pub use division::{div_fixup, div_fmas, div_scale, is_usual_quotient};
pub use exact::Exact;
pub use exponential::exp2_f32;
pub use format::{Format, Rounding, power_of_two};
pub use half::{Half, nearest_bf16};
pub use ieee::Float;
pub use mode::Mode;
pub use ordering::{Extreme, NanRule, class_of, median, pick, pick_number};
pub use trigonometry::{cos_of_turns, sin_of_turns, trig_preop};
