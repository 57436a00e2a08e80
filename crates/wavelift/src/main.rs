//! The `wavelift` program.

use wavelift::command::Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    let status = wavelift::command::main(std::env::args_os().collect(), None);
    Allocator::abandon_free_blocks();
    status.into()
}
