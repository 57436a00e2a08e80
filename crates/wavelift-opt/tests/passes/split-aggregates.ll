; passes: split-aggregates dead-code simplify dead-code
target triple = "amdgcn-amd-amdhsa"

; One member is unused, one never changes, and one is summed.
define float @members(i32 %count, float %step, ptr addrspace(1) %out) {
entry:
  br label %loop
loop:
  %state = phi { i32, float, i64, float } [ { i32 0, float 1.0, i64 7, float 2.0 }, %entry ], [ %s3, %loop ]
  %i = extractvalue { i32, float, i64, float } %state, 0
  %sum = extractvalue { i32, float, i64, float } %state, 1
  %next = add i32 %i, 1
  %more = fadd float %sum, %step
  %s1 = insertvalue { i32, float, i64, float } %state, i32 %next, 0
  %s2 = insertvalue { i32, float, i64, float } %s1, float %more, 1
  %s3 = insertvalue { i32, float, i64, float } %s2, i64 9, 2
  %again = icmp slt i32 %next, %count
  br i1 %again, label %loop, label %exit
exit:
  %factor = extractvalue { i32, float, i64, float } %state, 3
  %result = fmul float %more, %factor
  ret float %result
}

; The halves of a vector stay in one dword, and those that are loaded one by one do not.
define void @halves(i1 %c, ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  br i1 %c, label %then, label %join
then:
  %vector = load <4 x half>, ptr addrspace(1) %in
  %a = extractelement <4 x half> %vector, i32 2
  %b = extractelement <4 x half> %vector, i32 3
  %single = load volatile half, ptr addrspace(1) %in
  %s0 = insertvalue [4 x half] undef, half %a, 0
  %s1 = insertvalue [4 x half] %s0, half %b, 1
  %s2 = insertvalue [4 x half] %s1, half %single, 2
  %s3 = insertvalue [4 x half] %s2, half %a, 3
  br label %join
join:
  %all = phi [4 x half] [ zeroinitializer, %entry ], [ %s3, %then ]
  store [4 x half] %all, ptr addrspace(1) %out
  ret void
}

; An input that is no chain of insertions is taken apart where it comes from.
define i32 @whole_inputs(i1 %c, { i32, { i8, i32 } } %first, { i32, { i8, i32 } } %second) {
entry:
  br i1 %c, label %then, label %join
then:
  %changed = insertvalue { i32, { i8, i32 } } %second, i32 5, 1, 1
  br label %join
join:
  %both = phi { i32, { i8, i32 } } [ %first, %entry ], [ %changed, %then ]
  %inner = extractvalue { i32, { i8, i32 } } %both, 1, 1
  ret i32 %inner
}
