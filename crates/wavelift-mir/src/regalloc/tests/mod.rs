//! Tests of allocation and frame layout together.

mod program;
mod wave;

use wavelift_isa::{Bank, Isa, Op, Reg};

use self::program::Builder;
use self::wave::Wave;
use super::{Graph, Liveness, allocate_checked, coalesce, spill};
use crate::context::{Budget, Constraint, Constraints};
use crate::frame::prologepilog;
use crate::phys::Note;
use crate::virt::{Opcode, Operand};
use crate::{Error, phys, virt};

const TARGETS: [&str; 6] = ["gfx942", "gfx1100", "gfx90a", "gfx1030", "gfx950:xnack-", "gfx1201/64"];
const ROOMY: Budget =
    Budget { sgprs: 102, vgprs: 256, max_waves: 8, has_dynamic_lds: false, spill_sgprs_to_lanes: true };

fn compile(mut function: virt::Function) -> Result<phys::Function, Error> {
    coalesce(&mut function);
    let mut function = allocate_checked(function)?;
    prologepilog(&mut function)?;
    Ok(function)
}

fn random_function(seed: u64) -> virt::Function {
    let mut random = fastrand::Rng::with_seed(seed);
    let target = TARGETS[random.usize(..TARGETS.len())];
    let is_kernel = random.bool();
    let vgprs = [24, 32, 48, 64, 96, 256, 288][random.usize(..if target.starts_with("gfx9") { 7 } else { 6 })];
    let budget = Budget {
        sgprs: random.u16(32..110),
        vgprs,
        max_waves: 8,
        has_dynamic_lds: false,
        spill_sgprs_to_lanes: random.u8(..4) > 0,
    };
    Builder::new(target, is_kernel, budget, seed).0.random_function(if vgprs > 256 { 400 } else { random.u32(5..150) })
}

fn code(function: &phys::Function) -> impl Iterator<Item = &phys::Inst> {
    function.blocks.values().flat_map(|block| &block.insts)
}

fn count(function: &phys::Function, names: &[&str]) -> usize {
    code(function).filter(|it| names.iter().any(|name| it.inst.op.name().contains(name))).count()
}

fn copies(function: &phys::Function) -> usize {
    count(function, &["mov", "swap"])
}

/// Compiles a function, and checks that it does the same as before.
fn compile_and_compare(function: virt::Function, seed: u64) -> phys::Function {
    let mut expected = Wave::new(&function.context);
    expected.run_virtual(&function);
    let compiled = compile(function.clone()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let mut actual = Wave::new(&compiled.context);
    actual.run_physical(&compiled);
    assert!(actual.trace == expected.trace, "seed {seed}");
    assert!(actual.stack_at_call.is_none_or(|stack| stack == compiled.usage.frame_bytes), "seed {seed}");
    if !compiled.context.is_kernel {
        actual.assert_convention_kept(compiled.usage.frame_bytes);
    }
    compiled
}

/// The same for a random function, which must also have legal instructions and keep to its budget.
fn check_random_function(seed: u64) -> phys::Function {
    let compiled = compile_and_compare(random_function(seed), seed);
    let (context, usage) = (&compiled.context, &compiled.usage);
    for inst in code(&compiled) {
        Isa::new(context.subtarget)
            .validate(&inst.inst)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}: {inst:?}"));
    }
    let vgprs = context.subtarget.unified_vgprs(usage.vgprs.into(), usage.agprs.into());
    assert!(vgprs <= u32::from(context.budget.vgprs).max(32), "seed {seed}");
    compiled
}

#[test]
fn random_functions_do_the_same_after_allocation() {
    let compiled: Vec<phys::Function> = (0..60).map(check_random_function).collect();
    // The seeds reach each kind of spill and of copy.
    let reached = |test: &dyn Fn(&phys::Function) -> bool| compiled.iter().any(test);
    assert!(
        reached(&|it| !it.context.frame.lane_vgprs.is_empty())
            && reached(&|it| it.context.frame.emergency_slot.is_some())
    );
    assert!(reached(&|it| it.usage.vgpr_spills > 0) && reached(&|it| it.usage.vgpr_spills + it.usage.sgpr_spills == 0));
    for name in ["v_swap_b32", "v_accvgpr_mov", "s_bitset0", "v_pk_mov"] {
        assert!(reached(&|it| count(it, &[name]) > 0), "{name}");
    }
}

#[test]
#[ignore = "slow"]
fn many_random_functions_do_the_same_after_allocation() {
    (60..700).for_each(|seed| drop(check_random_function(seed)));
}

#[test]
fn spilling_first_gives_the_same_code() {
    for seed in 0..20 {
        let function = random_function(seed);
        let mut spilled = function.clone();
        spill(&mut spilled).unwrap();
        let [direct, staged] = [function, spilled].map(|function| super::allocate(function).unwrap());
        assert!(code(&direct).map(|it| it.inst).eq(code(&staged).map(|it| it.inst)), "seed {seed}");
    }
}

#[test]
fn the_checker_misses_no_dropped_copy() {
    let mut dropped = 0;
    for seed in 0..12 {
        let mut function = random_function(seed);
        let (liveness, limits) = super::spill::fit(&mut function).unwrap();
        let mut assignment = super::assign::assign(&function, &liveness, &limits, true).unwrap();
        for block in function.blocks.keys() {
            let is_copy = |it: &phys::Inst| it.inst.op == Op::V_SWAP_B32 && it.note == Note::None;
            let Some(index) = assignment.blocks[block].insts.iter().position(is_copy) else { continue };
            let copy = assignment.blocks[block].insts[index].inst;
            assignment.blocks[block].insts[index].inst.src =
                [copy.src[1], copy.src[0], copy.src[2], copy.src[3], copy.src[4]];
            let is_noticed = super::check::check(&function, &limits, &assignment).is_err();
            // A collect also fills the dwords that its phi then drops, and nothing is lost with those.
            let last = function.blocks[block].insts.last().filter(|inst| inst.opcode == Opcode::Collect);
            let mut phis = function.blocks[block].lane_succs.iter().flat_map(|&succ| Graph::Lane.phis(&function, succ));
            let is_needless = last.is_some_and(|collect| {
                let result = function.defs(collect)[0];
                let base = assignment.places[collect.def_range().start];
                let swapped = copy.dst.into_iter().flat_map(crate::code::registers);
                let mask = swapped.fold(0, |mask, reg| mask | 1_u64 << reg.0.wrapping_sub(base.0).min(32));
                phis.any(|(phi, _)| {
                    function.uses(phi).contains(&result) && mask & !u64::from(liveness.dead[phi.def_range().start]) == 0
                })
            });
            assert!(is_noticed || is_needless, "seed {seed}, {block}");
            assignment.blocks[block].insts[index].inst = copy;
            dropped += u32::from(is_noticed);
        }
    }
    assert!(dropped > 0);
}

fn store(builder: &mut Builder, address: Operand, data: Operand) {
    let dwords = super::rules::width(data) as usize;
    let op = [Op::GLOBAL_STORE_DWORD, Op::GLOBAL_STORE_DWORDX2, Op::GLOBAL_STORE_DWORDX3, Op::GLOBAL_STORE_DWORDX4]
        [dwords - 1];
    builder.push(Opcode::Machine(op), &[], &[address, data]);
}

fn dword(tuple: Operand, first: u8) -> Operand {
    Operand::Virtual { reg: tuple.vreg().unwrap(), first, dwords: 1 }
}

#[test]
fn collects_and_loop_accumulators_need_no_copies() {
    let (mut builder, [count, id]) = Builder::new("gfx942", true, ROOMY, 0);
    let halves = [0, 1].map(|_| builder.op(Op::V_MUL_F32, Bank::Vector, 1, &[count, id]));
    let address = builder.value(Opcode::Collect, Bank::Vector, 2, &halves);
    let initial = builder.op(Op::GLOBAL_LOAD_DWORDX4, Bank::Vector, 4, &[address]);
    let header = builder.start(&[builder.block], &[builder.block]);
    let sums =
        [0, 1, 2, 3].map(|index| builder.value(Opcode::Phi, Bank::Vector, 1, &[dword(initial, index), Operand::None]));
    let next = sums.map(|sum| builder.op(Op::V_FMA_F32, Bank::Vector, 1, &[halves[0], halves[1], sum]));
    for (phi, source) in builder.function.blocks[header].insts.iter().zip(next) {
        builder.function.operands[phi.use_range().start + 1] = source;
    }
    builder.push(Opcode::Machine(Op::S_CMP_LG_U32), &[], &[count, count]);
    let latch = builder.start(&[header], &[header]);
    builder.link(header, &[latch], &[latch]);
    builder.start(&[header], &[header]);
    let result = builder.value(Opcode::Collect, Bank::Vector, 4, &next);
    store(&mut builder, address, result);
    let compiled = compile(builder.finish()).unwrap();
    assert_eq!(copies(&compiled), 0);
    assert!(code(&compiled).all(|it| it.inst.op != Op::V_FMA_F32 || it.inst.dst[0] == it.inst.src[2]));
}

#[test]
fn a_counter_that_outlives_its_increment_leaves_the_latch_empty() {
    let (mut builder, [count, _]) = Builder::new("gfx1100", true, ROOMY, 0);
    let header = builder.start(&[builder.block], &[builder.block]);
    let counter = builder.value(Opcode::Phi, Bank::Scalar, 1, &[Operand::Literal(0), Operand::None]);
    let next = builder.op(Op::S_ADD_I32, Bank::Scalar, 1, &[counter, Operand::Inline(129)]);
    let source = builder.function.blocks[header].insts[0].use_range().start + 1;
    builder.function.operands[source] = next;
    builder.push(Opcode::Machine(Op::S_CMP_LG_U32), &[], &[counter, count]);
    let latch = builder.start(&[header], &[header]);
    builder.link(header, &[latch], &[latch]);
    builder.start(&[header], &[header]);
    let compiled = compile(builder.finish()).unwrap();
    assert!(compiled.blocks[latch].insts.iter().map(|it| it.note).eq([Note::Target(header)]));
}

#[test]
fn dead_parts_of_tuples_are_reused() {
    let (mut builder, [_, id]) = Builder::new("gfx1100", true, Budget { vgprs: 24, ..ROOMY }, 0);
    let address = builder.value(Opcode::Collect, Bank::Vector, 2, &[id, Operand::Literal(0)]);
    let loads = [(); 16].map(|()| builder.op(Op::GLOBAL_LOAD_DWORDX4, Bank::Vector, 4, &[address]));
    loads.into_iter().for_each(|load| store(&mut builder, address, dword(load, 0)));
    let function = builder.finish();
    assert_eq!(Liveness::new(&function).max_pressure(), [1, 2 + 15 + 4, 0]);
    let compiled = compile(function).unwrap();
    assert_eq!((compiled.usage.vgpr_spills, copies(&compiled)), (0, 1));
}

#[test]
fn vgprs_spill_to_spare_agprs_and_constants_nowhere() {
    let compiled = |vgprs, op| {
        let (mut builder, [_, id]) = Builder::new("gfx942", true, Budget { vgprs, ..ROOMY }, 0);
        let address = builder.value(Opcode::Collect, Bank::Vector, 2, &[id, id]);
        let values = [(); 300].map(|()| builder.op(op, Bank::Vector, 1, &[Operand::Inline(129)]));
        values.into_iter().for_each(|value| store(&mut builder, address, value));
        compile(builder.finish()).unwrap().usage
    };
    let [agprs, scratch, constants] =
        [compiled(512, Op::V_RCP_F32), compiled(256, Op::V_RCP_F32), compiled(256, Op::V_MOV_B32)];
    assert_eq!((agprs.agprs, agprs.frame_bytes), (46, 0));
    assert_eq!((scratch.agprs, scratch.frame_bytes), (0, 4 * 46));
    assert_eq!((constants.vgpr_spills, constants.frame_bytes), (0, 0));
}

#[test]
fn a_file_of_1024_vgprs_is_filled_before_anything_spills() {
    let budget = Budget { vgprs: 1024, max_waves: 1, ..ROOMY };
    for (is_kernel, tuples, spills) in [(true, 255, false), (false, 255, false), (true, 260, true)] {
        let (mut builder, [_, id]) = Builder::new("gfx1201/wide", is_kernel, budget, 0);
        let address = builder.value(Opcode::Collect, Bank::Vector, 2, &[id, id]);
        let mut last = address;
        let mut load = |_| {
            let from = Operand::Virtual { reg: last.vreg().unwrap(), first: 0, dwords: 2 };
            last = builder.op(Op::GLOBAL_LOAD_DWORDX4, Bank::Vector, 4, &[from]);
            last
        };
        let values: Vec<Operand> = (0..tuples).map(&mut load).collect();
        values.into_iter().for_each(|value| store(&mut builder, address, value));
        let mut compiled = compile_and_compare(builder.finish(), 0);
        assert!((1022..=1024).contains(&compiled.usage.vgprs), "{:?}", compiled.usage);
        assert_eq!(compiled.usage.vgpr_spills > 0, spills);
        // Each load reads the result of the one before.
        crate::late::INSERT_WAITS(&mut compiled);
        assert!(count(&compiled, &["wait_loadcnt"]) >= tuples - 1);
    }
}

#[test]
fn random_functions_use_vgprs_past_256() {
    let budget = Budget { vgprs: 1024, max_waves: 1, ..ROOMY };
    let random = |seed| Builder::new("gfx1201/wide", seed % 2 == 0, budget, seed).0.random_function(700);
    let most = (0..4).map(|seed| compile_and_compare(random(seed), seed).usage.vgprs).max();
    assert!(most > Some(256), "{most:?}");
}

#[test]
fn impossible_constraints_are_errors() {
    let error = |is_kernel, uses: Vec<Constraint>, dwords| {
        let (mut builder, [_, id]) = Builder::new("gfx1100", is_kernel, Budget { vgprs: 48, ..ROOMY }, 0);
        let sources: Vec<Operand> = uses
            .iter()
            .map(|_| builder.value(Opcode::Collect, Bank::Vector, dwords, &vec![id; dwords.into()]))
            .collect();
        builder.constrained(
            Opcode::Assembly,
            Constraints { uses, assembly: Some(String::new()), ..Constraints::default() },
            &[],
            &sources,
        );
        compile(builder.finish()).unwrap_err().message
    };
    assert_eq!(
        error(true, vec![Constraint::Bank(Bank::Vector); 2], 32),
        "it needs 64 VGPRs at once, but the limit is 48"
    );
    assert_eq!(error(true, vec![Constraint::Fixed(Reg::vgpr(3)); 2], 1), "the constraints put two values in v3");
    assert_eq!(
        error(true, vec![Constraint::Fixed(Reg::agpr(0))], 1),
        "the constraints need 1 AGPRs, but the processor has 0"
    );
    assert_eq!(
        error(false, vec![Constraint::Fixed(Reg::sgpr(32))], 1),
        "the constraints name s32, which this function needs for its stack"
    );
}

#[test]
fn the_verifier_refuses_broken_invariants() {
    let (mut builder, [scalar, vector]) = Builder::new("gfx1100", true, ROOMY, 0);
    let entry = builder.block;
    let sides = [(); 2].map(|()| builder.start(&[entry], &[entry]));
    let one_sided = builder.op(Op::V_MUL_F32, Bank::Vector, 1, &[scalar, vector]);
    let merge = builder.start(&sides, &sides);
    builder.value(Opcode::Phi, Bank::Vector, 1, &[vector, one_sided]);
    let function = builder.finish();
    super::verify(&function).unwrap();
    let phi = function.blocks[merge].insts[0].use_range().start;
    let refuses = |fault: &str, change: &dyn Fn(&mut virt::Function)| {
        let mut broken = function.clone();
        change(&mut broken);
        let message = super::verify(&broken).unwrap_err().message;
        assert!(message.contains(fault), "{message}");
    };
    refuses("does not define it", &|it| it.operands[phi] = one_sided);
    refuses("do not suit", &|it| it.operands[phi] = scalar);
    refuses("outside its register", &|it| it.operands[phi] = dword(vector, 1));
    refuses("defined twice", &|it| it.operands[phi - 1] = vector);
    refuses("no lanes", &|it| it.blocks[sides[1]].lanes = false);
    refuses("does not lead to it", &|it| it.blocks[merge].wave_preds[0] = entry);
}
