//! Runs programs on the host with `lli-22`, many in one process, for the output that they must give.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::Command;

use crate::Program;
use crate::program::{INPUT_BYTES, REGION_BYTES};

/// Runs each work-item of a launch in turn, then writes the output buffer to standard output.
const LAUNCHER: &str = "
@tid = internal global i32 0
@group = internal global i32 0
@zeros = internal constant [32 x i8] zeroinitializer, align 32
@sink = internal global [32 x i8] zeroinitializer, align 32
declare i64 @write(i32, ptr, i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @launch(ptr %work_item, i32 %size, i32 %total, i64 %bytes) noinline {
entry:
  %out = alloca i8, i64 %bytes, align 64
  call void @llvm.memset.p0.i64(ptr %out, i8 0, i64 %bytes, i1 false)
  br label %item
item:
  %index = phi i32 [ 0, %entry ], [ %next, %item ]
  %tid = urem i32 %index, %size
  %group = udiv i32 %index, %size
  store i32 %tid, ptr @tid
  store i32 %group, ptr @group
  call void %work_item(ptr %out, ptr @input)
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %total
  br i1 %more, label %item, label %done
done:
  call i64 @write(i32 1, ptr %out, i64 %bytes)
  ret void
}
";

/// A module whose `main` prints the output buffer of each program.
pub fn module_text(programs: &[Program]) -> String {
    let input: String = Program::input().iter().map(|byte| format!("\\{byte:02X}")).collect();
    let local_bytes = programs.iter().map(Program::workgroup_size).max().unwrap_or(1) * REGION_BYTES;
    let mut text = format!("@input = internal constant [{INPUT_BYTES} x i8] c\"{input}\", align 64\n");
    _ = write!(text, "@local = internal global [{local_bytes} x i8] zeroinitializer, align 64{LAUNCHER}");
    let (mut declarations, mut main) = (BTreeSet::new(), "define i32 @main() {\n".to_owned());
    for (index, program) in programs.iter().enumerate() {
        text += &program.host_text(&format!("p{index}."), &mut declarations);
        let (size, total, bytes) = (program.workgroup_size(), program.grid_size(), program.output_bytes());
        _ = writeln!(main, "  call void @launch(ptr @p{index}.run, i32 {size}, i32 {total}, i64 {bytes})");
    }
    text.extend(declarations);
    text + &main + "  ret i32 0\n}\n"
}

/// The output buffer of each program, from `lli-22` at this optimization level.
pub fn run(programs: &[Program], optimization: u32) -> io::Result<Vec<Vec<u8>>> {
    let (module, level) = (module_text(programs), format!("-O{optimization}"));
    // Without its combiner LLVM takes half the time, but it may then fail to select an instruction.
    let quick = (optimization == 0).then(|| execute(module.as_bytes(), programs, &[&level, "-combiner-disabled"]).ok());
    quick.flatten().map_or_else(|| execute(module.as_bytes(), programs, &[&level]), Ok)
}

/// A second opinion, after `opt-22` has split all vector operations. LLVM miscompiles a few of those for x86,
/// and more without its combiner.
pub fn run_without_vectors(program: &Program) -> io::Result<Vec<u8>> {
    let programs = std::slice::from_ref(program);
    let scalar = tool("opt-22", &["-passes=scalarizer", "-S"], module_text(programs).as_bytes())?;
    Ok(execute(&scalar, programs, &["-O0"])?.concat())
}

fn execute(module: &[u8], programs: &[Program], flags: &[&str]) -> io::Result<Vec<Vec<u8>>> {
    let output = tool("lli-22", &[&["--jit-kind=mcjit"], flags].concat(), module)?;
    if output.len() != programs.iter().map(Program::output_bytes).sum::<usize>() {
        return Err(io::Error::other("lli-22 did not write every output buffer"));
    }
    let mut rest = &output[..];
    Ok(programs.iter().map(|program| rest.split_off(..program.output_bytes()).unwrap_or_default().to_vec()).collect())
}

/// What an LLVM tool prints for a module.
pub(crate) fn tool(name: &str, flags: &[&str], module: &[u8]) -> io::Result<Vec<u8>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(module)?;
    let output = Command::new(name).args(flags).arg(file.path()).output();
    let output = output.map_err(|error| io::Error::new(error.kind(), format!("cannot run {name}: {error}")))?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        let first_lines: Vec<&str> = messages.lines().take(3).collect();
        return Err(io::Error::other(format!("{name} failed ({}): {}", output.status, first_lines.join("\n"))));
    }
    Ok(output.stdout)
}
