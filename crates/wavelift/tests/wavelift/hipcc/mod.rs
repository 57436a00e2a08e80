//! `wavelift hipcc`. The sources include `prelude.h`, and need neither HIP's headers nor the device libraries.

mod clang;
mod programs;

use std::os::unix::fs::PermissionsExt;

use crate::support::{Folder, Ran};

const HIPCC: &str = "wavelift hipcc -nogpuinc -nogpulib -include prelude.h";
const ANSWER: &str = "extern \"C\" __global__ void k(int *out) { *out = 42; }\n";

fn project(sources: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write("prelude.h", include_str!("prelude.h"));
    sources.iter().for_each(|(name, text)| folder.write(name, text));
    folder
}

fn hipcc(folder: &Folder, arguments: &str) -> Ran {
    with_own_cache(folder, &format!("{HIPCC} {arguments}"))
}

/// The HIP library is unpacked in the folder, and not among the user's files.
fn with_own_cache(folder: &Folder, line: &str) -> Ran {
    let output = folder.command(line).env("XDG_CACHE_HOME", folder.path("cache")).output().unwrap();
    Ran { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
}

fn write_script(folder: &Folder, name: &str, commands: &str) {
    // A file that this process has had open for writing can stay busy in a child that another thread starts.
    folder.write("script", format!("#!/bin/sh\n{commands}\n"));
    folder.run(&format!("cp script {name}")).bytes();
    std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// What the kernel `k` in `file` stores.
#[track_caller]
fn answer(folder: &Folder, file: &str, device: &str) -> i32 {
    let line = format!("wavelift run {file} --device {device} --strict --kernel k --grid 1 --workgroup 1 out:-:1xi32");
    folder.run(&line).text().trim().parse().unwrap()
}

fn contains(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_code_object_is_what_compile_makes_of_clangs_ir() {
    let folder = project(&[("k.hip", ANSWER)]);
    let device = "k.hip -O2 -fuse-cuid=none --offload-arch=gfx1100 --offload-device-only";
    hipcc(&folder, &format!("{device} -emit-llvm -c -o k.bc")).bytes();
    let expected = folder.run("wavelift compile --optimize k.bc -o -").bytes();
    // Each of these would have LLVM make the code, or another `lld` link it.
    write_script(&folder, "lld", "exit 1");
    for flags in ["-c", "--offload-new-driver", "-fno-offload-lto", "-foffload-lto=thin", "-B ."] {
        hipcc(&folder, &format!("{device} {flags} --no-gpu-bundle-output -o k.hsaco")).bytes();
        assert!(folder.read("k.hsaco") == expected, "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_object_has_code_for_each_processor() {
    let source = "extern \"C\" __global__ void k(int *out) { *out = __AMDGCN_WAVEFRONT_SIZE; }
        static_assert(__AMDGCN_WAVEFRONT_SIZE == __AMDGCN_WAVEFRONT_SIZE__, \"\");";
    let folder = project(&[("k.cpp", source)]);
    let targets = "--offload-arch=gfx90a:xnack-:sramecc+ --offload-arch=gfx1100";
    hipcc(&folder, &format!("-Werror -c k.cpp {targets} -o k.o")).bytes();
    assert_eq!(answer(&folder, "k.o", "gfx90a:sramecc+:xnack-"), 64);
    assert_eq!(answer(&folder, "k.o", "gfx1100"), 32);
    assert!(folder.run("wavelift inspect k.o").text().contains("gfx90a:sramecc+:xnack-"));

    hipcc(&folder, "--genco k.cpp --offload-arch=gfx1100 -mwavefrontsize64 -o k.hipfb").bytes();
    assert_eq!(answer(&folder, "k.hipfb", "gfx1100"), 64);
}

#[test]
#[ignore = "needs LLVM 22"]
fn without_a_processor_the_environment_or_the_default_decides() {
    let folder = project(&[("k.cu", ANSWER)]);
    let mut command = folder.command(&format!("{HIPCC} --genco k.cu -o k.hipfb"));
    assert!(command.env_remove("HCC_AMDGPU_TARGET").status().unwrap().success());
    assert_eq!(answer(&folder, "k.hipfb", "gfx942"), 42);
    assert!(command.env("HCC_AMDGPU_TARGET", "gfx1030,gfx1201").status().unwrap().success());
    assert_eq!([answer(&folder, "k.hipfb", "gfx1030"), answer(&folder, "k.hipfb", "gfx1201")], [42, 42]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn unused_device_functions_are_dropped_with_what_they_name() {
    let unused = "__device__ int missing(); extern __device__ int absent;
        __device__ int never_called() { return missing() + absent; }
        struct Shape { __device__ virtual int sides(); };
        __device__ int Shape::sides() { return missing(); }";
    let folder = project(&[("k.hip", &format!("{ANSWER}{unused}"))]);
    for level in ["-O0", "-O2"] {
        hipcc(&folder, &format!("--genco k.hip {level} -o k.hipfb")).bytes();
        assert_eq!(answer(&folder, "k.hipfb", "gfx942"), 42);
        assert!(!contains(&folder.read("k.hipfb"), "never_called"));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_is_used_must_be_defined() {
    for (declaration, value) in
        [("__device__ int missing()", "missing()"), ("extern __device__ int missing", "missing")]
    {
        let folder =
            project(&[("k.hip", &format!("{declaration}; __global__ void k(int *out) {{ *out = {value}; }}"))]);
        hipcc(&folder, "-c k.hip").assert_failed(1, "missing");
        assert!(!folder.path("k.o").exists());
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_fault_shows_its_source_line() {
    let source =
        "__device__ void put(int *at) {\n  *at = 1;\n}\nextern \"C\" __global__ void k(int *out) { put(out + 9); }";
    let folder = project(&[("k.hip", source)]);
    for level in ["-O0", "-O2"] {
        hipcc(&folder, &format!("-g {level} -c k.hip")).bytes();
        folder.run("wavelift run k.o --kernel k --grid 1 --workgroup 1 out:-:1xi32").assert_failed(1, "k.hip:2:7");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn response_files_are_read_and_dependency_files_written() {
    let source = "#include \"value.h\"\nextern \"C\" __global__ void k(int *out) { *out = VALUE + sizeof NAME; }";
    let folder = project(&[("a b.cpp", source), ("value.h", "#define VALUE 30\n")]);
    folder.write("outer", "\u{feff}-c\r\n@inner\r\n'-DNAME=\"it\\'s $1\"'\r\n-MD -MT not-a-source.cpp -MF k.d -o k.o");
    folder.write("inner", Vec::from_iter("\u{feff}\"a b.cpp\"".encode_utf16().flat_map(u16::to_le_bytes)));
    hipcc(&folder, "@outer").bytes();
    assert_eq!(answer(&folder, "k.o", "gfx942"), 38);
    let dependencies = String::from_utf8(folder.read("k.d")).unwrap();
    assert!(
        dependencies.starts_with("not-a-source.cpp: a\\ b.cpp ") && dependencies.contains("value.h"),
        "{dependencies}"
    );
}

#[test]
fn a_response_file_may_not_include_itself() {
    hipcc(&project(&[("flags", "-c @flags")]), "@flags").assert_failed(2, "response files include each other");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_same_call_gives_the_same_object() {
    let folder = project(&[("k.hip", ANSWER)]);
    let build = || (hipcc(&folder, "-g -c k.hip").bytes(), folder.read("k.o"));
    assert!(build() == build());
}

#[test]
#[ignore = "needs LLVM 22"]
fn device_assembly_and_relocatables_are_our_own() {
    let folder = project(&[("k.hip", ANSWER)]);
    let device = "k.hip -O2 -fuse-cuid=none --offload-device-only";
    hipcc(&folder, &format!("{device} -emit-llvm -S -o k.ll")).bytes();
    let assembly = folder.run("wavelift compile --optimize k.ll --emit asm").text();
    assert_eq!(hipcc(&folder, &format!("{device} -S -o -")).text(), assembly);
    hipcc(&folder, &format!("{device} -S")).bytes();
    assert_eq!(folder.read("k-hip-amdgcn-amd-amdhsa-gfx942.s"), assembly.as_bytes());
    hipcc(&folder, "k.hip -O2 -fuse-cuid=none -c -save-temps").bytes();
    let saved = folder.read("k-hip-amdgcn-amd-amdhsa-gfx942.out.s");
    assert!(contains(&saved, "global_store_dword") && contains(&saved, ".private_segment_fixed_size: 0"));
    hipcc(&folder, &format!("{device} -c -fhip-emit-relocatable -o k.o")).bytes();
    assert!(folder.read("k.o") == folder.run("wavelift compile --optimize k.ll --emit obj -o -").bytes());
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_wavelift_cannot_make_is_refused_before_anything_is_written() {
    let folder = project(&[("k.hip", ANSWER), ("k.cl", "kernel void k() {}")]);
    for (arguments, message) in [
        ("-c k.hip --offload-arch=gfx803", "gfx803"),
        ("-c k.hip -Xoffload-linker --gc-sections", "does not take --gc-sections"),
        ("-S k.hip", "-S needs --offload-device-only"),
    ] {
        hipcc(&folder, &format!("{arguments} -o out")).assert_failed(2, message);
        assert!(!folder.path("out").exists());
    }
    hipcc(&folder, "-c k.hip -o").assert_failed(2, "-o needs a value");
    hipcc(&folder, "-c k.cl --target=amdgcn-amd-amdhsa -mcpu=gfx942").assert_failed(1, "amdgcn");
    hipcc(&folder, "-c k.hip --offload-arch=amdgcnspirv").assert_failed(1, "spirv");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_chosen_headers_come_before_the_systems() {
    let folder = project(&[(
        "k.hip",
        "#include <hip/hip_runtime.h>\nextern \"C\" __global__ void k(int *out) { *out = FROM; }",
    )]);
    for (root, value) in [("system/usr", 1), ("rocm", 2)] {
        std::fs::create_dir_all(folder.path(&format!("{root}/include/hip"))).unwrap();
        folder.write(&format!("{root}/include/hip/hip_runtime.h"), format!("#define FROM {value}\n"));
    }
    let flags = "-nogpulib -nohipwrapperinc -include prelude.h --sysroot=system --rocm-path=rocm --hip-version=6.4.0";
    folder.run(&format!("wavelift hipcc {flags} --genco k.hip -o k.hipfb")).bytes();
    assert_eq!(answer(&folder, "k.hipfb", "gfx942"), 2);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_clang_that_is_set_up_to_go_back_to_llvm_is_refused() {
    let folder = project(&[("k.hip", ANSWER)]);
    for flags in ["-fno-offload-lto", "--offload-new-driver -fgpu-rdc"] {
        write_script(&folder, "stubborn", &format!("exec clang++-22 \"$@\" {flags}"));
        let mut command = folder.command(&format!("{HIPCC} k.hip -o out"));
        let output = command.env("WAVELIFT_CLANG", folder.path("stubborn")).output().unwrap();
        assert!(output.status.code() == Some(2) && contains(&output.stderr, "would make device code"), "{output:?}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_input_has_its_own_language() {
    let folder = project(&[
        ("one.cu", "#ifndef __HIP__\n#error\n#endif"),
        ("two.c", "int class;"),
        ("three.s", ".text\n"),
        ("four.cc", "#ifdef __HIP__\n#error\n#endif"),
    ]);
    let inputs = "one.cu -target x86_64-linux-gnu two.c three.s -x c++ four.cc";
    folder.run(&format!("wavelift hipcc -nogpuinc -nogpulib -Werror -c {inputs}")).bytes();
    folder.run("wavelift hipcc -nogpuinc -nogpulib -Werror -c one.cu -target x86_64-linux-gnu").bytes();
    assert!(["one.o", "two.o", "three.o", "four.o"].iter().all(|name| folder.path(name).exists()));
}

#[test]
#[ignore = "needs LLVM 22"]
fn relocatable_device_code_is_linked_from_sources_objects_and_archives() {
    let folder = project(&[
        (
            "k.cpp",
            "__device__ int twice(int); extern __device__ int base;
            extern \"C\" __global__ void k(int *out) { *out = twice(base); }",
        ),
        (
            "twice.cpp",
            "__device__ int twice(int x) { return 2 * x; }
            __device__ int missing(); __device__ int unused() { return missing(); }",
        ),
        ("base.cpp", "__device__ int base = 21;"),
        ("host.cpp", "int on_host;"),
    ]);
    for level in ["-O0", "-O2"] {
        let flags = format!("{level} -g -fPIC -fgpu-rdc --offload-arch=gfx942 --offload-arch=gfx1100");
        hipcc(&folder, &format!("{flags} -c twice.cpp base.cpp")).bytes();
        folder.run("clang++-22 -fPIC -c host.cpp").bytes();
        folder.run("llvm-ar-22 rcs libbase.a base.o host.o").bytes();
        hipcc(&folder, &format!("{flags} -shared k.cpp twice.o host.o -L. -lbase -o libk.so")).bytes();
        assert_eq!([answer(&folder, "libk.so", "gfx942"), answer(&folder, "libk.so", "gfx1100")], [42, 42]);
        let calls = folder.run("wavelift disasm libk.so --target gfx942").text().contains("s_swappc");
        assert_eq!(calls, level == "-O0");
    }
    let for_another = hipcc(&folder, "-fgpu-rdc -shared --offload-arch=gfx1201 twice.o -o libk.so");
    assert!(
        for_another.stderr.contains("warning: no input has relocatable code for gfx1201"),
        "{}",
        for_another.stderr
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_kernel_asks_the_runtime_only_for_what_it_uses() {
    let source = "__device__ __attribute__((noinline)) void *hidden() {
            return ((void **)__builtin_amdgcn_implicitarg_ptr())[INDEX];
        }
        __device__ __attribute__((noinline)) void *fence() { __builtin_amdgcn_s_barrier(); return hidden(); }
        __global__ void k(void **out) { *out = fence(); }";
    let folder = project(&[("k.hip", source)]);
    for (index, used, unused) in [(10, "hostcall_buffer", "heap_v1"), (12, "heap_v1", "hostcall_buffer")] {
        let assembly = hipcc(&folder, &format!("-O2 -DINDEX={index} --genco -S k.hip -o -")).text();
        assert!(assembly.contains(used) && !assembly.contains(unused), "{assembly}");
        assert!(assembly.contains(".uses_dynamic_stack: false"));
    }
}
