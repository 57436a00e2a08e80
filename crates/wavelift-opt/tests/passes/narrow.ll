; passes: narrow simplify dead-code
target triple = "amdgcn-amd-amdhsa"

; The row is also compared in 64 bits, so only what follows from it is narrowed. The flags go.
define i32 @offset(i32 %base, i32 %stride, i64 %limit, i64 %extra) {
  %wide = sext i32 %base to i64
  %row = add nsw i64 %wide, 4
  %inside = icmp slt i64 %row, %limit
  %step = sext i32 %stride to i64
  %product = mul nsw i64 %row, %step
  %scaled = shl nuw i64 %product, 2
  %chosen = select i1 %inside, i64 %scaled, i64 %extra
  %offset = trunc nsw i64 %chosen to i32
  ret i32 %offset
}

define i16 @carried(i64 %start, i64 %step, i32 %count) {
entry:
  br label %loop
loop:
  %offset = phi i64 [ %start, %entry ], [ %next, %loop ]
  %next = add i64 %offset, %step
  %low = trunc i64 %next to i32
  %again = icmp ult i32 %low, %count
  br i1 %again, label %loop, label %exit
exit:
  %result = trunc nuw i64 %offset to i16
  ret i16 %result
}

; Each of these needs a high half.
define i32 @wide(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  %high = lshr i64 %sum, 8
  %far = shl i64 %a, 32
  %varying = shl i64 %a, %b
  %first = xor i64 %high, %far
  %second = or i64 %first, %varying
  %result = trunc i64 %second to i32
  ret i32 %result
}
