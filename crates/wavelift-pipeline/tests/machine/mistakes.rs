//! Bad MIR is refused, with its place and its cause.

use wavelift_pipeline::{Form, Goal};

use crate::support::{emit, options, pass, reprint, resume};

#[track_caller]
fn refusal(text: &str) -> String {
    let error = resume(text, "gfx942", &Goal::end_of(Form::Code)).map(drop).expect_err(text);
    error.to_string().lines().next().unwrap().trim_start_matches("test.mir").to_owned()
}

#[test]
fn mistakes_in_the_keys_are_located() {
    let stack = "stack:\n  - { id: 0, size: 4, alignment: 4 }\nmachineFunctionInfo:\n  ";
    for (keys, expected) in [
        ("colour: red", ":3:1: unknown key 'colour'"),
        ("name: g", ":3:1: duplicated key 'name'"),
        ("stack: [{ id: 0 }, { id: 0 }]", ":3:26: redefinition of stack object 0"),
        ("stack: [{ id: 0, alignment: 3 }]", ":3:29: must be a power of two"),
        ("stack: [{ size: 4 }]", ":3:9: missing required key 'id'"),
        ("stack: &a []\nfixedStack: *a", ":4:13: MIR has no YAML aliases"),
        ("stack: [[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]", ":3:23: the YAML is nested more than 16 deep"),
        (&format!("{stack}scavengeFI: 0"), ":6:15: Invalid frame index, needs to start with %stack. or %fixed-stack."),
        (&format!("{stack}scavengeFI: '%stack.x'"), ":6:15: Invalid frame index, not a valid number"),
        (&format!("{stack}scavengeFI: '%stack.1'"), ":6:17: invalid frame index 1"),
        (&format!("{stack}scavengeFI: '%fixed-stack.0'"), ":6:17: invalid fixed frame index 0"),
        (&format!("{stack}frameOffsetReg: '$vgpr1'"), ":6:19: incorrect register class for field"),
        (&format!("{stack}scratchRSrcReg: '$noreg'"), ":6:19: incorrect register class for field"),
        (&format!("{stack}scratchRSrcReg: '$frob'"), ":6:20: unknown register name 'frob'"),
        (&format!("{stack}dynLDSAlign: 12"), ":6:16: must be a power of two"),
        ("machineFunctionInfo:\n  scavengeFI: '%stack.0'", ":4:17: invalid frame index 0"),
        (&format!("{stack}ldsSize: -1"), ":6:12: the number is out of range"),
        (&format!("{stack}mode: {{ ieee: 1 }}"), ":6:17: expected true or false"),
        (
            &format!("{stack}ldsSize: 64"),
            ":2: in function @f: ldsSize is 64, but by the IR, which the code object follows, it is 0",
        ),
    ] {
        assert_eq!(refusal(&format!("---\nname: f\n{keys}\nbody: |\n  bb.0:\n    SI_RETURN\n...\n")), expected);
    }
}

#[test]
fn mistakes_in_a_body_are_located() {
    for (line, expected) in [
        ("S_FROB 1", ":6:5: unknown machine instruction name 'S_FROB'"),
        ("S_DELAY_ALU 1", ":6:5: gfx942 has no S_DELAY_ALU in this wave size"),
        ("$sgpr0 = S_MOV_B32", ":6:23: expected a physical register or an integer"),
        ("$sgpr0 = S_MOV_B32 1, 2", ":6:27: too many operands"),
        ("$sgpr0 = S_ADD_U32 100, 200", ":6:29: an instruction has only one literal"),
        ("$sgpr0 = S_MOV_B32 $sgpr1_sgpr3", ":6:24: unknown register name 'sgpr1_sgpr3'"),
        ("S_MOV_B32 1", ":6:5: S_MOV_B32 has 1 results, not 0"),
        ("S_BRANCH %bb.7", ":6:14: use of undefined machine basic block #7"),
        ("S_NOP 0 ;! origin(9)", ":6:22: the IR function has only 1 instructions"),
        ("S_NOP 0 ;! urgent", ":6:16: unknown attribute 'urgent'"),
        ("%0:vgpr_32 = COPY %1", ":6:23: the virtual register '%1' has no class"),
        ("%0:vgpr_32 = COPY %0.sub1", ":6:23: vgpr_32 has no such subregister"),
        ("%99999999:vgpr_32 = COPY 0", ":6:6: virtual registers are numbered up to 4194303"),
        ("S_BRANCH %bb.0", ":2: in function @f: bb.0 has a branch before its end"),
    ] {
        assert_eq!(refusal(&format!("---\nname: f\nbody: |\n\n  bb.0:\n    {line}\n    SI_RETURN\n...\n")), expected);
    }
}

#[test]
fn a_vgpr_that_only_another_processor_has_is_refused() {
    for (annotation, line, cause) in [
        ("", "$vgpr300 = V_MOV_B32_e32 0, implicit $exec\n    SI_RETURN", "a VGPR does not exist"),
        (";! constraints(0) clobbers($vgpr256)", "SI_RETURN", "a clobbered register does not exist"),
        (";! constraints(0)", "%0:vgpr_32 = COPY $vgpr256\n    RETURN(0)", "a physical register does not exist"),
    ] {
        let lanes = if line.starts_with('%') { " ;! lanes" } else { "" };
        let message = refusal(&format!("---\nname: f\nbody: |\n  {annotation}\n  bb.0:{lanes}\n    {line}\n...\n"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn mistakes_in_the_file_are_located() {
    for (text, expected) in [
        ("# wavelift-mir version(3)\n", ":1:16: this release of wavelift reads MIR up to version 2"),
        ("# wavelift-mir version(1) target(\"gfx90a\")\n", ":1:16: the MIR's target is gfx90a, not gfx942"),
        ("# wavelift-mir version(1) after(dusk)\n", ": the MIR is from after an unknown pass, dusk"),
        (
            "--- |\n  define void @f() {\n    ret void\n  }\n...\n",
            ":2: in function @f: the MIR has no machine function for it",
        ),
        ("--- |\n  ; none\n...\n---\nname: g\n", ":5:7: function 'g' isn't defined in the provided LLVM IR"),
    ] {
        assert_eq!(refusal(text), expected);
    }
    assert!(refusal("--- |\n  define void @f() {\n    frob\n  }\n...\n").starts_with(":3:5: "));
}

/// Whatever is changed, the answer is a code object or a message.
#[test]
fn damaged_mir_never_panics() {
    let program = include_str!("stored/program.ll");
    let rounds = std::env::var("WAVELIFT_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(4);
    let mut refused = 0;
    for stop in ["select", "spill", "allocate", "prologepilog"] {
        let module = wavelift_ir::read(program.as_bytes(), "program.ll").unwrap();
        let text = emit(module, &options("gfx1100"), Some(pass(stop))).unwrap();
        let lines: Vec<_> = text.lines().collect();
        let is_code = |line: &str| {
            line.starts_with("    ") && !line.contains(": ") || line.contains(";!") || line.contains("- {")
        };
        let first = lines.iter().position(|line| line.starts_with("name:")).unwrap();
        let code: Vec<_> = (first..lines.len()).filter(|&index| is_code(lines[index])).collect();
        for _ in 0..rounds {
            let mut damaged: Vec<_> = lines.iter().map(|&line| line.to_owned()).collect();
            let [at, other] = [(); 2].map(|()| code[random.usize(..code.len())]);
            let digits: Vec<_> = lines[at].match_indices(|digit: char| digit.is_ascii_digit()).collect();
            match (random.u8(..6), random.choice(digits)) {
                (0, _) => damaged[at].clear(),
                (1, _) => damaged[at] = lines[other].to_owned(),
                (2, Some((digit, _))) => {
                    damaged[at].replace_range(digit..=digit, ["255", "2147483647", "4294967295"][random.usize(..3)])
                }
                (_, Some((digit, _))) => damaged[at].replace_range(digit..=digit, &random.u8(..10).to_string()),
                (_, None) => damaged.swap(at, other),
            }
            let outcome =
                std::panic::catch_unwind(|| resume(damaged.join("\n"), "gfx1100", &Goal::end_of(Form::Code)).is_err());
            refused += usize::from(
                outcome.unwrap_or_else(|_| panic!("after {stop}: {:?} became {:?}", lines[at], damaged[at])),
            );
        }
    }
    assert!(refused > rounds, "only {refused} were refused");
}

#[test]
fn spills_to_memory_have_a_scavenging_slot() {
    let define = |index| format!("%v{index} = call <16 x i32> asm sideeffect \"\", \"=s\"()\n");
    let read = |index| format!("call void asm sideeffect \"\", \"s\"(<16 x i32> %v{index})\n");
    let body: String = (0..8).map(define).chain((0..8).map(read)).collect();
    let module =
        wavelift_ir::read(format!("define amdgpu_kernel void @k() {{\n{body}ret void }}").as_bytes(), "test.ll");
    let mut options = options("gfx942");
    options.lower.spill_sgprs_to_memory = true;
    let text = emit(module.unwrap(), &options, Some(pass("prologepilog"))).unwrap();
    assert!(text.contains("hasSpilledSGPRs: true"));
    let slot =
        text.lines().find_map(|line| line.strip_prefix("  scavengeFI:      '%stack.")?.strip_suffix('\'')).unwrap();
    assert!(text.contains(&format!("- {{ id: {slot}, type: spill-slot")));
    assert_eq!(reprint(&text, "gfx942"), text);
}
