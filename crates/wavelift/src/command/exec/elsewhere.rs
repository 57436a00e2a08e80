//! `wavelift exec` on a system other than Linux.

use std::ffi::OsString;

use crate::command::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Args {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _words: Vec<OsString>,
}

pub fn run(_: Args) -> Result {
    Err(Failure::input("wavelift exec runs only on Linux"))
}
