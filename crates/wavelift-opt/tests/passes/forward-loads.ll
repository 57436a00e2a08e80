; passes: forward-loads
declare void @use(...) memory(none) nounwind willreturn

define amdgpu_kernel void @straight(ptr addrspace(1) noalias %own, ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %first = load i32, ptr addrspace(1) %own, !range !0
  store i32 1, ptr addrspace(1) %p
  %beside = getelementptr i8, ptr addrspace(1) %p, i64 4
  store i32 2, ptr addrspace(1) %beside
  %stored = load i32, ptr addrspace(1) %p
  %again = load i32, ptr addrspace(1) %own
  store i32 3, ptr addrspace(1) %q
  %may_alias = load i32, ptr addrspace(1) %p
  %inside = getelementptr i8, ptr addrspace(1) %p, i64 3
  store i8 4, ptr addrspace(1) %inside
  %overlapped = load i32, ptr addrspace(1) %p
  %volatile = load volatile i32, ptr addrspace(1) %p
  call void (...) @use(i32 %first, i32 %stored, i32 %again, i32 %may_alias, i32 %overlapped, i32 %volatile)
  ret void
}

define amdgpu_kernel void @barrier(ptr addrspace(1) noalias %own, ptr addrspace(4) %constant) {
  %a = load i32, ptr addrspace(1) %own
  %b = load i32, ptr addrspace(4) %constant
  call void @llvm.amdgcn.s.barrier()
  %c = load i32, ptr addrspace(1) %own
  %d = load i32, ptr addrspace(4) %constant
  call void (...) @use(i32 %a, i32 %b, i32 %c, i32 %d)
  ret void
}

; The store late in the loop comes before the loads of the next iteration.
define void @loop(ptr addrspace(1) %global, ptr addrspace(3) %local, i1 %c) {
entry:
  store i32 1, ptr addrspace(1) %global
  store i32 2, ptr addrspace(3) %local
  br label %loop
loop:
  %a = load i32, ptr addrspace(1) %global
  %b = load i32, ptr addrspace(3) %local
  br i1 %c, label %write, label %join
write:
  store i32 3, ptr addrspace(3) %local
  br label %join
join:
  %d = load i32, ptr addrspace(3) %local
  call void (...) @use(i32 %a, i32 %b, i32 %d)
  br i1 %c, label %loop, label %done
done:
  ret void
}

!0 = !{i32 0, i32 8}

; Beyond the end of a buffer, a load does not see the store before it. Two loads still agree.
define i32 @buffer(ptr addrspace(7) %at) {
  %before = load i32, ptr addrspace(7) %at
  store i32 5, ptr addrspace(7) %at
  %first = load i32, ptr addrspace(7) %at
  %second = load i32, ptr addrspace(7) %at
  %part = add i32 %before, %first
  %sum = add i32 %part, %second
  ret i32 %sum
}
