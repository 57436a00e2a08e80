//! Compiles a program, runs it in the emulator with every check on, and judges the result.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use wavelift_pipeline::{Form, Goal};
use wavelift_runtime::{Argument, Device, Launch};

use crate::emit::without_asynchrony;
use crate::{Program, Target, check_mir, host};

/// Far more wave-instructions than any program needs.
const INSTRUCTION_LIMIT: u64 = 20_000_000;
/// Enough for four of the largest frames.
pub const STACK_BYTES: u32 = 48 << 10;

/// Who compiles the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Compiler {
    /// This project, with its verifiers on.
    Wavelift,
    /// The same, after its middle end.
    #[value(skip)]
    Optimizing,
    /// The same, and LLVM's machine verifier, wait insertion and hazard passes must accept the final MIR.
    Refereed,
    /// The same, on what `opt-22 -O3` makes of the program.
    AfterOpt,
    /// `llc-22` and `ld.lld-22`, which tests the generator and the emulator.
    Llvm,
}

/// How a program failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The compiler refused it.
    Refused(String),
    /// The compiler or the emulator panicked.
    Panicked(String),
    /// LLVM's machine passes found fault with the code.
    Rejected(String),
    /// The emulator stopped it.
    Faulted(String),
    /// It gave other results than the host.
    Wrong(String),
}

impl Failure {
    /// What failures with one cause have in common: the kind, and the start of the message without its numbers.
    pub fn signature(&self) -> String {
        let text = if let Self::Wrong(_) = self { "wrong".to_owned() } else { self.to_string() };
        let words = text.lines().next().unwrap_or_default().split_whitespace();
        words
            .filter(|word| !word.contains(|character: char| character.is_ascii_digit()))
            .take(14)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(message) => write!(f, "refused: {message}"),
            Self::Panicked(message) => write!(f, "panicked: {message}"),
            Self::Rejected(message) => write!(f, "rejected: {message}"),
            Self::Faulted(message) => write!(f, "faulted: {message}"),
            Self::Wrong(message) => write!(f, "wrong: {message}"),
        }
    }
}

fn read(text: &str) -> Result<wavelift_ir::Module, wavelift_ir::Error> {
    wavelift_ir::read(text.as_bytes(), "kernel.ll")
}

impl Target {
    /// The module that is compiled for this target.
    pub fn text(&self, program: &Program) -> String {
        program.gpu_text(self)
    }

    /// The module that `compiler` hands to the back end.
    pub fn input(&self, program: &Program, compiler: Compiler) -> std::io::Result<String> {
        let text = match compiler {
            Compiler::AfterOpt => without_asynchrony(&self.text(program)),
            Compiler::Llvm => return Ok(without_asynchrony(&self.text(program))),
            _ => return Ok(self.text(program)),
        };
        let [triple, processor, features] = self.llc_flags();
        let flags = ["-O3", "-S", &triple, &processor, &features];
        String::from_utf8(host::tool("opt-22", &flags, text.as_bytes())?).map_err(std::io::Error::other)
    }

    /// Checks that `program` leaves `expected` in its output buffer.
    pub fn check(&self, program: &Program, compiler: Compiler, expected: &[u8]) -> Result<(), Failure> {
        let attempt = || {
            let code_object = match compiler {
                Compiler::Llvm => self.compile_with_llvm(program).map_err(|error| error.to_string()),
                _ => self.compile(program, compiler).map_err(|error| error.to_string()),
            };
            let output = self.run(program, compiler, &code_object.map_err(Failure::Refused)?);
            let output = output.map_err(|error| Failure::Faulted(error.to_string()))?;
            if compiler == Compiler::Refereed {
                let mir = self.final_mir(program).map_err(|error| Failure::Refused(error.to_string()))?;
                check_mir(&mir, self).map_err(Failure::Rejected)?;
            }
            Program::describe_difference(expected, &output).map_or(Ok(()), |difference| Err(Failure::Wrong(difference)))
        };
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|payload| {
            let message =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
            Err(Failure::Panicked(message.unwrap_or_default().to_owned()))
        })
    }

    fn options(&self, program: &Program, verify: bool) -> wavelift_pipeline::Options {
        let mut options = wavelift_pipeline::Options { verify, jobs: 1, ..Default::default() };
        (options.lower.target, options.lower.spill_sgprs_to_memory) = (Some(self.id()), program.spills_sgprs_to_memory);
        options
    }

    fn compile(&self, program: &Program, compiler: Compiler) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let mut module = read(&self.input(program, compiler)?)?;
        if compiler == Compiler::Optimizing {
            let options = wavelift_opt::Options { verify: true, ..Default::default() };
            wavelift_opt::optimize(&mut module, &options, &mut |_| {})?;
        }
        Ok(wavelift_pipeline::compile(
            module,
            &self.options(program, true),
            &Goal::end_of(Form::Code),
            &mut Default::default(),
        )?
        .bytes)
    }

    /// The program's machine IR after the last pass.
    pub fn final_mir(&self, program: &Program) -> Result<String, wavelift_ir::Error> {
        let (module, options) = (read(&self.text(program))?, self.options(program, false));
        let output = wavelift_pipeline::compile(module, &options, &Goal::end_of(Form::Mir), &mut Default::default())?;
        Ok(String::from_utf8_lossy(&output.bytes).into_owned())
    }

    fn compile_with_llvm(&self, program: &Program) -> std::io::Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("k.ll"), self.input(program, Compiler::Llvm)?)?;
        let [triple, processor, features] = self.llc_flags();
        let llc = ["llc-22", &triple, &processor, &features, "-filetype=obj", "k.ll", "-o", "k.o"];
        for command in [&llc[..], &["ld.lld-22", "-shared", "k.o", "-o", "k.hsaco"]] {
            let output = Command::new(command[0]).args(&command[1..]).current_dir(&folder).output()?;
            if !output.status.success() {
                let messages = String::from_utf8_lossy(&output.stderr);
                return Err(std::io::Error::other(messages.lines().next().unwrap_or(command[0])));
            }
        }
        std::fs::read(folder.path().join("k.hsaco"))
    }

    fn run(
        &self,
        program: &Program,
        compiler: Compiler,
        code_object: &[u8],
    ) -> Result<Vec<u8>, wavelift_runtime::Error> {
        let (mut device, input) = (Device::new(self.id())?, Program::input());
        device.load(code_object)?;
        let output = device.allocate("out", &vec![0; program.output_bytes()], program.output_bytes() as u64)?;
        let buffers = [output, device.allocate("in", &input, input.len() as u64)?].map(Argument::Buffer);
        let mut launch = Launch::new("main", &[program.grid_size()], &[program.workgroup_size()]);
        launch.arguments =
            buffers.into_iter().chain(program.value_arguments().into_iter().map(Argument::Value)).collect();
        (launch.threads, launch.instruction_limit) = (1, INSTRUCTION_LIMIT);
        launch.stack_size = STACK_BYTES;
        // LLVM's code breaks the rules that are warnings.
        launch.checks.strict = compiler != Compiler::Llvm;
        device.run(&launch, None)?;
        device.read(output)
    }
}
