//! Arguments and results of every shape, between wavelift's functions and to and from LLVM's.

use std::fmt::Write;

use wavelift::Format;

use super::{Launch, PROCESSORS, compile, compile_with, llc, lld};

/// Types that take whole bytes, with those bytes, and the attributes to pass them with.
const SHAPES: [(&str, usize, &str); 21] = [
    ("i8", 1, "signext"),
    ("i16", 2, "zeroext"),
    ("half", 2, ""),
    ("i64", 8, "inreg"),
    ("<3 x i8>", 3, ""),
    ("<3 x half>", 6, ""),
    ("<3 x bfloat>", 6, ""),
    ("<8 x i1>", 1, ""),
    ("i72", 9, ""),
    ("<2 x i48>", 12, ""),
    ("<2 x i24>", 6, ""),
    ("<2 x i12>", 3, ""),
    ("<5 x i32>", 20, "inreg"),
    ("{ i16, i16, float }", 8, ""),
    ("[3 x double]", 24, ""),
    ("<16 x i32>", 64, "inreg"),
    ("<2 x ptr addrspace(3)>", 8, ""),
    ("i8", 1, ""),
    ("<4 x i16>", 8, ""),
    ("<32 x i32>", 128, ""),
    ("[33 x i32]", 132, ""),
];
/// The room for each value in the buffer, which holds the originals, the arguments as received and the results.
const STRIDE: usize = 256;

/// A module of callees, and one of a kernel that passes all shapes in one call and gets each back from another.
fn modules() -> (String, String) {
    let (mut callees, mut declarations, mut kernel) = (String::new(), String::new(), String::new());
    let (mut arguments, mut stores, mut echoes) = (String::new(), String::new(), String::new());
    let place = |name: &str, part: usize, index: usize| {
        format!(
            "%{name}{index} = getelementptr i8, ptr addrspace(1) %out, i32 {}\n",
            (part * SHAPES.len() + index) * STRIDE
        )
    };
    for (index, (ty, _, attribute)) in SHAPES.into_iter().enumerate() {
        let returned = if attribute == "inreg" { "" } else { attribute };
        let signature = format!("{returned} {ty} @echo{index}(i32 %pad, {ty} {returned} %v{index})");
        writeln!(callees, "define {signature} {{ ret {ty} %v{index} }}").unwrap();
        writeln!(declarations, "declare {signature}").unwrap();
        writeln!(kernel, "{}%v{index} = load {ty}, ptr addrspace(1) %from{index}", place("from", 0, index)).unwrap();
        write!(arguments, ", {ty} {attribute} %v{index}").unwrap();
        writeln!(stores, "{}store {ty} %v{index}, ptr addrspace(1) %to{index}", place("to", 1, index)).unwrap();
        writeln!(echoes, "%r{index} = call {}", signature.replace("%pad", "7")).unwrap();
        writeln!(echoes, "{}store {ty} %r{index}, ptr addrspace(1) %to{index}", place("to", 2, index)).unwrap();
    }
    let all = format!("void @all(ptr addrspace(1) %out{arguments}, ptr addrspace(5) byval(i16) align 8 %copy)");
    let state = place("state", 3, 0);
    callees += &format!(
        "define {all} {{\n{stores}
           %small = load i16, ptr addrspace(5) %copy
           %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
           %size.y = getelementptr i8, ptr addrspace(4) %packet, i32 6
           %size = load i16, ptr addrspace(4) %size.y
           %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
           %count.z = getelementptr i8, ptr addrspace(4) %hidden, i32 8
           %count = load i16, ptr addrspace(4) %count.z
           %item = call i32 @llvm.amdgcn.workitem.id.y()
           %group = call i32 @llvm.amdgcn.workgroup.id.z()
           %ids = mul i32 %item, %group
           %ids16 = trunc i32 %ids to i16
           %s0 = insertelement <4 x i16> poison, i16 %small, i32 0
           %s1 = insertelement <4 x i16> %s0, i16 %size, i32 1
           %s2 = insertelement <4 x i16> %s1, i16 %count, i32 2
           %s3 = insertelement <4 x i16> %s2, i16 %ids16, i32 3
           %bits = bitcast <4 x i16> %s3 to i64
           {state} %old = atomicrmw umax ptr addrspace(1) %state0, i64 %bits monotonic
           ret void
         }}"
    );
    let caller = format!(
        "{declarations} declare {all}
         define amdgpu_kernel void @main(ptr addrspace(1) %out) {{
           %copy = alloca i16, align 8, addrspace(5)
           store i16 77, ptr addrspace(5) %copy
           {kernel} call {all}\n{echoes} ret void
         }}"
    );
    (callees, caller)
}

/// LLVM 22 gives each element two registers, but keeps only 32 bits of it.
const BROKEN_IN_LLVM: &[&str] = &["<2 x i48>"];

fn check(code_object: &[u8], label: &str, is_all_ours: bool) {
    let ignored = if is_all_ours { &[] } else { BROKEN_IN_LLVM };
    let part = SHAPES.len() * STRIDE;
    let mut buffer = vec![0; 3 * part + 8];
    // Each byte has its second-highest bit clear, so that no float is a NaN.
    buffer[..part].iter_mut().enumerate().for_each(|(at, byte)| *byte = ((at * 37 + at / STRIDE + 0x81) & 0xbf) as u8);
    let launch = Launch { rest: &["--grid", "1,3,4"], is_strict: is_all_ours, ..Launch::of("1,3,1") };
    let after = launch.try_on_bytes(code_object, &buffer).unwrap_or_else(|message| panic!("{label}: {message}"));
    for (index, (ty, bytes, _)) in SHAPES.into_iter().enumerate().filter(|(_, shape)| !ignored.contains(&shape.0)) {
        let value = |which: usize| &after[which * part + index * STRIDE..][..bytes];
        assert_eq!(value(1), value(0), "{label}: argument {ty}");
        assert_eq!(value(2), value(0), "{label}: result {ty}");
    }
    assert_eq!(after[3 * part..], [77, 0, 3, 0, 4, 0, 6, 0], "{label}: byval and dispatch state");
}

#[test]
fn every_shape_is_passed_and_returned() {
    let (callees, caller) = modules();
    let kernel = &caller[caller.find("define amdgpu_kernel").unwrap()..];
    for processor in PROCESSORS {
        check(&compile(&format!("{callees}\n{kernel}"), processor).bytes, processor, true);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn objects_of_both_compilers_call_each_other() {
    let (callees, caller) = modules();
    for processor in PROCESSORS {
        // Without architected scratch, LLVM's callers put `inreg` arguments in the registers of the scratch resource,
        // where its own callees do not look for them.
        let is_inreg_sound = !["gfx900", "gfx908", "gfx90a", "gfx1010", "gfx1030"].contains(&processor);
        let ours = |ir: &str| compile_with(ir, processor, |options| options.format = Format::Relocatable).bytes;
        let theirs = |ir: &str| llc(ir, processor, "-filetype=obj");
        check(&lld(&[&ours(&caller), &theirs(&callees)]), &format!("{processor}, calling LLVM's"), false);
        let [callees, caller] =
            [&callees, &caller].map(|ir| if is_inreg_sound { ir.clone() } else { ir.replace("inreg", "") });
        // LLVM gives a kernel no more registers than some function of its own module uses.
        let last = match processor {
            "gfx900" | "gfx908" => "~{v255},~{s99}",
            _ if processor.starts_with("gfx9") => "~{v127},~{a127},~{s99}",
            _ => "~{v255}",
        };
        let caller =
            format!("{caller}\ndefine void @wide() {{\n call void asm sideeffect \"\", \"{last}\"()\n ret void }}");
        check(&lld(&[&theirs(&caller), &ours(&callees)]), &format!("{processor}, called by LLVM's"), false);
    }
}
