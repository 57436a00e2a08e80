use super::{Exact, Extreme, Float, Format, Half, NanRule, Rounding, pick, power_of_two, trig_preop};

/// Doubles of every magnitude, and many near each other so that sums cancel.
fn random_double(rng: &mut fastrand::Rng) -> f64 {
    let bits = rng.u64(..) & (u64::MAX << rng.u32(0..52));
    f64::from_bits(if rng.bool() { bits } else { bits & 0x803f_ffff_ffff_ffff | 0x3fc0 << 48 })
}

fn assert_same(got: f64, wanted: f64, operands: &[f64]) {
    assert!(got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan(), "{got:e} {wanted:e} {operands:?}");
}

#[test]
fn exact_arithmetic_rounds_as_the_host_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50_000 {
        let [a, b, c] = [(); 3].map(|()| random_double(&mut rng));
        assert_same(f64::nearest(Exact::fma(a, b, c)), a.mul_add(b, c), &[a, b, c]);
        assert_same(f64::nearest(Exact::fma(a, b, -(a * b))), a.mul_add(b, -(a * b)), &[a, b]);
        assert_same(f64::nearest(Exact::sum(a, b)), a + b, &[a, b]);
        assert_same(f32::nearest(a.into()).into(), f64::from(a as f32), &[a]);
    }
}

#[test]
fn directed_rounding_brackets_the_value() {
    let round = |value, rounding| f64::from_bits(Format::F64.round(value, rounding, false));
    let just_above_one = Exact::sum(1.0, 1e-300);
    assert_eq!(round(just_above_one, Rounding::Up), 1.0f64.next_up());
    assert_eq!(round(just_above_one, Rounding::Down), 1.0);
    assert_eq!(round(Exact::sum(-1.0, 1e-300), Rounding::TowardZero), (-1.0f64).next_up());
    assert_eq!(round(Exact::product(1e300, 1e300), Rounding::Down), f64::MAX);
    assert_eq!(round(Exact::product(1e-300, 1e-300), Rounding::Up), f64::from_bits(1));
    assert!(round(Exact::sum(1.0, -1.0), Rounding::Down).is_sign_negative());
}

#[test]
fn branch_free_half_conversions_agree_with_the_general_ones() {
    for bits in (0..=u16::MAX).filter(|&bits| !Half(bits).is_nan()) {
        let value = Format::F16.decode_fields(bits.into());
        assert_same(Half(bits).widen(), value, &[]);
        let tie = (value + Format::F16.decode_fields(u64::from(bits) + 1)) / 2.0;
        for value in [value, tie, tie.next_up(), tie.next_down()].into_iter().filter(|value| !value.is_nan()) {
            assert_eq!(Half::narrow(value).raw(), Format::F16.nearest(value), "{value:e}");
        }
    }
}

#[test]
fn small_formats_have_their_published_ranges_and_round_trip() {
    let formats = [
        (Format::FP8, 448.0, -9),
        (Format::BF8, 57344.0, -16),
        (Format::FP8_FNUZ, 240.0, -10),
        (Format::BF8_FNUZ, 57344.0, -17),
        (Format::FP6, 7.5, -3),
        (Format::BF6, 28.0, -4),
        (Format::FP4, 6.0, -1),
    ];
    for (format, largest, least_power) in formats {
        assert_eq!(format.decode(format.round(1e9.into(), Rounding::NearestEven, true)), largest);
        assert_eq!(format.decode(1), power_of_two(least_power));
        for bits in (0..1 << format.bits()).filter(|&bits| !format.is_nan(bits)) {
            assert_eq!(format.nearest(format.decode(bits)), bits);
        }
    }
}

#[test]
fn minimum_follows_each_nan_rule() {
    let (quiet, signalling) = (f32::from_bits(0x7fc0_0001), f32::from_bits(0x7f80_0001));
    let min = |rule, a: f32, b: f32| pick(Extreme::Min, rule, a, b).to_bits();
    assert_eq!(min(NanRule::PreferNumber, signalling, 1.0), 1.0f32.to_bits());
    let legacy = |is_ieee, copies_first| NanRule::Legacy { is_ieee, copies_first };
    assert_eq!(min(legacy(true, true), 1.0, quiet), 1.0f32.to_bits());
    assert_eq!(min(legacy(true, true), 1.0, signalling), quiet.to_bits());
    assert_eq!(min(legacy(false, true), signalling, quiet), signalling.to_bits());
    assert_eq!(min(legacy(false, false), signalling, quiet), quiet.to_bits());
    assert_eq!(min(NanRule::Propagate, 1.0, quiet), quiet.to_bits());
    assert_eq!(min(NanRule::Propagate, 0.0, -0.0), (-0.0f32).to_bits());
}

#[test]
fn the_segments_of_two_over_pi_add_up_to_it() {
    assert_eq!(trig_preop(1.0, 0) + trig_preop(1.0, 1), std::f64::consts::FRAC_2_PI);
}

#[test]
fn narrow_formats_decode_by_their_definitions() {
    for format in [Format::FP8, Format::BF8, Format::FP8_FNUZ, Format::BF8_FNUZ, Format::FP6, Format::BF6, Format::FP4]
    {
        for bits in 0..512 {
            assert_eq!(format.decode(bits).to_bits(), format.decode_fields(bits).to_bits(), "{format:?} {bits:#x}");
        }
    }
}

#[test]
fn the_quick_rounding_to_bf16_is_the_general_one() {
    for bits in (0..=0xffff).flat_map(|high| [0, 1, 0x7fff, 0x8000, 0x8001].map(|low| high << 16 | low)) {
        let value = f32::from_bits(bits);
        assert!(
            value.is_nan() || u64::from(super::nearest_bf16(value)) == Format::BF16.nearest(f64::from(value)),
            "{bits:#x}"
        );
    }
}
