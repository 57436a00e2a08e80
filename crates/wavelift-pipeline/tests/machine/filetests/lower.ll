; Types are made legal, and the builder drops what this case does not need.
; RUN: gfx942 lower
define i64 @scaled_byte(i8 zeroext %x) {
  %wide = zext i8 %x to i64
  %scaled = mul i64 %wide, 8
  ret i64 %scaled
}
