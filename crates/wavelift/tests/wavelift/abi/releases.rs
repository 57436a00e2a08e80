//! What only the oldest or the newest releases of LLVM write, and what its link-time passes leave.

use wavelift_object::read::CodeObject;

use super::{Launch, assembly_of, assert_refused, compile, per_lane};

fn data(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../wavelift-ir/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn flag(name: &str, value: u32) -> String {
    format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 {value}}}\n")
}

#[test]
fn the_constant_expressions_of_llvm_14_are_computed() {
    let expected = [11, 1, 0, 48, 13, 5, 2.5_f32.to_bits(), (-2.5_f32).to_bits(), 7, 1, 36, 11];
    Launch::of("1").expect(&data("llvm14.ll"), &expected);
}

#[test]
fn the_instructions_of_llvm_24_are_computed() {
    let [two, four] = [2.0_f32, 4.0].map(f32::to_bits);
    let expected = [0x67, 0x123a_b678, 21, 32, 10, 20, four, two, 0x4400_4000, 9, 0x3c00, four];
    Launch::of("1").expect(&data("llvm24.ll"), &expected);
}

#[test]
fn llvm_24s_wait_for_an_event_keeps_its_operand() {
    let kernel = "define amdgpu_kernel void @k() { call void @llvm.amdgcn.s.wait.event(i16 2) ret void }";
    for processor in ["gfx1100", "gfx1201"] {
        assert!(assembly_of(kernel, processor).contains("s_wait_event 0x2\n"));
    }
    assert_refused(kernel, "gfx942", &["llvm.amdgcn.s.wait.event", "gfx942"]);
}

#[test]
fn clang_14_to_17_find_the_global_offset_in_version_4s_place() {
    let body = "%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
                %offset = load i32, ptr addrspace(4) %hidden
                %result = add i32 %offset, %id";
    let silent = "!llvm.ident = !{!0}\n!0 = !{!\"clang version 14.0.6\"}".to_owned();
    for metadata in [flag("amdgpu_code_object_version", 400), silent] {
        Launch::of("3").expect(&(per_lane(body) + &metadata), &[0, 1, 2]);
    }
}

#[test]
fn module_flags_set_xnack_and_sramecc() {
    let function = |features| format!("define void @f() \"target-features\"=\"{features}\" {{ ret void }}\n");
    for (name, value, target, expected) in [
        ("amdgpu.xnack", 0, "gfx942", "gfx942:xnack-"),
        ("amdgpu.xnack", 1, "gfx90a:sramecc-", "gfx90a:sramecc-:xnack+"),
        ("amdgpu.sramecc", 1, "gfx942:sramecc+", "gfx942:sramecc+"),
        ("amdgpu.xnack", 1, "gfx1100", "gfx1100"),
    ] {
        let output = compile(&(function("") + &flag(name, value)), target);
        assert_eq!(CodeObject::parse(&output.bytes).unwrap().target.to_string(), expected);
    }
    assert_refused(&(function("") + &flag("amdgpu.xnack", 0)), "gfx942:xnack+", &["amdgpu.xnack", "gfx942:xnack+"]);
    assert_refused(&(function("+xnack") + &flag("amdgpu.xnack", 0)), "gfx942", &["@f needs xnack"]);
    assert_refused(&(function("") + &flag("amdgpu.sramecc", 2)), "gfx942", &["amdgpu.sramecc must be 0 or 1"]);
}

#[test]
fn attributes_that_change_the_code_are_obeyed_or_refused() {
    let kernel = |attribute| format!("define amdgpu_kernel void @k() {attribute} {{ ret void }}");
    for (attribute, target, field, with) in [
        ("\"amdgpu-tg-split\"", "gfx942", "tg_split", 1),
        ("\"amdgpu-no-fwd-progress\"", "gfx1100", "forward_progress", 0),
    ] {
        assert!(assembly_of(&kernel(attribute), target).contains(&format!(".amdhsa_{field} {with}")));
        assert!(assembly_of(&kernel(""), target).contains(&format!(".amdhsa_{field} {}", 1 - with)));
    }
    assert_refused(&kernel("\"enqueued-block\""), "gfx942", &["enqueued-block", "clang 21"]);
    assert_refused(&kernel("\"amdgpu-dynamic-vgpr-block-size\"=\"16\""), "gfx1201", &["dynamic-vgpr"]);
    compile(&kernel("\"amdgpu-dynamic-vgpr-block-size\"=\"0\""), "gfx1201");
}

/// The second kernel's variable is at 8, its dynamic LDS at 16, and a function finds both through tables.
#[test]
fn lds_that_llvm_has_laid_out_keeps_its_addresses() {
    let module = "@first.lds = internal addrspace(3) global i32 poison, !absolute_symbol !{i32 0, i32 1}
      @main.lds = internal addrspace(3) global i32 poison, !absolute_symbol !{i32 8, i32 9}
      @main.dynlds = external addrspace(3) global [0 x i8], align 16, !absolute_symbol !{i32 16, i32 17}
      @offsets = internal addrspace(4) constant [2 x [2 x i32]] [
        [2 x i32] [i32 ptrtoint (ptr addrspace(3) @first.lds to i32), i32 poison],
        [2 x i32] [i32 ptrtoint (ptr addrspace(3) @main.lds to i32), i32 ptrtoint (ptr addrspace(3) @main.dynlds to i32)]]
      define internal void @put(ptr addrspace(1) %out) noinline {
        %kernel = call i32 @llvm.amdgcn.lds.kernel.id()
        %row = getelementptr [2 x i32], ptr addrspace(4) @offsets, i32 %kernel
        %offsets = load <2 x i32>, ptr addrspace(4) %row, align 4
        store <2 x i32> %offsets, ptr addrspace(1) %out
        %offset = extractelement <2 x i32> %offsets, i32 0
        %variable = inttoptr i32 %offset to ptr addrspace(3)
        store i32 9, ptr addrspace(3) %variable
        ret void
      }
      define amdgpu_kernel void @main(ptr addrspace(1) %out) \"amdgpu-lds-size\"=\"16\" !llvm.amdgcn.lds.kernel.id !{i32 1} {
        call void @llvm.donothing() [ \"ExplicitUse\"(ptr addrspace(3) @main.dynlds) ]
        call void @put(ptr addrspace(1) %out)
        %value = load i32, ptr addrspace(3) @main.lds
        %third = getelementptr i32, ptr addrspace(1) %out, i32 2
        store i32 %value, ptr addrspace(1) %third
        ret void
      }";
    Launch::of("1").expect(module, &[8, 16, 9]);
    assert!(assembly_of(module, "gfx942").contains("hidden_dynamic_lds_size"));
}

#[test]
fn the_reductions_of_llvm_24_pass_over_any_nan_and_order_zeros() {
    let body = "%is_first = icmp eq i32 %id, 0
        %last = select i1 %is_first, float 0.0, float -3.0
        %numbers = insertelement <3 x float> <float +snan(0x1), float -0.0, float poison>, float %last, i32 2
        call void @llvm.amdgcn.s.prefetch.inst(ptr @main, i32 1)";
    let least = format!("{body}\n%found = call float @llvm.vector.reduce.fminimumnum(<3 x float> %numbers)");
    let most = format!("{body}\n%found = call float @llvm.vector.reduce.fmaximumnum(<3 x float> %numbers)");
    for (body, expected) in [(least, [-0.0, -3.0]), (most, [0.0, -0.0])] {
        let kernel = per_lane(&format!("{body}\n%result = bitcast float %found to i32"));
        Launch::of("2").expect(&kernel, &expected.map(f32::to_bits));
    }
}

#[test]
fn visible_loads_and_available_stores_copy_their_bytes_past_the_caches() {
    for (load, store, ty, bytes) in [
        ("amdgcn.av.load.b8", "amdgcn.av.store.b8", "i8", 1),
        ("amdgcn.av.load.b16", "amdgcn.av.store.b16", "i16", 2),
        ("amdgcn.av.load.b32", "amdgcn.av.store.b32", "i32", 4),
        ("amdgcn.av.load.b64", "amdgcn.av.store.b64", "<2 x i32>", 8),
        ("amdgcn.av.load.b128", "amdgcn.av.store.b128", "<4 x i32>", 16),
    ] {
        let kernel = format!(
            "define amdgpu_kernel void @main(ptr addrspace(1) %from) {{
               %value = call {ty} @llvm.{load}.p1(ptr addrspace(1) %from, metadata !{{!\"agent\"}})
               %to = getelementptr i8, ptr addrspace(1) %from, i32 16
               call void @llvm.{store}.p1(ptr addrspace(1) %to, {ty} %value, metadata !{{!\"agent\"}})
               ret void
             }}"
        );
        let before: Vec<u8> = (0..32).collect();
        let mut after = before.clone();
        after.copy_within(..bytes, 16);
        assert_eq!(Launch::of("1").try_on_bytes(&compile(&kernel, "gfx942").bytes, &before), Ok(after));
        assert_eq!(assembly_of(&kernel, "gfx942").matches("sc0 sc1").count(), 2);
    }
}
