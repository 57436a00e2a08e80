//! Within a crate, no top-level modules import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The source without its comments and its unit tests.
fn code_of(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

/// The first word of each path that follows `prefix`: `a`, or `b` and `c` in `{b::{x, y}, c}`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let first_word = |text: &'a str| text.trim_start().split(|it| !is_word(it)).next().unwrap();
    let mut names = Vec::new();
    for (start, _) in code.match_indices(prefix).filter(|&(start, _)| !code[..start].ends_with(is_word)) {
        let (rest, mut depth) = (&code[start + prefix.len()..], 0);
        names.push(first_word(rest));
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

/// The code of each module below `source`, and how many `super`s lead from it to the crate's root.
fn modules_in(source: &Path) -> Vec<(String, usize, String)> {
    let files = walkdir::WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path());
    let modules = files.filter(|path| path.extension().is_some_and(|it| it == "rs")).filter_map(|path| {
        let relative = path.strip_prefix(source).unwrap().with_extension("");
        let parts: Vec<_> = relative.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        let is_left_out = ["lib", "main", "bin"].contains(&parts[0]) || parts.contains(&"tests");
        (!is_left_out).then(|| (parts[0].to_owned(), parts.len(), code_of(&path)))
    });
    modules.collect()
}

/// `root` is the code of the crate's root, whose `use` lines say which module its other names come from.
fn imports(root: &str, modules: &[(String, usize, String)]) -> Imports {
    let is_module = |name: &str| modules.iter().any(|module| module.0 == name);
    let mut owners = BTreeMap::new();
    for path in root.split("use ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let mut words = path.split(|it| !is_word(it)).filter(|word| !["", "self", "crate"].contains(word));
        if let Some(module) = words.next().filter(|word| is_module(word)) {
            owners.extend(words.map(|word| (word, module)));
        }
    }
    let mut imports = Imports::new();
    for (module, depth, code) in modules {
        let names = [names_after(code, "crate::"), names_after(code, &"super::".repeat(*depth))].concat();
        let named =
            names.into_iter().filter_map(|name| if is_module(name) { Some(name) } else { owners.get(name).copied() });
        imports.entry(module.clone()).or_default().extend(named.filter(|other| other != module).map(str::to_owned));
    }
    imports
}

/// What is left once the modules that import no other, or that no other imports, have been taken away in turn.
fn circles(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, named| {
            named.iter().any(|other| before.contains_key(other)) && before.values().any(|named| named.contains(module))
        });
        if imports.len() == before.len() {
            return imports.into_keys().collect();
        }
    }
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let modules = [
        ("a", 1, "use crate::{Second, leaf::{c, d}};"),
        ("b", 2, "fn f() { super::super::c::g(); super::user::h() }"),
        ("c", 1, "use super::a::First;"),
        ("leaf", 1, "use other_crate::a;"),
        ("user", 1, "use crate::a;"),
    ];
    let modules = modules.map(|(name, depth, code)| (name.to_owned(), depth, code.to_owned()));
    assert_eq!(circles(imports("pub use self::b::{Other, Second};", &modules)), ["a", "b", "c"]);
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    let sources = crates.map(|entry| entry.unwrap().path().join("src")).filter(|it| it.join("lib.rs").exists());
    let (sources, mut found): (Vec<_>, _) = (sources.collect(), BTreeMap::new());
    assert!(sources.len() > 10, "{sources:?}");
    for source in sources {
        let circle = circles(imports(&code_of(&source.join("lib.rs")), &modules_in(&source)));
        found.extend((!circle.is_empty()).then_some((source, circle)));
    }
    assert!(found.is_empty(), "these modules import each other: {found:#?}");
}
