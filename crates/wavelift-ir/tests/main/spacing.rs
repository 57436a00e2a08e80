//! The short cut for text as LLVM prints it reads what the general parser reads.

use wavelift_ir::Constant;

use crate::{TOUR, read};

const PRINTED: &str = include_str!("../data/printed.ll");

/// The module with the line of each instruction, or the fault with its line.
fn outcome(text: &str) -> Result<(String, Vec<u32>), (Option<u32>, String)> {
    let module = wavelift_ir::read(text.as_bytes(), "test.ll");
    let module = module.map_err(|error| (error.line(), error.message().to_owned()))?;
    let bodies = module.functions().filter_map(|(_, function)| function.body.as_ref());
    let lines = bodies.flat_map(|body| body.insts().map(|inst| body[inst].line)).collect();
    Ok((module.to_string(), lines))
}

/// The short cut takes only single spaces, so this text is all the general parser's.
fn with_tabs(text: &str) -> String {
    let pieces = text.split('"').enumerate();
    let pieces = pieces.map(|(index, piece)| if index % 2 == 0 { piece.replace(' ', "\t") } else { piece.to_owned() });
    pieces.collect::<Vec<_>>().join("\"")
}

#[test]
fn spacing_and_line_ends_change_nothing() {
    for text in [PRINTED, TOUR] {
        let expected = outcome(&with_tabs(text)).unwrap();
        assert_eq!(outcome(text).unwrap(), expected);
        assert_eq!(outcome(&text.replace('\n', "\r\n")).unwrap(), expected);
        assert_eq!(outcome(&text.replace('\n', " ; a, comment\n")).unwrap(), expected);
    }
}

#[test]
fn spacing_changes_nothing_in_mutated_text() {
    const ROUNDS: usize = 3000;
    let mut rng = fastrand::Rng::with_seed(5);
    let source: Vec<_> = PRINTED.split_inclusive([' ', '\n', ',', '(', ')']).collect();
    let extras = ["\n  ", "\n  ", "; ", "/* */", "* ", "addrspace(1)* ", "nounwind ", "volatile ", "007 ", "-", "1x "];
    let mut accepted = 0;
    for _ in 0..ROUNDS {
        let mut words = source.clone();
        let at = rng.usize(..words.len());
        let similar: Vec<_> = source.iter().filter(|word| word.chars().next() == words[at].chars().next()).collect();
        match rng.u32(..5) {
            0 => drop(words.remove(at)),
            1 => words.insert(at, source[rng.usize(..source.len())]),
            2 => words.insert(at, extras[rng.usize(..extras.len())]),
            _ => words[at] = rng.choice(similar).unwrap(),
        }
        let text = words.concat();
        let found = outcome(&text);
        assert_eq!(found, outcome(&with_tabs(&text)), "{text}");
        accepted += usize::from(found.is_ok());
    }
    assert!((ROUNDS / 10..ROUNDS * 9 / 10).contains(&accepted), "{accepted}");
}

#[test]
fn the_numbers_of_a_table_are_cut_to_their_type() {
    for text in [PRINTED.to_owned(), with_tabs(PRINTED)] {
        let module = read(text);
        let contents =
            |name| &module.constants[module[module.find(name).unwrap()].variable().unwrap().initializer.unwrap()];
        assert_eq!(*contents("table"), Constant::Table([1, 0xffff_fffe, 0xffff_ffff].into()));
        assert_eq!(*contents("halves"), Constant::Table([1, 0xffff].into()));
        let rows: Vec<_> = contents("wide").operands().map(|row| module.constants[row].clone()).collect();
        assert_eq!(rows, [Constant::Table([1 << 63, 12_345_678].into()), Constant::Zero]);
    }
}
