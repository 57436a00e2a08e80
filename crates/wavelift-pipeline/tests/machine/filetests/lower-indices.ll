; RUN: gfx1100 lower,prune

; The bits of the constants that the lane cannot have become offsets, so the loads share one `xor`.
define void @swizzled(ptr addrspace(3) %tile, i32 %id, ptr addrspace(1) %out) {
  %lane = and i32 %id, 240
  %first = xor i32 %lane, 4112
  %second = xor i32 %lane, 8208
  %p = getelementptr i8, ptr addrspace(3) %tile, i32 %first
  %q = getelementptr i8, ptr addrspace(3) %tile, i32 %second
  %byte = load i8, ptr addrspace(3) %p
  %half = sitofp i8 %byte to half
  store half %half, ptr addrspace(3) %q
  ret void
}

; The choice is made before the shift, which the store then does.
define void @rounded(ptr addrspace(3) %out, i32 %bits, i1 %is_nan) {
  %shifted = lshr i32 %bits, 16
  %high = trunc i32 %shifted to i16
  %result = select i1 %is_nan, i16 32767, i16 %high
  store i16 %result, ptr addrspace(3) %out
  ret void
}
