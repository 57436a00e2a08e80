//! Floating-point instructions and intrinsics. Doubles model the narrower formats, since they round harmlessly twice.

use super::harness::{Check, FLOATS, Scalar, signed};

const VECTORS: [&str; 3] = ["<3 x half>", "<2 x bfloat>", "<3 x float>"];

type Model = fn(f64, f64) -> f64;

fn types() -> impl Iterator<Item = &'static str> {
    FLOATS.into_iter().chain(VECTORS)
}

fn is_normal_float(value: f64) -> bool {
    value == 0.0 || value.is_nan() || value.abs() > f32::MIN_POSITIVE.into()
}

#[test]
fn basic_operations_are_correctly_rounded() {
    let models: [(&str, Model); 5] = [
        ("fadd", |a, b| a + b),
        ("fsub", |a, b| a - b),
        ("fmul", |a, b| a * b),
        ("fdiv", |a, b| a / b),
        ("frem", |a, b| a % b),
    ];
    for ty in types() {
        for (op, model) in models {
            Check::new(&[ty; 2], ty, format!("%r = {op} {ty} %a, %b")).each_float(|[a, b, _]| Some(model(a, b)));
        }
        Check::call("sqrt", &[ty], "", ty).each_float(|[a, ..]| Some(a.sqrt()));
    }
    for ty in FLOATS {
        Check::new(&[ty], ty, format!("%r = fdiv {ty} 1.0, %a")).each_float(|[a, ..]| Some(1.0 / a));
        Check::new(&[ty], ty, format!("%r = fdiv {ty} %a, -8.0")).each_float(|[a, ..]| Some(a / -8.0));
    }
}

#[test]
fn division_and_square_root_with_denormals_flushed() {
    let flush = |value: f64| if is_normal_float(value) { value } else { 0_f64.copysign(value) };
    Check::new(&["float"; 2], "float", "%r = fdiv float %a, %b")
        .flushing_denormals()
        .each_float(|[a, b, _]| Some(flush(flush(a) / flush(b))));
    Check::call("sqrt", &["float"], "", "float").flushing_denormals().each_float(|[a, ..]| Some(flush(a).sqrt()));
}

#[test]
fn relaxed_division_and_square_root_stay_within_their_bounds() {
    let float = |operands: &[&str], body: &str| Check::new(operands, "float", body).within(3);
    float(&["float"; 2], "%r = fdiv float %a, %b, !fpmath !0").each_float(|[a, b, _]| Some(a / b));
    float(&["float"], "%r = fdiv float -1.0, %a, !fpmath !0").each_float(|[a, ..]| Some(-1.0 / a));
    float(&["float"], "%r = call float @llvm.sqrt(float %a), !fpmath !0").each_float(|[a, ..]| Some(a.sqrt()));
    float(&["float"], "%root = call float @llvm.sqrt(float %a)\n%r = fdiv fast float 1.0, %root")
        .each_float(|[a, ..]| (a > 0.0 && a.is_finite()).then(|| 1.0 / a.sqrt()));
    let is_moderate = |value: f64| (0.01..100.0).contains(&value.abs());
    for ty in ["half", "float", "double"] {
        Check::new(&[ty; 2], ty, format!("%r = fdiv afn {ty} %a, %b"))
            .within(3)
            .each_float(|[a, b, _]| (is_moderate(a) && is_moderate(b)).then_some(a / b));
    }
    float(&["float"], "%root = call fast float @llvm.sqrt(float %a)\n%r = fdiv fast float 1.0, %root")
        .each_float(|[a, ..]| (a > 0.0 && is_moderate(a)).then(|| 1.0 / a.sqrt()));
}

#[test]
fn fused_multiply_add() {
    let single = |a: f64, b: f64, c: f64| f64::from((a as f32).mul_add(b as f32, c as f32));
    for ty in ["half", "<3 x half>", "double"] {
        Check::call("fma", &[ty; 3], "", ty).each_float(|[a, b, c]| Some(a.mul_add(b, c)));
    }
    for ty in ["float", "<3 x float>"] {
        Check::call("fmuladd", &[ty; 3], "", ty).each_float(|[a, b, c]| Some(single(a, b, c)));
    }
    let mixed = "%high = extractelement <2 x half> %a, i32 1\n%x = fpext half %high to float\n%negated = fneg float %x
        %z = fpext half %c to float\n%r = call float @llvm.fma(float %negated, float %b, float %z)";
    Check::new(&["<2 x half>", "float", "half"], "float", mixed).whole(|[a, b, c]| {
        Some(Scalar::Float.encode(single(
            -Scalar::Half.decode(a >> 16),
            Scalar::Float.decode(b),
            Scalar::Half.decode(c),
        )))
    });
}

#[test]
fn packed_operands_may_be_swapped_splat_or_negated() {
    for element in ["half", "float"] {
        let (ty, scalar) = (format!("<2 x {element}>"), Scalar::parse(element).0);
        let body = format!(
            "%swapped = shufflevector {ty} %a, {ty} poison, <2 x i32> <i32 1, i32 0>
            %splat = shufflevector {ty} %b, {ty} poison, <2 x i32> <i32 1, i32 1>
            %negated = fneg {ty} %splat\n%product = fmul {ty} %swapped, %negated
            %r = fsub {ty} %product, splat ({element} 2.0)"
        );
        Check::new(&[&ty, &ty], &ty, body).whole(|[a, b, _]| {
            let [low, high] = [a >> scalar.bits(), a].map(|x| {
                let product = scalar.encode(scalar.decode(x) * -scalar.decode(b >> scalar.bits()));
                scalar.encode(scalar.decode(product) - 2.0)
            });
            Some(low | high << scalar.bits())
        });
    }
}

#[test]
fn rounding_and_signs() {
    let models: [(&str, Model); 7] = [
        ("floor", |a, _| a.floor()),
        ("ceil", |a, _| a.ceil()),
        ("trunc", |a, _| a.trunc()),
        ("rint", |a, _| a.round_ties_even()),
        ("round", |a, _| a.round()),
        ("fabs", |a, _| a.abs()),
        ("canonicalize", |a, _| a),
    ];
    for ty in types() {
        for (name, model) in models {
            Check::call(name, &[ty], "", ty).each_float(|[a, ..]| Some(model(a, a)));
        }
        Check::call("copysign", &[ty; 2], "", ty).each_float(|[a, b, _]| Some(a.copysign(b)));
    }
    for (ty, below_half) in [("half", "0xH37FF"), ("float", "0x3FDFFFFFE0000000"), ("double", "0x3FDFFFFFFFFFFFFF")] {
        let body =
            format!("%x = call {ty} @llvm.copysign({ty} {below_half}, {ty} %a)\n%r = call {ty} @llvm.round({ty} %x)");
        Check::new(&[ty], ty, body).each_float(|[a, ..]| Some(0_f64.copysign(a)));
    }
}

#[test]
fn minima_and_maxima() {
    let extreme = |name: &str, a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
        (false, false) if a.total_cmp(&b).is_lt() == name.starts_with("min") => a,
        (false, false) => b,
        _ if !name.ends_with("num") => f64::NAN,
        _ => a.min(b),
    };
    for ty in types() {
        for name in ["minnum", "maximumnum", "minimum", "maximum"] {
            Check::call(name, &[ty; 2], "", ty).each_float(|[a, b, _]| Some(extreme(name, a, b)));
        }
    }
    let signalling = "%x = or i32 %a, 2139095041\n%nan = bitcast i32 %x to float
        %r = call float @llvm.minimumnum(float %nan, float %b)";
    Check::new(&["i32", "float"], "float", signalling).each(|[_, b, _]| Some(b));
    for (ty, low, high) in [("half", 0.0, 1.0), ("double", 0.0, 1.0), ("float", -2.0, 4.0)] {
        let body = format!(
            "%x = call {ty} @llvm.maxnum({ty} %a, {ty} {low:?})\n%r = call {ty} @llvm.minnum({ty} %x, {ty} {high:?})"
        );
        Check::new(&[ty], ty, body).each_float(|[a, ..]| Some(extreme("maxnum", a, low).min(high)));
    }
    let select = "%less = fcmp nnan olt float %a, %b\n%r = select nsz i1 %less, float %b, float %a";
    Check::new(&["float"; 2], "float", select).each_float(|[a, b, _]| ((a - b).abs() > 0.0).then(|| a.max(b)));
}

#[test]
fn a_select_against_a_constant_keeps_its_zeros_and_nans() {
    type Holds = fn(f64, f64) -> bool;
    let predicates: [(&str, Holds); 4] = [
        ("ogt", |a, b| a > b),
        ("ole", |a, b| a <= b),
        ("ult", |a, b| a < b || a.is_nan()),
        ("uge", |a, b| a >= b || a.is_nan()),
    ];
    for (predicate, holds) in predicates {
        for (bound, keeps_if) in [(0.0, true), (0.0, false), (-0.0, true), (-0.0, false), (2.0, true)] {
            let constant = format!("<2 x half> splat (half {bound:?})");
            let arms =
                if keeps_if { format!("<2 x half> %a, {constant}") } else { format!("{constant}, <2 x half> %a") };
            let body = format!(
                "%holds = fcmp {predicate} <2 x half> %a, splat (half {bound:?})\n%r = select <2 x i1> %holds, {arms}"
            );
            Check::new(&["<2 x half>"], "<2 x half>", body)
                .each_float(|[a, ..]| Some(if holds(a, bound) == keeps_if { a } else { bound }));
        }
    }
}

#[test]
fn comparisons_and_their_complements() {
    let names = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    for (code, name) in names.split(' ').enumerate() {
        for ty in FLOATS {
            let is_inverted = ty == "float";
            let body = format!("%x = fcmp {name} {ty} %a, %b\n%r = xor i1 %x, {is_inverted}");
            Check::new(&[ty; 2], "i1", body).each(|operands| {
                let [a, b, _] = operands.map(|bits| Scalar::parse(ty).0.decode(bits));
                let relation = [a == b, a > b, a < b, true].iter().position(|&holds| holds)?;
                Some(((code >> relation & 1 != 0) != is_inverted).into())
            });
        }
    }
}

#[test]
fn classes_mantissas_and_exponents() {
    for (ty, least_normal) in FLOATS.into_iter().zip([-14, -126, -126, -1022]) {
        let scalar = Scalar::parse(ty).0;
        Check::call("is.fpclass", &[ty], ", i32 135", "i1").each(|[a, ..]| {
            let a = scalar.decode(a);
            Some((a.is_nan() || a == f64::NEG_INFINITY || a > 0.0 && a < 2_f64.powi(least_normal)).into())
        });
        for (exponent, bits) in [("i32", 32), ("i64", 64)] {
            Check::call("ldexp", &[ty, exponent], "", ty).each(|[a, b, _]| {
                let power = signed(b, bits);
                let is_modelled = power.abs() < 600 || ty != "double";
                is_modelled.then(|| scalar.encode(scalar.decode(a) * 2_f64.powi(power.clamp(-600, 600) as i32)))
            });
        }
        let body = format!("%both = call {{{ty}, i32}} @llvm.frexp({ty} %a)\n%r = extractvalue {{{ty}, i32}} %both, 1");
        Check::new(&[ty], "i32", body).each(|[a, ..]| {
            let a = scalar.decode(a);
            a.is_normal().then(|| (i128::from(a.to_bits() >> 52 & 0x7ff) - 1022) as u128)
        });
        let body =
            format!("%both = call {{{ty}, {ty}}} @llvm.modf({ty} %a)\n%r = extractvalue {{{ty}, {ty}}} %both, 0");
        Check::new(&[ty], ty, body)
            .each_float(|[a, ..]| Some(if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a)));
    }
}

#[test]
fn elementary_functions() {
    let models: [(&str, Model); 6] = [
        ("exp", |a, _| a.exp()),
        ("exp2", |a, _| a.exp2()),
        ("exp10", |a, _| 10_f64.powf(a)),
        ("log", |a, _| a.ln()),
        ("log2", |a, _| a.log2()),
        ("log10", |a, _| a.log10()),
    ];
    for ty in ["half", "bfloat", "float"] {
        for (name, model) in models {
            Check::call(name, &[ty], "", ty).within(2).each_float(|[a, ..]| Some(model(a, a)));
        }
        let in_range = |a: f64| (0.3..1.2).contains(&a.abs());
        Check::call("sin", &[ty], "", ty).within(8).each_float(|[a, ..]| in_range(a).then(|| a.sin()));
        Check::call("cos", &[ty], "", ty).within(8).each_float(|[a, ..]| in_range(a).then(|| a.cos()));
        Check::call("pow", &[ty; 2], "", ty).within(32).each_float(|[a, b, _]| {
            Some(a.powf(b)).filter(|power| !power.is_finite() || power.abs().log2().abs() < 16.0)
        });
    }
    Check::call("powi", &["double"], ", i32 -5", "double")
        .within(4)
        .each_float(|[a, ..]| (0.01..100.0).contains(&a.abs()).then(|| a.powf(-5.0)));
}

#[test]
fn constrained_operations() {
    let strict = r#", metadata !"round.dynamic", metadata !"fpexcept.strict""#;
    Check::call("experimental.constrained.fmul", &["float"; 2], strict, "float").each_float(|[a, b, _]| Some(a * b));
    Check::call(
        "experimental.constrained.fcmp",
        &["float"; 2],
        r#", metadata !"olt", metadata !"fpexcept.strict""#,
        "i1",
    )
    .each(|[a, b, _]| Some((Scalar::Float.decode(a) < Scalar::Float.decode(b)).into()));
}
