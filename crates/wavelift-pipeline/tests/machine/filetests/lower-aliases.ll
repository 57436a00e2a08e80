; Types and alias scopes become classes. A load is unclobbered if they set it apart from every earlier store.
; RUN: gfx942 mark-unclobbered

; After a store to the second member of a pair: only its first member and a float are apart. A char, an int, an int of
; another node with the same contents, a type of another root, and a float at the stored address are not.
define amdgpu_kernel void @types(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  store i32 0, ptr addrspace(1) %p, !tbaa !{!4, !2, i64 4}
  %first.at = getelementptr i8, ptr addrspace(1) %q, i64 4
  %first = load i32, ptr addrspace(1) %first.at, !tbaa !{!4, !2, i64 0}
  %float.at = getelementptr i8, ptr addrspace(1) %q, i64 8
  %float = load i32, ptr addrspace(1) %float.at, !tbaa !{!3, !3, i64 0}
  %char.at = getelementptr i8, ptr addrspace(1) %q, i64 12
  %char = load i32, ptr addrspace(1) %char.at, !tbaa !{!1, !1, i64 0}
  %int.at = getelementptr i8, ptr addrspace(1) %q, i64 16
  %int = load i32, ptr addrspace(1) %int.at, !tbaa !{!2, !2, i64 0}
  %twin.at = getelementptr i8, ptr addrspace(1) %q, i64 20
  %twin = load i32, ptr addrspace(1) %twin.at, !tbaa !{!5, !5, i64 0}
  %foreign.at = getelementptr i8, ptr addrspace(1) %q, i64 24
  %foreign = load i32, ptr addrspace(1) %foreign.at, !tbaa !{!6, !6, i64 0}
  %punned = load i16, ptr addrspace(1) %p, !tbaa !{!3, !3, i64 0}
  call void asm sideeffect "", "v,v,v,v,v,v,v"(i32 %first, i32 %float, i32 %char, i32 %int, i32 %twin, i32 %foreign, i16 %punned)
  ret void
}

; The store is outside scope 11. That excludes a load in it, and one that is in another domain besides, but not one that
; is also in a second scope of the same domain.
define amdgpu_kernel void @scopes(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(1) %r, ptr addrspace(1) %s) {
  store i32 0, ptr addrspace(1) %p, !noalias !{!11}
  %inside = load i32, ptr addrspace(1) %q, !alias.scope !{!11}
  %two_domains = load i32, ptr addrspace(1) %r, !alias.scope !{!11, !14}
  %two_scopes = load i32, ptr addrspace(1) %s, !alias.scope !{!11, !12}
  call void asm sideeffect "", "v,v,v"(i32 %inside, i32 %two_domains, i32 %two_scopes)
  ret void
}

define amdgpu_kernel void @declared_before_a_loop(ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  call void @llvm.experimental.noalias.scope.decl(metadata !{!11})
  br label %loop
loop:
  %from = phi ptr addrspace(1) [ %p, %entry ], [ %next, %loop ]
  %value = load i32, ptr addrspace(1) %from, !alias.scope !{!11}
  store i32 %value, ptr addrspace(1) %q, !noalias !{!11}
  %next = getelementptr i8, ptr addrspace(1) %from, i64 4
  %again = icmp ne i32 %value, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}

; Here the load may read what the iteration before stored.
define amdgpu_kernel void @declared_in_a_loop(ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  br label %loop
loop:
  %from = phi ptr addrspace(1) [ %p, %entry ], [ %next, %loop ]
  call void @llvm.experimental.noalias.scope.decl(metadata !{!11})
  %value = load i32, ptr addrspace(1) %from, !alias.scope !{!11}
  store i32 %value, ptr addrspace(1) %q, !noalias !{!11}
  %next = getelementptr i8, ptr addrspace(1) %from, i64 4
  %again = icmp ne i32 %value, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!"int", !1, i64 0}
!6 = !{!"float", !{!"another root"}, i64 0}
!10 = distinct !{!10}
!11 = distinct !{!11, !10}
!12 = distinct !{!12, !10}
!13 = distinct !{!13}
!14 = distinct !{!14, !13}
