//! Conversions between floating-point formats and integers.

use super::harness::{Check, FLOATS, Scalar, low, signed};

const INTS: [(&str, u32); 8] =
    [("i1", 1), ("i8", 8), ("i16", 16), ("i32", 32), ("i40", 40), ("i64", 64), ("i96", 96), ("i128", 128)];

#[test]
fn between_formats() {
    for from in FLOATS {
        for to in FLOATS {
            let [source, result] = [from, to].map(|ty| Scalar::parse(ty).0.bits());
            let op = if source < result { "fpext" } else { "fptrunc" };
            for (from, to) in [(from.into(), to.into()), (format!("<2 x {from}>"), format!("<2 x {to}>"))] {
                if source != result {
                    Check::new(&[&from], &to, format!("%r = {op} {from} %a to {to}")).each_float(|[a, ..]| Some(a));
                }
            }
        }
    }
}

#[test]
fn narrowing_a_double_rounds_once() {
    for to in ["half", "bfloat"] {
        // Halfway between two results, or a bit above that.
        let kept: i64 = if to == "half" { -1 << 42 } else { -1 << 45 };
        let body = format!(
            "%bits = bitcast double %a to i64\n%cut = and i64 %bits, {kept}\n%tie = or i64 %cut, {}
            %sticky = zext i1 %b to i64\n%near = or i64 %tie, %sticky\n%x = bitcast i64 %near to double
            %r = fptrunc double %x to {to}",
            -kept / 2
        );
        Check::new(&["double", "i1"], to, body).each(|[a, b, _]| {
            Some(Scalar::parse(to).0.encode(Scalar::Double.decode(a & kept as u128 | (-kept / 2) as u128 | b)))
        });
    }
}

/// The double that has the leading bits of `magnitude`, with the last one set if any other is.
fn rounded_to_odd(magnitude: u128) -> f64 {
    let excess = (128 - magnitude.leading_zeros()).saturating_sub(53);
    let kept = magnitude >> excess << excess;
    (kept | u128::from(kept != magnitude) << excess) as f64
}

#[test]
fn from_integers() {
    for (from, bits) in INTS {
        for to in FLOATS {
            let scalar = Scalar::parse(to).0;
            let convert = |magnitude: u128| if to == "double" { magnitude as f64 } else { rounded_to_odd(magnitude) };
            Check::new(&[from], to, format!("%r = uitofp {from} %a to {to}"))
                .each(|[a, ..]| Some(scalar.encode(convert(a))));
            Check::new(&[from], to, format!("%r = sitofp {from} %a to {to}")).each(|[a, ..]| {
                let a = signed(a, bits);
                Some(scalar.encode(convert(a.unsigned_abs()).copysign(a as f64)))
            });
        }
    }
    Check::new(&["<4 x i8>"], "<4 x float>", "%r = uitofp <4 x i8> %a to <4 x float>")
        .each(|[a, ..]| Some(Scalar::Float.encode(a as f64)));
}

#[test]
fn to_integers() {
    for from in FLOATS {
        let scalar = Scalar::parse(from).0;
        for (to, bits) in INTS {
            let (limit, greatest) = (2_f64.powi(bits as i32 - 1), i128::MAX >> (128 - bits));
            Check::new(&[from], to, format!("%r = fptoui {from} %a to {to}")).each(|[a, ..]| {
                Some(scalar.decode(a).trunc()).filter(|a| (0.0..2.0 * limit).contains(a)).map(|a| a as u128)
            });
            Check::new(&[from], to, format!("%r = fptosi {from} %a to {to}")).each(|[a, ..]| {
                Some(scalar.decode(a).trunc()).filter(|a| (-limit..limit).contains(a)).map(|a| a as i128 as u128)
            });
            Check::call("fptoui.sat", &[from], "", to)
                .each(|[a, ..]| Some((scalar.decode(a) as u128).min(low(u128::MAX, bits))));
            Check::call("fptosi.sat", &[from], "", to)
                .each(|[a, ..]| Some((scalar.decode(a) as i128).clamp(!greatest, greatest) as u128));
        }
        Check::call("lround", &[from], "", "i64")
            .each(|[a, ..]| Some(scalar.decode(a)).filter(|a| a.abs() < 9e18).map(|a| a.round() as i128 as u128));
    }
}
