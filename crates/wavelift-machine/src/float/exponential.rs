//! Powers of two, without branches or tables so that loops over lanes vectorize.

/// The series of 2 to the x, highest power first. Up to a half, the next term is below the last place of an f64.
const SERIES: [f64; 14] = {
    let (mut series, mut power) = ([1.0; 14], 1);
    while power < 14 {
        series[13 - power] = series[14 - power] * std::f64::consts::LN_2 / power as f64;
        power += 1;
    }
    series
};

/// The same as `libm::exp2` rounded to f32, for every `x`.
#[inline(always)]
pub fn exp2_f32(x: f32) -> f32 {
    /// A sum with this is rounded to an integer, whose lowest bits are then an f64's exponent field.
    const BIAS: f64 = ((3u64 << 51) + 1023) as f64;
    let x = f64::from(x.clamp(-200.0, 200.0));
    let biased = x + BIAS;
    let fraction = x - (biased - BIAS);
    let mut sum = SERIES[0];
    for coefficient in &SERIES[1..] {
        sum = sum.mul_add(fraction, *coefficient);
    }
    (sum * f64::from_bits(biased.to_bits() << 52)) as f32
}

#[cfg(test)]
mod tests {
    use super::exp2_f32;

    fn agree(patterns: impl Iterator<Item = u32>) {
        let differs = |&x: &f32| {
            let (ours, theirs) = (exp2_f32(x), libm::exp2(x.into()) as f32);
            ours.to_bits() != theirs.to_bits() && !(ours.is_nan() && theirs.is_nan())
        };
        assert_eq!(patterns.map(f32::from_bits).filter(differs).take(8).collect::<Vec<_>>(), []);
    }

    #[test]
    fn powers_of_two_are_those_of_libm() {
        let mut random = fastrand::Rng::with_seed(1);
        agree((0..200_000).map(|_| random.u32(..)));
        agree((-640..640).map(|quarters| (quarters as f32 / 4.0).to_bits()).chain([0x7f80_0000, 0xff80_0000]));
    }

    /// A smaller magnitude gives 1, and a greater one 0 or infinity.
    #[test]
    #[ignore = "tries 600 million values"]
    fn exhaustive_powers_of_two_are_those_of_libm() {
        agree((100 << 23..135 << 23).flat_map(|magnitude| [magnitude, magnitude | 1 << 31]));
    }
}
