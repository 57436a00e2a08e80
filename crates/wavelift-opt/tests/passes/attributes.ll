; passes: attributes
declare void @unknown()

define internal i32 @reads_hostcall() {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %half = getelementptr i8, ptr addrspace(4) %hidden, i64 84
  %x = load i32, ptr addrspace(4) %half
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  ret i32 %x
}

define amdgpu_kernel void @needs_nothing(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %flag) {
  %x = load i32, ptr addrspace(1) %in
  %y = load volatile i32, ptr addrspace(1) %flag
  store i32 %x, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @needs_what_its_callee_does() {
  %x = call i32 @reads_hostcall()
  ret void
}

define amdgpu_kernel void @lets_the_hidden_arguments_escape(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  store ptr addrspace(4) %hidden, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @may_need_anything(ptr addrspace(1) noalias %p) {
  call void @unknown()
  ret void
}

define void @ping() {
  call void @pong()
  ret void
}

define void @pong() {
  call void @ping()
  ret void
}

; Only %read is known to be just read.
define amdgpu_kernel void @exposes(ptr noalias %read, ptr noalias %passed, ptr noalias %kept, ptr noalias %chosen, i1 %c) {
  %item = getelementptr i32, ptr %read, i32 1
  %value = load i32, ptr %item
  call void @unknown(ptr %passed)
  %target = select i1 %c, ptr %chosen, ptr null
  store ptr %kept, ptr %target
  ret void
}
