use std::process::Command;

use wavelift_object::metadata::yaml;
use wavelift_object::read::CodeObject;
use wavelift_target::{Processor, TargetId};

use crate::{descriptor, linking, metadata, sample};

/// Runs an LLVM tool on `input`, and gives what it writes to standard output. It must not complain.
fn tool(name: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(name).args(arguments).arg(file.path()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn assemble(processor: &str, text: &str) -> Vec<u8> {
    tool("llvm-mc-22", &["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={processor}"), "-filetype=obj"], text.as_bytes())
}

#[test]
#[ignore = "needs LLVM 22"]
fn lld_links_the_relocatable_to_the_same_meaning() {
    linking::check_linked_sample(&tool(
        "ld.lld-22",
        &["-shared", "-o", "-"],
        &sample::object().to_relocatable().unwrap(),
    ));
}

#[test]
#[ignore = "needs LLVM 22"]
fn readelf_finds_the_exports_through_both_hash_tables() {
    let linked = sample::object().to_linked().unwrap();
    tool("llvm-readelf-22", &["--all"], &linked);
    let listing = String::from_utf8(tool("llvm-readelf-22", &["--hash-symbols"], &linked)).unwrap();
    assert_eq!(listing.matches("scale.kd").count(), 2, "{listing}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn directives_give_llvms_descriptors() {
    let mut random = fastrand::Rng::with_seed(3);
    for processor in Processor::supported() {
        let all: Vec<_> =
            (0..30).map(|_| descriptor::random_directives(TargetId::new(processor), &mut random)).collect();
        let block = |(index, directives)| format!(".amdhsa_kernel k{index}\n{directives}.end_amdhsa_kernel\n");
        let bytes = assemble(processor.name, &all.iter().enumerate().map(block).collect::<String>());
        let file = CodeObject::parse(&bytes).unwrap();
        for (index, directives) in all.iter().enumerate() {
            let symbol = file.symbols.iter().find(|symbol| symbol.name == format!("k{index}.kd")).unwrap();
            assert_eq!(file.descriptor_at(symbol).ok(), directives.finish().ok(), "{processor}\n{directives}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_awkward_strings_as_they_were_meant() {
    let metadata = metadata::awkward();
    let bytes = assemble("gfx942", &format!(".amdgpu_metadata\n{}.end_amdgpu_metadata\n", metadata.to_yaml()));
    assert_eq!(CodeObject::parse(&bytes).unwrap().metadata().unwrap(), Some(metadata));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_model_holds_all_that_llc_writes() {
    let module = r#"
        define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %n, ptr addrspace(3) align 16 %y, i8 %c)
            "uniform-work-group-size"="true" "amdgpu-max-num-workgroups"="2,3,4" "device-init"
            !kernel_arg_type !0 !kernel_arg_type_qual !1 !kernel_arg_access_qual !2 !reqd_work_group_size !3
            !work_group_size_hint !3 !vec_type_hint !4 { ret void }
        !llvm.printf.fmts = !{!5}
        !opencl.ocl.version = !{!6}
        !0 = !{!"int*", !"float4*", !"char"}
        !1 = !{!"const restrict", !"volatile", !"pipe"}
        !2 = !{!"read_only", !"none", !"none"}
        !3 = !{i32 8, i32 2, i32 1}
        !4 = !{<4 x i32> poison, i32 1}
        !5 = !{!"1:1:4:%d\5Cn"}
        !6 = !{i32 2, i32 0}"#;
    for processor in ["-mcpu=gfx942", "-mcpu=gfx1100"] {
        let llc = |kind| tool("llc-22", &["-mtriple=amdgcn-amd-amdhsa", processor, kind, "-o", "-"], module.as_bytes());
        let bytes = llc("-filetype=obj");
        let file = CodeObject::parse(&bytes).unwrap();
        let note = file.metadata_notes().next().unwrap().data;
        assert_eq!(file.metadata().unwrap().unwrap().to_yaml(), yaml::from_msgpack(note).unwrap());
        assert_eq!(file.metadata().unwrap().unwrap().to_msgpack(), note);
        let assembly = String::from_utf8(llc("-filetype=asm")).unwrap();
        let text = assembly.split_once(".amdgpu_metadata").unwrap().1.split_once("\t.end_amdgpu_metadata").unwrap().0;
        assert_eq!(yaml::to_msgpack(text).unwrap(), note);
    }
}
