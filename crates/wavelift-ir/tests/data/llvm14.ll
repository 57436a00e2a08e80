; What LLVM 14 has and LLVM 22 lacks. llvm14.bc is its bitcode. A comment gives each value that @main stores.
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7"
target triple = "amdgcn-amd-amdhsa"

%list = type { %list*, i32 }

; The only variable in LDS, so its address is 0.
@tile = internal addrspace(3) global [8 x i32] undef, align 4
@size = internal addrspace(1) global i32 mul (i32 ptrtoint (i32* getelementptr (i32, i32* null, i32 3) to i32), i32 3)

define amdgpu_kernel void @main([12 x i32] addrspace(1)* %out) {
entry:
  %node = alloca %list, align 8, addrspace(5)
  call void @llvm.donothing() [ "ExplicitUse"([8 x i32] addrspace(3)* @tile) ]
  ; 11
  %0 = insertvalue [12 x i32] undef, i32 select (i1 icmp ne (i32* addrspacecast (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32*), i32* null), i32 11, i32 22), 0
  ; 1 and 0
  %1 = insertvalue [12 x i32] %0, i32 zext (i1 icmp ult (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 13) to i32), 1
  %2 = insertvalue [12 x i32] %1, i32 sext (i1 icmp sgt (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 13) to i32), 2
  ; 48, 13 and 5
  %3 = insertvalue [12 x i32] %2, i32 shl (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 2), 3
  %4 = insertvalue [12 x i32] %3, i32 or (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 5), 4
  %5 = insertvalue [12 x i32] %4, i32 udiv (i32 60, i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32)), 5
  ; 2.5 and -2.5
  %6 = insertvalue [12 x i32] %5, i32 bitcast (float fdiv (float 30.0, float uitofp (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32) to float)) to i32), 6
  %7 = insertvalue [12 x i32] %6, i32 bitcast (float fneg (float fdiv (float 30.0, float uitofp (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32) to float))) to i32), 7
  ; 7 and 1
  %8 = insertvalue [12 x i32] %7, i32 extractelement (<2 x i32> insertelement (<2 x i32> <i32 3, i32 4>, i32 7, i32 lshr (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 3)), i32 lshr (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 3)), 8
  %9 = insertvalue [12 x i32] %8, i32 zext (i1 fcmp ogt (float uitofp (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32) to float), float 11.0) to i32), 9
  ; 36
  %size = load i32, i32 addrspace(1)* @size, align 4
  %10 = insertvalue [12 x i32] %9, i32 %size, 10
  br label %last

last:
  %pair = phi <2 x i32> [ <i32 0, i32 and (i32 xor (i32 ptrtoint (i32 addrspace(3)* getelementptr inbounds ([8 x i32], [8 x i32] addrspace(3)* @tile, i32 0, i32 3) to i32), i32 7), i32 15)>, %entry ]
  ; 11
  %lane = extractelement <2 x i32> %pair, i32 1
  %11 = insertvalue [12 x i32] %10, i32 %lane, 11
  store [12 x i32] %11, [12 x i32] addrspace(1)* %out, align 4
  ret void
}

declare void @llvm.donothing()

!llvm.ident = !{!0}
!0 = !{!"clang version 14.0.6"}
