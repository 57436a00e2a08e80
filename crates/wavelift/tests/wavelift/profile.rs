//! `wavelift run --profile`, and the library's profiles.

use serde_json::{Value, json};
use wavelift::Format;
use wavelift::emulator::{Argument, Device, Launch};

use crate::support::{Folder, compile, options};

/// Line 11 loads every 64th dword, line 12 stores to one bank of LDS, and line 14 is a coalesced store.
const PROGRAM: &str = r#"
@shared = internal addrspace(3) global [8192 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %data) !dbg !10 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %far = getelementptr [64 x i32], ptr addrspace(1) %data, i32 %id
  %value = load i32, ptr addrspace(1) %far, !dbg !DILocation(line: 11, scope: !10)
  %slot = getelementptr [32 x i32], ptr addrspace(3) @shared, i32 %id
  store volatile i32 %value, ptr addrspace(3) %slot, !dbg !DILocation(line: 12, scope: !10)
  %near = getelementptr i32, ptr addrspace(1) %data, i32 %id
  store i32 %value, ptr addrspace(1) %near, !dbg !DILocation(line: 14, scope: !10)
  ret void, !dbg !DILocation(line: 15, scope: !10)
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "main\1B.c", directory: "/src")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!10 = distinct !DISubprogram(name: "k", file: !1, line: 10, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
"#;
const RUN: &str = "wavelift run k.hsaco --kernel k --grid 64 --workgroup 64 out:/dev/null:16384";

fn code(ir: &str) -> Vec<u8> {
    compile(ir, &options("gfx942", Format::CodeObject)).unwrap().bytes
}

fn folder(ir: &str) -> Folder {
    let folder = Folder::new();
    folder.write("k.hsaco", code(ir));
    folder
}

fn printed(folder: &Folder, flag: &str) -> String {
    let output = folder.command(&format!("{RUN} {flag}")).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn json_gives_each_line_its_conflicts_and_its_share_of_the_cycles() {
    let folder = folder(PROGRAM);
    let profile: Value =
        serde_json::from_str(&folder.run(&format!("{RUN} --profile-json - --stats stats")).text()).unwrap();
    let stats: Value = serde_json::from_slice(&folder.read("stats")).unwrap();
    assert_eq!([&profile["cycles"], &profile["instructions"]], [&stats["cycles"], &stats["instructions"]]);
    assert_eq!([&profile["occupancy"]["workgroups"], &profile["occupancy"]["limited_by"]], [&json!(2), &json!("lds")]);
    for table in ["by_line", "by_instruction"] {
        let sum: f64 = profile[table].as_array().unwrap().iter().map(|row| row["cycles"].as_f64().unwrap()).sum();
        assert!((sum - profile["cycles"].as_f64().unwrap()).abs() < 1.0, "{profile}");
    }
    let counts = |line: u32, keys: [&str; 2]| {
        let row = profile["by_line"].as_array().unwrap().iter().find(|row| row["source"]["line"] == line).unwrap();
        keys.map(|key| row["accesses"][key].as_u64().unwrap())
    };
    assert_eq!(counts(11, ["segments", "least_segments"]), [64, 4]);
    assert_eq!(counts(12, ["lds_cycles", "least_lds_cycles"]), [64, 2]);
    assert_eq!(counts(14, ["segments", "least_segments"]), [4, 4]);
}

#[test]
fn text_lists_lines_or_else_instructions() {
    let has_row = |text: &str, parts: [&str; 2]| text.lines().any(|row| parts.iter().all(|part| row.contains(part)));
    let text = printed(&folder(PROGRAM), "--profile");
    assert!(has_row(&text, ["occupancy", "limited by LDS"]) && !text.contains('\x1b'), "{text}");
    assert!(has_row(&text, ["main?.c:11", "uncoalesced x16.0"]), "{text}");
    assert!(has_row(&text, ["main?.c:12", "bank conflicts x32.0"]), "{text}");
    let listing = printed(&folder(PROGRAM), "--profile=instructions");
    assert!(has_row(&listing, ["s_waitcnt vmcnt(0)", "memory wait"]), "{listing}");

    let code = PROGRAM.split("!llvm.dbg.cu").next().unwrap().replace(" !dbg !10", "");
    let bare: Vec<_> = code.lines().filter_map(|line| line.split(", !dbg").next()).collect();
    let text = printed(&folder(&bare.join("\n")), "--profile");
    assert!(has_row(&text, ["ds_write_b32", "bank conflicts x32.0"]), "{text}");
}

#[test]
fn a_device_sums_the_launches_of_the_same_code_at_the_same_occupancy() {
    let (mut device, mut launch) = (Device::default(), Launch::new("k", &[64], &[64]));
    launch.arguments = vec![Argument::Buffer(device.allocate("data", &[], 16384).unwrap())];
    let mut run = |profile, dynamic_lds| {
        device.load(&code(PROGRAM)).unwrap();
        (launch.profile, launch.dynamic_lds) = (profile, dynamic_lds);
        device.run(&launch).unwrap().cycles
    };
    let [None, Some(first), Some(alone), Some(again)] = [run(false, 0), run(true, 0), run(true, 1024), run(true, 0)]
    else {
        panic!("only the launches with a profile have cycles");
    };
    assert_eq!(Vec::from_iter(device.take_profiles().iter().map(|profile| profile.cycles())), [first + again, alone]);
    assert!(alone > first && device.take_profiles().is_empty());
}
