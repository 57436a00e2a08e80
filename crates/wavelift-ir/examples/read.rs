//! Reads each file named on the command line, and reports how long that took. With `--print` it prints each module.

use std::process::ExitCode;
use std::time::Instant;

fn main() -> std::io::Result<ExitCode> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument == "--print");
    let mut status = ExitCode::SUCCESS;
    for path in paths {
        let input = std::fs::read(&path)?;
        let start = Instant::now();
        match wavelift_ir::read(&input, &path) {
            Ok(module) if flags.is_empty() => {
                let nanoseconds = start.elapsed().as_nanos();
                let count: usize =
                    module.globals.values().filter_map(|data| data.body()).map(|body| body.inst_count()).sum();
                println!("{path}: {count} instructions in {nanoseconds} ns");
            }
            Ok(module) => print!("{module}"),
            Err(error) => {
                eprintln!("error: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
