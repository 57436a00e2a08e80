//! Bits that move to and from the places that a mask names.

use super::harness::Check;

/// Each place that `mask` names, after the number of those below it.
fn places(mask: u128) -> impl Iterator<Item = (u32, u32)> {
    (0..).zip((0..128).filter(move |place| mask >> place & 1 == 1))
}

#[test]
fn bits_are_extracted_and_deposited() {
    for ty in ["i1", "<3 x i8>", "i21", "i32", "i64", "i72"] {
        let extracted = |value: u128, mask| places(mask).map(|(low, place)| (value >> place & 1) << low).sum();
        let deposited = |value: u128, mask| places(mask).map(|(low, place)| (value >> low & 1) << place).sum();
        Check::call("pext", &[ty, ty], "", ty).each(|[value, mask, _]| Some(extracted(value, mask)));
        Check::call("pdep", &[ty, ty], "", ty).each(|[value, mask, _]| Some(deposited(value, mask)));
    }
}
