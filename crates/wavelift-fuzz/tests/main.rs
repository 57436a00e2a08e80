//! The generator's own guarantees, and a short campaign.

use wavelift_fuzz::{Compiler, Failure, Features, Program, Target, check_mir, host, reduce};

fn programs(seeds: std::ops::Range<u64>, features: Features) -> Vec<Program> {
    seeds.map(|seed| Program::generate(seed, features)).collect()
}

fn text(program: &Program) -> String {
    "gfx942".parse::<Target>().unwrap().text(program)
}

fn all_targets() -> impl Iterator<Item = Target> {
    Target::ALL.split(',').map(|name| name.parse().unwrap()).cycle()
}

#[test]
fn a_seed_always_gives_the_same_valid_module() {
    for (seed, program) in (0..).zip(programs(0..60, Features::all())) {
        assert_eq!(program, Program::generate(seed, Features::all()));
        if let Err(error) = wavelift_ir::read(text(&program).as_bytes(), "fuzz.ll") {
            panic!("seed {seed}: {error}");
        }
    }
}

#[test]
fn features_that_are_switched_off_never_appear() {
    for program in programs(0..100, Features::empty()) {
        let text = text(&program);
        for word in ["switch", "float", "alloca", "addrspace(3)", "unreachable", "atomicrmw", "<", "@f1", "num-vgpr"] {
            assert!(!text.contains(word), "{word} in\n{text}");
        }
    }
}

#[test]
fn processors_get_their_own_instructions() {
    let programs = programs(0..150, Features::EXCHANGES | Features::PACKED | Features::MATRICES | Features::BUFFERS);
    for (target, names) in [
        (
            "gfx950",
            "mfma.i32 mfma.f32 smfmac fdot2 udot cvt.pk.fp8 update.dpp permlane16.swap buffer.load buffer.store",
        ),
        ("gfx1201", "wmma.i32 wmma.f32 sudot mov.dpp8 permlanex16 ds.swizzle ds.bpermute ds.permute readlane"),
    ] {
        let target: Target = target.parse().unwrap();
        let text: String = programs.iter().map(|program| target.text(program)).collect();
        names.split(' ').for_each(|name| assert!(text.contains(name), "{target} gets no {name}"));
    }
}

#[test]
fn reduction_keeps_the_failure_and_little_else() {
    let fails = |program: &Program| text(program).contains("switch");
    let large = programs(0..100, Features::all())
        .into_iter()
        .find(|program| fails(program) && text(program).lines().count() > 300);
    let reduced = text(&reduce(large.unwrap(), |candidates| candidates.iter().position(fails)));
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
    assert_eq!(host::run_without_vectors(&programs[0]).unwrap(), plain[0]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn random_programs_give_the_hosts_results() {
    let programs = [programs(0..26, Features::CONTROL_FLOW), programs(26..65, Features::all())].concat();
    let expected = host::run(&programs, 0).unwrap();
    for (seed, (program, target)) in programs.iter().zip(all_targets()).enumerate() {
        let compiler = if seed % 2 == 0 { Compiler::Refereed } else { Compiler::Wavelift };
        assert_eq!(target.check(program, compiler, &expected[seed]), Ok(()), "seed {seed} on {target}");
        assert_eq!(target.check(program, Compiler::Optimizing, &expected[seed]), Ok(()), "optimized seed {seed}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn programs_that_llvm_has_optimized_give_the_hosts_results() {
    let programs = programs(0..13, Features::all() - Features::BUFFERS - Features::DETOURS);
    for ((program, expected), target) in programs.iter().zip(host::run(&programs, 0).unwrap()).zip(all_targets()) {
        assert_ne!(target.input(program, Compiler::AfterOpt).unwrap(), target.text(program));
        assert_eq!(target.check(program, Compiler::AfterOpt, &expected), Ok(()), "{target}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvms_machine_passes_notice_damaged_code() {
    let target: Target = "gfx942".parse().unwrap();
    let mirs = (0..).map(|seed| target.final_mir(&Program::generate(seed, Features::MATRICES)).unwrap());
    let mir = mirs.take(100).find(|mir| mir.contains("V_MFMA")).unwrap();
    let replace =
        |word, new| mir.lines().flat_map(|line| [if line.contains(word) { new } else { line }, "\n"]).collect();
    assert_eq!(check_mir(&mir, &target), Ok(()));
    for (damaged, complaint) in [
        (replace("S_WAITCNT", "    S_NOP 0"), "a wait"),
        (replace("S_NOP", ""), "a hazard"),
        (mir.replace("S_ENDPGM 0", "$sgpr0 = S_MOV_B32 $vgpr0\n    S_ENDPGM 0"), "Bad machine code"),
    ] {
        let message = check_mir(&damaged, &target).unwrap_err();
        assert!(message.contains(complaint), "{message}");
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
