; passes: dead-code
declare i32 @pure() memory(none) nounwind willreturn
declare i32 @may_hang() memory(none) nounwind

define void @f(ptr %p, i1 %c) {
entry:
  %plain = load i32, ptr %p
  %volatile = load volatile i32, ptr %p
  %atomic = load atomic i32, ptr %p acquire, align 4
  %a = call i32 @pure()
  %b = call i32 @may_hang()
  br label %loop
loop:
  %i = phi i32 [ %plain, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  br i1 %c, label %loop, label %done
done:
  ret void
}
