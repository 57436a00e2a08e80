//! The public library and the command, as their users meet them.

mod abi;
mod architecture;
mod binaries;
mod command;
mod control_flow;
mod embedding;
mod errata;
mod examples;
mod features;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod hipcc;
mod layers;
mod library;
mod linking;
mod llc;
mod lowering;
mod mir;
mod nesting;
mod optimizer;
mod output;
mod profile;
mod quality;
mod reduced;
mod run;
mod scheduling;
mod services;
mod settings;
mod source_lines;
mod stored_reports;
mod support;
