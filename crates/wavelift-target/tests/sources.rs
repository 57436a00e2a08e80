//! No source outside the tables asks which generation or processor it is on. It reads a property of the row.

use std::path::{Path, PathBuf};

/// The processor table, and the ISA's tables of layouts and names, which have a column for each encoding family.
const TABLES: [&str; 4] = [
    "wavelift-target/src/table",
    "wavelift-target/src/architecture/family.rs",
    "wavelift-isa/src/layout.rs",
    "wavelift-isa/src/syntax/names.rs",
];

/// What identifies a family, and so is only for looking things up.
const IDENTITIES: [&str; 5] = ["isa.family", "self.family", "encoding().family", "opcode_suffix", "opcode_suffix(isa)"];
const COMPARISONS: [&str; 7] = [" == ", " != ", " < ", " <= ", " > ", " >= ", ".starts_with("];

fn is_generation(word: &str) -> bool {
    let number = word.strip_prefix("gfx").or(word.strip_prefix("gcn"));
    word.starts_with("cdna")
        || word.starts_with("rdna")
        || number.is_some_and(|rest| rest.starts_with(char::is_numeric))
}

fn tests_a_generation(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default().to_ascii_lowercase();
    if !["gfx", "gcn", "dna", "family", "suffix"].iter().any(|part| code.contains(part)) {
        return false;
    }
    let outside_strings = code.split('"').step_by(2);
    let names_one =
        outside_strings.flat_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric())).any(is_generation);
    let compares_one = COMPARISONS.iter().any(|comparison| {
        code.contains(&format!("{comparison}\"gfx"))
            || IDENTITIES.iter().any(|identity| code.contains(&format!("{identity}{comparison}")))
    });
    names_one || compares_one
}

/// The Rust files under `path`, without those of tests.
fn sources(path: PathBuf, found: &mut Vec<PathBuf>) {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return;
    }
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| sources(entry.unwrap().path(), found));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        found.push(path);
    }
}

#[test]
fn only_the_tables_know_generations() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut files = Vec::new();
    crates.read_dir().unwrap().for_each(|entry| sources(entry.unwrap().path().join("src"), &mut files));
    files.retain(|file| !TABLES.iter().any(|table| file.starts_with(crates.join(table))));
    assert!(files.len() > 100, "only {} files were found", files.len());
    let mut offences = Vec::new();
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.lines().zip(1..).filter(|(line, _)| tests_a_generation(line));
        offences.extend(lines.map(|(line, number)| format!("{}:{number}: {}", file.display(), line.trim())));
    }
    assert!(offences.is_empty(), "add a property to the row in place of these:\n{}", offences.join("\n"));
}

#[test]
fn each_way_of_asking_is_noticed() {
    for line in [
        "if subtarget.has(Features::GFX12_INSTS) {",
        "EncodingFamily::Rdna4 => 24,",
        "let is_cdna = true;",
        "if isa.family >= newest {",
        "opcode_suffix(isa) == 11",
        "if processor.name == \"gfx90a\" {",
        "if name.starts_with(\"gfx11\") {",
    ] {
        assert!(tests_a_generation(line), "{line}");
    }
    assert!(!tests_a_generation("fail(\"gfx942 lacks it\") // As on CDNA 3."));
}
