; Fourteen divergent loops are 28 levels. The counters and masks of the outermost are spilled, and the others stay.
; RUN: gfx1100 park
define amdgpu_kernel void @nest() {
head-1:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %head0
head0:
  %i0 = phi i32 [0, %head-1], [%next0, %tail0]
  br label %head1
head1:
  %i1 = phi i32 [0, %head0], [%next1, %tail1]
  br label %head2
head2:
  %i2 = phi i32 [0, %head1], [%next2, %tail2]
  br label %head3
head3:
  %i3 = phi i32 [0, %head2], [%next3, %tail3]
  br label %head4
head4:
  %i4 = phi i32 [0, %head3], [%next4, %tail4]
  br label %head5
head5:
  %i5 = phi i32 [0, %head4], [%next5, %tail5]
  br label %head6
head6:
  %i6 = phi i32 [0, %head5], [%next6, %tail6]
  br label %head7
head7:
  %i7 = phi i32 [0, %head6], [%next7, %tail7]
  br label %head8
head8:
  %i8 = phi i32 [0, %head7], [%next8, %tail8]
  br label %head9
head9:
  %i9 = phi i32 [0, %head8], [%next9, %tail9]
  br label %head10
head10:
  %i10 = phi i32 [0, %head9], [%next10, %tail10]
  br label %head11
head11:
  %i11 = phi i32 [0, %head10], [%next11, %tail11]
  br label %head12
head12:
  %i12 = phi i32 [0, %head11], [%next12, %tail12]
  br label %head13
head13:
  %i13 = phi i32 [0, %head12], [%next13, %tail13]
  br label %tail13
tail13:
  %next13 = add i32 %i13, 1
  %more13 = icmp ult i32 %next13, %lane
  br i1 %more13, label %head13, label %tail12
tail12:
  %next12 = add i32 %i12, 1
  %more12 = icmp ult i32 %next12, %lane
  br i1 %more12, label %head12, label %tail11
tail11:
  %next11 = add i32 %i11, 1
  %more11 = icmp ult i32 %next11, %lane
  br i1 %more11, label %head11, label %tail10
tail10:
  %next10 = add i32 %i10, 1
  %more10 = icmp ult i32 %next10, %lane
  br i1 %more10, label %head10, label %tail9
tail9:
  %next9 = add i32 %i9, 1
  %more9 = icmp ult i32 %next9, %lane
  br i1 %more9, label %head9, label %tail8
tail8:
  %next8 = add i32 %i8, 1
  %more8 = icmp ult i32 %next8, %lane
  br i1 %more8, label %head8, label %tail7
tail7:
  %next7 = add i32 %i7, 1
  %more7 = icmp ult i32 %next7, %lane
  br i1 %more7, label %head7, label %tail6
tail6:
  %next6 = add i32 %i6, 1
  %more6 = icmp ult i32 %next6, %lane
  br i1 %more6, label %head6, label %tail5
tail5:
  %next5 = add i32 %i5, 1
  %more5 = icmp ult i32 %next5, %lane
  br i1 %more5, label %head5, label %tail4
tail4:
  %next4 = add i32 %i4, 1
  %more4 = icmp ult i32 %next4, %lane
  br i1 %more4, label %head4, label %tail3
tail3:
  %next3 = add i32 %i3, 1
  %more3 = icmp ult i32 %next3, %lane
  br i1 %more3, label %head3, label %tail2
tail2:
  %next2 = add i32 %i2, 1
  %more2 = icmp ult i32 %next2, %lane
  br i1 %more2, label %head2, label %tail1
tail1:
  %next1 = add i32 %i1, 1
  %more1 = icmp ult i32 %next1, %lane
  br i1 %more1, label %head1, label %tail0
tail0:
  %next0 = add i32 %i0, 1
  %more0 = icmp ult i32 %next0, %lane
  br i1 %more0, label %head0, label %tail-1
tail-1:
  ret void
}
