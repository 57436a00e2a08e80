%pair = type { i32, float }
@table = addrspace(4) constant [3 x i32] [i32 1, i32 -2, i32 4294967295]
@wide = addrspace(4) constant [2 x [2 x i64]] [[2 x i64] [i64 -9223372036854775808, i64 12345678], [2 x i64] [i64 0, i64 0]]
@halves = addrspace(4) constant [2 x i16] [i16 65537, i16 -1]
define i32 @f(i32 %a, i64 %seven.7, i64 %eight.88, float %x, ptr addrspace(1) %p, ptr %q, <2 x half> %v, double %d) {
entry:
  %0 = add nuw nsw i32 %a, 1234567, !dbg !1
  %1 = sub i32 -12345678, %0, !dbg !1
  %2 = mul nsw i64 %seven.7, 18446744073709551617
  %3 = udiv exact i64 %2, %eight.88
  %4 = sdiv i32 %1, 3
  %5 = urem i32 %4, %a
  %6 = srem i32 %5, %a
  %7 = shl i32 %6, 1
  %8 = lshr i32 %7, 1
  %9 = ashr i32 %8, 1
  %10 = and i32 %9, poison
  %11 = or disjoint i32 %10, undef
  %12 = xor i32 %11, -1
  %f0 = fadd nnan ninf nsz arcp contract afn float %x, 1.000000e+00
  %f1 = fsub fast float %f0, 0x3FE6A09E60000000
  %f2 = fmul reassoc float %f1, 0x3FE6A09E80000000
  %f3 = fdiv float 1.000000e+00, %f2, !fpmath !3
  %f4 = frem double %d, 1.000000e+00
  %c0 = trunc nuw i64 %3 to i16
  %c1 = zext nneg i16 %c0 to i32
  %c2 = sext i32 %c1 to i128
  %c3 = fptrunc double %f4 to bfloat
  %c4 = fpext <2 x half> %v to <2 x float>
  %c5 = fptoui float %f3 to i8
  %c6 = fptosi float %f3 to i32
  %c7 = uitofp i8 %c5 to half
  %c8 = sitofp i32 %c6 to float
  %c9 = ptrtoint ptr %q to i64
  %d0 = inttoptr i64 %c9 to ptr addrspace(1)
  %d1 = bitcast <2 x half> %v to i32
  %d2 = addrspacecast ptr addrspace(1) %d0 to ptr
  %t0 = icmp samesign ult i32 %12, %d1
  %t1 = icmp eq ptr %d2, null
  %t2 = fcmp nsz oge <2 x float> %c4, splat (float 2.000000e+00)
  %t3 = fcmp une float %c8, -0.000000e+00
  %s0 = select i1 %t0, i1 %t1, i1 false
  %s1 = select nnan <2 x i1> %t2, <2 x float> %c4, <2 x float> zeroinitializer
  %e0 = extractelement <2 x float> %s1, i64 1
  %e1 = insertelement <2 x float> poison, float %e0, i64 0
  %e2 = shufflevector <2 x float> %e1, <2 x float> poison, <3 x i32> <i32 0, i32 poison, i32 1>
  %e3 = shufflevector <2 x float> %e1, <2 x float> %s1, <3 x i32> <i32 0, i32 poison, i32 3>
  %g0 = getelementptr inbounds nuw %pair, ptr addrspace(1) %p, i64 %3, i32 1, !dbg !2
  %g1 = getelementptr nusw [3 x i32], ptr addrspace(4) @table, i64 0, i64 %3
  %l0 = load i32, ptr addrspace(4) %g1, align 4, !range !4, !noundef !5
  %l1 = load i32, ptr addrspace(4) %g1, align 4, !dbg !2, !range !4, !noundef !5
  %l2 = load i32, ptr addrspace(4) %g1, align 4, !range !4, !noundef !5
  %l3 = load ptr, ptr %q, align 8, !nonnull !{}, !unknown !5
  store <3 x float> %e2, ptr addrspace(1) %g0, align 16, !nontemporal !6
  %k0 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #0
  %k1 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
  %k2 = call contract float @llvm.fma.f32(float %x, float 1.000000e+00, float %e0), !dbg !1
  %k3 = call contract float @llvm.fma.f32(float noundef %k2, float %x, float %x)
  call void (i32, ...) @many(i32 %k0, ptr addrspace(4) @wide) #0
  call void (i32, ...) @many(i32 %k1)
  store i32 0, ptr %l3, align 4
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ], !dbg !1
  %y = phi nsz float [ %k3, %entry ], [ %y, %loop ]
  %next = add i32 %i, %l0
  br i1 %t3, label %loop, label %done

done:
  ret i32 %next
}
declare void @many(i32, ...)
declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.fma.f32(float, float, float)
attributes #0 = { nounwind }
!0 = distinct !DISubprogram(line: 1)
!1 = !DILocation(line: 2, column: 3, scope: !0)
!2 = !DILocation(line: 4, column: 5, scope: !0)
!3 = !{float 2.500000e+00}
!4 = !{i32 0, i32 9}
!5 = !{}
!6 = !{i32 1}
