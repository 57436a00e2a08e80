//! Whole-wave mode: what inactive lanes contribute, and that nothing of theirs is lost.

use std::fmt::Write;

use wavelift::{Format, Input, Options, Pass};

use super::{Launch, assert_refused, compile_with, per_lane};

/// Processors with the lanes of their waves.
const WAVES: [(&str, u32); 7] = [
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx1030", 32),
    ("gfx1030", 64),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1201", 32),
];
const WORK_ITEMS: u32 = 128;

fn set_wave(options: &mut Options, lanes: u32) {
    options.features = format!("+wavefrontsize{lanes}");
}

/// Checks each work-item's result against `expected` of its ID and the IDs of its wave.
fn expect(ir: &str, expected: impl Fn(u32, std::ops::Range<u32>) -> u32) {
    for (processor, lanes) in WAVES {
        let code = compile_with(ir, processor, |options| set_wave(options, lanes)).bytes;
        let wave_of = |id| id / lanes * lanes..id / lanes * lanes + lanes;
        let expected: Vec<u32> = (0..WORK_ITEMS).map(|id| expected(id, wave_of(id))).collect();
        assert_eq!(Launch::of("128").try_run(&code, expected.len()), Ok(expected), "{processor} in wave{lanes}");
    }
}

/// Defines `%<name>` as the sum of `term` over the active lanes, plus `filler` for each of the others: a scan along each
/// row of 16, and then the sum of the rows' last lanes.
fn wave_sum(name: &str, term: &str, filler: &str) -> String {
    let mut text = format!("%{name}.0 = call i32 @llvm.amdgcn.set.inactive(i32 {term}, i32 {filler})\n");
    for (step, next) in [(0, 1), (1, 2), (2, 3), (3, 4)] {
        let shift = 0x110 + (1 << step);
        text += &format!(
            "%{name}.moved{step} = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %{name}.{step}, i32 {shift}, i32 15, i32 15, i1 0)
            %{name}.{next} = add i32 %{name}.{step}, %{name}.moved{step}\n"
        );
    }
    for row in 0..4 {
        text += &format!("%{name}.row{row} = call i32 @llvm.amdgcn.readlane(i32 %{name}.4, i32 {})\n", 16 * row + 15);
    }
    text + &format!(
        "%{name}.low = add i32 %{name}.row0, %{name}.row1
        %{name}.high = add i32 %{name}.row2, %{name}.row3
        %{name}.size = call i32 @llvm.amdgcn.wavefrontsize()
        %{name}.halves = lshr i32 %{name}.size, 6
        %{name}.rest = mul i32 %{name}.high, %{name}.halves
        %{name}.all = add i32 %{name}.low, %{name}.rest
        %{name} = call i32 @llvm.amdgcn.strict.wwm(i32 %{name}.all)\n"
    )
}

/// `inner` defines `%inner` for the work-items whose ID is a multiple of three. The others keep `count` values, all of
/// which depend on the ID, in registers meanwhile. Each adds those to its `%result`.
fn in_every_third(inner: &str, count: u32) -> String {
    let mut text = String::new();
    for index in 0..count {
        writeln!(text, r#"%held{index} = call i32 asm sideeffect "v_xor_b32 $0, {index}, $1", "=v,v"(i32 %id)"#)
            .unwrap();
    }
    text += &format!(
        "%third = urem i32 %id, 3
        %is.chosen = icmp eq i32 %third, 0
        br i1 %is.chosen, label %chosen, label %other
        chosen:
        {inner}
        br label %last
        last:
        br label %join
        other:
        br label %join
        join:
        %total0 = phi i32 [ %inner, %last ], [ 0, %other ]\n"
    );
    for index in 0..count {
        writeln!(text, "%total{} = add i32 %total{index}, %held{index}", index + 1).unwrap();
    }
    text + &format!("%result = add i32 %total{count}, 0\n")
}

/// The result of [`in_every_third`].
fn every_third(id: u32, count: u32, inner: u32) -> u32 {
    (0..count).map(|index| id ^ index).sum::<u32>() + if id.is_multiple_of(3) { inner } else { 0 }
}

fn sum_of_every_third(wave: std::ops::Range<u32>, filler: u32) -> u32 {
    wave.map(|id| if id.is_multiple_of(3) { id } else { filler }).sum()
}

fn with_attributes(kernel: &str, attributes: &str) -> String {
    kernel.replacen(") {", &format!(") {attributes} {{"), 1)
}

#[test]
fn inactive_lanes_take_part_and_keep_their_own_values() {
    // The larger number does not fit, so that values are spilled and reloaded around the computation.
    for count in [20, 70] {
        let kernel = per_lane(&in_every_third(&wave_sum("inner", "%id", "1000"), count));
        expect(&with_attributes(&kernel, r#""amdgpu-num-vgpr"="28""#), |id, wave| {
            every_third(id, count, sum_of_every_third(wave, 1000))
        });
    }
}

#[test]
fn a_callee_keeps_the_inactive_lanes_of_its_callers_registers() {
    let callee = format!(
        "define i32 @sum(i32 %term, i32 inreg %filler) convergent noinline norecurse {{\n{}ret i32 %sum\n}}",
        wave_sum("sum", "%term", "%filler")
    );
    let kernel = per_lane(&in_every_third("%inner = call i32 @sum(i32 %id, i32 inreg 7)", 60));
    expect(&(kernel + &callee), |id, wave| every_third(id, 60, sum_of_every_third(wave, 7)));
}

#[test]
fn lanes_that_have_left_a_loop_are_inactive() {
    let body = format!(
        "%rounds = and i32 %id, 3
        br label %before
        before:
        br label %loop
        loop:
        %round = phi i32 [ 0, %before ], [ %next, %loop ]
        %so.far = phi i32 [ 0, %before ], [ %result, %loop ]
        {}
        %result = add i32 %so.far, %sum
        %next = add i32 %round, 1
        %again = icmp ult i32 %round, %rounds
        br i1 %again, label %loop, label %done
        done:",
        wave_sum("sum", "%id", "%round")
    );
    expect(&per_lane(&body), |id, wave| {
        (0..=id & 3)
            .flat_map(|round| wave.clone().map(move |other| if other & 3 >= round { other } else { round }))
            .sum()
    });
}

#[test]
fn a_value_reaches_a_block_with_fewer_lanes_past_a_call() {
    let inner = "%wide = zext i32 %id to i64
        %high = shl i64 %wide, 32
        %filled = call i64 @llvm.amdgcn.set.inactive(i64 %high, i64 u0x500000000)
        %constant = call i32 @llvm.amdgcn.set.inactive(i32 100, i32 200)
        %many = call <12 x i32> @llvm.amdgcn.set.inactive(<12 x i32> zeroinitializer, <12 x i32> splat (i32 1000))
        call void @clobber()
        %is.odd = trunc i32 %id to i1
        br i1 %is.odd, label %odd, label %even
        odd:
        %facing = xor i32 %id, 3
        %thousands = call i32 @llvm.vector.reduce.add(<12 x i32> %many)
        %bias = add i32 %constant, %thousands
        %next = add i32 %facing, %bias
        %moved = call i64 @llvm.amdgcn.update.dpp(i64 0, i64 %filled, i32 27, i32 15, i32 15, i1 0)
        %its.id = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %next, i32 27, i32 15, i32 15, i1 0)
        %back = lshr i64 %moved, 32
        %narrow = trunc i64 %back to i32
        %both = add i32 %narrow, %its.id
        %seen = call i32 @llvm.amdgcn.strict.wwm(i32 %both)
        br label %even
        even:
        %inner = phi i32 [ %seen, %odd ], [ 0, %chosen ]";
    let clobbers: String = (0..80).map(|index| format!("v_mov_b32 v{index}, -1\\0A")).collect();
    let callee = format!(
        r#"define void @clobber() noinline norecurse {{ call void asm sideeffect "{clobbers}", "~{{v[0:79]}}"() ret void }}"#
    );
    // The control reverses each group of four lanes.
    let seen = |id: u32| id + if (id ^ 3).is_multiple_of(3) { 100 + (id ^ 3) } else { 12_205 };
    expect(&(per_lane(&in_every_third(inner, 4)) + &callee), |id, _| every_third(id, 4, id % 2 * seen(id)));
}

#[test]
fn a_lane_chooses_whom_it_reads_with_a_value_that_only_it_has() {
    let inner = "%cell = alloca i32, addrspace(5)
        %wanted = mul i32 %id, 7
        store volatile i32 %wanted, ptr addrspace(5) %cell
        %loaded = load volatile i32, ptr addrspace(5) %cell
        %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
        %own = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %lane)
        %filled = call i32 @llvm.amdgcn.set.inactive(i32 1000, i32 %own)
        %source = add i32 %loaded, 5
        %read = call i32 @llvm.amdgcn.wave.shuffle(i32 %filled, i32 %source)
        %inner = call i32 @llvm.amdgcn.wwm(i32 %read)";
    let (alloca, inner) = inner.split_once('\n').unwrap();
    expect(&per_lane(&format!("{alloca}\n{}", in_every_third(inner, 4))), |id, wave| {
        let lane = (7 * id + 5) % wave.len() as u32;
        every_third(id, 4, if (wave.start + lane).is_multiple_of(3) { 1000 } else { lane })
    });
}

#[test]
fn ballots_and_reductions_cover_the_whole_wave() {
    let inner = "%is.small = icmp ult i32 %id, 50
        %vote = call i1 @llvm.amdgcn.set.inactive(i1 %is.small, i1 true)
        %mask = call i64 @llvm.amdgcn.ballot(i1 %vote)
        %votes = call i64 @llvm.ctpop(i64 %mask)
        %count = trunc i64 %votes to i32
        %filled = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 %count)
        %sum = call i32 @llvm.amdgcn.wave.reduce.add(i32 %filled, i32 1)
        %inner = call i32 @llvm.amdgcn.strict.wwm(i32 %sum)";
    expect(&per_lane(&in_every_third(inner, 4)), |id, wave| {
        let count = wave.clone().filter(|&other| other < 50 || !other.is_multiple_of(3)).count();
        every_third(id, 4, sum_of_every_third(wave, count as u32))
    });
}

#[test]
fn a_shuffle_crosses_the_halves_of_a_wave_with_inactive_lanes() {
    let inner = "%size = call i32 @llvm.amdgcn.wavefrontsize()
        %own = urem i32 %id, %size
        %is.early = icmp ult i32 %own, 33
        %distance = select i1 %is.early, i32 0, i32 33
        %lane = sub i32 %own, %distance
        %inner = call i32 @llvm.amdgcn.wave.shuffle(i32 %id, i32 %lane)";
    expect(&per_lane(&in_every_third(inner, 8)), |id, wave| {
        every_third(id, 8, if id - wave.start < 33 { id } else { id - 33 })
    });
}

#[test]
fn stored_machine_ir_compiles_to_the_same_code() {
    let ir = per_lane(&in_every_third(&wave_sum("inner", "%id", "1"), 2));
    let direct = compile_with(&ir, "gfx1100", |_| ()).bytes;
    for pass in Pass::all().filter(|pass| pass.format() == Format::Mir) {
        let stored =
            compile_with(&ir, "gfx1100", |options| (options.format, options.stop_after) = (Format::Mir, Some(pass)));
        let resumed = wavelift::compile(&[Input::new("test.mir", &stored.bytes)], &Options::default()).unwrap();
        assert!(resumed.bytes == direct, "after {pass}");
    }
}

#[test]
fn what_cannot_run_in_inactive_lanes_is_refused() {
    let exchange = "%moved = call i32 @llvm.amdgcn.mov.dpp(i32 %x, i32 27, i32 15, i32 15, i1 0)
        %result = call i32 @llvm.amdgcn.strict.wwm(i32 %moved)";
    let filled = "%filled = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 0)";
    for (body, words) in [
        (
            format!(
                "%at = getelementptr i32, ptr addrspace(1) %out, i32 %id\n%x = load i32, ptr addrspace(1) %at\n{exchange}"
            ),
            &["%x = load", "set.inactive"][..],
        ),
        (
            format!(
                "{filled}\nbr label %before\nbefore:\nbr label %loop\nloop:
                %x = phi i32 [ %filled, %before ], [ %moved, %loop ]\n{exchange}
                %again = icmp ne i32 %result, 0\nbr i1 %again, label %loop, label %done\ndone:"
            ),
            &["%x = phi", "not active"],
        ),
        (
            format!(
                r#"{filled}
                %x = call i32 asm "v_mov_b32 $0, $1 row_shr:1", "=v,v"(i32 %filled)
                %result = call i32 @llvm.amdgcn.strict.wwm(i32 %x)"#
            ),
            &["inline assembly", "whole-wave"],
        ),
        (
            format!(
                "%cell = alloca i32, addrspace(5)\n{filled}
                %moved = call i32 @llvm.amdgcn.mov.dpp(i32 %filled, i32 27, i32 15, i32 15, i1 0)
                store i32 %moved, ptr addrspace(5) %cell
                %x = load i32, ptr addrspace(5) %cell
                %result = call i32 @llvm.amdgcn.strict.wwm(i32 %x)"
            ),
            &["%x = load", "the stack"],
        ),
        (
            format!(
                "{filled}\n%float = uitofp i32 %filled to float\n%x = bitcast float %float to i32
                call void @llvm.set.rounding(i32 0)\n{exchange}"
            ),
            &["floating-point mode"],
        ),
    ] {
        assert_refused(&per_lane(&body), "gfx942", words);
    }
}
