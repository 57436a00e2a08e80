//! Calls, stacks and register budgets.

use wavelift::DynamicStackCause;

use super::{Launch, assert_refused, compile, expect_per_lane, per_lane};

#[test]
fn recursion_goes_to_another_depth_in_each_lane() {
    let sum = "define internal i32 @sum(i32 %n) {
          %is.zero = icmp eq i32 %n, 0
          br i1 %is.zero, label %done, label %more
        more:
          %less = sub i32 %n, 1
          %rest = call i32 @sum(i32 %less)
          %total = add i32 %rest, %n
          ret i32 %total
        done:
          ret i32 0
        }";
    expect_per_lane(sum, "%result = call i32 @sum(i32 %id)", |id| id * (id + 1) / 2);
}

#[test]
fn each_lane_calls_its_own_pointer() {
    let functions = "@table = internal addrspace(4) constant [3 x ptr] [ptr @twice, ptr @own_id, ptr @forward]
        define internal i32 @twice(i32 %x) {\n %y = shl i32 %x, 1\n ret i32 %y }
        define internal i32 @own_id(i32 %x) {\n %y = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %y }
        define internal i32 @forward(i32 %x) {\n %y = add i32 %x, 1\n %z = tail call i32 @twice(i32 %y)\n ret i32 %z }";
    let body = "%which = urem i32 %id, 3
        %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %which
        %callee = load ptr, ptr addrspace(4) %entry
        %result = call i32 %callee(i32 50)";
    expect_per_lane(functions, body, |id| [100, id, 102][id as usize % 3]);
}

#[test]
fn a_chain_of_tail_calls_needs_no_stack() {
    let down = "define internal i32 @down(i32 inreg %n, i32 %sum) {
          %is.zero = icmp eq i32 %n, 0
          br i1 %is.zero, label %done, label %more
        more:
          %less = sub i32 %n, 1
          %more.sum = add i32 %sum, 2
          %rest = tail call i32 @down(i32 inreg %less, i32 %more.sum)
          ret i32 %rest
        done:
          ret i32 %sum
        }";
    let ir = per_lane("%result = call i32 @down(i32 inreg 300, i32 %id)") + down;
    Launch { rest: &["--stack-size", "256"], ..Launch::of("2") }.expect(&ir, &[600, 601]);
    let required = ir.replace("tail call", "musttail call");
    Launch { rest: &["--stack-size", "256"], ..Launch::of("2") }.expect(&required, &[600, 601]);
    assert_refused(&required.replace(" inreg", ""), "gfx942", &["@down", "musttail call may recurse"]);
}

#[test]
fn a_byval_argument_is_an_aligned_copy() {
    let change = "define internal i32 @change(i32 %pad, ptr addrspace(5) byval([3 x i32]) align 256 %copy) {
          %last = getelementptr i32, ptr addrspace(5) %copy, i32 2
          %old = load i32, ptr addrspace(5) %last
          store volatile i32 0, ptr addrspace(5) %last
          %address = ptrtoint ptr addrspace(5) %copy to i32
          %opaque = call i32 asm \"\", \"=v,0\"(i32 %address)
          %misalignment = and i32 %opaque, 255
          %sum = add i32 %old, %misalignment
          ret i32 %sum
        }";
    let body = "%array = alloca [3 x i32], align 256, addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %array, i32 2
        store i32 %id, ptr addrspace(5) %last
        %seen = call i32 @change(i32 0, ptr addrspace(5) byval([3 x i32]) align 256 %array)
        %kept = load i32, ptr addrspace(5) %last
        %result = add i32 %seen, %kept";
    expect_per_lane(change, body, |id| 2 * id);
}

#[test]
fn dynamic_allocas_of_any_size_survive_calls_and_are_given_back() {
    let functions = "define internal void @scribble(ptr addrspace(5) byval([8 x i32]) %copy) norecurse {
          store volatile [8 x i32] zeroinitializer, ptr addrspace(5) %copy
          ret void
        }
        define internal i32 @rounds(i32 %id) norecurse {
        entry:
          %source = alloca [8 x i32], addrspace(5)
          %count = add i32 %id, 1
          br label %round
        round:
          %index = phi i32 [0, %entry], [%next, %round]
          %sum = phi i32 [0, %entry], [%more, %round]
          %saved = call ptr addrspace(5) @llvm.stacksave()
          %array = alloca i32, i32 %count, align 64, addrspace(5)
          %last = getelementptr i32, ptr addrspace(5) %array, i32 %id
          store volatile i32 %id, ptr addrspace(5) %last
          call void @scribble(ptr addrspace(5) byval([8 x i32]) %source)
          %kept = load volatile i32, ptr addrspace(5) %last
          %more = add i32 %sum, %kept
          call void @llvm.stackrestore(ptr addrspace(5) %saved)
          %next = add i32 %index, 1
          %is.done = icmp eq i32 %next, 10
          br i1 %is.done, label %done, label %round
        done:
          ret i32 %more
        }";
    let ir = per_lane("%result = call i32 @rounds(i32 %id)") + functions;
    let launch = Launch { rest: &["--stack-size", "1024"], ..Launch::of("70") };
    launch.expect(&ir, &(0..70).map(|id| 10 * id).collect::<Vec<_>>());
}

#[test]
fn a_variadic_function_walks_a_copy_of_its_list() {
    let sum = "define internal i32 @sum(i32 %first, ...) {
          %list = alloca ptr, addrspace(5)
          %copy = alloca ptr, addrspace(5)
          call void @llvm.va_start(ptr addrspace(5) %list)
          %second = va_arg ptr addrspace(5) %list, i32
          call void @llvm.va_copy(ptr addrspace(5) %copy, ptr addrspace(5) %list)
          %real = va_arg ptr addrspace(5) %copy, double
          %fourth = va_arg ptr addrspace(5) %copy, i32
          call void @llvm.va_end(ptr addrspace(5) %list)
          %third = fptoui double %real to i32
          %a = add i32 %first, %second
          %b = add i32 %third, %fourth
          %all = add i32 %a, %b
          ret i32 %all
        }";
    expect_per_lane(sum, "%result = call i32 (i32, ...) @sum(i32 1, i32 20, double 300.0, i32 %id)", |id| 321 + id);
}

#[test]
fn the_report_names_the_cause_of_a_dynamic_stack() {
    for (statement, cause) in [
        ("call void @leaf()", None),
        ("call void @unmarked()", Some(DynamicStackCause::PossibleRecursion)),
        ("call void @inlinable()", None),
        ("call i32 @inlinable()", Some(DynamicStackCause::PossibleRecursion)),
        ("call void %pointer()", Some(DynamicStackCause::IndirectCall)),
        ("%array = alloca i32, i32 %count, addrspace(5)", Some(DynamicStackCause::Alloca)),
    ] {
        let ir = format!(
            "define void @leaf() norecurse {{ ret void }}
             define void @unmarked() {{ ret void }}
             define void @inlinable() alwaysinline {{\n call void @leaf()\n ret void }}
             define void @middle(ptr %pointer, i32 %count) norecurse {{\n {statement}\n ret void }}
             define amdgpu_kernel void @main(ptr %p, i32 %n) {{\n call void @middle(ptr %p, i32 %n)\n ret void }}"
        );
        let stack = compile(&ir, "gfx942").kernels.remove(0).dynamic_stack;
        assert_eq!(stack.map(|stack| (stack.cause, stack.function)), cause.map(|cause| (cause, "middle".to_owned())));
    }
}

#[test]
fn recursion_needs_a_dynamic_stack_even_if_it_is_alwaysinline() {
    let ir = "define void @ping() alwaysinline {\n call void @pong()\n ret void }
        define void @pong() alwaysinline {\n call void @ping()\n ret void }
        define amdgpu_kernel void @main() {\n call void @ping()\n ret void }";
    let stack = compile(ir, "gfx942").kernels.remove(0).dynamic_stack;
    assert_eq!(stack.map(|stack| stack.cause), Some(DynamicStackCause::PossibleRecursion));
}

#[test]
fn a_kernel_cannot_be_called() {
    let ir = "define amdgpu_kernel void @k() { ret void }\n define void @f() {\n call void @k()\n ret void }";
    assert_refused(ir, "gfx942", &["kernel cannot be called"]);
}

#[test]
fn attributes_and_the_workgroup_size_set_the_budget() {
    let load = |index| format!("%v{index} = load volatile <4 x i32>, ptr addrspace(1) %p\n");
    let store = |index| format!("store volatile <4 x i32> %v{index}, ptr addrspace(1) %p\n");
    let body: String = (0..40).map(load).chain((0..40).map(store)).collect();
    let small = "\"amdgpu-flat-work-group-size\"=\"1,64\"";
    for (processor, attributes, range) in [
        ("gfx942", small.to_owned(), 160..=512),
        ("gfx942", String::new(), 1..=128),
        ("gfx942", format!("{small} \"amdgpu-waves-per-eu\"=\"8\""), 1..=64),
        ("gfx1100", "\"amdgpu-num-vgpr\"=\"24\"".to_owned(), 1..=24),
    ] {
        let ir = format!("define amdgpu_kernel void @main(ptr addrspace(1) %p) {attributes} {{\n{body} ret void }}");
        let vgprs = compile(&ir, processor).kernels[0].vgprs;
        assert!(range.contains(&vgprs), "{processor} {attributes}: {vgprs}");
    }
}

#[test]
fn many_arguments_fit_a_small_sgpr_budget() {
    let params: String = (0..40).map(|index| format!(", i32 %a{index}")).collect();
    let stores: String = (0..40).map(|index| format!("store volatile i32 %a{index}, ptr addrspace(1) %p\n")).collect();
    let head = format!("define amdgpu_kernel void @main(ptr addrspace(1) %p{params}) \"amdgpu-num-sgpr\"=\"20\"");
    assert!(compile(&format!("{head} {{\n{stores} ret void }}"), "gfx942").kernels[0].sgprs <= 20);
}
