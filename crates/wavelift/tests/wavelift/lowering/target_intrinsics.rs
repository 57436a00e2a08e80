//! The `llvm.amdgcn` intrinsics.

use super::harness::{CDNA, Check, Program, RDNA, Scalar, compile, lane_of, signed};

/// Runs `body`, which computes an `i64 %r` from `i32 %lane` and `i64 %x`, on one wave of each target. `model` is given
/// the lane, the wave's size and the `%x` of every lane.
fn check_wave(targets: &[&str], body: &str, model: impl Fn(usize, &[u64]) -> u64) {
    let ir = format!(
        "@lds = addrspace(3) global [64 x i32] poison
        define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
        entry:
            %lane = call i32 @llvm.amdgcn.workitem.id.x()
            %from = getelementptr i64, ptr addrspace(1) %in, i32 %lane
            %x = load i64, ptr addrspace(1) %from
            {body}
            %to = getelementptr i64, ptr addrspace(1) %out, i32 %lane
            store i64 %r, ptr addrspace(1) %to
            ret void
        }}"
    );
    let mut random = fastrand::Rng::with_seed(3);
    for target in targets {
        let lanes = if CDNA.contains(target) { 64 } else { 32 };
        let values: Vec<u64> = (0..lanes).map(|_| random.u64(..)).collect();
        let input: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let output = Program::new(&ir, target).run("test", [lanes; 2], &input, &input);
        let found: Vec<u64> = output.chunks(8).map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap())).collect();
        assert_eq!(found, (0..lanes).map(|lane| model(lane, &values)).collect::<Vec<_>>(), "on {target}:\n{body}");
    }
}

#[test]
fn reading_and_writing_lanes() {
    let all = [CDNA, RDNA].concat();
    check_wave(&all, "%r = call i64 @llvm.amdgcn.readfirstlane(i64 %x)", |_, x| x[0]);
    check_wave(&all, "%r = call i64 @llvm.amdgcn.readlane(i64 %x, i32 19)", |_, x| x[19]);
    let write = "%first = call i64 @llvm.amdgcn.readfirstlane(i64 %x)\n%low = trunc i64 %first to i32
        %where = and i32 %low, 31\n%r = call i64 @llvm.amdgcn.writelane(i64 %first, i32 %where, i64 %x)";
    check_wave(&all, write, |lane, x| x[if lane as u64 == x[0] % 32 { 0 } else { lane }]);
    let shuffle = "%other = xor i32 %lane, 21\n%r = call i64 @llvm.amdgcn.wave.shuffle(i64 %x, i32 %other)";
    check_wave(&all, shuffle, |lane, x| x[lane ^ 21]);
    let count =
        "%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)\n%all = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
        %high = lshr i32 %all, 3\n%r = zext i32 %high to i64";
    check_wave(&all, count, |lane, _| lane as u64 / 8);
}

#[test]
fn writelane_spares_the_lanes_of_another_branch() {
    for target in [3, 19] {
        for lane in [target.to_string(), "%where".to_owned()] {
            let body = format!(
                "%group = call i32 @llvm.amdgcn.workgroup.id.x()\n%where = add i32 %group, {target}
                %is_low = icmp ult i32 %lane, 8\nbr i1 %is_low, label %low, label %done
                low:\n%written = call i64 @llvm.amdgcn.writelane(i64 77, i32 {lane}, i64 %x)\nbr label %done
                done:\n%r = phi i64 [%written, %low], [%x, %entry]"
            );
            check_wave(&["gfx942", "gfx1100"], &body, |lane, x| if lane == target && lane < 8 { 77 } else { x[lane] });
        }
    }
}

#[test]
fn ballots() {
    let all = [CDNA, RDNA].concat();
    let negative = |_, x: &[u64]| x.iter().enumerate().map(|(lane, x)| x >> 63 << lane).sum();
    check_wave(&all, "%sign = icmp slt i64 %x, 0\n%r = call i64 @llvm.amdgcn.ballot(i1 %sign)", negative);
    check_wave(&all, "%r = call i64 @llvm.amdgcn.icmp(i64 %x, i64 0, i32 40)", negative);
    let inverse = "%mine = call i1 @llvm.amdgcn.inverse.ballot(i64 5)\n%r = zext i1 %mine to i64";
    check_wave(&all, inverse, |lane, _| (lane == 0 || lane == 2).into());
}

#[test]
fn permutations() {
    let shift = "%r = call i64 @llvm.amdgcn.update.dpp(i64 7, i64 %x, i32 273, i32 15, i32 15, i1 false)";
    check_wave(&[CDNA, RDNA].concat(), shift, |lane, x| if lane % 16 == 0 { 7 } else { x[lane - 1] });
    check_wave(&RDNA, "%r = call i64 @llvm.amdgcn.mov.dpp8(i64 %x, i32 5)", |lane, x| {
        x[lane / 8 * 8 + if lane % 8 == 0 { 5 } else { 0 }]
    });
    let across =
        "%r = call i64 @llvm.amdgcn.permlanex16(i64 %x, i64 %x, i32 1985229328, i32 -19088744, i1 true, i1 false)";
    check_wave(&RDNA, across, |lane, x| x[lane ^ 16]);
    let swap = "%low = trunc i64 %x to i32\n%both = call {i32, i32} @llvm.amdgcn.permlane32.swap(i32 %low, i32 %lane, i1 0, i1 0)
        %first = extractvalue {i32, i32} %both, 0\n%second = extractvalue {i32, i32} %both, 1
        %half = insertelement <2 x i32> poison, i32 %first, i32 0\n%pair = insertelement <2 x i32> %half, i32 %second, i32 1
        %r = bitcast <2 x i32> %pair to i64";
    check_wave(&["gfx950"], swap, |lane, x| match lane {
        0..32 => x[lane] & 0xffff_ffff | x[lane + 32] << 32,
        _ => (lane as u64 - 32) | (lane as u64) << 32,
    });
}

#[test]
fn reductions_over_the_active_lanes() {
    type Model = fn(u64, u64) -> u64;
    for (name, model) in [("add", u64::wrapping_add as Model), ("umin", u64::min), ("xor", |a, b| a ^ b)] {
        let body = format!(
            "%odd = trunc i32 %lane to i1\nbr i1 %odd, label %reduce, label %done
            reduce:\n%total = call i64 @llvm.amdgcn.wave.reduce.{name}(i64 %x, i32 0)\nbr label %done
            done:\n%r = phi i64 [0, %entry], [%total, %reduce]"
        );
        check_wave(&["gfx942", "gfx1100"], &body, |lane, x| {
            x[1..].iter().copied().step_by(2).reduce(model).filter(|_| lane % 2 == 1).unwrap_or(0)
        });
    }
}

#[test]
fn loads_straight_to_lds() {
    let read = "call void @llvm.amdgcn.s.waitcnt(i32 0)\n%at = getelementptr i32, ptr addrspace(3) @lds, i32 %lane
        %low = load i32, ptr addrspace(3) %at\n%r = zext i32 %low to i64";
    let global =
        "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) @lds, i32 4, i32 0, i32 0)";
    let buffer = "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %in, i16 0, i64 512, i32 822243328)
        %offset = shl i32 %lane, 3
        call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %buffer, ptr addrspace(3) @lds, i32 4, i32 %offset, i32 0, i32 0, i32 0)";
    for load in [global, buffer] {
        let plain = format!("{load}\n{read}");
        let asynchronous = plain
            .replace("load.lds", "load.async.lds")
            .replace("s.waitcnt(i32 0)", "asyncmark()\ncall void @llvm.amdgcn.wait.asyncmark(i16 0)");
        for body in [plain, asynchronous] {
            check_wave(&["gfx90a", "gfx942", "gfx1030"], &body, |lane, x| x[lane] & 0xffff_ffff);
        }
    }
}

/// Another wave reads the data after the barrier, so nothing in this one asks for the wait but the intrinsic.
#[test]
fn waiting_for_an_async_mark_completes_loads_to_lds() {
    let module = "define amdgpu_kernel void @k(ptr addrspace(1) %from, ptr addrspace(3) %to) {
      call void @llvm.amdgcn.load.async.to.lds.p1(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 4, i32 0, i32 0)
      call void @llvm.amdgcn.asyncmark()
      call void @llvm.amdgcn.wait.asyncmark(i16 0)
      call void @llvm.amdgcn.s.barrier()
      ret void
    }";
    let options = crate::support::options("gfx950", wavelift::Format::Assembly);
    let assembly = String::from_utf8(crate::support::compile(module, &options).unwrap().bytes).unwrap();
    let places = ["global_load_lds_dword", "vmcnt(0)", "s_barrier"].map(|text| assembly.find(text).expect(text));
    assert!(places.is_sorted(), "{assembly}");
}

#[test]
fn integer_instructions() {
    let dot = |a, b, [left, right]: [bool; 2]| {
        let byte = |dword, lane, is_signed| {
            if is_signed { signed(lane_of(dword, 8, lane), 8) } else { lane_of(dword, 8, lane) as i128 }
        };
        (0..4).map(|lane| byte(a, lane, left) * byte(b, lane, right)).sum::<i128>()
    };
    Check::call("amdgcn.sdot4", &["i32"; 3], ", i1 true", "i32")
        .each(|[a, b, c]| Some((dot(a, b, [true; 2]) + signed(c, 32)).clamp(i32::MIN.into(), i32::MAX.into()) as u128));
    Check::new(
        &["i32"; 3],
        "i32",
        "%r = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %a, i1 false, i32 %b, i32 %c, i1 false)",
    )
    .on(&RDNA[1..])
    .each(|[a, b, c]| Some((dot(a, b, [true, false]) as u128).wrapping_add(c)));
    Check::call("amdgcn.mul.i24", &["i32"; 2], "", "i64")
        .each(|[a, b, _]| Some((signed(a, 24) * signed(b, 24)) as u128));
    Check::call("amdgcn.ubfe", &["i32"; 3], "", "i32").each(|[a, b, c]| Some(a >> (b % 32) & ((1 << (c % 32)) - 1)));
    Check::call("amdgcn.alignbyte", &["i32"; 3], "", "i32").each(|[a, b, c]| Some((a << 32 | b) >> (c % 4 * 8)));
    Check::call("amdgcn.bitop3", &["i32"; 3], ", i32 202", "i32")
        .on(&["gfx950"])
        .each(|[a, b, c]| Some(a & b | !a & c));
}

#[test]
fn the_division_macro() {
    let body = "%d = call {float, i1} @llvm.amdgcn.div.scale(float %a, float %b, i1 false)
        %n = call {float, i1} @llvm.amdgcn.div.scale(float %a, float %b, i1 true)
        %y = extractvalue {float, i1} %d, 0\n%x = extractvalue {float, i1} %n, 0\n%scaled = extractvalue {float, i1} %n, 1
        %inverse = call float @llvm.amdgcn.rcp(float %y)
        %near = fmul float %x, %inverse
        %q = call float @llvm.amdgcn.div.fmas(float 0.0, float %inverse, float %near, i1 %scaled)
        %r = call float @llvm.amdgcn.div.fixup(float %q, float %b, float %a)";
    Check::new(&["float"; 2], "float", body).within(3).each_float(|[a, b, _]| Some(a / b).filter(|q| q.abs() < 1e38));
}

#[test]
fn conversions_choose_the_right_bytes() {
    // 1.0 and 2.0 are 0x40 and 0x48 in CDNA 3's FP8, and 8 less in the OCP format of the later processors.
    for (target, one) in [("gfx942", 0x40), ("gfx950", 0x38), ("gfx1201", 0x38)] {
        let narrow = "%r = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float 1.0, float 2.0, i32 %a, i1 true)";
        Check::new(&["i32"], "i32", narrow)
            .on(&[target])
            .each(|[a, ..]| Some(a & 0xffff | one << 16 | (one + 8) << 24));
        let powers = u32::from_le_bytes([0, 8, 16, 24].map(|step| one as u8 + step));
        for byte in 0..4 {
            let body = format!("%r = call float @llvm.amdgcn.cvt.f32.fp8(i32 {powers}, i32 {byte})");
            Check::new(&[], "float", body).on(&[target]).each(|_| Some(Scalar::Float.encode(f64::from(1 << byte))));
        }
        Check::new(
            &[],
            "<2 x float>",
            format!("%r = call <2 x float> @llvm.amdgcn.cvt.pk.f32.fp8(i32 {powers}, i1 true)"),
        )
        .on(&[target])
        .whole(|_| Some(Scalar::Float.encode(4.0) | Scalar::Float.encode(8.0) << 32));
    }
}

#[test]
fn a_matrix_accumulator_goes_around_a_loop() {
    let multiplications = [
        (&CDNA[..], 4, "mfma.f32.16x16x16f16(<4 x half> ONES, <4 x half> ONES, <4 x float> %sum, i32 0, i32 0, i32 0)"),
        (&["gfx1100"], 8, "wmma.f32.16x16x16.f16(<16 x half> ONES, <16 x half> ONES, <8 x float> %sum)"),
        (&["gfx1201"], 8, "wmma.f32.16x16x16.f16(<8 x half> ONES, <8 x half> ONES, <8 x float> %sum)"),
    ];
    for (targets, lanes, call) in multiplications {
        let (ty, call) = (format!("<{lanes} x float>"), call.replace("ONES", "splat (half 1.0)"));
        let body = format!(
            "%float = uitofp i32 %lane to float\n%start = insertelement {ty} zeroinitializer, float %float, i32 2
            br label %loop
            loop:\n%sum = phi {ty} [%start, %entry], [%more, %loop]\n%round = phi i32 [0, %entry], [%next, %loop]
            %more = call {ty} @llvm.amdgcn.{call}
            %next = add i32 %round, 1\n%again = icmp ult i32 %next, 3\nbr i1 %again, label %loop, label %done
            done:\n%element = extractelement {ty} %more, i32 2\n%r = fptoui float %element to i64"
        );
        check_wave(targets, &body, |lane, _| lane as u64 + 3 * 16);
    }
}

#[test]
fn a_tied_wmma_keeps_the_other_halves() {
    let body = "%both = call <16 x half> @llvm.amdgcn.wmma.f16.16x16x16.f16.tied(<16 x half> splat (half 1.0),
            <16 x half> splat (half 1.0), <16 x half> splat (half 2.0), i1 true)
        %dwords = bitcast <16 x half> %both to <8 x i32>\n%dword = extractelement <8 x i32> %dwords, i32 3
        %r = zext i32 %dword to i64";
    check_wave(&["gfx1100"], body, |_, _| (Scalar::Half.encode(2.0) | Scalar::Half.encode(18.0) << 16) as u64);
}

#[test]
fn the_default_rounding_mode_is_to_nearest() {
    Check::call("get.rounding", &[], "", "i32").each(|_| Some(1));
}

#[test]
fn a_stochastic_conversion_to_fp4_keeps_the_other_bytes() {
    // 1.0 and 2.0 are 2 and 4 in FP4.
    for (name, element) in [("f32", "float"), ("f16", "half"), ("bf16", "bfloat")] {
        for byte in 0..4 {
            let body = format!(
                "%r = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.{name}(i32 %a, <2 x {element}> <{element} 1.0, \
                 {element} 2.0>, i32 0, float 1.0, i32 {byte})"
            );
            let check = Check::new(&["i32"], "i32", body).on(&["gfx950"]);
            check.each(|[a, ..]| Some(a & !(0xff << (8 * byte)) | 0x42 << (8 * byte)));
        }
    }
}

#[test]
fn the_accumulating_dot_product_of_bfloats() {
    let body = "%x = sitofp <2 x i8> %a to <2 x bfloat>\n%y = sitofp <2 x i8> %b to <2 x bfloat>
        %z = sitofp i16 %c to float
        %sum = call float @llvm.amdgcn.fdot2c.f32.bf16(<2 x bfloat> %x, <2 x bfloat> %y, float %z, i1 false)
        %r = fptosi float %sum to i32";
    Check::new(&["<2 x i8>", "<2 x i8>", "i16"], "i32", body).on(&["gfx950"]).whole(|[a, b, c]| {
        let product = |lane| signed(lane_of(a, 8, lane), 8) * signed(lane_of(b, 8, lane), 8);
        Some((product(0) + product(1) + signed(c, 16)) as u32 as u128)
    });
}

/// Some dot products repeat an inline constant in the high half, so these pairs must not become one.
#[test]
fn a_dot_product_with_a_constant_pair_uses_each_element_once() {
    for (name, element, sum) in [
        ("fdot2", "half", "float"),
        ("fdot2.f32.bf16", "bfloat", "float"),
        ("fdot2.f16.f16", "half", "half"),
        ("fdot2.bf16.bf16", "bfloat", "bfloat"),
    ] {
        for [first, second] in [[2, 0], [0, 2], [2, 2]] {
            let clamp = if sum == "float" { ", i1 false" } else { "" };
            let body = format!(
                "%small = and <2 x i8> %a, splat (i8 15)\n%x = uitofp <2 x i8> %small to <2 x {element}>
                %sum = call {sum} @llvm.amdgcn.{name}(<2 x {element}> %x,
                    <2 x {element}> <{element} {first}.0, {element} {second}.0>, {sum} 1.0{clamp})
                %r = fptoui {sum} %sum to i32"
            );
            let check = Check::new(&["<2 x i8>"], "i32", body).on(&["gfx1100", "gfx1201"]);
            check.whole(|[a, ..]| Some((a & 15) * first + (a >> 8 & 15) * second + 1));
        }
    }
}

#[test]
fn gfx908_adds_floats_in_a_buffer_only_if_the_old_value_is_unused() {
    let kernel = |rest: &str| {
        format!(
            "define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
                %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 4, i32 159744)
                %old = call float @llvm.amdgcn.raw.ptr.buffer.atomic.fadd(float 0.5, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
                {rest}
                ret void
            }}"
        )
    };
    let sum = Program::new(&kernel(""), "gfx908").run("test", [64; 2], &[0], &1f32.to_le_bytes());
    assert_eq!(sum, 33f32.to_le_bytes());
    let error = compile(&kernel("store float %old, ptr addrspace(1) %in"), "gfx908").unwrap_err().to_string();
    assert!(error.contains("gfx908 has no buffer_atomic_add_f32 that returns a value"), "{error}");
}
