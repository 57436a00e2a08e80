//! Whole programs, which are linked and then run on the emulator.

use super::{contains, hipcc, project, with_own_cache};

const MAIN: &str = r#"#include <stdio.h>
__device__ int square(int);
__global__ void fill(int *out) {
    int id = __builtin_amdgcn_workitem_id_x();
    out[id] = square(id);
}
int main(int count, char **) {
    int *out;
    hipHostMalloc((void **)&out, 16, 0);
    fill<<<1, 3 + count>>>(out);
    hipDeviceSynchronize();
    printf("%d %d %d", out[1], out[2], out[3]);
}
"#;
const SQUARE: &str = "__device__ int square(int x) { return x * x; }";

#[test]
#[ignore = "needs LLVM 22"]
fn a_program_runs_on_each_processor_and_its_fault_has_a_line() {
    let folder = project(&[("main.cpp", MAIN), ("square.cpp", SQUARE)]);
    for flags in ["-O0 -include square.cpp", "-O2 -fgpu-rdc square.cpp"] {
        hipcc(&folder, &format!("main.cpp {flags} -g --offload-arch=gfx942 --offload-arch=gfx1100 -o app")).bytes();
        for device in ["gfx942", "gfx1100"] {
            assert_eq!(with_own_cache(&folder, &format!("wavelift exec --device {device} -- ./app")).text(), "1 4 9");
        }
        with_own_cache(&folder, "wavelift exec -- ./app one-more").assert_failed(1, "main.cpp:5:13");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn wavelifts_optimizer_takes_the_place_of_llvms_for_the_device_alone() {
    let sum = "__device__ int twice(int x) { return 2 * x; }
        extern \"C\" __global__ void k(int *out) { int sum = 0; for (int i = 0; i < 7; i++) sum += twice(i); *out = sum; }
        #if defined(__OPTIMIZE__) == defined(__HIP_DEVICE_COMPILE__)
        #error clang should optimize for the host and no other
        #endif";
    let folder = project(&[("k.hip", sum)]);
    hipcc(&folder, "-O2 --wavelift-optimize -c k.hip").bytes();
    let assembly = hipcc(&folder, "-O2 --wavelift-optimize --offload-device-only -S k.hip -o -").text();
    assert!(assembly.contains(", 42") && !assembly.contains("scratch_"), "{assembly}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_soname_is_that_of_the_hip_that_clang_finds() {
    let folder = project(&[("k.hip", "__global__ void k() {} int main() {}")]);
    hipcc(&folder, "-c k.hip").bytes();
    std::fs::create_dir_all(folder.path("rocm/bin")).unwrap();
    for (release, soname) in [(5, "libamdhip64.so.5\0"), (6, "libamdhip64.so.6\0"), (99, "libamdhip64.so\0")] {
        folder.write("rocm/bin/.hipVersion", format!("HIP_VERSION_MAJOR={release}\nHIP_VERSION_MINOR=1\n"));
        with_own_cache(&folder, "wavelift hipcc --rocm-path=rocm k.o -o app").bytes();
        let program = folder.read("app");
        assert!(contains(&program, soname) && !contains(&program, "/cache/"), "{release}");
        with_own_cache(&folder, "wavelift exec -- ./app").bytes();
    }
}
