; out[i] = a * x[i] + y[i], for i below n, in workgroups of 64.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @saxpy(i32 %n, float %a, ptr addrspace(1) %x, ptr addrspace(1) %y, ptr addrspace(1) %out) {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = shl i32 %group, 6
  %i = add i32 %first, %lane
  %in.range = icmp ult i32 %i, %n
  br i1 %in.range, label %update, label %done

update:
  %index = zext i32 %i to i64
  %x.at = getelementptr inbounds float, ptr addrspace(1) %x, i64 %index
  %y.at = getelementptr inbounds float, ptr addrspace(1) %y, i64 %index
  %out.at = getelementptr inbounds float, ptr addrspace(1) %out, i64 %index
  %x.i = load float, ptr addrspace(1) %x.at
  %y.i = load float, ptr addrspace(1) %y.at
  %sum = call float @llvm.fma.f32(float %a, float %x.i, float %y.i)
  store float %sum, ptr addrspace(1) %out.at
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.fma.f32(float, float, float)
