//! The objects that llvm-mc makes of the same sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use wavelift_object::RelocationKind;
use wavelift_object::read::{CodeObject, Symbol};

use crate::{KERNEL, linked, listing, object};

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn llvm_mc(source: &str, folder: &Path) -> Vec<u8> {
    let (path, processor) = (folder.join("k.s"), object(source).target.processor.name);
    fs::write(&path, source).unwrap();
    let flags = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &format!("-mcpu={processor}")];
    run(Command::new("llvm-mc-22").args(flags).arg(path))
}

/// All that a linker takes from a relocatable, in a form that does not depend on the order of its tables.
fn contents(file: &[u8]) -> BTreeSet<String> {
    let object = CodeObject::parse(file).unwrap();
    let place = |symbol: &Symbol, addend: i64| match symbol.section {
        Some(section) => format!("{}+{}", object.sections[section].name, symbol.value as i64 + addend),
        None => format!("{}+{}", symbol.name, symbol.value as i64 + addend),
    };
    let mut facts = BTreeSet::from([format!("{:#x} {}", object.e_flags, object.version)]);
    for section in object.sections.iter().filter(|section| section.is_allocated && section.size != 0) {
        let (name, flags) = (&section.name, (section.sh_type, section.is_writable, section.is_executable));
        facts.insert(format!("{name} {flags:?} size {} align {}", section.size, section.align));
        facts.extend(section.data.chunks(32).enumerate().map(|(row, bytes)| format!("{name} row {row} {bytes:02x?}")));
    }
    for relocation in &object.relocations {
        let (section, symbol) = (&object.sections[relocation.section.unwrap()], relocation.symbol.as_ref().unwrap());
        if section.is_allocated {
            let target = place(symbol, relocation.addend);
            facts.insert(format!("{}+{} {} {target}", section.name, relocation.offset, relocation.kind));
        }
    }
    for symbol in object.symbols.iter().filter(|symbol| !symbol.name.is_empty() && !symbol.name.starts_with(".L")) {
        let Symbol { name, kind, binding, visibility, size, .. } = symbol;
        if !name.starts_with(".amdgcn.")
            && !name.starts_with("UC_VERSION_")
            && !matches!(kind, wavelift_object::SymbolKind::Other(_))
        {
            facts.insert(format!("{name} {kind:?} {binding:?} {visibility:?} size {size} at {}", place(symbol, 0)));
        }
    }
    facts
}

fn assert_same(ours: &[u8], theirs: &[u8]) {
    let (ours, theirs) = (contents(ours), contents(theirs));
    let only = |a: &BTreeSet<String>, b| a.difference(b).take(3).cloned().collect::<Vec<_>>();
    assert!(ours == theirs, "only ours: {:#?}\nonly LLVM's: {:#?}", only(&ours, &theirs), only(&theirs, &ours));
}

/// Holds our object against LLVM's, then disassembles what ld.lld makes of that and assembles it again.
fn check(source: &str) {
    let folder = tempfile::tempdir().unwrap();
    let theirs = llvm_mc(source, folder.path());
    assert_same(&object(source).to_relocatable().unwrap(), &theirs);
    let [input, output] = ["k.o", "k.hsaco"].map(|name| folder.path().join(name));
    fs::write(&input, &theirs).unwrap();
    run(Command::new("ld.lld-22").args(["-shared", "--threads=1"]).arg(input).arg("-o").arg(&output));
    let file = fs::read(output).unwrap();
    let text = listing(&file);
    assert!(!text.contains("\t.long 0x") || !text.contains(" ; v_"), "an instruction is written as data");
    let again = linked(&text);
    assert_eq!(listing(&again).lines().zip(text.lines()).find(|(a, b)| a != b), None);

    // Only the distances between sections may differ, and those are where LLVM's relocatable has relocations.
    let [before, after, relocatable] = [&file, &again, &theirs].map(|file| CodeObject::parse(file).unwrap());
    let code =
        |object: &CodeObject| object.sections.iter().find(|section| section.name == ".text").unwrap().data.to_vec();
    let (before, after) = (code(&before), code(&after));
    let is_distance = |kind| matches!(kind, RelocationKind::Rel32Lo | RelocationKind::GotPcRel32Lo);
    let distances = relocatable.relocations.iter().filter(|relocation| is_distance(relocation.kind)).count();
    assert_eq!(before.len(), after.len());
    assert!(before.chunks(4).zip(after.chunks(4)).filter(|(a, b)| a != b).count() <= distances);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_handwritten_kernel_assembles_as_in_llvm() {
    check(KERNEL);
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_our_disassembly() {
    let (text, folder) = (listing(&linked(KERNEL)), tempfile::tempdir().unwrap());
    assert_same(&object(&text).to_relocatable().unwrap(), &llvm_mc(&text, folder.path()));
}

/// Each directive is tried alone, so that two which swapped their bits would show.
#[test]
#[ignore = "needs LLVM 22"]
fn each_directive_gives_the_descriptor_that_it_does_in_llvm() {
    let everywhere = "group_segment_fixed_size 768, private_segment_fixed_size 20, kernarg_size 56, user_sgpr_count 11,
        user_sgpr_dispatch_ptr 1, user_sgpr_queue_ptr 1, user_sgpr_kernarg_segment_ptr 1, user_sgpr_dispatch_id 1,
        user_sgpr_private_segment_size 1, enable_private_segment 1, system_sgpr_workgroup_id_x 0,
        system_sgpr_workgroup_id_y 1, system_sgpr_workgroup_id_z 1, system_sgpr_workgroup_info 1,
        system_vgpr_workitem_id 2, reserve_vcc 0, float_round_mode_32 2, float_round_mode_16_64 3,
        float_denorm_mode_32 2, float_denorm_mode_16_64 1, fp16_overflow 1, exception_fp_ieee_invalid_op 1,
        exception_fp_denorm_src 1, exception_fp_ieee_div_zero 1, exception_fp_ieee_overflow 1,
        exception_fp_ieee_underflow 1, exception_fp_ieee_inexact 1, exception_int_div_zero 1";
    let cdna = "user_sgpr_kernarg_preload_length 5, ieee_mode 0, dx10_clamp 0, tg_split 1";
    let rdna = "wavefront_size32 1, workgroup_processor_mode 0, memory_ordered 0, forward_progress 0,
        inst_pref_size 255, round_robin_scheduling 1";
    let folder = tempfile::tempdir().unwrap();
    for (target, own, required) in [("gfx942", cdna, ".amdhsa_accum_offset 4\n"), ("gfx1200", rdna, "")] {
        let directives: Vec<_> = everywhere.split(',').chain(own.split(',')).map(str::trim).collect();
        let mut source = format!(".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n.amdhsa_code_object_version 4\n");
        for (index, directive) in directives.iter().enumerate() {
            source += &format!(
                ".text\n.p2align 8\nk{index}: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k{index}\n.amdhsa_{directive}
                .amdhsa_next_free_vgpr {index}\n.amdhsa_next_free_sgpr {index}\n{required}.end_amdhsa_kernel\n"
            );
        }
        let rows =
            |file: &[u8]| Vec::from_iter(contents(file).into_iter().filter(|fact| fact.starts_with(".rodata row")));
        let ours = rows(&object(&source).to_relocatable().unwrap());
        assert!(ours.len() >= directives.len());
        assert_eq!(ours, rows(&llvm_mc(&source, folder.path())), "{target}");
    }
}

/// Takes a sample of the corpus through llc, or else every file in the folder that `WAVELIFT_ASM_SOURCES` names.
#[test]
#[ignore = "needs ../shared"]
fn shared_llc_output_assembles_as_in_llvm() {
    let paths: Vec<PathBuf> = match env::var_os("WAVELIFT_ASM_SOURCES") {
        Some(folder) => fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect(),
        None => {
            let judge = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/judge");
            let list = run(Command::new(judge).args(["list", "--target", "all", "--skip", "llvm/*", "--every", "61"]));
            String::from_utf8(list)
                .unwrap()
                .lines()
                .filter_map(|line| line.split_whitespace().last())
                .map(PathBuf::from)
                .collect()
        }
    };
    let passes = |path: &&PathBuf| {
        let source = if path.extension().is_some_and(|extension| extension == "ll") {
            let processor = format!("-mcpu={}", path.file_stem().unwrap().display());
            run(Command::new("llc-22").args(["-O3", "-mtriple=amdgcn-amd-amdhsa", &processor, "-o", "-"]).arg(path))
        } else {
            fs::read(path).unwrap()
        };
        std::panic::catch_unwind(|| check(str::from_utf8(&source).unwrap()))
            .inspect_err(|_| eprintln!("in {}", path.display()))
            .is_ok()
    };
    assert!(paths.len() > 20);
    assert_eq!(paths.iter().filter(passes).count(), paths.len());
}
