; A workgroup of one wave needs no waits and no invalidation, except around loads straight to LDS.
; RUN: gfx1030 lower
define void @one_wave() "amdgpu-flat-work-group-size"="1,32" {
  fence syncscope("workgroup") acq_rel
  ret void
}

define void @two_waves() "amdgpu-flat-work-group-size"="1,33" {
  fence syncscope("workgroup") acq_rel
  ret void
}

define void @loads_to_lds(ptr addrspace(1) %from) "amdgpu-flat-work-group-size"="1,32" {
  fence syncscope("workgroup") acq_rel
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) null, i32 4, i32 0, i32 0)
  ret void
}
