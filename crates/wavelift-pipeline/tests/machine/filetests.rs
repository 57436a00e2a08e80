//! Each `filetests/NAME.mir` has lines `# RUN: TARGET PASS,PASS`, and `NAME.out` holds the bodies that they give.
//! With `WAVELIFT_BLESS=1` the test writes those files anew.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use wavelift_pipeline::Pass;
use wavelift_pipeline::mir::{self, Goal};

use crate::support::{data, options, pass, reprint, resume_to_text};

/// The name and the blocks of each function.
fn bodies(mir: &str) -> String {
    let mut in_blocks = false;
    let is_shown = |line: &&str| {
        in_blocks = line.starts_with("  bb.") || in_blocks && *line != "...";
        line.starts_with("name:") || in_blocks && !line.is_empty()
    };
    mir.lines().filter(is_shown).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn passes_give_the_expected_code() {
    let mut tested = BTreeSet::new();
    let mut differing = Vec::new();
    for path in fs::read_dir(data("filetests")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "out") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let mut actual = String::new();
        for run in text.lines().filter_map(|line| line.get(1..)?.strip_prefix(" RUN: ")) {
            let (target, names) = run.split_once(' ').unwrap();
            let passes: Vec<_> = names.split(',').map(pass).collect();
            tested.extend(passes.iter().copied());
            let mir = if path.extension().is_some_and(|extension| extension == "ll") {
                let module = wavelift_ir::read(text.as_bytes(), "test.ll").unwrap();
                mir::emit(module, &options(target), passes.last().copied()).unwrap()
            } else {
                resume_to_text(&text, target, &Goal::Passes(passes))
            };
            assert_eq!(reprint(&mir, target), mir, "{}: {run}", path.display());
            writeln!(actual, "# {run}\n{}", bodies(&mir)).unwrap();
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
    let untested: Vec<_> = Pass::all().filter(|pass| !tested.contains(pass)).map(Pass::name).collect();
    assert!(untested.is_empty(), "no filetest runs {untested:?}");
}
