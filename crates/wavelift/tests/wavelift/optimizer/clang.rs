//! What `clang -O0` emits, with and without the device libraries.

use std::path::Path;

use crate::support::Folder;

const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];

fn compile_hip(folder: &Folder, target: &str) {
    let flags = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -O0 -w -emit-llvm -c";
    folder.run(&format!("clang-22 {flags} --offload-arch={target} source -o k.bc")).bytes();
}

/// What `@k` writes when `k.bc` is compiled with these flags.
fn run(folder: &Folder, flags: &str, launch: &str, bytes: usize) -> Vec<u8> {
    folder.run(&format!("wavelift compile k.bc --verify -o k.hsaco {flags}")).bytes();
    folder.run(&format!("wavelift run k.hsaco --kernel k {launch} in:in.bin out:out.bin:{bytes}")).bytes();
    folder.read("out.bin")
}

#[test]
#[ignore = "needs LLVM 22"]
fn unoptimized_cpp_gives_what_the_host_does() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(1));
    let input: Vec<u8> = (0..4 * 66).map(|_| rng.u8(..)).collect();
    folder.write("source", include_str!("language.hip"));
    folder.write("in.bin", &input);
    folder.run("clang-22 -x c++ -fno-rtti -fno-exceptions -fsigned-char -w source -o host").bytes();
    let expected = folder.pipe(&input, folder.path("host").to_str().unwrap()).bytes();
    assert_eq!(expected.len(), 4 * 8 * 64);
    for target in TARGETS {
        compile_hip(&folder, target);
        assert_eq!(run(&folder, "--optimize", "--grid 64 --workgroup 64", expected.len()), expected, "{target}");
    }
}

/// Copies the libraries into the folder, and says whether OpenCL's is among them.
fn copy_device_libraries(folder: &Folder) -> bool {
    let path = std::env::var_os("WAVELIFT_DEVICE_LIBS").expect("WAVELIFT_DEVICE_LIBS must name the folder of ocml.bc");
    let copy = |name| std::fs::copy(Path::new(&path).join(name), folder.path(name));
    copy("ocml.bc").and(copy("ockl.bc")).expect("ocml.bc and ockl.bc must be in WAVELIFT_DEVICE_LIBS");
    copy("opencl.bc").is_ok()
}

/// Checks the kernel of `math.cl` or `math.hip`. Large arguments take the libraries' slow reduction.
fn check_math(folder: &Folder, target: &str) {
    let input: Vec<f32> = (0..96).map(|index| 0.05 * 1.27_f32.powi(index)).collect();
    folder.write("in.bin", input.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());
    let functions = |&x: &f32| {
        let (reciprocal, x) = (f64::from(1.0 / x), f64::from(x));
        [x.sin(), x.cos(), reciprocal.exp(), x.powf(0.3_f32.into()), x.atan2(2.0), x.ln(), x.tan()]
    };
    let expected: Vec<f64> = input.iter().flat_map(functions).collect();
    for flags in ["--device-libs .", "--device-libs . --optimize"] {
        let found = run(folder, flags, "--grid 96 --workgroup 32", 4 * expected.len());
        for (at, (&bytes, expected)) in found.as_chunks().0.iter().zip(&expected).enumerate() {
            let found = f64::from(f32::from_le_bytes(bytes));
            // OpenCL's division may be off by 2.5 ulp, which the exponential magnifies.
            let tolerance = if at % 7 == 2 { 1e-5 } else { 5e-7 } * expected.abs();
            assert!((found - expected).abs() <= tolerance, "{target} {flags}: {at} is {found}, not {expected}");
        }
    }
    let ir = folder.run("wavelift compile k.bc --device-libs . --optimize --emit ir").text();
    for gone in ["alloca", "@__oclc_", "@__ocml_", "@__ockl_", "@_Z", ", ptr %"] {
        assert!(!ir.lines().any(|line| !line.starts_with("define") && line.contains(gone)), "{gone} in\n{ir}");
    }
    assert!(ir.contains("\"amdgpu-no-hostcall-ptr\""), "{ir}");
}

#[test]
#[ignore = "needs LLVM 22 and ROCm's device libraries"]
fn device_libraries_serve_an_opencl_kernel() {
    let folder = Folder::new();
    let define = if copy_device_libraries(&folder) { " -DHAS_OPENCL_LIBRARY" } else { "" };
    folder.write("k.cl", include_str!("math.cl"));
    for target in TARGETS {
        let flags = format!("--target=amdgcn-amd-amdhsa -mcpu={target} -O0 -nogpulib -emit-llvm{define}");
        folder.run(&format!("clang-22 {flags} -c k.cl -o k.bc")).bytes();
        check_math(&folder, target);
    }
}

#[test]
#[ignore = "needs LLVM 22 and ROCm's device libraries"]
fn device_libraries_serve_a_hip_kernel() {
    let folder = Folder::new();
    copy_device_libraries(&folder);
    folder.write("source", include_str!("math.hip"));
    for target in TARGETS {
        compile_hip(&folder, target);
        check_math(&folder, target);
    }
}
