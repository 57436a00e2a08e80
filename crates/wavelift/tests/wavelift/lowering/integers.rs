//! Integer instructions and intrinsics, at every kind of width.

use super::harness::{Check, Scalar, low, signed};

const TYPES: [&str; 12] = ["i1", "i3", "i8", "i16", "i24", "i32", "i48", "i64", "i72", "i128", "<3 x i16>", "<5 x i8>"];

fn types() -> impl Iterator<Item = (&'static str, u32)> {
    TYPES.into_iter().map(|ty| (ty, Scalar::parse(ty).0.bits()))
}

fn binary(op: &str, bits: u32, a: u128, b: u128) -> Option<u128> {
    let (x, y) = (signed(a, bits), signed(b, bits));
    let amount = (b < bits.into()).then_some(b as u32);
    let divides = y != 0 && (y != -1 || a != 1 << (bits - 1));
    match op {
        "add" => Some(a.wrapping_add(b)),
        "sub" => Some(a.wrapping_sub(b)),
        "mul" => Some(a.wrapping_mul(b)),
        "and" => Some(a & b),
        "or" => Some(a | b),
        "or disjoint" => (a & b == 0).then_some(a | b),
        "xor" => Some(a ^ b),
        "shl" => Some(a << amount?),
        "lshr" => Some(a >> amount?),
        "ashr" => Some((x >> amount?) as u128),
        "udiv" => a.checked_div(b),
        "urem" => a.checked_rem(b),
        "sdiv" => divides.then(|| (x / y) as u128),
        "srem" => divides.then(|| (x % y) as u128),
        "udiv exact" => a.is_multiple_of(b).then(|| a / b),
        _ => (divides && x % y == 0).then(|| (x / y) as u128),
    }
}

#[test]
fn arithmetic_logic_and_shifts() {
    for (ty, bits) in types() {
        for op in ["add", "sub", "mul", "and", "or", "or disjoint", "xor", "shl", "lshr", "ashr"] {
            Check::new(&[ty, ty], ty, format!("%r = {op} {ty} %a, %b")).each(|[a, b, _]| binary(op, bits, a, b));
        }
    }
}

#[test]
fn high_halves_of_products() {
    let model = |name: &str, bits: u32, a: u128, b: u128| {
        // Shifts and adds, keeping only the high half. A negative multiplier's top bit counts against the sum.
        let mut high = 0_u128;
        let is_signed = name == "smulh";
        let addend = if is_signed { signed(a, bits) as u128 } else { a };
        for bit in 0..bits {
            let term = if b >> bit & 1 == 1 { addend } else { 0 };
            let subtracts = is_signed && bit == bits - 1;
            let (sum, wrapped) = match (is_signed, subtracts) {
                (false, _) => high.overflowing_add(term),
                (true, false) => (high.wrapping_add(term), (high as i128).overflowing_add(term as i128).1),
                (true, true) => (high.wrapping_sub(term), (high as i128).overflowing_sub(term as i128).1),
            };
            let carry = if is_signed { wrapped != (sum >> 127 == 1) } else { wrapped };
            high = sum >> 1 | u128::from(carry) << 127;
        }
        high
    };
    for (ty, bits) in types().chain([("i17", 17), ("i33", 33), ("<2 x i64>", 64)]) {
        for name in ["umulh", "smulh"] {
            Check::call(name, &[ty; 2], "", ty).each(|[a, b, _]| Some(model(name, bits, a, b)));
        }
    }
}

#[test]
fn division() {
    for (ty, bits) in types().skip(1).chain([("i21", 21), ("i22", 22)]) {
        for op in ["udiv", "urem", "sdiv", "srem"] {
            Check::new(&[ty, ty], ty, format!("%r = {op} {ty} %a, %b")).each(|[a, b, _]| binary(op, bits, a, b));
        }
    }
}

#[test]
fn division_near_exact_multiples() {
    for (ty, bits) in [("i21", 21), ("i32", 32), ("i64", 64)] {
        let body = format!(
            "%product = mul {ty} %b, %c\n%odd = and {ty} %a, 1\n%n = sub {ty} %product, %odd\n%r = udiv {ty} %n, %b"
        );
        Check::new(&[ty; 3], ty, body)
            .each(|[a, b, c]| ((b * c) >> bits == 0).then(|| low((b * c).wrapping_sub(a & 1), bits).checked_div(b))?);
    }
}

#[test]
fn division_by_constants() {
    let divisors: [(&str, &[i128]); 5] = [
        ("i8", &[3, 7, -128]),
        ("i16", &[7, 1000]),
        ("i32", &[1, -1, 2, 3, 7, 14, -8, -7, 641, 0x7fff_ffff, -0x8000_0000]),
        ("i64", &[3, 7, 14, -16, -7, 0x1_0000_0001, 1_000_000_007, i64::MIN as i128]),
        ("i128", &[10, 1 << 70]),
    ];
    for (ty, divisors) in divisors {
        let bits = Scalar::parse(ty).0.bits();
        for &divisor in divisors {
            let exact = ["udiv exact", "sdiv exact"].into_iter().filter(|_| matches!(divisor, 14 | -8));
            for op in ["udiv", "urem", "sdiv", "srem"].into_iter().chain(exact) {
                Check::new(&[ty], ty, format!("%r = {op} {ty} %a, {divisor}"))
                    .each(|[a, ..]| binary(op, bits, a, low(divisor as u128, bits)));
            }
        }
    }
}

#[test]
fn division_of_a_dword_by_a_long() {
    for op in ["udiv", "urem"] {
        Check::new(&["i32", "i64"], "i64", format!("%x = zext i32 %a to i64\n%r = {op} i64 %x, %b"))
            .each(|[a, b, _]| binary(op, 64, a, b));
    }
}

#[test]
fn division_of_extended_operands() {
    for (narrow, bits) in [("i16", 16), ("i32", 32)] {
        for (extend, op) in [("zext", "sdiv"), ("sext", "sdiv"), ("sext", "srem"), ("sext", "udiv")] {
            let body =
                format!("%x = {extend} {narrow} %a to i64\n%y = {extend} {narrow} %b to i64\n%r = {op} i64 %x, %y");
            let widen = |value| if extend == "sext" { low(signed(value, bits) as u128, 64) } else { value };
            Check::new(&[narrow; 2], "i64", body).each(|[a, b, _]| binary(op, 64, widen(a), widen(b)));
        }
    }
}

fn with_element(ty: &str, element: &str) -> String {
    ty.split_once(" x ").map_or(element.into(), |(lanes, _)| format!("{lanes} x {element}>"))
}

#[test]
fn comparisons() {
    for (ty, bits) in types() {
        for predicate in ["eq", "ne", "ult", "uge", "sgt", "sle"] {
            Check::new(&[ty, ty], &with_element(ty, "i1"), format!("%r = icmp {predicate} {ty} %a, %b")).each(
                |[a, b, _]| {
                    let (x, y) = (signed(a, bits), signed(b, bits));
                    let results = [
                        ("eq", a == b),
                        ("ne", a != b),
                        ("ult", a < b),
                        ("uge", a >= b),
                        ("sgt", x > y),
                        ("sle", x <= y),
                    ];
                    Some(results.contains(&(predicate, true)).into())
                },
            );
        }
    }
}

#[test]
fn high_bits_of_a_narrow_result_do_not_leak() {
    for (ty, bits) in types().filter(|&(ty, bits)| bits % 32 != 0 && !ty.starts_with('<')) {
        for extend in ["zext", "sext"] {
            let body = format!("%x = sub {ty} %a, %b\n%r = {extend} {ty} %x to i128");
            Check::new(&[ty, ty], "i128", body).each(|[a, b, _]| {
                let difference = low(a.wrapping_sub(b), bits);
                Some(if extend == "sext" { signed(difference, bits) as u128 } else { difference })
            });
        }
        Check::new(&["i128"], ty, format!("%r = trunc i128 %a to {ty}")).each(|[a, ..]| Some(a));
    }
}

#[test]
fn counting_and_reversing_bits() {
    for (ty, bits) in types() {
        let unused = 128 - bits;
        Check::call("ctlz", &[ty], ", i1 false", ty).each(|[a, ..]| Some((a.leading_zeros() - unused).into()));
        Check::call("cttz", &[ty], ", i1 false", ty).each(|[a, ..]| Some(a.trailing_zeros().min(bits).into()));
        Check::call("ctpop", &[ty], "", ty).each(|[a, ..]| Some(a.count_ones().into()));
        Check::call("bitreverse", &[ty], "", ty).each(|[a, ..]| Some(a.reverse_bits() >> unused));
        if bits % 16 == 0 {
            Check::call("bswap", &[ty], "", ty).each(|[a, ..]| Some(a.swap_bytes() >> unused));
        }
    }
}

#[test]
fn funnel_shifts() {
    let left = |bits: u32, [a, b, c]: [u128; 3]| match (c % u128::from(bits)) as u32 {
        0 => a,
        by => a << by | b >> (bits - by),
    };
    let right = |bits: u32, [a, b, c]: [u128; 3]| match (c % u128::from(bits)) as u32 {
        0 => b,
        by => a << (bits - by) | b >> by,
    };
    for (ty, bits) in types() {
        Check::call("fshl", &[ty; 3], "", ty).each(|operands| Some(left(bits, operands)));
        Check::call("fshr", &[ty; 3], "", ty).each(|operands| Some(right(bits, operands)));
    }
    for (ty, bits, by) in [("i32", 32, 7), ("i64", 64, 7), ("i64", 64, 32), ("i64", 64, 45)] {
        let amount = format!(", {ty} {by}");
        Check::call("fshl", &[ty; 2], &amount, ty).each(|[a, b, _]| Some(left(bits, [a, b, by])));
        Check::call("fshr", &[ty; 2], &amount, ty).each(|[a, b, _]| Some(right(bits, [a, b, by])));
    }
    for (ty, bits) in [("i32", 32), ("i64", 64)] {
        let rotate = |name| Check::new(&[ty; 2], ty, format!("%r = call {ty} @llvm.{name}({ty} %a, {ty} %a, {ty} %b)"));
        rotate("fshl").each(|[a, b, _]| Some(left(bits, [a, a, b])));
        rotate("fshr").each(|[a, b, _]| Some(right(bits, [a, a, b])));
    }
}

#[test]
fn minima_maxima_and_magnitudes() {
    for (ty, bits) in types() {
        Check::call("umin", &[ty; 2], "", ty).each(|[a, b, _]| Some(a.min(b)));
        Check::call("smax", &[ty; 2], "", ty).each(|[a, b, _]| Some(signed(a, bits).max(signed(b, bits)) as u128));
        Check::call("abs", &[ty], ", i1 false", ty).each(|[a, ..]| Some(signed(a, bits).unsigned_abs()));
        Check::call("scmp", &[ty; 2], "", &with_element(ty, "i8"))
            .each(|[a, b, _]| Some(signed(a, bits).cmp(&signed(b, bits)) as i8 as u128));
    }
}

/// The result of an intrinsic's operation, or the limit that it passes.
fn exact(name: &str, bits: u32, a: u128, b: u128) -> Result<u128, u128> {
    if let Some(operation) = name.strip_prefix('u') {
        let result = match operation {
            "add" => a.checked_add(b),
            "sub" => return a.checked_sub(b).ok_or(0),
            _ => a.checked_mul(b),
        };
        return result.filter(|&result| result == low(result, bits)).ok_or(u128::MAX);
    }
    let (x, y) = (signed(a, bits), signed(b, bits));
    let (result, saturated) = match &name[1..] {
        "add" => (x.checked_add(y), x.saturating_add(y)),
        "sub" => (x.checked_sub(y), x.saturating_sub(y)),
        _ => (x.checked_mul(y), x.saturating_mul(y)),
    };
    let limit = (1 << (bits - 1)) - u128::from(saturated > 0);
    result.filter(|&result| result == signed(result as u128, bits)).map(|result| result as u128).ok_or(limit)
}

#[test]
fn overflow_and_saturation() {
    for (ty, bits) in types().skip(1) {
        let flag = with_element(ty, "i1");
        for name in ["uadd", "usub", "umul", "sadd", "ssub", "smul"] {
            let body = format!(
                "%both = call {{{ty}, {flag}}} @llvm.{name}.with.overflow({ty} %a, {ty} %b)
                %r = extractvalue {{{ty}, {flag}}} %both, 1"
            );
            Check::new(&[ty; 2], &flag, body).each(|[a, b, _]| Some(exact(name, bits, a, b).is_err().into()));
            if !name.ends_with("mul") {
                Check::call(&format!("{name}.sat"), &[ty; 2], "", ty)
                    .each(|[a, b, _]| Some(exact(name, bits, a, b).unwrap_or_else(|limit| limit)));
            }
        }
        Check::call("ushl.sat", &[ty; 2], "", ty)
            .each(|[a, b, _]| (b < bits.into()).then(|| exact("umul", bits, a, 1 << b).unwrap_or_else(|limit| limit)));
    }
}

#[test]
fn integers_beyond_128_bits() {
    let body = "%x = zext i128 %a to i300\n%y = zext i128 %b to i300\n%product = mul i300 %x, %y
        %high = shl i300 %product, 37\n%sum = add i300 %high, %y\n%back = lshr i300 %sum, 37
        %quotient = udiv i300 %back, %y\n%r = trunc i300 %quotient to i128";
    Check::new(&["i128"; 2], "i128", body).each(|[a, b, _]| (b != 0).then_some(a));
}
