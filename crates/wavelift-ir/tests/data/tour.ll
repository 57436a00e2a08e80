; One use of each construct, in the syntax that LLVM 15 to 22 share. The .bc files beside it are its bitcode.
target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7"
target triple = "amdgcn-amd-amdhsa"

module asm "; first"
module asm "; second"

%outer = type { i8, %inner, [2 x <3 x float>] }
%inner = type <{ i8, i32 }>

@text = private unnamed_addr addrspace(4) constant [4 x i8] c"a\22\0A\00", align 1
@table = protected addrspace(1) externally_initialized global [3 x i16] [i16 1, i16 -2, i16 3], section ".custom", align 8
@mixed = weak_odr hidden addrspace(1) global { i128, half, bfloat, double, ptr } { i128 -18446744073709551617, half 0xH3C01, bfloat 0xR3F81, double -2.5, ptr addrspacecast (ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @table, i64 2) to ptr) }
@shared = internal addrspace(3) global [64 x float] undef, align 16
@"größe" = external addrspace(1) global %outer
@other_name = alias [3 x i16], ptr addrspace(1) @table

define internal signext i8 @helper(ptr addrspace(5) byval(%inner) align 4 %record, float inreg %x, ...) #1 {
  %field = getelementptr inbounds %inner, ptr addrspace(5) %record, i32 0, i32 0
  %byte = load volatile i8, ptr addrspace(5) %field, align 1
  ret i8 %byte
}

define amdgpu_kernel void @tour(ptr addrspace(1) noalias dereferenceable(64) %out, i32 %count, <2 x half> %0) #0 !reqd_work_group_size !1 !dbg !12 {
entry:
  %slot = alloca %inner, align 4, addrspace(5)
  %many = alloca i32, i32 %count, align 4, addrspace(5)
  %id = tail call i32 @llvm.amdgcn.workitem.id.x(), !range !2, !dbg !14
  br label %loop

after:
  %negated = fneg nnan float %sum
  %less = fcmp fast olt float %negated, 0x3FB99999A0000000
  %chosen = select i1 %less, float %negated, float 0x7FF4000000000000, !dbg !15
  %root = call afn float @llvm.sqrt.f32(float %chosen), !fpmath !3, !dbg !15
  %narrow = fptrunc float %root to half
  %vector = insertelement <2 x half> %0, half %narrow, i32 %id
  %wider = shufflevector <2 x half> %vector, <2 x half> <half 0xH3C00, half poison>, <3 x i32> <i32 2, i32 undef, i32 1>
  %lane = extractelement <3 x half> %wider, i64 2
  store half %lane, ptr addrspace(3) getelementptr inbounds (i8, ptr addrspace(3) @shared, i32 8), align 2, !nontemporal !4
  %old = atomicrmw volatile umax ptr addrspace(1) %out, i32 %next syncscope("agent-one-as") acq_rel, align 4
  %pair = cmpxchg weak ptr addrspace(1) %out, i32 %old, i32 0 syncscope("workgroup") release acquire, align 8
  %changed = insertvalue { i32, i1 } %pair, i32 7, 0
  %seen = extractvalue { i32, i1 } %changed, 0
  %fixed = freeze i32 %seen
  fence syncscope("wavefront") seq_cst
  store atomic i32 %fixed, ptr addrspace(1) @other_name monotonic, align 4
  %small = call signext i8 (ptr addrspace(5), float, ...) @helper(ptr addrspace(5) byval(%inner) align 4 %slot, float inreg %root, i64 -1), !dbg !14
  %moved = call i32 asm sideeffect "v_mov_b32 $0, $1", "=v,s,~{vcc}"(i32 %count) #1
  switch i8 %small, label %never [
    i8 0, label %done
    i8 -1, label %done
  ]

loop:
  %index = phi i32 [ %id, %entry ], [ %next, %loop ]
  %total = phi nsz float [ 0.0, %entry ], [ %sum, %loop ]
  %wide = zext i32 %index to i64
  %address = getelementptr float, ptr addrspace(1) %out, i64 %wide
  %value = load float, ptr addrspace(1) %address, align 4, !invariant.load !0, !alias.scope !5
  %sum = fadd contract float %total, %value
  %half = lshr exact i32 %index, 1
  %next = add nuw nsw i32 %half, 64
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %after

never:
  unreachable

done:
  %both = phi i1 [ true, %after ], [ true, %after ]
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.sqrt.f32(float)

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,64" "amdgpu-no-queue-ptr" }
attributes #1 = { convergent noinline readonly argmemonly }

!llvm.module.flags = !{!8, !9}
!llvm.dbg.cu = !{!10}

!0 = !{}
!1 = !{i32 64, i32 1, i32 1}
!2 = !{i32 0, i32 64}
!3 = !{float 2.5}
!4 = !{i32 1}
!5 = !{!6}
!6 = distinct !{!6, !7, !"scope"}
!7 = distinct !{!7}
!8 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!9 = !{i32 2, !"Debug Info Version", i32 3}
!10 = distinct !DICompileUnit(language: DW_LANG_C, file: !11, emissionKind: LineTablesOnly)
!11 = !DIFile(filename: "tour (1).cl", directory: "src")
!12 = distinct !DISubprogram(name: "tour", scope: !11, file: !11, line: 3, type: !13, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !10)
!13 = !DISubroutineType(types: !0)
!14 = !DILocation(line: 4, column: 9, scope: !12)
!15 = !DILocation(line: 20, column: 2, scope: !16)
!16 = !DILexicalBlockFile(scope: !12, file: !17, discriminator: 0)
!17 = !DIFile(filename: "math.h", directory: "include")
