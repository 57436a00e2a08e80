; passes: pack-early
target triple = "amdgcn-amd-amdhsa"

; The rounded halves are packed before the barrier. The loaded one is not waited for there, and holds back the last.
define <4 x half> @halves(float %a, float %b, float %c, ptr addrspace(1) %p) {
  %second = fptrunc float %b to half
  %first = fptrunc float %a to half
  %loaded = load half, ptr addrspace(1) %p
  %last = fptrunc float %c to half
  call void @llvm.amdgcn.s.barrier()
  %v0 = insertelement <4 x half> poison, half %first, i32 0
  %v1 = insertelement <4 x half> %v0, half %second, i32 1
  %v2 = insertelement <4 x half> %v1, half %loaded, i32 2
  %v3 = insertelement <4 x half> %v2, half %last, i32 3
  ret <4 x half> %v3
}
