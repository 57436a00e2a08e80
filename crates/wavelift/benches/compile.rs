//! Compile time in process: a small kernel, growth with the size of five awkward shapes, and two threads against one.
//!
//! `cargo bench --bench compile`. With a folder as argument it also writes each input there, to measure the
//! command's memory with. If `llc-22` and `ld.lld-22` are installed, it times them on the small kernel.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::{Duration, Instant};

use wavelift::{Input, Options};

/// Makes a module of a given size.
type Shape = fn(usize) -> String;

const PRELUDE: &str = "target triple = \"amdgcn-amd-amdhsa\"\ndeclare i32 @llvm.amdgcn.workitem.id.x()\n";

/// A kernel whose `body` has the lane's number in `%lane`, and its own element of the buffer at `%at`.
fn kernel(name: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @{name}(ptr addrspace(1) %data, i32 %count) #0 {{
start:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %lane
{body}  ret void
}}
"
    )
}

fn module(kernels: String) -> String {
    format!("{PRELUDE}{kernels}attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,256\" }}\n")
}

fn repeat(count: usize, mut line: impl FnMut(usize) -> String) -> String {
    (0..count).fold(String::new(), |text, index| text + &line(index))
}

fn straight_line(instructions: usize) -> String {
    let mut body = "  %sum0 = add i32 %lane, 1\n".to_owned();
    for step in 0..instructions / 5 {
        let (next, offset) = (step + 1, step * 37 % 1000 * 256);
        write!(
            body,
            "  %at{step} = getelementptr i32, ptr addrspace(1) %at, i32 {offset}
  %old{step} = load i32, ptr addrspace(1) %at{step}
  %scaled{step} = mul i32 %old{step}, %count
  %sum{next} = xor i32 %sum{step}, %scaled{step}
  store i32 %sum{next}, ptr addrspace(1) %at{step}
"
        )
        .unwrap();
    }
    body
}

fn one_block(instructions: usize) -> String {
    module(kernel("block", &straight_line(instructions)))
}

fn branches(count: usize) -> String {
    let diamonds = repeat(count, |step| {
        let next = step + 1;
        format!(
            "  %test{step} = icmp ult i32 %value{step}, {next}
  br i1 %test{step}, label %then{step}, label %join{next}
then{step}:
  %loaded{step} = load volatile i32, ptr addrspace(1) %at
  br label %join{next}
join{next}:
  %value{next} = phi i32 [%loaded{step}, %then{step}], [%value{step}, %join{step}]
"
        )
    });
    let start = "  %value0 = add i32 %lane, 1\n  br label %join0\njoin0:\n";
    module(kernel("branches", &format!("{start}{diamonds}  store i32 %value{count}, ptr addrspace(1) %at\n")))
}

fn live_values(rounds: usize) -> String {
    const VALUES: usize = 300;
    let address =
        |index: usize| format!("  %at{index} = getelementptr i32, ptr addrspace(1) %at, i32 {}\n", index * 256);
    let loads =
        repeat(VALUES, |index| address(index) + &format!("  %v0.{index} = load i32, ptr addrspace(1) %at{index}\n"));
    let mixing = repeat(rounds * VALUES, |step| {
        let (round, index) = (step / VALUES, step % VALUES);
        format!("  %v{}.{index} = mul i32 %v{round}.{index}, %v{round}.{}\n", round + 1, (index + 113) % VALUES)
    });
    let stores = repeat(VALUES, |index| format!("  store i32 %v{rounds}.{index}, ptr addrspace(1) %at{index}\n"));
    module(kernel("live", &(loads + &mixing + &stores)))
}

fn nested_loops(depth: usize) -> String {
    let headers = repeat(depth, |level| {
        let before = level.checked_sub(1).map_or("start".to_owned(), |outer| format!("head{outer}"));
        format!(
            "  br label %head{level}\nhead{level}:\n  %i{level} = phi i32 [0, %{before}], [%next{level}, %tail{level}]\n"
        )
    });
    let latches = repeat(depth, |step| {
        let level = depth - 1 - step;
        format!(
            "  br label %tail{level}
tail{level}:
  %next{level} = add i32 %i{level}, 1
  store volatile i32 %next{level}, ptr addrspace(1) %at
  %more{level} = icmp ult i32 %next{level}, %lane
  br i1 %more{level}, label %head{level}, label %after{level}
after{level}:
"
        )
    });
    module(kernel("nest", &(headers + &latches)))
}

fn many_kernels(count: usize) -> String {
    module(repeat(count, |index| kernel(&format!("kernel{index}"), &straight_line(200))))
}

/// The best of as many runs as fit in half a second.
fn time(ir: &str, threads: usize) -> Duration {
    let mut options = Options::default();
    (options.target, options.threads) = (Some("gfx942".parse().unwrap()), NonZeroUsize::new(threads).unwrap());
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_millis(500) {
        let run = Instant::now();
        std::hint::black_box(wavelift::compile(&[Input::new("bench.ll", ir)], &options).unwrap());
        best = best.min(run.elapsed());
    }
    best
}

/// The best time of `llc-22` and then `ld.lld-22` as commands, or `None` if they cannot be run.
fn time_with_llvm(ir: &str) -> Option<Duration> {
    let folder = tempfile::tempdir().ok()?;
    std::fs::write(folder.path().join("k.ll"), ir).ok()?;
    let run = |line: &str| {
        let mut words = line.split(' ');
        Command::new(words.next()?).args(words).current_dir(&folder).status().ok()?.success().then_some(())
    };
    let once = |_| {
        let start = Instant::now();
        run("llc-22 -O3 -mcpu=gfx942 -filetype=obj k.ll -o k.o")?;
        run("ld.lld-22 -shared k.o -o k.hsaco").map(|()| start.elapsed())
    };
    (0..10).map(once).min()?
}

fn main() {
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let made = |name: &str, size: usize, make: Shape| {
        let ir = make(size);
        if let Some(folder) = &folder {
            std::fs::write(format!("{folder}/{}-{size}.ll", name.replace(' ', "-")), &ir).unwrap();
        }
        ir
    };
    let small = made("small", 15, one_block);
    let ours = time(&small, 1);
    println!("a kernel of 20 instructions: {ours:.1?}");
    if let Some(llvms) = time_with_llvm(&small) {
        println!("the same with llc-22 and ld.lld-22: {llvms:.1?}, {:.0}x", llvms.div_duration_f64(ours));
    }
    let shapes: [(&str, usize, Shape); 5] = [
        ("block", 50_000, one_block),
        ("branches", 5000, branches),
        ("rounds of 300 live values", 100, live_values),
        ("nested loops", 1000, nested_loops),
        ("kernels", 500, many_kernels),
    ];
    for (name, size, make) in shapes {
        let [small, large] = [size / 10, size].map(|size| time(&made(name, size, make), 1));
        println!(
            "{name}: {small:.2?} for {}, {large:.2?} for {size}, {:.1}x",
            size / 10,
            large.div_duration_f64(small)
        );
    }
    let [one, two] = [1, 2].map(|threads| time(&many_kernels(500), threads));
    println!("500 kernels: {one:.2?} on one thread, {two:.2?} on two, {:.2}x", one.div_duration_f64(two));
}
