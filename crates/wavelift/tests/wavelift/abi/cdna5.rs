//! What gfx1250 adds: transfers to LDS, named barriers, clusters and 1,024 VGPRs. Each program's result is worked out
//! by hand, and LLVM's code must give it too.

use super::{Launch, assembly_of, assert_refused, compile, llc, lld, per_lane};

struct Program {
    ir: String,
    launch: Launch<'static>,
    expected: Vec<u32>,
}

const LDS: &str = "@lds = addrspace(3) global [1024 x i32] poison, align 16\n";
const RELEASE: &str = "fence syncscope(\"workgroup\") release";
const ACQUIRE: &str = "fence syncscope(\"workgroup\") acquire";
/// Fills the lane's 16 bytes, from dword 128 of the buffer on, with its ID and then zeros.
const FILL: &str = "%row = add i32 %id, 32
    %source = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 %row
    %filling = insertelement <4 x i32> zeroinitializer, i32 %id, i32 0
    store volatile <4 x i32> %filling, ptr addrspace(1) %source
    %mine = getelementptr <4 x i32>, ptr addrspace(3) @lds, i32 %id";

fn one_wave(others: &str, body: &str, expected: impl Fn(u32) -> u32) -> Program {
    Program { ir: per_lane(body) + others, launch: Launch::of("32"), expected: (0..32).map(expected).collect() }
}

fn copies() -> Vec<Program> {
    let read_neighbor = "call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
        %swapped = xor i32 %id, 1
        %other = add i32 %swapped, 33
        %theirs = getelementptr <4 x i32>, ptr addrspace(3) @lds, i32 %other
        %byte = load i8, ptr addrspace(3) %theirs
        %result = zext i8 %byte to i32";
    let loads = [
        "amdgcn.global.load.async.to.lds.b8",
        "amdgcn.global.load.async.to.lds.b32",
        "amdgcn.global.load.async.to.lds.b64",
        "amdgcn.global.load.async.to.lds.b128",
        "amdgcn.cluster.load.async.to.lds.b8",
        "amdgcn.cluster.load.async.to.lds.b32",
        "amdgcn.cluster.load.async.to.lds.b64",
        "amdgcn.cluster.load.async.to.lds.b128",
    ];
    let loads = loads.map(|name| {
        let mask = if name.contains("cluster") { ", i32 0" } else { "" };
        // The offset moves both addresses.
        let body = format!(
            "{FILL}
            %from = getelementptr i8, ptr addrspace(1) %source, i32 -16
            %to = getelementptr <4 x i32>, ptr addrspace(3) @lds, i32 %row
            call void @llvm.{name}(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 16, i32 0{mask})
            {read_neighbor}"
        );
        one_wave(LDS, &body, |id| id ^ 1)
    });
    let stores = [
        "amdgcn.global.store.async.from.lds.b8",
        "amdgcn.global.store.async.from.lds.b32",
        "amdgcn.global.store.async.from.lds.b64",
        "amdgcn.global.store.async.from.lds.b128",
    ];
    let stores = stores.map(|name| {
        let body = format!(
            "{FILL}
            %more = add <4 x i32> %filling, splat (i32 7)
            store <4 x i32> %more, ptr addrspace(3) %mine
            fence syncscope(\"agent\") release
            call void @llvm.{name}(ptr addrspace(1) %source, ptr addrspace(3) %mine, i32 0, i32 0)
            call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
            %result = load volatile i32, ptr addrspace(1) %source"
        );
        one_wave(LDS, &body, |id| id + 7)
    });
    loads.into_iter().chain(stores).collect()
}

/// The first column of 32 rows of four dwords goes to LDS, and from there to the start of the buffer.
fn tensors() -> Vec<Program> {
    let program = |load: &str, store: &str, rest: &str| {
        let body = format!(
            "{FILL}
            %start = getelementptr i32, ptr addrspace(1) %out, i32 128
            %from = call <4 x i32> @place(ptr addrspace(1) %start)
            %to = call <4 x i32> @place(ptr addrspace(1) %out)
            call void @llvm.{load}(<4 x i32> %from, <8 x i32> <i32 131072, i32 262144, i32 2097152, i32 65536, i32 32, i32 4, i32 0, i32 0>{rest}, i32 0)
            call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)
            call void @llvm.{store}(<4 x i32> %to, <8 x i32> <i32 131072, i32 2097152, i32 65536, i32 2097152, i32 1, i32 32, i32 0, i32 0>{rest}, i32 0)
            call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)
            %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
            %stored = load volatile i32, ptr addrspace(1) %at
            %dword = getelementptr i32, ptr addrspace(3) @lds, i32 %id
            %loaded = load volatile i32, ptr addrspace(3) %dword
            %result = add i32 %stored, %loaded"
        );
        let place = "define internal <4 x i32> @place(ptr addrspace(1) %pointer) {
            %address = ptrtoint ptr addrspace(1) %pointer to i64
            %typed = or i64 %address, -9223372036854775808
            %group = insertelement <2 x i64> <i64 1, i64 0>, i64 %typed, i32 1
            %dwords = bitcast <2 x i64> %group to <4 x i32>
            ret <4 x i32> %dwords
        }\n";
        one_wave(&(LDS.to_owned() + place), &body, |id| 2 * id)
    };
    let more = ", <4 x i32> <i32 1, i32 1, i32 0, i32 0>, <4 x i32> zeroinitializer";
    vec![
        program("amdgcn.tensor.load.to.lds.d2", "amdgcn.tensor.store.from.lds.d2", ""),
        program("amdgcn.tensor.load.to.lds", "amdgcn.tensor.store.from.lds", more),
    ]
}

/// Two arrivals are taken from the count of a barrier in LDS.
fn arrivals() -> Program {
    let body = "%mine = getelementptr i64, ptr addrspace(3) @lds, i32 %id
        store volatile i64 38654705673, ptr addrspace(3) %mine
        call void @llvm.amdgcn.ds.atomic.async.barrier.arrive.b64(ptr addrspace(3) %mine)
        call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
        %old = call i64 @llvm.amdgcn.ds.atomic.barrier.arrive.rtn.b64(ptr addrspace(3) %mine, i64 2)
        %new = load volatile i64, ptr addrspace(3) %mine
        %both = mul i64 %old, %new
        %result = trunc i64 %both to i32";
    one_wave(LDS, body, |_| 8 * 6)
}

/// Waves 0 and 1 meet at one barrier and waves 2 and 3 at another, and exchange their IDs.
fn named_barriers() -> Program {
    let body = format!(
        "%lanes = lshr i32 %id, 6
        %pair = call i32 @llvm.amdgcn.readfirstlane(i32 %lanes)
        %barrier = getelementptr target(\"amdgcn.named.barrier\", 0), ptr addrspace(3) @barriers, i32 %pair
        call void @llvm.amdgcn.s.barrier.init(ptr addrspace(3) %barrier, i32 2)
        call void @llvm.amdgcn.s.barrier()
        call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) %barrier)
        %mine = getelementptr i32, ptr addrspace(3) @lds, i32 %id
        store i32 %id, ptr addrspace(3) %mine
        {RELEASE}
        call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) %barrier, i32 2)
        call void @llvm.amdgcn.s.barrier.wait(i16 1)
        {ACQUIRE}
        call void @llvm.amdgcn.s.wakeup.barrier(ptr addrspace(3) %barrier)
        %by_address = call i32 @llvm.amdgcn.s.get.named.barrier.state(ptr addrspace(3) %barrier)
        %by_number = call i32 @llvm.amdgcn.s.get.barrier.state(i32 2)
        call void @llvm.amdgcn.s.barrier()
        call void @llvm.amdgcn.s.barrier.leave(i16 1)
        %state = and i32 %by_address, %by_number
        %members = and i32 %state, 2032
        %other = xor i32 %id, 32
        %theirs = getelementptr i32, ptr addrspace(3) @lds, i32 %other
        %read = load i32, ptr addrspace(3) %theirs
        %result = add i32 %read, %members"
    );
    let barriers = "@barriers = internal addrspace(3) global [2 x target(\"amdgcn.named.barrier\", 0)] poison\n";
    let expected = (0..128).map(|id| (id ^ 32) + (2 << 4)).collect();
    Program { ir: per_lane(&body) + LDS + barriers, launch: Launch::of("128"), expected }
}

/// Each workgroup of a grid of 4 by 6 writes its place, a digit for each property, and reads that of its neighbor in x.
fn clusters() -> Program {
    let properties = [
        "amdgcn.cluster.id.x",
        "amdgcn.cluster.id.y",
        "amdgcn.cluster.id.z",
        "amdgcn.cluster.workgroup.id.x",
        "amdgcn.cluster.workgroup.id.y",
        "amdgcn.cluster.workgroup.id.z",
        "amdgcn.cluster.workgroup.flat.id",
        "amdgcn.cluster.workgroup.max.id.x",
        "amdgcn.cluster.workgroup.max.id.y",
        "amdgcn.cluster.workgroup.max.id.z",
        "amdgcn.cluster.workgroup.max.flat.id",
    ];
    let digits = properties.iter().zip(1..).map(|(name, next)| {
        let last = next - 1;
        format!("%p{next} = call i32 @llvm.{name}()\n%s{next} = mul i32 %d{last}, 7\n%d{next} = add i32 %s{next}, %p{next}\n")
    });
    let ir = format!(
        "define internal i32 @number() noinline {{
           %x = call i32 @llvm.amdgcn.workgroup.id.x()
           %y = call i32 @llvm.amdgcn.workgroup.id.y()
           %row = mul i32 %y, 4
           %number = add i32 %row, %x
           ret i32 %number
         }}
         define amdgpu_kernel void @main(ptr addrspace(1) %out) \"amdgpu-cluster-dims\"=\"2,3,1\" {{
           %d0 = call i32 @llvm.amdgcn.workgroup.id.y()
           {}
           %number = call i32 @number()
           %place = getelementptr i32, ptr addrspace(1) %out, i32 %number
           %mailbox = getelementptr i32, ptr addrspace(1) %place, i32 24
           store i32 %d11, ptr addrspace(1) %mailbox
           fence syncscope(\"cluster\") release
           call void @llvm.amdgcn.s.cluster.barrier()
           fence syncscope(\"cluster\") acquire
           %own = add i32 %number, 24
           %other = xor i32 %own, 1
           %theirs = getelementptr i32, ptr addrspace(1) %out, i32 %other
           %read = load i32, ptr addrspace(1) %theirs
           store i32 %read, ptr addrspace(1) %place
           ret void
         }}
         !llvm.module.flags = !{{!0}}
         !0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 600}}",
        digits.collect::<String>()
    );
    let place = |number: u32| {
        let (x, y) = (number % 4, number / 4);
        let digits = [x / 2, y / 3, 0, x % 2, y % 3, 0, y % 3 * 2 + x % 2, 1, 2, 0, 5];
        digits.into_iter().fold(y, |all, digit| all.wrapping_mul(7).wrapping_add(digit))
    };
    let launch = Launch { rest: &["--grid", "4,6"], ..Launch::of("1,1") };
    Program { ir, launch, expected: (0..24).map(|number| place(number ^ 1)).collect() }
}

/// 900 values are live at once, across inline assembly and a change of MODE.
fn many_registers() -> Program {
    let loads = (0..900).map(|index| format!("store volatile i32 {index}, ptr addrspace(3) %mine\n%v{index} = load volatile i32, ptr addrspace(3) %mine\n"));
    let sums = (0..900)
        .map(|index| format!("%t{index} = mul i32 %s{index}, 3\n%s{} = xor i32 %t{index}, %v{index}\n", index + 1));
    let body = format!(
        "%mine = getelementptr i32, ptr addrspace(3) @lds, i32 %id
        {}
        call void @llvm.set.rounding(i32 1)
        %s0 = call i32 asm sideeffect \"v_add_nc_u32 $0, $1, $2\", \"=v,v,v\"(i32 %id, i32 %v899)
        {}
        %result = add i32 %s900, 0",
        loads.collect::<String>(),
        sums.collect::<String>()
    );
    let mut program = one_wave(LDS, &body, |id| (0..900).fold(id + 899, |sum, value| sum.wrapping_mul(3) ^ value));
    program.ir = program.ir.replace("%out) {", "%out) \"amdgpu-flat-work-group-size\"=\"1,32\" {");
    program
}

fn programs() -> impl Iterator<Item = Program> {
    copies().into_iter().chain(tensors()).chain([arrivals(), named_barriers(), clusters()])
}

impl Program {
    fn expect_of(&self, code_object: &[u8], is_strict: bool) {
        let result = Launch { is_strict, ..self.launch }.try_run(code_object, 256);
        assert_eq!(result.as_ref().map(|all| &all[..self.expected.len()]), Ok(&self.expected[..]), "{:.3000}", self.ir);
    }
}

#[test]
fn our_code_gives_the_results() {
    programs().for_each(|program| program.expect_of(&compile(&program.ir, "gfx1250").bytes, true));
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvms_code_gives_them_too() {
    programs().for_each(|program| program.expect_of(&lld(&[&llc(&program.ir, "gfx1250", "-filetype=obj")]), false));
}

#[test]
fn a_wave_has_1024_vgprs() {
    let program = many_registers();
    program.expect_of(&compile(&program.ir, "gfx1250").bytes, true);
    let assembly = assembly_of(&program.ir, "gfx1250");
    assert!(assembly.contains("s_set_vgpr_msb") && !assembly.contains("scratch_"));
}

#[test]
fn what_cannot_be_done_is_named() {
    assert_refused(&named_barriers().ir, "gfx1201", &["gfx1201 has no named barriers"]);
    assert_refused(&clusters().ir, "gfx1201", &["gfx1201 has no clusters"]);
    assert_refused(&named_barriers().ir.replace("[2 x", "[17 x"), "gfx1250", &["16 named barriers"]);
    for (call, cause) in [
        ("void @llvm.amdgcn.asyncmark()", "marks are not supported"),
        ("void asm sideeffect \"s_set_vgpr_msb 1\", \"\"()", "inline assembly cannot have s_set_vgpr_msb"),
        (
            "<8 x float> @llvm.amdgcn.wmma.f32.16x16x4.f32(i1 1, <2 x float> poison, i1 0, <2 x float> poison, i16 0, <8 x float> poison, i1 0, i1 0)",
            "cannot negate a factor",
        ),
    ] {
        assert_refused(&per_lane(&format!("call {call}\n%result = add i32 %id, 0")), "gfx1250", &[cause]);
    }
}
