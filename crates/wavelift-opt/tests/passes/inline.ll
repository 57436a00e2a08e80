; passes: inline simplify-cfg dead-symbols
@llvm.used = appending global [1 x ptr] [ptr @marked_used], section "llvm.metadata"
@unused = internal addrspace(1) global i32 0
@for_the_host = linkonce_odr addrspace(1) global i32 0

define internal void @marked_used() { ret void }
define internal void @forbidden() noinline { ret void }
define weak void @replaceable() { ret void }
define internal void @other_wave() "target-features"="+wavefrontsize64" { ret void }

define internal void @recursive() {
  call void @recursive()
  ret void
}

define internal void @dynamic_stack(i32 %n) {
  %slot = alloca i32, i32 %n, addrspace(5)
  ret void
}

define internal i32 @two_returns(i1 %c, ptr addrspace(5) byval(i64) align 8 %copy) !dbg !1 {
  %slot = alloca i32, addrspace(5)
  store i64 0, ptr addrspace(5) %copy, !dbg !2
  br i1 %c, label %yes, label %no
yes:
  tail call void @forbidden()
  ret i32 1
no:
  ret i32 2
}

define i32 @caller(i1 %c, ptr addrspace(5) %p) !dbg !3 {
  %x = call i32 @two_returns(i1 %c, ptr addrspace(5) byval(i64) align 8 %p), !dbg !4
  %late = alloca i32, addrspace(5)
  call void @marked_used() noinline
  call void @marked_used(i32 1)
  call void @replaceable()
  call void @other_wave()
  call void @recursive()
  call void @dynamic_stack(i32 %x)
  ret i32 %x
}

!0 = !DIFile(filename: "k.c", directory: "")
!1 = distinct !DISubprogram(name: "two_returns", file: !0, line: 10)
!2 = !DILocation(line: 11, scope: !1)
!3 = distinct !DISubprogram(name: "caller", file: !0, line: 20)
!4 = !DILocation(line: 21, scope: !3)
