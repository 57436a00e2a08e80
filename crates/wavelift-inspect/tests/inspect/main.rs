//! Scanning, describing, checking and bundling, on their own and against LLVM's tools.

mod bundles;
mod describe;
mod fit;
mod llvm;
mod rules;
mod sample;
