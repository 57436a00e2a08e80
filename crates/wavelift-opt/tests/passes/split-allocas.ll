; passes: split-allocas promote simplify dead-code
define float @fields(float %x, i32 %y, ptr %out) {
  %slot = alloca { float, i32 }, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %slot to ptr
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %slot)
  store float %x, ptr %flat
  %second = getelementptr { float, i32 }, ptr %flat, i32 0, i32 1
  store i32 %y, ptr %second
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %out, ptr %flat, i64 8, i1 false)
  %punned = load float, ptr %second
  ret float %punned
}

define i64 @joined(i32 %low) {
  %slot = alloca i64, addrspace(5)
  call void @llvm.memset.p5.i64(ptr addrspace(5) %slot, i8 1, i64 8, i1 false)
  store i32 %low, ptr addrspace(5) %slot
  %whole = load i64, ptr addrspace(5) %slot
  ret i64 %whole
}

define ptr @coerced(ptr addrspace(1) %global) {
  %slot = alloca ptr, addrspace(5)
  store ptr addrspace(1) %global, ptr addrspace(5) %slot
  %flat = load ptr, ptr addrspace(5) %slot
  ret ptr %flat
}

; An address that escapes, a volatile access, a varying index and an access past the end each keep an alloca.
define void @kept(ptr %out, i32 %index) {
  %escapes = alloca i32, addrspace(5)
  %volatile = alloca i32, addrspace(5)
  %indexed = alloca [4 x i32], addrspace(5)
  %short = alloca i16, addrspace(5)
  store ptr addrspace(5) %escapes, ptr %out
  store volatile i32 1, ptr addrspace(5) %volatile
  %item = getelementptr i32, ptr addrspace(5) %indexed, i32 %index
  store i32 1, ptr addrspace(5) %item
  store i32 1, ptr addrspace(5) %short
  ret void
}
