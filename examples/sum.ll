; total += the sum of x. Each workgroup of 128 adds up its part in LDS, then adds that to the total atomically.
target triple = "amdgcn-amd-amdhsa"

@partial = internal addrspace(3) global [128 x float] poison

define amdgpu_kernel void @sum(ptr addrspace(1) %x, ptr addrspace(1) %total) {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = shl i32 %group, 7
  %i = add i32 %first, %lane
  %x.at = getelementptr inbounds float, ptr addrspace(1) %x, i32 %i
  %x.i = load float, ptr addrspace(1) %x.at
  %mine = getelementptr inbounds float, ptr addrspace(3) @partial, i32 %lane
  store float %x.i, ptr addrspace(3) %mine
  br label %round

round:
  %half = phi i32 [ 64, %entry ], [ %half.next, %next ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %adds = icmp ult i32 %lane, %half
  br i1 %adds, label %add, label %next

add:
  %other = getelementptr inbounds float, ptr addrspace(3) %mine, i32 %half
  %left = load float, ptr addrspace(3) %mine
  %right = load float, ptr addrspace(3) %other
  %both = fadd float %left, %right
  store float %both, ptr addrspace(3) %mine
  br label %next

next:
  %half.next = lshr i32 %half, 1
  %more = icmp ne i32 %half.next, 0
  br i1 %more, label %round, label %finish

finish:
  %is.first = icmp eq i32 %lane, 0
  br i1 %is.first, label %publish, label %done

publish:
  %part = load float, ptr addrspace(3) @partial
  %before = atomicrmw fadd ptr addrspace(1) %total, float %part syncscope("agent") monotonic
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
