//! Loads and stores, allocas and the memory intrinsics.

use super::harness::{Check, Program, compile, lane_of, low, signed, targets_for};

const SIZE: usize = 2048;

/// Runs `body` on a pointer `%p` to a copy of the input in an address space, and compares the bytes afterwards with
/// what `model` leaves. `%n` is 37, but not a constant.
fn check_in(space: u32, body: &str, model: impl Fn(&mut [u8])) {
    let pointer = match space {
        0 => "addrspacecast ptr addrspace(1) %out to ptr".into(),
        1 => "getelementptr i8, ptr addrspace(1) %out, i32 0".into(),
        3 => "getelementptr i8, ptr addrspace(3) @lds, i32 0".into(),
        5 => format!("alloca [{SIZE} x i8], align 16, addrspace(5)"),
        _ => format!(
            "call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 {SIZE}, i32 822243328)"
        ),
    };
    let body = body.replace("PTR", &format!("ptr addrspace({space})"));
    let ir = format!(
        "@lds = addrspace(3) global [{SIZE} x i8] poison, align 16
        define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
            %p = {pointer}
            %byte = load i8, ptr addrspace(1) %in
            %n = zext i8 %byte to i32
            call void @llvm.memcpy(ptr addrspace({space}) align 16 %p, ptr addrspace(1) align 16 %in, i32 {SIZE}, i1 false)
            {body}
            call void @llvm.memcpy(ptr addrspace(1) align 16 %out, ptr addrspace({space}) align 16 %p, i32 {SIZE}, i1 false)
            ret void
        }}"
    );
    let input: Vec<u8> = (0..SIZE).map(|at| (37 + at * 7 + at / 256) as u8).collect();
    let mut expected = input.clone();
    model(&mut expected);
    for target in targets_for(&ir) {
        assert!(Program::new(&ir, target).run("test", [1, 1], &input, &[0; SIZE]) == expected, "on {target}:\n{ir}");
    }
}

#[test]
fn accesses_of_any_size_and_alignment_touch_their_own_bytes() {
    let types =
        [("i8", 1), ("i16", 2), ("i24", 3), ("<7 x i8>", 7), ("<3 x float>", 12), ("i120", 15), ("<5 x i64>", 40)];
    for space in [0, 1, 3, 5, 7] {
        for align in [1, 2, 4, 8, 16] {
            let copy = |(at, (ty, _)): (usize, (&str, usize))| {
                format!(
                    "%from{at} = getelementptr i8, PTR %p, i32 {}\n%to{at} = getelementptr i8, PTR %from{at}, i32 1024
                    %value{at} = load {ty}, PTR %from{at}, align {align}\nstore {ty} %value{at}, PTR %to{at}, align {align}\n",
                    64 * at + align
                )
            };
            check_in(space, &types.into_iter().enumerate().map(copy).collect::<String>(), |bytes| {
                for (at, (_, size)) in types.into_iter().enumerate() {
                    bytes.copy_within(64 * at + align..64 * at + align + size, 64 * at + align + 1024);
                }
            });
        }
    }
}

#[test]
fn copies_moves_and_fills() {
    for space in [1, 3, 5] {
        for (length, bytes) in [("0", 0), ("35", 35), ("%n", 37), ("900", 900)] {
            let at = |name: &str, offset: usize| format!("%{name} = getelementptr i8, PTR %p, i32 {offset}\n");
            let body = format!(
                "{}{}{}call void @llvm.memmove(PTR %near, PTR %p, i32 {length}, i1 false)
                call void @llvm.memcpy(PTR %far, PTR %near, i32 {length}, i1 false)
                call void @llvm.memmove(PTR %far, PTR %farther, i32 {length}, i1 false)
                call void @llvm.memset(PTR %p, i8 %byte, i32 {length}, i1 false)",
                at("near", 5),
                at("far", 1024),
                at("farther", 1027)
            );
            check_in(space, &body, |memory| {
                memory.copy_within(..bytes, 5);
                memory.copy_within(5..5 + bytes, 1024);
                memory.copy_within(1027..1027 + bytes, 1024);
                memory[..bytes].fill(37);
            });
        }
    }
}

#[test]
fn narrow_loads_extend_either_way() {
    for (ty, bits) in [("i8", 8), ("i16", 16)] {
        let body =
            format!("%x = sext {ty} %a to i32\n%y = zext {ty} %a to i32\n%z = shl i32 %y, 3\n%r = add i32 %x, %z");
        Check::new(&[ty], "i32", body).each(|[a, ..]| Some((signed(a, bits) as u128).wrapping_add(a << 3)));
    }
}

#[test]
fn an_indexed_alloca_lives_in_registers() {
    for (element, bits, align) in [("i8", 8, 1), ("i16", 16, 2), ("i32", 32, 4), ("i32", 32, 1), ("i64", 64, 8)] {
        let body = format!(
            "%slot = alloca [4 x i32], align 16, addrspace(5)
            store i128 %a, ptr addrspace(5) %slot
            br label %loop
            loop:
            %index = phi i32 [0, %entry], [%next, %latch]
            %at = getelementptr {element}, ptr addrspace(5) %slot, i32 %index
            %chosen = extractelement <16 x i1> %b, i32 %index
            br i1 %chosen, label %change, label %latch
            change:
            %old = load {element}, ptr addrspace(5) %at, align {align}
            %new = add {element} %old, 1
            store {element} %new, ptr addrspace(5) %at, align {align}
            br label %latch
            latch:
            %next = add i32 %index, 1
            %again = icmp ult i32 %next, {}
            br i1 %again, label %loop, label %done
            done:
            %r = load i128, ptr addrspace(5) %slot",
            128 / bits
        );
        Check::new(&["i128", "<16 x i1>"], "i128", &body).whole(|[a, b, _]| {
            Some((0..128 / bits).map(|lane| low(lane_of(a, bits, lane) + (b >> lane & 1), bits) << (bits * lane)).sum())
        });
        let ir = format!(
            "define amdgpu_kernel void @test(i128 %a, <16 x i1> %b, ptr %out) {{\nentry:\n{body}\nstore i128 %r, ptr %out\nret void\n}}"
        );
        assert_eq!(compile(&ir, "gfx942").unwrap().kernels[0].scratch_bytes, 0);
    }
}

#[test]
fn a_pointer_to_either_of_two_allocas_reaches_the_right_one() {
    let body = "%first = alloca i32, addrspace(5)\n%second = alloca i32, addrspace(5)
        store i32 1, ptr addrspace(5) %first\nstore i32 2, ptr addrspace(5) %second
        %either = select i1 %a, ptr addrspace(5) %first, ptr addrspace(5) %second
        store i32 %b, ptr addrspace(5) %either\n%r = load i32, ptr addrspace(5) %first";
    Check::new(&["i1", "i32"], "i32", body).each(|[a, b, _]| Some(if a != 0 { b } else { 1 }));
}

#[test]
fn masked_accesses_skip_disabled_elements() {
    let blend = |[a, b, c]: [u128; 3]| Some(if c != 0 { a } else { b });
    let operands = ["<4 x i16>", "<4 x i16>", "<4 x i1>"];
    let load = "%r = call <4 x i16> @llvm.masked.load(ptr addrspace(1) align 2 %a.at, <4 x i1> %c, <4 x i16> %b)";
    Check::new(&operands, "<4 x i16>", load).each(blend);
    let scatter = "%slot = alloca <4 x i16>, addrspace(5)\nstore <4 x i16> %b, ptr addrspace(5) %slot
        %steps = call <4 x i32> @llvm.stepvector()\n%each = getelementptr i16, ptr addrspace(5) %slot, <4 x i32> %steps
        call void @llvm.masked.scatter(<4 x i16> %a, <4 x ptr addrspace(5)> align 2 %each, <4 x i1> %c)
        %r = load <4 x i16>, ptr addrspace(5) %slot";
    Check::new(&operands, "<4 x i16>", scatter).each(blend);
}

#[test]
fn buffers_ignore_accesses_out_of_range() {
    let body = "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(PTR %p, i16 0, i64 64, i32 822243328)
        %inside = add nuw i32 %n, 3\n%outside = add nuw i32 %n, 27
        %kept = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %buffer, i32 %inside, i32 0, i32 0)
        %zero = call i32 @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %buffer, i32 %outside, i32 0, i32 0)
        call void @llvm.amdgcn.raw.ptr.buffer.store(<2 x i32> %kept, ptr addrspace(8) %buffer, i32 0, i32 8, i32 0)
        call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %zero, ptr addrspace(8) %buffer, i32 16, i32 0, i32 0)
        call void @llvm.amdgcn.raw.ptr.buffer.store(i32 7, ptr addrspace(8) %buffer, i32 %outside, i32 0, i32 0)
        %unused = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add(i32 5, ptr addrspace(8) %buffer, i32 16, i32 0, i32 0)
        %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap(i32 9, i32 5, ptr addrspace(8) %buffer, i32 16, i32 0, i32 0)
        store i32 %old, PTR %p";
    check_in(1, body, |bytes| {
        bytes.copy_within(40..48, 8);
        bytes[16..20].copy_from_slice(&9_u32.to_le_bytes());
        bytes[..4].copy_from_slice(&5_u32.to_le_bytes());
    });
}

#[test]
fn a_table_of_relative_pointers() {
    let body = "%entry = getelementptr i8, PTR %p, i32 8
        store i32 -24, PTR %entry
        %table = getelementptr i8, PTR %p, i32 64
        %flat = addrspacecast PTR %table to ptr
        %target = call ptr @llvm.load.relative(ptr %flat, i32 -56)
        store i8 %byte, ptr %target";
    check_in(1, body, |memory| {
        memory[8..12].copy_from_slice(&(-24_i32).to_le_bytes());
        memory[40] = 37;
    });
}

#[test]
fn long_moves_through_fat_pointers() {
    let body = "%later = getelementptr i8, PTR %p, i32 100
        %whole = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(PTR %p, i16 0, i64 2000, i32 822243328)
        %part = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(PTR %later, i16 0, i64 1900, i32 822243328)
        %before = getelementptr i8, ptr addrspace(7) %whole, i32 96
        call void @llvm.memmove(ptr addrspace(7) %part, ptr addrspace(7) %before, i32 %n, i1 false)
        call void @llvm.memmove(ptr addrspace(7) %before, PTR %later, i32 600, i1 false)";
    check_in(1, body, |memory| {
        memory.copy_within(96..96 + 37, 100);
        memory.copy_within(100..700, 96);
    });
}
