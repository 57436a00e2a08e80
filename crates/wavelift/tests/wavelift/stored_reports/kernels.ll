; Between them, these kernels fill most keys of the reports.
@tile = internal addrspace(3) global [64 x i32] poison

define amdgpu_kernel void @_Z7reversePi(ptr addrspace(1) inreg %out) #0 !reqd_work_group_size !0 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mirror = sub i32 63, %lane
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %lane
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  store i32 %lane, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %value = load i32, ptr addrspace(3) %other
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %value, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @calls(ptr addrspace(1) noalias readonly %in, ptr addrspace(3) align 8 %work, ptr %callee) #0
    !kernel_arg_type !1 !kernel_arg_type_qual !2 !work_group_size_hint !0 !vec_type_hint !3 {
  call void %callee()
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "amdgpu-implicitarg-num-bytes"="0" "uniform-work-group-size"="true" }

!opencl.ocl.version = !{!4}
!llvm.printf.fmts = !{!5}

!0 = !{i32 64, i32 1, i32 1}
!1 = !{!"int*", !"long*", !"void*"}
!2 = !{!"const restrict", !"volatile", !""}
!3 = !{<4 x i32> poison, i32 1}
!4 = !{i32 2, i32 0}
!5 = !{!"1:1:4:%d\5Cn"}
