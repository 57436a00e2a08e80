//! Many kernels over functions that use LDS.

use wavelift_lower::ModulePlan;

use crate::allocations::assert_linear;
use crate::{compile, load, options, repeat, run};

/// A function for each list of callees, with a variable of its own, and a kernel that calls it. The function makes its
/// calls only to later functions, though the compiler cannot tell. A kernel has all that it reaches write their numbers
/// to their variables and to the dynamic LDS, and then copy the variables to its buffer.
fn module(callees: &[Vec<usize>]) -> String {
    let each = |at: usize| {
        let calls = |is_later| {
            let chosen = callees[at].iter().filter(|&&callee| (callee > at) == is_later);
            chosen
                .map(|callee| format!("call void @f{callee}(ptr addrspace(1) %out, i32 %phase)\n"))
                .collect::<String>()
        };
        format!(
            "@v{at} = internal addrspace(3) global i32 poison
             define internal void @f{at}(ptr addrspace(1) %out, i32 %phase) norecurse {{
               {}switch i32 %phase, label %never [i32 0, label %write i32 1, label %read]
             write:
               store i32 {}, ptr addrspace(3) @v{at}
               store i32 -1, ptr addrspace(3) @dynamic
               ret void
             read:
               %value = load i32, ptr addrspace(3) @v{at}
               %at = getelementptr i32, ptr addrspace(1) %out, i32 {at}
               store i32 %value, ptr addrspace(1) %at
               ret void
             never:
               {}ret void
             }}
             define amdgpu_kernel void @k{at}(ptr addrspace(1) %out) {{
               call void @f{at}(ptr addrspace(1) %out, i32 0)
               call void @f{at}(ptr addrspace(1) %out, i32 1)
               ret void
             }}\n",
            calls(true),
            at + 1,
            calls(false)
        )
    };
    repeat(callees.len(), each) + "@dynamic = external addrspace(3) global [0 x i32]"
}

/// Whether `root` reaches each function along the calls that `counts`.
fn reached(callees: &[Vec<usize>], root: usize, counts: fn(usize, usize) -> bool) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; callees.len()], vec![root]);
    while let Some(caller) = pending.pop() {
        if !std::mem::replace(&mut is_reached[caller], true) {
            pending.extend(callees[caller].iter().filter(|&&callee| counts(caller, callee)));
        }
    }
    is_reached
}

#[test]
fn each_kernel_has_room_for_just_what_it_reaches() {
    const COUNT: usize = 80;
    let mut random = fastrand::Rng::with_seed(1);
    let callees = (0..COUNT).map(|at| {
        let (later, earlier) = (random.usize(at + 1..at + 12), random.usize(at.saturating_sub(12)..=at));
        [later, earlier].into_iter().filter(|&callee| callee < COUNT && (callee > at || random.bool())).collect()
    });
    let callees: Vec<Vec<usize>> = callees.collect();
    let output = compile(&module(&callees), &options("gfx1100"));
    let mut device = load(&output);
    for (root, kernel) in output.kernels.iter().enumerate() {
        let variables = reached(&callees, root, |_, _| true).into_iter().filter(|&is_reached| is_reached).count();
        assert_eq!(kernel.lds_bytes as usize, 4 * variables, "{}", kernel.name);
        let numbers = reached(&callees, root, |caller, callee| callee > caller).into_iter().zip(1..);
        let expected: Vec<u32> = numbers.map(|(has_run, number)| if has_run { number } else { 0 }).collect();
        assert_eq!(run(&mut device, &kernel.name, 1, &[0; COUNT]), expected, "{}", kernel.name);
    }
}

fn lowering_options() -> wavelift_lower::Options {
    wavelift_lower::Options { target: Some("gfx942".parse().unwrap()), ..Default::default() }
}

fn prepared(ir: &str) -> wavelift_ir::Module {
    let mut module = wavelift_ir::read(ir.as_bytes(), "test.ll").unwrap();
    wavelift_lower::prepare(&mut module, &lowering_options()).unwrap();
    module
}

#[test]
fn planning_follows_the_kernels_plus_the_functions() {
    let chain = |at: usize, count: usize| (at + 1..count).take(1).collect();
    let cycle = |at: usize, count: usize| vec![(at + 1) % count];
    // Each variable has another address in each of its kernels, and so needs a place in the table.
    let threes = |at: usize, count: usize| if at.is_multiple_of(2) { vec![at + 1, (at + 3) % count] } else { vec![] };
    for callees in [chain, cycle, threes] as [fn(usize, usize) -> Vec<usize>; 3] {
        let input = |count| prepared(&module(&(0..count).map(|at| callees(at, count)).collect::<Vec<_>>()));
        assert_linear(500, input, |module| ModulePlan::new(module, &lowering_options()).unwrap());
    }
}

#[test]
fn a_table_past_its_limit_is_refused() {
    const COUNT: usize = 4200;
    let variables = repeat(COUNT, |at| format!("@v{at} = internal addrspace(3) global i32 poison\n"));
    let stores = repeat(COUNT, |at| format!("store i32 0, ptr addrspace(3) @v{at}\n"));
    let idle_kernels = repeat(COUNT, |at| format!("define amdgpu_kernel void @idle{at}() {{ ret void }}\n"));
    let ir = format!(
        "{variables}{idle_kernels}define internal void @all() {{\n{stores}ret void }}
         define amdgpu_kernel void @low() {{ call void @all()\n ret void }}
         define amdgpu_kernel void @high() \"amdgpu-lds-size\"=\"4\" {{ call void @all()\n ret void }}"
    );
    let error = ModulePlan::new(&prepared(&ir), &lowering_options()).unwrap_err().to_string();
    assert!(error.contains("the limit of 16777216 entries"), "{error}");
}
