//! Every function that the `libamdhip64.so` of HIP 5, 6 or 7 exports.

/// What the shared library puts before each function's name.
pub const SYMBOL_PREFIX: &str = "wavelift_";

/// A paragraph for each symbol version: its name on the first line, then its functions.
const TABLE: &str = include_str!("exports.txt");

/// A function of HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Export {
    /// Its symbol, such as `hipMalloc`.
    pub name: &'static str,
    /// The symbol's version, such as `hip_4.2`. It is the same in every release that has the function.
    pub version: &'static str,
}

/// All of them, in order of version.
pub fn exports() -> impl Iterator<Item = Export> {
    TABLE
        .split("\n\n")
        .filter_map(|paragraph| paragraph.split_once('\n'))
        .flat_map(|(version, names)| names.split_whitespace().map(move |name| Export { name, version }))
}
