//! Random control flow graphs, reducible or not, run in the emulator and walked lane by lane on the host.

use std::fmt::Write;

use fastrand::Rng;
use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{compile, options, strict_launch};

const LANES: u32 = 70;
/// A lane takes backward edges for this many blocks.
const FUEL: u32 = 40;

/// What a branch looks at.
#[derive(Clone, Copy)]
enum Test {
    /// A bit of the lane's own hash.
    Hash(u32),
    /// A bit of the hash of the path, which is uniform until lanes on different paths meet.
    Path(u32),
    /// A bit of a kernel argument.
    Argument(u32),
    /// The boolean that is carried from block to block.
    Flag,
}

/// A block takes its first edge if its test holds, and that edge leads forward or there is fuel left.
struct Block {
    test: Test,
    sets_flag: bool,
    targets: [usize; 2],
}

fn graph(rng: &mut Rng) -> Vec<Block> {
    let (count, divergence, backward) = (rng.usize(2..14), rng.u8(..4), rng.u8(..4));
    let block = |index: usize| {
        let bit = rng.u32(8..16);
        let test = match rng.u8(..4) {
            roll if roll < divergence => [Test::Hash(bit), Test::Hash(bit), Test::Flag][rng.usize(..3)],
            _ => [Test::Path(bit), Test::Argument(bit)][rng.usize(..2)],
        };
        let first = if rng.u8(..6) < backward { rng.usize(..=index) } else { rng.usize(index + 1..=count) };
        Block { test, sets_flag: rng.bool(), targets: [first, rng.usize(index + 1..=count.min(index + 3))] }
    };
    (0..count).map(block).collect()
}

fn walk(blocks: &[Block], lane: u32, argument: u32) -> u32 {
    let (mut hash, mut path, mut steps, mut flag, mut at) = (lane, argument, 0, false, 0);
    while let Some(block) = blocks.get(at) {
        path = path.wrapping_mul(77).wrapping_add(at as u32);
        hash = hash.wrapping_mul(1103) ^ path;
        steps += 1;
        let holds = match block.test {
            Test::Hash(bit) => hash >> bit & 1 == 1,
            Test::Path(bit) => path >> bit & 1 == 1,
            Test::Argument(bit) => argument >> bit & 1 == 1,
            Test::Flag => flag,
        };
        flag ^= block.sets_flag && !holds;
        at = block.targets[usize::from(!(holds && (block.targets[0] > at || steps < FUEL)))];
    }
    hash.wrapping_add(path).wrapping_add(steps << 24) ^ u32::from(flag)
}

fn kernel(blocks: &[Block]) -> String {
    let mut ir = "declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @walk(ptr addrspace(1) %out, i32 %argument) {
start:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %b0
"
    .to_owned();
    // Blocks that nothing reaches are left out.
    let mut reached = vec![false; blocks.len() + 1];
    let mut stack = vec![0];
    while let Some(at) = stack.pop() {
        if !std::mem::replace(&mut reached[at], true) {
            stack.extend(blocks.get(at).iter().flat_map(|block| block.targets));
        }
    }
    for at in (0..=blocks.len()).filter(|&at| reached[at]) {
        writeln!(ir, "b{at}:").unwrap();
        for (name, ty, first) in
            [("hash", "i32", "%lane"), ("path", "i32", "%argument"), ("steps", "i32", "0"), ("flag", "i1", "false")]
        {
            let edges = (0..blocks.len())
                .filter(|&from| reached[from])
                .flat_map(|from| blocks[from].targets.map(|to| (from, to)));
            let sources = edges.filter(|edge| edge.1 == at).map(|(from, _)| format!("[%{name}.out{from}, %b{from}]"));
            let sources: Vec<_> = sources.chain((at == 0).then(|| format!("[{first}, %start]"))).collect();
            writeln!(ir, "  %{name}{at} = phi {ty} {}", sources.join(", ")).unwrap();
        }
        let Some(&Block { test, sets_flag, targets: [first, second] }) = blocks.get(at) else { break };
        let (tested, bit) = match test {
            Test::Hash(bit) => (format!("%hash.out{at}"), bit),
            Test::Path(bit) => (format!("%path.out{at}"), bit),
            Test::Argument(bit) => ("%argument".to_owned(), bit),
            Test::Flag => (format!("%wide{at}"), 0),
        };
        let fuel = if first > at { u32::MAX } else { FUEL };
        let holds = if matches!(test, Test::Flag) { format!("%flag{at}") } else { format!("%set{at}") };
        write!(
            ir,
            "  %scaled{at} = mul i32 %path{at}, 77
  %path.out{at} = add i32 %scaled{at}, {at}
  %mixed{at} = mul i32 %hash{at}, 1103
  %hash.out{at} = xor i32 %mixed{at}, %path.out{at}
  %steps.out{at} = add i32 %steps{at}, 1
  %wide{at} = zext i1 %flag{at} to i32
  %bit{at} = and i32 {tested}, {}
  %set{at} = icmp ne i32 %bit{at}, 0
  %flips{at} = select i1 {holds}, i1 false, i1 {sets_flag}
  %flag.out{at} = xor i1 %flag{at}, %flips{at}
  %fuel{at} = icmp ule i32 %steps.out{at}, {}
  %takes{at} = and i1 {holds}, %fuel{at}
  br i1 %takes{at}, label %b{first}, label %b{second}
",
            1 << bit,
            fuel - u32::from(fuel == FUEL),
        )
        .unwrap();
    }
    let end = blocks.len();
    ir + &format!(
        "  %sum = add i32 %hash{end}, %path{end}
  %high = shl i32 %steps{end}, 24
  %total = add i32 %sum, %high
  %low = zext i1 %flag{end} to i32
  %result = xor i32 %total, %low
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %result, ptr addrspace(1) %at
  ret void
}}
"
    )
}

#[test]
fn every_lane_takes_its_own_path() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (blocks, argument) = (graph(&mut rng), rng.u32(..));
        let (ir, target) = (kernel(&blocks), ["gfx942", "gfx1100"][seed as usize % 2]);
        let run = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let mut device = Device::default();
            device.load(&compile(&ir, &options(target, Format::CodeObject))?.bytes)?;
            let out = device.allocate("out", &[], 4 * u64::from(LANES))?;
            let mut launch = strict_launch("walk", &[LANES], &[LANES]);
            launch.arguments = vec![Argument::Buffer(out), Argument::Value(argument.to_le_bytes().into())];
            launch.instruction_limit = 1_000_000;
            device.run(&launch)?;
            Ok(device.read(out)?)
        };
        let expected: Vec<u8> = (0..LANES).flat_map(|lane| walk(&blocks, lane, argument).to_le_bytes()).collect();
        let got = run().unwrap_or_else(|error| panic!("seed {seed} on {target}: {error}\n{ir}"));
        assert!(got == expected, "seed {seed} on {target} with {argument}:\n{ir}");
    }
}

#[test]
fn a_loop_with_no_exit_holds_only_the_lanes_that_enter_it() {
    let ir = "declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @spin(ptr addrspace(1) %out, i32 %from) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %spins = icmp uge i32 %lane, %from
  br i1 %spins, label %forever, label %done
forever:
  store volatile i32 1, ptr addrspace(1) %out
  br label %forever
done:
  store i32 7, ptr addrspace(1) %out
  ret void
}";
    let mut device = Device::default();
    device.load(&compile(ir, &options("gfx942", Format::CodeObject)).unwrap().bytes).unwrap();
    let out = device.allocate("out", &[], 4).unwrap();
    let mut launch = strict_launch("spin", &[64], &[64]);
    launch.instruction_limit = 10_000;
    launch.arguments = vec![Argument::Buffer(out), Argument::Value(vec![64, 0, 0, 0])];
    device.run(&launch).unwrap();
    assert_eq!(device.read(out).unwrap(), [7, 0, 0, 0]);
    launch.arguments[1] = Argument::Value(vec![63, 0, 0, 0]);
    assert!(device.run(&launch).unwrap_err().is_fault());
}

#[test]
fn too_much_nesting_is_refused_with_the_limit() {
    let refusal = |blocks: &dyn Fn(i32) -> String, end: &str| {
        let body: String = (0..1100).map(blocks).collect();
        let ir = format!(
            "declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %b0
{body}{end}}}"
        );
        compile(&ir, &options("gfx942", Format::CodeObject)).unwrap_err().to_string()
    };
    let test = |at| {
        format!("%v{at} = load volatile i32, ptr addrspace(1) %out\n%c{at} = icmp ne i32 %lane, %v{at}\nbr i1 %c{at}")
    };
    let nest = |at| format!("b{at}:\nbr label %b{}\nj{at}:\n{}, label %b{at}, label %j{}\n", at + 1, test(at), at - 1);
    let message = refusal(&nest, "b1100:\nbr label %j1099\nj-1:\nret void\n");
    assert!(message.contains("@k: it has 1100 loops inside one another, but the limit is 1024"), "{message}");

    let leave = |at| format!("x{at}:\nstore volatile i32 {at}, ptr addrspace(1) %out\nret void\n");
    let exits = |at| format!("b{at}:\n{}, label %b{}, label %x{at}\n{}", test(at), (at + 1) % 1100, leave(at));
    let message = refusal(&exits, "");
    assert!(message.contains("that lanes wait for at once, but the limit is 1024"), "{message}");
}
