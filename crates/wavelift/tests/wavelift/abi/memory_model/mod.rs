//! The memory model against `llc-22`'s: no emulator with coherent memory can check it.
//!
//! Each generated function has one subject (an access, a fence or a barrier) with other accesses pending before it and
//! one more after it. Both compilers' assembly is reduced to a [`Trace`], and ours must guarantee all that LLVM's does.

mod trace;

use std::collections::BTreeMap;
use std::fmt::Write;

use self::trace::Trace;
use super::{PROCESSORS, assembly_of, llc};

const POINTERS: [&str; 3] = ["ptr", "ptr addrspace(1)", "ptr addrspace(3)"];
const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];
const METADATA: &str = r#"
    !0 = !{}
    !1 = !{i32 1}
    !2 = !{!"amdgpu-synchronize-as", !"local"}
    !3 = !{!"amdgpu-synchronize-as", !"global"}
    !4 = !{!2, !3}
"#;

/// The instructions under test, which may use `%p` and `%v`, and define `%r` if they have a result to keep.
struct Subject {
    pointer: &'static str,
    code: String,
}

fn scopes() -> impl Iterator<Item = String> {
    let names = ["singlethread", "wavefront", "workgroup", "agent"];
    let named = names.into_iter().flat_map(|name| [name.to_owned(), format!("{name}-one-as")]);
    named.chain(["cluster".to_owned(), "one-as".to_owned(), String::new()]).map(|name| format!("syncscope(\"{name}\")"))
}

fn subjects(has_lds_loads: bool) -> Vec<Subject> {
    let mut subjects = Vec::new();
    let mut add = |pointer, code: String| subjects.push(Subject { pointer, code });
    for (pointer, scope) in POINTERS.into_iter().flat_map(|pointer| scopes().map(move |scope| (pointer, scope))) {
        for ordering in ["unordered", "monotonic", "acquire", "seq_cst"] {
            add(pointer, format!("%r = load atomic i32, {pointer} %p {scope} {ordering}, align 4"));
        }
        for ordering in ["unordered", "monotonic", "release", "seq_cst"] {
            add(pointer, format!("store atomic i32 %v, {pointer} %p {scope} {ordering}, align 4"));
        }
        for ordering in ORDERINGS {
            for update in ["%r = atomicrmw xchg", "%unused = atomicrmw add", "%r = atomicrmw nand"] {
                add(pointer, format!("{update} {pointer} %p, i32 %v {scope} {ordering}"));
            }
            for failure in ["monotonic", "acquire", "seq_cst"] {
                let exchange = format!("%pair = cmpxchg {pointer} %p, i32 %v, i32 %v {scope} {ordering} {failure}");
                add(pointer, exchange + "\n%r = extractvalue { i32, i1 } %pair, 0");
            }
        }
    }
    for pointer in POINTERS.into_iter().chain(["ptr addrspace(5)"]) {
        for volatile in ["", "volatile"] {
            for hint in ["", ", !nontemporal !1", ", !amdgpu.last.use !0"] {
                add(pointer, format!("%r = load {volatile} i32, {pointer} %p{hint}"));
                add(pointer, format!("store {volatile} i32 %v, {pointer} %p{hint}"));
            }
        }
    }
    let to_lds =
        "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %g, ptr addrspace(3) null, i32 4, i32 0, i32 0)";
    let barrier = "call void @llvm.amdgcn.s.barrier()";
    add("ptr", barrier.to_owned());
    for scope in scopes() {
        for tags in ["", ", !mmra !2", ", !mmra !3", ", !mmra !4"] {
            ORDERINGS[1..].iter().for_each(|ordering| add("ptr", format!("fence {scope} {ordering}{tags}")));
            let fenced_barrier = format!("fence {scope} release{tags}\n{barrier}\nfence {scope} acquire{tags}");
            if has_lds_loads {
                add("ptr", format!("{to_lds}\n{fenced_barrier}"));
            }
            add("ptr", fenced_barrier);
        }
    }
    subjects
}

/// The accesses around a subject are ordered but need no synchronization. Their sizes tell them from it.
fn module(subjects: &[Subject], features: &str) -> String {
    const ALONE: &str = "syncscope(\"singlethread\") monotonic";
    let mut ir = METADATA.to_owned();
    for (index, Subject { pointer, code }) in subjects.iter().enumerate() {
        let result = if code.contains("%r =") { "%r" } else { "%v" };
        writeln!(
            ir,
            "define i32 @f{index}({pointer} %p, i32 %v, ptr addrspace(1) %g, ptr addrspace(3) %l, i64 %h, i8 %b)
                 \"target-features\"=\"{features}\" {{
               %earlier = load atomic i64, ptr addrspace(1) %g {ALONE}, align 8
               store atomic i64 %h, ptr addrspace(1) %g {ALONE}, align 8
               store atomic i64 %h, ptr addrspace(3) %l {ALONE}, align 8
               {code}
               store atomic i8 %b, ptr addrspace(1) %g {ALONE}, align 1
               store atomic i64 %earlier, ptr addrspace(3) %l {ALONE}, align 8
               store atomic i32 {result}, ptr addrspace(3) %l {ALONE}, align 4
               ret i32 poison
             }}"
        )
        .unwrap();
    }
    ir
}

/// The instructions of each function `f<index>` of an assembly listing.
fn listings(assembly: &str) -> BTreeMap<usize, Vec<&str>> {
    let (mut functions, mut current) = (BTreeMap::<_, Vec<_>>::new(), None);
    for line in assembly.lines().map(|line| line.split(';').next().unwrap().trim()) {
        if line.is_empty() || line.starts_with('.') {
            continue;
        }
        match line.strip_prefix('f').and_then(|rest| rest.strip_suffix(':')?.parse().ok()) {
            Some(index) => current = Some(index),
            None => current.into_iter().for_each(|index| functions.entry(index).or_default().push(line)),
        }
    }
    functions
}

fn compare(processor: &str, features: &str) {
    let subjects = subjects(!processor.starts_with("gfx11") && !processor.starts_with("gfx12"));
    let ours = assembly_of(&module(&subjects, features), processor);
    // LLVM's remedy for this erratum is a wait for stores, which would look like a demand of the memory model.
    let without_erratum = format!("-lds-branch-vmem-war-hazard,{features}");
    let theirs =
        String::from_utf8(llc(&module(&subjects, without_erratum.trim_end_matches(',')), processor, "-O1")).unwrap();
    let (ours, theirs) = (listings(&ours), listings(&theirs));
    assert_eq!((ours.len(), theirs.len()), (subjects.len(), subjects.len()));
    let (mut faults, mut removals) = (Vec::new(), 0);
    for (index, Subject { code, .. }) in subjects.iter().enumerate() {
        let required = Trace::of(&theirs[&index], processor, code);
        let verdict = |lines: &[&str]| Trace::of(lines, processor, code).covers(&required);
        if let Err(lack) = verdict(&ours[&index]) {
            faults.push(format!("{code}: {lack}\nours: {:?}\nLLVM's: {:?}", ours[&index], theirs[&index]));
        }
        // The comparison must notice the loss of any one write-back or invalidate.
        for at in (0..ours[&index].len()).filter(|&at| trace::is_cache_control(ours[&index][at])) {
            let mut damaged = ours[&index].clone();
            let removed = damaged.remove(at);
            assert!(verdict(&damaged).is_err(), "{processor} {features}: {code} passes without {removed}");
            removals += 1;
        }
    }
    assert!(faults.is_empty(), "{processor} {features}: {} faults, such as\n{}", faults.len(), faults[0]);
    assert!(removals > 0);
}

macro_rules! comparisons {
    ($($name:ident: $processor:literal $features:literal,)*) => {$(
        #[test]
        #[ignore = "needs LLVM 22"]
        fn $name() {
            compare($processor, $features);
        }
    )*};
}

comparisons! {
    as_strong_as_llvm_on_gfx900: "gfx900" "",
    as_strong_as_llvm_on_gfx906: "gfx906" "",
    as_strong_as_llvm_on_gfx908: "gfx908" "",
    as_strong_as_llvm_on_gfx1010: "gfx1010" "",
    as_strong_as_llvm_on_gfx90a: "gfx90a" "",
    as_strong_as_llvm_on_gfx90a_with_tgsplit: "gfx90a" "+tgsplit",
    as_strong_as_llvm_on_gfx942: "gfx942" "",
    as_strong_as_llvm_on_gfx950_with_tgsplit: "gfx950" "+tgsplit",
    as_strong_as_llvm_on_gfx1030: "gfx1030" "",
    as_strong_as_llvm_on_gfx1030_with_cumode_and_wave64: "gfx1030" "+cumode,+wavefrontsize64",
    as_strong_as_llvm_on_gfx1100: "gfx1100" "",
    as_strong_as_llvm_on_gfx1100_with_cumode_and_wave64: "gfx1100" "+cumode,+wavefrontsize64",
    as_strong_as_llvm_on_gfx1201_with_wave64: "gfx1201" "+wavefrontsize64",
    as_strong_as_llvm_on_gfx1201_with_cumode: "gfx1201" "+cumode",
    as_strong_as_llvm_on_gfx1250: "gfx1250" "",
}

#[test]
fn an_acquire_load_waits_and_then_invalidates() {
    let code = "%r = load atomic i32, ptr addrspace(1) %p syncscope(\"agent\") acquire, align 4";
    let ir = module(&[Subject { pointer: POINTERS[1], code: code.to_owned() }], "");
    // The sequences of AMDGPUUsage's tables.
    for (processor, sequence) in [
        ("gfx90a", &["global_load_dword glc", "s_waitcnt vmcnt(0)", "buffer_wbinvl1_vol"][..]),
        ("gfx900", &["global_load_dword glc", "s_waitcnt vmcnt(0)", "buffer_wbinvl1_vol"]),
        ("gfx942", &["global_load_dword sc1", "s_waitcnt vmcnt(0)", "buffer_inv sc1"]),
        ("gfx1030", &["global_load_dword glc dlc", "s_waitcnt vmcnt(0)", "buffer_gl1_inv", "buffer_gl0_inv"]),
        ("gfx1100", &["global_load_b32 glc", "s_waitcnt vmcnt(0)", "buffer_gl1_inv", "buffer_gl0_inv"]),
        ("gfx1201", &["global_load_b32 scope:SCOPE_DEV", "s_wait_loadcnt 0x0", "global_inv scope:SCOPE_DEV"]),
        ("gfx1250", &["global_load_b32 scope:SCOPE_DEV", "s_wait_loadcnt 0x0", "global_inv scope:SCOPE_DEV"]),
    ] {
        let ours = assembly_of(&ir, processor);
        let required = Trace::of(&[sequence, &["global_store_b8"]].concat(), processor, code);
        assert_eq!(Trace::of(&listings(&ours)[&0], processor, code).covers(&required), Ok(()), "{ours}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn atomics_loop_exactly_where_llvms_do() {
    let integers = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat".split(' ');
    let floats = "fadd fsub fmax fmin fmaximum fminimum".split(' ');
    let integers = integers.flat_map(|op| ["i8", "i32", "i64"].map(|ty| (op, ty)));
    let floats = floats.flat_map(|op| ["half", "float", "double", "<2 x half>", "<2 x bfloat>"].map(|ty| (op, ty)));
    let (fine, remote, denormal) =
        (", !amdgpu.no.fine.grained.memory !0", ", !amdgpu.no.remote.memory !0", ", !amdgpu.ignore.denormal.mode !0");
    let (mut ir, mut accesses) = (METADATA.to_owned(), Vec::new());
    for (op, ty) in integers.chain(floats) {
        let mut variants = vec![(String::new(), "ieee"), (fine.to_owned(), "ieee"), (remote.to_owned(), "ieee")];
        if (op, ty) == ("fadd", "float") {
            variants.extend([(denormal.to_owned(), "ieee"), ([fine, denormal].concat(), "ieee")]);
            variants.extend(["preserve-sign", "ieee,preserve-sign", "dynamic"].map(|mode| (fine.to_owned(), mode)));
        }
        for (pointer, (attachments, mode)) in
            POINTERS.into_iter().flat_map(|it| variants.iter().map(move |variant| (it, variant)))
        {
            for scope in ["workgroup", "agent", ""] {
                let access =
                    format!("atomicrmw {op} {pointer} %p, {ty} %v syncscope(\"{scope}\") monotonic{attachments}");
                let head = format!(
                    "define {ty} @f{}({pointer} %p, {ty} %v) \"denormal-fp-math-f32\"=\"{mode}\"",
                    accesses.len()
                );
                writeln!(ir, "{head} {{\n %r = {access}\n ret {ty} %r\n}}").unwrap();
                accesses.push(access);
            }
        }
    }
    for processor in PROCESSORS {
        let (ours, theirs) = (assembly_of(&ir, processor), llc(&ir, processor, "-stop-after=atomic-expand"));
        let (ours, theirs) = (listings(&ours), String::from_utf8(theirs).unwrap());
        let theirs: Vec<_> = theirs.split("define ").skip(1).collect();
        assert_eq!(theirs.len(), accesses.len());
        for (index, access) in accesses.iter().enumerate() {
            let loops = ours[&index].iter().any(|line| line.contains("cmpswap") || line.contains("ds_cmpst"));
            // LLVM leaves `usub_sat` alone even in the address spaces where the processor has no instruction for it.
            let lacks_instruction =
                access.contains("usub_sat") && !processor.starts_with("gfx12") && !access.contains("(1)");
            assert_eq!(loops, theirs[index].contains("cmpxchg") || lacks_instruction, "{processor}: {access}");
        }
    }
}
