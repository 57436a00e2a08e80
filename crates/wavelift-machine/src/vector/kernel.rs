//! What a vector ALU operation does to one lane, written as a closure whose types describe its operands.

use std::sync::Arc;

use super::plain::{Specializer, specializer};
use super::value::{Output, Provided, Value, is_nan};
use crate::float::{Exact, Mode};
use crate::operand::Type;
use crate::row::Row;
use crate::simd::{each_lane, vectorized};
use crate::workspace::Results;

/// The low and high words of each of three sources.
pub type Sources<'a> = [[&'a Row; 2]; 3];

bitflags::bitflags! {
    /// Where an operation departs from what its types imply.
    #[derive(Clone, Copy)]
    pub struct Quirks: u32 {
        /// Denormals are flushed whatever the mode.
        const ALWAYS_FLUSHES = 1;
        /// Denormal sources are kept whatever the mode.
        const KEEPS_DENORMAL_SOURCES = 1 << 1;
        /// The closure decides which NaN comes out.
        const CHOOSES_NANS = 1 << 2;
        /// The closure interprets the modifiers of the first two sources itself.
        const RAW_FACTORS = 1 << 3;
        /// Each f32 source is an f16 if its bit of `op_sel_hi` is set.
        const MIXED_PRECISION = 1 << 4;
        /// A 16-bit result leaves the other half alone even on GFX9.
        const KEEPS_OTHER_HALF = 1 << 5;
        /// A 16-bit result goes to the high half.
        const WRITES_HIGH_HALF = 1 << 6;
        /// The closure is for one half of a VOP3P operation.
        const PACKED = 1 << 7;
        /// The third source is the number of the lane.
        const READS_LANE_ID = 1 << 8;
        /// A denormal result is kept whatever the mode.
        const KEEPS_DENORMAL_RESULT = 1 << 9;
        /// The output modifier works even in a mode that keeps denormal results.
        const SCALES_WITH_DENORMALS = 1 << 10;
        /// The transcendental unit rounds to nearest whatever the mode, in its output modifier too.
        const TRANSCENDENTAL = 1 << 11;
        /// A signalling NaN is quieted outside IEEE mode too.
        const ALWAYS_QUIETS = 1 << 12;
        /// Zero times infinity gives the default NaN even if the addend is another.
        const MULTIPLY_ADD = 1 << 13;
        /// Zero times anything, NaN included, is zero.
        const ZERO_ANNIHILATES = 1 << 14;
        /// A difference is a sum with the first source negated, even if that is NaN.
        const NEGATES_FIRST = 1 << 15;
        /// Likewise, the second.
        const NEGATES_SECOND = 1 << 16;
        /// The narrow sources of `MIXED_PRECISION` are bfloats.
        const MIXED_BFLOATS = 1 << 17;
        /// The plain path's function flushes its sources and its result itself.
        const SHORT_CUT_FLUSHES = 1 << 31;
    }
}

/// Computes every lane, and says whether any result is a NaN.
type Run = dyn Fn(&Sources, &mut Results, usize, Mode) -> bool + Send;

pub struct Kernel {
    pub sources: [Type; 3],
    pub result: Type,
    pub has_flag: bool,
    pub quirks: Quirks,
    pub run: Box<Run>,
    pub specializer: Option<Specializer>,
    /// The result before rounding, from the sources' values. It serves when the mode does not round to nearest, and
    /// to tell whether a result is too small to survive flushing.
    pub unrounded: Option<fn([f64; 3]) -> Exact>,
}

impl Kernel {
    pub fn with(mut self, quirks: Quirks) -> Self {
        self.quirks |= quirks;
        self
    }

    /// Gives the plain path a simpler function, which serves if it holds in every lane.
    pub fn usually<A: Value, B: Value, C: Value, D: Output>(
        mut self,
        short_cut: impl Fn(A, B, C, Mode) -> Provided<D> + Send + Sync + 'static,
    ) -> Self {
        debug_assert!(self.sources == [A::TYPE, B::TYPE, C::TYPE] && self.result == D::Value::TYPE);
        self.specializer = specializer(&Arc::new(short_cut));
        self
    }

    pub fn rounding(mut self, unrounded: fn([f64; 3]) -> Exact) -> Self {
        self.unrounded = Some(unrounded);
        self
    }
}

#[inline(always)]
fn load<V: Value>([low, high]: [&Row; 2], lane: usize) -> V {
    V::from_bits(u64::from(low[lane]) | if V::TYPE.is_64_bit() { u64::from(high[lane]) << 32 } else { 0 })
}

vectorized! {
    fn map_lanes[A: Value, B: Value, C: Value, D: Output](
        lane_function: Arc<impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static>,
    ) -> Box<Run> {
        Box::new(move |&[a, b, c], results, lanes, mode| {
            let mut any_nan = 0;
            each_lane(lanes, #[inline(always)] |lane| {
                let (value, flag) = lane_function(load(a, lane), load(b, lane), load(c, lane), mode).split();
                if D::Value::TYPE != Type::Unused {
                    results.words[0][lane] = value.to_bits() as u32;
                }
                if D::Value::TYPE.is_64_bit() {
                    results.words[1][lane] = (value.to_bits() >> 32) as u32;
                }
                if D::HAS_FLAG {
                    results.flags[lane] = u32::from(flag).wrapping_neg();
                }
                any_nan |= u32::from(is_nan(value)).wrapping_neg();
            });
            any_nan != 0
        })
    }
}

/// An operation that depends on the MODE register. Unused sources have the type `()`.
pub fn modal<A: Value, B: Value, C: Value, D: Output>(
    function: impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static,
) -> Kernel {
    let function = Arc::new(function);
    Kernel {
        sources: [A::TYPE, B::TYPE, C::TYPE],
        result: D::Value::TYPE,
        has_flag: D::HAS_FLAG,
        quirks: Quirks::empty(),
        specializer: specializer(&function),
        run: map_lanes(function),
        unrounded: None,
    }
}

pub fn unary<A: Value, D: Output>(function: impl Fn(A) -> D + Send + Sync + 'static) -> Kernel {
    modal(
        #[inline(always)]
        move |a, (), (), _| function(a),
    )
}

pub fn binary<A: Value, B: Value, D: Output>(function: impl Fn(A, B) -> D + Send + Sync + 'static) -> Kernel {
    modal(
        #[inline(always)]
        move |a, b, (), _| function(a, b),
    )
}

pub fn ternary<A: Value, B: Value, C: Value, D: Output>(
    function: impl Fn(A, B, C) -> D + Send + Sync + 'static,
) -> Kernel {
    modal(
        #[inline(always)]
        move |a, b, c, _| function(a, b, c),
    )
}
