//! LLVM 22 as the oracle of the printer and the bitcode reader.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{TOUR, comparable, read};

fn run(program: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new(program);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Each of these tools reads all of its input before it writes.
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// LLVM accepts what is printed, and its bitcode of that reads as the same module as its own text of it.
fn check(text: &[u8], name: &str) {
    let bitcode = run("llvm-as-22", &[], read(text).to_string().as_bytes());
    let (from_bitcode, from_text) = (comparable(read(&bitcode)), comparable(read(run("llvm-dis-22", &[], &bitcode))));
    let difference = from_bitcode.lines().zip(from_text.lines()).find(|(first, second)| first != second);
    assert_eq!((difference, from_bitcode.len()), (None, from_text.len()), "{name}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_agrees_on_the_tour_and_on_newer_flags() {
    check(TOUR.as_bytes(), "the tour");
    let newer = "define range(i128 -5, 18446744073709551616) i128 @f(ptr initializes((0, 4)) %p, float nofpclass(nan pzero) %x, i32 range(i32 -1, 9) %n) memory(read, inaccessiblemem: write) {
        %a = or disjoint i32 %n, 1
        %b = zext nneg i32 %a to i128
        %c = trunc nuw nsw i32 %n to i8
        %d = icmp samesign ult i8 %c, 3
        %e = fpext nnan float %x to double
        %g = getelementptr nusw nuw i8, ptr %p, <2 x i64> splat (i64 4)
        %h = atomicrmw usub_sat ptr %p, i32 1 monotonic, !amdgpu.no.remote.memory !{}
        call void @llvm.experimental.noalias.scope.decl(metadata !0)
        store fp128 0xL00000000000000013FFF000000000000, ptr getelementptr nuw (i8, ptr @f, i64 1)
        ret i128 %b
    }
    !0 = !{!1} !1 = distinct !{!1, !2} !2 = distinct !{!2}";
    check(newer.as_bytes(), "newer flags");
}

#[test]
#[ignore = "needs LLVM 22"]
fn clangs_bitcode_and_text_are_the_same_module() {
    let source = b"typedef struct { float a; int b[3]; } Pair;
        constant Pair pairs[] = {{1.5f, {1, 2, 3}}, {0}};
        static float pick(Pair pair, int i) { return i > 2 ? pair.a : pair.b[i]; }
        kernel void k(global float *out, local int *scratch, int n) {
            for (int i = 0; i < n; i++) out[i] = pick(pairs[i & 1], scratch[i]) / 3;
        }";
    for level in ["-O0", "-O2"] {
        let flags = [
            "-target",
            "amdgcn-amd-amdhsa",
            "-mcpu=gfx942",
            "-nogpulib",
            "-g",
            level,
            "-emit-llvm",
            "-x",
            "cl",
            "-",
            "-o",
            "-",
        ];
        let [bitcode, text] = ["-c", "-S"].map(|form| run("clang-22", &[&flags[..], &[form]].concat(), source));
        assert_eq!(comparable(read(bitcode)), comparable(read(&text)));
        check(&text, level);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_corpus_is_read_and_a_sample_survives_llvm() {
    let (corpus, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus"), tempfile::tempdir().unwrap());
    let entries = |path: &Path| {
        let mut paths: Vec<_> =
            std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    };
    for archive in entries(&corpus).iter().filter(|path| path.to_string_lossy().contains(".tar.")) {
        let arguments =
            ["-xf", archive.to_str().unwrap(), "-C", folder.path().to_str().unwrap(), "--wildcards", "*/gfx942*.ll"];
        run("tar", &arguments, b"");
    }
    let files: Vec<_> =
        entries(folder.path()).iter().flat_map(|suite| entries(suite)).flat_map(|case| entries(&case)).collect();
    assert!(files.len() > 1500, "{} files", files.len());
    for (index, path) in files.iter().enumerate() {
        let (text, name) = (std::fs::read(path).unwrap(), path.to_string_lossy());
        wavelift_ir::read(&text, &name).unwrap_or_else(|error| panic!("{error}"));
        if index % 12 == 0 {
            check(&text, &name);
        }
    }
}
