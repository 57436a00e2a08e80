//! Holds the processor table against LLVM 22, row by row.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use wavelift_target::{Features, Processor, Subtarget, TargetId, Usage, WaveSize};

fn llc(arguments: &[&str], module: &str) -> Output {
    let mut command = Command::new("llc-22");
    command.arg("-mtriple=amdgcn-amd-amdhsa").args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(module.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

/// The numbers that follow `label` in the text.
fn numbers_after(text: &str, label: &str) -> Vec<u32> {
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
    text.split(label).skip(1).map(number).collect()
}

fn names(processor: &Processor) -> impl Iterator<Item = &'static str> {
    processor.aliases.iter().copied().chain([processor.name])
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_table_has_the_processors_that_llvm_has() {
    let help = text(llc(&["-mcpu=help"], "").stderr);
    let listed =
        help.lines().filter(|line| line.contains("- Select the")).filter_map(|line| line.split_whitespace().next());
    let theirs: BTreeSet<_> = listed.filter(|name| !name.starts_with("generic")).collect();
    assert_eq!(Processor::all().iter().flat_map(names).collect::<BTreeSet<_>>(), theirs);
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_name_gives_llvms_e_flags() {
    for processor in Processor::all() {
        for name in names(processor) {
            let object = llc(&[&format!("-mcpu={name}"), "-filetype=obj"], "").stdout;
            assert_eq!(object[0x30..0x34], TargetId::new(processor).e_flags().to_le_bytes(), "{name}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn limits_on_lds_and_scratch_are_llvms() {
    let module = "@lds = addrspace(3) global [1000000 x i8] poison
        define amdgpu_kernel void @k() {
          %stack = alloca [20000000 x i8], addrspace(5)
          store volatile i8 0, ptr addrspace(3) @lds
          store volatile i8 0, ptr addrspace(5) %stack
          ret void
        }";
    for processor in Processor::all() {
        let errors = text(llc(&[&format!("-mcpu={processor}")], module).stderr);
        let limit =
            |what| numbers_after(errors.lines().find(|line| line.contains(what)).unwrap(), "exceeds limit (")[0];
        assert_eq!(processor.lds_bytes, limit("local memory"), "{processor}");
        assert_eq!(Subtarget::new(TargetId::new(processor)).max_scratch_bytes(), limit("stack frame"), "{processor}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn occupancy_and_register_counts_are_llvms() {
    // VGPRs, SGPRs, KiB of LDS and the workgroup size.
    let kernels = [
        (1, 10, 0, 64),
        (25, 10, 0, 64),
        (65, 10, 0, 64),
        (97, 10, 0, 256),
        (129, 10, 0, 64),
        (250, 10, 0, 64),
        (4, 96, 0, 256),
        (4, 10, 16, 256),
        (4, 10, 5, 64),
        (4, 10, 0, 768),
    ];
    let mut module = String::new();
    for (index, (vgprs, sgprs, kib, size)) in kernels.into_iter().enumerate() {
        module += &format!(
            "define amdgpu_kernel void @k{index}() \"amdgpu-flat-work-group-size\"=\"{size},{size}\" \"amdgpu-lds-size\"=\"{}\" {{
               call void asm sideeffect \"\", \"~{{v{}}},~{{s{}}},~{{vcc}}\"()
               ret void
             }}\n",
            kib * 1024, vgprs - 1, sgprs - 1,
        );
    }
    for processor in Processor::supported() {
        let default = Subtarget::new(TargetId::new(processor));
        let mut modes = vec![(default, "")];
        if default.is_wave32() && processor.supports_wave(WaveSize::Wave64) {
            modes.push((Subtarget { wave: WaveSize::Wave64, cumode: true, ..default }, "+wavefrontsize64,+cumode"));
        }
        for (subtarget, attributes) in modes {
            let assembly = text(llc(&[&format!("-mcpu={processor}"), &format!("-mattr={attributes}")], &module).stdout);
            let [waves, all_sgprs, numbered, all_vgprs, blocks] =
                ["; Occupancy: ", "; TotalNumSgprs: ", ".numbered_sgpr, ", "; NumVgprs: ", "; VGPRBlocks: "]
                    .map(|label| numbers_after(&assembly, label));
            for (index, (_, _, kib, workgroup_size)) in kernels.into_iter().enumerate() {
                let (sgprs, vgprs) = (all_sgprs[index], all_vgprs[index]);
                let context = format!("{subtarget:?} {:?}", kernels[index]);
                let usage = Usage { sgprs, vgprs, lds_bytes: kib * 1024, workgroup_size };
                assert_eq!(subtarget.occupancy(usage).waves, waves[index], "{context}");
                assert_eq!(numbered[index] + subtarget.extra_sgprs(true, false), sgprs, "{context}");
                // Where something else limits occupancy, LLVM asks for more VGPRs than the kernel uses.
                if subtarget.waves_with_vgprs(vgprs) == waves[index] {
                    assert_eq!(vgprs.div_ceil(subtarget.vgpr_encoding_granule()) - 1, blocks[index], "{context}");
                }
            }
        }
    }
}

/// clang lists the features that its builtins depend on.
#[test]
#[ignore = "needs LLVM 22"]
fn features_that_clang_lists_are_on_the_row() {
    let spelling = |name: &str| name.to_ascii_lowercase().replace('_', "-");
    let mut listed = Vec::new();
    for processor in Processor::supported() {
        let mut clang = Command::new("clang-22");
        clang.args(["-cc1", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", processor.name, "-emit-llvm", "-o", "-"]);
        let mut child = clang.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"void f(void) {}").unwrap();
        let ir = text(child.wait_with_output().unwrap().stdout);
        let features = ir.split("\"target-features\"=\"").nth(1).unwrap().split('"').next().unwrap().replace('+', "");
        listed.push((processor, features.split(',').map(str::to_owned).collect::<BTreeSet<_>>()));
    }
    let mut compared = 0;
    for (name, feature) in Features::ALL.iter_names() {
        for (processor, features) in &listed {
            if features.contains(&spelling(name)) {
                assert!(processor.has(feature), "{processor} lacks {name}");
                compared += 1;
            }
        }
    }
    assert!(compared > 200, "clang listed only {compared} of the table's features");
}
