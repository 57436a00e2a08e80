; passes: simplify-cfg
; Only one of the two empty blocks can go, since they bring different values.
define i32 @lines_and_empty_blocks(i1 %c) {
entry:
  br label %next
next:
  br i1 %c, label %left, label %right
left:
  br label %join
right:
  br label %join
join:
  %x = phi i32 [ 1, %left ], [ 2, %right ]
  ret i32 %x
}

; Without the empty outer header there would be one loop, and other lanes would meet at the barrier.
define void @nested_loops_stay_two(i1 %c, i1 %d) {
entry:
  br label %outer
outer:
  br label %inner
inner:
  call void @llvm.amdgcn.wave.barrier()
  br i1 %c, label %inner, label %latch
latch:
  br i1 %d, label %outer, label %done
done:
  ret void
}
