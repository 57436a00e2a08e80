//! Runs a range of random programs, and saves and reduces those that fail.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use wavelift_fuzz::{Compiler, Failure, Features, Program, STACK_BYTES, Target, host, reduce};

/// How many programs share one `lli` process.
const BATCH: u64 = 50;

/// Compiles and emulates random kernels, and compares their results with lli-22's
#[derive(Parser)]
struct Args {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// `all`, or a list of targets such as gfx942:xnack+ and gfx1100/+wavefrontsize64
    #[arg(long, default_value = "gfx942,gfx1100")]
    target: String,
    /// What programs may contain: a list of all, none, control-flow, switches, irreducible, dead-ends, integers,
    /// floats, vectors, private, lds, flat, atomics, lanes, calls, pressure, budgets, hints, exchanges, packed, matrices,
    /// buffers, updates, depth, detours, transfers, frames, lifetimes and trees. `no-NAME` takes one away
    #[arg(long, default_value = "all", value_parser = parse_features)]
    features: Features,
    /// Who compiles the kernels
    #[arg(long, value_enum, default_value_t = Compiler::Wavelift)]
    compiler: Compiler,
    /// Run wavelift's middle end first
    #[arg(long, conflicts_with = "compiler")]
    optimize: bool,
    /// Reduce the smallest failing program of each kind before saving it
    #[arg(long)]
    reduce: bool,
    /// Where failing programs are saved, with their data and the command that runs them
    #[arg(long, default_value = "target/fuzz")]
    save: PathBuf,
    /// Print each program for the first target, and run nothing
    #[arg(long)]
    print: bool,
}

fn parse_features(list: &str) -> Result<Features, String> {
    list.split(',').try_fold(Features::empty(), |features, word| {
        let name = word.strip_prefix("no-").unwrap_or(word);
        let named = match name {
            "all" => Features::all(),
            "none" => Features::empty(),
            _ => Features::from_name(&name.to_uppercase().replace('-', "_"))
                .ok_or(format!("there is no feature {name}"))?,
        };
        Ok(if name == word { features | named } else { features - named })
    })
}

/// The failures that share a signature.
struct Kind {
    count: u64,
    smallest: Case,
}

struct Case {
    seed: u64,
    target: Target,
    size: usize,
    failure: Failure,
}

fn main() -> ExitCode {
    let mut args = Args::parse();
    if args.optimize {
        args.compiler = Compiler::Optimizing;
    }
    match run(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether every program passed.
fn run(args: &Args) -> io::Result<bool> {
    let list = if args.target == "all" { Target::ALL } else { &args.target };
    let targets = list.split(',').map(str::parse).collect::<Result<Vec<Target>, _>>().map_err(io::Error::other)?;
    let seeds = args.seed..args.seed.saturating_add(args.count);
    if args.print {
        seeds.for_each(|seed| print!("{}", targets[0].text(&Program::generate(seed, args.features))));
        return Ok(true);
    }
    // A panic becomes a failure. `RUST_BACKTRACE` also shows where it happened.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let mut kinds: BTreeMap<String, Kind> = BTreeMap::new();
    let mut host_faults = 0;
    for first in seeds.clone().step_by(BATCH as usize) {
        let batch = first..seeds.end.min(first.saturating_add(BATCH));
        let programs: Vec<Program> = batch.clone().map(|seed| Program::generate(seed, args.features)).collect();
        let expected =
            host::run(&programs, 0).map_err(|error| io::Error::other(format!("seeds {batch:?}: {error}")))?;
        for ((seed, program), mut expected) in batch.zip(&programs).zip(expected) {
            for target in &targets {
                let Err(failure) = target.check(program, args.compiler, &expected) else { continue };
                if let Failure::Wrong(_) = failure
                    && let Ok(second) = host::run_without_vectors(program)
                    && target.check(program, args.compiler, &second).is_ok()
                {
                    println!("seed {seed}: the host disagrees with itself, and agrees with {target} without vectors");
                    (expected, host_faults) = (second, host_faults + 1);
                    continue;
                }
                record(&mut kinds, Case { seed, target: target.clone(), size: target.text(program).len(), failure });
            }
        }
    }
    for Kind { count, smallest } in kinds.values() {
        let (path, failure) = save(args, smallest)?;
        println!(
            "\n{count} like seed {} on {}, saved as {}\n{failure}",
            smallest.seed,
            smallest.target,
            path.display()
        );
    }
    let failed: u64 = kinds.values().map(|kind| kind.count).sum();
    if host_faults > 0 {
        println!("{host_faults} programs were miscompiled by the host");
    }
    println!("{} programs on {} targets: {failed} failures", args.count, targets.len());
    Ok(failed == 0)
}

fn record(kinds: &mut BTreeMap<String, Kind>, case: Case) {
    let signature = case.failure.signature();
    match kinds.get_mut(&signature) {
        Some(kind) => {
            kind.count += 1;
            if case.size < kind.smallest.size {
                kind.smallest = case;
            }
        }
        None => {
            println!("seed {} on {}: {signature}", case.seed, case.target);
            kinds.insert(signature, Kind { count: 1, smallest: case });
        }
    }
}

/// Writes the program, its input and its expected output, and returns the program's path and how it fails.
fn save(args: &Args, case: &Case) -> io::Result<(PathBuf, Failure)> {
    let (mut program, mut failure) = (Program::generate(case.seed, args.features), case.failure.clone());
    if args.reduce {
        program = reduce(program, |candidates| {
            // Only a wrong result needs the host to show.
            let is_wrong = matches!(case.failure, Failure::Wrong(_));
            let expected = if is_wrong { host::run(candidates, 0).ok()? } else { vec![Vec::new(); candidates.len()] };
            candidates.iter().zip(expected).position(|(candidate, expected)| {
                let found = case.target.check(candidate, args.compiler, &expected).err();
                found
                    .filter(|found| found.signature() == case.failure.signature())
                    .map(|found| failure = found)
                    .is_some()
            })
        });
    }
    let name = format!("{}-{}", case.seed, case.target).replace([':', '/'], "_");
    let values =
        program.value_arguments().into_iter().map(|bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect());
    let values: String = values.map(|digits: String| format!(" hex:{digits}")).collect();
    let (id, grid, workgroup) = (case.target.id(), program.grid_size(), program.workgroup_size());
    let flags = [(args.optimize, " --optimize"), (program.spills_sgprs_to_memory(), " --spill-sgprs-to-memory")];
    let flags: String = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    let header = format!(
        "; {}\n; wavelift compile {name}.ll --target {id}{flags} && cp {name}.zeros out.bin && wavelift run {name}.hsaco \
         --kernel main --grid {grid} --workgroup {workgroup} --stack-size {STACK_BYTES} \
         inout:out.bin in:input.bin{values} && cmp out.bin {name}.expected\n",
        failure.to_string().replace('\n', "\n; ")
    );
    std::fs::create_dir_all(&args.save)?;
    let path = |extension| args.save.join(format!("{name}.{extension}"));
    std::fs::write(args.save.join("input.bin"), Program::input())?;
    std::fs::write(path("zeros"), vec![0; program.output_bytes()])?;
    std::fs::write(path("expected"), host::run(std::slice::from_ref(&program), 0)?.concat())?;
    std::fs::write(path("ll"), header + &case.target.input(&program, args.compiler)?)?;
    Ok((path("ll"), failure))
}
