; passes: simplify simplify dead-code
target triple = "amdgcn-amd-amdhsa"

; A ring of one buffer stays at its start, and so does the pointer into it. A ring of two does not.
define void @rings(ptr addrspace(3) %base, i32 %count) {
entry:
  br label %loop
loop:
  %one = phi i32 [ 0, %entry ], [ %one.next, %loop ]
  %two = phi i32 [ 0, %entry ], [ %two.next, %loop ]
  %buffer = phi ptr addrspace(3) [ %base, %entry ], [ %buffer.next, %loop ]
  store i32 %two, ptr addrspace(3) %buffer
  %one.sum = add i32 %one, 1
  %one.fits = icmp slt i32 %one.sum, 1
  %one.next = select i1 %one.fits, i32 %one.sum, i32 0
  %two.sum = add i32 %two, 1
  %two.fits = icmp slt i32 %two.sum, 2
  %two.next = select i1 %two.fits, i32 %two.sum, i32 0
  %buffer.next = getelementptr [64 x i32], ptr addrspace(3) %base, i32 %one.next
  %word = load volatile i32, ptr addrspace(3) %base
  %again = icmp ne i32 %word, %count
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; The first select is the phi, the second becomes one, and the others need what is not there before the branch.
define void @selects(i1 %c, i1 %d, float %old, float %other, ptr addrspace(1) %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %new = load float, ptr addrspace(1) %p
  br label %join
join:
  %phi = phi float [ %old, %entry ], [ %new, %then ]
  %late = load float, ptr addrspace(1) %p
  %same = select i1 %c, float %phi, float %old
  %mixed = select i1 %c, float %other, float %phi
  %too_late = select i1 %c, float %phi, float %late
  %unrelated = select i1 %d, float %phi, float %old
  store volatile float %same, ptr addrspace(1) %p
  store volatile float %mixed, ptr addrspace(1) %p
  store volatile float %too_late, ptr addrspace(1) %p
  store volatile float %unrelated, ptr addrspace(1) %p
  ret void
}

; Lanes of both sides come through %shared, so the phi does not tell the condition.
define float @shared_side(i1 %c, i1 %d, float %a, float %b, float %other) {
entry:
  br i1 %c, label %then, label %shared
then:
  br i1 %d, label %shared, label %join
shared:
  br label %join
join:
  %phi = phi float [ %a, %then ], [ %b, %shared ]
  %result = select i1 %c, float %phi, float %other
  ret float %result
}
