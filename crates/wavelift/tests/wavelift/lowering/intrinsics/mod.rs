//! Walks the table of all intrinsics. Each that wavelift lowers runs in the emulator beside LLVM's code for it.
//!
//! A new lowering is thus tested as soon as it exists. If it needs particular types or arguments, the test fails until
//! `recipes.txt` gives them. Each instance runs on one processor that has it, or on all with `WAVELIFT_ALL_TARGETS`.
//! `WAVELIFT_INTRINSICS=dpp,mfma` keeps only the names that contain one of those words.

mod kernel;
mod recipe;

use std::path::Path;

use wavelift::emulator::{Argument, Checks, Device, Launch};

use self::kernel::{Kernel, LANES};
use self::recipe::{Instance, Row};
use super::harness::compile;
use crate::support::Folder;

const TARGETS: [(&str, &str); 14] = [
    ("gfx90a", ""),
    ("gfx1100", ""),
    ("gfx942", ""),
    ("gfx1201", ""),
    ("gfx950", ""),
    ("gfx1030", ""),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1201", "+wavefrontsize64"),
    ("gfx1151", ""),
    ("gfx900", ""),
    ("gfx1010", ""),
    ("gfx908", ""),
    ("gfx906", ""),
    ("gfx1250", ""),
];

/// The instances to run on each of [`TARGETS`], and the names of the lowered intrinsics that get none.
fn plan() -> ([Vec<Instance>; TARGETS.len()], Vec<String>) {
    let (mut instances, mut untested) = (TARGETS.map(|_| Vec::new()), Vec::new());
    let limit = if std::env::var_os("WAVELIFT_ALL_TARGETS").is_some() { TARGETS.len() } else { 1 };
    let mut rotation = TARGETS.into_iter().enumerate().cycle();
    let wanted = std::env::var("WAVELIFT_INTRINSICS").unwrap_or_default();
    'rows: for row in Row::all().filter(|row| wanted.split(',').any(|part| row.name.contains(part))) {
        let (mut is_run, mut exists) = (false, false);
        for instance in row.instances() {
            rotation.next();
            let mut count = 0;
            for (index, (target, features)) in rotation.clone().take(TARGETS.len()) {
                match compile(&instance.probe(features), target).map_err(|error| error.to_string()) {
                    Err(message) if message.contains(&format!("llvm.{} is not supported", row.name)) => continue 'rows,
                    Err(message) => exists |= !message.contains("has no "),
                    Ok(_) if row.is_tested_elsewhere() => {
                        untested.extend((!is_named_by_a_test(row.name)).then(|| row.name.to_owned()));
                        continue 'rows;
                    }
                    Ok(_) if !row.suits(&format!("{target}{features}")) => {}
                    Ok(_) => {
                        instances[index].push(instance.clone());
                        (is_run, count) = (true, count + 1);
                    }
                }
                if count == limit {
                    break;
                }
            }
        }
        if exists && !is_run && !(row.is_tested_elsewhere() && is_named_by_a_test(row.name)) {
            untested.push(row.name.to_owned());
        }
    }
    (instances, untested)
}

fn is_named_by_a_test(name: &str) -> bool {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")).into_iter().flatten();
    let mut sources = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs"));
    sources.any(|file| {
        let text = std::fs::read_to_string(file.path()).unwrap();
        [format!("llvm.{name}("), format!("\"{name}\"")].iter().any(|spelling| text.contains(spelling))
    })
}

fn compile_with_llvm(ir: &str, target: &str) -> Result<Vec<u8>, String> {
    let folder = Folder::new();
    folder.write("k.ll", ir);
    let llc = format!("llc-22 -O1 -mtriple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj k.ll -o k.o");
    for line in [&llc, "ld.lld-22 -shared --no-undefined k.o -o k.hsaco"] {
        let output = folder.command(line).env("LLVM_DISABLE_SYMBOLIZATION", "1").output().unwrap();
        if !output.status.success() {
            return Err(format!("LLVM: {:.160}", String::from_utf8_lossy(&output.stderr).replace('\n', " ")));
        }
    }
    Ok(folder.read("k.hsaco"))
}

/// A device with the code of some kernels, their input, and what that code is held to.
struct Runner(Device, Argument, Checks);

impl Runner {
    fn new(code_object: &[u8], target: &str, checks: Checks) -> Self {
        let mut device = Device::new(target.parse().unwrap()).unwrap();
        device.load(code_object).unwrap();
        let input = device.allocate("in", &kernel::INPUT, 0).unwrap();
        Self(device, Argument::Buffer(input), checks)
    }

    /// The output buffer, and the instructions that the kernel watches for.
    fn run(&mut self, name: &str, kernel: &Kernel) -> Result<(Vec<u8>, Vec<String>), String> {
        let output = self.0.allocate("out", &kernel.initial_output(), 0).unwrap();
        let (mut launch, mut trace) = (Launch::new(name, &[LANES], &[LANES]), Vec::new());
        launch.checks = self.2.clone();
        (launch.arguments, launch.threads) =
            (vec![self.1.clone(), Argument::Buffer(output)], Some(1.try_into().unwrap()));
        let ran = if kernel.watches() { self.0.trace(&launch, &mut trace) } else { self.0.run(&launch) };
        ran.map_err(|error| error.to_string().replace('\n', " "))?;
        Ok((self.0.read(output).unwrap(), kernel.watched(&String::from_utf8(trace).unwrap())))
    }
}

/// What is wrong with each of `instances` that fails. If a compiler refuses them, halving finds the culprits.
fn compare(instances: &[Instance], (target, features): (&str, &str)) -> Vec<String> {
    let processor = wavelift_target::Processor::named(target).unwrap();
    let kernels: Vec<Kernel> = instances.iter().map(|instance| Kernel::new(instance, processor)).collect();
    let ir = kernel::module(&kernels, features);
    let plain: Vec<Instance> = instances.iter().map(Instance::for_llvm).collect();
    let their_ir =
        kernel::module(&plain.iter().map(|instance| Kernel::new(instance, processor)).collect::<Vec<_>>(), features);
    let describe = |instance: &Instance, fault| format!("{instance} on {target} {features}: {fault}");
    let both = compile_with_llvm(&their_ir, target)
        .and_then(|theirs| Ok([compile(&ir, target).map_err(|error| error.to_string())?.bytes, theirs]));
    let [mut ours, mut theirs] = match (both, instances) {
        (Ok([ours, theirs]), _) => {
            [Runner::new(&ours, target, Checks::strict()), Runner::new(&theirs, target, Checks::default())]
        }
        (Err(fault), [instance]) => return vec![describe(instance, fault)],
        (Err(_), _) => {
            let halves = instances.chunks(instances.len().div_ceil(2));
            return halves.flat_map(|half| compare(half, (target, features))).collect();
        }
    };
    let mut check = |index: usize, kernel: &Kernel| {
        let name = format!("k{index}");
        let expected = theirs.run(&name, kernel).map_err(|fault| format!("LLVM's code: {fault}"))?;
        kernel.compare(&ours.run(&name, kernel)?, &expected)
    };
    let faults = kernels.iter().enumerate().map(|(index, kernel)| check(index, kernel).err());
    faults.zip(instances).filter_map(|(fault, instance)| Some(describe(instance, fault?))).collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_lowered_intrinsic_runs_as_llvms_code_does() {
    let (instances, untested) = plan();
    let mut faults: Vec<String> = untested.iter().map(|name| format!("{name} has no test")).collect();
    std::thread::scope(|scope| {
        let threads: Vec<_> = instances
            .iter()
            .zip(TARGETS)
            .map(|(instances, target)| scope.spawn(move || compare(instances, target)))
            .collect();
        faults.extend(threads.into_iter().flat_map(|thread| thread.join().unwrap()));
    });
    faults.sort();
    println!("{} instances", instances.iter().map(Vec::len).sum::<usize>());
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
