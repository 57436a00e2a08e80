//! The `wavelift` program.

fn main() -> std::process::ExitCode {
    wavelift::command::main(std::env::args_os().collect(), None).into()
}
