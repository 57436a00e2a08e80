//! The verifier's dominators against the definition, on random graphs.

use std::fmt::Write;

/// The blocks that the entry reaches without passing through `removed`.
fn reachable(edges: &[[usize; 2]], removed: Option<usize>) -> Vec<bool> {
    let (mut seen, mut stack) = (vec![false; edges.len()], vec![0]);
    while let Some(block) = stack.pop() {
        if Some(block) != removed && !std::mem::replace(&mut seen[block], true) {
            stack.extend(edges[block]);
        }
    }
    seen
}

#[test]
fn a_use_is_accepted_exactly_if_every_path_to_it_passes_its_definition() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..250 {
        let count = rng.usize(2..16);
        let target = |rng: &mut fastrand::Rng, block: usize| {
            if rng.u32(..3) > 0 { (block + rng.usize(1..3)).min(count - 1) } else { rng.usize(1..count) }
        };
        let edges: Vec<[usize; 2]> =
            (0..count).map(|block| [target(&mut rng, block), target(&mut rng, block)]).collect();
        for _ in 0..12 {
            let (definition, user) = (rng.usize(..count), rng.usize(..count));
            let mut text = "define void @f(i1 %c) {\n".to_owned();
            for (block, [first, second]) in edges.iter().enumerate() {
                let used = if block == user { format!("freeze i1 %v{definition}") } else { String::new() };
                writeln!(text, "b{block}: %v{block} = freeze i1 %c {used} br i1 %c, label %b{first}, label %b{second}")
                    .unwrap();
            }
            let is_valid = !reachable(&edges, Some(definition))[user];
            assert_eq!(wavelift_ir::read((text.clone() + "}").as_bytes(), "test.ll").is_ok(), is_valid, "{text}");
        }
    }
}
