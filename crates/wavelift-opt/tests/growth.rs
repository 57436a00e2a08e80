//! Inputs on which a careless pass would overflow its stack or grow the code without bound.

use wavelift_ir::Module;

fn size(module: &Module) -> usize {
    module.functions().filter_map(|(_, function)| function.body.as_ref()).map(wavelift_ir::Body::inst_count).sum()
}

/// The instructions left of `text`, optimized on a stack that allows no recursion on its depth.
fn optimized_size(text: String) -> usize {
    let optimize = move || {
        let mut module = wavelift_ir::read(text.as_bytes(), "test.ll").unwrap();
        wavelift_opt::optimize(&mut module, &Default::default(), &mut |_| {}).unwrap();
        wavelift_ir::verify(&module).unwrap();
        size(&module)
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(optimize).unwrap().join().unwrap()
}

fn repeat(count: usize, part: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| part(index, index + 1)).collect()
}

#[test]
fn calls_that_double_at_each_level_stop_being_inlined() {
    let level = |at, next| {
        format!(
            "define internal void @f{at}() alwaysinline {{ call void @f{next}()\n call void @f{next}()\n ret void }}\n"
        )
    };
    let ends = "define internal void @f60() { fence seq_cst\n ret void }\ndefine amdgpu_kernel void @k() { call void @f0()\n ret void }";
    assert!((1000..250_000).contains(&optimized_size(repeat(60, level) + ends)));
}

#[test]
fn a_long_chain_of_calls_becomes_one_function() {
    let link = |at, next| {
        format!(
            "define internal i32 @f{at}(i32 %x) {{ %y = call i32 @f{next}(i32 %x)\n %z = add i32 %y, 1\n ret i32 %z }}\n"
        )
    };
    let ends = "define internal i32 @f1500(i32 %x) { ret i32 %x }\ndefine i32 @top() { %y = call i32 @f0(i32 0)\n ret i32 %y }";
    assert_eq!(optimized_size(repeat(1500, link) + ends), 1);
}

#[test]
fn many_loops_that_ask_to_be_unrolled_share_a_budget() {
    let each = |at, next| {
        format!(
            "b{at}: br label %l{at}
            l{at}: %i{at} = phi i32 [ 0, %b{at} ], [ %n{at}, %l{at} ]
              store volatile i32 %i{at}, ptr %p
              %n{at} = add i32 %i{at}, 1
              %c{at} = icmp ult i32 %n{at}, 4999
              br i1 %c{at}, label %l{at}, label %b{next}, !llvm.loop !0\n"
        )
    };
    let hint = "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.full\"}";
    let text = format!("define void @f(ptr %p) {{\n{}b200: ret void }}\n{hint}", repeat(200, each));
    assert!((5000..60_000).contains(&optimized_size(text)));
}

#[test]
fn variables_that_would_each_need_a_phi_at_every_level_stay_in_memory() {
    const COUNT: usize = 500;
    let allocas = repeat(COUNT, |at, _| format!("%v{at} = alloca i32, addrspace(5)\n"));
    let down = repeat(COUNT, |at, next| {
        format!("d{at}: %c{at} = load volatile i1, ptr %p\n br i1 %c{at}, label %d{next}, label %u{at}\n")
    });
    let stores = repeat(COUNT, |at, _| {
        format!("%x{at} = load volatile i32, ptr %p\n store i32 %x{at}, ptr addrspace(5) %v{at}\n")
    });
    let up = repeat(COUNT, |at, next| format!("u{next}: fence seq_cst\n br label %u{at}\n"));
    let loads = repeat(COUNT, |at, _| {
        format!("%y{at} = load i32, ptr addrspace(5) %v{at}\n store volatile i32 %y{at}, ptr %p\n")
    });
    let text = format!(
        "define void @f(ptr %p) {{\n{allocas} br label %d0\n{down}d{COUNT}:\n{stores} br label %u{COUNT}\n{up}u0:\n{loads} ret void }}"
    );
    assert!((6 * COUNT..COUNT * COUNT / 4).contains(&optimized_size(text)));
}
