; passes: all
; As `clang -O0` writes `out[i] = twice(i)` for i below 2, through a reference to a local.
define linkonce_odr i32 @twice(ptr %reference) noinline optnone {
  %slot = alloca ptr, addrspace(5)
  store ptr %reference, ptr addrspace(5) %slot
  %pointer = load ptr, ptr addrspace(5) %slot
  %x = load i32, ptr %pointer
  %y = mul nsw i32 %x, 2
  ret i32 %y
}

define amdgpu_kernel void @k(ptr %out) noinline optnone {
entry:
  %i5 = alloca i32, addrspace(5)
  %i = addrspacecast ptr addrspace(5) %i5 to ptr
  store i32 0, ptr %i
  br label %test
test:
  %now = load i32, ptr %i
  %more = icmp slt i32 %now, 2
  br i1 %more, label %body, label %done
body:
  %value = call i32 @twice(ptr %i)
  %wide = sext i32 %now to i64
  %item = getelementptr inbounds i32, ptr %out, i64 %wide
  store i32 %value, ptr %item
  %next = add nsw i32 %now, 1
  store i32 %next, ptr %i
  br label %test
done:
  ret void
}
