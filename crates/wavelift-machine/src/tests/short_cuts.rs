//! Holds each short cut against the general path, on seeded random instructions and values.

use fastrand::Rng;
use wavelift_isa::{Class, Control, Flags, Form, Inst, Op, Operand, Reg, Traits};
use wavelift_target::{Setting, WaveSize};

use super::{Bench, PROCESSORS, machine, register_for};
use crate::check::{Effect, Monitor, Paths};
use crate::check_table::{Check, Checks, Level};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::matrix;
use crate::memory::{GlobalMemory, Traffic};
use crate::operand::register_count;
use crate::row::Row;
use crate::step::Step;
use crate::wave::Wave;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn machines() -> impl Iterator<Item = Machine> {
    let wave64 = ["gfx1100", "gfx1201"].map(machine).map(|mut machine| {
        machine.subtarget.wave = WaveSize::Wave64;
        machine
    });
    PROCESSORS.map(machine).into_iter().chain(wave64)
}

fn operations(machine: &Machine) -> impl Iterator<Item = Op> {
    Op::all().iter().copied().filter(|&op| machine.isa().has(op))
}

/// With its results first, and each operand's first register from `place`.
fn instruction(machine: &Machine, op: Op, mut place: impl FnMut() -> u16) -> Inst {
    let (mut inst, info) = (Inst::new(op), machine.isa().info(op));
    inst.dst = info.dst.map(|slot| register_for(machine, slot, place()));
    inst.src = info.src.map(|slot| register_for(machine, slot, place()));
    inst
}

/// Bits of an f32 that are often at an edge: of the format, of a conversion, or of the rules for division.
fn edge_value(random: &mut Rng) -> u32 {
    let (any, fraction) = (random.u32(..256), random.u32(..1 << 23));
    let exponents =
        [0, 1, 24, 25, 31, 32, 102, 112, 120, 126, 127, 128, 133, 134, 142, 157, 222, 223, 252, 253, 254, 255, any];
    random.u32(..2) << 31 | pick(random, &exponents) << 23 | pick(random, &[0, 0x8000, 0x7f_ffff, fraction, fraction])
}

/// A full wave takes the plain path where there is one, and a wave without lane 0 the general one.
#[test]
fn a_full_wave_computes_what_a_partial_one_does() {
    let (memory, mut random) = (GlobalMemory::default(), Rng::with_seed(5));
    for machine in PROCESSORS.map(machine) {
        let (mut bench, mut compared) = (Bench::new(machine, &memory), 0);
        for op in operations(&machine) {
            let info = machine.isa().info(op);
            let is_scalar_result = info.is(Traits::TRANSCENDENTAL)
                && matches!(register_for(&machine, info.dst[0], 0), Operand::Reg(reg, _) if reg == Reg::sgpr(0));
            if info.class != Class::Valu || info.is(Traits::CROSSES_LANES) || is_scalar_result {
                continue;
            }
            let mut places = [0, 0, 0, 2, 4, 6, 8].into_iter();
            let plain = instruction(&machine, op, || places.next().unwrap());
            for variant in 0..if info.is(Traits::MIX) || op.name().starts_with("v_pk") { 30 } else { 6 } {
                let mut inst = plain;
                let scalar = Operand::Reg(Reg::sgpr(8), register_count(inst.src[0]).clamp(1, 2) as u8);
                inst.src[0] = [inst.src[0], scalar, Operand::Inline(242)][variant % 3];
                if variant >= 3 {
                    (inst.mods.abs, inst.mods.neg, inst.mods.op_sel) =
                        (random.u8(..8), random.u8(..8), random.u8(..16));
                    inst.mods.op_sel_hi = random.u8(..8);
                    inst.mods.flags.set(Flags::CLAMP, random.u8(..8) == 0);
                }
                if variant >= 3 && random.u8(..4) == 0 {
                    let (src_sel, sext) = ([random.u8(..7), random.u8(..7)], [random.bool(), random.bool()]);
                    inst.mods.control =
                        Control::Sdwa { src_sel, sext, dst_sel: random.u8(..7), dst_unused: random.u8(..3) };
                }
                let Ok(step) = Step::new(&machine, 0, 4, &inst, None) else { continue };
                let has_own_short_cut =
                    (op.name().ends_with("f32") || op == Op::V_PERM_B32) && op.comparison().is_none() && variant == 0;
                for round in 0..if has_own_short_cut { 150 } else { 4 } {
                    let (seed, any_mode) = (random.u32(..1 << 20), random.u32(..1 << 10) | random.u32(..2) << 23);
                    let mode = pick(&mut random, &[0xf0, 0x3f0, any_mode]);
                    // One unusual lane sends all to the general path, so after the first round all have the same values.
                    let mut edges = [(); 6].map(|()| edge_value(&mut random));
                    if op == Op::V_PERM_B32 {
                        edges[4] =
                            u32::from_le_bytes([(); 4].map(|()| random.u8(..14) | u8::from(random.u8(..30) == 0) << 4));
                    }
                    let [full, partial] = [!0, !1].map(|exec| {
                        let wave = &mut bench.wave;
                        match round {
                            0 => (0..40).for_each(|row| wave.vector[row] = Row::garbage(seed + row as u32)),
                            _ => (0..6).for_each(|row| wave.vector[row] = Row([edges[row]; 64])),
                        }
                        wave.scalar[..64].copy_from_slice(&*Row::garbage(seed + 40));
                        wave.set_pair(Reg::EXEC_LO, exec);
                        // This makes `v_div_fmas` scale no lane of a partial wave, or none at all.
                        wave.set_pair(Reg::VCC_LO, u64::from(seed % 2));
                        wave.mode.0 = mode;
                        (step.action)(wave, &mut bench.group).unwrap();
                        let results = [0, 1].map(|row| wave.vector[row][1..wave.lanes].to_vec());
                        (results, wave.mask(Reg::sgpr(0)) | 1, wave.exec() | 1)
                    });
                    assert_eq!(full, partial, "{inst:?} of {edges:x?} in mode {mode:#x}");
                    compared += 1;
                }
            }
        }
        assert!(compared > 5000, "{compared}");
    }
}

fn after(bench: &mut Bench, start: &Wave, inst: &Inst, partner: Option<&Inst>) -> Vec<Row> {
    let mut wave = start.clone();
    let step = Step::new(&bench.machine, 0, 4, inst, partner).unwrap();
    (step.action)(&mut wave, &mut bench.group).unwrap();
    wave.vector
}

fn full_wave(bench: &Bench, rows: usize) -> Wave {
    let mut wave = bench.wave.clone();
    wave.vector.truncate(rows);
    wave.set_pair(Reg::EXEC_LO, u64::MAX);
    wave.mode.0 = 0xf0;
    wave
}

#[test]
fn both_halves_of_a_pair_read_before_either_writes() {
    let (memory, mut random) = (GlobalMemory::default(), Rng::with_seed(6));
    let mut bench = Bench::new(machine("gfx1100"), &memory);
    let (machine, start) = (bench.machine, full_wave(&bench, 4));
    for _ in 0..500 {
        let target = random.usize(..4);
        let [x, y] = [(target, Form::DualX), (target ^ 1, Form::DualY)].map(|(target, form)| {
            let op = pick(&mut random, &[Op::V_MOV_B32, Op::V_MUL_F32, Op::V_MAX_F32, Op::V_FMAC_F32]);
            let mut inst = instruction(&machine, op, || random.u16(..4));
            (inst.dst[0], inst.form) = (Operand::Reg(Reg::vgpr(target as u16), 1), form);
            inst
        });
        let mut expected = after(&mut bench, &start, &x, None);
        expected[target ^ 1] = after(&mut bench, &start, &y, None)[target ^ 1];
        assert!(after(&mut bench, &start, &x, Some(&y)) == expected, "{x:?} {y:?}");
    }
    let mut bench = Bench::new(super::machine("gfx942"), &memory);
    let (machine, start) = (bench.machine, full_wave(&bench, 6));
    for _ in 0..500 {
        let op = pick(&mut random, &[Op::V_PK_MOV_B32, Op::V_PK_MUL_F32, Op::V_PK_FMA_F32]);
        let mut inst = instruction(&machine, op, || 2 * random.u16(..2));
        (inst.mods.op_sel, inst.mods.op_sel_hi, inst.mods.neg) = (random.u8(..8), random.u8(..8), random.u8(..8));
        let [in_place, apart] = [0, 4].map(|target| {
            inst.dst[0] = Operand::Reg(Reg::vgpr(target as u16), 2);
            after(&mut bench, &start, &inst, None)[target..target + 2].to_vec()
        });
        assert!(in_place == apart, "{inst:?}");
    }
}

#[test]
fn a_direct_product_is_the_general_one() {
    let (memory, mut random, mut compared) = (GlobalMemory::default(), Rng::with_seed(7), 0);
    for machine in machines() {
        let mut bench = Bench::new(machine, &memory);
        for op in operations(&machine).filter(|op| op.matrix().is_some()).flat_map(|op| [op; 6]) {
            let mut inst = instruction(&machine, op, || pick(&mut random, &[0, 0, 2, 32, 64]));
            if random.u8(..4) == 0 {
                inst.src[2] = Operand::Inline(pick(&mut random, &[128, 242]));
            }
            inst.mods.neg = pick(&mut random, &[0, 0, 1, 3]);
            let Some(general) = matrix::bypassed(&machine, &inst) else { continue };
            // Without the top bit of each byte's exponent, sums are finite, and the order of their terms shows.
            let (mut start, kept) = (full_wave(&bench, 96), pick(&mut random, &[u32::MAX, 0xbfbf_bfbf, 0xbfbf_bfbf]));
            start.vector.iter_mut().for_each(|row| row.fill_with(|| random.u32(..) & kept));
            let direct = after(&mut bench, &start, &inst, None);
            general(&mut start, &mut bench.group).unwrap();
            assert!(direct == start.vector, "{inst:?} on {machine:?}");
            compared += 1;
        }
    }
    assert!(compared > 200, "{compared}");
}

/// An index into records of no size changes no address, but takes the general path.
#[test]
fn a_raw_buffer_is_addressed_as_an_indexed_one() {
    let (mut memory, mut random) = (GlobalMemory::default(), Rng::with_seed(8));
    let base = memory.allocate("buffer".to_owned(), 512, 256).unwrap();
    let mut bench = Bench::new(machine("gfx942"), &memory);
    let region = bench.group.memory.find(base, 1).unwrap().0;
    (0..512).step_by(8).for_each(|offset| region.write(offset, 8, random.u64(..)));
    for _ in 0..300 {
        let mut start = full_wave(&bench, 8);
        let (records, skipped) = (random.u32(..400), random.u32(..40));
        start.scalar[..5].copy_from_slice(&[base as u32, (base >> 32) as u32, records, 0, skipped]);
        start.vector[1].fill_with(|| random.u32(..300).wrapping_sub(random.u32(..2) * 8));
        let op = pick(&mut random, &[Op::BUFFER_LOAD_USHORT, Op::BUFFER_LOAD_DWORD, Op::BUFFER_LOAD_DWORDX4]);
        let mut inst = instruction(&bench.machine, op, || 4);
        (inst.src[2], inst.mods.imm) = (Operand::Reg(Reg::sgpr(0), 4), random.i32(0..16));
        let [raw, indexed] =
            [(1, 1, Flags::OFFEN), (0, 2, Flags::OFFEN | Flags::IDXEN)].map(|(first, count, flags)| {
                (inst.src[0], inst.mods.flags) = (Operand::Reg(Reg::vgpr(first), count), flags);
                after(&mut bench, &start, &inst, None)
            });
        assert!(raw == indexed, "{inst:?}");
    }
}

/// A register of zeros changes no address, but takes the general path.
#[test]
fn a_spill_does_what_an_access_through_a_register_does() {
    use Op::*;
    const ACCESSES: [Op; 6] = [
        SCRATCH_LOAD_USHORT,
        SCRATCH_LOAD_DWORD,
        SCRATCH_LOAD_DWORDX4,
        SCRATCH_STORE_SHORT,
        SCRATCH_STORE_DWORD,
        SCRATCH_STORE_DWORDX3,
    ];
    let (memory, mut random, mut checks) = (GlobalMemory::default(), Rng::with_seed(11), Checks::default());
    Check::ALL.iter().for_each(|&check| _ = checks.set(check, Level::Warn));
    for machine in ["gfx942", "gfx1201"].map(machine).repeat(10) {
        let mut benches = [(); 2].map(|()| Bench::new(machine, &memory));
        for Bench { wave, group, .. } in &mut benches {
            group.findings = Findings::new(&checks);
            wave.scratch.reset(0, 48, false);
            wave.vector[16] = Row::default();
            // One register keeps its marks, for stores to spread.
            (1..=16).for_each(|row| wave.marks.clear_lanes(row, u64::MAX));
        }
        for address in 0..60 {
            let mut inst = instruction(&machine, pick(&mut random, &ACCESSES), || random.u16(..12));
            (inst.src[2], inst.mods.imm) = (Operand::None, 4 * random.i32(-1..12) + pick(&mut random, &[0, 0, 0, 2]));
            let exec = pick(&mut random, &[u64::MAX, u64::MAX, u64::MAX, 0xffff_ffff, 5]);
            let mut offsets = [Operand::None, Operand::Reg(Reg::vgpr(16), 1)].into_iter();
            let [spill, general] = benches.each_mut().map(|Bench { wave, group, .. }| {
                inst.src[0] = offsets.next().unwrap();
                wave.set_pair(Reg::EXEC_LO, exec);
                group.findings.instruction = address;
                (Step::new(&machine, 0, 4, &inst, None).unwrap().action)(wave, group).unwrap();
                // What a load finds has to be what the marks say, whatever is remembered about them.
                for dword in 0..12 {
                    let is_marked = (0..wave.lanes).any(|lane| wave.scratch.marks(lane, 4 * dword as u64, 4) != 0);
                    assert!(!is_marked || !wave.scratch.read_rows(dword, wave.lanes, &mut [Row::default()]));
                }
                (wave.vector[..16].to_vec(), wave.marks.lanes.clone(), wave.scratch.clone(), group.findings.fresh.len())
            });
            assert!(spill == general, "{inst:?} with {exec:#x}");
        }
    }
}

#[test]
fn an_instruction_far_from_marks_passes_inspection_and_clears_none() {
    let (memory, mut random, mut counts) = (GlobalMemory::default(), Rng::with_seed(9), [0; 2]);
    for machine in machines() {
        let mut wave = full_wave(&Bench::new(machine, &memory), 0);
        for op in operations(&machine) {
            let inst = instruction(&machine, op, || 2 * random.u16(..8));
            let Ok(Step { flow, .. }) = Step::new(&machine, 0, 4, &inst, None) else { continue };
            wave.marks.lanes.fill([0; 2]);
            wave.marks.lanes[random.usize(..20)][random.usize(..2)] = 1 << random.usize(..machine.lanes());
            wave.marks.scalars = 1 << random.u32(..40);
            let (marks, is_far) = ((wave.marks.scalars, wave.marks.lanes.clone()), flow.is_far_from_marks(&wave));
            let passes = flow.passes_on_inspection(&mut wave);
            assert!(!is_far || passes && marks == (wave.marks.scalars, wave.marks.lanes.clone()), "{inst:?}");
            counts[usize::from(is_far)] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 1000), "{counts:?}");
}

/// The warnings of waves that take turns along `routes`. Each place is a step, and whether it reaches LDS if it is flat.
fn warnings(machine: &Machine, steps: &[Step], routes: &[Vec<(u32, bool)>], mut paths: Paths) -> Vec<String> {
    let mut checks = Checks::default();
    Check::ALL.iter().for_each(|&check| _ = checks.set(check, Level::Warn));
    let (mut findings, mut warnings) = (Findings::new(&checks), Vec::new());
    let mut monitors: Vec<_> = routes.iter().map(|_| Monitor::default()).collect();
    monitors.iter_mut().for_each(|monitor| monitor.reset(machine));
    for turn in 0..steps.len() {
        for (wave, (monitor, route)) in monitors.iter_mut().zip(routes).enumerate() {
            for &(id, reached_lds) in route.iter().skip(16 * turn).take(16) {
                let step = &steps[id as usize];
                findings.instruction = step.footprint.address;
                monitor.admit(machine, steps, id, &mut paths, &mut findings).unwrap();
                let traffic = Traffic { reached_lds, reached_memory: !reached_lds, ..Traffic::default() };
                match step.effect {
                    Effect::None => {}
                    Effect::Wait(counts) => monitor.counters.wait(counts),
                    effect => monitor.issue(machine, steps, (id, effect), &traffic, &mut paths, &mut findings).unwrap(),
                }
                warnings.extend(findings.fresh.drain(..).map(|warning| format!("{wave} {warning:?}")));
            }
        }
    }
    warnings
}

#[test]
fn waves_that_share_paths_get_the_warnings_of_waves_that_do_not() {
    use Op::*;
    const COMMON: [Op; 18] = [
        V_ADD_F32,
        V_CNDMASK_B32,
        V_RCP_F32,
        V_READFIRSTLANE_B32,
        V_CMPX_LT_F32,
        V_CMP_LT_F32,
        V_PERMLANE16_B32,
        S_MOV_B32,
        S_AND_SAVEEXEC_B64,
        S_NOP,
        S_LOAD_DWORD,
        FLAT_LOAD_DWORD,
        GLOBAL_LOAD_DWORD,
        GLOBAL_STORE_DWORDX4,
        DS_READ_B32,
        S_WAITCNT,
        S_WAIT_DSCNT,
        S_WAITCNT_DEPCTR,
    ];
    let mut random = Rng::with_seed(10);
    for mut machine in machines() {
        machine.subtarget.xnack =
            if machine.emulation().wait_states.is_some() { Setting::On } else { machine.subtarget.xnack };
        let ops: Vec<_> = COMMON.into_iter().filter(|&op| machine.isa().has(op)).collect();
        let mut of_later_waves = 0;
        for _ in 0..40 {
            let step = |address| {
                let mut inst = instruction(&machine, pick(&mut random, &ops), || 4 * random.u16(..4));
                inst.mods.imm = pick(&mut random, &[0, 0, 1, 0xc07f, 0xfc07]);
                Step::new(&machine, address, 4, &inst, None).ok()
            };
            let steps: Vec<_> = (0..48).filter_map(step).collect();
            // Each route leaves an earlier one somewhere, by a jump or by a flat access that goes elsewhere.
            let mut routes = vec![(0..steps.len() as u32).map(|id| (id, false)).collect::<Vec<_>>()];
            for _ in 0..12 {
                let mut route = routes[random.usize(..routes.len())].clone();
                let fork = random.usize(..route.len());
                if random.bool() {
                    route[fork..].iter_mut().for_each(|(_, reaches_lds)| *reaches_lds ^= true);
                } else {
                    route.splice(fork.., (random.u32(..steps.len() as u32)..steps.len() as u32).map(|id| (id, false)));
                }
                routes.push(route);
            }
            let [unshared, crowded, shared] =
                [0, 70, 10_000].map(|room| warnings(&machine, &steps, &routes, Paths::with_room_for(room)));
            assert_eq!(shared, unshared);
            assert_eq!(crowded, unshared);
            of_later_waves += unshared.iter().filter(|warning| !warning.starts_with("0 ")).count();
        }
        assert!(of_later_waves > 20, "{of_later_waves} on {machine:?}");
    }
}
