//! Each file in `filetests` has lines `# RUN: TARGET PASS,PASS`, and `NAME.out` holds the code that they give.
//! With `WAVELIFT_BLESS=1` the test writes those files anew.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use wavelift_pipeline::{Form, Goal, Pass};

use crate::support::{data, emit, options, pass, reprint, resume_to_text};

/// The functions of LIR, or the name and the blocks of each function of MIR.
fn bodies(text: &str) -> String {
    let is_lir = wavelift_text::lir::is_lir(text.as_bytes());
    let mut in_blocks = false;
    let is_shown = |line: &&str| {
        in_blocks = line.starts_with("  bb.") || in_blocks && *line != "...";
        line.starts_with("name:") || (is_lir || in_blocks) && !line.is_empty()
    };
    text.lines().skip(1).take_while(|&line| line != "ir:").filter(is_shown).flat_map(|line| [line, "\n"]).collect()
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

fn inputs() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = paths_in(&data("filetests")).filter(|path| !has_extension(path, "out"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// The target and the names of the passes, for each `RUN` line.
fn runs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.get(1..)?.strip_prefix(" RUN: ")?.split_once(' '))
}

fn sibling_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn passes_give_the_expected_code() {
    let mut differing = Vec::new();
    for (path, text) in inputs() {
        let mut actual = String::new();
        for (target, names) in runs(&text) {
            let passes: Vec<_> = names.split(',').map(pass).collect();
            let result = if has_extension(&path, "ll") {
                let module = wavelift_ir::read(text.as_bytes(), "test.ll").unwrap();
                emit(module, &options(target), passes.last().copied()).unwrap()
            } else {
                resume_to_text(&text, target, &Goal::Passes(passes))
            };
            assert_eq!(reprint(&result, target), result, "{}: {target} {names}", path.display());
            writeln!(actual, "# {target} {names}\n{}", bodies(&result)).unwrap();
        }
        assert!(!actual.is_empty(), "{} has no RUN line", path.display());
        let expected = path.with_extension("out");
        if std::env::var_os("WAVELIFT_BLESS").is_some() {
            fs::write(&expected, &actual).unwrap();
        } else if fs::read_to_string(&expected).unwrap_or_default().lines().ne(actual.lines()) {
            differing.push(format!("{} should be:\n{actual}", expected.display()));
        }
    }
    assert!(differing.is_empty(), "{}\nIf that is right, run again with WAVELIFT_BLESS=1.", differing.join("\n"));
}

/// The optimizer's filetests are in its own crate. Reading and encoding give no text that a pass has made.
#[test]
fn every_pass_has_a_filetest() {
    let mut tested = BTreeSet::new();
    for (_, text) in inputs() {
        tested.extend(runs(&text).flat_map(|(_, names)| names.split(',')).map(pass));
    }
    for path in paths_in(&sibling_crate("wavelift-opt/tests/passes")).filter(|path| has_extension(path, "ll")) {
        let text = fs::read_to_string(path).unwrap();
        let names = text.lines().next().and_then(|line| line.strip_prefix("; passes: ")).unwrap().split(' ');
        tested.extend(names.map(|name| pass(if name == "all" { "optimize" } else { name })));
    }
    let changes_text = |pass: &Pass| pass.name() != "read" && pass.output() != Form::Code;
    let untested: Vec<_> = Pass::all().filter(changes_text).filter(|it| !tested.contains(it)).map(Pass::name).collect();
    assert!(untested.is_empty(), "no filetest runs {untested:?}");
}

/// A family is a module of `wavelift-select`, other than those that all rules share.
#[test]
fn every_family_of_selection_rules_has_a_filetest() {
    let modules = paths_in(&sibling_crate("wavelift-select/src"));
    let names = modules.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    let families = names.filter(|name| !["lib", "emit", "operand"].contains(&name.as_str()));
    let untested: Vec<_> = families.filter(|name| !data(&format!("filetests/select-{name}.lir")).exists()).collect();
    assert!(untested.is_empty(), "there is no filetest select-NAME.lir for {untested:?}");
}
