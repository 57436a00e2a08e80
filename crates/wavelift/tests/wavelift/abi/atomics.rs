//! What atomics compute, by instruction and by loop, in each address space.

use std::fmt::Write;

use super::{Launch, PROCESSORS, assert_refused, compile, expect_per_lane};

const LANES: usize = 8;
/// An operation's region of the buffer has its targets, its operands and what it returned, each in this many bytes.
const ROW: usize = 8 * LANES;

fn integer(op: &str, bits: u32, old: u64, operand: u64) -> u64 {
    let signed = |value: u64| (value << (64 - bits)) as i64;
    match op {
        "xchg" => operand,
        "add" => old.wrapping_add(operand),
        "sub" => old.wrapping_sub(operand),
        "and" => old & operand,
        "nand" => !(old & operand),
        "or" => old | operand,
        "xor" => old ^ operand,
        "max" => std::cmp::max_by_key(old, operand, |&value| signed(value)),
        "min" => std::cmp::min_by_key(old, operand, |&value| signed(value)),
        "umax" => old.max(operand),
        "umin" => old.min(operand),
        "uinc_wrap" => {
            if old >= operand {
                0
            } else {
                old + 1
            }
        }
        "udec_wrap" => {
            if old == 0 || old > operand {
                operand
            } else {
                old - 1
            }
        }
        "usub_cond" => old.checked_sub(operand).unwrap_or(old),
        "usub_sat" => old.saturating_sub(operand),
        // It expects its operand, and stores the complement.
        _ => {
            if old == operand {
                !operand
            } else {
                old
            }
        }
    }
}

/// The bits of a small number that every format holds exactly.
fn float_bits(element: &str, value: f32) -> u64 {
    let bits = u64::from(value.to_bits());
    match element {
        "double" => f64::from(value).to_bits(),
        "float" => bits,
        "bfloat" => bits >> 16,
        _ => bits >> 31 << 15 | ((bits >> 23 & 0xff) - 112) << 10 | bits >> 13 & 0x3ff,
    }
}

/// One operation on one type, with each lane's old value, operand and new value.
struct Case {
    op: &'static str,
    ty: String,
    bytes: usize,
    lanes: [[u64; 3]; LANES],
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let ops = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat cmpxchg";
    for (op, bits) in ops.split(' ').flat_map(|op| [8, 16, 32, 64].map(|bits| (op, bits))) {
        let (ones, top) = (u64::MAX >> (64 - bits), 1 << (bits - 1));
        let pairs = [(0, 5), (5, 5), (6, 5), (4, 5), (ones, 1), (top, top - 1), (3, ones), (ones, ones)];
        let lanes = pairs.map(|(old, operand)| [old, operand, integer(op, bits, old, operand) & ones]);
        cases.push(Case { op, ty: format!("i{bits}"), bytes: bits as usize / 8, lanes });
    }
    type Operation = fn(f32, f32) -> f32;
    let operations: [(_, Operation); 6] = [
        ("fadd", |a, b| a + b),
        ("fsub", |a, b| a - b),
        ("fmax", f32::max),
        ("fmin", f32::min),
        ("fmaximum", f32::max),
        ("fminimum", f32::min),
    ];
    let types = [
        ("half", 2, 1),
        ("bfloat", 2, 1),
        ("float", 4, 1),
        ("double", 8, 1),
        ("half", 2, 2),
        ("bfloat", 2, 2),
        ("float", 4, 2),
    ];
    for ((op, compute), (element, size, count)) in operations.into_iter().flat_map(|op| types.map(|ty| (op, ty))) {
        let lanes = std::array::from_fn(|lane| {
            (0..count).fold([0; 3], |bits, index| {
                let (old, operand) = (lane as f32 - 3.5 + index as f32, 1.25);
                let values = [old, operand, compute(old, operand)];
                std::array::from_fn(|at| bits[at] | float_bits(element, values[at]) << (8 * size * index))
            })
        });
        let ty = if count == 1 { element.to_owned() } else { format!("<{count} x {element}>") };
        cases.push(Case { op, ty, bytes: size * count, lanes });
    }
    cases
}

/// A kernel that does each case on a copy of its targets at the `%base`, of type `pointer`, that `memory` defines. Neighbouring
/// lanes have neighbouring targets, so narrow ones contend for a dword.
fn kernel(cases: &[Case], memory: &str, pointer: &str, attachments: &str) -> String {
    let mut ir = format!(
        "@lds = internal addrspace(3) global [{ROW} x i8] poison, align 8
         @global = internal addrspace(1) global [{ROW} x i8] poison, align 8
         !0 = !{{}}
         define amdgpu_kernel void @main(ptr addrspace(1) %out) {{
           %private = alloca [{ROW} x i8], align 8, addrspace(5)
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           {memory}\n"
    );
    for (n, Case { op, ty, .. }) in cases.iter().enumerate() {
        for (row, name) in ["target", "operand", "returned"].into_iter().enumerate() {
            writeln!(ir, "%{name}.row{n} = getelementptr i8, ptr addrspace(1) %out, i32 {}", (3 * n + row) * ROW)
                .unwrap();
            writeln!(ir, "%{name}{n} = getelementptr {ty}, ptr addrspace(1) %{name}.row{n}, i32 %id").unwrap();
        }
        let access = match *op {
            "cmpxchg" => format!(
                "%not{n} = xor {ty} %b{n}, -1
                 %pair{n} = cmpxchg {pointer} %p{n}, {ty} %b{n}, {ty} %not{n} syncscope(\"agent\") acq_rel acquire
                 %seen{n} = extractvalue {{ {ty}, i1 }} %pair{n}, 0
                 %is.stored{n} = extractvalue {{ {ty}, i1 }} %pair{n}, 1
                 %is.equal{n} = icmp eq {ty} %a{n}, %b{n}
                 %is.right{n} = icmp eq i1 %is.stored{n}, %is.equal{n}
                 %old{n} = select i1 %is.right{n}, {ty} %seen{n}, {ty} 99"
            ),
            _ => format!(
                "%old{n} = atomicrmw {op} {pointer} %p{n}, {ty} %b{n} syncscope(\"agent\") acq_rel{attachments}"
            ),
        };
        writeln!(
            ir,
            "%a{n} = load {ty}, ptr addrspace(1) %target{n}
             %b{n} = load {ty}, ptr addrspace(1) %operand{n}
             %p{n} = getelementptr {ty}, {pointer} %base, i32 %id
             store {ty} %a{n}, {pointer} %p{n}
             {access}
             store {ty} %old{n}, ptr addrspace(1) %returned{n}
             %new{n} = load {ty}, {pointer} %p{n}
             store {ty} %new{n}, ptr addrspace(1) %target{n}"
        )
        .unwrap();
    }
    ir + "ret void }"
}

fn check(memory: &str, pointer: &str, attachments: &str) {
    let cases = cases();
    let buffer = |columns: [Option<usize>; 3]| -> Vec<u8> {
        let row = |case: &Case, column: Option<usize>| {
            let values = case.lanes.iter().map(|lane| column.map_or(0, |column| lane[column]));
            let mut bytes: Vec<u8> =
                values.flat_map(|value| value.to_le_bytes().into_iter().take(case.bytes)).collect();
            bytes.resize(ROW, 0);
            bytes
        };
        cases.iter().flat_map(|case| columns.map(|column| row(case, column)).concat()).collect()
    };
    let (before, expected) = (buffer([Some(0), Some(1), None]), buffer([Some(2), Some(1), Some(0)]));
    let ir = kernel(&cases, memory, pointer, attachments);
    for processor in PROCESSORS {
        let after = Launch::of("8").try_on_bytes(&compile(&ir, processor).bytes, &before);
        let after = after.unwrap_or_else(|message| panic!("{processor}: {message}"));
        for (case, (after, expected)) in cases.iter().zip(after.chunks(3 * ROW).zip(expected.chunks(3 * ROW))) {
            assert_eq!(after, expected, "{processor}: {} {}", case.op, case.ty);
        }
    }
}

const TRUSTED: &str = ", !amdgpu.no.fine.grained.memory !0, !amdgpu.ignore.denormal.mode !0";

#[test]
fn in_global_memory() {
    for attachments in ["", TRUSTED] {
        check("%base = getelementptr i8, ptr addrspace(1) @global, i32 0", "ptr addrspace(1)", attachments);
    }
}

#[test]
fn in_lds_and_scratch() {
    check("%base = getelementptr i8, ptr addrspace(3) @lds, i32 0", "ptr addrspace(3)", "");
    check("%base = getelementptr i8, ptr addrspace(5) %private, i32 0", "ptr addrspace(5)", "");
}

#[test]
fn through_flat_addresses_that_differ_in_kind_between_lanes() {
    let memory = "%own = addrspacecast ptr addrspace(5) %private to ptr
        %is.odd = trunc i32 %id to i1
        %is.low = icmp ult i32 %id, 5
        %shared = select i1 %is.odd, ptr addrspacecast (ptr addrspace(3) @lds to ptr),
                                     ptr addrspacecast (ptr addrspace(1) @global to ptr)
        %base = select i1 %is.low, ptr %shared, ptr %own";
    check(memory, "ptr", TRUSTED);
}

#[test]
fn through_a_buffer_resource() {
    // The flags say that the data has 32 bits, which GFX9 needs of any resource, and that RDNA checks raw offsets.
    let memory = "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) @global, i16 0, i64 64, i32 822243328)
        %base = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)";
    check(memory, "ptr addrspace(7)", TRUSTED);
}

#[test]
fn every_lane_of_a_contended_loop_gets_its_turn() {
    let body = "%old = atomicrmw fsub ptr addrspace(1) @total, float -1.0 monotonic
        %also = atomicrmw add ptr addrspace(1) @count, i8 1 monotonic
        fence syncscope(\"workgroup\") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope(\"workgroup\") acquire
        %total = load atomic float, ptr addrspace(1) @total monotonic, align 4
        %count = load atomic i8, ptr addrspace(1) @count monotonic, align 1
        %first = fptoui float %total to i32
        %second = zext i8 %count to i32
        %result = add i32 %first, %second";
    expect_per_lane("@total = addrspace(1) global float 0.0\n @count = addrspace(1) global i8 0", body, |_| 140);
}

#[test]
fn accesses_that_cannot_be_atomic_are_refused() {
    let function = |access| format!("define void @f(ptr %p) {{\n {access}\n ret void }}");
    assert_refused(&function("atomicrmw add ptr %p, i128 1 monotonic"), "gfx942", &["128"]);
    assert_refused(&function("store atomic i64 1, ptr %p monotonic, align 4"), "gfx942", &["aligned"]);
}
