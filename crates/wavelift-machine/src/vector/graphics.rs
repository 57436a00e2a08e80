//! Arithmetic for cube maps and lighting.

use wavelift_isa::Op;

use super::finish::NanModes;
use super::kernel::{Kernel, Quirks, modal, ternary};
use crate::float::{Exact, Float, Format, Mode, Rounding};
use crate::machine::Machine;

fn flushed(x: f32) -> f32 {
    f32::from_raw(Format::F32.flush(x.raw()))
}

/// A direction's cube face, its two coordinates there, and its major axis.
///
/// In every mode, denormals are compared as zeros and copied as they are.
fn cube_map(x: f32, y: f32, z: f32) -> [f32; 4] {
    let is_no_less = |a: f32, b: f32| flushed(a).abs() >= flushed(b).abs();
    if is_no_less(z, x) && is_no_less(z, y) {
        if flushed(z) < 0.0 { [5.0, -x, -y, z] } else { [4.0, x, -y, z] }
    } else if is_no_less(y, x) {
        if flushed(y) < 0.0 { [3.0, x, -z, y] } else { [2.0, x, z, y] }
    } else if flushed(x) < 0.0 {
        [1.0, z, -y, x]
    } else {
        [0.0, -z, -y, x]
    }
}

/// A zero keeps its sign only when rounding down.
fn doubled(axis: f32, rounding: Rounding) -> u64 {
    if axis.is_nan() {
        return axis.raw();
    }
    Format::F32.round(Exact::fma(flushed(axis).into(), 2.0, 0.0), rounding, false)
}

pub fn kernel(machine: &Machine, op: Op) -> Option<Kernel> {
    use Op::*;
    if op == V_MULLIT_F32 {
        return Some(ternary(|a: f32, b: f32, c: f32| match b > f32::MIN && c > 0.0 {
            true if a == 0.0 || b == 0.0 => 0.0,
            true => a * b,
            false => f32::MIN,
        }));
    }
    let part = [V_CUBEID_F32, V_CUBESC_F32, V_CUBETC_F32, V_CUBEMA_F32].iter().position(|&cube| cube == op)?;
    let nan_modes = NanModes::of(machine);
    let kernel = modal(move |x, y, z, mode: Mode| {
        let value = cube_map(x, y, z)[part];
        let bits = if op == V_CUBEMA_F32 { doubled(value, mode.rounding(Format::F32)) } else { value.raw() };
        f32::from_raw(nan_modes.pass_on(Format::F32, bits, mode))
    });
    let denormals = Quirks::KEEPS_DENORMAL_SOURCES | Quirks::KEEPS_DENORMAL_RESULT | Quirks::SCALES_WITH_DENORMALS;
    Some(kernel.with(denormals | Quirks::CHOOSES_NANS))
}
