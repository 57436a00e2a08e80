//! Floating-point arithmetic.
//!
//! Sums and products go through f64, which has more than twice the precision of the narrower types, so rounding twice
//! changes nothing. Transcendental results are rounded from f64 too: they are within the hardware's error bounds, but
//! need not be the hardware's bits.

use wavelift_isa::{Inst, Op, Operand, Reg};
use wavelift_target::Generation;

use super::alu::{Alu, execute_lanes};
use super::kernel::{Kernel, Quirks, Value, binary, modal, ternary, unary};
use super::source::Part;
use crate::action::{Action, action};
use crate::float::{self, Exact, Extreme, Float, Half, Mode, NanRule, pick};
use crate::operand::Machine;
use crate::trap::Result;

trait Real: Float + Value {}

impl<F: Float + Value> Real for F {}

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    arithmetic(inst.op)
        .or_else(|| ordering(inst.op, machine.generation() < Generation::Gfx12))
        .or_else(|| functions(inst.op))
        .or_else(|| graphics(inst.op))
}

fn add<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(a.widen() + b.widen()),
    )
    .rounding(|[a, b, _]| Exact::sum(a, b))
}

fn subtract<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(a.widen() - b.widen()),
    )
    .rounding(|[a, b, _]| Exact::sum(a, -b))
}

fn subtract_reversed<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(b.widen() - a.widen()),
    )
    .rounding(|[a, b, _]| Exact::sum(b, -a))
}

fn multiply<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(a.widen() * b.widen()),
    )
    .rounding(|[a, b, _]| Exact::product(a, b))
}

fn fused(kernel: Kernel) -> Kernel {
    kernel.rounding(|[a, b, c]| Exact::fma(a, b, c))
}

fn fma_f32() -> Kernel {
    fused(ternary(f32::mul_add))
}

/// Wherever the exact sum is near a tie between halves, f64 holds all of its bits.
fn fma_f16() -> Kernel {
    fused(ternary(
        #[inline(always)]
        |a: Half, b: Half, c: Half| Half::narrow(a.widen() * b.widen() + c.widen()),
    ))
}

/// A product that is rounded and flushed before the sum. With `is_legacy`, zero times anything is zero.
fn unfused<F: Real>(is_legacy: bool) -> Kernel {
    let mad = move |a: F, b: F, c: F, mode: Mode| {
        let round = |exact| F::from_raw(F::FORMAT.flush(F::FORMAT.round(exact, mode.rounding(F::FORMAT), false)));
        let (a, b) = (a.widen(), b.widen());
        let product = if is_legacy && (a == 0.0 || b == 0.0) { 0.0 } else { round(Exact::product(a, b)).widen() };
        round(Exact::sum(product, c.widen()))
    };
    modal(mad).with(Quirks::ALWAYS_FLUSHES)
}

fn ldexp<F: Real, Power: Value + Into<i32>>() -> Kernel {
    modal(|a: F, power: Power, (), mode: Mode| {
        F::from_raw(F::FORMAT.round(Exact::from(a.widen()).scaled(power.into()), mode.rounding(F::FORMAT), false))
    })
}

fn div_fixup<F: Real>() -> Kernel {
    modal(|quotient: F, denominator, numerator, mode: Mode| {
        float::div_fixup(quotient, denominator, numerator, mode.rounding(F::FORMAT))
    })
    .with(Quirks::CHOOSES_NANS)
}

fn arithmetic(op: Op) -> Option<Kernel> {
    use Op::*;
    let mixed = || {
        ternary(
            #[inline(always)]
            |a: f32, b, c| Half::from_f32(a.mul_add(b, c)),
        )
    };
    Some(match op {
        V_ADD_F16 | S_ADD_F16 => add::<Half>(),
        V_ADD_F32 | S_ADD_F32 => add::<f32>(),
        V_ADD_F64 => add::<f64>(),
        V_SUB_F16 | S_SUB_F16 => subtract::<Half>(),
        V_SUB_F32 | S_SUB_F32 => subtract::<f32>(),
        V_SUBREV_F16 => subtract_reversed::<Half>(),
        V_SUBREV_F32 => subtract_reversed::<f32>(),
        V_MUL_F16 | S_MUL_F16 => multiply::<Half>(),
        V_MUL_F32 | S_MUL_F32 => multiply::<f32>(),
        V_MUL_F64 => multiply::<f64>(),
        V_FMA_LEGACY_F16 => fma_f16(),
        V_FMA_F16 | V_FMAC_F16 | V_FMAAK_F16 | V_FMAMK_F16 | S_FMAC_F16 => fma_f16().with(Quirks::KEEPS_OTHER_HALF),
        V_FMA_F32 | V_FMAC_F32 | V_FMAAK_F32 | V_FMAMK_F32 | S_FMAC_F32 | S_FMAAK_F32 | S_FMAMK_F32 => fma_f32(),
        V_FMA_F64 | V_FMAC_F64 => fused(ternary(f64::mul_add)),
        V_PK_ADD_F16 => add::<Half>().with(Quirks::PACKED),
        V_PK_ADD_F32 => add::<f32>().with(Quirks::PACKED),
        V_PK_MUL_F16 => multiply::<Half>().with(Quirks::PACKED),
        V_PK_MUL_F32 => multiply::<f32>().with(Quirks::PACKED),
        V_PK_FMA_F16 | V_PK_FMAC_F16 => fma_f16().with(Quirks::PACKED),
        V_PK_FMA_F32 => fma_f32().with(Quirks::PACKED),
        V_FMA_MIX_F32 => fma_f32().with(Quirks::MIXED_PRECISION),
        V_FMA_MIXLO_F16 => fused(mixed()).with(Quirks::MIXED_PRECISION | Quirks::KEEPS_OTHER_HALF),
        V_FMA_MIXHI_F16 => fused(mixed()).with(Quirks::MIXED_PRECISION | Quirks::WRITES_HIGH_HALF),
        V_MAD_F32 | V_MAC_F32 | V_MADAK_F32 | V_MADMK_F32 => unfused::<f32>(false),
        V_MAD_LEGACY_F32 => unfused::<f32>(true),
        V_MAD_F16 | V_MAC_F16 | V_MADAK_F16 | V_MADMK_F16 => unfused::<Half>(false).with(Quirks::KEEPS_OTHER_HALF),
        V_MAD_LEGACY_F16 => unfused::<Half>(false),
        V_MUL_LEGACY_F32 => binary(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
            .rounding(|[a, b, _]| if a == 0.0 || b == 0.0 { 0.0.into() } else { Exact::product(a, b) }),
        V_FMA_LEGACY_F32 | V_FMAC_LEGACY_F32 => {
            ternary(|a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) })
                .rounding(|[a, b, c]| if a == 0.0 || b == 0.0 { c.into() } else { Exact::fma(a, b, c) })
        }
        V_LDEXP_F16 => ldexp::<Half, i16>(),
        V_LDEXP_F32 => ldexp::<f32, i32>(),
        V_LDEXP_F64 => ldexp::<f64, i32>(),
        V_DIV_SCALE_F32 => ternary(float::div_scale::<f32>),
        V_DIV_SCALE_F64 => ternary(float::div_scale::<f64>),
        V_DIV_FIXUP_LEGACY_F16 => div_fixup::<Half>(),
        V_DIV_FIXUP_F16 => div_fixup::<Half>().with(Quirks::KEEPS_OTHER_HALF),
        V_DIV_FIXUP_F32 => div_fixup::<f32>(),
        V_DIV_FIXUP_F64 => div_fixup::<f64>(),
        _ => return None,
    })
}

/// `v_div_fmas` has a fourth source, VCC: it is an FMA in the lanes where that is clear, and scaled in the others.
pub fn div_fmas(machine: &Machine, inst: &Inst) -> Result<Action> {
    fn scaled<F: Real>() -> Kernel {
        modal(|a: F, b: F, quotient: F, mode: Mode| {
            let exact = float::div_fmas(F::FORMAT, a.widen(), b.widen(), quotient.widen());
            F::from_raw(F::FORMAT.round(exact, mode.rounding(F::FORMAT), false))
        })
    }
    let (plain, scaled) = match inst.dst[0] {
        Operand::Reg(_, 2) => (fused(ternary(f64::mul_add)), scaled::<f64>()),
        _ => (fma_f32(), scaled::<f32>()),
    };
    let alu = |kernel: Kernel| Alu::new(machine, inst, kernel.with(Quirks::KEEPS_DENORMAL_SOURCES), Part::Whole);
    let (plain, scaled) = (alu(plain)?, alu(scaled)?);
    action(move |wave, group| {
        let vcc = wave.mask(Reg::VCC_LO);
        for (alu, lanes) in [(&plain, !vcc), (&scaled, vcc)] {
            if lanes & wave.exec() != 0 {
                execute_lanes(alu, wave, &mut group.workspace, lanes);
            }
        }
        Ok(())
    })
}

/// How an operation treats NaNs in IEEE mode and outside it.
#[derive(Clone, Copy)]
struct NanRules {
    ieee: NanRule,
    otherwise: NanRule,
}

impl NanRules {
    #[inline(always)]
    fn under(self, mode: Mode) -> NanRule {
        if mode.has(Mode::IEEE) { self.ieee } else { self.otherwise }
    }

    fn of_two<F: Real>(self, extreme: Extreme) -> Kernel {
        modal(
            #[inline(always)]
            move |a: F, b, (), mode| pick(extreme, self.under(mode), a, b),
        )
        .with(Quirks::CHOOSES_NANS)
    }

    fn of_three<F: Real>(self, first: Extreme, second: Extreme) -> Kernel {
        modal(
            #[inline(always)]
            move |a: F, b, c, mode| pick(second, self.under(mode), pick(first, self.under(mode), a, b), c),
        )
        .with(Quirks::CHOOSES_NANS | Quirks::KEEPS_OTHER_HALF)
    }

    fn median<F: Real>(self) -> Kernel {
        modal(move |a: F, b, c, mode| float::median(self.under(mode), a, b, c))
            .with(Quirks::CHOOSES_NANS | Quirks::KEEPS_OTHER_HALF)
    }
}

fn ordering(op: Op, has_ieee_mode: bool) -> Option<Kernel> {
    use Extreme::*;
    use Op::*;
    let ieee = if has_ieee_mode { NanRule::PropagateSignalling } else { NanRule::PreferNumber };
    let number = NanRules { ieee, otherwise: NanRule::PreferNumber };
    let strict = NanRules { ieee: NanRule::Propagate, otherwise: NanRule::Propagate };
    Some(match op {
        V_MIN_F16 | S_MIN_F16 => number.of_two::<Half>(Min),
        V_MAX_F16 | S_MAX_F16 => number.of_two::<Half>(Max),
        V_MIN_F32 | S_MIN_F32 => number.of_two::<f32>(Min),
        V_MAX_F32 | S_MAX_F32 => number.of_two::<f32>(Max),
        V_MIN_F64 => number.of_two::<f64>(Min),
        V_MAX_F64 => number.of_two::<f64>(Max),
        V_PK_MIN_F16 => number.of_two::<Half>(Min).with(Quirks::PACKED),
        V_PK_MAX_F16 => number.of_two::<Half>(Max).with(Quirks::PACKED),
        V_MIN3_F16 => number.of_three::<Half>(Min, Min),
        V_MAX3_F16 => number.of_three::<Half>(Max, Max),
        V_MINMAX_F16 => number.of_three::<Half>(Min, Max),
        V_MAXMIN_F16 => number.of_three::<Half>(Max, Min),
        V_MIN3_F32 => number.of_three::<f32>(Min, Min),
        V_MAX3_F32 => number.of_three::<f32>(Max, Max),
        V_MINMAX_F32 => number.of_three::<f32>(Min, Max),
        V_MAXMIN_F32 => number.of_three::<f32>(Max, Min),
        V_MED3_F16 => number.median::<Half>(),
        V_MED3_F32 => number.median::<f32>(),
        V_MINIMUM_F16 | S_MINIMUM_F16 => strict.of_two::<Half>(Min),
        V_MAXIMUM_F16 | S_MAXIMUM_F16 => strict.of_two::<Half>(Max),
        V_MINIMUM_F32 | S_MINIMUM_F32 => strict.of_two::<f32>(Min),
        V_MAXIMUM_F32 | S_MAXIMUM_F32 => strict.of_two::<f32>(Max),
        V_MINIMUM_F64 => strict.of_two::<f64>(Min),
        V_MAXIMUM_F64 => strict.of_two::<f64>(Max),
        V_PK_MINIMUM_F16 => strict.of_two::<Half>(Min).with(Quirks::PACKED),
        V_PK_MAXIMUM_F16 => strict.of_two::<Half>(Max).with(Quirks::PACKED),
        V_PK_MINIMUM3_F16 => strict.of_three::<Half>(Min, Min).with(Quirks::PACKED),
        V_PK_MAXIMUM3_F16 => strict.of_three::<Half>(Max, Max).with(Quirks::PACKED),
        V_MINIMUM3_F16 => strict.of_three::<Half>(Min, Min),
        V_MAXIMUM3_F16 => strict.of_three::<Half>(Max, Max),
        V_MINIMUMMAXIMUM_F16 => strict.of_three::<Half>(Min, Max),
        V_MAXIMUMMINIMUM_F16 => strict.of_three::<Half>(Max, Min),
        V_MINIMUM3_F32 => strict.of_three::<f32>(Min, Min),
        V_MAXIMUM3_F32 => strict.of_three::<f32>(Max, Max),
        V_MINIMUMMAXIMUM_F32 => strict.of_three::<f32>(Min, Max),
        V_MAXIMUMMINIMUM_F32 => strict.of_three::<f32>(Max, Min),
        _ => return None,
    })
}

/// The fraction in [0.5, 1) and the power of two. Zero, infinity and NaN are their own fraction.
fn split(x: f64) -> (f64, i32) {
    if x.is_finite() { libm::frexp(x) } else { (x, 0) }
}

/// The function that an operation of one source applies, at whichever type.
fn function_of(op: Op) -> Option<fn(f64) -> f64> {
    use Op::*;
    Some(match op {
        V_TRUNC_F16 | V_TRUNC_F32 | V_TRUNC_F64 | S_TRUNC_F16 | S_TRUNC_F32 => f64::trunc,
        V_CEIL_F16 | V_CEIL_F32 | V_CEIL_F64 | S_CEIL_F16 | S_CEIL_F32 => f64::ceil,
        V_FLOOR_F16 | V_FLOOR_F32 | V_FLOOR_F64 | S_FLOOR_F16 | S_FLOOR_F32 => f64::floor,
        V_RNDNE_F16 | V_RNDNE_F32 | V_RNDNE_F64 | S_RNDNE_F16 | S_RNDNE_F32 => f64::round_ties_even,
        V_FREXP_MANT_F16 | V_FREXP_MANT_F32 | V_FREXP_MANT_F64 => |x| split(x).0,
        V_SIN_F16 | V_SIN_F32 => float::sin_of_turns,
        V_COS_F16 | V_COS_F32 => float::cos_of_turns,
        _ => return None,
    })
}

/// Like [`function_of`], for the operations whose f32 forms know no denormals.
fn flushing_function_of(op: Op) -> Option<fn(f64) -> f64> {
    use Op::*;
    Some(match op {
        V_RCP_F16 | V_RCP_F32 | V_RCP_IFLAG_F32 | V_RCP_F64 | V_S_RCP_F16 | V_S_RCP_F32 => f64::recip,
        V_SQRT_F16 | V_SQRT_F32 | V_SQRT_F64 | V_S_SQRT_F16 | V_S_SQRT_F32 => f64::sqrt,
        V_RSQ_F16 | V_RSQ_F32 | V_RSQ_F64 | V_S_RSQ_F16 | V_S_RSQ_F32 => |x| x.sqrt().recip(),
        V_EXP_F16 | V_EXP_F32 | V_EXP_LEGACY_F32 | V_S_EXP_F16 | V_S_EXP_F32 => libm::exp2,
        V_LOG_F16 | V_LOG_F32 | V_LOG_LEGACY_F32 | V_S_LOG_F16 | V_S_LOG_F32 => libm::log2,
        _ => return None,
    })
}

fn functions(op: Op) -> Option<Kernel> {
    use Op::*;
    fn apply<F: Real>(function: fn(f64) -> f64) -> Kernel {
        unary(move |x: F| F::narrow(function(x.widen())))
    }
    /// The fraction of a tiny negative number stays below one.
    fn fract<F: Real>() -> Kernel {
        unary(|x: F| {
            let fraction = F::narrow(x.widen() - x.widen().floor());
            F::from_raw(fraction.raw() - u64::from(fraction.raw() == F::FORMAT.one()))
        })
    }
    let typed = |function, quirks_of_f32| match op.info().dst[0].ty {
        wavelift_isa::Type::F16 => apply::<Half>(function),
        wavelift_isa::Type::F32 => apply::<f32>(function).with(quirks_of_f32),
        _ => apply::<f64>(function),
    };
    Some(match op {
        V_FRACT_F16 => fract::<Half>(),
        V_FRACT_F32 => fract::<f32>(),
        V_FRACT_F64 => fract::<f64>(),
        V_FREXP_EXP_I16_F16 => unary(|x: Half| split(x.widen()).1 as i16),
        V_FREXP_EXP_I32_F32 => unary(|x: f32| split(x.widen()).1),
        V_FREXP_EXP_I32_F64 => unary(|x: f64| split(x).1),
        V_TRIG_PREOP_F64 => binary(float::trig_preop),
        _ => match function_of(op) {
            Some(function) => typed(function, Quirks::empty()),
            None => typed(flushing_function_of(op)?, Quirks::ALWAYS_FLUSHES),
        },
    })
}

/// A direction's cube face, its two coordinates there, and twice its major axis.
fn cube_map(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

fn graphics(op: Op) -> Option<Kernel> {
    use Op::*;
    if op == V_MULLIT_F32 {
        return Some(ternary(|a: f32, b: f32, c: f32| match b > f32::MIN && c > 0.0 {
            true if a == 0.0 || b == 0.0 => 0.0,
            true => a * b,
            false => f32::MIN,
        }));
    }
    let part = [V_CUBEID_F32, V_CUBESC_F32, V_CUBETC_F32, V_CUBEMA_F32].iter().position(|&cube| cube == op)?;
    Some(ternary(move |x, y, z| cube_map(x, y, z)[part]))
}
