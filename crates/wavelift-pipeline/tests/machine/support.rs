//! Runs parts of the pipeline on text.

use std::path::{Path, PathBuf};

use wavelift_ir::Error;
use wavelift_isa::Isa;
use wavelift_pipeline::{Form, Goal, Options, Pass, lir, mir};
use wavelift_target::Subtarget;

pub const TARGETS: [&str; 10] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx900", "gfx908", "gfx1010", "gfx1250"];

pub fn options(target: &str) -> Options {
    let lower = wavelift_lower::Options { target: Some(target.parse().unwrap()), ..Default::default() };
    Options { lower, verify: true, jobs: 1, ..Options::default() }
}

pub fn isa(target: &str) -> Isa {
    Isa::new(Subtarget::new(target.parse().unwrap()))
}

pub fn pass(name: &str) -> Pass {
    Pass::named(name).unwrap_or_else(|| panic!("there is no pass {name}"))
}

/// The text of `module` after `last`, or else its final MIR.
pub fn emit(module: wavelift_ir::Module, options: &Options, last: Option<Pass>) -> Result<String, Error> {
    let goal = last.map_or(Goal::end_of(Form::Mir), Goal::After);
    Ok(String::from_utf8(wavelift_pipeline::compile(module, options, &goal, &mut Default::default())?.bytes).unwrap())
}

/// Goes on with the LIR or MIR in `text`.
pub fn resume(text: impl AsRef<[u8]>, target: &str, goal: &Goal) -> Result<Vec<u8>, Error> {
    let options = options(target);
    if wavelift_text::lir::is_lir(text.as_ref()) {
        let document = wavelift_text::lir::read(text.as_ref(), "test.lir", &options.lower)?;
        return Ok(lir::resume(document, "test.lir", &options, None, goal)?.bytes);
    }
    let document = wavelift_text::read(text.as_ref(), "test.mir", &options.lower)?;
    Ok(mir::resume(document, "test.mir", &options, None, goal)?.bytes)
}

/// The same, for a goal that is text and must be reached.
#[track_caller]
pub fn resume_to_text(text: &str, target: &str, goal: &Goal) -> String {
    String::from_utf8(resume(text, target, goal).unwrap_or_else(|error| panic!("{error}"))).unwrap()
}

#[track_caller]
pub fn reprint(text: &str, target: &str) -> String {
    resume_to_text(text, target, &Goal::Passes(Vec::new()))
}

/// A file with one kernel, whose body has these lines.
pub fn kernel(lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines.into_iter().map(|line| format!("  {line}\n")).collect();
    format!("---\nname: test\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n{body}...\n")
}

/// A line of MIR for an instruction in assembly syntax.
pub fn assembly(text: &str) -> String {
    format!("  INLINEASM &\"{}\", 1", text.replace('"', "\\22"))
}

/// The lines of the bodies in `mir`, without indentation.
pub fn body_lines(mir: &str) -> impl Iterator<Item = &str> {
    mir.split("\nbody:").skip(1).flat_map(|body| body.lines().skip(1).take_while(|&line| line != "...")).map(str::trim)
}

pub fn data(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/machine").join(folder)
}

pub fn shared(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
