; passes: inline simplify-cfg
target triple = "amdgcn-amd-amdhsa"

; A scope that nothing declares holds throughout one call. The kernel's own stay, and those of the copies go.
define void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %word = load i32, ptr addrspace(1) %from, !alias.scope !0
  store i32 %word, ptr addrspace(1) %to, !noalias !0
  ret void
}

define amdgpu_kernel void @swap(ptr addrspace(1) %a, ptr addrspace(1) %b) {
  store i32 1, ptr addrspace(1) %a, !alias.scope !0
  call void @copy(ptr addrspace(1) %a, ptr addrspace(1) %b)
  call void @copy(ptr addrspace(1) %b, ptr addrspace(1) %a)
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
