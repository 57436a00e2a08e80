//! Each algorithm against its definition, on seeded random graphs.

use std::ops::Range;

use wavelift_graph::liveness::{self, LiveSets};
use wavelift_graph::{Components, Dominators, Loops, Predecessors, Preorder, dominance_frontiers, reverse_postorder};

type Lists = Vec<Vec<usize>>;

/// Graphs with repeated edges, irreducible cycles and unreachable nodes. No edge leads to the entry.
fn graphs() -> impl Iterator<Item = Lists> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..400).map(move |_| {
        let count = rng.usize(2..14);
        let mut targets = |node: usize| {
            let edges = 0..rng.usize(1..4);
            edges.map(|_| if rng.bool() { (node + 1).min(count - 1) } else { rng.usize(1..count) }).collect()
        };
        (0..count).map(&mut targets).collect()
    })
}

/// The same without their unreachable nodes, numbered in reverse postorder.
fn ordered_graphs() -> impl Iterator<Item = Lists> {
    graphs().map(|graph| {
        let order = reverse_postorder(&graph[..]);
        let position = |node: &usize| order.iter().position(|each| each == node).unwrap();
        order.iter().map(|&node| graph[node].iter().map(position).collect()).collect()
    })
}

fn reaches(graph: &Lists, from: usize, to: usize, avoided: Option<usize>) -> bool {
    let (mut is_seen, mut pending) = (vec![false; graph.len()], vec![from]);
    while let Some(node) = pending.pop() {
        if Some(node) != avoided && !std::mem::replace(&mut is_seen[node], true) {
            pending.extend(&graph[node]);
        }
    }
    is_seen[to]
}

fn dominates(graph: &Lists, dominator: usize, node: usize) -> bool {
    !reaches(graph, 0, node, Some(dominator))
}

fn pairs(graph: &Lists) -> impl Iterator<Item = (usize, usize)> {
    (0..graph.len()).flat_map(|first| (0..graph.len()).map(move |second| (first, second)))
}

#[test]
fn only_an_edge_that_closes_a_cycle_leads_backward() {
    for graph in ordered_graphs() {
        for (from, to) in pairs(&graph).filter(|&(from, to)| to <= from && graph[from].contains(&to)) {
            assert!(reaches(&graph, to, from, None), "{graph:?}");
        }
    }
    assert_eq!(reverse_postorder(&[vec![2, 1], vec![3], vec![3], vec![], vec![0]][..]), [0, 2, 1, 3]);
}

#[test]
fn a_dominator_is_on_every_path() {
    let mut dominators = Dominators::default();
    for graph in graphs() {
        dominators.compute(&graph[..], &Predecessors::new(&graph[..]));
        for (above, node) in pairs(&graph) {
            assert_eq!(dominators.is_reachable(node), reaches(&graph, 0, node, None));
            if dominators.is_reachable(node) {
                assert_eq!(dominators.dominates(above, node), dominates(&graph, above, node), "{graph:?}");
                let is_strict = above != node && dominates(&graph, above, node);
                assert!(node == 0 || is_strict == dominates(&graph, above, dominators.immediate(node)), "{graph:?}");
            }
        }
    }
}

#[test]
fn a_frontier_is_where_dominance_ends() {
    for graph in ordered_graphs() {
        let predecessors = Predecessors::new(&graph[..]);
        let dominators = Dominators::new(&graph[..], &predecessors);
        let within = |budget| dominance_frontiers(&predecessors, |node| dominators.immediate(node), budget);
        let frontiers = within(usize::MAX).unwrap();
        for (node, join) in pairs(&graph) {
            let has_source = predecessors.of(join).iter().any(|&source| dominates(&graph, node, source as usize));
            let is_member = has_source && (node == join || !dominates(&graph, node, join));
            assert_eq!(frontiers[node].contains(&join), is_member, "{graph:?}");
        }
        let total: usize = frontiers.iter().map(Vec::len).sum();
        assert!(within(total).is_some() && total.checked_sub(1).and_then(within).is_none());
    }
}

#[test]
fn a_loop_holds_what_reaches_a_latch_without_its_header() {
    for graph in ordered_graphs() {
        let loops = Loops::new(&Predecessors::new(&graph[..]), |header, latch| dominates(&graph, header, latch));
        let around = |node| std::iter::successors(loops.innermost(node), |&each| loops.all()[each].parent);
        for (header, node) in pairs(&graph) {
            let is_latch = |&latch: &usize| graph[latch].contains(&header) && dominates(&graph, header, latch);
            let leads_to = |latch| node == header || reaches(&graph, node, latch, Some(header));
            let is_member = (0..graph.len()).filter(is_latch).any(leads_to);
            assert_eq!(around(node).any(|each| Some(each) == loops.headed_by(header)), is_member, "{graph:?}");
            assert_eq!(around(node).count(), loops.innermost(node).map_or(0, |each| loops.all()[each].depth));
        }
    }
}

#[test]
fn a_component_follows_all_that_it_reaches() {
    let mut components = Components::default();
    for graph in graphs() {
        components.compute(&graph[..], [1, 0]);
        let place = |node| components.iter().position(|members| members.contains(&node));
        for (from, to) in pairs(&graph) {
            assert_eq!(components.has(from), reaches(&graph, 0, from, None) || reaches(&graph, 1, from, None));
            if components.has(from) && reaches(&graph, from, to, None) {
                assert!(place(to).is_some() && place(to) <= place(from), "{graph:?}");
                assert_eq!(place(to) == place(from), reaches(&graph, to, from, None), "{graph:?}");
            } else if components.has(from) {
                assert_ne!(place(to), place(from), "{graph:?}");
            }
        }
    }
}

#[test]
fn siblings_are_numbered_in_the_given_sequence() {
    let parents = [0, 0, 0, 1, 2, 2];
    let order = Preorder::new(6, [2, 1, 5, 3, 4].into_iter(), |node| parents[node]);
    assert_eq!([0, 1, 2, 3, 4, 5].map(|node| order.number(node)), [0, 4, 1, 5, 3, 2]);
    assert_eq!([0, 1, 2, 3].map(|node| order.size(node)), [6, 2, 3, 1]);
}

/// Node `n` reads variable `n`, and then writes variable `n + 1`.
struct Variables<'a> {
    graph: &'a Lists,
    live_in: Vec<u32>,
}

impl LiveSets for Variables<'_> {
    fn scan(&mut self, blocks: Range<usize>) {
        for node in blocks.rev() {
            let live_out = self.graph[node].iter().fold(0, |live, &next| live | self.live_in[next]);
            self.live_in[node] = live_out & !(2 << node) | 1 << node;
        }
    }

    fn size(&self, block: usize) -> u64 {
        self.live_in[block].count_ones().into()
    }
}

#[test]
fn a_variable_is_live_where_a_path_reads_it_before_writing_it() {
    for graph in graphs() {
        let predecessors = Predecessors::new(&graph[..]);
        let mut sets = Variables { graph: &graph, live_in: vec![0; graph.len()] };
        liveness::solve(graph.len(), |node| predecessors.of(node).last().map(|&last| last as usize), &mut sets);
        for (node, variable) in pairs(&graph) {
            let is_live = reaches(&graph, node, variable, variable.checked_sub(1));
            assert_eq!(sets.live_in[node] >> variable & 1 == 1, is_live, "{graph:?}");
        }
    }
}

#[test]
fn a_deep_nest_needs_no_deep_stack() {
    const COUNT: usize = 100_000;
    // The second half of a chain branches back to the first, outermost last.
    let targets = |node: usize| [(node + 1).min(COUNT - 1), if node < COUNT / 2 { node + 1 } else { COUNT - node }];
    let graph = wavelift_graph::from_fn(COUNT, |node| targets(node).into_iter());
    let predecessors = Predecessors::new(&graph);
    assert!(reverse_postorder(&graph).into_iter().eq(0..COUNT));
    assert_eq!(Dominators::new(&graph, &predecessors).immediate(COUNT - 1), COUNT - 2);
    assert_eq!(Loops::new(&predecessors, |_, _| true).all()[1].depth, COUNT / 2);
    assert_eq!(Components::new(&graph, [0]).iter().count(), 2);
}
