//! Fixed-point arithmetic and the carry-less product.

use super::harness::{Check, Scalar, signed};

/// `llvm.<name>` on numbers of `bits`, or `None` where that is undefined.
fn fixed_point(name: &str, [bits, scale]: [u32; 2], a: u128, b: u128) -> Option<u128> {
    let (x, y, range) = match name.starts_with('s') {
        true => (signed(a, bits), signed(b, bits), -1 << (bits - 1)..=(1 << (bits - 1)) - 1),
        false => (a as i128, b as i128, 0..=(1 << bits) - 1),
    };
    let exact = match name.contains("mul") {
        true => x.checked_mul(y)? >> scale,
        false => (x.checked_mul(1 << scale)? * y.signum()).checked_div_euclid(y.abs())?,
    };
    let limited = exact.clamp(*range.start(), *range.end());
    (name.ends_with(".sat") || limited == exact).then_some(limited as u128)
}

#[test]
fn fixed_point_rounds_down_and_saturates() {
    let names = [
        "smul.fix",
        "umul.fix",
        "smul.fix.sat",
        "umul.fix.sat",
        "sdiv.fix",
        "udiv.fix",
        "sdiv.fix.sat",
        "udiv.fix.sat",
    ];
    for name in names {
        for (ty, scale) in [("i5", 0), ("<2 x i16>", 15), ("i32", 16), ("i64", 40)] {
            let bits = Scalar::parse(ty).0.bits();
            Check::call(name, &[ty, ty], &format!(", i32 {scale}"), ty)
                .each(|[a, b, _]| fixed_point(name, [bits, scale], a, b));
        }
    }
    Check::call("umul.fix.sat", &["i32", "i32"], ", i32 32", "i32").each(|[a, b, _]| Some((a * b) >> 32));
}

#[test]
fn carry_less_products() {
    for ty in ["i1", "<3 x i8>", "i32", "i48", "i72"] {
        let product = |a: u128, b: u128| (0..128).filter(|bit| b >> bit & 1 != 0).fold(0, |sum, bit| sum ^ (a << bit));
        Check::call("clmul", &[ty, ty], "", ty).each(|[a, b, _]| Some(product(a, b)));
    }
}
