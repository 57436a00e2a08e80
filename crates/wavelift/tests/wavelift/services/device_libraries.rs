//! The same services as ROCm's device libraries use them, in our code and in LLVM's.

use std::path::Path;

use wavelift::emulator::{Argument, Buffer, Device, Error};

use super::{launch_on, printed};
use crate::support::Folder;

const WORK_ITEMS: u32 = 384;

/// The code objects of wavelift and of LLVM.
fn build(target: &str, version: u32, printf_kind: &str) -> [Vec<u8>; 2] {
    let path = std::env::var_os("WAVELIFT_DEVICE_LIBS").expect("WAVELIFT_DEVICE_LIBS must name the folder of ockl.bc");
    let folder = Folder::new();
    std::fs::copy(Path::new(&path).join("ockl.bc"), folder.path("ockl.bc")).unwrap();
    folder.write("k.hip", include_str!("kernels.hip"));
    let steps = [
        format!(
            "clang-22 -xhip -nogpuinc -nogpulib --offload-device-only --offload-arch={target} -O2 \
             -mcode-object-version={version} -mprintf-kind={printf_kind} -emit-llvm -c k.hip -o k.bc"
        ),
        "wavelift compile k.bc --link ockl.bc --optimize --verify -o ours.hsaco".to_owned(),
        "wavelift compile k.bc --link ockl.bc --optimize --emit ir -o linked.ll".to_owned(),
        // LLVM 22 forms dual pairs that an erratum of gfx11 forbids.
        format!("llc-22 -mcpu={target} -amdgpu-enable-vopd=0 -filetype=obj linked.ll -o k.o"),
        "ld.lld-22 -shared --no-undefined k.o -o llvm.hsaco".to_owned(),
    ];
    steps.iter().for_each(|step| _ = folder.run(step).bytes());
    ["ours.hsaco", "llvm.hsaco"].map(|name| folder.read(name))
}

fn run(device: &mut Device, kernel: &str, buffer: Buffer, cooperative: bool) -> Result<Vec<u32>, Error> {
    let mut launch = launch_on(3, kernel, WORK_ITEMS, 96);
    (launch.arguments, launch.cooperative) = (vec![Argument::Buffer(buffer)], cooperative);
    device.run(&launch)?;
    Ok(device.read(buffer)?.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect())
}

fn loaded(code: &[u8]) -> (Device, Buffer) {
    let mut device = Device::default();
    device.load(code).unwrap();
    let buffer = device.allocate("the buffer", &[], 8 * u64::from(WORK_ITEMS)).unwrap();
    (device, buffer)
}

fn expected_lines() -> Vec<String> {
    let line = |id: u32| {
        let (word, quarter) = (["even", "odd"][id as usize % 2], f64::from(id) / 4.0);
        format!("{id:3}: {word} {quarter:.2} -5000000000  x and enough text for a second packet to be needed\n")
    };
    (0..WORK_ITEMS).filter(|id| id % 3 != 0).map(line).collect()
}

fn check_services(code: &[u8], version: u32) {
    let (mut device, buffer) = loaded(code);
    let lengths = run(&mut device, "print", buffer, false).unwrap();
    assert_eq!(printed(&mut device), expected_lines().concat());
    assert_eq!(lengths[1] as usize, expected_lines()[0].len());

    let error = run(&mut device, "fail", buffer, false).unwrap_err().to_string();
    assert!(error.contains("after it reported: k.hip:3: assertion failed\n"), "{error}");
    assert_eq!(device.take_printed_errors(), b"k.hip:3: assertion failed\n");

    run(&mut device, "allocate", buffer, false).unwrap();
    // From v5 on, a block may be freed by another code object.
    if version >= 5 {
        device.load(code).unwrap();
    }
    let sums = run(&mut device, "release", buffer, false).unwrap();
    assert_eq!(sums, (0..WORK_ITEMS).flat_map(|id| [2 * id, 0]).collect::<Vec<_>>());

    let rotated = run(&mut device, "rotate", buffer, true).unwrap();
    assert_eq!(rotated[..384], (0..WORK_ITEMS).map(|id| (id + 3 * 96) % WORK_ITEMS).collect::<Vec<_>>());
    let error = run(&mut device, "rotate", buffer, false).unwrap_err().to_string();
    assert!(error.contains("grid sync") && error.contains("cooperative"), "{error}");
}

#[test]
#[ignore = "needs LLVM 22, and ROCm's device libraries in WAVELIFT_DEVICE_LIBS"]
fn device_libraries_print_assert_allocate_and_synchronize() {
    let cases = [("gfx90a", 4), ("gfx942", 5), ("gfx950", 6), ("gfx1030", 5), ("gfx1100", 4), ("gfx1201", 6)];
    for (target, version) in cases {
        for (code, compiler) in build(target, version, "hostcall").iter().zip(["wavelift", "LLVM"]) {
            println!("{target}, v{version}, by {compiler}");
            check_services(code, version);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22, and ROCm's device libraries in WAVELIFT_DEVICE_LIBS"]
fn device_libraries_print_through_a_buffer() {
    for code in [build("gfx942", 4, "buffered"), build("gfx1100", 6, "buffered")].concat() {
        let (mut device, buffer) = loaded(&code);
        for _ in 0..2 {
            run(&mut device, "print", buffer, false).unwrap();
            let mut lines: Vec<_> = printed(&mut device).split_inclusive('\n').map(str::to_owned).collect();
            lines.sort_unstable();
            assert_eq!(lines, expected_lines());
        }
    }
}
