//! The result does not depend on the number of threads.

/// Kernels that each call `callee` so many times, and add constants, locations and an intrinsic of their own.
fn module_text(callee_size: usize, calls: usize) -> String {
    let step = |at| format!("  store volatile i32 {at}, ptr addrspace(1) %p, !dbg !2\n");
    let steps: String = (0..callee_size).map(step).collect();
    let mut text =
        format!("define internal void @callee(ptr addrspace(1) %p) alwaysinline {{\n{steps}  ret void\n}}\n");
    for (kernel, predicate) in ["slt", "sgt", "slt", "ult", "ugt", "sgt"].into_iter().enumerate() {
        let calls = "  call void @callee(ptr addrspace(1) %p), !dbg !3\n".repeat(calls);
        text += &format!(
            "define amdgpu_kernel void @k{kernel}(ptr addrspace(1) %p, i32 %x) {{
              %limit = mul i32 {kernel}, 1000003
              %holds = icmp {predicate} i32 %x, %limit
              %bound = select i1 %holds, i32 %x, i32 %limit
              store i32 %bound, ptr addrspace(1) %p\n{calls}  ret void\n}}\n"
        );
    }
    text + r#"!0 = !DIFile(filename: "k.hip", directory: "")
        !1 = distinct !DISubprogram(name: "k", file: !0)
        !2 = !DILocation(line: 2, scope: !1)
        !3 = !DILocation(line: 3, scope: !1)"#
}

/// The optimized module, and whether other threads worked on it.
fn optimized(text: &str, threads: usize) -> (wavelift_ir::Module, bool) {
    let (mut module, mut was_shared) = (wavelift_ir::read(text.as_bytes(), "test.ll").unwrap(), false);
    let options = wavelift_opt::Options { threads, ..Default::default() };
    wavelift_opt::optimize(&mut module, &options, &mut |pass| was_shared |= pass == "optimize").unwrap();
    wavelift_ir::verify(&module).unwrap();
    (module, was_shared)
}

#[test]
fn threads_give_the_module_that_one_does() {
    // In the second, each thread's kernels fit the budget of inlining and all together do not.
    for (calls, keeps_calls) in [(3, false), (45, true)] {
        let text = module_text(900, calls);
        let [(alone, _), (shared, was_shared)] = [1, 3].map(|threads| optimized(&text, threads));
        assert!(was_shared);
        assert_eq!(alone.find("callee").is_some(), keeps_calls);
        let bodies = |module: &wavelift_ir::Module| {
            Vec::from_iter(module.functions().map(|(global, it)| (module[global].name.clone(), it.body.clone())))
        };
        assert!(bodies(&alone) == bodies(&shared));
        assert!(keeps_calls || alone.to_string() == shared.to_string());
    }
}
