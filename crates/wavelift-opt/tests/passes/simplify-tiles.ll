; passes: simplify dead-code
target triple = "amdgcn-amd-amdhsa"

; The end of a tile may wrap, so its order against the start is not known.
define void @bounds(i32 %tile, ptr addrspace(1) %p) {
  %start = shl i32 %tile, 7
  %following = add i32 %tile, 1
  %end = mul i32 %following, 128
  %length = sub i32 %end, %start
  %last = sub i32 %end, 128
  %has_two = icmp slt i32 %start, %last
  %differs = icmp ne i32 %start, %end
  %has_one = icmp slt i32 %start, %end
  %steeper = sub i32 %end, %tile
  store volatile i32 %length, ptr addrspace(1) %p
  store volatile i1 %has_two, ptr addrspace(1) %p
  store volatile i1 %differs, ptr addrspace(1) %p
  store volatile i1 %has_one, ptr addrspace(1) %p
  store volatile i32 %steeper, ptr addrspace(1) %p
  ret void
}

define <2 x i16> @shuffled(<4 x half> %a, <4 x half> %b) {
  %first = extractelement <4 x half> %a, i32 3
  %second = extractelement <4 x half> %b, i32 0
  %first.bits = bitcast half %first to i16
  %second.bits = bitcast half %second to i16
  %half = insertelement <2 x i16> undef, i16 %first.bits, i32 0
  %whole = insertelement <2 x i16> %half, i16 %second.bits, i32 1
  ret <2 x i16> %whole
}

define i32 @one_element(i32 %bits) {
  %vector = bitcast i32 %bits to <1 x float>
  %element = extractelement <1 x float> %vector, i32 0
  %again = insertelement <1 x float> undef, float %element, i32 0
  %result = bitcast <1 x float> %again to i32
  ret i32 %result
}

define float @sign(i1 %c) {
  %sign = select i1 %c, i32 1, i32 -1
  %real = sitofp i32 %sign to float
  %half = fmul float %real, 0.5
  ret float %half
}

define i64 @quotient(i32 %a) {
  %wide = sext i32 %a to i64
  %narrowed = sdiv i64 %wide, 3
  %kept = sdiv i64 %wide, -1
  %sum = add i64 %narrowed, %kept
  ret i64 %sum
}

; Other lanes run the second block, so the first of them may be another.
define i32 @first_lane(i32 %a, i1 %c) {
entry:
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %a)
  %second = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %a)
  br i1 %c, label %then, label %else
then:
  %third = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %a)
  %sum = add i32 %second, %third
  ret i32 %sum
else:
  ret i32 %first
}
