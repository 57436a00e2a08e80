//! The passes, by the IR that they give. `crates/wavelift/tests` checks what that IR computes.

mod growth;
mod threads;

use std::path::Path;

/// Each `passes/NAME.ll` names its passes in its first line, or `all` for the pipeline. `passes/NAME.expected` holds
/// their output. `WAVELIFT_BLESS=1` writes those files anew.
#[test]
fn each_file_gives_what_is_expected() {
    let paths = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")).unwrap();
    let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "ll"));
    let (mut count, mut differing) = (0, Vec::new());
    for path in paths {
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.display().to_string());
        let passes: Vec<&str> =
            text.lines().next().and_then(|it| it.strip_prefix("; passes: ")).unwrap().split(' ').collect();
        let mut module = wavelift_ir::read(text.as_bytes(), &name).unwrap_or_else(|error| panic!("{error}"));
        let outcome = match passes[..] {
            ["all"] => wavelift_opt::optimize(&mut module, &verifying(), &mut |_| {}),
            _ => wavelift_opt::run_passes(&mut module, &passes),
        };
        outcome.unwrap_or_else(|error| panic!("{error}"));
        let printed = module.to_string();
        wavelift_ir::read(printed.as_bytes(), &name).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        let found: String =
            printed.split_inclusive('\n').skip_while(|line| line.starts_with("target ") || *line == "\n").collect();
        if std::env::var_os("WAVELIFT_BLESS").is_some() {
            std::fs::write(path.with_extension("expected"), &found).unwrap();
        }
        if std::fs::read_to_string(path.with_extension("expected")).ok().as_ref() != Some(&found) {
            differing.push(format!("{name} gives\n{found}"));
        }
        count += 1;
    }
    assert!(
        count > 0 && differing.is_empty(),
        "{}\nIf that is right, run with WAVELIFT_BLESS=1.",
        differing.join("\n")
    );
}

fn verifying() -> wavelift_opt::Options {
    wavelift_opt::Options { verify: true, ..Default::default() }
}
