//! LLVM 22 and LLVM 24 as the referees of the MIR that wavelift writes.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::process::{Command, Output};
use std::sync::LazyLock;

use wavelift_isa::Isa;
use wavelift_pipeline::{Form, Goal, Pass};
use wavelift_target::{Subtarget, WaveSize};

use crate::random_code;
use crate::support::{
    TARGETS, assembly, body_lines, data, emit, isa, kernel, options, pass, reprint, resume_to_text, shared,
};

fn llc(mir: &str, target: &str, flag: &str) -> String {
    let file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
    std::fs::write(&file, mir).unwrap();
    let arguments =
        ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), flag, "-verify-machineinstrs", "-o", "-"];
    let output = Command::new("llc-22").args(arguments).arg(file.path()).output().expect("llc-22 is installed");
    printed(output, target)
}

fn printed(output: Output, target: &str) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    let complaints: Vec<_> =
        errors.lines().skip_while(|line| !line.contains("Bad machine") && !line.contains("rror")).take(40).collect();
    assert!(output.status.success(), "{target}: {}", complaints.join("\n"));
    String::from_utf8(output.stdout).unwrap()
}

/// LLVM's wait pass and its hazard passes, each with the mark of the lines that count. The wait pass also releases
/// VGPRs, which is optional.
const PASSES: [(&str, &str); 2] =
    [("si-insert-waitcnts", "S_WAIT"), ("post-RA-hazard-rec,amdgpu-wait-sgpr-hazards", "")];

/// Gives `mir` for a target as it is, and after each of [`PASSES`].
type Referee = fn(&str, &str) -> Vec<String>;

fn llvm_22(mir: &str, target: &str) -> Vec<String> {
    ["none", PASSES[0].0, PASSES[1].0].map(|passes| llc(mir, target, &format!("-run-pass={passes}"))).into()
}

fn llvm_24(mir: &str, target: &str) -> Vec<String> {
    let python =
        std::env::var_os("WAVELIFT_TRITON_PYTHON").expect("WAVELIFT_TRITON_PYTHON is a Python with Triton 3.9");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, mir).unwrap();
    let mut command = Command::new(python);
    command.arg(data("llvm24.py")).arg(target).arg(file.path());
    let output = command.args([PASSES[0].0, &[PASSES[0].0; 2].join(","), PASSES[1].0]).output().unwrap();
    printed(output, target).split_terminator('\0').map(str::to_owned).collect()
}

/// What LLVM's wait and hazard passes would add to `mir` or tighten in it: each such line, with those before it.
fn additions(referee: Referee, mir: &str, target: &str) -> Vec<String> {
    let [before, results @ ..] = <[String; 3]>::try_from(referee(mir, target)).unwrap();
    let mut found = Vec::new();
    for ((passes, mark), after) in PASSES.into_iter().zip(results) {
        assert_eq!(before.matches("\nname:").count(), after.matches("\nname:").count());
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

/// Random kernels as the late passes leave them.
fn finished_kernels(target: &str, wave: Option<WaveSize>, count: usize) -> String {
    let usual = isa(target).subtarget();
    let text = random_kernels(Isa::new(Subtarget { wave: wave.unwrap_or(usual.wave), ..usual }), count);
    resume_to_text(
        &text,
        target,
        &Goal::Passes(Pass::all().filter(|&each| each >= pass("shrink") && each.output() == Form::Mir).collect()),
    )
}

/// Each text with the processor that it must be right on. LLVM has the rules of only one member for a generic target,
/// so it is asked about the members.
static RANDOM_CODE: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let count = std::env::var("WAVELIFT_ROUNDS").map_or(250, |rounds| rounds.parse().unwrap());
    let usual = TARGETS.into_iter().chain(["gfx1151"]).map(|target| (target, finished_kernels(target, None, count)));
    let in_wave64 = ["gfx1030", "gfx1100", "gfx1201"]
        .map(|target| (target, finished_kernels(target, Some(WaveSize::Wave64), count)));
    let generic = [("gfx9-4-generic", ["gfx942", "gfx950"]), ("gfx11-generic", ["gfx1100", "gfx1151"])];
    let on_members = generic.into_iter().flat_map(|(target, members)| {
        let text = finished_kernels(target, None, count);
        members.map(|member| (member, text.clone()))
    });
    usual.chain(in_wave64).chain(on_members).collect()
});

fn adds_nothing_to_random_code(referee: Referee) {
    let mut found = Vec::new();
    for (target, mir) in RANDOM_CODE.iter() {
        let additions = additions(referee, mir, target);
        found.extend(additions.iter().take(3).map(|addition| format!("(one of {}) {addition}", additions.len())));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

fn misses_the_waits_and_hazards_if_their_passes_are_left_out(referee: Referee) {
    let found = additions(referee, &reprint(&random_kernels(isa("gfx942"), 5), "gfx942"), "gfx942").concat();
    assert!(found.contains("si-insert-waitcnts") && found.contains("post-RA-hazard-rec"));
}

fn accepts_calls_addresses_and_frames(referee: Referee) {
    for target in TARGETS {
        let module = wavelift_ir::read(include_bytes!("stored/program.ll"), "program.ll").unwrap();
        let found = additions(referee, &emit(module, &options(target), None).unwrap(), target);
        assert!(found.is_empty(), "{}", found.join("\n"));
    }
}

macro_rules! tests {
    ($($check:ident: $with_22:ident, $with_24:ident;)*) => {$(
        #[test]
        #[ignore = "needs LLVM 22"]
        fn $with_22() {
            $check(llvm_22);
        }

        #[test]
        #[ignore = "needs LLVM 24"]
        fn $with_24() {
            $check(llvm_24);
        }
    )*};
}

tests! {
    adds_nothing_to_random_code: llvm_adds_nothing_to_random_code, llvm24_adds_nothing_to_random_code;
    misses_the_waits_and_hazards_if_their_passes_are_left_out: llvm_misses_left_out_passes, llvm24_misses_left_out_passes;
    accepts_calls_addresses_and_frames: llvm_accepts_calls_and_frames, llvm24_accepts_calls_and_frames;
}

#[test]
#[ignore = "needs LLVM 22"]
fn function_info_is_printed_as_llvm_prints_it() {
    let settings = [
        "",
        "isEntryFunction: true",
        "{ isEntryFunction: true, explicitKernArgSize: 40, maxKernArgAlign: 16, ldsSize: 512, gdsSize: 64 }",
        "{ memoryBound: true, waveLimiter: true, noSignedZerosFPMath: false }",
        "{ scratchRSrcReg: '$sgpr20_sgpr21_sgpr22_sgpr23', frameOffsetReg: '$sgpr33', stackPtrOffsetReg: '$sgpr32' }",
        "scratchRSrcReg: '$private_rsrc_reg'",
        "argumentInfo: { privateSegmentBuffer: { reg: '$sgpr4_sgpr5_sgpr6_sgpr7' }, workItemIDX: { reg: '$vgpr31' } }",
        "argumentInfo: { kernargSegmentPtr: { reg: '$sgpr0_sgpr1' }, workGroupIDX: { reg: '$sgpr2' } }",
        "argumentInfo: { privateSegmentWaveByteOffset: { reg: '$sgpr3' }, flatScratchInit: { offset: 12 } }",
        "argumentInfo: { workItemIDY: { reg: '$vgpr31', mask: 0xffc00 } }",
        "mode: { ieee: false, dx10-clamp: false }",
        "mode: { fp32-input-denormals: false, fp32-output-denormals: false }",
        "mode: { fp64-fp16-input-denormals: false, fp64-fp16-output-denormals: false }",
        "{ hasSpilledSGPRs: true, hasSpilledVGPRs: true }",
        "dynLDSAlign: 32",
        "occupancy: 2",
        "occupancy: 10",
        "scavengeFI: '%stack.0'\nstack: [{ id: 0, type: spill-slot, size: 4, alignment: 4 }]",
        "bytesInStackArgArea: 24",
        "returnsVoid: true",
        "returnsVoid: false",
        "{ vgprForAGPRCopy: '$vgpr40', sgprForEXECCopy: '$sgpr40_sgpr41' }",
        "{ vgprForAGPRCopy: '$noreg', sgprForEXECCopy: '$noreg' }",
        "maxMemoryClusterDWords: 12",
    ];
    let with_registers = "---
name: with_registers
registers:
  - { id: 0, class: sgpr_64, preferred-register: $sgpr4_sgpr5, flags: [] }
  - { id: 1, class: vgpr_32, preferred-register: $vgpr7, flags: [WWM_REG] }
body: |
  bb.0:
    %2:sgpr_64 = COPY %0
    %3:vgpr_32 = COPY %1
...
";
    let keys = settings.iter().map(|setting| format!("machineFunctionInfo:\n  {setting}"));
    let keys = keys.chain([String::new()]);
    let function = |(index, keys)| format!("---\nname: f{index}\n{keys}\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n");
    let text = keys.enumerate().map(function).collect::<String>() + with_registers;
    let infos = |mir: &str| -> Vec<String> {
        mir.split("machineFunctionInfo:").skip(1).map(|info| info.split("body:").next().unwrap().to_owned()).collect()
    };
    let ours = infos(&reprint(&text, "gfx942"));
    assert_eq!(ours.len(), settings.len() + 2);
    assert_eq!(ours, infos(&llc(&text, "gfx942", "-run-pass=none")));
}

/// Each instruction goes from assembly through wavelift's MIR to LLVM's assembly.
#[test]
#[ignore = "needs ../shared"]
fn shared_encodings_mean_the_same_to_llvm_as_mir() {
    // Control flow would end the block. LLVM's verifier ties the sources of `v_div_scale`, and it has no 16-bit
    // constants for the scalar ALU.
    let left_out = [
        "s_branch",
        "s_cbranch",
        "s_call",
        "s_setpc",
        "s_set_pc",
        "s_add_pc",
        "s_subvector",
        "s_endpgm",
        "s_code_end",
        "v_div_scale",
    ];
    let is_kept = |text: &&str| {
        let has_scalar_half_constant = text.starts_with("s_") && text.contains("f16") && text.contains('.');
        // For Vega, LLVM gives these the right bytes but the name of their successors.
        let is_misnamed = text.starts_with("v_fma_legacy_f16") || text.starts_with("v_div_fixup_legacy_f16");
        // It prints a double whose high half is zero as if that were the low one.
        let is_misprinted = text.contains("_f64") && text.contains("lit64(");
        !has_scalar_half_constant
            && !is_misnamed
            && !is_misprinted
            && !left_out.iter().any(|start| text.starts_with(start))
    };
    for target in TARGETS {
        let (isa, table) = (isa(target), shared(&format!("encodings/{target}.tsv")));
        let texts: Vec<_> =
            table.lines().filter_map(|line| line.split('\t').nth(1)).filter(is_kept).step_by(3).collect();
        let lines = texts.iter().map(|text| assembly(text));
        let mir = reprint(&kernel(["bb.0:".to_owned()].into_iter().chain(lines)), target);
        let as_assembly = body_lines(&mir).filter(|line| line.starts_with("INLINEASM")).count();
        // gfx1250 has more operations that the compiler never emits, for which the table has no opcode.
        let share = if target == "gfx1250" { 5 } else { 7 };
        assert!(as_assembly * share < texts.len(), "{target}: {as_assembly} of {} have no opcode", texts.len());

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
