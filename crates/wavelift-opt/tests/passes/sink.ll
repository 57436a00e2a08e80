; passes: sink
; The load of %q stays, since the store may change it.
define void @f(ptr %p, ptr %q, i1 %c, i32 %x) {
entry:
  %early = load i32, ptr %q
  store i32 0, ptr %p
  %late = load i32, ptr %p
  %sum = add i32 %early, %late
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  %all = add i32 %sum, %first
  br i1 %c, label %yes, label %done
yes:
  store i32 %all, ptr %q
  br label %done
done:
  ret void
}
