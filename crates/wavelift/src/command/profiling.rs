//! The options that ask `run` and `exec` for a profile.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Profiling {
    /// Print to standard error where the modelled cycles go, and why
    #[arg(long, value_name = "ROWS", num_args = 0..=1, require_equals = true, default_missing_value = "lines")]
    pub profile: Option<Rows>,
    /// Write each kernel's profile to FILE, or `-`, as one JSON object a line
    #[arg(long, value_name = "FILE")]
    pub profile_json: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Rows {
    /// The dearest source lines, or instructions if there is no line table
    Lines,
    /// Every instruction that executed, in the order of the code
    Instructions,
}
