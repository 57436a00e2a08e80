; passes: unroll unroll-partly simplify dead-code simplify-cfg
define i32 @halving_with_a_break(ptr %p) {
entry:
  br label %loop
loop:
  %step = phi i32 [ 2, %entry ], [ %next, %latch ]
  %stop = load volatile i1, ptr %p
  br i1 %stop, label %done, label %latch
latch:
  %late = load volatile i32, ptr %p
  %next = lshr i32 %step, 1
  %more = icmp ne i32 %next, 0
  br i1 %more, label %loop, label %done
done:
  %result = phi i32 [ %step, %loop ], [ %late, %latch ]
  ret i32 %result
}

; Three copies are asked for, and two divide the number of iterations.
define void @partly(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 1000
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

define void @forbidden_by_a_hint_and_by_a_callee(ptr %p) {
entry:
  br label %first
first:
  %i = phi i32 [ 0, %entry ], [ %i1, %first ]
  store volatile i32 %i, ptr %p
  %i1 = add i32 %i, 1
  %c = icmp ult i32 %i1, 2
  br i1 %c, label %first, label %second, !llvm.loop !2
second:
  %j = phi i32 [ 0, %first ], [ %j1, %second ]
  call void @once()
  %j1 = add i32 %j, 1
  %d = icmp ult i32 %j1, 2
  br i1 %d, label %second, label %done
done:
  ret void
}

declare void @once() noduplicate
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 3}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
