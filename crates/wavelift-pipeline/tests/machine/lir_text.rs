//! LIR holds all that selection knows, and bad LIR is refused with its place and its cause.

use wavelift_pipeline::{Form, Goal, Pass};

use crate::support::{TARGETS, data, emit, options, reprint, resume};

const PROGRAM: &str = include_str!("stored/program.ll");

fn module() -> wavelift_ir::Module {
    wavelift_ir::read(PROGRAM.as_bytes(), "program.ll").unwrap()
}

fn final_lir(target: &str) -> String {
    emit(module(), &options(target), Some(Pass::last_in(Form::Lir))).unwrap()
}

#[test]
fn lir_compiles_to_the_same_code_object() {
    let goal = Goal::end_of(Form::Code);
    for target in TARGETS {
        let direct = wavelift_pipeline::compile(module(), &options(target), &goal, &mut Default::default()).unwrap();
        assert!(resume(final_lir(target), target, &goal).unwrap() == direct.bytes, "{target}");
    }
}

#[test]
fn lir_from_after_any_pass_reads_back_and_goes_on() {
    for pass in Pass::all().filter(|pass| pass.output() == Form::Lir) {
        let text = emit(module(), &options("gfx942"), Some(pass)).unwrap();
        assert_eq!(reprint(&text, "gfx942"), text, "after {}", pass.name());
        let selected = resume(&text, "gfx942", &Goal::After(Pass::named("select").unwrap())).unwrap();
        assert!(selected.starts_with(b"# wavelift-mir version(2) after(select)"), "after {}", pass.name());
    }
}

#[test]
fn line_endings_a_byte_order_mark_and_comments_change_nothing() {
    let text = final_lir("gfx1100");
    let saved = format!("\u{feff}; mine\r\n\r\n{}", text.trim_end().replace('\n', "\r\n"));
    assert!(!wavelift_text::lir::is_lir(format!("; wavelift-lir\n{PROGRAM}").as_bytes()));
    assert_eq!(reprint(&saved, "gfx1100"), text);
}

#[test]
fn a_level_that_the_operands_do_not_show_is_kept() {
    let text = "wavelift-lir\nfunction @f analysed {\nb0:\n  %s: b32 = input($sgpr4)\n  \
        %t: b32 = add %s, 1 level(divergent)\n  keep %t\n  return\n}\n";
    assert!(reprint(text, "gfx942").contains("add %s, 1 level(divergent) ; divergent"));
    let selected = |text: &str| resume(text, "gfx942", &Goal::Passes(vec![Pass::named("select").unwrap()])).unwrap();
    assert!(String::from_utf8(selected(text)).unwrap().contains("v_add_u32"));
    assert!(String::from_utf8(selected(&text.replace(" level(divergent)", ""))).unwrap().contains("s_add_i32"));
}

#[test]
fn data_in_inline_assembly_need_not_be_a_legal_instruction() {
    let text = "wavelift-lir\nkernel @k {\nconstraints(0)\nconstraints(1) assembly(\".fill 2, 4, 0\")\nb0:\nassembly(1)\nreturn\n}";
    let object = resume(text, "gfx942", &Goal::end_of(Form::Code)).unwrap();
    let zeros_and_end = [0, 0, 0xbf81_0000].map(u32::to_le_bytes);
    assert!(object.windows(12).any(|bytes| bytes == zeros_and_end.as_flattened()));
}

#[test]
fn mistakes_are_located() {
    for (stage, lines, expected) in [
        ("", "%y: b32 = frob %x|return", ":6:11: unknown operation 'frob'"),
        ("", "%y: b32 = add %x, %z|return", ":6:19: no earlier line defines %z"),
        ("", "%y: b32 = add %x, 0x100000000|return", ":6:19: a number must fit its type"),
        ("", "%y: b64 = add %x, 1|return", ":6:1: its operands or its type do not suit"),
        ("", "%x: b32 = add %x, 1|return", ":6:1: %x is defined twice"),
        ("", "%y: b32 = v_add_f32 %x|return", ":6:1: it has too few operands"),
        ("", "%y: b32 = v_add_f32 %x, 0:b64|return", ":6:1: an operand does not suit its slot"),
        ("", "%y: b32 = s_add_f32 %x, %x|return", ":6:1: the processor does not have this operation"),
        ("", "%y: b256 = load(32) 0:b64 global|return", ":6:1: a load of over 16 bytes must be known to be scalar"),
        ("", "%y: b32 = slot-address(0)|return", ":6:1: the function has no such stack object"),
        ("", "return %x", ":6:1: it does not return one value for each"),
        ("", "keep %x", ":3:1: this block does not end in"),
        ("", "jump b1", ":6:6: there is no such block"),
        ("", "jump b0", ":6:1: no edge leads to the entry block"),
        ("", "branch %x, b1, b1|b1:|return", ":6:1: a branch needs a boolean"),
        ("", "jump b1(%c)|b1(%p: b32):|return", ":6:1: what it passes does not suit"),
        (
            "",
            "branch %c, b1, b2|b1:|%y: b32 = add %x, 1|jump b2|b2:|keep %y|return",
            ":11:1: it uses a value that some",
        ),
        ("normalized", "branch %c, b1, b2|b1:|jump b2|b2:|return", ":6:1: a side of its branch has another"),
        ("normalized", "branch %c, b1, b2|b1:|return|b2:|return", ":8:1: only the last block returns"),
        ("normalized", "jump b2|b1:|return|b2:|jump b1", ":7:1: no earlier block leads to it"),
    ] {
        let start = "b0:\n%x: b32 = input($vgpr0)\n%c: bool = compare(eq) %x, 0";
        let text = format!("wavelift-lir\nfunction @f {stage} {{\n{start}\n{}\n}}\n", lines.replace('|', "\n"));
        let error = resume(&text, "gfx942", &Goal::end_of(Form::Code)).map(drop).expect_err(lines).to_string();
        assert!(error.trim_start_matches("test.lir").starts_with(expected), "{lines}: {error}");
    }
}

/// Whatever is changed, the answer is a code object or a message.
#[test]
fn damaged_lir_never_panics() {
    let rounds = std::env::var("WAVELIFT_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let mut paths: Vec<_> = std::fs::read_dir(data("filetests")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "lir"));
    paths.sort();
    let texts = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).chain([final_lir("gfx942")]);
    let mut random = fastrand::Rng::with_seed(14);
    let (mut refused, mut compiled) = (0, 0);
    for text in texts {
        let lines: Vec<_> = text.lines().collect();
        let end = lines.iter().position(|&line| line == "ir:").unwrap_or(lines.len());
        for _ in 0..rounds {
            let [at, other] = [(); 2].map(|()| random.usize(1..end));
            let line = damage(lines[at], lines[other], &mut random);
            let damaged = [&lines[..at], &[&line], &lines[at + 1..]].concat().join("\n");
            let outcome = std::panic::catch_unwind(|| resume(damaged, "gfx942", &Goal::end_of(Form::Code)).is_ok());
            let is_compiled = outcome.unwrap_or_else(|_| panic!("{:?} became {line:?}", lines[at]));
            *(if is_compiled { &mut compiled } else { &mut refused }) += 1;
        }
    }
    assert!(refused > rounds && compiled > rounds, "{refused} were refused, and {compiled} compiled");
}

/// `line` with another number, or with a word or all of `other`.
fn damage(line: &str, other: &str, random: &mut fastrand::Rng) -> String {
    let mut damaged = line.to_owned();
    let digit = random.choice(Vec::from_iter(line.match_indices(|it: char| it.is_ascii_digit()))).map(|it| it.0);
    let [word, other_word] = [line, other].map(|it| random.choice(Vec::from_iter(it.split([' ', ',']))).unwrap_or(""));
    match (random.u8(..5), digit) {
        (0, _) => damaged = other.to_owned(),
        (1, Some(at)) => damaged.replace_range(at..=at, ["255", "2147483647", "4294967295"][random.usize(..3)]),
        (2, Some(at)) => damaged.replace_range(at..=at, &random.u8(..10).to_string()),
        _ => damaged = line.replacen(word, other_word, 1),
    }
    damaged
}
