//! The intrinsics that only inform an optimizer.

use super::harness::Check;

#[test]
fn markers_leave_memory_as_it_is() {
    let body = "%cell = alloca i32, addrspace(5)
        call void @llvm.lifetime.start(ptr addrspace(5) %cell)
        store volatile i32 %a, ptr addrspace(5) %cell
        %since = call ptr @llvm.invariant.start(i64 4, ptr addrspace(5) %cell)
        call void @llvm.experimental.noalias.scope.decl(metadata !{})
        %seen = load volatile i32, ptr addrspace(5) %cell
        call void @llvm.invariant.end(ptr %since, i64 4, ptr addrspace(5) %cell)
        call void @llvm.lifetime.end(ptr addrspace(5) %cell)
        %r = call i32 @llvm.ssa.copy(i32 %seen)";
    Check::new(&["i32"], "i32", body).each(|[a, ..]| Some(a));
}

#[test]
fn optional_checks_stay_on() {
    for call in [
        "@llvm.allow.runtime.check(metadata !\"bounds\")",
        "@llvm.allow.ubsan.check(i8 1)",
        "@llvm.experimental.widenable.condition()",
    ] {
        Check::new(&[], "i32", format!("%on = call i1 {call}\n%r = zext i1 %on to i32")).each(|_| Some(1));
    }
}

#[test]
fn convergence_tokens_need_no_code() {
    let body = "%all = call token @llvm.experimental.convergence.entry()
        %here = call token @llvm.experimental.convergence.anchor()
        br label %loop
        loop:
        %sum = phi i32 [ %a, %entry ], [ %r, %loop ]
        %round = call token @llvm.experimental.convergence.loop() [ \"convergencectrl\"(token %all) ]
        %one = call i32 @llvm.amdgcn.readfirstlane(i32 1) [ \"convergencectrl\"(token %round) ]
        %r = add i32 %sum, %one
        %again = trunc i32 %r to i1
        br i1 %again, label %loop, label %done
        done:";
    Check::new(&["i32"], "i32", body).each(|[a, ..]| Some((a | 1) + 1));
}
