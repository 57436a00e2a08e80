//! No input makes the readers, the verifier, the linker or the printer panic or overflow the stack.

use wavelift_ir::{Library, link};

use crate::{TOUR, TOUR_BITCODE, read, refusal};

/// Returns whether the input was accepted.
fn survive(input: &[u8]) -> bool {
    let user = read("declare void @tour() define void @f() { call void @tour() ret void }");
    let linked = Library::open(input, "library").and_then(|library| link(vec![user], vec![library]));
    let results = [linked, wavelift_ir::read(input, "input")];
    for result in &results {
        match result {
            Ok(module) => assert!(module.to_string().starts_with("target")),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
    results[1].is_ok()
}

/// `WAVELIFT_MUTATIONS` asks for a longer run.
fn rounds() -> u32 {
    std::env::var("WAVELIFT_MUTATIONS").map_or(3000, |count| count.parse().unwrap())
}

#[test]
fn mutated_text_is_accepted_or_refused() {
    let mut rng = fastrand::Rng::with_seed(3);
    let sources = [TOUR, TOUR, include_str!("../data/llvm14.ll"), include_str!("../data/llvm24.ll")];
    let sources = sources.map(|text| text.split_inclusive([' ', '\n', ',', '(', ')']).collect::<Vec<_>>());
    let extras = [
        "0 ",
        "4294967295 ",
        "99999999999999999999 ",
        "void ",
        "token ",
        "metadata ",
        "\"",
        "!",
        "<",
        "{} ",
        "poison ",
        "\\",
        "é",
    ];
    let mutant = |_| {
        let mut words = rng.choice(&sources).unwrap().clone();
        for _ in 0..rng.usize(1..3) {
            let (at, other) = (rng.usize(..words.len()), words[rng.usize(..words.len())]);
            // A word of the same kind gets past the parser most often.
            let similar = words.iter().filter(|word| word.chars().next() == words[at].chars().next());
            match rng.u32(..12) {
                0 => drop(words.remove(at)),
                1 => words.insert(at, other),
                2 => words[at] = extras[rng.usize(..extras.len())],
                3 => words.truncate(at + 2),
                _ => words[at] = rng.choice(similar.collect::<Vec<_>>()).unwrap(),
            }
        }
        let text = words.concat();
        crate::threads::assert_same_on_threads(&text);
        text
    };
    let accepted = (0..rounds()).map(mutant).filter(|text| survive(text.as_bytes())).count() as u32;
    assert!((rounds() / 20..rounds() / 2).contains(&accepted), "{accepted}");
}

#[test]
fn mutated_bitcode_is_accepted_or_refused() {
    let mut rng = fastrand::Rng::with_seed(4);
    let extremes: [&[u8]; 2] = [include_bytes!("../data/llvm14.bc"), include_bytes!("../data/llvm24.bc")];
    let sources = [&TOUR_BITCODE[..], &extremes].concat();
    let mutant = |_| {
        let mut bytes = rng.choice(&sources).unwrap().to_vec();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(4..bytes.len());
            bytes[at] ^= 1 << rng.u32(..8);
        }
        bytes
    };
    let accepted = (0..rounds()).map(mutant).filter(|bytes| survive(bytes)).count() as u32;
    assert!((rounds() / 20..rounds() * 9 / 10).contains(&accepted), "{accepted}");
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str, middle: &str, close: &str| format!("{}{middle}{}", open.repeat(5000), close.repeat(5000));
    let chain: String = (0..5000).map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1)).collect();
    let inputs = [
        format!("@g = external global {}", deep("[1 x ", "i8", "]")),
        format!("@g = external global {}", deep("void (", "i8", ")*")),
        format!("@g = global i64 {}", deep("add (i64 1, i64 ", "1", ")")),
        format!("!a = !{{{}}}", deep("!{", "", "}")),
        chain.clone() + "%t5000 = type {}",
        chain.lines().rev().fold("%t5000 = type {}\n".to_owned(), |text, line| text + line + "\n"),
    ];
    for input in inputs {
        assert!(refusal(&input).message().contains("nested more than 256 deep"), "{}", &input[..40]);
    }
}

#[test]
fn long_chains_need_no_recursion() {
    const COUNT: usize = 20_000;
    let blocks: String = (0..COUNT)
        .map(|block| format!("b{block}: br i1 %c, label %b{}, label %b{}\n", block + 1, block / 2 + 1))
        .collect();
    let nodes: String = (0..COUNT).map(|node| format!("!{node} = !{{!{}}}\n", (node + 1) % COUNT)).collect();
    let text = format!("define void @f(i1 %c) {{\n{blocks}b{COUNT}: ret void\n}}\n!chain = !{{!0}}\n{nodes}");
    let module = link(vec![read(""), read(text)], Vec::new()).unwrap();
    assert!(module.to_string().lines().count() > 3 * COUNT);
}
