; Calls the host from each active lane, with four words. The first active lane takes and returns the packet.
define internal i64 @hostcall(i32 %service, i64 %a, i64 %b, i64 %c, i64 %d) convergent {
entry:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %field = getelementptr i8, ptr addrspace(4) %hidden, i32 80
  %buffer = load ptr addrspace(1), ptr addrspace(4) %field
  %headers = load ptr addrspace(1), ptr addrspace(1) %buffer
  %payloads.at = getelementptr i64, ptr addrspace(1) %buffer, i32 1
  %payloads = load ptr addrspace(1), ptr addrspace(1) %payloads.at
  %free = getelementptr i64, ptr addrspace(1) %buffer, i32 3
  %mask.at = getelementptr i64, ptr addrspace(1) %buffer, i32 5
  %mask = load i64, ptr addrspace(1) %mask.at
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %lane)
  %is.first = icmp eq i32 %lane, %first
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  br i1 %is.first, label %pop, label %fill
pop:
  %top = load atomic i64, ptr addrspace(1) %free acquire, align 8
  %top.index = and i64 %top, %mask
  %top.header = getelementptr [3 x i64], ptr addrspace(1) %headers, i64 %top.index
  %next = load atomic i64, ptr addrspace(1) %top.header monotonic, align 8
  %popping = cmpxchg ptr addrspace(1) %free, i64 %top, i64 %next acquire monotonic
  %is.popped = extractvalue { i64, i1 } %popping, 1
  br i1 %is.popped, label %fill, label %pop
fill:
  %own = phi i64 [ 0, %entry ], [ %top, %pop ]
  %packet = call i64 @llvm.amdgcn.readfirstlane.i64(i64 %own)
  %index = and i64 %packet, %mask
  %header = getelementptr [3 x i64], ptr addrspace(1) %headers, i64 %index
  %slot = getelementptr [64 x [8 x i64]], ptr addrspace(1) %payloads, i64 %index, i32 %lane
  %one = insertvalue [4 x i64] poison, i64 %a, 0
  %two = insertvalue [4 x i64] %one, i64 %b, 1
  %three = insertvalue [4 x i64] %two, i64 %c, 2
  %four = insertvalue [4 x i64] %three, i64 %d, 3
  store [4 x i64] %four, ptr addrspace(1) %slot
  %lanes.at = getelementptr i64, ptr addrspace(1) %header, i32 1
  store i64 %lanes, ptr addrspace(1) %lanes.at
  %service.at = getelementptr i32, ptr addrspace(1) %header, i32 4
  store i32 %service, ptr addrspace(1) %service.at
  %flag = getelementptr i32, ptr addrspace(1) %header, i32 5
  store atomic i32 1, ptr addrspace(1) %flag release, align 4
  br label %wait
wait:
  %state = load atomic i32, ptr addrspace(1) %flag acquire, align 4
  %is.done = icmp eq i32 %state, 0
  br i1 %is.done, label %read, label %wait
read:
  %answer = load i64, ptr addrspace(1) %slot
  %step = add i64 %mask, 1
  %tagged = add i64 %packet, %step
  br i1 %is.first, label %push, label %done
push:
  %below = load atomic i64, ptr addrspace(1) %free monotonic, align 8
  store i64 %below, ptr addrspace(1) %header
  %pushing = cmpxchg ptr addrspace(1) %free, i64 %below, i64 %tagged release monotonic
  %is.pushed = extractvalue { i64, i1 } %pushing, 1
  br i1 %is.pushed, label %done, label %push
done:
  ret i64 %answer
}

; Prints a number and a newline to stream 0 or 1, in one piece of three words. 680997 is "%d\n".
define internal void @print(i64 %stream, i32 %number) convergent {
  %wide = zext i32 %number to i64
  call i64 @hostcall(i32 2, i64 99, i64 %stream, i64 680997, i64 %wide)
  ret void
}

