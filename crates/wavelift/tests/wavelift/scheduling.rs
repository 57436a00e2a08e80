//! Tiled matrix products as Triton writes them, which need all that the scheduler can do.

use std::fmt::Write;

use fastrand::Rng;
use wavelift::emulator::{Argument, Device};
use wavelift::{Format, Options, Pass};

use crate::support::{compile, options, strict_launch};

const SUM: &str = "<16 x float>";
const FACTOR: &str = "<4 x half>";

/// A loop that copies factors to LDS, reads them all, and then multiplies each row by each column.
#[derive(Clone, Debug)]
struct Product {
    rows: usize,
    columns: usize,
    /// The sums are scaled in each round, as attention's are.
    scales: bool,
    /// How many other values are made before the loop from one base, and read in it.
    invariants: usize,
    /// Calls at the end of the loop's body.
    hints: &'static str,
    attributes: &'static str,
}

const PLAIN: Product = Product { rows: 4, columns: 4, scales: false, invariants: 0, hints: "", attributes: "" };

impl Product {
    fn ir(&self) -> String {
        let (factors, sums) = (self.rows + self.columns, self.rows * self.columns);
        let mut ir = format!(
            "@tile = internal addrspace(3) global [{} x {FACTOR}] poison
            define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %rounds) #0 {{
            entry:
              %lane = call i32 @llvm.amdgcn.workitem.id.x()\n",
            64 * factors
        );
        (0..self.invariants).for_each(|at| _ = writeln!(ir, "%fixed{at} = xor i32 %lane, {}", 7 * at + 1));
        ir += "br label %loop\nloop:\n%round = phi i32 [0, %entry], [%next, %loop]\n";
        ir += "%hash0 = phi i32 [0, %entry], [%hash, %loop]\n";
        (0..sums).for_each(|at| _ = writeln!(ir, "%old{at} = phi {SUM} [zeroinitializer, %entry], [%new{at}, %loop]"));
        ir += "%index = add i32 %lane, %round\n%other = xor i32 %lane, 5\n";
        for at in 0..factors {
            _ = writeln!(
                ir,
                "%from{at} = getelementptr [64 x {FACTOR}], ptr addrspace(1) %in, i32 {at}, i32 %index
                %to{at} = getelementptr [64 x {FACTOR}], ptr addrspace(3) @tile, i32 {at}, i32 %lane
                %copy{at} = load {FACTOR}, ptr addrspace(1) %from{at}
                store {FACTOR} %copy{at}, ptr addrspace(3) %to{at}"
            );
        }
        let barrier = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()\n\
            fence syncscope(\"workgroup\") acquire\n";
        ir += barrier;
        for at in 0..factors {
            _ = writeln!(
                ir,
                "%at{at} = getelementptr [64 x {FACTOR}], ptr addrspace(3) @tile, i32 {at}, i32 %other
                %factor{at} = load {FACTOR}, ptr addrspace(3) %at{at}"
            );
        }
        for at in 0..sums {
            let (row, column) = (at / self.columns, self.rows + at % self.columns);
            let sum = if self.scales { "scaled" } else { "old" };
            _ = writeln!(
                ir,
                "%scaled{at} = fmul {SUM} %old{at}, splat (float 0.5)
                %new{at} = call {SUM} @llvm.amdgcn.mfma.f32.32x32x8f16(
                    {FACTOR} %factor{row}, {FACTOR} %factor{column}, {SUM} %{sum}{at}, i32 0, i32 0, i32 0)"
            );
        }
        (0..self.invariants).for_each(|at| {
            _ = writeln!(ir, "%hash{} = call i32 @llvm.fshl(i32 %hash{at}, i32 %fixed{at}, i32 %hash{at})", at + 1)
        });
        _ = writeln!(ir, "%hash = add i32 %hash{}, %index\n{}\n{barrier}", self.invariants, self.hints);
        ir +=
            "%next = add i32 %round, 1\n%again = icmp ult i32 %next, %rounds\nbr i1 %again, label %loop, label %done\n";
        ir += "done:\n%bias = uitofp i32 %hash to float\n";
        for at in 0..sums {
            _ = writeln!(
                ir,
                "%place{at} = getelementptr [64 x {SUM}], ptr addrspace(1) %out, i32 {at}, i32 %lane
                %first{at} = extractelement {SUM} %new{at}, i32 0
                %biased{at} = fadd float %first{at}, %bias
                %result{at} = insertelement {SUM} %new{at}, float %biased{at}, i32 0
                store {SUM} %result{at}, ptr addrspace(1) %place{at}"
            );
        }
        ir + &format!(
            "ret void\n}}\nattributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"64,64\" {} }}",
            self.attributes
        )
    }

    /// The mnemonics in the loop.
    fn body(&self, target: &str) -> Vec<String> {
        let text = String::from_utf8(compile(&self.ir(), &options(target, Format::Assembly)).unwrap().bytes).unwrap();
        let block = text.split("\n.LBB").find(|block| block.contains("v_mfma")).unwrap();
        let lines = block.lines().skip(1).filter_map(|line| line.split_whitespace().next());
        lines.take_while(|word| !word.starts_with("s_cbranch")).map(String::from).collect()
    }

    /// What three rounds give.
    fn run(&self, object: &[u8]) -> Vec<u8> {
        let mut device = Device::default();
        device.load(object).unwrap();
        let halves =
            (0..256 * (self.rows + self.columns + 1)).map(|at| half::f16::from_f32((at * at % 13) as f32 - 6.0));
        let bytes: Vec<u8> = halves.flat_map(half::f16::to_le_bytes).collect();
        let input = device.allocate("in", &bytes, bytes.len() as u64).unwrap();
        let output = device.allocate("out", &[], 4096 * (self.rows * self.columns) as u64).unwrap();
        let mut launch = strict_launch("k", &[64], &[64]);
        launch.arguments =
            vec![Argument::Buffer(input), Argument::Buffer(output), Argument::Value(3_u32.to_le_bytes().into())];
        device.run(&launch).unwrap();
        device.read(output).unwrap().to_vec()
    }
}

#[test]
fn sums_that_fill_the_vgprs_stay_in_agprs_throughout_the_loop() {
    for target in ["gfx90a", "gfx942", "gfx950"] {
        let copies: Vec<String> =
            PLAIN.body(target).into_iter().filter(|op| op.contains("v_accvgpr") || op.contains("v_mov")).collect();
        assert!(copies.len() < 4, "{target}: {copies:?}");
        assert_eq!(compile(&PLAIN.ir(), &options(target, Format::CodeObject)).unwrap().kernels[0].scratch_bytes, 0);
    }
}

#[test]
fn invariants_are_made_again_rather_than_spilled() {
    let product =
        Product { rows: 2, columns: 2, invariants: 100, attributes: "\"amdgpu-waves-per-eu\"=\"4\"", ..PLAIN };
    let kernel = &compile(&product.ir(), &options("gfx942", Format::CodeObject)).unwrap().kernels[0];
    assert_eq!((kernel.scratch_bytes, kernel.occupancy), (0, 4));
}

#[test]
fn groups_decide_the_order() {
    let hints = "call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 1, i32 0)
        call void @llvm.amdgcn.sched.group.barrier(i32 8, i32 1, i32 0)
        call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 1, i32 0)
        call void @llvm.amdgcn.sched.group.barrier(i32 8, i32 2, i32 0)
        call void @llvm.amdgcn.sched.group.barrier(i32 256, i32 1, i32 0)";
    let pattern = |hints| -> String {
        let body = Product { rows: 1, columns: 5, hints, attributes: "\"amdgpu-waves-per-eu\"=\"1,1\"", ..PLAIN }
            .body("gfx942");
        body.iter().filter(|op| op.starts_with("ds_read") || op.starts_with("v_mfma")).map(|op| &op[..1]).collect()
    };
    assert_eq!(pattern(""), "dddvvvvv");
    assert_eq!(pattern(hints), "dvdvvdvv");
}

#[test]
fn the_descriptor_keeps_a_simd_to_the_most_waves_that_are_asked_for() {
    // These are LLVM's numbers. RDNA cannot give a wave so many VGPRs that fewer than five fit.
    for (target, waves, vgprs) in [("gfx942", 2, 169), ("gfx942", 1, 257), ("gfx1100", 8, 169), ("gfx1100", 2, 241)] {
        let ir = format!(
            "define amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"1,64\" \"amdgpu-waves-per-eu\"=\"1,{waves}\" {{\nret void\n}}"
        );
        let text = String::from_utf8(compile(&ir, &options(target, Format::Assembly)).unwrap().bytes).unwrap();
        assert!(text.contains(&format!(".amdhsa_next_free_vgpr {vgprs}\n")), "{target}: {text}");
    }
}

#[test]
fn dynamic_lds_is_guessed_from_the_addresses() {
    // Two workgroups of one wave fit in 64 KiB. An index that may be anything tells nothing.
    let (dynamic, fixed) = ("external addrspace(3) global [0 x i32]", "addrspace(3) global [64 x i32] poison");
    for (lds, index, waves) in
        [(dynamic, "xor i32 %lane, 8000", 1), (dynamic, "xor i32 %lane, %any", 8), (fixed, "and i32 %any, 8191", 8)]
    {
        let ir = format!(
            "@lds = {lds}
            define amdgpu_kernel void @k(i32 %any) \"amdgpu-flat-work-group-size\"=\"1,64\" {{
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %index = {index}
              %place = getelementptr i32, ptr addrspace(3) @lds, i32 %index
              store i32 0, ptr addrspace(3) %place
              ret void
            }}"
        );
        let text = String::from_utf8(compile(&ir, &options("gfx942", Format::Mir)).unwrap().bytes).unwrap();
        assert!(text.contains(&format!("max-waves({waves})")), "{text}");
    }
}

/// The same code with `schedule` left out.
fn unscheduled(ir: &str, options: &Options) -> Vec<u8> {
    let (mut before, mut after) = (options.clone(), options.clone());
    (before.stop_after, before.format) = ("park".parse::<Pass>().ok(), Format::Mir);
    after.start_after = "schedule".parse::<Pass>().ok();
    compile(&String::from_utf8(compile(ir, &before).unwrap().bytes).unwrap(), &after).unwrap().bytes
}

#[test]
fn scheduling_changes_no_result() {
    let mut rng = Rng::with_seed(16);
    for _ in 0..10 {
        let product = Product {
            rows: rng.usize(2..6),
            columns: rng.usize(2..6),
            scales: rng.bool(),
            invariants: rng.choice([0, 40, 250]).unwrap(),
            hints: rng
                .choice(["", "call void @llvm.amdgcn.iglp.opt(i32 0)", "call void @llvm.amdgcn.iglp.opt(i32 1)"])
                .unwrap(),
            attributes: rng.choice(["", "\"amdgpu-waves-per-eu\"=\"1,1\"", "\"amdgpu-num-vgpr\"=\"180\""]).unwrap(),
        };
        let (ir, options) =
            (product.ir(), options(rng.choice(["gfx90a", "gfx942", "gfx950"]).unwrap(), Format::CodeObject));
        let scheduled = product.run(&compile(&ir, &options).unwrap().bytes);
        assert!(scheduled == product.run(&unscheduled(&ir, &options)), "{product:?}");
    }
}
