; What LLVM 24 has and LLVM 22 lacks. llvm24.bc is its bitcode. A comment gives each value that @main stores.
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7"
target triple = "amdgpu-amd-amdhsa"

module asm(target_features: "+xnack")
    "; first"

@tile = internal addrspace(3) global [4 x i32] poison, align 8
@bytes = addrspace(1) global { [2 x b8], <2 x b16>, b128, <2 x ptr> } { [2 x b8] c"ab", <2 x b16> splat (b16 7), b128 -3, <2 x ptr> splat (ptr null) }

define amdgpu_kernel void @main(ptr addrspace(1) %out) noipa denormal_fpenv(ieee, float: preservesign) prefalign(64) {
entry:
  br label %first

second:
  ; 0x67 and 0x123ab678
  %field = bitextract i8, b32 305419896, i32 %four
  %0 = zext i8 %field to i32
  store i32 %0, ptr addrspace(1) %out, align 4
  %twelve = mul i32 %four, 3
  %changed = bitinsert b32 305419896, i8 -85, i32 %twelve
  %at1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store b32 %changed, ptr addrspace(1) %at1, align 4
  ; 21 and 32, then 10 and 20
  %at2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store atomic elementwise <2 x i32> <i32 10, i32 20>, ptr addrspace(1) %at2 monotonic, align 8
  %old = atomicrmw elementwise add ptr addrspace(1) %at2, <2 x i32> <i32 11, i32 12> monotonic, align 8
  %at4 = getelementptr i32, ptr addrspace(1) %out, i32 4
  store <2 x i32> %old, ptr addrspace(1) %at4, align 8
  ; 4.0 and 2.0, each in place of a NaN
  %at6 = getelementptr i32, ptr addrspace(1) %out, i32 6
  %at7 = getelementptr i32, ptr addrspace(1) %out, i32 7
  %1 = atomicrmw fmaximumnum ptr addrspace(1) %at6, float 4.0 monotonic, align 4
  %2 = atomicrmw fminimumnum ptr addrspace(1) %at7, float 2.0 monotonic, align 4
  ; The halves 2.0 and 4.0
  %at8 = getelementptr i32, ptr addrspace(1) %out, i32 8
  store <2 x half> <half 1.0, half 2.0>, ptr addrspace(1) %at8, align 4
  %3 = atomicrmw elementwise fadd ptr addrspace(1) %at8, <2 x half> <half 1.0, half 2.0> monotonic, align 4
  ; 9
  %flat = addrspacecast nonnull ptr addrspace(3) @tile to ptr
  %address = bitcast ptr %flat to b64
  %pointer = bitcast b64 %address to ptr
  store <2 x i32> <i32 8, i32 9>, ptr %pointer, align 8
  %both = load atomic elementwise <2 x i32>, ptr %pointer monotonic, align 8
  %nine = extractelement <2 x i32> %both, i32 1
  %at9 = getelementptr i32, ptr addrspace(1) %out, i32 9
  store i32 %nine, ptr addrspace(1) %at9, align 4
  ; The half 1.0, and 4.0
  %half = bitinsert b32 0, half f0x3C00, i32 0
  %at10 = getelementptr i32, ptr addrspace(1) %out, i32 10
  store b32 %half, ptr addrspace(1) %at10, align 4
  %float = uitofp nnan nneg i32 %four to float
  %at11 = getelementptr i32, ptr addrspace(1) %out, i32 11
  store float %float, ptr addrspace(1) %at11, align 4
  ret void

first:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %four = add i32 %id, 4
  br label %second
}
