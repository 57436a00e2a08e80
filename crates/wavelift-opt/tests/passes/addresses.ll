; passes: addresses simplify dead-code
define amdgpu_kernel void @shared_sum(ptr addrspace(1) %p, i32 %row) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = add nsw i32 %lane, %row
  %a = getelementptr float, ptr addrspace(1) %p, i32 %first
  %moved = add nsw i32 %lane, 1
  %second = add nsw i32 %moved, %row
  %b = getelementptr float, ptr addrspace(1) %p, i32 %second
  store float 0.0, ptr addrspace(1) %a
  store float 0.0, ptr addrspace(1) %b
  ret void
}

; `%x + %y` may overflow where `%x + 1 + %y` does not, and a sum without `nsw` is not taken apart.
define void @may_wrap(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %moved = add nsw i32 %x, 1
  %sum = add nsw i32 %moved, %y
  %a = getelementptr i8, ptr addrspace(1) %p, i32 %sum
  %wraps = add i32 %y, 1
  %b = getelementptr i8, ptr addrspace(1) %p, i32 %wraps
  store i8 0, ptr addrspace(1) %a
  store i8 0, ptr addrspace(1) %b
  ret void
}
