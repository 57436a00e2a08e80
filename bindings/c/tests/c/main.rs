//! The shared library, as C and C++ programs meet it.

use std::path::{Path, PathBuf};
use std::process::Command;

use wavelift::emulator::{Argument, Checks, Device, Launch};

/// `cargo build --package wavelift-c` puts the library in the folder that holds this test.
fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Builds `source`, and gives the command that runs it.
fn build(language: &[&str], source: &str, folder: &Path) -> Command {
    let program = folder.join("program");
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-pedantic", "-Iinclude"]).args(language).arg(source);
    output_of(cc.arg("-L").arg(library_folder()).args(["-lwavelift", "-o"]).arg(&program));
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", library_folder());
    command
}

#[test]
#[ignore = "needs a C compiler, and the library built"]
fn the_example_writes_a_kernel_that_runs() {
    let folder = tempfile::tempdir().unwrap();
    let code = folder.path().join("squares.hsaco");
    let printed = output_of(build(&["-std=c99"], "examples/compile.c", folder.path()).arg(&code).arg("target=gfx1100"));
    assert_eq!(printed, "squares: waves of 32 lanes\n");

    let mut device = Device::default();
    device.load(&std::fs::read(code).unwrap()).unwrap();
    let out = device.allocate("out", &[], 16).unwrap();
    let mut launch = Launch::new("squares", &[4], &[4]);
    launch.checks = Checks::strict();
    launch.arguments = vec![Argument::Buffer(out)];
    device.run(&launch).unwrap();
    assert_eq!(device.read(out).unwrap(), [0u32, 1, 4, 9].map(u32::to_le_bytes).concat());
}

#[test]
#[ignore = "needs a C and C++ compiler"]
fn the_interface_does_what_the_header_says() {
    let folder = tempfile::tempdir().unwrap();
    for language in [&["-std=c99"][..], &["-xc++", "-std=c++11"]] {
        output_of(build(language, "tests/c/interface.c", folder.path()).arg(env!("CARGO_PKG_VERSION")));
    }
}

#[test]
#[ignore = "needs binutils"]
fn the_library_exports_the_headers_functions_and_nothing_else() {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]).arg(library_folder().join("libwavelift.so"));
    let symbols = output_of(&mut nm);
    let mut exported: Vec<_> = symbols.lines().collect();
    let before_parentheses = include_str!("../../include/wavelift.h").lines().filter_map(|line| line.split_once('('));
    let names = before_parentheses.filter_map(|(start, _)| start.rsplit([' ', '*']).next());
    let mut declared: Vec<_> = names.filter(|name| name.starts_with("wavelift_")).collect();
    exported.sort_unstable();
    declared.sort_unstable();
    assert_eq!(exported, declared);
}
