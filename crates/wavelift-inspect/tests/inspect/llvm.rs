use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wavelift_inspect::bundle::Compression;
use wavelift_inspect::check::{Severity, check_bundle, check_entry};
use wavelift_inspect::scan;
use wavelift_object::metadata::yaml;

use crate::describe::json;
use crate::sample::{Sample, bundle, only_group};

/// Runs a command line in `folder`, and gives what it writes to standard output.
fn run(folder: &Path, line: &str) -> Vec<u8> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Checks that each key of a map of metadata has the same value in the JSON, where the key has no leading dot.
fn assert_agrees(theirs: &rmpv::Value, ours: &Value) {
    match theirs {
        rmpv::Value::Map(entries) => {
            for (key, value) in entries {
                let key = &key.as_str().unwrap()[1..];
                let found = ours.get(key).or(ours["descriptor"].get(key));
                assert_agrees(value, found.unwrap_or_else(|| panic!("{key} is not in the JSON")));
            }
        }
        rmpv::Value::Array(items) => {
            assert_eq!(items.len(), ours.as_array().unwrap().len());
            items.iter().enumerate().for_each(|(index, item)| assert_agrees(item, &ours[index]));
        }
        rmpv::Value::String(text) => assert_eq!(text.as_str(), ours.as_str()),
        rmpv::Value::Boolean(flag) => assert_eq!(Some(*flag), ours.as_bool()),
        number => assert_eq!(number.as_u64(), ours.as_u64().or(ours.as_bool().map(u64::from))),
    }
}

/// Holds each code object of a file against llvm-readobj, checks that it has no errors, and counts its kernels.
fn compare_with_readobj(file: &[u8]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let mut kernels = 0;
    for group in scan(file).unwrap().map(Result::unwrap) {
        assert_eq!(check_bundle(&group), []);
        for entry in group.gpu_entries() {
            assert_eq!(
                check_entry(&group, entry).into_iter().find(|finding| finding.severity == Severity::Error),
                None
            );
            let bytes = group.bytes(entry).unwrap();
            std::fs::write(folder.path().join("object"), bytes).unwrap();
            let notes = String::from_utf8(run(folder.path(), "llvm-readobj-22 --notes object")).unwrap();
            let document = notes.split_once("---\n").unwrap().1.split_once("\n...").unwrap().0;
            let theirs = rmpv::decode::read_value(&mut &yaml::to_msgpack(document).unwrap()[..]).unwrap();
            assert_agrees(&theirs["amdhsa.kernels"], &json(bytes)["kernels"]);
            kernels += theirs["amdhsa.kernels"].as_array().unwrap().len();
        }
    }
    kernels
}

#[test]
#[ignore = "needs LLVM 22 and Debian's librocrand1"]
fn librocrand_agrees_with_readobj_and_has_no_errors() {
    let library = std::fs::read(format!("/usr/lib/{}-linux-gnu/librocrand.so.1", std::env::consts::ARCH)).unwrap();
    assert!(compare_with_readobj(&library) > 100);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_corpus_agrees_with_readobj_and_has_no_errors() {
    let folder = tempfile::tempdir().unwrap();
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/abi.tar.xz");
    std::fs::copy(archive, folder.path().join("abi.tar.xz")).unwrap();
    let listing = String::from_utf8(run(folder.path(), "tar xvf abi.tar.xz")).unwrap();
    let mut kernels = 0;
    // The control-flow cases take llc longest, and have nothing in their metadata that the others lack.
    let sources = listing.lines().filter(|path| !path.contains("/cfg-"));
    for source in sources.filter(|path| path.ends_with("/gfx942.ll") || path.ends_with("/gfx1100.ll")) {
        let processor = Path::new(source).file_stem().unwrap().display();
        run(
            folder.path(),
            &format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj {source} -o out.o"),
        );
        kernels += compare_with_readobj(&run(folder.path(), "ld.lld-22 -shared out.o -o -"));
    }
    assert!(kernels > 50, "{kernels}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn descriptors_that_no_metadata_lists_have_the_bytes_that_llvm_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let other_metadata = ".amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - { .name: absent, .symbol: absent.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4, .sgpr_count: 1, .vgpr_count: 1,
      .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64, .max_flat_workgroup_size: 64 }
.end_amdgpu_metadata
";
    for (processor, directives, metadata) in [
        ("gfx942", ".amdhsa_accum_offset 4\n.amdhsa_user_sgpr_kernarg_preload_length 5", ""),
        ("gfx1200", ".amdhsa_inst_pref_size 200", other_metadata),
        ("gfx904 -mattr=+xnack", ".amdhsa_uses_dynamic_stack 1", other_metadata),
    ] {
        let kernel = |count| {
            format!(
                ".text\n.p2align 8\nk{count}: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k{count}\n{directives}
                .amdhsa_next_free_vgpr {count}\n.amdhsa_next_free_sgpr {count}\n.end_amdhsa_kernel\n"
            )
        };
        std::fs::write(folder.path().join("k.s"), [90, 4, 33].map(kernel).concat() + metadata).unwrap();
        run(folder.path(), &format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -filetype=obj -mcpu={processor} k.s -o k.o"));
        let written = run(folder.path(), "llvm-objcopy-22 -O binary --only-section=.rodata k.o -");
        let expected: String = written.iter().map(|byte| format!("{byte:02x}")).collect();
        let object = json(&std::fs::read(folder.path().join("k.o")).unwrap());
        let mut descriptors: Vec<_> =
            object["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["descriptor"]).collect();
        descriptors.sort_by_key(|descriptor| descriptor["address"].as_u64());
        let bytes: String = descriptors.iter().filter_map(|descriptor| descriptor["bytes"].as_str()).collect();
        assert_eq!((bytes, written.len()), (expected, 3 * 64), "{processor}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn bundles_go_to_and_from_clang_offload_bundler() {
    let folder = tempfile::tempdir().unwrap();
    let (id, object) = ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", Sample::new("gfx90a:xnack-").linked());
    for method in [None, Some(Compression::Zlib), Some(Compression::Zstd)] {
        std::fs::write(folder.path().join("ours"), bundle(&["gfx1100", "gfx90a:xnack-"], method)).unwrap();
        run(
            folder.path(),
            &format!("clang-offload-bundler-22 -type=o -unbundle -input=ours -targets={id} -output=entry"),
        );
        assert_eq!(std::fs::read(folder.path().join("entry")).unwrap(), object);
    }
    let bundler = "clang-offload-bundler-22 -type=o -input=/dev/null -input=entry -output=-";
    for (version, flag) in [(2, ""), (2, " -compress"), (3, " -compress")] {
        let line = format!(
            "env COMPRESSED_BUNDLE_FORMAT_VERSION={version} {bundler} -targets=host-x86_64-unknown-linux-gnu,{id}{flag}"
        );
        let theirs = run(folder.path(), &line);
        let group = only_group(&theirs);
        assert_eq!(group.gpu_entries().map(|entry| group.bytes(entry).unwrap()).collect::<Vec<_>>(), [&object]);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_host_library_from_clang_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"extern "C" int hipLaunchKernel(...), hipConfigureCall(...), hipSetupArgument(void*, long, long), hipLaunchByPtr(void*);
        template <class T> __attribute__((global)) void fill(T* out) { *out = 1; }
        template __attribute__((global)) void fill<float>(float*);"#;
    std::fs::write(folder.path().join("fill.hip"), source).unwrap();
    let clang = "clang-22 -c -fPIC -nogpuinc -nogpulib -fno-hip-new-launch-api --no-offload-new-driver fill.hip";
    run(folder.path(), &format!("{clang} --offload-arch=gfx942 --offload-arch=gfx1100 -o plain.o"));
    run(folder.path(), &format!("{clang} --offload-arch=gfx1201 --offload-compress -cuid=second -o packed.o"));
    assert_eq!(compare_with_readobj(&std::fs::read(folder.path().join("plain.o")).unwrap()), 2);
    assert_eq!(compare_with_readobj(&run(folder.path(), "ld.lld-22 -shared plain.o packed.o -o -")), 3);
}
