; passes: if-convert merge-branches
define i32 @diamond(i1 %c, i32 %x) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %a = add i32 %x, 1
  br label %join
no:
  %b = udiv i32 %x, 3
  br label %join
join:
  %y = phi i32 [ %a, %yes ], [ %b, %no ]
  ret i32 %y
}

; A load, a division that may be by zero and a convergent call stay behind their branches.
define i32 @guarded(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %load, label %second
load:
  %loaded = load i32, ptr %p
  br label %second
second:
  %a = phi i32 [ %loaded, %load ], [ 0, %entry ]
  br i1 %c, label %divide, label %third
divide:
  %quotient = udiv i32 %a, %x
  br label %third
third:
  %b = phi i32 [ %quotient, %divide ], [ 0, %second ]
  br i1 %c, label %ballot, label %done
ballot:
  %mask = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  br label %done
done:
  %y = phi i32 [ %mask, %ballot ], [ %b, %third ]
  ret i32 %y
}

define i32 @both(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %second, label %done
second:
  %d = icmp eq i32 %x, 3
  br i1 %d, label %done, label %store
store:
  store i32 0, ptr %p
  br label %done
done:
  %y = phi i32 [ 1, %entry ], [ 2, %second ], [ 3, %store ]
  ret i32 %y
}
