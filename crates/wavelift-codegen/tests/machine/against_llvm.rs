//! LLVM 22 as the referee of the MIR that wavelift writes.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::process::Command;

use wavelift_codegen::mir::{self, Goal};
use wavelift_isa::Isa;

use crate::random_code;
use crate::support::{TARGETS, assembly, body_lines, isa, kernel, options, pass, reprint, resume_to_text, shared};

fn llc(mir: &str, target: &str, flag: &str) -> String {
    let file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
    std::fs::write(&file, mir).unwrap();
    let arguments =
        ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), flag, "-verify-machineinstrs", "-o", "-"];
    let output = Command::new("llc-22").args(arguments).arg(file.path()).output().expect("llc-22 is installed");
    let errors = String::from_utf8_lossy(&output.stderr);
    let complaints: Vec<_> =
        errors.lines().skip_while(|line| !line.contains("Bad machine") && !line.contains("error:")).take(40).collect();
    assert!(output.status.success(), "{target}: {}", complaints.join("\n"));
    String::from_utf8(output.stdout).unwrap()
}

/// What LLVM's wait and hazard passes would add to `mir` or tighten in it: each such line, with those before it.
fn additions(mir: &str, target: &str) -> Vec<String> {
    let before = llc(mir, target, "-run-pass=none");
    let mut found = Vec::new();
    // The wait pass also releases VGPRs, which is optional.
    for (passes, mark) in [("si-insert-waitcnts", "S_WAIT"), ("post-RA-hazard-rec,amdgpu-wait-sgpr-hazards", "")] {
        let after = llc(mir, target, &format!("-run-pass={passes}"));
        for (old, new) in before.split("\nname:").zip(after.split("\nname:")) {
            let mut unmatched = HashMap::<_, isize>::new();
            body_lines(old).for_each(|line| *unmatched.entry(line).or_default() += 1);
            body_lines(new)
                .filter(|line| line.contains(mark))
                .for_each(|line| *unmatched.entry(line).or_default() -= 1);
            if unmatched.values().any(|&count| count < 0) {
                let same = body_lines(old).zip(body_lines(new)).take_while(|(old, new)| old == new).count();
                let context: Vec<_> = body_lines(new).take(same + 3).skip(same.saturating_sub(12)).collect();
                found.push(format!(
                    "{target} {passes} in {}:\n  {}",
                    new.lines().next().unwrap().trim(),
                    context.join("\n  ")
                ));
            }
        }
    }
    found
}

/// A file of random kernels.
fn random_kernels(isa: Isa, count: usize) -> String {
    let mut text = String::from("--- |\n");
    let features = format!("+wavefrontsize{}", isa.subtarget().wave.lanes());
    for index in 0..count {
        writeln!(text, "  define amdgpu_kernel void @k{index}() \"target-features\"=\"{features}\" {{ ret void }}")
            .unwrap();
    }
    text += "...\n";
    for index in 0..count {
        let mut body = random_code::body(isa, &mut fastrand::Rng::with_seed(index as u64));
        if isa.names_halves() && !isa.subtarget().is_wave32() {
            // On RDNA 3 in wave64, LLVM adds a wait after overwriting a lane mask even if there is one.
            body.retain(|line| !line.contains("v_cndmask") && !line.contains("v_div_fmas"));
        }
        text += &kernel(body).replace("name: test", &format!("name: k{index}"));
    }
    text
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_adds_no_wait_and_no_hazard_to_random_code() {
    let count = std::env::var("WAVELIFT_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let in_wave64 = |target| {
        Isa::new(wavelift_target::Subtarget { wave: wavelift_target::WaveSize::Wave64, ..isa(target).subtarget() })
    };
    let usual = TARGETS.into_iter().chain(["gfx1151", "gfx11-generic"]).map(|target| (target, isa(target)));
    let passes = ["shrink", "pair-vopd", "fix-shifts", "insert-waits", "fix-hazards", "form-clauses", "insert-delays"];
    let mut found = Vec::new();
    for (target, isa) in usual.chain(["gfx1030", "gfx1100", "gfx1201"].map(|target| (target, in_wave64(target)))) {
        let text = random_kernels(isa, count);
        let additions = additions(&resume_to_text(&text, target, &Goal::Passes(passes.map(pass).into())), target);
        found.extend(additions.iter().take(3).map(|addition| format!("(one of {}) {addition}", additions.len())));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_misses_the_waits_and_hazards_if_their_passes_are_left_out() {
    let found = additions(&reprint(&random_kernels(isa("gfx942"), 5), "gfx942"), "gfx942").concat();
    assert!(found.contains("si-insert-waitcnts") && found.contains("post-RA-hazard-rec"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_calls_addresses_and_frames() {
    for target in TARGETS {
        let module = wavelift_ir::read(include_bytes!("stored/program.ll"), "program.ll").unwrap();
        let found = additions(&mir::emit(module, &options(target), None).unwrap(), target);
        assert!(found.is_empty(), "{}", found.join("\n"));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_function_info_is_printed_as_llvm_prints_it() {
    let text = shared("llvm-tests/machine-function-info-no-ir.mir");
    let infos = |mir: &str| -> Vec<String> {
        mir.split("machineFunctionInfo:").skip(1).map(|info| info.split("body:").next().unwrap().to_owned()).collect()
    };
    let ours = infos(&reprint(&text, "gfx942"));
    assert_eq!(ours.len(), 21);
    assert_eq!(ours, infos(&llc(&text, "gfx942", "-run-pass=none")));
}

/// Each instruction goes from assembly through wavelift's MIR to LLVM's assembly.
#[test]
#[ignore = "needs ../shared"]
fn shared_encodings_mean_the_same_to_llvm_as_mir() {
    // Control flow would end the block. LLVM's verifier ties the sources of `v_div_scale`, and it has no 16-bit
    // constants for the scalar ALU.
    let left_out =
        ["s_branch", "s_cbranch", "s_call", "s_setpc", "s_subvector", "s_endpgm", "s_code_end", "v_div_scale"];
    let is_kept = |text: &&str| {
        let has_scalar_half_constant = text.starts_with("s_") && text.contains("f16") && text.contains('.');
        !has_scalar_half_constant && !left_out.iter().any(|start| text.starts_with(start))
    };
    for target in TARGETS {
        let (isa, table) = (isa(target), shared(&format!("encodings/{target}.tsv")));
        let texts: Vec<_> =
            table.lines().filter_map(|line| line.split('\t').nth(1)).filter(is_kept).step_by(3).collect();
        let lines = texts.iter().map(|text| assembly(text));
        let mir = reprint(&kernel(["bb.0:".to_owned()].into_iter().chain(lines)), target);
        let as_assembly = body_lines(&mir).filter(|line| line.starts_with("INLINEASM")).count();
        assert!(as_assembly * 7 < texts.len(), "{target}: {as_assembly} of {} have no opcode", texts.len());

        let listing = llc(&mir, target, "-start-after=branch-relaxation");
        let theirs: Vec<_> = listing
            .lines()
            .filter(|line| line.starts_with('\t'))
            .map(str::trim)
            .filter(|line| line.starts_with(|first: char| first.is_ascii_lowercase()))
            .collect();
        let canonical = |text: &str| isa.parse(text).map(|parsed| isa.display(&parsed.insts()).to_string()).ok();
        let differing: Vec<_> =
            texts.iter().zip(&theirs).filter(|(ours, theirs)| canonical(ours) != canonical(theirs)).take(20).collect();
        assert!(differing.is_empty() && theirs.len() == texts.len(), "{target}: {differing:#?}");
    }
}
