//! The generator's own guarantees, and a short campaign.

use wavelift_fuzz::{Compiler, Failure, Features, Program, Target, host, reduce};

fn programs(seeds: std::ops::Range<u64>, features: Features) -> Vec<Program> {
    seeds.map(|seed| Program::generate(seed, features)).collect()
}

#[test]
fn a_seed_always_gives_the_same_valid_module() {
    for (seed, program) in (0..).zip(programs(0..60, Features::all())) {
        assert_eq!(program, Program::generate(seed, Features::all()));
        if let Err(error) = wavelift_ir::read(program.gpu_text("").as_bytes(), "fuzz.ll") {
            panic!("seed {seed}: {error}");
        }
    }
}

#[test]
fn features_that_are_switched_off_never_appear() {
    for program in programs(0..100, Features::empty()) {
        let text = program.gpu_text("");
        for word in ["switch", "float", "alloca", "addrspace(3)", "unreachable", "atomicrmw", "<", "@f1", "num-vgpr"] {
            assert!(!text.contains(word), "{word} in\n{text}");
        }
    }
}

#[test]
fn reduction_keeps_the_failure_and_little_else() {
    let fails = |program: &Program| program.gpu_text("").contains("switch");
    let large = programs(0..100, Features::all())
        .into_iter()
        .find(|program| fails(program) && program.gpu_text("").lines().count() > 300);
    let reduced = reduce(large.unwrap(), |candidates| candidates.iter().position(fails)).gpu_text("");
    wavelift_ir::read(reduced.as_bytes(), "reduced.ll").unwrap();
    assert!(reduced.contains("switch") && reduced.lines().count() < 45, "{reduced}");
}

/// Undefined behaviour, or a fault of the host's compiler, would show as a difference.
#[test]
#[ignore = "needs LLVM 22"]
fn the_host_gives_one_result_at_any_optimization_level() {
    let programs = programs(0..50, Features::all());
    let (plain, optimized) = (host::run(&programs, 0).unwrap(), host::run(&programs, 2).unwrap());
    for (seed, (plain, optimized)) in plain.iter().zip(&optimized).enumerate() {
        assert_eq!(Program::describe_difference(plain, optimized), None, "seed {seed}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn random_programs_give_the_hosts_results() {
    let programs = [programs(0..30, Features::CONTROL_FLOW), programs(30..60, Features::all())].concat();
    let targets = ["gfx942", "gfx1100", "gfx90a", "gfx1201", "gfx950", "gfx1030", "gfx1100/+wavefrontsize64"];
    for ((seed, program), expected) in programs.iter().enumerate().zip(host::run(&programs, 0).unwrap()) {
        let target: Target = targets[seed % targets.len()].parse().unwrap();
        assert_eq!(target.check(program, Compiler::Wavelift, &expected), Ok(()), "seed {seed} on {target}");
    }
}

/// The reducer's first candidates each lose an edge or a result, as a miscompiled program might.
#[test]
#[ignore = "needs LLVM 22"]
fn a_program_that_is_slightly_different_is_found_wrong() {
    let (target, programs): (Target, _) = ("gfx1100".parse().unwrap(), programs(0..8, Features::CONTROL_FLOW));
    for (program, expected) in programs.iter().zip(host::run(&programs, 0).unwrap()) {
        let mut variants = Vec::new();
        reduce(program.clone(), |candidates| {
            variants.extend(candidates.iter().filter(|variant| variant.grid_size() == program.grid_size()).cloned());
            None
        });
        let is_wrong = |variant| matches!(target.check(variant, Compiler::Wavelift, &expected), Err(Failure::Wrong(_)));
        assert!(variants.iter().take(30).any(is_wrong), "{}", target.text(program));
    }
}
