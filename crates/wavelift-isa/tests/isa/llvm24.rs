//! Every operation as LLVM 24 spells it. `WAVELIFT_LLD_24` names an lld that has its back end.

use std::fs;
use std::path::Path;
use std::process::Command;

use wavelift_isa::{Form, Format, Inst, Isa, Op, Traits};
use wavelift_target::Features;

use crate::table::{bytes, examples};
use crate::{PROCESSORS, isa};

/// Runs a command line whose words are separated by single spaces.
fn run(folder: &Path, line: &str) -> String {
    let (program, arguments) = line.split_once(' ').unwrap();
    let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn instruction_lines(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter_map(|line| line.strip_prefix('\t')).filter(|line| !line.starts_with('.'))
}

/// `inst` with each of its 16-bit operands in turn in the high half, where that can be.
fn with_high_halves(isa: Isa, inst: Inst) -> impl Iterator<Item = Inst> {
    let info = isa.info(inst.op);
    let is_plain = info.format != Format::Vop3p && info.tied.is_none() && !info.is(Traits::SWAP);
    let slots = [info.src[0], info.src[1], info.src[2], info.dst[0]];
    let halves = (0..4).filter(move |&bit| is_plain && slots[bit].ty.is_16_bit());
    let high = move |bit| Inst { mods: wavelift_isa::Modifiers { op_sel: 1u8 << bit, ..inst.mods }, ..inst };
    halves.map(high).filter(move |inst| isa.is_valid(inst))
}

/// LLVM 22 disassembles the instructions, with halves named. LLVM 24 reads that as a module's assembly, and prints it.
fn spelled_by_llvm24(isa: Isa, insts: &[Inst]) -> String {
    let linker = std::env::var("WAVELIFT_LLD_24").expect("WAVELIFT_LLD_24 names LLVM 24's lld");
    let (folder, processor) = (tempfile::tempdir().unwrap(), isa.subtarget().processor.name);
    let folder = folder.path();
    let code: String = insts.iter().flat_map(|&inst| bytes(isa, inst)).map(|byte| format!("{byte} ")).collect();
    fs::write(folder.join("code"), code).unwrap();
    let halves = if isa.subtarget().has(Features::TRUE16) { '+' } else { '-' };
    let flags = format!("-triple=amdgcn-amd-amdhsa -mcpu={processor} -mattr={halves}real-true16");
    let listing = run(folder, &format!("llvm-mc-22 --disassemble {flags} code"));

    let (major, minor) = processor["gfx".len()..].split_at(processor.len() - "gfx".len() - 2);
    let mut module = format!("target datalayout = \"e\"\ntarget triple = \"amdgpu{major}.{minor}-amd-amdhsa\"\n");
    module.extend(instruction_lines(&listing).map(|line| format!("module asm \"{line}\"\n")));
    fs::write(folder.join("k.ll"), module).unwrap();
    run(folder, "llvm-as-22 k.ll");
    run(folder, &format!("{linker} -flavor gnu -shared k.bc -plugin-opt=mcpu={processor} --lto-emit-asm -o k"));
    fs::read_to_string(folder.join("k.lto.s")).unwrap()
}

#[test]
#[ignore = "needs LLVM 24"]
fn llvm24_spellings_of_every_operation_are_read() {
    let mut failures = Vec::new();
    for isa in PROCESSORS.map(isa) {
        let mut insts = examples(isa);
        // LLVM 24 no longer has these for CDNA 3 and 4.
        insts.retain(|inst| !(inst.op.name().starts_with("v_cube") && isa.has(Op::BUFFER_INV)));
        // Nor RDNA 4's products for CDNA 5, which only LLVM 22's assembler takes.
        let is_rdna_product = |op: Op| op.info().is(Traits::WMMA) && op.wmma_cycles().is_none();
        insts.retain(|inst| !(is_rdna_product(inst.op) && isa.has_vgpr_msbs()));
        // It spells both forms of these alike, and of an operation without operands.
        let has_no_suffix = |op| matches!(op, Op::V_CVT_PK_F16_FP8 | Op::V_CVT_PK_F16_BF8);
        insts.retain(|inst| inst.form == Form::Short || !has_no_suffix(inst.op));
        insts.retain(|inst| {
            inst.form == Form::Short || !isa.has_form(inst.op, Form::Short) || inst.op.info().src_count() > 0
        });
        insts.extend(insts.clone().into_iter().flat_map(|inst| with_high_halves(isa, inst)));
        let listing = spelled_by_llvm24(isa, &insts);
        assert_eq!(instruction_lines(&listing).count(), insts.len());
        for (&inst, line) in insts.iter().zip(instruction_lines(&listing)) {
            let read = isa.parse(line).map(|parsed| bytes(isa, parsed.first));
            if read != Ok(bytes(isa, inst)) {
                failures.push(format!("{}: {line} is {}: {read:?}", isa.subtarget().processor, isa.display(&[inst])));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
