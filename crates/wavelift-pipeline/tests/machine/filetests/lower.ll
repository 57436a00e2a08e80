; Types are made legal, and the builder drops what this case does not need.
; RUN: gfx942 lower
define i64 @scaled_byte(i8 zeroext %x) {
  %wide = zext i8 %x to i64
  %scaled = mul i64 %wide, 8
  ret i64 %scaled
}

; The sum may wrap, but not between the last two bits of its constant.
define ptr @low_bits_of_an_index(ptr %array, i32 %i) {
  %row = mul i32 %i, 20
  %index = add i32 %row, 7
  %wide = zext i32 %index to i64
  %element = getelementptr i32, ptr %array, i64 %wide
  ret ptr %element
}

; No kernel sets the variable aside. One trap serves both uses.
@unplaced = internal addrspace(3) global [2 x i32] poison
define void @without_a_kernel() {
  store i32 1, ptr addrspace(3) @unplaced
  store i32 2, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @unplaced, i32 1)
  ret void
}
