//! MIR holds all that the passes know.

use wavelift_pipeline::{Form, Goal, Pass};

use crate::support::{TARGETS, data, emit, options, pass, reprint, resume};

/// Calls, a tail call, stack objects and arguments, symbols, LDS, a fence, inline assembly, a divergent loop, DPP, and
/// names that need quotes.
const PROGRAM: &str = include_str!("stored/program.ll");

fn module() -> wavelift_ir::Module {
    wavelift_ir::read(PROGRAM.as_bytes(), "program.ll").unwrap()
}

#[test]
fn stopping_after_any_pass_and_resuming_gives_the_same_code_object() {
    for target in TARGETS {
        let mut options = options(target);
        options.lower.preload_kernargs = 2;
        options.lower.spill_sgprs_to_memory = target == "gfx942";
        let direct = wavelift_pipeline::compile(module(), &options, &Goal::end_of(Form::Code), &mut Default::default())
            .unwrap()
            .bytes;
        for pass in Pass::all().filter(|pass| pass.output() == Form::Mir) {
            let text = emit(module(), &options, Some(pass)).unwrap();
            assert_eq!(reprint(&text, target), text, "{target} after {}", pass.name());
            assert!(
                resume(&text, target, &Goal::end_of(Form::Code)).unwrap() == direct,
                "{target} after {}",
                pass.name()
            );
        }
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let text = emit(module(), &options("gfx1100"), Some(pass("spill"))).unwrap();
    let saved = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    assert!(wavelift_text::is_mir(saved.as_bytes()) && !wavelift_text::is_mir(PROGRAM.as_bytes()));
    assert_eq!(reprint(&saved, "gfx1100"), text);
}

#[test]
fn a_pass_that_was_left_out_still_runs_on_resuming() {
    let text = emit(module(), &options("gfx942"), Some(pass("prologepilog"))).unwrap();
    let skipped = resume(&text, "gfx942", &Goal::Passes(vec![pass("simplify-branches"), pass("fix-hazards")])).unwrap();
    let skipped = String::from_utf8(skipped).unwrap();
    assert!(skipped.lines().next().unwrap().contains("after(simplify-branches)"));
    assert!(!skipped.contains("S_WAITCNT"));
    let finished = resume(&skipped, "gfx942", &Goal::end_of(Form::Mir)).unwrap();
    assert!(String::from_utf8(finished).unwrap().contains("S_WAITCNT"));
}

/// These files are never written again: they stand for what users have kept.
#[test]
fn mir_of_every_version_still_compiles() {
    for name in ["version-1-select.mir", "version-1-allocate.mir", "version-1-final.mir"] {
        let text = std::fs::read(data("stored").join(name)).unwrap();
        let object =
            resume(text, "gfx942", &Goal::end_of(Form::Code)).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(wavelift_object::read::CodeObject::parse(&object).unwrap().kernels().unwrap().len(), 1);
    }
}
