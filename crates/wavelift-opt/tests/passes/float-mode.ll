; passes: inline simplify
; @caller takes over the strictness of @strict and with it stops sharing sums. It does not take in @flushing, which
; expects another mode, though the kernel does.
declare void @external()

define void @strict() strictfp {
  call void @external() strictfp
  ret void
}

define float @flushing(float %x) "denormal-fp-math-f32"="preserve-sign" {
  %y = call float @llvm.exp2.f32(float %x)
  ret float %y
}

define float @inheriting(float %x) "denormal-fp-math"="dynamic" {
  %y = call float @llvm.log2.f32(float %x)
  ret float %y
}

define float @caller(float %a, float %b) noinline {
  %before = fadd float %a, %b
  call void @strict()
  %after = fadd float %a, %b
  %one = call float @flushing(float %before)
  %two = call float @inheriting(float %after)
  %all = fmul float %one, %two
  ret float %all
}

define amdgpu_kernel void @kernel(ptr %p, float %x) {
  %y = call float @flushing(float %x)
  store float %y, ptr %p
  ret void
}
