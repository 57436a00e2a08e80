//! Line tables, in every form of output and in the emulator's faults.

use serde_json::json;
use wavelift::emulator::{Argument, Device};
use wavelift::{Format, Pass};
use wavelift_object::read::CodeObject;

use crate::support::{Folder, compile, options, strict_launch};

/// `@k` calls `@plain`, which has no locations, and then `@put`, which is from another file and stores past `%out`.
const PROGRAM: &str = r#"
define internal void @plain(ptr addrspace(1) %out) noinline {
  store volatile i8 1, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %index) !dbg !10 {
  %old = load volatile i64, ptr addrspace(1) %out, !dbg !DILocation(line: 11, column: 3, scope: !10)
  %at = getelementptr i8, ptr addrspace(1) %out, i32 %index
  call void @plain(ptr addrspace(1) %out), !dbg !DILocation(line: 12, column: 5, scope: !10)
  call void @put(ptr addrspace(1) %at, i64 %old), !dbg !DILocation(line: 14, column: 7, scope: !10)
  ret void, !dbg !DILocation(line: 15, scope: !10)
}

define internal void @put(ptr addrspace(1) %at, i64 %value) noinline !dbg !11 {
  store i64 %value, ptr addrspace(1) %at, !dbg !DILocation(line: 70001, column: 300, scope: !11)
  ret void, !dbg !DILocation(line: 70002, column: 1, scope: !11)
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "main.c", directory: "/src")
!2 = !DIFile(filename: "p \22;/*\5Cé.h", directory: "")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "k", file: !1, line: 10, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!11 = distinct !DISubprogram(name: "put", file: !2, line: 70000, type: !4, spFlags: DISPFlagDefinition, unit: !0)
"#;
const HEADER: &str = r#"p ";/*\é.h"#;

fn output(ir: &str, format: Format) -> Vec<u8> {
    compile(ir, &options("gfx942", format)).unwrap().bytes
}

fn section(file: &[u8], name: &str) -> Option<Vec<u8>> {
    let sections = CodeObject::parse(file).unwrap().sections;
    sections.iter().find(|section| section.name == name).map(|section| section.data.to_vec())
}

fn fault(code_object: &[u8], buffer_bytes: u64) -> String {
    let (mut device, mut launch) = (Device::default(), strict_launch("k", &[1], &[1]));
    device.load(code_object).unwrap();
    let out = device.allocate("out", &[], buffer_bytes).unwrap();
    launch.arguments = vec![Argument::Buffer(out), Argument::Value(8u32.to_le_bytes().to_vec())];
    device.run(&launch).unwrap_err().to_string()
}

#[track_caller]
fn assert_faults_at_its_lines(code_object: &[u8]) {
    let in_callee = fault(code_object, 8);
    assert!(in_callee.contains(&format!("\n  at {HEADER}:70001:300, put+")), "{in_callee}");
    assert!(in_callee.contains("\n  called from /src/main.c:14:7, k+"), "{in_callee}");
    let in_kernel = fault(code_object, 1);
    assert!(in_kernel.contains("\n  at /src/main.c:11:3, k+"), "{in_kernel}");
}

#[test]
fn a_fault_shows_its_source_line() {
    assert_faults_at_its_lines(&output(PROGRAM, Format::CodeObject));
}

#[test]
fn findings_are_written_as_json() {
    let folder = Folder::new();
    folder.write("k.hsaco", output(&PROGRAM.replace("@k", "@_Z4fillPci"), Format::CodeObject));
    let findings = |rest: &str| {
        folder.run(&format!("wavelift run k.hsaco --kernel _Z4fillPci --grid 1 --workgroup 1 --json f {rest} i32:8"));
        let text = String::from_utf8(folder.read("f")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<serde_json::Value>>()
    };
    let [fault] = &findings("out:o:8")[..] else { panic!() };
    for (pointer, value) in [
        ("/schema_version", json!(1)),
        ("/kind", json!("fault")),
        ("/check", json!("global-bounds")),
        ("/concerns", json!("program")),
        ("/kernel", json!("fill(char*, int)")),
        ("/symbol", json!("_Z4fillPci")),
        ("/place/source", json!({"file": HEADER, "line": 70001, "column": 300})),
        ("/place/function", json!("put")),
        ("/calls/0/source/line", json!(14)),
        ("/calls/0/function", json!("fill(char*, int)")),
        ("/allocation/offset", json!(8)),
        ("/allocation/size", json!(8)),
    ] {
        assert_eq!(fault.pointer(pointer), Some(&value), "{pointer} of {fault}");
    }
    assert!(fault["message"].as_str().unwrap().starts_with("kernel fill(char*, int), workgroup"));
    assert_eq!(findings("--warn global-bounds out:o:8")[0]["kind"], "warning");
    assert!(findings("out:o:16").is_empty());
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_fault_in_inlined_code_shows_the_line_of_the_call() {
    let folder = Folder::new();
    folder.write("k.ll", PROGRAM.replace("noinline !dbg !11", "alwaysinline !dbg !11"));
    folder.run("opt-22 -mtriple=amdgcn-amd-amdhsa -passes=always-inline k.ll -o k.bc").bytes();
    folder.run("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj k.bc -o k.o").bytes();
    folder.run("ld.lld-22 -shared k.o -o theirs").bytes();
    folder.run("wavelift compile k.bc --target gfx942 --emit ir -o printed.ll").bytes();
    folder.run("wavelift compile k.bc --target gfx942 -o ours").bytes();
    folder.run("opt-22 -passes=verify printed.ll -o again.bc").bytes();
    folder.run("wavelift compile again.bc --target gfx942 --emit obj -o again.o").bytes();
    folder.run("ld.lld-22 -shared again.o -o again").bytes();
    for file in ["theirs", "ours", "again"] {
        let report = fault(&folder.read(file), 8);
        assert!(report.contains(":70001:300, k+") && report.ends_with("\n    inlined at /src/main.c:14:7"), "{report}");
        assert!(folder.run(&format!("llvm-dwarfdump-22 --verify {file}")).text().ends_with("No errors.\n"), "{file}");
    }
}

#[test]
fn calls_that_the_optimizer_inlines_join_those_of_the_input() {
    let nested = PROGRAM
        .replace("noinline !dbg !11", "!dbg !11")
        .replace("300, scope: !11", "300, scope: !11, inlinedAt: !DILocation(line: 5, column: 6, scope: !11)");
    let mut optimizing = options("gfx942", Format::CodeObject);
    optimizing.optimize = true;
    let code_object = compile(&nested, &optimizing).unwrap().bytes;
    let report = fault(&code_object, 8);
    assert!(report.ends_with(&format!("inlined at {HEADER}:5:6\n    inlined at /src/main.c:14:7")), "{report}");
    assert!(!fault(&code_object, 1).contains("inlined"));
}

#[test]
fn a_circle_of_inlined_calls_is_cut_short() {
    let circle = PROGRAM.replace("300, scope: !11", "300, scope: !11, inlinedAt: !20")
        + "!20 = distinct !DILocation(line: 5, scope: !11, inlinedAt: !20)";
    assert_eq!(fault(&output(&circle, Format::CodeObject), 8).matches("inlined at").count(), 64);
}

#[test]
fn code_without_a_location_gets_no_line() {
    // The last function follows code that has lines.
    let moved = PROGRAM.replace("noinline !dbg !11", "noinline");
    let report = fault(&output(&moved, Format::CodeObject), 8);
    assert!(report.contains("\n  at put+") && report.contains("from /src/main.c:14:7"), "{report}");
}

#[test]
fn locations_do_not_change_the_code() {
    let lines = PROGRAM.lines().filter(|line| !line.starts_with('!'));
    let bare: Vec<_> = lines.map(|line| line.split(", !dbg").next().unwrap()).collect();
    let bare = output(&bare.join("\n").replace("!dbg !10", "").replace("!dbg !11", ""), Format::CodeObject);
    let located = output(PROGRAM, Format::CodeObject);
    for name in [".text", ".rodata", ".note"] {
        assert_eq!(section(&located, name).unwrap(), section(&bare, name).unwrap(), "{name}");
    }
    assert_eq!((section(&located, ".debug_line").is_some(), section(&bare, ".debug_line")), (true, None));
}

#[test]
fn lines_survive_machine_ir_and_assembly() {
    let direct = output(PROGRAM, Format::CodeObject);
    for pass in Pass::all().filter(|pass| pass.format() == Format::Mir) {
        let mut stopping = options("gfx942", Format::Mir);
        stopping.stop_after = Some(pass);
        let mir = String::from_utf8(compile(PROGRAM, &stopping).unwrap().bytes).unwrap();
        assert!(output(&mir, Format::CodeObject) == direct, "after {pass}");
    }
    let assembled = Folder::new().pipe(&output(PROGRAM, Format::Assembly), "wavelift asm - -o -").bytes();
    assert_faults_at_its_lines(&assembled);
}

#[test]
fn any_file_name_can_be_stored_and_shown() {
    for (name, shown) in [("", "<unknown>"), (r"a\00b", "a\u{fffd}b"), (r"\1B[2J\0A", "?[2J?")] {
        let renamed = PROGRAM.replace("main.c", name);
        let assembled = Folder::new().pipe(&output(&renamed, Format::Assembly), "wavelift asm - -o -").bytes();
        for code_object in [output(&renamed, Format::CodeObject), assembled] {
            let report = fault(&code_object, 1);
            assert!(report.contains(&format!("at /src/{shown}:11:3, ")), "{report}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_the_lines_of_every_format() {
    let folder = Folder::new();
    folder.write("direct", output(PROGRAM, Format::CodeObject));
    folder.write("ours.o", output(PROGRAM, Format::Relocatable));
    folder.write("ours.s", output(PROGRAM, Format::Assembly));
    // An object that comes first moves the code and the tables.
    folder.write("first.o", output(&PROGRAM.replace("@k", "@first").replace("main.c", "first.c"), Format::Relocatable));
    folder.run("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj ours.s -o theirs.o").bytes();
    folder.run("ld.lld-22 -shared first.o ours.o -o linked").bytes();
    folder.run("ld.lld-22 -shared first.o theirs.o -o assembled").bytes();
    for file in ["direct", "linked", "assembled"] {
        assert!(folder.run(&format!("llvm-dwarfdump-22 --verify {file}")).text().ends_with("No errors.\n"), "{file}");
        assert_faults_at_its_lines(&folder.read(file));
        let listing = folder.run(&format!("llvm-objdump-22 -d {file}")).text();
        let source_of = |mnemonic: &str| {
            let line = listing.lines().rfind(|line| line.trim_start().starts_with(mnemonic)).unwrap();
            let address = line.split("// ").nth(1).unwrap().split(':').next().unwrap();
            folder.run(&format!("llvm-symbolizer-22 --obj={file} 0x{address}")).text()
        };
        assert_eq!(source_of("global_store_dword"), format!("put\n{HEADER}:70001:300\n\n"), "{file}");
        assert_eq!(source_of("s_swappc_b64"), "k\n/src/main.c:14:7\n\n", "{file}");
        assert_eq!(source_of("global_load_dwordx2"), "k\n/src/main.c:11:3\n\n", "{file}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn faults_in_llvms_code_show_their_lines_too() {
    let folder = Folder::new();
    folder.write("program.ll", PROGRAM);
    for version in [4, 5] {
        let llc = format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -dwarf-version={version} program.ll");
        folder.run(&format!("{llc} -filetype=obj")).bytes();
        folder.run(&llc).bytes();
        for link in ["ld.lld-22 -shared program.o -o -", "wavelift asm program.s -o -"] {
            let report = fault(&folder.run(link).bytes(), 8);
            assert!(report.contains(&format!("{HEADER}:70001:300, put+")), "{link}: {report}");
            assert!(report.contains("main.c:14:7, k+"), "{link}: {report}");
        }
    }
}
