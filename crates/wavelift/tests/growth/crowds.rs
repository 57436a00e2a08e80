//! Hundreds of values that live across hundreds of branches.

use std::fmt::Write;

use crate::allocations::assert_linear;
use crate::{compile, load, options, repeat, run};

const LANES: u32 = 70;
const FACTOR: u64 = 0x9e37_79b9_7f4a;
/// Each step reads so many of the values from before the loop.
const READS: usize = 5;
/// A value that a step defines is read so many steps later.
const DELAY: usize = 20;

/// A value of one of five kinds, made from the lane's hash or from the uniform one.
#[derive(Clone, Copy)]
struct Value(usize);

impl Value {
    fn define(self, hash: &str, uniform: &str) -> String {
        let at = self.0;
        let wide = |source| format!("%long{at} = zext i32 {source} to i64\n%v{at} = mul i64 %long{at}, {FACTOR}\n");
        match at % 5 {
            0 => format!("%v{at} = xor i32 {hash}, {at}\n"),
            1 => wide(hash),
            2 => format!("%v{at} = icmp slt i32 {hash}, 0\n"),
            3 => format!("%v{at} = xor i32 {uniform}, {at}\n"),
            _ => wide(uniform),
        }
    }

    fn on_host(self, hash: u32, uniform: u32) -> u64 {
        let [hash, uniform, at] = [hash.into(), uniform.into(), self.0 as u64];
        [hash ^ at, hash.wrapping_mul(FACTOR), hash >> 31, uniform ^ at, uniform.wrapping_mul(FACTOR)][self.0 % 5]
    }

    /// Mixes it into `hash`, giving `%mixed` with its number.
    fn read(self, hash: &str) -> String {
        let at = self.0;
        let term = match at % 5 {
            0 | 3 => format!("%term{at} = xor i32 %v{at}, {hash}"),
            2 => format!("%term{at} = select i1 %v{at}, i32 5, i32 {hash}"),
            _ => format!(
                "%amount{at} = lshr i32 {hash}, 27\n%far{at} = zext i32 %amount{at} to i64
                %shifted{at} = lshr i64 %v{at}, %far{at}\n%term{at} = trunc i64 %shifted{at} to i32"
            ),
        };
        format!("{term}\n%scaled{at} = mul i32 {hash}, 30\n%mixed{at} = add i32 %scaled{at}, %term{at}\n")
    }

    fn read_on_host(self, value: u64, hash: u32) -> u32 {
        hash.wrapping_mul(30).wrapping_add(match self.0 % 5 {
            0 | 3 => value as u32 ^ hash,
            2 if value == 1 => 5,
            2 => hash,
            _ => (value >> (hash >> 27)) as u32,
        })
    }
}

fn stirred(hash: u32) -> u32 {
    hash.wrapping_mul(747_796_405).wrapping_add(1)
}

fn stir(result: &str, hash: &str) -> String {
    format!("{result}.product = mul i32 {hash}, 747796405\n{result} = add i32 {result}.product, 1\n")
}

/// The values that a step reads: some from before the loop, and one of an earlier step.
fn read_by(step: usize, steps: usize) -> impl Iterator<Item = Value> {
    (READS * step..READS * (step + 1)).chain(step.checked_sub(DELAY).map(|earlier| READS * steps + earlier)).map(Value)
}

/// A loop that runs twice, around steps that each read values under a branch or a switch, in a loop or after a call.
/// Every other step is uniform. The values that steps define must not take the places of those that the next round needs.
fn kernel(steps: usize) -> String {
    let (early, last) = (READS * steps, steps - 1);
    let mut ir = "define internal i32 @same(i32 %x) noinline norecurse { ret i32 %x }
        define amdgpu_kernel void @crowd(ptr addrspace(1) %out) {
        entry:
          %early0 = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr addrspace(1) %out, i32 %early0
          %seed0 = call i32 @llvm.amdgcn.workgroup.id.x()\n"
        .to_owned();
    for at in 0..early {
        let [hash, uniform] = ["%early", "%seed"].map(|name| format!("{name}{}", at + 1));
        ir += &(stir(&hash, &format!("%early{at}")) + &stir(&uniform, &format!("%seed{at}")));
        ir += &Value(at).define(&hash, &uniform);
    }
    _ = writeln!(
        ir,
        "br label %step0\nstep0:
          %again = phi i1 [true, %entry], [false, %step{steps}]
          %hash0 = phi i32 [%early{early}, %entry], [%hash{steps}, %step{steps}]
          %uniform0 = phi i32 [%seed{early}, %entry], [%uniform{steps}, %step{steps}]"
    );
    (0..=last).for_each(|at| ir += &step(at, steps));
    ir + "br i1 %again, label %step0, label %done\ndone:\n"
        + &format!("store i32 %hash{steps}, ptr addrspace(1) %at\nret void\n}}")
}

fn step(at: usize, steps: usize) -> String {
    let (next, source) = (at + 1, ["hash", "uniform"][at % 2]);
    let mut ir = stir(&format!("%uniform{next}"), &format!("%uniform{at}"));
    ir += &Value(READS * steps + at).define(&format!("%hash{at}"), &format!("%uniform{at}"));
    _ = writeln!(ir, "%way{at} = lshr i32 %{source}{at}, 30");
    let form = at / 2 % 4;
    let skip = format!("%skips{at} = icmp eq i32 %way{at}, 0\nbr i1 %skips{at}, label %step{next}, label %body{at}");
    let (enter, start) = match form {
        0 => (skip, format!("%in{at} = add i32 %hash{at}, 0")),
        1 => (skip, format!("%in{at} = call i32 @same(i32 %hash{at})")),
        2 => (
            format!(
                "switch i32 %way{at}, label %body{at} [i32 0, label %step{next} i32 2, label %other{at}]
                other{at}:\n%flipped{at} = xor i32 %hash{at}, -1\nbr label %step{next}"
            ),
            format!("%in{at} = add i32 %hash{at}, 0"),
        ),
        _ => (
            format!("br label %body{at}"),
            format!(
                "%in{at} = phi i32 [%hash{at}, %step{at}], [%out{at}, %body{at}]
                %round{at} = phi i32 [0, %step{at}], [%rounds{at}, %body{at}]"
            ),
        ),
    };
    _ = writeln!(ir, "{enter}\nbody{at}:\n{start}");
    let mut hash = format!("%in{at}");
    for value in read_by(at, steps) {
        ir += &value.read(&hash);
        hash = format!("%mixed{}", value.0);
    }
    ir += &stir(&format!("%out{at}"), &hash);
    let (leave, others) = match form {
        0 | 1 => (format!("br label %step{next}"), format!(", [%hash{at}, %step{at}]")),
        2 => (format!("br label %step{next}"), format!(", [%hash{at}, %step{at}], [%flipped{at}, %other{at}]")),
        _ => (
            format!(
                "%rounds{at} = add i32 %round{at}, 1\n%repeats{at} = icmp ult i32 %round{at}, %way{at}
                br i1 %repeats{at}, label %body{at}, label %step{next}"
            ),
            String::new(),
        ),
    };
    ir + &format!("{leave}\nstep{next}:\n%hash{next} = phi i32 [%out{at}, %body{at}]{others}\n")
}

fn on_host(steps: usize, lane: u32) -> u32 {
    let (mut values, mut hash, mut uniform) = (vec![0; (READS + 1) * steps], lane, 0);
    for (at, value) in values[..READS * steps].iter_mut().enumerate() {
        (hash, uniform) = (stirred(hash), stirred(uniform));
        *value = Value(at).on_host(hash, uniform);
    }
    for at in (0..steps).chain(0..steps) {
        values[READS * steps + at] = Value(READS * steps + at).on_host(hash, uniform);
        let body = |hash| stirred(read_by(at, steps).fold(hash, |hash, it| it.read_on_host(values[it.0], hash)));
        hash = match (at / 2 % 4, [hash, uniform][at % 2] >> 30) {
            (3, way) => (0..=way).fold(hash, |hash, _| body(hash)),
            (_, 0) => hash,
            (2, 2) => !hash,
            _ => body(hash),
        };
        uniform = stirred(uniform);
    }
    hash
}

#[test]
fn values_of_every_kind_survive_branches_of_every_kind() {
    const STEPS: usize = 220;
    let expected: Vec<u32> = (0..LANES).map(|lane| on_host(STEPS, lane)).collect();
    for (target, to_memory) in [("gfx942", false), ("gfx1030", true)] {
        let mut options = options(target);
        options.spill_sgprs_to_memory = to_memory;
        let output = compile(&kernel(STEPS), &options);
        assert_eq!(run(&mut load(&output), "crowd", LANES, &[0; LANES as usize]), expected, "{target}");
    }
}

/// `count` values in either of `banks`, of which each is stored under a branch of its own and again at the end.
fn stores(count: usize, banks: [&str; 2], condition: &str) -> String {
    let store = |at| format!("store volatile i32 %v{at}, ptr addrspace(1) %out\n");
    let branch = |at| {
        let test = format!("%c{at} = icmp ult i32 {condition}, {at}\nbr i1 %c{at}, label %then{at}, label %join{at}");
        format!("{test}\nthen{at}:\n{}br label %join{at}\njoin{at}:\n", store(at))
    };
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %uniform) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()\n{}{}{}ret void\n}}",
        repeat(count, |at| format!("%v{at} = call i32 asm sideeffect \"\", \"={}\"()\n", banks[at % 2])),
        repeat(count, branch),
        repeat(count, store)
    )
}

#[test]
fn memory_follows_the_values_plus_the_branches() {
    for (banks, condition) in [(["v", "a"], "%lane"), (["s", "s"], "%uniform")] {
        assert_linear(600, |count| stores(count, banks, condition), |ir| compile(ir, &options("gfx942")));
    }
}

fn remainders(count: usize) -> String {
    let vector = format!("<{count} x float>");
    format!(
        "define amdgpu_kernel void @remainders(ptr addrspace(1) %all) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %first = getelementptr [2 x [{count} x float]], ptr addrspace(1) %all, i32 %lane
           %second = getelementptr [{count} x float], ptr addrspace(1) %first, i32 1
           %x = load {vector}, ptr addrspace(1) %first, align 16
           %y = load {vector}, ptr addrspace(1) %second, align 16
           %rest = frem {vector} %x, %y
           store {vector} %rest, ptr addrspace(1) %first, align 16
           ret void
         }}"
    )
}

#[test]
fn a_loop_for_each_element_of_a_long_vector_leaves_results_where_operands_were() {
    const COUNT: usize = 400;
    let output = assert_linear(COUNT, remainders, |ir| compile(ir, &options("gfx1100")));
    assert!(output.kernels[0].scratch_bytes <= 8 * COUNT as u32);
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats: Vec<f32> = (0..3 * 2 * COUNT).map(|_| f32::from_bits(random.u32(100 << 23..150 << 23))).collect();
    let bits = |floats: &[f32]| floats.iter().map(|float| float.to_bits()).collect::<Vec<u32>>();
    let actual = run(&mut load(&output), "remainders", 3, &bits(&floats));
    for lane in floats.chunks_mut(2 * COUNT) {
        (0..COUNT).for_each(|at| lane[at] %= lane[COUNT + at]);
    }
    assert_eq!(actual, bits(&floats));
}
