; passes: bounds alignment
declare void @use(...)

define amdgpu_kernel void @f(ptr addrspace(1) align 16 %p, i32 %x) "amdgpu-flat-work-group-size"="1,64" {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %always = icmp slt i32 %lane, 64
  %sometimes = icmp slt i32 %lane, 63
  %clamped = call i32 @llvm.smax.i32(i32 %x, i32 0)
  %unsigned = sdiv i32 %clamped, 3
  %signed = sdiv i32 %x, 3
  %same = srem i32 %lane, 64
  %even = shl i32 %lane, 1
  %item = getelementptr i32, ptr addrspace(1) %p, i32 %even
  %loaded = load i32, ptr addrspace(1) %item
  call void (...) @use(i1 %always, i1 %sometimes, i32 %unsigned, i32 %signed, i32 %same, i32 %loaded)
  ret void
}
