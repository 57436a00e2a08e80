; passes: simplify dead-code
@version = linkonce_odr addrspace(4) constant i32 9402
@table = addrspace(4) constant { i8, [2 x float] } { i8 1, [2 x float] [float 2.0, float 3.0] }
@replaceable = weak addrspace(4) constant i32 1
@from_host = addrspace(4) externally_initialized constant i32 1

define i32 @branches_on_a_constant(i32 %x) {
entry:
  %version = load i32, ptr addrspace(4) @version
  %new = icmp sge i32 %version, 10000
  br i1 %new, label %other, label %join
other:
  %y = call i32 @llvm.amdgcn.permlane64.i32(i32 %x)
  br label %join
join:
  %z = phi i32 [ %y, %other ], [ %x, %entry ]
  ret i32 %z
}

define i32 @constants(ptr %out) {
  %item = load float, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @table, i64 8)
  store float %item, ptr %out
  %a = load i32, ptr addrspace(4) @replaceable
  %b = load i32, ptr addrspace(4) @from_host
  %by_zero = udiv i32 1, 0
  %sum = add i32 %a, %b
  %all = add i32 %sum, %by_zero
  ret i32 %all
}

; The shared sum loses `nsw`, and so do two steps that together overflow. Convergent calls are not shared.
define void @numbering(i32 %x, i32 %y, i1 %c) {
  %a = add nsw i32 %x, %y
  %b = add i32 %y, %x
  %near = add nsw i32 %x, 2147483647
  %far = add nsw i32 %near, 1
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %n = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  call void (...) @use(i32 %a, i32 %b, i32 %far, i32 %m, i32 %n)
  ret void
}

; Only what the flags allow, and nothing with a denormal.
define void @floats(float %x) {
  %kept = fadd float %x, 0.0
  %gone = fadd nsz float %x, 0.0
  %exact = fdiv float %x, 4.0
  %inexact = fdiv float %x, 3.0
  %allowed = fdiv arcp float %x, 3.0
  %denormal = fmul float 0x3810000000000000, 0.5
  %normal = fmul float 3.0, 0.5
  call void (...) @use(float %kept, float %gone, float %exact, float %inexact, float %allowed, float %denormal, float %normal)
  ret void
}

define void @idioms(i32 %x, i32 %y, <2 x i32> %v, { i32, i32 } %s) {
  %less = icmp slt i32 %x, %y
  %byte = zext i1 %less to i8
  %again = icmp ne i8 %byte, 0
  %max = select i1 %again, i32 %y, i32 %x
  %above = icmp sgt i32 %x, -1
  %below = icmp slt i32 %x, 10
  %within = and i1 %above, %below
  %w = insertelement <2 x i32> %v, i32 %x, i32 1
  %w0 = extractelement <2 x i32> %w, i32 0
  %t = insertvalue { i32, i32 } %s, i32 %y, 1
  %t1 = extractvalue { i32, i32 } %t, 1
  call void (...) @use(i32 %max, i1 %within, i32 %w0, i32 %t1)
  ret void
}

; Once the first branch is folded, the cycle is entered only at its other block.
define i32 @irreducible(i32 %x) {
entry:
  br i1 false, label %a, label %b
a:
  %p = phi i32 [ 0, %entry ], [ %folds, %b ]
  %stop = icmp eq i32 %p, 5
  br i1 %stop, label %done, label %b
b:
  %folds = add i32 %x, 0
  br label %a
done:
  ret i32 %p
}

declare void @use(...)

define void @high_products(ptr %out, i8 %x) {
  %unsigned = call i64 @llvm.umulh.i64(i64 -1, i64 -2)
  store volatile i64 %unsigned, ptr %out
  %signed = call i8 @llvm.smulh.i8(i8 -128, i8 127)
  store volatile i8 %signed, ptr %out
  %zero = call i8 @llvm.smulh.i8(i8 %x, i8 0)
  store volatile i8 %zero, ptr %out
  ret void
}
