; The ID outlives both calls. It stays just above what @known uses, but needs a callee-saved register for @replaceable.
; RUN: gfx942 learn-callees
; RUN: gfx942 allocate
define amdgpu_kernel void @calls_known() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @known(i32 1)
  store i32 %id, ptr addrspace(3) null
  ret void
}

define amdgpu_kernel void @calls_replaceable() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @replaceable(i32 1)
  store i32 %id, ptr addrspace(3) null
  ret void
}

define internal void @known(i32 %x) {
  store i32 %x, ptr addrspace(3) null
  ret void
}

define linkonce_odr void @replaceable(i32 %x) {
  store i32 %x, ptr addrspace(3) null
  ret void
}
