@table = addrspace(1) global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@"shared: 'é' #" = internal addrspace(3) global [64 x i32] poison

define internal i32 @"add \22\0A..."(<33 x i32> %many) noinline {
  %first = extractelement <33 x i32> %many, i32 0
  %last = extractelement <33 x i32> %many, i32 32
  %sum = add i32 %first, %last
  %result = tail call i32 @look_up(i32 %sum)
  ret i32 %result
}

define internal i32 @look_up(i32 %index) noinline {
  %address = getelementptr i32, ptr addrspace(1) @table, i32 %index
  %value = load i32, ptr addrspace(1) %address
  ret i32 %value
}

define amdgpu_kernel void @main(ptr addrspace(1) %out, float %scale) {
entry:
  %buffer = alloca [40 x i32], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop

loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i32, ptr addrspace(5) %buffer, i32 %index
  store volatile i32 %index, ptr addrspace(5) %slot
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %id
  br i1 %more, label %loop, label %done

done:
  %cell = getelementptr i32, ptr addrspace(3) @"shared: 'é' #", i32 %id
  store i32 %next, ptr addrspace(3) %cell
  fence syncscope("workgroup") seq_cst
  %many = insertelement <33 x i32> zeroinitializer, i32 %next, i32 32
  %sum = call i32 @"add \22\0A..."(<33 x i32> %many)
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %sum, i32 177, i32 15, i32 15, i1 false)
  %twice = call i32 asm "v_lshlrev_b32 $0, 1, $1 ; \22twice\22\0As_nop 0", "=v,v"(i32 %moved)
  %float = sitofp i32 %twice to float
  %negated = fneg float %float
  %scaled = call float @llvm.fma.f32(float %negated, float %scale, float 0.5)
  store float %scaled, ptr addrspace(1) %out
  ret void
}
