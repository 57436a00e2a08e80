; A divergent branch becomes a guard on EXEC, with both graphs in the annotations.
; RUN: gfx942 select
define amdgpu_kernel void @guarded_store(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %id, 0
  br i1 %is_first, label %store, label %done
store:
  store i32 7, ptr addrspace(1) %out
  br label %done
done:
  ret void
}
