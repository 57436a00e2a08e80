//! Runtime metadata, and the dispatch state that kernels read.

use wavelift::{CodeObjectVersion, Target};
use wavelift_object::metadata::{Access, AddressSpace, Argument, Kernel, KernelKind, Metadata, ValueKind};
use wavelift_object::read::CodeObject;

use super::{Launch, PROCESSORS, assert_refused, compile, compile_with, llc, lld};

const OPENCL: &str = r#"
    @dynamic = external addrspace(3) global [0 x i32], align 16
    @llvm.global_ctors = appending addrspace(1) global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
    define internal void @start() { ret void }
    define amdgpu_kernel void @main(ptr addrspace(1) noalias readonly %in, ptr addrspace(3) align 8 %scratch,
        ptr addrspace(4) %image, ptr addrspace(4) %sampler, ptr addrspace(1) %queue, ptr addrspace(1) %pipe, i8 %byte,
        ptr addrspace(4) byref({ ptr addrspace(1), i8 }) align 16 %record, <3 x i16> %vector, <2 x ptr> %pointers)
        "amdgpu-flat-work-group-size"="1,128" "uniform-work-group-size"="true" "amdgpu-no-heap-ptr"
        "amdgpu-max-num-workgroups"="5,4294967295,7" "denormal-fp-math-f32"="preserve-sign,ieee"
        !kernel_arg_type !1 !kernel_arg_base_type !1 !kernel_arg_type_qual !2 !kernel_arg_access_qual !3
        !reqd_work_group_size !4 !work_group_size_hint !4 !vec_type_hint !5 {
      ret void
    }
    define amdgpu_kernel void @bare(i1 %flag) "amdgpu-no-implicitarg-ptr" "amdgpu-ieee"="false" { ret void }
    define amdgpu_kernel void @shared() "amdgpu-implicitarg-num-bytes"="48" "amdgpu-no-queue-ptr" {
      store i32 1, ptr addrspace(3) @dynamic
      ret void
    }
    define amdgpu_kernel void @buffers(ptr addrspace(7) %fat, ptr addrspace(8) %resource) { ret void }
    !opencl.ocl.version = !{!0}
    !llvm.printf.fmts = !{!6}
    !0 = !{i32 2, i32 0}
    !1 = !{!"int**", !"long*", !"image2d_t", !"sampler_t", !"queue_t", !"int", !"char", !"record", !"short3", !""}
    !2 = !{!"const restrict", !"volatile", !"", !"", !"", !"pipe"}
    !3 = !{!"none", !"none", !"write_only"}
    !4 = !{i32 8, i32 4, i32 2}
    !5 = !{<4 x i16> poison, i32 0}
    !6 = !{!"1:1:4:%d\5Cn"}
"#;

fn with_version(ir: &str, version: u32) -> String {
    format!("{ir}\n!llvm.module.flags = !{{!99}}\n!99 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}00}}")
}

fn metadata_of(code_object: &[u8]) -> Metadata {
    CodeObject::parse(code_object).unwrap().metadata().unwrap().unwrap()
}

#[test]
fn arguments_have_their_places_kinds_and_qualifiers() {
    use ValueKind::*;
    let metadata = metadata_of(&compile(OPENCL, "gfx942").bytes);
    let arguments: Vec<_> = metadata.kernels[0].explicit_args().collect();
    let places: Vec<_> = arguments.iter().map(|it| (it.offset, it.size, it.value_kind)).collect();
    let pointers =
        [(0, 8, GlobalBuffer), (8, 4, DynamicSharedPointer), (16, 8, Image), (24, 8, Sampler), (32, 8, Queue)];
    let rest = [(40, 8, Pipe), (48, 1, ByValue), (64, 16, ByValue), (80, 8, ByValue), (96, 16, ByValue)];
    assert_eq!(places, [pointers, rest].concat());
    let expected = Argument {
        actual_access: Some(Access::ReadOnly),
        address_space: Some(AddressSpace::Global),
        is_const: Some(true),
        is_restrict: Some(true),
        name: Some("in".into()),
        size: 8,
        type_name: Some("int**".into()),
        value_kind: GlobalBuffer,
        ..Argument::default()
    };
    assert_eq!(*arguments[0], expected);
    assert_eq!((arguments[1].pointee_align, arguments[1].is_volatile), (Some(8), Some(true)));
    assert_eq!(arguments[2].access, Some(Access::WriteOnly));
}

#[test]
fn kernels_have_their_attributes_and_hidden_arguments() {
    let metadata = metadata_of(&compile(OPENCL, "gfx1100").bytes);
    let [main, bare, shared, buffers, init] = &metadata.kernels[..] else { panic!("{metadata:?}") };
    let has = |kernel: &Kernel, kind| kernel.args.iter().any(|argument| argument.value_kind == kind);
    assert_eq!((main.language.as_deref(), main.language_version), (Some("OpenCL C"), Some([2, 0])));
    assert_eq!((main.reqd_workgroup_size, main.vec_type_hint.as_deref()), (Some([8, 4, 2]), Some("ushort4")));
    assert_eq!((main.max_num_workgroups_x, main.max_num_workgroups_y), (Some(5), None));
    assert_eq!((main.kernarg_segment_size, main.kernarg_segment_align), (112 + 256, 16));
    assert!(has(main, ValueKind::HiddenPrintfBuffer) && !has(main, ValueKind::HiddenHeapV1));
    assert_eq!((bare.args.len(), bare.kernarg_segment_size), (1, 4));
    assert!(has(shared, ValueKind::HiddenDynamicLdsSize) && !has(shared, ValueKind::HiddenQueuePtr));
    let kinds: Vec<_> = buffers.explicit_args().map(|argument| argument.value_kind).collect();
    assert_eq!(kinds, [ValueKind::ByValue, ValueKind::GlobalBuffer]);
    assert_eq!((init.name.as_str(), init.kind), ("amdgcn.device.init", Some(KernelKind::Init)));
    assert_eq!(metadata.printf.unwrap(), ["1:1:4:%d\\n"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn metadata_and_modes_equal_llvms_on_every_processor_and_version() {
    let contract = |code_object: &[u8]| {
        let mut metadata = metadata_of(code_object);
        for kernel in &mut metadata.kernels {
            (kernel.sgpr_count, kernel.vgpr_count, kernel.private_segment_fixed_size) = (0, 0, 0);
            (kernel.sgpr_spill_count, kernel.agpr_count) = (0, kernel.agpr_count.and(Some(0)));
        }
        let object = CodeObject::parse(code_object).unwrap();
        let mode = |kernel: &wavelift_object::read::Kernel| {
            (kernel.name().to_owned(), kernel.descriptor.resource_words()[0] >> 12)
        };
        let mut modes: Vec<_> = object.kernels().unwrap().iter().map(mode).collect();
        modes.sort();
        (metadata, modes, object.e_flags)
    };
    for target in Target::all().map(|target| target.to_string()) {
        for version in if PROCESSORS.contains(&&*target) { 4..=6 } else { 6..=6 } {
            let ir = with_version(OPENCL, version);
            let theirs = lld(&[&llc(&ir, &target, "-filetype=obj")]);
            assert_eq!(contract(&compile(&ir, &target).bytes), contract(&theirs), "{target} v{version}");
        }
    }
}

#[test]
fn a_version_4_kernel_reads_its_hidden_arguments() {
    let ir = "define amdgpu_kernel void @main(ptr addrspace(1) %out, i8 %pad) {
        %segment = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %start = ptrtoint ptr addrspace(4) %segment to i32
        %end = ptrtoint ptr addrspace(4) %hidden to i32
        %distance = sub i32 %end, %start
        store i32 %distance, ptr addrspace(1) %out
        %offsets = load <6 x i32>, ptr addrspace(4) %hidden, align 8
        %rest = getelementptr i32, ptr addrspace(1) %out, i32 1
        store <6 x i32> %offsets, ptr addrspace(1) %rest, align 4
        ret void
    }";
    let launch = Launch { rest: &["i8:1"], ..Launch::of("5") };
    for processor in PROCESSORS {
        let run = |version| {
            launch.try_run(&compile_with(ir, processor, |it| it.code_object_version = Some(version)).bytes, 7)
        };
        // Version 4 has the global offsets where version 5 has the workgroups' counts and sizes.
        assert_eq!(run(CodeObjectVersion::V4).unwrap(), [16, 0, 0, 0, 0, 0, 0]);
        assert_eq!(run(CodeObjectVersion::V5).unwrap(), [16, 1, 1, 1, 0x1_0005, 1, 0]);
    }
}

#[test]
fn packed_arguments_are_read_across_dwords() {
    let ir = "define amdgpu_kernel void @main(ptr addrspace(1) %out, <{ i8, i32, i64, i1 }> %record) {
        %word = extractvalue <{ i8, i32, i64, i1 }> %record, 1
        %long = extractvalue <{ i8, i32, i64, i1 }> %record, 2
        %flag = extractvalue <{ i8, i32, i64, i1 }> %record, 3
        %chosen = select i1 %flag, i32 %word, i32 0
        store i64 %long, ptr addrspace(1) %out
        %last = getelementptr i32, ptr addrspace(1) %out, i32 2
        store i32 %chosen, ptr addrspace(1) %last
        ret void
    }";
    let launch = Launch { rest: &["hex:ff0102030405060708090a0b0c01"], ..Launch::of("1") };
    launch.expect(ir, &[0x0807_0605, 0x0c0b_0a09, 0x0403_0201]);
}

#[test]
fn kernels_and_their_callees_see_the_same_ids() {
    let ids = {
        let read = |(index, name)| format!("%id{index} = call i32 @llvm.amdgcn.{name}()\n");
        let names =
            ["workitem.id.x", "workitem.id.y", "workitem.id.z", "workgroup.id.x", "workgroup.id.y", "workgroup.id.z"];
        let step = |(index, size): (usize, u32)| {
            format!(
                "%scaled{index} = mul i32 %sum{}, {size}\n%sum{index} = add i32 %scaled{index}, %id{index}\n",
                index + 1
            )
        };
        let reads: String = names.into_iter().enumerate().map(read).collect();
        reads
            + "%sum6 = add i32 0, 0\n"
            + &[5, 3, 2, 2, 3, 2].into_iter().enumerate().rev().map(step).collect::<String>()
    };
    let ir = format!(
        "define internal i32 @inner() norecurse {{\n{ids} ret i32 %sum0 }}
         define internal i32 @outer() norecurse {{\n %it = call i32 @inner()\n ret i32 %it }}
         define amdgpu_kernel void @main(ptr addrspace(1) %out) \"amdgpu-no-workitem-id-x\" \"amdgpu-no-workgroup-id-x\" {{
           {ids}
           %seen = call i32 @outer()
           %place = getelementptr i32, ptr addrspace(1) %out, i32 %sum0
           store i32 %seen, ptr addrspace(1) %place
           ret void
         }}",
    );
    Launch { rest: &["--grid", "10,9,4"], ..Launch::of("5,3,2") }.expect(&ir, &(0..360).collect::<Vec<_>>());
}

#[test]
fn what_a_kernel_cannot_have_is_named() {
    let kernel = |params, attributes| format!("define amdgpu_kernel void @k({params}) {attributes} {{ ret void }}");
    assert_refused(&kernel("", "\"amdgpu-num-vgpr\"=\"many\""), "gfx942", &["amdgpu-num-vgpr", "many"]);
    assert_refused(&kernel("ptr addrspace(4) byref([4294967295 x i8]) %a", ""), "gfx942", &["4 GiB"]);
}
