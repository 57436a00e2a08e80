//! Compiled code runs on every device that its xnack and sramecc settings fit.

use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{compile, options, strict_launch};

/// Loads whose addresses die in one clause, of halves that end up packed in one register.
const GATHER: &str = "define amdgpu_kernel void @gather(ptr addrspace(1) %table, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mirrored = xor i32 %lane, 63
  %low.at = getelementptr i16, ptr addrspace(1) %table, i32 %lane
  %high.at = getelementptr i16, ptr addrspace(1) %table, i32 %mirrored
  %low = load i16, ptr addrspace(1) %low.at
  %high = load i16, ptr addrspace(1) %high.at
  %half = insertelement <2 x i16> poison, i16 %low, i32 0
  %both = insertelement <2 x i16> %half, i16 %high, i32 1
  %out.at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store <2 x i16> %both, ptr addrspace(1) %out.at
  ret void
}";

#[test]
fn clauses_and_packed_halves_are_right_under_every_setting() {
    let entry = |index: u16| (0x8101_u16 + 3 * index).to_le_bytes();
    let table: Vec<u8> = (0..64).flat_map(entry).collect();
    let expected: Vec<u8> = (0..64).flat_map(|lane| [entry(lane), entry(63 - lane)]).flatten().collect();
    let fits = |feature: &str| {
        let [on, off] = ['+', '-'].map(|sign| format!(":{feature}{sign}"));
        [(String::new(), on.clone()), (String::new(), off.clone()), (on.clone(), on), (off.clone(), off)]
    };
    for processor in ["gfx90a", "gfx942"] {
        for (sramecc, xnack) in fits("sramecc").iter().flat_map(|first| fits("xnack").map(|second| (first, second))) {
            let code = format!("{processor}{}{}", sramecc.0, xnack.0);
            let name = format!("{processor}{}{}", sramecc.1, xnack.1);
            let mut device = Device::new(name.parse().unwrap()).unwrap();
            device.load(&compile(GATHER, &options(&code, Format::CodeObject)).unwrap().bytes).unwrap();
            let buffers = [device.allocate("table", &table, 128).unwrap(), device.allocate("out", &[], 256).unwrap()];
            let mut launch = strict_launch("gather", &[64], &[64]);
            launch.arguments = buffers.map(Argument::Buffer).into();
            device.run(&launch).unwrap_or_else(|error| panic!("{code} on {name}: {error}"));
            assert_eq!(device.read(buffers[1]).unwrap(), expected, "{code} on {name}");
        }
    }
}
