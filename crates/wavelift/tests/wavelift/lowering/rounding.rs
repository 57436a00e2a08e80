//! Arithmetic in each direction of rounding, and the intrinsics that set the direction.

use super::exact::Direction::{self, Down, Nearest, NearestAway, Up, Zero};
use super::exact::Exact;
use super::harness::{CDNA, Check, FLOATS, RDNA, Scalar, low, signed};

const DIRECTIONS: [Direction; 4] = [Nearest, Up, Down, Zero];
/// AMDGPUUsage's codes, by the direction for halves and doubles and then by that for floats.
const CODES: [[u32; 4]; 4] = [[1, 11, 14, 17], [8, 2, 15, 18], [9, 12, 3, 19], [10, 13, 16, 0]];
const DYNAMIC: &str = r#", metadata !"round.dynamic", metadata !"fpexcept.strict""#;

/// A code that rounds `result` in `direction`, and the types of the other field differently.
fn code_for(result: Scalar, direction: Direction) -> u32 {
    let (own, other) = (direction as usize, (direction as usize + 1) % 4);
    if matches!(result, Scalar::Half | Scalar::Double) { CODES[own][other] } else { CODES[other][own] }
}

fn constrained(name: &str, operands: &[&str], result: &str) -> String {
    let args: Vec<String> = operands.iter().zip(["a", "b", "c"]).map(|(ty, name)| format!("{ty} %{name}")).collect();
    format!("call {result} @llvm.experimental.constrained.{name}({}{DYNAMIC})", args.join(", "))
}

/// Runs the same `operation` on the same operands in one direction after another.
fn in_each_direction(
    operands: &[&str],
    result: &str,
    operation: &str,
    model: impl Fn([u128; 3], Direction) -> Option<u128>,
) {
    let scalar = Scalar::parse(result).0;
    let field = if matches!(scalar, Scalar::Int(_)) { Scalar::parse(operands[0]).0 } else { scalar };
    for directions in DIRECTIONS.chunks(128 / scalar.bits() as usize) {
        let ty = format!("<{} x {result}>", directions.len());
        let mut body = format!("%all0 = bitcast {ty} poison to {ty}\n");
        for (at, &direction) in directions.iter().enumerate() {
            body += &format!(
                "call void @llvm.set.rounding(i32 {})\n%x{at} = {operation}
                %all{} = insertelement {ty} %all{at}, {result} %x{at}, i32 {at}\n",
                code_for(field, direction),
                at + 1
            );
        }
        body += &format!("%r = bitcast {ty} %all{} to {ty}", directions.len());
        Check::new(operands, &ty, body).whole(|operands| {
            let append =
                |all: u128, &direction| Some(all << scalar.bits() | low(model(operands, direction)?, scalar.bits()));
            directions.iter().rev().try_fold(0, append)
        });
    }
}

fn exact(ty: &str, bits: u128) -> Option<Exact> {
    Exact::of_float(Scalar::parse(ty).0.decode(bits))
}

#[test]
fn basic_operations_follow_the_mode() {
    type Model = fn(&[Exact]) -> Option<Exact>;
    type Special = fn([f64; 3]) -> f64;
    let models: [(&str, usize, Model, Special); 6] = [
        ("fadd", 2, |x| x[0].plus(x[1]), |[a, b, _]| a + b),
        ("fsub", 2, |x| x[0].plus(x[1].negated()), |[a, b, _]| a - b),
        ("fmul", 2, |x| Some(x[0].times(x[1])), |[a, b, _]| a * b),
        ("fdiv", 2, |x| Some(x[0].over(x[1])), |[a, b, _]| a / b),
        ("sqrt", 1, |x| x[0].root(), |[a, ..]| a.sqrt()),
        ("fma", 3, |x| x[0].times(x[1]).plus(x[2]), |[a, b, c]| a.mul_add(b, c)),
    ];
    for ty in FLOATS {
        let scalar = Scalar::parse(ty).0;
        for (name, count, model, special) in models {
            let types = &[ty; 3][..count];
            in_each_direction(types, ty, &constrained(name, types, ty), |operands, direction| {
                let values: Option<Vec<Exact>> = operands[..count].iter().map(|&bits| exact(ty, bits)).collect();
                if let Some(result) = values.and_then(|values| model(&values)) {
                    return Some(result.rounded(scalar, direction));
                }
                // The direction matters to no other result, but for the sign of a sum of zero and a lone product.
                let numbers = operands.map(|bits| scalar.decode(bits));
                let (result, is_sum) = (special(numbers), matches!(name, "fadd" | "fsub" | "fma"));
                let is_modelled = !(is_sum && result == 0.0 || name == "fma" && numbers[2] == 0.0);
                is_modelled.then(|| scalar.encode(result))
            });
        }
    }
}

#[test]
fn a_bfloat_fma_rounds_once() {
    let model = |[a, b, c]: [u128; 3]| exact("bfloat", a)?.times(exact("bfloat", b)?).plus(exact("bfloat", c)?);
    for name in ["fma", "fmuladd"] {
        let check = Check::call(name, &["bfloat"; 3], "", "bfloat").on(&["gfx942", "gfx950", "gfx1201"]);
        check.each(|operands| Some(model(operands)?.rounded(Scalar::BFloat, Nearest)));
        check.each(|operands| {
            let single = Scalar::Float.decode(model(operands)?.rounded(Scalar::Float, Nearest));
            Some(model(operands)?.rounded(Scalar::BFloat, Nearest))
                .filter(|&once| once != Scalar::BFloat.encode(single))
        });
    }
    Check::call("fma", &["<3 x bfloat>"; 3], "", "<3 x bfloat>")
        .each(|operands| Some(model(operands)?.rounded(Scalar::BFloat, Nearest)));
}

#[test]
fn conversions_and_scaling_follow_the_mode() {
    for ty in FLOATS {
        let scalar = Scalar::parse(ty).0;
        for (name, bits) in [("sitofp", 16), ("sitofp", 32), ("uitofp", 32), ("sitofp", 64), ("uitofp", 128)] {
            let source = format!("i{bits}");
            in_each_direction(&[&source], ty, &constrained(name, &[&source], ty), |[a, ..], direction| {
                let is_negative = name == "sitofp" && signed(a, bits) < 0;
                let magnitude = if is_negative { signed(a, bits).unsigned_abs() } else { a };
                Some(Exact::of_integer(is_negative, magnitude).map_or(0, |it| it.rounded(scalar, direction)))
            });
        }
        in_each_direction(&[ty, "i32"], ty, &constrained("ldexp", &[ty, "i32"], ty), |[a, b, _], direction| {
            let power = signed(b, 32).clamp(-5000, 5000) as i32;
            Some(exact(ty, a).map_or(a, |it| it.scaled(power).rounded(scalar, direction)))
        });
    }
    for (from, to) in NARROWINGS {
        in_each_direction(&[from], to, &constrained("fptrunc", &[from], to), |[a, ..], direction| {
            Some(narrowed(from, to, a, direction))
        });
    }
}

const NARROWINGS: [(&str, &str); 5] =
    [("float", "half"), ("float", "bfloat"), ("double", "half"), ("double", "bfloat"), ("double", "float")];

fn narrowed(from: &str, to: &str, bits: u128, direction: Direction) -> u128 {
    let (source, result) = (Scalar::parse(from).0, Scalar::parse(to).0);
    exact(from, bits).map_or(result.encode(source.decode(bits)), |it| it.rounded(result, direction))
}

#[test]
fn vectors_follow_the_mode() {
    let upward = |operands: &[&str], name: &str, result: &str| {
        let body = format!("call void @llvm.set.rounding(i32 2)\n%r = {}", constrained(name, operands, result));
        Check::new(operands, result, body).on(&["gfx950", "gfx1100"])
    };
    for element in ["half", "bfloat", "float"] {
        let ty = &*format!("<2 x {element}>");
        upward(&[ty; 2], "fmul", ty)
            .each(|[a, b, _]| Some(exact(element, a)?.times(exact(element, b)?).rounded(Scalar::parse(ty).0, Up)));
    }
    for (ty, element) in [("<2 x half>", "half"), ("<2 x bfloat>", "bfloat")] {
        upward(&["<2 x float>"], "fptrunc", ty).each(|[a, ..]| Some(narrowed("float", element, a, Up)));
    }
}

#[test]
fn truncation_in_a_named_direction() {
    let names = [
        (Nearest, "tonearest"),
        (Up, "upward"),
        (Down, "downward"),
        (Zero, "towardzero"),
        (NearestAway, "tonearestaway"),
    ];
    for (from, to) in NARROWINGS {
        for (direction, name) in names {
            let types = [from, to].map(|element| format!("<2 x {element}>"));
            Check::call("fptrunc.round", &[&types[0]], &format!(r#", metadata !"round.{name}""#), &types[1])
                .each(|[a, ..]| Some(narrowed(from, to, a, direction)));
        }
    }
    // The two kinds of nearest differ only on ties, and neither goes by the current mode.
    for (direction, name) in [names[0], names[4]] {
        let body = format!(
            r#"%kept = and i32 %a, -8192
            %tie = or i32 %kept, 4096
            %x = bitcast i32 %tie to float
            call void @llvm.set.rounding(i32 0)
            %r = call half @llvm.fptrunc.round(float %x, metadata !"round.{name}")"#
        );
        let is_in_range = |a: u128| (113..143).contains(&(a >> 23 & 0xff));
        Check::new(&["i32"], "half", body)
            .each(|[a, ..]| is_in_range(a).then(|| narrowed("float", "half", a & !0x1fff | 0x1000, direction)));
    }
}

#[test]
fn rounding_to_an_integer_follows_the_mode_only_where_it_should() {
    let whole =
        |a: f64, direction: Direction| [a.round_ties_even(), a.ceil(), a.floor(), a.trunc()][direction as usize];
    for ty in FLOATS {
        let scalar = Scalar::parse(ty).0;
        let check = |operation: &str, model: &dyn Fn(f64, f64, Direction) -> f64| {
            in_each_direction(&[ty; 2], ty, operation, |[a, b, _], direction| {
                Some(scalar.encode(model(scalar.decode(a), scalar.decode(b), direction)))
            });
        };
        let fixed =
            |name| format!(r#"call {ty} @llvm.experimental.constrained.{name}({ty} %a, metadata !"fpexcept.ignore")"#);
        check(&constrained("nearbyint", &[ty], ty), &|a, _, direction| whole(a, direction));
        check(&fixed("roundeven"), &|a, _, _| a.round_ties_even());
        check(&fixed("round"), &|a, _, _| a.round());
        check(&constrained("frem", &[ty; 2], ty), &|a, b, _| a % b);
    }
    in_each_direction(&["double"], "i64", &constrained("lrint", &["double"], "i64"), |[a, ..], direction| {
        let a = Scalar::Double.decode(a);
        (a.abs() < 1e18).then(|| whole(a, direction) as i128 as u128)
    });
}

#[test]
fn integer_division_ignores_the_mode() {
    for ty in ["i16", "i32", "i64"] {
        in_each_direction(&[ty; 2], ty, &format!("udiv {ty} %a, %b"), |[a, b, _], _| a.checked_div(b));
    }
}

#[test]
fn each_rounding_code_sets_its_fields_and_reads_back() {
    let codes: Vec<String> = CODES.as_flattened().iter().map(|code| format!("i32 {code}")).collect();
    // The uniform kernel has a workgroup for each value of the fields.
    let body = format!(
        "%wanted = call i32 @llvm.amdgcn.workgroup.id.x()\n%code = extractelement <16 x i32> <{}>, i32 %wanted
        call void @llvm.set.rounding(i32 %code)
        %fields = call i32 @llvm.amdgcn.s.getreg(i32 6145)\n%found = call i32 @llvm.get.rounding()
        %is_set = icmp eq i32 %fields, %wanted\n%is_read = icmp eq i32 %found, %code\n%r = and i1 %is_set, %is_read",
        codes.join(", ")
    );
    Check::new(&["i32"], "i1", body).each(|_| Some(1));
}

#[test]
fn the_environment_is_saved_changed_and_restored() {
    // The mode 0xc1 rounds floats upward and flushes their denormals.
    let ways = [
        (
            "%saved = call i32 @llvm.get.fpmode()\ncall void @llvm.set.fpmode(i32 193)",
            "call void @llvm.set.fpmode(i32 %saved)",
        ),
        (
            "%saved = call i64 @llvm.get.fpenv()\ncall void @llvm.set.fpenv(i64 193)",
            "call void @llvm.set.fpenv(i64 %saved)",
        ),
        ("call void @llvm.set.fpmode(i32 193)", "call void @llvm.reset.fpmode()"),
        ("call void @llvm.set.fpenv(i64 193)", "call void @llvm.reset.fpenv()"),
    ];
    let quotient = constrained("fdiv", &["float"; 2], "float");
    for (change, restore) in ways {
        let body = format!(
            "{change}\n%changed = {quotient}\n{restore}\n%usual = {quotient}
            %one = insertelement <2 x float> poison, float %changed, i32 0\n%r = insertelement <2 x float> %one, float %usual, i32 1"
        );
        Check::new(&["float"; 2], "<2 x float>", body).on(&[CDNA[0], RDNA[2]]).whole(|[a, b, _]| {
            let is_denormal = |bits: u128| bits >> 23 & 0xff == 0;
            let [changed, usual] =
                [Up, Nearest].map(|to| Some(exact("float", a)?.over(exact("float", b)?).rounded(Scalar::Float, to)));
            let changed = changed.map(|bits| if is_denormal(bits) { bits & 1 << 31 } else { bits });
            (!is_denormal(a) && !is_denormal(b)).then_some(changed? | usual? << 32)
        });
    }
}
