; passes: rotate simplify dead-code simplify-cfg
define i32 @counter_in_the_header(i32 %n, ptr %p) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %done
body:
  store i32 %i, ptr %p
  br label %head
done:
  ret i32 %i
}

define void @convergent_test_is_not_copied(i1 %c, ptr %p) {
entry:
  br label %head
head:
  %mask = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %more = icmp ne i32 %mask, 0
  br i1 %more, label %body, label %done
body:
  store i32 0, ptr %p
  br label %head
done:
  ret void
}
