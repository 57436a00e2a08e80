; passes: address-spaces dead-code
@lds = addrspace(3) global [8 x i32] poison

define amdgpu_kernel void @kernel(ptr %out, ptr addrspace(4) byref({ ptr }) %arguments, i1 %c) {
entry:
  %in = load ptr, ptr addrspace(4) %arguments
  br label %loop
loop:
  %local = phi ptr [ addrspacecast (ptr addrspace(3) @lds to ptr), %entry ], [ %next, %loop ]
  %next = getelementptr i32, ptr %local, i32 1
  %old = atomicrmw add ptr %local, i32 1 monotonic
  %global = select i1 %c, ptr %in, ptr %out
  call void @llvm.memcpy.p0.p0.i32(ptr %global, ptr %next, i32 %old, i1 false)
  br i1 %c, label %loop, label %done
done:
  %mixed = select i1 %c, ptr %local, ptr %out
  store i32 0, ptr %mixed
  store volatile i32 0, ptr %out
  %loaded = load ptr, ptr %out
  store i32 0, ptr %loaded
  ret void
}

define void @argument_of_a_function_may_be_anywhere(ptr %p) {
  store i32 0, ptr %p
  ret void
}
