; passes: hoist-loads
; Only the first load moves: the loop writes what the second reads, and may never reach the third.
define amdgpu_kernel void @f(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %index, i1 %c) {
entry:
  br label %loop
loop:
  %item = getelementptr i32, ptr addrspace(1) %in, i32 %index
  %invariant = load i32, ptr addrspace(1) %item
  %written = load i32, ptr addrspace(1) %out
  br i1 %c, label %sometimes, label %latch
sometimes:
  %guarded = load i32, ptr addrspace(1) %in
  store i32 %guarded, ptr addrspace(1) %out
  br label %latch
latch:
  %more = icmp ult i32 %written, %invariant
  br i1 %more, label %loop, label %done
done:
  ret void
}
