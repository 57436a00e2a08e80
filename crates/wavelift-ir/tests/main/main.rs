//! Tests of reading, verifying, printing and linking.

mod bitcode;
mod dominance;
mod errors;
mod link;
mod llvm;
mod robustness;
mod spacing;
mod text;
mod threads;
mod upgrades;

use wavelift_ir::Module;

const TOUR: &str = include_str!("../data/tour.ll");
const TOUR_BITCODE: [&[u8]; 3] = [
    include_bytes!("../data/tour-llvm15.bc"),
    include_bytes!("../data/tour-llvm19.bc"),
    include_bytes!("../data/tour-llvm22.bc"),
];

#[track_caller]
fn read(input: impl AsRef<[u8]>) -> Module {
    wavelift_ir::read(input.as_ref(), "test.ll").unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> wavelift_ir::Error {
    wavelift_ir::read(input.as_ref(), "test.ll").map(|module| module.to_string()).unwrap_err()
}

/// The instructions of the function `@f`, as the printer writes them.
#[track_caller]
fn instructions(module: &Module) -> Vec<String> {
    let body = module[module.find("f").unwrap()].body().unwrap();
    body.insts().map(|inst| module.display_inst(body, inst).to_string()).collect()
}

/// The printed module without the declarations of intrinsics, whose attributes LLVM fills in.
fn comparable(mut module: Module) -> String {
    let symbols = std::mem::take(&mut module.symbols);
    module.symbols = symbols.into_iter().filter(|&global| !module[global].name.starts_with("llvm.")).collect();
    module.to_string()
}
