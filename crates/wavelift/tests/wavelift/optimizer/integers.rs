//! Random index arithmetic in short loops, against the same arithmetic in Rust.
//!
//! Values lie near the ends of their range, and `nsw` is on just the operations that never overflow for this input. So
//! a pass that regroups a sum or bounds a value more boldly than the flags allow gives a wrong address.

use std::fmt::Write;

use super::{run, seeds};

const LANES: usize = 8;
const EDGES: [i32; 10] = [0, 1, -1, 5, -7, 100, i32::MAX, i32::MAX - 20, i32::MIN, i32::MIN + 20];

/// A name or a constant, with its value in each iteration of each lane.
type Operand = (String, Vec<i32>);

fn operation(rng: &mut fastrand::Rng, text: &mut String, pool: &[Operand]) -> Operand {
    let (name, count) = (format!("%v{}", pool.len()), pool[0].1.len());
    let constant = |value: i32| (value.to_string(), vec![value; count]);
    let left = &pool[pool.len() - 1 - rng.usize(..pool.len()).min(rng.usize(..pool.len()))];
    let other = if rng.bool() { pool[rng.usize(..pool.len())].clone() } else { constant(rng.i32(-24..24)) };
    let (op, right, exact): (&str, Operand, fn(i64, i64) -> i64) = match rng.u8(..20) {
        0..7 => ("add", other, |a, b| a + b),
        7..9 => ("sub", other, |a, b| a - b),
        9 => ("mul", other, |a, b| a * b),
        10 => ("shl", constant(rng.i32(0..6)), |a, b| a << b),
        11 => ("and", other, |a, b| a & b),
        12 => ("xor", other, |a, b| a ^ b),
        13 => ("ashr", constant(rng.i32(0..32)), |a, b| a >> b),
        14 => ("lshr", constant(rng.i32(1..32)), |a, b| i64::from(a as u32 >> b)),
        15 => ("sdiv", constant(rng.i32(1..12)), |a, b| a / b),
        16 => ("srem", constant(rng.i32(1..12)), |a, b| a % b),
        _ => {
            type Holds = fn(i32, i32) -> bool;
            let tests: [(&str, Holds); 5] = [
                ("slt", |a, b| a < b),
                ("sge", |a, b| a >= b),
                ("ult", |a, b| (a as u32) < b as u32),
                ("ugt", |a, b| a as u32 > b as u32),
                ("eq", |a, b| a == b),
            ];
            let (predicate, holds) = tests[rng.usize(..tests.len())];
            let [yes, no] = [(); 2].map(|()| [left, &other, &pool[pool.len() - 1]][rng.usize(..3)]);
            writeln!(text, "{name}.c = icmp {predicate} i32 {}, {}", left.0, other.0).unwrap();
            writeln!(text, "{name} = select i1 {name}.c, i32 {}, i32 {}", yes.0, no.0).unwrap();
            return (
                name,
                (0..count).map(|at| if holds(left.1[at], other.1[at]) { yes.1[at] } else { no.1[at] }).collect(),
            );
        }
    };
    let results: Vec<i64> = left.1.iter().zip(&right.1).map(|(&a, &b)| exact(a.into(), b.into())).collect();
    let never_wraps = ["add", "sub", "mul", "shl"].contains(&op) && results.iter().all(|&it| i32::try_from(it).is_ok());
    let flag = if never_wraps && rng.u8(..5) > 0 { " nsw" } else { "" };
    writeln!(text, "{name} = {op}{flag} i32 {}, {}", left.0, right.0).unwrap();
    (name, results.into_iter().map(|it| it as i32).collect())
}

#[test]
fn addresses_keep_their_values() {
    const ADDRESSES: usize = 6;
    for seed in seeds(60) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let inputs = [(); 2].map(|()| EDGES[rng.usize(..EDGES.len())]);
        let (trips, start, step) = ([1, 2, 5, 64][rng.usize(..4)], rng.i32(-9..9), [1, 3, -1, -4][rng.usize(..4)]);
        let each = |value: &dyn Fn(i32, i32) -> i32| {
            (0..trips * LANES as i32).map(|at| value(at / LANES as i32, at % LANES as i32)).collect()
        };
        let mut pool: Vec<Operand> = vec![
            ("%x".into(), each(&|_, _| inputs[0])),
            ("%y".into(), each(&|_, _| inputs[1])),
            ("%lane".into(), each(&|_, lane| lane)),
            ("%i".into(), each(&|trip, _| start + trip * step)),
        ];
        let test = if rng.bool() {
            "ne"
        } else if step > 0 {
            "slt"
        } else {
            "sgt"
        };
        let mut text = format!(
            "define amdgpu_kernel void @k(ptr noalias %in, ptr noalias %out) {{
            entry:
              %x = load i32, ptr %in
              %py = getelementptr i32, ptr %in, i32 1
              %y = load i32, ptr %py
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %first = getelementptr [{ADDRESSES} x i64], ptr %out, i32 %lane
              %origin = ptrtoint ptr %in to i64
              br label %head
            head:
              %i = phi i32 [ {start}, %entry ], [ %next, %body ]
              %row = phi ptr [ %first, %entry ], [ %below, %body ]
              %more = icmp {test} i32 %i, {}
              br i1 %more, label %body, label %done
            body:
              %next = add i32 %i, {step}
              %below = getelementptr [{ADDRESSES} x i64], ptr %row, i32 {LANES}\n",
            start + trips * step
        );
        for _ in 0..12 {
            pool.push(operation(&mut rng, &mut text, &pool));
        }
        let mut expected = vec![0; pool[0].1.len() * ADDRESSES];
        for (slot, (index, values)) in pool.iter().rev().take(ADDRESSES).enumerate() {
            let (ty, size) = [("i8", 1), ("float", 4), ("[3 x i32]", 12)][rng.usize(..3)];
            writeln!(
                text,
                "%p{slot} = getelementptr {ty}, ptr %in, i32 {index}
                %a{slot} = ptrtoint ptr %p{slot} to i64
                %d{slot} = sub i64 %a{slot}, %origin
                %o{slot} = getelementptr i64, ptr %row, i32 {slot}
                store i64 %d{slot}, ptr %o{slot}"
            )
            .unwrap();
            values
                .iter()
                .enumerate()
                .for_each(|(at, &value)| expected[at * ADDRESSES + slot] = i64::from(value) * size);
        }
        text += "br label %head\ndone:\nret void\n}\n";
        let found = run(&text, true, LANES as u32, inputs.map(i32::to_le_bytes).as_flattened(), 8 * expected.len());
        let found: Vec<i64> = found.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect();
        assert!(found == expected, "seed {seed} with {inputs:?}\n{text}");
    }
}
