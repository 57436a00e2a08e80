//! Turns `src/intrinsics.tsv` into the enum `Intrinsic` and its rows. `src/intrinsic.rs` describes the columns.

use std::fmt::Write as _;
use std::path::Path;
use std::{env, fs};

const TABLE: &str = "src/intrinsics.tsv";

/// One line of the table.
struct Row<'a> {
    name: &'a str,
    results: &'a str,
    params: &'a str,
    effects: &'a str,
    properties: &'a str,
    instruction: &'a str,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Self {
        let mut columns = line.split('\t');
        let [name, results, params, effects, properties, instruction] = [(); 6].map(|()| columns.next().unwrap_or(""));
        assert!(columns.next().is_none(), "{name} has too many columns");
        Self { name, results, params, effects, properties, instruction }
    }

    /// The `Row` expression, if the name, results and parameters stand one after the other from `start`.
    fn expression(&self, start: usize) -> String {
        let name_end = start + self.name.len();
        let results_end = name_end + self.results.len();
        let bounds = [start, name_end, results_end, results_end + self.params.len()];
        let params = self.params.split_whitespace().enumerate();
        let immediates: u32 = params.map(|(index, param)| u32::from(param.ends_with('!')) << index).sum();
        let like = self.properties.split_whitespace().find_map(|word| word.strip_prefix("like="));
        let [intrinsic, base] = [self.name, like.unwrap_or(self.name)].map(constant);
        let flags: String = self.flags().map(|flag| format!(".union(Properties::{flag})")).collect();
        format!(
            "Row {{ intrinsic: Intrinsic::{intrinsic}, base: Intrinsic::{base}, bounds: {bounds:?}, \
             immediates: {immediates}, properties: Properties::empty(){flags} }}"
        )
    }

    fn flags(&self) -> impl Iterator<Item = String> {
        let effects: &[&str] = match self.effects {
            "p" => &[],
            "r" => &["reads"],
            "w" => &["reads", "writes"],
            "pc" => &["convergent"],
            "rc" => &["reads", "convergent"],
            "wc" => &["reads", "writes", "convergent"],
            _ => panic!("{} does not state its effects", self.name),
        };
        let words = self.properties.split_whitespace().filter(|word| !word.starts_with("like="));
        effects.iter().copied().chain(words).map(constant)
    }

    /// Its entry in `with_intrinsic_instructions!`.
    fn instruction(&self) -> Option<String> {
        let mut words = self.instruction.split_whitespace();
        let op = constant(words.next()?);
        let places: Vec<_> = words.map(place).collect();
        assert_eq!(places.len(), self.params.split_whitespace().count(), "{} must place each argument", self.name);
        Some(format!("{} => {op} [{}],\n", constant(self.name), places.join(", ")))
    }
}

fn constant(name: &str) -> String {
    name.to_uppercase().replace(['.', '-'], "_")
}

/// `op_sel3` becomes `OpSel(3)`.
fn place(word: &str) -> String {
    let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let variant: String = stem.split('_').map(|part| part[..1].to_uppercase() + &part[1..]).collect();
    match &word[stem.len()..] {
        "" => variant,
        number => format!("{variant}({number})"),
    }
}

fn main() {
    println!("cargo::rerun-if-changed={TABLE}");
    let table = fs::read_to_string(TABLE).unwrap_or_else(|error| panic!("{TABLE}: {error}"));
    let rows: Vec<_> = table.lines().map(Row::parse).collect();
    for pair in rows.windows(2) {
        assert!(pair[0].name < pair[1].name, "{} is out of order", pair[1].name);
    }

    let (mut variants, mut text, mut expressions) = (String::new(), String::new(), String::new());
    for row in &rows {
        writeln!(variants, "{},", constant(row.name)).unwrap();
        writeln!(expressions, "{},", row.expression(text.len())).unwrap();
        text.extend([row.name, row.results, row.params]);
    }
    let instructions: String = rows.iter().filter_map(Row::instruction).collect();
    let out = format!(
        "/// A known intrinsic: its name without `llvm.` and type suffixes, in upper case.\n\
         #[derive(Clone, Copy, PartialEq, Eq, Hash)]\n\
         #[allow(missing_docs, non_camel_case_types, clippy::upper_case_acronyms, reason = \"the names are LLVM's\")]\n\
         pub enum Intrinsic {{ {variants} }}\n\
         static TEXT: &str = {text:?};\n\
         static ROWS: [Row; {count}] = [{expressions}];\n\
         /// Calls a macro with `INTRINSIC => OP [Place, ..],` for each intrinsic that is one instruction.\n\
         ///\n\
         /// This crate knows no instructions, so the caller gives the names their meaning.\n\
         #[macro_export]\n\
         macro_rules! with_intrinsic_instructions {{ ($then:ident) => {{ $then! {{ {instructions} }} }}; }}\n",
        count = rows.len(),
    );
    let folder = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("intrinsics.rs"), out).expect("OUT_DIR is writable");
}
