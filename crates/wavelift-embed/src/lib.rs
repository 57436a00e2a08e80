//! Puts the shared library of a dependency into a program, since `cargo install` installs nothing but programs.
//!
//! Cargo has rustc make all crate types of a dependency in one call, and rustc gives them one name with different
//! extensions. That name has a hash, which stable Cargo tells to nothing but the `--extern` flag of the dependent
//! crate. A procedural macro runs in the compiler's process, and so can read that flag.

use std::path::{Path, PathBuf};

use proc_macro::{Literal, TokenStream};

/// `shared_library!(name)` is an `Option<&[u8]>`: the `.so` of the dependency `name`, whose crate types are `rlib` and
/// `cdylib`. It is `None` where none is built: in `cargo check`, and for targets that link statically.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    let library = beside_rlib(arguments, &name.to_string()).and_then(|path| path.canonicalize().ok());
    let code = match library.as_deref().and_then(Path::to_str) {
        Some(path) => format!("Some(include_bytes!({}).as_slice())", Literal::string(path)),
        None => "None".to_owned(),
    };
    code.parse().expect("both are expressions")
}

/// A check passes a `.rmeta`, and any `.so` beside that is left from an earlier build.
fn beside_rlib(mut arguments: impl Iterator<Item = String>, name: &str) -> Option<PathBuf> {
    arguments.find_map(|argument| {
        let stem = argument.strip_prefix(name)?.strip_prefix('=')?.strip_suffix(".rlib")?;
        Some(format!("{stem}.so").into())
    })
}

#[test]
fn the_library_is_named_as_the_rlib_of_that_crate() {
    let find = |line: &str| beside_rlib(line.split(' ').map(String::from), "hip");
    let built = "--extern hip_more=/d/libhip_more-1.rlib --extern hip=/d=e/libhip-2f.rlib";
    assert_eq!(find(built), Some("/d=e/libhip-2f.so".into()));
    assert_eq!(find("--extern hip=/d/libhip-2f.rmeta"), None);
}
