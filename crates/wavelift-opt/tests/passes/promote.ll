; passes: promote
define i32 @sum(i32 %n) {
entry:
  %total = alloca i32, addrspace(5)
  %temporary = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %total
  br label %loop
loop:
  %old = load i32, ptr addrspace(5) %total
  store i32 %old, ptr addrspace(5) %temporary
  %same = load i32, ptr addrspace(5) %temporary
  switch i32 %same, label %add [ i32 7, label %done  i32 9, label %done ]
add:
  %new = add i32 %same, %n
  store i32 %new, ptr addrspace(5) %total
  %again = icmp ult i32 %new, 100
  br i1 %again, label %loop, label %done
done:
  %result = load i32, ptr addrspace(5) %total
  ret i32 %result
}
