//! Floating-point arithmetic.
//!
//! Sums and products go through f64, which has more than twice the precision of the narrower types, so rounding twice
//! changes nothing. Transcendental results are rounded from f64 too: they are within the hardware's error bounds, but
//! need not be the hardware's bits.

use wavelift_isa::{Inst, Op, Operand, Reg, Type};
use wavelift_target::architecture::{Arithmetic, MinMaxNans};

use super::alu::{Alu, execute_lanes};
use super::finish::NanModes;
use super::kernel::{Kernel, Quirks, binary, modal, ternary, unary};
use super::source::Part;
use super::value::{Provided, Value};
use crate::action::{Action, action};
use crate::float::{
    self, Exact, Extreme, Float, Format, Half, Mode, NanRule, Rounding, pick, pick_number, power_of_two,
};
use crate::machine::Machine;
use crate::trap::Result;

trait Real: Float + Value {}

impl<F: Float + Value> Real for F {}

pub fn kernel(machine: &Machine, inst: &Inst) -> Option<Kernel> {
    arithmetic(inst.op, NanModes::of(machine))
        .or_else(|| ordering(inst.op, &machine.emulation().arithmetic))
        .or_else(|| functions(inst.op))
        .or_else(|| transcendental(inst.op))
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
    .with(Quirks::NEGATES_SECOND)
}

fn subtract_reversed<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(b.widen() - a.widen()),
    )
    .rounding(|[a, b, _]| Exact::sum(b, -a))
    .with(Quirks::NEGATES_FIRST)
}

fn multiply<F: Real>() -> Kernel {
    binary(
        #[inline(always)]
        |a: F, b: F| F::narrow(a.widen() * b.widen()),
    )
    .rounding(|[a, b, _]| Exact::product(a, b))
}

fn fused(kernel: Kernel) -> Kernel {
    kernel.rounding(|[a, b, c]| Exact::fma(a, b, c)).with(Quirks::MULTIPLY_ADD)
}

pub fn fma_f32() -> Kernel {
    fused(ternary(f32::mul_add))
}

/// Wherever the exact sum is near a tie between halves, f64 holds all of its bits.
fn fma_f16() -> Kernel {
    fused(ternary(
        #[inline(always)]
        |a: Half, b: Half, c: Half| Half::narrow(a.widen() * b.widen() + c.widen()),
    ))
}

/// Rounds once, from the exact sum to f16.
fn fma_f32_to_f16() -> Kernel {
    let kernel = ternary(
        #[inline(always)]
        |a: f32, b: f32, c: f32| Half::narrow(sum_rounded_to_odd(a.widen() * b.widen(), c.widen())),
    );
    fused(kernel).with(Quirks::MIXED_PRECISION)
}

/// An inexact sum is the neighbour whose last bit is set, which a later rounding cannot take for a tie.
#[inline(always)]
pub fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part_of_b = sum - a;
    let error = (a - (sum - part_of_b)) + (b - part_of_b);
    let is_inexact = error.abs() > 0.0;
    let is_too_far_from_zero = is_inexact & ((error < 0.0) != (sum < 0.0));
    f64::from_bits((sum.to_bits() - u64::from(is_too_far_from_zero)) | u64::from(is_inexact))
}

/// The factors of a DX9 product, in which zero times anything is positive zero.
#[inline(always)]
fn legacy_factors<T: Copy + Default + PartialEq>(a: T, b: T) -> [T; 2] {
    if a == T::default() || b == T::default() { [T::default(); 2] } else { [a, b] }
}

fn multiply_legacy() -> Kernel {
    let kernel = binary(|a: f32, b: f32| legacy_factors(a, b).into_iter().product::<f32>());
    kernel.rounding(|[a, b, _]| {
        let [a, b] = legacy_factors(a, b);
        Exact::product(a, b)
    })
}

fn fma_legacy() -> Kernel {
    let kernel = ternary(|a: f32, b: f32, c: f32| {
        let [a, b] = legacy_factors(a, b);
        a.mul_add(b, c)
    });
    let kernel = kernel.rounding(|[a, b, c]| {
        let [a, b] = legacy_factors(a, b);
        Exact::fma(a, b, c)
    });
    kernel.with(Quirks::ZERO_ANNIHILATES | Quirks::ALWAYS_FLUSHES)
}

/// A product that is rounded and flushed before the sum. With `is_legacy`, zero times anything is zero.
fn unfused<F: Real>(is_legacy: bool) -> Kernel {
    let mad = move |a: F, b: F, c: F, mode: Mode| {
        let (rounding, saturates) = (mode.rounding(F::FORMAT), mode.saturates(F::FORMAT));
        let round = |exact| F::from_raw(F::FORMAT.round_flushing(exact, rounding, saturates));
        let [a, b] = if is_legacy { legacy_factors(a.widen(), b.widen()) } else { [a.widen(), b.widen()] };
        round(Exact::sum(round(Exact::product(a, b)).widen(), c.widen()))
    };
    modal(mad).with(Quirks::ALWAYS_FLUSHES | if is_legacy { Quirks::ZERO_ANNIHILATES } else { Quirks::MULTIPLY_ADD })
}

/// `v_mad_f32`, and then a conversion. Mesa has found that `v_mad_mix` flushes denormal halves too.
fn unfused_to_f16() -> Kernel {
    let mad = |a: f32, b: f32, c: f32, mode: Mode| {
        let round = |exact| f32::from_bits(Format::F32.round_flushing(exact, mode.rounding(Format::F32), false) as u32);
        let sum = round(Exact::sum(round(Exact::product(a.widen(), b.widen())).widen(), c.widen()));
        let (rounding, saturates) = (mode.rounding(Format::F16), mode.saturates(Format::F16));
        Half::from_raw(Format::F16.round_flushing(sum.widen().into(), rounding, saturates))
    };
    modal(mad).with(Quirks::ALWAYS_FLUSHES | Quirks::MULTIPLY_ADD | Quirks::MIXED_PRECISION)
}

fn ldexp<F: Real, Power: Value + Into<i32>>() -> Kernel {
    binary(|a: F, power: Power| F::nearest(Exact::from(a.widen()).scaled(power.into())))
        .rounding(|[a, power, _]| Exact::from(a).scaled(Power::from_bits(power as u64).into()))
}

/// An f64 holds the product exactly, up to powers that overflow or underflow whatever they scale.
fn ldexp_f32() -> Kernel {
    ldexp::<f32, i32>().usually(
        #[inline(always)]
        |a: f32, power: i32, (), _| Provided(f32::narrow(a.widen() * power_of_two(power.clamp(-400, 400))), true),
    )
}

fn div_scale_f32(nan_modes: NanModes) -> Kernel {
    div_scale::<f32>(nan_modes).usually(
        #[inline(always)]
        |value: f32, denominator, numerator, _| {
            Provided((value, false), float::is_usual_quotient(denominator, numerator))
        },
    )
}

fn div_fixup_f32() -> Kernel {
    div_fixup::<f32>().usually(
        #[inline(always)]
        |quotient: f32, denominator: f32, numerator: f32, _| {
            let sign = f32::from_bits(denominator.to_bits() ^ numerator.to_bits());
            Provided(quotient.copysign(sign), float::is_usual_quotient(denominator, numerator) & quotient.is_finite())
        },
    )
}

fn div_scale<F: Real>(nan_modes: NanModes) -> Kernel {
    modal(move |value: F, denominator, numerator, mode| {
        let (scaled, is_quotient_scaled) = float::div_scale(value, denominator, numerator, mode);
        (F::from_raw(nan_modes.pass_on(F::FORMAT, scaled.raw(), mode)), is_quotient_scaled)
    })
    .with(Quirks::CHOOSES_NANS)
}

fn div_fixup<F: Real>() -> Kernel {
    modal(float::div_fixup::<F>)
        .with(Quirks::CHOOSES_NANS | Quirks::KEEPS_DENORMAL_SOURCES | Quirks::KEEPS_DENORMAL_RESULT)
}

fn arithmetic(op: Op, nan_modes: NanModes) -> Option<Kernel> {
    use Op::*;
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
        V_FMA_MIXLO_F16 => fma_f32_to_f16().with(Quirks::KEEPS_OTHER_HALF),
        V_FMA_MIXHI_F16 => fma_f32_to_f16().with(Quirks::WRITES_HIGH_HALF),
        V_MAD_F32 | V_MAC_F32 | V_MADAK_F32 | V_MADMK_F32 => unfused::<f32>(false),
        V_MAD_MIX_F32 => unfused::<f32>(false).with(Quirks::MIXED_PRECISION),
        V_MAD_MIXLO_F16 => unfused_to_f16().with(Quirks::KEEPS_OTHER_HALF),
        V_MAD_MIXHI_F16 => unfused_to_f16().with(Quirks::WRITES_HIGH_HALF),
        V_MAD_LEGACY_F32 | V_MAC_LEGACY_F32 => unfused::<f32>(true),
        V_MAD_F16 | V_MAC_F16 | V_MADAK_F16 | V_MADMK_F16 => unfused::<Half>(false).with(Quirks::KEEPS_OTHER_HALF),
        V_MAD_LEGACY_F16 => unfused::<Half>(false),
        V_MUL_LEGACY_F32 => multiply_legacy(),
        V_FMA_LEGACY_F32 | V_FMAC_LEGACY_F32 => fma_legacy(),
        V_LDEXP_F16 => ldexp::<Half, i16>(),
        V_LDEXP_F32 => ldexp_f32(),
        V_LDEXP_F64 => ldexp::<f64, i32>(),
        V_DIV_SCALE_F32 => div_scale_f32(nan_modes),
        V_DIV_SCALE_F64 => div_scale::<f64>(nan_modes),
        V_DIV_FIXUP_LEGACY_F16 => div_fixup::<Half>(),
        V_DIV_FIXUP_F16 => div_fixup::<Half>().with(Quirks::KEEPS_OTHER_HALF),
        V_DIV_FIXUP_F32 => div_fixup_f32(),
        V_DIV_FIXUP_F64 => div_fixup::<f64>(),
        _ => return None,
    })
}

/// `v_div_fmas` has a fourth source, VCC: it is an FMA in the lanes where that is clear, and scaled in the others.
pub fn div_fmas(machine: &Machine, inst: &Inst) -> Result<Action> {
    fn scaled<F: Real>() -> Kernel {
        ternary(|a: F, b: F, quotient: F| {
            F::nearest(float::div_fmas(F::FORMAT, a.widen(), b.widen(), quotient.widen()))
        })
        .rounding(|[a, b, quotient]| float::div_fmas(F::FORMAT, a, b, quotient))
        .with(Quirks::MULTIPLY_ADD)
    }
    let is_double = matches!(inst.dst[0], Operand::Reg(_, 2));
    let alu = |kernel: Kernel| Alu::new(machine, inst, kernel.with(Quirks::KEEPS_DENORMAL_SOURCES), Part::Whole);
    let plain = || alu(if is_double { fused(ternary(f64::mul_add)) } else { fma_f32() });
    let scaled = alu(if is_double { scaled::<f64>() } else { scaled::<f32>() })?;
    let (all_plain, plain) = (plain()?.into_action(machine), plain()?);
    action(move |wave, group| {
        let vcc = wave.mask(Reg::VCC_LO);
        if vcc & wave.exec() == 0 {
            return all_plain(wave, group);
        }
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
    /// The result is one of the sources, so only the mode for those can flush it.
    const SELECTS: Quirks = Quirks::CHOOSES_NANS.union(Quirks::KEEPS_DENORMAL_RESULT);

    #[inline(always)]
    fn under(self, mode: Mode) -> NanRule {
        if mode.has(Mode::IEEE) { self.ieee } else { self.otherwise }
    }

    fn of_two<F: Real>(self, extreme: Extreme) -> Kernel {
        modal(
            #[inline(always)]
            move |a: F, b, (), mode| pick(extreme, self.under(mode), a, b),
        )
        .with(Self::SELECTS)
    }

    fn of_three<F: Real>(self, first: Extreme, second: Extreme) -> Kernel {
        modal(
            #[inline(always)]
            move |a: F, b, c, mode| pick(second, self.under(mode), pick(first, self.under(mode), a, b), c),
        )
        .with(Self::SELECTS | Quirks::KEEPS_OTHER_HALF)
    }

    /// The extremes are constants here, so that the plain path has no state to fetch.
    fn of_two_f32(self, extreme: Extreme) -> Kernel {
        fn with<const IS_MIN: bool>(general: Kernel) -> Kernel {
            general.usually(
                #[inline(always)]
                |a: f32, b: f32, (), _| Provided(pick_number::<IS_MIN>(a, b), !(a.is_nan() | b.is_nan())),
            )
        }
        let specialize = if extreme == Extreme::Min { with::<true> } else { with::<false> };
        specialize(self.of_two::<f32>(extreme))
    }

    fn of_three_f32(self, first: Extreme, second: Extreme) -> Kernel {
        fn with<const IS_FIRST_MIN: bool, const IS_SECOND_MIN: bool>(general: Kernel) -> Kernel {
            general.usually(
                #[inline(always)]
                |a: f32, b: f32, c: f32, _| {
                    let picked = pick_number::<IS_SECOND_MIN>(pick_number::<IS_FIRST_MIN>(a, b), c);
                    Provided(picked, !(a.is_nan() | b.is_nan() | c.is_nan()))
                },
            )
        }
        let specialize = match (first == Extreme::Min, second == Extreme::Min) {
            (true, true) => with::<true, true>,
            (true, false) => with::<true, false>,
            (false, true) => with::<false, true>,
            (false, false) => with::<false, false>,
        };
        specialize(self.of_three::<f32>(first, second))
    }

    fn median<F: Real>(self, orders_zeros: bool) -> Kernel {
        modal(move |a: F, b, c, mode| float::median(self.under(mode), orders_zeros, a, b, c))
            .with(Self::SELECTS | Quirks::KEEPS_OTHER_HALF)
    }
}

fn ordering(op: Op, arithmetic: &Arithmetic) -> Option<Kernel> {
    use Extreme::*;
    use Op::*;
    let legacy = |copies_first| NanRules {
        ieee: NanRule::Legacy { is_ieee: true, copies_first },
        otherwise: NanRule::Legacy { is_ieee: false, copies_first },
    };
    let number = match arithmetic.min_max {
        MinMaxNans::CopiesSecond => legacy(false),
        MinMaxNans::CopiesFirst => legacy(true),
        MinMaxNans::PrefersNumber => NanRules { ieee: NanRule::PreferNumber, otherwise: NanRule::PreferNumber },
    };
    let strict = NanRules { ieee: NanRule::Propagate, otherwise: NanRule::Propagate };
    Some(match op {
        V_MIN_F16 | S_MIN_F16 => number.of_two::<Half>(Min),
        V_MAX_F16 | S_MAX_F16 => number.of_two::<Half>(Max),
        V_MIN_F32 | S_MIN_F32 => number.of_two_f32(Min),
        V_MAX_F32 | S_MAX_F32 => number.of_two_f32(Max),
        V_MIN_F64 => number.of_two::<f64>(Min),
        V_MAX_F64 => number.of_two::<f64>(Max),
        V_PK_MIN_F16 => number.of_two::<Half>(Min).with(Quirks::PACKED),
        V_PK_MAX_F16 => number.of_two::<Half>(Max).with(Quirks::PACKED),
        V_MIN3_F16 => number.of_three::<Half>(Min, Min),
        V_MAX3_F16 => number.of_three::<Half>(Max, Max),
        V_MINMAX_F16 => number.of_three::<Half>(Min, Max),
        V_MAXMIN_F16 => number.of_three::<Half>(Max, Min),
        V_MIN3_F32 => number.of_three_f32(Min, Min),
        V_MAX3_F32 => number.of_three_f32(Max, Max),
        V_MINMAX_F32 => number.of_three_f32(Min, Max),
        V_MAXMIN_F32 => number.of_three_f32(Max, Min),
        V_MED3_F16 => number.median::<Half>(arithmetic.median_orders_zeros),
        V_MED3_F32 => number.median::<f32>(arithmetic.median_orders_zeros),
        V_MINIMUM_F16 | S_MINIMUM_F16 => strict.of_two::<Half>(Min),
        V_MAXIMUM_F16 | S_MAXIMUM_F16 => strict.of_two::<Half>(Max),
        V_MINIMUM_F32 | S_MINIMUM_F32 => strict.of_two_f32(Min),
        V_MAXIMUM_F32 | S_MAXIMUM_F32 => strict.of_two_f32(Max),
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
        V_MINIMUM3_F32 => strict.of_three_f32(Min, Min),
        V_MAXIMUM3_F32 => strict.of_three_f32(Max, Max),
        V_MINIMUMMAXIMUM_F32 => strict.of_three_f32(Min, Max),
        V_MAXIMUMMINIMUM_F32 => strict.of_three_f32(Max, Min),
        _ => return None,
    })
}

/// The fraction in [0.5, 1) and the power of two. Zero, infinity and NaN are their own fraction.
fn split(x: f64) -> (f64, i32) {
    if x.is_finite() { libm::frexp(x) } else { (x, 0) }
}

/// A `function` that is not a pointer is inlined, so the host does many lanes at once.
fn apply<F: Real>(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Kernel {
    unary(
        #[inline(always)]
        move |x: F| F::narrow(function(x.widen())),
    )
}

/// The fraction of a tiny negative number stays below one, and that of an integer is positive zero in every mode.
fn fract<F: Real>() -> Kernel {
    modal(|x: F, (), (), mode: Mode| {
        let (x, rounding) = (x.widen(), mode.rounding(F::FORMAT));
        let fraction = match x - x.floor() {
            difference if rounding == Rounding::NearestEven || difference == 0.0 => F::narrow(difference).raw(),
            _ => F::FORMAT.round(Exact::sum(x, -x.floor()), rounding, false),
        };
        F::from_raw(fraction - u64::from(fraction == F::FORMAT.one()))
    })
}

fn functions(op: Op) -> Option<Kernel> {
    use Op::*;
    let typed = |function: fn(f64) -> f64| match op.info().dst[0].ty {
        Type::F16 => apply::<Half>(function),
        Type::F32 => apply::<f32>(function),
        _ => apply::<f64>(function),
    };
    Some(match op {
        V_TRUNC_F32 => apply::<f32>(f64::trunc),
        V_FLOOR_F32 => apply::<f32>(f64::floor),
        V_RNDNE_F32 => apply::<f32>(f64::round_ties_even),
        V_TRUNC_F16 | V_TRUNC_F64 | S_TRUNC_F16 | S_TRUNC_F32 => typed(f64::trunc),
        V_CEIL_F16 | V_CEIL_F32 | V_CEIL_F64 | S_CEIL_F16 | S_CEIL_F32 => typed(f64::ceil),
        V_FLOOR_F16 | V_FLOOR_F64 | S_FLOOR_F16 | S_FLOOR_F32 => typed(f64::floor),
        V_RNDNE_F16 | V_RNDNE_F64 | S_RNDNE_F16 | S_RNDNE_F32 => typed(f64::round_ties_even),
        V_FREXP_MANT_F16 | V_FREXP_MANT_F32 | V_FREXP_MANT_F64 => typed(|x| split(x).0).with(Quirks::ALWAYS_QUIETS),
        V_FRACT_F16 => fract::<Half>(),
        V_FRACT_F32 => fract::<f32>(),
        V_FRACT_F64 => fract::<f64>(),
        V_FREXP_EXP_I16_F16 => unary(|x: Half| split(x.widen()).1 as i16),
        V_FREXP_EXP_I32_F32 => unary(|x: f32| split(x.widen()).1),
        V_FREXP_EXP_I32_F64 => unary(|x: f64| split(x).1),
        V_TRIG_PREOP_F64 => binary(float::trig_preop),
        _ => return None,
    })
}

/// When f16 saturates, so does the infinity at a pole. Only an infinite source gives an infinite result.
fn transcendental_f16(function: fn(f64) -> f64) -> Kernel {
    modal(move |x: Half, (), (), mode: Mode| {
        let (result, largest) = (function(x.widen()), Half::FORMAT.decode(Half::FORMAT.largest()));
        let saturates = mode.saturates(Half::FORMAT) && x.widen().is_finite();
        Half::narrow(if saturates { result.clamp(-largest, largest) } else { result })
    })
}

/// `inline` gives what `function` rounds to, in a form that the host does for many lanes at once.
fn flushing_inline(function: fn(f64) -> f64, inline: impl Fn(f32) -> f32 + Send + Sync + 'static) -> Kernel {
    let flush = |x: f32| if x.abs() < f32::MIN_POSITIVE { 0f32.copysign(x) } else { x };
    apply::<f32>(function).with(Quirks::SHORT_CUT_FLUSHES).usually(
        #[inline(always)]
        move |x: f32, (), (), _| Provided(flush(inline(flush(x))), true),
    )
}

fn transcendental(op: Op) -> Option<Kernel> {
    use Op::*;
    let function: fn(f64) -> f64 = match op {
        V_RCP_F16 | V_RCP_F32 | V_RCP_IFLAG_F32 | V_RCP_F64 | V_S_RCP_F16 | V_S_RCP_F32 => f64::recip,
        V_SQRT_F16 | V_SQRT_F32 | V_SQRT_F64 | V_S_SQRT_F16 | V_S_SQRT_F32 => f64::sqrt,
        V_RSQ_F16 | V_RSQ_F32 | V_RSQ_F64 | V_S_RSQ_F16 | V_S_RSQ_F32 => |x| x.sqrt().recip(),
        V_EXP_F16 | V_EXP_F32 | V_EXP_LEGACY_F32 | V_S_EXP_F16 | V_S_EXP_F32 => libm::exp2,
        V_LOG_F16 | V_LOG_F32 | V_LOG_LEGACY_F32 | V_S_LOG_F16 | V_S_LOG_F32 => libm::log2,
        V_SIN_F16 | V_SIN_F32 => float::sin_of_turns,
        V_TANH_F16 | V_TANH_F32 => libm::tanh,
        V_COS_F16 | V_COS_F32 => float::cos_of_turns,
        _ => return None,
    };
    Some(match op.info().dst[0].ty {
        Type::F16 => transcendental_f16(function).with(Quirks::TRANSCENDENTAL),
        Type::F32 if matches!(op, V_SIN_F32 | V_COS_F32) => {
            apply::<f32>(function).with(Quirks::TRANSCENDENTAL | Quirks::SCALES_WITH_DENORMALS)
        }
        Type::F32 => match op {
            V_RCP_F32 | V_RCP_IFLAG_F32 => flushing_inline(function, f32::recip),
            V_SQRT_F32 => flushing_inline(function, f32::sqrt),
            V_RSQ_F32 => flushing_inline(function, |x| x.widen().sqrt().recip() as f32),
            V_EXP_F32 => flushing_inline(function, float::exp2_f32),
            _ => apply::<f32>(function),
        }
        .with(Quirks::TRANSCENDENTAL | Quirks::ALWAYS_FLUSHES),
        _ => apply::<f64>(function),
    })
}
