//! The contract with the runtime and with LLVM's objects, and the memory model.

mod assembly;
mod atomics;
mod calls;
mod cdna5;
mod data;
mod footprints;
mod interoperation;
mod lds;
mod memory_model;
mod metadata;
mod preload;
mod processors;
mod registers;
mod releases;
mod runtime;
mod stack_slots;
mod target_ids;
mod undefined;
mod waves;
mod whole_wave;

use std::process::Command;

use wavelift::{Format, Input, Options, Output};

/// One processor for each instruction set.
const PROCESSORS: [&str; 10] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx900", "gfx908", "gfx1010", "gfx1250"];

fn try_compile(ir: &str, target: &str, change: impl FnOnce(&mut Options)) -> Result<Output, wavelift::Error> {
    let mut options = Options::default();
    (options.target, options.verify) = (Some(target.parse()?), true);
    change(&mut options);
    wavelift::compile(&[Input::new("test.ll", ir)], &options)
}

fn compile_with(ir: &str, target: &str, change: impl FnOnce(&mut Options)) -> Output {
    try_compile(ir, target, change).unwrap_or_else(|error| panic!("{target}: {error}"))
}

fn compile(ir: &str, target: &str) -> Output {
    compile_with(ir, target, |_| ())
}

fn assembly_of(ir: &str, target: &str) -> String {
    String::from_utf8(
        compile_with(ir, target, |options| (options.format, options.verify) = (Format::Assembly, false)).bytes,
    )
    .unwrap()
}

/// Checks that compiling fails with a message that holds each of `words`.
fn assert_refused(ir: &str, target: &str, words: &[&str]) {
    let message = try_compile(ir, target, |_| ()).expect_err(ir).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// One workgroup of a kernel whose first argument is a buffer.
#[derive(Clone, Copy)]
struct Launch<'a> {
    kernel: &'a str,
    size: &'a str,
    /// More options and arguments for `wavelift run`.
    rest: &'a [&'a str],
    /// Whether all of the code is ours. LLVM's breaks rules that are warnings.
    is_strict: bool,
}

impl<'a> Launch<'a> {
    fn of(size: &'a str) -> Self {
        Self { kernel: "main", size, rest: &[], is_strict: true }
    }

    /// What the kernel makes of the buffer, or the emulator's complaint.
    fn try_on_bytes(self, code_object: &[u8], buffer: &[u8]) -> Result<Vec<u8>, String> {
        let folder = tempfile::tempdir().unwrap();
        let (code, data) = (folder.path().join("code"), folder.path().join("data"));
        std::fs::write(&code, code_object).unwrap();
        std::fs::write(&data, buffer).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelift"));
        command.arg("run").arg(&code).args(["--kernel", self.kernel, "--workgroup", self.size]);
        command.args(self.is_strict.then_some("--strict"));
        if !self.rest.contains(&"--grid") {
            command.args(["--grid", self.size]);
        }
        let output = command.arg(format!("inout:{}", data.display())).args(self.rest).output().unwrap();
        if output.status.success() {
            Ok(std::fs::read(data).unwrap())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    /// The `dwords` of a buffer that starts with every bit set.
    fn try_run(self, code_object: &[u8], dwords: usize) -> Result<Vec<u32>, String> {
        let bytes = self.try_on_bytes(code_object, &vec![0xff; 4 * dwords])?;
        Ok(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
    }

    /// Checks the buffer that `ir` leaves on each of [`PROCESSORS`].
    fn expect(self, ir: &str, expected: &[u32]) {
        for processor in PROCESSORS {
            let result = self.try_run(&compile(ir, processor).bytes, expected.len());
            assert_eq!(result.as_deref(), Ok(expected), "{processor}");
        }
    }
}

/// A kernel `main` that stores the `%result` of `body` for each work-item `%id`.
fn per_lane(body: &str) -> String {
    format!(
        "define amdgpu_kernel void @main(ptr addrspace(1) %out) {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           {body}
           %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
           store i32 %result, ptr addrspace(1) %place
           ret void
         }}\n"
    )
}

/// Checks that [`per_lane`] of `body`, beside `others`, gives each of 70 work-items what `expected` does.
fn expect_per_lane(others: &str, body: &str, expected: impl Fn(u32) -> u32) {
    Launch::of("70").expect(&(per_lane(body) + others), &(0..70).map(expected).collect::<Vec<_>>());
}

/// Runs an LLVM tool on some inputs, and gives what it writes.
fn llvm_tool(name: &str, arguments: &[&str], inputs: &[&[u8]]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(name);
    for (index, input) in inputs.iter().enumerate() {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, input).unwrap();
        command.arg(path);
    }
    let output = command.args(arguments).args(["-o", "-"]).output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn llc(ir: &str, processor: &str, option: &str) -> Vec<u8> {
    llvm_tool("llc-22", &["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={processor}"), option], &[ir.as_bytes()])
}

fn lld(objects: &[&[u8]]) -> Vec<u8> {
    llvm_tool("ld.lld-22", &["-shared", "--no-undefined"], objects)
}
