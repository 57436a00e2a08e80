//! Every processor and generic target, against LLVM's objects and assembler, and in the emulator.

use wavelift::Target;
use wavelift_object::KernelDescriptor;
use wavelift_object::read::CodeObject;
use wavelift_target::Processor;

use super::{Launch, assembly_of, compile, llc, lld, llvm_tool};

/// Scratch, LDS, a barrier, a call, scalar and vector floats, halves, DPP, an atomic and a loop: what siblings differ in.
const PROGRAM: &str = r#"
    @shared = internal addrspace(3) global [128 x i32] poison
    define internal i32 @triple(i32 %x) noinline norecurse {
      %product = mul i32 %x, 3
      ret i32 %product
    }
    define amdgpu_kernel void @main(ptr addrspace(1) %out, float %scale) "amdgpu-flat-work-group-size"="1,128" {
    entry:
      %array = alloca [200 x i32], addrspace(5)
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
      store i32 %id, ptr addrspace(3) %own
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %opposite = xor i32 %id, 127
      %other = getelementptr i32, ptr addrspace(3) @shared, i32 %opposite
      %seen = load i32, ptr addrspace(3) %other
      %swapped = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %seen, i32 177, i32 15, i32 15, i1 true)
      br label %fill
    fill:
      %index = phi i32 [ %group, %entry ], [ %next, %fill ]
      %cell = getelementptr i32, ptr addrspace(5) %array, i32 %index
      store i32 %index, ptr addrspace(5) %cell
      %next = add i32 %index, 1
      %more = icmp ule i32 %next, %swapped
      br i1 %more, label %fill, label %done
    done:
      %last = getelementptr i32, ptr addrspace(5) %array, i32 %swapped
      %kept = load i32, ptr addrspace(5) %last
      %square = fmul float %scale, %scale
      %factor = call float @llvm.sqrt.f32(float %square)
      %narrow = fptrunc float %factor to half
      %half = uitofp i32 %kept to half
      %scaled = fmul half %half, %narrow
      %whole = fptoui half %scaled to i32
      %result = call i32 @triple(i32 %whole)
      %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
      %old = atomicrmw and ptr addrspace(1) %place, i32 %result syncscope("agent") seq_cst
      ret void
    }"#;

fn names() -> impl Iterator<Item = String> {
    Target::all().map(|target| target.to_string())
}

fn check_run(code_object: &[u8], device: &str, is_strict: bool) {
    let launch = Launch { rest: &["f32:2", "--device", device], is_strict, ..Launch::of("128") };
    let result = launch.try_run(code_object, 128);
    assert_eq!(result, Ok((0..128).map(|id| 6 * (id ^ 126)).collect()), "{device}");
}

#[test]
fn a_kernel_runs_on_each_processor_and_on_each_member_of_a_generic_target() {
    for name in names() {
        let (processor, object) = (Processor::named(&name).unwrap(), compile(PROGRAM, &name).bytes);
        let devices = if processor.is_generic() { processor.members().collect() } else { vec![processor] };
        assert!(!devices.is_empty());
        devices.iter().for_each(|device| check_run(&object, device.name, true));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn header_descriptor_and_encodings_are_llvms_on_each_target() {
    // The bytes of the ELF header that do not depend on the layout.
    let header = |object: &[u8]| [object[..24].to_vec(), object[48..52].to_vec()];
    let descriptor = |object: &[u8]| CodeObject::parse(object).unwrap().kernels().unwrap().remove(0).descriptor;
    for name in names() {
        let (ours, theirs) = (compile(PROGRAM, &name).bytes, lld(&[&llc(PROGRAM, &name, "-filetype=obj")]));
        assert_eq!(header(&ours), header(&theirs), "{name}");
        // The counts of registers, in the low twelve bits, are each compiler's own.
        assert_eq!(
            descriptor(&ours).resource_words()[0] >> 12,
            descriptor(&theirs).resource_words()[0] >> 12,
            "{name}"
        );
        check_run(&theirs, &name, false);

        // LLVM's assembler makes the descriptor and the code of our assembly.
        let flags = ["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={name}"), "-filetype=obj"];
        let assembled = lld(&[&llvm_tool("llvm-mc-22", &flags, &[assembly_of(PROGRAM, &name).as_bytes()])]);
        let fields = |object| {
            let mut bytes = descriptor(object).to_bytes();
            bytes[KernelDescriptor::ENTRY_OFFSET_AT..][..8].fill(0);
            bytes
        };
        assert_eq!(fields(&ours), fields(&assembled), "{name}");
        assert!(code(&ours) == code(&assembled), "{name} has other encodings");
    }
}

fn code(object: &[u8]) -> Vec<u8> {
    let folder = crate::support::Folder::new();
    folder.write("object", object);
    folder.run("llvm-objcopy-22 -O binary -j .text object -").bytes()
}
