; The source of the two code objects beside it, whose versions LLVM 22 no longer writes. For N in 2 and 3:
;   llc-14 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -mattr=-xnack,-sramecc --amdhsa-code-object-version=N \
;     -filetype=obj scale.ll -o scale.o
;   ld.lld-22 -shared scale.o -o scale-vN.hsaco
@tile = internal addrspace(3) global [16 x float] undef

define amdgpu_kernel void @scale(i8 %index, float addrspace(1)* noalias %out, float %factor)
    "amdgpu-implicitarg-num-bytes"="56" !reqd_work_group_size !0 !kernel_arg_type !1 {
  %slot = getelementptr [16 x float], [16 x float] addrspace(3)* @tile, i32 0, i8 %index
  %value = load volatile float, float addrspace(3)* %slot
  %scaled = fmul float %value, %factor
  store float %scaled, float addrspace(1)* %out
  ret void
}

!0 = !{i32 64, i32 1, i32 1}
!1 = !{!"char", !"float*", !"float"}
