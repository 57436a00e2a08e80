//! What can be done with `fp128`.

use super::harness::{Check, FLOATS, Scalar, compile};

const SIGN: u128 = 1 << 127;
const INFINITY: u128 = 0x7fff << 112;

/// `body` computes `%q` from `%x` and `%y`, which are the operands as `fp128`.
fn on_bits(body: &str) -> Check {
    let casts = "%x = bitcast i128 %a to fp128\n%y = bitcast i128 %b to fp128";
    Check::new(&["i128"; 2], "i128", format!("{casts}\n{body}\n%r = bitcast fp128 %q to i128"))
}

#[test]
fn signs_and_moves() {
    on_bits("%q = fneg fp128 %x").each(|[a, ..]| Some(a ^ SIGN));
    on_bits("%q = call fp128 @llvm.fabs(fp128 %x)").each(|[a, ..]| Some(a & !SIGN));
    on_bits("%q = call fp128 @llvm.copysign(fp128 %x, fp128 %y)").each(|[a, b, _]| Some(a & !SIGN | b & SIGN));
    let in_a_vector =
        "%one = insertelement <2 x fp128> zeroinitializer, fp128 %x, i32 1\n%negated = fneg <2 x fp128> %one
        %index = trunc i128 %b to i1\n%q = extractelement <2 x fp128> %negated, i1 %index";
    on_bits(in_a_vector).each(|[a, b, _]| Some((a * (b & 1)) ^ SIGN));
}

#[test]
fn classes() {
    let class = |bits: u128| match (bits & !SIGN, bits >> 127 == 1) {
        (size, _) if size > INFINITY => size >> 111 & 1,
        (size, is_negative) => {
            let rank = [1, 1 << 112, INFINITY].into_iter().filter(|&least| size >= least).count() as u128;
            if is_negative { 5 - rank } else { 6 + rank }
        }
    };
    // Between them, these masks tell any two classes apart.
    for mask in [0x2aa, 0xcc, 0xf0, 0x300] {
        for exponent in [0, INFINITY] {
            let body = format!(
                "%bits = xor i128 %a, {exponent}\n%x = bitcast i128 %bits to fp128
                %r = call i1 @llvm.is.fpclass(fp128 %x, i32 {mask})"
            );
            Check::new(&["i128"], "i1", body).each(|[a, ..]| Some(mask >> class(a ^ exponent) & 1));
        }
    }
}

fn widened(value: f64) -> u128 {
    let sign = u128::from(value.is_sign_negative()) << 127;
    let (normal, scale) = if value.is_subnormal() { (value * 2_f64.powi(64), 64) } else { (value, 0) };
    match u128::from(normal.abs().to_bits()) {
        0 => sign,
        _ if value.is_infinite() => sign | INFINITY,
        bits => sign | ((bits << 60) + ((16383 - 1023 - scale) << 112)),
    }
}

#[test]
fn exact_conversions() {
    let converted = |op: &str, ty: &str| {
        Check::new(&[ty], "i128", format!("%q = {op} {ty} %a to fp128\n%r = bitcast fp128 %q to i128"))
    };
    for ty in FLOATS {
        converted("fpext", ty).each(|[a, ..]| Some(Scalar::parse(ty).0.decode(a)).filter(|a| !a.is_nan()).map(widened));
    }
    converted("uitofp", "i32").each(|[a, ..]| Some(widened(a as f64)));
    converted("sitofp", "i32").each(|[a, ..]| Some(widened((a as i32).into())));
    converted("sitofp", "i1").each(|[a, ..]| Some(widened(0.0 - a as f64)));
}

#[test]
fn literals() {
    let cases = [
        ("0xL00000000000000013FFF000000000000", 0x3fff << 112 | 1),
        ("f0x3FFF0000000000000000000000000001", 0x3fff << 112 | 1),
        ("-2.500000e+00", widened(-2.5)),
        ("1.000000e-01", 0x3ffb_9999_9999_9999_9999_9999_9999_999a),
        ("1.18973149535723176508575932662800702e+4932", INFINITY - 1),
        ("3.36210314311209350626267781732175260e-4932", 1 << 112),
        ("6.475175e-4966", 1),
        ("-inf", SIGN | INFINITY),
    ];
    for (literal, bits) in cases {
        Check::new(&["i32"], "i128", format!("%r = bitcast fp128 {literal} to i128")).each(|_| Some(bits));
    }
}

#[test]
fn arithmetic_is_refused_by_the_name_of_the_type() {
    let cases = [
        "fadd fp128 %x, %x",
        "fcmp olt fp128 %x, %x",
        "fptrunc fp128 %x to double",
        "fptosi fp128 %x to i32",
        "uitofp i64 1 to fp128",
        "fmul <2 x fp128> zeroinitializer, zeroinitializer",
        "call fp128 @llvm.sqrt(fp128 %x)",
        "call i64 @llvm.lround(fp128 %x)",
        "call fp128 @llvm.vector.reduce.fmax(<2 x fp128> zeroinitializer)",
    ];
    for operation in cases {
        let ir = format!("define void @f(fp128 %x) {{\n%r = {operation}\nret void\n}}");
        let message = compile(&ir, "gfx942").expect_err(operation).to_string();
        assert!(message.lines().next().unwrap().contains("no arithmetic on fp128"), "{message}");
    }
}
