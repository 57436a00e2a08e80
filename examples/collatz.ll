; steps[i] = how many Collatz steps take i + 1 to 1. Each lane leaves the loop at its own time.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @collatz(ptr addrspace(1) %steps) {
entry:
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %start = add i32 %i, 1
  br label %test

test:
  %n = phi i32 [ %start, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %count.next, %step ]
  %is.one = icmp eq i32 %n, 1
  br i1 %is.one, label %done, label %step

step:
  %is.odd = trunc i32 %n to i1
  %triple = mul i32 %n, 3
  %up = add i32 %triple, 1
  %down = lshr i32 %n, 1
  %next = select i1 %is.odd, i32 %up, i32 %down
  %count.next = add i32 %count, 1
  br label %test

done:
  %at = getelementptr inbounds i32, ptr addrspace(1) %steps, i32 %i
  store i32 %count, ptr addrspace(1) %at
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
