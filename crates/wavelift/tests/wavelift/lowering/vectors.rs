//! Vectors, aggregates and constants.

use super::harness::{Check, Scalar, lane_of, low, signed};

const SHAPES: [(u32, u32); 7] = [(1, 5), (4, 7), (8, 11), (16, 5), (24, 5), (32, 4), (64, 2)];

fn vector(elements: impl IntoIterator<Item = u128>, bits: u32) -> u128 {
    (0..).zip(elements).fold(0, |vector, (lane, element)| vector | element << (bits * lane))
}

#[test]
fn elements_at_constant_and_varying_indices() {
    for (bits, lanes) in SHAPES {
        let (ty, element) = (format!("<{lanes} x i{bits}>"), format!("i{bits}"));
        for (index, constant) in [("%c", None), ("1", Some(1))] {
            let lane = |c: u128| Some(constant.unwrap_or(c as u32)).filter(|&lane| lane < lanes);
            let operands = [&ty, &element, "i4"];
            Check::new(&operands, &element, format!("%r = extractelement {ty} %a, i4 {index}"))
                .whole(|[a, _, c]| Some(lane_of(a, bits, lane(c)?)));
            Check::new(&operands, &ty, format!("%r = insertelement {ty} %a, {element} %b, i4 {index}")).whole(
                |[a, b, c]| {
                    let changed = lane(c)?;
                    Some(vector((0..lanes).map(|lane| if lane == changed { b } else { lane_of(a, bits, lane) }), bits))
                },
            );
        }
    }
}

#[test]
fn shuffles_of_shuffles() {
    let mut random = fastrand::Rng::with_seed(1);
    for (bits, lanes) in SHAPES.into_iter().chain([(8, 16), (8, 4), (8, 3), (16, 8)]) {
        let ty = format!("<{lanes} x i{bits}>");
        for is_run in [false, true] {
            let masks: [Vec<u32>; 2] = [(); 2].map(|()| {
                let first = random.u32(..=lanes);
                (0..lanes).map(|lane| if is_run { first + lane } else { random.u32(..2 * lanes) }).collect()
            });
            let [inner, outer] =
                masks.each_ref().map(|mask| mask.iter().map(|at| format!("i32 {at}")).collect::<Vec<_>>().join(", "));
            let body = format!(
                "%x = shufflevector {ty} %a, {ty} %b, <{lanes} x i32> <{inner}>
                %r = shufflevector {ty} %x, {ty} %c, <{lanes} x i32> <{outer}>"
            );
            let shuffle = |mask: &[u32], sources: [u128; 2]| {
                vector(mask.iter().map(|at| lane_of(sources[(at / lanes) as usize], bits, at % lanes)), bits)
            };
            Check::new(&[&ty, &ty, &ty], &ty, body)
                .whole(|[a, b, c]| Some(shuffle(&masks[1], [shuffle(&masks[0], [a, b]), c])));
        }
    }
}

#[test]
fn bitcasts_keep_the_bits() {
    let pairs = [
        ("<5 x i24>", "<3 x i40>"),
        ("<40 x i1>", "<5 x i8>"),
        ("i96", "<6 x i16>"),
        ("<3 x i4>", "i12"),
        ("<2 x i64>", "<16 x i8>"),
        ("<1 x i16>", "<2 x i8>"),
    ];
    for (from, to) in pairs.into_iter().flat_map(|(first, second)| [(first, second), (second, first)]) {
        let (scalar, lanes) = Scalar::parse(from);
        let body = format!("%x = sub {from} %a, %b\n%r = bitcast {from} %x to {to}");
        Check::new(&[from; 2], to, body).whole(|[a, b, _]| {
            let bits = scalar.bits();
            Some(vector((0..lanes).map(|at| low(lane_of(a, bits, at).wrapping_sub(lane_of(b, bits, at)), bits)), bits))
        });
    }
}

#[test]
fn selects_and_extensions_by_element() {
    for (bits, lanes) in SHAPES {
        let (ty, flags) = (format!("<{lanes} x i{bits}>"), format!("<{lanes} x i1>"));
        Check::new(&[&flags, &ty, &ty], &ty, format!("%r = select {flags} %a, {ty} %b, {ty} %c"))
            .each(|[a, b, c]| Some(if a != 0 { b } else { c }));
    }
    Check::new(&["<7 x i8>"], "<7 x i16>", "%r = sext <7 x i8> %a to <7 x i16>")
        .each(|[a, ..]| Some(signed(a, 8) as u128));
    Check::new(&["<4 x i32>"], "<4 x i8>", "%r = trunc <4 x i32> %a to <4 x i8>").each(|[a, ..]| Some(a));
}

#[test]
fn reductions() {
    type Model = fn(u128, u128) -> u128;
    let models: [(&str, Model); 4] =
        [("add", u128::wrapping_add), ("mul", u128::wrapping_mul), ("xor", |a, b| a ^ b), ("umax", u128::max)];
    for (bits, lanes) in [(1, 5), (8, 11), (64, 2)] {
        for (name, model) in models {
            Check::call(&format!("vector.reduce.{name}"), &[&format!("<{lanes} x i{bits}>")], "", &format!("i{bits}"))
                .whole(|[a, ..]| (0..lanes).map(|lane| lane_of(a, bits, lane)).reduce(model));
        }
    }
    Check::call("vector.reduce.fadd", &["float", "<4 x float>"], "", "float").whole(|[a, b, _]| {
        let sum = (0..4).fold(f32::from_bits(a as u32), |sum, lane| sum + f32::from_bits(lane_of(b, 32, lane) as u32));
        Some(sum.to_bits().into())
    });
}

#[test]
fn subvectors() {
    Check::call("vector.extract", &["<8 x i16>"], ", i64 4", "<2 x i16>").whole(|[a, ..]| Some(a >> 64));
    Check::call("vector.insert", &["<4 x i8>", "<2 x i8>"], ", i64 2", "<4 x i8>")
        .whole(|[a, b, _]| Some(a & 0xffff | b << 16));
    Check::call("vector.reverse", &["<16 x i8>"], "", "<16 x i8>").whole(|[a, ..]| Some(a.swap_bytes()));
}

#[test]
fn aggregates_through_memory_and_selects() {
    let ty = "{i8, [2 x {i1, <3 x i16>}], i64}";
    let body = format!(
        "%slot = alloca {ty}, addrspace(5)
        %x = insertvalue {ty} zeroinitializer, <3 x i16> %a, 1, 1, 1
        %y = select i1 %b, {ty} %x, {ty} {{i8 1, [2 x {{i1, <3 x i16>}}] [{{i1, <3 x i16>}} poison,
            {{i1, <3 x i16>}} {{i1 true, <3 x i16> <i16 1, i16 2, i16 3>}}], i64 9}}
        store volatile {ty} %y, ptr addrspace(5) %slot
        %z = load volatile {ty}, ptr addrspace(5) %slot
        %r = extractvalue {ty} %z, 1, 1, 1"
    );
    Check::new(&["<3 x i16>", "i1"], "<3 x i16>", body).whole(|[a, b, _]| Some(if b != 0 { a } else { 0x3_0002_0001 }));
}

#[test]
fn constant_expressions_and_vectors_of_pointers() {
    let body = "%base = inttoptr i64 %a to ptr
        %pointers = getelementptr {i32, [3 x i16]}, ptr %base, <2 x i16> %b, i32 1, i64 2
        %x = ptrtoint <2 x ptr> %pointers to <2 x i64>
        %y = insertelement <2 x i64> zeroinitializer, i64 ptrtoint (ptr getelementptr (i32, ptr null, i32 5) to i64), i32 1
        %r = add <2 x i64> %x, %y";
    Check::new(&["i64", "<2 x i16>"], "<2 x i64>", body).whole(|[a, b, _]| {
        let address =
            |lane| low(a.wrapping_add((12 * signed(lane_of(b, 16, lane), 16) + 8 + 20 * i128::from(lane)) as u128), 64);
        Some(vector([0, 1].map(address), 64))
    });
}

#[test]
fn masked_divisions_give_the_chosen_elements() {
    let ty = "<4 x i16>";
    for name in ["masked.sdiv", "masked.udiv", "masked.srem", "masked.urem"] {
        let body = format!(
            "%chosen = icmp sgt {ty} %b, zeroinitializer
            %divided = call {ty} @llvm.{name}({ty} %a, {ty} %b, <4 x i1> %chosen)
            %r = select <4 x i1> %chosen, {ty} %divided, {ty} %a"
        );
        Check::new(&[ty, ty], ty, body).each(|[a, b, _]| {
            let (x, y) = (if name.starts_with("masked.s") { signed(a, 16) } else { a as i128 }, signed(b, 16));
            Some(match name.ends_with("div") {
                _ if y <= 0 => a,
                true => (x / y) as u128,
                false => (x % y) as u128,
            })
        });
    }
}

#[test]
fn splices_of_the_whole_length() {
    let ty = "<3 x i32>";
    Check::call("vector.splice.left", &[ty, ty], ", i32 0", ty).whole(|[a, ..]| Some(a));
    Check::call("vector.splice.right", &[ty, ty], ", i32 3", ty).whole(|[a, ..]| Some(a));
}
